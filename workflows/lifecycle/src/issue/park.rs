//! Parking an item, and waking it.

use serde::{Deserialize, Serialize};

use super::{Issue, Task};
use crate::{
    calls::{AgentInput, ShowWaiting, Waking},
    machine::Step,
    names::Sha,
    reasons::{Block, Notification},
    until::Until,
};
use rig_proto::Phase;

/// By the agent, for one item.
const MAX_PARKS: u32 = 10;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Park {
    pub until: Until,
    pub by_agent: bool,
    /// Of the base, if a check there is awaited.
    pub tip: Option<Sha>,
}

/// As far as rig put it there: an item that was never parked leaves a label of that name alone.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WaitingLabel {
    #[default]
    Off,
    On,
    /// A call failed, perhaps after it took effect.
    InDoubt,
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
        // A person's word stands. The agent can park again when that is over.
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
        self.work.look.invalidate();
        self.tell(Notification::Parked(until), step);
    }

    pub(super) fn see_waking(&mut self, waking: Waking, step: &mut Step) {
        match waking {
            Waking::Due => self.wake_up(step),
            Waking::NotYet(tip) => self.work.hold.park.iter_mut().for_each(|park| park.tip = tip.clone()),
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
        self.work.look.invalidate();
        self.tell(Notification::Woke(park.until), step);
    }

    pub(super) fn keep_waiting_label(&mut self, step: &mut Step) {
        let is_on = !self.work.has_ended() && self.phase() == Phase::Parked;
        if self.owes_the_label(is_on) && self.running.may_start(Task::Label, step) {
            self.work.outbox.waiting_label = if is_on { WaitingLabel::On } else { WaitingLabel::Off };
            let summary = format!(
                "{} the label `{}`",
                if is_on { "Add" } else { "Remove" },
                step.settings.labels.waiting
            );
            self.running.start(
                Task::Label,
                ShowWaiting { item: self.item.clone(), is_on },
                summary,
                step.on_conductor(),
                step,
            );
        }
    }

    pub(super) fn owes_the_label(&self, is_on: bool) -> bool {
        self.work.outbox.waiting_label != if is_on { WaitingLabel::On } else { WaitingLabel::Off }
    }
}
