//! The train's calls, and what it and the items say to each other.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Priority;
use crate::names::{Repo, Sha};

/// A PR that lacks nothing but its turn to merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rider {
    pub issue: u64,
    pub pr: u64,
    pub head: Sha,
    pub priority: Priority,
    /// Whether the base may be merged into it, if it rides alone. That can cost a PR its approval.
    pub may_update: bool,
    /// How often that was done. One that falls behind again rides in a trial, during which nothing else of rig's lands.
    pub updates: u32,
    /// The round for which it has passed the gate again.
    pub confirms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ride {
    Board(Rider),
    Leave { issue: u64, was_merged: bool },
}

/// What the train asks of a rider. It never merges one itself, so that an item's own hold always counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ticket {
    #[default]
    Wait,
    /// Pass the gate again, for this round.
    Confirm(u64),
    /// Merge while the base is at `onto`. `is_untested` says that the base has moved since CI ran.
    Merge { onto: Sha, is_untested: bool },
    /// Take the base in, pass CI on that, and merge. Only this can blame a PR.
    Alone,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub rider: Rider,
    pub ticket: Ticket,
    /// When it boarded, or got its ticket.
    pub since: Timestamp,
}

/// The part of the train's status that items read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainStatus {
    pub seats: Vec<Seat>,
}

/// The right to merge into one tip of a base. It is kept in the store, so two PRs that each contain the tip cannot
/// both land on it, however stale their reads are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TipClaim {
    pub pr: u64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObserveTrain {
    pub repo: Repo,
    pub base: String,
    /// The head of the rider that is next, if no round is under way.
    pub first: Option<Sha>,
    /// The round's heads, in order.
    pub heads: Vec<Sha>,
    /// For each trial, its commit and how many of the heads it has.
    pub trials: Vec<(Sha, usize)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainSeen {
    pub tip: Sha,
    pub tree: Sha,
    /// The call's `first`, if that contains the tip.
    pub up_to_date: Option<Sha>,
    pub verdicts: Vec<(Sha, TrialVerdict)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialVerdict {
    Running,
    /// Nothing runs, and a check that passed on a rider has not come.
    Incomplete,
    /// A check that passed on a rider does not run on a trial.
    Skipped,
    Red,
    Green,
}

/// Merges the heads into the tip one after another, on the branch of trial `number`, and starts no CI.
/// `Err` is GitHub's refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CombineRiders {
    pub repo: Repo,
    pub number: u64,
    pub tip: Sha,
    pub heads: Vec<Sha>,
}

/// For each head, the commit and the tree with it and all before it. `None` if it conflicts with those, or adds nothing.
pub type Combined = Vec<Option<(Sha, Sha)>>;

/// Has CI run on a combination, through a branch and a draft PR. Returns the commit that is tested. `Err` is GitHub's refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenTrial {
    pub repo: Repo,
    pub base: String,
    pub number: u64,
    pub commit: Sha,
    pub prs: Vec<u64>,
}

/// Deletes a trial's branch, which closes its PR.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloseTrial {
    pub repo: Repo,
    pub number: u64,
    /// To be said on its PR first.
    pub note: Option<String>,
}
