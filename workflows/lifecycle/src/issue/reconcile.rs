//! What goes on beside the plan, whatever it says: looking, waking the reviewer and telling people.

use jiff::SignedDuration;
use rig_proto::{Signal, SignalPayload};

use super::{
    Issue, Task,
    outbox::Destination,
    pr::{Draft, HumanFix, Pr, ReviewRequest},
    stage::Stage,
};
use crate::{
    calls::{AnswerThreads, Candidate, Observe, Permit, PostComment, Target, UpdateStatus, Wake},
    contract::json,
    gate::{Busy, GateWait},
    machine::{
        Step,
        freshness::{Pace, RARELY},
    },
    messages,
    names::{Item, digest},
    reasons::{Notification, ShortCall, WaitReason},
    review,
    settings::model_choice::Role,
};

impl Issue {
    pub(super) fn reconcile(&mut self, step: &mut Step) {
        if self.work.assignment.is_none() || step.finished {
            return;
        }
        if !self.work.has_ended() {
            self.withdraw_clearance();
            self.look(step);
            self.hand_over_news(step);
            self.wake_reviewer(step);
            self.pass_on_review_command(step);
            self.update_status(step);
            self.spread_news(step);
            self.keep_issue_open(step);
            self.end_former_review(step);
            self.keep_waiting_label(step);
        }
        self.keep_draft(step);
        self.keep_permits(step);
        self.post_comment(step);
        self.post_to_chat(step);
    }

    /// A look corrects `rig/gate`, which matters at once if it shows green and the item has become busy.
    fn withdraw_clearance(&mut self) {
        let is_busy = self.work.hold.is_on() || !matches!(self.work.stage, Stage::Checking | Stage::Merging);
        let is_cleared = |pr: &Pr| pr.shows_green() || pr.runs_checks_since_its_lifting();
        if is_busy && self.work.look.is_fresh() && self.work.pr.as_ref().is_some_and(is_cleared) {
            self.work.look.invalidate();
        }
    }

    fn look(&mut self, step: &mut Step) {
        // After a merge with an unknown outcome, GitHub is given time to finish it.
        if self.work.stage == Stage::Merging && !self.running.may_start(Task::Merge, step) {
            return;
        }
        if self.running.may_start(Task::Observe, step)
            && self.work.look.is_due(self.pace_of_looks(step), step)
            && let Some(call) = self.observe_call()
        {
            self.work.look.begin();
            let summary =
                if self.work.pr.is_some() { "Read GitHub and run the gate" } else { "Read the issue" };
            self.running.start(Task::Observe, call, summary, step.on_conductor(), step);
        }
    }

