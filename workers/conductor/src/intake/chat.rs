//! This poller wakes the items in whose threads people have written, and passes on mentions of rig elsewhere. Each item
//! reads its messages itself, from its own cursor.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_chat::{Author, Chat};
use rig_effects::{Conductor, trace};
use rig_lifecycle::{names::Key, watch::Watch};
use rig_proto::Signal;

/// The chat can be polled this often because a round lists all threads in at most two requests.
const SLOWEST_PACE: Duration = Duration::from_secs(3);
/// A request older than this, made while rig was down, is ignored because nobody still expects it to start work.
const OLDEST_REQUEST: SignedDuration = SignedDuration::from_hours(72);

pub struct ChatPoller {
    chat: Arc<dyn Chat>,
    effects: Conductor,
    /// Only messages after this id count as requests. `None` means that requests are switched off.
    horizon: Option<String>,
    /// This holds the newest handled message of each channel or thread.
    seen: BTreeMap<String, String>,
    /// No item watched these places in the last round. The search index lags, so each is retried once.
    unwatched: BTreeSet<String>,
}

impl ChatPoller {
    pub async fn new(effects: Conductor, takes_requests: bool) -> Result<Option<Self>> {
        let Some(chat) = effects.chat.clone().filter(|chat| chat.listens()) else { return Ok(None) };
        let (now, key) = (Timestamp::now(), Key(format!("requests/since/{}", chat.service().key())));
        let horizon = chat.id_at(effects.store.first(&key, &now).await?.max(now - OLDEST_REQUEST));
        Ok(Some(Self {
            chat,
            effects,
            horizon: takes_requests.then_some(horizon),
            seen: BTreeMap::new(),
            unwatched: BTreeSet::new(),
        }))
    }

    pub async fn run(mut self) {
        let chat = self.chat.clone();
        tokio::join!(chat.listen(), self.keep_looking());
    }

    async fn keep_looking(&mut self) {
        let (pace, mut is_failing) =
            (self.effects.settings().timing.poll.unsigned_abs().min(SLOWEST_PACE), false);
        loop {
            let round = self.round().await;
            if let Some(error) = round.as_ref().err().filter(|_| !is_failing) {
                tracing::warn!("cannot keep up with the chat, and will keep trying: {error:#}");
            }
            is_failing = round.is_err();
            tokio::time::sleep(pace).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        let live = self.chat.newest_messages().await?;
        for thread in self.effects.unread.take(self.chat.service()) {
            // The item is woken only if the thread is readable, or its read would fail and ask for another wake-up.
            match self.chat.read(&thread, None).await {
                Ok(_) => self.wake(self.watchers(&thread).await?).await?,
                Err(error) => tracing::warn!("cannot read the thread {thread}: {error:#}"),
            }
        }

        self.seen.retain(|place, _| live.contains_key(place));
        let (unwatched_before, mut outcome) = (std::mem::take(&mut self.unwatched), Ok(()));
        for (place, newest) in live {
            if self.seen.get(&place) != Some(&newest) {
                outcome = outcome.and(self.attend(place, newest, &unwatched_before).await);
            }
        }
        outcome
    }

    async fn attend(
        &mut self,
        place: String,
        newest: String,
        unwatched_before: &BTreeSet<String>,
    ) -> Result<()> {
        let watchers = self.watchers(&place).await?;
        if watchers.is_empty() {
            if !self.take_mentions(&place, &newest).await? {
                return Ok(());
            }
            if !unwatched_before.contains(&place) {
                self.unwatched.insert(place);
                return Ok(());
            }
        } else if self.has_words_of_a_person(&place, &newest).await {
            self.wake(watchers).await?;
        }
        self.seen.insert(place, newest);
        Ok(())
    }

    /// Returns true once all mentions are handled. They are taken one at a time, because the first may turn the place
    /// into an item's thread.
    async fn take_mentions(&self, place: &str, newest: &str) -> Result<bool> {
        let Some(horizon) = &self.horizon else { return Ok(true) };
        let order = |id: &str| (id.len(), id.to_owned());
        let mut after = self.seen.get(place).into_iter().chain([horizon]).max_by_key(|it| order(it)).cloned();
        while let Some(cursor) = after.filter(|it| order(it) < order(newest)) {
            let messages = self.chat.read(place, Some(&cursor)).await?.unwrap_or_default();
            for message in
                messages.iter().filter(|it| it.mentions_rig && matches!(it.author, Author::Person { .. }))
            {
                if !self.effects.take_mention(place, message).await? {
                    return Ok(false);
                }
            }
            after = messages.last().map(|last| last.id.clone());
        }
        Ok(true)
    }

    /// Returns whether a person wrote a new message, so that rig's own posts wake nobody. In doubt, it returns true.
    async fn has_words_of_a_person(&self, thread: &str, newest: &str) -> bool {
        let after = self.seen.get(thread).map_or(thread, String::as_str);
        let Ok(Some(new)) = self.chat.read(thread, Some(after)).await else { return true };
        new.iter().all(|message| message.id != newest)
            || new.iter().any(|message| matches!(message.author, Author::Person { .. }))
    }

    async fn watchers(&self, thread: &str) -> Result<Vec<String>> {
        Ok(self
            .effects
            .temporal
            .watchers(&Watch::thread_key(thread))
            .await?
            .into_iter()
            .map(|it| it.id)
            .collect())
    }

    async fn wake(&self, items: Vec<String>) -> Result<()> {
        self.effects.temporal.signal_all(items, Signal::HumanMessage, &trace::wake_up("chat")).await
    }
}
