//! What stops an item at any stage.

use serde::{Deserialize, Serialize};

use super::{Skip, park::Park};
use crate::{
    calls::{Cap, Flaw, ForeignClaim, Stuck},
    gate::{Defect, Names},
    names::Key,
    reference::Reference,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Hold {
    pub paused: bool,
    /// A block that stands until a person lifts it.
    pub block: Option<Block>,
    pub resumes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub park: Option<Park>,
    /// How often the agent has parked the item.
    pub parks: u32,
}

impl Hold {
    pub fn is_on(&self) -> bool {
        self.paused || self.block.is_some() || self.park.is_some()
    }
}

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
    NeverWakes(Reference, Flaw),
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
    Blocker(Reference, Flaw),
    ChildIsStuck(Reference, Stuck),
    SmokeFailed(Names, Skip),
}

impl Block {
    /// Whether words for the agent are reason enough to go on.
    pub(super) fn yields_to_message(&self) -> bool {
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
