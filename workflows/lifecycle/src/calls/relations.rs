//! An item's blockers, parents, children, park and smoke checks: what a look is asked about them, and what it finds.

use serde::{Deserialize, Serialize};

use crate::{
    names::{Key, Sha},
    reference::Reference,
    text::Truncated,
    until::Until,
};

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct RelationsQuery {
    /// No agent has begun, so sub-issues would make the item a convoy: a parent that only works through them.
    #[serde(rename = "is_fresh")]
    pub has_not_begun: bool,
    pub minds_claims: bool,
    /// Blockers that a person said to go on without.
    pub waived: Vec<Reference>,
    pub prerequisite: Option<u64>,
    pub until: Option<Until>,
    pub landing: Option<Landing>,
    /// A PR of the item's has been merged, so its blockers no longer matter.
    pub has_landed: bool,
    /// No turn has been ordered yet, so the work can still begin on a blocker's PR.
    pub may_stack: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<super::StackQuery>,
}

/// A merged PR whose smoke checks are awaited.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Landing {
    pub pr: u64,
    pub base: String,
    /// An earlier PR of this item broke the smoke checks, so a failure from before this merge is also the item's.
    pub is_blamed: bool,
    pub needs_branch: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Relations {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreign: Option<ForeignClaim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Children>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ancestry: Option<Ancestry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waking: Option<Waking>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub smoke: Option<Smoke>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footing: Option<super::Footing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<super::StackSeen>,
}

impl Relations {
    pub fn holds_the_gate(&self) -> bool {
        self.obstacle.is_some()
            || self.footing.is_some()
            || self.ancestry.as_ref().is_some_and(|it| it.held_by.is_some() || it.ended.is_some())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    #[default]
    Normal,
    Low,
}

impl Priority {
    pub fn of_labels<'a>(labels: impl IntoIterator<Item = &'a str>) -> Option<Self> {
        let read = |label: &str| match label.to_lowercase().replace(' ', "").as_str() {
            "priority:high" => Some(Self::High),
            "priority:low" => Some(Self::Low),
            _ => None,
        };
        labels.into_iter().filter_map(read).min()
    }

    /// Returns the key that an item lists among its watches, so that a queue can be sorted without querying its items.
    pub fn key(self) -> String {
        format!("priority:{self:?}").to_lowercase()
    }

    pub fn of_watches(watches: &[String]) -> Self {
        [Self::High, Self::Low].into_iter().find(|it| watches.contains(&it.key())).unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Open(Truncated<Reference>),
    Flawed(Reference, DeadEnd),
}

/// Why waiting for an issue or a PR will not help.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeadEnd {
    NotPlanned,
    NotMerged,
    Unknown,
    /// The issues that wait for each other.
    Cycle(Truncated<Reference>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForeignClaim {
    Assigned(Truncated),
    Pr { number: u64, by: String, is_from_a_fork: bool },
}

/// A convoy's sub-issues, or an item's prerequisite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Children {
    pub is_convoy: bool,
    pub total: usize,
    pub open: Truncated<Reference>,
    /// The next few that rig is to label, or that run already and do not know their parent.
    pub to_start: Vec<u64>,
    pub stuck: Option<(Reference, Stuck)>,
    /// This is what the children and all their descendants have spent.
    pub cost_usd: f64,
    /// This many of the items under the parent may take a turn at once.
    #[serde(default)]
    pub spenders: u32,
    /// What a convoy of this size may spend, where the policy names no budget for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_usd: Option<f64>,
    /// The key holds a `SubIssue` for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<Key>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<super::Offer>,
    /// Some wait for a person, and none is at work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_stalled: bool,
}

impl Children {
    pub fn closed(&self) -> usize {
        self.total - self.open.first.len() - self.open.more
    }
}

/// Why rig does not start a child.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stuck {
    /// Someone without write access wrote the child, or made it a sub-issue.
    Outsiders,
    AdderUnknown,
    InAnotherRepo,
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ancestry {
    /// These are the ancestors' issue numbers, starting with the parent.
    pub numbers: Vec<u64>,
    pub convoy: Option<u64>,
    pub held_by: Option<u64>,
    pub ended: Option<u64>,
    /// An ancestor holds the repo's merges, and waits for this item.
    #[serde(rename = "is_mending")]
    pub helps_to_repair: bool,
    /// There is an entry for each ancestor that has a budget of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<ParentBudget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentBudget {
    pub number: u64,
    pub ceiling_usd: f64,
    /// What the parent and all under it have spent.
    pub spent_usd: f64,
    /// How many of the items under it may take a turn at once.
    pub spenders: u32,
    /// When the parent began to add that up. `None` if it has not yet.
    pub counted_at: Option<jiff::Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waking {
    Due,
    /// The condition is not met yet. If it is a check, this holds the tip of the base.
    NotYet(Option<Sha>),
    Never(Reference, DeadEnd),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Smoke {
    pub state: SmokeState,
    /// The commits on which a result may come.
    pub commits: Vec<Sha>,
    /// This names the branch for a further PR, if the query asked for one.
    pub branch: Option<String>,
    /// Why the issue shows as closed, if it does.
    pub closing: Closing,
    /// A later commit says that it reverts the merge.
    pub was_reverted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    /// A closing keyword in the PR or in a commit closed the issue.
    ByTheMerge,
    ByAPerson,
    /// The events do not show that it is closed.
    Unclear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SmokeState {
    Passed,
    Pending(Truncated),
    FailedBefore(Truncated),
    Failed { names: Truncated, evidence: Key },
}
