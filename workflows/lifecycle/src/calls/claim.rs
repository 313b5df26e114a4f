//! Calls that take on work.

use rig_proto::Status;
use serde::{Deserialize, Serialize};

use crate::{
    calls::{Cursors, Priority, Thread},
    names::{Item, Key},
};

/// Claims the issue's newest labelling, if someone with write access made it and no other rig has claimed it.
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
    /// This is true if an outsider's text that the issue's page does not show was left out of the brief.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_hidden_text: bool,
    /// rig labelled it because the policy says so, and `by` is no person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_policy: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_a_plan: bool,
    /// rig filed the issue for one of the policy's routines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_routine: bool,
    /// A priority label on the issue overrides this.
    #[serde(default)]
    pub priority: Priority,
    /// This is the length of the chain of agent-filed issues that ends in this one.
    #[serde(default)]
    pub depth: u32,
    /// The item takes over this existing PR instead of opening its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopts: Option<u64>,
    /// The work was requested in this chat thread, which becomes the item's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decline {
    NotLabelled,
    NotAWriter(String),
    OtherRig,
    /// The attempt has already ended, with this status.
    Ended(Box<Status>),
}

/// Checks that an existing PR is one that rig can push to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdoptPr {
    pub pr: Item,
    /// An item that exists only for this PR takes it even so, and then ends as the PR did.
    #[serde(default)]
    pub may_have_ended: bool,
}
