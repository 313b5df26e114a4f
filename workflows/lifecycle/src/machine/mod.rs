//! What every machine is built from.

pub mod freshness;
pub mod reconciler;
pub mod running;
pub mod session;
pub mod signals;
#[cfg(test)]
pub mod test_driver;
pub mod wait;

use jiff::{SignedDuration, Timestamp};
use rig_proto::Status;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    contract::{Decision, Input, Machine, Route, Run, StepRequest, View, json},
    migration::{self, FORMAT, FORMAT_FIELD},
    names::{CONDUCTOR_QUEUE, Repo},
    settings::Settings,
    watch::Watch,
};

/// A state machine. Each step absorbs the inputs that came, and then advances.
pub trait Lifecycle: Serialize + DeserializeOwned {
    const MACHINE: Machine;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()>;
    /// Plans, and begins what the plan says.
    fn advance(&mut self, step: &mut Step);
    fn view(&self, settings: &Settings) -> View;
}

/// The time and the settings of one step, and what the machine has ordered in it so far.
pub struct Step<'a> {
    pub now: Timestamp,
    pub settings: &'a Settings,
    pub news: Vec<String>,
    /// Whether the operator's terminal should ring its bell.
    pub rings: bool,
    pub finished: bool,
    run: Vec<Run>,
    cancel: Vec<u64>,
    wake_at: Option<Timestamp>,
}

impl<'a> Step<'a> {
    pub fn new(now: Timestamp, settings: &'a Settings) -> Self {
        Self {
            now,
            settings,
            news: Vec::new(),
            rings: false,
            finished: false,
            run: Vec::new(),
            cancel: Vec::new(),
            wake_at: None,
        }
    }

    /// Returns whether `time` has come. If it has not, this sets the timer to fire by then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.wake_at = Some(self.wake_at.map_or(time, |other| other.min(time)));
        }
        time <= self.now
    }

    /// Returns the route for a short call that is safe to retry.
    pub fn on_conductor(&self) -> Route {
        self.on_queue(CONDUCTOR_QUEUE)
    }

    pub fn on_queue(&self, queue: &str) -> Route {
        Route {
            queue: queue.to_owned(),
            total_timeout: SignedDuration::from_mins(10),
            heartbeat_timeout: self.settings.timing.worker_lost,
            claim_timeout: None,
            tries: 3,
            priority: None,
        }
    }
}

/// Reads a stored state of this format or an earlier one.
pub fn read<M: Lifecycle>(state: serde_json::Value) -> serde_json::Result<M> {
    serde_json::from_value(migration::state(M::MACHINE, state)?)
}

pub fn step<M: Lifecycle>(request: StepRequest, settings: &Settings) -> serde_json::Result<Decision> {
    let mut machine: M = read(request.state)?;
    let mut step = Step::new(request.now, settings);
    for input in request.inputs {
        machine.absorb(migration::input(M::MACHINE, input), &mut step)?;
    }
    machine.advance(&mut step);
    let view = View { news: step.news, rings: step.rings, ..machine.view(settings) };
    let mut state = serde_json::to_value(&machine)?;
    state[FORMAT_FIELD] = FORMAT.into();
    drop_nulls(&mut state);
    Ok(Decision {
        state,
        run: step.run,
        cancel: step.cancel,
        wake_at: step.wake_at,
        finish: step.finished.then(|| view.status.clone()),
        view,
    })
}

pub fn view(status: &Status, details: String, repo: &Repo, watches: &[Watch]) -> View {
    View {
        status: json(status),
        phase: status.phase.clone(),
        watches: watches.iter().map(|watch| watch.key(repo)).collect(),
        details,
        ..View::default()
    }
}

/// Drops null fields, since a missing field reads as `None`. An object's only field is kept: it may
/// name an enum variant.
fn drop_nulls(value: &mut serde_json::Value) {
    let Some(fields) = value.as_object_mut() else { return };
    if fields.len() > 1 {
        fields.retain(|_, field| !field.is_null());
    }
    fields.values_mut().for_each(drop_nulls);
}

/// Returns `first` tripled `times` times, up to `limit`.
fn exponential(first: SignedDuration, times: u32, limit: SignedDuration) -> SignedDuration {
    first.saturating_mul(3_i32.pow(times.min(12))).min(limit)
}
