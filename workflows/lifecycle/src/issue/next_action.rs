//! `rig next`: the plan, in one word.

use serde::Serialize;
use serde_json::Value;

use super::{
    Issue, Task,
    plan::{Next, plan},
    stage::Stage,
};
use crate::{
    calls::{Claim, Decline, Observation},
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

/// Whether a workflow's state has come far enough to say more than GitHub does.
pub fn has_an_attempt(state: &Value) -> bool {
    state["work"]["assignment"].is_object() && !state["work"]["terms"].is_null()
}

/// For a workflow's state.
pub fn next_action(state: Value, settings: &Settings) -> serde_json::Result<NextAction> {
    Ok(serde_json::from_value::<Issue>(state)?.next_action(settings))
}

/// For an issue that has no workflow: what one would make of its claim and its first look.
pub fn first_action(
    item: &Item,
    claim: Claim,
    look: Option<Observation>,
    settings: &Settings,
    now: jiff::Timestamp,
) -> NextAction {
    let (running, signals, work) = Default::default();
    let (mut issue, step) =
        (Issue { item: item.clone(), running, signals, work }, &mut Step::new(now, settings));
    issue.absorb_claim(claim, step);
    if let Some(observation) = look {
        issue.work.look.begin();
        issue.absorb_observation(observation, step);
    }
    issue.next_action(settings)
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
        NextAction { verdict, item: Some(self.item.to_string()), reason }
    }

    fn verdict_on(&self, on: &WaitReason) -> Verdict {
        let is_at_the_gate = matches!(self.work.stage, Stage::Checking | Stage::Merging);
        match on {
            WaitReason::Blockers(_) | WaitReason::Block(_) | WaitReason::Concern(_) => Verdict::Blocked,
            WaitReason::Gate(_) | WaitReason::ExternalMerge | WaitReason::MergeQueue => Verdict::Gate,
            WaitReason::Errand(_) | WaitReason::Permit(_) if is_at_the_gate => Verdict::Gate,
            WaitReason::Errand(ShortCall::Push) if self.running.has(Task::Push) => Verdict::Wait,
            WaitReason::Errand(_) if self.work.stage == Stage::Smoke => Verdict::Wait,
            WaitReason::Errand(_) | WaitReason::Permit(_) | WaitReason::Worker { .. } => Verdict::Step,
            WaitReason::Turn { .. }
            | WaitReason::Answer
            | WaitReason::WorkflowApproval { .. }
            | WaitReason::Shortage(_)
            | WaitReason::NextPush
            | WaitReason::Resume
            | WaitReason::Wake(_)
            | WaitReason::SubIssues(_)
            | WaitReason::Prerequisite(_)
            | WaitReason::Parent(..)
            | WaitReason::Smoke(_)
            | WaitReason::SmokeFailedBefore(_) => Verdict::Wait,
        }
    }
}
