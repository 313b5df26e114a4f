//! One run: a clock, an agenda of events, and three periods that each end with their own promise.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use jiff::Timestamp;
use rig_lifecycle::{
    calls::Request,
    contract::{Input, Launch},
    default_branch,
    facts::Snapshot,
    fleet,
    gate::CheckState,
    issue, request,
    settings::policy::Incidents,
};
use rig_proto::{Signal, SignalPayload};
use serde_json::{Value, json};

use crate::{
    calls::{Flight, Store},
    dice::Dice,
    driver::Workflow,
    forge::{CommitId, Forge, WRITERS, item},
    promises::Ledger,
    scenario::{LONGEST_DEADLINE, Scenario},
};

/// 23:00 UTC, so that a run meets the fleet's midnight.
pub const START: u64 = 1_893_538_800;
pub const DISORDER: u64 = 20 * 60;
const CALM: u64 = LONGEST_DEADLINE + 15 * 60;
/// A broken call stays so for longer than any call may be tried.
const LASTING: u64 = 4 * 60 * 60;
const HELP_EVERY: u64 = 4 * 60;
const ROUNDS_OF_HELP: u32 = 60;
/// How long after a change a read may still miss it.
const STALE_FOR: u64 = 20;
/// Far more than any run needs. Past it, the machines are going round in circles.
const MAX_EVENTS: u64 = 100_000;

/// Alters the facts on their way to the rules, which is how a test breaks it.
pub type Tamper = fn(&mut Snapshot);

pub enum Event {
    Deliver(String, Input),
    Launch(Launch, Input),
    Step(String),
    Timer(String),
    Close(String),
    BeginCall(u64),
    ConcludeCall(u64),
    StartChecks(CommitId),
    FinishCheck(CommitId, usize),
    FinishSmoke(u32, CheckState),
    RepoMerges(u64),
    Label(u64),
    Meddle,
    Adopt,
    Review(u64),
    Sitting,
    AskForAChange,
}

pub struct World {
    pub dice: Dice,
    pub scenario: Scenario,
    pub tamper: Tamper,
    pub tamper_with_trials: fn(&mut rig_lifecycle::calls::TrainSeen),
    /// Seconds since the start.
    pub now: u64,
    pub forge: Rc<Forge>,
    /// The forge before its newest change, and when that was made.
    before: (Rc<Forge>, u64),
    pub workflows: BTreeMap<String, Workflow>,
    pub flights: BTreeMap<u64, Flight>,
    pub store: Store,
    pub ledger: Ledger,
    /// What kinds of thing have happened, to show that the runs are not vacuous.
    pub reached: BTreeSet<&'static str>,
    pub broken_promise: Option<String>,
    pub trace: Option<Vec<String>>,
    agenda: BTreeMap<(u64, u64), Event>,
    serial: u64,
}

impl World {
    pub fn new(seed: u64, tamper: Tamper) -> Self {
        let mut dice = Dice(seed);
        let scenario = Scenario::draw(&mut dice);
        let forge = Rc::new(scenario.forge(&mut dice));
        Self {
            scenario,
            dice,
            tamper,
            tamper_with_trials: |_| {},
            now: 0,
            before: (Rc::clone(&forge), 0),
            forge,
            workflows: BTreeMap::new(),
            flights: BTreeMap::new(),
            store: Store::default(),
            ledger: Ledger::default(),
            reached: BTreeSet::new(),
            broken_promise: None,
            trace: None,
            agenda: BTreeMap::new(),
            serial: 0,
        }
    }

    pub fn run(&mut self) {
        for number in 1..=self.scenario.issues {
            if self.forge.issues[&number].parent.is_none() || self.dice.percent(15) {
                self.within(60, Event::Label(number));
            }
        }
        for _ in 0..self.scenario.meddlings {
            let span = self.dice.pick(&[DISORDER / 3, DISORDER]);
            self.within(span, Event::Meddle);
        }
        if self.dice.percent(15) {
            self.within(DISORDER / 2, Event::Adopt);
        }
        if self.scenario.is_a_night {
            self.after(DISORDER / 2, Event::AskForAChange);
            self.after(DISORDER * 2 / 3, Event::AskForAChange);
            self.after(DISORDER * 4 / 5, Event::Sitting);
        }
        self.announce_base();
        self.pass(DISORDER);

        self.note(|| "the disorder stops".into());
        self.pass(CALM);
        self.check_people_were_heard();
        if self.reached.contains("lasting failure") {
            self.check_people_were_told();
            self.pass(LASTING);
        }
        self.check_nobody_waits_in_silence();
        self.check_what_is_shown();
        self.check_gates();
        self.check_no_permit_has_leaked();
        self.check_incident();

        self.note(|| "people cooperate".into());
        (self.scenario.settings.caps.daily_usd, self.scenario.broken) = (None, None);
        self.tell_fleet(Value::Null);
        for _ in 0..ROUNDS_OF_HELP {
            self.cooperate();
            self.pass(HELP_EVERY);
            if self.unfinished().is_none() || self.broken_promise.is_some() {
                break;
            }
        }
        self.check_everything_ended();
    }

