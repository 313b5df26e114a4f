//! People, who first interfere at random and at last do what rig asks of them.

use rig_lifecycle::{
    command::Command,
    contract::Input,
    gate::{PrEnd, ReviewVerdict, Stance},
    reference::Reference,
    watch::Watch,
};
use rig_proto::Signal;
use serde_json::json;

use crate::{
    driver::Workflow,
    forge::{Comment, OUTSIDER, Review, WRITERS, item, sha},
    world::{Event, World},
};

impl World {
    pub fn label(&mut self, number: u64) {
        self.note(|| format!("a writer labels #{number}"));
        let id = self.edit().next_id();
        let issue = self.edit().issue(number);
        (issue.labelling, issue.is_labelled) = (id, true);
        self.announce_label(number);
    }

    pub fn meddle(&mut self) {
        let open = self.forge.open_prs();
        if !open.is_empty() && self.dice.percent(60) {
            let pr = self.dice.pick(&open);
            return self.meddle_with_pr(pr);
        }
        let number = 1 + self.dice.below(self.scenario.issues);
        let by = self.dice.pick(&[WRITERS[0], WRITERS[0], WRITERS[1], OUTSIDER]);
        match self.dice.below(27) {
            24..=26 => {
                let until = self.dice.pick(&["3m", "10m", "#1 closed", "#2 closed", "some day"]);
                self.comment(number, by, Some(Command::Park(until.into())));
            }
            0..=4 => self.comment(number, by, None),
            5..=6 => self.comment(number, by, Some(Command::Pause)),
            7..=9 => self.comment(number, by, Some(Command::Resume)),
            10 => self.comment(number, by, Some(Command::Cancel)),
            11 => {
                self.note(|| format!("a writer unlabels #{number}"));
                self.edit().issue(number).is_labelled = false;
                self.announce(Watch::Issue(number));
            }
            12..=13 => self.label(number),
            14 => {
                self.note(|| format!("a writer closes #{number}"));
                self.edit().issue(number).is_not_planned |=
                    !self.forge.issues[&number].is_closed && self.dice.percent(50);
                self.close_issue_now(number);
            }
            15..=16 => self.signal_by_hand(number),
            17 => self.deliver(&item(number).to_string(), Input::HistoryFull),
            change => {
                self.note(|| format!("the base moves (red: {}, conflict: {})", change < 20, change == 20));
                self.move_base(change < 20);
                if change == 20 {
                    self.edit().conflicting_base = self.forge.base;
                }
            }
        }
    }

    fn meddle_with_pr(&mut self, pr: u64) {
        let (issue, by) = (self.forge.prs[&pr].issue, self.dice.pick(&[WRITERS[0], WRITERS[1], OUTSIDER]));
        match self.dice.below(20) {
            0..=2 => self.push_as_person(pr, false),
            3 => self.push_as_person(pr, true),
            4..=6 => self.review(pr, by, Stance::Approves),
            7..=8 => self.review(pr, by, Stance::Objects),
            9 => self.review(pr, by, Stance::Dismissed),
            10..=11 => self.comment(issue, by, Some(Command::Approve(None))),
            12..=16 => {
                let commands = [
                    Command::Review,
                    Command::Rerun,
                    Command::OverrideReview,
                    Command::Autofix(false),
                    Command::Allow(vec!["example.com".into()]),
                ];
                let command = self.dice.pick(&commands);
                self.comment(issue, by, Some(command));
            }
            17 => self.set_hold_label(pr, !self.forge.prs[&pr].has_hold_label),
            18 => self.end_pr(pr, PrEnd::Closed),
            _ => self.end_pr(pr, PrEnd::Merged),
        }
    }

    /// The operator's signals have an id, and may come twice.
    fn signal_by_hand(&mut self, number: u64) {
        let name = self.dice.pick(&[Signal::Pause, Signal::Resume, Signal::Cancel]);
        self.ledger.resumes_by_hand += usize::from(name == Signal::Resume);
        let input = Input::Signal { name, payload: Ok(json!({ "id": self.next_serial().to_string() })) };
        self.within(30, Event::Deliver(item(number).to_string(), input.clone()));
        self.deliver(&item(number).to_string(), input);
    }

