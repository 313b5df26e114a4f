//! What needs a person, and then every item by phase.

use askama::Template;
use axum::extract::Query;
use rig_proto::{GetNewsRequest, ItemGroup, ItemPage, ListItemsRequest, News};
use serde::{Deserialize, Serialize};

use super::{ask, render};
use crate::{Problem, show, viewer::Viewer, visit};
use axum::http::{HeaderMap, header};
use axum::response::{AppendHeaders, IntoResponse};
use jiff::Timestamp;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    repo: String,
    page: String,
}

#[derive(Template)]
#[template(path = "board.html")]
struct Board {
    viewer: Viewer,
    filter: Filter,
    items: ItemPage,
    /// A refresh and a later page have none.
    news: Option<News>,
    /// It is empty at a first visit.
    last_visit: String,
}

impl Board {
    fn is_empty(&self) -> bool {
        self.items.groups.iter().all(|group| group.count == 0)
    }

    fn link(&self, page: &str) -> String {
        let filter = Filter { repo: self.filter.repo.clone(), page: page.into() };
        format!("/?{}", serde_urlencoded::to_string(filter).unwrap_or_default())
    }
}

fn heading(group: &ItemGroup) -> &str {
    match group.name.as_str() {
        "attention" => "Needs a person",
        "working" => "Working",
        "checking" => "In CI and review",
        "merging" => "Merging",
        "smoke" => "In smoke tests",
        "paused" => "Paused",
        "parked" => "Parked",
        "queued" => "Queued",
        "done" => "Done this week",
        "cancelled" => "Cancelled this week",
        other => other,
    }
}

pub async fn show(
    viewer: Viewer,
    headers: HeaderMap,
    Query(filter): Query<Filter>,
) -> Result<impl IntoResponse, Problem> {
    let repos =
        if filter.repo.is_empty() { viewer.repos() } else { vec![viewer.repo(&filter.repo)?.name.clone()] };
    let ((last_visit, cookie), mut news) = (visit::last(&headers, Timestamp::now()), None);
    if !viewer.is_a_refresh && filter.page.is_empty() {
        let since = visit::news_from(last_visit, Timestamp::now()).to_string();
        news = Some(ask!(viewer, get_news, GetNewsRequest { repos: repos.clone(), since })?);
    }
    // A tab that was left open is no visit.
    let cookie = AppendHeaders((!viewer.is_a_refresh).then_some((header::SET_COOKIE, cookie)));
    let items = ask!(viewer, list_items, ListItemsRequest { repos, cursor: filter.page.clone() })?;
    let last_visit = last_visit.map(|it| it.to_string()).unwrap_or_default();
    Ok((cookie, render(Board { viewer, filter, items, news, last_visit })?))
}
