//! The calls in flight, and the pause after one that failed.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Step, exponential};
use crate::{
    calls::Call,
    contract::{Failure, Route, Run, json},
    messages,
    text::{self, clip},
};

/// `T` says what each call is for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Running<T: Ord> {
    issued: u64,
    calls: BTreeMap<u64, T>,
    cancelled: Vec<u64>,
    setbacks: BTreeMap<T, Backoff>,
    /// What the latest setback was, and for which task.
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
            setbacks: BTreeMap::new(),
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

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    /// Whether the task is neither in flight nor pausing after a setback.
    pub fn may_start(&self, task: T, step: &mut Step) -> bool {
        !self.has(task) && self.setbacks.get(&task).is_none_or(|setback| step.reached(setback.until))
    }

    pub fn start<C: Call>(
        &mut self,
        task: T,
        call: C,
        summary: impl Into<String>,
        route: Route,
        step: &mut Step,
    ) {
        self.issued += 1;
        self.calls.insert(self.issued, task);
        let summary = clip(&summary.into(), 150);
        step.run.push(Run { id: self.issued, name: C::NAME.to_owned(), summary, input: json(&call), route });
    }

    /// The call stays in flight until its worker has let go.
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
        self.setbacks.insert(task, Backoff { count: count + 1, until: now + pause });
        self.trouble = Some((task, clip(why, text::MAX_REASON)));
    }

    /// A pause that is nobody's fault, and is over by `latest`.
    pub fn defer(&mut self, task: T, latest: Timestamp, now: Timestamp) {
        self.back_off(task, "", now);
        self.trouble = None;
        let latest = latest.max(now + SignedDuration::from_secs(1));
        self.setbacks.entry(task).and_modify(|setback| setback.until = setback.until.min(latest));
    }

    pub fn reset_backoff(&mut self, task: T) {
        self.setbacks.remove(&task);
        self.trouble.take_if(|(troubled, _)| *troubled == task);
    }

    pub fn reset_backoffs(&mut self) {
        self.setbacks.clear();
        self.trouble = None;
    }

    /// How often in a row the task has gone wrong.
    pub fn failures_of(&self, task: T) -> u32 {
        self.setbacks.get(&task).map_or(0, |setback| setback.count)
    }

    pub fn trouble(&self) -> Option<&str> {
        self.trouble.as_ref().map(|(_, why)| why.as_str())
    }
}
