//! The Web API's methods. A refusal has the status 200.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Form, Json, Router};
use serde_json::{Value, json};

use super::{
    APP_TOKEN, BOT_TOKEN, READER_TOKEN, Shared, WEBHOOK_PATH, channel_id, ts, user_id,
    workspace::{Limit, Message, Workspace, read_ts},
};
use crate::{
    CONDUCTOR_CHANNEL, TASKS_CHANNEL,
    discord::{BOT, MAINTAINER, OUTSIDER, User},
    loopback::{broken_connection, header},
};

/// Slack may give fewer than were asked for.
const PAGE: usize = 100;
const BOT_SCOPES: &str = "chat:write,reactions:write,channels:history,files:read,files:write";
/// The errors that only a fault in the caller's code can cause.
const MALFORMED: [&str; 6] = [
    "unknown_method",
    "invalid_arguments",
    "invalid_blocks",
    "no_text",
    "invalid_ts_oldest",
    "invalid_cursor",
];

type Args = BTreeMap<String, String>;
type Answer = Result<Value, &'static str>;

pub fn router(workspace: Shared) -> Router {
    Router::new()
        .route("/api/{method}", post(call))
        .route(WEBHOOK_PATH, post(webhook))
        .route("/upload/v1/{file}", post(upload))
        .route("/files-pri/{file}", axum::routing::get(file))
        .with_state(workspace)
}

async fn call(
    State(workspace): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Form(args): Form<Args>,
) -> Response {
    let (workspace, token) =
        (&mut *workspace.lock().unwrap(), header(&headers, "authorization").trim_start_matches("Bearer "));
    let is_rigs_post = token == BOT_TOKEN && method == "chat.postMessage";
    if workspace.outage {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    } else if is_rigs_post && is_too_fast(workspace) {
        let refusal = Json(json!({ "ok": false, "error": "ratelimited" }));
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")], refusal).into_response();
    }
    let mut answer =
        dispatch(workspace, header(&headers, "host"), &method, token, &args).unwrap_or_else(|error| {
            workspace
                .violations
                .extend(MALFORMED.contains(&error).then(|| format!("Slack's {method}: {error} in {args:?}")));
            json!({ "error": error, "needed": (error == "missing_scope").then_some("channels:history") })
        });
    answer["ok"] = answer["error"].is_null().into();
    if is_rigs_post && std::mem::take(&mut workspace.loses_a_reply) {
        return broken_connection();
    }
    ([("x-oauth-scopes", BOT_SCOPES)], Json(answer)).into_response()
}

fn is_too_fast(workspace: &mut Workspace) -> bool {
    let until = match workspace.limit {
        Limit::Armed => Instant::now() + Duration::from_secs(1),
        Limit::Until(until) if until > Instant::now() => until,
        _ => return false,
    };
    (workspace.limit, workspace.rate_limited) = (Limit::Until(until), workspace.rate_limited + 1);
    true
}

