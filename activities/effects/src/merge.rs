//! The merge, with fresh facts and one try, and the calls that lead up to it.

use anyhow::{Context, Result};
use rig_github::{Found, MergeReply};
use rig_lifecycle::{
    calls::{CloseIssue, Merge, MergeOutcome, ReopenIssue, RerunChecks, UpdateBranch},
    gate::{CheckState, Verdict},
    messages,
    settings::policy::Merger,
};

use crate::{Conductor, observe::Judged};

impl Conductor {
    pub(crate) async fn merge(&self, Merge { head, look }: Merge) -> Result<MergeOutcome> {
        let (_, judged, repo) = self.look(&look, true).await?;
        let (Some(Judged { pull, rules, verdict: Verdict::Merge(cleared), .. }), Ok(policy)) =
            (judged, repo.policy)
        else {
            return Ok(MergeOutcome::NotCleared);
        };
        if *cleared.head() != head || policy.merge != Merger::Rig {
            return Ok(MergeOutcome::NotCleared);
        }
        let (api, issue) = (self.dev.repo(&look.attempt.item.repo), look.attempt.item.number);
        let reply = if rules.merge_queue {
            api.enqueue(&pull, cleared).await?
        } else {
            let method = rules.merge_method(&policy).context("the gate clears nothing without a method")?;
            api.merge(&pull, cleared, method, &messages::merge_message(issue), rules.exist).await?
        };
        Ok(match reply {
            MergeReply::Merged => MergeOutcome::Merged,
            MergeReply::Enqueued => MergeOutcome::Enqueued,
            MergeReply::HeadMoved => MergeOutcome::NotCleared,
            MergeReply::Refused(why) => MergeOutcome::Refused(why),
        })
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

    pub(crate) async fn reopen_issue(&self, ReopenIssue { item }: ReopenIssue) -> Result<()> {
        Ok(self.dev.repo(&item.repo).reopen_issue(item.number).await.found().map(drop)?)
    }

    pub(crate) async fn close_issue(&self, CloseIssue { item }: CloseIssue) -> Result<()> {
        let api = self.dev.repo(&item.repo);
        if api.issue(item.number).await?.is_some_and(|issue| issue.is_open()) {
            api.close_issue(item.number).await.found()?;
        }
        Ok(())
    }
}

/// A refusal is an answer for the machine. Only what may pass by itself stays an error.
pub(crate) fn refusal_as_value<T>(result: rig_github::Result<T>) -> rig_github::Result<Result<T, String>> {
    match result {
        Err(error) => error.refusal(&[403, 404, 422]).map(|why| Err(why.to_owned())).ok_or(error),
        Ok(value) => Ok(Ok(value)),
    }
}
