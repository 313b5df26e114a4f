//! How an attempt can end.

use serde::{Deserialize, Serialize};

use crate::calls::Withdrawal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Merged,
    /// All sub-issues are closed, and this is their number.
    Drained(usize),
    /// The change broke a smoke check, and was reverted.
    Reverted,
    /// The agent found nothing to change for a routine.
    NothingToDo,
    PrClosed,
    /// Someone merged the PR into the branch of this lower PR, which did not bring it to the trunk.
    Stranded(u64),
    Withdrawn(Withdrawal),
    Cancelled {
        by: Option<String>,
    },
}

impl Ending {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Merged | Self::Drained(_) | Self::NothingToDo)
    }
}
