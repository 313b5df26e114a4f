//! What the gate answers.

use serde::{Deserialize, Serialize};

use super::{Busy, PrEnd};
use crate::{names::Sha, text::Truncated};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Merge(Cleared),
    Refused(Refusal),
}

impl Verdict {
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Verdict::Merge(_) => None,
            Verdict::Refused(refusal) => Some(refusal),
        }
    }
}

/// Permission to merge one commit. Only the gate makes one, and it cannot be stored.
#[derive(Debug, PartialEq, Eq)]
pub struct Cleared {
    pub(super) head: Sha,
}

impl Cleared {
    pub fn head(&self) -> &Sha {
        &self.head
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Stop(PrEnd),
    /// A new commit can fix the defect.
    Repair(Defect),
    /// Only a person can resolve the concern.
    Ask(Concern),
    Wait(GateWait),
}

impl Refusal {
    /// Returns whether only GitHub still holds the merge. `rig/gate` is then green, since GitHub may be waiting for it.
    pub fn leaves_it_to_github(&self) -> bool {
        *self == Refusal::Wait(GateWait::GitHubsConsent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    Conflict,
    Findings,
    FailedChecks(Truncated),
    /// Nothing else is missing, and the branch must be up to date.
    Behind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Retargeted { from: String, to: String },
    HistoryRewritten,
    InAStack,
    ReviewIncomplete,
    NoMergeMethod,
    CheckNeedsPerson { check: Truncated, link: Option<String> },
    CheckAbandoned(Truncated),
    UnknownConclusion { check: Truncated, value: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateWait {
    Item(Busy),
    LastPush,
    /// These checks have not started. An empty list means that any check must run and pass.
    ChecksToAppear(Truncated),
    ChecksToFinish(Truncated),
    ChecksToSettle,
    /// These checks must run again, because they were cancelled or are thought to be flaky.
    Rerun(Truncated),
    Review,
    Objector(Truncated),
    ReadyForReview,
    LabelRemoval(Truncated),
    /// `lapsed` is the newest approval that does not count for this head.
    Approval {
        lapsed: Option<u64>,
    },
    /// The branch's rules require this many more approving reviews.
    RequiredReviews(usize),
    Resolution,
    Mergeability,
    GitHubsConsent,
    /// Nothing is missing but its turn to merge.
    Train,
    /// This PR, on which it is stacked, must land first.
    Lower(u64),
    /// The smoke check that this other item broke must pass again.
    SmokeOf(u64),
}

impl GateWait {
    pub fn is_for_approval(&self) -> bool {
        matches!(self, Self::Approval { .. } | Self::RequiredReviews(_))
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct DraftSeen {
    pub is_on: bool,
    pub is_a_persons: bool,
    /// Only a draft can keep the repo's own automation from merging the PR.
    pub is_needed: bool,
    pub is_wanted: bool,
}
