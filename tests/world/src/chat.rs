//! What a story does in the chat, whichever service that is. Channels, threads and messages go by numbers in both.

use serde_json::json;

use crate::{
    ChatMessage, ChatThread, Discord, MAINTAINER, Requests, Slack,
    discord::{BOT, User},
    slack,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChatService {
    #[default]
    Discord,
    Slack,
}

#[derive(Clone, Copy)]
pub enum Chat<'a> {
    Discord(&'a Discord),
    Slack(&'a Slack),
}

macro_rules! in_either {
    ($chat:expr, $it:ident => $action:expr) => {
        match $chat {
            Chat::Discord($it) => $action,
            Chat::Slack($it) => $action,
        }
    };
}

impl<'a> Chat<'a> {
    pub(crate) fn new(service: ChatService, discord: &'a Discord, slack: &'a Slack) -> Self {
        if service == ChatService::Discord { Self::Discord(discord) } else { Self::Slack(slack) }
    }

    fn either<T>(self, discord: T, slack: T) -> T {
        if let Self::Discord(_) = self { discord } else { slack }
    }

    /// As in rig's settings.
    pub fn key(self) -> &'static str {
        self.either("discord", "slack")
    }

    pub fn channel_id(self, channel: u64) -> String {
        self.either(channel.to_string(), slack::channel_id(channel))
    }

    pub fn user_id(self, user: User) -> String {
        self.either(user.id.to_string(), slack::user_id(user))
    }

    pub fn message_id(self, message: u64) -> String {
        self.either(message.to_string(), slack::ts(message))
    }

    /// These words, after a mention of rig.
    pub fn to_rig(self, words: &str) -> String {
        format!("<@{}> {words}", self.user_id(BOT))
    }

    pub fn command(self, words: &str) -> String {
        self.either(format!("/rig {words}"), self.to_rig(words))
    }

    pub fn url(self) -> String {
        in_either!(self, it => it.url())
    }

    pub fn webhook_url(self) -> String {
        in_either!(self, it => it.webhook_url())
    }

    pub async fn say(self, user: User, place: u64, text: &str) -> u64 {
        in_either!(self, it => it.say(user, place, text).await)
    }

    pub fn say_with_image(self, user: User, place: u64, text: &str, png: &[u8]) -> u64 {
        in_either!(self, it => it.say_with_image(user, place, text, png))
    }

    /// Answers with the thread, which is empty.
    pub async fn start_thread(self, user: User, channel: u64, text: &str) -> u64 {
        let first = self.say(user, channel, text).await;
        if let Self::Discord(discord) = self {
            let path = format!("channels/{channel}/messages/{first}/threads");
            discord.call(user, "POST", &path, json!({ "name": "A thread" })).await;
        }
        first
    }

    pub async fn lock_thread(self, thread: u64) {
        match self {
            Self::Discord(it) => {
                it.call(
                    MAINTAINER,
                    "PATCH",
                    &format!("channels/{thread}"),
                    json!({ "archived": true, "locked": true }),
                )
                .await;
            }
            Self::Slack(it) => it.lock_thread(thread),
        }
    }

    pub async fn delete_thread(self, thread: u64) {
        match self {
            Self::Discord(it) => {
                drop(it.call(MAINTAINER, "DELETE", &format!("channels/{thread}"), json!({})).await)
            }
            Self::Slack(it) => it.delete_thread(thread),
        }
    }

    pub fn messages_in(self, place: u64) -> Vec<ChatMessage> {
        in_either!(self, it => it.messages_in(place))
    }

    pub fn threads(self) -> Vec<ChatThread> {
        in_either!(self, it => it.threads())
    }

    pub fn set_outage(self, outage: bool) {
        in_either!(self, it => it.set_outage(outage))
    }

    pub fn limit_rate(self) {
        in_either!(self, it => it.limit_rate())
    }

    pub fn rate_limited(self) -> usize {
        in_either!(self, it => it.rate_limited())
    }

    /// rig's next message is posted, and its reply is lost.
    pub fn lose_reply_to_a_post(self) {
        match self {
            Self::Discord(it) => it.lose_reply(Requests::new("POST", "messages")),
            Self::Slack(it) => it.lose_reply_to_a_post(),
        }
    }
}
