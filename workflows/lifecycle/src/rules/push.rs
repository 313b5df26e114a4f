//! Which of the agent's changes cannot simply be pushed, and who can mend that.

use crate::text::{MAX_QUOTE, code_block};

const WORKFLOWS: &str = ".github/workflows/";
/// All new contents are held in memory while they are searched for secrets.
const MAX_PUSH_BYTES: u64 = 250 << 20;
const MAX_NAMED_FILES: usize = 5;

/// What follows from GitHub's refusal of a push.
#[derive(Debug, PartialEq)]
pub enum Remedy {
    TryAgain,
    /// Other commits would be taken.
    Rewrite,
    /// With the cause, in a few words.
    AskAPerson(String),
}

/// `reason` is git's word on the branch, and `details` is what else the server printed.
pub fn remedy(branch: &str, reason: &str, details: &str) -> Remedy {
    let words = format!("{reason}\n{details}").to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    if has(&["exists; cannot create", "directory file conflict", "refname conflict"]) {
        let folder = branch.split('/').next().unwrap_or(branch);
        Remedy::AskAPerson(format!(
            "git cannot have {branch} beside a branch such as {folder}; rename that one"
        ))
    } else if has(&["lock ref", "update ref", "due to timeout", "internal server error"]) {
        // A race with another push is among these. The next try sees that the branch has moved.
        Remedy::TryAgain
    } else if has(&["gh001", "cannot contain secrets", "commit message must", "file path is restricted"]) {
        Remedy::Rewrite
    } else {
        let broken_rule = details.lines().find_map(|line| line.strip_prefix("remote: - "));
        Remedy::AskAPerson(broken_rule.map_or(reason.to_owned(), |rule| format!("{} {reason}", rule.trim())))
    }
}

/// Why new files of these sizes are more than rig pushes, if they are.
pub fn excess(mut files: Vec<(u64, String)>) -> Option<String> {
    let total: u64 = files.iter().map(|(bytes, _)| bytes).sum();
    files.sort_by(|a, b| b.cmp(a));
    let largest =
        files.iter().take(MAX_NAMED_FILES).map(|(bytes, path)| format!("\n{} MiB  {path}", bytes >> 20));
    (total > MAX_PUSH_BYTES).then(|| {
        let (total, limit) = (total >> 20, MAX_PUSH_BYTES >> 20);
        format!("The commits add {total} MiB, and a push may add {limit} MiB.{}", largest.collect::<String>())
    })
}

/// A push that changes a workflow runs it with the repo's secrets, before anyone has reviewed it.
pub fn is_a_workflow_file(path: &str) -> bool {
    // A file in the place of either folder may be a link to somewhere else.
    path.to_lowercase().starts_with(WORKFLOWS) || WORKFLOWS.starts_with(&format!("{path}/"))
}

/// The diff as a person is shown it. Nobody is asked to approve what they cannot see in full.
pub fn shown_for_approval(diff: &str) -> Option<String> {
    Some(code_block("diff", diff))
        .filter(|shown| shown.len() <= MAX_QUOTE && !diff.contains("\nBinary files "))
}
