//! One agent's session: where it is, how far it has come, and what it has cost.

use jiff::{SignedDuration, Timestamp};
use rig_proto::SignalPayload;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::{
    calls::{Cap, Deferral, Priority, Shortage, Turn, TurnEnd, TurnReport},
    contract::{Failure, Route},
    messages,
    names::{Attempt, digest, worker_queue},
    reasons::{Block, WaitReason},
    settings::model_choice::{AgentName, ModelChoice},
    text::{self, clip},
};

/// A person is asked after this many consecutive tries have failed, or have lost their worker.
const MAX_FAILED_TRIES: u32 = 3;
const MAX_LOST_TRIES: u32 = 6;
/// A try that never reached the model costs nothing, so such tries are retried for about two hours
/// to outlast an outage.
const MAX_FREE_TRIES: u32 = 30;
/// A change of agent costs the session its memory, so a shorter outage is waited out.
const OUTAGE_BEFORE_A_FALLBACK: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub finished_turns: u32,
    pub epoch: u32,
    pub checkpoint: Option<u32>,
    pub cost_usd: f64,
    pub cost_is_estimate: bool,
    /// The last worker that ran a turn.
    pub worker: Option<String>,
    /// The queue of the newest turn's role.
    pub queue: String,
    /// The agent of the newest try.
    #[serde(skip_serializing_if = "AgentName::is_default")]
    agent: AgentName,
    #[serde(skip_serializing_if = "Option::is_none")]
    fallback: Option<Fallback>,
    pub priority: Priority,
    /// Up to this epoch, the work was for a branch that has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    old_branch_until: Option<u32>,
    /// Up to this epoch, the conversation was another role's.
    #[serde(skip_serializing_if = "Option::is_none")]
    old_role_until: Option<u32>,
    /// Whether `worker` is still thought to hold the session and serve `queue`.
    held: bool,
    /// Whether a worker has begun the try that is in flight.
    pub started: bool,
    /// A digest of the worker process that began the last try.
    process: String,
    /// Why the last try could not run.
    shortage: Option<Shortage>,
    /// This holds the error once enough tries have failed that a person should be told.
    failing: Option<String>,
    /// The model has rejected the session, so the next try begins a new one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_rejected: bool,
    failed_tries: u32,
    free_tries: u32,
    lost_tries: u32,
}

/// Another agent works in the place of the chosen one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Fallback {
    from: AgentName,
    to: AgentName,
    /// When the chosen one is worth trying again.
    until: Timestamp,
    /// Whether a worker has taken one of its turns.
    is_served: bool,
}

/// What a try of a turn means for its machine.
pub enum Try<T> {
    Finished(T),
    Capped(Cap),
    Deferred(Deferral),
    NoOutcome,
    Again,
    AgainLater(String),
    GiveUp(String),
}

/// What a try means for a machine whose agent only reads, and has nobody to ask.
pub enum Reading<T> {
    /// The turn is over, with its outcome or the reason why it has none.
    Over(Result<T, String>),
    Deferred(Deferral),
    Again,
    AgainLater(String),
}

impl Session {
    pub fn begin(
        &mut self,
        attempt: &Attempt,
        queue: &str,
        max_usd: f64,
        max_minutes: u32,
        choice: ModelChoice,
    ) -> Turn {
        if self.agent != self.agent_for(&choice) {
            (self.held, self.shortage, self.failing) = (false, None, None);
        }
        self.held &= self.queue == queue;
        (self.queue, self.agent) = (queue.to_owned(), self.agent_for(&choice));
        // The default agent is left unsaid, so that a worker which knows of no other can read the call.
        let agent = Some(self.agent).filter(|it| !it.is_default());
        let choice = ModelChoice { agent, ..ModelChoice::of_agent(self.agent).or(choice) };
        self.epoch += 1;
        self.started = false;
        let (number, epoch, checkpoint) = (self.finished_turns + 1, self.epoch, self.checkpoint);
        Turn {
            attempt: attempt.clone(),
            number,
            epoch,
            checkpoint,
            spent_usd: self.cost_usd,
            max_usd,
            max_minutes,
            choice,
            old_branch_until: self.old_branch_until,
            old_role_until: self.old_role_until,
            for_issue: None,
            replaces_session: self.is_rejected,
        }
    }

    /// Whether such a turn would go to another shared queue than the last one did. A fallback that no worker has
    /// taken up ends here, once the chosen agent may be back.
    pub fn would_move(&mut self, queue: &str, choice: &ModelChoice, step: &mut Step) -> bool {
        self.fallback.take_if(|it| !it.is_served && step.reached(it.until));
        self.queue != queue || self.agent != self.agent_for(choice)
    }

