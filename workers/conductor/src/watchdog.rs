//! Finds labelled issues that have no healthy workflow. It runs outside the workflows, so it outlives their faults.

use rig_lifecycle::{
    messages::{self, WorkflowFault},
    names::{Item, Repo},
    rules::watchdog::fault,
};
use std::collections::BTreeSet;

use anyhow::Result;
use rig_effects::Conductor;
use rig_temporal::Health;

#[derive(Default)]
pub struct Watchdog {
    /// These attempts have had their one retry. A third run would only be declined again.
    retried: BTreeSet<u64>,
    /// The issues that have been told that they are stuck. `None` until the store has been asked.
    alarmed: Option<BTreeSet<u64>>,
}

impl Watchdog {
    /// Returns whether the issue's workflow should be started.
    pub async fn examine(&mut self, effects: &Conductor, item: &Item) -> Result<bool> {
        let Some(health) = effects.temporal.health(&item.to_string()).await? else { return Ok(true) };
        let alarmed = self.alarmed(effects, &item.repo).await?;
        if health == Health::Running || (health == Health::Stuck && alarmed.contains(&item.number)) {
            return Ok(false);
        }
        let Some(attempt) = effects.open_attempt(item).await? else { return Ok(false) };
        let Some(fault) = fault(health, effects.was_claimed(&attempt).await?) else {
            return Ok(self.retried.insert(attempt.id));
        };
        effects.report_fault(&attempt, fault).await?;
        alarmed.extend((fault == WorkflowFault::Stuck).then_some(item.number));
        tracing::warn!("{item}: {}", messages::workflow_fault(fault, &effects.settings().labels));
        Ok(false)
    }

    /// Takes back the alarm of each workflow that works again, or has completed.
    pub async fn withdraw_alarms(&mut self, effects: &Conductor, repo: &Repo) -> Result<()> {
        let alarmed = self.alarmed(effects, repo).await?;
        for number in alarmed.clone() {
            let item = Item::new(repo, number);
            if matches!(
                effects.temporal.health(&item.to_string()).await?,
                Some(Health::Running | Health::Completed)
            ) {
                effects.withdraw_alarm(&item).await?;
                alarmed.remove(&number);
            }
        }
        Ok(())
    }

    async fn alarmed(&mut self, effects: &Conductor, repo: &Repo) -> Result<&mut BTreeSet<u64>> {
        if self.alarmed.is_none() {
            self.alarmed = Some(effects.alarmed_issues(repo).await?.into_iter().collect());
        }
        Ok(self.alarmed.get_or_insert_default())
    }
}
