//! The end of an attempt: waiting for its calls and its last writes, and then finishing the workflow.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Issue, Task, outbox::Destination};
use crate::{
    calls::Withdrawal,
    machine::Step,
    reasons::{Ending, Notification},
};

/// How long GitHub may be away before an ended item gives up on telling it.
const TIMEOUT: SignedDuration = SignedDuration::from_hours(24);
/// The chat and refused comments are given up on sooner, because labelling the issue again waits for the wind-up.
const MAX_MESSAGE_FAILURES: u32 = 3;
/// These may yet find that the PR was merged, overwrite the last status, or start the reviewer again.
const MUST_FINISH_FIRST: [Task; 15] = [
    Task::Turn,
    Task::Push,
    Task::Propose,
    Task::Adopt,
    Task::Retarget,
    Task::Observe,
    Task::OpenGate,
    Task::CloseGate,
    Task::Status,
    Task::WakeReviewer,
    Task::AskReviewer,
    Task::File,
    Task::FileStep,
    Task::StartChildren,
    Task::Reopen,
];

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct WindUp {
    since: Option<Timestamp>,
    expects_a_labelling: bool,
}

impl WindUp {
    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    pub fn has_timed_out(&self, now: Timestamp) -> bool {
        self.since.is_some_and(|since| now >= since + TIMEOUT)
    }
}

impl Issue {
    pub(super) fn wind_up(&mut self, step: &mut Step) {
        let Some(ending) = self.work.ending.clone() else { return };
        self.work.wait = None;
        self.cancel_work_on_the_branch(step);
        if self.running.has_any(&MUST_FINISH_FIRST) {
            return;
        }
        if !self.work.wind_up.has_begun() {
            self.work.wind_up.since = Some(step.now);
            self.running.reset_backoffs();
            self.tell(Notification::Ended(ending.clone()), step);
        }
        let has_timed_out = self.work.wind_up.since.is_some_and(|since| step.reached(since + TIMEOUT));
        for (task, destination) in
            [(Task::Chat, Destination::Chat), (Task::ConductorChat, Destination::Conductor)]
        {
            if self.running.failures_of(task) >= MAX_MESSAGE_FAILURES {
                self.work.outbox.abandon(destination);
            }
        }

        if self.has_written_once(Task::Record)
            && self.running.failures_of(Task::LateComment) >= MAX_MESSAGE_FAILURES
        {
            self.work.outbox.abandon(Destination::GitHubLater);
        }
        self.update_wanted_permits();
        if !self.running.is_idle() || self.desired(step).iter().any(|write| self.work.written.owes(write)) {
            return;
        }
        // News of a new labelling went to this workflow, so it is this workflow that must look for one.
        if ending == Ending::Withdrawn(Withdrawal::Relabelled) && !self.work.wind_up.expects_a_labelling {
            self.work.wind_up.expects_a_labelling = true;
            self.work.freshness.request();
            self.expect_news(step);
        }
        step.finished = ending.is_done() || has_timed_out || self.rules_out_a_labelling(step);
    }
}
