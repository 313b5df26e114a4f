//! Asking for a PR's review.

use serde_json::json;

use super::pulls::named;
use crate::github::{
    accounts::{Account, Role},
    call::{Answer, Call, Refusal, created, ok},
    forge::Forge,
    views::merged,
};

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let users: Vec<_> =
        named(forge, call)?.requested_reviewers.iter().map(|user| forge.user_view(user)).collect();
    ok(json!({ "users": users, "teams": [] }))
}

pub fn add(forge: &mut Forge, call: &Call) -> Answer {
    let (number, reviewers) = (named(forge, call)?.number, reviewers_in(forge, call)?);
    if reviewers.contains(&forge.repo.issues[&number].opened.by) {
        return Err(Refusal::new(422, "Review cannot be requested from pull request author."));
    }
    reviewers.into_iter().for_each(|reviewer| set_requested(forge, call, number, reviewer, true));
    created(forge.listed_pull_view(&forge.repo.pulls[&number]))
}

pub fn remove(forge: &mut Forge, call: &Call) -> Answer {
    let number = named(forge, call)?.number;
    reviewers_in(forge, call)?
        .into_iter()
        .for_each(|reviewer| set_requested(forge, call, number, reviewer, false));
    ok(forge.listed_pull_view(&forge.repo.pulls[&number]))
}

fn reviewers_in(forge: &Forge, call: &Call) -> Result<Vec<Account>, Refusal> {
    let collaborator = |login: &serde_json::Value| {
        forge
            .accounts
            .find(login.as_str()?)
            .filter(|account| forge.accounts.role(account) != Some(Role::Read))
    };
    let reviewers: Option<_> = call.list("reviewers").iter().map(collaborator).collect();
    reviewers.ok_or_else(|| Refusal::new(422, "Reviews may only be requested from collaborators."))
}

fn set_requested(forge: &mut Forge, call: &Call, number: u64, reviewer: Account, on: bool) {
    let fields = json!({ "requested_reviewer": forge.user_view(&reviewer) });
    let requested = &mut forge.repo.pull_mut(number).requested_reviewers;
    if requested.contains(&reviewer) == on {
        return;
    }
    requested.retain(|other| *other != reviewer);
    requested.extend(on.then_some(reviewer));
    forge.repo.touch(number);

    let action = if on { "review_requested" } else { "review_request_removed" };
    let details = merged(json!({ "review_requester": forge.user_view(call.actor()) }), fields.clone());
    forge.record_event(number, action, call.actor(), details);
    forge.announce_item(number, action, call.actor(), fields);
}
