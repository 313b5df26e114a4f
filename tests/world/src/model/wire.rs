//! The Messages API's formats for answers and errors.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use uuid::Uuid;

use super::script::Step;

// rig prices a turn from the model's name and these counts.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 100;

pub fn error(status: StatusCode, kind: &str, message: &str) -> Response {
    (status, Json(json!({ "type": "error", "error": { "type": kind, "message": message } }))).into_response()
}

pub fn answer(request: &Value, step: Step) -> Response {
    let (block, stop_reason) = match step {
        Step::Say(text) => (json!({ "type": "text", "text": text }), "end_turn"),
        Step::Call { tool, input } => {
            (json!({ "type": "tool_use", "id": fresh_id("toolu"), "name": tool, "input": input }), "tool_use")
        }
    };
    let message = json!({
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [block],
        "stop_reason": stop_reason,
        "stop_sequence": null,
        "usage": { "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS },
    });
    if request["stream"] == true {
        ([("content-type", "text/event-stream")], event_stream(message)).into_response()
    } else {
        Json(message).into_response()
    }
}

/// Takes a whole message apart: it and its one block start empty, and deltas fill them.
fn event_stream(mut message: Value) -> String {
    let mut block = std::mem::replace(&mut message["content"], json!([]))[0].take();
    let delta = if block["type"] == "text" {
        json!({ "type": "text_delta", "text": std::mem::replace(&mut block["text"], json!("")) })
    } else {
        let input = std::mem::replace(&mut block["input"], json!({}));
        json!({ "type": "input_json_delta", "partial_json": input.to_string() })
    };
    let ending = json!({ "stop_reason": message["stop_reason"].take(), "stop_sequence": null });
    message["usage"]["output_tokens"] = json!(1);

    let events = [
        ("message_start", json!({ "message": message })),
        ("content_block_start", json!({ "index": 0, "content_block": block })),
        ("content_block_delta", json!({ "index": 0, "delta": delta })),
        ("content_block_stop", json!({ "index": 0 })),
        ("message_delta", json!({ "delta": ending, "usage": { "output_tokens": OUTPUT_TOKENS } })),
        ("message_stop", json!({})),
    ];
    frames(events)
}

pub fn frames<const N: usize>(events: [(&str, Value); N]) -> String {
    let frames = events.map(|(name, mut data)| {
        data["type"] = json!(name);
        format!("event: {name}\ndata: {data}\n\n")
    });
    frames.concat()
}

/// An id must not recur in a session, which may outlive this process.
pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{}", Uuid::new_v4().simple())
}