    fn pace_of_looks(&self, step: &Step) -> Pace {
        let (timing, hours) = (&step.settings.timing, SignedDuration::from_hours);
        match self.work.wait.as_ref().map(|wait| &wait.on) {
            // No event announces the end of these.
            Some(WaitReason::Gate(GateWait::ChecksToSettle)) => Pace::GrowingFrom(timing.settle),
            Some(
                WaitReason::Gate(GateWait::LastPush | GateWait::Mergeability | GateWait::GitHubsConsent)
                | WaitReason::Errand(ShortCall::Update),
            ) => Pace::GrowingFrom(SignedDuration::from_secs(1)),
            Some(
                WaitReason::Gate(GateWait::Approval { .. } | GateWait::RequiredReviews(_))
                | WaitReason::Answer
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
        let work = &self.work;
        let busy = if work.hold.is_on() || work.ending.is_some() {
            Some(Busy::Held)
        } else if !matches!(work.stage, Stage::Checking | Stage::Merging) {
            Some(Busy::Working)
        } else {
            (work.inbox.has_unread() || self.running.has(Task::Keep)).then_some(Busy::UnreadMessage)
        };
        let candidate = work.pr.as_ref().map(|pr| Candidate {
            pr: pr.number,
            base: pr.base.clone(),
            last_push: work.last_push.clone().filter(|_| !work.rewrite_accepted),
            busy,
            words: pr.at_head.words.clone(),
            own_drafts: (pr.draft != Draft::Lifted)
                .then_some(pr.conversions + usize::from(pr.draft == Draft::Converting)),
            was_enqueued: pr.at_head.was_enqueued,
            approvals_after: work.approvals_after,
            approval_in_chat: pr.approval_in_chat.clone(),
            checks: pr.seen.as_ref().map(|seen| seen.checks.clone()),
        });
        Some(Observe {
            attempt: self.attempt(),
            cursors: work.assignment.as_ref()?.cursors.clone(),
            candidate,
            threads: work.outbox.threads(),
            room: work.inbox.room(),
            inquiry: self.inquiry(),
            asked_at: work
                .wait
                .as_ref()
                .filter(|wait| matches!(wait.on, WaitReason::Answer | WaitReason::Block(_)))
                .map(|wait| wait.since)
                .filter(|_| self.awaits_words()),
        })
    }

    fn wake_reviewer(&mut self, step: &mut Step) {
        let Some(pr) = &mut self.work.pr else { return };
        let signal = match pr.review {
            ReviewRequest::Sent => return,
            ReviewRequest::ForNewPr => Signal::PrCreated,
            ReviewRequest::ForNewHead => Signal::PrUpdated,
        };
        if self.work.ending.is_none() && self.running.may_start(Task::WakeReviewer, step) {
            pr.review = ReviewRequest::Sent;
            let actor = (!pr.at_head.is_a_persons).then(|| review::OWN_PUSH.to_owned());

            let payload = SignalPayload { actor, ..SignalPayload::from_intake("issue") };
            self.signal_reviewer(Task::WakeReviewer, signal, payload, step);
        }
    }

    /// This has even a reviewed head reviewed again, so its id makes a repeat count once.
    fn pass_on_review_command(&mut self, step: &mut Step) {
        if let Some(comment) = self.work.pr.as_ref().and_then(|pr| pr.review_command)
            && self.work.ending.is_none()
            && self.running.may_start(Task::AskReviewer, step)
        {
            let payload =
                SignalPayload { id: Some(format!("comment-{comment}")), ..SignalPayload::default() };
            self.signal_reviewer(Task::AskReviewer, Signal::Resume, payload, step);
        }
    }

    fn signal_reviewer(&mut self, task: Task, signal: Signal, payload: SignalPayload, step: &mut Step) {
        let (Some(pr), Some(assignment)) = (&self.work.pr, &self.work.assignment) else { return };
        let origin = review::Origin { issue: self.item.number, brief: assignment.brief.clone() };
        let target = Target::Launch(review::launch(&Item::new(&self.item.repo, pr.number), Some(origin)));
        let usd_left = self.work.terms().map(|terms| self.work.usd_left(terms));
        let request = review::Request { usd_left, choice: self.work.choice(Role::Reviewer, step.settings) };
        let payload = SignalPayload {
            head: Some(pr.head.to_string()),
            text: Some(json(&request).to_string()),
            ..payload
        };
        let summary = format!("Ask for a review of {}", pr.head.short());
        self.running.start(task, Wake { target, signal, payload }, summary, step.on_conductor(), step);
    }

    fn update_status(&mut self, step: &mut Step) {
        // What is over in a moment is not worth an edit.
        let is_passing = self
            .work
            .wait
            .as_ref()
            .is_some_and(|wait| matches!(wait.on, WaitReason::Errand(_)) && !wait.told);
        let Some(call) = self.status_call(step).filter(|_| !is_passing) else { return };
        if digest(&call.text) != self.work.outbox.status && self.running.may_start(Task::Status, step) {
            self.work.outbox.status = digest(&call.text);
            let summary = format!("Status comment: {}", self.phase());
            self.running.start(Task::Status, call, summary, step.on_conductor(), step);
        }
    }

    pub(super) fn status_call(&self, step: &Step) -> Option<UpdateStatus> {
        let comment = self.work.assignment.as_ref()?.status_comment;
        let (text, had_human_fix) = (self.report(step.settings), self.work.human_fix == HumanFix::Made);
        Some(UpdateStatus { attempt: self.attempt(), comment, text, ended: None, had_human_fix })
    }

    fn post_comment(&mut self, step: &mut Step) {
        let Some(queued) = self.work.outbox.waiting(Destination::GitHub).next() else { return };
        if !self.running.may_start(Task::Comment, step) {
            return;
        }
        if let (Notification::Answers(answers), Some(pr)) = (&queued.notice, &self.work.pr) {
            let (pr, cause) = (Item::new(&self.item.repo, pr.number), queued.cause.clone());
            let call = AnswerThreads { pr, cause, answers: answers.clone() };
            return self.running.start(
                Task::Comment,
                call,
                "Answer the review threads",
                step.on_conductor(),
                step,
            );
        }
        let announces = match &queued.notice {
            Notification::Needs(WaitReason::WorkflowApproval { commit, .. })
            | Notification::Overdue(WaitReason::WorkflowApproval { commit, .. }) => Some(commit.clone()),
            Notification::Pushed(_)
            | Notification::Needs(_)
            | Notification::Overdue(_)
            | Notification::Unclear { .. } => queued.head.clone(),
            _ => None,
        };
        // Any other comment of rig's closes the question.
        let is_stopped = self.work.stage == Stage::Asking || self.work.hold.block.is_some();
        let wants_answer = is_stopped
            || matches!(queued.notice, Notification::Question(_) | Notification::Needs(WaitReason::Block(_)));
        let post =
            messages::post(&queued.cause, &queued.notice, &self.subject(queued.head.as_ref(), step.settings));
        let on = self.work.pr.as_ref().map_or(self.item.number, |pr| pr.number);
        let summary = format!("Comment on #{on}: {}", post.text);
        let call = PostComment { attempt: self.attempt(), on, post, announces, wants_answer };
        self.running.start(Task::Comment, call, summary, step.on_conductor(), step);
    }
}
