//! What rig writes to a running CLI: messages, its tools' answers, and the interrupt.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Message, Tools};

#[derive(Deserialize)]
pub(super) struct ControlRequest {
    request_id: String,
    request: Value,
}

pub(super) fn frame(message: &Message) -> Value {
    let image = |(media_type, bytes): &(String, Vec<u8>)| {
        let source =
            json!({ "type": "base64", "media_type": media_type, "data": BASE64_STANDARD.encode(bytes) });
        json!({ "type": "image", "source": source })
    };
    let content = if message.images.is_empty() {
        json!(message.text)
    } else {
        message.images.iter().map(image).chain([json!({ "type": "text", "text": message.text })]).collect()
    };
    json!({ "type": "user", "uuid": message.id, "message": { "role": "user", "content": content } })
}

impl ControlRequest {
    pub async fn answer(mut self, servers: &BTreeMap<&str, &dyn Tools>) -> Value {
        let server = self.request["server_name"].as_str().and_then(|name| servers.get(name));
        let mut response = match server.filter(|_| self.request["subtype"] == "mcp_message") {
            Some(server) => {
                // The CLI waits for an answer even to a notification.
                let answer = server.answer(self.request["message"].take()).await;
                let answer = answer.unwrap_or_else(|| json!({ "jsonrpc": "2.0", "id": 0, "result": {} }));
                json!({ "subtype": "success", "response": { "mcp_response": answer } })
            }
            None => json!({ "subtype": "error", "error": "rig does not answer that" }),
        };
        response["request_id"] = self.request_id.into();
        json!({ "type": "control_response", "response": response })
    }
}

/// A message that still waits would otherwise begin a turn of its own.
pub(super) fn interrupt() -> Value {
    json!({ "type": "control_request", "request_id": "stop", "request": { "subtype": "interrupt", "cancel_queued": true } })
}
