//! Slack, as an app or through a webhook. A thread's id is its channel, a colon, and the `ts` that it hangs from.
//!
//! Socket Mode only says where to look. What people wrote is read from the Web API, so a lost event loses nothing.

mod markup;
mod news;
mod web;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use rig_lifecycle::{calls::Thread, settings::Service};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::Url;

use self::{news::News, web::Web};
use crate::{Author, Channel, Channels, Chat, Draft, Forum, Incoming, Outgoing, addressed, split::compose};
use bytes::Bytes;

/// A section takes 3,000 characters.
const MAX_UNITS: usize = 2900;
const OUT_OF_SIGHT: &[&str] = &["channel_not_found", "not_in_channel", "thread_not_found"];
const CLOSED_TO_RIG: &[&str] = &[
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
];
const BOT_SCOPES: [&str; 3] = ["chat:write", "reactions:write", "channels:history"];

pub struct Slack {
    web: Web,
    way: Way,
    own: OnceCell<Own>,
    news: News,
}

enum Way {
    App(SlackTokens, Channels),
    Webhook(SecretString),
}

pub struct SlackTokens {
    pub bot: SecretString,
    /// For Socket Mode.
    pub app: SecretString,
    /// Slack's documentation lets only a user's token read a channel's threads.
    pub user: Option<SecretString>,
}

struct Own {
    user: String,
    /// The workspace's, with its closing slash.
    url: String,
}

impl Slack {
    pub fn as_app(api: &Url, tokens: SlackTokens, channels: Channels) -> Result<Self> {
        Ok(Self {
            web: Web::new(api)?,
            way: Way::App(tokens, channels),
            own: OnceCell::new(),
            news: News::default(),
        })
    }

    pub fn by_webhook(api: &Url, url: SecretString) -> Result<Self> {
        Ok(Self { web: Web::new(api)?, way: Way::Webhook(url), own: OnceCell::new(), news: News::default() })
    }

    fn app(&self) -> Result<(&SlackTokens, &Channels)> {
        match &self.way {
            Way::App(tokens, channels) => Ok((tokens, channels)),
            Way::Webhook(_) => bail!("a webhook has no threads"),
        }
    }

    async fn own(&self) -> Result<&Own> {
        let find = async || {
            let own = self.web.call(&self.app()?.0.bot, "auth.test", &[]).await?;
            anyhow::Ok(Own { user: text(&own["user_id"]).into(), url: text(&own["url"]).into() })
        };
        self.own.get_or_try_init(find).await
    }

    async fn thread(&self, channel: &str, ts: &str) -> Result<Thread> {
        let url = format!("{}archives/{channel}/p{}", self.own().await?.url, ts.replace('.', ""));
        Ok(Thread { id: format!("{channel}:{ts}"), last_post: ts.into(), channel: channel.into(), url })
    }

    async fn replies(&self, channel: &str, ts: &str, oldest: &str) -> Result<Option<Vec<Value>>> {
        let (tokens, _) = self.app()?;
        let args = [("channel", channel), ("ts", ts), ("oldest", oldest)];
        self.web
            .messages(tokens.user.as_ref().unwrap_or(&tokens.bot), "conversations.replies", &args, web::ALL)
            .await
    }
}

#[async_trait]
impl Forum for Slack {
    fn service(&self) -> Service {
        Service::Slack
    }

    async fn read(&self, place: &str, after: Option<&str>) -> Result<Option<Vec<Incoming>>> {
        let (oldest, thread) = (after.map_or("0", Thread::first_message), place.split_once(':'));
        let found = match thread {
            Some((channel, ts)) => self.replies(channel, ts, oldest).await?,
            // The item may have begun in another service.
            None if place.starts_with(char::is_numeric) => None,
            None => {
                let (args, pages) = ([("channel", place), ("oldest", oldest)], after.map_or(1, |_| web::ALL));
                self.web.messages(&self.app()?.0.bot, "conversations.history", &args, pages).await?
            }
        };
        let Some(mut found) = found else { return Ok(None) };
        // A thread comes with its first message, and a channel with the replies that were also sent there.
        found.retain(|it| text(&it["ts"]) > oldest && thread.is_none_or(|(_, first)| it["ts"] != first));
        found.sort_by(|a, b| text(&a["ts"]).cmp(text(&b["ts"])));
        found.dedup_by(|a, b| a["ts"] == b["ts"]);
        let own = self.own().await?;
        Ok(Some(found.iter().map(|message| incoming(message, own, thread.is_some())).collect()))
    }

