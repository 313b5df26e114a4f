//! What people wrote in an item's threads and on its Linear issue, and what its agent reported.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_chat::{Author, Chat, Forum, Incoming};
use rig_lifecycle::{
    calls::{Cursors, Feedback, Heard, Observe, Remark, Thread, Unheard},
    command::{self, Address, Command},
    gate::Announcements,
    marker::Marker,
    messages::{THREAD_CHANNEL_MARK, THREAD_ID_MARK},
    names::{Attempt, Sha},
    settings::{Service, same_bot},
};

use super::{Writers, conversation::Conversation, unread::TIMEOUT};
use crate::{Conductor, turn::tools::PROGRESS};

const RETRY: Duration = Duration::from_secs(1);
/// A chat message counts as written after every comment that is older.
const AFTER_ANY_COMMENT: u64 = u64::MAX;

/// What one look has at hand.
pub(super) struct Listening<'a> {
    pub call: &'a Observe,
    /// When the attempt began. A pipeline's thread may be older.
    pub since: Timestamp,
    pub head: Option<&'a Sha>,
    /// In the agent's inbox, after what was said on GitHub.
    pub room: usize,
    pub announcements: &'a Announcements,
    pub writers: &'a Writers<'a>,
    pub is_before_a_merge: bool,
}

impl Conductor {
    /// Oldest first in each thread. A thread that cannot be read keeps its cursor.
    pub(super) async fn hear_chat(
        &self,
        it: &Listening<'_>,
        cursors: &mut Cursors,
    ) -> Result<Vec<(Timestamp, Heard)>> {
        let (mut heard, mut room) = (Vec::new(), it.room);
        let (on_linear, mut places) =
            (self.linear_issue_of(&it.call.attempt.item).await?, Vec::<(&dyn Forum, _)>::new());
        if let Some(chat) = self.listening_chat() {
            places.extend(it.call.threads.iter().map(|thread| (chat as &dyn Forum, thread)));
        }
        places.extend(self.linear.as_deref().map(|linear| linear as &dyn Forum).zip(on_linear.as_ref()));
        cursors.chat.retain(|place, _| it.call.threads.contains(place) || on_linear.as_ref() == Some(place));
        for (chat, thread) in places {
            // What follows a request counts, though it was written before rig could label the issue.
            let since = if cursors.chat.contains_key(thread) { Timestamp::MIN } else { it.since };
            let after = cursors.chat.get(thread).unwrap_or(thread);
            let Some(messages) = self.read_news(it, chat, thread, after).await else {
                continue;
            };
            let mut messages = messages.unwrap_or_default();
            let newest = messages.last().map(|newest| (thread.clone(), newest.id.clone()));
            messages.retain(|message| matches!(message.author, Author::Person { .. }) && message.at >= since);
            let is_about_a_commit = |message: &Incoming| {
                matches!(
                    address(message),
                    Address::Command(Command::Approve(None) | Command::OverrideCi | Command::OverrideReview)
                )
            };
            // Without these, such a command is answered as unclear.
            let earlier = match messages.iter().any(is_about_a_commit) {
                true => {
                    self.or_later(chat, thread, chat.read(thread, None)).await.flatten().unwrap_or_default()
                }
                false => Vec::new(),
            };
            let is_prose = |message: &Incoming| {
                !matches!(address(message), Address::Command(_)) && !message.content.is_empty()
            };
            for run in messages.chunk_by(|a, b| a.author == b.author && is_prose(a) && is_prose(b)) {
                let Some(said) = self.understand(it, chat.service(), run, &earlier).await? else { continue };
                let is_taken = match said {
                    Heard::Message(_) => room.checked_sub(1).inspect(|left| room = *left).is_some(),
                    _ => !matches!(said, Heard::Unheard(_)),
                };
                if is_taken {
                    let reactions = run.iter().map(|message| chat.acknowledge(thread, &message.id));
                    tokio::time::timeout(TIMEOUT, futures::future::join_all(reactions)).await.ok();
                }
                heard.push((run[0].at, said));
            }
            cursors.chat.extend(newest);
        }
        Ok(heard)
    }

    /// `run` is one command, or messages that one person wrote in a row.
    async fn understand(
        &self,
        it: &Listening<'_>,
        service: Service,
        run: &[Incoming],
        earlier: &[Incoming],
    ) -> Result<Option<Heard>> {
        let (attempt, first, last) = (&it.call.attempt, &run[0], &run[run.len() - 1]);
        let Author::Person { id: user, name } = &first.author else { return Ok(None) };
        let by = self.writer_behind(service, user, name, it.writers).await?;
        let by = match by
            .and_then(|login| if first.content.is_empty() { Err(Unheard::NoText) } else { Ok(login) })
        {
            Ok(by) => by,
            // They are told there.
            Err(_) if service == Service::Linear => return Ok(None),
            Err(why) => {
                return Ok(self
                    .is_first_unheard(attempt, user, &first.id)
                    .await?
                    .then_some(Heard::Unheard(why)));
            }
        };
        let Address::Command(command) = address(first) else {
            let text = run
                .iter()
                .map(|message| command::words_of(&message.content))
                .collect::<Vec<_>>()
                .join("\n\n");
            let key = attempt.key(format!("chat-{}-{}", first.number, last.number));
            return Ok(Some(Heard::Message(
                self.keep(key, &Feedback::Message(Remark::new(by, text))).await?,
            )));
        };
        let (message, head) = (first.number, self.head_meant(it, &command, first, earlier));
        Ok(Some(match command {
            Command::Approve(_) => Heard::ChatApproval { by, message, at: first.at, head },
            command => Heard::Command { by, comment: message, command, head },
        }))
    }

