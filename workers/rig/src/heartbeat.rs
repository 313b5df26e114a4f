//! A worker tells the conductor that it is there. Its turns do not depend on being heard.

use std::time::Duration;

use rig_config::Config;
use rig_effects::WorkerStats;
use rig_proto::{Agent, HeartbeatRequest};
use tokio::time::{sleep, timeout};

use crate::clients::{ApiClient, api_error};

/// After a failure, so that a conductor that has restarted soon knows its fleet again.
const RETRY: Duration = Duration::from_secs(5);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Heart<'a> {
    pub api: ApiClient,
    pub agent: Agent,
    pub stats: &'a WorkerStats,
    pub config: &'a Config,
}

impl Heart<'_> {
    pub async fn keep_beating(&mut self) -> ! {
        let (pace, mut is_failing) = (self.config.timing.heartbeat.unsigned_abs(), false);
        loop {
            let heard = self.beat(false).await;
            if let Err(status) = heard.as_ref().map_err(|it| it.as_ref())
                && !is_failing
            {
                tracing::warn!("the heartbeat failed, and work goes on: {}", api_error(self.config, status));
            }
            is_failing = heard.is_err();
            tokio::select! {
                () = sleep(if is_failing { pace.min(RETRY) } else { pace }) => {}
                () = self.stats.changed() => {}
            }
        }
    }

    pub async fn say_goodbye(&mut self) {
        timeout(GOODBYE_PATIENCE, self.beat(true)).await.ok();
    }

    async fn beat(&mut self, leaving: bool) -> Result<(), Box<tonic::Status>> {
        let (agent, turns) =
            (Some(Agent { items: self.stats.items(), ..self.agent.clone() }), self.stats.samples());
        let count = turns.len();
        self.api.heartbeat(HeartbeatRequest { agent, turns, leaving }).await?;
        self.stats.drop_samples(count);
        Ok(())
    }
}
