//! Merging a PR, and merging one branch into another.

use serde_json::json;
use uuid::Uuid;

use super::pulls;
use crate::github::{
    accounts::Role,
    background_merges::{BackgroundMerge, Outcome},
    call::{Answer, Call, Refusal, Reply, created, no_content, ok},
    callers::Access,
    forge::Forge,
    merging::{MergeMethod, MergeOrder},
    records::Pull,
};

pub fn is_merged(forge: &mut Forge, call: &Call) -> Answer {
    if pulls::named(forge, call)?.merged.is_some() { no_content() } else { Err(Refusal::not_found()) }
}

fn order(call: &Call, pull: &Pull) -> MergeOrder {
    let text = |field| call.text(field).map(str::to_owned);
    MergeOrder {
        pull: pull.number,
        head: text("sha").unwrap_or_else(|| pull.head_sha.clone()),
        caller: call.caller.clone(),
        method: MergeMethod::named(call.text("merge_method")),
        title: text("commit_title"),
        message: text("commit_message"),
        bypass_rulesets: true,
    }
}

pub fn merge_pull(forge: &mut Forge, call: &Call) -> Answer {
    let order = order(call, pulls::named(forge, call)?);
    let sha = forge.merge(&order)?;
    ok(json!({ "sha": sha, "merged": true, "message": "Pull Request successfully merged" }))
}

/// Looks only at the PR's state. The rules are checked when the merge runs.
pub fn merge_async(forge: &mut Forge, call: &Call) -> Answer {
    let pull = pulls::named(forge, call)?;
    let reply = |status, outcome: Outcome, message| Ok(Reply::json(status, outcome.view(message)));
    if let (Some(_), Some(sha)) = (&pull.merged, &pull.merge_commit) {
        return reply(200, Outcome::Merged(sha.clone()), "Pull request is already merged.");
    }
    if !forge.repo.is_open(pull.number) {
        return reply(400, Outcome::Failed, "Pull request is closed.");
    }
    if pull.draft {
        return reply(400, Outcome::Failed, "Pull request is still a draft.");
    }
    if forge.repo.merge_queue.iter().any(|entry| entry.order.pull == pull.number) {
        return reply(200, Outcome::Enqueued, "Pull request is already in the merge queue.");
    }
    let mut earlier = forge.repo.background_merges.iter();
    if let Some(pending) = earlier.find(|it| it.order.pull == pull.number && it.result.is_none()) {
        return Ok(Reply::json(
            409,
            pending.pending_view("A merge request already exists for this pull request."),
        ));
    }
    let merge = BackgroundMerge {
        uuid: Uuid::new_v4().to_string(),
        order: MergeOrder { bypass_rulesets: call.body["bypass_rules"] == true, ..order(call, pull) },
        named_method: call.text("merge_method").unwrap_or("default").to_owned(),
        action: call.text("merge_action").unwrap_or("default").to_owned(),
        result: None,
    };
    let accepted = merge.pending_view("Merge request enqueued.");
    forge.repo.background_merges.push(merge);
    Ok(Reply::json(202, accepted))
}

pub fn merge_result(forge: &mut Forge, call: &Call) -> Answer {
    let (number, mut merges) = (pulls::named(forge, call)?.number, forge.repo.background_merges.iter());
    let merge = merges
        .find(|it| it.order.pull == number && it.uuid == call.param("uuid"))
        .ok_or_else(Refusal::not_found)?;
    ok(merge.result.clone().unwrap_or_else(|| merge.pending_view("Merge request is in progress.")))
}

pub fn update_branch(forge: &mut Forge, call: &Call) -> Answer {
    let Pull { number, fork, head_ref, head_sha, base_ref, .. } = pulls::named(forge, call)?.clone();
    call.caller.require(Access::Write(&["pull_requests"], Role::Write))?;
    if fork.is_some() {
        return Err(Refusal::new(403, "user doesn't have permission to update head repository"));
    }
    if call.text("expected_head_sha").is_some_and(|sha| sha != head_sha) {
        return Err(Refusal::new(422, "expected head sha didn't match current head ref."));
    }
    let base = forge
        .repo
        .branch(&base_ref)
        .filter(|base| forge.repo.is_open(number) && !forge.git.contains(&head_sha, base));
    let base = base.ok_or_else(|| Refusal::new(422, "There are no new commits on the base branch."))?;
    let sha = forge.merge_commit(
        &head_sha,
        base,
        &format!("Merge branch '{base_ref}' into {head_ref}"),
        call.actor(),
    )?;
    let sha = sha.ok_or_else(|| Refusal::new(422, "merge conflict between base and head"))?;
    forge.require_pushable(&format!("refs/heads/{head_ref}"), &sha, &call.caller, 422)?;
    forge.move_branch(&head_ref, &sha, &call.caller)?;
    let page = forge.web_url(format!("pull/{number}"));
    Ok(Reply::json(202, json!({ "message": "Updating pull request branch.", "url": page })))
}

pub fn merge_branch(forge: &mut Forge, call: &Call) -> Answer {
    let (branch, source) = (call.text("base").unwrap_or_default(), call.text("head").unwrap_or_default());
    let base = forge.repo.branch(branch).ok_or_else(|| Refusal::new(404, "Base does not exist"))?;
    let head = forge.resolve(source).ok_or_else(|| Refusal::new(404, "Head does not exist"))?;
    if forge.git.contains(base, &head) {
        return no_content();
    }
    let message =
        call.text("commit_message").map_or_else(|| format!("Merge {source} into {branch}"), str::to_owned);
    let sha = forge
        .merge_commit(base, &head, &message, call.actor())?
        .ok_or_else(|| Refusal::new(409, "Merge conflict"))?;
    forge.require_pushable(&format!("refs/heads/{branch}"), &sha, &call.caller, 409)?;
    forge.move_branch(branch, &sha, &call.caller)?;
    created(forge.commit_view(&forge.git.commit(&sha)?))
}
