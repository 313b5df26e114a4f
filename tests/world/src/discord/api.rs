//! Discord's endpoints.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    API_PATH, BOT, GUILD, TASKS_CHANNEL, USERS, User, WEBHOOK,
    guild::{Guild, Refusal},
    payload::Payload,
    views,
};
use crate::{
    github::faults::Fault,
    loopback::{broken_connection, header},
};

type Shared = State<Arc<Mutex<Guild>>>;
type Answer = Result<Json<Value>, Refusal>;

pub fn router(guild: Arc<Mutex<Guild>>) -> Router {
    let api = Router::new()
        .route("/users/@me", get(current_user))
        .route("/channels/{channel}", get(channel).patch(change_thread).delete(delete_thread))
        .route("/guilds/{guild}/roles", get(roles))
        .route("/guilds/{guild}/members/{user}", get(member))
        .route("/applications/@me", get(application))
        .route("/channels/{channel}/messages/{message}/reactions/{emoji}/@me", put(react))
        .route("/channels/{channel}/messages", get(list_messages).post(create_message))
        .route("/channels/{channel}/messages/{message}", get(message).patch(edit_message))
        .route("/channels/{channel}/messages/{message}/threads", post(start_thread))
        .route("/guilds/{guild}/threads/active", get(active_threads))
        .layer(middleware::from_fn_with_state(guild.clone(), admit))
        .route("/webhooks/{id}/{token}", get(webhook).post(execute_webhook))
        .with_state(guild.clone());
    let not_found = async || (StatusCode::NOT_FOUND, Json(json!({ "code": 0, "message": "404: Not Found" })));
    let image = async move |Path(id): Path<u64>| {
        guild
            .lock()
            .unwrap()
            .messages
            .get(&id)
            .and_then(|it| it.image.clone())
            .map(|(png, _)| png)
            .ok_or(StatusCode::NOT_FOUND)
    };
    Router::new()
        .nest(API_PATH, api)
        .route("/attachments/{message}/image.png", get(image))
        .fallback(not_found)
}

async fn admit(State(guild): Shared, mut request: Request, next: Next) -> Response {
    if guild.lock().unwrap().outage {
        // Discord's edge answers in an outage, and not in JSON.
        return (StatusCode::SERVICE_UNAVAILABLE, "no healthy upstream").into_response();
    }
    let authorization = header(request.headers(), "authorization");
    let signed_in = |user: &User| {
        let token = if *user == BOT { authorization.strip_prefix("Bot ") } else { Some(authorization) };
        token == Some(user.token)
    };
    let Some(user) = USERS.into_iter().find(signed_in) else { return Refusal::Unauthorized.into_response() };
    request.extensions_mut().insert(user);
    let fault = (user == BOT)
        .then(|| guild.lock().unwrap().faults.take(request.method().as_str(), request.uri().path()));
    // A task of its own finishes the request even if the caller hangs up.
    let answer = async move {
        match fault.flatten() {
            Some(Fault::Fail(status)) => StatusCode::from_u16(status).expect("a status").into_response(),
            Some(Fault::Hold(barrier)) => {
                barrier.pass().await;
                next.run(request).await
            }
            Some(Fault::HoldReply(barrier)) => (next.run(request).await, barrier.pass().await).0,
            Some(Fault::LoseReply) => (next.run(request).await, broken_connection()).1,
            Some(Fault::Limit { .. } | Fault::Ignore(_)) | None => next.run(request).await,
        }
    };
    tokio::spawn(answer).await.expect("no handler panics")
}

async fn current_user(Extension(user): Extension<User>) -> Json<Value> {
    let mut view = views::user(&user);
    view["mfa_enabled"] = json!(false);
    Json(view)
}

async fn channel(State(guild): Shared, Path(id): Path<u64>) -> Answer {
    let guild = guild.lock().unwrap();
    Ok(Json(views::channel(&guild, guild.channel(id)?)))
}

/// The guild has the role that everyone has, whose id is its own, and the one that Discord made for the bot.
async fn roles(State(guild): Shared) -> Json<Value> {
    // Add Reactions, View Channel, Send Messages, Create Public Threads and Send Messages in Threads.
    let usual: u64 = 1 << 6 | 1 << 10 | 1 << 11 | 1 << 35 | 1 << 38;
    let history = if guild.lock().unwrap().withholds_history { 0 } else { 1 << 16 };
    Json(json!([{
        "id": GUILD.to_string(), "name": "@everyone", "permissions": (usual | history).to_string(), "position": 0, "color": 0,
        "colors": { "primary_color": 0, "secondary_color": null, "tertiary_color": null },
        "hoist": false, "managed": false, "mentionable": false, "flags": 0,
    }, {
        "id": super::BOT_ROLE.to_string(), "name": BOT.name, "permissions": "0", "position": 1, "color": 0,
        "colors": { "primary_color": 0, "secondary_color": null, "tertiary_color": null },
        "hoist": false, "managed": true, "mentionable": false, "flags": 0, "tags": { "bot_id": BOT.id.to_string() },
    }]))
}

async fn member(Path((_, id)): Path<(u64, u64)>) -> Answer {
    let user = USERS.iter().find(|user| user.id == id).ok_or(Refusal::UnknownMember)?;
    let joined_at = "2024-01-01T00:00:00.000000+00:00";
    Ok(Json(
        json!({ "user": views::user(user), "roles": [], "joined_at": joined_at, "deaf": false, "mute": false, "flags": 0 }),
    ))
}

