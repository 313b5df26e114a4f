//! The way in for every request: who is calling, what trouble awaits them, and the log.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::{
    Shared, attachments,
    call::{Refusal, Reply},
    callers::{Caller, Grant},
    faults::Fault,
    lfs, rest, smart_http,
};
use crate::{
    journal,
    loopback::{broken_connection, header},
};

/// One line of `github_log`.
#[derive(Clone, Debug, Serialize)]
pub struct GitHubRequest {
    pub time: f64,
    pub method: String,
    pub path: String,
    pub query: String,
    pub status: u16,
    /// The caller's login, or `anonymous` without valid credentials.
    pub actor: String,
    /// Tells rig from the maintainer when they share an account.
    pub by_rig: bool,
    /// How long the answer took. `time` is its end.
    pub seconds: f64,
}

pub struct Incoming {
    pub head: Parts,
    pub body: Bytes,
    /// `None` if the credentials are bad.
    pub caller: Option<Caller>,
}

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new().fallback(receive).with_state(shared.clone()).merge(super::oauth::router(shared))
}

async fn receive(State(shared): State<Arc<Shared>>, head: Parts, body: Bytes) -> Response {
    // A task of its own finishes the request even if the caller hangs up, as GitHub would.
    let outcome = tokio::spawn(process(shared, head, body)).await;
    outcome.ok().flatten().unwrap_or_else(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn process(shared: Arc<Shared>, mut head: Parts, mut body: Bytes) -> Option<Response> {
    let began = std::time::Instant::now();
    let authorization = header(&head.headers, "authorization").to_owned();
    let identifying = shared.clone();
    let caller = spawn_blocking(move || identifying.forge().accounts.identify(&authorization)).await.ok()?;

    let known = caller.clone().unwrap_or_else(Caller::anonymous);
    let (method, path) = (head.method.to_string(), head.uri.path().to_owned());
    let query = head.uri.query().unwrap_or_default().to_owned();
    // Git fetches from a public repo without signing in, so an anonymous caller may be rig.
    let may_be_rig = known.is_rig || matches!(known.grant, Grant::Anonymous);
    let fault = may_be_rig.then(|| shared.faults.take(&method, &path)).flatten();

    if let Some(Fault::Hold(barrier)) = &fault {
        barrier.pass().await;
    }
    if let Some(Fault::Ignore(name)) = fault {
        head.headers.remove(name);
        if let Ok(serde_json::Value::Object(mut fields)) = serde_json::from_slice(&body) {
            fields.remove(name);
            body = serde_json::to_vec(&fields).ok()?.into();
        }
    }
    let response = if let Some(Fault::Fail(status)) = fault {
        let reason = StatusCode::from_u16(status).ok()?.canonical_reason().unwrap_or("Error");
        Reply::from(Refusal::new(status, reason)).into_response()
    } else if let Some(Fault::Limit { limit, lasts_until }) = fault {
        limit.reply(lasts_until, path.ends_with("/graphql")).into_response()
    } else {
        let (shared, request) = (shared.clone(), Incoming { head, body, caller });
        let serve = match &path {
            path if smart_http::is_for_git(path) => smart_http::serve,
            path if lfs::is_for_lfs(path) => lfs::serve,
            path if path.starts_with(attachments::PATH) => {
                |shared: &Shared, it: Incoming| shared.forge().download_attachment(&it.head)
            }
            _ => rest::serve,
        };
        spawn_blocking(move || serve(&shared, request)).await.ok()?
    };

    let (status, actor, by_rig) = (response.status().as_u16(), known.account.login, known.is_rig);
    shared.log.record(GitHubRequest {
        time: journal::now(),
        method,
        path,
        query,
        status,
        actor,
        by_rig,
        seconds: began.elapsed().as_secs_f64(),
    });
    if let Some(Fault::HoldReply(barrier)) = &fault {
        barrier.pass().await;
    }
    Some(if matches!(fault, Some(Fault::LoseReply)) { broken_connection() } else { response })
}
