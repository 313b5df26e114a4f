//! What to do next. Nothing here does I/O, reads a clock or knows Temporal.

pub mod calls;
pub mod command;
pub mod contract;
pub mod default_branch;
pub mod evidence;
pub mod facts;
pub mod findings;
pub mod flags;
pub mod fleet;
pub mod gate;
pub mod hosts;
pub mod incident;
pub mod issue;
mod machine;
pub mod marker;
pub mod mask;
pub mod messages;
pub mod migration;
pub mod names;
pub mod plans;
#[cfg(test)]
mod properties;
pub mod reasons;
pub mod reference;
pub mod reports;
pub mod request;
pub mod review;
pub mod rules;
pub mod settings;
pub mod text;
pub mod train;
pub mod until;
pub mod visible;
pub mod watch;

use contract::{Decision, Machine, StepRequest};
pub use machine::signals::read_signal_payload;
use settings::Settings;

/// One step of whichever machine the request is for. Fails only on JSON that this release cannot read.
pub fn step(request: StepRequest, settings: &Settings) -> serde_json::Result<Decision> {
    match request.machine {
        Machine::Issue => machine::step::<issue::Issue>(request, settings),
        Machine::Fleet => machine::step::<fleet::Fleet>(request, settings),
        Machine::Review => machine::step::<review::Review>(request, settings),
        Machine::Incident => machine::step::<incident::Incident>(request, settings),
        Machine::Train => machine::step::<train::Train>(request, settings),
        Machine::Request => machine::step::<request::RequestMachine>(request, settings),
        Machine::DefaultBranch => machine::step::<default_branch::DefaultBranch>(request, settings),
    }
}
