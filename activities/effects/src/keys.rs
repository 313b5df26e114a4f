//! An attempt's keys in the store that several activities share.

use rig_lifecycle::names::{Attempt, Key};

pub(crate) const ENDING: &str = "ending";

pub(crate) fn brief_key(attempt: &Attempt) -> Key {
    attempt.key("issue")
}

pub(crate) fn assignment_key(attempt: &Attempt) -> Key {
    attempt.key("assignment")
}

pub(crate) fn ending_key(attempt: &Attempt) -> Key {
    attempt.key(ENDING)
}
