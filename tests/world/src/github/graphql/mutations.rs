//! The changes that only GraphQL can make.

use serde_json::{Value, json};

use super::{FieldError, Resolved, queries};
use crate::github::{
    accounts::{Account, Role},
    api::{pulls::NO_DRAFTS, refs},
    callers::{Access, Caller},
    forge::Forge,
    git::NULL_SHA,
    merging::MergeOrder,
    records::{Comment, Departure, Issue},
};

pub(super) fn run(forge: &mut Forge, caller: &Caller, name: &str, input: &Value) -> Resolved {
    let mut payload = match name {
        "resolveReviewThread" => set_resolved(forge, caller, &input["threadId"], true),
        "unresolveReviewThread" => set_resolved(forge, caller, &input["threadId"], false),
        "markPullRequestReadyForReview" => set_draft(forge, caller, &input["pullRequestId"], false),
        "convertPullRequestToDraft" => set_draft(forge, caller, &input["pullRequestId"], true),
        "enqueuePullRequest" => enqueue(forge, caller, input),
        "dequeuePullRequest" => dequeue(forge, caller, &input["id"]),
        "updateRefs" => delete_ref(forge, caller, input),
        "transferIssue" => transfer_issue(forge, caller, &input["issueId"], &input["repositoryId"]),
        "deleteIssue" => delete_issue(forge, caller, &input["issueId"]),
        _ => Err(FieldError::unsupported("Mutation", name)),
    }?;
    payload["clientMutationId"] = input["clientMutationId"].clone();
    Ok(payload)
}

/// The record that `find` has for the number in a node id of this `kind`.
fn node<T>(id: &Value, kind: &str, find: impl FnOnce(u64) -> Option<T>) -> Result<T, FieldError> {
    let id = id.as_str().unwrap_or_default();
    let number = id.strip_prefix(kind).and_then(|rest| rest.strip_prefix('_')?.parse().ok());
    number.and_then(find).ok_or_else(|| FieldError::not_found(format!("a node with the global id of '{id}'")))
}

fn require(caller: &Caller, scopes: &'static [&'static str], role: Role) -> Result<(), FieldError> {
    caller.require(Access::Write(scopes, role)).map_err(|_| FieldError::forbidden(caller))
}

/// A PR's author needs no role. An App needs both permissions, even on its own PR.
fn require_say_over(forge: &Forge, caller: &Caller, pull: u64) -> Result<(), FieldError> {
    let role = if forge.repo.issues[&pull].opened.by == caller.account { Role::Read } else { Role::Write };
    require(caller, &["pull_requests"], role).and(require(caller, &["contents"], role))
}

fn set_resolved(forge: &mut Forge, caller: &Caller, id: &Value, resolved: bool) -> Resolved {
    let first = node(id, "ReviewThread", |id| {
        forge.repo.review_comments.get(&id).filter(|it| it.reply_to.is_none()).cloned()
    })?;
    let (id, number) = (first.comment.id, first.comment.issue);
    require_say_over(forge, caller, number)?;
    if forge.repo.resolved_threads.contains_key(&id) != resolved {
        let action = if resolved {
            forge.repo.resolved_threads.insert(id, caller.account.clone());
            "resolved"
        } else {
            forge.repo.resolved_threads.remove(&id);
            "unresolved"
        };
        let comments: Value =
            forge.repo.thread_comments(id).map(|it| forge.review_comment_view(it)).collect();
        let payload = json!({
            "thread": { "node_id": format!("ReviewThread_{id}"), "comments": comments },
            "pull_request": forge.listed_pull_view(&forge.repo.pulls[&number]),
        });
        forge.announce(&format!("pull_request_review_thread.{action}"), &caller.account, payload);
    }
    Ok(json!({ "thread": queries::thread(forge, &first) }))
}

fn set_draft(forge: &mut Forge, caller: &Caller, id: &Value, draft: bool) -> Resolved {
    let number = node(id, "PullRequest", |id| forge.repo.pulls.values().find(|pull| pull.id == id))?.number;
    require_say_over(forge, caller, number)?;
    if !forge.repo.is_open(number) {
        return Err(FieldError::unprocessable("The pull request is closed."));
    }
    if draft && forge.repo.is_private_on_free_plan {
        return Err(FieldError::unprocessable(NO_DRAFTS));
    }
    if std::mem::replace(&mut forge.repo.pull_mut(number).draft, draft) != draft {
        let (event, action) = if draft {
            ("convert_to_draft", "converted_to_draft")
        } else {
            ("ready_for_review", "ready_for_review")
        };
        forge.repo.touch(number);
        forge.record_event(number, event, &caller.account, json!({}));
        forge.announce_item(number, action, &caller.account, json!({}));
    }
    Ok(json!({ "pullRequest": queries::pull(forge, &forge.repo.pulls[&number]) }))
}

