//! The machine that watches one repo's default branch, and tells its incident when CI there fails or recovers.

use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};

use crate::{
    calls::{Alert, BranchHealth, Message, ObserveDefaultBranch, Target, Tell},
    contract::{Input, Launch, Machine, Start, View},
    incident::{self, RED_BRANCH},
    machine::{
        self, Lifecycle, Step,
        freshness::{Freshness, Pace, RARELY},
        running::Running,
    },
    messages,
    names::{Repo, Sha},
    settings::Settings,
};

/// `was_sound` and `reported` are what a new workflow begins with. One that runs already keeps its own.
pub fn launch(repo: &Repo, was_sound: bool, reported: Option<Sha>) -> Launch {
    let state = json!({ "repo": repo, "was_sound": was_sound, "reported": reported });
    Launch {
        machine: Machine::DefaultBranch,
        id: workflow_id(repo),
        start: Start { state, inputs: Vec::new() },
    }
}

fn workflow_id(repo: &Repo) -> String {
    format!("{}/default-branch", repo.name)
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct DefaultBranch {
    repo: Repo,
    was_sound: bool,
    reported: Option<Sha>,
    health: Option<BranchHealth>,
    /// What the incident has yet to be told.
    alert: Option<Alert>,
    #[serde(default)]
    is_cancelled: bool,
    #[serde(default)]
    freshness: Freshness,
    #[serde(default)]
    running: Running<Task>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Observe,
    Tell,
}

impl Lifecycle for DefaultBranch {
    const MACHINE: Machine = Machine::DefaultBranch;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { .. } => self.freshness.request(),
            Input::Finished { id, result } => match (self.running.take(id), result) {
                (Some(task), Ok(output)) => {
                    self.running.reset_backoff(task);
                    match task {
                        Task::Observe => self.see(from_value(output)?, step),
                        Task::Tell => self.alert = None,
                    }
                }
                (Some(task), Err(failure)) => {
                    self.freshness.request();
                    self.running.fail(task, &failure, step.now);
                }
                (None, _) => {}
            },
            Input::CancelRequested => self.is_cancelled = true,
            Input::HistoryFull => {}
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        if !self.running.is_idle() {
            return;
        }
        // After a rename, the repo has a new workflow under its new name.
        step.finished = self.is_cancelled || !step.settings.repos.contains(&self.repo);
        match &self.alert {
            _ if step.finished => {}
            Some(alert) => self.tell(alert.clone(), step),
            None => self.look(step),
        }
    }

    fn view(&self, _: &Settings) -> View {
        let status = Status {
            phase: Phase::Working.into(),
            item: workflow_id(&self.repo),
            notes: self.running.trouble().map(messages::trouble).into_iter().collect(),
            ..Status::default()
        };
        machine::view(&status, "Watches CI on the default branch.".into(), &self.repo, &[])
    }
}

impl DefaultBranch {
    fn see(&mut self, health: BranchHealth, step: &Step) {
        self.freshness.finish(step.now);
        // A repeated alert could reopen an issue that a person has closed.
        if self.health.replace(health.clone()).as_ref() == Some(&health) {
            return;
        }
        match health {
            BranchHealth::Sound { ends_an_incident } => {
                (self.was_sound, self.alert) = (true, ends_an_incident.then_some(Alert::Resolved));
            }
            BranchHealth::Red { tip, evidence } => {
                (self.reported, self.alert) = (Some(tip), Some(Alert::Firing(evidence)))
            }
            BranchHealth::Ignored | BranchHealth::Undecided => {}
        }
    }

    fn tell(&mut self, alert: Alert, step: &mut Step) {
        let incident = incident::launch(&self.repo, RED_BRANCH);
        let (target, summary) = match alert {
            Alert::Firing(_) => (Target::Launch(incident), "Report that CI fails"),
            Alert::Resolved => (Target::IfRunning(incident.id), "Report that CI passes again"),
        };
        if self.running.may_start(Task::Tell, step) {
            self.running.start(
                Task::Tell,
                Tell { target, message: Message::Alert(alert) },
                summary,
                step.on_conductor(),
                step,
            );
        }
    }

    fn look(&mut self, step: &mut Step) {
        let poll = step.settings.timing.poll;
        let pace = if self.health == Some(BranchHealth::Undecided) {
            Pace::GrowingFrom(poll)
        } else {
            Pace::OnceThenEvery(poll * 4, RARELY)
        };
        if self.running.may_start(Task::Observe, step) && self.freshness.is_due(pace, step) {
            self.freshness.begin(());
            let call = ObserveDefaultBranch {
                repo: self.repo.clone(),
                was_sound: self.was_sound,
                reported: self.reported.clone(),
            };
            self.running.start(
                Task::Observe,
                call,
                "Read the checks on the default branch",
                step.on_conductor(),
                step,
            );
        }
    }
}
