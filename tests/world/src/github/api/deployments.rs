//! Deployments and their statuses.

use serde_json::{Value, json};

use super::commits;
use crate::github::{
    call::{Answer, Call, created},
    forge::Forge,
    records::{Act, Deployment},
    views::{identity, merged},
};

fn common(forge: &Forge, deployment: &Deployment, act: &Act) -> Value {
    json!({
        "environment": deployment.environment,
        "creator": forge.user_view(&act.by),
        "created_at": act.at,
        "updated_at": act.at,
        "repository_url": forge.repo_url(),
    })
}

fn view(forge: &Forge, deployment: &Deployment) -> Value {
    let url = forge.api_url(format!("deployments/{}", deployment.id));
    let own = json!({
        "url": url,
        "statuses_url": format!("{url}/statuses"),
        "sha": deployment.sha,
        "ref": deployment.reference,
        "task": "deploy",
        "payload": {},
        "description": null,
    });
    [common(forge, deployment, &deployment.made), own]
        .into_iter()
        .fold(identity("Deployment", deployment.id), merged)
}

fn status_view(forge: &Forge, deployment: &Deployment, (id, act, sent): &(u64, Act, Value)) -> Value {
    let (url, text) = (forge.api_url(format!("deployments/{}", deployment.id)), |name| {
        sent[name].as_str().unwrap_or_default()
    });
    let own = json!({
        "url": format!("{url}/statuses/{id}"),
        "deployment_url": url,
        "state": sent["state"],
        "description": text("description"),
        "target_url": text("log_url"),
        "log_url": text("log_url"),
    });
    [common(forge, deployment, act), own].into_iter().fold(identity("DeploymentStatus", *id), merged)
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let is_wanted = |it: &&Deployment| {
        call.query("environment").is_none_or(|name| it.environment.eq_ignore_ascii_case(name))
            && call.query("sha").is_none_or(|sha| it.sha == sha)
    };
    Ok(call.page(forge.repo.deployments.values().rev().filter(is_wanted), |it| view(forge, it)))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let reference = call.text("ref").unwrap_or_default().to_owned();
    let (sha, environment) =
        (commits::resolve(forge, &reference)?, call.text("environment").unwrap_or("production").to_owned());
    let (id, made) = (forge.next_id(), Act::now(call.actor()));
    forge
        .repo
        .deployments
        .insert(id, Deployment { id, sha, reference, environment, made, statuses: Vec::new() });
    created(view(forge, &forge.repo.deployments[&id]))
}

pub fn statuses(forge: &mut Forge, call: &Call) -> Answer {
    let deployment = &forge.repo.deployments[&call.key_in(&forge.repo.deployments, "deployment_id")?];
    Ok(call.page(deployment.statuses.iter().rev(), |status| status_view(forge, deployment, status)))
}

pub fn create_status(forge: &mut Forge, call: &Call) -> Answer {
    let id = call.key_in(&forge.repo.deployments, "deployment_id")?;
    let status = (forge.next_id(), Act::now(call.actor()), call.body.clone());
    forge.repo.deployments.entry(id).and_modify(|deployment| deployment.statuses.push(status.clone()));
    let deployment = &forge.repo.deployments[&id];
    let shown = status_view(forge, deployment, &status);
    forge.announce(
        "deployment_status.created",
        call.actor(),
        json!({ "deployment": view(forge, deployment), "deployment_status": shown }),
    );
    created(shown)
}
