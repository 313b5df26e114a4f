//! The chat: one thread for each item, and a channel for the fleet.

mod discord;
mod slack;
mod split;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
pub use rig_lifecycle::facts::{Author, Incoming};
use rig_lifecycle::{calls::Thread, settings::Service};
use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
pub use discord::Discord;
use jiff::Timestamp;
pub use slack::{Slack, SlackTokens};

/// Somewhere that people write to an item's agent. A `place` is the id of a channel, a thread or a Linear issue.
#[async_trait]
pub trait Forum: Send + Sync {
    fn service(&self) -> Service;

    /// Oldest first: those after `after`, or else the newest. `None` if the place is deleted, or hidden from rig.
    async fn read(&self, place: &str, after: Option<&str>) -> Result<Option<Vec<Incoming>>>;

    async fn acknowledge(&self, place: &str, message: &str) -> Result<()>;

    /// Fetches one of an [`Incoming`]'s images.
    async fn download(&self, url: &str, max_bytes: usize) -> Result<Bytes>;
}

/// All that rig asks of a chat service.
#[async_trait]
pub trait Chat: Forum {
    /// Without this there are no threads, and nothing to read.
    fn listens(&self) -> bool;
    fn place_of(&self, channel: Channel) -> String;
    /// Fails, with the cure, if rig cannot use the chat as it is set up.
    async fn check(&self) -> Result<()>;

    /// The messages that say it, each short enough to post.
    fn compose(&self, draft: &Draft) -> Vec<String>;
    /// Answers with the message's id, or with `None` if the place is deleted, or closed to rig.
    async fn post(&self, place: &str, message: &Outgoing) -> Result<Option<String>>;

    /// Posts an image as a message of its own.
    async fn post_image(&self, place: &str, name: &str, bytes: Bytes, nonce: &str) -> Result<()>;

    /// The thread that a message is in, or else one under it. It may be asked twice.
    async fn open_thread(&self, place: &str, message: &str, name: &str) -> Result<Thread>;

    /// By the message that it hangs from. `None` unless it is in one of rig's channels, and can be written in.
    async fn find_thread(&self, channel: &str, message: &str) -> Result<Option<Thread>>;

    /// The newest message of each channel that takes requests, and of each live thread.
    async fn newest_messages(&self) -> Result<BTreeMap<String, String>>;

    /// An id that those of all later messages come after.
    fn id_at(&self, time: Timestamp) -> String;

    /// Keeps up the connection by which the service tells of messages, if it has one. Never returns.
    async fn listen(&self) {
        std::future::pending().await
    }
}

pub struct Channels {
    pub tasks: String,
    pub conductor: Option<String>,
    /// Where the team's pipeline makes its threads, if not in the tasks channel.
    pub review: Option<String>,
}

impl Channels {
    fn id_of(&self, channel: Channel) -> String {
        self.conductor.clone().filter(|_| matches!(channel, Channel::Conductor)).unwrap_or(self.tasks.clone())
    }

    /// Each with the start of its key in the settings.
    fn named(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let all = [
            ("tasks", Some(&self.tasks)),
            ("conductor", self.conductor.as_ref()),
            ("review", self.review.as_ref()),
        ];
        all.into_iter().filter_map(|(key, id)| Some((key, id?)))
    }

    fn has_threads_in(&self, channel: &str) -> bool {
        self.tasks == channel || self.review.as_deref() == Some(channel)
    }
}

#[derive(Clone, Copy)]
pub enum Channel {
    Tasks,
    Conductor,
}

/// What to say, before it is split into messages.
#[derive(Default)]
pub struct Draft<'a> {
    pub speaker: Option<&'a str>,
    pub text: &'a str,
    /// Someone else's words, of any length.
    pub quote: &'a str,
    pub action: &'a str,
    /// The user whose answer is needed.
    pub needs: Option<&'a str>,
}

pub struct Outgoing<'a> {
    pub content: &'a str,
    /// For some minutes, the service may answer a repeat of this with the first message.
    pub nonce: &'a str,
    /// The only user who may be pinged.
    pub pings: Option<&'a str>,
}

/// An [`Incoming`]'s content, and whether it has this mention.
fn addressed(text: &str, mention: &str) -> (String, bool) {
    let content =
        match text.trim().strip_prefix(mention).map(|rest| rest.trim_start_matches([':', ',']).trim()) {
            Some(rest) if rest.is_empty() || rest.to_lowercase().starts_with("/rig") => rest.to_owned(),
            Some(rest) => format!("/rig {rest}"),
            None => text.trim().to_owned(),
        };
    (content.replace(mention, "rig"), text.contains(mention))
}

/// A file's address may be signed, so it stays out of errors.
pub async fn download(request: reqwest::RequestBuilder, max_bytes: usize) -> Result<Bytes> {
    let reply = request
        .timeout(std::time::Duration::from_secs(30))
        .send()
        .await
        .and_then(reqwest::Response::error_for_status);
    let body = Limited::new(reqwest::Body::from(reply.map_err(reqwest::Error::without_url)?), max_bytes)
        .collect()
        .await;
    Ok(body.map_err(|_| anyhow::anyhow!("it broke off, or has over {max_bytes} bytes"))?.to_bytes())
}