    /// As on GitHub. But the thread may lag behind, so the same must hold there for a commit that is not named.
    fn head_meant(
        &self,
        it: &Listening,
        command: &Command,
        message: &Incoming,
        earlier: &[Incoming],
    ) -> Option<Sha> {
        let Listening { announcements, .. } = it;
        if let Command::Approve(Some(typed)) = command {
            let last_push = it.call.candidate.as_ref().and_then(|candidate| candidate.last_push.as_ref());
            let is_named = |head: &&Sha| {
                announcements.is_named(head, last_push == Some(head), typed, AFTER_ANY_COMMENT, message.at)
            };
            return it
                .head
                .into_iter()
                .chain(announcements.0.iter().map(|it| &it.head))
                .find(is_named)
                .cloned();
        }
        let head = announcements.head_meant(AFTER_ANY_COMMENT, message.at, self.settings().timing.settle)?;
        let first_shown = |commit: &Sha| {
            earlier
                .iter()
                .find(|it| it.author == Author::Rig && it.content.contains(commit.short()))
                .map(|it| it.at)
        };
        let replaced_another = announcements.0.iter().any(|it| it.head != head);
        let notice = if replaced_another { self.settings().timing.settle } else { SignedDuration::ZERO };
        (first_shown(&head)? + notice < message.at).then_some(head)
    }

    /// The store's first writer wins, so a look that is tried again comes to the same answer.
    async fn is_first_unheard(&self, attempt: &Attempt, user: &str, message: &str) -> Result<bool> {
        Ok(self.store.first(&attempt.key(format!("unheard-{user}")), &message.to_owned()).await? == message)
    }

    /// The thread that the newest trusted comment on the PR names, unless the item has it already.
    pub(super) async fn pipeline_thread(
        &self,
        it: &Listening<'_>,
        conversation: &Conversation,
    ) -> Result<Option<Thread>> {
        let (Some(chat), Some(own)) = (self.listening_chat(), it.call.threads.first()) else {
            return Ok(None);
        };
        for writing in conversation
            .comments
            .iter()
            .rev()
            .filter(|(_, on_pr)| *on_pr)
            .map(|(comment, _)| &comment.writing)
        {
            let mark = |name| marked(&writing.body, &format!("{}-{name}:", chat.service().key()));
            let Some(message) = mark(THREAD_ID_MARK).filter(|_| Marker::split(&writing.body).is_none())
            else {
                continue;
            };
            let login = &writing.user.login;
            let is_the_pipeline = login.ends_with("[bot]")
                && self.settings().chat.pipeline_bots.iter().any(|bot| same_bot(bot, login));
            if is_the_pipeline || it.writers.include(&writing.user).await? {
                let is_known = it.call.threads.iter().any(|thread| Thread::first_message(thread) == message);
                return Ok(if is_known {
                    None
                } else {
                    self.or_later(
                        chat,
                        own,
                        chat.find_thread(mark(THREAD_CHANNEL_MARK).unwrap_or_default(), message),
                    )
                    .await
                    .flatten()
                });
            }
        }
        Ok(None)
    }

    pub(super) async fn hear_progress(&self, attempt: &Attempt, cursors: &mut Cursors) -> Result<Vec<Heard>> {
        let mut names = self.store.names_under(&attempt.key(PROGRESS)).await?;
        names.retain(|name| *name > cursors.progress);
        names.sort();
        names.last().inspect(|newest| cursors.progress = newest.to_string());
        Ok(names.iter().map(|name| Heard::Progress(attempt.key(format!("{PROGRESS}/{name}")))).collect())
    }

    fn listening_chat(&self) -> Option<&dyn Chat> {
        self.chat.as_deref().filter(|chat| chat.listens())
    }

    async fn or_later<T>(
        &self,
        forum: &dyn Forum,
        thread: &str,
        request: impl Future<Output = Result<T>>,
    ) -> Option<T> {
        let answer = tokio::time::timeout(self.unread.patience(forum.service()), request)
            .await
            .ok()
            .and_then(Result::ok);
        self.unread.note(forum.service(), thread, answer.is_some());
        answer
    }

    /// Before a merge, a `/rig pause` that cannot be read yet is waited for, unless the service is really down.
    async fn read_news(
        &self,
        it: &Listening<'_>,
        forum: &dyn Forum,
        thread: &str,
        after: &str,
    ) -> Option<Option<Vec<Incoming>>> {
        loop {
            let answer = self.or_later(forum, thread, forum.read(thread, Some(after))).await;
            if answer.is_some() || !it.is_before_a_merge || self.unread.is_down(forum.service()) {
                return answer;
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

/// What follows the name in a hidden comment.
fn marked<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    let mut comments = body.split("<!--").skip(1).filter_map(|rest| Some(rest.split_once("-->")?.0.trim()));
    comments.find_map(|comment| comment.strip_prefix(name)).map(str::trim)
}

fn address(message: &Incoming) -> Address {
    command::address(&message.content, None)
}
