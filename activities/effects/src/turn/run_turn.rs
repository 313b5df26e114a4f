//! Every turn goes through these steps, whatever its role.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_git::Committer;
use rig_lifecycle::{
    calls::{Cap, FleetStatus, Turn, TurnEnd, TurnReport, TurnWarning},
    names::{Key, digest, session_key},
    text::Truncated,
};
use rig_proto::{Signal, SignalPayload};
use rig_sandbox::AllowedHosts;
use serde::de::DeserializeOwned;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Worker,
    checkpoint::Checkpoints,
    job::{Job, TurnContext},
    limits::admit,
};
use crate::fleet::fleet_status;

/// How a try ended, and the epoch of its checkpoint if it made one.
pub(super) type Tried<T> = (Option<u32>, TurnEnd<T>);

impl Worker {
    pub(super) async fn take_turn<J: Job>(
        &self,
        call: J::Call,
        stop: &CancellationToken,
    ) -> Result<TurnReport<J::Outcome>> {
        let turn = J::turn_of(&call).clone();
        let stop = &stop.child_token();
        let (checkpoint, end) = tokio::select! {
            tried = self.try_turn::<J>(call, turn.clone(), stop) => tried?,
            never = self.stop_if_the_fleet_pauses(stop) => never,
        };
        let total = self.close_accounts(&turn.attempt, turn.epoch).await?;
        let (session_cost_usd, cost_is_estimate) = (total.usd, total.is_estimate);
        let (worker, warnings) = (self.name.clone(), self.warnings(&turn).await?);
        Ok(TurnReport { worker, checkpoint, session_cost_usd, cost_is_estimate, end, warnings })
    }

    async fn try_turn<J: Job>(
        &self,
        call: J::Call,
        mut turn: Turn,
        stop: &CancellationToken,
    ) -> Result<Tried<J::Outcome>> {
        let (workflow, outcome_key) = (J::workflow_id(&call), J::outcome_key(&call));
        self.store.put(&turn.attempt.key(format!("tries/{}", turn.epoch)), &self.name).await?;
        if let Some(finished) = self.finished(&outcome_key).await? {
            return Ok(finished);
        }
        turn.max_usd -= (self.close_accounts(&turn.attempt, turn.epoch).await?.usd - turn.spent_usd).max(0.0);
        if turn.max_usd <= 0.0 {
            return Ok((None, TurnEnd::Capped(Cap::Dollars)));
        }
        let credential = self.agent(&turn)?.credential();
        let fleet = fleet_status(&self.temporal).await?;
        let usd_left_today = match admit(credential, &fleet, &workflow) {
            Ok(usd) => usd,
            Err(deferral) => return Ok((None, TurnEnd::Deferred(deferral))),
        };
        let allowed_hosts = AllowedHosts::default();
        allowed_hosts.set(J::allowed_hosts(&call));
        let inbox = self.live_messages.open(&turn.attempt, allowed_hosts.clone());
        self.store.put(&session_key(turn.attempt.session_id()), &turn.attempt).await?;
        self.announce(&turn, &workflow).await?;
        let Some(context) =
            stop.run_until_cancelled(self.context(&turn, &workflow, allowed_hosts)).await.transpose()?
        else {
            return Ok((None, TurnEnd::Interrupted));
        };
        // The check is repeated under the workspace's lock, since an earlier try that timed out may just have finished.
        if let Some(finished) = self.finished(&outcome_key).await? {
            return Ok(finished);
        }
        let prepare = async {
            let mut job = J::fetch(call, &context).await?;
            anyhow::Ok((context.set_up(&mut job, &turn).await?, job))
        };
        let (start, job) = match stop.run_until_cancelled(prepare).await {
            Some(Ok(prepared)) => prepared,
            Some(Err(error)) => {
                stop.run_until_cancelled(context.mirror.discard_if_damaged()).await.transpose()?;
                return Err(error);
            }
            None => return Ok((None, TurnEnd::Interrupted)),
        };
        if self.is_superseded(&turn).await? {
            return Ok((None, TurnEnd::Interrupted));
        }

        let run = context.run(&job, &turn, &start, usd_left_today, inbox, stop).await?;
        let cost_usd = run.ran.spent.usd;
        if self.is_superseded(&turn).await? {
            return Ok((None, TurnEnd::Interrupted));
        }
        if !run.ran.spent.usage.is_empty()
            && let Err(error) = self.report_recovery(credential, &fleet).await
        {
            tracing::warn!("{error:#}");
        }
        let (checkpoint, end) = match context.put_away(&job, &turn, &start, run, &workflow).await {
            Ok(tried) => tried,
            // What was spent is reported even if the work cannot be saved.
            Err(error) => (None, TurnEnd::Failed(format!("{error:#}"))),
        };
        match end {
            TurnEnd::Capped(Cap::Dollars) if usd_left_today < turn.max_usd => {
                let after = FleetStatus { billed_usd: fleet.billed_usd + cost_usd, ..fleet };
                Ok((
                    checkpoint,
                    admit(credential, &after, &workflow)
                        .map_or_else(TurnEnd::Deferred, |_| TurnEnd::Interrupted),
                ))
            }
            TurnEnd::Finished(_) => self.store.first(&outcome_key, &(checkpoint, end)).await,
            end => Ok((checkpoint, end)),
        }
    }

