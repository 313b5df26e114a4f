//! How the smoke checks and deployments stand after a merge.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rig_github::{Ci, Deployment, RepoApi, model::IssueEvent};
use rig_lifecycle::{
    calls::{Closing, FailedCheck, Feedback, Landing, Smoke, SmokeState},
    gate::{Check, CheckState, newest_runs},
    names::{Attempt, Sha, digest},
    smoke::{Proof, proof, was_failing},
};

use super::{MAX_REPORT_BYTES, output_of};
use crate::{Conductor, claim::unused_branch};

/// Checks are read on so many commits from the merge on, and on so many at the base's tip.
const COMMITS_AT_EACH_END: usize = 4;
/// How far back the last result before the merge is looked for.
const EARLIER_COMMITS: usize = 20;
const CLOSED_BY_THE_MERGE_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// Reads each commit's checks, and each environment's deployments, once.
struct Results<'a> {
    api: &'a RepoApi,
    ci: BTreeMap<Sha, Ci>,
    deployments: BTreeMap<String, Vec<Deployment>>,
}

impl Conductor {
    pub(super) async fn smoke(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        landing: &Landing,
        names: &[String],
    ) -> Result<Smoke> {
        let events = api.issue_events(landing.pr).await?;
        let merged = events
            .into_iter()
            .find(|event| event.event == "merged")
            .and_then(|event| Some((event.commit_id?, event.created_at)));
        let (merge, merged_at) = merged.context("GitHub does not show the merge commit yet")?;
        let closing = closing(&api.issue_events(attempt.item.number).await?, merged_at);
        let since = commits_since(api, &landing.base, &merge).await?;
        let was_reverted = since.len() > 1 && api.is_reverted(&merge, &since[since.len() - 1]).await?;
        let is_read =
            |place: usize| place < COMMITS_AT_EACH_END || place + COMMITS_AT_EACH_END >= since.len();

        let mut results = Results { api, ci: BTreeMap::new(), deployments: BTreeMap::new() };
        let (mut pending, mut failed_before, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for name in names {
            let mut states = Vec::new();
            for (place, commit) in since.iter().enumerate() {
                states.push(results.state(name, commit, is_read(place)).await?);
            }
            match proof(&states) {
                Proof::Passed => {}
                Proof::Pending => pending.push(name),
                Proof::Failed(place) if landing.is_blamed => failed.push((name, &since[place])),
                Proof::Failed(place) => match results.was_failing_before(name, &merge).await? {
                    None => pending.push(name),
                    Some(true) => failed_before.push(name),
                    Some(false) => failed.push((name, &since[place])),
                },
            }
        }

        let state = if let Some((_, failed_on)) = failed.first() {
            let (mut checks, mut runs) = (Vec::new(), Vec::new());
            for (name, commit) in &failed {
                let (run, output) = results.output(name, commit, MAX_REPORT_BYTES / failed.len()).await?;
                checks.push(FailedCheck { name: name.to_string(), output });
                runs.push(run);
            }
            let key = attempt.key(format!("smoke-{}", digest(&format!("{merge}{runs:?}"))));
            let evidence = self
                .keep(key, &Feedback::FailedSmoke { merge, failed_on: (*failed_on).clone(), checks })
                .await?;
            SmokeState::Failed { names: failed.iter().map(|(name, _)| name).collect(), evidence }
        } else if !pending.is_empty() {
            SmokeState::Pending(pending.into_iter().collect())
        } else if !failed_before.is_empty() {
            SmokeState::FailedBefore(failed_before.into_iter().collect())
        } else {
            SmokeState::Passed
        };
        let branch = match landing.needs_branch {
            true => Some(unused_branch(api, attempt.item.number).await?),
            false => None,
        };
        Ok(Smoke {
            state,
            commits: since.first().into_iter().chain(since.last()).cloned().collect(),
            branch,
            closing,
            was_reverted,
        })
    }
}

/// A closing after a reopening is a person's, however soon it comes.
fn closing(events: &[IssueEvent], merged_at: Timestamp) -> Closing {
    let since_the_merge = events
        .iter()
        .filter(|it| it.created_at >= merged_at && matches!(it.event.as_str(), "closed" | "reopened"));
    match &since_the_merge.collect::<Vec<_>>()[..] {
        [only] if only.event == "closed" && only.created_at <= merged_at + CLOSED_BY_THE_MERGE_WITHIN => {
            Closing::ByTheMerge
        }
        [.., last] if last.event == "closed" => Closing::ByAPerson,
        [] if events
            .iter()
            .rfind(|it| matches!(it.event.as_str(), "closed" | "reopened"))
            .is_some_and(|it| it.event == "closed") =>
        {
            Closing::ByAPerson
        }
        _ => Closing::Unclear,
    }
}

/// The merge commit, and those of the base that contain it, oldest first.
async fn commits_since(api: &RepoApi, base: &str, merge: &Sha) -> Result<Vec<Sha>> {
    let tip = api.branch(base).await?.map(|branch| branch.commit.sha).filter(|tip| tip != merge);
    let mut since = Vec::new();
    if let Some(tip) = tip
        && api.compare(merge, &tip).await?.contains_base()
    {
        since = api.first_parents(&tip).await?;
        // A merge that is not on the line of first parents is known to be only in the tip.
        since.truncate(since.iter().position(|commit| commit == merge).unwrap_or(1));
    }
    since.push(merge.clone());
    since.reverse();
    Ok(since)
}

/// Several Apps or workflows may report under one name, and then the worst counts.
pub(super) fn state_of(name: &str, checks: &[Check]) -> Option<CheckState> {
    let named: Vec<_> = newest_runs(checks).filter(|check| check.name.eq_ignore_ascii_case(name)).collect();
    [CheckState::Failed, CheckState::Running, CheckState::Succeeded]
        .into_iter()
        .find(|state| named.iter().any(|it| it.state == *state))
}

impl Results<'_> {
    async fn state(&mut self, name: &str, commit: &Sha, reads_checks: bool) -> Result<Option<CheckState>> {
        if reads_checks && !self.ci.contains_key(commit) {
            self.ci.insert(commit.clone(), self.api.ci(commit).await?);
        }
        if let Some(state) = self.ci.get(commit).and_then(|ci| state_of(name, &ci.checks())) {
            return Ok(Some(state));
        }
        if !self.deployments.contains_key(name) {
            self.deployments.insert(name.to_owned(), self.api.deployments(name).await?);
        }
        let Some(deployment) = self.deployments[name].iter().find(|it| it.sha == *commit) else {
            return Ok(None);
        };
        Ok(Some(
            self.api
                .deployment_status(deployment)
                .await?
                .map_or(CheckState::Running, |status| status.state()),
        ))
    }