fn enqueue(forge: &mut Forge, caller: &Caller, input: &Value) -> Resolved {
    let pull = node(&input["pullRequestId"], "PullRequest", |id| {
        forge.repo.pulls.values().find(|pull| pull.id == id)
    })?;
    require(caller, &["contents"], Role::Write)?;
    let method = forge
        .queue_method(&pull.base_ref)
        .ok_or_else(|| FieldError::unprocessable("The base branch has no merge queue."))?;
    if forge.repo.merge_queue.iter().any(|entry| entry.order.pull == pull.number) {
        return Err(FieldError::unprocessable("The pull request is already in the queue."));
    }
    let head = input["expectedHeadOid"].as_str().unwrap_or(&pull.head_sha).to_owned();
    let order = MergeOrder {
        pull: pull.number,
        head,
        caller: caller.clone(),
        method,
        title: None,
        message: None,
        bypass_rulesets: false,
    };
    forge.enqueue(order).map(|()| json!({})).map_err(|refusal| FieldError::unprocessable(&refusal.message))
}

fn dequeue(forge: &mut Forge, caller: &Caller, id: &Value) -> Resolved {
    let number = node(id, "PullRequest", |id| forge.repo.pulls.values().find(|pull| pull.id == id))?.number;
    require(caller, &["contents"], Role::Write)?;
    match forge.dequeue(number) {
        Ok(true) => Ok(json!({})),
        Ok(false) | Err(_) => Err(FieldError::unprocessable("The pull request is not in the queue.")),
    }
}

/// Of all that `updateRefs` can do, this has only the deletion of one ref.
fn delete_ref(forge: &mut Forge, caller: &Caller, input: &Value) -> Resolved {
    let (id, update) =
        (node(&input["repositoryId"], "Repository", |id| forge.repo_by_id(id))?.id, &input["refUpdates"][0]);
    if update["afterOid"] != NULL_SHA || !input["refUpdates"][1].is_null() {
        return Err(FieldError::unsupported("Mutation", "updateRefs"));
    }
    require(caller, &["contents"], Role::Write)?;
    let (name, before) = (update["name"].as_str().unwrap_or_default(), update["beforeOid"].as_str());
    forge.visit(id, |forge| {
        if before.is_some() && before != forge.repo.refs.get(name).map(String::as_str) {
            return Err(FieldError { kind: "INTERNAL", message: "The ref is not at `beforeOid`.".into() });
        }
        refs::remove(forge, name, caller)
            .map(|()| json!({}))
            .map_err(|it| FieldError::unprocessable(&it.message))
    })
}

fn plain_issue(forge: &Forge, id: &Value) -> Result<Issue, FieldError> {
    let mut issues = forge.repo.issues.values().filter(|issue| !forge.repo.pulls.contains_key(&issue.number));
    node(id, "Issue", |id| issues.find(|issue| issue.id == id).cloned())
}

fn delete_issue(forge: &mut Forge, caller: &Caller, id: &Value) -> Resolved {
    let number = plain_issue(forge, id)?.number;
    require(caller, &["administration"], Role::Admin)?;
    forge.announce_item(number, "deleted", &caller.account, json!({}));
    remove_issue(forge, number, Departure::Deleted);
    Ok(json!({ "repository": queries::repository(&forge.repo) }))
}

/// The issue keeps its text and its comments, and gets a new number.
fn transfer_issue(forge: &mut Forge, caller: &Caller, id: &Value, target: &Value) -> Resolved {
    let (issue, target) = (plain_issue(forge, id)?, node(target, "Repository", |id| forge.repo_by_id(id))?);
    require(caller, &["issues"], Role::Write)?;
    if target.owner != forge.repo.owner || target.id == forge.repo.id {
        return Err(FieldError::unprocessable("The new repository must be another one of the same owner."));
    }
    let (target, comments) = (target.id, forge.repo.comments_on(issue.number).cloned().collect());
    let (changes, node) =
        forge.visit(target, |there| receive_issue(there, &caller.account, &issue, comments));
    let url = changes["new_issue"]["url"].as_str().unwrap_or_default().to_owned();
    forge.announce_item(issue.number, "transferred", &caller.account, json!({ "changes": changes }));
    remove_issue(forge, issue.number, Departure::Transferred(url));
    Ok(json!({ "issue": node }))
}

/// Returns the webhook's `changes`, and the new issue as GraphQL shows it.
fn receive_issue(
    forge: &mut Forge,
    actor: &Account,
    issue: &Issue,
    comments: Vec<Comment>,
) -> (Value, Value) {
    let number = forge.add_issue(&issue.opened.by, issue.title.clone(), issue.body.clone());
    forge.repo.touch(number).closed = issue.closed.clone();
    forge.repo.comments.extend(comments.into_iter().map(|it| (it.id, Comment { issue: number, ..it })));
    forge.record_event(number, "transferred", actor, json!({}));
    let issue = &forge.repo.issues[&number];
    (
        json!({ "new_issue": forge.issue_view(issue), "new_repository": forge.repo_view() }),
        queries::issue(forge, issue),
    )
}

fn remove_issue(forge: &mut Forge, number: u64, departure: Departure) {
    forge.repo.issues.remove(&number);
    forge.repo.comments.retain(|_, comment| comment.issue != number);
    forge.repo.events.retain(|_, event| event.issue != number);
    forge.repo.departed.insert(number, departure);
}
