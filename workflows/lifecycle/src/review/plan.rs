//! This module decides the reviewer's next action, and starts it.

use std::ops::ControlFlow::{self, Break, Continue};

use jiff::SignedDuration;
use rig_proto::{Signal, SignalPayload};

use super::{Review, Stage, Task};
use crate::{
    calls::{
        Cap, ClearSession, ObservePr, PublishReview, RecordEnding, ReviewTurn, Reviewable, Target, Turn, Wake,
    },
    gate::ReviewVerdict,
    machine::{
        Step,
        freshness::{Pace, RARELY},
        wait::Wait,
    },
    messages,
    names::{Item, Key, REVIEW_QUEUE, Sha},
    reasons::{ShortCall, WaitReason},
    settings::model_choice::Role,
};

pub(super) enum Next {
    WindUp,
    Wait(WaitReason),
    Enter(Stage),
    /// The running turn must stop, because the PR has a newer head.
    Interrupt,
    Turn(Reviewable),
    Publish(Sha, Result<Key, String>),
    Report(ReviewVerdict),
}

impl Review {
    pub(super) fn plan(&self) -> Next {
        let work = &self.work;
        if work.ended {
            return Next::WindUp;
        }
        let Some(seen) = &work.seen else { return Next::Wait(WaitReason::Call(ShortCall::Read)) };
        let is_reviewed = seen.reviewed || work.published.as_ref() == Some(&seen.head);
        let is_running = self.running.has(Task::Turn);
        match &work.stage {
            Stage::Idle if (is_reviewed || !(self.has_item() || seen.is_followed)) && !work.again => {
                Next::Wait(WaitReason::NextPush)
            }
            Stage::Idle => {
                let is_unchanged =
                    !work.again && seen.unchanged_since.is_some() && seen.unchanged_since == work.published;
                Next::Enter(match work.last_findings.clone().filter(|_| is_unchanged) {
                    Some(findings) => Stage::Publishing { head: seen.head.clone(), findings: Ok(findings) },
                    None => Stage::Reviewing(seen.head.clone()),
                })
            }
            Stage::Reviewing(head) if *head != seen.head && is_running => Next::Interrupt,
            Stage::Reviewing(head) if *head != seen.head => Next::Enter(Stage::Idle),
            Stage::Reviewing(head) if !is_running && self.usd_left(seen) <= 0.0 => {
                let findings = Err(messages::cap_reached(Cap::Dollars).to_owned());
                Next::Enter(Stage::Publishing { head: head.clone(), findings })
            }
            Stage::Reviewing(_) => Next::Turn(seen.clone()),
            Stage::Publishing { head, .. } if *head != seen.head && !self.running.has(Task::Publish) => {
                Next::Enter(Stage::Idle)
            }
            Stage::Publishing { head, findings } => Next::Publish(head.clone(), findings.clone()),
            Stage::Reporting(verdict) => Next::Report(*verdict),
        }
    }

    pub(super) fn begin(&mut self, next: Next, step: &mut Step) -> ControlFlow<()> {
        let on = match next {
            Next::Enter(stage) => {
                // The plan enters `Idle` only when it abandons a review, so the request stays open for the new head.
                self.work.again = stage == Stage::Idle;
                self.work.stage = stage;
                self.running.restart_failing();
                return Continue(());
            }
            Next::WindUp => {
                self.wind_up(step);
                return Break(());
            }
            Next::Wait(on) => on,
            Next::Interrupt => {
                self.running.cancel(Task::Turn, step);
                WaitReason::Worker { queue: REVIEW_QUEUE.to_owned() }
            }
            Next::Turn(seen) => self.take_turn(seen, step),
            Next::Publish(head, findings) => self.publish(head, findings, step),
            Next::Report(verdict) => self.report(verdict, step),
        };
        // People hear of a late review from the item that waits for it; this is for the operator.
        if on != WaitReason::NextPush && Wait::on(&mut self.work.wait, on.clone(), step).falls_overdue(step) {
            step.news.push(messages::review_overdue(&on, &step.settings.labels));
        }
        Wait::on(&mut self.work.wait, on, step);
        Break(())
    }

    pub(super) fn look(&mut self, step: &mut Step) {
        let pause = match self.work.expected {
            Some(_) => Pace::GrowingFrom(SignedDuration::from_secs(1)),
            None => Pace::OnceThenEvery(step.settings.timing.poll * 4, RARELY),
        };
        if !self.work.ended
            && self.running.may_start(Task::Observe, step)
            && self.work.freshness.is_due(pause, step)
        {
            self.work.freshness.begin(());
            let call = ObservePr { pr: self.pr.clone(), has_item: self.has_item() };
            self.running.start(Task::Observe, call, "Read the pull request", step.on_conductor(), step);
        }
    }

