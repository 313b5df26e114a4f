//! What people wrote in an item's threads and on its Linear issue.

use jiff::{SignedDuration, Timestamp};

use super::{Context, Hearing, Text, comments::is_a_persons};
use crate::{
    calls::{Cursors, Heard, MessageId, Observe, Remark, Thread, Unheard},
    command::{self, Address, Command},
    facts::{Author, Comment, Incoming, Missing, Snapshot},
    gate::Announcements,
    messages::{THREAD_CHANNEL_MARK, THREAD_ID_MARK},
    names::{Sha, digest},
    settings::{Service, same_bot},
};

/// A chat message counts as written after every comment that is older.
const AFTER_ANY_COMMENT: u64 = u64::MAX;
/// How many people one item tells that it does not listen to them.
const MAX_UNHEARD: usize = 16;

/// Adds what writers have said, and returns the messages that were taken. A thread that was not read keeps its cursor.
pub(super) fn hear(
    call: &Observe,
    facts: &Snapshot,
    announcements: &Announcements,
    cursors: &mut Cursors,
    hearing: &mut Hearing,
    context: &Context,
) -> Result<Vec<MessageId>, Missing> {
    let (mut taken, mut room) = (Vec::new(), call.room.saturating_sub(hearing.heard.len()));
    let began = facts.labelled_at(&call.attempt);
    for thread in &facts.threads {
        // A pipeline's thread may be older than the attempt. A request's thread has a cursor, and all after it counts.
        let since = began.filter(|_| !cursors.chat.contains_key(&thread.id)).unwrap_or(Timestamp::MIN);
        let by_people: Vec<_> = thread
            .messages
            .iter()
            .filter(|it| matches!(it.author, Author::Person { .. }) && it.at >= since)
            .collect();
        let is_prose = |it: &Incoming| {
            !matches!(command::address(&it.content, None), Address::Command(_)) && !it.is_empty()
        };
        // Each run is one command, or the messages that one person wrote in a row.
        for run in by_people.chunk_by(|a, b| a.author == b.author && is_prose(a) && is_prose(b)) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let Author::Person { id: user, name } = &first.author else { continue };
            let writer = context.writer_behind(thread.service, user, name);
            let by = match writer.and_then(|by| if first.is_empty() { Err(Unheard::NoText) } else { Ok(by) })
            {
                Ok(by) => by,
                Err(why) => {
                    // On Linear, the copying of comments to GitHub tells them.
                    let is_news =
                        !cursors.unheard.contains(&digest(user)) && cursors.unheard.len() < MAX_UNHEARD;
                    if is_news && thread.service != Service::Linear {
                        cursors.unheard.push(digest(user));
                        hearing.heard.push((first.at, Heard::Unheard(why)));
                    }
                    continue;
                }
            };
            let mut is_taken = true;
            let heard = if let Address::Command(command) = command::address(&first.content, None) {
                let head = match &command {
                    Command::Approve(Some(typed)) => head_named(typed, first.at, call, facts, announcements),
                    Command::Approve(None) | Command::OverrideCi | Command::OverrideReview => {
                        let history = facts.details.thread_histories.get(&thread.id);
                        let history = history.ok_or_else(|| Missing::ThreadHistory(thread.id.clone()))?;
                        head_shown(first.at, history, announcements, context.settings.timing.settle)
                    }
                    _ => None,
                };
                match command {
                    Command::Approve(_) => {
                        Heard::ChatApproval { by: by.clone(), message: first.number, at: first.at, head }
                    }
                    command => Heard::Command { by: by.clone(), comment: first.number, command, head },
                }
            } else {
                (is_taken, room) = (room > 0, room.saturating_sub(1));
                let text: Vec<_> = run.iter().map(|it| command::words_of(&it.content)).collect();
                let key = call.attempt.key(format!("chat-{}-{}", first.number, last.number));
                let (remark, images) = (
                    Remark::new(&by, text.join("\n\n")),
                    run.iter().flat_map(|it| it.images.clone()).collect(),
                );
                Heard::Message(hearing.keep(key, Text::Message { remark, service: thread.service, images }))
            };
            hearing.heard.push((first.at, heard));
            if let Some(it) = run.iter().find(|it| command::has_a_misplaced_command(&it.content, None)) {
                hearing.answer_misplaced_command(it.at, &by, it.number);
            }
            let id = |it: &&Incoming| MessageId {
                service: thread.service,
                thread: thread.id.clone(),
                id: it.id.clone(),
            };
            taken.extend(run.iter().filter(|_| is_taken).map(id));
        }
        cursors.chat.extend(thread.messages.last().map(|newest| (thread.id.clone(), newest.id.clone())));
    }
    Ok(taken)
}

fn head_named(
    typed: &str,
    at: Timestamp,
    call: &Observe,
    facts: &Snapshot,
    announcements: &Announcements,
) -> Option<Sha> {
    let last_push = call.candidate.as_ref().and_then(|it| it.last_push.as_ref());
    let mut heads =
        facts.pull.iter().map(|it| &it.pull.head.sha).chain(announcements.0.iter().map(|it| &it.head));
    heads
        .find(|head| announcements.is_named(head, last_push == Some(head), typed, AFTER_ANY_COMMENT, at))
        .cloned()
}

/// The commit that a command without one means, as on GitHub. The thread may lag behind, so it must have shown it too.
fn head_shown(
    at: Timestamp,
    history: &[Incoming],
    announcements: &Announcements,
    settle: SignedDuration,
) -> Option<Sha> {
    let head = announcements.head_meant(AFTER_ANY_COMMENT, at, settle)?;
    let first_shown =
        history.iter().find(|it| it.author == Author::Rig && it.content.contains(head.short()))?.at;
    let replaced_another = announcements.0.iter().any(|it| it.head != head);
    let notice = if replaced_another { settle } else { SignedDuration::ZERO };
    (first_shown + notice < at).then_some(head)
}

/// The channel and the message that the newest trusted comment on the PR names, unless the item has that thread already.
pub fn pipeline_thread<'a>(
    on_the_pr: &'a [Comment],
    threads: &[String],
    context: &Context,
) -> Option<(&'a str, &'a str)> {
    let chat = &context.settings.chat;
    let (channel, message) =
        on_the_pr.iter().rev().map(|it| &it.writing).filter(|it| is_a_persons(it)).find_map(|writing| {
            let mark = |name| marked(&writing.body, &format!("{}-{name}:", chat.service.key()));
            let (message, login) = (mark(THREAD_ID_MARK)?, &writing.user.login);
            let is_the_pipeline =
                login.ends_with("[bot]") && chat.pipeline_bots.iter().any(|bot| same_bot(bot, login));
            (is_the_pipeline || context.is_writer(&writing.user))
                .then(|| (mark(THREAD_CHANNEL_MARK).unwrap_or_default(), message))
        })?;
    threads.iter().all(|thread| Thread::first_message(thread) != message).then_some((channel, message))
}

/// What follows the name in a hidden comment.
fn marked<'a>(body: &'a str, name: &str) -> Option<&'a str> {
    let mut comments = body.split("<!--").skip(1).filter_map(|rest| Some(rest.split_once("-->")?.0.trim()));
    comments.find_map(|comment| comment.strip_prefix(name)).map(str::trim)
}
