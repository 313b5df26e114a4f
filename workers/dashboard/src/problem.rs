//! The page for whatever was refused or went wrong.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use tonic::Code;

use crate::show;

#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    pub why: String,
    /// What the person had written, so that it is not lost.
    typed: String,
    /// A link's words, and where it leads.
    way_out: Option<(&'static str, String)>,
}

impl Problem {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        let way_out = (![StatusCode::UNAUTHORIZED, StatusCode::MISDIRECTED_REQUEST].contains(&status))
            .then_some(("Back to the board", "/".into()));
        Self { status, why: why.into(), typed: String::new(), way_out }
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such page, or it is not for you to see.")
    }

    pub fn with_way_out(self, words: &'static str, path: impl Into<String>) -> Self {
        Self { way_out: Some((words, path.into())), ..self }
    }

    pub fn keeping(self, typed: &str) -> Self {
        Self { typed: typed.to_owned(), ..self }
    }

    fn heading(&self) -> &str {
        match self.status {
            StatusCode::UNAUTHORIZED => "Sign in",
            StatusCode::NOT_FOUND => "Not found",
            status if status.is_server_error() => "rig cannot answer just now",
            _ => "Not done",
        }
    }
}

impl From<tonic::Status> for Problem {
    fn from(refusal: tonic::Status) -> Self {
        let status = match refusal.code() {
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::Aborted | Code::FailedPrecondition => StatusCode::CONFLICT,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, rig_lifecycle::text::sentence(refusal.message()))
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(self.render().unwrap_or_default())).into_response()
    }
}
