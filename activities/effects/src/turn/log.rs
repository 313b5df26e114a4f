//! What an agent was told and did, kept in the store as it happens.

use rig_lifecycle::{
    calls::{Remark, Turn},
    names::Attempt,
};
use std::{sync::Mutex, time::Duration};

use anyhow::Result;
use rig_agents::LogEntry;
use rig_store::Store;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const FOLDER: &str = "log";
const PACE: Duration = Duration::from_secs(1);
/// One run logs at most this much, and lines that do not fit are dropped.
const MAX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Log {
    /// This holds the lines that are not stored yet, and the size of all lines logged so far.
    unsaved: Mutex<(String, usize)>,
}

impl Log {
    pub fn add(&self, entry: LogEntry) {
        let line = json!(entry).to_string();
        let (lines, size) = &mut *self.unsaved.lock().expect("never poisoned");
        if *size + line.len() < MAX_BYTES {
            *size += line.len();
            lines.extend([&line, "\n"]);
        }
    }

    pub fn begin(&self, turn: &Turn, worker: &str) {
        self.add(LogEntry::Begun {
            turn: turn.number.into(),
            worker: worker.into(),
            at: jiff::Timestamp::now().to_string(),
        });
    }

    pub fn told(&self, text: &str) {
        self.add(LogEntry::Told { text: text.into() });
    }

    pub fn wrote(&self, Remark { by, text, .. }: &Remark) {
        self.add(LogEntry::Wrote { by: by.clone(), text: text.clone() });
    }

    /// Stores new lines until `ended` is cancelled. A failed write only logs a warning, so that it
    /// cannot fail the turn.
    pub async fn keep_saving(&self, store: &Store, turn: &Turn, ended: &CancellationToken) {
        for count in 0.. {
            let is_last = ended.run_until_cancelled(tokio::time::sleep(PACE)).await.is_none();
            let lines = std::mem::take(&mut self.unsaved.lock().expect("never poisoned").0);
            let key = turn.attempt.key(format!("{FOLDER}/{:06}-{count:06}.jsonl", turn.epoch));
            if !lines.is_empty()
                && let Err(error) = store.put_bytes(&key, store.mask().text(&lines).into_owned()).await
            {
                tracing::warn!("{error:#}");
            }
            if is_last {
                return;
            }
        }
    }
}

/// Returns a cursor that skips all but the last `parts` parts of the log. It is empty if there is nothing to skip.
pub async fn skip_to_the_end(store: &Store, attempt: &Attempt, parts: usize) -> Result<String> {
    let mut names = store.names_under(&attempt.key(FOLDER)).await?;
    names.sort();
    Ok(names.into_iter().nth_back(parts).unwrap_or_default())
}

/// Returns the entries after the part that `cursor` names, and moves `cursor` to the newest part.
pub async fn read_log(store: &Store, attempt: &Attempt, cursor: &mut String) -> Result<Vec<LogEntry>> {
    let (mut parts, mut entries) = (store.names_under(&attempt.key(FOLDER)).await?, Vec::new());
    parts.retain(|part| part > cursor);
    parts.sort();
    for part in parts {
        let bytes = store.find_bytes(&attempt.key(format!("{FOLDER}/{part}"))).await?.unwrap_or_default();
        let events = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        entries.extend(events.flat_map(entries_of));
        *cursor = part;
    }
    Ok(entries)
}

/// In a log of format 1, a line has a `type`. It is one of rig's own entries, or an event of the only agent there was.
fn entries_of(mut line: Value) -> Vec<LogEntry> {
    match line["type"].as_str().map(|it| it.strip_prefix("rig_").map(String::from)) {
        Some(None) => return rig_agents::entries_of_format_1(&line),
        Some(Some(kind)) => line["kind"] = kind.into(),
        None => {}
    }
    serde_json::from_value(line).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_format_1_reads_as_one_of_today() {
        let said =
            json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": "Hello" }] } });
        for (old, new) in [
            (
                json!({ "type": "rig_begun", "turn": 2, "worker": "a", "at": "noon" }),
                json!({ "kind": "begun", "turn": 2, "worker": "a", "at": "noon" }),
            ),
            (json!({ "type": "rig_told", "text": "Begin" }), json!({ "kind": "told", "text": "Begin" })),
            (said, json!({ "kind": "said", "text": "Hello" })),
        ] {
            assert_eq!([old, new.clone()].map(|it| json!(entries_of(it))), [json!([new]), json!([new])]);
        }
    }
}
