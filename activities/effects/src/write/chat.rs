//! Posting to the chat, each thing once.

use std::time::Duration;

use anyhow::{Context, Result};
use rig_chat::{Author, Channel, Chat, Draft, Incoming, Outgoing};
use rig_lifecycle::{
    calls::{Acknowledge, ChatProgress, Post, PostFleetNews, PostToChat, Thread},
    evidence::Screenshot,
    messages,
    names::{Item, Key, digest},
};

use crate::{Conductor, keys::thread_owner_key, read::ThreadOwner};

const REACTION_TIMEOUT: Duration = Duration::from_secs(3);

impl Conductor {
    pub(crate) async fn post_to_chat(&self, call: PostToChat) -> Result<ChatProgress> {
        let PostToChat { item, thread, move_to, name, opening, posts } = call;
        let posted = posts.iter().map(|post| post.cause.clone()).collect();
        let asked_for = move_to.as_ref().map(|thread| thread.id.clone());
        let Some(chat) = self.chat.as_deref() else { return Ok(ChatProgress { thread, posted, asked_for }) };
        if !chat.listens() {
            let posts: Vec<_> =
                posts.into_iter().map(|post| messages::outside_a_thread(&item, post)).collect();
            self.say_in(chat, Channel::Tasks, &[&[opening][..], &posts].concat()).await?;
            return Ok(ChatProgress { thread: None, posted, asked_for });
        }
        let known = thread.as_ref().map(|it| it.id.clone());
        let mut thread = match thread {
            Some(thread) => thread,
            None => self.begin_thread(chat, &name, &opening).await?,
        };
        if let Some(mut new) = move_to {
            let [onward, arrival] = messages::thread_moved(&opening, &thread, &new);
            if self.say_in_thread(chat, &mut new, &[arrival]).await? {
                self.say_in_thread(chat, &mut thread, &[onward]).await?;
                thread = new;
            }
        }
        if !self.say_in_thread(chat, &mut thread, &posts).await? {
            thread = self.begin_thread(chat, &name, &messages::thread_replaced(&opening, &thread)).await?;
            anyhow::ensure!(
                self.say_in_thread(chat, &mut thread, &posts).await?,
                "the bot cannot write in its threads; run `rig doctor`"
            );
        }
        if known.as_ref() != Some(&thread.id) {
            self.own_thread(&thread, &item, None).await?;
        }
        Ok(ChatProgress { thread: Some(thread), posted, asked_for })
    }

    pub(crate) async fn post_fleet_news(
        &self,
        PostFleetNews { posts }: PostFleetNews,
    ) -> Result<Vec<String>> {
        if let Some(chat) = self.chat.as_deref() {
            self.say_in(chat, Channel::Conductor, &posts).await?;
        }
        Ok(posts.into_iter().map(|post| post.cause).collect())
    }

    pub(crate) async fn acknowledge(&self, Acknowledge { messages }: Acknowledge) -> Result<()> {
        let reactions =
            messages.iter().filter_map(|it| Some(self.forum(it.service)?.acknowledge(&it.thread, &it.id)));
        tokio::time::timeout(REACTION_TIMEOUT, futures::future::join_all(reactions)).await.ok();
        Ok(())
    }

    /// `record` is that of the request whose thread this is, while the item is still being started.
    pub(super) async fn own_thread(&self, thread: &Thread, item: &Item, record: Option<Key>) -> Result<()> {
        let owner = ThreadOwner { item: item.clone(), record };
        let change =
            |last: Option<ThreadOwner>| Ok(last.is_none_or(|it| it.item != *item).then(|| owner.clone()));
        self.store.change(&thread_owner_key(&thread.id), change).await.map(drop)
    }

    async fn begin_thread(&self, chat: &dyn Chat, name: &str, opening: &Post) -> Result<Thread> {
        let message = self.say_in(chat, Channel::Tasks, std::slice::from_ref(opening)).await?;
        chat.open_thread(&chat.place_of(Channel::Tasks), &message, name).await
    }

    /// Answers with the id of the last message.
    async fn say_in(&self, chat: &dyn Chat, channel: Channel, posts: &[Post]) -> Result<String> {
        let last = self.say(chat, &chat.place_of(channel), None, posts).await?;
        last.context("the channel is gone, or closed to the bot; run `rig doctor`")
    }

    /// Answers whether the thread is still there to be written in.
    pub(crate) async fn say_in_thread(
        &self,
        chat: &dyn Chat,
        thread: &mut Thread,
        posts: &[Post],
    ) -> Result<bool> {
        let last = self.say(chat, &thread.id, Some(&thread.last_post), posts).await?;
        Ok(last.map(|last| thread.last_post = last).is_some())
    }

    /// A nonce guards against a repeat for some minutes only, so this first reads what is there already. Where rig
    /// cannot read, the store remembers, and only a lost reply makes a message come twice.
    async fn say(
        &self,
        chat: &dyn Chat,
        place: &str,
        after: Option<&str>,
        posts: &[Post],
    ) -> Result<Option<String>> {
        let there = if chat.listens() { chat.read(place, after).await? } else { Some(Vec::new()) };
        let Some(mut there) = there else { return Ok(None) };
        let mut last = after.unwrap_or_default().to_owned();
        for post in posts {
            let settings = self.settings();
            let pings = post.needs.as_ref().and_then(|login| settings.person(login)?.id_at(chat.service()));
            let (speaker, quote) = (post.speaker.as_deref(), self.quote(post).await?.unwrap_or_default());
            let action = post.action.as_deref().unwrap_or_default();
            let draft = Draft { speaker, text: &post.text, quote: &quote, action, needs: pings };
            let parts = chat.compose(&draft);
            for (index, content) in parts.iter().enumerate() {
                let nonce = digest(&format!("{place} {} {index}", post.cause));
                let receipt = (!chat.listens()).then(|| Key(format!("chat-receipts/{nonce}")));
                let is_it = |message: &Incoming| {
                    message.author == Author::Rig
                        && message.nonce.as_ref().map_or(message.content == *content, |it| *it == nonce)
                };
                let known = match &receipt {
                    Some(receipt) => self.store.find(receipt).await?,
                    None => there.iter().position(is_it).map(|found| there.remove(found).id),
                };
                let message =
                    Outgoing { content, nonce: &nonce, pings: pings.filter(|_| index + 1 == parts.len()) };
                let Some(id) = (if known.is_some() { known } else { chat.post(place, &message).await? })
                else {
                    return Ok(None);
                };
                if let Some(receipt) = &receipt {
                    self.store.put(receipt, &id).await?;
                }
                last = id;
            }
            self.show_screenshots(chat, place, post).await?;
        }
        Ok(Some(last))
    }

    /// The post has their captions and links, so one that the chat does not take is left out.
    async fn show_screenshots(&self, chat: &dyn Chat, place: &str, post: &Post) -> Result<()> {
        for Screenshot { name, image, .. } in self.screenshots_of(post).await? {
            let nonce = digest(&format!("{place} {} {name}", post.cause));
            let receipt = Key(format!("chat-receipts/{nonce}"));
            if !self.store.has(&receipt).await?
                && let Some(bytes) = self.store.find_bytes(&image.bytes).await?
            {
                if let Err(error) = chat.post_image(place, &name, bytes, &nonce).await {
                    tracing::warn!("cannot show a screenshot in the chat: {error:#}");
                }
                self.store.put(&receipt, &name).await?;
            }
        }
        Ok(())
    }
}
