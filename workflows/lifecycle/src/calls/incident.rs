//! What an incident is told, and its calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Turn;
use crate::{
    names::{Key, Repo, Sha},
    settings::policy::Incidents,
};

/// The payload of `REFRESH` for an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    /// The key holds a `TitleAndBody`: the issue's title, and the alert or the checks' output.
    Firing(Key),
    Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObserveIncident {
    pub repo: Repo,
    pub issue: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IncidentSeen {
    pub issue_is_open: bool,
    /// The issue was closed as not planned, or is gone.
    pub is_dismissed: bool,
    pub url: String,
    /// This is true if the repo is private.
    #[serde(default)]
    pub is_private: bool,
    pub incidents: Incidents,
    pub base: String,
    pub budget_usd: f64,
    pub max_turn_minutes: u32,
}

/// Triages an incident. The outcome is the store key of the finding, ready to post.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TriageTurn {
    pub turn: Turn,
    pub workflow: String,
    pub evidence: Key,
    pub base: String,
}

/// What the triage found.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Diagnosis {
    /// In Markdown: what is failing, its most likely cause, the evidence for that, and how sure you are.
    pub cause: String,
    /// The ids of the recent commits that may have caused it, the likeliest first. Empty if none fits.
    pub suspects: Vec<String>,
    /// What a person or an agent should do first.
    pub next_step: String,
}

/// Reads the checks on the tip of the default branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObserveDefaultBranch {
    pub repo: Repo,
    /// This is true if rig has seen the branch without failures. A branch that was always red is no incident.
    pub was_sound: bool,
    /// The last tip that was reported as red.
    pub reported: Option<Sha>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BranchHealth {
    /// No check has failed. `ends_an_incident` is true if all have passed while an incident is open.
    Sound {
        ends_an_incident: bool,
    },
    Red {
        tip: Sha,
        evidence: Key,
    },
    /// The branch is red, but the failure is not new.
    Ignored,
    /// The branch is red, and is checked again soon: an item may be repairing it, or the repo has too many incidents.
    Undecided,
}
