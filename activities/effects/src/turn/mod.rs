//! Agent turns, and pushing what they made.

pub(crate) mod checkpoint;
mod dev;
mod environment;
mod evidence;
mod guides;
mod install;
mod job;
pub(crate) mod ledger;
mod limits;
pub(crate) mod log;
mod plan;
pub(crate) mod prompt;
mod push;
pub(crate) mod recap;
mod relatives;
pub(crate) mod review;
mod run;
mod run_turn;
mod set_up;
mod skills;
pub(crate) mod sources;
mod study;
pub mod takeover;
pub(crate) mod tools;
mod triage;

use crate::Worker;
