//! What an item's page shows of its state, beyond its status.

use super::Issue;
use crate::{
    gate::Checklist,
    names::{Attempt, Key, Sha},
    reasons::WaitReason,
    reference::Reference,
};

pub struct Details {
    pub attempt: Attempt,
    pub pr_url: Option<String>,
    pub thread_url: Option<String>,
    /// The ids of those that it reads.
    pub threads: Vec<String>,
    pub is_paused: bool,
    /// While a push of workflow files waits for its approval.
    pub workflow_diff: Option<(Sha, Key)>,
    /// `None` unless a PR is open.
    pub gate: Option<Checklist>,
    pub parent: Option<u64>,
    /// The first few that are open.
    pub blockers: Vec<Reference>,
    pub children: Vec<Reference>,
}

pub fn details(state: serde_json::Value) -> serde_json::Result<Details> {
    let issue: Issue = crate::machine::read(state)?;
    let (attempt, work) = (issue.attempt(), issue.work);
    let gate = work.change.pr.as_ref().filter(|_| work.ending.is_none()).map(|pr| {
        let seen = pr.seen.as_ref().filter(|seen| seen.head == pr.head);
        seen.map_or_else(Checklist::of_an_unread_head, |seen| seen.checklist.clone())
    });
    Ok(Details {
        gate,
        threads: work.outbox.threads(),
        is_paused: work.hold.paused,
        workflow_diff: work.wait.and_then(|wait| match wait.on {
            WaitReason::WorkflowApproval { commit, diff } => Some((commit, diff)),
            _ => None,
        }),
        blockers: work.relatives.blockers(),
        attempt,
        pr_url: work.change.pr.map(|pr| pr.url),
        thread_url: work.outbox.thread.map(|thread| thread.url),
        parent: work.relatives.ancestry.and_then(|it| it.numbers.first().copied()),
        children: work.relatives.children.map(|it| it.open.first).unwrap_or_default(),
    })
}
