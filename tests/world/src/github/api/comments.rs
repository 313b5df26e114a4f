//! Comments on an issue, or in a PR's conversation.

use serde_json::{Value, json};

use super::issues;
use crate::github::{
    accounts::Role,
    call::{Answer, Call, Refusal, created, no_content, ok},
    forge::Forge,
    records::{Act, Comment, Time},
    views::merged,
};

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let comments = forge.repo.comments_on(call.key_in(&forge.repo.issues, "issue_number")?);
    Ok(call.page(comments.filter(|comment| call.is_since(comment.updated)), |comment| {
        forge.comment_view(comment)
    }))
}

pub fn list_all(forge: &mut Forge, call: &Call) -> Answer {
    Ok(call.page(select(call, forge.repo.comments.values(), |it| it), |comment| forge.comment_view(comment)))
}

/// Applies `since`, `sort` and `direction` to comments of either kind. Without `sort`, the
/// direction is ignored.
pub fn select<'a, T>(
    call: &Call,
    all: impl Iterator<Item = &'a T>,
    comment: fn(&T) -> &Comment,
) -> Vec<&'a T> {
    let mut selected: Vec<_> = all.filter(|it| call.is_since(comment(it).updated)).collect();
    match call.query("sort") {
        Some("updated") => call.sort(&mut selected, "desc", |it| comment(it).updated),
        Some(_) => call.sort(&mut selected, "desc", |it| comment(it).written.at),
        None => {}
    }
    selected
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.rendered(
        call,
        forge.comment_view(&forge.repo.comments[&call.key_in(&forge.repo.comments, "comment_id")?]),
    ))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let (issue, body) = (issues::writable(forge, call)?, call.required_prose("IssueComment")?);
    let comment = compose(forge, call, issue, body);
    forge.repo.comments.insert(comment.id, comment.clone());
    created(announce(forge, call, &comment, "created", json!({})))
}

pub fn compose(forge: &mut Forge, call: &Call, issue: u64, body: String) -> Comment {
    let written = Act::now(call.actor());
    Comment { id: forge.next_id(), issue, body, updated: written.at, written, last_edit: None }
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let mut comment = changeable(forge, call)?;
    let old = std::mem::replace(&mut comment.body, call.required_prose("IssueComment")?);
    (comment.updated, comment.last_edit) = (Time::now(), Some(Act::now(call.actor())));
    forge.repo.comments.insert(comment.id, comment.clone());
    ok(announce(forge, call, &comment, "edited", json!({ "changes": { "body": { "from": old } } })))
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let comment = changeable(forge, call)?;
    forge.repo.comments.remove(&comment.id);
    announce(forge, call, &comment, "deleted", json!({}));
    no_content()
}

fn changeable(forge: &Forge, call: &Call) -> Result<Comment, Refusal> {
    let comment = &forge.repo.comments[&call.key_in(&forge.repo.comments, "comment_id")?];
    issues::require_scope(forge, call, comment.issue)?;
    require_author_or_writer(call, comment).map(|()| comment.clone())
}

pub fn require_author_or_writer(call: &Call, comment: &Comment) -> Result<(), Refusal> {
    let allowed = comment.written.by == *call.actor() || call.caller.ranks(Role::Write);
    if allowed { Ok(()) } else { Err(Refusal::new(403, "Must have admin rights to Repository.")) }
}

/// Marks the issue as updated, sends the webhook, and returns the comment's JSON.
fn announce(forge: &mut Forge, call: &Call, comment: &Comment, action: &str, fields: Value) -> Value {
    forge.repo.touch(comment.issue);
    let (issue, view) = (forge.issue_view(&forge.repo.issues[&comment.issue]), forge.comment_view(comment));
    let payload = merged(json!({ "issue": issue, "comment": view }), fields);
    forge.announce(&format!("issue_comment.{action}"), call.actor(), payload);
    view
}
