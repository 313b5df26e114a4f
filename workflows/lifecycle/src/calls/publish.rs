//! These calls change things on GitHub. Each checks for an earlier try before it creates anything.

use serde::{Deserialize, Serialize};

use super::Observe;
use crate::names::{Attempt, Item, Key, Repo, Sha};

/// Opens the attempt's PR, or rewrites its title and body unless a person has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Propose {
    pub attempt: Attempt,
    pub branch: String,
    pub base: String,
    pub head: Sha,
    pub proposal: Option<Key>,
    #[serde(default)]
    pub keeps_issue_open: bool,
    /// The base of a stacked PR, if `base` was merged and deleted a moment ago.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenedPr {
    pub number: u64,
    pub url: String,
    pub branch: String,
    pub base: String,
    pub head: Sha,
    pub is_own_draft: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetDraft {
    pub pr: Item,
    pub draft: bool,
}

/// Posts the agent's answers in their review threads, and returns the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerThreads {
    pub pr: Item,
    pub cause: String,
    pub answers: Key,
}

/// Reruns a head's failed and cancelled jobs. Returns whether there were any that rig can rerun.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RerunChecks {
    pub repo: Repo,
    pub head: Sha,
}

/// Has GitHub merge the base into the branch, if its head is still this one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateBranch {
    pub pr: Item,
    pub head: Sha,
}

/// Publishes a review. If GitHub shows another head, it publishes nothing and returns `None`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishReview {
    pub attempt: Attempt,
    pub round: u32,
    pub head: Sha,
    /// `Err` says why the reviewer could not finish.
    pub findings: Result<Key, String>,
    /// This is the cost of the whole review session so far.
    pub cost_usd: f64,
}

/// Reads the PR again, and merges only if the gate clears the same head. Temporal does not retry this call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merge {
    pub head: Sha,
    pub look: Observe,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeOutcome {
    Merged,
    Enqueued,
    NotCleared,
    Refused(String),
}

/// Closes the issue, because a merge does not always close the issue that its PR names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloseIssue {
    pub item: Item,
}

/// Sets `rig/gate` to pending. That is always safe, so nothing is read first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloseGate {
    pub pr: Item,
    pub head: Sha,
    pub description: String,
    /// If the gate may have been green, the PR may be in a merge queue, and is taken out of it.
    pub was_green: bool,
}

/// Reads the PR again, and sets `rig/gate` to green only if the gate clears the same head. Returns whether it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenGate {
    pub head: Sha,
    pub look: Observe,
}

/// Takes back rig's own review, which a person has overruled, because the branch's rules may count it too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WithdrawReview {
    pub pr: Item,
    pub head: Sha,
}

/// Asks a person for their review. GitHub's refusal, as for the PR's own author, is ignored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestReview {
    pub pr: Item,
    pub from: String,
}

/// Deletes a merged branch, unless it has moved on from `head`, or a PR or an item builds on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteBranch {
    pub repo: Repo,
    pub branch: String,
    pub head: Sha,
}
