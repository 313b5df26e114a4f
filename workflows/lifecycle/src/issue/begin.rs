//! Carrying out the plan.

use std::ops::ControlFlow::{self, Break, Continue};

use super::{
    Issue, Task,
    plan::{Next, repair_turn},
    transitions::{Event, Stage, WorkflowChange},
};
use crate::{
    calls::{AgentInput, Propose, Push},
    gate::Defect,
    machine::{Step, wait::Wait},
    reasons::{Notification, ShortCall, WaitReason},
};

impl Issue {
    /// `Continue` means that only the state changed, and there is more to plan.
    pub(super) fn begin(&mut self, next: Next, step: &mut Step) -> ControlFlow<()> {
        match next {
            Next::Claim => self.claim(step),
            Next::WindUp => self.wind_up(step),
            Next::Hold(on) => {
                self.running.cancel(Task::Turn, step);
                self.wait_on(on, step);
            }
            Next::Wait(on) => self.wait_on(on, step),
            Next::Look => {
                // A mere look does not end a wait, or its deadline would never come.
                let is_lasting = |on: &WaitReason| {
                    matches!(
                        on,
                        WaitReason::Gate(_)
                            | WaitReason::Permit(_)
                            | WaitReason::Smoke(_)
                            | WaitReason::SmokeFailedBefore(_)
                            | WaitReason::Call(ShortCall::Update)
                    )
                };
                let on = self.work.wait.as_ref().map(|wait| wait.on.clone()).filter(is_lasting);
                self.keep_waiting(on.unwrap_or(WaitReason::Call(ShortCall::Read)), step);
            }
            Next::LookAgain => {
                self.work.freshness.discard();
                return Continue(());
            }
            Next::Apply(event) => {
                self.work.stage.apply(event);
                return Continue(());
            }
            Next::Repair(defect) => {
                self.queue_repair(defect, step);
                self.work.stage.apply(Event::AgentHasInput);
                // The gate and the draft depend on whether the item is busy, so it looks again beside the turn.
                self.work.freshness.request();
                return self.begin(repair_turn(self), step);
            }
            Next::WithPermit(permit, next) => {
                if self.work.permits.want(permit) {
                    return self.begin(*next, step);
                }
                self.wait_for_permit(permit, step);
            }
            Next::Turn => self.take_turn(step),
            Next::Push => self.push(step),
            Next::Propose => self.propose(step),
            Next::Rerun => self.rerun_checks(step),
            Next::Update => self.update_branch(step),
            Next::Restack => self.restack(step),
            Next::Merge => self.merge(step),
            Next::File => self.file_issue(step),
            Next::FileStep => self.file_step(step),
            Next::StartChildren => self.start_children(step),
            Next::RepairSmoke(names, evidence) => {
                self.queue_smoke_repair(names, evidence, step);
                return Continue(());
            }
        }
        Break(())
    }

    pub(super) fn wait_on(&mut self, on: WaitReason, step: &mut Step) {
        let mut is_news = on.needs_person() && self.work.wait.as_ref().is_none_or(|wait| wait.on != on);
        if let (WaitReason::Gate(wanted), Some(pr)) = (&on, &mut self.work.change.pr)
            && wanted.is_for_approval()
        {
            is_news = pr.at_head.asked_for.replace(wanted.clone()).as_ref() != Some(wanted) && is_news;
        }
        if is_news {
            self.tell(Notification::Needs(on.clone()), step);
        }
        self.keep_waiting(on, step);
    }

    fn keep_waiting(&mut self, on: WaitReason, step: &mut Step) {
        if Wait::on(&mut self.work.wait, on.clone(), step).falls_overdue(step)
            && !self.stops_waiting_for_checks(&on)
        {
            self.tell(Notification::Overdue(on), step);
        }
    }

    fn queue_repair(&mut self, defect: Defect, step: &mut Step) {
        let Some(pr) = &mut self.work.change.pr else { return };
        pr.note_try(&defect);
        let evidence = pr.evidence().filter(|_| defect != Defect::Conflict);
        self.work.inbox.add(evidence.cloned().map_or(AgentInput::Conflict, AgentInput::Stored));
        self.work.inbox.nudged = false;
        self.work.budget.count(&defect);
        self.tell(Notification::Repairing(defect), step);
    }

    fn push(&mut self, step: &mut Step) {
        if let Stage::Pushing(delivery) = &*self.work.stage
            && self.running.may_start(Task::Push, step)
        {
            let (branch, base) = self.branches();
            let summary = format!("Push {} to {branch}", delivery.commit.short());
            let call = Push {
                attempt: self.attempt(),
                commit: delivery.commit.clone(),
                checkpoint: delivery.checkpoint,
                branch,
                base,
                last_push: self.work.change.expected_push().cloned(),
                workflows_approved: delivery.workflows == WorkflowChange::Approved,
                stack: self.stack_base(),
            };
            self.running.start(Task::Push, call, summary, self.work.session.route(step), step);
        }
        self.wait_on(WaitReason::Call(ShortCall::Push), step);
    }

    fn propose(&mut self, step: &mut Step) {
        if let Stage::Proposing { head, proposal } = self.work.stage.clone()
            && self.running.may_start(Task::Propose, step)
        {
            let (branch, base) = self.branches();
            let summary = if self.work.change.pr.is_some() {
                "Update the pull request"
            } else {
                "Open the pull request"
            };
            let keeps_issue_open = self.work.needs_smoke || self.work.landed.is_some();
            let trunk = self.stack_base().map(|it| it.trunk);
            let call =
                Propose { attempt: self.attempt(), branch, base, head, proposal, keeps_issue_open, trunk };
            self.running.start(Task::Propose, call, summary, step.on_conductor(), step);
        }
        self.wait_on(WaitReason::Call(ShortCall::Propose), step);
    }

    /// The branch that the agent's work goes to, and its base.
    pub(super) fn branches(&self) -> (String, String) {
        let (work, pr) = (&self.work, self.pr());
        let trunk = work.policy().map(|policy| &policy.base);
        let base = match &work.change.stack {
            Some(stack) if stack.is_leaving() => trunk,
            Some(stack) => Some(&stack.query.lower.branch),
            None => pr.map(|pr| &pr.base).or(work.landed.as_ref().map(|it| &it.base)).or(trunk),
        };
        let branch = pr.map(|pr| &pr.branch).or(work.change.branch.as_ref());
        (branch.cloned().unwrap_or_default(), base.cloned().unwrap_or_default())
    }
}
