//! Rulesets, and the rules that they put on a branch.

use serde_json::{Value, json};

use crate::github::{
    accounts::Role,
    call::{Answer, Call, Refusal, created, no_content, ok},
    forge::Forge,
    rules::{RULE_TYPES, items},
    views::{identity, merged},
};

pub fn require_plan(forge: &Forge) -> Result<(), Refusal> {
    if forge.repo.is_private_on_free_plan {
        return Err(Refusal::new(
            403,
            "Upgrade to GitHub Pro or make this repository public to enable this feature.",
        ));
    }
    Ok(())
}

fn named(forge: &Forge, call: &Call) -> Result<u64, Refusal> {
    require_plan(forge)?;
    call.key_in(&forge.repo.rulesets, "ruleset_id")
}

/// Without the fields that are `hidden`.
fn view(forge: &Forge, id: u64, hidden: &[&str]) -> Value {
    let fields = forge.repo.rulesets[&id].as_object().into_iter().flatten();
    let shown =
        fields.filter(|(name, _)| !hidden.contains(&name.as_str())).map(|(name, it)| (name, it.clone()));
    let source = json!({ "source_type": "Repository", "source": forge.repo.full_name() });
    merged(merged(shown.collect(), source), identity("Ruleset", id))
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    require_plan(forge)?;
    Ok(call
        .page(forge.repo.rulesets.keys(), |id| view(forge, *id, &["bypass_actors", "conditions", "rules"])))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let is_admin = forge.accounts.role(call.actor()) == Some(Role::Admin);
    ok(view(forge, named(forge, call)?, if is_admin { &[] } else { &["bypass_actors"] }))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    require_plan(forge)?;
    let id = forge.next_id();
    created(save(forge, call, id, json!({ "target": "branch", "bypass_actors": [], "rules": [] }))?)
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let id = named(forge, call)?;
    ok(save(forge, call, id, forge.repo.rulesets[&id].clone())?)
}

fn save(forge: &mut Forge, call: &Call, id: u64, earlier: Value) -> Result<Value, Refusal> {
    let ruleset = merged(earlier, call.body.clone());
    for rule in items(&ruleset["rules"]) {
        if !RULE_TYPES.iter().any(|kind| rule["type"] == *kind) {
            return Err(Refusal::unsupported(&format!("the rule {}", rule["type"])));
        }
        if rule["parameters"]["require_last_push_approval"] == true {
            return Err(Refusal::unsupported("require_last_push_approval"));
        }
    }
    if forge.repo.rulesets.iter().any(|(other, it)| *other != id && it["name"] == ruleset["name"]) {
        return Err(Refusal::invalid("Ruleset", "name", "Name must be unique"));
    }
    forge.repo.rulesets.insert(id, ruleset);
    Ok(view(forge, id, &[]))
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let id = named(forge, call)?;
    forge.repo.rulesets.remove(&id);
    no_content()
}

/// Classic protection does not show here.
pub fn branch_rules(forge: &mut Forge, call: &Call) -> Answer {
    require_plan(forge)?;
    let rulesets = forge.repo.active_rulesets(call.param("branch"));
    let rules =
        rulesets.flat_map(|(id, ruleset)| items(&ruleset["rules"]).iter().map(move |rule| (id, rule)));
    Ok(call.page(rules, |(id, rule)| {
        let name = forge.repo.full_name();
        merged(
            rule.clone(),
            json!({ "ruleset_id": id, "ruleset_source_type": "Repository", "ruleset_source": name }),
        )
    }))
}
