//! All that GitHub knows about the repo, as plain data. A copy of it serves stale reads.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{
    accounts::Account, background_merges::BackgroundMerge, git::Commit, merge_queue::QueueEntry,
    workflows::WorkflowRun,
};
use crate::diff::{FileDiff, Line};

/// Whole seconds, as GitHub's times have no finer grain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Self(Timestamp::now().as_second())
    }

    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<Timestamp>().ok().map(|time| Self(time.as_second()))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Timestamp::from_second(self.0).unwrap_or_default())
    }
}

/// Records are keyed by id, or by number for issues and PRs, and so lie oldest first.
#[derive(Clone, Default)]
pub struct Repo {
    pub id: u64,
    pub owner: Account,
    pub name: String,
    /// These redirect to the present name.
    pub former_names: Vec<String>,
    pub default_branch: String,
    /// The former names of branches, which redirect to their present ones.
    pub renamed_branches: BTreeMap<String, String>,
    /// Such a repo has neither branch rules nor drafts.
    pub is_private_on_free_plan: bool,
    pub created: Time,
    pub pushed: Time,
    /// The switches that an admin has changed, such as `allow_squash_merge`.
    pub settings: BTreeMap<String, bool>,
    /// Branches and tags by full name. Reads use these, not git's, so that they can be stale.
    pub refs: BTreeMap<String, String>,
    pub labels: BTreeMap<u64, Label>,
    /// Every PR has an issue of the same number.
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: BTreeMap<u64, Pull>,
    /// The issues that are no longer here. Their numbers are not used again.
    pub departed: BTreeMap<u64, Departure>,
    pub events: BTreeMap<u64, Event>,
    pub comments: BTreeMap<u64, Comment>,
    pub reviews: BTreeMap<u64, Review>,
    pub review_comments: BTreeMap<u64, ReviewComment>,
    pub check_runs: BTreeMap<u64, CheckRun>,
    pub statuses: BTreeMap<u64, Status>,
    pub workflow_runs: BTreeMap<u64, WorkflowRun>,
    pub deployments: BTreeMap<u64, Deployment>,
    /// Who resolved each thread, by the id of its first comment.
    pub resolved_threads: BTreeMap<u64, Account>,
    /// Each with the id of the review comment that it is on, and its content.
    pub reactions: BTreeMap<u64, (u64, String, Act)>,
    /// As an admin last sent them.
    pub rulesets: BTreeMap<u64, Value>,
    /// Classic protection by branch, as an admin last sent it.
    pub protections: BTreeMap<String, Value>,
    /// The queues of all branches, each in its order.
    pub merge_queue: Vec<QueueEntry>,
    pub background_merges: Vec<BackgroundMerge>,
}

#[derive(Clone)]
pub enum Departure {
    Deleted,
    /// To the issue at this API address.
    Transferred(String),
}

#[derive(Clone)]
pub struct Act {
    pub by: Account,
    pub at: Time,
}

impl Act {
    pub fn now(by: &Account) -> Self {
        Self { by: by.clone(), at: Time::now() }
    }
}

#[derive(Clone)]
pub struct Label {
    pub id: u64,
    pub name: String,
    pub color: String,
    pub description: Option<String>,
}

#[derive(Clone)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub labels: Vec<u64>,
    pub opened: Act,
    pub closed: Option<Act>,
    pub state_reason: Option<String>,
    /// Of the body.
    pub last_edit: Option<Act>,
    pub assignees: Vec<Account>,
    pub parent: Option<u64>,
    pub blocked_by: Vec<u64>,
    pub updated: Time,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub id: u64,
    pub number: u64,
    /// The id of the fork that has the head branch, unless this repo has it.
    pub fork: Option<u64>,
    pub head_ref: String,
    pub head_sha: String,
    pub base_ref: String,
    /// The base as it was when the head last moved. GitHub does not keep this current.
    pub base_sha: String,
    pub draft: bool,
    pub merged: Option<Act>,
    /// Until the merge, a trial merge with the base, or `None` if they conflict.
    pub merge_commit: Option<String>,
    pub commits: Vec<Commit>,
    /// With those that a forced push has dropped.
    pub commits_ever: BTreeSet<String>,
    pub files: Vec<FileDiff>,
    pub requested_reviewers: Vec<Account>,
    /// GitHub works out whether a new head merges cleanly only once someone has asked.
    pub is_mergeability_unknown: bool,
    /// Its place in one of GitHub's own stacks, from 1 at the bottom.
    pub stack_position: Option<u64>,
}

#[derive(Clone)]
pub struct Event {
    pub id: u64,
    pub issue: u64,
    pub name: &'static str,
    pub act: Act,
    /// The fields that only this kind of event has.
    pub details: Value,
}

