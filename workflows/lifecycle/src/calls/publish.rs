//! Calls that change things on GitHub. Each looks before it creates.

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

/// Posts the agent's answers in their threads. Answers with the cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerThreads {
    pub pr: Item,
    pub cause: String,
    pub answers: Key,
}

/// Runs a head's failed and cancelled jobs again. Answers whether there were any that rig can run.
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

/// Answers with `None`, and publishes nothing, if GitHub shows another head.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishReview {
    pub attempt: Attempt,
    pub round: u32,
    pub head: Sha,
    /// `Err` says why the reviewer could not finish.
    pub findings: Result<Key, String>,
    /// Of the whole review session so far.
    pub cost_usd: f64,
}

/// Observes once more, and merges only if the gate clears that same head. A single try.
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

/// A merge does not always close the issue that its PR names.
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

/// Observes once more, and sets `rig/gate` to green only if the gate clears that same head. Answers whether it did.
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
