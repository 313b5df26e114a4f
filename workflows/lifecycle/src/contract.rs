//! What the driver and a machine say to each other.
//!
//! These types are recorded in workflow histories, so they only ever gain optional fields.

use crate::names::FLEET_ID;
use jiff::{SignedDuration, Timestamp};
use rig_proto::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The search attributes that a [`View`] fills.
pub const PHASE_ATTRIBUTE: &str = "RigPhase";
pub const WATCHES_ATTRIBUTE: &str = "RigWatches";
/// The memo key that holds a [`View`]'s status.
pub const STATUS_MEMO: &str = "status";

/// The memo key that says why the last step failed, while it does.
pub const ERROR_MEMO: &str = "error";

/// The field of a call's input that names the span which woke the workflow, if rig is traced.
pub const TRACE_FIELD: &str = "traceparent";

/// The types of failure by which a worker says [`Failure::Unclaimed`] and [`Failure::Restarted`].
pub const HANDED_BACK: &str = "HandedBack";
pub const WORKER_RESTARTED: &str = "WorkerRestarted";

pub const MAX_SIGNAL_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Machine {
    Issue,
    Review,
    Fleet,
    Incident,
    Request,
    DefaultBranch,
    Train,
}

impl Machine {
    /// Returns the machine that a workflow of this type runs, if any. The type is the machine's name.
    pub fn run_by(workflow_type: &str) -> Option<Self> {
        serde_json::from_value(workflow_type.into()).ok()
    }

    pub fn workflow_type(self) -> &'static str {
        match self {
            Machine::Issue => "Issue",
            Machine::Review => "Review",
            Machine::Fleet => "Fleet",
            Machine::Incident => "Incident",
            Machine::Request => "Request",
            Machine::DefaultBranch => "DefaultBranch",
            Machine::Train => "Train",
        }
    }
}

/// A workflow's input: a first state, or what continue-as-new carries over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    pub state: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Input>,
}

/// A workflow, and the input to start it with if it does not run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub machine: Machine,
    pub id: String,
    pub start: Start,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepRequest {
    pub machine: Machine,
    pub state: Value,
    pub inputs: Vec<Input>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    /// `Err` says why the payload could not be read as JSON; no payload is `null`.
    Signal {
        name: Signal,
        payload: Result<Value, String>,
    },
    Finished {
        id: u64,
        result: Result<Value, Failure>,
    },
    /// The workflow was cancelled through Temporal.
    CancelRequested,
    /// The history is near Temporal's limit, and can only be renewed with nothing in flight.
    HistoryFull,
}

impl Input {
    /// Intake, when it is traced, gives its span's W3C `traceparent` as the signal's id.
    pub fn trace(&self) -> Option<&Value> {
        let Input::Signal { payload: Ok(payload), .. } = self else { return None };
        payload.get("id").filter(|id| id.as_str().is_some_and(|id| id.len() == 55 && id.starts_with("00-")))
    }

    /// Whether this only says "look" again, like an `earlier` input that is still unread. A payload with any more than
    /// its source is a message, and the fleet's wake-up means more than another's.
    pub fn repeats(&self, earlier: &Input) -> bool {
        let wake_up = |input: &Input| match input {
            Input::Signal { name, payload: Ok(Value::Object(fields)) }
                if fields
                    .iter()
                    .all(|(key, value)| ["source", "id"].contains(&key.as_str()) || value.is_null()) =>
            {
                Some((*name, fields.get("source")?.as_str().filter(|it| !it.is_empty())? == FLEET_ID))
            }
            _ => None,
        };
        wake_up(self).is_some_and(|it| wake_up(earlier) == Some(it))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Error(String),
    /// No worker took the call in time, or one that has no room for it handed it back.
    Unclaimed,
    /// A worker took it and went silent, or the total timeout passed.
    TimedOut,
    /// A worker took it, was killed, and is back.
    Restarted,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub state: Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub run: Vec<Run>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cancel: Vec<u64>,
    pub wake_at: Option<Timestamp>,
    pub view: View,
    /// The workflow's result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish: Option<Value>,
}

/// An activity to start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub id: u64,
    pub name: String,
    pub summary: String,
    pub input: Value,
    pub route: Route,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub queue: String,
    pub total_timeout: SignedDuration,
    pub heartbeat_timeout: SignedDuration,
    /// How long the call may lie in its queue.
    pub claim_timeout: Option<SignedDuration>,
    /// How often Temporal tries before `step` hears of a failure; 0 is without limit.
    pub tries: u32,
    /// Its place in its queue, from 1, the first, to 5. A call without one has 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// The answer to the `status` query, and the memo.
    pub status: Value,
    pub phase: String,
    pub watches: Vec<String>,
    /// Markdown for the Temporal UI.
    pub details: String,
    /// What this step has to tell the operator, a line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub news: Vec<String>,
    /// Whether the operator's terminal should ring its bell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rings: bool,
}

pub(crate) fn json(value: &impl Serialize) -> serde_json::Value {
    serde_json::to_value(value).expect("the lifecycle's types are plain JSON")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_bare_wake_up_is_folded_into_an_earlier_one() {
        let signal = |payload| Input::Signal { name: Signal::PrUpdated, payload: Ok(payload) };
        let webhook = || signal(json!({ "source": "webhook", "id": "1" }));
        for (later, is_folded) in [
            (json!({ "source": "poll", "id": "2", "text": null }), true),
            (json!({ "source": "issue", "text": "{\"usd_left\": 1}" }), false),
            (json!({ "source": "issue", "head": "aaaaaaa" }), false),
            (json!({ "source": FLEET_ID }), false),
            (json!(null), false),
        ] {
            assert_eq!(signal(later.clone()).repeats(&webhook()), is_folded, "{later}");
        }
    }
}
