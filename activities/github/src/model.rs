//! GitHub's objects, with only the fields that rig reads. Users can be deleted, and enums gain values.

use jiff::Timestamp;
use rig_lifecycle::{
    calls::{Flaw, Priority},
    gate::{CheckState, FileChange},
    marker::Marker,
    names::{RepoName, Sha},
    settings::same_label,
};
use serde::{Deserialize, Deserializer};

use crate::Identity;

fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A deleted user has an empty login.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

impl User {
    pub fn named(login: &str) -> Self {
        Self { login: login.to_owned(), kind: String::new() }
    }
    pub fn is_person(&self) -> bool {
        !matches!(self.login.as_str(), "" | "ghost") && self.kind != "Bot" && !self.login.ends_with("[bot]")
    }
}

/// A text and its author.
#[derive(Clone, Debug, Deserialize)]
pub struct Writing {
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
}

impl Writing {
    /// Without a marker, whoever wrote that.
    pub fn text(&self) -> &str {
        Marker::split(&self.body).map_or(&self.body, |(_, text)| text)
    }
    /// The marker, and the text after it, if this account of rig's wrote it.
    pub fn marked_by(&self, rig: &Identity) -> Option<(Marker, &str)> {
        rig.is(&self.user.login).then(|| Marker::split(&self.body))?
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: String,
    pub default_branch: String,
    pub private: bool,
    pub permissions: Option<Permissions>,
    /// Absent for an account that may not merge.
    pub allow_squash_merge: Option<bool>,
    pub allow_merge_commit: Option<bool>,
    pub allow_rebase_merge: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Permissions {
    pub push: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Branch {
    pub name: String,
    pub commit: Commit,
    pub protected: bool,
    pub(crate) protection: Option<Protection>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Protection {
    pub required_status_checks: Option<ProtectedChecks>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ProtectedChecks {
    pub enforcement_level: Option<String>,
    pub contexts: Vec<String>,
    pub checks: Vec<ProtectedCheck>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ProtectedCheck {
    pub context: String,
    pub app_id: Option<i64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Commit {
    pub sha: Sha,
}

#[derive(Deserialize)]
pub(crate) struct ListedCommit {
    pub sha: Sha,
    pub parents: Vec<Commit>,
    pub commit: Message,
}

#[derive(Deserialize)]
pub(crate) struct Message {
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    #[serde(flatten)]
    pub writing: Writing,
    pub state: String,
    pub labels: Vec<Label>,
    pub comments: u64,
    pub html_url: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub(crate) id: u64,
    state_reason: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    assignees: Vec<Option<User>>,
    repository_url: String,
    parent_issue_url: Option<String>,
    /// Not every server gives these.
    pub issue_dependencies_summary: Option<Dependencies>,
    pub sub_issues_summary: Option<SubIssues>,
    pull_request: Option<AsPull>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Dependencies {
    pub total_blocked_by: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SubIssues {
    pub total: u64,
    pub completed: u64,
}

#[derive(Clone, Debug, Deserialize)]
struct AsPull {
    merged_at: Option<Timestamp>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// GitHub lists pull requests among the issues.
    pub fn is_pr(&self) -> bool {
        self.pull_request.is_some()
    }

    /// Why it is closed without its work having been done, if it is.
    pub fn flaw(&self) -> Option<Flaw> {
        match (&self.pull_request, self.state_reason.as_deref()) {
            _ if self.is_open() => None,
            (Some(pull), _) => pull.merged_at.is_none().then_some(Flaw::NotMerged),
            (None, Some("not_planned" | "duplicate")) => Some(Flaw::NotPlanned),
            (None, _) => None,
        }
    }

    pub fn assignees(&self) -> impl Iterator<Item = &User> {
        self.assignees.iter().flatten()
    }

    /// By its present name.
    pub fn repo(&self) -> Option<RepoName> {
        self.repository_url.rsplit_once("/repos/")?.1.parse().ok()
    }

    /// Its number, if it is in the same repo.
    pub fn parent(&self) -> Option<u64> {
        self.parent_issue_url
            .as_ref()?
            .strip_prefix(&self.repository_url)?
            .strip_prefix("/issues/")?
            .parse()
            .ok()
    }

    pub fn is_beside(&self, other: &Self) -> bool {
        self.repository_url == other.repository_url
    }

    pub fn priority(&self) -> Option<Priority> {
        Priority::of_labels(self.labels.iter().map(|label| label.name.as_str()))
    }

    pub fn has_label(&self, name: &str) -> bool {
        self.labels.iter().any(|label| same_label(&label.name, name))
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct IssueEvent {
    pub id: u64,
    pub event: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub actor: User,
    pub label: Option<Label>,
    pub created_at: Timestamp,
    /// For `parent_issue_added`.
    pub parent_issue: Option<Numbered>,
    /// For `merged`, the commit that the merge made.
    pub commit_id: Option<Sha>,
    /// Only in a repo's list of events.
    pub issue: Option<Issue>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Numbered {
    pub number: u64,
}

impl IssueEvent {
    pub fn is(&self, event: &str, label: &str) -> bool {
        self.event == event && self.label.as_ref().is_some_and(|it| same_label(&it.name, label))
    }
}

/// The last change to an issue's body.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastEdit {
    pub last_edited_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_empty")]
    pub editor: User,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(flatten)]
    pub writing: Writing,
    pub created_at: Timestamp,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    #[serde(flatten)]
    pub writing: Writing,
    pub state: String,
    pub html_url: String,
    pub created_at: Timestamp,
    pub merged_at: Option<Timestamp>,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    #[serde(default)]
    pub draft: bool,
    pub labels: Vec<Label>,
    pub head: PullEnd,
    pub base: PullEnd,
    /// Absent from lists, and null while GitHub works it out.
    pub mergeable: Option<bool>,
    pub mergeable_state: Option<String>,
    pub(crate) node_id: String,
    #[serde(default, deserialize_with = "or_empty")]
    requested_reviewers: Vec<Option<User>>,
    #[serde(default, deserialize_with = "or_empty")]
    requested_teams: Vec<Team>,
}

#[derive(Clone, Debug, Deserialize)]
struct Team {
    slug: String,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open" && self.merged_at.is_none()
    }

    /// The logins and teams whose review is asked for.
    pub fn requested(&self) -> impl Iterator<Item = &str> {
        let users = self.requested_reviewers.iter().flatten().map(|user| user.login.as_str());
        users.chain(self.requested_teams.iter().map(|team| team.slug.as_str()))
    }

    pub fn is_from_a_fork(&self) -> bool {
        self.head.repo != self.base.repo
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct PullEnd {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: Sha,
    /// Null for a fork that was deleted.
    repo: Option<RepoId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct RepoId {
    id: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Comparison {
    /// `identical`, `ahead`, `behind` or `diverged`: where the head stands, seen from the base.
    pub status: String,
    files: Option<Vec<ChangedFile>>,
}

impl Comparison {
    pub fn contains_base(&self) -> bool {
        matches!(self.status.as_str(), "ahead" | "identical")
    }

    /// `None` if there may be more than the 300 files that GitHub lists.
    pub fn changes(self) -> Option<Vec<FileChange>> {
        let change = |it: ChangedFile| FileChange {
            path: it.filename,
            old_path: it.previous_filename,
            status: it.status,
            blob: it.sha,
            patch: it.patch,
        };
        Some(self.files.filter(|files| files.len() < 300)?.into_iter().map(change).collect())
    }
}

#[derive(Clone, Debug, Deserialize)]
struct ChangedFile {
    filename: String,
    previous_filename: Option<String>,
    status: String,
    sha: Option<String>,
    patch: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(flatten)]
    pub writing: Writing,
    pub state: String,
    pub commit_id: Option<Sha>,
    /// `None` while it is a draft.
    pub submitted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ReviewComment {
    pub id: u64,
    pub pull_request_review_id: Option<u64>,
    pub in_reply_to_id: Option<u64>,
    #[serde(flatten)]
    pub writing: Writing,
    pub path: String,
    pub line: Option<u64>,
    #[serde(default)]
    pub diff_hunk: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub check_suite: Option<CheckSuite>,
    pub app: Option<App>,
    #[serde(default)]
    pub output: CheckOutput,
    pub details_url: Option<String>,
    /// Only a job has this.
    pub(crate) check_run_url: Option<String>,
}

impl CheckRun {
    pub fn state(&self) -> CheckState {
        CheckState::of_check_run(&self.status, self.conclusion.as_deref())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct App {
    pub id: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub name: Option<String>,
    pub workflow_id: u64,
    pub event: String,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub check_suite_id: Option<u64>,
    pub html_url: String,
}

impl WorkflowRun {
    pub fn has(&self, run: &CheckRun) -> bool {
        run.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == self.check_suite_id)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct CheckSuite {
    pub id: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
    #[serde(default)]
    pub annotations_count: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u64,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CommitStatus {
    pub id: u64,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}