    fn pass(&mut self, seconds: u64) {
        let until = self.now + seconds;
        while self.broken_promise.is_none()
            && let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= until)
        {
            let ((time, serial), event) = next.remove_entry();
            self.now = time;
            self.require(serial < MAX_EVENTS, || "the run never comes to rest".into());
            self.happen(event);
        }
        self.now = until;
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::Deliver(id, input) => self.deliver(&id, input),
            Event::Launch(launch, input) => self.signal_with_start(launch, input),
            Event::Step(id) => self.step(&id),
            Event::Timer(id) => self.fire_timer(&id),
            Event::Close(id) => self.close(&id),
            Event::BeginCall(ticket) => self.begin_call(ticket),
            Event::ConcludeCall(ticket) => self.conclude_call(ticket),
            Event::StartChecks(commit) => _ = self.start_checks(commit),
            Event::FinishCheck(commit, run) => self.finish_check(commit, run),
            Event::FinishSmoke(base, result) => self.finish_smoke(base, result),
            Event::RepoMerges(pr) => self.repo_merges(pr),
            Event::Label(number) => _ = self.label(number, WRITERS[0]),
            Event::Adopt => self.ask_to_adopt(),
            Event::Meddle => self.meddle(),
            Event::Review(pr) => self.review_when_asked(pr),
            Event::AskForAChange => self.ask_for_a_change(),
            Event::Sitting => {
                self.forge.open_prs().into_iter().for_each(|pr| self.within(5, Event::Review(pr)))
            }
        }
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn after(&mut self, seconds: u64, event: Event) {
        let place = (self.now + seconds, self.next_serial());
        self.agenda.insert(place, event);
    }

    pub fn within(&mut self, seconds: u64, event: Event) {
        let delay = self.dice.below(seconds);
        self.after(delay, event);
    }

    pub fn timestamp(&self) -> Timestamp {
        Timestamp::from_second((START + self.now).cast_signed()).unwrap()
    }

    pub fn seconds_until(&self, time: Timestamp) -> u64 {
        (time.as_second() - self.timestamp().as_second()).max(0).cast_unsigned()
    }

    /// True by this chance while the disorder lasts, and never afterwards.
    pub fn bad_luck(&mut self, percent: u64) -> bool {
        self.now < DISORDER && self.dice.percent(percent)
    }

    pub fn mishap(&mut self) -> bool {
        self.bad_luck(self.scenario.mishaps)
    }

    pub fn edit(&mut self) -> &mut Forge {
        if self.before.1 != self.now {
            self.before = (Rc::clone(&self.forge), self.now);
        }
        Rc::make_mut(&mut self.forge)
    }

    pub fn last_change(&self) -> u64 {
        self.before.1
    }

    /// The forge as one read shows it: the truth, or what was true just before the newest change.
    pub fn read(&mut self) -> Rc<Forge> {
        if self.now <= self.last_change() + STALE_FOR && self.mishap() {
            self.note(|| "the next read is stale".into());
            self.reached.insert("stale read");
            return Rc::clone(&self.before.0);
        }
        Rc::clone(&self.forge)
    }

    /// Wakes those who watch a key. Each wake-up may be lost, late or repeated.
    pub fn webhook(&mut self, key: &str) {
        for id in self.watchers(key) {
            let copies = if self.mishap() { self.dice.pick(&[0, 0, 2]) } else { 1 };
            for _ in 0..copies {
                let span = if self.mishap() { 300 } else { 3 };
                let name = self.dice.pick(&[Signal::Refresh, Signal::CiPassed, Signal::ReviewPassed]);
                self.within(span, Event::Deliver(id.clone(), wake_up(name)));
            }
        }
    }

    /// The poller makes up for a lost labelling, so it is at worst late or repeated.
    pub fn announce_label(&mut self, number: u64) {
        let repeat = self.mishap().then_some(DISORDER);
        for span in [3].into_iter().chain(repeat) {
            self.within(span, Event::Launch(issue::launch(&item(number)), wake_up(Signal::Refresh)));
        }
    }

    /// As with a labelling, the poller makes up for a lost event.
    pub fn announce_base(&mut self) {
        if self.scenario.policy.incidents != Incidents::Off {
            self.within(
                15,
                Event::Launch(default_branch::launch(&item(0).repo, false, None), wake_up(Signal::Refresh)),
            );
        }
    }

    pub fn announce_request(&mut self, asked: &Request) {
        let repeat = self.mishap().then_some(DISORDER / 2);
        for span in [3].into_iter().chain(repeat) {
            self.within(span, Event::Launch(request::launch(asked), wake_up(Signal::Refresh)));
        }
    }

    pub fn tell_fleet(&mut self, report: Value) {
        self.signal_with_start(fleet::launch(), Input::Signal { name: Signal::Refresh, payload: Ok(report) });
    }

    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:>3}:{:02} {}", self.now / 60, self.now % 60, line()));
        }
    }
}

pub fn wake_up(name: Signal) -> Input {
    Input::Signal { name, payload: Ok(json!(SignalPayload::from_intake("webhook"))) }
}
