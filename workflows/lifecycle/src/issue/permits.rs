//! The permits that an item wants from the fleet, and those that it holds.

use serde::{Deserialize, Serialize};

use super::{Issue, Task};
use crate::{
    calls::{AskForPermits, Permit},
    gate::GateWait,
    machine::Step,
    reasons::{Block, Notification, ShortCall, WaitReason},
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Permits {
    wanted: Vec<Permit>,
    /// What the fleet was last told. `None` if it should be told again.
    told: Option<Vec<Permit>>,
    held: Vec<Permit>,
    /// Once an item has asked, it must also say when it wants nothing any more.
    has_asked: bool,
}

impl Permits {
    /// Answers whether it is held.
    pub fn want(&mut self, permit: Permit) -> bool {
        if !self.wanted.contains(&permit) {
            self.wanted.push(permit);
        }
        self.held.contains(&permit)
    }

    pub fn holds(&self, permit: Permit) -> bool {
        self.held.contains(&permit)
    }

    /// Whether the fleet has answered what is wanted now.
    pub fn was_refused(&self, is_asking: bool) -> bool {
        !is_asking && self.told.as_ref() == Some(&self.wanted)
    }

    pub fn give_back(&mut self, permit: Permit) {
        self.wanted.retain(|it| *it != permit);
        self.held.retain(|it| *it != permit);
    }

    pub fn take_answer(&mut self, held: Vec<Permit>) {
        self.held = held.into_iter().filter(|permit| self.wanted.contains(permit)).collect();
    }

    pub fn tell_again(&mut self) {
        self.told = None;
    }

    /// Any look is an occasion, and the fleet causes one when it grants a permit.
    pub fn ask_again_if_waiting(&mut self) {
        if self.wanted.iter().any(|permit| !self.held.contains(permit)) {
            self.tell_again();
        }
    }

    pub fn has_news(&self) -> bool {
        self.told.as_ref() != Some(&self.wanted) && (self.has_asked || !self.wanted.is_empty())
    }
}

impl Issue {
    /// Nothing is said of a queue until the fleet has really turned the item away.
    pub(super) fn wait_for_permit(&mut self, permit: Permit, step: &mut Step) {
        let on = WaitReason::Permit(permit);
        if self.work.wait.as_ref().is_some_and(|wait| wait.on == on) {
            self.wait_on(on, step);
        } else if self.work.permits.was_refused(self.running.has(Task::Permits)) {
            self.tell(Notification::Queued(permit), step);
            self.wait_on(on, step);
        } else {
            self.wait_on(WaitReason::Errand(ShortCall::Read), step);
        }
    }

    pub(super) fn keep_permits(&mut self, step: &mut Step) {
        let has_ended = self.has_ended_for_good();
        let work = &mut self.work;
        let awaited = work.wait.as_ref().map(|wait| &wait.on);
        // The other PRs wait while this one holds the permit, so it is kept only while nothing but machines is awaited.
        let is_under_way = match awaited {
            Some(WaitReason::Gate(it)) => matches!(
                it,
                GateWait::ChecksToAppear(_)
                    | GateWait::ChecksToFinish(_)
                    | GateWait::ChecksToSettle
                    | GateWait::Review
                    | GateWait::Mergeability
                    | GateWait::GitHubsConsent
            ),
            Some(WaitReason::Errand(it)) => *it != ShortCall::Push,
            Some(WaitReason::Permit(Permit::Update) | WaitReason::ExternalMerge) => true,
            _ => false,
        };
        let is_overdue =
            work.wait.as_ref().is_some_and(|wait| wait.told && !matches!(wait.on, WaitReason::Permit(_)));
        if !is_under_way || (is_overdue && work.permits.holds(Permit::Update)) {
            work.permits.give_back(Permit::Update);
        }
        let is_asking =
            matches!(awaited, Some(WaitReason::Permit(Permit::OpenPr) | WaitReason::Errand(ShortCall::Read)));
        let is_out_of_the_queue = !is_asking && !work.permits.holds(Permit::OpenPr);
        // What such an item waits for may need the permit itself.
        let waits_for_others = awaited.is_some_and(|on| {
            on.is_parked()
                || matches!(
                    on,
                    WaitReason::SubIssues(_) | WaitReason::Block(Block::Foreign(_) | Block::Blocker(..))
                )
        }) || work.order.children.is_some();
        if has_ended || is_out_of_the_queue || waits_for_others || work.landed.is_some() {
            work.permits.give_back(Permit::OpenPr);
        }
        match work.landed.as_ref().is_some_and(|it| it.is_blamed) && !has_ended {
            true => _ = work.permits.want(Permit::HoldMerges),
            false => work.permits.give_back(Permit::HoldMerges),
        }

        let permits = &mut work.permits;
        if permits.has_news() && self.running.may_start(Task::Permits, step) {
            (permits.told, permits.has_asked) = (Some(permits.wanted.clone()), true);
            let summary =
                if permits.wanted.is_empty() { "Give back its permits" } else { "Ask the fleet for room" };
            let call = AskForPermits { item: self.item.clone(), wants: permits.wanted.clone() };
            self.running.start(Task::Permits, call, summary, step.on_conductor(), step);
        }
    }
}
