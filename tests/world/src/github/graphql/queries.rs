//! GraphQL's objects, and the fields that look them up.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{FieldError, Resolved, document::Field};
use crate::github::{
    accounts::Account,
    callers::{Access, Caller},
    forge::Forge,
    records::{Act, Comment, Issue, Pull, Repo, ReviewComment},
    rules::{CheckState, Route, Rules, items},
    views::{current_line, merged},
};

const MAX_PAGE: u64 = 100;

pub(super) fn resolve(
    forge: &mut Forge,
    caller: &Caller,
    parent_kind: &str,
    parent: &Value,
    field: &Field,
) -> Resolved {
    if (parent_kind, field.name.as_str()) == ("Query", "nodes") {
        caller
            .require(Access::Read(&["issues", "pull_requests"]))
            .map_err(|_| FieldError::forbidden(caller))?;
        return items(&field.arguments["ids"]).iter().map(|id| node_in_any_repo(forge, id)).collect();
    }
    let forge = &*forge;
    let text = |name: &str| field.arguments[name].as_str().unwrap_or_default();
    let require = |scopes| caller.require(Access::Read(scopes)).map_err(|_| FieldError::forbidden(caller));
    let (repo, number) = (&forge.repo, field.arguments["number"].as_u64().unwrap_or_default());
    let no_such = |what: &str| FieldError::not_found(format!("{what} with the number of {number}"));
    match (parent_kind, field.name.as_str()) {
        ("Query", "repository") => {
            let (owner, name) = (text("owner"), text("name"));
            let missing = || FieldError::not_found(format!("a Repository with the name '{owner}/{name}'"));
            forge.repo_named(owner, name).map(repository).ok_or_else(missing)
        }
        ("Repository", "issue") => {
            require(&["issues"])?;
            let found = repo.issues.get(&number).filter(|_| !repo.pulls.contains_key(&number));
            found.map(|it| issue(forge, it)).ok_or_else(|| no_such("an Issue"))
        }
        ("Repository", "pullRequest") => {
            require(&["pull_requests"])?;
            repo.pulls.get(&number).map(|it| pull(forge, it)).ok_or_else(|| no_such("a PullRequest"))
        }
        ("Repository", "ref") => {
            require(&["contents"])?;
            Ok(branch(forge, caller, text("qualifiedName").trim_start_matches("refs/heads/")))
        }
        ("Repository", "mergeQueue") => {
            let has_queue = repo.rules(text("branch")).iter().any(|rules| rules.queue.is_some());
            Ok(has_queue.then(|| json!({ "id": format!("MergeQueue_{}", text("branch")) })).into())
        }
        (_, "reviewThreads" | "comments") => connection(items(&parent[&field.name]), field),
        (_, name) => parent.get(name).cloned().ok_or_else(|| FieldError::unsupported(parent_kind, name)),
    }
}

fn connection(all: &[Value], Field { name, arguments, .. }: &Field) -> Resolved {
    let Some(size) =
        arguments["first"].as_u64().or(arguments["last"].as_u64()).filter(|size| *size <= MAX_PAGE)
    else {
        let message =
            format!("The `{name}` connection needs a `first` or `last` value of at most {MAX_PAGE}.");
        return Err(FieldError { kind: "MISSING_PAGINATION_BOUNDARIES", message });
    };
    let cursor = |node: &Value| BASE64_STANDARD.encode(node["id"].to_string());
    let rest = match arguments["after"].as_str() {
        None => all,
        Some(after) => {
            let invalid = || FieldError {
                kind: "INVALID_CURSOR_ARGUMENTS",
                message: format!("`{after}` is not a valid cursor."),
            };
            &all[all.iter().position(|node| cursor(node) == after).ok_or_else(invalid)? + 1..]
        }
    };
    let size = rest.len().min(size as usize);
    let (nodes, later) = if arguments["first"].is_null() {
        (&rest[rest.len() - size..], &[][..])
    } else {
        rest.split_at(size)
    };
    let page = json!({ "hasNextPage": !later.is_empty(), "endCursor": nodes.last().map(cursor) });
    Ok(json!({ "nodes": nodes, "pageInfo": page, "totalCount": all.len() }))
}

pub fn repository(repo: &Repo) -> Value {
    json!({ "repo": repo.id, "id": format!("Repository_{}", repo.id), "nameWithOwner": repo.full_name() })
}

/// GraphQL names an App by its bare slug, and a deleted user not at all.
fn actor(forge: &Forge, account: &Account) -> Value {
    let kind = if account.login.ends_with("[bot]") { "Bot" } else { "User" };
    let actor = json!({ "__typename": kind, "login": account.login.trim_end_matches("[bot]") });
    (!forge.accounts.is_deleted(account)).then_some(actor).into()
}

