//! Commits, as GitHub lists them.

use jiff::Timestamp;
use serde::Deserialize;

use super::{User, or_empty};
use crate::{gate::FileChange, names::Sha};

#[derive(Clone, Debug, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    pub parents: Vec<CommitId>,
    /// The accounts have no login if GitHub knows none with the commit's address.
    #[serde(default, deserialize_with = "or_empty")]
    pub author: User,
    #[serde(default, deserialize_with = "or_empty")]
    pub committer: User,
    #[serde(rename = "commit")]
    pub object: CommitObject,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CommitId {
    pub sha: Sha,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct CommitObject {
    pub message: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub author: Signature,
    #[serde(default, deserialize_with = "or_empty")]
    pub committer: Signature,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Signature {
    pub name: String,
    pub email: String,
    pub date: Option<Timestamp>,
}

impl Commit {
    /// A formatter's workflow often names whoever started it as the author, and its bot only as the committer.
    pub fn is_a_bots(&self) -> bool {
        let is_a_bot = |user: &User, signature: &Signature| {
            user.login.ends_with("[bot]") || signature.name.ends_with("[bot]")
        };
        // A person who amends a bot's commit is only its committer. GitHub commits what an App writes through its API.
        let is_by_github = self.object.committer.email == "noreply@github.com";
        is_a_bot(&self.committer, &self.object.committer)
            || (is_by_github && is_a_bot(&self.author, &self.object.author))
    }
}

/// One file of a comparison.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ChangedFile {
    #[serde(rename = "filename")]
    pub path: String,
    #[serde(rename = "previous_filename")]
    pub old_path: Option<String>,
    pub status: String,
    #[serde(rename = "sha")]
    pub blob: Option<String>,
    pub additions: u32,
    pub deletions: u32,
    /// GitHub gives none for a large or binary file.
    pub patch: Option<String>,
}

impl ChangedFile {
    /// The lines that begin with this sign, without it.
    pub fn lines(&self, sign: char) -> impl Iterator<Item = &str> {
        self.patch.iter().flat_map(|it| it.lines()).filter_map(move |line| line.strip_prefix(sign))
    }

    pub fn as_change(&self) -> FileChange {
        let Self { path, old_path, status, blob, patch, .. } = self.clone();
        crate::gate::FileChange { path, old_path, status, blob, mode: None, patch }
    }
}
