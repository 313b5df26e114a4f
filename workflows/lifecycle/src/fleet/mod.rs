//! The machine for what items share: the day's spend, credentials that are out of action, permits and workers.

mod census;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

pub use census::Heartbeat;
use jiff::{SignedDuration, Timestamp};
use rig_proto::{Phase, Signal, SignalPayload};
use serde::{Deserialize, Serialize};
use serde_json::from_value;

use crate::{
    calls::{
        FleetStatus, Permit, Post, PostFleetNews, Queue, Report, Survey, SurveyQueue, Target, Wake, WakeAll,
    },
    contract::{Input, Launch, Machine, Start, View, json},
    machine::{
        Lifecycle, Step,
        running::{Escalation, Running},
    },
    messages,
    names::{FLEET_ID, Item, digest},
    settings::Settings,
    watch::Watch,
};

const REMEMBERED_COSTS: usize = 128;
const REMEMBERED_RECEIPTS: usize = 64;
const MAX_QUEUED: usize = 8;
/// A queue with waiters is checked this often for a holder that was terminated without releasing its permit.
const SURVEY_PAUSE: SignedDuration = SignedDuration::from_mins(5);

const WATCH_AFTER_A_REFUSAL: SignedDuration = SignedDuration::from_mins(30);

pub fn launch() -> Launch {
    Launch {
        machine: Machine::Fleet,
        id: FLEET_ID.to_owned(),
        start: Start { state: json(&Fleet::default()), inputs: Vec::new() },
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fleet {
    status: FleetStatus,
    running: Running<Task>,
    counted: VecDeque<String>,
    /// Queues whose waiters have not been looked for since something changed.
    unsurveyed: BTreeSet<String>,
    last_round: Timestamp,
    /// These posts are waiting to be sent to the conductor's channel.
    letters: Vec<Post>,
    must_wake_all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Survey,
    Wake,
    Chat,
}

impl Lifecycle for Fleet {
    const MACHINE: Machine = Machine::Fleet;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        self.status.turn_the_day(step.now);
        match input {
            Input::Signal { name: name @ (Signal::Pause | Signal::Resume), .. } => {
                self.switch(name == Signal::Pause, step)
            }
            // A signal whose payload is not a `Report` only makes the fleet take a step.
            Input::Signal { payload, .. } => payload
                .ok()
                .and_then(|it| from_value(it).ok())
                .into_iter()
                .for_each(|report| self.take(report, step)),
            Input::Finished { id, result } => match (self.running.take(id), result) {
                (Some(Task::Survey), Ok(survey)) => self.grant_to_waiters(from_value(survey)?, step),
                (Some(Task::Survey), Err(failure)) => {
                    self.running.fail(Task::Survey, &failure, step.now);
                    self.survey_all();
                }
                (Some(Task::Chat), Ok(posted)) => {
                    let posted: Vec<String> = from_value(posted)?;
                    self.letters.retain(|queued| !posted.contains(&queued.cause));
                    self.running.reset_backoff(Task::Chat);
                }
                (Some(Task::Chat), Err(failure)) => {
                    if let Escalation::GiveUp(_) = self.running.fail(Task::Chat, &failure, step.now) {
                        self.letters.clear();
                        self.running.reset_backoff(Task::Chat);
                    }
                }
                (Some(Task::Wake), Err(failure)) => {
                    self.running.fail(Task::Wake, &failure, step.now);
                    self.must_wake_all = true;
                }
                (Some(Task::Wake), Ok(_)) => self.running.reset_backoff(Task::Wake),
                (None, _) => {}
            },
            // The fleet never ends, because it would forget the day's spend.
            Input::CancelRequested | Input::HistoryFull => {}
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        self.status.turn_the_day(step.now);
        self.status.daily_usd = step.settings.caps.daily_usd;
        self.status.store = step.settings.store.clone();
        if !self.letters.is_empty() && self.running.may_start(Task::Chat, step) {
            let (call, summary) =
                (PostFleetNews { posts: self.letters.clone() }, format!("Chat: {}", self.letters[0].text));
            self.running.start(Task::Chat, call, summary, step.on_conductor(), step);
        }
        if self.must_wake_all && self.running.may_start(Task::Wake, step) {
            self.must_wake_all = false;
            self.running.start(Task::Wake, WakeAll {}, "Wake every item", step.on_conductor(), step);
        }
        self.status.outages.retain(|_, outage| step.now < outage.until + SignedDuration::from_hours(24));
        self.status
            .queues
            .values_mut()
            .for_each(|queue| queue.watched_until = queue.watched_until.filter(|end| *end > step.now));
        self.status.queues.retain(|_, queue| may_have_waiters(queue) || !queue.holders.is_empty());
        if self.status.queues.values().any(may_have_waiters) && step.reached(self.last_round + SURVEY_PAUSE) {
            self.last_round = step.now;
            step.reached(step.now + SURVEY_PAUSE);
            self.survey_all();
        }
        while self.running.may_start(Task::Survey, step)
            && let Some(key) = self.unsurveyed.pop_first()
        {
            if let Some(Queue { repo, permit, holders, .. }) = self.status.queues.get(&key).cloned() {
                let summary = format!("Find who is next in {}", repo.name);
                self.running.start(
                    Task::Survey,
                    SurveyQueue { repo, permit, holders, capacity: capacity(permit, step.settings) },
                    summary,
                    step.on_conductor(),
                    step,
                );
            }
        }
    }

    fn view(&self, _: &Settings) -> View {
        let details = messages::fleet_report(&self.status);
        View {
            status: json(&self.status),
            phase: Phase::Working.into(),
            watches: vec![FLEET_ID.into()],
            details,
            ..View::default()
        }
    }
}

impl Fleet {
    fn take(&mut self, report: Report, step: &mut Step) {
        match report {
            Report::Wants { receipt, item, permits } => {
                let held_merges = self.status.permits_of(&item).contains(&Permit::HoldMerges);
                self.must_wake_all |= held_merges != permits.contains(&Permit::HoldMerges);
                for permit in Permit::ALL {
                    self.consider(&item, permit, permits.contains(&permit), step);
                }
                self.status.receipts.truncate(REMEMBERED_RECEIPTS - 1);
                self.status.receipts.insert(0, receipt);
            }
            Report::Spent { key, at, usd, is_estimate } => {
                let key = digest(&key);
                if !self.counted.contains(&key) && self.status.is_today(at) && usd > 0.0 {
                    *(if is_estimate {
                        &mut self.status.estimated_usd
                    } else {
                        &mut self.status.billed_usd
                    }) += usd;
                    self.counted.truncate(REMEMBERED_COSTS - 1);
                    self.counted.push_front(key);
                }
            }
            Report::Refused { credential, mut outage } => {
                // If nobody has tried the credential for long, it may have worked meanwhile.
                let ongoing = self
                    .status
                    .outages
                    .get(&credential)
                    .filter(|it| step.now < it.until + SignedDuration::from_hours(1));
                outage.since = ongoing.and_then(|it| it.since).or(Some(step.now));
                match self.status.outages.get(&credential).filter(|known| known.shortage == outage.shortage) {
                    Some(known) => outage.reporter = known.reporter.clone(),
                    None => self
                        .tell(messages::at_time(&messages::outage_begun(&outage.shortage), step.now), step),
                }
                self.status.outages.insert(credential, outage);
            }
            Report::Works { credential } => drop(self.status.outages.remove(&credential)),
            Report::Census(census) => {
                census
                    .news_since(&self.status.census, step.now)
                    .into_iter()
                    .for_each(|text| self.tell(text, step));
                self.status.census = census;
            }
        }
    }

    fn switch(&mut self, is_paused: bool, step: &mut Step) {
        if std::mem::replace(&mut self.status.is_paused, is_paused) != is_paused {
            self.tell(messages::at_time(messages::fleet_switched(is_paused), step.now), step);
            self.must_wake_all = true;
        }
    }

    fn tell(&mut self, text: String, step: &mut Step) {
        step.news.push(text.clone());
        if step.settings.chat.is_on {
            self.letters.drain(..self.letters.len().saturating_sub(MAX_QUEUED - 1));
            self.letters.push(Post {
                cause: digest(&format!("{}{text}", step.now)),
                text,
                ..Post::default()
            });
        }
    }

    /// Grants or releases a permit. While others wait, a newcomer must queue even if a permit is free.
    fn consider(&mut self, item: &Item, permit: Permit, is_wanted: bool, step: &Step) {
        let (key, id) = (Watch::Permit(permit).key(&item.repo), item.to_string());
        let fresh = Queue {
            repo: item.repo.clone(),
            permit,
            holders: Vec::new(),
            contended: false,
            watched_until: None,
        };
        let queue = self.status.queues.entry(key.clone()).or_insert(fresh);
        let has_room = |queue: &Queue| queue.holders.len() < capacity(permit, step.settings);
        match (is_wanted, queue.holders.contains(&id)) {
            (true, false) if has_room(queue) && !queue.contended => queue.holders.push(id),
            (true, false) => {
                (queue.contended, queue.watched_until) = (true, Some(step.now + WATCH_AFTER_A_REFUSAL))
            }
            (false, true) => queue.holders.retain(|holder| *holder != id),
            (true, true) | (false, false) => return,
        }
        if queue.contended && has_room(queue) {
            self.unsurveyed.insert(key);
        }
    }

    fn grant_to_waiters(&mut self, Survey { repo, permit, gone, waiting }: Survey, step: &mut Step) {
        self.running.reset_backoff(Task::Survey);
        let Some(queue) = self.status.queues.get_mut(&Watch::Permit(permit).key(&repo)) else { return };
        queue.holders.retain(|holder| !gone.contains(holder));
        let Some(waiting) = waiting else {
            // The survey found no room and skipped the waiters, so the queue stays contended and is
            // surveyed when there is room.
            queue.contended = true;
            let has_room = queue.holders.len() < capacity(permit, step.settings);
            return self.unsurveyed.extend(has_room.then(|| Watch::Permit(permit).key(&repo)));
        };
        let mut waiting: Vec<_> = waiting.into_iter().filter(|id| !queue.holders.contains(id)).collect();
        let room = capacity(permit, step.settings).saturating_sub(queue.holders.len());
        queue.contended = waiting.len() > room || room == 0;
        waiting.truncate(room);
        for id in waiting {
            queue.holders.push(id.clone());
            let (summary, payload) = (format!("Wake {id}"), SignalPayload::from_intake(FLEET_ID));
            let call = Wake { target: Target::IfRunning(id), signal: Signal::Refresh, payload };
            self.running.start(Task::Wake, call, summary, step.on_conductor(), step);
        }
    }

    fn survey_all(&mut self) {
        let contended = self.status.queues.iter().filter(|(_, queue)| may_have_waiters(queue));
        self.unsurveyed.extend(contended.map(|(key, _)| key.clone()));
    }
}

fn may_have_waiters(queue: &Queue) -> bool {
    queue.contended || queue.watched_until.is_some()
}

fn capacity(permit: Permit, settings: &Settings) -> usize {
    match permit {
        Permit::OpenPr => settings.caps.open_prs.get(),
        Permit::Update => 1,
        Permit::HoldMerges => usize::MAX,
    }
}
