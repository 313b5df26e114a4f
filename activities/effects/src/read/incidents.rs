//! What an incident reads, and the checks on the default branch.

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{BranchHealth, IncidentSeen, ObserveDefaultBranch, ObserveIncident},
    incident::{self, RED_BRANCH},
    messages,
    rules::default_branch::{self, BranchFacts},
    watch::Watch,
};

use super::texts::outputs_of;
use crate::Conductor;

impl Conductor {
    pub(crate) async fn observe_incident(
        &self,
        ObserveIncident { repo, issue }: ObserveIncident,
    ) -> Result<IncidentSeen> {
        let api = self.dev.repo(&repo);
        let state = self.repo_state(&api).await?;
        // A broken policy allows no fix, and is no reason to keep quiet.
        let policy = state.policy.ok().filter(|_| !state.is_empty).unwrap_or_default();
        let issue = match issue {
            Some(number) => api.issue(number).await?,
            None => None,
        };
        Ok(IncidentSeen {
            issue_is_open: issue.as_ref().is_some_and(|issue| issue.is_open()),
            is_dismissed: issue.as_ref().is_none_or(|issue| issue.dead_end().is_some()),
            url: issue.map(|issue| issue.html_url).unwrap_or_default(),
            is_private: state.repository.private,
            incidents: policy.incidents,
            base: state.repository.default_branch,
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
        })
    }

    pub(crate) async fn observe_default_branch(&self, call: ObserveDefaultBranch) -> Result<BranchHealth> {
        let (repo, api) = (&call.repo, self.dev.repo(&call.repo));
        let state = self.repo_state(&api).await?;
        let branch =
            api.branch(&state.repository.default_branch).await?.context("the default branch is gone")?;
        let ci = api.skim_ci(&branch.commit.sha).await?;
        let watchers = async |watch: Watch| anyhow::Ok(self.temporal.watchers(&watch.key(repo)).await?.len());
        let facts = BranchFacts {
            tip: branch.commit.sha,
            checks: ci.checks(),
            has_a_landed_item: watchers(Watch::Landed).await? > 0,
            incident_is_open: self.temporal.is_running(&incident::launch(repo, RED_BRANCH).id).await?,
            open_incidents: watchers(Watch::Incidents).await?,
        };
        let (health, failed) = default_branch::health(&call, &facts, &state.policy.unwrap_or_default());
        if let BranchHealth::Red { tip, evidence } = &health
            && !self.store.has(evidence).await?
        {
            let outputs = outputs_of(&api, &ci, failed).await?.into_iter();
            let outputs: Vec<_> = outputs.map(|it| format!("{} failed:\n{}", it.name, it.output)).collect();
            self.store
                .put(evidence, &messages::red_branch_issue(&branch.name, tip, &outputs.join("\n\n")))
                .await?;
        }
        Ok(health)
    }
}
