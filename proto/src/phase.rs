//! The one word for where an item stands, as `Status::phase` carries it.

use std::fmt;

use crate::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Queued,
    Working,
    Asking,
    Checking,
    Approval,
    Merging,
    Smoke,
    Parked,
    Done,
    Paused,
    Blocked,
    Cancelled,
}

impl Phase {
    pub const ALL: [Self; 12] = [
        Self::Queued,
        Self::Working,
        Self::Asking,
        Self::Checking,
        Self::Approval,
        Self::Merging,
        Self::Smoke,
        Self::Parked,
        Self::Done,
        Self::Paused,
        Self::Blocked,
        Self::Cancelled,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Working => "working",
            Self::Asking => "asking",
            Self::Checking => "checking",
            Self::Approval => "approval",
            Self::Merging => "merging",
            Self::Smoke => "smoke",
            Self::Parked => "parked",
            Self::Done => "done",
            Self::Paused => "paused",
            Self::Blocked => "blocked",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Phase> for String {
    fn from(phase: Phase) -> Self {
        phase.name().to_owned()
    }
}

impl Status {
    pub fn is(&self, phase: Phase) -> bool {
        self.phase == phase.name()
    }

    pub fn has_ended(&self) -> bool {
        self.is(Phase::Done) || self.is(Phase::Cancelled)
    }

    /// Whether the workflow has claimed an attempt, and has not ended it.
    pub fn is_under_way(&self) -> bool {
        !self.session_id.is_empty() && !self.has_ended()
    }
}
