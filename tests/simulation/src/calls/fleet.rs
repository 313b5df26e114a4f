//! Calls between workflows.

use rig_lifecycle::{
    calls::{AskForPermits, FleetStatus, Priority, Report, Survey, SurveyQueue, Target, Tell, Wake, WakeAll},
    contract::{Failure, Input},
    names::FLEET_ID,
    watch::Watch,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Answer;
use crate::world::World;

impl World {
    pub fn fleet_status(&self) -> FleetStatus {
        let memo = self.workflows.get(FLEET_ID).map(|fleet| &fleet.view.status).filter(|it| !it.is_null());
        memo.map(|memo| FleetStatus::deserialize(memo).unwrap()).unwrap_or_default()
    }

    /// Answers with how long the fleet takes to show the receipt.
    pub(super) fn send_wants(&mut self, ticket: u64, input: &Value) -> u64 {
        let AskForPermits { item, wants } = AskForPermits::deserialize(input).unwrap();
        self.tell_fleet(json!(Report::Wants { receipt: format!("{ticket:012}"), item, permits: wants }));
        2
    }

    pub(super) fn read_permits(&self, ticket: u64, call: AskForPermits) -> Answer<AskForPermits> {
        if call.wants.is_empty() {
            return Ok(Vec::new());
        }
        let fleet = self.fleet_status();
        let has_receipt = fleet.receipts.contains(&format!("{ticket:012}"));
        has_receipt.then(|| fleet.permits_of(&call.item)).ok_or(Failure::TimedOut)
    }

    pub(super) fn survey(
        &mut self,
        SurveyQueue { repo, permit, mut holders, capacity }: SurveyQueue,
    ) -> Survey {
        let held = holders.len();
        holders.retain(|holder| !self.workflows.contains_key(holder));
        let mut waiting = self.watchers(&Watch::Permit(permit).key(&repo));
        waiting.sort_by_key(|id| Priority::of_watches(&self.workflows[id].view.watches));
        // The search may still list an item that has withdrawn.
        let listed =
            self.ledger.listed.insert(Watch::Permit(permit).key(&repo), waiting.clone()).unwrap_or_default();
        if self.mishap() {
            waiting.splice(..0, listed.into_iter().filter(|id| !waiting.contains(id)).collect::<Vec<_>>());
        }
        let waiting = (held - holders.len() < capacity).then_some(waiting);
        Survey { waiting, gone: holders, repo, permit }
    }

    pub(super) fn wake_all(&mut self, _: WakeAll) -> Answer<WakeAll> {
        for id in self.fleet_status().queues.into_values().flat_map(|queue| queue.holders) {
            self.deliver(
                &id,
                Input::Signal {
                    name: rig_proto::Signal::Refresh,
                    payload: Ok(json!({ "source": FLEET_ID })),
                },
            );
        }
        Ok(())
    }

    pub(super) fn wake(&mut self, Wake { target, signal, payload }: Wake) -> Answer<Wake> {
        self.send(target, Input::Signal { name: signal, payload: Ok(json!(payload)) });
        Ok(())
    }

    pub(super) fn tell(&mut self, Tell { target, message }: Tell) -> Answer<Tell> {
        self.send(target, Input::Signal { name: rig_proto::Signal::Refresh, payload: Ok(json!(message)) });
        Ok(())
    }

    fn send(&mut self, target: Target, input: Input) {
        match target {
            Target::IfRunning(id) => self.deliver(&id, input),
            Target::Launch(launch) => self.signal_with_start(launch, input),
            Target::Watchers(keys) => {
                for id in keys.iter().flat_map(|key| self.watchers(key)).collect::<Vec<_>>() {
                    self.deliver(&id, input.clone());
                }
            }
        }
    }
}
