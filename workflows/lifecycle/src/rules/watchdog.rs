//! What to do about a labelled issue, by the health of its workflow.

use crate::messages::WorkflowFault;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Running,
    /// It runs, but its steps or its tasks keep failing.
    Stuck,
    Completed,
    /// Terminated, or ended by Temporal in some other way.
    Stopped,
}

impl Health {
    pub fn is_running(self) -> bool {
        matches!(self, Health::Running | Health::Stuck)
    }
}

/// The fault of a workflow whose labelling has no recorded ending. `None` if it runs well, or should be started again
/// because its last run ended before this labelling or read GitHub too early to see it.
pub fn fault(health: Health, was_claimed: bool) -> Option<WorkflowFault> {
    match health {
        Health::Stuck => Some(WorkflowFault::Stuck),
        Health::Stopped if was_claimed => Some(WorkflowFault::Stopped),
        Health::Stopped | Health::Completed | Health::Running => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stuck_workflow_or_a_stopped_attempt_is_a_fault() {
        for (health, was_claimed, expected) in [
            (Health::Running, true, None),
            (Health::Completed, true, None),
            (Health::Stopped, false, None),
            (Health::Stopped, true, Some(WorkflowFault::Stopped)),
            (Health::Stuck, false, Some(WorkflowFault::Stuck)),
        ] {
            assert_eq!(fault(health, was_claimed), expected, "{health:?}");
        }
    }
}
