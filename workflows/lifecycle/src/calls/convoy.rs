//! A parent's table of its sub-issues, and approving all that it lists.

use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};

use crate::{
    names::{Attempt, Key, Sha},
    reference::Reference,
};

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubIssue {
    pub reference: Reference,
    pub title: String,
    pub pr: Option<u32>,
    pub state: SubIssueState,
}

/// These are coarser than phases, because each change of one makes the parent look at all its sub-issues.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubIssueState {
    NotStarted,
    AtWork,
    WaitsForOthers,
    NeedsApproval(Sha),
    NeedsAPerson,
    Closed,
}

impl SubIssueState {
    pub fn of(status: &Status) -> Self {
        // An approval to push workflow files is for a commit that is not the head, and its diff must be read first.
        match status.approvable.parse() {
            Ok(head) if status.approvable == status.head => Self::NeedsApproval(head),
            _ if status.needs_person || status.is_stalled || status.is(Phase::Paused) => Self::NeedsAPerson,
            _ if status.is(Phase::Parked) => Self::WaitsForOthers,
            _ if status.is(Phase::Merging) && !status.stacked_on.is_empty() => Self::WaitsForOthers,
            _ => Self::AtWork,
        }
    }
}

/// The sub-issues that wait for an approval, and the code that stands for exactly their heads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub code: String,
    pub rows: Key,
}

/// Where the store has the rows that a code stands for.
pub fn offer_key(parent: &Attempt, code: &str) -> Key {
    parent.key(format!("offers/{code}"))
}

/// Approves each head that the code stands for and that is still asked about. Returns the key of what it did, in words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApproveAll {
    pub parent: Attempt,
    pub code: String,
    pub by: String,
    /// The id of the command.
    pub comment: u64,
}
