//! One step of a turn's log, in the same form for every agent.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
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
    /// The tool that a turn's structured output is shown as.
    pub const OUTPUT: &str = "StructuredOutput";

    /// Formats a tool's input as text: its main field, or every field if `in_full` is set.
    pub fn input_as_text(input: &Value, in_full: bool) -> String {
        let field = |(name, value): (&String, &Value)| {
            format!("{name}: {}", value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        match ["command", "file_path", "pattern", "path"]
            .iter()
            .find_map(|name| input[name].as_str())
            .filter(|_| !in_full)
        {
            Some(main) => main.to_owned(),
            None => input.as_object().into_iter().flatten().map(field).collect::<Vec<_>>().join("\n"),
        }
    }
}
