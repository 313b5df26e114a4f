//! The item's side of the chat: its thread, the conductor's channel, and finding the team's own thread.

use super::{Issue, Task, outbox::Destination};
use crate::{
    calls::{ChatProgress, Post, PostFleetNews, PostToChat, Thread},
    machine::Step,
    messages,
    reasons::Notification,
};

impl Issue {
    pub(super) fn post_to_chat(&mut self, step: &mut Step) {
        let (outbox, Some(assignment)) = (&self.work.outbox, &self.work.assignment) else { return };
        let posts: Vec<Post> = (outbox.waiting(Destination::Chat))
            .map(|it| {
                messages::chat_post(&it.cause, &it.notice, &self.subject(it.head.as_ref(), step.settings))
            })
            .collect();
        let move_to = outbox.move_to.clone().filter(|_| !self.work.has_ended());
        if (!posts.is_empty() || move_to.is_some()) && self.running.may_start(Task::Chat, step) {
            let summary =
                format!("Chat: {}", posts.first().map_or("move to the pull request's thread", |it| &it.text));
            let (name, opening) = messages::chat_thread(&self.attempt(), assignment);
            let call = PostToChat {
                item: self.item.clone(),
                thread: outbox.thread.clone(),
                move_to,
                name,
                opening,
                posts,
            };
            self.running.start(Task::Chat, call, summary, step.on_conductor(), step);
        }

        let status = self.status(step.settings);
        let posts: Vec<Post> = self
            .work
            .outbox
            .waiting(Destination::Conductor)
            .map(|it| messages::conductor_post(&it.cause, &it.notice, &status))
            .collect();
        if !posts.is_empty() && self.running.may_start(Task::ConductorChat, step) {
            let summary = format!("Conductor's channel: {}", posts[0].text);
            self.running.start(
                Task::ConductorChat,
                PostFleetNews { posts },
                summary,
                step.on_conductor(),
                step,
            );
        }
    }

    pub(super) fn absorb_chat(&mut self, ChatProgress { thread, posted, asked_for }: ChatProgress) {
        let outbox = &mut self.work.outbox;
        outbox.delivered(Destination::Chat, &posted);
        let before = std::mem::replace(&mut outbox.thread, thread).map(|it| it.id);
        if before.as_ref() != outbox.thread.as_ref().map(|it| &it.id) {
            outbox.former_thread = before;
            // People may have written there already.
            self.work.look.request();
        }
        // A thread that rig may not write in is still read, and not tried again.
        if let Some(wanted) = outbox.move_to.take_if(|wanted| asked_for.as_ref() == Some(&wanted.id))
            && outbox.thread.as_ref().is_none_or(|thread| thread.id != wanted.id)
        {
            outbox.former_thread = Some(wanted.id);
        }
    }

    /// After a look at a PR.
    pub(super) fn settle_on_a_thread(&mut self, pipelines: Option<Thread>, step: &mut Step) {
        let outbox = &mut self.work.outbox;
        match (pipelines, &outbox.thread) {
            (Some(thread), _) => (outbox.move_to, outbox.is_linked) = (Some(thread), true),
            (None, Some(_)) if !outbox.is_linked && self.work.ending.is_none() => {
                outbox.is_linked = true;
                self.tell(Notification::ThreadIsHere, step);
            }
            (None, _) => {}
        }
    }
}
