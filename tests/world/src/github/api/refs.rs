//! Branches and other refs.

use serde_json::json;

use super::{commits, protection};
use crate::github::{
    call::{Answer, Call, Refusal, Reply, created, no_content, ok},
    callers::Caller,
    forge::Forge,
    git::NULL_SHA,
    urls::encode_path,
};

pub fn branches(forge: &mut Forge, call: &Call) -> Answer {
    let all = forge.repo.refs.iter().filter_map(|(name, sha)| Some((name.strip_prefix("refs/heads/")?, sha)));
    let is_selected = |name: &str| {
        call.query("protected").is_none_or(|wanted| (wanted == "true") != forge.repo.rules(name).is_empty())
    };
    Ok(call.page(all.filter(|(name, _)| is_selected(name)), |(name, sha)| forge.branch_summary(name, sha)))
}

pub fn branch(forge: &mut Forge, call: &Call) -> Answer {
    let name = call.param("branch");
    if let Some(new) = forge.repo.renamed_branches.get(name).filter(|_| forge.repo.branch(name).is_none()) {
        let url = forge.api_url(format!("branches/{}", encode_path(new)));
        return Ok(Reply {
            headers: vec![("location", url.clone())],
            ..Reply::json(301, json!({ "message": "Moved Permanently", "url": url }))
        });
    }
    let sha = forge.repo.branch(name).ok_or_else(|| Refusal::new(404, "Branch not found"))?;
    ok(view(forge, name, sha)?)
}

fn view(forge: &Forge, name: &str, sha: &str) -> anyhow::Result<serde_json::Value> {
    let url = forge.api_url(format!("branches/{}", encode_path(name)));
    Ok(json!({
        "name": name,
        "commit": forge.commit_view(&forge.git.commit(sha)?),
        "protected": !forge.repo.rules(name).is_empty(),
        "protection": protection::summary(forge.repo.protections.get(name)),
        "protection_url": format!("{url}/protection"),
        "_links": { "self": url, "html": forge.web_url(format!("tree/{}", encode_path(name))) },
    }))
}

/// The PRs that are based on the branch follow it.
pub fn rename(forge: &mut Forge, call: &Call) -> Answer {
    let (old, new) = (call.param("branch"), call.text("new_name").unwrap_or_default());
    let sha = forge.repo.branch(old).ok_or_else(|| Refusal::new(404, "Branch not found"))?.clone();
    forge.git.set_ref(&format!("refs/heads/{new}"), &sha)?;
    if forge.repo.default_branch == old {
        forge.git.set_default_branch(new)?;
        forge.repo.default_branch = new.to_owned();
        forge.announce(
            "repository.edited",
            call.actor(),
            json!({ "changes": { "default_branch": { "from": old } } }),
        );
    }
    forge
        .repo
        .pulls
        .values_mut()
        .filter(|pull| pull.base_ref == old)
        .for_each(|pull| pull.base_ref = new.to_owned());
    forge.repo.renamed_branches.insert(old.to_owned(), new.to_owned());
    forge.move_branch(old, NULL_SHA, &call.caller)?;
    created(view(forge, new, &sha)?)
}

fn full_name(call: &Call) -> String {
    format!("refs/{}", call.param("ref"))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let name = full_name(call);
    ok(forge.ref_view(&name, &forge.find_ref(&name).ok_or_else(Refusal::not_found)?))
}

pub fn matching(forge: &mut Forge, call: &Call) -> Answer {
    if forge.repo.refs.is_empty() {
        return Err(Refusal::new(409, "Git Repository is empty."));
    }
    let prefix = full_name(call);
    let matching = forge.repo.refs.iter().filter(|(name, _)| name.starts_with(&prefix));
    ok(matching.map(|(name, sha)| forge.ref_view(name, sha)).collect())
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let name = call.text("ref").unwrap_or_default();
    let sha = commits::by_id(forge, call.text("sha").unwrap_or_default())?;
    if forge.repo.refs.contains_key(name) {
        return Err(Refusal::new(422, "Reference already exists"));
    }
    forge.require_pushable(name, &sha, &call.caller, 422)?;
    let is_branch_or_tag = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
    if !is_branch_or_tag || forge.git.set_ref(name, &sha).is_err() {
        return Err(Refusal::new(422, format!("{name} is not a valid ref name.")));
    }
    forge.notice_pushes(&call.caller)?;
    created(forge.ref_view(name, &sha))
}

fn existing(forge: &Forge, name: &str) -> Result<String, Refusal> {
    forge.repo.refs.get(name).cloned().ok_or_else(|| Refusal::new(422, "Reference does not exist"))
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let name = full_name(call);
    let (old, new) = (existing(forge, &name)?, commits::by_id(forge, call.text("sha").unwrap_or_default())?);
    if call.body["force"] != true && !forge.git.contains(&new, &old) {
        return Err(Refusal::new(422, "Update is not a fast forward"));
    }
    forge.require_pushable(&name, &new, &call.caller, 422)?;
    forge.git.set_ref(&name, &new)?;
    forge.notice_pushes(&call.caller)?;
    ok(forge.ref_view(&name, &new))
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    remove(forge, &full_name(call), &call.caller)?;
    no_content()
}

pub fn remove(forge: &mut Forge, name: &str, caller: &Caller) -> Result<(), Refusal> {
    existing(forge, name)?;
    if name == format!("refs/heads/{}", forge.repo.default_branch) {
        return Err(Refusal::new(422, "Cannot delete the default branch"));
    }
    forge.require_pushable(name, NULL_SHA, caller, 422)?;
    forge.git.set_ref(name, NULL_SHA)?;
    Ok(forge.notice_pushes(caller)?)
}
