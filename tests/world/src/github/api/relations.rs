//! Assignees, dependencies and sub-issues, within one repo. The last two move no `updated_at`.

use serde_json::{Value, json};

use super::issues;
use crate::github::{
    call::{Answer, Call, Refusal, created, ok},
    forge::Forge,
};

const MAX_SUB_ISSUES: usize = 100;
const MAX_LEVELS: usize = 8;
const MAX_BLOCKERS: usize = 50;

fn view(forge: &Forge, number: u64) -> Value {
    forge.issue_view(&forge.repo.issues[&number])
}

/// These operations take an issue's id, and not its number.
fn with_id(forge: &Forge, id: Option<u64>) -> Result<u64, Refusal> {
    let mut issues = forge.repo.issues.values().filter(|issue| !forge.repo.pulls.contains_key(&issue.number));
    issues.find(|issue| Some(issue.id) == id).map(|issue| issue.number).ok_or_else(Refusal::not_found)
}

pub fn assign(forge: &mut Forge, call: &Call) -> Answer {
    let number = issues::writable(forge, call)?;
    let accounts: Vec<_> =
        call.list("assignees").iter().filter_map(|login| forge.accounts.find(login.as_str()?)).collect();
    for account in accounts {
        if !forge.repo.issues[&number].assignees.contains(&account) {
            let (assignee, assigner) = (forge.user_view(&account), forge.user_view(call.actor()));
            forge.repo.touch(number).assignees.push(account);
            forge.record_event(
                number,
                "assigned",
                call.actor(),
                json!({ "assignee": assignee, "assigner": assigner }),
            );
            forge.announce_item(number, "assigned", call.actor(), json!({ "assignee": assignee }));
        }
    }
    created(view(forge, number))
}

pub fn blockers(forge: &mut Forge, call: &Call) -> Answer {
    let number = call.key_in(&forge.repo.issues, "issue_number")?;
    Ok(call.page(forge.repo.blockers(number), |issue| forge.issue_view(issue)))
}

pub fn blocked(forge: &mut Forge, call: &Call) -> Answer {
    let number = call.key_in(&forge.repo.issues, "issue_number")?;
    Ok(call.page(forge.repo.blocked(number), |issue| forge.issue_view(issue)))
}

pub fn add_blocker(forge: &mut Forge, call: &Call) -> Answer {
    let (number, blocker) = (issues::writable(forge, call)?, with_id(forge, call.body["issue_id"].as_u64())?);
    let known = &forge.repo.issues[&number].blocked_by;
    if number == blocker || known.contains(&blocker) || known.len() >= MAX_BLOCKERS {
        return Err(Refusal::invalid("Issue", "issue_id", "this issue cannot be added as a blocker"));
    }
    forge.repo.issues.entry(number).and_modify(|issue| issue.blocked_by.push(blocker));
    record_relation(forge, call, number, "blocked_by_added", "blocked_by", blocker);
    record_relation(forge, call, blocker, "blocking_added", "blocking", number);
    announce_dependency(forge, call, "added", number, blocker);
    created(view(forge, number))
}

pub fn remove_blocker(forge: &mut Forge, call: &Call) -> Answer {
    let (number, blocker) =
        (issues::writable(forge, call)?, with_id(forge, call.param("issue_id").parse().ok())?);
    forge.repo.issues.entry(number).and_modify(|issue| issue.blocked_by.retain(|it| *it != blocker));
    announce_dependency(forge, call, "removed", number, blocker);
    ok(view(forge, number))
}

fn announce_dependency(forge: &Forge, call: &Call, change: &str, number: u64, blocker: u64) {
    let pair = json!({ "blocked_issue": view(forge, number), "blocking_issue": view(forge, blocker) });
    forge.announce(&format!("issue_dependencies.blocked_by_{change}"), call.actor(), pair);
}

pub fn sub_issues(forge: &mut Forge, call: &Call) -> Answer {
    let number = call.key_in(&forge.repo.issues, "issue_number")?;
    Ok(call.page(forge.repo.sub_issues(number), |issue| forge.issue_view(issue)))
}

pub fn parent(forge: &mut Forge, call: &Call) -> Answer {
    let parent = forge.repo.issues[&call.key_in(&forge.repo.issues, "issue_number")?].parent;
    ok(view(forge, parent.filter(|it| forge.repo.issues.contains_key(it)).ok_or_else(Refusal::not_found)?))
}

pub fn add_sub_issue(forge: &mut Forge, call: &Call) -> Answer {
    let (number, child) =
        (issues::writable(forge, call)?, with_id(forge, call.body["sub_issue_id"].as_u64())?);
    let repo = &forge.repo;
    let line: Vec<_> = std::iter::successors(Some(number), |it| repo.issues.get(it)?.parent).collect();
    let has_a_parent = repo.issues[&child].parent.is_some() && call.body["replace_parent"] != true;
    if has_a_parent
        || line.contains(&child)
        || line.len() >= MAX_LEVELS
        || repo.sub_issues(number).count() >= MAX_SUB_ISSUES
    {
        return Err(Refusal::invalid("Issue", "sub_issue_id", "this issue cannot be added as a sub-issue"));
    }
    forge.repo.issues.entry(child).and_modify(|issue| issue.parent = Some(number));
    for (on, event, field, other) in [
        (number, "sub_issue_added", "sub_issue", child),
        (child, "parent_issue_added", "parent_issue", number),
    ] {
        record_relation(forge, call, on, event, field, other);
    }
    let pair = json!({ "parent_issue": view(forge, number), "sub_issue": view(forge, child) });
    forge.announce("sub_issues.sub_issue_added", call.actor(), pair);
    created(view(forge, number))
}

/// An event on the issue `on`, whose `field` names the `other`.
fn record_relation(forge: &mut Forge, call: &Call, on: u64, event: &'static str, field: &str, other: u64) {
    let other = view(forge, other);
    let reference = json!({
        "number": other["number"],
        "title": other["title"],
        "state": other["state"],
        "repository": forge.repo_view(),
        "issue_type": null,
    });
    forge.record_event(on, event, call.actor(), json!({ field: reference }));
}
