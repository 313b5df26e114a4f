//! The facts by which a PR is judged to want a review.

use anyhow::Result;
use rig_github::{RepoApi, model::Pull};
use rig_lifecycle::{
    calls::{ObservePr, Reviewable},
    rules::reviews::{self, ReviewFacts},
};

use crate::Conductor;

impl Conductor {
    pub(crate) async fn observe_pr(
        &self,
        ObservePr { pr, has_item }: ObservePr,
    ) -> Result<Option<Reviewable>> {
        let api = self.dev.repo(&pr.repo);
        let pull = api.pull(pr.number).await?;
        if !pull.is_open() {
            return Ok(None);
        }
        let repo = self.repo_state(&api).await?;
        let mut facts = review_facts(&api, &repo, pull, has_item).await?;
        let policy = repo.sound_policy()?;
        if reviews::passed_earlier(&facts, self.reviewer.identity()).is_some()
            && let Some(base) = api.branch(&facts.pull.base.branch).await?
        {
            facts.same_change = self.earlier_heads(&api, &facts.pull, &base).await?;
        }
        self.writers(&api).judge(|context| Some(reviews::reviewable(&facts, policy, context))).await
    }
}

pub(crate) async fn review_facts(
    api: &RepoApi,
    repo: &super::RepoState,
    pull: Pull,
    has_item: bool,
) -> Result<ReviewFacts> {
    let comments = if has_item { None } else { Some(api.comments(pull.number).await?) };
    Ok(ReviewFacts {
        reviews: api.reviews(pull.number).await?,
        comments,
        pull,
        default_branch: repo.repository.default_branch.clone(),
        same_change: Vec::new(),
    })
}
