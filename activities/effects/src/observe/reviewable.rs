//! Whether a PR wants a review.

use anyhow::{Context, Result};
use rig_github::{RepoApi, model::Pull};
use rig_lifecycle::{
    calls::{ObservePr, Reviewable},
    command::{self, Address, Command},
    settings::policy::{POLICY_PATH, Policy, ReviewScope},
};

use super::{Writers, reviews::newest_rig_review};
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
        let policy =
            self.repo_state(&api).await?.policy.with_context(|| format!("{POLICY_PATH} is broken"))?;
        Ok(Some(self.reviewable(&api, &pull, &policy, has_item).await?))
    }

    /// For a PR that has no item.
    pub(crate) async fn should_begin_reviews(
        &self,
        api: &RepoApi,
        pull: &Pull,
        policy: &Policy,
    ) -> Result<bool> {
        let it = self.reviewable(api, pull, policy, false).await?;
        let is_wanted = self.is_requested(pull) || (policy.review == ReviewScope::All && it.is_followed);
        Ok(it.command.is_some() || (is_wanted && !it.reviewed))
    }

    async fn reviewable(
        &self,
        api: &RepoApi,
        pull: &Pull,
        policy: &Policy,
        has_item: bool,
    ) -> Result<Reviewable> {
        let (reviews, writers) = (api.reviews(pull.number).await?, Writers::new(api));
        let newest = newest_rig_review(&reviews, self.reviewer.identity());
        let mut command = None;
        if !has_item {
            for comment in api.comments(pull.number).await? {
                if command::address(&comment.writing.body, None) == Address::Command(Command::Review)
                    && Some(comment.created_at) >= newest.as_ref().and_then(|it| it.review.submitted_at)
                    && writers.include(&comment.writing.user).await?
                {
                    command = Some(comment.id);
                }
            }
        }
        // An outsider could spend the budget by pushing, so each review of theirs must be asked for.
        let is_a_writers = !has_item && !pull.draft && writers.include(&pull.writing.user).await?;
        let is_first_request =
            self.is_requested(pull) && (newest.is_none() || self.is_requested_by_name(pull));
        Ok(Reviewable {
            reviewed: newest.is_some_and(|review| review.verdict.head == pull.head.sha),
            is_followed: is_a_writers || is_first_request,
            command,
            head: pull.head.sha.clone(),
            base: pull.base.branch.clone(),
            ignore: policy.review_ignore.patterns.clone(),
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
        })
    }

    fn is_requested(&self, pull: &Pull) -> bool {
        self.is_requested_by_name(pull)
            || pull.requested().any(|name| self.settings().review.answers_to(name))
    }

    /// GitHub takes such a request off when the review comes; one for a stand-in name stays on.
    fn is_requested_by_name(&self, pull: &Pull) -> bool {
        pull.requested().any(|name| self.reviewer.identity().is(name))
    }
}
