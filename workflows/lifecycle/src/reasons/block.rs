//! Why an item cannot go on without a person.

use serde::{Deserialize, Serialize};

use crate::{
    calls::{Cap, DeadEnd, ForeignClaim, Stuck},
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
    /// With the agent's reason.
    AgentBlocked(Key),
    AgentSeesNoChange(Key),
    NothingCommitted,
    NoOutcome,
    /// Rounds that no defect of the PR explains: answering bots, or pushes that had to be redone.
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
    /// The agent asks for a prerequisite, past the caps.
    TooManyIssues,
    IssueRefused(String),
    // The plan derives these from the facts, so they lift by themselves when the facts change.
    TamperedBeforeStart,
    BrokenPolicy(String),
    NotServed,
    BudgetSpent {
        usd: f64,
    },
    NotRepaired(Defect, Skip),
    Ejected,
    MergeRefused(String),
    Blocker(Reference, DeadEnd),
    ChildIsStuck(Reference, Stuck),
    SmokeFailed(Truncated, Skip),
}

impl Block {
    /// Whether words for the agent are reason enough to go on.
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
    PersonsCommit,
    Tried,
    Spent(u32),
}

/// Whose setting has switched automatic repairs off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Switch {
    /// That of the person who started the item.
    Person,
    Repo,
    Pr,
}
