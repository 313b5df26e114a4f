//! One turn in app-server's JSON-RPC. A request's id is its method's name, as only the mid-turn messages repeat one.

use std::{
    collections::{BTreeSet, VecDeque},
    path::PathBuf,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rig_lifecycle::{calls::Cap, settings::model_choice::Role};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{log, schema::strict};
use crate::{
    Ending, Message, Outcome, Run,
    dialogue::{Dialogue, Exit, Outbox},
};

pub(super) struct Thread {
    /// `None` until Codex has made one.
    pub id: Option<String>,
    pub clone: PathBuf,
    pub instructions: String,
    /// Codex ignores new instructions for a thread that it resumes, so they are added to the conversation.
    pub has_old_instructions: bool,
}

#[derive(PartialEq)]
enum Stage {
    New,
    Opening,
    Open,
    Starting,
    Running(String),
}

pub(super) struct Turn<'a> {
    run: &'a Run<'a>,
    thread: Thread,
    stage: Stage,
    unsent: VecDeque<Message>,
    /// The turn waits for these servers, so that its first call to the model has their tools.
    starting: BTreeSet<String>,
    failed_servers: Vec<String>,
    calls_left: u32,
    heard: Vec<Uuid>,
    /// What the model's newest message holds.
    output: Option<Value>,
    ending: Option<Ending>,
}

impl<'a> Turn<'a> {
    pub fn new(run: &'a Run<'a>, thread: Thread, servers: &[&str], max_calls: u32) -> Self {
        Self {
            run,
            thread,
            stage: Stage::New,
            unsent: VecDeque::new(),
            starting: servers.iter().map(|it| it.to_string()).collect(),
            failed_servers: Vec::new(),
            calls_left: max_calls,
            heard: Vec::new(),
            output: None,
            ending: None,
        }
    }

    pub fn judge(self, exit: Exit) -> Outcome {
        let unfinished =
            || Ending::Failed(format!("Codex ended without a result. {}", exit.errors).trim().into());
        let ending = self.ending.unwrap_or_else(unfinished);
        Outcome { ending: exit.or(ending), heard: self.heard, failed_servers: self.failed_servers }
    }

    fn take_answer(&mut self, method: &str, result: &Value, out: &mut Outbox) {
        let Thread { id, clone, instructions, has_old_instructions } = &mut self.thread;
        match method {
            "initialize" => {
                out.now.push(json!({ "method": "initialized" }));
                out.now.push(request("skills/list", json!({ "cwds": [clone] })));
            }
            "skills/list" => {
                // Even in a clone that it does not trust, Codex loads a skill whose `$name` is anywhere in a message.
                let skills = result["data"][0]["skills"].as_array().into_iter().flatten();
                let off: Vec<_> = skills.map(|it| json!({ "path": it["path"], "enabled": false })).collect();
                let mut params = json!({
                    "cwd": clone,
                    "model": self.run.choice.model,
                    "modelProvider": "rig",
                    "developerInstructions": instructions,
                    "config": { "skills.config": off },
                });
                if let Some(id) = id {
                    (params["threadId"], params["excludeTurns"]) = (json!(id), json!(true));
                }
                out.now.push(request(if id.is_some() { "thread/resume" } else { "thread/start" }, params));
            }
            "thread/resume" if *has_old_instructions => {
                let text = format!("These instructions replace the earlier ones.\n\n{instructions}");
                let item = json!({ "type": "message", "role": "developer", "content": [{ "type": "input_text", "text": text }] });
                out.now.push(request("thread/inject_items", json!({ "threadId": id, "items": [item] })));
            }
            "thread/start" => {
                (*id, self.stage) = (result["thread"]["id"].as_str().map(String::from), Stage::Open)
            }
            "thread/resume" | "thread/inject_items" => self.stage = Stage::Open,
            _ => {}
        }
    }

