//! How an attempt can end.

use serde::{Deserialize, Serialize};

use crate::calls::Withdrawal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Merged,
    /// All of so many sub-issues are closed.
    Drained(usize),
    /// The change broke a smoke check, and was taken back.
    Reverted,
    PrClosed,
    Withdrawn(Withdrawal),
    Cancelled {
        by: Option<String>,
    },
}

impl Ending {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Merged | Self::Drained(_))
    }
}
