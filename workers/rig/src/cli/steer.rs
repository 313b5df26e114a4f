//! `rig start`, `pause`, `resume`, `cancel` and `approve`.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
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

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    one: One,
    /// The commit that you have read [default: the one that the item now asks about]
    sha: Option<String>,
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

    pub async fn send(self, signal: Signal, sha: Option<String>, config: &Config) -> Result<()> {
        let (temporal, id, before) = item::find(&self.item, config).await?;
        let head = match signal {
            Signal::HumanApproved => Some(
                sha.or_else(|| Some(before.approvable.clone()).filter(|it| !it.is_empty())).with_context(
                    || format!("{id} does not ask for an approval now; to give one ahead, name the commit"),
                )?,
            ),
            _ => None,
        };
        let actor = config.variables().get("USER").map(|user| format!("{user}, at a terminal"));
        let payload = SignalPayload { head, actor, ..SignalPayload::default() };
        ensure!(
            temporal.signal(&id, signal, &payload).await?,
            "{id} has ended; `rig start {id}` begins afresh"
        );
        let after = timeout(TIMEOUT, what_came_of(&temporal, &id, signal, &before)).await.ok().transpose()?;
        let (has_moved, after) = (after.is_some(), after.unwrap_or(before));
        let waits =
            Some(&after.waiting_for).filter(|it| !it.is_empty()).map(|it| format!(", waiting for {it}"));
        let done = payload.head.map_or(format!("Sent {signal}."), |head| format!("Approved {head}."));
        if self.json {
            say(serde_json::to_string_pretty(&after)?)
        } else if has_moved || signal != Signal::HumanApproved {
            say(format_args!("{done} {id}: {}{}.", after.phase, waits.unwrap_or_default()))
        } else {
            say(format_args!("{done} Follow it with `rig status {id} --watch`."))
        }
        Ok(())
    }
}

impl OneOrAll {
    pub async fn send(self, signal: Signal, config: &Config) -> Result<()> {
        if let Some(item) = self.item {
            return One { item, json: self.json }.send(signal, None, config).await;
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

impl Approve {
    pub async fn send(self, config: &Config) -> Result<()> {
        self.one.send(Signal::HumanApproved, self.sha, config).await
    }
}

async fn what_came_of(temporal: &Temporal, id: &str, signal: Signal, before: &Status) -> Result<Status> {
    let refusal = messages::ignored_signal(signal, "");
    loop {
        let now = temporal.status(id).await?.context("the item is gone")?;
        if let Some(note) =
            now.notes.iter().find(|note| note.starts_with(&refusal) && !before.notes.contains(note))
        {
            bail!("{note}");
        }
        if now.phase != before.phase {
            return Ok(now);
        }
        sleep(PAUSE).await;
    }
}
