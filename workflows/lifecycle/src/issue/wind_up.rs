//! What is left to do once an attempt has ended.

use jiff::{SignedDuration, Timestamp};
use rig_proto::{Signal, SignalPayload};
use serde::{Deserialize, Serialize};

use super::{Issue, Task, outbox::Destination};
use crate::{
    calls::{ClearSession, CloseIssue, Target, UpdateStatus, Wake, Withdrawal},
    machine::Step,
    names::Item,
    reasons::{Ending, Notification},
};

/// How long GitHub may be away before an ended item gives up on telling it.
const TIMEOUT: SignedDuration = SignedDuration::from_hours(24);
/// The chat gets less, since labelling the issue again waits for this.
const MAX_CHAT_FAILURES: u32 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct WindUp {
    since: Option<Timestamp>,
    done: Vec<Task>,
}

impl WindUp {
    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    pub fn note_done(&mut self, task: Task) {
        self.done.push(task);
    }
}

impl Issue {
    pub(super) fn wind_up(&mut self, step: &mut Step) {
        let Some(ending) = self.work.ending.clone() else { return };
        self.work.wait = None;
        // A look in flight may yet find that the PR was merged, and a late wake would start the reviewer again.
        let at_work = [
            Task::Turn,
            Task::Push,
            Task::Propose,
            Task::Adopt,
            Task::Observe,
            Task::Status,
            Task::WakeReviewer,
            Task::AskReviewer,
            Task::File,
            Task::StartChildren,
            Task::Reopen,
        ];
        self.running.cancel(Task::Turn, step);
        self.running.cancel(Task::Push, step);
        if at_work.into_iter().any(|task| self.running.has(task)) {
            return;
        }
        if self.work.wind_up.since.is_none() {
            self.work.wind_up.since = Some(step.now);
            self.running.reset_backoffs();
            self.tell(Notification::Ended(ending.clone()), step);
        }
        let out_of_patience = self.work.wind_up.since.is_some_and(|since| step.reached(since + TIMEOUT));
        if out_of_patience {
            self.work.outbox.abandon(Destination::GitHub);
        }
        for (task, destination) in
            [(Task::Chat, Destination::Chat), (Task::ConductorChat, Destination::Conductor)]
        {
            if self.running.failures_of(task) >= MAX_CHAT_FAILURES {
                self.work.outbox.abandon(destination);
            }
        }

        self.keep_draft(step);
        self.keep_permits(step);
        if !out_of_patience {
            self.keep_waiting_label(step);
        }

        let left = if out_of_patience { Vec::new() } else { self.last_tasks(&ending) };
        for task in left.iter().copied() {
            self.start_last_task(task, step);
        }
        let has_queued = !self.work.outbox.is_empty();
        let is_in_debt = (self.work.permits.has_news() || self.owes_the_label(false)) && !out_of_patience;
        if !left.is_empty() || has_queued || is_in_debt || !self.running.is_idle() {
            return;
        }
        // News of a new labelling went to this workflow, so it is this workflow that must look for one.
        if ending == Ending::Withdrawn(Withdrawal::Relabelled) && !self.is_done(Task::Claim) {
            self.work.wind_up.note_done(Task::Claim);
            self.work.look.request();
            self.expect_news(step);
        }
        step.finished = ending.is_done() || out_of_patience || self.rules_out_a_labelling(step);
    }

    fn is_done(&self, task: Task) -> bool {
        self.work.wind_up.done.contains(&task)
    }

    fn last_tasks(&self, ending: &Ending) -> Vec<Task> {
        let applies = [
            (Task::Record, true),
            (Task::Close, ending.is_done()),
            (Task::Announce, self.is_done(Task::Record) && (self.is_done(Task::Close) || !ending.is_done())),
            (Task::DismissReviewer, self.last_pr().is_some()),
            // Files are deleted only on a recorded ending.
            (Task::Clear, self.work.session.worker.is_some() && self.is_done(Task::Record)),
        ];
        applies
            .into_iter()
            .filter(|(task, applies)| *applies && !self.is_done(*task))
            .map(|(task, _)| task)
            .collect()
    }

    pub(super) fn end_review(&mut self, task: Task, pr: u64, step: &mut Step) {
        let target = Target::IfRunning(Item::new(&self.item.repo, pr).review_id());
        let call = Wake { target, signal: Signal::Cancel, payload: SignalPayload::default() };
        self.running.start(task, call, "End the review", step.on_conductor(), step);
    }

    fn last_pr(&self) -> Option<u64> {
        self.work.pr.as_ref().map(|pr| pr.number).or(self.work.former_pr)
    }

    fn start_last_task(&mut self, task: Task, step: &mut Step) {
        if !self.running.may_start(task, step) {
            return;
        }
        match (task, self.status_call(step), self.last_pr()) {
            (Task::Announce, ..) => {
                let parent = self.work.order.ancestry.as_ref().and_then(|it| it.numbers.first().copied());
                self.wake_relatives(task, parent, step);
            }
            (Task::Record, Some(call), _) => {
                let call = UpdateStatus { ended: Some(self.status(step.settings)), ..call };
                let summary = format!("Record the ending: {}", self.phase());
                self.running.start(task, call, summary, step.on_conductor(), step);
            }
            (Task::Close, ..) => {
                let call = CloseIssue { item: self.item.clone() };
                self.running.start(task, call, "Close the issue", step.on_conductor(), step);
            }
            (Task::DismissReviewer, _, Some(pr)) => self.end_review(task, pr, step),
            (Task::Clear, ..) => {
                let (call, route) =
                    (ClearSession { attempt: self.attempt() }, self.work.session.clearing_route(step));
                self.running.start(task, call, "Delete the session and its workspace", route, step);
            }
            _ => {}
        }
    }
}