    async fn was_failing_before(&mut self, name: &str, merge: &Sha) -> Result<Option<bool>> {
        let mut before = Vec::new();
        for commit in self.api.first_parents(merge).await?.iter().skip(1).take(EARLIER_COMMITS) {
            before.push(self.state(name, commit, true).await?);
            if before.iter().any(Option::is_some) {
                break;
            }
        }
        Ok(was_failing(&before))
    }

    /// With the id of the run that failed.
    async fn output(&self, name: &str, commit: &Sha, room: usize) -> Result<(u64, String)> {
        if let Some(ci) = self.ci.get(commit)
            && let Some(check) = newest_runs(&ci.checks())
                .find(|it| it.name.eq_ignore_ascii_case(name) && it.state == CheckState::Failed)
        {
            return Ok((check.id, output_of(self.api, ci, check, room).await?));
        }
        let deployment = self.deployments.get(name).into_iter().flatten().find(|it| it.sha == *commit);
        let status = self.api.deployment_status(deployment.context("a failed deployment is gone")?).await?;
        let status = status.context("a failed deployment has no status")?;
        let words = [Some("The deployment failed.".to_owned()), status.description, status.log_url];
        Ok((status.id, words.into_iter().flatten().collect::<Vec<_>>().join("\n")))
    }
}
