//! A worker's slots, and what its heartbeat says of them.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use rig_proto::TurnSample;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// At most this many samples are buffered while the conductor is unreachable.
const MAX_SAMPLES: usize = 1000;
const PAUSE_FOR_A_FAILURE: Duration = Duration::from_secs(5);

pub struct WorkerStats {
    slots: Arc<Semaphore>,
    items: Mutex<Vec<String>>,
    samples: Mutex<Vec<TurnSample>>,
    changed: Notify,
    failures_in_a_row: AtomicU32,
}

pub(crate) type Slot = OwnedSemaphorePermit;

impl WorkerStats {
    pub fn new(slots: usize) -> Self {
        let (items, samples, changed, failures_in_a_row) = Default::default();
        Self { slots: Arc::new(Semaphore::new(slots)), items, samples, changed, failures_in_a_row }
    }

    pub fn items(&self) -> Vec<String> {
        self.items.lock().expect("never poisoned").clone()
    }

    pub fn samples(&self) -> Vec<TurnSample> {
        self.samples.lock().expect("never poisoned").clone()
    }

    /// Drops the oldest `count` samples, once the conductor has received them.
    pub fn drop_samples(&self, count: usize) {
        self.samples.lock().expect("never poisoned").drain(..count);
    }

    /// Waits until a turn has begun or ended since the previous call returned.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub(crate) async fn slot(&self) -> Slot {
        self.slots.clone().acquire_owned().await.expect("never closed")
    }

    pub(crate) fn free_slot(&self) -> Option<Slot> {
        self.slots.clone().try_acquire_owned().ok()
    }

    /// Waits for a free slot that no resumed turn is waiting for. A worker whose turns keep failing always has one, so
    /// it backs off to let other workers take the work.
    pub(crate) async fn has_room(&self) {
        if let failures @ 3.. = self.failures_in_a_row.load(Ordering::Relaxed) {
            tokio::time::sleep(PAUSE_FOR_A_FAILURE * (failures - 2).min(12)).await;
        }
        drop(self.slot().await);
    }

    pub(crate) fn note_health(&self, is_well: bool) {
        if is_well {
            self.failures_in_a_row.store(0, Ordering::Relaxed);
        } else {
            self.failures_in_a_row.fetch_add(1, Ordering::Relaxed);
        }
    }

    pub(crate) fn begin(&self, item: &str) {
        self.items.lock().expect("never poisoned").push(item.to_owned());
        self.changed.notify_one();
    }

    pub(crate) fn end(&self, item: &str, sample: TurnSample) {
        let mut items = self.items.lock().expect("never poisoned");
        items.iter().position(|it| it == item).map(|index| items.remove(index));
        let mut samples = self.samples.lock().expect("never poisoned");
        if samples.len() < MAX_SAMPLES {
            samples.push(sample);
        }
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn two_pollers_both_see_the_only_slot_come_free() {
        let stats = WorkerStats::new(1);
        let taken = stats.slot().await;
        let release = async {
            tokio::task::yield_now().await;
            drop(taken);
        };
        tokio::join!(stats.has_room(), stats.has_room(), release);
        assert!(stats.free_slot().is_some());
    }
}
