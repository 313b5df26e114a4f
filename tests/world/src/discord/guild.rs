//! The guild's messages and threads, and Discord's rules for changing them.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::{CONDUCTOR_CHANNEL, TASKS_CHANNEL, USERS, User};

use crate::github::faults::Faults;

const SNOWFLAKE_EPOCH_MS: i64 = 1_420_070_400_000;
const MAX_CONTENT: usize = 2000;
const MAX_NONCE: usize = 25;
/// Discord promises only "a few minutes".
const NONCE_MEMORY_SECONDS: i64 = 120;

const RATE_LIMIT: Duration = Duration::from_secs(1);

pub enum Refusal {
    UnknownWebhook,
    UnknownMember,
    Archived,
    Locked,
    TooFast(Duration),
    Unauthorized,
    UnknownChannel,
    UnknownGuild,
    UnknownMessage,
    NotTheAuthor,
    EmptyMessage,
    WrongChannelType,
    InvalidJson,
    ThreadExists,
    Invalid { field: &'static str, why: &'static str },
}

#[derive(Default)]
pub struct Guild {
    pub messages: BTreeMap<u64, Message>,
    pub threads: BTreeMap<u64, Thread>,
    pub outage: bool,
    pub limit: Limit,
    pub faults: Faults,
    /// Lists of messages stop at this id.
    pub stale_after: Option<u64>,
    pub rate_limited: usize,
    pub withholds_content: bool,
    pub withholds_history: bool,
}

#[derive(Default)]
pub enum Limit {
    #[default]
    None,
    Armed,
    Until(Instant),
}

#[derive(Clone)]
pub struct Message {
    pub id: u64,
    pub channel: u64,
    pub author: User,
    pub content: String,
    pub embeds: Vec<Value>,
    pub flags: u64,
    pub uploads: usize,
    pub mentions: Vec<User>,
    pub mention_everyone: bool,
    pub nonce: Value,
    pub reply_to: Option<u64>,
    /// Each emoji, with the id of a user who added it.
    pub reactions: BTreeSet<(String, u64)>,
    pub sent: Timestamp,
    pub edited: Option<Timestamp>,
    /// A PNG, and its address.
    pub image: Option<(Vec<u8>, String)>,
}

pub struct Thread {
    pub id: u64,
    pub parent: u64,
    pub archived: bool,
    pub locked: bool,
    pub name: String,
    pub owner: User,
    pub auto_archive_minutes: u64,
    pub started: Timestamp,
}

impl Guild {
    pub fn channel(&self, id: u64) -> Result<u64, Refusal> {
        ([TASKS_CHANNEL, CONDUCTOR_CHANNEL, super::FORUM_CHANNEL].contains(&id)
            || self.threads.contains_key(&id))
        .then_some(id)
        .ok_or(Refusal::UnknownChannel)
    }

    pub fn message(&self, channel: u64, id: u64) -> Result<&Message, Refusal> {
        self.messages_in(self.channel(channel)?)
            .find(|message| message.id == id)
            .ok_or(Refusal::UnknownMessage)
    }

    /// Oldest first.
    pub fn messages_in(&self, channel: u64) -> impl DoubleEndedIterator<Item = &Message> {
        self.messages.values().filter(move |message| message.channel == channel)
    }

    pub fn send(&mut self, author: User, channel: u64, body: &Value) -> Result<u64, Refusal> {
        let (channel, now, nonce) = (self.channel(channel)?, Timestamp::now(), &body["nonce"]);
        if nonce.as_str().is_some_and(|nonce| nonce.chars().count() > MAX_NONCE) {
            return Err(Refusal::Invalid { field: "nonce", why: "Must be 25 or fewer characters long." });
        }
        if body["enforce_nonce"] == true && !nonce.is_null() {
            let recent =
                |message: &Message| now.as_second() - message.sent.as_second() < NONCE_MEMORY_SECONDS;
            let earlier =
                self.messages.values().find(|m| m.author == author && m.nonce == *nonce && recent(m));
            if let Some(earlier) = earlier {
                return Ok(earlier.id);
            }
        }
        if let Some(thread) = self.threads.get_mut(&channel) {
            if thread.locked {
                return Err(Refusal::Locked);
            }
            thread.archived = false;
        }
        let reply_to = snowflake(&body["message_reference"]["message_id"]);
        if reply_to.is_some_and(|id| self.message(channel, id).is_err()) {
            return Err(Refusal::Invalid { field: "message_reference", why: "Unknown message" });
        }

        let by_clock = ((now.as_millisecond() - SNOWFLAKE_EPOCH_MS) as u64) << 22;
        let id = by_clock.max(self.messages.keys().next_back().map_or(0, |newest| newest + 1));
        let mut message = Message {
            id,
            channel,
            author,
            content: String::new(),
            embeds: Vec::new(),
            flags: 0,
            uploads: 0,
            mentions: Vec::new(),
            mention_everyone: false,
            nonce: nonce.clone(),
            reply_to,
            reactions: BTreeSet::new(),
            sent: now,
            edited: None,
            image: None,
        };
        message.write(body)?;
        self.messages.insert(id, message);
        Ok(id)
    }

