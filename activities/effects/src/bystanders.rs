//! PRs and merge groups that have no item, and issues that have no healthy workflow.
//!
//! No workflow stands behind these, so the intake calls them, and calls again until they succeed.

use anyhow::Result;
use rig_github::{Found, RepoApi, model::Pull};
use rig_lifecycle::{
    marker::{Kind, Marker},
    messages::{self, WorkflowFault},
    names::{Attempt, GATE_STATUS, Item, REVIEW_STATUS},
    review,
};
use rig_proto::{Phase, Signal, Status};

use crate::{
    Conductor,
    claim::newest_labelling,
    keys::{assignment_key, ending_key},
    notify::comment_once,
    trace,
};

impl Conductor {
    /// Lets it through a required `rig/gate`, and adopts it or begins its review if that is wanted.
    pub async fn attend_to_pr(&self, pr: &Item, source: &str) -> Result<()> {
        let api = self.dev.repo(&pr.repo);
        let Some(pull) = api.pull(pr.number).await.found()?.filter(Pull::is_open) else { return Ok(()) };
        let (repo, base) =
            tokio::try_join!(self.repo_state(&api), async { Ok(api.branch(&pull.base.branch).await?) })?;
        if let Some(base) = base
            && api.rules(&repo.repository, &base).await?.requires(GATE_STATUS)
        {
            self.let_through(&api, &pull).await?;
        }
        self.adopt_if_asked(&api, &pull).await?;
        // Its item starts the review of a PR that rig has only just opened.
        if let Ok(policy) = &repo.policy
            && !is_rigs(&api, &pull)
            && self.should_begin_reviews(&api, &pull, policy).await?
        {
            self.temporal.launch(&review::launch(pr, None), Signal::Refresh, &trace::wake_up(source)).await?;
        }
        Ok(())
    }

    /// A status belongs to a commit, so a PR that shares its head with one of rig's gets none.
    async fn let_through(&self, api: &RepoApi, pull: &Pull) -> Result<()> {
        let (statuses, open) = tokio::try_join!(api.statuses(&pull.head.sha), api.open_pulls())?;
        let is_judged = statuses.iter().any(|status| status.context == GATE_STATUS);
        let is_rigs_head =
            open.iter().chain([pull]).any(|it| it.head.sha == pull.head.sha && is_rigs(api, it));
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

    /// The issue's newest labelling, if no ending is recorded for it.
    pub async fn open_attempt(&self, item: &Item) -> Result<Option<Attempt>> {
        let events = self.dev.repo(&item.repo).issue_events(item.number).await.found()?.unwrap_or_default();
        let Some(labelling) = newest_labelling(&events, &self.settings().labels) else { return Ok(None) };
        let attempt = Attempt { item: item.clone(), id: labelling.id };
        Ok((!self.store.has(&ending_key(&attempt)).await?).then_some(attempt))
    }

    pub async fn was_claimed(&self, attempt: &Attempt) -> Result<bool> {
        self.store.has(&assignment_key(attempt)).await
    }

    /// Says it once for each attempt. A stopped one is recorded as ended, so that nothing restarts it unasked.
    pub async fn report(&self, attempt: &Attempt, fault: WorkflowFault) -> Result<()> {
        let (item, text) = (&attempt.item, messages::workflow_fault(fault, &self.settings().labels));
        let cause = format!("{fault:?}.{}", attempt.id);
        let body = Marker::new(Kind::Comment).with("attempt", attempt.id).with("cause", &cause).above(&text);
        comment_once(&self.dev.repo(&item.repo), item.number, &body, |it| {
            it.get("cause").as_ref() == Some(&cause)
        })
        .await?;
        if fault == WorkflowFault::Stopped {
            let status = Status {
                phase: Phase::Cancelled.into(),
                item: item.to_string(),
                notes: vec![text],
                ..Status::default()
            };
            self.store.put(&ending_key(attempt), &status).await?;
        }
        Ok(())
    }
}

/// A fork's branch may be named like one of ours, and anyone can type a marker.
pub(crate) fn is_rigs(api: &RepoApi, pull: &Pull) -> bool {
    let looks_it =
        pull.head.branch.starts_with("rig/issue-") || pull.writing.marked_by(api.identity()).is_some();
    looks_it && !pull.is_from_a_fork() && api.identity().is(&pull.writing.user.login)
}
