//! When the item reads GitHub, what it asks, and whether the answer still holds.

use std::hash::Hash;

use jiff::SignedDuration;

use super::{Issue, Task, transitions::Stage};
use crate::{
    calls::{Candidate, Observe, Permit, RelationsQuery},
    gate::{Busy, GateWait},
    machine::{
        Step,
        freshness::{Pace, RARELY},
    },
    reasons::{ShortCall, WaitReason},
};

impl Issue {
    /// Everything of the item's own that a look's answer depends on. When any of it changes, the item looks again.
    fn question(&self) -> impl Hash {
        let (work, change) = (&self.work, &self.work.change);
        let about_the_pr = self.pr().map(|pr| {
            let approvals = (change.approvals_after, &pr.approval_in_chat, &pr.at_head.overrides);
            (pr.number, self.busy(), change.expected_head(), approvals)
        });
        // A child's siblings spend the same budget, so it reads that again after each of its own turns.
        let spent_usd = if work.relatives.ancestry.is_some() { work.session.cost_usd } else { 0.0 };
        let progress = (work.finished_writes, work.hold.resumes, spent_usd.to_bits());
        // When an agent begins, the query only loses parts, and the old answer still covers it.
        let query =
            RelationsQuery { has_not_begun: false, minds_claims: false, may_stack: false, ..self.query() };
        (about_the_pr, query, progress, work.ending.is_some())
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.work.freshness.is_fresh(self.question())
    }

    pub(super) fn begin_look(&mut self) {
        let mut freshness = std::mem::take(&mut self.work.freshness);
        freshness.begin(self.question());
        self.work.freshness = freshness;
    }

    /// Why the PR must not be merged now, whatever GitHub shows.
    pub(super) fn busy(&self) -> Option<Busy> {
        let work = &self.work;
        if work.hold.is_on() || work.ending.is_some() {
            Some(Busy::Held)
        } else if !work.stage.is_at_the_gate() {
            Some(Busy::Working)
        } else {
            (work.inbox.has_unread() || self.running.has(Task::Keep)).then_some(Busy::UnreadMessage)
        }
    }

    /// A look that cannot judge still hears people, so their words do not wait for its back-off.
    pub(super) fn hurry_the_next_look(&mut self) {
        if !self.running.is_offline {
            self.running.hurry(Task::Observe);
        }
    }

    pub(super) fn look(&mut self, step: &mut Step) {
        // After a merge with an unknown outcome, GitHub is given time to finish it.
        let merge_is_under_way = *self.work.stage == Stage::Merging
            && (self.running.has(Task::Merge) || self.running.is_backing_off(Task::Merge, step));
        if self.has_ended() || merge_is_under_way || !self.running.may_start(Task::Observe, step) {
            return;
        }
        // The end of any of these calls would put the answer out of date again.
        let is_delivering = !self.work.stage.is_at_the_gate()
            && self.running.has_any(&[Task::Turn, Task::Push, Task::Propose]);
        let can_wait = self.work.ending.is_none() && (is_delivering || self.running.has(Task::Restack));
        if !can_wait && !self.is_fresh() {
            self.work.freshness.request();
        }
        if self.work.freshness.is_due(self.pace_of_looks(step), step)
            && let Some(call) = self.observe_call()
        {
            self.begin_look();
            self.work.relatives.look_began = Some(step.now);
            let summary = if self.pr().is_some() { "Read GitHub and run the gate" } else { "Read the issue" };
            self.running.start(Task::Observe, call, summary, step.on_conductor(), step);
        }
    }

    fn pace_of_looks(&self, step: &Step) -> Pace {
        let (timing, hours) = (&step.settings.timing, SignedDuration::from_hours);
        match self.work.wait.as_ref().map(|wait| &wait.on) {
            // No event announces the end of these.
            Some(WaitReason::Call(ShortCall::Read)) if self.work.relatives.awaits_a_count() => {
                Pace::GrowingFrom(SignedDuration::from_millis(500))
            }
            Some(WaitReason::Gate(GateWait::Train)) => Pace::OnceThenEvery(timing.poll, timing.poll * 4),
            Some(WaitReason::Gate(GateWait::ChecksToSettle)) => Pace::GrowingFrom(timing.settle),
            Some(
                WaitReason::Gate(GateWait::LastPush | GateWait::Mergeability | GateWait::GitHubsConsent)
                | WaitReason::Call(ShortCall::Update),
            ) => Pace::GrowingFrom(SignedDuration::from_secs(1)),
            Some(WaitReason::Call(ShortCall::Propose))
                if self.work.change.stack.is_some() && self.work.stage.is_at_the_gate() =>
            {
                Pace::GrowingFrom(SignedDuration::from_secs(1))
            }
            Some(
                WaitReason::Gate(
                    GateWait::Approval { .. } | GateWait::RequiredReviews(_) | GateWait::Lower(_),
                )
                | WaitReason::Answer
                | WaitReason::PlanApproval { .. }
                | WaitReason::Resume,
            ) => Pace::OnceThenEvery(timing.poll * 4, RARELY),
            // No event comes from a repo that rig does not serve.
            Some(_) if self.watched_issues().iter().any(|it| it.repo.is_some()) => {
                Pace::GrowingFrom(timing.poll * 4)
            }
            Some(on) if on.is_parked() || *on == WaitReason::Permit(Permit::OpenPr) => {
                Pace::OnceThenEvery(timing.poll * 4, hours(24))
            }
            // Polling does not see deployments.
            Some(WaitReason::Smoke(_)) if self.work.wait.as_ref().is_some_and(|wait| !wait.told) => {
                Pace::OnceThenEvery(timing.poll, timing.poll * 4)
            }
            _ => Pace::GrowingFrom(timing.poll * 4),
        }
    }

    pub(super) fn observe_call(&self) -> Option<Observe> {
        let (work, change) = (&self.work, &self.work.change);
        let candidate = self.pr().map(|pr| Candidate {
            pr: pr.number,
            base: pr.base.clone(),
            trunk_tip: pr.trunk_tip.clone(),
            head: Some(pr.head.clone()),
            last_push: change.expected_head().cloned(),
            busy: self.busy(),
            overrides: pr.at_head.overrides.clone(),
            own_drafts: pr.own_drafts(),
            was_enqueued: pr.at_head.was_enqueued,
            checks_from: change.checks_from.clone(),
            caveats: pr.seen.as_ref().and_then(|seen| seen.caveats),
            was_orphaned: self.is_orphaned(),
            approvals_after: change.approvals_after,
            approval_in_chat: pr.approval_in_chat.clone(),
            approved_by_signal: pr.approved_by_signal.clone(),
            checks: pr.seen.as_ref().map(|seen| seen.checks.clone()),
        });
        let question = work.wait.as_ref().filter(|wait| {
            matches!(wait.on, WaitReason::Answer | WaitReason::PlanApproval { .. } | WaitReason::Block(_))
        });
        Some(Observe {
            attempt: self.attempt(),
            cursors: work.assignment.as_ref()?.cursors.clone(),
            candidate,
            threads: work.outbox.threads(),
            room: work.inbox.room(),
            query: self.query(),
            asked_at: question.map(|wait| wait.since).filter(|_| self.awaits_words()),
        })
    }
}
