//! This module decides when to read GitHub again. Signals get lost and reads can be stale, so a
//! timer is always set too.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Step, exponential};

const LONGEST_GROWING_PAUSE: SignedDuration = SignedDuration::from_mins(15);
/// Idle reads are this far apart because any push to the repo changes every PR's response, so they
/// are seldom cache hits.
pub const RARELY: SignedDuration = SignedDuration::from_hours(6);

/// The pace sets the interval between reads that only the timer triggers.
#[derive(Clone, Copy)]
pub enum Pace {
    GrowingFrom(SignedDuration),
    /// This suits a wait whose end is always signalled: it reads once more in case the last read
    /// was stale, and then rarely.
    OnceThenEvery(SignedDuration, SignedDuration),
}

/// Facts are fresh while the machine would still ask the question that they answer. The `question` is any value that
/// changes whenever the machine does something that could change the answer.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Freshness {
    /// This is the hash of the question that the read in flight will answer.
    asked: Option<u64>,
    /// This is the hash of the question that the last finished read answered.
    answered: Option<u64>,
    wanted: bool,
    last: Option<Timestamp>,
    /// This counts the consecutive reads that only the timer triggered.
    idle: u32,
}

impl Freshness {
    /// Requests another read. The known facts stay fresh meanwhile.
    pub fn request(&mut self) {
        self.wanted = true;
    }

    /// Marks the known facts as stale, for when the plan cannot act on them.
    pub fn discard(&mut self) {
        self.answered = None;
    }

    /// Restarts the back-off at its shortest interval, because something is changing.
    pub fn reset_backoff(&mut self) {
        self.idle = 0;
    }

    pub fn is_fresh(&self, question: impl Hash) -> bool {
        self.answered == Some(hash(question))
    }

    /// Whether the last read answered another question. A discarded answer is asked for again only when that is due.
    pub fn has_a_new(&self, question: impl Hash) -> bool {
        self.answered.is_some_and(|answered| answered != hash(question))
    }

    pub fn is_wanted(&self) -> bool {
        self.wanted
    }

    pub fn is_due(&self, pace: Pace, step: &mut Step) -> bool {
        let pause = match pace {
            Pace::GrowingFrom(first) => exponential(first, self.idle, LONGEST_GROWING_PAUSE),
            Pace::OnceThenEvery(first, _) if self.idle == 0 => first,
            Pace::OnceThenEvery(_, later) => later,
        };
        self.wanted || self.last.is_none_or(|last| step.reached(last + pause))
    }

    pub fn begin(&mut self, question: impl Hash) {
        self.idle = if self.wanted { 0 } else { self.idle + 1 };
        self.wanted = false;
        self.asked = Some(hash(question));
    }

    pub fn finish(&mut self, now: Timestamp) {
        self.answered = self.asked.take();
        self.last = Some(now);
    }
}

/// Another build of rig may hash differently. That costs each workflow one more look, and nothing else.
fn hash(question: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(question)
}
