//! People, who first interfere at random and at last do what rig asks of them.

use rig_lifecycle::{
    calls::{Purpose, Request},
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
    forge::{Comment, CommitId, Issue, OUTSIDER, Pr, Review, WRITERS, item, sha},
    world::{Event, World},
};

impl World {
    /// Returns the id of the labelling.
    pub fn label(&mut self, number: u64, by: &'static str) -> u64 {
        self.note(|| format!("{by} labels #{number}"));
        let now = self.now;
        let id = self.edit().add_event(number, "labeled", by, now);
        let issue = self.edit().issue(number);
        (issue.labelling, issue.is_labelled) = (id, true);
        self.announce_label(number);
        id
    }

    /// A writer opens a PR, which may close an issue of its own, and comments `/rig adopt`.
    pub fn ask_to_adopt(&mut self) {
        let closes = self.dice.percent(50).then_some(self.forge.issues.len() as u64 + 1);
        let (number, now, branch) = (100 + self.forge.prs.len() as u64, self.now, "feature".to_owned());
        self.note(|| format!("a writer opens #{number}, which closes {closes:?}, and asks rig to adopt it"));
        let forge = self.edit();
        forge.issues.extend(closes.map(|it| (it, Issue::default())));
        let (head, comment) = (forge.commit(Vec::new()), forge.next_id());
        let pr = Pr {
            opened_by: Some((WRITERS[0], closes)),
            opening: (now, head),
            branch: branch.clone(),
            head,
            peoples_commits: vec![head],
            ..Pr::default()
        };
        forge.prs.insert(number, pr);
        self.move_branch(&branch, head);
        self.announce_request(&Request::Adoption { pr: item(number), comment });
    }

    /// The oldest open PR is the lowest of any stack.
    pub fn ask_for_a_change(&mut self) {
        if let Some(pr) = self.forge.open_prs().first() {
            self.comment(self.forge.prs[pr].issue, WRITERS[0], None);
        }
    }

    pub fn meddle(&mut self) {
        let open = self.forge.open_prs();
        if !open.is_empty() && self.dice.percent(60) {
            let pr = self.dice.pick(&open);
            return self.meddle_with_pr(pr);
        }
        let number = 1 + self.dice.below(self.scenario.issues);
        let by = self.dice.pick(&[WRITERS[0], WRITERS[0], WRITERS[1], OUTSIDER]);
        match self.dice.below(31) {
            30 => self.comment(number, by, Some(Command::Plan)),
            27..=28 => self.chat_among_themselves(number, by),
            29 => {
                self.edit().issue(number).priority =
                    self.dice.pick(&[None, Some("priority: high"), Some("priority: low")]);
                self.announce(Watch::Issue(number));
            }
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
                let now = self.now;
                self.edit().add_event(number, "unlabeled", WRITERS[0], now);
                self.edit().issue(number).is_labelled = false;
                self.announce(Watch::Issue(number));
            }
            12..=13 => _ = self.label(number, WRITERS[0]),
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
        let head = self.store.announced.get(&number).copied();
        let text = self.typed(command.as_ref(), head);
        self.post(
            number,
            Comment { at: self.now, id: 0, by, text: text.into(), is_chatter: false, command, head },
        );
    }

    /// Some of these look like commands, and none may act as one.
    fn chat_among_themselves(&mut self, number: u64, by: &'static str) {
        let text = self.dice.pick(&[
            "Any news?",
            "> /rig approve\nNot yet, I think.",
            "Try this:\n/rig cancel",
            "/rigid pause",
            "cc @rig-developers",
        ]);
        self.post(
            number,
            Comment {
                at: self.now,
                id: 0,
                by,
                text: text.into(),
                is_chatter: true,
                command: None,
                head: None,
            },
        );
    }

    fn post(&mut self, number: u64, comment: Comment) {
        let id = self.edit().next_id();
        self.note(|| format!("the {} writes comment {id} on #{number}: {:?}", comment.by, comment.text));
        self.edit().issue(number).comments.push(Comment { id, ..comment });
        self.announce(Watch::Issue(number));
    }

    /// One of the ways in which people write a command, or a message for the agent.
    fn typed(&mut self, command: Option<&Command>, head: Option<CommitId>) -> String {
        let words = match command {
            None => {
                return self
                    .dice
                    .pick(&[
                        "/rig rename it",
                        "Could you, @Rig-Dev, rename it?",
                        "/rig approve once it is renamed",
                    ])
                    .into();
            }
            Some(Command::Approve(_)) => match head.filter(|_| self.dice.percent(50)) {
                Some(head) => format!("approve `{}`", sha(head).short()),
                None => "approve".into(),
            },
            Some(Command::Park(until)) => format!("park {until}"),
            Some(Command::Autofix(is_on)) => format!("autofix {}", if *is_on { "on" } else { "off" }),
            Some(Command::Allow(hosts)) => format!("allow {}", hosts.join(" ")),
            Some(Command::OverrideReview) => "override review".into(),
            Some(one_word) => format!("{one_word:?}").to_lowercase(),
        };
        match self.dice.below(4) {
            0 => format!("  /RIG {}", words.to_uppercase()),
            1 => format!("/rig  {words}.\r\nThanks!"),
            _ => format!("/rig {words}"),
        }
    }

    fn review(&mut self, pr: u64, by: &'static str, stance: Stance) {
        let (id, head) = (self.edit().next_id(), self.forge.prs[&pr].head);
        self.note(|| format!("the {by} reviews #{pr} at {}: {stance:?}", sha(head).short()));
        let at = self.now;
        self.edit().pr(pr).reviews.push(Review { id, at, by, head, stance });
        self.announce(Watch::Pr(pr));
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
        self.edit().pr(number).was_rewritten |= with_force;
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
                let issue = &self.forge.issues[&number];
                if matches!(issue.filed_for, Some((_, Purpose::Incident)))
                    && !issue.is_closed
                    && (!issue.is_labelled || self.store.endings.contains_key(&issue.labelling))
                {
                    self.close_issue_now(number);
                }
                let is_awaited =
                    !self.watchers(&Watch::Other(Reference::own(number)).key(&item(number).repo)).is_empty();
                if is_awaited && !self.forge.issues[&number].is_closed {
                    self.label(number, WRITERS[0]);
                }
                continue;
            };
            let is_parked_by_hand = workflow.state["work"]["hold"]["park"].is_object();
            let wait = &workflow.state["work"]["wait"];
            let asks_for_a_rerun = wait["told"] == true && wait["on"]["gate"]["rerun"].is_object();
            let asks_for_a_review = wait["told"] == true && wait["on"]["gate"] == "review";
            let phase = workflow.view.phase.clone();
            let pr = self.forge.pr_of(self.forge.issues[&number].labelling);
            match phase.as_str() {
                "blocked" if wait["on"]["block"]["lower_is_lost"]["may_abandon"] == false => {
                    _ = self.label(number, WRITERS[0])
                }
                "paused" | "blocked" => {
                    self.comment(number, WRITERS[0], Some(Command::Autofix(true)));
                    self.comment(number, WRITERS[0], Some(Command::Resume));
                }
                "parked" if is_parked_by_hand => self.comment(number, WRITERS[0], Some(Command::Resume)),
                "checking" if asks_for_a_rerun => self.comment(number, WRITERS[0], Some(Command::Resume)),
                "checking" if wait["told"] == true && wait["on"]["gate"]["checks_to_appear"].is_object() => {
                    pr.into_iter().for_each(|pr| _ = self.start_checks(self.forge.prs[&pr].head))
                }
                "checking" if asks_for_a_review => self.comment(number, WRITERS[0], Some(Command::Review)),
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
