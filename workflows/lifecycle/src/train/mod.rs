//! The machine that orders the merges into one base, so that each leaves a tree that CI has passed.
//!
//! PRs that are behind the base ride in a round. The round combines them, has CI run on that in a trial, and then gives
//! each its ticket in turn. `seats.rs` has the riders, `round.rs` one round, and `plan.rs` what is done next.

mod plan;
mod round;
mod seats;
#[cfg(test)]
mod tests;

use jiff::{SignedDuration, Timestamp};
use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use self::{
    round::{Progress, Round},
    seats::Seats,
};
use crate::{
    calls::{Combined, Message, Ride, Ticket, TrainSeen},
    contract::{Failure, Input, Launch, Machine, Start, View},
    machine::{
        self, Lifecycle, Step,
        freshness::Freshness,
        running::{Escalation, Running},
    },
    messages,
    names::{Repo, Sha, train_id},
    settings::Settings,
    watch::Watch,
};

/// A read may show an earlier tip for this long.
const STALE_FOR: SignedDuration = SignedDuration::from_secs(30);
/// Once trials have proved not to work in a repo, they are not tried again for this long.
const PAUSE_OF_TRIALS: SignedDuration = SignedDuration::from_hours(24);
/// Going one at a time can cost the riders their approvals, so a round outlasts a short outage.
const MAX_FAILED_LOOKS: u32 = 10;

pub fn launch(repo: &Repo, base: &str) -> Launch {
    let start = Start { state: json!({ "repo": repo, "base": base }), inputs: Vec::new() };
    Launch { machine: Machine::Train, id: train_id(repo, base), start }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Train {
    repo: Repo,
    base: String,
    #[serde(default)]
    work: Work,
    #[serde(default)]
    running: Running<Task>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    seats: Seats,
    round: Option<Round>,
    freshness: Freshness,
    seen: Option<TrainSeen>,
    /// The short ids of the tips that the base has left lately, and when.
    former_tips: Vec<(String, Timestamp)>,
    /// The trials whose branch may exist and is no longer needed, each with what is to be said on its PR.
    to_close: Vec<(u64, Option<String>)>,
    last_number: u64,
    /// Rounds in a row that someone else's push has ended, and that have landed nothing.
    restarts: u32,
    barren_rounds: u32,
    no_trials_until: Option<Timestamp>,
    is_cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Observe,
    Combine,
    Open,
    Close,
    Wake,
}

impl Lifecycle for Train {
    const MACHINE: Machine = Machine::Train;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { payload, .. } => {
                if let Ok(Ok(Message::Ride(ride))) = payload.as_ref().map(Message::deserialize) {
                    self.absorb_ride(ride, step);
                }
                self.work.freshness.request();
            }
            Input::Finished { id, result } => match (self.running.take(id), result) {
                (Some(task), Ok(output)) => self.absorb_result(task, output, step)?,
                (Some(task), Err(failure)) => self.absorb_failure(task, &failure, step),
                (None, _) => {}
            },
            Input::CancelRequested => self.work.is_cancelled = true,
            Input::HistoryFull => {}
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        self.plan(step);
    }

    fn view(&self, _: &Settings) -> View {
        let round = self.work.round.as_ref();
        let details = messages::train_report(
            &self.base,
            &self.work.seats.all,
            &round.map(Round::prs).unwrap_or_default(),
        );
        let status = Status {
            phase: Phase::Working.into(),
            item: train_id(&self.repo, &self.base),
            notes: self.running.trouble().map(messages::trouble).into_iter().collect(),
            ..Status::default()
        };
        let mut watches: Vec<_> =
            round.iter().flat_map(|it| it.tested_commits()).map(|it| Watch::Sha(it.0)).collect();
        watches.extend((!watches.is_empty()).then_some(Watch::UnsettledChecks));
        watches.extend(self.work.seats.first().map(|_| Watch::Branch(self.base.clone())));
        let mut view = machine::view(&status, details, &self.repo, &watches);
        view.status["seats"] = json!(self.work.seats.all);
        view
    }
}

impl Train {
    fn absorb_ride(&mut self, ride: Ride, step: &Step) {
        match ride {
            Ride::Board(rider) => self.work.seats.board(rider, step.now),
            Ride::Leave { issue, was_merged } => {
                self.work.seats.leave(issue);
                if let Some(round) = self.work.round.as_mut().filter(|_| was_merged) {
                    round.note_merge(issue);
                }
            }
        }
    }

