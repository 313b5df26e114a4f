//! The item's side of the chat: its thread, the conductor's channel, and finding the team's own thread.

use super::{Issue, Task, desired::Desired, outbox::Destination};
use crate::{
    calls::{ChatProgress, Post, PostFleetNews, PostToChat, Thread},
    machine::Step,
    messages,
    reasons::Notification,
    settings::Settings,
};

impl Issue {
    pub(super) fn chat_posts(&self, settings: &Settings) -> Option<Desired> {
        let outbox = &self.work.outbox;
        let posts: Vec<Post> = (outbox.waiting(Destination::Chat))
            .map(|it| messages::chat_post(&it.cause, &it.notice, &self.subject(it.head.as_ref(), settings)))
            .collect();
        let move_to = outbox.move_to.clone().filter(|_| !self.has_ended());
        let first = posts.first().map(|it| it.text.as_str());
        let summary =
            format!("Chat: {}", first.or(move_to.as_ref().map(|_| "move to the pull request's thread"))?);
        let (name, opening) = messages::chat_thread(&self.attempt(), self.work.assignment.as_ref()?);
        let call = PostToChat {
            item: self.item.clone(),
            thread: outbox.thread.clone(),
            move_to,
            name,
            opening,
            posts,
        };
        Some(Desired::new(Task::Chat, call, summary))
    }

    pub(super) fn conductor_posts(&self, settings: &Settings) -> Option<Desired> {
        let posts: Vec<Post> = (self.work.outbox.waiting(Destination::Conductor))
            .map(|it| messages::conductor_post(&it.cause, &it.notice, &self.status(settings)))
            .collect();
        let summary = format!("Conductor's channel: {}", posts.first()?.text);
        Some(Desired::new(Task::ConductorChat, PostFleetNews { posts }, summary))
    }

    pub(super) fn absorb_chat(&mut self, ChatProgress { thread, posted, asked_for }: ChatProgress) {
        let outbox = &mut self.work.outbox;
        outbox.delivered(Destination::Chat, &posted);
        let before = std::mem::replace(&mut outbox.thread, thread).map(|it| it.id);
        if before.as_ref() != outbox.thread.as_ref().map(|it| &it.id) {
            // People may have written already in a thread that rig has moved to.
            if before.is_some() {
                self.work.freshness.request();
            }
            outbox.former_thread = before;
        }
        // A thread that rig may not write in is still read, and not tried again.
        if let Some(wanted) = outbox.move_to.take_if(|wanted| asked_for.as_ref() == Some(&wanted.id))
            && outbox.thread.as_ref().is_none_or(|thread| thread.id != wanted.id)
        {
            outbox.former_thread = Some(wanted.id);
        }
    }

    /// The item moves to the thread that the team's pipeline has made for the PR, or else names its own on the PR.
    pub(super) fn link_pr_to_a_thread(&mut self, pipelines: Option<Thread>, step: &mut Step) {
        let work = &mut self.work;
        if pipelines.is_some() {
            (work.outbox.move_to, work.change.is_linked_to_a_thread) = (pipelines, true);
        } else if work.outbox.thread.is_some() && !work.change.is_linked_to_a_thread && work.ending.is_none()
        {
            work.change.is_linked_to_a_thread = true;
            self.tell(Notification::ThreadIsHere, step);
        }
    }
}
