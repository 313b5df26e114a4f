//! The merge and `rig/gate`, and the calls that lead up to them. Whatever lets a PR merge first reads every fact again.

use anyhow::{Context, Result};
use rig_github::{MergeReply, RepoApi};
use rig_lifecycle::{
    calls::{
        CloseGate, DeleteBranch, Merge, MergeOutcome, Observe, OpenGate, RerunChecks, TipClaim, UpdateBranch,
    },
    facts::PullFacts,
    gate::{CheckState, Refusal, Verdict},
    messages,
    names::{GATE_STATUS, Key, Repo, Sha},
    rules::{merge_message::merge_message, pull::Judged, train},
    settings::policy::Merger,
    watch::Watch,
};

use super::refusal_as_value;
use crate::{
    Conductor,
    read::{Look, may_have_a_queue},
};
use jiff::Timestamp;

impl Conductor {
    pub(crate) async fn merge(&self, Merge { head, look }: Merge) -> Result<MergeOutcome> {
        let (api, issue) = (self.dev.repo(&look.attempt.item.repo), look.attempt.item.number);
        let Some(Look { snapshot, observed, .. }) = self.clear(&api, &head, &look).await? else {
            return Ok(MergeOutcome::NotCleared);
        };
        let (
            Some(Judged { rules, verdict: Verdict::Merge(cleared), .. }),
            Some(PullFacts { pull, base_tip: Some(tip), .. }),
            Ok(policy),
        ) = (observed.judged, snapshot.pull, snapshot.repo.policy)
        else {
            return Ok(MergeOutcome::NotCleared);
        };
        if policy.merge != Merger::Rig {
            return Ok(MergeOutcome::NotCleared);
        }
        let claims = Key(format!("landings/{}/{tip}", api.repo().id));
        let needs_a_claim = train::orders_merges(&policy, &rules);
        if needs_a_claim && !self.claim_tip(&claims, pull.number, Timestamp::now()).await? {
            return Ok(MergeOutcome::NotCleared);
        }
        let reply = if rules.merge_queue {
            api.enqueue(&pull, cleared).await?
        } else {
            let method = rules.merge_method(&policy).context("the gate clears nothing without a method")?;
            let opened_at =
                pull.writing.marked_by(api.identity()).and_then(|(marker, _)| marker.get::<Sha>("head"));
            let has_trailers = opened_at.as_ref() != Some(&head) || policy.sign_off;
            let commits = if has_trailers { api.pull_commits(pull.number).await? } else { Vec::new() };
            api.merge(&pull, cleared, method, &merge_message(issue, &pull, &commits), rules.exist).await?
        };
        if needs_a_claim && matches!(reply, MergeReply::Refused(_)) {
            // A claim this old holds nobody back.
            self.claim_tip(&claims, pull.number, Timestamp::UNIX_EPOCH).await?;
        }
        Ok(match reply {
            MergeReply::Merged => MergeOutcome::Merged,
            MergeReply::Enqueued => MergeOutcome::Enqueued,
            MergeReply::LookAgain => MergeOutcome::NotCleared,
            MergeReply::Refused(why) => MergeOutcome::Refused(why),
        })
    }

    async fn claim_tip(&self, claims: &Key, pr: u64, at: Timestamp) -> Result<bool> {
        let claim = |held: Option<TipClaim>| {
            Ok(train::may_claim(held.as_ref(), pr, Timestamp::now()).then_some(TipClaim { pr, at }))
        };
        let newest = self.store.change(claims, claim).await?;
        Ok(self.store.version::<TipClaim>(claims, newest).await?.is_some_and(|it| it.pr == pr))
    }

    /// Green lets a queue or the repo's own automation merge, so it waits for a slow chat as a merge does.
    pub(crate) async fn open_gate(&self, OpenGate { head, look }: OpenGate) -> Result<bool> {
        Ok(self.clear(&self.dev.repo(&look.attempt.item.repo), &head, &look).await?.is_some())
    }

    /// Runs the gate on fresh facts. If it has nothing against `head`, this sets `rig/gate` to green and returns the look.
    async fn clear(&self, api: &RepoApi, head: &Sha, call: &Observe) -> Result<Option<Look>> {
        api.forget_refusals();
        let look = self.look(api, &self.writers(api), call, true).await?;
        let seen = look.observed.observation.pr.as_ref();
        let is_cleared = seen.is_some_and(|it| {
            it.head == *head && it.refusal.as_ref().is_none_or(Refusal::leaves_it_to_github)
        });
        let Some(reads) = look.pull_reads.as_ref().filter(|_| is_cleared) else { return Ok(None) };
        api.set_status(head, &reads.ci.statuses, GATE_STATUS, "success", &messages::gate_description(None))
            .await?;
        Ok(Some(look))
    }

    pub(crate) async fn close_gate(
        &self,
        CloseGate { pr, head, description, was_green }: CloseGate,
    ) -> Result<()> {
        let api = self.dev.repo(&pr.repo);
        // A PR that was merged while its gate was green must go on showing that.
        let pull = api.pull(pr.number).await?;
        if pull.merged_at.is_some() {
            return Ok(());
        }
        api.set_status(&head, &[], GATE_STATUS, "pending", &description).await?;
        if was_green
            && pull.is_open()
            && let Some(base) = api.branch(&pull.base.branch).await?
            && may_have_a_queue(Some(&base), &api.rules(&api.repository().await?, &base).await?)
            && api.is_queued(pr.number).await?
        {
            api.dequeue(&pull).await?;
        }
        Ok(())
    }

    pub(crate) async fn delete_branch(
        &self,
        DeleteBranch { repo, branch, head }: DeleteBranch,
    ) -> Result<()> {
        let api = self.dev.repo(&repo);
        // Deleting a branch closes the PRs that are based on it.
        if api.open_pulls().await?.iter().all(|it| it.base.branch != branch)
            && !self.is_built_on(&repo, &branch).await?
            && let Err(why) = refusal_as_value(api.delete_branch_at(&branch, &head).await)?
        {
            tracing::warn!("cannot delete {branch}: {why}");
        }
        Ok(())
    }

    /// Whether a stacked item has yet to leave this branch. It may be about to open its PR.
    async fn is_built_on(&self, repo: &Repo, branch: &str) -> Result<bool> {
        for watcher in self.temporal.watchers(&Watch::Branch(branch.to_owned()).key(repo)).await? {
            if self.status_if_under_way(&watcher.id).await?.is_some_and(|it| !it.stacked_on.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) async fn update_branch(
        &self,
        UpdateBranch { pr, head }: UpdateBranch,
    ) -> Result<Result<(), String>> {
        let api = self.dev.repo(&pr.repo);
        // An earlier try may have done it.
        if api.pull(pr.number).await?.head.sha != head {
            return Ok(Ok(()));
        }
        Ok(refusal_as_value(api.update_branch(pr.number, &head).await)?)
    }

    pub(crate) async fn rerun_checks(&self, RerunChecks { repo, head }: RerunChecks) -> Result<bool> {
        let api = self.dev.repo(&repo);
        let (ci, mut began) = (api.ci(&head).await?, false);
        for run in ci.current_workflows() {
            if matches!(run.state(), CheckState::Failed | CheckState::Abandoned) {
                began |= api.rerun_failed_jobs(run.id).await?;
            }
        }
        Ok(began)
    }
}
