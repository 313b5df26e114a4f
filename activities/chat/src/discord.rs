//! Discord, as a bot or through a webhook. Only REST is used, so a crash loop costs no gateway sessions.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use rig_lifecycle::{calls::Thread, settings::Service};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::sync::OnceCell;
use twilight_http::{
    Client, api_error::ApiError, error::ErrorType, request::channel::reaction::RequestReactionType,
};
use twilight_model::{
    channel::{Channel as DiscordChannel, Message, message::MessageType, thread::AutoArchiveDuration},
    guild::Permissions,
    id::{
        Id,
        marker::{ChannelMarker, GuildMarker, RoleMarker, UserMarker, WebhookMarker},
    },
    oauth::ApplicationFlags,
};
use twilight_util::permission_calculator::PermissionCalculator;
use url::Url;

use crate::{Author, Channel, Channels, Chat, Draft, Forum, Incoming, Outgoing, addressed, split::compose};
use bytes::Bytes;
use twilight_model::channel::ChannelType;
use twilight_model::http::attachment::Attachment;

/// Discord takes 2,000 characters, and does not say how it counts them.
const MAX_UTF16_UNITS: usize = 2000;
/// An id has the milliseconds since this, above its lowest 22 bits.
const ID_EPOCH_MS: i64 = 1_420_070_400_000;
const PAGE: u16 = 100;
const MAX_PAGES: usize = 10;
/// twilight waits out rate limits without end.
const TIMEOUT: Duration = Duration::from_secs(30);
const SUPPRESS_EMBEDS: u32 = 1 << 2;

const UNKNOWN_CHANNEL: u64 = 10_003;
const MISSING_ACCESS: u64 = 50_001;
const MISSING_PERMISSIONS: u64 = 50_013;
const THREAD_EXISTS: u64 = 160_004;
const THREAD_LOCKED: u64 = 160_005;

const OUT_OF_SIGHT: [u64; 2] = [UNKNOWN_CHANNEL, MISSING_ACCESS];

/// Without Read Message History, Discord shows an empty thread and no error.
const NEEDED_FOR_THREADS: [(Permissions, &str); 5] = [
    (Permissions::SEND_MESSAGES, "Send Messages"),
    (Permissions::READ_MESSAGE_HISTORY, "Read Message History"),
    (Permissions::ADD_REACTIONS, "Add Reactions"),
    (Permissions::CREATE_PUBLIC_THREADS, "Create Public Threads"),
    (Permissions::SEND_MESSAGES_IN_THREADS, "Send Messages in Threads"),
];

pub struct Discord {
    http: Client,
    way: Way,
    own: OnceCell<Bot>,
}

#[derive(Clone, Copy)]
struct Bot {
    user: Id<UserMarker>,
    guild: Id<GuildMarker>,
    /// Discord makes a role with the bot's name, and offers it beside the bot to whoever types that name.
    role: Option<Id<RoleMarker>>,
}

enum Way {
    Bot(Channels),
    Webhook { id: Id<WebhookMarker>, token: SecretString },
}

impl Discord {
    pub fn as_bot(api: &Url, token: &SecretString, channels: Channels) -> Self {
        let http = client(api).token(token.expose_secret().to_owned()).build();
        Self { http, way: Way::Bot(channels), own: OnceCell::new() }
    }

    pub fn by_webhook(url: &SecretString) -> Result<Self> {
        let read = || {
            let url = Url::parse(url.expose_secret()).ok()?;
            let (id, token) = url.path().split_once("/webhooks/")?.1.trim_end_matches('/').split_once('/')?;
            let way = Way::Webhook { id: id.parse().ok()?, token: token.into() };
            Some(Self { http: client(&url).build(), way, own: OnceCell::new() })
        };
        read().context("that is not a Discord webhook's URL; copy it from the channel's Integrations")
    }

    fn channels(&self) -> Result<&Channels> {
        match &self.way {
            Way::Bot(channels) => Ok(channels),
            Way::Webhook { .. } => Err(anyhow!("a webhook has no threads")),
        }
    }

