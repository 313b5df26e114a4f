//! Tells rig's words from everything else that the CLI puts in a request.

use serde_json::Value;

use super::AgentRole;

/// The tool through which the CLI collects a turn's result.
pub const OUTPUT_TOOL: &str = "StructuredOutput";
pub const SHELL_TOOL: &str = "Bash";

/// The CLI puts this before a message that came in the middle of a turn.
const MID_TURN: &str = "The user sent a new message while you were working:\n";
const IMAGE_NOTE: &str = "[Image: source:";
const INTERRUPTED: &str = "[Request interrupted by user";
/// Begins the CLI's reminder to a model that ended a turn without the output tool.
const OUTPUT_NUDGE: &str = "[structured-output-enforce]";

pub struct Conversation {
    pub role: AgentRole,
    pub wants_output: bool,
    /// Whether the output's schema has a place for replies to review comments.
    pub wants_replies: bool,
    /// rig's messages, oldest first.
    pub messages: Vec<String>,
    /// How the step with the shell, or with another tool, went, if one has run since the newest message.
    pub shell: Option<ShellResult>,
    /// How many such steps have run since then.
    pub steps: usize,
}

pub struct ShellResult {
    pub output: String,
    pub failed: bool,
}

impl Conversation {
    pub fn read(request: &Value) -> Self {
        if request.get("input").is_some() {
            return super::responses::conversation(request);
        }
        let tool = |name: &str| items(&request["tools"]).iter().find(|tool| tool["name"] == name);
        let wants = |field: &str| {
            tool(OUTPUT_TOOL).is_some_and(|tool| tool["input_schema"]["properties"].get(field).is_some())
        };
        let mut conversation = Self {
            role: match tool(SHELL_TOOL) {
                Some(_) => AgentRole::Dev,
                None => AgentRole::that_reads(wants),
            },
            wants_output: tool(OUTPUT_TOOL).is_some(),
            wants_replies: wants("replies"),
            messages: Vec::new(),
            shell: None,
            steps: 0,
        };
        let mut shell_call = &Value::Null;
        for message in items(&request["messages"]) {
            let content = &message["content"];
            for block in items(content) {
                if block["type"] == "tool_use" && block["name"] != OUTPUT_TOOL {
                    shell_call = &block["id"];
                } else if block["type"] == "tool_result" {
                    conversation.read_result(block, &block["tool_use_id"] == shell_call);
                }
            }
            match message["role"].as_str() {
                Some("user") => conversation.hear(texts(content).into_iter().filter_map(own_words)),
                Some("system") => conversation.hear(texts(content).into_iter().filter_map(mid_turn_words)),
                _ => {}
            }
        }
        conversation
    }

    fn read_result(&mut self, block: &Value, is_shell: bool) {
        let output = texts(&block["content"]).join("\n");
        let heard = mid_turn_words(&output);
        if is_shell {
            self.shell = Some(ShellResult { output, failed: block["is_error"] == true });
            self.steps += 1;
        }
        self.hear(heard);
    }

    pub fn hear(&mut self, messages: impl IntoIterator<Item = String>) {
        for message in messages {
            self.messages.push(message);
            (self.shell, self.steps) = (None, 0);
        }
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Content is either one string or a list of blocks.
pub fn texts(content: &Value) -> Vec<&str> {
    content
        .as_str()
        .into_iter()
        .chain(items(content).iter().filter_map(|block| block["text"].as_str()))
        .collect()
}

fn mid_turn_words(text: &str) -> Option<String> {
    text.rsplit_once(MID_TURN).map(|(_, words)| words.to_owned())
}

fn own_words(text: &str) -> Option<String> {
    mid_turn_words(text).or_else(|| {
        let mut words = text.trim();
        while let Some(reminder) = words.strip_prefix("<system-reminder>") {
            words = reminder.split_once("</system-reminder>").map_or("", |(_, rest)| rest).trim();
        }
        let is_from_cli =
            [IMAGE_NOTE, INTERRUPTED, OUTPUT_NUDGE].iter().any(|start| words.starts_with(start));
        (!words.is_empty() && !is_from_cli).then(|| words.to_owned())
    })
}
