//! What people wrote on the issue and its PR.

use anyhow::Result;
use jiff::Timestamp;
use rig_github::{
    Attached, RepoApi,
    model::{Comment, Pull, Review, ReviewComment},
};
use rig_lifecycle::{
    calls::{Cursors, Feedback, Heard, Observe, Remark},
    command::{self, Address, Command},
    gate::{Announcement, Announcements},
    marker::{Kind, Marker},
    names::{Attempt, Key},
};

use super::Writers;
use crate::Conductor;

pub(super) struct Conversation {
    /// On the issue and on the PR, oldest first. The flag is true for those on the PR.
    pub comments: Vec<(Comment, bool)>,
    pub reviews: Vec<Review>,
}

impl Conversation {
    pub async fn read(api: &RepoApi, issue: Option<u64>, pr: Option<u64>) -> Result<Self> {
        let comments = async |number: Option<u64>, on_pr: bool| match number {
            Some(number) => {
                anyhow::Ok(api.comments(number).await?.into_iter().map(|it| (it, on_pr)).collect())
            }
            None => Ok(Vec::new()),
        };
        let reviews = async {
            match pr {
                Some(pr) => Ok(api.reviews(pr).await?),
                None => Ok(Vec::new()),
            }
        };
        let (on_issue, on_pr, reviews) =
            tokio::try_join!(comments(issue, false), comments(pr, true), reviews)?;
        let mut comments = [on_issue, on_pr].concat();
        comments.sort_by_key(|(comment, _)| comment.id);
        Ok(Self { comments, reviews })
    }

    pub fn announcements(&self, api: &RepoApi, attempt: &Attempt, pull: Option<&Pull>) -> Announcements {
        let opening = pull.map(|pull| (0, pull.created_at, &pull.writing));
        let comments = self.comments.iter().map(|(it, _)| (it.id, it.created_at, &it.writing));
        let mut all: Vec<_> = (opening.into_iter().chain(comments))
            .filter_map(|(comment, at, writing)| {
                let (marker, _) = writing.marked_by(api.identity())?;
                // Nobody checks who last edited a status comment, so one announces nothing.
                (marker.kind != Kind::Status && marker.get("attempt") == Some(attempt.id))
                    .then_some(Announcement { comment, at, head: marker.get("head")? })
            })
            .collect();
        all.sort_by_key(|it| (it.at, it.comment));
        Announcements(all)
    }
}

impl Conductor {
    /// What writers have said since the cursors, and the cursors after that.
    pub(super) async fn hear(
        &self,
        api: &RepoApi,
        call: &Observe,
        conversation: &Conversation,
        announcements: &Announcements,
        writers: &Writers<'_>,
    ) -> Result<(Vec<(Timestamp, Heard)>, Cursors)> {
        let (attempt, mut cursors) = (&call.attempt, call.cursors.clone());
        let mut heard: Vec<(Timestamp, Heard)> = Vec::new();
        let mut question_is_open = false;
        for (comment, on_pr) in &conversation.comments {
            let Comment { id, writing, created_at } = comment;
            let cursor = if *on_pr { &mut cursors.pr_comment } else { &mut cursors.issue_comment };
            let is_new = *id > *cursor;
            *cursor = (*cursor).max(*id);
            if let Some((marker, _)) = writing.marked_by(api.identity()) {
                question_is_open =
                    marker.kind == Kind::Question || (marker.kind == Kind::Status && question_is_open);
                continue;
            }
            let address = command::address(&writing.body, api.identity().app_slug.as_deref());
            let follows_a_question =
                question_is_open || call.asked_at.is_some_and(|at| created_at.as_second() >= at.as_second());
            let matters =
                is_new && !writing.body.is_empty() && (address != Address::Others || follows_a_question);
            if !matters || Marker::split(&writing.body).is_some() || !writers.include(&writing.user).await? {
                continue;
            }
            let by = writing.user.login.clone();
            let images = self.keep_images(api, attempt, Attached::ToComment(*id), &writing.body).await?;
            let message =
                Feedback::Message(Remark { images, ..Remark::new(&by, command::words_of(&writing.body)) });
            let key = attempt.key(format!("comment-{id}"));
            let said = match address {
                Address::Command(command) => {
                    // Otherwise the command would be obeyed once the item has ended.
                    if command == Command::Adopt {
                        self.store.put(&crate::adoption::receipt(api.repo(), *id), &true).await?;
                    }
                    let head = announcements.head_meant(*id, *created_at, self.settings().timing.settle);
                    Heard::Command { by, comment: *id, command, head }
                }
                Address::Agent => Heard::Message(self.keep(key, &message).await?),
                Address::Others => Heard::Reply(self.keep(key, &message).await?),
            };
            heard.push((*created_at, said));
        }
        if let Some(candidate) = &call.candidate {
            heard.extend(
                self.hear_reviews(api, attempt, candidate.pr, conversation, &mut cursors, writers).await?,
            );
        }
        Ok((heard, cursors))
    }

