//! Calls that file and start other issues, and what the store keeps of who started what.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Priority, Thread};
use crate::names::{Attempt, Item, Key, Repo};

/// An issue that the agent asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filing {
    /// A `TitleAndBody` in the store.
    pub text: Key,
    pub kind: FilingKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FilingKind {
    Prerequisite,
    NeededFollowUp,
    FollowUp,
}

/// Files an issue, at most once for each `text` and `since`. Returns GitHub's reason if it refuses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileIssue {
    pub repo: Repo,
    pub text: Key,
    /// rig puts these words of its own at the top of the issue.
    pub lead: String,
    pub purpose: Purpose,
    /// No try began before this time, so a retry need not search older issues for a duplicate.
    pub since: Timestamp,
    pub parent: Option<u64>,
    pub labels: Vec<String>,
    /// This is the length of the chain of agent-filed issues that ends in this one.
    pub depth: u32,
    /// Whether the issue gets only the text's title.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withholds_body: bool,
}

impl FileIssue {
    /// Builds the call for an issue that no agent asked for, so it has no parent.
    pub fn on_its_own(repo: &Repo, text: Key, lead: String, purpose: Purpose, since: Timestamp) -> Self {
        Self {
            repo: repo.clone(),
            text,
            lead,
            purpose,
            since,
            parent: None,
            labels: Vec::new(),
            depth: 0,
            withholds_body: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Filed {
    pub number: u64,
    /// Linking to the parent can fail, because GitHub limits the number and the depth of sub-issues.
    pub is_a_sub_issue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Prerequisite,
    FollowUp,
    Incident,
    Adoption,
    Request,
    Step,
    Routine,
    Proposal,
}

impl Purpose {
    /// Returns the word that stands for this purpose in the issue's marker.
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Labels issues on someone else's behalf. An issue that is already running is only told of its parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartIssues {
    pub repo: Repo,
    pub numbers: Vec<u64>,
    #[serde(rename = "commission")]
    pub authorization: StartAuthorization,
}

/// A label that rig's own account adds starts work only with this authorization.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartAuthorization {
    /// rig acts for this person, who has write access. It is `None` if the repo's policy started the work.
    pub by: Option<String>,
    pub parent: Option<Parent>,
    pub priority: Priority,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wants_a_plan: bool,
    pub adopts: Option<u64>,
    /// The adopted PR's comments up to this id came before `/rig adopt`, and are not for this attempt.
    pub pr_read_up_to: u64,
    pub thread: Option<Thread>,
    /// This holds the request's message id, by thread or Linear issue. Later messages go to the agent.
    pub read_up_to: BTreeMap<String, String>,
    /// The images that came with the request. GitHub cannot show them, so only the agents get them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<super::Image>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parent {
    pub attempt: Attempt,
    pub is_convoy: bool,
}

/// Puts the label `waiting` on, or takes it off.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowWaiting {
    pub item: Item,
    pub is_on: bool,
}

/// Reopens an issue that a merge closed before its smoke checks passed, or whose incident is not over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReopenIssue {
    pub item: Item,
}