/// The fields of the interface `Comment`, which issues and reviews have too.
fn writing(forge: &Forge, body: &str, written: &Act, edit: &Option<Act>) -> Value {
    json!({
        "body": body,
        "author": actor(forge, &written.by),
        "lastEditedAt": edit.as_ref().map(|edit| edit.at),
        "editor": edit.as_ref().map(|edit| actor(forge, &edit.by)),
    })
}

fn node_in_any_repo(forge: &mut Forge, id: &Value) -> Resolved {
    let found = forge.repo_ids().into_iter().find_map(|repo| forge.visit(repo, |forge| node(forge, id)));
    found.ok_or_else(|| FieldError::not_found(format!("a node with the global id of {id}")))
}

fn node(forge: &Forge, id: &Value) -> Option<Value> {
    let of_comment = |it: &Comment| writing(forge, &it.body, &it.written, &it.last_edit);
    let find = |(kind, id): (&str, &str)| {
        let (repo, id) = (&forge.repo, id.parse().ok()?);
        match kind {
            "IssueComment" => repo.comments.get(&id).map(of_comment),
            "ReviewComment" => repo.review_comments.get(&id).map(|it| of_comment(&it.comment)),
            "Review" => {
                repo.reviews.get(&id).map(|it| writing(forge, &it.body, &it.submitted, &it.last_edit))
            }
            _ => None,
        }
    };
    id.as_str().and_then(|id| id.split_once('_')).and_then(find)
}

pub fn issue(forge: &Forge, issue: &Issue) -> Value {
    let own = json!({ "id": format!("Issue_{}", issue.id), "number": issue.number });
    merged(own, writing(forge, &issue.body, &issue.opened, &issue.last_edit))
}

pub fn pull(forge: &Forge, pull: &Pull) -> Value {
    let queue = forge.repo.merge_queue.iter().filter(|entry| entry.base_ref == pull.base_ref);
    let entry = queue.zip(1..).find(|(entry, _)| entry.order.pull == pull.number).map(|(entry, position)| {
        let has_passed = forge.group_state(entry) == Some(CheckState::Passed);
        json!({ "state": if has_passed { "MERGEABLE" } else { "AWAITING_CHECKS" }, "position": position })
    });
    let threads: Value = forge.repo.threads(pull.number).map(|first| thread(forge, first)).collect();
    json!({
        "id": format!("PullRequest_{}", pull.id),
        "number": pull.number,
        "isDraft": pull.draft,
        "headRefOid": pull.head_sha,
        "mergeQueueEntry": entry,
        "reviewThreads": threads,
    })
}

pub fn thread(forge: &Forge, first: &ReviewComment) -> Value {
    let (id, place) = (first.comment.id, &first.place);
    let comment = |ReviewComment { comment, .. }: &ReviewComment| {
        json!({
            "id": format!("ReviewComment_{}", comment.id),
            // A `BigInt` travels as a string.
            "fullDatabaseId": comment.id.to_string(),
            "body": comment.body,
            "path": place.path,
            "author": actor(forge, &comment.written.by),
        })
    };
    let comments: Value = forge.repo.thread_comments(id).map(comment).collect();
    let (resolver, pull) = (forge.repo.resolved_threads.get(&id), &forge.repo.pulls[&first.comment.issue]);
    json!({
        "id": format!("ReviewThread_{id}"),
        "path": place.path,
        "isResolved": resolver.is_some(),
        "resolvedBy": resolver.map(|account| actor(forge, account)),
        "isOutdated": place.line.is_some() && current_line(pull, place).is_none(),
        "comments": comments,
    })
}

/// `refUpdateRule` has only the classic rules that are enforced on the viewer.
fn branch(forge: &Forge, caller: &Caller, name: &str) -> Value {
    let (repo, is_enforced) = (&forge.repo, |rules: &Rules| !forge.may_bypass(rules, caller, Route::Pull));
    let rule = repo.protections.get(name).map(Rules::of_protection).filter(is_enforced).map(|rules| {
        let contexts: Vec<_> = rules.checks.iter().map(|check| &check.context).collect();
        json!({
            "requiredApprovingReviewCount": rules.approvals,
            "requiredStatusCheckContexts": contexts,
            "requiresConversationResolution": rules.resolved_threads, "requiresLinearHistory": rules.linear_history, "requiresSignatures": repo.protections[name]["required_signatures"] == true,
        })
    });
    repo.branch(name).map(|_| json!({ "refUpdateRule": rule })).into()
}