    fn agent_for(&self, choice: &ModelChoice) -> AgentName {
        let chosen = choice.agent.unwrap_or_default();
        self.fallback.filter(|it| it.from == chosen).map_or(chosen, |it| it.to)
    }

    /// Changes the agent if its credential is out for long, and answers with the old agent and the new one.
    ///
    /// The fallback keeps the session, unless it is out too and the chosen agent may be back.
    pub fn fall_back(&mut self, deferral: &Deferral, step: &Step) -> Option<(AgentName, AgentName)> {
        let out_until = match deferral.shortage {
            Shortage::UsageLimit { resets: Some(resets) } => resets,
            _ => step.now,
        };
        let is_long = out_until.duration_since(deferral.since?) > OUTAGE_BEFORE_A_FALLBACK;
        if self.fallback.is_some_and(|it| it.to == self.agent) {
            return self.fallback.take_if(|it| is_long && it.until <= step.now).map(|it| (it.to, it.from));
        }
        let to = step.settings.fallback_agent.filter(|it| is_long && *it != self.agent)?;
        self.fallback = Some(Fallback { from: self.agent, to, until: deferral.until, is_served: false });
        Some((self.agent, to))
    }

    fn note_service(&mut self) {
        self.fallback.iter_mut().for_each(|it| it.is_served |= it.to == self.agent);
    }

    pub fn end_fallback(&mut self) {
        self.fallback = None;
    }

    /// Temporal never retries a turn. The machine does, so that it can set a new epoch and choose the queue.
    pub fn turn_route(&self, turn: &Turn, step: &Step) -> Route {
        let time_in_queue = SignedDuration::from_hours(7 * 24);
        let total_timeout = time_in_queue + SignedDuration::from_mins(turn.max_minutes.into());
        let route = self.route(step);
        Route { total_timeout, tries: 1, claim_timeout: route.claim_timeout.or(Some(time_in_queue)), ..route }
    }

    /// Routes a call to the worker that holds the session, or else to the shared queue. A worker takes calls from its
    /// own queue at once, however busy it is, so a call that is not claimed in time means that the worker is gone.
    pub fn route(&self, step: &Step) -> Route {
        match self.worker.as_ref().filter(|_| self.held) {
            Some(worker) => Route {
                claim_timeout: Some(step.settings.timing.worker_lost),
                ..step.on_queue(&worker_queue(worker))
            },
            None => Route {
                total_timeout: SignedDuration::from_hours(24),
                priority: match self.priority {
                    // A session that must move to another worker goes first, because its work has already begun.
                    _ if self.worker.is_some() => Some(1),
                    Priority::High => Some(2),
                    Priority::Normal => None,
                    Priority::Low => Some(4),
                },
                ..step.on_queue(&self.agent.queue(&self.queue))
            },
        }
    }

    /// Clean-up must not delay an item, so the call times out soon if no worker takes it.
    pub fn clearing_route(&self, step: &Step) -> Route {
        Route { claim_timeout: Some(step.settings.timing.worker_lost), ..self.route(step) }
    }

    pub fn awaits_the_fleet(&self) -> bool {
        self.shortage == Some(Shortage::Paused)
    }

    pub fn leave_branch(&mut self) {
        self.old_branch_until = Some(self.epoch);
    }

    /// The next turn begins a conversation of its own, and keeps the work.
    pub fn change_role(&mut self) {
        self.old_role_until = Some(self.epoch);
    }

    /// Whether a checkpoint of this epoch holds work for the present branch.
    pub fn is_of_this_branch(&self, epoch: u32) -> bool {
        Some(epoch) > self.old_branch_until
    }

    pub fn lose_worker(&mut self) {
        self.held = false;
    }

    /// Handles `WORK_STARTED`. Returns true if it is the first such signal for the try in flight.
    pub fn note_start(&mut self, payload: &SignalPayload) -> bool {
        let is_current = payload.id.as_ref().is_none_or(|id| id.ends_with(&format!("/{}", self.epoch)));
        let Some(worker) = payload.actor.as_ref().filter(|_| is_current && !self.started) else {
            return false;
        };
        self.worker = Some(clip(worker, 100));
        self.held = true;
        self.started = true;
        self.note_service();
        self.shortage = None;
        // If the same process starts again, it did not crash: its host slept or was offline, so the
        // lost tries do not count.
        let process = digest(payload.id.as_deref().and_then(|id| id.split('/').next()).unwrap_or_default());
        if std::mem::replace(&mut self.process, process) == self.process {
            self.lost_tries = 0;
        }
        true
    }

    pub fn awaited(&self, max_minutes: u32) -> WaitReason {
        match &self.shortage {
            _ if self.started => WaitReason::Turn { max_minutes },
            Some(shortage) => WaitReason::Shortage(shortage.clone()),
            None => match &self.failing {
                Some(why) => WaitReason::Block(Block::TurnFailed(why.clone())),
                None => WaitReason::Worker { queue: self.agent.queue(&self.queue) },
            },
        }
    }