    pub fn check_rate(&mut self) -> Result<(), Refusal> {
        let until = match self.limit {
            Limit::Armed => Instant::now() + RATE_LIMIT,
            Limit::Until(until) if until > Instant::now() => until,
            _ => return Ok(()),
        };
        (self.limit, self.rate_limited) = (Limit::Until(until), self.rate_limited + 1);
        Err(Refusal::TooFast(until - Instant::now()))
    }

    pub fn react(&mut self, user: User, channel: u64, id: u64, emoji: String) -> Result<(), Refusal> {
        self.message(channel, id)?;
        if self.threads.get(&channel).is_some_and(|thread| thread.archived) {
            return Err(Refusal::Archived);
        }
        self.messages.get_mut(&id).ok_or(Refusal::UnknownMessage)?.reactions.insert((emoji, user.id));
        Ok(())
    }

    pub fn edit(&mut self, editor: User, channel: u64, id: u64, body: &Value) -> Result<(), Refusal> {
        let mut message = self.message(channel, id)?.clone();
        if message.author != editor {
            return Err(Refusal::NotTheAuthor);
        }
        message.write(body)?;
        message.edited = Some(Timestamp::now());
        self.messages.insert(id, message);
        Ok(())
    }

    pub fn start_thread(&mut self, owner: User, channel: u64, id: u64, body: &Value) -> Result<(), Refusal> {
        self.message(channel, id)?;
        let name = body["name"].as_str().unwrap_or_default().to_owned();
        let auto_archive_minutes = body["auto_archive_duration"].as_u64().unwrap_or(4320);
        if self.threads.contains_key(&channel) {
            Err(Refusal::WrongChannelType)
        } else if !(1..=100).contains(&name.chars().count()) {
            Err(Refusal::Invalid { field: "name", why: "Must be between 1 and 100 in length." })
        } else if ![60, 1440, 4320, 10080].contains(&auto_archive_minutes) {
            Err(Refusal::Invalid { field: "auto_archive_duration", why: "Must be 60, 1440, 4320 or 10080." })
        } else if let Entry::Vacant(place) = self.threads.entry(id) {
            place.insert(Thread {
                id,
                parent: channel,
                archived: false,
                locked: false,
                name,
                owner,
                auto_archive_minutes,
                started: Timestamp::now(),
            });
            Ok(())
        } else {
            Err(Refusal::ThreadExists)
        }
    }
}

impl Message {
    /// Takes over the fields that `body` has, as both sending and editing do.
    fn write(&mut self, body: &Value) -> Result<(), Refusal> {
        if let Some(content) = body.get("content") {
            let content = content.as_str().unwrap_or_default();
            if content.encode_utf16().count() > MAX_CONTENT {
                return Err(Refusal::Invalid { field: "content", why: "Must be 2000 or fewer in length." });
            }
            self.content = content.trim().to_owned();
            self.find_mentions(&body["allowed_mentions"])?;
        }
        if let Some(embeds) = body["embeds"].as_array() {
            self.embeds = embeds.iter().filter(|embed| embed.is_object()).cloned().collect();
            self.embeds.iter_mut().for_each(|embed| embed["type"] = "rich".into());
        }
        self.flags = body["flags"].as_u64().unwrap_or(self.flags);
        self.uploads = body["attachments"].as_array().map_or(self.uploads, Vec::len);
        if self.content.is_empty() && self.embeds.is_empty() && self.uploads == 0 {
            Err(Refusal::EmptyMessage)
        } else {
            Ok(())
        }
    }

    /// Without `allowed_mentions`, every mention in the text pings.
    fn find_mentions(&mut self, allowed: &Value) -> Result<(), Refusal> {
        let lists =
            |kind: &str| allowed["parse"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()));
        let named: Vec<u64> =
            allowed["users"].as_array().into_iter().flatten().filter_map(snowflake).collect();
        if lists("users") && !named.is_empty() {
            return Err(Refusal::Invalid {
                field: "allowed_mentions",
                why: "parse and users exclude each other.",
            });
        }
        let parses = |kind| allowed.is_null() || lists(kind);
        let text = &self.content;
        let pinged = |user: &User| {
            let written =
                text.contains(&format!("<@{}>", user.id)) || text.contains(&format!("<@!{}>", user.id));
            written && (parses("users") || named.contains(&user.id))
        };
        self.mentions = USERS.into_iter().filter(pinged).collect();
        self.mention_everyone = parses("everyone") && (text.contains("@everyone") || text.contains("@here"));
        Ok(())
    }
}

fn snowflake(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}
