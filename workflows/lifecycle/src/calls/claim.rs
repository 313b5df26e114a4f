//! Calls that take on work.

use rig_proto::Status;
use serde::{Deserialize, Serialize};

use crate::{
    calls::{Cursors, Priority, Thread},
    names::{Item, Key},
};

/// Takes on the issue's newest labelling, if it is a writer's and nobody else has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClaimIssue {
    pub item: Item,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    Won(Box<Assignment>),
    Declined(Decline),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assignment {
    pub attempt: u64,
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labelled_at: Option<jiff::Timestamp>,
    pub title: String,
    pub url: String,
    pub branch: String,
    pub status_comment: u64,
    /// The issue as it stood when it was labelled. `None` if an outsider changed it before rig read it.
    pub brief: Option<Key>,
    pub cursors: Cursors,
    /// Whether the brief lacks text of an outsider's that the issue's page does not show.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_hidden_text: bool,
    /// rig labelled it because the policy says so, and `by` is no person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_policy: bool,
    /// Unless a label says otherwise.
    #[serde(default)]
    pub priority: Priority,
    /// How many issues in a row agents have filed, with this one.
    #[serde(default)]
    pub depth: u32,
    /// A person's PR, to go on with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopts: Option<u64>,
    /// Where it was asked for, which becomes its own thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decline {
    NotLabelled,
    NotAWriter(String),
    OtherRig,
    /// With the status that the attempt ended with.
    Ended(Box<Status>),
}

/// Checks that an existing PR is one that rig can push to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdoptPr {
    pub pr: Item,
}
