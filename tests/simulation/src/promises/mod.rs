//! The design's promises, judged by the forge's own truth and never by the gate.

mod effects;
pub mod lasting;
mod merging;
mod order;
mod progress;

use std::collections::{BTreeMap, BTreeSet};

use rig_lifecycle::{
    calls::{Call, DevTurn},
    contract::Run,
    names::Key,
};

use crate::{forge::AttemptId, world::World};

/// What the checker has witnessed.
#[derive(Default)]
pub struct Ledger {
    pub resumes_by_hand: usize,
    /// For each queue, the waiters that the last search found.
    pub listed: BTreeMap<String, Vec<String>>,
    /// Attempts that have waited for other issues, or merged, and so count against no cap on open PRs.
    rested: BTreeSet<AttemptId>,
    attempts: BTreeMap<AttemptId, Witnessed>,
    /// By a comment's cause.
    occasions: BTreeMap<String, String>,
    comments: BTreeSet<String>,
    /// By workflow, as of its last step.
    resumes: BTreeMap<String, u64>,
    /// Each attempt that began on a blocker's PR, with that blocker.
    stacked: BTreeSet<(AttemptId, u64)>,
    lasting: lasting::Lasting,
    merged_by_rig: Vec<crate::forge::CommitId>,
}

#[derive(Default)]
struct Witnessed {
    /// The notes that finished turns were given.
    read: BTreeSet<Key>,
    /// Turns whose cost the machine may not know of.
    lost_replies: u32,
}

impl Ledger {
    pub fn lose_reply(&mut self, run: &Run) {
        if let Some(attempt) =
            run.input["turn"]["attempt"]["id"].as_u64().filter(|_| run.name == DevTurn::NAME)
        {
            self.attempts.entry(attempt).or_default().lost_replies += 1;
        }
    }

    fn was_read(&self, attempt: AttemptId, key: &str) -> bool {
        self.attempts.get(&attempt).is_some_and(|it| it.read.iter().any(|read| read.0.ends_with(key)))
    }
}

impl World {
    /// The first broken promise ends the run.
    pub fn require(&mut self, holds: bool, complaint: impl FnOnce() -> String) {
        if !holds && self.broken_promise.is_none() {
            self.broken_promise = Some(complaint());
        }
    }
}