    fn has_item(&self) -> bool {
        self.origin.is_some() || self.work.has_item
    }

    fn usd_left(&self, seen: &Reviewable) -> f64 {
        let own_ceiling = self.work.granted_at_usd + seen.budget_usd;
        self.work.ceiling_usd.map_or(own_ceiling, |usd| usd.min(own_ceiling)) - self.work.session.cost_usd
    }

    fn take_turn(&mut self, seen: Reviewable, step: &mut Step) -> WaitReason {
        let max_minutes = seen.max_turn_minutes;
        let choice = self.work.choice.clone().meant_for(step.settings.team_agent(Role::Reviewer));
        if self.work.session.would_move(REVIEW_QUEUE, &choice, step) && !self.work.session.started {
            self.running.cancel(Task::Turn, step);
        }
        if self.running.may_start(Task::Turn, step) {
            // People push in bursts, so their pushes are debounced into one review.
            let is_own = self.work.own_push.as_ref().is_some_and(|it| seen.head.is_named_by(it));
            if !is_own && self.work.moved.is_some_and(|at| !step.reached(at + step.settings.timing.settle)) {
                return WaitReason::Call(ShortCall::Read);
            }
            let (attempt, usd_left) = (self.attempt(), self.usd_left(&seen));
            let turn = self.work.session.begin(&attempt, REVIEW_QUEUE, usd_left, max_minutes, choice);
            let route = self.work.session.turn_route(&turn, step);
            let summary = format!("Review {}", seen.head.short());
            let brief = self.origin.as_ref().and_then(|origin| origin.brief.clone());
            let call = ReviewTurn {
                turn: Turn { for_issue: self.origin.as_ref().map(|origin| origin.issue), ..turn },
                head: seen.head,
                base: seen.base,
                trunk: seen.trunk,
                ignore: seen.ignore,
                earlier: self.work.last_findings.clone(),
                brief,
            };
            self.running.start(Task::Turn, call, summary, route, step);
        }
        self.work.session.awaited(max_minutes)
    }

    fn publish(&mut self, head: Sha, findings: Result<Key, String>, step: &mut Step) -> WaitReason {
        // Whoever asks for a review that cannot be published wants this one, and need not pay for another.
        if self.running.keeps_failing(Task::Publish) && std::mem::take(&mut self.work.again) {
            self.running.restart_failing();
        }
        if self.running.may_start(Task::Publish, step) {
            let summary = format!("Publish the review of {}", head.short());
            let (round, cost_usd) = (self.work.rounds + 1, self.work.session.cost_usd);
            let call = PublishReview { attempt: self.attempt(), round, head, findings, cost_usd };
            self.running.start(Task::Publish, call, summary, step.on_conductor(), step);
        }
        WaitReason::Call(ShortCall::Publish)
    }

    /// Tells the item to look, which spares it the wait for a webhook or a poll.
    fn report(&mut self, verdict: ReviewVerdict, step: &mut Step) -> WaitReason {
        let Some(origin) = &self.origin else {
            self.work.stage = Stage::Idle;
            self.work.freshness.request();
            return WaitReason::NextPush;
        };
        if self.running.may_start(Task::Report, step) {
            let signal = match verdict {
                ReviewVerdict::Passed => Signal::ReviewPassed,
                ReviewVerdict::ChangesRequested => Signal::ReviewChangesRequested,
                ReviewVerdict::Incomplete => Signal::Refresh,
            };
            let issue = Item::new(&self.pr.repo, origin.issue).to_string();
            let summary = format!("Send {signal} to {issue}");
            let call = Wake {
                target: Target::IfRunning(issue),
                signal,
                payload: SignalPayload::from_intake("review"),
            };
            self.running.start(Task::Report, call, summary, step.on_conductor(), step);
        }
        WaitReason::Call(ShortCall::Publish)
    }

    fn wind_up(&mut self, step: &mut Step) {
        self.work.wait = None;
        self.running.cancel(Task::Turn, step);
        if !self.running.is_idle() {
            return;
        }
        if self.work.cleared || self.work.session.worker.is_none() {
            step.finished = true;
        } else if !self.work.recorded {
            if self.running.may_start(Task::Record, step) {
                let call = RecordEnding { attempt: self.attempt(), status: self.status(step.settings).0 };
                self.running.start(Task::Record, call, "Record the ending", step.on_conductor(), step);
            }
        } else {
            let (call, route) =
                (ClearSession { attempt: self.attempt() }, self.work.session.clearing_route(step));
            self.running.start(Task::Clear, call, "Delete the session and its workspace", route, step);
        }
    }
}
