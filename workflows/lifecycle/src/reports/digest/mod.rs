//! A digest of pull requests: its tables, and the report that is made of them alone.

mod report;
mod tables;

use std::collections::BTreeMap;

use jiff::Timestamp;
pub use report::report;
use serde::{Deserialize, Serialize};
pub use tables::{CommentRow, PullRow, ReviewRow, Row, Tables, cells};

use crate::{
    names::RepoName,
    reports::{costs::Sum, period::Period},
};

pub const WORKFLOW_TYPE: &str = "Digest";
pub const PROGRESS_QUERY: &str = "progress";

/// The workflow's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DigestRequest {
    pub repos: Vec<RepoName>,
    pub days: Days,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Days {
    Of(Period),
    /// So many, up to the day before the workflow starts.
    Last(u16),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(rename = "run_id")]
    pub id: String,
    pub generated_at: Timestamp,
    #[serde(flatten)]
    pub period: Period,
}

/// In pull requests.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

/// `summary.json`, and the workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    #[serde(flatten)]
    pub run: Run,
    /// Those that were read.
    pub repositories: Vec<RepoName>,
    /// With why.
    pub failed: BTreeMap<RepoName, String>,
    pub counts: Counts,
    /// By rig's agents, in these repos and days.
    #[serde(flatten)]
    pub spent: Sum,
}

/// The first three count rows. The others count what happened within the period.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub pull_requests: usize,
    pub reviews: usize,
    pub comments: usize,
    pub opened: usize,
    pub merged: usize,
    pub closed: usize,
}
