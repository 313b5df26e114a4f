//! The one kind of wait. The timer, the reminder and the status line all derive from it.

use std::mem::discriminant;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Step;
use crate::{
    calls::{Few, Permit, Shortage},
    gate::{Awaiting, Busy, Concern, Names},
    issue::Block,
    names::{Key, Sha},
    settings::Deadlines,
    until::{LONGEST_PARK, Until},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub on: Awaited,
    pub since: Timestamp,
    pub deadline: Timestamp,
    /// Whether a person has been told that the deadline passed.
    pub told: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// One of rig's own short calls.
    Errand(Errand),
    Worker {
        queue: String,
    },
    Turn {
        max_minutes: u32,
    },
    Answer,
    WorkflowApproval {
        commit: Sha,
        diff: Key,
    },
    Gate(Awaiting),
    ExternalMerge,
    MergeQueue,
    Permit(Permit),
    Shortage(Shortage),
    /// A reviewer with nothing to do.
    NextPush,
    Resume,
    Wake(Until),
    Blockers(Few),
    SubIssues(Few),
    Prerequisite(Few),
    Parent(u64, Restraint),
    Smoke(Names),
    SmokeFailedBefore(Names),
    Concern(Concern),
    Block(Block),
}

/// Why a parent, or one further up, keeps an item waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restraint {
    Held,
    BudgetSpent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    Read,
    Push,
    Propose,
    Publish,
    Rerun,
    Update,
    Merge,
    File,
    StartChildren,
    Tell,
}

impl Awaited {
    /// Whether a person is told at once, and not only at the deadline.
    pub fn needs_person(&self) -> bool {
        matches!(
            self,
            Self::WorkflowApproval { .. }
                | Self::Gate(Awaiting::Approval { .. } | Awaiting::RequiredReviews(_) | Awaiting::Resolution)
                | Self::SmokeFailedBefore(_)
                | Self::Concern(_)
                | Self::Block(_)
        )
    }

    /// Whether the item wakes by itself, when something outside it has happened.
    pub fn is_parked(&self) -> bool {
        matches!(self, Self::Wake(_) | Self::Blockers(_) | Self::Prerequisite(_))
    }

    fn patience(&self, deadlines: &Deadlines) -> SignedDuration {
        match self {
            Self::Errand(_) | Self::ExternalMerge => deadlines.github,
            Self::MergeQueue | Self::Smoke(_) => deadlines.checks_finish,
            Self::Wake(Until::Time(_)) => LONGEST_PARK + deadlines.person,
            Self::Worker { .. } => deadlines.worker,
            Self::Turn { max_minutes } => SignedDuration::from_mins((*max_minutes).into()) + deadlines.worker,
            Self::Gate(awaiting) => match awaiting {
                Awaiting::Item(Busy::FleetPaused) | Awaiting::SmokeOf(_) => deadlines.person,
                Awaiting::Item(_)
                | Awaiting::LastPush
                | Awaiting::Mergeability
                | Awaiting::GitHubsConsent => deadlines.github,
                Awaiting::ChecksToAppear(_) | Awaiting::Rerun(_) => deadlines.checks_appear,
                Awaiting::ChecksToFinish(_) | Awaiting::ChecksToSettle => deadlines.checks_finish,
                Awaiting::Review => deadlines.review,
                Awaiting::Objector(_)
                | Awaiting::RequiredReviews(_)
                | Awaiting::Resolution
                | Awaiting::ReadyForReview
                | Awaiting::LabelRemoval(_)
                | Awaiting::Approval { .. } => deadlines.person,
            },
            Self::Answer
            | Self::WorkflowApproval { .. }
            | Self::Permit(_)
            | Self::Shortage(_)
            | Self::NextPush
            | Self::Wake(_)
            | Self::Blockers(_)
            | Self::SubIssues(_)
            | Self::Prerequisite(_)
            | Self::Parent(..)
            | Self::SmokeFailedBefore(_)
            | Self::Resume
            | Self::Concern(_)
            | Self::Block(_) => deadlines.person,
        }
    }

    /// One check of three finishing does not restart the clock.
    fn continues(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Gate(now), Self::Gate(earlier)) => discriminant(now) == discriminant(earlier),
            (Self::Smoke(_), Self::Smoke(_)) => true,
            _ => self == earlier,
        }
    }
}

impl Wait {
    /// Waits on `on`, from now unless `current` already does.
    pub fn on<'a>(current: &'a mut Option<Wait>, on: Awaited, step: &Step) -> &'a mut Wait {
        let wait = match current.take() {
            Some(wait) if on.continues(&wait.on) => Wait { on, ..wait },
            _ => Wait {
                since: step.now,
                deadline: step.now + on.patience(&step.settings.deadlines),
                told: false,
                on,
            },
        };
        current.insert(wait)
    }

    /// Waiting for other items is never a person's to end, however long it lasts.
    pub fn is_for_a_person(&self) -> bool {
        match &self.on {
            Awaited::Answer
            | Awaited::Gate(Awaiting::Objector(_) | Awaiting::ReadyForReview | Awaiting::LabelRemoval(_)) => {
                true
            }
            Awaited::Permit(_) | Awaited::SubIssues(_) | Awaited::Parent(..) => false,
            on => on.needs_person() || (self.told && !on.is_parked()),
        }
    }

    /// True once, when the deadline has passed.
    pub fn falls_overdue(&mut self, step: &mut Step) -> bool {
        let falls = !self.told && step.reached(self.deadline);
        self.told |= falls;
        falls
    }
}
