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
    names::Item,
    parts::{
        Step,
        wait::{Awaited, Errand},
    },
    settings::Settings,
    words,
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
pub struct Outlook {
    pub verdict: Verdict,
    pub item: Option<String>,
    pub reason: String,
}

/// Whether a workflow's state has come far enough to say more than GitHub does.
pub fn has_an_attempt(state: &Value) -> bool {
    state["work"]["assignment"].is_object() && !state["work"]["terms"].is_null()
}

/// For a workflow's state.
pub fn outlook(state: Value, settings: &Settings) -> serde_json::Result<Outlook> {
    Ok(serde_json::from_value::<Issue>(state)?.outlook(settings))
}

/// For an issue that has no workflow: what one would make of its claim and its first look.
pub fn foresee(
    item: &Item,
    claim: Claim,
    look: Option<Observation>,
    settings: &Settings,
    now: jiff::Timestamp,
) -> Outlook {
    let (running, signals, work) = Default::default();
    let (mut issue, step) =
        (Issue { item: item.clone(), running, signals, work }, &mut Step::new(now, settings));
    issue.absorb_claim(claim, step);
    if let Some(observation) = look {
        issue.work.look.begin();
        issue.absorb_observation(observation, step);
    }
    issue.outlook(settings)
}

impl Issue {
    fn outlook(&self, settings: &Settings) -> Outlook {
        let work = &self.work;
        let subject = self.subject(self.head(), settings);
        let waiting = |on: &Awaited| (self.verdict_on(on), words::waiting_for(on, &subject));
        let (verdict, reason) = match (plan(self, settings), &work.ending, &work.declined) {
            (_, Some(ending), _) => (Verdict::Done, words::ending(ending, &subject)),
            (Next::Claim, _, Some(decline @ (Decline::NotAWriter(_) | Decline::OtherRig))) => {
                (Verdict::Blocked, words::declined(decline, &settings.labels))
            }
            (Next::Claim, _, Some(Decline::Ended(status))) => (Verdict::Done, words::ended_as(status)),
            (Next::Claim, _, Some(decline)) => (Verdict::Done, words::declined(decline, &settings.labels)),
            (Next::Hold(on) | Next::Wait(on), ..) => waiting(&on),
            (Next::Turn | Next::WithPermit(..), ..) if work.session.started => {
                (Verdict::Wait, words::at_work(work.session.worker.as_deref()))
            }
            // A look is under way, so the last wait is the best that is known.
            _ => match work.wait.as_ref().map(|wait| &wait.on) {
                Some(on) => waiting(on),
                None => (Verdict::Step, words::CAN_START.into()),
            },
        };
        Outlook { verdict, item: Some(self.item.to_string()), reason }
    }

    fn verdict_on(&self, on: &Awaited) -> Verdict {
        let is_at_the_gate = matches!(self.work.stage, Stage::Checking | Stage::Merging);
        match on {
            Awaited::Blockers(_) | Awaited::Block(_) | Awaited::Concern(_) => Verdict::Blocked,
            Awaited::Gate(_) | Awaited::ExternalMerge | Awaited::MergeQueue => Verdict::Gate,
            Awaited::Errand(_) | Awaited::Permit(_) if is_at_the_gate => Verdict::Gate,
            Awaited::Errand(Errand::Push) if self.running.has(Task::Push) => Verdict::Wait,
            Awaited::Errand(_) if self.work.stage == Stage::Smoke => Verdict::Wait,
            Awaited::Errand(_) | Awaited::Permit(_) | Awaited::Worker { .. } => Verdict::Step,
            Awaited::Turn { .. }
            | Awaited::Answer
            | Awaited::WorkflowApproval { .. }
            | Awaited::Shortage(_)
            | Awaited::NextPush
            | Awaited::Resume
            | Awaited::Wake(_)
            | Awaited::SubIssues(_)
            | Awaited::Prerequisite(_)
            | Awaited::Parent(..)
            | Awaited::Smoke(_)
            | Awaited::SmokeFailedBefore(_) => Verdict::Wait,
        }
    }
}
