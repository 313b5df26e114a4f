//! What follows when a call fails. Each is tried again, a person is told if it keeps failing, and at last it is given up.

use crate::{
    contract::Failure,
    machine::{Step, running::Escalation},
    messages,
    reasons::{Block, Notification, ShortCall},
};

use super::{
    outbox::Destination,
    state::{Issue, Task},
};

/// How often an ending item tries to close its gate and to take its last look. With the back-off, about an hour.
pub(super) const LAST_TRIES: u32 = 16;

/// The calls that the item cannot go on without, as people know them.
const NEEDED: [(Task, ShortCall); 19] = [
    (Task::Push, ShortCall::Push),
    (Task::Propose, ShortCall::Propose),
    (Task::Draft, ShortCall::Propose),
    (Task::Update, ShortCall::Update),
    (Task::Restack, ShortCall::Update),
    (Task::Retarget, ShortCall::Propose),
    (Task::RecordStack, ShortCall::Propose),
    (Task::Merge, ShortCall::Merge),
    (Task::File, ShortCall::File),
    (Task::FileStep, ShortCall::File),
    (Task::StartChildren, ShortCall::StartChildren),
    (Task::OpenGate, ShortCall::SetStatus),
    (Task::CloseGate, ShortCall::SetStatus),
    (Task::WithdrawReview, ShortCall::SetStatus),
    (Task::Reopen, ShortCall::EditIssue),
    (Task::WakeReviewer, ShortCall::Signal),
    (Task::AskReviewer, ShortCall::Signal),
    (Task::Permits, ShortCall::Signal),
    (Task::Ride, ShortCall::Signal),
];

fn needed(task: Task) -> Option<ShortCall> {
    NEEDED.iter().find(|(it, _)| *it == task).map(|(_, call)| *call)
}

impl Issue {
    pub(super) fn absorb_failure(&mut self, task: Task, failure: Failure, step: &mut Step) {
        // A repo that can no longer be reached must not keep a cancelled item from ending.
        let is_last_try = self.work.ending.is_some() && self.running.failures_of(task) >= LAST_TRIES;
        match task {
            Task::Turn => return self.absorb_turn(Err(failure), step),
            Task::HandOver | Task::Acknowledge | Task::Clear => return,
            Task::Adopt => return self.absorb_adoption(Err(messages::failure(&failure)), step),
            Task::Push if failure == Failure::Unclaimed => return self.work.session.lose_worker(),
            Task::Observe if is_last_try => self.work.freshness.finish(step.now),
            Task::CloseGate if is_last_try => self.absorb_gate_closing(step),
            Task::Claim | Task::Observe => self.work.freshness.request(),
            Task::Rerun => self.doubt_rerun(),
            Task::Update | Task::Restack => self.change_pr(|pr| pr.at_head.is_updating = false),
            _ => {}
        }
        self.running.is_offline |= task.shows_an_outage() && failure != Failure::Cancelled;
        // The look shows whether GitHub is down, or only this call fails.
        if failure != Failure::Cancelled && !self.has_ended() && !task.shows_an_outage() {
            self.work.freshness.request();
        }
        match self.running.fail(task, &failure, step.now) {
            Escalation::GiveUp(why) => return self.give_up(task, why),
            Escalation::Tell(why) => self.tell_of_failure(task, why, step),
            Escalation::None => {}
        }

        self.work.written.doubt(task);
    }

    /// A look that heard people and could not judge is never given up, because it is how they are heard.
    pub(super) fn absorb_unjudged_look(&mut self, why: String, step: &mut Step) {
        self.work.freshness.request();
        if let Escalation::Tell(why) = self.running.fail(Task::Observe, &Failure::Error(why), step.now) {
            self.tell(Notification::Failing(ShortCall::Read, why), step);
        }
    }

    fn tell_of_failure(&mut self, task: Task, why: String, step: &mut Step) {
        let call = match task {
            Task::Comment => {
                self.running.reset_backoff(task);
                self.work.outbox.set_first_comment_aside().then_some(ShortCall::Comment)
            }
            Task::LateComment => {
                let mut late = self.work.outbox.waiting(Destination::GitHubLater);
                late.any(|it| !it.notice.is_about_a_failing_comment()).then_some(ShortCall::Comment)
            }
            Task::Close => Some(ShortCall::EditIssue),
            _ => needed(task),
        };
        if let Some(call) = call {
            self.tell(Notification::Failing(call, why), step);
        }
    }

    /// A needed call blocks the item. Any other write is skipped, and its next version is tried afresh.
    fn give_up(&mut self, task: Task, why: String) {
        if needed(task).is_some() && self.work.ending.is_none() {
            self.work.written.doubt(task);
            return self.running.stop(task, why);
        }
        self.running.reset_backoff(task);
        match task {
            Task::LateComment => {
                self.work.outbox.drop_first(Destination::GitHubLater);
                self.work.written.doubt(task);
            }
            Task::Chat => self.work.outbox.abandon(Destination::Chat),
            Task::ConductorChat => self.work.outbox.abandon(Destination::Conductor),
            _ => {}
        }
    }

    pub(super) fn failed_call(&self) -> Option<Block> {
        let (task, why) = self.running.stopped()?;
        Some(Block::CallFailed(needed(task)?, why.to_owned()))
    }

    pub(super) fn has_a_failing_call(&self) -> bool {
        let mut tasks = NEEDED.iter().map(|(task, _)| *task).chain([Task::Observe]);
        self.work.ending.is_none() && tasks.any(|task| self.running.keeps_failing(task))
    }
}
