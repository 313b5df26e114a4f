//! The activities that change something outside rig. Any of them may run twice, so each looks before it creates.

mod chat;
mod claim;
mod convoy;
mod exhibits;
mod issues;
mod merge;
mod notify;
mod pulls;
mod requests;
mod reviews;
mod stack;
mod steps;
mod trials;

pub use claim::leave_out;
pub(crate) use claim::withheld_details;
pub(crate) use notify::comment_once;

/// A refusal is an answer for the machine. Only what may pass by itself stays an error.
fn refusal_as_value<T>(result: rig_github::Result<T>) -> rig_github::Result<Result<T, String>> {
    match result {
        Err(error) => error.refusal(&[403, 404, 422]).map(|why| Err(why.to_owned())).ok_or(error),
        Ok(value) => Ok(Ok(value)),
    }
}

/// For the message of a commit that is only a step towards another. GitHub Actions and most other services obey it.
const NO_CI: &str = "[skip ci]";

async fn delete_scratch_branch(api: &rig_github::RepoApi, branch: &str) -> anyhow::Result<()> {
    match api.delete_branch(branch).await {
        Err(error) if error.refusal(&[422]).is_some_and(|why| why.contains("does not exist")) => Ok(()),
        deleted => Ok(deleted?),
    }
}
