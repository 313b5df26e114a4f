//! What people wrote on the issue and its PR: what is a command, what is for the agent, and what is for nobody.

use super::{Context, Hearing, Text};
use crate::{
    calls::{Cursors, Feedback, Heard, Observe, Remark},
    command::{self, Address},
    facts::{Comment, Missing, Review, ReviewComment, Snapshot, Writing},
    gate::{Announcement, Announcements},
    marker::{Kind, Marker},
    names::Attempt,
    text::cut,
};

/// GitHub's page shows a comment's lines and this many above them.
const HUNK_CONTEXT_LINES: usize = 3;
const MAX_HUNK_BYTES: usize = 8 * 1024;

/// Whether a text has words that are not rig's. One that someone other than its author has edited is empty.
pub fn is_a_persons(writing: &Writing) -> bool {
    !writing.body.is_empty() && Marker::split(&writing.body).is_none()
}

/// Each time that rig has named a head to people, in this attempt.
pub(super) fn announcements(attempt: &Attempt, facts: &Snapshot, context: &Context) -> Announcements {
    let opening = facts.pull.as_ref().map(|it| (0, it.pull.created_at, &it.pull.writing));
    let comments = facts.conversation.comments().into_iter().map(|it| (it.id, it.created_at, &it.writing));
    let mut all: Vec<_> = (opening.into_iter().chain(comments))
        .filter_map(|(comment, at, writing)| {
            let marker = context.marker(writing)?;
            // Nobody checks who last edited a status comment, so one announces nothing.
            (marker.kind != Kind::Status && marker.get("attempt") == Some(attempt.id))
                .then_some(Announcement { comment, at, head: marker.get("head")? })
        })
        .collect();
    all.sort_by_key(|it| (it.at, it.comment));
    Announcements(all)
}

/// Adds what writers have said since the cursors, and moves the cursors past it.
pub(super) fn hear(
    call: &Observe,
    facts: &Snapshot,
    announcements: &Announcements,
    cursors: &mut Cursors,
    hearing: &mut Hearing,
    context: &Context,
) -> Result<(), Missing> {
    // A PR may be older than the attempt. An adoption sets the cursor at its command, and all after that counts.
    let pr_is_heard_from = facts.labelled_at(&call.attempt).filter(|_| cursors.pr_comment == 0);
    let mut question_is_open = false;
    for Comment { id, writing, created_at } in facts.conversation.comments() {
        let is_on_the_pr = facts.conversation.on_the_pr.iter().any(|it| it.id == *id);
        let cursor = if is_on_the_pr { &mut cursors.pr_comment } else { &mut cursors.issue_comment };
        let is_new = *id > *cursor && !(is_on_the_pr && pr_is_heard_from.is_some_and(|it| *created_at < it));
        *cursor = (*cursor).max(*id);
        if let Some(marker) = context.marker(writing) {
            question_is_open =
                marker.kind == Kind::Question || (marker.kind == Kind::Status && question_is_open);
        }
        if !is_new || !is_a_persons(writing) {
            continue;
        }
        if command::has_a_misplaced_command(&writing.body, context.bot()) && context.is_writer(&writing.user)
        {
            hearing.answer_misplaced_command(*created_at, &writing.user.login, *id);
        }
        let address = command::address(&writing.body, context.bot());
        let follows_a_question =
            question_is_open || call.asked_at.is_some_and(|at| created_at.as_second() >= at.as_second());
        if (address == Address::Others && !follows_a_question) || !context.is_writer(&writing.user) {
            continue;
        }
        let by = writing.user.login.clone();
        let mut keep = |by| {
            hearing.keep(
                call.attempt.key(format!("comment-{id}")),
                Text::Comment { id: *id, by, body: writing.body.clone() },
            )
        };
        let heard = match address {
            Address::Command(command) => {
                let head = announcements.head_meant(*id, *created_at, context.settings.timing.settle);
                Heard::Command { by, comment: *id, command, head }
            }
            Address::Agent => Heard::Message(keep(by)),
            Address::Others => Heard::Reply(keep(by)),
        };
        hearing.heard.push((*created_at, heard));
    }

    // Every comment on a line belongs to a review, even one that was written by itself.
    for review in &facts.conversation.reviews {
        let Some(at) = review.submitted_at.filter(|at| cursors.pass_review(*at, review.id)) else { continue };
        let user = &review.writing.user;
        let by_bot = user.login.ends_with("[bot]") && context.settings.review.lists_bot(&user.login);
        if Marker::split(&review.writing.body).is_some() || !(by_bot || context.is_writer(user)) {
            continue;
        }
        let line_comments = facts.details.line_comments.as_ref().ok_or(Missing::LineComments)?;
        let body = &review.writing.body;
        let has_a_command =
            command::is_command(body, context.bot()) || command::has_a_misplaced_command(body, context.bot());
        if has_a_command && !by_bot {
            hearing.answer_misplaced_command(at, &user.login, review.id);
        }
        if let Some(feedback) = review_feedback(review, line_comments, by_bot, context) {
            let key =
                hearing.keep(call.attempt.key(format!("review-{}", review.id)), Text::Feedback(feedback));
            hearing.heard.push((at, Heard::Review { key, by_bot }));
        }
    }
    Ok(())
}

