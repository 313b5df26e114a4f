//! When to read GitHub again. Signals only shorten the wait, because they get lost and reads can be stale.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Step, exponential};

const LONGEST_GROWING_PAUSE: SignedDuration = SignedDuration::from_mins(15);
/// Any push to the repo changes how GitHub shows each of its PRs, so such a look is seldom free.
pub const RARELY: SignedDuration = SignedDuration::from_hours(6);

/// The pauses between looks that nobody asked for.
#[derive(Clone, Copy)]
pub enum Pace {
    GrowingFrom(SignedDuration),
    /// For a wait whose end is always announced: one more look in case the last read was stale, and then few.
    OnceThenEvery(SignedDuration, SignedDuration),
}

/// Facts are fresh while the machine would still ask the question that they answer. The `question` is any value that
/// changes whenever the machine does something that could change the answer.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Freshness {
    /// The hash of the question of the look in flight.
    asked: Option<u64>,
    /// The hash of the question of the last look that finished.
    answered: Option<u64>,
    wanted: bool,
    last: Option<Timestamp>,
    /// Looks in a row that only the timer asked for.
    idle: u32,
}

impl Freshness {
    /// Asks for a look, without doubting the facts that are known.
    pub fn request(&mut self) {
        self.wanted = true;
    }

    /// For facts that the plan cannot act on.
    pub fn discard(&mut self) {
        self.answered = None;
    }

    /// Things are moving, so the pauses start short again.
    pub fn reset_backoff(&mut self) {
        self.idle = 0;
    }

    pub fn is_fresh(&self, question: impl Hash) -> bool {
        self.answered == Some(hash(question))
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
