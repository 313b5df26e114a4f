//! What the train does next.

use std::hash::Hash;

use jiff::SignedDuration;
use rig_proto::{Signal, SignalPayload};

use super::{
    Task, Train,
    round::{MAX_MEMBERS, Member, Progress, Round},
};
use crate::{
    calls::{
        CloseTrial, CombineRiders, ObserveTrain, OpenTrial, Target, Ticket, TrainSeen, TrialVerdict, Wake,
    },
    machine::{
        Step,
        freshness::{Pace, RARELY},
    },
    messages,
    watch::Watch,
};

/// A round begins once nobody has boarded for this long, or its first rider has waited for six times that.
const WAIT_FOR_COMPANY: SignedDuration = SignedDuration::from_secs(5);
/// After so many new rounds or updates for pushes by others, the last green result lands, or a busy repo would starve.
const MAX_RESTARTS: u32 = 2;
const MAX_BARREN_ROUNDS: u32 = 2;

impl Train {
    pub(super) fn plan(&mut self, step: &mut Step) {
        self.work.seats.drop_the_silent(step);
        // After a rename, the repo has a new workflow under its new name.
        let is_over = self.work.is_cancelled || !step.settings.repos.contains(&self.repo);
        // A call that makes a branch is answered before its round can end.
        if !self.running.has_any(&[Task::Combine, Task::Open]) {
            if is_over {
                self.end_round(None);
                self.work.seats.clear();
            }
            while self.decide(step) {}
            self.build(step);
        }
        self.look(step);
        self.tidy_up(step);
        step.finished = is_over && self.running.is_idle() && self.work.to_close.is_empty();
    }

    fn question(&self) -> impl Hash + use<> {
        let round = self
            .work
            .round
            .as_ref()
            .map(|it| (it.number, it.members.iter().filter(|it| it.was_merged).count()));
        (round, self.work.seats.first().filter(|_| round.is_none()).map(|it| it.rider.head.clone()))
    }

    /// Returns true if it has moved on, and there may be more to decide.
    fn decide(&mut self, step: &mut Step) -> bool {
        let Some(seen) = self.work.seen.clone().filter(|_| self.work.freshness.is_fresh(self.question()))
        else {
            return false;
        };
        let Some(round) = &self.work.round else {
            self.begin(&seen, step);
            return false;
        };
        let landed = if let Progress::Landing(count) = round.progress { count } else { 0 };
        let is_landing = matches!(round.progress, Progress::Landing(_));
        let has_left = |it: &Member| {
            !(is_landing && it.was_merged)
                && self.work.seats.of(it.issue).is_none_or(|seat| seat.rider.head != it.head)
        };
        let someone_has_left = round.members[landed..].iter().any(has_left);
        let (progress, has_moved) = (round.progress, seen.tip != round.tip);
        if is_landing && self.follow_the_base(landed, &seen, step) {
            return true;
        }
        match progress {
            _ if someone_has_left => self.stop((landed > 0).then_some(messages::RIDER_LEFT), step),
            Progress::Landing(_) => return false,
            _ if has_moved && self.work.restarts < MAX_RESTARTS => {
                self.work.restarts += 1;
                self.end_round(None);
            }
            _ if has_moved => self
                .work
                .round
                .iter_mut()
                .for_each(|round| (round.tip, round.is_outrun) = (seen.tip.clone(), true)),
            Progress::Combining => return false,
            Progress::Testing => return self.judge_the_trials(step),
            Progress::Confirming => return self.confirm(step),
        }
        true
    }

