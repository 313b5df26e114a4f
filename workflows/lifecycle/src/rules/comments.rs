//! What people wrote on the issue and its PR: what is a command, what is for the agent, and what is for nobody.

use super::{Context, Hearing, Text};
use crate::{
    calls::{Cursors, Feedback, Heard, Observe, Remark},
    command::{self, Address},
    facts::{Comment, Missing, Review, ReviewComment, Snapshot, Writing},
    gate::{Announcement, Announcements},
    marker::{Kind, Marker},
    names::Attempt,
};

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
    let mut question_is_open = false;
    for Comment { id, writing, created_at } in facts.conversation.comments() {
        let is_on_the_pr = facts.conversation.on_the_pr.iter().any(|it| it.id == *id);
        let cursor = if is_on_the_pr { &mut cursors.pr_comment } else { &mut cursors.issue_comment };
        let is_new = *id > *cursor;
        *cursor = (*cursor).max(*id);
        if let Some(marker) = context.marker(writing) {
            question_is_open =
                marker.kind == Kind::Question || (marker.kind == Kind::Status && question_is_open);
        }
        if !is_new || !is_a_persons(writing) {
            continue;
        }
        let address = command::address(&writing.body, context.rig.app_slug.as_deref());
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
        if let Some(feedback) = review_feedback(review, line_comments, context) {
            let key =
                hearing.keep(call.attempt.key(format!("review-{}", review.id)), Text::Feedback(feedback));
            hearing.heard.push((at, Heard::Review { key, by_bot }));
        }
    }
    Ok(())
}

/// An approval's text, and a review that only chats, are not for the agent. Nor are the agent's own answers.
fn review_feedback(review: &Review, line_comments: &[ReviewComment], context: &Context) -> Option<Feedback> {
    let (by, body) = (review.writing.user.login.clone(), &review.writing.body);
    let remark = |it: &ReviewComment| Remark {
        place: Some(it.line.map_or(it.path.clone(), |line| format!("{}:{line}", it.path))),
        thread: Some(it.in_reply_to_id.unwrap_or(it.id)),
        ..Remark::new(&by, command::words_of(&it.writing.body))
    };
    let on_lines = line_comments
        .iter()
        .filter(|it| it.pull_request_review_id == Some(review.id) && is_a_persons(&it.writing));
    let remarks: Vec<_> =
        [Remark::new(&by, command::words_of(body))].into_iter().chain(on_lines.map(remark)).collect();
    let requests_changes = review.state == "CHANGES_REQUESTED";
    let is_addressed = command::address(body, context.rig.app_slug.as_deref()) == Address::Agent;
    (requests_changes || is_addressed || remarks.len() > 1).then_some(Feedback::Review {
        by,
        requests_changes,
        remarks,
    })
}