    pub fn absorb<T>(&mut self, result: Result<TurnReport<T>, Failure>) -> Try<T> {
        let (had_started, was_a_replacement) =
            (std::mem::take(&mut self.started), std::mem::take(&mut self.is_rejected));
        let report = match result {
            Ok(report) => report,
            Err(Failure::Cancelled) => return Try::Again,
            Err(Failure::Unclaimed) => {
                self.lose_worker();
                self.shortage = None;
                return Try::Again;
            }
            Err(failure @ (Failure::TimedOut | Failure::Restarted)) => {
                // A frozen worker's last poll can take a call that it never begins, so such a
                // timeout releases the session.
                self.held &= had_started || failure == Failure::Restarted;
                self.lost_tries += u32::from(had_started || failure == Failure::TimedOut);
                let exhausted = self.lost_tries >= MAX_LOST_TRIES;
                return if exhausted { self.give_up(messages::failure(&failure)) } else { Try::Again };
            }
            Err(Failure::Error(why)) => return self.fail_for_free(why),
        };
        self.note_service();
        // The session sticks to a worker only once that has saved a checkpoint. Until then another
        // may have a better credential.
        if report.checkpoint.is_some() {
            (self.worker, self.held) = (Some(report.worker), true);
        }
        let is_free = report.checkpoint.is_none() && report.session_cost_usd <= self.cost_usd;
        self.cost_usd = self.cost_usd.max(report.session_cost_usd);
        self.cost_is_estimate |= report.cost_is_estimate;
        self.shortage = None;
        self.checkpoint = report.checkpoint.or(self.checkpoint);
        self.epoch = self.epoch.max(self.checkpoint.unwrap_or_default());
        match report.end {
            TurnEnd::Finished(outcome) => {
                self.finished_turns += 1;
                self.start_counting_anew();
                Try::Finished(outcome)
            }
            TurnEnd::Interrupted => Try::Again,
            TurnEnd::Capped(cap) => Try::Capped(cap),
            TurnEnd::Deferred(deferral) => {
                self.shortage = Some(deferral.shortage.clone());
                Try::Deferred(deferral)
            }
            TurnEnd::NoOutcome => Try::NoOutcome,
            TurnEnd::Rejected(why) => {
                // If a new session is rejected too, the old one was not the cause, and is kept.
                self.is_rejected = is_free && self.checkpoint.is_some() && !was_a_replacement;
                self.fail(why)
            }
            TurnEnd::ModelUnavailable(why) => {
                if !is_free {
                    self.start_counting_anew();
                }
                self.fail_for_free(why)
            }
            TurnEnd::Failed(why) if is_free => self.fail_for_free(why),
            TurnEnd::Failed(why) => self.fail(why),
        }
    }

    pub fn absorb_reading<T>(&mut self, result: Result<TurnReport<T>, Failure>) -> Reading<T> {
        let tried = match self.absorb(result) {
            Try::NoOutcome => self.fail(messages::NO_OUTCOME.to_owned()),
            other => other,
        };
        match tried {
            Try::Again | Try::NoOutcome => Reading::Again,
            Try::Deferred(deferral) => Reading::Deferred(deferral),
            Try::AgainLater(why) => Reading::AgainLater(why),
            Try::Finished(outcome) => Reading::Over(Ok(outcome)),
            Try::Capped(cap) => Reading::Over(Err(messages::cap_reached(cap).to_owned())),
            Try::GiveUp(why) => Reading::Over(Err(why)),
        }
    }

    pub fn fail<T>(&mut self, why: String) -> Try<T> {
        self.failed_tries += 1;
        if self.failed_tries >= MAX_FAILED_TRIES { self.give_up(why) } else { Try::AgainLater(why) }
    }

    fn fail_for_free<T>(&mut self, why: String) -> Try<T> {
        self.free_tries += 1;
        if self.free_tries >= MAX_FAILED_TRIES {
            // The fault may be this worker's own, such as a full disk.
            self.lose_worker();
            self.failing.get_or_insert_with(|| clip(&why, text::MAX_REASON));
        }
        if self.free_tries >= MAX_FREE_TRIES { self.give_up(why) } else { Try::AgainLater(why) }
    }

    fn start_counting_anew(&mut self) {
        (self.failed_tries, self.free_tries, self.lost_tries, self.failing) = (0, 0, 0, None);
    }

    fn give_up<T>(&mut self, why: String) -> Try<T> {
        let why = self.failing.take().unwrap_or(why);
        self.start_counting_anew();
        Try::GiveUp(clip(&why, text::MAX_REASON))
    }
}
