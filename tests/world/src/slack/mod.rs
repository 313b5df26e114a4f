//! A stand-in for Slack's Web API and Socket Mode: one workspace with two channels, one app and a webhook.

mod api;
mod socket;
mod workspace;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use self::workspace::{Limit, Workspace};
use crate::{
    CONDUCTOR_CHANNEL, ChatMessage, ChatThread, TASKS_CHANNEL,
    discord::{BOT, User},
    loopback::{self, Listener, Server},
};

const BOT_TOKEN: &str = "xoxb-dummy-token-of-the-bot";
const APP_TOKEN: &str = "xapp-dummy-token-of-the-app";
const READER_TOKEN: &str = "xoxp-dummy-token-for-threads";
const WEBHOOK_PATH: &str = "/services/T1/B1/dummy-secret";
pub(crate) const RIG_TOKENS: [(&str, &str); 3] =
    [("SLACK_BOT_TOKEN", BOT_TOKEN), ("SLACK_APP_TOKEN", APP_TOKEN), ("SLACK_USER_TOKEN", READER_TOKEN)];

type Shared = Arc<Mutex<Workspace>>;

pub struct Slack {
    workspace: Shared,
    server: Server,
    _sockets: AbortOnDropHandle<()>,
}

pub(crate) fn channel_id(channel: u64) -> String {
    format!("C{:010}", channel % 100)
}

pub(crate) fn user_id(user: User) -> String {
    format!("U{:010}", user.id % 100)
}

pub(crate) fn ts(microseconds: u64) -> String {
    format!("{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000)
}

impl Slack {
    pub(crate) async fn start() -> Result<Self> {
        let workspace = Shared::default();
        let sockets = socket::serve(workspace.clone()).await?;
        Ok(Self {
            server: Listener::bind().await?.serve(api::router(workspace.clone())),
            workspace,
            _sockets: sockets,
        })
    }

    fn workspace(&self) -> std::sync::MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap()
    }

    pub fn url(&self) -> String {
        format!("{}/api", self.server.url)
    }

    pub fn webhook_url(&self) -> String {
        format!("{}{WEBHOOK_PATH}", self.server.url)
    }

    /// Types it as Slack's own client would send it. `place` is a channel, or the first message of a thread.
    pub async fn say(&self, user: User, place: u64, text: &str) -> u64 {
        assert!(
            !text.starts_with('/'),
            "Slack's client takes that for a command of its own, and does not send it"
        );
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mention = user_id(BOT);
        let mut form =
            vec![("text", escaped.replace(&format!("&lt;@{mention}&gt;"), &format!("<@{mention}>")))];
        match self.workspace().messages.get(&place) {
            Some(first) => form.extend([("channel", channel_id(first.channel)), ("thread_ts", ts(place))]),
            None => form.push(("channel", channel_id(place))),
        }
        let request = loopback::client().unwrap().post(format!("{}/chat.postMessage", self.url()));
        let answer: Value =
            request.bearer_auth(user.token).form(&form).send().await.unwrap().json().await.unwrap();
        workspace::read_ts(answer["ts"].as_str().unwrap_or_else(|| panic!("{answer}"))).unwrap()
    }

    pub fn say_with_image(&self, user: User, place: u64, text: &str, png: &[u8]) -> u64 {
        let mut workspace = self.workspace();
        workspace.upload =
            Some((png.into(), format!("{}/files-pri/{}", self.server.url, uuid::Uuid::new_v4())));
        let (channel, thread) =
            workspace.messages.get(&place).map_or((place, None), |first| (first.channel, Some(place)));
        workspace.post(user, channel, thread, text, Value::Null).unwrap()
    }

    /// Oldest first. A thread's are without the one that it hangs from.
    pub fn messages_in(&self, place: u64) -> Vec<ChatMessage> {
        let is_a_channel = [TASKS_CHANNEL, CONDUCTOR_CHANNEL].contains(&place);
        let is_there = |it: &&workspace::Message| {
            it.thread.map_or(it.channel == place, |first| !is_a_channel && first == place)
        };
        self.workspace().messages.values().filter(is_there).map(ChatMessage::from).collect()
    }

    /// Those that have a reply, oldest first.
    pub fn threads(&self) -> Vec<ChatThread> {
        let thread = |starter: ChatMessage| ChatThread {
            name: String::new(),
            messages: self.messages_in(starter.id),
            starter,
        };
        self.messages_in(TASKS_CHANNEL).into_iter().map(thread).filter(|it| !it.messages.is_empty()).collect()
    }

    pub fn lock_thread(&self, thread: u64) {
        self.workspace().locked.push(thread);
    }

    pub fn delete_thread(&self, thread: u64) {
        self.workspace().messages.retain(|id, message| *id != thread && message.thread != Some(thread));
    }

    /// While it lasts every request gets a 503. Its start ends the sockets, and what they had yet to send is lost.
    pub fn set_outage(&self, outage: bool) {
        let mut workspace = self.workspace();
        workspace.outage = outage;
        workspace.sockets.retain(|_| !outage);
    }

    /// The app's next message gets a 429, and so does any that it sends before the stated time.
    pub fn limit_rate(&self) {
        self.workspace().limit = Limit::Armed;
    }

    pub fn rate_limited(&self) -> usize {
        self.workspace().rate_limited
    }

    pub fn lose_reply_to_a_post(&self) {
        self.workspace().loses_a_reply = true;
    }

    /// From now on each event comes twice, as after a late acknowledgement.
    pub fn repeat_events(&self) {
        self.workspace().repeats_events = true;
    }

    /// Tells the app to connect anew, as Slack does every few hours.
    pub fn refresh_sockets(&self) {
        let notice = serde_json::json!({ "type": "disconnect", "reason": "refresh_requested" });
        self.workspace().sockets.drain(..).for_each(|socket| drop(socket.send(notice.clone())));
    }

    /// How many connections there have been, and how many events wait for their acknowledgement.
    pub fn socket_counts(&self) -> (usize, usize) {
        let workspace = self.workspace();
        (workspace.connections, workspace.unacknowledged.len())
    }

    pub(crate) fn violations(&self) -> Vec<String> {
        self.workspace().violations.clone()
    }
}
