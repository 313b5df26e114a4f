//! How two commits stand to each other.

use super::*;

#[derive(Clone, Debug, Deserialize)]
pub struct Comparison {
    /// `identical`, `ahead`, `behind` or `diverged`: where the head stands, seen from the base.
    pub status: String,
    pub merge_base_commit: Option<rig_lifecycle::facts::CommitId>,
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

    /// `None` if there may be more than the 300 files that GitHub lists.
    pub fn changes(self) -> Option<Vec<FileChange>> {
        let change = |it: ChangedFile| FileChange {
            path: it.filename,
            old_path: it.previous_filename,
            status: it.status,
            blob: it.sha,
            mode: None,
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
