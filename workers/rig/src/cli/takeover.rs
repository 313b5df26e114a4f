//! `rig takeover` and `rig handback`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rig_config::Config;
use rig_effects::takeover::{self, Receipt};
use rig_lifecycle::{calls::Message, issue::Details, messages::OPERATOR};
use rig_proto::{Signal, SignalPayload};
use rig_temporal::Temporal;

use super::{item, steer};
use crate::{
    clients,
    exit::Exit,
    sign_in::{self, Role},
    telemetry::say,
};

/// A worker that has died is given up within this time.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Place {
    #[arg(help = item::HELP)]
    item: String,
    /// The folder of the clone
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Place {
    pub async fn take_over(self, config: &Config) -> Result<()> {
        let is_free =
            self.folder.read_dir().map_or(!self.folder.exists(), |mut entries| entries.next().is_none());
        if !is_free {
            return Err(
                Exit::BadInput.because(anyhow!("{} is not empty; name a new folder", self.folder.display()))
            );
        }
        let ((temporal, id, _), store) = (item::find(&self.item, config).await?, clients::store(config)?);
        let github = sign_in::connect(config, Role::Dev).await?;
        std::fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot make {}", self.folder.display()))?;
        let (item, folder) = (pause(&temporal, &id, config).await?, self.folder.canonicalize()?);
        let resume = takeover::take_over(&store, &github, &item, &folder, config.variables()).await;
        let resume = resume.with_context(|| format!("{id} is paused, and could not be taken over"))?;
        let folder = format!("'{}'", folder.display().to_string().replace('\'', r"'\''"));
        say(format_args!("{id} is paused. Its work is in {folder}, on the branch {}.", item.session.branch));
        say("The agent wrote those files, so read them before you build or run anything.\n");
        if let Some(resume) = resume {
            say(format_args!("To go on with its conversation:\n  cd {folder} && {resume}\n"));
        }
        say(format_args!("To give your commits back:\n  rig handback {id} {folder}"));
        Ok(())
    }

    pub async fn hand_back(self, config: &Config) -> Result<()> {
        let ((temporal, id, _), store) = (item::find(&self.item, config).await?, clients::store(config)?);
        let taken_from = Receipt::read(&self.folder).map_err(|why| Exit::BadInput.because(why))?.attempt.item;
        if taken_from.to_string() != id {
            return Err(
                Exit::BadInput.because(anyhow!("{} is a clone for {taken_from}", self.folder.display()))
            );
        }
        let was_paused = item::details(&temporal, &id).await?.is_paused;
        ensure!(was_paused, "{id} is not paused, so its agent may be at work; `rig pause {id}` stops it");
        let (item, by) =
            (pause(&temporal, &id, config).await?, steer::actor(config).unwrap_or(OPERATOR.into()));
        let work = takeover::hand_back(&store, &item, &self.folder, config.variables(), &by).await?;
        let epoch = work.epoch;
        temporal.signal(&id, Signal::Refresh, &Message::HandBack(work)).await?;
        wait_until(&temporal, &id, |it| it.session.epoch >= epoch)
            .await
            .context("the item did not take it; your clone is as it was")?;
        say(format_args!("Handed back. The agent goes on from your commits: `rig logs {id} -f`."));
        Ok(())
    }
}

/// Returns once the agent has stopped, and its work is in the store.
async fn pause(temporal: &Temporal, id: &str, config: &Config) -> Result<Details> {
    clients::require_conductor(temporal).await?;
    let payload = SignalPayload { actor: steer::actor(config), ..SignalPayload::default() };
    ensure!(
        temporal.signal(id, Signal::Pause, &payload).await?,
        "{id} has ended, and its agent's work is gone but for what was pushed"
    );
    wait_until(temporal, id, |it| it.is_paused && !it.session.is_busy)
        .await
        .context("its agent has not stopped; see `rig status`")
}

async fn wait_until(temporal: &Temporal, id: &str, holds: impl Fn(&Details) -> bool) -> Result<Details> {
    let wait = async {
        loop {
            match item::details(temporal, id).await? {
                details if holds(&details) => return Ok(details),
                _ => ensure!(temporal.is_running(id).await?, "{id} has ended"),
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await?
}
