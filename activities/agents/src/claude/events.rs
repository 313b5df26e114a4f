//! Judging a run by its event stream. Exit code 0 and `subtype: "success"` prove nothing.

use rig_lifecycle::calls::Cap;
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::dialogue::ControlRequest;
use crate::{Ending, Outcome, dialogue::Exit};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    System(System),
    Result(Summary),
    ControlRequest(ControlRequest),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct System {
    subtype: String,
    mcp_servers: Vec<ServerStatus>,
}

#[derive(Deserialize)]
struct ServerStatus {
    name: String,
    status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    is_error: bool,
    terminal_reason: Option<String>,
    startup_failure_reason: Option<String>,
    num_turns: u32,
    result: Option<String>,
    errors: Vec<Value>,
    structured_output: Option<Value>,
    user_message_uuids: Vec<Uuid>,
}

#[derive(Default)]
pub(super) struct Events {
    servers: Vec<ServerStatus>,
    summary: Option<Summary>,
    /// Whether a late message began a second turn, which rig then interrupted.
    went_on: bool,
}

impl Events {
    /// Returns the line if it is a request, which must be answered.
    pub fn take(&mut self, line: &str) -> Option<ControlRequest> {
        match serde_json::from_str(line) {
            Ok(Event::System(system)) if system.subtype == "init" => self.servers = system.mcp_servers,
            Ok(Event::ControlRequest(request)) => return Some(request),
            Ok(Event::Result(_)) if self.summary.is_some() => self.went_on = true,
            Ok(Event::Result(summary)) => self.summary = Some(summary),
            Ok(Event::System(_)) | Err(_) => {}
        }
        None
    }

    pub fn is_over(&self) -> bool {
        self.summary.is_some()
    }

    pub fn judge(self, exit: Exit) -> Outcome {
        let ending = match &self.summary {
            Some(summary) => summary.ending(exit.is_clean || self.went_on),
            None => Ending::Failed(
                format!("Claude Code ended without a result. {}", exit.errors).trim().to_owned(),
            ),
        };
        let failed = self.servers.into_iter().filter(|server| server.status == "failed");
        Outcome {
            ending: exit.or(ending),
            heard: self.summary.unwrap_or_default().user_message_uuids,
            failed_servers: failed.map(|server| server.name).collect(),
        }
    }
}

impl Summary {
    fn ending(&self, exited_cleanly: bool) -> Ending {
        let is_sound = exited_cleanly && !self.is_error && self.num_turns > 0;
        match (self.terminal_reason.as_deref(), &self.structured_output) {
            (Some("completed"), Some(output)) if is_sound => Ending::Output(output.clone()),
            (Some("completed"), None) if is_sound => Ending::NoOutput,
            (Some("structured_output_retry_exhausted"), _) => Ending::NoOutput,
            (Some("max_turns"), _) => Ending::Capped(Cap::ModelCalls),
            (reason, _) => {
                let reason = reason.or(self.startup_failure_reason.as_deref()).unwrap_or("no reason given");
                let detail = self
                    .errors
                    .first()
                    .and_then(Value::as_str)
                    .or(self.result.as_deref())
                    .unwrap_or_default();
                let why = format!("Claude Code stopped ({reason}). {detail}").trim().to_owned();
                if reason == "resume_target_not_found" { Ending::Rejected(why) } else { Ending::Failed(why) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ending(change: Value, exited_cleanly: bool, cut_short: Option<Ending>) -> Ending {
        let mut result = json!({
            "type": "result", "subtype": "success", "is_error": false, "terminal_reason": "completed",
            "num_turns": 2, "structured_output": { "status": "ready" },
        });
        result.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let mut events = Events::default();
        events.take(r#"{"type":"something_new"}"#);
        assert!(!events.is_over());
        events.take(&result.to_string());
        assert!(events.is_over());
        events.judge(Exit { is_clean: exited_cleanly, cut_short, errors: String::new() }).ending
    }

    #[test]
    fn only_a_completed_run_with_an_output_succeeds() {
        let output = Ending::Output(json!({ "status": "ready" }));
        assert_eq!(ending(json!({}), true, None), output);
        assert_eq!(ending(json!({}), true, Some(Ending::Interrupted)), output);
        assert_eq!(ending(json!({ "structured_output": null }), true, None), Ending::NoOutput);
        assert!(matches!(ending(json!({}), false, None), Ending::Failed(_)));
        for flaw in [json!({ "num_turns": 0 }), json!({ "is_error": true })] {
            assert!(matches!(ending(flaw.clone(), true, None), Ending::Failed(_)), "{flaw}");
        }
    }

    #[test]
    fn caps_interrupts_and_api_errors_are_told_apart() {
        let stopped =
            |reason| json!({ "terminal_reason": reason, "is_error": true, "result": "API Error: 529" });
        assert_eq!(ending(stopped("max_turns"), false, None), Ending::Capped(Cap::ModelCalls));
        assert_eq!(ending(stopped("aborted_tools"), false, Some(Ending::Interrupted)), Ending::Interrupted);
        let failed = Ending::Failed("Claude Code stopped (api_error). API Error: 529".into());
        assert_eq!(ending(stopped("api_error"), false, None), failed);
    }
}
