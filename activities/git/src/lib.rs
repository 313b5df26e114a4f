//! A worker's mirror of a repo, and the clones that borrow from it.
//!
//! git runs in a clone only from inside the sandbox, and what comes out is untrusted. Only the mirror, which no
//! sandbox can write, talks to GitHub.

mod clone;
mod mirror;
mod persons_clone;

pub use clone::{Checkout, Committer, Snapshot, WorkingCopy};
pub use mirror::{LargeFile, Mirror, Rejection, Remote, Submodule, check_signing_key};
pub use persons_clone::PersonsClone;
