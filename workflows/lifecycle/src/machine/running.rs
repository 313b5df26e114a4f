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
    names::digest,
    text::{self, clip},
};

const MAX_SUMMARY: usize = 150;
/// With the back-off, a person is told of a failing call after half a minute, and it is given up after two hours.
const STRIKES_BEFORE_TELLING: u32 = 4;
const MAX_STRIKES: u32 = 30;

/// What a machine should do about a failure, beyond trying again.
#[derive(Debug, PartialEq)]
pub enum Escalation {
    None,
    Tell(String),
    GiveUp(String),
}

pub type Outcome = Result<Value, Failure>;

/// `T` says what each call is for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Running<T: Ord> {
    issued: u64,
    calls: BTreeMap<u64, T>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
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
    /// The machine cannot read GitHub at all. An outage ends by itself, so no failure counts as a strike meanwhile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_offline: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Backoff {
    count: u32,
    until: Timestamp,
    #[serde(default, skip_serializing_if = "is_zero")]
    strikes: u32,
    /// Digests of the last error, and of the last one that a person was told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    errors: Option<(String, String)>,
    /// The last error, once the task is no longer tried.
    stopped: Option<String>,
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
            is_offline: false,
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
        !self.has(task) && !self.is_stopped(task) && !self.is_backing_off(task, step)
    }

    pub fn is_backing_off(&self, task: T, step: &mut Step) -> bool {
        self.backoffs.get(&task).is_some_and(|backoff| !step.reached(backoff.until))
    }

    fn is_stopped(&self, task: T) -> bool {
        self.backoffs.get(&task).is_some_and(|backoff| backoff.stopped.is_some())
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

    /// Backs off, and counts a strike against the task.
    pub fn fail(&mut self, task: T, failure: &Failure, now: Timestamp) -> Escalation {
        if *failure == Failure::Cancelled {
            return Escalation::None;
        }
        let why = clip(&messages::failure(failure), text::MAX_REASON);
        self.back_off(task, &why, now);
        if self.is_offline {
            return Escalation::None;
        }
        let backoff = self.backoffs.entry(task).or_default();
        backoff.strikes += 1;
        if backoff.strikes < STRIKES_BEFORE_TELLING {
            return Escalation::None;
        }
        // The error that was told may have been a passing one, so another is told once it has come twice in a row.
        let (error, (last, told)) = (digest(&why), backoff.errors.take().unwrap_or_default());
        let is_news = told.is_empty() || (error == last && error != told);
        backoff.errors = Some((error.clone(), if is_news { error } else { told }));
        match backoff.strikes {
            MAX_STRIKES.. => Escalation::GiveUp(why),
            _ if is_news => Escalation::Tell(why),
            _ => Escalation::None,
        }
    }

    pub fn back_off(&mut self, task: T, why: &str, now: Timestamp) {
        let backoff = self.backoffs.entry(task).or_default();
        backoff.until =
            now + exponential(SignedDuration::from_secs(2), backoff.count, SignedDuration::from_mins(5));
        backoff.count += 1;
        self.trouble = Some((task, clip(why, text::MAX_REASON)));
    }

    /// Telling a person has failed, so the task's next failure is told again.
    pub fn forget_telling(&mut self, task: T) {
        self.backoffs.entry(task).and_modify(|backoff| backoff.errors = None);
    }

    /// Whether the task has failed so often that a person has been told.
    pub fn keeps_failing(&self, task: T) -> bool {
        self.backoffs.get(&task).is_some_and(|backoff| backoff.strikes >= STRIKES_BEFORE_TELLING)
    }

    /// The task is not tried again until its back-off is reset.
    pub fn stop(&mut self, task: T, why: String) {
        self.backoffs.entry(task).or_default().stopped = Some(why);
    }

    pub fn stopped(&self) -> Option<(T, &str)> {
        self.backoffs.iter().find_map(|(task, backoff)| Some((*task, backoff.stopped.as_deref()?)))
    }

    /// Every task that keeps failing is tried again at once. One that was stopped gets all its tries again.
    pub fn restart_failing(&mut self) {
        self.backoffs.retain(|_, backoff| backoff.stopped.is_none());
        for backoff in self.backoffs.values_mut().filter(|it| it.strikes >= STRIKES_BEFORE_TELLING) {
            backoff.until = Timestamp::UNIX_EPOCH;
        }
    }

    /// Ends the task's pause, and goes on counting its failures.
    pub fn hurry(&mut self, task: T) {
        self.backoffs.entry(task).and_modify(|backoff| backoff.until = Timestamp::UNIX_EPOCH);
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

fn is_zero(count: &u32) -> bool {
    *count == 0
}
