//! This module parses signal payloads and drops duplicates.

use std::collections::VecDeque;

use rig_proto::{Signal, SignalPayload};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{messages, names::digest};

const REMEMBERED_IDS: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Signals {
    seen: VecDeque<String>,
    /// This says why the most recently ignored signal was ignored.
    pub ignored: Option<String>,
    /// The digest of that signal's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ignored_id: Option<String>,
}

impl Signals {
    /// Returns the payload, or `None` if it is a duplicate or malformed.
    pub fn admit(&mut self, name: Signal, payload: Result<Value, String>) -> Option<SignalPayload> {
        let payload = payload.and_then(read_signal_payload).inspect_err(|why| self.ignore(name, why)).ok()?;
        // Wake-ups are not deduplicated: a repeat is harmless, and a flood of them would evict the ids that matter.
        let id = payload.id.as_deref().filter(|id| !id.is_empty() && !payload.is_from_intake());
        id.is_none_or(|id| self.is_new(id)).then_some(payload)
    }

    /// Remembers the id, and returns true unless it was seen recently.
    pub fn is_new(&mut self, id: &str) -> bool {
        let id = digest(id);
        let is_new = !self.seen.contains(&id);
        if is_new {
            self.ignored_id.take_if(|it| *it == id);
            self.seen.truncate(REMEMBERED_IDS - 1);
            self.seen.push_front(id);
        }
        is_new
    }

    /// `None` if no signal with this id has come. `Err` says why it was ignored.
    pub fn outcome_of(&self, id: &str) -> Option<Result<(), String>> {
        let id = digest(id);
        let why = self.ignored.clone().filter(|_| self.ignored_id.as_ref() == Some(&id));
        why.map(Err).or(self.seen.contains(&id).then_some(Ok(())))
    }

    pub fn ignore_with_id(&mut self, name: Signal, id: Option<&str>, why: &str) {
        self.ignore(name, why);
        self.ignored_id = id.map(digest);
        // It has had no effect, so it may be tried again.
        self.seen.retain(|it| Some(it) != self.ignored_id.as_ref());
    }

    pub fn ignore(&mut self, name: Signal, why: &str) {
        self.ignored_id = None;
        self.ignored = Some(messages::ignored_signal(name, why));
    }
}

pub fn read_signal_payload(payload: Value) -> Result<SignalPayload, String> {
    match payload {
        Value::Null => Ok(SignalPayload::default()),
        Value::String(text) => Ok(SignalPayload { text: Some(text), ..SignalPayload::default() }),
        Value::Object(_) => {
            serde_json::from_value(payload).map_err(|error| format!("its payload is malformed: {error}"))
        }
        _ => Err("its payload is malformed: expected a JSON object or string".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_that_was_ignored_can_be_sent_again() {
        let mut signals = Signals::default();
        assert!(signals.is_new("a"));
        signals.ignore_with_id(Signal::HumanMessage, Some("a"), "no room");
        assert!(signals.outcome_of("a").unwrap().is_err());
        assert!(signals.is_new("a") && !signals.is_new("a"));
        assert_eq!(signals.outcome_of("a"), Some(Ok(())));
    }
}
