//! The workspace's messages, and Slack's rules for them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::{channel_id, ts, user_id};
use crate::{
    ChatMessage,
    discord::{BOT, MAINTAINER, OUTSIDER, User},
};

const MAX_SECTION: usize = 3000;

#[derive(Default)]
pub struct Workspace {
    /// By `ts`, in microseconds.
    pub messages: BTreeMap<u64, Message>,
    pub locked: Vec<u64>,
    pub outage: bool,
    pub limit: Limit,
    pub rate_limited: usize,
    pub loses_a_reply: bool,
    pub repeats_events: bool,
    pub violations: Vec<String>,
    pub socket_url: String,
    /// Each opens one connection.
    /// By the id of each file that has been announced: its length, and its bytes once they have come.
    pub uploads: BTreeMap<String, (usize, Vec<u8>)>,
    pub tickets: BTreeSet<String>,
    pub sockets: Vec<UnboundedSender<Value>>,
    pub connections: usize,
    pub unacknowledged: BTreeSet<String>,
    /// The PNG that goes with the next message, and its address.
    pub upload: Option<(Vec<u8>, String)>,
    newest: u64,
}

#[derive(Default)]
pub enum Limit {
    #[default]
    None,
    Armed,
    Until(Instant),
}

pub struct Message {
    pub id: u64,
    pub channel: u64,
    pub thread: Option<u64>,
    pub author: User,
    pub text: String,
    pub blocks: Value,
    pub reactions: BTreeSet<String>,
    pub image: Option<(Vec<u8>, String)>,
}

pub fn read_ts(ts: &str) -> Option<u64> {
    let (seconds, fraction) = ts.split_once('.').unwrap_or((ts, "000000"));
    Some(
        seconds.parse::<u64>().ok()?.checked_mul(1_000_000)?
            + fraction.parse::<u64>().ok().filter(|_| fraction.len() == 6)?,
    )
}

impl Workspace {
    pub fn post(
        &mut self,
        author: User,
        channel: u64,
        thread: Option<u64>,
        text: &str,
        blocks: Value,
    ) -> Result<u64, &'static str> {
        let is_sound = |block: &Value| {
            let words = block["text"]["text"].as_str().unwrap_or_default();
            block["type"] == "section"
                && (1..=MAX_SECTION).contains(&words.chars().count())
                && block["block_id"].as_str().is_none_or(|id| id.len() <= 255)
        };
        if !blocks.is_null() && !blocks.as_array().is_some_and(|all| all.iter().all(is_sound)) {
            return Err("invalid_blocks");
        } else if text.is_empty() && blocks.is_null() {
            return Err("no_text");
        } else if thread.is_some_and(|first| self.locked.contains(&first)) {
            return Err("restricted_action_thread_locked");
        }
        // A reply to what is not there lands in the channel.
        let thread =
            thread.and_then(|first| self.messages.get(&first)).map(|first| first.thread.unwrap_or(first.id));
        self.newest = (Timestamp::now().as_microsecond() as u64).max(self.newest + 1);
        let message = Message {
            id: self.newest,
            channel,
            thread,
            author,
            text: text.into(),
            blocks,
            reactions: BTreeSet::new(),
            image: self.upload.take(),
        };
        self.announce(&message);
        self.messages.insert(message.id, message);
        Ok(self.newest)
    }

    /// An event goes to one connection only, and with none it is lost.
    fn announce(&mut self, message: &Message) {
        let mut event = self.view(message);
        event["channel"] = channel_id(message.channel).into();
        self.sockets.retain(|socket| !socket.is_closed());
        let Some(socket) = self.sockets.last() else { return };
        for attempt in 0..=usize::from(self.repeats_events) {
            let id = uuid::Uuid::new_v4().to_string();
            let payload =
                json!({ "type": "event_callback", "event_id": format!("Ev{}", message.id), "event": event });
            socket.send(json!({ "type": "events_api", "envelope_id": id, "retry_attempt": attempt, "payload": payload })).ok();
            self.unacknowledged.insert(id);
        }
    }

    pub fn view(&self, message: &Message) -> Value {
        let mut view = json!({ "type": "message", "user": user_id(message.author), "ts": ts(message.id), "text": message.text });
        if message.author == BOT {
            // Slack keeps the blocks as they were sent, but not the text beside them.
            (view["bot_id"], view["blocks"]) = (json!("B0000000001"), message.blocks.clone());
            view["text"] = message.text.replace('\n', " ").into();
        }
        if let Some((_, url)) = &message.image {
            (view["subtype"], view["files"]) =
                (json!("file_share"), json!([{ "id": "F1", "mimetype": "image/png", "url_private": url }]));
        }
        let last_reply = self.messages.values().rfind(|it| it.thread == Some(message.id));
        if let Some(first) = message.thread.or(last_reply.map(|_| message.id)) {
            view["thread_ts"] = ts(first).into();
        }
        if let Some(reply) = last_reply {
            view["latest_reply"] = ts(reply.id).into();
        }
        view
    }
}

impl From<&Message> for ChatMessage {
    fn from(message: &Message) -> Self {
        let words = &message.blocks[0]["text"];
        let content = words["text"].as_str().unwrap_or(&message.text).to_owned();
        let pings = |user: &User| content.contains(&format!("<@{}>", user_id(*user)));
        let by_name = words["verbatim"] == false
            && ["@everyone", "@channel", "@here"].iter().any(|it| content.contains(it));
        Self {
            id: message.id,
            author: message.author.name.into(),
            has_a_file: message.image.is_some(),
            mentions: [BOT, MAINTAINER, OUTSIDER]
                .into_iter()
                .filter(pings)
                .map(|user| user.name.into())
                .collect(),
            mention_everyone: by_name || content.contains("<!"),
            reactions: message
                .reactions
                .iter()
                .map(|name| if name == "eyes" { "👀".into() } else { name.clone() })
                .collect(),
            content,
        }
    }
}
