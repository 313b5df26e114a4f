//! This machine handles one incident. It files one issue, and runs a triage whenever the failure
//! returns after a quiet time.

mod plan;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use rig_proto::{Phase, Signal, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value};

use crate::{
    calls::{Alert, Filed, IncidentSeen, TurnReport},
    contract::{Failure, Input, Launch, Machine, Start, View},
    machine::{
        self, Lifecycle, Step,
        freshness::Freshness,
        running::{Escalation, Running},
        session::{Reading, Session},
        signals::read_signal_payload,
        wait::Wait,
    },
    messages::{self, Subject},
    names::{Attempt, FLEET_ID, Item, Key, Repo},
    reference::Reference,
    settings::Settings,
    watch::Watch,
};

/// This names the incident for failing CI on the default branch. All other incidents come from alerts.
pub const RED_BRANCH: &str = "default-branch";

/// A triage stores the report under this key, so that it can go to the chat when the issue must not show it.
pub fn report_key(triage: &Attempt) -> Key {
    triage.key("report")
}

/// The folder where each triage of an issue, or the study that proposed it, leaves what an agent needs to fix it.
pub fn details_key(issue: &Item) -> Key {
    Key(format!("incidents/{}/issues/{}", issue.repo.id, issue.number))
}

/// `name` is the same for every sighting of the incident.
pub fn launch(repo: &Repo, name: &str) -> Launch {
    let id = format!("{}/incident/{name}", repo.name);
    let state = serde_json::json!({ "repo": repo, "id": id });
    Launch { machine: Machine::Incident, id, start: Start { state, inputs: Vec::new() } }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Incident {
    repo: Repo,
    id: String,
    #[serde(default)]
    running: Running<Task>,
    #[serde(default)]
    work: Work,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    issue: Option<u64>,
    freshness: Freshness,
    seen: Option<IncidentSeen>,
    wait: Option<Wait>,
    last_fired: Timestamp,
    resolved: Option<Timestamp>,
    episode: Option<Episode>,
    episodes: u32,
    /// This is what the earlier episodes cost.
    earlier_cost_usd: f64,
    is_cancelled: bool,
    /// Since when the issue has been seen closed as completed.
    closed: Option<Timestamp>,
    /// The policy starts a fix only once. Any further fix must be started by a person.
    has_started_a_fix: bool,
    has_ended: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Episode {
    began: Timestamp,
    evidence: Key,
    session: Session,
    /// `Err` says why the triage could not finish.
    finding: Option<Result<Key, String>>,
    done: Vec<Task>,
    reopens: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Observe,
    File,
    Turn,
    Comment,
    Chat,
    Start,
    Record,
    Clear,
    SayRecovered,
    Reopen,
}

impl Lifecycle for Incident {
    const MACHINE: Machine = Machine::Incident;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { name: Signal::Cancel, .. } | Input::CancelRequested => {
                self.work.is_cancelled = true
            }
            Input::Signal { name, payload } => self.absorb_signal(name, payload.unwrap_or_default(), step),
            Input::Finished { id, result } => self.absorb_result(id, result, step)?,
            Input::HistoryFull => self.running.cancel(Task::Turn, step),
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        self.look(step);
        let next = self.plan(step);
        self.begin(next, step);
    }

    fn view(&self, settings: &Settings) -> View {
        let status = self.status(settings);
        let details = format!("**rig: {}.** {}", status.phase, status.title);
        let watches: Vec<_> = [Watch::Incidents, Watch::Repo]
            .into_iter()
            .chain(self.work.issue.map(|it| Watch::Other(Reference::own(it))))
            .collect();
        machine::view(&status, details, &self.repo, &watches)
    }
}

impl Incident {
    fn absorb_signal(&mut self, name: Signal, payload: Value, step: &mut Step) {
        match (from_value(payload.clone()), read_signal_payload(payload), &mut self.work.episode) {
            (Ok(alert), ..) => self.see(alert, step),
            (_, Ok(payload), Some(episode)) if name == Signal::WorkStarted => {
                episode.session.note_start(&payload);
            }
            (_, Ok(payload), Some(episode))
                if episode.session.awaits_the_fleet() && payload.source.as_deref() == Some(FLEET_ID) =>
            {
                self.running.reset_backoff(Task::Turn)
            }
            _ => self.work.freshness.request(),
        }
    }

    fn see(&mut self, alert: Alert, step: &Step) {
        let work = &mut self.work;
        let Alert::Firing(evidence) = alert else {
            work.resolved.get_or_insert(step.now);
            return;
        };
        let had_resolved = work.resolved.take().is_some();
        // An alert that keeps firing reopens the issue only after the quiet time, so that the fix can be deployed.
        let reopens =
            work.closed.is_some_and(|since| had_resolved || step.now >= since + step.settings.timing.quiet);
        work.last_fired = step.now;
        let is_news = |it: &Episode| {
            it.done.contains(&Task::SayRecovered) || (reopens && it.done.contains(&Task::Comment))
        };
        if work.episode.as_ref().is_none_or(is_news) {
            work.closed = None;
            work.earlier_cost_usd += work.episode.as_ref().map_or(0.0, |it| it.session.cost_usd);
            work.episode = Some(Episode {
                began: step.now,
                evidence,
                session: Session::default(),
                finding: None,
                done: Vec::new(),
                reopens,
            });
            work.episodes += 1;
        }
    }

    fn absorb_result(
        &mut self,
        id: u64,
        result: Result<Value, Failure>,
        step: &mut Step,
    ) -> serde_json::Result<()> {
        let Some(task) = self.running.take(id) else { return Ok(()) };
        match (task, result) {
            (Task::Turn, Ok(report)) => self.absorb_turn(Ok(from_value(report)?), step),
            (Task::Turn, Err(failure)) => self.absorb_turn(Err(failure), step),
            (Task::Observe, Ok(seen)) => {
                self.running.is_offline = false;
                self.running.reset_backoff(task);
                self.work.freshness.finish(step.now);
                let seen: IncidentSeen = from_value(seen)?;
                let is_completed =
                    self.work.issue.is_some() && self.is_fresh() && !seen.issue_is_open && !seen.is_dismissed;
                self.work.closed = self.work.closed.or(Some(step.now)).filter(|_| is_completed);
                self.work.seen = Some(seen);
            }
            (Task::File, Ok(filed)) => match from_value::<Result<Filed, String>>(filed)? {
                Ok(Filed { number, .. }) => {
                    self.running.reset_backoff(task);
                    self.work.issue = Some(number);
                    step.news.push(format!("Filed #{number}."));
                }
                Err(why) => {
                    step.news.extend(
                        (self.running.failures_of(task) == 0).then(|| messages::incident_not_filed(&why)),
                    );
                    self.absorb_failure(task, &Failure::Error(why), step);
                }
            },
            (Task::Clear, _) | (_, Ok(_)) => {
                self.running.reset_backoff(task);
                if let Some(episode) = &mut self.work.episode {
                    episode.done.push(task);
                }
                self.work.has_started_a_fix |= task == Task::Start;
            }
            (_, Err(failure)) => self.absorb_failure(task, &failure, step),
        }
        Ok(())
    }

    /// An incident whose issue cannot be filed ends. The alert's next firing starts it again.
    fn absorb_failure(&mut self, task: Task, failure: &Failure, step: &Step) {
        self.work.freshness.request();
        self.running.is_offline |= task == Task::Observe;
        if let Escalation::GiveUp(_) = self.running.fail(task, failure, step.now) {
            self.running.reset_backoff(task);
            self.work.is_cancelled |= task == Task::File;
            if let Some(episode) = &mut self.work.episode {
                episode.done.push(task);
            }
        }
    }

    fn absorb_turn(&mut self, result: Result<TurnReport<Key>, Failure>, step: &mut Step) {
        let Some(episode) = &mut self.work.episode else { return };
        episode.finding = Some(match episode.session.absorb_reading(result) {
            Reading::Again => return,
            Reading::Deferred(deferral) => {
                return match episode.session.fall_back(&deferral, step) {
                    Some((from, to)) => step.news.push(crate::messages::fell_back(from, to)),
                    None => self.running.defer(Task::Turn, deferral.until, step.now),
                };
            }
            Reading::AgainLater(why) => return self.running.back_off(Task::Turn, &why, step.now),
            Reading::Over(finding) => finding,
        });
        self.running.reset_backoff(Task::Turn);
    }

    fn question(&self) -> (Option<u64>, u32, bool) {
        let has_reopened = self.work.episode.as_ref().is_some_and(|it| it.done.contains(&Task::Reopen));
        (self.work.issue, self.work.episodes, has_reopened)
    }

    fn is_fresh(&self) -> bool {
        self.work.freshness.is_fresh(self.question())
    }

    /// An alert describes production, so its details stay off a public repo's issues. That repo's
    /// CI logs are public anyway.
    fn is_confidential(&self) -> bool {
        !self.id.ends_with(RED_BRANCH) && !self.work.seen.as_ref().is_some_and(|seen| seen.is_private)
    }

    /// Each episode has a session of its own.
    fn attempt(&self) -> Option<Attempt> {
        let id = self.work.episode.as_ref()?.began.as_millisecond().unsigned_abs();
        Some(Attempt { item: Item::new(&self.repo, self.work.issue?), id })
    }

    fn status(&self, settings: &Settings) -> Status {
        let (work, session) = (&self.work, self.work.episode.as_ref().map(|it| &it.session));
        let state = if work.resolved.is_some() { "resolved" } else { "firing" };
        let phase = match (&work.wait, session) {
            _ if work.has_ended => Phase::Done,
            (_, Some(session)) if session.started => Phase::Working,
            (Some(_), _) => Phase::Queued,
            (None, _) => Phase::Parked,
        };
        Status {
            phase: phase.into(),
            waiting_for: work
                .wait
                .as_ref()
                .map(|wait| messages::awaited(&wait.on, &Subject::bare(&settings.labels)))
                .unwrap_or_default(),
            session_id: self.attempt().map(|it| it.session_id().to_string()).unwrap_or_default(),
            worker: session.and_then(|it| it.worker.clone()).unwrap_or_default(),
            cost_usd: work.earlier_cost_usd + session.map_or(0.0, |it| it.cost_usd),
            cost_is_estimate: session.is_some_and(|it| it.cost_is_estimate),
            item: self.id.clone(),
            title: work
                .issue
                .map_or(format!("An incident, {state}"), |number| format!("The incident #{number}, {state}")),
            notes: self.running.trouble().map(messages::trouble).into_iter().collect(),
            ..Status::default()
        }
    }
}
