//! Speaking to the fleet, and reading its memo.

use std::time::Duration;

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{AskForPermits, FleetStatus, Permit, Report, Survey, SurveyQueue},
    fleet,
    names::{FLEET_ID, digest},
    watch::Watch,
};
use rig_proto::Signal;
use rig_temporal::Temporal;
use uuid::Uuid;

use crate::Conductor;

const TIMEOUT: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(15);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

pub async fn tell_fleet(temporal: &Temporal, report: &Report) -> Result<()> {
    temporal.launch(&fleet::launch(), Signal::Refresh, report).await
}

pub async fn fleet_status(temporal: &Temporal) -> Result<FleetStatus> {
    Ok(temporal.memo(FLEET_ID).await?.unwrap_or_default())
}

/// Answers once the fleet has taken it.
pub async fn pause_fleet(temporal: &Temporal, is_paused: bool) -> Result<()> {
    temporal.launch(&fleet::launch(), if is_paused { Signal::Pause } else { Signal::Resume }, &()).await?;
    let is_taken = async {
        while fleet_status(temporal).await?.is_paused != is_paused {
            tokio::time::sleep(PAUSE).await;
        }
        Ok(())
    };
    let late = "no conductor answers, so this takes effect only when one runs; to stop agents now, stop their workers";
    tokio::time::timeout(Duration::from_secs(5), is_taken).await.ok().context(late)?
}

impl Conductor {
    pub(crate) async fn ask_for_permits(
        &self,
        AskForPermits { item, wants }: AskForPermits,
    ) -> Result<Vec<Permit>> {
        let (receipt, wants_none) = (digest(&Uuid::new_v4().to_string()), wants.is_empty());
        tell_fleet(
            &self.temporal,
            &Report::Wants { receipt: receipt.clone(), item: item.clone(), permits: wants },
        )
        .await?;
        if wants_none {
            return Ok(Vec::new());
        }
        let answer = async {
            // Many that ask at once must not keep the server from the fleet's own step.
            let mut pause = PAUSE;
            loop {
                tokio::time::sleep(pause).await;
                pause = (pause * 3 / 2).min(LONGEST_PAUSE);
                let status = fleet_status(&self.temporal).await?;
                if status.receipts.contains(&receipt) {
                    return Ok(status.permits_of(&item));
                }
            }
        };
        tokio::time::timeout(TIMEOUT, answer).await.context("the workflow `fleet` does not answer")?
    }

    pub(crate) async fn survey_queue(
        &self,
        SurveyQueue { repo, permit, holders, capacity }: SurveyQueue,
    ) -> Result<Survey> {
        let (mut gone, held) = (Vec::new(), holders.len());
        for holder in holders {
            if !self.temporal.health(&holder).await?.is_some_and(|health| health.is_running()) {
                gone.push(holder);
            }
        }
        let waiting = if held - gone.len() < capacity {
            Some(self.temporal.first_watchers(&Watch::Permit(permit).key(&repo), held + capacity + 1).await?)
        } else {
            None
        };
        Ok(Survey { repo, permit, gone, waiting })
    }
}
