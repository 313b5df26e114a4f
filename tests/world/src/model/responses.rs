//! The Responses API's formats, and the way in which Codex's models call tools.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    AgentRole, ModelError,
    conversation::{Conversation, OUTPUT_TOOL, SHELL_TOOL, ShellResult, items, texts},
    script::Step,
    wire::{INPUT_TOKENS, OUTPUT_TOKENS, fresh_id},
};

/// Codex begins what it adds to the user's messages with one of these.
const FROM_THE_CLI: [&str; 5] =
    ["<environment_context>", "<turn_aborted>", "<image", "</image>", "# AGENTS.md"];

/// Waits for the command's end, since Codex hands a long one back while it runs.
const RUN: &str = r#"let step = await tools.exec_command({ cmd: input.command, yield_time_ms: 30000 }), output = step.output;
while (step.session_id) {
  step = await tools.write_stdin({ session_id: step.session_id, chars: "", yield_time_ms: 30000 });
  output += step.output;
}
if (step.exit_code) throw output;
text(output);"#;
const CALL: &str = r#"const answer = await tools[name](input), output = answer.content?.map(it => it.text).join("\n") ?? answer;
if (answer.isError) throw output;
text(output);"#;

pub fn conversation(request: &Value) -> Conversation {
    let schema = &request["text"]["format"]["schema"];
    let wants = |field: &str| schema["properties"].get(field).is_some();
    let mut conversation = Conversation {
        role: if wants("status") || schema.is_null() { AgentRole::Dev } else { AgentRole::that_reads(wants) },
        wants_output: !schema.is_null(),
        wants_replies: wants("replies"),
        messages: Vec::new(),
        shell: None,
        steps: 0,
    };
    for item in items(&request["input"]) {
        if item["role"] == "user" {
            let is_rigs = |text: &&str| !FROM_THE_CLI.iter().any(|start| text.starts_with(start));
            conversation.hear(texts(&item["content"]).into_iter().filter(is_rigs).map(String::from));
        } else if item.get("output").is_some() {
            let whole = texts(&item["output"]).concat();
            let (head, output) = whole.split_once("Output:\n").unwrap_or(("", &whole));
            let failed = !head.starts_with("Script completed") && !head.contains("exited with code 0");
            conversation.shell = Some(ShellResult { output: output.to_owned(), failed });
            conversation.steps += 1;
        }
    }
    conversation
}

pub fn answer(request: &Value, step: Step) -> Response {
    if let Some(why) = not_strict(&request["text"]["format"]["schema"]) {
        return error(400, "invalid_json_schema", &format!("Invalid schema for response_format: {why}"));
    }
    let say = |text: String| json!({ "type": "message", "role": "assistant", "id": fresh_id("msg"), "content": [{ "type": "output_text", "text": text }] });
    let item = match step {
        Step::Say(text) => say(text.into()),
        Step::Call { tool, input } if tool == OUTPUT_TOOL => say(input.to_string()),
        // Only the older models are given their tools one by one.
        Step::Call { input, .. } if request["tools"].is_array() => {
            let arguments = json!({ "cmd": input["command"], "yield_time_ms": 30_000 }).to_string();
            json!({ "type": "function_call", "name": "exec_command", "call_id": fresh_id("call"), "arguments": arguments })
        }
        Step::Call { tool, input } => {
            let (pragma, body) =
                (json!({ "yield_time_ms": 600_000 }), if tool == SHELL_TOOL { RUN } else { CALL });
            let script =
                format!("// @exec: {pragma}\nconst name = {}, input = {input};\n{body}", json!(tool));
            json!({ "type": "custom_tool_call", "name": "exec", "call_id": fresh_id("call"), "input": script })
        }
    };
    let (id, model) = (fresh_id("resp"), &request["model"]);
    let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS });
    let events = [
        ("response.created", json!({ "response": { "id": id, "model": model, "usage": null } })),
        ("response.output_item.done", json!({ "output_index": 0, "item": item })),
        ("response.completed", json!({ "response": { "id": id, "model": model, "usage": usage } })),
    ];
    ([("content-type", "text/event-stream")], super::wire::frames(events)).into_response()
}

/// What the API would object to.
fn not_strict(schema: &Value) -> Option<String> {
    if let Some(key) = ["oneOf", "allOf", "default"].into_iter().find(|key| schema.get(key).is_some()) {
        return Some(format!("'{key}' is not permitted"));
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    if schema["type"].to_string().contains("object") {
        let lacks = |(name, _): (&String, _)| !items(&schema["required"]).contains(&json!(name));
        if schema["additionalProperties"] != false || properties.clone().any(lacks) {
            return Some("an object must require each of its properties, and allow no other".into());
        }
    }
    properties.map(|it| it.1).chain(schema.get("items")).chain(items(&schema["anyOf"])).find_map(not_strict)
}

pub fn failure(failure: ModelError) -> Response {
    match failure {
        ModelError::Unauthorized => error(401, "invalid_api_key", "Incorrect API key provided."),
        ModelError::NoCredit => error(429, "insufficient_quota", "You exceeded your current quota."),
        ModelError::SpendLimit => {
            error(400, "billing_hard_limit_reached", "Billing hard limit has been reached.")
        }
        ModelError::BrokenConversation => {
            error(400, "invalid_value", "No tool output found for function call.")
        }
        ModelError::RateLimited { .. } => error(429, "rate_limit_exceeded", "Rate limit reached."),
        ModelError::UsageLimit { resets_at } => {
            let error = json!({ "type": "usage_limit_reached", "message": "The usage limit has been reached", "resets_at": resets_at });
            (StatusCode::TOO_MANY_REQUESTS, Json(json!({ "error": error }))).into_response()
        }
        ModelError::Internal => error(500, "server_error", "The server had an error."),
        ModelError::ReplyLost => crate::loopback::broken_connection(),
        ModelError::Overloaded => error(503, "server_is_overloaded", "The engine is currently overloaded."),
    }
}

fn error(status: u16, code: &str, message: &str) -> Response {
    let error = json!({ "message": message, "type": "invalid_request_error", "param": null, "code": code });
    (StatusCode::from_u16(status).expect("a valid status"), Json(json!({ "error": error }))).into_response()
}
