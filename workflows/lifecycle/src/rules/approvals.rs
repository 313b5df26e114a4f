//! Whose reviews and approvals count, and for which commit.

use super::Context;
use crate::{
    calls::Candidate,
    command::{self, Address, Command},
    facts::{Missing, Review, Snapshot, User},
    gate::{Announcements, Approval, PersonReview, Stance},
    marker::Marker,
    messages::OPERATOR,
    names::Sha,
};

/// What people with write access have said about the PR.
pub(super) struct Approvals {
    pub reviews: Vec<PersonReview>,
    pub commands: Vec<Approval>,
    /// The earlier heads whose approval holds for this one.
    pub same_change: Vec<Sha>,
}

pub(super) fn of(
    head: &Sha,
    candidate: &Candidate,
    facts: &Snapshot,
    announcements: &Announcements,
    context: &Context,
) -> Result<Approvals, Missing> {
    let is_open = facts.pull.as_ref().is_some_and(|it| it.base_tip.is_some());
    let mut reviews = Vec::new();
    for review in &facts.conversation.reviews {
        let Some(mut counted) = person_review(review, context) else { continue };
        if is_open && counted.stance == Stance::Approves {
            counted.head = approved_commit(review, facts, announcements)?;
        }
        reviews.push(counted);
    }
    let mut commands = Vec::new();
    for comment in facts.conversation.comments().into_iter().filter(|it| it.id > candidate.approvals_after) {
        if let Address::Command(Command::Approve(typed)) =
            command::address(&comment.writing.body, context.bot())
            && context.is_writer(&comment.writing.user)
        {
            commands.push((comment, typed));
        }
    }
    // Write access is checked again at each look, so an approval lapses with it.
    let in_chat = candidate.approval_in_chat.clone().filter(|it| context.is_writer(&User::named(&it.by)));

    let by_signal = candidate.approved_by_signal.clone().map(|head| Approval {
        id: 0,
        by: OPERATOR.into(),
        head: Some(head),
    });
    let bind = |same_change: &[Sha]| -> Vec<Approval> {
        let on_github = commands.iter().map(|(comment, typed)| {
            let (id, at) = (comment.id, comment.created_at);
            let head = match typed {
                Some(typed) => {
                    let is_named = |it: &&Sha| {
                        announcements.is_named(it, candidate.last_push.as_ref() == Some(it), typed, id, at)
                    };
                    [head].into_iter().chain(same_change).find(is_named).cloned()
                }
                None => announcements.head_meant(id, at, context.settings.timing.settle),
            };
            Approval { id, by: comment.writing.user.login.clone(), head }
        });
        by_signal.clone().into_iter().chain(on_github).chain(in_chat.clone()).collect()
    };

    // Which earlier heads make the same change matters only if someone has approved another head than this.
    let commands = bind(&[]);
    let approving = reviews.iter().filter(|it| it.stance == Stance::Approves).map(|it| &it.head);
    if !is_open || approving.chain(commands.iter().map(|it| &it.head)).all(|it| it.as_ref() == Some(head)) {
        return Ok(Approvals { reviews, commands, same_change: Vec::new() });
    }
    let same_change = facts.details.same_change.clone().ok_or(Missing::SameChange)?;
    Ok(Approvals { reviews, commands: bind(&same_change), same_change })
}

/// GitHub moves an approval's `commit_id` along with a rebase or an update of the branch. Nobody can approve a commit
/// before it is there, so such an approval is for the head that rig had shown by then.
fn approved_commit(
    review: &Review,
    facts: &Snapshot,
    announcements: &Announcements,
) -> Result<Option<Sha>, Missing> {
    let (Some(named), Some(at)) = (&review.commit_id, review.submitted_at) else { return Ok(None) };
    let mut shown = announcements.0.iter().filter(|it| it.at <= at).map(|it| &it.head);
    let was_there = shown.clone().any(|head| head == named)
        || *facts.details.arrivals.get(named).ok_or_else(|| Missing::Arrival(named.clone()))? <= at;
    Ok(if was_there { Some(named.clone()) } else { shown.next_back().cloned() })
}

fn person_review(review: &Review, context: &Context) -> Option<PersonReview> {
    let stance = match review.state.as_str() {
        "APPROVED" => Stance::Approves,
        "CHANGES_REQUESTED" => Stance::Objects,
        "DISMISSED" => Stance::Dismissed,
        "COMMENTED" => Stance::Comments,
        _ => return None,
    };
    // With one token, rig's reviewer has a person's account.
    let is_rigs = Marker::split(&review.writing.body).is_some()
        && matches!(stance, Stance::Approves | Stance::Comments);
    let by = &review.writing.user;
    (!is_rigs && context.is_writer(by)).then(|| PersonReview {
        id: review.id,
        by: by.login.clone(),
        head: review.commit_id.clone(),
        stance,
    })
}
