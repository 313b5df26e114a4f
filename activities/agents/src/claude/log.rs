//! What Claude Code's events say that it did.

use serde_json::Value;

use crate::LogEntry;

/// The reply to a turn's last tool call. It tells a reader nothing.
const RECEIPT: &str = "Structured output provided successfully";

pub fn entries_of(event: &Value) -> Vec<LogEntry> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let of_block = |block: &Value| match (event["type"].as_str()?, block["type"].as_str()?) {
        ("assistant", "text") => Some(LogEntry::Said { text: text(&block["text"]) }),
        ("assistant", "tool_use") => {
            Some(LogEntry::Used { tool: text(&block["name"]), input: block["input"].clone() })
        }
        ("user", "tool_result") if block["content"] != RECEIPT => {
            let parts = block["content"].as_array().into_iter().flatten().map(|part| text(&part["text"]));
            Some(LogEntry::Got {
                text: parts.chain([text(&block["content"])]).collect(),
                failed: block["is_error"] == true,
            })
        }
        _ => None,
    };
    event["message"]["content"].as_array().into_iter().flatten().filter_map(of_block).collect()
}
