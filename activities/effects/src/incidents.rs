//! Telling incidents of alerts and of a red default branch, and what an incident reads.

use anyhow::{Context, Result};
use rig_github::{RepoApi, model::Branch};
use rig_lifecycle::{
    calls::{Alert, IncidentSeen, ObserveIncident},
    gate::{self, CheckState, Rules},
    incident::{self, RED_BRANCH},
    messages::{self, TitleAndBody},
    names::{Key, Repo, digest},
    settings::policy::{Ci, Incidents},
    watch::Watch,
};
use rig_proto::Signal;

use crate::{
    Conductor,
    observe::{MAX_REPORT_BYTES, output_of},
};

/// For one repo. Each may cost a triage.
pub const MAX_OPEN_INCIDENTS: usize = 20;
const MAX_DETAILED_CHECKS: usize = 12;

impl Conductor {
    pub(crate) async fn observe_incident(
        &self,
        ObserveIncident { repo, issue }: ObserveIncident,
    ) -> Result<IncidentSeen> {
        let api = self.dev.repo(&repo);
        let state = self.repo_state(&api).await?;
        // A broken policy allows no fix, and is no reason to keep quiet.
        let policy = state.policy.unwrap_or_default();
        let issue = match issue {
            Some(number) => api.issue(number).await?,
            None => None,
        };
        Ok(IncidentSeen {
            issue_is_open: issue.as_ref().is_some_and(|issue| issue.is_open()),
            is_dismissed: issue.as_ref().is_none_or(|issue| issue.flaw().is_some()),
            url: issue.map(|issue| issue.html_url).unwrap_or_default(),
            is_private: state.repository.private,
            incidents: policy.incidents,
            base: state.repository.default_branch,
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
        })
    }

    /// Answers `false` if it is a new incident, and the repo has too many.
    pub async fn report_firing(&self, repo: &Repo, name: &str, report: &TitleAndBody) -> Result<bool> {
        let (launch, open) =
            (incident::launch(repo, name), self.temporal.watchers(&Watch::Incidents.key(repo)).await?);
        if open.len() >= MAX_OPEN_INCIDENTS && open.iter().all(|it| it.id != launch.id) {
            return Ok(false);
        }
        let evidence = Key(format!("incidents/{}/{name}/{}", repo.id, digest(&format!("{report:?}"))));
        self.store.put(&evidence, report).await?;
        self.temporal.launch(&launch, Signal::Refresh, &Alert::Firing(evidence)).await.map(|()| true)
    }

    pub async fn report_resolved(&self, repo: &Repo, name: &str) -> Result<()> {
        self.temporal
            .signal(&incident::launch(repo, name).id, Signal::Refresh, &Alert::Resolved)
            .await
            .map(drop)
    }

    /// `known` is a digest of the checks that were last dealt with.
    pub async fn examine_default_branch(
        &self,
        api: &RepoApi,
        branch: &Branch,
        known: &mut String,
    ) -> Result<()> {
        let ci = api.ci(&branch.commit.sha).await?;
        let now = digest(&format!("{}{:?}", branch.commit.sha, ci.checks()));
        if now != *known && self.judge_default_branch(api, branch, &ci).await? {
            *known = now;
        }
        Ok(())
    }

    /// Answers whether that stands until the checks change.
    async fn judge_default_branch(
        &self,
        api: &RepoApi,
        branch: &Branch,
        ci: &rig_github::Ci,
    ) -> Result<bool> {
        let (repo, checks, tip) = (api.repo(), ci.checks(), &branch.commit.sha);
        let policy = self.repo_state(api).await?.policy.unwrap_or_default();
        let counted = gate::counted_checks(&checks, &policy, &Rules::default());
        let any = |state: CheckState| counted.iter().any(|check| check.state == state);
        let key = |name: &str| Key(format!("incidents/{}/{RED_BRANCH}/{name}", repo.id));
        if !any(CheckState::Failed) {
            self.store.put(&key("was-sound"), &true).await?;
            if any(CheckState::Succeeded) && !any(CheckState::Running) {
                self.report_resolved(repo, RED_BRANCH).await?;
            }
            return Ok(true);
        }

        // An item that has merged stands behind the smoke checks itself.
        let has_landed =
            !policy.smoke.is_empty() && !self.temporal.watchers(&Watch::Landed.key(repo)).await?.is_empty();
        let is_an_items =
            |name: &str| has_landed && policy.smoke.iter().any(|it| it.eq_ignore_ascii_case(name));
        let failed: Vec<_> = counted
            .iter()
            .filter(|it| it.state == CheckState::Failed && !is_an_items(&it.name))
            .take(MAX_DETAILED_CHECKS)
            .collect();
        // A branch that was red before rig came has not gone red.
        let was_sound = self.store.has(&key("was-sound")).await?;
        if failed.is_empty() || !was_sound || policy.ci == Ci::None || policy.incidents == Incidents::Off {
            return Ok(!failed.is_empty());
        }
        let is_running = self.temporal.is_running(&incident::launch(repo, RED_BRANCH).id).await?;
        if !is_running && self.store.has(&key(&format!("told-{tip}"))).await? {
            return Ok(true);
        }
        let mut outputs = Vec::new();
        for check in &failed {
            outputs.push(format!(
                "{} failed:\n{}",
                check.name,
                output_of(api, ci, check, MAX_REPORT_BYTES / failed.len()).await?
            ));
        }
        let report = messages::red_branch_issue(&branch.name, tip, &outputs.join("\n\n"));
        self.report_firing(repo, RED_BRANCH, &report)
            .await?
            .then_some(())
            .context("the repo has too many open incidents")?;
        self.store.put(&key(&format!("told-{tip}")), &true).await.map(|()| true)
    }
}
