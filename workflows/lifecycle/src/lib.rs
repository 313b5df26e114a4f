//! What to do next. Nothing here does I/O, reads a clock or knows Temporal.

pub mod calls;
pub mod choice;
pub mod command;
pub mod contract;
pub mod costs;
pub mod digest;
pub mod fleet;
pub mod gate;
pub mod guidance;
pub mod hosts;
pub mod incident;
pub mod issue;
pub mod marker;
pub mod mask;
pub mod names;
mod parts;
pub mod period;
pub mod policy;
pub mod preferences;
#[cfg(test)]
mod properties;
pub mod rates;
pub mod reference;
pub mod request;
pub mod review;
pub mod settings;
pub mod settings_file;
pub mod smoke;
pub mod until;
pub mod visible;
pub mod words;

use contract::{Decision, Machine, StepRequest};
pub use parts::signals::read_signal_payload;
use settings::Settings;

/// One step of whichever machine the request is for. Fails only on JSON that this release cannot read.
pub fn step(request: StepRequest, settings: &Settings) -> serde_json::Result<Decision> {
    match request.machine {
        Machine::Issue => parts::step::<issue::Issue>(request, settings),
        Machine::Fleet => parts::step::<fleet::Fleet>(request, settings),
        Machine::Review => parts::step::<review::Review>(request, settings),
        Machine::Incident => parts::step::<incident::Incident>(request, settings),
    }
}