    fn begin(&mut self, seen: &TrainSeen, step: &mut Step) {
        let (work, now) = (&mut self.work, step.now);
        let Some(first) = work.seats.first().map(|it| it.rider.clone()) else {
            (work.restarts, work.barren_rounds) = (0, 0);
            return;
        };
        let goes_without_trials =
            work.no_trials_until.is_some_and(|until| now < until) || work.barren_rounds >= MAX_BARREN_ROUNDS;
        let is_up_to_date = seen.up_to_date.as_ref() == Some(&first.head);
        if goes_without_trials && first.updates <= MAX_RESTARTS {
            work.barren_rounds = 0;
            return work.seats.send_all_alone(now);
        }
        if is_up_to_date || goes_without_trials {
            // Its own CI was the trial.
            let mut round = Round::new(work.take_number(0, step), seen.tip.clone(), [first].iter());
            (round.progress, round.is_outrun) = (Progress::Landing(0), !is_up_to_date);
            work.seats.give(
                round.members[0].issue,
                Ticket::Merge { onto: seen.tip.clone(), is_untested: round.is_outrun },
                now,
            );
            work.round = Some(round);
            return;
        }
        let (pause, times) =
            (WAIT_FOR_COMPANY.min(step.settings.timing.settle), work.seats.riding().map(|it| it.since));
        let (count, oldest, newest) =
            times.fold((0, now, jiff::Timestamp::MIN), |(n, min, max), it| (n + 1, min.min(it), max.max(it)));
        if count < MAX_MEMBERS && !step.reached((newest + pause).min(oldest + pause * 6)) {
            return;
        }
        if count == 1 && first.may_update && first.updates == 0 {
            return work.seats.give(first.issue, Ticket::Alone, now);
        }
        let number = work.take_number(MAX_MEMBERS as u64, step);
        work.round = Some(Round::new(number, seen.tip.clone(), work.seats.riding().map(|it| &it.rider)));
    }

    fn judge_the_trials(&mut self, step: &mut Step) -> bool {
        let Some(round) = &mut self.work.round else { return false };
        let Some(size) = round.green_size() else { return self.give_up_on_a_silent_trial(step) };
        round.suspect = round.members.get(size).map(|it| it.issue);
        round.members.truncate(size);
        round.progress = Progress::Confirming;
        if size == 0 {
            self.work.barren_rounds += 1;
            self.finish(step);
        }
        true
    }

    fn give_up_on_a_silent_trial(&mut self, step: &mut Step) -> bool {
        let deadlines = &step.settings.deadlines;
        let mut trials = self.work.round.iter().flat_map(|it| &it.trials);
        let fault = trials.find_map(|trial| match (trial.verdict, trial.opened.as_ref()?.1) {
            (TrialVerdict::Skipped, _) => Some((messages::TRIAL_SKIPS_A_CHECK, true)),
            (TrialVerdict::Incomplete, at) if step.reached(at + deadlines.checks_appear) => {
                Some((messages::TRIAL_LACKS_A_CHECK, true))
            }
            (TrialVerdict::Running, at) if step.reached(at + deadlines.checks_finish) => {
                Some((messages::TRIAL_NEVER_ENDS, false))
            }
            _ => None,
        });
        fault.map(|(why, is_lasting)| self.go_without_trials(why, is_lasting, step)).is_some()
    }

    fn confirm(&mut self, step: &Step) -> bool {
        let (Some(round), seats) = (&mut self.work.round, &mut self.work.seats) else { return false };
        round.members.iter().for_each(|it| seats.give(it.issue, Ticket::Confirm(round.number), step.now));
        let all_have = round
            .members
            .iter()
            .all(|it| seats.of(it.issue).is_some_and(|seat| seat.rider.confirms == Some(round.number)));
        if all_have {
            round.progress = Progress::Landing(0);
        }
        all_have
    }

    /// Gives the next member its ticket, and returns true once the base shows that it has landed, or something else has.
    fn follow_the_base(&mut self, landed: usize, seen: &TrainSeen, step: &mut Step) -> bool {
        let Some(round) = &mut self.work.round else { return false };
        let Some(next) = round.members.get(landed) else {
            (self.work.restarts, self.work.barren_rounds) = (0, 0);
            self.finish(step);
            return true;
        };
        // No tree is as tested in a round that was outrun, so there only the member's word shows its merge.
        let has_said_so = round.is_outrun && next.was_merged;
        if seen.tip == round.tip && !has_said_so {
            let ticket = Ticket::Merge { onto: round.tip.clone(), is_untested: round.is_outrun };
            self.work.seats.give(next.issue, ticket, step.now);
            return false;
        }
        let is_as_tested = next.result.as_ref().is_some_and(|(_, tree)| *tree == seen.tree);
        if is_as_tested || has_said_so {
            self.work.seats.leave(next.issue);
            round.progress = Progress::Landing(landed + 1);
        } else if round.trials.is_empty() {
            // It went onto the tip that it contained, or else it is behind now and rides in the next round.
            self.work.round = None;
            self.work.seats.take_tickets_back();
            return true;
        } else if !round.is_outrun {
            self.work.restarts += 1;
            let has_begun = landed > 0 || next.was_merged;
            self.stop(has_begun.then_some(messages::TREE_DIFFERS), step);
            return true;
        }
        round.tip = seen.tip.clone();
        true
    }

