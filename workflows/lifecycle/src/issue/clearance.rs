//! What tells a merge queue or the repo's own automation whether it may merge: the status `rig/gate`, and the draft.

use jiff::SignedDuration;

use super::{
    Issue, Task,
    change::{Draft, Gate},
    desired::Desired,
    failures::LAST_TRIES,
    transitions::Stage,
};
use crate::{
    calls::{CloseGate, OpenGate, SetDraft},
    gate::{GateWait, Refusal},
    machine::Step,
    messages,
    names::{Sha, digest},
    reasons::{Block, Ending, ShortCall, WaitReason},
};

/// A stale read may show the gate as green just after it was closed. This keeps the item from closing it without a pause.
const PAUSE_AFTER_CLOSING: SignedDuration = SignedDuration::from_secs(1);

impl Issue {
    /// `OpenGate`, `CloseGate` and `Merge` all write `rig/gate`, so no two of them run side by side.
    pub(super) fn gate(&self, step: &Step) -> Option<Desired> {
        let pr = self.pr().filter(|_| self.work.ending != Some(Ending::Merged))?;
        if self.running.has_any(&[Task::OpenGate, Task::CloseGate, Task::Merge]) {
            return None;
        }
        let may_be_green = pr.gate_may_be_green();
        let close = |head: &Sha, description: String, was_green| {
            let summary = format!("rig/gate: {description}");
            Desired::new(
                Task::CloseGate,
                CloseGate { pr: self.pr_item(pr.number), head: head.clone(), description, was_green },
                summary,
            )
        };
        let withdraw = |description| Some(close(&pr.head, description, true).alone(step.on_conductor()));
        // A look that fails may have found a reason against the merge first.
        if may_be_green && self.running.failures_of(Task::Observe) > 0 {
            return withdraw(messages::GATE_CANNOT_READ.into());
        }
        if *self.work.stage == Stage::Merging {
            return None;
        }
        if let Some(busy) = self.busy().filter(|_| may_be_green) {
            return withdraw(messages::gate_description(Some(&Refusal::Wait(GateWait::Item(busy)))));
        }

        let seen = pr.seen.as_ref()?;
        let refusal = match &seen.refusal {
            Some(Refusal::Stop(_) | Refusal::Wait(GateWait::LastPush)) => return None,
            Some(refusal) if !refusal.leaves_it_to_github() => refusal,
            _ => return self.gate_opening(step),
        };
        let description = messages::gate_description(Some(refusal));
        let version = digest(&format!("{} {description}", seen.head));
        if seen.head != pr.head {
            // While its own push is pending the item does not follow a person's, whose head may be green from earlier.
            (seen.is_open_to_others && self.is_fresh())
                .then(|| close(&seen.head, description, true).version(version))
        } else if may_be_green {
            withdraw(description)
        } else {
            let can_wait = self.is_between_quick_calls() || self.work.wind_up.has_begun();
            (!can_wait).then(|| close(&pr.head, description, false).version(version))
        }
    }

    /// A merge opens the gate itself.
    fn gate_opening(&self, step: &Step) -> Option<Desired> {
        let pr = self.pr().filter(|pr| pr.at_head.gate != Gate::Green)?;
        let will_merge =
            self.work.wait.as_ref().is_some_and(|it| it.on == WaitReason::Call(ShortCall::Merge));
        let is_known = self.is_fresh() && self.running.failures_of(Task::Observe) == 0;
        let call = OpenGate {
            head: pr.head.clone(),
            look: self.observe_call().filter(|_| is_known && !will_merge)?,
        };
        Some(
            Desired::new(Task::OpenGate, call, format!("Clear {} to merge", pr.head.short()))
                .alone(step.on_conductor()),
        )
    }

    /// Takes what a fresh look found of the gate on the item's own head.
    pub(super) fn see_gate(&mut self, is_open_to_others: bool) {
        // A write in flight may be newer than the look, or older.
        let is_being_written = self.running.has_any(&[Task::OpenGate, Task::CloseGate]);
        let has_given_up =
            self.work.ending.is_some() && self.running.failures_of(Task::CloseGate) > LAST_TRIES;
        if !is_being_written && !has_given_up {
            self.change_pr(|pr| {
                pr.at_head.gate = match (is_open_to_others, pr.at_head.gate) {
                    (true, _) => Gate::Green,
                    (false, Gate::Closed) => Gate::Closed,
                    (false, Gate::Green | Gate::MaybeGreen) => Gate::MaybeGreen,
                }
            });
        }
    }

    pub(super) fn absorb_gate_opening(&mut self, was_cleared: bool, step: &Step) {
        if was_cleared {
            self.running.reset_backoff(Task::OpenGate);
            self.change_pr(|pr| pr.at_head.gate = Gate::Green);
        } else {
            self.running.defer(Task::OpenGate, step.now + step.settings.timing.poll, step.now);
            self.work.finished_writes += 1;
        }
    }

    /// Something else may have merged the PR while the gate was green, which only a later look can tell.
    pub(super) fn absorb_gate_closing(&mut self, step: &Step) {
        if let Some(pr) = self.work.change.pr.as_mut().filter(|pr| pr.gate_may_be_green()) {
            // rig has taken the PR out of any merge queue, so it may put it in again.
            (pr.at_head.gate, pr.at_head.was_enqueued) = (Gate::Closed, false);
            self.work.finished_writes += 1;
            self.work.written.doubt(Task::CloseGate);
            self.running.defer(Task::CloseGate, step.now + PAUSE_AFTER_CLOSING, step.now);
        }
    }

    /// rig lifts its own draft when the gate allows, and puts it back when only a draft can hold the merge.
    pub(super) fn draft(&self, step: &Step) -> Option<Desired> {
        let pr = self.pr().filter(|_| !matches!(self.work.hold.block, Some(Block::NoDraft(_))))?;
        let is_gone = matches!(self.work.ending, Some(Ending::Merged | Ending::PrClosed));
        if is_gone || (self.work.ending.is_some() && self.running.failures_of(Task::Draft) >= LAST_TRIES) {
            return None;
        }
        let draft = match (pr.draft, pr.seen.as_ref().map(|seen| seen.draft)) {
            (Draft::Converting, _) => true,
            (Draft::Lifted, _) if pr.runs_checks_since_its_lifting() => return None,
            (Draft::Lifted, Some(seen)) if seen.is_needed && !seen.is_on => true,
            (Draft::Held, Some(seen)) if self.is_fresh() && !seen.is_wanted && !seen.is_a_persons => false,
            _ => return None,
        };
        let summary = if draft { "Make the pull request a draft" } else { "Mark the pull request ready" };
        Some(
            Desired::new(Task::Draft, SetDraft { pr: self.pr_item(pr.number), draft }, summary)
                .alone(step.on_conductor()),
        )
    }
}
