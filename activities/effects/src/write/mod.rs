//! The activities that change something outside rig. Any of them may run twice, so each looks before it creates.

mod chat;
mod claim;
mod issues;
mod merge;
mod notify;
mod pulls;
mod requests;
mod reviews;
mod trials;

pub use claim::leave_out;
pub(crate) use notify::comment_once;

/// A refusal is an answer for the machine. Only what may pass by itself stays an error.
fn refusal_as_value<T>(result: rig_github::Result<T>) -> rig_github::Result<Result<T, String>> {
    match result {
        Err(error) => error.refusal(&[403, 404, 422]).map(|why| Err(why.to_owned())).ok_or(error),
        Ok(value) => Ok(Ok(value)),
    }
}
