//! The calls that make a digest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    names::{Repo, RepoName},
    reports::{digest::Run, period::Period},
};

/// Returns the PRs that may have had activity in the period, or why the repo cannot be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListPulls {
    pub repo: RepoName,
    pub period: Period,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedPulls {
    pub repo: Repo,
    pub numbers: Vec<u64>,
}

/// Puts a few PRs into the store, as one part of their repo's capture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CapturePulls {
    pub run: String,
    pub repo: Repo,
    pub part: usize,
    pub numbers: Vec<u64>,
}

/// Makes the run's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WriteDigest {
    pub run: Run,
    /// How many parts each repo has, or why it failed.
    pub parts: BTreeMap<RepoName, Result<usize, String>>,
}
