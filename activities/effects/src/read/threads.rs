//! Reading an item's chat threads and its Linear issue, without letting an outage there hold up the look.

use std::time::Duration;

use anyhow::Result;
use rig_chat::{Chat, Forum, Incoming};
use rig_lifecycle::{
    calls::{Observe, Thread},
    facts::ThreadNews,
    names::Item,
    settings::Service,
};

use crate::{Conductor, keys::linear_issue_key};

const RETRY: Duration = Duration::from_secs(1);

impl Conductor {
    /// A thread that cannot be read is left out. Before a merge, a `/rig pause` that cannot be read yet is waited for,
    /// unless the service is really down.
    pub(super) async fn read_threads(
        &self,
        call: &Observe,
        is_before_a_merge: bool,
    ) -> Result<Vec<ThreadNews>> {
        let in_chat = self
            .listening_chat()
            .into_iter()
            .flat_map(|chat| call.threads.iter().map(|it| (chat.service(), it.clone())));
        let mut places: Vec<_> = in_chat.collect();
        places.extend(self.linear_issue_of(&call.attempt.item).await?.map(|issue| (Service::Linear, issue)));
        let mut threads = Vec::new();
        for (service, id) in places {
            let Some(forum) = self.forum(service) else { continue };
            let after = call.cursors.chat.get(&id).unwrap_or(&id);
            let messages = loop {
                let answer = self.within_timeout(forum, &id, forum.read(&id, Some(after))).await;
                if answer.is_some() || !is_before_a_merge || self.unread.is_down(service) {
                    break answer;
                }
                tokio::time::sleep(RETRY).await;
            };
            threads.extend(messages.map(|messages| ThreadNews {
                service,
                id,
                messages: messages.unwrap_or_default(),
            }));
        }
        Ok(threads)
    }

    /// Empty if it cannot be read. A command that needs it is then answered as unclear.
    pub(super) async fn thread_history(&self, thread: &ThreadNews) -> Vec<Incoming> {
        let Some(forum) = self.forum(thread.service) else { return Vec::new() };
        self.within_timeout(forum, &thread.id, forum.read(&thread.id, None))
            .await
            .flatten()
            .unwrap_or_default()
    }

    pub(super) async fn find_thread(
        &self,
        own: &[String],
        (channel, message): (&str, &str),
    ) -> Option<Thread> {
        let chat = self.listening_chat()?;
        self.within_timeout(chat, own.first()?, chat.find_thread(channel, message)).await.flatten()
    }

    pub(crate) async fn linear_issue_of(&self, item: &Item) -> Result<Option<String>> {
        self.store.find(&linear_issue_key(item)).await
    }

    pub(crate) fn forum(&self, service: Service) -> Option<&dyn Forum> {
        match service {
            Service::Linear => self.linear.as_deref().map(|linear| linear as &dyn Forum),
            Service::Discord | Service::Slack => self.listening_chat().map(|chat| chat as &dyn Forum),
        }
    }

    pub(crate) fn listening_chat(&self) -> Option<&dyn Chat> {
        self.chat.as_deref().filter(|chat| chat.listens())
    }

    /// After a failure, the item of `thread` is woken when the service answers again.
    async fn within_timeout<T>(
        &self,
        forum: &dyn Forum,
        thread: &str,
        request: impl Future<Output = Result<T>>,
    ) -> Option<T> {
        let answer = tokio::time::timeout(self.unread.timeout(forum.service()), request)
            .await
            .ok()
            .and_then(Result::ok);
        self.unread.note(forum.service(), thread, answer.is_some());
        answer
    }
}
