//! What the agent has yet to read. A note stays until a finished turn confirms it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::calls::AgentInput;

pub(super) const MAX_NOTES: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Inbox {
    notes: Vec<AgentInput>,
    /// Whether the notes wait for the next reason to run a turn, and are none themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    set_aside: bool,
    /// Whether the agent has had its one nudge for what it was last asked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nudged: bool,
    /// An answer may come in several comments, the later ones when the agent is at work again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_being_answered: bool,
    /// How many of the notes the turn in flight has been given.
    #[serde(default)]
    pub given: usize,
    /// Comments on lines often come one by one, and should make one turn.
    pub not_before: Option<Timestamp>,
}

impl Inbox {
    pub fn notes(&self) -> &[AgentInput] {
        &self.notes
    }

    pub fn has_unread(&self) -> bool {
        !self.notes.is_empty() && !self.set_aside
    }

    pub fn room(&self) -> usize {
        MAX_NOTES.saturating_sub(self.notes.len())
    }

    pub fn add(&mut self, note: AgentInput) {
        self.set_aside = false;
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Answers whether it was the first.
    pub fn nudge(&mut self, note: AgentInput) -> bool {
        let is_first = !std::mem::replace(&mut self.nudged, true);
        if is_first {
            self.add(note);
        }
        is_first
    }

    pub fn add_first(&mut self, note: AgentInput) {
        self.notes.insert(0, note);
    }

    /// For an adopted PR: the issue needs no turn now, but a later turn needs the issue.
    pub fn set_aside(&mut self) {
        self.set_aside = true;
    }

    pub fn confirm(&mut self, read: &[AgentInput]) {
        self.notes.retain(|note| !read.contains(note));
        self.is_being_answered &= !self.notes.is_empty();
    }
}
