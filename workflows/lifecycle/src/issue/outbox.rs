//! What people have yet to be told: one bounded, ordered queue for each destination.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{
    calls::{MessageId, Thread},
    contract::json,
    names::{Sha, digest},
    reasons::Notification,
    settings::ChatSettings,
};

const MAX_QUEUED: usize = 8;
const REMEMBERED_CAUSES: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct QueuedNotification {
    pub cause: String,
    pub notice: Notification,
    pub head: Option<Sha>,
    /// The issue or PR that a first try has commented on. A later try must look for its comment there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried_on: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// Each notification is kept once, with where it still has to go.
    queue: VecDeque<(QueuedNotification, Vec<Destination>)>,
    recent: VecDeque<String>,
    pub thread: Option<Thread>,
    /// Answers count there too.
    pub former_thread: Option<String>,
    pub move_to: Option<Thread>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_acknowledge: Vec<MessageId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Destination {
    GitHub,
    /// Comments that keep failing wait here, so that they hold up no other.
    GitHubLater,
    Chat,
    Conductor,
}

impl Outbox {
    /// `None` if the same was said on the same occasion.
    pub fn address(
        &self,
        notice: Notification,
        head: Option<Sha>,
        occasion: impl Serialize,
    ) -> Option<QueuedNotification> {
        let subject = head.as_ref().filter(|_| notice.is_about_the_head());
        let cause = digest(&json(&(&notice, subject, occasion)).to_string());
        (!self.recent.contains(&cause)).then_some(QueuedNotification { cause, notice, head, tried_on: None })
    }

    pub fn send(&mut self, queued: QueuedNotification, chat: &ChatSettings) {
        self.recent.truncate(REMEMBERED_CAUSES - 1);
        self.recent.push_front(queued.cause.clone());
        let wanted = [
            (Destination::GitHub, queued.notice.belongs_on_github()),
            (Destination::Chat, chat.is_on && queued.notice.belongs_in_chat()),
            (Destination::Conductor, chat.has_conductor_channel && queued.notice.is_routing_or_cost()),
        ];
        let destinations: Vec<_> =
            wanted.into_iter().filter_map(|(to, wanted)| wanted.then_some(to)).collect();
        if destinations.is_empty() {
            return;
        }
        if self.queue.len() >= MAX_QUEUED {
            // A chat outage must not cost a comment.
            let expendable = self.queue.iter().position(|(_, to)| !to.contains(&Destination::GitHub));
            self.queue.remove(expendable.unwrap_or(0));
        }
        self.queue.push_back((queued, destinations));
    }

    pub fn threads(&self) -> Vec<String> {
        self.thread.iter().map(|thread| thread.id.clone()).chain(self.former_thread.clone()).collect()
    }

    pub fn waiting(&self, destination: Destination) -> impl Iterator<Item = &QueuedNotification> {
        self.queue.iter().filter(move |(_, to)| to.contains(&destination)).map(|(queued, _)| queued)
    }

    pub fn note_comment_begun(&mut self, on: u64) {
        if let Some((queued, _)) = self.queue.iter_mut().find(|(_, to)| to.contains(&Destination::GitHub)) {
            queued.tried_on.get_or_insert(on);
        }
    }

    /// Returns true if people should hear of it. They are not told that telling them failed.
    pub fn set_first_comment_aside(&mut self) -> bool {
        let first = self.queue.iter_mut().find(|(_, to)| to.contains(&Destination::GitHub));
        let Some((queued, to)) = first else { return false };
        to.retain(|it| *it != Destination::GitHub);
        to.push(Destination::GitHubLater);
        !queued.notice.is_about_a_failing_comment()
    }

    pub fn delivered(&mut self, destination: Destination, causes: &[String]) {
        self.remove(destination, |queued| causes.contains(&queued.cause));
    }

    pub fn drop_first(&mut self, destination: Destination) {
        let first: Vec<_> = self.waiting(destination).take(1).map(|it| it.cause.clone()).collect();
        self.delivered(destination, &first);
    }

    pub fn abandon(&mut self, destination: Destination) {
        self.move_to.take_if(|_| destination == Destination::Chat);
        self.remove(destination, |_| true);
    }

    fn remove(&mut self, destination: Destination, which: impl Fn(&QueuedNotification) -> bool) {
        self.queue.retain_mut(|(queued, to)| {
            to.retain(|to| *to != destination || !which(queued));
            !to.is_empty()
        });
    }
}
