//! All that waits for a person's approval, one change at a time.

use askama::Template;
use axum::{
    extract::{Path, Query},
    http::header,
    response::IntoResponse,
};
use rig_proto::{
    ApprovalList, Change, GetChangeRequest, ListApprovalsRequest, ReadScreenshotRequest, Status,
};
use serde::Deserialize;

use super::{Page, ask, render};
use crate::{
    Problem,
    diff::{self, File},
    show,
    viewer::Viewer,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    item: String,
    /// Only what has changed since the person last looked.
    news: bool,
}

#[derive(Template)]
#[template(path = "review.html")]
struct Review {
    viewer: Viewer,
    queue: ApprovalList,
    /// Its item is empty if nothing is open.
    status: Status,
    change: Change,
    files: Vec<File>,
    only_news: bool,
    /// Why the open item cannot be shown. The rest of the queue can be gone through all the same.
    failure: Option<String>,
    /// Makes a form that is sent twice count once.
    nonce: String,
}

impl Review {
    /// The item so many places on in the queue, which wraps around. It is empty if there is no other.
    fn beside(&self, step: isize) -> &str {
        let all = &self.queue.approvals;
        let next =
            all.iter().position(|it| it.item == self.status.item).map_or(0, |at| at.cast_signed() + step);
        let next = all.get(next.rem_euclid(all.len().max(1).cast_signed()).cast_unsigned());
        next.map(|it| it.item.as_str()).filter(|it| *it != self.status.item).unwrap_or_default()
    }

    /// The commit that the open item asks about now, which may no longer be the one that the page shows.
    fn asked_about(&self) -> &str {
        let open = self.queue.approvals.iter().find(|it| it.item == self.status.item);
        open.map_or("", |it| if it.approvable.is_empty() { &it.head } else { &it.approvable })
    }
}

pub async fn show(viewer: Viewer, Query(choice): Query<Choice>) -> Page {
    let queue = ask!(viewer, list_approvals, ListApprovalsRequest { repos: viewer.writable_repos() })?;
    let first = queue.approvals.first().map(|it| it.item.clone()).unwrap_or_default();
    let item = if choice.item.is_empty() { first } else { choice.item.to_lowercase() };
    let mut change =
        Change { status: Some(Status { item: item.clone(), ..Status::default() }), ..Change::default() };
    let mut failure = None;
    if !item.is_empty() {
        viewer.require_writer(item.split('#').next().unwrap_or_default())?;
        if !viewer.is_a_refresh {
            let is_listed = queue.approvals.iter().any(|it| it.item == item);
            let request = GetChangeRequest { item, login: viewer.login.clone(), only_news: choice.news };
            match ask!(viewer, get_change, request) {
                Ok(found) => change = found,
                Err(problem) if is_listed => failure = Some(problem.why),
                Err(problem) => return Err(problem),
            }
        }
    }
    let diffs = std::mem::take(&mut change.files);
    let files =
        tokio::task::spawn_blocking(|| diff::highlight(diffs)).await.expect("highlighting does not panic");
    let (status, only_news) =
        (change.status.take().unwrap_or_default(), choice.news && !change.last_seen.is_empty());
    render(Review {
        viewer,
        queue,
        status,
        change,
        files,
        only_news,
        failure,
        nonce: uuid::Uuid::new_v4().to_string(),
    })
}

pub async fn screenshot(
    viewer: Viewer,
    Path((owner, repo, number, name)): Path<(String, String, u64, String)>,
) -> Result<impl IntoResponse, Problem> {
    let item = format!("{}#{number}", viewer.repo(&format!("{owner}/{repo}"))?.name);
    let file = ask!(viewer, read_screenshot, ReadScreenshotRequest { item, name })?;
    Ok(([(header::CONTENT_TYPE, file.media_type)], file.content))
}