    fn take_notification(&mut self, method: &str, params: &Value) {
        let item = &params["item"];
        match method {
            "mcpServer/startupStatus/updated" if params["status"] != "starting" => {
                let name = params["name"].as_str().and_then(|name| self.starting.take(name));
                self.failed_servers.extend(name.filter(|_| params["status"] != "ready"));
            }
            "turn/started" => {
                self.stage = Stage::Running(params["turn"]["id"].as_str().unwrap_or_default().into())
            }
            "item/started" => log::started(item).into_iter().for_each(self.run.log),
            "item/completed" => {
                log::completed(item).into_iter().for_each(self.run.log);
                if item["type"] == "agentMessage" {
                    self.output = log::output_in(item);
                } else if item["type"] == "userMessage" {
                    self.heard.extend(item["clientId"].as_str().and_then(|id| id.parse::<Uuid>().ok()));
                    self.output = None;
                }
            }
            "thread/tokenUsage/updated" if matches!(self.stage, Stage::Running(_)) => {
                match self.calls_left.checked_sub(1) {
                    Some(left) => self.calls_left = left,
                    None => self.end(Ending::Capped(Cap::ModelCalls)),
                }
            }
            "turn/completed" if params["turn"]["status"] == "completed" => {
                let output = self.output.take();
                self.end(output.map_or(Ending::NoOutput, Ending::Output));
            }
            "turn/completed" => self.end(Ending::Failed(stopped(&params["turn"]["error"]))),
            _ => {}
        }
    }

    fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    fn send_what_is_due(&mut self, out: &mut Outbox) {
        if self.stage == Stage::New {
            let client = json!({ "name": "rig", "version": env!("CARGO_PKG_VERSION") });
            out.now.push(request(
                "initialize",
                json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }),
            ));
            self.stage = Stage::Opening;
        }
        if self.stage == Stage::Open
            && self.starting.is_empty()
            && let Some(first) = self.unsent.pop_front()
        {
            let mut params = self.params_of(&first);
            (params["effort"], params["outputSchema"]) =
                (json!(self.run.choice.effort), strict(self.run.schema));
            out.now.push(request("turn/start", params));
            self.stage = Stage::Starting;
        }
        while let Stage::Running(turn) = &self.stage
            && let Some(message) = self.unsent.pop_front()
        {
            let mut params = self.params_of(&message);
            params["expectedTurnId"] = json!(turn);
            out.now.push(json!({ "id": message.id, "method": "turn/steer", "params": params }));
        }
    }

    fn params_of(&self, Message { id, text, images }: &Message) -> Value {
        let image = |(media_type, bytes): &(String, Vec<u8>)| json!({ "type": "image", "url": format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)) });
        let input: Value =
            images.iter().map(image).chain([json!({ "type": "text", "text": text })]).collect();
        json!({ "threadId": self.thread.id, "clientUserMessageId": id, "input": input })
    }
}

impl<'a> Dialogue<'a> for Turn<'a> {
    fn hear(&mut self, line: &str, out: &mut Outbox<'a>) {
        let line: Value = serde_json::from_str(line).unwrap_or_default();
        match (line["method"].as_str(), line.get("id"), line.get("error")) {
            (Some(method), None, _) => self.take_notification(method, &line["params"]),
            (
                Some("item/commandExecution/requestApproval" | "item/fileChange/requestApproval"),
                Some(id),
                _,
            ) if self.run.role == Role::Developer => {
                out.now.push(json!({ "id": id, "result": { "decision": "accept" } }));
            }
            (Some(_), Some(id), _) => {
                out.now.push(
                    json!({ "id": id, "error": { "code": -32601, "message": "rig does not answer that" } }),
                );
            }
            (None, Some(id), None) => self.take_answer(id.as_str().unwrap_or_default(), &line["result"], out),
            (None, Some(id), Some(error)) if id == "thread/resume" => {
                self.end(Ending::Rejected(stopped(error)))
            }
            // Once the turn runs, only a message that came too late is refused. It is not heard, and begins the next turn.
            (None, _, Some(error)) if !matches!(self.stage, Stage::Running(_)) => {
                self.end(Ending::Failed(stopped(error)))
            }
            _ => {}
        }
        self.send_what_is_due(out);
    }

    fn tell(&mut self, message: Message, out: &mut Outbox<'a>) {
        self.unsent.push_back(message);
        self.send_what_is_due(out);
    }

    fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    fn interrupt(&self) -> Option<Value> {
        let Stage::Running(turn) = &self.stage else { return None };
        Some(request("turn/interrupt", json!({ "threadId": self.thread.id, "turnId": turn })))
    }
}

fn request(method: &str, params: Value) -> Value {
    json!({ "id": method, "method": method, "params": params })
}

fn stopped(error: &Value) -> String {
    format!("Codex stopped. {}", error["message"].as_str().unwrap_or_default()).trim().to_owned()
}
