//! PRs and merge groups that have no item. No workflow sets their statuses, so the poller retries until it succeeds.

use anyhow::Result;
use rig_github::{Found, RepoApi, model::Pull};
use rig_lifecycle::{
    calls::{AttendToPr, Request},
    messages,
    names::{GATE_STATUS, Item, REVIEW_STATUS},
    review,
    rules::{adoption, opened_by, reviews::should_begin},
};
use rig_proto::Signal;

use crate::{Conductor, read::review_facts, trace};

impl Conductor {
    /// Lets it through a required `rig/gate`, and adopts it or begins its review if that is wanted.
    pub async fn attend_to_pr(&self, pr: &Item, source: &str) -> Result<()> {
        let api = self.dev.repo(&pr.repo);
        let Some(pull) = api.pull(pr.number).await.found()?.filter(|it| it.is_open() && !it.is_a_trial())
        else {
            return Ok(());
        };
        let (repo, base) =
            tokio::try_join!(self.repo_state(&api), async { Ok(api.branch(&pull.base.branch).await?) })?;
        if let Some(base) = base
            && api.rules(&repo.repository, &base).await?.requires(GATE_STATUS)
        {
            self.let_through(&api, &pull).await?;
        }
        let (writers, facts) = (self.writers(&api), review_facts(&api, &repo, pull, false).await?);
        let comments = facts.comments.as_deref().unwrap_or_default();
        if let Some(command) = writers.judge(|context| adoption::command(comments, context)).await? {
            self.take_request(&Request::Adoption { pr: pr.clone(), comment: command.id }).await?;
        }
        // The item of a PR that rig has only just opened starts its review itself.
        if let Ok(policy) = &repo.policy
            && !opened_by(api.identity(), &facts.pull)
            && writers.judge(|context| should_begin(&facts, policy, context)).await?
        {
            self.temporal.launch(&review::launch(pr, None), Signal::Refresh, &trace::wake_up(source)).await?;
        }
        Ok(())
    }

    pub(crate) async fn attend_late(&self, AttendToPr { pr }: AttendToPr) -> Result<()> {
        self.attend_to_pr(&pr, "issue").await
    }

    /// A status belongs to a commit, so a PR that shares its head with one of rig's gets none.
    async fn let_through(&self, api: &RepoApi, pull: &Pull) -> Result<()> {
        let (statuses, open) = tokio::try_join!(api.statuses(&pull.head.sha), api.open_pulls())?;
        let is_judged = statuses.iter().any(|status| status.context == GATE_STATUS);
        let is_rigs_head =
            open.iter().chain([pull]).any(|it| it.head.sha == pull.head.sha && opened_by(api.identity(), it));
        if !is_judged && !is_rigs_head {
            api.set_status(&pull.head.sha, &statuses, GATE_STATUS, "success", messages::NOT_RIGS).await?;
        }
        Ok(())
    }

    /// A queue asks for its required statuses on its own commit. rig's are those of the PR's head.
    pub async fn attend_to_merge_groups(&self, api: &RepoApi) -> Result<()> {
        for group in api.merge_groups().await? {
            let (Some(base), repository) = (api.branch(&group.base).await?, api.repository().await?) else {
                continue;
            };
            let (rules, head) = (api.rules(&repository, &base).await?, api.pull(group.pr).await?.head.sha);
            let (on_head, on_group) = tokio::try_join!(api.statuses(&head), api.statuses(&group.commit))?;
            for (context, account) in [(GATE_STATUS, &self.dev), (REVIEW_STATUS, &self.reviewer)] {
                if let Some(status) =
                    on_head.iter().find(|it| it.context == context && rules.requires(context))
                {
                    let (api, description) =
                        (account.repo(api.repo()), status.description.as_deref().unwrap_or_default());
                    api.set_status(&group.commit, &on_group, context, &status.state, description).await?;
                }
            }
        }
        Ok(())
    }
}
