//! The results of the smoke checks and deployments after a merge.

use std::collections::BTreeMap;

use anyhow::Result;
use rig_github::{Deployment, RepoApi};
use rig_lifecycle::{
    calls::Landing,
    facts::{SmokeCheck, SmokeFacts},
    gate::{Check, CheckState},
    names::Sha,
    rules::smoke::{Proof, result_of},
};

use super::claim::unused_branch;

/// Checks are read on so many commits from the merge on, and on so many at the base's tip.
const COMMITS_AT_EACH_END: usize = 4;
/// How far back the last result before the merge is looked for.
const EARLIER_COMMITS: usize = 20;

pub(super) async fn read(
    api: &RepoApi,
    issue: u64,
    landing: &Landing,
    names: &[String],
) -> Result<SmokeFacts> {
    let (merge, merged_at) = api.merge_of(landing.pr).await?;
    let commits = commits_since(api, &landing.base, &merge).await?;

    let (mut results, mut checks) = (Results::new(api), Vec::new());
    for name in names {
        let mut check = SmokeCheck { name: name.clone(), since: Vec::new(), before: Vec::new() };
        for (place, commit) in commits.iter().enumerate() {
            let is_at_an_end = place < COMMITS_AT_EACH_END || place + COMMITS_AT_EACH_END >= commits.len();
            check.since.push(results.of(name, commit, is_at_an_end).await?);
        }
        if matches!(check.proof(), Proof::Failed(_)) && !landing.is_blamed {
            for commit in api.first_parents(&merge).await?.iter().skip(1).take(EARLIER_COMMITS) {
                check.before.push(results.of(name, commit, true).await?.map(|(state, _)| state));
                if check.before.iter().any(Option::is_some) {
                    break;
                }
            }
        }
        checks.push(check);
    }
    Ok(SmokeFacts {
        was_reverted: commits.len() > 1 && api.is_reverted(&merge, &commits[commits.len() - 1]).await?,
        unused_branch: if landing.needs_branch { Some(unused_branch(api, issue).await?) } else { None },
        commits,
        merged_at,
        checks,
    })
}

/// The smoke checks that have failed on the newest commits up to `tip`, each with its commit.
pub(crate) async fn recent_failures(
    api: &RepoApi,
    tip: &Sha,
    names: &[String],
) -> Result<Vec<(String, Sha)>> {
    let (mut results, mut failures) = (Results::new(api), Vec::new());
    for commit in api.first_parents(tip).await?.into_iter().take(EARLIER_COMMITS) {
        for name in names {
            if let Some((CheckState::Failed, _)) = results.of(name, &commit, true).await? {
                failures.push((name.clone(), commit.clone()));
            }
        }
    }
    Ok(failures)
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

/// Reads each commit's checks, and each environment's deployments, once.
struct Results<'a> {
    api: &'a RepoApi,
    checks: BTreeMap<Sha, Vec<Check>>,
    deployments: BTreeMap<String, Vec<Deployment>>,
}

impl<'a> Results<'a> {
    fn new(api: &'a RepoApi) -> Self {
        Self { api, checks: BTreeMap::new(), deployments: BTreeMap::new() }
    }

    async fn of(
        &mut self,
        name: &str,
        commit: &Sha,
        reads_checks: bool,
    ) -> Result<Option<(CheckState, u64)>> {
        if reads_checks && !self.checks.contains_key(commit) {
            self.checks.insert(commit.clone(), self.api.ci(commit).await?.checks());
        }
        if let Some(result) = self.checks.get(commit).and_then(|checks| result_of(name, checks)) {
            return Ok(Some(result));
        }
        if !self.deployments.contains_key(name) {
            self.deployments.insert(name.to_owned(), self.api.deployments(name).await?);
        }
        let Some(deployment) = self.deployments[name].iter().find(|it| it.sha == *commit) else {
            return Ok(None);
        };
        let status = self.api.deployment_status(deployment).await?;
        Ok(Some(status.map_or((CheckState::Running, 0), |status| (status.state(), status.id))))
    }
}
