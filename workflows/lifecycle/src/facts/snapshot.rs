//! All that one look reads about an item.

use std::collections::BTreeMap;

use super::{
    ChildHistory, Comment, Commit, Incoming, Issue, IssueEvent, LastEdit, Pull, RelationFacts, Review,
    ReviewComment, ThreadNews,
};
use crate::{
    calls::FleetStatus,
    gate::{Check, Lineage, Rules},
    names::{Attempt, Sha},
    reference::Reference,
    settings::policy::Policy,
};
use jiff::Timestamp;

pub struct Snapshot {
    pub repo: RepoFacts,
    /// `None` if the issue was deleted or transferred.
    pub issue: Option<Issue>,
    pub events: Vec<IssueEvent>,
    pub conversation: Conversation,
    pub threads: Vec<ThreadNews>,
    /// The names of the agent's reports on its progress, as the store has them.
    pub progress: Vec<String>,
    pub pull: Option<PullFacts>,
    pub relations: RelationFacts,
    pub stack: Option<super::StackFacts>,
    /// Without the holders of merges whose workflow no longer runs.
    pub fleet: FleetStatus,
    pub details: Details,
    /// The error, if some read failed. The snapshot then has only what people said, the issue, and perhaps the PR itself.
    pub unread: Option<String>,
}

#[derive(Clone)]
pub struct RepoFacts {
    pub default_branch: String,
    /// Whether the branch that the policy names is missing.
    pub lacks_its_base: bool,
    /// `Err` says what is wrong with the policy file.
    pub policy: Result<Policy, String>,
}

#[derive(Default)]
pub struct Conversation {
    pub on_the_issue: Vec<Comment>,
    pub on_the_pr: Vec<Comment>,
    pub reviews: Vec<Review>,
}

impl Conversation {
    /// The comments in both places, oldest first.
    pub fn comments(&self) -> Vec<&Comment> {
        let mut all: Vec<_> = self.on_the_issue.iter().chain(&self.on_the_pr).collect();
        all.sort_by_key(|comment| comment.id);
        all
    }
}

pub struct PullFacts {
    pub pull: Pull,
    /// The PR's own events. They are read only while rig holds it as a draft.
    pub events: Vec<IssueEvent>,
    /// Every check run and commit status on the head, rig's own too.
    pub checks: Vec<Check>,
    pub checks_are_partial: bool,
    /// `None` once the PR has ended.
    pub base_tip: Option<Sha>,
    pub rules: Rules,
    pub is_queued: bool,
    pub lineage: Lineage,
}

/// Facts that are seldom needed, or cost a request that no ETag makes free. A rule asks for them with [`Missing`].
#[derive(Default)]
pub struct Details {
    pub last_edits: BTreeMap<u64, LastEdit>,
    pub line_comments: Option<Vec<ReviewComment>>,
    /// The newest messages of a thread, whatever the cursor.
    pub thread_histories: BTreeMap<String, Vec<Incoming>>,
    pub against_base: Option<AgainstBase>,
    pub same_change: Option<Vec<Sha>>,
    pub review_rules: Option<ReviewRules>,
    /// The head and the commits before it, newest first.
    pub newest_commits: Option<Vec<Commit>>,
    /// For each commit, the earliest time at which it can have become the head.
    pub arrivals: BTreeMap<Sha, Timestamp>,
    /// For two commits, the newest one that both contain. `None` if they share no history.
    pub merge_bases: BTreeMap<(Sha, Sha), Option<Sha>>,
    /// For a commit, when the oldest commit of the trunk that it lacks was made. `None` if it lacks none.
    pub behind_since: BTreeMap<Sha, Option<Timestamp>>,
    pub train: Option<crate::calls::TrainStatus>,
    /// The checks of other commits than the PR's head.
    pub checks: BTreeMap<Sha, Vec<Check>>,
    /// For each open issue that was searched, the open issues that it waits for.
    pub waits_for: Option<BTreeMap<Reference, Vec<Reference>>>,
    pub children: BTreeMap<u64, ChildHistory>,
}

/// One field of [`Details`] that a rule cannot do without. Whoever reads the facts adds it, and runs the rule again.
#[derive(Clone, Debug, PartialEq)]
pub enum Missing {
    LastEdit(u64),
    LineComments,
    ThreadHistory(String),
    AgainstBase,
    SameChange,
    ReviewRules,
    NewestCommits,
    Arrival(Sha),
    MergeBase(Sha, Sha),
    BehindSince(Sha),
    Train,
    Checks(Sha),
    /// The search begins at these blockers.
    WaitsFor(Vec<Reference>),
    Child(u64),
}

impl PullFacts {
    /// For a look that cannot judge. It is enough to tell who was shown which head, and whether the PR has ended.
    pub fn of_the_pull_alone(pull: Pull) -> Self {
        let (events, checks, base_tip, rules) = Default::default();
        Self {
            pull,
            events,
            checks,
            checks_are_partial: true,
            base_tip,
            rules,
            is_queued: false,
            lineage: Lineage::Contains,
        }
    }
}

impl Details {
    pub fn merge_base(&self, one: &Sha, other: &Sha) -> Result<Option<Sha>, Missing> {
        if one == other {
            return Ok(Some(one.clone()));
        }
        let known = self.merge_bases.get(&(one.clone(), other.clone()));
        known.cloned().ok_or_else(|| Missing::MergeBase(one.clone(), other.clone()))
    }

    pub fn contains(&self, tip: &Sha, commit: &Sha) -> Result<bool, Missing> {
        Ok(self.merge_base(commit, tip)?.as_ref() == Some(commit))
    }

    pub fn checks_of(&self, commit: &Sha) -> Result<&[Check], Missing> {
        self.checks.get(commit).map(Vec::as_slice).ok_or_else(|| Missing::Checks(commit.clone()))
    }

    pub fn last_edit(&self, issue: u64) -> Result<&LastEdit, Missing> {
        self.last_edits.get(&issue).ok_or(Missing::LastEdit(issue))
    }
}

/// The head, compared with the tip of the base.
pub struct AgainstBase {
    pub is_behind: bool,
    /// Old names too. `None` if GitHub could not list them all.
    pub changed_paths: Option<Vec<String>>,
}

/// The branch's rules again, with what a classic protection adds about reviews.
pub struct ReviewRules {
    pub rules: Rules,
    pub unresolved_threads: usize,
}

impl RepoFacts {
    /// The branch that work finally lands on.
    pub fn trunk(&self) -> &str {
        self.policy.as_ref().ok().and_then(|it| it.base.as_ref()).unwrap_or(&self.default_branch)
    }
}

impl Snapshot {
    pub fn labelled_at(&self, attempt: &Attempt) -> Option<Timestamp> {
        self.events.iter().find(|event| event.id == attempt.id).map(|event| event.created_at)
    }
}
