//! The names of things: repos, items, commits, store keys and queues.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub const FLEET_ID: &str = "fleet";
pub const CONDUCTOR_QUEUE: &str = "rig-conductor";
pub const REVIEW_QUEUE: &str = "rig-review";
pub const REVIEWER_NAME: &str = "Review-E";
pub const ARCHITECT_NAME: &str = "Architect-E";
/// What the dev agent knows rig's reviewer as.
pub const OWN_REVIEWER: &str = "rig's reviewer";
pub const MONITOR_NAME: &str = "Monitor-E";
pub const REVIEW_STATUS: &str = "rig/review";
pub const GATE_STATUS: &str = "rig/gate";

pub fn worker_queue(worker: &str) -> String {
    format!("rig-worker-{worker}")
}

/// Whether a commit status or check is rig's own, and so never CI.
pub fn is_rigs_status(name: &str) -> bool {
    name.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("rig/"))
}

/// A short, stable fingerprint of any text.
pub fn digest(text: &str) -> String {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple().to_string()[..12].to_owned()
}

#[derive(Debug, thiserror::Error)]
#[error("`{typed}` is not {expected}")]
pub struct BadName {
    typed: String,
    expected: &'static str,
}

macro_rules! checked_text {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadName;

            fn try_from(typed: String) -> Result<Self, BadName> {
                typed.parse()
            }
        }
    };
}

/// `owner/name`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RepoName(String);
checked_text!(RepoName);

impl RepoName {
    pub fn owner_and_name(&self) -> (&str, &str) {
        self.0.split_once('/').expect("checked when parsed")
    }
}

impl FromStr for RepoName {
    type Err = BadName;

    fn from_str(typed: &str) -> Result<Self, BadName> {
        let is_part = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match typed.trim().split_once('/') {
            Some((owner, name)) if is_part(owner) && is_part(name) => {
                Ok(Self(typed.trim().to_ascii_lowercase()))
            }
            _ => Err(BadName { typed: typed.to_owned(), expected: "a repository; write it as owner/name" }),
        }
    }
}

/// A whole commit id, so it is safe in a URL or a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha(String);
checked_text!(Sha);

impl Sha {
    pub fn short(&self) -> &str {
        &self.0[..7]
    }

    /// Whether a person who typed these digits meant this commit.
    pub fn is_named_by(&self, typed: &str) -> bool {
        typed.len() >= 7 && self.0.starts_with(&typed.to_ascii_lowercase())
    }
}

impl Sha {
    /// An id for a text that is approved as a commit is.
    pub fn of_text(text: &str) -> Self {
        let hash = Uuid::new_v5(&Uuid::NAMESPACE_URL, text.as_bytes());
        Self(format!("{}{}", hash.simple(), &digest(text)[..8]))
    }
}

impl FromStr for Sha {
    type Err = BadName;

    fn from_str(typed: &str) -> Result<Self, BadName> {
        if matches!(typed.len(), 40 | 64) && typed.chars().all(|c| c.is_ascii_hexdigit()) {
            Ok(Self(typed.to_ascii_lowercase()))
        } else {
            Err(BadName { typed: typed.chars().take(80).collect(), expected: "a commit id" })
        }
    }
}

/// The id survives a rename, so keys use it. The name is for URLs and people.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Repo {
    pub id: u64,
    pub name: RepoName,
}

/// An issue or a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Item {
    pub repo: Repo,
    pub number: u64,
}

impl Item {
    pub fn new(repo: &Repo, number: u64) -> Self {
        Self { repo: repo.clone(), number }
    }

    pub fn review_id(&self) -> String {
        format!("{self}/review")
    }
}

/// `owner/repo#42`, which is also an issue's workflow id.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo.name, self.number)
    }
}

/// One go at an item. For an issue, `id` is that of GitHub's event for the labelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub item: Item,
    pub id: u64,
}

impl Attempt {
    pub fn key(&self, name: impl fmt::Display) -> Key {
        Self::key_at(&self.path(), name)
    }

    /// Where the store has the issue as the agent is given it.
    pub fn brief_key(&self) -> Key {
        self.key("issue")
    }

    /// What stands for it in the store's keys.
    pub fn path(&self) -> String {
        format!("{}/{}/{}", self.item.repo.id, self.item.number, self.id)
    }

    pub fn key_at(path: &str, name: impl fmt::Display) -> Key {
        Key(format!("items/{path}/{name}"))
    }

    /// The path of the attempt whose brief has this key.
    pub fn path_in(brief: &Key) -> &str {
        brief.0.trim_start_matches("items/").trim_end_matches("/issue")
    }

    pub fn session_id(&self) -> Uuid {
        Uuid::new_v5(&Uuid::NAMESPACE_URL, self.key("session").0.as_bytes())
    }
}

/// Where the store says which attempt a session is for.
pub fn session_key(session: impl fmt::Display) -> Key {
    Key(format!("session-ids/{session}"))
}

/// Where something is in the store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub String);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Platform {
    #[default]
    Linux,
    Macos,
}

impl Platform {
    /// Under which the dev agent speaks in the chat.
    pub fn dev_name(self) -> &'static str {
        match self {
            Platform::Linux => "Dev-E",
            Platform::Macos => "iBuild-E",
        }
    }

    pub fn dev_queue(self) -> &'static str {
        match self {
            Platform::Linux => "rig-dev-linux",
            Platform::Macos => "rig-dev-macos",
        }
    }
}

pub fn is_an_items_branch(branch: &str) -> bool {
    branch.starts_with("rig/issue-")
}

const TRIAL_PREFIX: &str = "rig/train/";

pub fn trial_branch(number: u64) -> String {
    format!("{TRIAL_PREFIX}{number}")
}

pub fn is_a_trial_branch(branch: &str) -> bool {
    branch.starts_with(TRIAL_PREFIX)
}

pub fn train_id(repo: &Repo, base: &str) -> String {
    format!("{}/train/{base}", repo.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repo_names_ignore_case_and_cannot_leave_their_url() {
        assert_eq!(" Acme/App.JS ".parse::<RepoName>().unwrap().as_str(), "acme/app.js");
        for bad in ["acme", "acme/", "acme/..", "a/b/c", "a/b?x", "a/b'"] {
            assert!(bad.parse::<RepoName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn fewer_than_seven_digits_name_no_commit() {
        let sha: Sha = "abcdef12".repeat(5).parse().unwrap();
        assert!(sha.is_named_by("ABCDEF1"));
        assert!(!sha.is_named_by("abcdef"));
        assert!(!sha.is_named_by(""));
    }
}
