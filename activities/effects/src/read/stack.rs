//! The PR that a stacked item builds on.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rig_github::{RepoApi, model::Repository};
use rig_lifecycle::{
    calls::Lower,
    facts::{Pull, StackFacts},
    names::Sha,
    reference::Reference,
};

use crate::{Conductor, keys::late_ci_key};

impl Conductor {
    /// `own` has been read before, so if the lower PR's merge has retargeted or closed it, this shows that merge.
    pub(super) async fn stack_facts(
        &self,
        api: &RepoApi,
        repository: &Repository,
        trunk: &str,
        lower: &Lower,
        own: Option<&Pull>,
    ) -> Result<StackFacts> {
        let blocker =
            self.related(api, Reference::own(lower.issue), api.issue(lower.issue).await?, true).await?;
        let (pull, trunk) =
            (api.pull(lower.pr).await?, api.branch(trunk).await?.context("the trunk is gone")?);
        let ended = own.filter(|it| !it.is_open());
        let is_in_the_trunk = pull.merged_at.is_some() && pull.base.branch == trunk.name;
        let landed_as = if is_in_the_trunk { Some(api.merge_of(lower.pr).await?.0) } else { None };
        Ok(StackFacts {
            blocker,
            lower_has_its_branch: ended.is_none() || api.branch(&lower.branch).await?.is_some(),
            was_reverted: match &landed_as {
                Some(merge) => api.is_reverted(merge, &trunk.commit.sha).await?,
                None => false,
            },
            landed_as,
            merged_as: match ended.filter(|it| it.merged_at.is_some()) {
                Some(own) => Some(api.merge_of(own.number).await?.0),
                None => None,
            },
            trunk_rules: api.rules(repository, &trunk).await?,
            trunk_tip: trunk.commit.sha,
            ci_was_late: self.store.has(&late_ci_key(api.repo())).await?,
            lower: pull,
        })
    }
}

/// When the oldest commit of the trunk that `head` lacks was made.
pub(super) async fn behind_since(api: &RepoApi, trunk: &str, head: &Sha) -> Result<Option<Timestamp>> {
    let tip = api.branch(trunk).await?.context("the trunk is gone")?.commit.sha;
    let lacking = api.commits_between(head, &tip).await?;
    Ok(lacking.iter().map(|it| it.object.committer.date.unwrap_or(Timestamp::MIN)).min())
}
