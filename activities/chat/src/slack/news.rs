//! Where in Slack something was written: from Socket Mode, and from the channels for what that has missed.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use futures::{SinkExt, StreamExt};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_tungstenite::{connect_async, tungstenite::Message};

use super::{text, web::Web};
use crate::Channels;

/// After so long a silence rig pings, and after twice that it connects again.
const SILENCE: Duration = Duration::from_secs(30);
const PAUSE_BEFORE_CONNECTING: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Slack gives each event to only one of an app's connections, and drops it if there is none.
const CATCH_UP_EVERY: Duration = Duration::from_secs(120);
const PAGES_TO_CATCH_UP: usize = 3;
const MAX_PLACES: usize = 5000;

#[derive(Default)]
pub struct News {
    /// The newest `ts`, by place.
    newest: Mutex<BTreeMap<String, String>>,
    caught_up: Mutex<Option<Instant>>,
}

impl News {
    pub async fn newest(
        &self,
        web: &Web,
        bot: &SecretString,
        ours: &Channels,
    ) -> Result<BTreeMap<String, String>> {
        let caught_up = || self.caught_up.lock().expect("never poisoned");
        if caught_up().is_none_or(|at| at.elapsed() > CATCH_UP_EVERY) {
            // Noted first, so that a connection which opens meanwhile asks for another.
            *caught_up() = Some(Instant::now());
            self.catch_up(web, bot, ours).await.inspect_err(|_| *caught_up() = None)?;
        }
        Ok(self.newest.lock().expect("never poisoned").clone())
    }

    async fn catch_up(&self, web: &Web, bot: &SecretString, ours: &Channels) -> Result<()> {
        for (_, channel) in ours.named().filter(|(_, id)| ours.has_threads_in(id)) {
            let found = web
                .messages(bot, "conversations.history", &[("channel", channel)], PAGES_TO_CATCH_UP)
                .await?;
            for message in found.unwrap_or_default() {
                self.note(channel.clone(), text(&message["ts"]));
                if let Some(reply) = message["latest_reply"].as_str() {
                    self.note(format!("{channel}:{}", text(&message["ts"])), reply);
                }
            }
        }
        Ok(())
    }

    fn note(&self, place: String, ts: &str) {
        let mut newest = self.newest.lock().expect("never poisoned");
        if newest.get(&place).is_none_or(|known| known.as_str() < ts) {
            newest.insert(place, ts.to_owned());
        }
        if newest.len() > MAX_PLACES
            && let Some(quietest) = newest.iter().min_by_key(|(_, ts)| *ts).map(|(place, _)| place.clone())
        {
            newest.remove(&quietest);
        }
    }

    pub async fn listen(&self, web: &Web, app: &SecretString) {
        let mut pause = PAUSE_BEFORE_CONNECTING;
        loop {
            let began = Instant::now();
            match self.stay_connected(web, app).await {
                Err(error) if began.elapsed() < LONGEST_PAUSE => {
                    if pause == PAUSE_BEFORE_CONNECTING {
                        tracing::warn!("the connection to Slack failed, and rig will keep trying: {error:#}");
                    }
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
                _ => pause = PAUSE_BEFORE_CONNECTING,
            }
            sleep(pause).await;
        }
    }

    /// Until Slack asks for a new connection, as it does every few hours.
    async fn stay_connected(&self, web: &Web, app: &SecretString) -> Result<()> {
        let opened = web.call(app, "apps.connections.open", &[]).await?;
        let connected =
            timeout(SILENCE, connect_async(text(&opened["url"]))).await.context("Slack does not answer")?;
        let (mut socket, _) = connected.map_err(|error| anyhow!("cannot open the socket: {error}"))?;
        let mut was_silent = false;
        loop {
            let Ok(frame) = timeout(SILENCE, socket.next()).await else {
                if std::mem::replace(&mut was_silent, true) {
                    bail!("Slack has gone silent");
                }
                socket.send(Message::Ping(Default::default())).await?;
                continue;
            };
            was_silent = false;
            let Message::Text(frame) = frame.context("Slack has closed the socket")?? else { continue };
            let envelope: Value = serde_json::from_str(&frame).unwrap_or_default();
            match text(&envelope["type"]) {
                "hello" => *self.caught_up.lock().expect("never poisoned") = None,
                "disconnect" => return Ok(()),
                _ => self.note_event(&envelope["payload"]["event"]),
            }
            if let Some(id) = envelope["envelope_id"].as_str() {
                socket.send(Message::text(json!({ "envelope_id": id }).to_string())).await?;
            }
        }
    }

    /// An edit or a deletion has no `user`, and is no new message.
    fn note_event(&self, event: &Value) {
        let (channel, ts) = (text(&event["channel"]), text(&event["ts"]));
        if event["type"] == "message" && event["user"].is_string() {
            let thread = event["thread_ts"].as_str().filter(|first| *first != ts);
            self.note(thread.map_or_else(|| channel.to_owned(), |first| format!("{channel}:{first}")), ts);
        }
    }
}
