//! These facts are the gate's input. The caller must have read all of them, and from fresh data.

use serde::{Deserialize, Serialize};

use super::Rules;
use crate::names::{Sha, digest};

#[derive(Clone, Debug)]
pub struct Facts {
    pub pull: Pull,
    /// The branch that the item means to merge into.
    pub base: String,
    pub busy: Option<Busy>,
    /// This other item holds the repo's merges, because its own merge broke a smoke check.
    pub held_by: Option<u64>,
    pub turn: Turn,
    pub stacked: Option<Stacked>,
    /// The checks that must run because they passed on the first PR of the stack that this one began in.
    pub expected_checks: Vec<String>,
    pub lineage: Lineage,
    pub rules: Rules,
    /// Every check run and commit status on the head, in any order.
    pub checks: Vec<Check>,
    /// This is true once the list of checks has not changed for the settling time.
    pub checks_settled: bool,
    /// Whether there may be checks that rig's token cannot read.
    pub checks_are_partial: bool,
    /// The newest review by rig's reviewer.
    pub review: Option<RigReview>,
    /// Reviews by people with write access, oldest first.
    pub reviews: Vec<PersonReview>,
    /// `/rig approve` by people with write access, oldest first.
    pub approvals: Vec<Approval>,
    /// Earlier heads from which this one differs only by merges of the base that left the PR's diff unchanged.
    pub same_change: Vec<Sha>,
    pub unresolved_threads: usize,
    pub overrides: Vec<Override>,
    /// The files that the PR changes, old names too. `None` if they could not all be listed.
    pub changed_paths: Option<Vec<String>>,
}

/// The PR builds on another, and its base is not the branch that it will land on.
#[derive(Clone, Copy, Debug)]
pub struct Stacked {
    pub on: u64,
    /// Some checks start only for a PR into the trunk, so a missing one holds back neither the approval nor the next PR.
    pub ci_is_late: bool,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub end: Option<PrEnd>,
    pub head: Sha,
    pub base: String,
    /// A draft that rig made does not count, because rig marks that one ready itself.
    pub is_a_persons_draft: bool,
    /// Merging a PR in one of GitHub's own stacks also merges those below it, which nobody has cleared.
    pub is_in_a_stack: bool,
    pub labels: Vec<String>,
    /// This is `None` while GitHub is still computing it.
    pub mergeable: Option<bool>,
    pub state: MergeState,
    /// This is true if the base has commits that the head lacks. It is read only where a rule needs it.
    pub is_behind: bool,
}

/// This is GitHub's own merge state. It gives no reasons, but it reflects rules and checks that rig may not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeState {
    Clean,
    Blocked,
    /// The branch is behind its base, and a rule forbids that.
    Behind,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrEnd {
    Merged,
    Closed,
    /// Someone merged a stacked PR into the lower PR's branch.
    MergedBelow,
    /// GitHub closed a stacked PR, because someone deleted its base.
    Orphaned,
}

/// Why the item itself is not ready, whatever GitHub shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Busy {
    Held,
    FleetPaused,
    UnreadMessage,
    Working,
}

/// When the PR may merge, as far as the order of landing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Now,
    AfterAnUpdate,
    Later,
}

/// How the head relates to rig's last push.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    Contains,
    /// The head is older than rig's last push: the read is stale, or someone reset the branch.
    Precedes,
    Rewritten,
}

/// The `reporter` of every commit status.
pub const STATUS_REPORTER: &str = "status";

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub name: String,
    /// Checks with the same name and the same reporter are runs of one check.
    pub reporter: String,
    /// The App that reports it, if that is known.
    pub app: Option<u64>,
    pub link: Option<String>,
    /// A newer run has a greater id.
    pub id: u64,
    pub state: CheckState,
    /// The event that started its workflow, if it is a job of GitHub Actions.
    pub event: Option<String>,
}

impl Check {
    /// Whether GitHub started it by itself, as it does Copilot's review and Dependabot's updates.
    pub fn is_background(&self) -> bool {
        self.event.as_deref() == Some("dynamic")
    }

    /// A scheduled run on a branch's tip says nothing of that commit.
    pub fn fails_its_push(&self) -> bool {
        self.state == CheckState::Failed && self.event.as_deref().is_none_or(|event| event == "push")
    }
}

/// A digest of some checks, which names their evidence in the store. Running items remember such keys, so the text
/// that is hashed must never change.
pub fn checks_digest(prefix: &str, checks: &[&Check]) -> String {
    let describe = |Check { name, reporter, app, link, id, state, .. }: &&Check| {
        format!(
            "Check {{ name: {name:?}, reporter: {reporter:?}, app: {app:?}, link: {link:?}, id: {id}, state: {state:?} }}"
        )
    };
    digest(&format!("{prefix}[{}]", checks.iter().map(describe).collect::<Vec<_>>().join(", ")))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckState {
    Running,
    Succeeded,
    /// The check was neutral or skipped, so it neither blocks the merge nor shows that CI passed.
    Skipped,
    Failed,
    /// The check was cancelled or went stale.
    Abandoned,
    NeedsPerson,
    Unknown(String),
}

impl CheckState {
    pub fn of_check_run(status: &str, conclusion: Option<&str>) -> Self {
        match (status, conclusion) {
            ("completed", Some("success")) => Self::Succeeded,
            ("completed", Some("neutral" | "skipped")) => Self::Skipped,
            ("completed", Some("failure" | "timed_out" | "startup_failure")) => Self::Failed,
            ("completed", Some("cancelled" | "stale")) => Self::Abandoned,
            ("completed", Some("action_required")) | ("action_required", _) => Self::NeedsPerson,
            ("completed", other) => Self::Unknown(other.unwrap_or("no conclusion").to_owned()),
            _ => Self::Running,
        }
    }

    pub fn of_commit_status(state: &str) -> Self {
        match state {
            "success" => Self::Succeeded,
            "failure" | "error" => Self::Failed,
            "pending" => Self::Running,
            other => Self::Unknown(other.to_owned()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct RigReview {
    pub head: Sha,
    pub verdict: ReviewVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Passed,
    ChangesRequested,
    /// The reviewer could not read the whole diff or could not finish, or its review was dismissed.
    Incomplete,
}

impl ReviewVerdict {
    /// Returns the word that stands for this verdict in a review's marker.
    pub fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::ChangesRequested => "changes",
            Self::Incomplete => "incomplete",
        }
    }

    pub fn from_word(word: &str) -> Self {
        [Self::Passed, Self::ChangesRequested]
            .into_iter()
            .find(|v| v.word() == word)
            .unwrap_or(Self::Incomplete)
    }
}

#[derive(Clone, Debug)]
pub struct PersonReview {
    pub id: u64,
    pub by: String,
    pub head: Option<Sha>,
    pub stance: Stance,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Approves,
    Objects,
    Dismissed,
    Comments,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Approval {
    /// The id of the comment, or of the chat message.
    pub id: u64,
    pub by: String,
    /// This is `None` if it is unclear which commit was meant.
    pub head: Option<Sha>,
}

/// The operator, or a writer with `/rig override`, has declared a requirement met for one head.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Override {
    pub stands_for: Requirement,
    pub head: Sha,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    Ci,
    Review,
    Approval,
}

impl Facts {
    pub fn is_overridden(&self, requirement: Requirement) -> bool {
        self.overrides.iter().any(|it| it.stands_for == requirement && it.head == self.pull.head)
    }
}
