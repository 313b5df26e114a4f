//! Calls that draw up a plan, and file its steps.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AgentInput, Turn};
use crate::names::{Attempt, Key, Sha};

/// A turn of Architect-E's. It ends with a question or a plan, and counts among the item's turns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanTurn {
    pub turn: Turn,
    pub base: String,
    pub notes: Vec<AgentInput>,
}

/// One version of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanVersion {
    /// It has the form of a commit's id, so that an approval binds to it as it does to a commit.
    pub id: Sha,
    /// The store has the [`Plan`](crate::plans::Plan) here.
    pub key: Key,
    pub steps: usize,
}

impl PlanVersion {
    /// Holds the Markdown that people are shown.
    pub fn text_key(&self) -> Key {
        Key(format!("{}-text", self.key.0))
    }

    /// Holds what the dev agent is told, if it works through the plan on the issue itself.
    pub fn note_key(&self) -> Key {
        Key(format!("{}-note", self.key.0))
    }
}

/// Files the next step, with its blockers. Returns its number, or GitHub's reason if it refuses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileStep {
    pub parent: Attempt,
    pub plan: PlanVersion,
    /// The issues of the steps before it.
    pub filed: Vec<u64>,
    /// No try began before this time.
    pub since: Timestamp,
    pub is_on_a_mac: bool,
}