    /// A turn is finished once its outcome is in the store.
    async fn finished<T: DeserializeOwned>(&self, outcome: &Key) -> Result<Option<Tried<T>>> {
        self.store.find(outcome).await
    }

    /// Returns whether a later try has begun or the attempt has ended. If so, this try must save nothing.
    pub(super) async fn is_superseded(&self, turn: &Turn) -> Result<bool> {
        let tries = self.store.names_under(&turn.attempt.key("tries")).await?;
        Ok(tries.iter().any(|epoch| epoch.parse::<u32>().is_ok_and(|epoch| epoch > turn.epoch))
            || self.has_ended(&turn.attempt).await?)
    }

    /// Waits until the store is reachable, because giving up would lose a run that has been paid for.
    pub(super) async fn await_store(&self, turn: &Turn) {
        while let Err(error) = self.is_superseded(turn).await {
            tracing::warn!(item = %turn.attempt.item, "waiting for the store, to save a turn: {error:#}");
            sleep(self.timing.poll.unsigned_abs()).await;
        }
    }

    /// Stores a warning, so that it survives a kill. Each is given once per attempt, but a lost session once per turn.
    pub(super) async fn note_warning(&self, turn: &Turn, warning: TurnWarning) -> Result<()> {
        let name = digest(&format!(
            "{warning:?}{:?}",
            (warning == TurnWarning::StartedAfresh).then_some(turn.number)
        ));
        self.store.put(&turn.attempt.key(format!("asides/{name}")), &(turn.number, warning)).await
    }

    /// Warns of each refused host once per attempt. A host that does not fit in the warning is named when next refused.
    pub(super) async fn note_refused_hosts(&self, turn: &Turn, hosts: BTreeSet<String>) -> Result<()> {
        let key = |host: &str| turn.attempt.key(format!("refused/{}", digest(host)));
        let mut new = Vec::new();
        for host in hosts {
            if !self.store.has(&key(&host)).await? {
                new.push(host);
            }
        }
        let names: Truncated = new.iter().collect();
        let named = names.first.len();
        if named > 0 {
            self.note_warning(turn, TurnWarning::RefusedHosts(names)).await?;
        }
        for host in &new[..named] {
            self.store.put(&key(host), &true).await?;
        }
        Ok(())
    }

    async fn warnings(&self, turn: &Turn) -> Result<Vec<TurnWarning>> {
        let mut warnings = Vec::new();
        for name in self.store.names_under(&turn.attempt.key("asides")).await? {
            let (number, warning): (u32, TurnWarning) =
                self.store.get(&turn.attempt.key(format!("asides/{name}"))).await?;
            warnings.extend((number == turn.number).then_some(warning));
        }
        Ok(warnings)
    }

    async fn context<'a>(
        &'a self,
        Turn { attempt, .. }: &'a Turn,
        workflow: &str,
        allowed_hosts: AllowedHosts,
    ) -> Result<TurnContext<'a>> {
        let repo = &attempt.item.repo;
        let (name, email) = self.github.repo(repo).committer().await?;
        let (committer, mirror) = (Committer { name, email }, self.home.mirror(repo.id).await?);
        let access = self.access_to(repo).clone();
        let workspace = self.home.workspace(attempt, workflow, &mirror, &committer, access).await?;
        Ok(TurnContext {
            worker: self,
            workspace: workspace.into(),
            mirror,
            checkpoints: Checkpoints { store: &self.store, attempt },
            committer,
            allowed_hosts,
        })
    }

    async fn announce(&self, turn: &Turn, workflow: &str) -> Result<()> {
        let payload = SignalPayload {
            id: Some(format!("{}/{}", self.process_id, turn.epoch)),
            actor: Some(self.name.clone()),
            text: Some(turn.attempt.session_id().to_string()),
            ..SignalPayload::from_intake("worker")
        };
        self.temporal.signal(workflow, Signal::WorkStarted, &payload).await.map(drop)
    }
}
