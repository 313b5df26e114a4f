//! A repo, its branches and its commits.

use super::{CommitId, *};

#[derive(Clone, Debug, Deserialize)]
pub struct Repository {
    pub id: u64,
    #[serde(default)]
    pub(crate) node_id: String,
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
    pub commit: CommitId,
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

#[derive(Deserialize)]
pub struct GitCommit {
    pub sha: rig_lifecycle::names::Sha,
    pub tree: CommitId,
    pub parents: Vec<CommitId>,
    pub committer: rig_lifecycle::facts::Signature,
}
