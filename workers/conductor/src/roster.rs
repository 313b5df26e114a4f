//! The workers' newest heartbeats. The fleet's workflow keeps what must outlast this process, and tells people.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_effects::{fleet_status, tell_fleet};
use rig_lifecycle::{
    calls::{Census, Member, Presence, Report},
    fleet::Heartbeat,
    names::{Platform, REVIEW_QUEUE},
    settings::model_choice::AgentName,
};
use rig_proto::{Agent, ListAgentsResponse};
use rig_temporal::Temporal;

pub(crate) fn shared_queues() -> Vec<String> {
    let of_the_roles = [Platform::Linux.dev_queue(), Platform::Macos.dev_queue(), REVIEW_QUEUE];
    AgentName::ALL.into_iter().flat_map(|agent| of_the_roles.map(|queue| agent.queue(queue))).collect()
}

pub struct Roster {
    temporal: Temporal,
    pace: SignedDuration,
    since: Timestamp,
    heard: Mutex<BTreeMap<String, (Heartbeat, Agent)>>,
}

impl Roster {
    pub fn new(temporal: Temporal, pace: SignedDuration) -> Self {
        Self { temporal, pace, since: Timestamp::now(), heard: Mutex::default() }
    }

    pub(crate) fn hear(&self, agent: Agent, is_leaving: bool) {
        let (at, Agent { name, role, platform, version, queues, .. }) = (Timestamp::now(), agent.clone());
        let presence = if is_leaving { Presence::Stopped(at) } else { Presence::Up };
        let heartbeat = Heartbeat { at, member: Member { role, platform, version, presence }, queues };
        self.heard.lock().expect("never poisoned").insert(name, (heartbeat, agent));
    }

    pub(crate) async fn agents(&self) -> Result<ListAgentsResponse> {
        let (_, census) = self.take_census().await?;
        let heard = self.heard.lock().expect("never poisoned");
        let agent = |(name, Member { role, platform, version, presence }): (String, Member)| {
            let (at, known) =
                heard.get(&name).map(|(heartbeat, agent)| (heartbeat.at, agent.clone())).unzip();
            let (state, at, known) = match (presence, known.unwrap_or_default()) {
                (Presence::Up, known) => ("up", at, known),
                (Presence::Stopped(since), known) => {
                    ("stopped", Some(since), Agent { items: Vec::new(), ..known })
                }
                (Presence::Silent(since), known) => {
                    ("silent", Some(since), Agent { items: Vec::new(), ..known })
                }
            };
            let last_heard = at.map(|at| format!("{at:.0}")).unwrap_or_default();
            Agent { name, role, platform, version, state: state.into(), last_heard, ..known }
        };
        Ok(ListAgentsResponse {
            agents: census.workers.into_iter().map(agent).collect(),
            unserved_queues: census.unserved.into_iter().collect(),
        })
    }

    /// Tells the fleet whenever its census is out of date.
    pub async fn watch(&self) -> ! {
        loop {
            tokio::time::sleep(self.pace.unsigned_abs() / 2).await;
            let told = async {
                match self.take_census().await? {
                    (before, now) if before != now => tell_fleet(&self.temporal, &Report::Census(now)).await,
                    _ => Ok(()),
                }
            };
            if let Err(error) = told.await {
                tracing::warn!("cannot take the census of the workers: {error:#}");
            }
        }
    }

    /// Returns the census that the fleet's workflow has, and the current one.
    async fn take_census(&self) -> Result<(Census, Census)> {
        let mut with_work = BTreeSet::new();
        for queue in shared_queues() {
            if self.temporal.backlog(&queue).await?.1 >= self.pace.unsigned_abs() {
                with_work.insert(queue);
            }
        }
        let before = fleet_status(&self.temporal).await?.census;
        let heard = self.heard.lock().expect("never poisoned");
        let heartbeats =
            heard.iter().map(|(name, (heartbeat, _))| (name.clone(), heartbeat.clone())).collect();
        let now = before.next(&heartbeats, self.since, &with_work, self.pace, Timestamp::now());
        Ok((before, now))
    }
}
