//! The train's look at its base and its trials.

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{ObserveTrain, TrainSeen},
    rules::train,
};

use crate::Conductor;

impl Conductor {
    pub(crate) async fn observe_train(
        &self,
        ObserveTrain { repo, base, first, heads, trials }: ObserveTrain,
    ) -> Result<TrainSeen> {
        let api = self.dev.repo(&repo);
        let base = api.branch(&base).await?.context("the train's base is gone")?;
        let tip = base.commit.sha.clone();
        let mut seen =
            TrainSeen { tree: api.tree_of(&tip).await?, tip, up_to_date: None, verdicts: Vec::new() };
        if let Some(head) = first
            && api.compare(&seen.tip, &head).await?.contains_base()
        {
            seen.up_to_date = Some(head);
        }
        if trials.is_empty() {
            return Ok(seen);
        }
        let state = self.repo_state(&api).await?;
        let (policy, rules) = (state.sound_policy()?, api.rules(&state.repository, &base).await?);
        let mut on_riders = Vec::new();
        for head in &heads {
            on_riders.push(
                train::passed(&api.ci(head).await?.checks(), policy, &rules).cloned().collect::<Vec<_>>(),
            );
        }
        for (commit, size) in trials {
            let verdict =
                train::verdict(&api.ci(&commit).await?.checks(), &on_riders[..size].concat(), policy, &rules);
            seen.verdicts.push((commit, verdict));
        }
        Ok(seen)
    }
}
