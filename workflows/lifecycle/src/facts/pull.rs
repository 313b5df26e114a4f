//! Pull requests and their reviews.

use jiff::Timestamp;
use serde::Deserialize;

use super::{Label, User, Writing, or_empty};
use crate::names::Sha;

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
    #[serde(default, deserialize_with = "or_empty")]
    pub requested_reviewers: Vec<Option<User>>,
    #[serde(default, deserialize_with = "or_empty")]
    pub requested_teams: Vec<Team>,
    /// Present if the PR is in one of GitHub's own stacks.
    pub stack: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Team {
    pub slug: String,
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

    /// Whether it is one of the train's, which only runs CI.
    pub fn is_a_trial(&self) -> bool {
        crate::names::is_a_trial_branch(&self.head.branch) && !self.is_from_a_fork()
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
    pub repo: Option<RepoId>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RepoId {
    pub id: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Review {
    pub id: u64,
    #[serde(flatten)]
    pub writing: Writing,
    pub state: String,
    pub commit_id: Option<Sha>,
    /// `None` while it is a draft.
    pub submitted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct ReviewComment {
    pub id: u64,
    pub pull_request_review_id: Option<u64>,
    pub in_reply_to_id: Option<u64>,
    #[serde(flatten)]
    pub writing: Writing,
    pub path: String,
    /// The last line, and for a range the first. Both are null once a push has outdated the comment.
    pub line: Option<u64>,
    pub start_line: Option<u64>,
    pub original_line: Option<u64>,
    pub original_start_line: Option<u64>,
    /// `LEFT` is the base's side of the diff.
    pub side: Option<String>,
    #[serde(default)]
    pub diff_hunk: String,
}

impl ReviewComment {
    /// The first and the last line that it is about. `None` for a whole file.
    pub fn lines(&self) -> Option<(u64, u64)> {
        let range = |first: Option<u64>, last: Option<u64>| Some((first.or(last)?, last?));
        range(self.start_line, self.line).or(range(self.original_start_line, self.original_line))
    }
}
