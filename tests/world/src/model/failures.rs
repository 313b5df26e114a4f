//! Errors that a test has the Messages API answer with.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};

use super::wire;

#[derive(Clone, Copy, Debug)]
pub enum ModelError {
    /// 401: the key or the sign-in is no good.
    Unauthorized,
    /// 400: the account's credit is spent.
    NoCredit,
    /// 400: the limit that the account's owner has set is reached.
    SpendLimit,
    /// 400: the conversation is not well formed.
    BrokenConversation,
    /// 429: too many calls on an API key.
    RateLimited { retry_after_seconds: u64 },
    /// 429: a subscription's allowance is spent until this Unix time.
    UsageLimit { resets_at: i64 },
    /// 500.
    Internal,
    /// The call is served, and the connection breaks.
    ReplyLost,
    /// 529.
    Overloaded,
}

impl ModelError {
    pub(super) fn response(self) -> Response {
        let (status, kind, message) = match self {
            Self::Unauthorized => (401, "authentication_error", "invalid x-api-key"),
            Self::NoCredit => (
                400,
                "invalid_request_error",
                "Your credit balance is too low to access the Anthropic API. \
                 Please go to Plans & Billing to upgrade or purchase credits.",
            ),
            Self::RateLimited { .. } | Self::UsageLimit { .. } => {
                (429, "rate_limit_error", "This request would exceed your account's rate limit.")
            }
            Self::SpendLimit => (
                400,
                "invalid_request_error",
                "You have reached your specified API usage limits. You will regain access on 2099-01-01 at 00:00 UTC.",
            ),
            Self::BrokenConversation => (
                400,
                "invalid_request_error",
                "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after.",
            ),
            Self::Internal => (500, "api_error", "Internal server error"),
            Self::ReplyLost => return crate::loopback::broken_connection(),
            Self::Overloaded => (529, "overloaded_error", "Overloaded"),
        };
        let status = StatusCode::from_u16(status).expect("a valid status");
        (AppendHeaders(self.headers()), wire::error(status, kind, message)).into_response()
    }

    fn headers(self) -> Vec<(&'static str, String)> {
        match self {
            Self::RateLimited { retry_after_seconds } => {
                vec![("retry-after", retry_after_seconds.to_string())]
            }
            Self::UsageLimit { resets_at } => vec![
                ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
                ("anthropic-ratelimit-unified-representative-claim", "five_hour".to_owned()),
                ("anthropic-ratelimit-unified-reset", resets_at.to_string()),
                ("retry-after", (resets_at - jiff::Timestamp::now().as_second()).max(0).to_string()),
            ],
            Self::Unauthorized
            | Self::NoCredit
            | Self::SpendLimit
            | Self::BrokenConversation
            | Self::Internal
            | Self::ReplyLost
            | Self::Overloaded => Vec::new(),
        }
    }
}

struct Failure {
    error: ModelError,
    only_model: Option<String>,
    left: usize,
}

/// A failure that was arranged. It lasts until it is spent or lifted, even if this is dropped.
pub struct Outage(Arc<Mutex<Failure>>);

impl Outage {
    pub fn lift(&self) {
        self.0.lock().unwrap().left = 0;
    }
}

#[derive(Default)]
pub struct Failures(Mutex<Vec<Arc<Mutex<Failure>>>>);

impl Failures {
    pub fn add(&self, error: ModelError, only_model: Option<&str>, times: usize) -> Outage {
        let failure = Failure { error, only_model: only_model.map(str::to_owned), left: times };
        let failure = Arc::new(Mutex::new(failure));
        self.0.lock().unwrap().push(failure.clone());
        Outage(failure)
    }

    /// Spends the oldest failure that applies to a call for `model`.
    pub fn take(&self, model: &str) -> Option<ModelError> {
        self.0.lock().unwrap().iter().find_map(|failure| {
            let mut failure = failure.lock().unwrap();
            let applies = failure.left > 0 && failure.only_model.as_ref().is_none_or(|only| only == model);
            applies.then(|| {
                failure.left -= 1;
                failure.error
            })
        })
    }
}
