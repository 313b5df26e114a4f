//! The calls by which evidence becomes proposals, and by which one is followed up.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{Study, StudyTurn};
use crate::names::{Attempt, Item, Key, Repo};

/// The input of the workflow that makes proposals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeProposals {
    pub repo: Repo,
}

impl MakeProposals {
    pub const WORKFLOW_TYPE: &str = "Proposals";

    pub fn id(&self) -> String {
        format!("{}/proposals", self.repo.name)
    }
}

/// That workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposed {
    Studied {
        issues: Vec<u64>,
        /// Why each of the operator's queries that gave no result did not.
        failed_queries: Vec<String>,
    },
    TooManyOpen,
    NotServed,
}

/// Stores the evidence. `Err` is the workflow's result, if there is no study to make.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatherSymptoms {
    pub attempt: Attempt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Symptoms {
    pub study: Study,
    pub failed_queries: Vec<String>,
}

/// Studies the evidence. The outcome is the store key of the `Proposals`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProposalTurn(pub StudyTurn);

/// Files the proposals that the rules let through, tells the chat, and returns the issues' numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileProposals {
    pub attempt: Attempt,
    pub drafts: Key,
}

/// Says on a proposal that is done whether its figure has moved. It is also the input of the workflow that waits for that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowUp {
    pub issue: Item,
}

impl FollowUp {
    pub const WORKFLOW_TYPE: &str = "FollowUp";

    pub fn id(&self) -> String {
        format!("{}/follow-up", self.issue)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FollowedUp {
    Finished,
    AgainIn(SignedDuration),
}