    /// The suspect is tested by itself, on what has landed.
    fn finish(&mut self, step: &Step) {
        let suspect = self.work.round.as_ref().and_then(|it| it.suspect);
        self.end_round(None);
        suspect.into_iter().for_each(|issue| self.work.seats.give(issue, Ticket::Alone, step.now));
    }

    /// `why` is given if only a part of what was tested has landed.
    pub(super) fn stop(&mut self, why: Option<&str>, step: &mut Step) {
        let note = why.map(messages::train_stopped);
        step.news.extend(note.clone());
        self.end_round(note);
    }

    fn build(&mut self, step: &mut Step) {
        let (Some(round), repo) = (&self.work.round, self.repo.clone()) else { return };
        let unopened = round.trials.iter().zip(round.number..).find(|(trial, _)| trial.opened.is_none());
        if round.progress == Progress::Combining && self.running.may_start(Task::Combine, step) {
            let call =
                CombineRiders { repo, number: round.number, tip: round.tip.clone(), heads: round.heads() };
            self.running.start(
                Task::Combine,
                call,
                format!("Combine {}", messages::pr_list(&round.prs())),
                step.on_conductor(),
                step,
            );
        } else if let Some((trial, number)) = unopened.filter(|_| round.progress == Progress::Testing)
            && let Some((commit, _)) = round.members[trial.size - 1].result.clone()
            && self.running.may_start(Task::Open, step)
        {
            let prs = round.prs()[..trial.size].to_vec();
            let summary = format!("Test {} together", messages::pr_list(&prs));
            if number == round.number {
                step.news.push(messages::trial_began(&prs, &self.base));
            }
            self.running.start(
                Task::Open,
                OpenTrial { repo, base: self.base.clone(), number, commit, prs },
                summary,
                step.on_conductor(),
                step,
            );
        }
    }

    fn look(&mut self, step: &mut Step) {
        let (round, first) = (self.work.round.as_ref(), self.work.seats.first());
        let is_fresh = self.work.freshness.is_fresh(self.question());
        let pace = match round.map(|it| it.progress) {
            // An empty train wakes only to see whether its repo is still served.
            None if first.is_none() => {
                step.reached(step.now + RARELY);
                return;
            }
            Some(Progress::Landing(_)) => Pace::GrowingFrom(SignedDuration::from_secs(1)),
            _ if !is_fresh => Pace::GrowingFrom(SignedDuration::from_secs(1)),
            _ => Pace::OnceThenEvery(step.settings.timing.poll, step.settings.timing.poll * 4),
        };
        let call = ObserveTrain {
            repo: self.repo.clone(),
            base: self.base.clone(),
            first: first.filter(|_| round.is_none()).map(|it| it.rider.head.clone()),
            heads: round.map(Round::heads).unwrap_or_default(),
            trials: round.map(Round::tested_commits).unwrap_or_default(),
        };
        let (question, freshness) = (self.question(), &mut self.work.freshness);
        if self.running.may_start(Task::Observe, step)
            && (freshness.has_a_new(&question) || freshness.is_due(pace, step))
        {
            freshness.begin(question);
            self.running.start(
                Task::Observe,
                call,
                "Read the base and the trials",
                step.on_conductor(),
                step,
            );
        }
    }

    fn tidy_up(&mut self, step: &mut Step) {
        if !self.work.seats.to_wake.is_empty() && self.running.may_start(Task::Wake, step) {
            let keys =
                self.work.seats.to_wake.drain(..).map(|issue| Watch::Issue(issue).key(&self.repo)).collect();
            let call = Wake {
                target: Target::Watchers(keys),
                signal: Signal::Refresh,
                payload: SignalPayload::from_intake("train"),
            };
            self.running.start(Task::Wake, call, "Tell the riders", step.on_conductor(), step);
        }
        if let Some((number, note)) = self.work.to_close.first().cloned()
            && self.running.may_start(Task::Close, step)
        {
            let call = CloseTrial { repo: self.repo.clone(), number, note };
            self.running.start(Task::Close, call, format!("Close trial {number}"), step.on_conductor(), step);
        }
    }
}

impl super::Work {
    /// Numbers follow the clock, so that a new workflow does not use an earlier one's. `spare` more are set aside.
    fn take_number(&mut self, spare: u64, step: &Step) -> u64 {
        let number =
            (self.last_number + 1).max(step.now.as_millisecond().unsigned_abs() / 10 % 10_000_000_000);
        self.last_number = number + spare;
        number
    }
}
