//! This module records signals and call results in the review's state.

use rig_proto::Signal;
use serde::Deserialize;
use serde_json::{Value, from_value};

use super::{Review, Stage, Task, Work};
use crate::{
    calls::{Deferral, Message, Post, PostComment, ReviewRequest, Reviewable, TurnReport},
    contract::Failure,
    gate::ReviewVerdict,
    machine::{Step, running::Escalation, session::Reading},
    messages,
    names::{FLEET_ID, Key},
};

impl Review {
    pub(super) fn absorb_signal(&mut self, name: Signal, payload: Result<Value, String>, step: &mut Step) {
        if let Ok(Ok(Message::Review(request))) = payload.as_ref().map(Message::deserialize) {
            return self.absorb_request(request);
        }
        let Some(payload) = self.signals.admit(name, payload) else { return };
        let work = &mut self.work;
        if work.session.awaits_the_fleet() && payload.source.as_deref() == Some(FLEET_ID) {
            self.running.reset_backoff(Task::Turn);
        }
        match name {
            Signal::WorkStarted => {
                if let Stage::Reviewing(head) = &work.stage
                    && work.session.note_start(&payload)
                {
                    step.news.push(messages::review_started(
                        head,
                        work.session.worker.as_deref().unwrap_or_default(),
                    ));
                }
                return;
            }
            // The item ends its review itself.
            Signal::Merged if work.has_item => return,
            Signal::Cancel if !payload.is_from_intake() => work.ended = true,
            Signal::Resume if !payload.is_from_intake() => work.ask_again(),
            Signal::Cancel
            | Signal::PrCreated
            | Signal::PrUpdated
            | Signal::Resume
            | Signal::ReviewPassed
            | Signal::ReviewChangesRequested
            | Signal::CiPassed
            | Signal::CiFailed
            | Signal::Merged
            | Signal::Refresh
            | Signal::HumanMessage
            | Signal::HumanApproved
            | Signal::Pause => {}
        }
        work.freshness.request();
    }

    fn absorb_request(&mut self, request: ReviewRequest) {
        let ReviewRequest { head, is_own_push, usd_left, choice, command } = request;
        let work = &mut self.work;
        work.choice = choice;
        work.freshness.request();
        if let Some(comment) = command {
            if self.signals.is_new(&format!("comment-{comment}")) {
                work.session.end_fallback();
                work.ask_again();
            }
        } else {
            work.has_item = true;
            work.ceiling_usd = usd_left.map(|usd| work.session.cost_usd + usd);
            work.own_push = is_own_push.then(|| head.to_string());
            work.expected = Some(head.to_string());
        }
    }

    pub(super) fn absorb_result(
        &mut self,
        id: u64,
        result: Result<Value, Failure>,
        step: &mut Step,
    ) -> serde_json::Result<()> {
        let Some(task) = self.running.take(id) else { return Ok(()) };
        match (task, result) {
            (Task::Turn, Ok(report)) => self.absorb_turn(Ok(from_value(report)?), step),
            (Task::Turn, Err(failure)) => self.absorb_turn(Err(failure), step),
            (Task::Tell, Ok(_)) => {}
            (Task::Tell, Err(_)) => self.running.forget_telling(Task::Publish),
            (Task::Clear, _) => self.work.cleared = true,
            (Task::Record, Ok(_)) => self.work.recorded = true,
            (Task::Observe | Task::Publish | Task::Report | Task::Record, Err(failure)) => {
                self.absorb_failure(task, &failure, step)
            }
            (Task::Observe, Ok(seen)) => {
                self.running.reset_backoff(task);
                self.running.is_offline = false;
                self.absorb_look(from_value(seen)?, step);
            }
            (Task::Publish, Ok(verdict)) => self.absorb_publication(from_value(verdict)?, step),
            (Task::Report, Ok(_)) => {
                self.running.reset_backoff(task);
                self.work.stage = Stage::Idle;
            }
        }
        Ok(())
    }

    /// A review that cannot be published is kept, since it has been paid for.
    fn absorb_failure(&mut self, task: Task, failure: &Failure, step: &mut Step) {
        self.work.freshness.request();
        self.running.is_offline |= task == Task::Observe;
        match (task, self.running.fail(task, failure, step.now)) {
            (Task::Publish, Escalation::Tell(why)) => {
                self.comment(messages::review_not_published(&self.attempt(), self.work.rounds, &why), step)
            }
            (Task::Publish, Escalation::GiveUp(why)) => self.running.stop(task, why),

            (Task::Report, Escalation::GiveUp(_)) => self.work.stage = Stage::Idle,
            (Task::Record, Escalation::GiveUp(_)) => self.work.recorded = true,
            _ => {}
        }
    }

    fn absorb_publication(&mut self, verdict: Option<ReviewVerdict>, step: &Step) {
        let work = &mut self.work;
        let (Some(verdict), Stage::Publishing { head, findings }) = (verdict, work.stage.clone()) else {
            work.freshness.request();
            return self.running.back_off(Task::Publish, "GitHub shows another head", step.now);
        };
        self.running.reset_backoff(Task::Publish);
        (work.published, work.last_findings) = (Some(head), findings.ok().or(work.last_findings.take()));
        work.rounds += 1;
        work.stage = Stage::Reporting(verdict);
    }

    fn absorb_look(&mut self, seen: Option<Reviewable>, step: &Step) {
        let work = &mut self.work;
        work.freshness.finish(step.now);
        match seen {
            Some(seen) => {
                work.expected.take_if(|expected| seen.head.is_named_by(expected));
                if work.seen.as_ref().is_some_and(|before| before.head != seen.head) {
                    work.moved = Some(step.now);
                }
                if let Some(command) = seen.command.filter(|command| *command > work.command) {
                    work.command = command;
                    work.ask_again();
                }
                work.seen = Some(seen);
            }
            None => work.ended = true,
        }
    }

    fn absorb_turn(&mut self, result: Result<TurnReport<Key>, Failure>, step: &mut Step) {
        let findings = match self.work.session.absorb_reading(result) {
            Reading::Again => return,
            Reading::Deferred(deferral) => return self.defer(deferral, step),
            Reading::AgainLater(why) => return self.running.back_off(Task::Turn, &why, step.now),
            Reading::Over(findings) => findings,
        };
        self.running.reset_backoff(Task::Turn);
        if let Stage::Reviewing(head) = self.work.stage.clone() {
            self.work.stage = Stage::Publishing { head, findings };
        }
    }

    fn defer(&mut self, deferral: Deferral, step: &mut Step) {
        if let Some((from, to)) = self.work.session.fall_back(&deferral, step) {
            return self.comment(messages::fallback_post(from, to), step);
        }
        self.running.defer(Task::Turn, deferral.until, step.now);
        if deferral.tell && self.running.failures_of(Task::Turn) == 1 {
            self.comment(messages::outage_post(&deferral.shortage), step);
        }
    }

    fn comment(&mut self, post: Post, step: &mut Step) {
        let call = PostComment {
            attempt: self.attempt(),
            on: self.pr.number,
            post,
            announces: None,
            wants_answer: false,
        };
        self.running.start(Task::Tell, call, "Say why the review waits", step.on_conductor(), step);
    }
}

impl Work {
    fn ask_again(&mut self) {
        self.again = true;
        (self.granted_at_usd, self.ceiling_usd) = (self.session.cost_usd, None);
    }
}
