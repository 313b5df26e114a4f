//! A stand-in for Discord's REST API, version 10: one guild, with two text channels, their threads and a webhook.

mod api;
mod guild;
mod payload;
mod views;

use std::sync::{Arc, Mutex};

use anyhow::Result;

use serde_json::{Value, json};

use self::guild::{Guild, Limit};
use crate::{
    Hold, Requests,
    github::faults::Fault,
    loopback::{Listener, Server},
};

const API_PATH: &str = "/api/v10";
const GUILD: u64 = 1_100_000_000_000_000_001;
pub const TASKS_CHANNEL: u64 = 1_100_000_000_000_000_002;

pub const CONDUCTOR_CHANNEL: u64 = 1_100_000_000_000_000_003;

pub const FORUM_CHANNEL: u64 = 1_100_000_000_000_000_004;

#[derive(Clone, Copy, PartialEq)]
pub struct User {
    pub id: u64,
    pub name: &'static str,
    pub token: &'static str,
}

pub const BOT_ROLE: u64 = 1_100_000_000_000_000_021;
pub const BOT: User = User { id: 1_100_000_000_000_000_011, name: "rig", token: "discord-bot-token" };
pub const MAINTAINER: User =
    User { id: 1_100_000_000_000_000_012, name: "maintainer", token: "discord-maintainer-token" };
pub const OUTSIDER: User =
    User { id: 1_100_000_000_000_000_013, name: "outsider", token: "discord-outsider-token" };
/// It posts in the tasks channel.
const WEBHOOK: User = User { id: 1_100_000_000_000_000_014, name: "webhook", token: "discord-webhook-token" };
const USERS: [User; 3] = [BOT, MAINTAINER, OUTSIDER];

#[derive(Clone, Debug)]
pub struct ChatMessage {
    pub id: u64,
    pub author: String,
    pub content: String,
    /// The names of the users who were pinged.
    pub mentions: Vec<String>,
    pub mention_everyone: bool,
    pub has_a_file: bool,
    pub reactions: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ChatThread {
    pub name: String,
    /// The message in the tasks channel that the thread hangs from, and whose id it shares.
    pub starter: ChatMessage,
    /// Oldest first.
    pub messages: Vec<ChatMessage>,
}

pub struct Discord {
    guild: Arc<Mutex<Guild>>,
    server: Server,
}

impl Discord {
    pub(crate) async fn start() -> Result<Self> {
        let guild = Arc::<Mutex<Guild>>::default();
        Ok(Self { server: Listener::bind().await?.serve(api::router(guild.clone())), guild })
    }

    /// The API's base, with its version.
    pub fn url(&self) -> String {
        format!("{}{API_PATH}", self.server.url)
    }

    /// While an outage lasts, every request gets a 503.
    pub fn set_outage(&self, outage: bool) {
        self.guild.lock().unwrap().outage = outage;
    }

    /// As for GitHub, these four befall the bot's next matching request.
    pub fn fail(&self, requests: Requests, status: u16) {
        self.guild.lock().unwrap().faults.add(requests, 1, Fault::Fail(status));
    }

    pub fn lose_reply(&self, requests: Requests) {
        self.guild.lock().unwrap().faults.add(requests, 1, Fault::LoseReply);
    }

    pub fn hold(&self, requests: Requests) -> Hold {
        let (hold, barrier) = Hold::new();
        self.guild.lock().unwrap().faults.add(requests, 1, Fault::Hold(barrier));
        hold
    }

    pub fn hold_reply(&self, requests: Requests) -> Hold {
        let (hold, barrier) = Hold::new();
        self.guild.lock().unwrap().faults.add(requests, 1, Fault::HoldReply(barrier));
        hold
    }

    /// While this is on, lists leave out the messages that come meanwhile.
    pub fn set_stale(&self, is_stale: bool) {
        let mut guild = self.guild.lock().unwrap();
        guild.stale_after = is_stale.then(|| guild.messages.keys().next_back().copied().unwrap_or_default());
    }

    pub fn webhook_url(&self) -> String {
        format!("{}/api/webhooks/{}/{}", self.server.url, WEBHOOK.id, WEBHOOK.token)
    }

    /// The bot's next message gets a 429, and so does any that it sends before the stated time.
    pub fn limit_rate(&self) {
        self.guild.lock().unwrap().limit = Limit::Armed;
    }

    /// How many 429s there have been.
    pub fn rate_limited(&self) -> usize {
        self.guild.lock().unwrap().rate_limited
    }

    /// The switch in the Developer Portal.
    pub fn withhold_message_content(&self) {
        self.guild.lock().unwrap().withholds_content = true;
    }

    /// Takes the permission Read Message History away.
    pub fn withhold_history(&self) {
        self.guild.lock().unwrap().withholds_history = true;
    }

    /// A request of a person's. Answers with the reply's JSON.
    pub async fn call(&self, user: User, method: &str, path: &str, body: Value) -> Value {
        let request =
            crate::client().unwrap().request(method.parse().unwrap(), format!("{}/{path}", self.url()));
        let reply = request.header("authorization", user.token).json(&body).send().await.unwrap();
        reply.error_for_status().unwrap().json().await.unwrap()
    }

    /// Answers with the message's id.
    pub async fn say(&self, user: User, channel: u64, text: &str) -> u64 {
        let message = self
            .call(user, "POST", &format!("channels/{channel}/messages"), json!({ "content": text }))
            .await;
        message["id"].as_str().unwrap().parse().unwrap()
    }

    pub fn say_with_image(&self, user: User, channel: u64, text: &str, png: &[u8]) -> u64 {
        let mut guild = self.guild.lock().unwrap();
        let Ok(id) = guild.send(user, channel, &json!({ "content": text })) else {
            panic!("Discord refused {text}")
        };
        guild.messages.get_mut(&id).unwrap().image =
            Some((png.into(), format!("{}/attachments/{id}/image.png", self.server.url)));
        id
    }

    /// Of a channel or a thread, oldest first.
    pub fn messages_in(&self, channel: u64) -> Vec<ChatMessage> {
        self.guild.lock().unwrap().messages_in(channel).map(ChatMessage::from).collect()
    }

    /// The messages of the tasks channel itself, oldest first.
    pub fn messages(&self) -> Vec<ChatMessage> {
        self.messages_in(TASKS_CHANNEL)
    }

    /// Oldest first.
    pub fn threads(&self) -> Vec<ChatThread> {
        let guild = self.guild.lock().unwrap();
        let threads = guild.threads.values().map(|thread| ChatThread {
            name: thread.name.clone(),
            starter: (&guild.messages[&thread.id]).into(),
            messages: guild.messages_in(thread.id).map(ChatMessage::from).collect(),
        });
        threads.collect()
    }
}

impl From<&guild::Message> for ChatMessage {
    fn from(message: &guild::Message) -> Self {
        Self {
            id: message.id,
            author: message.author.name.to_owned(),
            content: message.content.clone(),
            mentions: message.mentions.iter().map(|user| user.name.to_owned()).collect(),
            mention_everyone: message.mention_everyone,
            has_a_file: message.uploads > 0,
            reactions: message.reactions.iter().map(|(emoji, _)| emoji.clone()).collect(),
        }
    }
}