async fn application(State(guild): Shared) -> Json<Value> {
    const MESSAGE_CONTENT_LIMITED: u64 = 1 << 19;
    let flags = if guild.lock().unwrap().withholds_content { 0 } else { MESSAGE_CONTENT_LIMITED };
    Json(json!({
        "id": BOT.id.to_string(), "name": BOT.name, "icon": null, "description": "", "bot_public": false,
        "bot_require_code_grant": false, "verify_key": "0".repeat(64), "team": null, "flags": flags,
    }))
}

async fn change_thread(State(guild): Shared, Path(id): Path<u64>, Payload(body): Payload) -> Answer {
    let mut guild = guild.lock().unwrap();
    let thread = guild.threads.get_mut(&id).ok_or(Refusal::UnknownChannel)?;
    thread.archived = body["archived"].as_bool().unwrap_or(thread.archived);
    thread.locked = body["locked"].as_bool().unwrap_or(thread.locked);
    Ok(Json(views::channel(&guild, id)))
}

async fn delete_thread(State(guild): Shared, Path(id): Path<u64>) -> Answer {
    let mut guild = guild.lock().unwrap();
    let view = views::channel(&guild, id);
    guild.threads.remove(&id).ok_or(Refusal::UnknownChannel)?;
    Ok(Json(view))
}

async fn react(
    State(guild): Shared,
    Extension(user): Extension<User>,
    Path((channel, id, emoji)): Path<(u64, u64, String)>,
) -> Result<StatusCode, Refusal> {
    guild.lock().unwrap().react(user, channel, id, emoji).map(|()| StatusCode::NO_CONTENT)
}

async fn webhook(Path((id, token)): Path<(u64, String)>) -> Answer {
    let view = json!({ "id": id.to_string(), "type": 1, "name": WEBHOOK.name, "channel_id": TASKS_CHANNEL.to_string() });
    (id == WEBHOOK.id && token == WEBHOOK.token).then_some(Json(view)).ok_or(Refusal::UnknownWebhook)
}

#[derive(Deserialize)]
struct Execution {
    #[serde(default)]
    wait: bool,
}

async fn execute_webhook(
    State(guild): Shared,
    path: Path<(u64, String)>,
    Query(Execution { wait }): Query<Execution>,
    Payload(mut body): Payload,
) -> Result<Response, Refusal> {
    webhook(path).await.map(drop)?;
    body["nonce"].take();
    let mut guild = guild.lock().unwrap();
    let id = guild.send(WEBHOOK, TASKS_CHANNEL, &body)?;
    Ok(if wait {
        Json(views::message(&guild, &guild.messages[&id])).into_response()
    } else {
        StatusCode::NO_CONTENT.into_response()
    })
}

#[derive(Deserialize)]
struct Window {
    after: Option<u64>,
    before: Option<u64>,
    limit: Option<usize>,
}

async fn list_messages(
    State(guild): Shared,
    Path(channel): Path<u64>,
    Query(window): Query<Window>,
) -> Answer {
    let limit = window.limit.unwrap_or(50);
    if !(1..=100).contains(&limit) {
        return Err(Refusal::Invalid { field: "limit", why: "Must be between 1 and 100." });
    }
    let guild = guild.lock().unwrap();
    let all = guild.messages_in(guild.channel(channel)?).filter(|message| {
        !guild.withholds_history && guild.stale_after.is_none_or(|last| message.id <= last)
    });
    // `after` picks the messages nearest to it, yet the page is newest first like any other.
    let mut page: Vec<_> = match window.after {
        Some(after) => all.filter(|message| message.id > after).take(limit).collect(),
        None => {
            all.rev().filter(|message| message.id < window.before.unwrap_or(u64::MAX)).take(limit).collect()
        }
    };
    page.sort_by_key(|message| std::cmp::Reverse(message.id));
    Ok(Json(page.into_iter().map(|message| views::message(&guild, message)).collect()))
}

async fn create_message(
    State(guild): Shared,
    Extension(user): Extension<User>,
    Path(channel): Path<u64>,
    Payload(body): Payload,
) -> Answer {
    let mut guild = guild.lock().unwrap();
    if user == BOT {
        guild.check_rate()?;
    }
    let id = guild.send(user, channel, &body)?;
    let mut view = views::message(&guild, &guild.messages[&id]);
    // Only the sender sees the nonce, and only now: it cannot be used to find a message later.
    if let Some(nonce) = body.get("nonce") {
        view["nonce"] = nonce.clone();
    }
    Ok(Json(view))
}

async fn message(State(guild): Shared, Path((channel, id)): Path<(u64, u64)>) -> Answer {
    let guild = guild.lock().unwrap();
    Ok(Json(views::message(&guild, guild.message(channel, id)?)))
}

async fn edit_message(
    State(guild): Shared,
    Extension(user): Extension<User>,
    Path((channel, id)): Path<(u64, u64)>,
    Payload(body): Payload,
) -> Answer {
    let mut guild = guild.lock().unwrap();
    guild.edit(user, channel, id, &body)?;
    Ok(Json(views::message(&guild, &guild.messages[&id])))
}

async fn start_thread(
    State(guild): Shared,
    Extension(user): Extension<User>,
    Path((channel, id)): Path<(u64, u64)>,
    Payload(body): Payload,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let mut guild = guild.lock().unwrap();
    guild.start_thread(user, channel, id, &body)?;
    Ok((StatusCode::CREATED, Json(views::channel(&guild, id))))
}

async fn active_threads(State(guild): Shared, Path(id): Path<u64>) -> Answer {
    if id != GUILD {
        return Err(Refusal::UnknownGuild);
    }
    let guild = guild.lock().unwrap();
    let threads: Vec<_> = guild
        .threads
        .values()
        .rev()
        .filter(|it| !it.archived)
        .map(|it| views::channel(&guild, it.id))
        .collect();
    Ok(Json(json!({ "threads": threads, "members": [] })))
}
