//! The workers, their queues, and the pause for everything.

use askama::Template;
use axum::{Form, response::Redirect};
use rig_proto::{GetFleetRequest, PauseFleetRequest};
use serde::Deserialize;

use super::{Page, ask, render};
use crate::{
    Problem, show,
    viewer::{Viewer, require},
};

#[derive(Template)]
#[template(path = "fleet.html")]
struct Fleet {
    viewer: Viewer,
    fleet: rig_proto::Fleet,
}

#[derive(Deserialize)]
pub struct Switch {
    is_paused: bool,
}

impl Fleet {
    fn may_see(&self, workflow: &str) -> bool {
        self.viewer
            .access
            .repos
            .iter()
            .any(|repo| workflow.strip_prefix(&repo.name).is_some_and(|it| it.starts_with(['#', '/'])))
    }
}

fn is_an_issue(workflow: &str) -> bool {
    workflow.rsplit_once('#').is_some_and(|(_, number)| number.parse::<u64>().is_ok())
}

pub async fn show(viewer: Viewer) -> Page {
    require(
        viewer.is_of_the_team(),
        "The fleet is shown only to people with write access, or who can read a private repository.",
    )?;
    let fleet = ask!(viewer, get_fleet, GetFleetRequest {})?;
    render(Fleet { viewer, fleet })
}

pub async fn pause(viewer: Viewer, Form(Switch { is_paused }): Form<Switch>) -> Result<Redirect, Problem> {
    viewer.require_admin()?;
    ask!(viewer, pause_fleet, PauseFleetRequest { is_paused, actor: viewer.name().into() })?;
    Ok(Redirect::to("/fleet"))
}
