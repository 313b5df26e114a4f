//! What a workflow can wait for, and how long it waits before it tells a person.

use std::mem::discriminant;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{Block, ShortCall};
use crate::{
    calls::{Permit, Shortage},
    gate::{Busy, Concern, GateWait},
    names::{Key, Sha},
    reference::Reference,
    settings::Deadlines,
    text::Truncated,
    until::{LONGEST_PARK, Until},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// The workflow waits for one of rig's own short calls.
    #[serde(rename = "errand")]
    Call(ShortCall),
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
    PlanApproval {
        version: Sha,
        text: Key,
        /// What its sub-issues may spend together. A plan of one step has none.
        convoy_budget_usd: Option<f64>,
    },
    Gate(GateWait),
    ExternalMerge,
    MergeQueue,
    Permit(Permit),
    Shortage(Shortage),
    /// The reviewer has nothing to do until the next push.
    NextPush,
    Resume,
    Wake(Until),
    Blockers(Truncated<Reference>),
    SubIssues(Truncated<Reference>),
    Prerequisite(Truncated<Reference>),
    Parent(u64, ParentHold),
    /// The item can do nothing more until this PR, on which it is stacked, has moved on.
    Lower(u64),
    Smoke(Truncated),
    SmokeFailedBefore(Truncated),
    Concern(Concern),
    Block(Block),
}

/// Why a parent, or one further up, keeps an item waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParentHold {
    Held,
    BudgetSpent,
}

impl WaitReason {
    /// Whether a person is told at once, and not only at the deadline.
    pub fn needs_person(&self) -> bool {
        matches!(
            self,
            Self::WorkflowApproval { .. }
                | Self::PlanApproval { .. }
                | Self::Gate(GateWait::Approval { .. } | GateWait::RequiredReviews(_) | GateWait::Resolution)
                | Self::SmokeFailedBefore(_)
                | Self::Concern(_)
                | Self::Block(_)
        )
    }

    /// The commit to push, or the plan, that is to be approved. Neither is a PR's head.
    pub(crate) fn early_approval(&self) -> Option<&Sha> {
        match self {
            Self::WorkflowApproval { commit: id, .. } | Self::PlanApproval { version: id, .. } => Some(id),
            _ => None,
        }
    }

    /// Whether the item wakes by itself, when something outside it has happened.
    pub fn is_parked(&self) -> bool {
        matches!(self, Self::Wake(_) | Self::Blockers(_) | Self::Prerequisite(_) | Self::Lower(_))
    }

    pub(crate) fn timeout(&self, deadlines: &Deadlines) -> SignedDuration {
        match self {
            Self::Call(_) | Self::ExternalMerge => deadlines.github,
            Self::MergeQueue | Self::Smoke(_) => deadlines.checks_finish,
            Self::Wake(Until::Time(_)) => LONGEST_PARK + deadlines.person,
            Self::Worker { .. } => deadlines.worker,
            Self::Turn { max_minutes } => SignedDuration::from_mins((*max_minutes).into()) + deadlines.worker,
            Self::Gate(awaiting) => match awaiting {
                GateWait::Item(Busy::FleetPaused) | GateWait::SmokeOf(_) | GateWait::Lower(_) => {
                    deadlines.person
                }
                GateWait::Item(_)
                | GateWait::LastPush
                | GateWait::Mergeability
                | GateWait::GitHubsConsent => deadlines.github,
                GateWait::ChecksToAppear(_) | GateWait::Rerun(_) => deadlines.checks_appear,
                GateWait::ChecksToFinish(_) | GateWait::ChecksToSettle | GateWait::Train => {
                    deadlines.checks_finish
                }
                GateWait::Review => deadlines.review,
                GateWait::Objector(_)
                | GateWait::RequiredReviews(_)
                | GateWait::Resolution
                | GateWait::ReadyForReview
                | GateWait::LabelRemoval(_)
                | GateWait::Approval { .. } => deadlines.person,
            },
            Self::Answer
            | Self::WorkflowApproval { .. }
            | Self::PlanApproval { .. }
            | Self::Permit(_)
            | Self::Shortage(_)
            | Self::NextPush
            | Self::Wake(_)
            | Self::Blockers(_)
            | Self::SubIssues(_)
            | Self::Prerequisite(_)
            | Self::Parent(..)
            | Self::Lower(_)
            | Self::SmokeFailedBefore(_)
            | Self::Resume
            | Self::Concern(_)
            | Self::Block(_) => deadlines.person,
        }
    }

    /// Returns whether this is the same wait as `earlier`, so that one of several checks finishing keeps the deadline.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Gate(now), Self::Gate(earlier)) => discriminant(now) == discriminant(earlier),
            (Self::Smoke(_), Self::Smoke(_)) => true,
            _ => self == earlier,
        }
    }
}
