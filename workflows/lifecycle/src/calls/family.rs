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

/// Files an issue once for its `text`, or answers with why GitHub would not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileIssue {
    pub repo: Repo,
    pub text: Key,
    /// rig's own words, which go first.
    pub lead: String,
    pub purpose: Purpose,
    /// No try was made before this.
    pub since: Timestamp,
    pub parent: Option<u64>,
    pub labels: Vec<String>,
    /// How many issues in a row agents have filed, with this one.
    pub depth: u32,
    /// Whether the issue gets only the text's title.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withholds_body: bool,
}

impl FileIssue {
    /// One that no agent asked for.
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
    /// GitHub limits how many a parent has, and how deep they go.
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
}

impl Purpose {
    /// As written in the issue's marker.
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Labels issues in someone else's name. One that runs already only learns of its parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartIssues {
    pub repo: Repo,
    pub numbers: Vec<u64>,
    #[serde(rename = "commission")]
    pub authorization: StartAuthorization,
}

/// Why a labelling by rig's own account counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartAuthorization {
    /// The writer whom it is for. `None` where the repo's policy says so.
    pub by: Option<String>,
    pub parent: Option<Parent>,
    pub priority: Priority,
    pub adopts: Option<u64>,
    pub thread: Option<Thread>,
    /// The message that asked for it, by thread or Linear issue. Whatever follows is for the agent.
    pub read_up_to: BTreeMap<String, String>,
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

/// For an issue that a merge has closed before its smoke checks passed, or whose incident is not over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReopenIssue {
    pub item: Item,
}