    async fn own(&self) -> Result<Bot> {
        let find = async || {
            let user = ask(self.http.current_user()).await?.model().await?;
            let tasks = ask(self.http.channel(self.channels()?.tasks.parse()?)).await?.model().await?;
            let guild = tasks.guild_id.context("the tasks channel is not in a server")?;
            let roles = ask(self.http.roles(guild)).await?.models().await?;
            let role =
                roles.iter().find(|role| role.tags.as_ref().is_some_and(|it| it.bot_id == Some(user.id)));
            anyhow::Ok(Bot { user: user.id, guild, role: role.map(|it| it.id) })
        };
        self.own.get_or_try_init(find).await.copied()
    }

    async fn permissions_in(&self, channel: &DiscordChannel) -> Result<Permissions> {
        let Bot { user: bot, guild, .. } = self.own().await?;
        let held = ask(self.http.guild_member(guild, bot)).await?.model().await?.roles;
        let roles = ask(self.http.roles(guild)).await?.models().await?;
        let everyones = roles
            .iter()
            .find(|role| role.id == guild.cast())
            .map_or(Permissions::empty(), |role| role.permissions);
        let own: Vec<_> = roles
            .iter()
            .filter(|role| held.contains(&role.id))
            .map(|role| (role.id, role.permissions))
            .collect();
        let overwrites = channel.permission_overwrites.as_deref().unwrap_or_default();
        Ok(PermissionCalculator::new(guild, bot, everyones, &own).in_channel(channel.kind, overwrites))
    }

    fn is_in_our_channels(&self, thread: &DiscordChannel) -> bool {
        let (Ok(ours), Some(parent)) = (self.channels(), thread.parent_id.map(|id| id.to_string())) else {
            return false;
        };
        thread.kind.is_thread() && ours.has_threads_in(&parent)
    }

    async fn thread(&self, id: Id<ChannelMarker>, channel: String) -> Result<Thread> {
        let url = format!("https://discord.com/channels/{}/{id}", self.own().await?.guild);
        Ok(Thread { id: id.to_string(), last_post: id.to_string(), channel, url })
    }
}

#[async_trait]
impl Chat for Discord {
    fn listens(&self) -> bool {
        matches!(self.way, Way::Bot(_))
    }

    fn place_of(&self, channel: Channel) -> String {
        let Way::Bot(ours) = &self.way else { return String::new() };
        ours.id_of(channel)
    }

    async fn check(&self) -> Result<()> {
        let ours = match &self.way {
            Way::Bot(ours) => ours,
            Way::Webhook { id, token } => {
                let found = ask(self.http.webhook(*id).token(token.expose_secret())).await;
                return found.map(drop).context("cannot use the webhook; copy its URL again");
            }
        };
        let app = ask(self.http.current_user_application()).await;
        let app = app.context("cannot sign in to Discord; check DISCORD_TOKEN")?.model().await?;
        for (key, id) in ours.named() {
            let channel = ask(self.http.channel(id.parse()?)).await.with_context(|| {
                format!("the bot cannot see `discord.{key}_channel`; check the id, and give the bot View Channel there")
            })?;
            let channel = channel.model().await?;
            ensure!(
                matches!(channel.kind, ChannelType::GuildText | ChannelType::GuildAnnouncement),
                "`discord.{key}_channel` is a forum or the like, where rig cannot post; name a text channel"
            );
            let granted = self.permissions_in(&channel).await?;
            let needed = &NEEDED_FOR_THREADS[..if key == "conductor" { 2 } else { NEEDED_FOR_THREADS.len() }];
            let missing: Vec<_> =
                needed.iter().filter(|(it, _)| !granted.contains(*it)).map(|(_, name)| *name).collect();
            ensure!(missing.is_empty(), "in `discord.{key}_channel`, give the bot {}", missing.join(", "));
        }
        let reads_text =
            ApplicationFlags::GATEWAY_MESSAGE_CONTENT | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED;
        ensure!(
            app.flags.is_some_and(|flags| flags.intersects(reads_text)),
            "the bot cannot read what people write; switch on Message Content Intent on its page in Discord's Developer Portal"
        );
        Ok(())
    }

    fn compose(&self, draft: &Draft) -> Vec<String> {
        compose(draft, MAX_UTF16_UNITS, str::to_owned)
    }

