//! Parking an item, and waking it.

use serde::{Deserialize, Serialize};

use super::Issue;
use crate::{
    calls::{AgentInput, Waking},
    machine::Step,
    names::Sha,
    reasons::{Block, Notification},
    until::Until,
};

/// How often the agent may park one item.
const MAX_PARKS: u32 = 10;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Park {
    pub until: Until,
    pub by_agent: bool,
    /// The tip of the base, if the item waits for a check there.
    pub tip: Option<Sha>,
}

impl Issue {
    pub(super) fn park_by_command(&mut self, typed: &str, comment: u64, step: &mut Step) {
        let is_ahead = |until: &Until| !matches!(until, Until::Time(time) if *time <= step.now);
        match Until::read(typed, step.now).filter(is_ahead) {
            Some(until) => self.park(until, false, step),
            None => self.tell(Notification::NotParked { comment }, step),
        }
    }

    pub(super) fn park_by_agent(&mut self, typed: &str, step: &mut Step) -> Option<Block> {
        let Some(until) = Until::read(typed, step.now) else {
            return (!self.work.inbox.nudge(AgentInput::UnreadablePark)).then_some(Block::NoOutcome);
        };
        self.work.hold.parks += 1;
        if self.work.hold.parks > MAX_PARKS {
            self.work.hold.parks = 0;
            return Some(Block::RoundsSpent(MAX_PARKS));
        }
        // A person's park stands. The agent can park again when that is over.
        if self.work.hold.park.is_none() {
            self.park(until, true, step);
        }
        None
    }

    fn park(&mut self, until: Until, by_agent: bool, step: &mut Step) {
        let until = match until {
            Until::Closed(it) => Until::Closed(it.moved(&self.item.repo.name, &self.item.repo.name)),
            Until::Merged(it) => Until::Merged(it.moved(&self.item.repo.name, &self.item.repo.name)),
            other => other,
        };
        self.work.hold.park = Some(Park { until: until.clone(), by_agent, tip: None });
        self.tell(Notification::Parked(until), step);
    }

    pub(super) fn see_waking(&mut self, waking: Waking, step: &mut Step) {
        match waking {
            Waking::Due => self.wake_up(step),
            Waking::NotYet(tip) => {
                if let Some(park) = &mut self.work.hold.park {
                    park.tip = tip;
                }
            }
            Waking::Never(reference, flaw) => {
                self.work.hold.park = None;
                self.work.hold.block.get_or_insert(Block::NeverWakes(reference, flaw));
            }
        }
    }

    pub(super) fn wake_if_it_is_time(&mut self, step: &mut Step) {
        if let Some(Park { until: Until::Time(time), .. }) = self.work.hold.park
            && self.work.ending.is_none()
            && step.reached(time)
        {
            self.wake_up(step);
        }
    }

    fn wake_up(&mut self, step: &mut Step) {
        let Some(park) = self.work.hold.park.take() else { return };
        if park.by_agent {
            self.work.inbox.add(AgentInput::Woke);
        }
        self.work.hold.resumes += 1;
        self.tell(Notification::Woke(park.until), step);
    }
}
