//! What an item tells people, and where it tells them.

use serde::{Deserialize, Serialize};

use super::{Block, Ending, ShortCall, WaitReason};
use crate::{
    calls::{FilingKind, Offer, Permit, Shortage, TurnWarning, Unheard},
    command::Help,
    gate::{Defect, Requirement},
    names::{Key, Sha},
    settings::model_choice::{AgentName, ModelChoice},
    text::Truncated,
    until::Until,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notification {
    Started {
        by: String,
    },
    TurnStarted {
        worker: String,
        resumed: bool,
        /// This only selects the destinations, so it is left out of the cause that deduplicates the post.
        #[serde(skip)]
        is_new_worker: bool,
    },
    /// The work begins on this PR.
    Stacked(u64),
    Unstacked,
    HiddenText,
    #[serde(rename = "aside")]
    Warning(TurnWarning),
    Progress(Key),
    Question(Key),
    Reply(Key),
    Opened,
    Pushed(Key),
    /// The policy's `verify` failed on this commit.
    VerifyFailed(Sha),
    Screenshots(Key),
    /// Someone other than rig has pushed the head.
    PushedByOthers,
    Planning,
    /// `/rig plan` came when the item had pushed, or had sub-issues.
    TooLateToPlan {
        comment: u64,
    },
    HandedBack {
        by: String,
    },
    /// `/rig approve all` came without a code. The offer is `None` if there is nothing to approve.
    ApprovalOffer {
        offer: Option<Offer>,
        comment: u64,
    },
    /// The key holds what came of `/rig approve all`.
    ApprovedAll(Key),
    /// The agent's answers, each for its own review thread.
    Answers(Key),
    /// The comment by which the team's pipeline finds the thread.
    ThreadIsHere,
    Unheard(Unheard),
    Chosen {
        choice: ModelChoice,
        comment: u64,
    },
    FellBack {
        from: AgentName,
        to: AgentName,
    },
    Allowed {
        hosts: Truncated,
        comment: u64,
    },
    NotAllowed {
        comment: u64,
    },
    Reviewed {
        passed: bool,
        summary: Option<Key>,
    },
    Repairing(Defect),
    #[serde(rename = "vouched")]
    Overridden {
        requirement: Requirement,
        by: String,
    },
    /// A command that may have been meant for another commit.
    Unclear {
        comment: u64,
        by: String,
    },
    Help {
        help: Help,
        comment: u64,
    },
    NotAdopted(String),
    InboxFull {
        at: jiff::Timestamp,
    },
    /// The key holds the agent's message about its first push, which is posted when it may answer someone.
    Remark(Key),
    Rerun {
        began: bool,
    },
    Autofix(bool),
    IgnoredFailures(Truncated),
    MergedUncleared,
    /// The base kept moving while the train was tested.
    LandsUntested,
    ConvoyBegan {
        sub_issues: usize,
        budget_usd: f64,
    },
    /// The agent left these files out of its commits, also when it was asked.
    Uncommitted(Truncated),
    /// A call keeps failing with this error, and is still being tried.
    Failing(ShortCall, String),
    Queued(Permit),
    /// A shortage holds many items, so only the one with `is_reporter` tells a person on GitHub.
    Short {
        shortage: Shortage,
        #[serde(rename = "is_herald")]
        is_reporter: bool,
    },
    Paused,
    Resumed,
    Parked(Until),
    NotParked {
        comment: u64,
    },
    Woke(Until),
    Filed {
        number: u64,
        kind: FilingKind,
        parent: Option<u64>,
    },
    FollowUpDropped,
    NoAgent {
        at: jiff::Timestamp,
    },
    Landed,
    SmokeFailed(Truncated),
    Needs(WaitReason),
    Overdue(WaitReason),
    Ended(Ending),
}

impl Notification {
    /// Progress is left to the chat and the status comment, since every comment sends mail.
    pub(crate) fn belongs_on_github(&self) -> bool {
        !matches!(
            self,
            Self::Started { .. }
                | Self::ConvoyBegan { .. }
                | Self::Stacked(_)
                | Self::Unstacked
                | Self::VerifyFailed(_)
                | Self::PushedByOthers
                | Self::Planning
                | Self::TurnStarted { .. }
                | Self::Opened
                | Self::Progress(_)
                | Self::Unheard(_)
                | Self::Reviewed { .. }
                | Self::Repairing(_)
                | Self::Rerun { began: true }
                | Self::Autofix(_)
                | Self::Queued(_)
                | Self::Short { is_reporter: false, .. }
                | Self::Paused
                | Self::Parked(_)
                | Self::Woke(_)
                | Self::Landed
                | Self::Resumed
                | Self::Ended(_)
        )
    }

    pub(crate) fn is_about_a_failing_comment(&self) -> bool {
        matches!(self, Self::Failing(ShortCall::Comment, _))
    }

    /// Returns whether this is posted again for a new head. A shortage, or a block that a person must lift, is not.
    pub(crate) fn is_about_the_head(&self) -> bool {
        match self {
            Self::Short { .. } | Self::Failing(..) | Self::InboxFull { .. } | Self::Warning(_) => false,
            Self::Needs(WaitReason::Block(block)) => matches!(
                block,
                Block::NotRepaired(..) | Block::Ejected | Block::MergeRefused(_) | Block::SmokeFailed(..)
            ),
            _ => true,
        }
    }

    pub(crate) fn needs_an_answer(&self) -> bool {
        match self {
            Self::Question(_) | Self::Needs(_) | Self::SmokeFailed(_) | Self::Failing(..) => true,
            Self::Overdue(on) => *on == WaitReason::Answer || on.needs_person(),
            _ => false,
        }
    }

    pub(crate) fn is_routing_or_cost(&self) -> bool {
        matches!(self, Self::TurnStarted { is_new_worker: true, .. } | Self::Ended(_))
    }

    pub(crate) fn belongs_in_chat(&self) -> bool {
        match self {
            Self::Short { shortage, is_reporter } => {
                *is_reporter || matches!(shortage, Shortage::DailyCap { .. })
            }
            other => !matches!(other, Self::Answers(_) | Self::ThreadIsHere),
        }
    }
}
