//! `rig.toml`, the operator's settings, and the secrets that go with it.

mod agent;
mod in_force;
mod load;
mod sandbox;
mod secrets;
mod sections;
mod services;
#[cfg(test)]
mod tests;

use rig_lifecycle::{
    mask::Mask,
    names::{Repo as ServedRepo, RepoName},
    reports::rates::Rates,
    settings::{
        Caps, ChatSettings, Deadlines, Labels, Person, Reviewers, Service, Settings, Timing,
        model_choice::Role, settings_file,
    },
};
use std::sync::OnceLock;
use std::{collections::BTreeMap, path::PathBuf};

pub use agent::{Agent, AgentRole, McpServer};
pub use load::Environment;
pub use sandbox::{Grants, Sandbox};
pub use secrets::{ModelSecret, Secret};
pub use sections::*;
use serde::{Deserialize, Serialize};
pub use services::{Discord, Linear, Prometheus, Slack};
use toml::Table;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub repos: Vec<RepoName>,
    pub data_dir: PathBuf,
    pub github: GitHub,
    pub temporal: Temporal,
    pub http: Http,
    pub api: Api,
    pub dashboard: Dashboard,
    pub discord: Discord,
    pub slack: Slack,
    pub linear: Linear,
    pub digest: Recurrence,
    pub proposals: Recurrence,
    pub prometheus: Prometheus,
    pub store: Store,
    pub agent: Agent,
    pub sandbox: Sandbox,
    pub commits: Commits,
    pub worker: Worker,
    pub log: Log,
    pub labels: Labels,
    pub timing: Timing,
    pub deadlines: Deadlines,
    pub caps: Caps,
    pub rates: Rates,
    pub review: Reviewers,
    pub people: BTreeMap<String, Person>,
    /// Policy defaults for every repo.
    pub policy: Table,
    pub repo: BTreeMap<RepoName, Repo>,
    /// The file that this was read from.
    #[serde(skip)]
    pub source: Option<PathBuf>,
    /// Every file that holds a secret.
    #[serde(skip)]
    secret_files: Vec<PathBuf>,
    #[serde(skip)]
    environment: Environment,
    #[serde(skip)]
    mask: OnceLock<Mask>,
}

impl Config {
    /// `store` is the id of the store. `chat` is the service, if there is one, and whether rig listens there.
    pub fn settings(&self, repos: Vec<ServedRepo>, store: String, chat: Option<(Service, bool)>) -> Settings {
        let (service, listens) = chat.unwrap_or_default();
        let (conductor_channel, pipeline_bots) = match service {
            Service::Slack => (&self.slack.conductor_channel, &self.slack.pipeline_bots),
            Service::Discord | Service::Linear => {
                (&self.discord.conductor_channel, &self.discord.pipeline_bots)
            }
        };
        Settings {
            repos,
            labels: self.labels.clone(),
            timing: self.timing.clone(),
            deadlines: self.deadlines.clone(),
            caps: self.caps.clone(),
            review: self.review.clone(),
            people: self.people.clone(),
            dev: self.agent.choice(Role::Developer),
            reviewer: self.agent.choice(Role::Reviewer),
            architect: self.agent.choice(Role::Architect),
            fallback_agent: self.agent.fallback_agent,
            store,
            token_owner: None,
            chat: ChatSettings {
                service,
                is_on: chat.is_some(),
                listens,
                has_conductor_channel: listens && conductor_channel.is_some(),
                pipeline_bots: pipeline_bots.clone(),
            },
        }
    }

    pub fn policy_defaults(&self, repo: &RepoName) -> Table {
        let mut defaults = self.policy.clone();
        settings_file::overlay(
            &mut defaults,
            self.repo.get(repo).map(|it| it.policy.clone()).unwrap_or_default(),
        );
        defaults
    }

    pub fn store_path(&self) -> PathBuf {
        self.store.path.clone().unwrap_or_else(|| self.data_dir.join("store"))
    }

    /// The variables that the process started with.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.environment.0
    }

    pub fn model_base_url(&self) -> Option<String> {
        self.agent.base_url.clone().or_else(|| self.environment.get("ANTHROPIC_BASE_URL").map(String::from))
    }
}
