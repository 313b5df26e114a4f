//! What rig writes to a running CLI: messages, its tools' answers, and the interrupt.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{entries_of, events::Events};
use crate::{
    LogEntry, Message, Tools,
    dialogue::{Dialogue, Outbox},
};

pub(super) struct Turn<'a> {
    pub events: Events,
    pub tools: &'a BTreeMap<&'a str, &'a dyn Tools>,
    pub log: &'a (dyn Fn(LogEntry) + Sync),
}

impl<'a> Dialogue<'a> for Turn<'a> {
    fn hear(&mut self, line: &str, out: &mut Outbox<'a>) {
        match self.events.take(line) {
            Some(request) => out.later.push(Box::pin(request.answer(self.tools))),
            None => {
                entries_of(&serde_json::from_str(line).unwrap_or_default()).into_iter().for_each(self.log)
            }
        }
    }

    fn tell(&mut self, message: Message, out: &mut Outbox<'a>) {
        out.now.push(frame(&message));
    }

    fn is_over(&self) -> bool {
        self.events.is_over()
    }

    /// A message that still waits would otherwise begin a turn of its own.
    fn interrupt(&self) -> Option<Value> {
        let request = json!({ "subtype": "interrupt", "cancel_queued": true });
        Some(json!({ "type": "control_request", "request_id": "stop", "request": request }))
    }
}

#[derive(Deserialize)]
pub(super) struct ControlRequest {
    request_id: String,
    request: Value,
}

fn frame(message: &Message) -> Value {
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
    async fn answer(mut self, servers: &BTreeMap<&str, &dyn Tools>) -> Value {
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
