//! Having a plan drawn up, approved and filed. Meanwhile the item's turns are Architect-E's.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Issue, Task,
    transitions::{Event, Stage},
};
use crate::{
    calls::{AgentInput, DevStatus, FileStep, ItemPolicy, PlanVersion},
    gate::Defect,
    machine::Step,
    names::{Key, Platform, Sha},
    reasons::{Block, Notification, ShortCall, WaitReason},
    rules::family::convoy_budget,
    settings::Settings,
    text::{MAX_REASON, clip},
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Planning {
    /// With the plan that the last turn ended in, if it did.
    Drafting(Option<PlanVersion>),
    /// This lasts until a look has seen the sub-issues, so that no agent begins on their parent.
    Filing { plan: PlanVersion, filed: Vec<u64>, since: Option<Timestamp> },
}

impl Issue {
    pub(super) fn is_drafting(&self) -> bool {
        matches!(self.work.planning, Some(Planning::Drafting(_)))
    }

    pub(super) fn has_steps_to_file(&self) -> bool {
        matches!(&self.work.planning, Some(Planning::Filing { plan, filed, .. }) if filed.len() < plan.steps)
    }

    /// Returns false if it is too late for one. `reason` is the dev agent's.
    pub(super) fn ask_for_a_plan(&mut self, reason: Option<Key>, step: &mut Step) -> bool {
        let work = &mut self.work;
        if work.planning.is_some() {
            return true;
        }
        let has_published =
            work.change.last_push.is_some() || work.change.pr.is_some() || work.landed.is_some();
        let adopts = work.assignment.as_ref().is_some_and(|it| it.adopts.is_some());
        if has_published
            || adopts
            || work.relatives.children.is_some()
            || !matches!(*work.stage, Stage::Working | Stage::Asking)
        {
            return false;
        }
        work.planning = Some(Planning::Drafting(None));
        work.session.change_role();
        work.inbox.add(AgentInput::PlanWanted(reason));
        work.hold.block.take_if(|block| block.yields_to_message());
        work.hold.park.take_if(|park| park.by_agent);
        self.running.cancel(Task::Turn, step);
        self.tell(Notification::Planning, step);
        true
    }

    /// Returns false for a question, which is asked as the dev agent's are. An outcome with neither that nor a plan is
    /// from a dev turn that ended as the plan was asked for, and its work stays in the checkpoint.
    pub(super) fn absorb_draft_plan(
        &mut self,
        status: DevStatus,
        plan: Option<Result<PlanVersion, Key>>,
    ) -> bool {
        let work = &mut self.work;
        work.planning = Some(Planning::Drafting(plan.clone().and_then(Result::ok)));
        match plan {
            Some(Ok(_)) => work.stage.apply(Event::AgentAsked),
            Some(Err(faults)) => {
                work.inbox.add(AgentInput::UnfitPlan(faults));
                let policy = work.policy().cloned();
                if let Err(count) = work.budget.take_round(&Defect::Conflict, policy.as_ref()) {
                    work.hold.block.get_or_insert(Block::RoundsSpent(count));
                }
            }
            None => return status != DevStatus::Question,
        }
        true
    }

    /// Once a writer has replied to a plan, it is no longer the one to approve.
    fn plan_on_offer(&self) -> Option<&PlanVersion> {
        let Some(Planning::Drafting(plan)) = &self.work.planning else { return None };
        let has_a_reply = self.work.inbox.has_unread() || self.running.has(Task::Keep);
        plan.as_ref().filter(|_| *self.work.stage == Stage::Asking && !has_a_reply)
    }

    pub(super) fn plan_approval(&self, policy: &ItemPolicy, settings: &Settings) -> Option<WaitReason> {
        let plan = self.plan_on_offer()?;
        let by_size = || convoy_budget(policy.budget_usd, plan.steps as u64, &settings.caps);
        Some(WaitReason::PlanApproval {
            version: plan.id.clone(),
            text: plan.text_key(),
            convoy_budget_usd: (plan.steps > 1).then(|| policy.convoy_budget_usd.unwrap_or_else(by_size)),
        })
    }

    /// Returns true if a plan was waiting for this approval.
    pub(super) fn approve_plan(&mut self, is_meant: impl Fn(&Sha) -> bool) -> bool {
        let Some(plan) = self.plan_on_offer().filter(|it| is_meant(&it.id)).cloned() else { return false };
        let work = &mut self.work;
        work.stage.apply(Event::AgentHasInput);
        work.session.change_role();
        // Whoever approves has decided that rig is to do it.
        work.relatives.ignores_claims = true;
        // No agent has begun on what was approved, so any sub-issues that the next look finds make it a convoy.
        work.session.worker = None;
        work.freshness.discard();
        if plan.steps == 1 {
            work.inbox.add(AgentInput::Stored(plan.note_key()));
            work.planning = None;
        } else {
            work.change.stack = None;
            work.planning = Some(Planning::Filing { plan, filed: Vec::new(), since: None });
        }
        true
    }

    pub(super) fn file_step(&mut self, step: &mut Step) {
        let (parent, is_on_a_mac) =
            (self.attempt(), self.work.policy().is_some_and(|it| it.platform == Platform::Macos));
        if let Some(Planning::Filing { plan, filed, since }) = &mut self.work.planning
            && self.running.may_start(Task::FileStep, step)
        {
            let summary = format!("File step {} of {}", filed.len() + 1, plan.steps);
            let since = *since.get_or_insert(step.now);
            let call = FileStep { parent, plan: plan.clone(), filed: filed.clone(), since, is_on_a_mac };
            self.running.start(Task::FileStep, call, summary, step.on_conductor(), step);
        }
        self.wait_on(WaitReason::Call(ShortCall::File), step);
    }

    pub(super) fn absorb_filed_step(&mut self, number: Result<u64, String>) {
        match (number, &mut self.work.planning) {
            (Ok(number), Some(Planning::Filing { filed, .. })) => filed.push(number),
            (Ok(_), _) => {}
            (Err(why), _) => {
                self.work.hold.block = Some(Block::CallFailed(ShortCall::File, clip(&why, MAX_REASON)))
            }
        }
    }
}
