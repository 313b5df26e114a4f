//! Issues and their events. A PR is an issue too, so editing one ends up here.

use serde_json::{Value, json};

use super::{labels, pulls};
use crate::github::{
    accounts::Role,
    call::{Answer, Call, Refusal, created, ok},
    callers::Access,
    forge::Forge,
    records::{Act, Issue},
    views::merged,
};

const MAX_TITLE: usize = 256;

/// The issue or PR in the path, once it is clear that an App may write to that kind of item.
pub fn writable(forge: &Forge, call: &Call) -> Result<u64, Refusal> {
    let number = call.key_in(&forge.repo.issues, "issue_number")?;
    require_scope(forge, call, number).map(|()| number)
}

pub fn require_scope(forge: &Forge, call: &Call, number: u64) -> Result<(), Refusal> {
    let scopes: &[&str] =
        if forge.repo.pulls.contains_key(&number) { &["pull_requests"] } else { &["issues"] };
    call.caller.require(Access::Write(scopes, Role::Read))
}

/// The `title` field, if the request has one.
pub fn title(call: &Call) -> Result<Option<String>, Refusal> {
    let title = match &call.body["title"] {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().to_owned(),
        number => number.to_string(),
    };
    if !(1..=MAX_TITLE).contains(&title.chars().count()) {
        return Err(Refusal::invalid("Issue", "title", "title must have between 1 and 256 characters"));
    }
    Ok(Some(title))
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let repo = &forge.repo;
    let labelled = |issue: &Issue| {
        let mut wanted = call.query("labels").into_iter().flat_map(|names| names.split(','));
        wanted.all(|name| repo.label(name.trim()).is_some_and(|label| issue.labels.contains(&label.id)))
    };
    let mut issues: Vec<_> = (repo.issues.values())
        .filter(|issue| {
            call.selects_state(issue.closed.is_none()) && call.is_since(issue.updated) && labelled(issue)
        })
        .filter(|issue| {
            call.query("creator").is_none_or(|login| issue.opened.by.login.eq_ignore_ascii_case(login))
        })
        .collect();
    call.sort(&mut issues, "desc", |issue| match call.query("sort") {
        Some("updated") => issue.updated.0,
        Some("comments") => repo.comments_on(issue.number).count() as i64,
        _ => issue.opened.at.0,
    });
    Ok(call.page(issues, |issue| forge.issue_view(issue)))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.rendered(
        call,
        forge.issue_view(&forge.repo.issues[&call.key_in(&forge.repo.issues, "issue_number")?]),
    ))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let number = forge.add_issue(call.actor(), title(call)?.unwrap_or_default(), call.prose("Issue")?);
    forge.announce_item(number, "opened", call.actor(), json!({}));
    // Labels from someone who may not set them are dropped without a word.
    if call.caller.ranks(Role::Triage) {
        labels::replace(forge, call, number);
    }
    created(forge.issue_view(&forge.repo.issues[&number]))
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let number = writable(forge, call)?;
    edit(forge, call, number)?;
    if call.body["labels"].is_array() && call.caller.ranks(Role::Triage) {
        labels::replace(forge, call, number);
    }
    get(forge, call)
}

/// Applies `title`, `body` and `state`, which issues and PRs share.
pub fn edit(forge: &mut Forge, call: &Call, number: u64) -> Result<(), Refusal> {
    let (issue, actor) = (&forge.repo.issues[&number], call.actor());
    let title = title(call)?.filter(|title| *title != issue.title);
    let body =
        Some(call.prose("Issue")?).filter(|body| call.body.get("body").is_some() && *body != issue.body);
    let needed = if title.is_some() || body.is_some() { Role::Write } else { Role::Triage };
    if issue.opened.by != *actor && !call.caller.ranks(needed) {
        return Err(Refusal::new(403, "Must have admin rights to Repository."));
    }

    match call.text("state") {
        Some("closed") => forge.close(number, actor, call.text("state_reason").unwrap_or("completed")),
        Some(_) if !forge.repo.is_open(number) => reopen(forge, call, number)?,
        _ => {}
    }
    let mut changes = json!({});
    if let Some(title) = title {
        let old = std::mem::replace(&mut forge.repo.touch(number).title, title.clone());
        forge.record_event(number, "renamed", actor, json!({ "rename": { "from": old, "to": title } }));
        changes["title"] = json!({ "from": old });
    }
    if let Some(body) = body {
        let issue = forge.repo.touch(number);
        issue.last_edit = Some(Act::now(actor));
        changes["body"] = json!({ "from": std::mem::replace(&mut issue.body, body) });
    }
    if changes != json!({}) {
        forge.announce_item(number, "edited", actor, json!({ "changes": changes }));
    }
    Ok(())
}

fn reopen(forge: &mut Forge, call: &Call, number: u64) -> Result<(), Refusal> {
    let is_pull = forge.repo.pulls.contains_key(&number);
    if is_pull {
        pulls::prepare_reopening(forge, number)?;
    }
    let issue = forge.repo.touch(number);
    (issue.closed, issue.state_reason) = (None, (!is_pull).then(|| "reopened".to_owned()));
    forge.record_event(number, "reopened", call.actor(), json!({}));
    forge.announce_item(number, "reopened", call.actor(), json!({}));
    Ok(())
}

pub fn events(forge: &mut Forge, call: &Call) -> Answer {
    let number = call.key_in(&forge.repo.issues, "issue_number")?;
    Ok(call.page(forge.repo.events.values().filter(|event| event.issue == number), |event| {
        forge.event_view(event)
    }))
}

pub fn all_events(forge: &mut Forge, call: &Call) -> Answer {
    Ok(call.page(forge.repo.events.values().rev(), |event| {
        merged(
            forge.event_view(event),
            json!({ "issue": forge.issue_view(&forge.repo.issues[&event.issue]) }),
        )
    }))
}