    async fn post(
        &self,
        place: &str,
        Outgoing { content, nonce, pings }: &Outgoing,
    ) -> Result<Option<String>> {
        let mentions = json!({ "parse": [], "users": Vec::from_iter(pings) });
        let mut body = json!({ "content": content, "allowed_mentions": mentions, "flags": SUPPRESS_EMBEDS });
        let reply = match &self.way {
            Way::Bot(_) => {
                (body["nonce"], body["enforce_nonce"]) = (json!(nonce), json!(true));
                let body = serde_json::to_vec(&body)?;
                let request = self.http.create_message(place.parse()?).payload_json(&body);
                ask_unless(&[UNKNOWN_CHANNEL, MISSING_ACCESS, MISSING_PERMISSIONS, THREAD_LOCKED], request)
                    .await?
            }
            Way::Webhook { id, token } => {
                let body = serde_json::to_vec(&body)?;
                Some(
                    ask(self.http.execute_webhook(*id, token.expose_secret()).payload_json(&body).wait())
                        .await?,
                )
            }
        };
        let Some(reply) = reply else { return Ok(None) };
        Ok(Some(reply.model().await?.id.to_string()))
    }

    async fn post_image(&self, place: &str, name: &str, bytes: Bytes, nonce: &str) -> Result<()> {
        let files = [Attachment::from_bytes(name.into(), bytes.into(), 0)];
        let mut body = json!({ "attachments": [{ "id": 0, "filename": name }] });
        match &self.way {
            Way::Bot(_) => {
                (body["nonce"], body["enforce_nonce"]) = (json!(nonce), json!(true));
                let body = serde_json::to_vec(&body)?;
                let sent =
                    ask(self.http.create_message(place.parse()?).attachments(&files).payload_json(&body))
                        .await;
                sent.map(drop).context("the bot needs Attach Files")
            }
            Way::Webhook { id, token } => {
                let body = serde_json::to_vec(&body)?;
                ask(self
                    .http
                    .execute_webhook(*id, token.expose_secret())
                    .attachments(&files)
                    .payload_json(&body))
                .await
                .map(drop)
            }
        }
    }

    /// A thread has the id of the message that it hangs from.
    async fn open_thread(&self, place: &str, message: &str, name: &str) -> Result<Thread> {
        let tasks = &self.channels()?.tasks;
        if place != tasks {
            return self.find_thread("", place).await?.context("the thread is gone, or locked");
        }
        let request = self.http.create_thread_from_message(tasks.parse()?, message.parse()?, name);
        ask_unless(&[THREAD_EXISTS], request.auto_archive_duration(AutoArchiveDuration::Week)).await?;
        self.thread(message.parse()?, tasks.clone()).await
    }

    async fn find_thread(&self, _: &str, message: &str) -> Result<Option<Thread>> {
        let Ok(id) = message.parse() else { return Ok(None) };
        let Some(reply) = ask_unless(&OUT_OF_SIGHT, self.http.channel(id)).await? else {
            return Ok(None);
        };
        let found = reply.model().await?;
        let is_open = found.thread_metadata.as_ref().is_some_and(|it| !it.locked);
        match found.parent_id.filter(|_| is_open && self.is_in_our_channels(&found)) {
            Some(parent) => self.thread(id, parent.to_string()).await.map(Some),
            None => Ok(None),
        }
    }

    /// A message brings an archived thread back among the live ones.
    async fn newest_messages(&self) -> Result<BTreeMap<String, String>> {
        let live = ask(self.http.active_threads(self.own().await?.guild)).await?.model().await?.threads;
        let tasks = ask(self.http.channel(self.channels()?.tasks.parse()?)).await?.model().await?;
        let ours = live.iter().filter(|thread| self.is_in_our_channels(thread)).chain([&tasks]);
        Ok(ours.filter_map(|it| Some((it.id.to_string(), it.last_message_id?.to_string()))).collect())
    }

    fn id_at(&self, time: Timestamp) -> String {
        ((time.as_millisecond() - ID_EPOCH_MS).max(1) << 22).to_string()
    }
}

#[async_trait]
impl Forum for Discord {
    fn service(&self) -> Service {
        Service::Discord
    }

    async fn read(&self, place: &str, after: Option<&str>) -> Result<Option<Vec<Incoming>>> {
        // The item may have begun in another service.
        let Ok(place) = place.parse() else { return Ok(None) };
        let (own, mut all) = (self.own().await?, Vec::<Incoming>::new());
        for _ in 0..MAX_PAGES {
            let request = self.http.channel_messages(place);
            let reply = match all.last().map(|newest| newest.id.as_str()).or(after) {
                Some(after) => ask_unless(&OUT_OF_SIGHT, request.after(after.parse()?).limit(PAGE)).await?,
                None => ask_unless(&OUT_OF_SIGHT, request.limit(PAGE)).await?,
            };
            let Some(reply) = reply else { return Ok(None) };
            let mut page = reply.models().await?;
            page.sort_by_key(|message| message.id);
            let is_last = after.is_none() || page.len() < PAGE.into();
            all.extend(page.into_iter().map(|message| incoming(message, own)));
            if is_last {
                break;
            }
        }
        Ok(Some(all))
    }

