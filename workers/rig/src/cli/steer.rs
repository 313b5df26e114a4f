//! `rig start`, `pause`, `resume` and `cancel`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rig_config::Config;
use rig_effects::pause_fleet;
use rig_lifecycle::{issue, messages, names::Item};
use rig_proto::{Signal, SignalPayload, Status};
use rig_temporal::Temporal;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::item;
use crate::{
    clients,
    sign_in::{Role, check_repo, connect_as},
    telemetry::say,
};

/// How long a command waits to see what came of it.
const TIMEOUT: Duration = Duration::from_secs(5);
/// How long it waits for the item to take its signal.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct One {
    #[arg(help = item::HELP)]
    item: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct OneOrAll {
    #[arg(help = item::HELP, required_unless_present = "all")]
    item: Option<String>,
    /// The whole fleet. An item that was paused by itself stays so
    #[arg(long, conflicts_with = "item")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl One {
    /// Only a writer's label starts an item, so this needs a person's token even where rig has Apps.
    pub async fn start(self, config: &Config) -> Result<()> {
        let (id, label) = (item::read_id(&self.item, config)?, &config.labels.ready);
        let (name, number) = id.split_once('#').context("no number")?;
        let (name, number) = (name.parse()?, number.parse().context("only an issue can be started")?);
        let is_served = config.repos.contains(&name) || clients::served_repos(config).await?.contains(&name);
        ensure!(config.repos.is_empty() || is_served, "rig does not serve {name}; add it to `repos`");
        let temporal = clients::temporal(config, "rig-cli").await?;
        let is_running = temporal.is_running(&id).await?;
        ensure!(!is_running, "{id} is under way already; see `rig status {id}`");
        let github = connect_as(config, None).await;
        let github = github
            .with_context(|| format!("only a person can start an item; add the label `{label}` on GitHub"))?;
        let api = github.repo(&check_repo(&github, &name, Role::Dev).await?);
        let issue = api.issue(number).await?.filter(|issue| !issue.is_pr() && issue.is_open());
        if issue.with_context(|| format!("{id} is not an open issue"))?.has_label(label) {
            api.remove_label(number, label).await?;
        }
        api.add_label(number, label).await.context("cannot label the issue")?;
        // Otherwise the item shows only at the next poll.
        if is_served {
            let launch = issue::launch(&Item::new(api.repo(), number));
            temporal.launch(&launch, Signal::Refresh, &SignalPayload::from_intake("cli")).await?;
        }
        if self.json {
            say(json!({ "item": id }))
        } else {
            say(format_args!("Labelled {id} `{label}`. Follow it with `rig status {id} --watch`."))
        }
        Ok(())
    }

    pub async fn send(self, signal: Signal, config: &Config) -> Result<()> {
        let (temporal, id, before) = item::find(&self.item, config).await?;
        let after = send(&temporal, &id, &before, signal, SignalPayload::default(), config).await?;
        if self.json {
            say(serde_json::to_string_pretty(&after)?)
        } else {
            say(format_args!("Sent {signal}. {id}: {}.", standing(&after)))
        }
        Ok(())
    }
}

pub fn standing(status: &Status) -> String {
    let waits = Some(&status.waiting_for).filter(|it| !it.is_empty()).map(|it| format!(", waiting for {it}"));
    format!("{}{}", status.phase, waits.unwrap_or_default())
}

pub fn actor(config: &Config) -> Option<String> {
    config.variables().get("USER").map(|user| format!("{user}, at a terminal"))
}

/// Returns the item's status once it has moved, or after a few seconds.
pub async fn send(
    temporal: &Temporal,
    id: &str,
    before: &Status,
    signal: Signal,
    payload: SignalPayload,
    config: &Config,
) -> Result<Status> {
    let signal_id = uuid::Uuid::new_v4().to_string();
    let payload = SignalPayload { id: Some(signal_id.clone()), actor: actor(config), ..payload };
    ensure!(temporal.signal(id, signal, &payload).await?, "{id} has ended; `rig start {id}` begins afresh");
    let outcome = timeout(PATIENCE, temporal.outcome_of_signal(id, &signal_id)).await;
    outcome
        .ok()
        .with_context(|| format!("{id} has not taken it yet, and still may; see `rig status {id}`"))??
        .map_err(anyhow::Error::msg)?;
    timeout(TIMEOUT, next_phase(temporal, id, before)).await.unwrap_or_else(|_| Ok(before.clone()))
}

impl OneOrAll {
    pub async fn send(self, signal: Signal, config: &Config) -> Result<()> {
        if let Some(item) = self.item {
            return One { item, json: self.json }.send(signal, config).await;
        }
        let (temporal, is_paused) = (clients::temporal(config, "rig-cli").await?, signal == Signal::Pause);
        pause_fleet(&temporal, is_paused).await?;
        if self.json {
            say(json!({ "paused": is_paused }))
        } else {
            say(messages::fleet_switched(is_paused))
        }
        Ok(())
    }
}

async fn next_phase(temporal: &Temporal, id: &str, before: &Status) -> Result<Status> {
    loop {
        let now = temporal.status(id).await?.context("the item is gone")?;
        if now.phase != before.phase {
            return Ok(now);
        }
        sleep(PAUSE).await;
    }
}