    fn comment(&mut self, number: u64, by: &'static str, command: Option<Command>) {
        let (id, head) = (self.edit().next_id(), self.store.announced.get(&number).copied());
        self.note(|| format!("the {by} writes comment {id} on #{number}: {command:?}"));
        let at = self.now;
        self.edit().issue(number).comments.push(Comment { at, id, by, command, head });
        self.announce(Watch::Issue(number));
    }

    fn review(&mut self, pr: u64, by: &'static str, stance: Stance) {
        let (id, head) = (self.edit().next_id(), self.forge.prs[&pr].head);
        self.note(|| format!("the {by} reviews #{pr} at {}: {stance:?}", sha(head).short()));
        self.edit().pr(pr).reviews.push(Review { id, by, head, stance });
        self.announce(Watch::Pr(pr));
        if stance == Stance::Objects {
            self.comment(self.forge.prs[&pr].issue, by, None);
        }
    }

    /// Some maintainers answer while the disorder lasts, so that merges happen in it too.
    pub fn review_when_asked(&mut self, pr: u64) {
        if self.forge.prs[&pr].end.is_none() && self.bad_luck(100) {
            self.review(pr, WRITERS[0], Stance::Approves);
        }
    }

    fn push_as_person(&mut self, number: u64, with_force: bool) {
        let (branch, head) = (self.forge.prs[&number].branch.clone(), self.forge.prs[&number].head);
        let commit = self.edit().commit(if with_force { Vec::new() } else { vec![head] });
        self.edit().commits[commit].fails_ci = self.bad_luck(30);
        self.note(|| format!("a writer pushes {} to #{number} (force: {with_force})", sha(commit).short()));
        let kept = &mut self.edit().pr(number).peoples_commits;
        kept.retain(|_| !with_force);
        kept.push(commit);
        self.move_branch(&branch, commit);
    }

    fn set_hold_label(&mut self, pr: u64, is_on: bool) {
        self.note(|| format!("the hold label of #{pr} is on: {is_on}"));
        self.edit().pr(pr).has_hold_label = is_on;
        self.announce(Watch::Pr(pr));
    }

    /// People act on what the status and the PR show. They never merge, close or cancel to make an end.
    pub fn cooperate(&mut self) {
        let stands_behind_it =
            |it: &Workflow| it.state["work"]["landed"]["is_blamed"] == true && it.view.phase != "blocked";
        if self.forge.base_is_red()
            || (self.forge.smoke_is_broken && !self.workflows.values().any(stands_behind_it))
        {
            self.edit().smoke_is_broken = false;
            self.move_base(false);
        }
        for number in 1..=self.forge.issues.len() as u64 {
            let Some(workflow) = self.workflows.get(&item(number).to_string()) else {
                let is_awaited =
                    !self.watchers(&Watch::Other(Reference::own(number)).key(&item(number).repo)).is_empty();
                if is_awaited && !self.forge.issues[&number].is_closed {
                    self.label(number);
                }
                continue;
            };
            let is_parked_by_hand = workflow.state["work"]["hold"]["park"].is_object();
            let phase = workflow.view.phase.clone();
            let pr = self.forge.pr_of(self.forge.issues[&number].labelling);
            match phase.as_str() {
                "paused" | "blocked" => {
                    self.comment(number, WRITERS[0], Some(Command::Autofix(true)));
                    self.comment(number, WRITERS[0], Some(Command::Resume));
                }
                "parked" if is_parked_by_hand => self.comment(number, WRITERS[0], Some(Command::Resume)),
                "asking" => self.comment(number, WRITERS[0], None),
                "approval" => self.comment(number, WRITERS[0], Some(Command::Approve(None))),
                _ => {}
            }
            pr.into_iter().for_each(|pr| self.clear_the_way(pr, &phase));
        }
    }

    fn clear_the_way(&mut self, number: u64, phase: &str) {
        let pr = self.forge.prs[&number].clone();
        if pr.has_hold_label {
            self.set_hold_label(number, false);
        }
        for by in WRITERS {
            let objects =
                pr.reviews.iter().rfind(|it| it.by == by).is_some_and(|it| it.stance == Stance::Objects);
            if objects || (phase == "approval" && by == WRITERS[0]) {
                self.review(number, by, Stance::Approves);
            }
        }
        if phase == "blocked" {
            self.start_checks(pr.head);
            if pr.rig_reviews.last().is_some_and(|it| it.verdict == ReviewVerdict::Incomplete) {
                self.comment(pr.issue, WRITERS[0], Some(Command::Review));
            }
        }
    }
}
