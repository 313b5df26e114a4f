//! The calls that move an open PR towards its merge, and what they answer.

use super::{
    Issue, Task,
    change::{Draft, Gate, Rerun},
    transitions::Event,
};
use crate::{
    calls::{Merge, MergeOutcome, RerunChecks, Ticket, UpdateBranch},
    contract::Route,
    machine::Step,
    names::Item,
    reasons::{Block, Notification, ShortCall, WaitReason},
    text::{MAX_REASON, clip},
};

/// Failed requests for a re-run, before a person is asked.
const RERUN_TRIES: u32 = 3;

impl Issue {
    pub(super) fn merge(&mut self, step: &mut Step) {
        // A look in flight may bring a reason not to merge, and the others write what the merge reads.
        if let (Some(pr), Some(look)) = (&self.work.change.pr, self.observe_call())
            && !self.running.has_any(&[Task::Observe, Task::OpenGate, Task::CloseGate, Task::WithdrawReview])
            && self.running.may_start(Task::Merge, step)
        {
            let summary = format!("Merge #{} at {}", pr.number, pr.head.short());
            let route = Route { tries: 1, ..step.on_conductor() };
            let ignored =
                pr.seen.as_ref().map(|seen| seen.ignored_failures.clone()).filter(|names| !names.is_empty());
            self.running.start(Task::Merge, Merge { head: pr.head.clone(), look }, summary, route, step);
            self.work.stage.apply(Event::MergeOrdered);
            self.change_pr(|pr| pr.at_head.gate = Gate::MaybeGreen);
            if matches!(self.ticket(), Some(Ticket::Merge { is_untested: true, .. })) {
                self.tell(Notification::LandsUntested, step);
            }
            if let Some(names) = ignored {
                self.tell(Notification::IgnoredFailures(names), step);
            }
        }
        self.wait_on(WaitReason::Call(ShortCall::Merge), step);
    }

    pub(super) fn absorb_merge(&mut self, outcome: MergeOutcome, step: &mut Step) {
        self.work.stage.apply(Event::MergeAnswered);
        match (outcome, &mut self.work.change.pr) {
            (MergeOutcome::Merged, _) => {
                self.running.reset_backoff(Task::Merge);
                self.land(step);
                self.work.merged_at = Some(step.now);
            }
            (MergeOutcome::Enqueued, Some(pr)) => {
                pr.at_head.was_enqueued = true;
                self.running.reset_backoff(Task::Merge);
            }
            (MergeOutcome::Refused(why), Some(pr)) => {
                pr.note_refusal(&why);
                self.running.back_off(Task::Merge, &why, step.now);
            }
            _ => self.running.back_off(Task::Merge, "something changed just before the merge", step.now),
        }
    }

    pub(super) fn update_branch(&mut self, step: &mut Step) {
        if let Some(pr) = &mut self.work.change.pr
            && self.running.may_start(Task::Update, step)
        {
            pr.at_head.is_updating = true;
            let call = UpdateBranch { pr: Item::new(&self.item.repo, pr.number), head: pr.head.clone() };
            self.running.start(
                Task::Update,
                call,
                format!("Merge {} into the branch", pr.base),
                step.on_conductor(),
                step,
            );
        }
        self.wait_on(WaitReason::Call(ShortCall::Update), step);
    }

    pub(super) fn absorb_update(&mut self, outcome: Result<(), String>, step: &mut Step) {
        self.work.riding.iter_mut().for_each(|it| it.note_update(outcome.is_err()));
        match (outcome, &mut self.work.change.pr) {
            (Err(why), Some(pr)) if pr.at_head.is_updating => {
                pr.at_head.is_updating = false;
                // With nothing new on the base, it was a re-run that mended it, and one may do here.
                if std::mem::take(&mut pr.at_head.base_was_red) {
                    pr.at_head.rerun = Rerun::Wanted;
                } else {
                    pr.note_refusal(&why);
                    self.running.back_off(Task::Update, &why, step.now);
                }
            }
            _ => self.running.reset_backoff(Task::Update),
        }
    }

    pub(super) fn rerun_checks(&mut self, step: &mut Step) {
        if let Some(pr) = &mut self.work.change.pr
            && self.running.may_start(Task::Rerun, step)
        {
            pr.await_new_checks();
            let call = RerunChecks { repo: self.item.repo.clone(), head: pr.head.clone() };
            // A second try could run them a second time.
            let route = Route { tries: 1, ..step.on_conductor() };
            self.running.start(
                Task::Rerun,
                call,
                format!("Run the failed checks of {} again", pr.head.short()),
                route,
                step,
            );
        }
        self.wait_on(WaitReason::Call(ShortCall::Rerun), step);
    }

    pub(super) fn absorb_rerun(&mut self, began: bool, step: &mut Step) {
        if let Some(pr) =
            self.work.change.pr.as_mut().filter(|pr| matches!(pr.at_head.rerun, Rerun::Asked(_)))
        {
            if !began {
                pr.at_head.rerun = Rerun::Spent;
            }
            self.tell(Notification::Rerun { began }, step);
        }
    }

    pub(super) fn doubt_rerun(&mut self) {
        if let Some(pr) = &mut self.work.change.pr
            && let Rerun::Asked(checks) = pr.at_head.rerun.clone()
        {
            let gives_up = self.running.failures_of(Task::Rerun) + 1 >= RERUN_TRIES;
            pr.at_head.rerun = if gives_up { Rerun::Spent } else { Rerun::InDoubt(checks) };
        }
    }

    pub(super) fn absorb_draft(&mut self, outcome: Result<(), String>) {
        let Some(pr) = &mut self.work.change.pr else { return };
        match (outcome, pr.draft) {
            (Ok(()), Draft::Converting) => (pr.draft, pr.conversions) = (Draft::Held, pr.conversions + 1),
            (Ok(()), Draft::Held | Draft::Lifted) => {
                (pr.draft, pr.at_head.was_lifted) = (Draft::Lifted, true)
            }
            (Err(why), draft) => {
                pr.draft = if draft == Draft::Converting { Draft::Lifted } else { draft };
                self.work.hold.block = Some(Block::NoDraft(clip(&why, MAX_REASON)));
            }
        }
        if let Some(seen) = &mut pr.seen {
            seen.draft.is_needed = false;
        }
    }
}
