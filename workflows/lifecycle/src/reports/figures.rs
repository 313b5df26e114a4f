//! Figures that show how a project is doing: the results of queries, and the health of its CI.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A smaller change than this share is noise.
const NOISE: f64 = 0.05;
/// A workflow has slowed once it takes this many times as long, and a minute longer.
const SLOWDOWN: f64 = 1.2;
const FEWEST_RUNS_TO_COMPARE: usize = 6;

/// The result of a Prometheus query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// This is the PromQL itself, so that a follow-up asks the same even if the settings have changed.
    pub query: String,
    /// Each series' value, by its labels.
    pub values: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Movement {
    Fell,
    Rose,
    Stayed,
    /// The series has a value on only one side.
    Unknown,
}

impl Movement {
    pub fn between(before: Option<f64>, after: Option<f64>) -> Self {
        match before.zip(after) {
            None => Self::Unknown,
            Some((before, after)) if (after - before).abs() <= before.abs() * NOISE => Self::Stayed,
            Some((before, after)) if after < before => Self::Fell,
            Some(_) => Self::Rose,
        }
    }
}

impl Reading {
    /// Each series of either reading, with its value in this one and in the later one.
    pub fn beside<'a>(&'a self, later: &'a Self) -> BTreeMap<&'a str, (Option<f64>, Option<f64>)> {
        let both = |series| (self.values.get(series).copied(), later.values.get(series).copied());
        self.values.keys().chain(later.values.keys()).map(|series| (series.as_str(), both(series))).collect()
    }
}

/// A run of a GitHub Actions workflow, as GitHub lists it.
#[derive(Clone, Debug, Deserialize)]
pub struct CiRun {
    pub name: Option<String>,
    pub conclusion: Option<String>,
    pub run_attempt: Option<u32>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, PartialEq)]
pub struct WorkflowHealth {
    pub name: String,
    pub passed: usize,
    /// How many of those passed only when they were run again on the same commit.
    pub flaked: usize,
    /// The median time of the older half of its runs and of the newer half, if it has slowed.
    pub slowed: Option<(SignedDuration, SignedDuration)>,
}

/// The workflows that flake or have slowed.
pub fn ailing_workflows(runs: &[CiRun]) -> Vec<WorkflowHealth> {
    let mut by_name: BTreeMap<&str, Vec<&CiRun>> = BTreeMap::new();
    for run in runs.iter().filter(|run| run.conclusion.as_deref() == Some("success")) {
        by_name.entry(run.name.as_deref().unwrap_or_default()).or_default().push(run);
    }
    let health = |(name, passed): (&str, Vec<&CiRun>)| {
        let mut at_once: Vec<_> = passed.iter().copied().filter(|run| run.run_attempt <= Some(1)).collect();
        at_once.sort_by_key(|run| run.created_at);
        let (older, newer) = at_once.split_at(at_once.len() / 2);
        let has_slowed = |(was, is): &(SignedDuration, SignedDuration)| {
            *is > was.mul_f64(SLOWDOWN) && *is - *was >= SignedDuration::from_mins(1)
        };
        let times =
            (at_once.len() >= FEWEST_RUNS_TO_COMPARE).then(|| (median_time(older), median_time(newer)));
        let (passed, flaked) = (passed.len(), passed.len() - at_once.len());
        WorkflowHealth { name: name.into(), passed, flaked, slowed: times.filter(has_slowed) }
    };
    by_name.into_iter().map(health).filter(|it| it.flaked > 0 || it.slowed.is_some()).collect()
}

fn median_time(runs: &[&CiRun]) -> SignedDuration {
    let mut times: Vec<_> = runs.iter().map(|run| run.updated_at.duration_since(run.created_at)).collect();
    times.sort();
    times[times.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::{Movement::*, *};

    #[test]
    fn a_figure_has_moved_once_it_differs_by_more_than_noise() {
        for (before, after, expected) in [
            (Some(100.0), Some(94.0), Fell),
            (Some(100.0), Some(104.0), Stayed),
            (Some(-100.0), Some(-90.0), Rose),
            (Some(0.0), Some(0.0), Stayed),
            (Some(0.0), Some(0.1), Rose),
            (Some(1.0), None, Unknown),
        ] {
            assert_eq!(Movement::between(before, after), expected, "{before:?} {after:?}");
        }
    }

    #[test]
    fn a_workflow_ails_if_it_passes_only_when_run_again_or_has_slowed() {
        let ailments = |runs: &[(i64, u32, &str)]| {
            let run = |(day, (minutes, attempt, conclusion)): (usize, &(i64, u32, &str))| {
                let created_at = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day as i64);
                let (updated_at, conclusion) =
                    (created_at + SignedDuration::from_mins(*minutes), Some(conclusion.to_string()));
                CiRun { name: None, conclusion, run_attempt: Some(*attempt), created_at, updated_at }
            };
            let newest_first: Vec<_> = runs.iter().enumerate().map(run).rev().collect();
            let found = ailing_workflows(&newest_first).pop();
            found.map(|it| (it.flaked, it.slowed.map(|(was, is)| (was.as_mins(), is.as_mins()))))
        };
        let passed = |minutes: &[i64]| minutes.iter().map(|it| (*it, 1, "success")).collect::<Vec<_>>();
        assert_eq!(ailments(&passed(&[10, 10, 11, 15, 14, 15])), Some((0, Some((10, 15)))));
        assert_eq!(ailments(&passed(&[10, 10, 10, 10, 10, 60])), None, "one slow run is no trend");
        assert_eq!(ailments(&passed(&[15, 15, 15, 10, 10, 10])), None);
        assert_eq!(ailments(&passed(&[10, 20])), None);
        assert_eq!(ailments(&[(5, 2, "success"), (5, 2, "failure"), (5, 1, "failure")]), Some((1, None)));
    }
}
