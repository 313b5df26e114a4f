//! The fleet can hold a turn back: for a pause, for the daily cap, or for a credential that does not work.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rig_agents::Credential;
use rig_lifecycle::calls::{Deferral, FleetStatus, Outage, Report, Shortage};
use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::fleet::{fleet_status, tell_fleet};

/// After it reports an outage, the worker reads the fleet's memo up to this many times until the outage shows.
const LOOKS_FOR_AN_OUTAGE: u32 = 100;
/// A refused credential is retried after this many poll intervals, unless the refusal gave a reset time.
const POLLS_BEFORE_A_RECHECK: i32 = 20;

const PAUSE_IS_SEEN_WITHIN: Duration = Duration::from_secs(2);

impl Worker {
    /// Cancels `stop` when the fleet is paused. It never returns.
    pub(super) async fn stop_if_the_fleet_pauses(&self, stop: &CancellationToken) -> ! {
        loop {
            tokio::time::sleep(PAUSE_IS_SEEN_WITHIN).await;
            if fleet_status(&self.temporal).await.is_ok_and(|fleet| fleet.is_paused) {
                stop.cancel();
            }
        }
    }
    /// Holds all work on the credential. The fleet says which workflow tells a person.
    pub(super) async fn report_outage(
        &self,
        credential: &Credential,
        shortage: Shortage,
        workflow: &str,
    ) -> Result<Deferral> {
        let now = Timestamp::now();
        let until = match shortage {
            Shortage::UsageLimit { resets: Some(resets) } if resets > now => resets,
            _ => now + self.timing.poll * POLLS_BEFORE_A_RECHECK,
        };
        let outage = Outage { shortage: shortage.clone(), until, since: None, reporter: workflow.to_owned() };
        tell_fleet(&self.temporal, &Report::Refused { credential: credential.digest(), outage }).await?;
        for _ in 0..LOOKS_FOR_AN_OUTAGE {
            match admit(credential, &fleet_status(&self.temporal).await?, workflow) {
                Err(deferral) => return Ok(deferral),
                Ok(_) => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
        Ok(Deferral { shortage, until, since: None, tell: false })
    }

    pub(super) async fn report_recovery(&self, credential: &Credential, fleet: &FleetStatus) -> Result<()> {
        let credential = credential.digest();
        if fleet.outages.contains_key(&credential) {
            tell_fleet(&self.temporal, &Report::Works { credential }).await?;
        }
        Ok(())
    }
}

pub(super) fn admit(credential: &Credential, fleet: &FleetStatus, workflow: &str) -> Result<f64, Deferral> {
    fleet.admit(&credential.digest(), credential.is_subscription(), workflow, Timestamp::now())
}
