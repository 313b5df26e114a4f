//! A worker: its settings, its folders and its slots. `serve` gives it calls, and `turn` runs them.

mod home;
pub(crate) mod journal;
pub(crate) mod live_messages;
pub(crate) mod stats;

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU16,
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result};
pub use home::Home;
use rig_agents::{Agent, Server};
use rig_git::Remote;
use rig_github::GitHub;
use rig_lifecycle::{
    calls::Turn,
    names::{Repo, RepoName},
    reports::rates::Rates,
    settings::{
        Timing,
        model_choice::{AgentName, ModelChoice},
    },
};
use rig_sandbox::Access;
use rig_store::Store;
use rig_temporal::Temporal;
pub use stats::WorkerStats;
use uuid::Uuid;

use self::live_messages::LiveMessages;

/// What the calls on a worker's queues work with.
pub struct Worker {
    pub name: String,
    pub github: GitHub,
    pub store: Store,
    pub temporal: Temporal,
    pub home: Home,
    pub agents: BTreeMap<AgentName, Box<dyn Agent>>,
    pub role: RoleSettings,
    /// A review worker takes these turns too.
    pub architect: RoleSettings,
    pub rates: Rates,
    pub timing: Timing,
    /// How long the logs and the evidence of ended work are kept. `None` is for ever.
    pub keep_days: Option<NonZeroU16>,
    /// A repo that has no entry here uses `common_access`.
    pub access: HashMap<RepoName, Access>,
    pub common_access: Access,
    pub signing: Option<Signing>,
    /// This id is new at each start, so a workflow can tell a worker that crashed from one whose host slept.
    pub process_id: Uuid,
    pub stats: Arc<WorkerStats>,
    pub live_messages: LiveMessages,
}

/// What the operator gives the agent in one role.
#[derive(Default)]
pub struct RoleSettings {
    pub choice: ModelChoice,
    pub instructions: String,
    pub servers: Vec<Server>,
}

/// GitHub checks a signature against the keys of the committer's account, which may not be rig's own.
pub struct Signing {
    pub key: PathBuf,
    pub name: Option<String>,
    pub email: Option<String>,
}

impl Worker {
    pub(crate) fn agent(&self, turn: &Turn) -> Result<&dyn Agent> {
        let lacks = || format!("the worker {} no longer has {}", self.name, turn.agent().title());
        self.agents.get(&turn.agent()).map(Box::as_ref).with_context(lacks)
    }

    pub(crate) fn access_to(&self, repo: &Repo) -> &Access {
        self.access.get(&repo.name).unwrap_or(&self.common_access)
    }

    pub(crate) async fn remote(&self, repo: &Repo) -> Result<Remote> {
        remote(&self.github, repo).await
    }
}

/// Callers fetch the remote just before each use, since an App's token can expire during a turn.
pub(crate) async fn remote(github: &GitHub, repo: &Repo) -> Result<Remote> {
    let access = github.repo(repo).git_access().await?;
    Ok(Remote { url: access.url.into(), host: github.git_host(), token: Some(access.token) })
}