    /// Every comment on a line belongs to a review, even one that was written by itself.
    async fn hear_reviews(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        pr: u64,
        conversation: &Conversation,
        cursors: &mut Cursors,
        writers: &Writers<'_>,
    ) -> Result<Vec<(Timestamp, Heard)>> {
        let mut inline = None;
        let mut heard = Vec::new();
        for review in &conversation.reviews {
            let Some(at) = review.submitted_at.filter(|at| cursors.pass_review(*at, review.id)) else {
                continue;
            };
            let user = &review.writing.user;
            let by_bot = user.login.ends_with("[bot]") && self.settings().review.lists_bot(&user.login);
            if Marker::split(&review.writing.body).is_some() || !(by_bot || writers.include(user).await?) {
                continue;
            }
            if inline.is_none() {
                inline = Some(api.review_comments(pr).await?);
            }
            if let Some(feedback) = review_feedback(api, review, inline.as_deref().unwrap_or_default()) {
                let key = self.keep(attempt.key(format!("review-{}", review.id)), &feedback).await?;
                heard.push((at, Heard::Review { key, by_bot }));
            }
        }
        Ok(heard)
    }

    pub(crate) async fn keep(&self, key: Key, feedback: &Feedback) -> Result<Key> {
        self.store.put(&key, feedback).await?;
        Ok(key)
    }
}

/// An approval's text, and a review that only chats, are not for the agent. Nor are the agent's own answers.
fn review_feedback(api: &RepoApi, review: &Review, inline: &[ReviewComment]) -> Option<Feedback> {
    let by = review.writing.user.login.clone();
    let by_people: Vec<_> = inline
        .iter()
        .filter(|it| !it.writing.body.is_empty() && Marker::split(&it.writing.body).is_none())
        .cloned()
        .collect();
    let on_lines = remarks_on_lines(&by, review, &by_people);
    let requests_changes = review.state == "CHANGES_REQUESTED";
    let is_addressed =
        command::address(&review.writing.body, api.identity().app_slug.as_deref()) == Address::Agent;
    let is_for_the_agent = requests_changes || is_addressed || !on_lines.is_empty();
    let remarks = [vec![Remark::new(&by, command::words_of(&review.writing.body))], on_lines].concat();
    is_for_the_agent.then_some(Feedback::Review { by, requests_changes, remarks })
}

fn remarks_on_lines(by: &str, review: &Review, comments: &[ReviewComment]) -> Vec<Remark> {
    let remark = |it: &ReviewComment| Remark {
        place: Some(it.line.map_or(it.path.clone(), |line| format!("{}:{line}", it.path))),
        thread: Some(it.in_reply_to_id.unwrap_or(it.id)),
        ..Remark::new(by, command::words_of(&it.writing.body))
    };
    comments.iter().filter(|it| it.pull_request_review_id == Some(review.id)).map(remark).collect()
}