    async fn acknowledge(&self, place: &str, message: &str) -> Result<()> {
        let args = [("channel", channel_of(place)), ("timestamp", message), ("name", "eyes")];
        self.web.call_unless(&["already_reacted"], &self.app()?.0.bot, "reactions.add", &args).await.map(drop)
    }

    async fn download(&self, url: &str, max_bytes: usize) -> Result<Bytes> {
        self.web.download(&self.app()?.0.bot, url, max_bytes).await
    }
}

#[async_trait]
impl Chat for Slack {
    fn listens(&self) -> bool {
        matches!(self.way, Way::App(..))
    }

    fn place_of(&self, channel: Channel) -> String {
        self.app().map(|(_, ours)| ours.id_of(channel)).unwrap_or_default()
    }

    async fn check(&self) -> Result<()> {
        let (tokens, ours) = match &self.way {
            Way::App(tokens, ours) => (tokens, ours),
            Way::Webhook(url) => return self.web.check_webhook(url).await,
        };
        let granted =
            self.web.scopes(&tokens.bot).await.context("cannot sign in to Slack; check SLACK_BOT_TOKEN")?;
        let missing: Vec<_> =
            BOT_SCOPES.into_iter().filter(|scope| !granted.iter().any(|it| it == scope)).collect();
        ensure!(
            missing.is_empty(),
            "give the Slack app the scopes {}, and install it again",
            missing.join(", ")
        );
        (self.web.call(&tokens.app, "apps.connections.open", &[]).await).context(
            "cannot use Socket Mode; switch it on, and give SLACK_APP_TOKEN the scope connections:write",
        )?;
        for (key, id) in ours.named() {
            let seen = self.web.messages(&tokens.bot, "conversations.history", &[("channel", id)], 1).await?;
            seen.with_context(|| {
                format!("the app cannot see `slack.{key}_channel`; check the id, and invite the app there. A private channel needs the scope groups:history")
            })?;
        }
        let hint = "cannot read threads; set SLACK_USER_TOKEN to a user token of the app's with the scope channels:history";
        self.replies(&ours.tasks, "1000000000.000000", "0").await.map(drop).context(hint)
    }

    /// Slack takes `/rig` for one of its own commands, which do not work in threads.
    fn compose(&self, draft: &Draft) -> Vec<String> {
        let [text, action] = [draft.text, draft.action].map(|words| words.replace("`/rig ", "`@rig "));
        compose(&Draft { text: &text, action: &action, ..*draft }, MAX_UNITS, markup::from_markdown)
    }

    async fn post(&self, place: &str, Outgoing { content, nonce, .. }: &Outgoing) -> Result<Option<String>> {
        // Slack rewrites a text, but keeps a block's id. With `verbatim` it finds no mentions of its own.
        let words = json!({ "type": "mrkdwn", "text": content, "verbatim": true });
        let blocks = json!([{ "type": "section", "block_id": nonce, "text": words, "expand": true }]);
        let token = match &self.way {
            Way::App(tokens, _) => &tokens.bot,
            Way::Webhook(url) => {
                let message = json!({ "text": content, "blocks": blocks, "unfurl_links": false, "unfurl_media": false });
                return self.web.post_to_webhook(url, &message).await.map(|()| Some(nonce.to_string()));
            }
        };
        let blocks = blocks.to_string();
        let mut args = vec![("channel", channel_of(place)), ("text", content), ("blocks", &blocks)];
        args.extend([("unfurl_links", "false"), ("unfurl_media", "false")]);
        args.extend(place.split_once(':').map(|(_, ts)| ("thread_ts", ts)));
        let posted = self.web.call_unless(CLOSED_TO_RIG, token, "chat.postMessage", &args).await?;
        Ok(posted.map(|it| text(&it["ts"]).to_owned()))
    }

