//! Drives a machine by hand, as the driver would, with a clock that moves only when told.

use jiff::{SignedDuration, Timestamp};
use rig_proto::{Signal, Status};
use serde_json::{Value, from_value};

use crate::{
    calls::{Batch, BatchedCall, Call},
    contract::{Decision, Failure, Input, Launch, Machine, Run, StepRequest, json},
    names::{Item, Repo, Sha},
    settings::{ChatSettings, Settings},
};

pub const MAX_STATE_BYTES: usize = 8 * 1024;

pub fn sha(digit: char) -> Sha {
    digit.to_string().repeat(40).parse().unwrap()
}

pub fn item(number: u64) -> Item {
    Item::new(&Repo { id: 123_456_789, name: "acme/app".parse().unwrap() }, number)
}

pub struct TestDriver {
    machine: Machine,
    pub settings: Settings,
    pub now: Timestamp,
    pub in_flight: Vec<Run>,
    pub cancelled: Vec<String>,
    pub news: Vec<String>,
    pub last: Decision,
}

impl TestDriver {
    pub fn start(launch: Launch) -> Self {
        let (run, cancel, view) = Default::default();
        let last = Decision { state: launch.start.state, run, cancel, wake_at: None, view, finish: None };
        let chat = ChatSettings {
            is_on: true,
            listens: true,
            has_conductor_channel: true,
            ..ChatSettings::default()
        };
        let (settings, now) = (
            Settings { chat, repos: vec![item(1).repo], ..Settings::default() },
            "2030-01-01T00:00:00Z".parse().unwrap(),
        );
        let (in_flight, cancelled, news) = Default::default();
        let mut driver = Self { machine: launch.machine, settings, now, in_flight, cancelled, news, last };
        driver.step(launch.start.inputs);
        driver
    }

    pub fn step(&mut self, inputs: Vec<Input>) {
        let request =
            StepRequest { machine: self.machine, state: self.last.state.clone(), inputs, now: self.now };
        self.last = crate::step(request, &self.settings).unwrap();
        let size = self.last.state.to_string().len();
        assert!(size < MAX_STATE_BYTES, "the state has {size} bytes: {}", self.last.state);
        let cancelled = self.in_flight.iter().filter(|run| self.last.cancel.contains(&run.id));
        self.cancelled.extend(cancelled.map(|run| run.name.clone()));
        self.in_flight.extend(self.last.run.clone().into_iter().flat_map(unbatched));
        self.news.extend(self.last.view.news.clone());
    }

    pub fn signal(&mut self, name: Signal, payload: Value) {
        self.step(vec![Input::Signal { name, payload: Ok(payload) }]);
    }

    pub fn pass(&mut self, time: SignedDuration) {
        self.now += time;
        self.step(Vec::new());
    }

    pub fn run<C: Call>(&self) -> Option<&Run> {
        self.in_flight.iter().find(|run| run.name == C::NAME)
    }

    pub fn call<C: Call>(&self) -> Option<C> {
        self.run::<C>().map(|run| from_value(run.input.clone()).unwrap())
    }

    pub fn answer<C: Call>(&mut self, output: C::Output) {
        self.finish::<C>(Ok(json(&output)));
    }

    pub fn fail<C: Call>(&mut self, failure: Failure) {
        self.finish::<C>(Err(failure));
    }

    pub fn status(&self) -> Status {
        from_value(self.last.view.status.clone()).unwrap()
    }

    fn finish<C: Call>(&mut self, result: Result<Value, Failure>) {
        let id =
            self.run::<C>().unwrap_or_else(|| panic!("no {} is in flight: {:?}", C::NAME, self.status())).id;
        self.in_flight.retain(|run| run.id != id);
        self.step(vec![Input::Finished { id, result }]);
    }
}

/// Tests answer the calls of a batch one by one.
fn unbatched(run: Run) -> Vec<Run> {
    if run.name != Batch::NAME {
        return vec![run];
    }
    let Batch { calls } = from_value(run.input.clone()).unwrap();
    calls.into_iter().map(|BatchedCall { id, name, input }| Run { id, name, input, ..run.clone() }).collect()
}
