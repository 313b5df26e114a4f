//! Commit statuses. None of this moves the `updated_at` of a PR.

use serde_json::json;

use super::commits;
use crate::github::{
    call::{Answer, Call, Refusal, created},
    forge::Forge,
    records::{Act, Status},
    views::merged,
};

const MAX_DESCRIPTION: usize = 140;
const MAX_PER_CONTEXT: usize = 1000;

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let sha = forge.resolve(call.param("ref")).ok_or_else(Refusal::not_found)?;
    Ok(call.page(forge.repo.statuses.values().rev().filter(|status| status.sha == sha), |it| {
        forge.status_view(it)
    }))
}

pub fn combined(forge: &mut Forge, call: &Call) -> Answer {
    let sha = forge.resolve(call.param("ref")).ok_or_else(Refusal::not_found)?;
    let statuses = forge.repo.latest_statuses(&sha);
    let any = |state: &str| statuses.iter().any(|status| status.state == state);
    let state = if any("failure") || any("error") {
        "failure"
    } else if any("pending") || statuses.is_empty() {
        "pending"
    } else {
        "success"
    };
    let summary = json!({
        "state": state,
        "sha": sha,
        "total_count": statuses.len(),
        "repository": forge.repo_view(),
        "commit_url": forge.api_url(format!("commits/{sha}")),
        "url": forge.api_url(format!("commits/{sha}/status")),
    });
    Ok(call
        .page(statuses.into_iter().rev(), |status| forge.brief_status_view(status))
        .wrapped("statuses", summary))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let field = |name| call.text(name).map(str::to_owned);
    let status = Status {
        sha: commits::by_id(forge, call.param("sha"))?,
        id: forge.next_id(),
        context: field("context").unwrap_or_else(|| "default".to_owned()),
        state: field("state").unwrap_or_default(),
        description: field("description"),
        target_url: field("target_url"),
        set: Act::now(call.actor()),
    };
    if status.description.as_ref().is_some_and(|text| text.chars().count() > MAX_DESCRIPTION) {
        return Err(Refusal::invalid(
            "Status",
            "description",
            "description is too long (maximum is 140 characters)",
        ));
    }
    let earlier =
        forge.repo.statuses.values().filter(|it| it.sha == status.sha && it.context == status.context);
    if earlier.count() >= MAX_PER_CONTEXT {
        return Err(Refusal::invalid(
            "Status",
            "context",
            "This SHA and context has reached the maximum number of statuses.",
        ));
    }

    let tips = forge.repo.refs.iter().filter(|(_, sha)| **sha == status.sha);
    let branches =
        tips.filter_map(|(name, sha)| Some(forge.branch_summary(name.strip_prefix("refs/heads/")?, sha)));
    let about = json!({
        "sha": status.sha,
        "name": forge.repo.full_name(),
        "commit": forge.commit_view(&forge.git.commit(&status.sha)?),
        "branches": branches.collect::<Vec<_>>(),
    });
    forge.announce("status", call.actor(), merged(forge.brief_status_view(&status), about));
    let view = forge.status_view(&status);
    forge.repo.statuses.insert(status.id, status);
    created(view)
}
