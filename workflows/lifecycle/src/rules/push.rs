//! Which of the agent's changes need a person before they are pushed.

use crate::text::{MAX_QUOTE, code_block};

const WORKFLOWS: &str = ".github/workflows/";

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