/// An approval's text is not for the agent, nor is a bot's bare summary, nor are the agent's own answers.
fn review_feedback(
    review: &Review,
    line_comments: &[ReviewComment],
    by_bot: bool,
    context: &Context,
) -> Option<Feedback> {
    let (by, body) = (review.writing.user.login.clone(), &review.writing.body);
    let remark = |it: &ReviewComment| Remark {
        place: Some(place(it)),
        hunk: Some(end_of_hunk(it)).filter(|hunk| !hunk.is_empty()),
        thread: Some(it.in_reply_to_id.unwrap_or(it.id)),
        ..Remark::new(&by, command::words_of(&it.writing.body))
    };
    let on_lines = line_comments
        .iter()
        .filter(|it| it.pull_request_review_id == Some(review.id) && is_a_persons(&it.writing));
    let remarks: Vec<_> =
        [Remark::new(&by, command::words_of(body))].into_iter().chain(on_lines.map(remark)).collect();
    let requests_changes = review.state == "CHANGES_REQUESTED";
    let is_addressed = command::address(body, context.bot()) == Address::Agent;
    let is_a_summary = review.state == "COMMENTED"
        && !by_bot
        && !body.trim().is_empty()
        && !command::is_command(body, context.bot());
    (requests_changes || is_addressed || is_a_summary || remarks.len() > 1).then_some(Feedback::Review {
        by,
        requests_changes,
        remarks,
    })
}

fn place(comment: &ReviewComment) -> String {
    let Some((first, last)) = comment.lines() else { return comment.path.clone() };
    let range = if first == last { last.to_string() } else { format!("{first}-{last}") };
    let version = match (comment.side.as_deref(), comment.line) {
        (Some("LEFT"), _) => ", as it is on the base",
        (_, None) => ", as it was before a later push",
        _ => "",
    };
    format!("{}:{range}{version}", comment.path)
}

/// A hunk ends at the comment's last line, and in a new file it begins at the first.
fn end_of_hunk(comment: &ReviewComment) -> String {
    let Some((first, last)) = comment.lines() else { return String::new() };
    let other_side = if comment.side.as_deref() == Some("LEFT") { '+' } else { '-' };
    let (lines, wanted) =
        (comment.diff_hunk.lines(), last.saturating_sub(first) as usize + 1 + HUNK_CONTEXT_LINES);
    let lines: Vec<_> = lines.filter(|line| !line.starts_with("@@")).collect();
    let mut on_this_side = (0..lines.len()).rev().filter(|index| !lines[*index].starts_with(other_side));
    cut(&lines[on_this_side.nth(wanted - 1).unwrap_or(0)..].join("\n"), MAX_HUNK_BYTES)
}
