//! `rig next`: the plan, in one word.

use serde::Serialize;
use serde_json::Value;

use super::{
    Issue, Task,
    plan::{Next, plan},
    transitions::Stage,
};
use crate::{
    calls::{Claim, Decline, Observation, Observe},
    machine::Step,
    messages,
    names::Item,
    reasons::{ShortCall, WaitReason},
    settings::Settings,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Step,
    Gate,
    Wait,
    Done,
    Blocked,
}

#[derive(Clone, Debug, Serialize)]
pub struct NextAction {
    pub verdict: Verdict,
    pub item: Option<String>,
    pub reason: String,
}

/// `None` until the workflow has come far enough to say more than GitHub does.
pub fn next_action(state: Value, settings: &Settings) -> serde_json::Result<Option<NextAction>> {
    let issue: Issue = crate::machine::read(state)?;
    Ok(issue.work.policy.is_some().then(|| issue.next_action(settings)))
}

/// The first steps that a workflow would take for an issue that has none. The calls that it orders are never made.
pub struct Rehearsal<'a> {
    issue: Issue,
    step: Step<'a>,
}

impl<'a> Rehearsal<'a> {
    pub fn after(item: &Item, claim: Claim, settings: &'a Settings, now: jiff::Timestamp) -> Self {
        let mut issue = Issue {
            item: item.clone(),
            running: Default::default(),
            signals: Default::default(),
            work: Default::default(),
        };
        let mut step = Step::new(now, settings);
        issue.absorb_claim(claim, &mut step);
        Self { issue, step }
    }

    /// `None` if the claim was declined.
    pub fn first_look(&mut self) -> Option<Observe> {
        self.issue.begin_look();
        self.issue.observe_call()
    }

    pub fn absorb(&mut self, observation: Observation) {
        self.issue.absorb_observation(observation, &mut self.step);
    }

    pub fn next_action(&self) -> NextAction {
        self.issue.next_action(self.step.settings)
    }
}

impl Issue {
    fn next_action(&self, settings: &Settings) -> NextAction {
        let work = &self.work;
        let subject = self.subject(self.head(), settings);
        let waiting = |on: &WaitReason| (self.verdict_on(on), messages::waiting_for(on, &subject));
        let (verdict, reason) = match (plan(self, settings), &work.ending, &work.declined) {
            (_, Some(ending), _) => (Verdict::Done, messages::ending(ending, &subject)),
            (Next::Claim, _, Some(decline @ (Decline::NotAWriter(_) | Decline::OtherRig))) => {
                (Verdict::Blocked, messages::declined(decline, &settings.labels))
            }
            (Next::Claim, _, Some(Decline::Ended(status))) => (Verdict::Done, messages::ended_as(status)),
            (Next::Claim, _, Some(decline)) => (Verdict::Done, messages::declined(decline, &settings.labels)),
            (Next::Hold(on) | Next::Wait(on), ..) => waiting(&on),
            (Next::Turn | Next::WithPermit(..), ..) if work.session.started => {
                (Verdict::Wait, messages::at_work(work.session.worker.as_deref()))
            }
            // A look is under way, so the last wait is the best that is known.
            _ => match work.wait.as_ref().map(|wait| &wait.on) {
                Some(on) => waiting(on),
                None => (Verdict::Step, messages::CAN_START.into()),
            },
        };
        let footing = work.relatives.footing.as_ref().map(|it| &it.below);
        let below =
            work.change.stack.as_ref().map(|it| &it.below).or(footing).filter(|_| work.ending.is_none());
        let reason =
            below.map_or(reason.clone(), |below| format!("{reason} {}", messages::stacked_on(below)));
        NextAction { verdict, item: Some(self.item.to_string()), reason }
    }

    fn verdict_on(&self, on: &WaitReason) -> Verdict {
        let is_at_the_gate = self.work.stage.is_at_the_gate();
        match on {
            WaitReason::Blockers(_) | WaitReason::Block(_) | WaitReason::Concern(_) => Verdict::Blocked,
            WaitReason::Gate(_) | WaitReason::ExternalMerge | WaitReason::MergeQueue => Verdict::Gate,
            WaitReason::Call(_) | WaitReason::Permit(_) if is_at_the_gate => Verdict::Gate,
            WaitReason::Call(ShortCall::Push) if self.running.has(Task::Push) => Verdict::Wait,
            WaitReason::Call(_) if *self.work.stage == Stage::Smoke => Verdict::Wait,
            WaitReason::Call(_) | WaitReason::Permit(_) | WaitReason::Worker { .. } => Verdict::Step,
            WaitReason::Turn { .. }
            | WaitReason::Answer
            | WaitReason::WorkflowApproval { .. }
            | WaitReason::PlanApproval { .. }
            | WaitReason::Shortage(_)
            | WaitReason::NextPush
            | WaitReason::Resume
            | WaitReason::Wake(_)
            | WaitReason::SubIssues(_)
            | WaitReason::Prerequisite(_)
            | WaitReason::Parent(..)
            | WaitReason::Lower(_)
            | WaitReason::Smoke(_)
            | WaitReason::SmokeFailedBefore(_) => Verdict::Wait,
        }
    }
}
