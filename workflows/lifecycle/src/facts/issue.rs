//! Issues, their events and their comments.

use jiff::Timestamp;
use serde::Deserialize;

use super::{User, Writing, account::user_of_actor, or_empty};
use crate::{
    calls::{DeadEnd, Priority},
    names::{RepoName, Sha},
    settings::same_label,
};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Label {
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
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
    pub closed_at: Option<Timestamp>,
    pub id: u64,
    pub state_reason: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub assignees: Vec<Option<User>>,
    pub repository_url: String,
    pub parent_issue_url: Option<String>,
    /// Not every server gives these.
    pub issue_dependencies_summary: Option<DependenciesSummary>,
    pub sub_issues_summary: Option<SubIssuesSummary>,
    pub pull_request: Option<AsPull>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct DependenciesSummary {
    pub total_blocked_by: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct SubIssuesSummary {
    pub total: u64,
    pub completed: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AsPull {
    pub merged_at: Option<Timestamp>,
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
    pub fn dead_end(&self) -> Option<DeadEnd> {
        match (&self.pull_request, self.state_reason.as_deref()) {
            _ if self.is_open() => None,
            (Some(pull), _) => pull.merged_at.is_none().then_some(DeadEnd::NotMerged),
            (None, Some("not_planned" | "duplicate")) => Some(DeadEnd::NotPlanned),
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

    pub fn has_sub_issues(&self) -> bool {
        self.sub_issues_summary.as_ref().is_some_and(|it| it.total > 0)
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

#[derive(Clone, Debug, Default, Deserialize)]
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

/// Whether these events, oldest first, leave their issue closed.
pub fn end_closed(events: &[IssueEvent]) -> bool {
    let last = events.iter().rfind(|it| matches!(it.event.as_str(), "closed" | "reopened"));
    last.is_some_and(|it| it.event == "closed")
}

/// The last change to an issue's body.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastEdit {
    pub last_edited_at: Option<Timestamp>,
    #[serde(default, deserialize_with = "user_of_actor")]
    pub editor: User,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(flatten)]
    pub writing: Writing,
    pub created_at: Timestamp,
}
