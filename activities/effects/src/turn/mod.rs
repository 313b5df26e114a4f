//! Agent turns, and pushing what they made.

pub(crate) mod checkpoint;
mod context;
mod course;
mod dependencies;
mod dev;
mod guides;
pub(crate) mod hand_over;
mod job;
mod learn;
pub(crate) mod ledger;
mod limits;
pub(crate) mod log;
pub(crate) mod prompt;
mod push;
mod recap;
pub(crate) mod review;
mod run;
mod set_up;
mod skills;
mod sources;
pub(crate) mod tools;
mod triage;

use crate::Worker;