#[derive(Clone)]
pub struct Comment {
    pub id: u64,
    pub issue: u64,
    pub body: String,
    pub written: Act,
    pub updated: Time,
    pub last_edit: Option<Act>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Pending,
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

#[derive(Clone)]
pub struct Review {
    pub id: u64,
    pub pull: u64,
    pub commit: String,
    pub state: ReviewState,
    pub body: String,
    pub submitted: Act,
    pub last_edit: Option<Act>,
}

#[derive(Clone)]
pub struct ReviewComment {
    pub comment: Comment,
    pub review: u64,
    pub reply_to: Option<u64>,
    pub place: Place,
}

/// Where in a commit's diff a review comment was made.
#[derive(Clone)]
pub struct Place {
    pub commit: String,
    pub path: String,
    /// The position and the line there, or `None` for a comment on the whole file.
    pub line: Option<(usize, Line)>,
    pub on_left: bool,
    pub start_line: Option<u64>,
    pub hunk: String,
}

#[derive(Clone)]
pub struct CheckRun {
    pub id: u64,
    pub app: Account,
    pub suite: u64,
    pub sha: String,
    /// As the App last sent them: `name`, `status`, `conclusion`, `output` and so on.
    pub fields: Value,
    pub annotations: Vec<Value>,
}

#[derive(Clone)]
pub struct Status {
    pub id: u64,
    pub sha: String,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub set: Act,
}

#[derive(Clone)]
pub struct Deployment {
    pub id: u64,
    pub sha: String,
    pub reference: String,
    pub environment: String,
    pub made: Act,
    /// Each with its id, and as it was sent. Oldest first.
    pub statuses: Vec<(u64, Act, Value)>,
}

impl CheckRun {
    pub fn has_passed(&self) -> bool {
        matches!(self.fields["conclusion"].as_str(), Some("success" | "neutral" | "skipped"))
    }

    pub fn is_completed(&self) -> bool {
        self.fields["status"] == "completed"
    }
}

impl Repo {
    pub fn new(id: u64, owner: Account, name: &str, default_branch: &str) -> Self {
        let (name, default_branch) = (name.to_owned(), default_branch.to_owned());
        Self { id, owner, name, default_branch, created: Time::now(), ..Self::default() }
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner.login, self.name)
    }

    pub fn setting(&self, name: &str) -> bool {
        self.settings.get(name).copied().unwrap_or(name.starts_with("allow_"))
    }

    pub fn branch(&self, name: &str) -> Option<&String> {
        self.refs.get(&format!("refs/heads/{name}"))
    }

    pub fn label(&self, name: &str) -> Option<&Label> {
        self.labels.values().find(|label| label.name.to_lowercase() == name.to_lowercase())
    }

    pub fn is_open(&self, number: u64) -> bool {
        self.issues[&number].closed.is_none()
    }

    pub fn open_pulls(&self) -> impl Iterator<Item = &Pull> {
        self.pulls.values().filter(|pull| self.is_open(pull.number))
    }

    /// Marks an issue or PR as updated, and lends it for the change.
    pub fn touch(&mut self, number: u64) -> &mut Issue {
        let issue = self.issues.get_mut(&number).expect("a known issue");
        issue.updated = Time::now();
        issue
    }

    pub fn sub_issues(&self, parent: u64) -> impl Iterator<Item = &Issue> {
        self.issues.values().filter(move |issue| issue.parent == Some(parent))
    }

    pub fn blockers(&self, number: u64) -> impl Iterator<Item = &Issue> {
        self.issues[&number].blocked_by.iter().filter_map(|blocker| self.issues.get(blocker))
    }

    pub fn blocked(&self, blocker: u64) -> impl Iterator<Item = &Issue> {
        self.issues.values().filter(move |issue| issue.blocked_by.contains(&blocker))
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut Pull {
        self.pulls.get_mut(&number).expect("a known PR")
    }

    pub fn comments_on(&self, number: u64) -> impl Iterator<Item = &Comment> {
        self.comments.values().filter(move |comment| comment.issue == number)
    }

    /// Leaves out those of reviews that are not yet submitted.
    pub fn published_review_comments(&self) -> impl Iterator<Item = &ReviewComment> {
        self.review_comments.values().filter(|it| self.reviews[&it.review].state != ReviewState::Pending)
    }

    /// The first comment of each of a PR's threads.
    pub fn threads(&self, number: u64) -> impl Iterator<Item = &ReviewComment> {
        self.published_review_comments().filter(move |it| it.comment.issue == number && it.reply_to.is_none())
    }

    pub fn thread_comments(&self, first: u64) -> impl Iterator<Item = &ReviewComment> {
        self.published_review_comments().filter(move |it| it.reply_to.unwrap_or(it.comment.id) == first)
    }

    /// The newest run of each suite and name, newest first.
    pub fn latest_check_runs(&self, sha: &str) -> Vec<&CheckRun> {
        let mut seen = BTreeSet::new();
        let runs = self.check_runs.values().rev();
        runs.filter(|run| run.sha == sha && seen.insert((run.suite, run.fields["name"].as_str()))).collect()
    }

    /// The newest status of each context, newest first.
    pub fn latest_statuses(&self, sha: &str) -> Vec<&Status> {
        let mut seen = BTreeSet::new();
        let statuses = self.statuses.values().rev();
        statuses.filter(|status| status.sha == sha && seen.insert(status.context.to_lowercase())).collect()
    }
}
