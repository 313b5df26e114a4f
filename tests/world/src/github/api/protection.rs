//! Classic branch protection.

use serde_json::{Value, json};

use super::rulesets::require_plan;
use crate::github::{
    accounts::Role,
    call::{Answer, Call, Refusal, no_content, ok},
    forge::Forge,
    rules::Rules,
    views::merged,
};

const SWITCHES: [&str; 4] =
    ["allow_deletions", "allow_force_pushes", "required_conversation_resolution", "required_linear_history"];
const UNSUPPORTED: [&str; 5] = [
    "/block_creations",
    "/lock_branch",
    "/required_pull_request_reviews/bypass_pull_request_allowances",
    "/required_pull_request_reviews/require_last_push_approval",
    "/restrictions",
];

fn branch<'a>(forge: &Forge, call: &'a Call) -> Result<&'a str, Refusal> {
    if !call.caller.ranks(Role::Admin) {
        return Err(Refusal::not_found());
    }
    require_plan(forge)?;
    let name = call.param("branch");
    forge.repo.branch(name).map(|_| name).ok_or_else(|| Refusal::new(404, "Branch not found"))
}

fn unprotected() -> Refusal {
    Refusal::new(404, "Branch not protected")
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let protection = forge.repo.protections.get(branch(forge, call)?).ok_or_else(unprotected)?;
    let (rules, url) = (Rules::of_protection(protection), &call.url);
    let mut view: Value =
        SWITCHES.into_iter().map(|name| (name, json!({ "enabled": protection[name] == true }))).collect();
    view["url"] = json!(url);
    view["required_signatures"] = json!({ "url": format!("{url}/required_signatures"), "enabled": protection["required_signatures"] == true });
    view["enforce_admins"] =
        json!({ "url": format!("{url}/enforce_admins"), "enabled": protection["enforce_admins"] == true });
    if protection["required_status_checks"].is_object() {
        let url = format!("{url}/required_status_checks");
        let about =
            json!({ "url": url, "contexts_url": format!("{url}/contexts"), "strict": rules.up_to_date });
        view["required_status_checks"] = merged(checks_view(&rules), about);
    }
    if let Some(count) = rules.approvals {
        let asked = &protection["required_pull_request_reviews"];
        view["required_pull_request_reviews"] = json!({
            "url": format!("{url}/required_pull_request_reviews"),
            "required_approving_review_count": count,
            "dismiss_stale_reviews": rules.dismiss_stale_approvals,
            "require_code_owner_reviews": asked["require_code_owner_reviews"] == true,
        });
    }
    ok(view)
}

pub fn put(forge: &mut Forge, call: &Call) -> Answer {
    let name = branch(forge, call)?;
    let is_asked_for =
        |field: &&str| call.body.pointer(field).is_some_and(|it| it.is_object() || *it == true);
    if let Some(field) = UNSUPPORTED.into_iter().find(is_asked_for) {
        return Err(Refusal::unsupported(&field[1..]));
    }
    forge.repo.protections.insert(name.to_owned(), call.body.clone());
    get(forge, call)
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let name = branch(forge, call)?;
    forge.repo.protections.remove(name).ok_or_else(unprotected)?;
    no_content()
}

/// What anyone may see of a branch's protection. It says nothing of reviews, nor of being up to date.
pub fn summary(protection: Option<&Value>) -> Value {
    let level = match protection.filter(|it| it["required_status_checks"].is_object()) {
        None => "off",
        Some(it) if it["enforce_admins"] == true => "everyone",
        Some(_) => "non_admins",
    };
    let checks = checks_view(&protection.map(Rules::of_protection).unwrap_or_default());
    let checks = merged(checks, json!({ "enforcement_level": level }));
    json!({ "enabled": protection.is_some(), "required_status_checks": checks })
}

fn checks_view(rules: &Rules) -> Value {
    let contexts: Vec<_> = rules.checks.iter().map(|check| &check.context).collect();
    let checks: Vec<_> =
        rules.checks.iter().map(|it| json!({ "context": it.context, "app_id": it.app_id })).collect();
    json!({ "contexts": contexts, "checks": checks })
}
