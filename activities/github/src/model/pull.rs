//! Pull requests and their reviews.

use super::*;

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