fn dispatch(workspace: &mut Workspace, host: &str, method: &str, token: &str, args: &Args) -> Answer {
    let user: User = match (token, method) {
        (APP_TOKEN, "apps.connections.open") => {
            let ticket = uuid::Uuid::new_v4().to_string();
            workspace.tickets.insert(ticket.clone());
            return Ok(json!({ "url": format!("{}/link/?ticket={ticket}", workspace.socket_url) }));
        }
        (APP_TOKEN, _) | (BOT_TOKEN | READER_TOKEN, "apps.connections.open") => {
            return Err("not_allowed_token_type");
        }
        // As the method's page has it.
        (BOT_TOKEN, "conversations.replies") => return Err("missing_scope"),
        (BOT_TOKEN, _) => BOT,
        (READER_TOKEN, "chat.postMessage" | "reactions.add") => return Err("missing_scope"),
        (READER_TOKEN, _) => MAINTAINER,
        _ => [MAINTAINER, OUTSIDER].into_iter().find(|user| user.token == token).ok_or("invalid_auth")?,
    };
    let arg = |name: &str| args.get(name).map(String::as_str);
    let channel = || {
        let named = arg("channel").or(arg("channel_id")).ok_or("invalid_arguments")?;
        [TASKS_CHANNEL, CONDUCTOR_CHANNEL]
            .into_iter()
            .find(|it| channel_id(*it) == named)
            .ok_or("channel_not_found")
    };
    let named = |name, error| {
        let id = read_ts(arg(name).ok_or("invalid_arguments")?);
        let channel = channel()?;
        id.and_then(|id| workspace.messages.get(&id)).filter(|it| it.channel == channel).ok_or(error)
    };
    let oldest = read_ts(arg("oldest").unwrap_or("0")).ok_or("invalid_ts_oldest")?;
    match method {
        "auth.test" => {
            Ok(json!({ "user_id": user_id(user), "user": user.name, "url": "https://acme.slack.example/" }))
        }
        "chat.postMessage" => {
            let blocks = arg("blocks").map(serde_json::from_str).transpose().map_err(|_| "invalid_blocks")?;
            let (thread, text) = (arg("thread_ts").and_then(read_ts), arg("text").unwrap_or_default());
            let id = workspace.post(user, channel()?, thread, text, blocks.unwrap_or_default())?;
            Ok(json!({ "channel": arg("channel"), "ts": ts(id) }))
        }
        "files.getUploadURLExternal" => {
            let length = arg("filename")
                .and(arg("length"))
                .and_then(|it| it.parse().ok())
                .ok_or("invalid_arguments")?;
            let id = format!("F{:010}", workspace.uploads.len());
            workspace.uploads.insert(id.clone(), (length, Vec::new()));
            Ok(json!({ "upload_url": format!("http://{host}/upload/v1/{id}"), "file_id": id }))
        }
        "files.completeUploadExternal" => {
            let files: Value =
                arg("files").and_then(|it| serde_json::from_str(it).ok()).ok_or("invalid_arguments")?;
            let id = files[0]["id"].as_str().ok_or("invalid_arguments")?;
            let (_, bytes) = workspace
                .uploads
                .get(id)
                .filter(|(length, bytes)| *length == bytes.len())
                .ok_or("file_not_found")?
                .clone();
            let message =
                workspace.post(user, channel()?, arg("thread_ts").and_then(read_ts), "", json!([]))?;
            workspace.messages.get_mut(&message).unwrap().image = Some((bytes, format!("/files-pri/{id}")));
            Ok(json!({ "files": files }))
        }
        "conversations.history" => {
            let channel = channel()?;
            let all =
                workspace.messages.values().rev().filter(|it| it.channel == channel && it.thread.is_none());
            page(workspace, None, all.filter(|it| it.id > oldest), arg("cursor"))
        }
        "conversations.replies" => {
            let first = named("ts", "thread_not_found")?;
            let all = workspace.messages.values().filter(|it| it.thread == Some(first.id) && it.id > oldest);
            page(workspace, Some(first), all, arg("cursor"))
        }
        "reactions.add" => {
            let (id, name) =
                (named("timestamp", "message_not_found")?.id, arg("name").ok_or("invalid_arguments")?);
            let is_new = workspace.messages.get_mut(&id).is_some_and(|it| it.reactions.insert(name.into()));
            is_new.then(|| json!({})).ok_or("already_reacted")
        }
        _ => Err("unknown_method"),
    }
}

/// A thread's first message leads every page.
fn page<'a>(
    workspace: &Workspace,
    first: Option<&'a Message>,
    all: impl Iterator<Item = &'a Message>,
    cursor: Option<&str>,
) -> Answer {
    let start: usize =
        cursor.map_or(Some(0), |it| it.strip_prefix("next:")?.parse().ok()).ok_or("invalid_cursor")?;
    let mut rest = all.skip(start);
    let messages: Vec<_> =
        first.into_iter().chain(rest.by_ref().take(PAGE)).map(|it| workspace.view(it)).collect();
    let next = rest.next().map(|_| format!("next:{}", start + PAGE));
    Ok(
        json!({ "messages": messages, "has_more": next.is_some(), "response_metadata": { "next_cursor": next.unwrap_or_default() } }),
    )
}

/// Without a token Slack answers with its sign-in page.
async fn file(State(workspace): State<Shared>, Path(name): Path<String>, headers: HeaderMap) -> Vec<u8> {
    let workspace = workspace.lock().unwrap();
    let image =
        workspace.messages.values().filter_map(|it| it.image.as_ref()).find(|(_, url)| url.ends_with(&name));
    let is_signed_in = header(&headers, "authorization") == format!("Bearer {BOT_TOKEN}");
    image.filter(|_| is_signed_in).map_or(b"<!DOCTYPE html>".into(), |(png, _)| png.clone())
}

async fn upload(
    State(workspace): State<Shared>,
    Path(id): Path<String>,
    bytes: axum::body::Bytes,
) -> StatusCode {
    let stored = workspace.lock().unwrap().uploads.get_mut(&id).map(|it| it.1 = bytes.into());
    stored.map_or(StatusCode::NOT_FOUND, |()| StatusCode::OK)
}

async fn webhook(State(workspace): State<Shared>, Json(body): Json<Value>) -> (StatusCode, &'static str) {
    let text = body["text"].as_str().unwrap_or_default();
    match workspace.lock().unwrap().post(BOT, TASKS_CHANNEL, None, text, body["blocks"].clone()) {
        Ok(_) => (StatusCode::OK, "ok"),
        Err(error) => (StatusCode::BAD_REQUEST, error),
    }
}
