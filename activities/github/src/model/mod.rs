//! GitHub's objects, with only the fields that rig reads. Those that rig's rules judge are in the lifecycle's `facts`.

mod checks;
mod comparison;
mod repo;

pub use checks::*;
pub use comparison::*;
pub use repo::*;
pub use rig_lifecycle::facts::{
    Actor, Comment, Commit, CommitId, Issue, IssueEvent, Label, LastEdit, Pull, Review, ReviewComment, User,
    Writing,
};
use rig_lifecycle::gate::{CheckState, FileChange};
use serde::Deserialize;
