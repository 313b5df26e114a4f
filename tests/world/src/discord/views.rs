//! Discord's JSON for each thing in the guild, and for its refusals.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    BOT, GUILD, TASKS_CHANNEL, User, WEBHOOK,
    guild::{Guild, Message, Refusal},
};

const TEXT_CHANNEL: u8 = 0;
const PUBLIC_THREAD: u8 = 11;
const FORUM: u8 = 15;
const PLAIN_MESSAGE: u8 = 0;
const REPLY: u8 = 19;
const HAS_THREAD: u64 = 1 << 5;

pub fn user(user: &User) -> Value {
    let mut view = json!({
        "id": user.id.to_string(),
        "username": user.name,
        "global_name": null,
        "discriminator": "0",
        "avatar": null,
        "public_flags": 0,
    });
    if [BOT, WEBHOOK].contains(user) {
        view["bot"] = json!(true);
    }
    view
}

pub fn channel(guild: &Guild, id: u64) -> Value {
    let mut view = json!({
        "id": id.to_string(),
        "guild_id": GUILD.to_string(),
        "type": if id == super::FORUM_CHANNEL { FORUM } else { TEXT_CHANNEL },
        "name": if id == TASKS_CHANNEL { "tasks" } else { "conductor" },
        "flags": 0,
        "parent_id": null,
        "rate_limit_per_user": 0,
        "last_message_id": guild.messages_in(id).next_back().map(|message| message.id.to_string()),
    });
    if let Some(thread) = guild.threads.get(&id) {
        view["type"] = json!(PUBLIC_THREAD);
        view["name"] = json!(thread.name);
        view["parent_id"] = json!(thread.parent.to_string());
        view["owner_id"] = json!(thread.owner.id.to_string());
        view["message_count"] = json!(guild.messages_in(id).count());
        view["thread_metadata"] = json!({
            "archived": thread.archived,
            "locked": thread.locked,
            "auto_archive_duration": thread.auto_archive_minutes,
            "archive_timestamp": time(thread.started),
            "create_timestamp": time(thread.started),
        });
    }
    view
}

pub fn message(guild: &Guild, message: &Message) -> Value {
    let mut view = json!({
        "id": message.id.to_string(),
        "channel_id": message.channel.to_string(),
        "type": PLAIN_MESSAGE,
        "author": user(&message.author),
        "content": message.content,
        "embeds": message.embeds,
        "attachments": [],
        "components": [],
        "flags": message.flags,
        "mentions": message.mentions.iter().map(user).collect::<Vec<_>>(),
        "mention_roles": [],
        "mention_everyone": message.mention_everyone,
        "pinned": false,
        "tts": false,
        "timestamp": time(message.sent),
        "edited_timestamp": message.edited.map(time),
    });
    if guild.withholds_content && message.author != BOT && !message.mentions.contains(&BOT) {
        view["content"] = json!("");
    }
    if let Some((png, url)) = &message.image {
        view["attachments"] = json!([{ "id": view["id"], "filename": "image.png", "content_type": "image/png", "size": png.len(), "url": url, "proxy_url": url }]);
    }
    if message.author == WEBHOOK {
        view["webhook_id"] = json!(WEBHOOK.id.to_string());
    }
    let reaction = |(emoji, user): &(String, u64)| {
        json!({
            "emoji": { "id": null, "name": emoji }, "count": 1, "count_details": { "burst": 0, "normal": 1 },
            "me": *user == BOT.id, "me_burst": false, "burst_colors": [],
        })
    };
    if !message.reactions.is_empty() {
        view["reactions"] = message.reactions.iter().map(reaction).collect();
    }
    if guild.threads.contains_key(&message.id) {
        view["thread"] = channel(guild, message.id);
        view["flags"] = json!(message.flags | HAS_THREAD);
    }
    if let Some(earlier) = message.reply_to {
        view["type"] = json!(REPLY);
        view["message_reference"] = json!({
            "type": 0,
            "message_id": earlier.to_string(),
            "channel_id": message.channel.to_string(),
            "guild_id": GUILD.to_string(),
        });
    }
    view
}

fn time(at: Timestamp) -> String {
    format!("{at:.6}").replace('Z', "+00:00")
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code, message) = match self {
            Self::TooFast(wait) => return too_fast(wait.as_secs_f64()),
            Self::UnknownMember => (StatusCode::NOT_FOUND, 10007, "Unknown Member"),
            Self::UnknownWebhook => (StatusCode::NOT_FOUND, 10015, "Unknown Webhook"),
            Self::Archived => (StatusCode::BAD_REQUEST, 50083, "Thread is archived"),
            Self::Locked => (StatusCode::FORBIDDEN, 160005, "Thread is locked"),
            Self::Unauthorized => (StatusCode::UNAUTHORIZED, 0, "401: Unauthorized"),
            Self::UnknownChannel => (StatusCode::NOT_FOUND, 10003, "Unknown Channel"),
            Self::UnknownGuild => (StatusCode::NOT_FOUND, 10004, "Unknown Guild"),
            Self::UnknownMessage => (StatusCode::NOT_FOUND, 10008, "Unknown Message"),
            Self::NotTheAuthor => {
                (StatusCode::FORBIDDEN, 50005, "Cannot edit a message authored by another user")
            }
            Self::EmptyMessage => (StatusCode::BAD_REQUEST, 50006, "Cannot send an empty message"),
            Self::WrongChannelType => {
                (StatusCode::BAD_REQUEST, 50024, "Cannot execute action on this channel type")
            }
            Self::Invalid { .. } => (StatusCode::BAD_REQUEST, 50035, "Invalid Form Body"),
            Self::InvalidJson => (StatusCode::BAD_REQUEST, 50109, "The request body contains invalid JSON."),
            Self::ThreadExists => {
                (StatusCode::BAD_REQUEST, 160004, "A thread has already been created for this message")
            }
        };
        let mut body = json!({ "code": code, "message": message });
        if let Self::Invalid { field, why } = self {
            body["errors"] =
                json!({ field: { "_errors": [{ "code": "BASE_TYPE_INVALID", "message": why }] } });
        }
        (status, Json(body)).into_response()
    }
}

fn too_fast(seconds: f64) -> Response {
    let headers = [
        ("retry-after", seconds.ceil().to_string()),
        ("x-ratelimit-scope", "user".into()),
        ("x-ratelimit-bucket", "messages".into()),
        ("x-ratelimit-limit", "5".into()),
        ("x-ratelimit-remaining", "0".into()),
        ("x-ratelimit-reset-after", format!("{:.3}", seconds + 0.001)),
    ];
    let body = json!({ "message": "You are being rate limited.", "retry_after": seconds, "global": false });
    (StatusCode::TOO_MANY_REQUESTS, headers, Json(body)).into_response()
}
