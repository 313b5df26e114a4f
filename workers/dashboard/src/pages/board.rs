//! What needs a person, and then every item by phase.

use askama::Template;
use axum::extract::Query;
use rig_proto::{ItemGroup, ItemPage, ListItemsRequest};
use serde::{Deserialize, Serialize};

use super::{Page, ask, render};
use crate::{show, viewer::Viewer};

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
}

impl Board {
    fn count(&self, groups: &str) -> u32 {
        self.items
            .groups
            .iter()
            .filter(|it| groups.split(' ').any(|name| name == it.name))
            .map(|it| it.count)
            .sum()
    }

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

pub async fn show(viewer: Viewer, Query(filter): Query<Filter>) -> Page {
    let repos =
        if filter.repo.is_empty() { viewer.repos() } else { vec![viewer.repo(&filter.repo)?.name.clone()] };
    let items = ask!(viewer, list_items, ListItemsRequest { repos, cursor: filter.page.clone() })?;
    render(Board { viewer, filter, items })
}
