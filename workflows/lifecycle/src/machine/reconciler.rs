//! Makes the outside match a desired state: starts each write whose version has not been applied yet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Step, running::Running};
use crate::{
    calls::Call,
    contract::{Route, json},
};

/// The version of a task whose last write failed, perhaps after it took effect.
pub const IN_DOUBT: &str = "?";
/// The version of a write that is made once.
pub const ONCE: &str = "once";

/// One thing that should be so outside the machine, and the idempotent call that makes it so.
pub struct Desired<T> {
    pub task: T,
    /// A write without a version is repeated for as long as it is desired, such as sending the head of a queue.
    version: Option<String>,
    name: &'static str,
    input: Value,
    summary: String,
    /// A write without a route runs on the conductor's queue, and may be batched with others.
    route: Option<Route>,
}

impl<T> Desired<T> {
    pub fn new<C: Call>(task: T, call: C, summary: impl Into<String>) -> Self {
        Self { task, version: None, name: C::NAME, input: json(&call), summary: summary.into(), route: None }
    }

    pub fn version(self, version: impl ToString) -> Self {
        Self { version: Some(version.to_string()), ..self }
    }

    pub fn alone(self, route: Route) -> Self {
        Self { route: Some(route), ..self }
    }
}

/// For each task, the version of the last write that was started.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reconciler<T: Ord>(BTreeMap<T, String>);

impl<T: Ord> Default for Reconciler<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + Ord> Reconciler<T> {
    /// Returns whether a versioned write of this task was ever started, so that there may be something to undo.
    pub fn has_written(&self, task: T) -> bool {
        self.0.contains_key(&task)
    }

    pub fn has_started(&self, task: T, version: &str) -> bool {
        self.0.get(&task).is_some_and(|started| started == version)
    }

    pub fn owes(&self, desired: &Desired<T>) -> bool {
        desired.version.as_ref().is_none_or(|version| !self.has_started(desired.task, version))
    }

    /// Forgets which version the task wrote, so that its write is retried whichever version is desired.
    pub fn doubt(&mut self, task: T) {
        if let Some(version) = self.0.get_mut(&task) {
            *version = IN_DOUBT.to_owned();
        }
    }

    /// The outside may have changed by itself, so the write is owed even if none was ever started.
    pub fn demand(&mut self, task: T) {
        self.0.insert(task, IN_DOUBT.to_owned());
    }

    /// Returns the tasks that it has started. The others are applied, in flight, or backing off.
    pub fn reconcile(
        &mut self,
        desired: Vec<Desired<T>>,
        running: &mut Running<T>,
        step: &mut Step,
    ) -> Vec<T> {
        let (mut started, mut batch) = (Vec::new(), Vec::new());
        for desired in desired {
            if !self.owes(&desired) || !running.may_start(desired.task, step) {
                continue;
            }
            let Desired { task, version, name, input, summary, route } = desired;
            self.0.extend(version.map(|version| (task, version)));
            started.push(task);
            let joins_the_batch = route.is_none() && running.may_share_an_activity(task);
            let run =
                running.issue(task, name, input, &summary, route.unwrap_or_else(|| step.on_conductor()));
            if joins_the_batch { batch.push(run) } else { step.run.push(run) }
        }
        running.start_together(batch, step);
        started
    }
}
