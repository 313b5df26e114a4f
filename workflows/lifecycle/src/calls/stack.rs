//! Stacks: what a look is asked about the PR that an item builds on, what it finds, and the calls that follow that PR.

use serde::{Deserialize, Serialize};

use crate::names::{Item, Sha};

/// The PR of a blocker, on which an item's branch builds.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Lower {
    pub issue: u64,
    pub pr: u64,
    pub branch: String,
    /// The newest of its heads that the item's branch contains. The item's own change is its diff against this.
    pub foundation: Sha,
}

/// Where an item that has not begun can begin, though it has open blockers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub lower: Lower,
    /// The PRs of the stack, the lowest first.
    pub below: Vec<u64>,
    /// A commit that CI has passed as a PR into the trunk.
    pub checks_from: Sha,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct StackQuery {
    pub lower: Lower,
    /// The merge that rig, or its agent, has last been set to make.
    pub restacking: Option<Restacking>,
    /// A person said to go on without the lower PR.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_abandoned: bool,
    /// A check that the lowest PR passed did not start on this one in time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ci_is_late: bool,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Restacking {
    pub head: Sha,
    pub onto: Sha,
    /// Whether `onto` is a commit of the trunk, so that the merge takes the PR out of its stack.
    pub leaves: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackSeen {
    /// The PRs that must land first, the lowest first.
    pub below: Vec<u64>,
    pub state: LowerState,
    pub lower_head: Sha,
    pub lower_is_merged: bool,
    /// The lower item has given up its place under `caps.open_prs`, since it waits for other work.
    pub lower_rests: bool,
    pub trunk_tip: Sha,
    pub foundation: Sha,
    /// Whether the PR's head has the merge that the query names.
    pub is_restacked: bool,
    /// Whether the item can go on without the lower PR, and bring none of that one's commits into the trunk.
    pub may_abandon: bool,
    /// Someone merged the item's PR into the lower one, and that has landed with it.
    pub has_landed_inside: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LowerState {
    /// It is being changed, checked or merged, or its smoke checks are to come.
    Busy,
    /// Its head is green and reviewed.
    Ready,
    Landed,
    Lost(LowerLoss),
}

/// Why the code that an item builds on will not be in the trunk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LowerLoss {
    Cancelled,
    Closed,
    Reverted,
    Rewritten,
}

/// What whoever approves a stacked PR should know.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StackCaveats {
    pub ci_is_to_come: bool,
    /// The trunk's rules dismiss an approval at the push that takes the PR out of its stack.
    pub dismisses_approvals: bool,
}

/// What a worker needs to know of a stacked branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StackBase {
    pub trunk: String,
    pub lower: Lower,
    /// The lower PR's newest head that was green and reviewed.
    pub tip: Sha,
    /// The lower PR will not land, so its change is to be taken out of the branch.
    pub drops_the_lower: bool,
}

/// Has GitHub merge `onto` into the branch, with `foundation` as the merge base, if its head is still this one.
/// `Err` is GitHub's refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Restack {
    pub pr: Item,
    pub branch: String,
    pub head: Sha,
    pub foundation: Sha,
    pub onto: Sha,
    /// The branch that `onto` is from.
    pub base: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restacked {
    /// The branch has another head now.
    Moved,
    Conflict,
}

/// Aims a PR at the trunk. If GitHub closed it when its base was deleted, this opens it again. `Err` is GitHub's refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retarget {
    pub pr: Item,
    pub trunk: String,
    pub lower_head: Sha,
    pub reopens: bool,
}

/// Says in a PR's description where it stands, and records what a later look cannot find out any more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordStack {
    pub pr: Item,
    /// Empty once the PR has left its stack.
    pub below: Vec<u64>,
    /// The head, and the commit against which people are shown its diff.
    pub shown: Option<(Sha, Sha)>,
    pub ci_is_late: bool,
}
