//! The machine that takes one issue from its label to its merge.
//!
//! Read `transitions.rs` for the stages, `state.rs` for what is stored, `plan.rs` for what the item does next, and
//! `desired.rs` for what GitHub and the chat should show meanwhile.

mod begin;
mod budget;
mod change;
mod chat;
mod checking;
mod claim;
mod clearance;
mod desired;
mod details;
mod failures;
mod family;
mod hold;
mod inbox;
mod landing;
mod looking;
mod merging;
mod next_action;
mod observation;
mod outbox;
mod park;
mod permits;
mod plan;
mod planning;
mod relations;
mod repair;
mod results;
mod riding;
mod signals;
mod stacking;
mod state;
#[cfg(test)]
mod tests;
mod transitions;
mod turns;
mod view;
mod wind_up;

pub use details::{Details, SessionPlace, details};
pub use next_action::{NextAction, Rehearsal, Verdict, next_action};
pub(crate) use state::Issue;

use self::state::{Task, Work};
use crate::{
    contract::{Input, Launch, Machine, Start, View},
    machine::{Lifecycle, Step},
    names::Item,
    reasons::Ending,
    settings::Settings,
};

pub fn launch(item: &Item) -> Launch {
    let state = serde_json::json!({ "item": item });
    Launch { machine: Machine::Issue, id: item.to_string(), start: Start { state, inputs: Vec::new() } }
}

impl Lifecycle for Issue {
    const MACHINE: Machine = Machine::Issue;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { name, payload } => self.absorb_signal(name, payload, step),
            Input::Finished { id, result } => {
                for (task, result) in self.running.finish(id, result)? {
                    self.absorb_result(task, result, step)?;
                }
            }
            Input::CancelRequested => self.end(Ending::Cancelled { by: None }),
            Input::HistoryFull => self.cancel_work_on_the_branch(step),
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        self.wake_if_it_is_time(step);
        while self.begin(plan::plan(self, step.settings), step).is_continue() {}
        if self.work.assignment.is_some() && !step.finished {
            self.look(step);
            self.hand_over_news(step);
            self.reconcile(step);
        }
    }

    fn view(&self, settings: &Settings) -> View {
        view::view(self, settings)
    }
}
