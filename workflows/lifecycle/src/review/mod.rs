//! This machine reviews one PR, in one session that resumes at each push. The item reads the verdict from GitHub.

mod absorb;
mod plan;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};

use crate::{
    calls::Reviewable,
    contract::{Input, Launch, Machine, Start, View},
    gate::ReviewVerdict,
    machine::{
        self, Lifecycle, Step, freshness::Freshness, running::Running, session::Session, signals::Signals,
        wait::Wait,
    },
    messages::{self, Subject},
    names::{Attempt, Item, Key, Sha},
    settings::{Settings, model_choice::ModelChoice},
    watch::Watch,
};

pub fn launch(pr: &Item, origin: Option<Origin>) -> Launch {
    let state = serde_json::json!({ "pr": pr, "origin": origin });
    Launch { machine: Machine::Review, id: pr.review_id(), start: Start { state, inputs: Vec::new() } }
}

/// The item that the PR is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub issue: u64,
    pub brief: Option<Key>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Review {
    pr: Item,
    origin: Option<Origin>,
    #[serde(default)]
    running: Running<Task>,
    #[serde(default)]
    signals: Signals,
    #[serde(default)]
    work: Work,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    /// This is the session's start time in milliseconds, so a reopened PR gets a new attempt.
    attempt: u64,
    freshness: Freshness,
    wait: Option<Wait>,
    session: Session,
    seen: Option<Reviewable>,
    /// The head that the item says it pushed, while GitHub still shows another.
    expected: Option<String>,
    /// An item has asked for reviews, though this workflow may have begun without one.
    has_item: bool,
    own_push: Option<String>,
    /// When the head last moved.
    moved: Option<Timestamp>,
    stage: Stage,
    /// The head of the last review, which a stale read may not show yet.
    published: Option<Sha>,
    last_findings: Option<Key>,
    rounds: u32,
    /// The newest `/rig review` that has been acted on.
    command: u64,
    /// A person asked for a review, even if the head has one.
    again: bool,
    /// This is what the session had cost when a person last asked for a review. The budget counts from there.
    granted_at_usd: f64,
    /// The session's cost at which the item's budget is spent.
    ceiling_usd: Option<f64>,
    choice: ModelChoice,
    ended: bool,
    recorded: bool,
    cleared: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    #[default]
    Idle,
    Reviewing(Sha),
    Publishing {
        head: Sha,
        findings: Result<Key, String>,
    },
    Reporting(ReviewVerdict),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Observe,
    Turn,
    Publish,
    Report,
    Tell,
    Record,
    Clear,
}

impl Lifecycle for Review {
    const MACHINE: Machine = Machine::Review;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { name, payload } => self.absorb_signal(name, payload, step),
            Input::Finished { id, result } => self.absorb_result(id, result, step)?,
            Input::CancelRequested => self.work.ended = true,
            Input::HistoryFull => self.running.cancel(Task::Turn, step),
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        if self.work.attempt == 0 {
            self.work.attempt = step.now.as_millisecond().unsigned_abs();
        }
        while self.begin(self.plan(), step).is_continue() {}
        self.look(step);
    }

    fn view(&self, settings: &Settings) -> View {
        let (status, details) = self.status(settings);
        machine::view(&status, details, &self.pr.repo, &[Watch::Repo, Watch::PrItself(self.pr.number)])
    }
}

impl Review {
    /// Returns the status, and the report that Temporal's UI shows.
    fn status(&self, settings: &Settings) -> (Status, String) {
        let work = &self.work;
        let head = work.seen.as_ref().map(|seen| &seen.head);
        let subject = Subject { pr: Some(self.pr.number), head, ..Subject::bare(&settings.labels) };
        let phase = match work.stage {
            _ if work.ended => Phase::Done,
            Stage::Reviewing(_) if !work.session.started => Phase::Queued,
            Stage::Reviewing(_) | Stage::Publishing { .. } | Stage::Reporting(_) => Phase::Working,
            Stage::Idle => Phase::Checking,
        };
        let awaited = work.wait.as_ref().map(|wait| &wait.on);
        let notes = [self.running.trouble().map(messages::trouble), self.signals.ignored.clone()];
        let status = Status {
            phase: phase.into(),
            waiting_for: awaited.map(|on| messages::awaited(on, &subject)).unwrap_or_default(),
            pr: self.pr.number.try_into().unwrap_or_default(),
            head: head.map(Sha::to_string).unwrap_or_default(),
            session_id: self.attempt().session_id().to_string(),
            worker: work.session.worker.clone().unwrap_or_default(),
            cost_usd: (work.session.cost_usd * 1e6).round() / 1e6,
            cost_is_estimate: work.session.cost_is_estimate,
            item: self.pr.review_id(),
            title: format!("Review of #{}", self.pr.number),
            notes: notes.into_iter().flatten().collect(),
            ..Status::default()
        };
        let details = messages::report(&status, awaited, None, &subject);
        (status, details)
    }
    fn attempt(&self) -> Attempt {
        Attempt { item: self.pr.clone(), id: self.work.attempt }
    }
}
