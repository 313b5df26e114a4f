//! What an agent was told and did, kept in the store as it happens.

use rig_lifecycle::{
    calls::{Remark, Turn},
    names::Attempt,
};
use std::{sync::Mutex, time::Duration};

use anyhow::Result;
use rig_store::Store;
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

const FOLDER: &str = "log";
/// Claude Code gives this reply to a turn's last tool call. It tells a reader nothing, so it is not shown.
const RECEIPT: &str = "Structured output provided successfully";
const PACE: Duration = Duration::from_secs(1);
/// One run logs at most this much, and lines that do not fit are dropped.
const MAX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Log {
    /// This holds the lines that are not stored yet, and the size of all lines logged so far.
    unsaved: Mutex<(String, usize)>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LogEntry {
    Begun {
        turn: u64,
        worker: String,
        at: String,
    },
    Told {
        text: String,
    },
    /// A person's words, which the next `Told` quotes.
    Wrote {
        by: String,
        text: String,
    },
    Said {
        text: String,
    },
    Used {
        tool: String,
        input: Value,
    },
    Got {
        text: String,
        failed: bool,
    },
}

impl LogEntry {
    /// Formats a tool's input as text: its main field, or every field if `in_full` is set.
    pub fn input_as_text(input: &Value, in_full: bool) -> String {
        let field = |(name, value): (&String, &Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        match ["command", "file_path", "pattern"]
            .iter()
            .find_map(|name| input[name].as_str())
            .filter(|_| !in_full)
        {
            Some(main) => main.to_owned(),
            None => input.as_object().into_iter().flatten().map(field).collect::<Vec<_>>().join("\n"),
        }
    }
}

impl Log {
    pub fn add(&self, line: &str) {
        let (lines, size) = &mut *self.unsaved.lock().expect("never poisoned");
        if *size + line.len() < MAX_BYTES {
            *size += line.len();
            lines.extend([line, "\n"]);
        }
    }

    pub fn begin(&self, turn: &Turn, worker: &str) {
        self.add(&json!({ "type": "rig_begun", "turn": turn.number, "worker": worker, "at": jiff::Timestamp::now() }).to_string());
    }

    pub fn told(&self, text: &str) {
        self.add(&json!({ "type": "rig_told", "text": text }).to_string());
    }

    pub fn wrote(&self, Remark { by, text, .. }: &Remark) {
        self.add(&json!({ "type": "rig_wrote", "by": by, "text": text }).to_string());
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
        entries.extend(events.flat_map(|event| entries_of(&event)));
        *cursor = part;
    }
    Ok(entries)
}

fn entries_of(event: &Value) -> Vec<LogEntry> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let blocks = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let of_block = |block: Value| match (event["type"].as_str()?, block["type"].as_str()?) {
        ("assistant", "text") => Some(LogEntry::Said { text: text(&block["text"]) }),
        ("assistant", "tool_use") => {
            Some(LogEntry::Used { tool: text(&block["name"]), input: block["input"].clone() })
        }
        ("user", "tool_result") if block["content"] != RECEIPT => {
            let parts = blocks(&block["content"]).into_iter().map(|part| text(&part["text"]));
            Some(LogEntry::Got {
                text: parts.chain([text(&block["content"])]).collect(),
                failed: block["is_error"] == true,
            })
        }
        _ => None,
    };
    match event["type"].as_str() {
        Some("rig_begun") => vec![LogEntry::Begun {
            turn: event["turn"].as_u64().unwrap_or_default(),
            worker: text(&event["worker"]),
            at: text(&event["at"]),
        }],
        Some("rig_wrote") => vec![LogEntry::Wrote { by: text(&event["by"]), text: text(&event["text"]) }],
        Some("rig_told") => vec![LogEntry::Told { text: text(&event["text"]) }],
        _ => blocks(&event["message"]["content"]).into_iter().filter_map(of_block).collect(),
    }
}
