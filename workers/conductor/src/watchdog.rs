//! Finds labelled issues that have no healthy workflow. It runs outside the workflows, so it outlives their faults.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_effects::Conductor;
use rig_lifecycle::{
    messages::{self, WorkflowFault},
    names::Item,
};
use rig_temporal::Health;

#[derive(Default)]
pub struct Watchdog {
    /// These attempts have had their one retry. A third run would only be declined again.
    retried: BTreeSet<u64>,
    reported: BTreeSet<u64>,
}

impl Watchdog {
    /// Returns whether the workflow should be started.
    pub async fn examine(&mut self, effects: &Conductor, item: &Item) -> Result<bool> {
        let Some(health) = effects.temporal.health(&item.to_string()).await? else { return Ok(true) };
        if health == Health::Running {
            return Ok(false);
        }
        let Some(attempt) = effects.open_attempt(item).await? else { return Ok(false) };
        let fault = match health {
            Health::Stuck if self.reported.contains(&attempt.id) => return Ok(false),
            Health::Stuck => WorkflowFault::Stuck,
            Health::Stopped if effects.was_claimed(&attempt).await? => WorkflowFault::Stopped,
            // The last run ended before this labelling, or read GitHub too early to see it.
            Health::Stopped | Health::Completed | Health::Running => {
                return Ok(self.retried.insert(attempt.id));
            }
        };
        effects.report_fault(&attempt, fault).await?;
        self.reported.insert(attempt.id);
        tracing::warn!("{item}: {}", messages::workflow_fault(fault, &effects.settings().labels));
        Ok(false)
    }
}
