//! How two commits stand to each other.

use super::*;
use rig_lifecycle::facts::ChangedFile;

#[derive(Clone, Debug, Deserialize)]
pub struct Comparison {
    /// `identical`, `ahead`, `behind` or `diverged`: where the head stands, seen from the base.
    pub status: String,
    pub merge_base_commit: Option<CommitId>,
    files: Option<Vec<ChangedFile>>,
    #[serde(default)]
    pub commits: Vec<rig_lifecycle::facts::Commit>,
}

impl Comparison {
    /// GitHub does not compare commits that share no history.
    pub(crate) fn unrelated() -> Self {
        Self { status: "diverged".into(), merge_base_commit: None, files: None, commits: Vec::new() }
    }

    pub fn contains_base(&self) -> bool {
        matches!(self.status.as_str(), "ahead" | "identical")
    }

    /// Also returns whether there may be more than the 300 files that GitHub lists.
    pub fn files(self) -> (Vec<ChangedFile>, bool) {
        let is_partial = self.files.as_ref().is_none_or(|files| files.len() >= 300);
        (self.files.unwrap_or_default(), is_partial)
    }

    /// `None` if GitHub may not have listed them all.
    pub fn changes(self) -> Option<Vec<FileChange>> {
        let (files, is_partial) = self.files();
        (!is_partial).then(|| files.iter().map(ChangedFile::as_change).collect())
    }
}
