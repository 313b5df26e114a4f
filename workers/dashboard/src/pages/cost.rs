//! What the agents have cost, and past digests.

use askama::Template;
use axum::{
    extract::{Path, Query},
    http::header,
    response::IntoResponse,
};
use rig_proto::{CostReport, CostSum, DigestRun, GetCostsRequest, ListDigestsRequest, ReadDigestFileRequest};
use serde::Deserialize;

use super::{Page, ask, render};
use crate::{Problem, show, viewer::Viewer};

const RANGES: [u32; 4] = [1, 7, 30, 90];
const ITEMS_LISTED: usize = 20;
const FILES: [&str; 5] =
    ["report.md", "summary.json", "pull_requests.csv", "pr_reviews.csv", "pr_comments.csv"];

#[derive(Deserialize)]
pub struct Range {
    days: Option<u32>,
}

#[derive(Template)]
#[template(path = "cost.html")]
struct Cost {
    viewer: Viewer,
    days: u32,
    report: CostReport,
    total: CostSum,
    digests: Vec<DigestRun>,
}

/// Its place and its length are in percent of the chart.
struct Bar<'a> {
    sum: &'a CostSum,
    start: f64,
    breadth: f64,
    length: f64,
}

fn highest(sums: &[CostSum]) -> f64 {
    sums.iter().map(|it| it.cost_usd).fold(0.0, f64::max)
}

fn bars(sums: &[CostSum]) -> Vec<Bar<'_>> {
    let (slot, highest) = (100.0 / sums.len() as f64, highest(sums).max(f64::MIN_POSITIVE));
    let numbered = sums.iter().enumerate();
    numbered
        .map(|(index, sum)| Bar {
            sum,
            start: slot * (index as f64 + 0.15),
            breadth: slot * 0.7,
            length: sum.cost_usd / highest * 100.0,
        })
        .collect()
}

/// A digest is shown only to someone who can read every repo in it.
async fn digests(viewer: &Viewer) -> Result<Vec<DigestRun>, Problem> {
    let mut runs = ask!(viewer, list_digests, ListDigestsRequest {})?.runs;
    runs.retain(|run| viewer.login.is_empty() || run.repos.iter().all(|repo| viewer.repo(repo).is_ok()));
    Ok(runs)
}

pub async fn show(viewer: Viewer, Query(Range { days }): Query<Range>) -> Page {
    let days = days.unwrap_or(RANGES[2]);
    let report = ask!(
        viewer,
        get_costs,
        GetCostsRequest { repos: viewer.repos(), days, with_former_repos: viewer.access.is_admin }
    )?;
    render(Cost {
        digests: digests(&viewer).await?,
        total: report.total.clone().unwrap_or_default(),
        viewer,
        days,
        report,
    })
}

pub async fn download(
    viewer: Viewer,
    Path((run, name)): Path<(String, String)>,
) -> Result<impl IntoResponse, Problem> {
    if !FILES.contains(&name.as_str()) || digests(&viewer).await?.iter().all(|it| it.id != run) {
        return Err(Problem::not_found());
    }
    let disposition = if name.ends_with(".csv") { "attachment" } else { "inline" };
    let file = ask!(viewer, read_digest_file, ReadDigestFileRequest { run, name })?;
    Ok((
        [(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::CONTENT_DISPOSITION, disposition)],
        file.content,
    ))
}
