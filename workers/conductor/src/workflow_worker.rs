//! Runs the workflows and their activities, on a worker of Temporal's SDK that is replaced now and then.
//!
//! The SDK (1.1) keeps about 300 bytes for every activity that a worker has ever run. Each step of a machine is one,
//! so a single worker would grow for as long as the conductor runs.

use std::{pin::pin, time::Duration};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use rig_temporal::Temporal;
use temporalio_sdk::{
    Runtime, Worker, WorkerOptions,
    interceptors::{ActivityInboundInterceptor, ExecuteActivityInput, ExecuteActivityOutput, Next},
    runtime::RuntimeOptions,
};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

/// An item that is not among these is replayed when it wakes.
const CACHED_WORKFLOWS: usize = 256;
const LULL: Duration = Duration::from_millis(250);

pub struct WorkflowWorker {
    temporal: Temporal,
    options: WorkerOptions,
    /// How many activities one of the SDK's workers runs before another may take over.
    pub activities_per_worker: u32,
}

impl WorkflowWorker {
    pub fn new(temporal: Temporal, mut options: WorkerOptions) -> Self {
        // By default each workflow that a killed conductor had cached stalls for ten seconds,
        options.sticky_queue_schedule_to_start_timeout = Duration::from_secs(1);
        // and stopping never cancels what runs.
        options.graceful_shutdown_period = Some(Duration::ZERO);
        options.max_heartbeat_throttle_interval = temporal.heartbeat_interval(Duration::MAX);
        options.max_cached_workflows = CACHED_WORKFLOWS;
        Self { temporal, options, activities_per_worker: 20_000 }
    }

    /// Returns once `drain` is cancelled and the activities under way have ended.
    pub async fn run(self, drain: CancellationToken) -> Result<()> {
        let runtime = Runtime::from_current_tokio(RuntimeOptions::default())?;
        // A worker finishes its activities while the next one already takes new tasks.
        let mut workers = FuturesUnordered::new();
        while !drain.is_cancelled() {
            let stop = drain.child_token();
            workers.push(self.run_one(&runtime, stop.clone()));
            while let Some(Some(ended)) = stop.run_until_cancelled(workers.next()).await {
                ended?;
            }
        }
        workers.try_collect().await
    }

    /// Cancels `stop` when the next worker should begin.
    async fn run_one(&self, runtime: &Runtime, stop: CancellationToken) -> Result<()> {
        let (mut options, (counter, begun)) = (self.options.clone(), watch::channel(0));
        options.activity_inbound_interceptor(Counter(counter));
        let worker = Worker::new(runtime, self.temporal.client_for_workflows().await?, options);
        let mut worker =
            worker.with_context(|| format!("cannot serve the queue {}", self.options.task_queue))?;
        let shut_down = worker.shutdown_handle();
        let mut running = pin!(worker.run());
        let stopped = tokio::select! {
            stopped = &mut running => stopped,
            _ = stop.run_until_cancelled(time_to_replace(begun, self.activities_per_worker)) => {
                shut_down();
                stop.cancel();
                running.await
            }
        };
        stop.cancel();
        stopped.context("the Temporal worker stopped")
    }
}

/// A task that Temporal hands to a worker just as it stops is lost until its timeout. So this waits for a lull, but
/// not beyond twice the limit.
async fn time_to_replace(mut begun: watch::Receiver<u32>, limit: u32) {
    begun.wait_for(|count| *count >= limit).await.ok();
    while *begun.borrow() < 2 * limit && matches!(timeout(LULL, begun.changed()).await, Ok(Ok(()))) {}
}

/// Counts the activities that a worker has begun.
struct Counter(watch::Sender<u32>);

impl ActivityInboundInterceptor for Counter {
    fn execute_activity<'a>(
        &'a self,
        input: ExecuteActivityInput,
        next: Next<'a, ExecuteActivityInput, ExecuteActivityOutput<'a>>,
    ) -> ExecuteActivityOutput<'a> {
        self.0.send_modify(|count| *count += 1);
        next.run(input)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_worker_is_replaced_in_a_lull_after_its_limit_and_at_once_at_twice_that() {
        let (counter, begun) = watch::channel(9);
        assert!(timeout(LULL * 2, time_to_replace(begun.clone(), 10)).await.is_err());
        counter.send_replace(10);
        assert_eq!(time_to_replace(begun.clone(), 10).now_or_never(), None);
        timeout(Duration::from_secs(60), time_to_replace(begun.clone(), 10)).await.unwrap();
        counter.send_replace(20);
        assert_eq!(time_to_replace(begun, 10).now_or_never(), Some(()));
    }
}
