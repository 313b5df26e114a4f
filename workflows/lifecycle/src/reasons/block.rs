//! Why an item cannot go on without a person.

use serde::{Deserialize, Serialize};

use super::ShortCall;
use crate::{
    calls::{Cap, DeadEnd, ForeignClaim, LowerLoss, Stuck},
    gate::Defect,
    names::Key,
    reference::Reference,
    text::Truncated,
};

/// How many issues the agent of one item may file.
pub const MAX_FILINGS: usize = 5;
/// How long a chain of issues may be in which an agent filed each for the one before.
pub const MAX_DEPTH: u32 = 3;

/// Why an item needs a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// The agent cannot go on. The key holds its reason.
    AgentBlocked(Key),
    AgentSeesNoChange(Key),
    NothingCommitted,
    NoOutcome,
    /// The agent has used up the rounds that no defect of the PR explains, such as answering bots or redoing a push.
    RoundsSpent(u32),
    NoDraft(String),
    TurnFailed(String),
    Capped(Cap),
    PushRefused(String),
    PrRefused(String),
    Tampered {
        by: String,
    },

    Foreign(ForeignClaim),
    NeverWakes(Reference, DeadEnd),
    /// The agent asked for a prerequisite beyond `MAX_FILINGS` or `MAX_DEPTH`.
    TooManyIssues,
    IssueRefused(String),
    /// The agent rewrote pushed commits and changed no file, so the fault is in the history itself.
    NeedsRewrite,
    // The plan derives the blocks below from the facts, so they lift by themselves when the facts change.
    TamperedBeforeStart,
    BrokenPolicy(String),
    NotServed,
    NoBase(String),
    CallFailed(ShortCall, String),
    BudgetSpent {
        usd: f64,
    },
    NotRepaired(Defect, Skip),
    Ejected,
    MergeRefused(String),
    Blocker(Reference, DeadEnd),
    LowerIsLost {
        pr: u64,
        why: LowerLoss,
        may_abandon: bool,
    },
    ChildIsStuck(Reference, Stuck),
    SmokeFailed(Truncated, Skip),
}

impl Block {
    /// Returns whether a message to the agent lifts this block.
    pub(crate) fn yields_to_message(&self) -> bool {
        !matches!(
            self,
            Block::Tampered { .. }
                | Block::NoDraft(_)
                | Block::Foreign(_)
                | Block::NeverWakes(..)
                | Block::Capped(Cap::Dollars)
        )
    }
}

/// Why a defect was not handed to the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    TurnIsRunning,
    BaseIsRed,
    SwitchedOff(Switch),
    NeedsSignOff,
    PersonsCommit,
    Tried,
    Spent(u32),
}

/// Whose setting has switched automatic repairs off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Switch {
    /// The person who started the item has repairs switched off.
    Person,
    Repo,
    Pr,
}
