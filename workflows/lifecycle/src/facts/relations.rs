//! The other issues, items and commits that an item may have to wait for.

use jiff::Timestamp;
use rig_proto::Status;
use serde::{Deserialize, Serialize};

use super::{Issue, IssueEvent, Pull};
use crate::{
    calls::{Parent, StartAuthorization},
    gate::{Check, CheckState, Rules},
    names::Sha,
    reference::Reference,
};

/// Each part is filled in only if the look's query asks about it.
#[derive(Default)]
pub struct RelationFacts {
    pub blockers: Vec<Related>,
    /// The sub-issues, and the prerequisite that the agent filed.
    pub children: Vec<Related>,
    /// Every attempt under this one, each after its parent.
    pub descendants: Vec<Descendant>,
    /// The parent first. The status is `None` if that attempt has neither a workflow nor a recorded ending.
    pub ancestors: Vec<(Parent, Option<Status>)>,
    pub open_pulls: Vec<Pull>,
    /// The issue or PR that a parked item waits for.
    pub awaited: Option<Related>,
    /// The tip of the base and its checks, if a parked item waits for one of them.
    pub base_tip: Option<(Sha, Vec<Check>)>,
    pub smoke: Option<SmokeFacts>,
}

#[derive(Clone)]
pub struct Related {
    pub reference: Reference,
    /// `None` if it does not exist, or rig may not read it.
    pub issue: Option<Issue>,
    /// The last status of its item. That of an open issue is read only for a blocker.
    pub status: Option<Status>,
}

impl Related {
    pub fn running_item(&self) -> Option<&Status> {
        self.status.as_ref().filter(|it| it.is_under_way())
    }

    /// An item goes on after a merge has closed its issue, if smoke checks are to come.
    pub fn is_unfinished(&self) -> bool {
        self.running_item().is_some() || self.issue.as_ref().is_none_or(Issue::is_open)
    }
}

/// The PR that a stacked item builds on, and the trunk that both are for.
pub struct StackFacts {
    pub lower: Pull,
    pub blocker: Related,
    pub lower_has_its_branch: bool,
    /// The commit that merged the lower PR into the trunk.
    pub landed_as: Option<Sha>,
    /// A commit of the trunk says that it reverts the lower PR.
    pub was_reverted: bool,
    /// The commit that merged the item's own PR into the lower one, if someone did that.
    pub merged_as: Option<Sha>,
    pub trunk_tip: Sha,
    pub trunk_rules: Rules,
    /// Whether CI has been late for a stacked PR of this repo before.
    pub ci_was_late: bool,
}

pub struct Descendant {
    pub number: u64,
    pub attempt: u64,
    pub parent_attempt: u64,
    /// It is empty if the attempt has no workflow yet.
    pub status: Status,
    /// Whether the store has its ending.
    pub has_ended: bool,
}

/// What is known of a sub-issue that does not work for its parent at present.
pub struct ChildHistory {
    pub events: Vec<IssueEvent>,
    pub labelling: Option<Labelling>,
    /// Whether the attempt of that labelling has a parent.
    pub has_a_parent: bool,
    /// If this parent has labelled the issue: the id of the labelling before that, or 0.
    pub started_after: Option<u64>,
    pub workflow_runs: bool,
}

/// An issue's newest labelling, with what the store has about it.
#[derive(Clone)]
pub struct Labelling {
    pub event: IssueEvent,
    pub ending: Option<Status>,
    pub authorized: Option<Authorized>,
}

/// The record that lets a labelling by rig's own account count, with the issue's text as it stood then.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authorized {
    #[serde(rename = "commission")]
    pub authorization: StartAuthorization,
    pub title: String,
    pub body: String,
}

pub struct SmokeFacts {
    /// The merge commit, and the commits of the base that contain it, oldest first.
    pub commits: Vec<Sha>,
    pub merged_at: Timestamp,
    pub checks: Vec<SmokeCheck>,
    pub was_reverted: bool,
    /// A name for the branch of a further PR, if the query asks for one.
    pub unused_branch: Option<String>,
}

pub struct SmokeCheck {
    pub name: String,
    /// Its result on each of `commits`, with the id of the run.
    pub since: Vec<Option<(CheckState, u64)>>,
    /// Its results before the merge, newest first. They are read only if it has failed since.
    pub before: Vec<Option<CheckState>>,
}
