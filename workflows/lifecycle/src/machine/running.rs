//! The calls in flight, and the back-off after one that failed.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Step, exponential};
use crate::{
    calls::{Batch, BatchedCall, Call},
    contract::{Failure, Route, Run, json},
    messages,
    text::{self, clip},
};

const MAX_SUMMARY: usize = 150;

pub type Outcome = Result<Value, Failure>;

/// `T` says what each call is for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Running<T: Ord> {
    issued: u64,
    calls: BTreeMap<u64, T>,
    cancelled: Vec<u64>,
    backoffs: BTreeMap<T, Backoff>,
    /// The calls that share an activity, by the id of that activity.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    batches: BTreeMap<u64, Vec<u64>>,
    /// These tasks failed in a batch. They run alone until they succeed, so that one service's
    /// outage delays no other write.
    #[serde(default = "BTreeSet::new", skip_serializing_if = "BTreeSet::is_empty")]
    unbatched: BTreeSet<T>,
    /// The task that failed last, and why.
    trouble: Option<(T, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Backoff {
    count: u32,
    until: Timestamp,
}

impl<T: Ord> Default for Running<T> {
    fn default() -> Self {
        Self {
            issued: 0,
            calls: BTreeMap::new(),
            cancelled: Vec::new(),
            backoffs: BTreeMap::new(),
            batches: BTreeMap::new(),
            unbatched: BTreeSet::new(),
            trouble: None,
        }
    }
}

impl<T: Copy + Ord> Running<T> {
    pub fn has(&self, task: T) -> bool {
        self.count(task) > 0
    }

    pub fn count(&self, task: T) -> usize {
        self.calls.values().filter(|running| **running == task).count()
    }

    pub fn has_any(&self, tasks: &[T]) -> bool {
        self.calls.values().any(|running| tasks.contains(running))
    }

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    /// Whether the task is neither in flight nor backing off.
    pub fn may_start(&self, task: T, step: &mut Step) -> bool {
        !self.has(task) && self.backoffs.get(&task).is_none_or(|backoff| step.reached(backoff.until))
    }

    pub fn start<C: Call>(
        &mut self,
        task: T,
        call: C,
        summary: impl Into<String>,
        route: Route,
        step: &mut Step,
    ) {
        let run = self.issue(task, C::NAME, json(&call), &summary.into(), route);
        step.run.push(run);
    }

    pub(super) fn issue(&mut self, task: T, name: &str, input: Value, summary: &str, route: Route) -> Run {
        self.issued += 1;
        self.calls.insert(self.issued, task);
        Run { id: self.issued, name: name.to_owned(), summary: clip(summary, MAX_SUMMARY), input, route }
    }

    pub(super) fn may_share_an_activity(&self, task: T) -> bool {
        !self.unbatched.contains(&task) && !self.backoffs.contains_key(&task)
    }

    /// An activity and the step after it cost seven events of history, so the writes of one step share one.
    pub(super) fn start_together(&mut self, runs: Vec<Run>, step: &mut Step) {
        if runs.len() < 2 {
            return step.run.extend(runs);
        }
        self.issued += 1;
        self.batches.insert(self.issued, runs.iter().map(|run| run.id).collect());
        let summaries: Vec<_> = runs.iter().map(|run| clip(&run.summary, MAX_SUMMARY / 2)).collect();
        let summary = clip(&summaries.join(" · "), MAX_SUMMARY * 2);
        let calls =
            runs.into_iter().map(|Run { id, name, input, .. }| BatchedCall { id, name, input }).collect();
        let route = Route { tries: 1, ..step.on_conductor() };
        step.run.push(Run {
            id: self.issued,
            name: Batch::NAME.into(),
            summary,
            input: json(&Batch { calls }),
            route,
        });
    }

    /// Maps an activity's result to its tasks. A task that its batch did not finish counts as
    /// cancelled, so it is retried at once.
    pub fn finish(&mut self, id: u64, result: Outcome) -> serde_json::Result<Vec<(T, Outcome)>> {
        let Some(members) = self.batches.remove(&id) else {
            return Ok(self.take(id).map(|task| (task, result)).into_iter().collect());
        };
        let mut outputs: <Batch as Call>::Output =
            result.map_or(Ok(BTreeMap::new()), serde_json::from_value)?;
        let mut finished = Vec::new();
        for id in members {
            let Some(task) = self.take(id) else { continue };
            let output = outputs.remove(&id);
            self.unbatched.extend(output.is_none().then_some(task));
            finished.push((task, output.ok_or(Failure::Cancelled)));
        }
        Ok(finished)
    }

    /// Requests cancellation. The call stays in flight until its worker has stopped it.
    pub fn cancel(&mut self, task: T, step: &mut Step) {
        for (id, _) in self.calls.iter().filter(|(_, running)| **running == task) {
            if !self.cancelled.contains(id) {
                self.cancelled.push(*id);
                step.cancel.push(*id);
            }
        }
    }

    pub fn take(&mut self, id: u64) -> Option<T> {
        self.cancelled.retain(|cancelled| *cancelled != id);
        self.calls.remove(&id)
    }

    pub fn fail(&mut self, task: T, failure: &Failure, now: Timestamp) {
        if *failure != Failure::Cancelled {
            self.back_off(task, &messages::failure(failure), now);
        }
    }

    pub fn back_off(&mut self, task: T, why: &str, now: Timestamp) {
        let count = self.failures_of(task);
        let pause = exponential(SignedDuration::from_secs(2), count, SignedDuration::from_mins(5));
        self.backoffs.insert(task, Backoff { count: count + 1, until: now + pause });
        self.trouble = Some((task, clip(why, text::MAX_REASON)));
    }

    /// Backs off until `latest` at most, without showing a failure in the status.
    pub fn defer(&mut self, task: T, latest: Timestamp, now: Timestamp) {
        self.back_off(task, "", now);
        self.trouble = None;
        let latest = latest.max(now + SignedDuration::from_secs(1));
        self.backoffs.entry(task).and_modify(|backoff| backoff.until = backoff.until.min(latest));
    }

    pub fn reset_backoff(&mut self, task: T) {
        self.backoffs.remove(&task);
        self.unbatched.remove(&task);
        self.trouble.take_if(|(troubled, _)| *troubled == task);
    }

    pub fn reset_backoffs(&mut self) {
        self.backoffs.clear();
        self.trouble = None;
    }

    /// Returns how many times in a row the task has failed.
    pub fn failures_of(&self, task: T) -> u32 {
        self.backoffs.get(&task).map_or(0, |backoff| backoff.count)
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_ref().map(|(_, why)| why.as_str())
    }
}
