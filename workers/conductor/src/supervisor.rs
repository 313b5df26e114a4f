//! Keeps the settings, the pollers and the Schedules in step with what people have saved.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use futures::{StreamExt, stream::FuturesUnordered};
use rig_effects::{Conductor, preferences};
use rig_lifecycle::settings::Settings;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use crate::{Router, intake::poller::Poller};

pub struct Supervisor {
    router: Arc<Router>,
    /// These are the settings from `rig.toml`, without the saved preferences.
    pub(crate) file: Arc<Settings>,
    /// The days between digests, and their hour.
    digests: (Option<u16>, u8),
    /// The same for proposals.
    proposals: (Option<u16>, u8),
    /// This lock serializes reloads, so that an older read never overwrites a newer one.
    reloading: Mutex<()>,
    changed: Notify,
}

impl Supervisor {
    /// The router's effects must still have only the file's settings.
    pub fn new(router: Arc<Router>, digests: (Option<u16>, u8), proposals: (Option<u16>, u8)) -> Self {
        Self {
            file: router.effects().settings(),
            router,
            digests,
            proposals,
            reloading: Mutex::default(),
            changed: Notify::new(),
        }
    }

    fn effects(&self) -> &Conductor {
        self.router.effects()
    }

    pub async fn reload(&self) -> Result<()> {
        let _alone = self.reloading.lock().await;
        let mut saved = preferences::read(&self.effects().store).await?;
        saved.repos.retain(|_| !self.router.is_for_one_issue());
        self.effects().live.set(saved.under(&self.file));
        self.changed.notify_one();
        Ok(())
    }

    /// Updates the Temporal Schedules. It is called at start-up and whenever the repos change.
    pub async fn schedule(&self) -> Result<()> {
        for repo in &self.effects().settings().repos {
            self.effects().schedule_refinement(repo).await?;
            self.effects().schedule_proposals(repo, self.proposals.0, self.proposals.1).await?;
        }
        self.effects().schedule_digests(self.digests.0, self.digests.1).await
    }

    pub async fn keep_polling(&self) -> ! {
        let (mut pollers, mut stops) = (FuturesUnordered::new(), HashMap::new());
        loop {
            let settings = self.effects().settings();
            stops.retain(|id, _| settings.repos.iter().any(|repo| repo.id == *id));
            for repo in &settings.repos {
                stops.entry(repo.id).or_insert_with(|| {
                    let (stop, api) = (CancellationToken::new(), self.effects().dev.repo(repo));
                    pollers.push(stop.clone().run_until_cancelled_owned(
                        Poller::new(api, self.router.clone(), settings.clone()).run(),
                    ));
                    stop.drop_guard()
                });
            }
            tokio::select! {
                Some(_) = pollers.next() => {}
                () = self.changed.notified() => {}
            }
        }
    }
}