    fn absorb_result(&mut self, task: Task, output: Value, step: &mut Step) -> serde_json::Result<()> {
        self.running.reset_backoff(task);
        match task {
            Task::Observe => self.absorb_look(from_value(output)?, step),
            Task::Combine => match from_value::<Result<Combined, String>>(output)? {
                Ok(combined) => self.absorb_combination(combined, step),
                Err(why) => self.go_without_trials(&why, true, step),
            },
            Task::Open => match from_value::<Result<Sha, String>>(output)? {
                Ok(commit) => {
                    self.work.round.iter_mut().for_each(|round| round.note_trial(commit.clone(), step.now));
                    // A check that ended before the train watched this commit has woken nobody.
                    self.work.freshness.request();
                }
                Err(why) => self.go_without_trials(&why, true, step),
            },
            Task::Close => drop(self.work.to_close.remove(0)),
            Task::Wake => {}
        }
        Ok(())
    }

    /// Riders also look by themselves, so a wake-up is not repeated.
    fn absorb_failure(&mut self, task: Task, failure: &Failure, step: &mut Step) {
        self.work.freshness.request();
        // No deadline of a trial passes on what was seen before an outage.
        if task == Task::Observe {
            self.work.freshness.discard();
        }
        match (task, self.running.fail(task, failure, step.now)) {
            (Task::Combine | Task::Open, Escalation::Tell(why)) => {
                self.running.reset_backoff(task);
                self.go_without_trials(&why, false, step);
            }
            (Task::Close, Escalation::GiveUp(_)) => {
                self.running.reset_backoff(task);
                self.work.to_close.remove(0);
            }
            // A train that cannot read its base must not keep anyone waiting.
            (Task::Observe, _)
                if self.running.failures_of(task) >= MAX_FAILED_LOOKS
                    && self.work.seats.first().is_some() =>
            {
                let has_begun =
                    self.work.round.as_ref().is_some_and(|it| matches!(it.progress, Progress::Landing(1..)));
                if has_begun {
                    self.stop(Some(messages::BASE_IS_UNREADABLE), step);
                }
                self.go_without_trials(messages::BASE_IS_UNREADABLE, false, step)
            }
            _ => {}
        }
    }

    fn absorb_look(&mut self, seen: TrainSeen, step: &Step) {
        let work = &mut self.work;
        work.freshness.finish(step.now);
        work.former_tips.retain(|(_, left)| step.now.duration_since(*left) < STALE_FOR);
        if work.former_tips.iter().any(|(tip, _)| tip == seen.tip.short()) {
            return work.freshness.discard();
        }
        if let Some(before) = work.seen.replace(seen.clone()).filter(|before| before.tip != seen.tip) {
            work.former_tips.push((before.tip.short().into(), step.now));
        }
        if let Some(round) = &mut work.round {
            round.note_verdicts(&seen.verdicts);
        }
    }

    fn absorb_combination(&mut self, combined: Combined, step: &Step) {
        let Some(round) = self.work.round.as_mut().filter(|it| it.progress == Progress::Combining) else {
            return;
        };
        let left_out = round.note_combination(combined);
        // One that conflicts with another rider stays seated, and meets that conflict alone once the other has landed.
        if round.members.is_empty() {
            left_out.into_iter().for_each(|issue| self.work.seats.give(issue, Ticket::Alone, step.now));
            self.end_round(None);
        }
    }

    /// Each rider is then updated and tested by itself.
    fn go_without_trials(&mut self, why: &str, is_lasting: bool, step: &mut Step) {
        let note = messages::one_at_a_time(why);
        step.news.push(note.clone());
        if is_lasting {
            self.work.no_trials_until = Some(step.now + PAUSE_OF_TRIALS);
        }
        self.end_round(Some(note));
        self.work.seats.send_all_alone(step.now);
    }

    fn end_round(&mut self, note: Option<String>) {
        if let Some(round) = self.work.round.take() {
            self.work.to_close.extend(
                round.trial_numbers().map(|number| (number, note.clone().filter(|_| number == round.number))),
            );
        }
        self.work.seats.take_tickets_back();
    }
}
