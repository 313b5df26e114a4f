//! What the items of a Codex turn say that it did.

use serde_json::{Value, json};

use crate::LogEntry;

/// A command is logged when it starts, since it may run for long.
pub(super) fn started(item: &Value) -> Option<LogEntry> {
    let (tool, input) = match item["type"].as_str()? {
        "commandExecution" => {
            // Codex gives the shell's whole command line, of which the script is the last word.
            let line = item["command"].as_str()?;
            let script = shlex::split(line).and_then(|mut words| words.pop());
            ("Shell".into(), json!({ "command": script.as_deref().unwrap_or(line) }))
        }
        "mcpToolCall" => {
            (format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])), item["arguments"].clone())
        }
        _ => return None,
    };
    Some(LogEntry::Used { tool, input })
}

pub(super) fn completed(item: &Value) -> Vec<LogEntry> {
    let failed = item["status"] != "completed";
    match text(&item["type"]) {
        "agentMessage" => vec![match output_in(item) {
            Some(mut input) => {
                input
                    .as_object_mut()
                    .into_iter()
                    .for_each(|it| it.retain(|_, value| !value.is_null() && *value != json!([])));
                LogEntry::Used { tool: LogEntry::OUTPUT.into(), input }
            }
            None => LogEntry::Said { text: text(&item["text"]).into() },
        }],
        "commandExecution" => vec![LogEntry::Got { text: text(&item["aggregatedOutput"]).into(), failed }],
        "mcpToolCall" => {
            let parts =
                item["result"]["content"].as_array().into_iter().flatten().map(|it| text(&it["text"]));
            vec![LogEntry::Got { text: parts.chain([text(&item["error"]["message"])]).collect(), failed }]
        }
        "fileChange" => {
            let edit = |it: &Value| LogEntry::Used {
                tool: "Edit".into(),
                input: json!({ "file_path": it["path"], "diff": it["diff"] }),
            };
            let refusal = failed.then(|| LogEntry::Got { text: "The patch was not applied.".into(), failed });
            item["changes"].as_array().into_iter().flatten().map(edit).chain(refusal).collect()
        }
        _ => Vec::new(),
    }
}

/// Codex passes on whatever the model wrote, JSON or not.
pub(super) fn output_in(message: &Value) -> Option<Value> {
    serde_json::from_str(text(&message["text"])).ok().filter(Value::is_object)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
