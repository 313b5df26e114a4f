//! A stand-in for the Messages and Responses APIs, with a scripted model behind them that can work any issue.

mod conversation;
mod failures;
mod responses;
mod script;
mod wire;

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::post;
use serde::Serialize;
use serde_json::Value;

pub use self::failures::{ModelError, Outage};
use self::{conversation::Conversation, failures::Failures};
use crate::{
    hold::{Barrier, Hold},
    journal::{self, Journal},
    loopback::{Listener, Server, header},
};

pub const API_KEY: &str = "dummy-key-for-the-scripted-model";
pub const OPENAI_KEY: &str = "dummy-key-for-the-responses-api";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentRole {
    Dev,
    Review,
    Triage,
    Learn,
    Plan,
    Propose,
}

impl AgentRole {
    /// Tells the roles without a shell apart by a field of their output.
    fn that_reads(wants: impl Fn(&str) -> bool) -> Self {
        let roles = [
            ("suspects", Self::Triage),
            ("questions", Self::Plan),
            ("rules", Self::Learn),
            ("proposals", Self::Propose),
        ];
        roles.into_iter().find(|(field, _)| wants(field)).map_or(Self::Review, |it| it.1)
    }
}

/// One line of `model_log`.
#[derive(Clone, Debug, Serialize)]
pub struct ModelRequest {
    pub time: f64,
    pub role: AgentRole,
    pub body: Value,
}

impl ModelRequest {
    /// All that rig has said in this session, oldest first, without the CLI's additions.
    pub fn messages(&self) -> Vec<String> {
        Conversation::read(&self.body).messages
    }

    /// The CLI's instructions and rig's, as JSON.
    pub fn instructions(&self) -> String {
        let of_the_developer =
            conversation::items(&self.body["input"]).iter().filter(|it| it["role"] == "developer");
        of_the_developer.chain(self.body.get("system")).map(Value::to_string).collect()
    }

    /// How many tool calls have been answered since the newest message, and the last one's answer.
    pub fn steps(&self) -> (usize, String) {
        let Conversation { steps, shell, .. } = Conversation::read(&self.body);
        (steps, shell.map(|it| it.output).unwrap_or_default())
    }

    /// Whether the dev's shell step for the newest message has run, so that this call ends the turn.
    pub fn follows_shell(&self) -> bool {
        Conversation::read(&self.body).shell.is_some()
    }
}

type Matcher = Box<dyn Fn(&ModelRequest) -> bool + Send>;

struct Shared {
    log: Journal<ModelRequest>,
    holds: Mutex<Vec<(Matcher, Barrier)>>,
    failures: Failures,
    broken: Mutex<Option<Matcher>>,
}

pub struct Model {
    shared: Arc<Shared>,
    server: Server,
}

impl Model {
    pub(crate) async fn start(log: &Path) -> Result<Self> {
        let shared = Arc::new(Shared {
            log: Journal::create(log)?,
            holds: Mutex::default(),
            failures: Failures::default(),
            broken: Mutex::default(),
        });
        let router = Router::new()
            .route("/v1/messages", post(create_message))
            .route("/v1/responses", post(create_response))
            .fallback(async || wire::error(StatusCode::NOT_FOUND, "not_found_error", "Not found"))
            .with_state(shared.clone());
        Ok(Self { shared, server: Listener::bind().await?.serve(router) })
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// The calls so far, held and failed ones included.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.shared.log.entries()
    }

    /// Keeps the next matching call waiting for its answer.
    pub fn hold(&self, matches: impl Fn(&ModelRequest) -> bool + Send + 'static) -> Hold {
        let (hold, barrier) = Hold::new();
        self.shared.holds.lock().unwrap().push((Box::new(matches), barrier));
        hold
    }

    /// Answers the next `times` calls with `error`: all of them, or those that name `only_model`.
    pub fn fail(&self, error: ModelError, only_model: Option<&str>, times: usize) {
        self.shared.failures.add(error, only_model, times);
    }

    /// From now on each matching call is refused, as a conversation that is not well formed.
    pub fn reject(&self, matches: impl Fn(&ModelRequest) -> bool + Send + 'static) {
        *self.shared.broken.lock().unwrap() = Some(Box::new(matches));
    }

    pub fn fail_until_lifted(&self, error: ModelError, only_model: Option<&str>) -> Outage {
        self.shared.failures.add(error, only_model, usize::MAX)
    }
}

async fn create_message(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    let bearer = header(&headers, "authorization").strip_prefix("Bearer ");
    if header(&headers, "x-api-key") != API_KEY && bearer != Some(API_KEY) {
        return ModelError::Unauthorized.response();
    }
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    if !body["model"].is_string() || !body["messages"].is_array() {
        return wire::error(
            StatusCode::BAD_REQUEST,
            "invalid_request_error",
            "model and messages are required",
        );
    }

    serve(&shared, body, ModelError::response, wire::answer).await
}

async fn create_response(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Response {
    if header(&headers, "authorization").strip_prefix("Bearer ") != Some(OPENAI_KEY) {
        return responses::failure(ModelError::Unauthorized);
    }
    serve(&shared, serde_json::from_slice(&body).unwrap_or_default(), responses::failure, responses::answer)
        .await
}

async fn serve(
    shared: &Shared,
    body: Value,
    fail: fn(ModelError) -> Response,
    answer: fn(&Value, script::Step) -> Response,
) -> Response {
    let conversation = Conversation::read(&body);
    let request = ModelRequest { time: journal::now(), role: conversation.role, body };
    let is_broken = shared.broken.lock().unwrap().as_ref().is_some_and(|matches| matches(&request));
    let error = shared.failures.take(request.body["model"].as_str().unwrap_or_default());
    let response = match error.or(is_broken.then_some(ModelError::BrokenConversation)) {
        Some(error) => fail(error),
        None => answer(&request.body, script::next_step(&conversation)),
    };
    let barrier = {
        let mut holds = shared.holds.lock().unwrap();
        holds.iter().position(|(matches, _)| matches(&request)).map(|index| holds.remove(index).1)
    };
    shared.log.record(request);
    if let Some(barrier) = barrier {
        barrier.pass().await;
    }
    response
}
