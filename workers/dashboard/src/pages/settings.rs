//! Profiles, the team's defaults, the repos, and their review guidance.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    Form,
    extract::{Path, Query},
    response::Redirect,
};
use rig_lifecycle::settings::model_choice::AgentName;
use rig_proto::{
    EditGuidanceRequest, EnableRepoRequest, GetGuidanceRequest, GetSettingsRequest, GuidanceVersion,
    RollBackGuidanceRequest, SaveSettingsRequest, Setting, SettingChange,
};
use serde::{Deserialize, Serialize};

use super::{Page, ask, render};
use crate::{
    Problem, show,
    viewer::{Viewer, is_inside, require},
};

/// Before a key, in the field that holds the value which the form showed.
const SHOWN: &str = "shown:";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Whose {
    login: String,
}

#[derive(Deserialize)]
pub struct Enabling {
    repo: String,
    is_enabled: bool,
}

#[derive(Deserialize)]
pub struct Revision {
    /// The version that the text began as, or with no text the one to go back to.
    version: u32,
    text: Option<String>,
    /// For going back: the newest version that the page showed.
    #[serde(default)]
    base: u32,
}

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings {
    viewer: Viewer,
    login: String,
    profile: Vec<Setting>,
    team: Vec<Setting>,
}

#[derive(Template)]
#[template(path = "guidance.html")]
struct Guidance {
    viewer: Viewer,
    repo: String,
    can_edit: bool,
    newest: GuidanceVersion,
    versions: Vec<GuidanceVersion>,
}

fn label(key: &str) -> &str {
    match key {
        "agent" => "Agent",
        "model" => "Model",
        "effort" => "Effort",
        "autofix" => "Automatic repair",
        "discord" => "Discord user id",
        "slack" => "Slack member id",
        "linear" => "Linear email",
        "dev.agent" => "Developer's agent",
        "dev.model" => "Developer's model",
        "dev.effort" => "Developer's effort",
        "review.agent" => "Reviewer's agent",
        "review.model" => "Reviewer's model",
        "review.effort" => "Reviewer's effort",
        "architect.agent" => "Architect's agent",
        "architect.model" => "Architect's model",
        "architect.effort" => "Architect's effort",
        other => other,
    }
}

/// What holds while it is not set.
fn fallback(key: &str) -> &str {
    match key {
        "agent" | "model" | "effort" => "The team's default",
        "autofix" => "On, by default",
        _ if key.ends_with(".agent") => AgentName::default().title(),
        _ if key.contains('.') => "The agent's own",
        _ => "",
    }
}

fn may_change(viewer: &Viewer, login: &str) -> Result<(), Problem> {
    if !login.is_empty() && login.eq_ignore_ascii_case(&viewer.login) {
        require(viewer.is_of_the_team(), "A profile is for people who can start work.")
    } else {
        viewer.require_admin()
    }
}

pub async fn show(viewer: Viewer, Query(whose): Query<Whose>) -> Page {
    require(
        viewer.is_of_the_team(),
        "The settings are shown only to people with write access, or who can read a private repository.",
    )?;
    let login =
        Some(whose.login.trim()).filter(|it| !it.is_empty()).unwrap_or(&viewer.access.login).to_owned();
    let mut profile = Vec::new();
    if !login.is_empty() {
        may_change(&viewer, &login)?;
        profile = ask!(viewer, get_settings, GetSettingsRequest { login: login.clone() })?.settings;
    }
    let team = ask!(viewer, get_settings, GetSettingsRequest::default())?.settings;
    render(Settings { viewer, login, profile, team })
}

pub async fn save(viewer: Viewer, Form(form): Form<BTreeMap<String, String>>) -> Result<Redirect, Problem> {
    let login = form.get("login").cloned().unwrap_or_default();
    may_change(&viewer, &login)?;
    let change = |(name, from): (&String, &String)| {
        let key = name.strip_prefix(SHOWN)?;
        Some(SettingChange {
            key: key.into(),
            from: from.clone(),
            to: form.get(key).filter(|to| *to != from)?.clone(),
        })
    };
    let changes: Vec<_> = form.iter().filter_map(change).collect();
    let typed: String = changes.iter().map(|it| format!("{}: {}\n", label(&it.key), it.to)).collect();
    let back = format!(
        "/settings?done=saved&{}",
        serde_urlencoded::to_string(Whose { login: login.clone() }).unwrap_or_default()
    );
    let saved =
        ask!(viewer, save_settings, SaveSettingsRequest { login, actor: viewer.name().into(), changes });
    saved
        .map(|_| Redirect::to(&back))
        .map_err(|it| it.keeping(&typed).with_way_out("Back to the settings", "/settings"))
}

pub async fn enable(
    viewer: Viewer,
    Form(Enabling { repo, is_enabled }): Form<Enabling>,
) -> Result<Redirect, Problem> {
    viewer.require_admin()?;
    let saved =
        ask!(viewer, enable_repo, EnableRepoRequest { repo, is_enabled, login: viewer.login.clone() });
    saved
        .map(|_| Redirect::to("/settings?done=saved"))
        .map_err(|it| it.with_way_out("Back to the settings", "/settings"))
}

pub async fn guidance(viewer: Viewer, Path((owner, name)): Path<(String, String)>) -> Page {
    let repo = viewer.repo(&format!("{owner}/{name}"))?;
    require(is_inside(repo), "In a public repository, only writers read the guidance.")?;
    let (repo, can_edit) = (repo.name.clone(), repo.can_write);
    let versions = ask!(viewer, get_guidance, GetGuidanceRequest { repo: repo.clone() })?.versions;
    render(Guidance {
        viewer,
        repo,
        can_edit,
        newest: versions.first().cloned().unwrap_or_default(),
        versions,
    })
}

pub async fn change_guidance(
    viewer: Viewer,
    Path((owner, name)): Path<(String, String)>,
    Form(Revision { version, text, base }): Form<Revision>,
) -> Result<Redirect, Problem> {
    let (repo, actor) = (format!("{owner}/{name}"), viewer.name().to_owned());
    viewer.require_writer(&repo)?;
    let page = format!("/settings/guidance/{repo}");
    match text {
        Some(text) => ask!(
            viewer,
            edit_guidance,
            EditGuidanceRequest { repo, actor, base: version, text: text.clone() }
        )
        .map_err(|it| it.keeping(&text)),
        None => ask!(viewer, roll_back_guidance, RollBackGuidanceRequest { repo, actor, version, base }),
    }
    .map_err(|it| it.with_way_out("Back to the guidance", &page))?;
    Ok(Redirect::to(&format!("{page}?done=saved")))
}