    async fn acknowledge(&self, place: &str, message: &str) -> Result<()> {
        let eyes = RequestReactionType::Unicode { name: "👀" };
        ask(self.http.create_reaction(place.parse()?, message.parse()?, &eyes)).await.map(drop)
    }

    /// An attachment's address is signed, and needs no token.
    async fn download(&self, url: &str, max_bytes: usize) -> Result<Bytes> {
        crate::download(reqwest::Client::new().get(url), max_bytes).await
    }
}

fn client(api: &Url) -> twilight_http::client::ClientBuilder {
    Client::builder().proxy(api.authority().to_owned(), api.scheme() == "http")
}

fn incoming(message: Message, own: Bot) -> Incoming {
    let is_typed =
        matches!(message.kind, MessageType::Regular | MessageType::Reply) && message.webhook_id.is_none();
    let author = match message.author {
        user if user.id == own.user => Author::Rig,
        user if is_typed && !user.bot => Author::Person { id: user.id.to_string(), name: user.name },
        _ => Author::Other,
    };
    let mention = format!("<@{}>", own.user);
    let mut text = message.content.replace(&format!("<@!{}>", own.user), &mention);
    if let Some(role) = own.role {
        text = text.replace(&format!("<@&{role}>"), &mention);
    }
    let (content, mentions_rig) = addressed(&text, &mention);
    let images = message
        .attachments
        .into_iter()
        .filter(|it| it.content_type.as_ref().is_some_and(|it| it.starts_with("image/")));
    let at = Timestamp::from_microsecond(message.timestamp.as_micros()).unwrap_or_default();
    Incoming {
        id: message.id.to_string(),
        number: message.id.get(),
        at,
        author,
        content,
        images: images.map(|it| it.url).collect(),
        mentions_rig,
        nonce: None,
    }
}

async fn ask<T>(request: impl IntoFuture<Output = Result<T, twilight_http::Error>>) -> Result<T> {
    ask_unless(&[], request).await?.context("Discord refused")
}

/// `None` if Discord refuses with one of these codes.
async fn ask_unless<T>(
    codes: &[u64],
    request: impl IntoFuture<Output = Result<T, twilight_http::Error>>,
) -> Result<Option<T>> {
    let error = match tokio::time::timeout(TIMEOUT, request).await.context("Discord does not answer")? {
        Ok(reply) => return Ok(Some(reply)),
        Err(error) => error,
    };
    match error.kind() {
        ErrorType::Response { error: ApiError::General(refusal), .. } if codes.contains(&refusal.code) => {
            Ok(None)
        }
        ErrorType::Response { status, error, .. } => Err(anyhow!("Discord answered {status}: {error}")),
        ErrorType::Unauthorized => {
            Err(anyhow!("Discord has refused the token; restart rig with one that works"))
        }
        _ => Err(anyhow!("no answer from Discord: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use rig_lifecycle::messages::CUT_SHORT;

    use super::*;
    use crate::split::units;

    #[tokio::test]
    async fn a_very_long_quote_is_cut_and_the_last_message_says_what_to_do() {
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let discord = Discord::by_webhook(&"http://127.0.0.1:1/api/webhooks/1/token".into()).unwrap();
        let draft = Draft { speaker: Some("Dev-E"), quote: "Done.", ..Draft::default() };
        assert_eq!(discord.compose(&draft), ["**Dev-E:** Done."]);
        let quote = format!("```\n{}", "🦀\n".repeat(9000));
        let parts = discord.compose(&Draft {
            text: "Look.",
            quote: &quote,
            action: "Answer.",
            needs: Some("7"),
            ..draft
        });
        assert!(parts.len() <= 5 && parts.iter().all(|part| units(part) <= MAX_UTF16_UNITS));
        assert!(parts.last().unwrap().ends_with(&format!("{CUT_SHORT}\n<@7> Answer.")));
    }
}
