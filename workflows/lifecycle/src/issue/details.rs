//! What the dashboard and the command line need of an item's state, beyond its status.

use super::{Issue, state::Task};
use crate::{
    calls::{AgentInput, BriefRequest, StackBase},
    gate::Checklist,
    messages,
    names::{Attempt, Key, Sha},
    reasons::{Notification, WaitReason},
    settings::Settings,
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
    /// While a plan waits for its approval: its version, and the key of its text.
    pub plan: Option<(Sha, Key)>,
    /// While the head waits for its approval.
    pub brief: Option<BriefRequest>,
    /// `None` unless a PR is open.
    pub gate: Option<Checklist>,
    pub parent: Option<u64>,
    pub has_an_agent: bool,
    /// The stored notes that no turn has been given.
    pub unread: Vec<Key>,
    pub session: SessionPlace,
    issue: Issue,
}

/// Where the agent's work stands, for whoever takes it over.
pub struct SessionPlace {
    /// A turn, a push or a merge is under way.
    pub is_busy: bool,
    pub epoch: u32,
    pub branch: String,
    pub base: String,
    pub stack: Option<StackBase>,
}

pub fn details(state: serde_json::Value) -> serde_json::Result<Details> {
    let issue: Issue = crate::machine::read(state)?;
    let (work, (branch, base)) = (&issue.work, issue.branches());
    let gate = work.change.pr.as_ref().filter(|_| work.ending.is_none()).map(|pr| {
        let seen = pr.seen.as_ref().filter(|seen| seen.head == pr.head);
        seen.map_or_else(Checklist::of_an_unread_head, |seen| seen.checklist.clone())
    });
    let (mut workflow_diff, mut plan, mut brief) = (None, None, None);
    match work.wait.as_ref().map(|wait| &wait.on) {
        Some(WaitReason::WorkflowApproval { commit, diff }) => {
            workflow_diff = Some((commit.clone(), diff.clone()))
        }
        Some(WaitReason::PlanApproval { version, text, .. }) => plan = Some((version.clone(), text.clone())),
        Some(WaitReason::Gate(on)) if on.is_for_approval() => {
            brief = issue.head().and_then(|it| issue.brief_request(it))
        }
        _ => {}
    }
    let given = if issue.running.has(Task::Turn) && work.session.started { work.inbox.given } else { 0 };
    let stored =
        |note: &AgentInput| if let AgentInput::Stored(key) = note { Some(key.clone()) } else { None };
    Ok(Details {
        attempt: issue.attempt(),
        pr_url: issue.pr().map(|pr| pr.url.clone()),
        thread_url: work.outbox.thread.as_ref().map(|thread| thread.url.clone()),
        threads: work.outbox.threads(),
        is_paused: work.hold.paused,
        workflow_diff,
        plan,
        brief,
        gate,
        parent: work.relatives.ancestry.as_ref().and_then(|it| it.numbers.first().copied()),
        has_an_agent: !issue.has_no_agent(),
        unread: work.inbox.notes().iter().skip(given).filter_map(stored).collect(),
        session: SessionPlace {
            is_busy: issue.running.has_any(&[Task::Turn, Task::Push, Task::Merge]),
            epoch: work.session.epoch,
            branch: if work.planning.is_some() { String::new() } else { branch },
            base,
            stack: issue.stack_base(),
        },
        issue,
    })
}

impl Details {
    /// `None` if no signal with this id has come. `Err` says why it was ignored.
    pub fn outcome_of_signal(&self, id: &str) -> Option<Result<(), String>> {
        self.issue.signals.outcome_of(id)
    }

    /// Whether a checkpoint of this epoch holds work for the present branch.
    pub fn is_of_this_branch(&self, epoch: u32) -> bool {
        self.issue.work.session.is_of_this_branch(epoch)
    }

    /// `None` while the item needs nothing but time.
    pub fn advice(&self, settings: &Settings) -> Option<messages::Advice> {
        let wait = self.issue.work.wait.as_ref()?;
        let is_stopped = wait.on.is_parked()
            || matches!(wait.on, WaitReason::Resume | WaitReason::Parent(..) | WaitReason::Shortage(_));
        (is_stopped || wait.is_for_a_person())
            .then(|| messages::advice(&wait.on, &self.issue.subject(self.issue.head(), settings)))
    }

    /// What approving the plan that waits would lead to.
    pub fn cost_of_the_plan(&self) -> Option<String> {
        let WaitReason::PlanApproval { convoy_budget_usd, .. } = self.issue.work.wait.as_ref()?.on else {
            return None;
        };
        Some(messages::effect_of_a_plan(convoy_budget_usd))
    }

    /// What a person should know before they approve.
    pub fn caveats(&self, settings: &Settings) -> Vec<String> {
        messages::caveats(&self.issue.subject(self.issue.head(), settings))
    }

    /// The agent's question, or why it cannot go on.
    pub fn agents_words(&self) -> Option<Key> {
        match &self.issue.work.wait.as_ref()?.on {
            WaitReason::Answer => self.issue.work.question.clone(),
            on @ WaitReason::Block(_) => messages::quote(&Notification::Needs(on.clone())).cloned(),
            _ => None,
        }
    }
}
