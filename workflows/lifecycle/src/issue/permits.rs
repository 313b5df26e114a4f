//! The permits that an item wants from the fleet, and those that it holds.

use serde::{Deserialize, Serialize};

use super::{Issue, Task, desired::Desired};
use crate::{
    calls::{AskForPermits, Permit},
    contract::json,
    gate::GateWait,
    machine::Step,
    reasons::{Block, Notification, ShortCall, WaitReason},
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Permits {
    wanted: Vec<Permit>,
    held: Vec<Permit>,
}

impl Permits {
    /// Returns true if the permit is held already.
    pub fn want(&mut self, permit: Permit) -> bool {
        if !self.wanted.contains(&permit) {
            self.wanted.push(permit);
        }
        self.holds(permit)
    }

    pub fn holds(&self, permit: Permit) -> bool {
        self.held.contains(&permit)
    }

    pub fn take_answer(&mut self, held: Vec<Permit>) {
        self.held = held.into_iter().filter(|permit| self.wanted.contains(permit)).collect();
    }

    pub fn lacks_any(&self) -> bool {
        self.wanted.iter().any(|permit| !self.held.contains(permit))
    }

    fn give_back(&mut self, permit: Permit) {
        self.wanted.retain(|it| *it != permit);
        self.held.retain(|it| *it != permit);
    }

    fn version(&self) -> String {
        json(&self.wanted).to_string()
    }
}

/// The other PRs wait while one holds the permit to update, so it is kept only while nothing but machines is awaited.
fn keeps_the_update_permit(on: &WaitReason) -> bool {
    use WaitReason::*;
    match on {
        Gate(on) => matches!(
            on,
            GateWait::ChecksToAppear(_)
                | GateWait::ChecksToFinish(_)
                | GateWait::ChecksToSettle
                | GateWait::Review
                | GateWait::Mergeability
                | GateWait::GitHubsConsent
        ),
        Call(call) => *call != ShortCall::Push,
        Permit(permit) => *permit == self::Permit::Update,
        ExternalMerge => true,
        Worker { .. }
        | Turn { .. }
        | Answer
        | WorkflowApproval { .. }
        | PlanApproval { .. }
        | MergeQueue
        | Shortage(_)
        | NextPush
        | Resume
        | Wake(_)
        | Blockers(_)
        | SubIssues(_)
        | Prerequisite(_)
        | Parent(..)
        | Lower(_)
        | Smoke(_)
        | SmokeFailedBefore(_)
        | Concern(_)
        | Block(_) => false,
    }
}

impl Issue {
    /// Nothing is said of a queue until the fleet has really turned the item away.
    pub(super) fn wait_for_permit(&mut self, permit: Permit, step: &mut Step) {
        let (work, on) = (&self.work, WaitReason::Permit(permit));
        let was_refused = work.written.has_started(Task::Permits, &work.permits.version())
            && !self.running.has(Task::Permits);
        if work.wait.as_ref().is_some_and(|wait| wait.on == on) {
            self.wait_on(on, step);
        } else if was_refused {
            self.tell(Notification::Queued(permit), step);
            self.wait_on(on, step);
        } else {
            self.wait_on(WaitReason::Call(ShortCall::Read), step);
        }
    }

    /// The plan adds the permits that it needs. This gives back those that the item's wait no longer justifies.
    pub(super) fn update_wanted_permits(&mut self) {
        let has_ended = self.has_ended_for_good();
        let work = &mut self.work;
        let (awaited, permits) = (work.wait.as_ref().map(|wait| &wait.on), &mut work.permits);
        let is_overdue =
            work.wait.as_ref().is_some_and(|wait| wait.told && !matches!(wait.on, WaitReason::Permit(_)));
        if !awaited.is_some_and(keeps_the_update_permit)
            || (is_overdue && permits.held.contains(&Permit::Update))
        {
            permits.give_back(Permit::Update);
        }
        let is_asking =
            matches!(awaited, Some(WaitReason::Permit(Permit::OpenPr) | WaitReason::Call(ShortCall::Read)));
        let is_out_of_the_queue = !is_asking && !permits.held.contains(&Permit::OpenPr);
        let is_blocked = matches!(awaited, Some(WaitReason::Block(_)));
        // The issues that this one waits for may need the permit themselves.
        let waits_for_others = awaited.is_some_and(|on| {
            on.is_parked()
                || matches!(
                    on,
                    WaitReason::SubIssues(_) | WaitReason::Block(Block::Foreign(_) | Block::Blocker(..))
                )
        }) || work.relatives.children.is_some()
            || work
                .change
                .stack
                .as_ref()
                .is_some_and(|it| it.lower_rests() && (work.change.pr.is_some() || is_blocked));
        if has_ended || is_out_of_the_queue || waits_for_others || work.landed.is_some() {
            permits.give_back(Permit::OpenPr);
        }
        if work.landed.as_ref().is_some_and(|it| it.is_blamed) && !has_ended {
            permits.want(Permit::HoldMerges);
        } else {
            permits.give_back(Permit::HoldMerges);
        }
    }

    /// Once an item has asked, it must also say when it wants nothing any more.
    pub(super) fn permits(&self, step: &Step) -> Option<Desired> {
        let permits = &self.work.permits;
        let call = AskForPermits { item: self.item.clone(), wants: permits.wanted.clone() };
        let write = if !permits.wanted.is_empty() {
            Desired::new(Task::Permits, call, "Ask the fleet for room").alone(step.on_conductor())
        } else if self.work.written.has_written(Task::Permits) {
            Desired::new(Task::Permits, call, "Give back its permits")
        } else {
            return None;
        };
        Some(write.version(permits.version()))
    }
}
