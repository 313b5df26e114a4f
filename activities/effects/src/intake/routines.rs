//! Keeping a Temporal Schedule for each of a policy's routines.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_lifecycle::{
    calls::Request,
    names::{Key, Repo},
    request,
};
use rig_temporal::{Job, Rhythm};

use crate::Conductor;

impl Conductor {
    /// A broken policy leaves the Schedules as they are.
    pub async fn schedule_routines(&self, repo: &Repo) -> Result<()> {
        let Ok(policy) = self.repo_state(&self.dev.repo(repo)).await?.policy else { return Ok(()) };
        let launch =
            |name: &String| request::launch(&Request::Routine { repo: repo.clone(), name: name.clone() });
        let wanted: BTreeSet<_> = policy.routine.iter().map(|it| launch(&it.name).id).collect();
        // The store lists a Schedule for as long as it may exist, so that a kill leaves none behind.
        let listed = Key(format!("routines/{}/schedules", repo.id));
        let before: BTreeSet<String> = self.store.newest(&listed).await?.unwrap_or_default();
        for id in before.difference(&wanted) {
            self.temporal.unschedule(id).await?;
        }
        if before != wanted {
            self.store.set(&listed, &wanted).await?;
        }
        for routine in &policy.routine {
            let launch = launch(&routine.name);
            let job =
                Job { workflow_type: launch.machine.workflow_type(), id: launch.id, input: launch.start };
            self.temporal.schedule(&job, Rhythm::Cron(routine.cron.clone())).await?;
        }
        Ok(())
    }
}
