//! Every wait of a machine is a `Wait`. The timer, the reminder and the status line all derive from it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::{gate::GateWait, reasons::WaitReason};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub on: WaitReason,
    pub since: Timestamp,
    pub deadline: Timestamp,
    /// Whether a person has been told that the deadline passed.
    pub told: bool,
}

impl Wait {
    /// Starts a wait for `on`. If `current` already waits for the same thing, it keeps its start and deadline.
    pub fn on<'a>(current: &'a mut Option<Wait>, on: WaitReason, step: &Step) -> &'a mut Wait {
        let wait = match current.take() {
            Some(wait) if on.continues(&wait.on) => Wait { on, ..wait },
            _ => Wait {
                since: step.now,
                deadline: step.now + on.timeout(&step.settings.deadlines),
                told: false,
                on,
            },
        };
        current.insert(wait)
    }

    /// Returns whether a person must act. A wait for other items never counts, however long it lasts.
    pub fn is_for_a_person(&self) -> bool {
        match &self.on {
            WaitReason::Answer
            | WaitReason::Gate(
                GateWait::Objector(_) | GateWait::ReadyForReview | GateWait::LabelRemoval(_),
            ) => true,
            WaitReason::Permit(_)
            | WaitReason::SubIssues(_)
            | WaitReason::Parent(..)
            | WaitReason::Gate(GateWait::Lower(_)) => false,
            on => on.needs_person() || (self.told && !on.is_parked()),
        }
    }

    /// Returns true only the first time that it is called after the deadline.
    pub fn falls_overdue(&mut self, step: &mut Step) -> bool {
        let falls = !self.told && step.reached(self.deadline);
        self.told |= falls;
        falls
    }
}
