//! The calls that move an open PR towards its merge, and what they answer.

use super::{
    Issue, Task,
    pr::{Draft, Rerun},
    stage::Stage,
};
use crate::{
    calls::{Merge, MergeOutcome, RerunChecks, SetDraft, UpdateBranch},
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
        // Both write `rig/gate`, so a merge never runs beside a look.
        if let (Some(pr), Some(look)) = (&self.work.pr, self.observe_call())
            && !self.running.has(Task::Observe)
            && self.running.may_start(Task::Merge, step)
        {
            let summary = format!("Merge #{} at {}", pr.number, pr.head.short());
            let route = Route { tries: 1, ..step.on_conductor() };
            let ignored =
                pr.seen.as_ref().map(|seen| seen.ignored_failures.clone()).filter(|names| !names.is_empty());
            self.running.start(Task::Merge, Merge { head: pr.head.clone(), look }, summary, route, step);
            self.work.stage = Stage::Merging;
            ignored.into_iter().for_each(|names| self.tell(Notification::IgnoredFailures(names), step));
        }
        self.wait_on(WaitReason::Errand(ShortCall::Merge), step);
    }

    pub(super) fn absorb_merge(&mut self, outcome: MergeOutcome, step: &mut Step) {
        self.work.stage = Stage::Checking;
        self.work.look.invalidate();
        match (outcome, &mut self.work.pr) {
            (MergeOutcome::Merged, _) => {
                self.running.reset_backoff(Task::Merge);
                self.land(step);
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
        if let Some(pr) = &mut self.work.pr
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
        self.wait_on(WaitReason::Errand(ShortCall::Update), step);
    }

    pub(super) fn absorb_update(&mut self, outcome: Result<(), String>, step: &mut Step) {
        self.work.look.invalidate();
        match (outcome, &mut self.work.pr) {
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
        if let Some(pr) = &mut self.work.pr
            && self.running.may_start(Task::Rerun, step)
        {
            pr.at_head.rerun =
                Rerun::Asked(pr.seen.as_ref().map(|seen| seen.checks.digest.clone()).unwrap_or_default());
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
        self.wait_on(WaitReason::Errand(ShortCall::Rerun), step);
    }

    pub(super) fn absorb_rerun(&mut self, began: bool, step: &mut Step) {
        self.work.look.invalidate();
        if let Some(pr) = self.work.pr.as_mut().filter(|pr| matches!(pr.at_head.rerun, Rerun::Asked(_))) {
            if !began {
                pr.at_head.rerun = Rerun::Spent;
            }
            self.tell(Notification::Rerun { began }, step);
        }
    }

    pub(super) fn doubt_rerun(&mut self) {
        self.work.look.invalidate();
        if let Some(pr) = &mut self.work.pr
            && let Rerun::Asked(checks) = pr.at_head.rerun.clone()
        {
            let gives_up = self.running.failures_of(Task::Rerun) + 1 >= RERUN_TRIES;
            pr.at_head.rerun = if gives_up { Rerun::Spent } else { Rerun::InDoubt(checks) };
        }
    }

    /// Lifts rig's own draft when the gate allows, and puts it back when only a draft can hold the merge.
    pub(super) fn keep_draft(&mut self, step: &mut Step) {
        let is_current = self.work.look.is_fresh();
        let Some(pr) = &mut self.work.pr else { return };
        let draft = match (pr.draft, &pr.seen) {
            (Draft::Converting, _) => true,
            (Draft::Lifted, _) if pr.runs_checks_since_its_lifting() => return,
            (Draft::Lifted, Some(seen)) if seen.draft.is_needed && !seen.draft.is_on => true,
            (Draft::Held, Some(seen)) if is_current && !seen.draft.is_wanted && !seen.draft.is_a_persons => {
                false
            }
            _ => return,
        };
        let is_blocked = matches!(self.work.hold.block, Some(Block::NoDraft(_)));
        if !is_blocked && self.running.may_start(Task::Draft, step) {
            if draft {
                pr.draft = Draft::Converting;
            }
            let summary = if draft { "Make the pull request a draft" } else { "Mark the pull request ready" };
            let call = SetDraft { pr: Item::new(&self.item.repo, pr.number), draft };
            self.running.start(Task::Draft, call, summary, step.on_conductor(), step);
        }
    }

    pub(super) fn absorb_draft(&mut self, outcome: Result<(), String>) {
        let Some(pr) = &mut self.work.pr else { return };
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
        pr.seen.iter_mut().for_each(|seen| seen.draft.is_needed = false);
        self.work.look.invalidate();
    }
}
