//! The workers and their queues.

use anyhow::Result;
use jiff::Timestamp;
use rig_effects::{fleet_status, pause_fleet};
use rig_lifecycle::messages;
use rig_proto::{
    Fleet, GetFleetRequest, HeartbeatRequest, HeartbeatResponse, ListAgentsRequest, ListAgentsResponse,
    PauseFleetRequest, RateLimit, TaskQueue,
};
use tonic::Status;

use super::Api;
use crate::roster::shared_queues;

impl Api {
    pub(super) async fn hear(
        &self,
        HeartbeatRequest { agent, turns, leaving }: HeartbeatRequest,
    ) -> Result<HeartbeatResponse> {
        let agent = agent.filter(|it| {
            [&it.name, &it.role, &it.platform, &it.version].iter().all(|it| (1..=100).contains(&it.len()))
        });
        let agent = agent.ok_or_else(|| {
            Status::invalid_argument("an agent has a name, a role, a platform and a version")
        })?;
        turns.iter().for_each(|turn| self.metrics.count_turn(&agent.role, turn));
        self.roster.hear(agent, leaving);
        Ok(HeartbeatResponse {})
    }

    pub(super) async fn agents(&self, _: ListAgentsRequest) -> Result<ListAgentsResponse> {
        self.roster.agents().await
    }

    pub(super) async fn fleet(&self, _: GetFleetRequest) -> Result<Fleet> {
        let (effects, now, mut queues) = (&self.effects, Timestamp::now(), Vec::new());
        for name in shared_queues() {
            let (waiting, oldest) = effects.temporal.backlog(&name).await?;
            if waiting == 0
                && !rig_lifecycle::settings::model_choice::AgentName::of_queue(&name).0.is_default()
            {
                continue;
            }
            queues.push(TaskQueue { name, waiting, oldest_seconds: oldest.as_secs().try_into()? });
        }
        let limit = |it: &rig_github::GitHub| {
            Some(RateLimit { account: it.identity().login.clone(), requests_left: it.requests_left()? })
        };
        let mut rate_limits: Vec<_> =
            [&effects.dev, &effects.reviewer].into_iter().filter_map(limit).collect();
        rate_limits.dedup_by(|a, b| a.account == b.account);
        let status = fleet_status(&effects.temporal).await?;
        let (billed_usd, estimated_usd) = status.spent_today(now);
        Ok(Fleet {
            is_paused: status.is_paused,
            agents: self.roster.agents().await?.agents,
            queues,
            rate_limits,
            outages: status
                .outages
                .values()
                .filter(|it| it.until > now)
                .map(|it| messages::outage_begun(&it.shortage))
                .collect(),
            billed_usd,
            estimated_usd,
            daily_cap_usd: status.daily_cap_usd(),
        })
    }

    pub(super) async fn pause(
        &self,
        PauseFleetRequest { is_paused, actor }: PauseFleetRequest,
    ) -> Result<Fleet> {
        tracing::warn!("{actor} has {} the fleet", if is_paused { "paused" } else { "resumed" });
        pause_fleet(&self.effects.temporal, is_paused).await?;
        self.fleet(GetFleetRequest {}).await
    }
}
