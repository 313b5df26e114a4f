//! The calls by which rig learns how a team reviews.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Turn;
use crate::names::{Attempt, Key, Repo};

/// The workflow's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learn {
    pub repo: Repo,
    /// A refinement learns from what became of Review-E's findings, instead of from people's own reviews.
    pub is_refinement: bool,
}

impl Learn {
    pub const WORKFLOW_TYPE: &str = "Learn";

    pub fn id(&self) -> String {
        format!("{}/{}", self.repo.name, if self.is_refinement { "refine" } else { "learn" })
    }
}

/// The workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Learned {
    Version(u32),
    NothingToStudy,
}

/// Stores the material to learn from. Returns `None` if there is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatherEvidence {
    pub attempt: Attempt,
    pub is_refinement: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Study {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<crate::settings::model_choice::AgentName>,
    pub evidence: Key,
    pub base: String,
    pub max_usd: f64,
    pub max_minutes: u32,
    /// The next refinement begins with the PRs that closed after this.
    pub until: Timestamp,
}

/// Studies the evidence. The outcome is the store key of the lessons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LearnTurn(pub StudyTurn);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StudyTurn {
    pub turn: Turn,
    pub workflow: String,
    pub study: Study,
}

/// Saves the guidance, sets up the Schedule that refines it, and returns its version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveGuidance {
    pub attempt: Attempt,
    pub lessons: Key,
    pub is_refinement: bool,
    pub until: Timestamp,
}