    /// A webhook takes no files.
    async fn post_image(&self, place: &str, name: &str, bytes: Bytes, _: &str) -> Result<()> {
        let Way::App(SlackTokens { bot, .. }, _) = &self.way else { return Ok(()) };
        let length = bytes.len().to_string();
        let slot = self
            .web
            .call(bot, "files.getUploadURLExternal", &[("filename", name), ("length", &length)])
            .await?;
        self.web.upload(text(&slot["upload_url"]), bytes).await?;
        let files = json!([{ "id": slot["file_id"] }]).to_string();
        let mut args = vec![("files", files.as_str()), ("channel_id", channel_of(place))];
        args.extend(place.split_once(':').map(|(_, ts)| ("thread_ts", ts)));
        self.web.call(bot, "files.completeUploadExternal", &args).await.map(drop)
    }

    async fn open_thread(&self, place: &str, message: &str, _: &str) -> Result<Thread> {
        let (channel, ts) = place.split_once(':').unwrap_or((place, message));
        self.thread(channel, ts).await
    }

    async fn find_thread(&self, channel: &str, message: &str) -> Result<Option<Thread>> {
        if !self.app()?.1.has_threads_in(channel) {
            return Ok(None);
        }
        // Nothing can hang from a reply.
        let found = self.replies(channel, message, "0").await?.unwrap_or_default();
        if found
            .iter()
            .any(|it| it["ts"] == message && it["thread_ts"].as_str().is_none_or(|ts| ts == message))
        {
            self.thread(channel, message).await.map(Some)
        } else {
            Ok(None)
        }
    }

    async fn newest_messages(&self) -> Result<BTreeMap<String, String>> {
        let (tokens, ours) = self.app()?;
        self.news.newest(&self.web, &tokens.bot, ours).await
    }

    fn id_at(&self, time: Timestamp) -> String {
        format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
    }

    async fn listen(&self) {
        match self.app() {
            Ok((tokens, _)) => self.news.listen(&self.web, &tokens.app).await,
            Err(_) => std::future::pending().await,
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn channel_of(place: &str) -> &str {
    place.split_once(':').map_or(place, |(channel, _)| channel)
}

fn incoming(message: &Value, own: &Own, is_in_a_thread: bool) -> Incoming {
    let (user, ts) = (text(&message["user"]), text(&message["ts"]));
    let is_typed = match message["subtype"].as_str() {
        None | Some("file_share") => true,
        Some("thread_broadcast") => is_in_a_thread,
        Some(_) => false,
    };
    let author = match user {
        _ if user == own.user => Author::Rig,
        _ if is_typed && !user.is_empty() && message["bot_id"].is_null() => {
            Author::Person { id: user.into(), name: user.into() }
        }
        _ => Author::Other,
    };
    let (content, mentions_rig) =
        addressed(&markup::to_text(text(&message["text"])), &format!("<@{}>", own.user));
    let images = message["files"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| text(&it["mimetype"]).starts_with("image/"));
    let number: u64 = ts.replace('.', "").parse().unwrap_or_default();
    Incoming {
        id: ts.into(),
        number,
        at: number.try_into().ok().and_then(|it| Timestamp::from_microsecond(it).ok()).unwrap_or_default(),
        content: if author == Author::Rig { content } else { markup::as_command(content) },
        images: images.map(|it| text(&it["url_private"]).to_owned()).collect(),
        nonce: message["blocks"][0]["block_id"].as_str().map(String::from),
        author,
        mentions_rig,
    }
}
