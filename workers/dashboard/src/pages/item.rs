//! One item, and steering it.

use askama::Template;
use axum::{
    Form,
    extract::{Path, Query},
    response::Redirect,
};
use rig_lifecycle::{messages, names::digest};
use rig_proto::{
    AgentRun, GetItemRequest, ItemDetail, Link, LogPage, Phase, ReadLogRequest, Status, SteerRequest,
};
use serde::{Deserialize, Serialize};

use super::{Page, ask, render};
use crate::{
    Problem, show,
    viewer::{Viewer, is_inside, require},
};

type Named = Path<(String, String, u64)>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    review: bool,
    after: String,
}

#[derive(Deserialize)]
pub struct Action {
    signal: String,
    id: String,
    #[serde(default)]
    head: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    only_push: bool,
    /// Set by the review page: the item that it goes on to, or nothing for the first.
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "item.html")]
struct Item {
    viewer: Viewer,
    item: ItemDetail,
    status: Status,
    can_steer: bool,
    log_is_open: bool,
    is_review: bool,
    /// `None` for someone who may not read it.
    log: Option<Log>,
    /// Makes a form that is sent twice count once.
    nonce: String,
}

#[derive(Template)]
#[template(path = "log.html")]
struct Log {
    page: LogPage,
    /// Where the lines after these are.
    next: String,
}

impl Item {
    /// The forms change only when this does, so that nothing moves under a person's hand.
    fn offer(&self) -> String {
        format!("{} {} {}", self.item.is_running, self.item.can_resume, self.item.is_paused)
    }

    /// An address at the end of the text becomes a link only if it is one of the item's own.
    fn linked<'a>(&'a self, text: &'a str) -> (&'a str, Option<&'a Link>) {
        let ending = |link: &'a Link| Some((text.strip_suffix(&link.url)?, Some(link)));
        self.item.links.iter().find_map(ending).unwrap_or((text, None))
    }
}

fn cost_of(run: &AgentRun) -> String {
    messages::dollars(run.cost_usd, run.is_estimate)
}

fn names(Path((owner, repo, number)): Named) -> (String, String) {
    (format!("{owner}/{repo}"), format!("{owner}/{repo}#{number}").to_lowercase())
}

async fn read_log(viewer: &Viewer, item: &str, reading: &Reading) -> Result<Log, Problem> {
    let page = ask!(
        viewer,
        read_log,
        ReadLogRequest { item: item.into(), is_review: reading.review, cursor: reading.after.clone() }
    )?;
    let next =
        serde_urlencoded::to_string(Reading { after: page.cursor.clone(), ..*reading }).unwrap_or_default();
    Ok(Log { next: format!("{}/log?{next}", show::path_of(item)), page })
}

pub async fn show(viewer: Viewer, named: Named, Query(reading): Query<Reading>) -> Page {
    let (repo, id) = names(named);
    let repo = viewer.repo(&repo)?;
    let mut item = ask!(viewer, get_item, GetItemRequest { item: id.clone() })?;
    item.timeline.retain(|_| is_inside(repo));
    let log = if is_inside(repo) && !viewer.is_a_refresh {
        Some(read_log(&viewer, &id, &reading).await?)
    } else {
        None
    };
    let (status, can_steer, nonce) =
        (item.status.clone().unwrap_or_default(), repo.can_write, uuid::Uuid::new_v4().to_string());
    let log_is_open = is_inside(repo);
    render(Item { log_is_open, viewer, item, status, can_steer, is_review: reading.review, log, nonce })
}

pub async fn more_of_the_log(viewer: Viewer, named: Named, Query(reading): Query<Reading>) -> Page {
    let (repo, id) = names(named);
    require(is_inside(viewer.repo(&repo)?), "In a public repository, only writers read the conversation.")?;
    render(read_log(&viewer, &id, &reading).await?)
}

pub async fn steer(viewer: Viewer, named: Named, Form(action): Form<Action>) -> Result<Redirect, Problem> {
    let ((repo, item), Action { signal, id, head, text, next, only_push }) = (names(named), action);
    viewer.require_writer(&repo).map_err(|it| it.keeping(&text))?;
    let back = match &next {
        Some(next) => format!("{}&done={signal}", show::review_path(next)),
        None => format!("{}?done={signal}", show::path_of(&item)),
    };
    let again = if next.is_some() { show::review_path(&item) } else { show::path_of(&item) };
    let id = digest(&format!("{id} {signal} {head} {text}"));
    let request =
        SteerRequest { id, actor: viewer.name().into(), text: text.clone(), item, signal, head, only_push };
    ask!(viewer, steer, request).map_err(|it| it.keeping(&text).with_way_out("Back to the item", again))?;
    Ok(Redirect::to(&back))
}
