//! What the gate answers.

use serde::{Deserialize, Serialize};

use super::{Busy, PrEnd};
use crate::{names::Sha, words::clip};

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
    /// A commit can fix it.
    Repair(Defect),
    /// Only a person can.
    Ask(Concern),
    Wait(Awaiting),
}

impl Refusal {
    /// rig has nothing against the merge. `rig/gate` then shows green, since GitHub may be waiting for just that.
    pub fn leaves_it_to_github(&self) -> bool {
        *self == Refusal::Wait(Awaiting::GitHubsConsent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Defect {
    Conflict,
    Findings,
    FailedChecks(Names),
    /// Nothing else is missing, and the branch must be up to date.
    Behind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Retargeted { from: String, to: String },
    HistoryRewritten,
    ReviewIncomplete,
    NoMergeMethod,
    CheckNeedsPerson { check: Names, link: Option<String> },
    CheckAbandoned(Names),
    UnknownConclusion { check: Names, value: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaiting {
    Item(Busy),
    LastPush,
    /// With no names, any check that really runs.
    ChecksToAppear(Names),
    ChecksToFinish(Names),
    ChecksToSettle,
    /// Of checks that were cancelled, or are thought to be flaky.
    Rerun(Names),
    Review,
    Objector(Names),
    ReadyForReview,
    LabelRemoval(Names),
    /// `lapsed` is the newest approval that does not count for this head.
    Approval {
        lapsed: Option<u64>,
    },
    /// As many more approving reviews as the branch's rules ask for.
    RequiredReviews(usize),
    Resolution,
    Mergeability,
    GitHubsConsent,
    /// Another item's smoke check to pass again.
    SmokeOf(u64),
}

/// The first few of some names, so that state and messages stay small however many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names {
    pub first: Vec<String>,
    pub more: usize,
}

impl Names {
    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut names = names.into_iter();
        let first = names.by_ref().take(3).map(|name| clip(name.as_ref(), 48)).collect();
        Self { first, more: names.count() }
    }
}
