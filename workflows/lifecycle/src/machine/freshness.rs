//! When to read GitHub again. Signals only shorten the wait, because they get lost and reads can be stale.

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

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Freshness {
    /// Counts the machine's own changes. Facts hold only if their look began after the last one.
    changes: u32,
    began_after: u32,
    holds_for: Option<u32>,
    wanted: bool,
    last: Option<Timestamp>,
    /// Looks in a row that only the timer asked for.
    idle: u32,
}

impl Freshness {
    /// Someone says that there is news.
    pub fn request(&mut self) {
        self.wanted = true;
    }

    /// The machine changed something, so what it knows, and what a look in flight will say, no longer holds.
    pub fn invalidate(&mut self) {
        self.changes += 1;
        self.request();
    }

    /// Things are moving, so the pauses start short again.
    pub fn reset_backoff(&mut self) {
        self.idle = 0;
    }

    pub fn is_fresh(&self) -> bool {
        self.holds_for == Some(self.changes)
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

    pub fn begin(&mut self) {
        self.idle = if self.wanted { 0 } else { self.idle + 1 };
        self.wanted = false;
        self.began_after = self.changes;
    }

    pub fn finish(&mut self, now: Timestamp) {
        self.holds_for = Some(self.began_after);
        self.last = Some(now);
    }
}
