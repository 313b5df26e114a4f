//! A long-running rig process: its workers and other services, from start to Ctrl-C.

use std::{pin::pin, time::Duration};

use anyhow::Result;
use futures::future::{LocalBoxFuture, select_all, try_join_all};
use rig_temporal::Temporal;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::telemetry::announce;

/// Enough to interrupt a turn and save its checkpoint. Past it, stopping is as safe as a kill is.
const STOP_PATIENCE: Duration = Duration::from_secs(45);

type Job<'a> = LocalBoxFuture<'a, Result<()>>;

pub struct Process<'a> {
    pub temporal: Temporal,
    /// Cancelled when the process is to stop.
    pub drain: CancellationToken,
    /// Each ends by itself once `drain` is cancelled.
    workers: Vec<Job<'a>>,
    /// Each runs until the workers have ended, and stops the process if it fails.
    services: Vec<Job<'a>>,
    stop_requests: [Signal; 2],
}

impl<'a> Process<'a> {
    pub fn new(temporal: Temporal) -> Result<Self> {
        let stop_requests = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        let (drain, workers, services) = Default::default();
        Ok(Self { temporal, drain, workers, services, stop_requests })
    }

    pub fn add_worker(&mut self, worker: impl Future<Output = Result<()>> + 'a) {
        self.workers.push(Box::pin(worker));
    }

    pub fn add_until_drained<T>(&mut self, chore: impl Future<Output = T> + 'a) {
        let drain = self.drain.clone();
        self.add_worker(async move {
            drain.run_until_cancelled(chore).await;
            Ok(())
        });
    }

    pub fn add_service(&mut self, service: impl Future<Output = Result<()>> + 'a) {
        self.services.push(Box::pin(service));
    }

    /// Runs on the main thread, because a Temporal worker cannot move between threads.
    pub async fn run(mut self) -> Result<()> {
        self.services.push(Box::pin(std::future::pending()));
        let (mut workers, mut services) = (pin!(try_join_all(self.workers)), select_all(self.services));
        let [interrupt, terminate] = &mut self.stop_requests;
        let mut stop_request =
            async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };

        let failure = tokio::select! {
            stopped = &mut workers => return stopped.map(drop),
            (failed, ..) = &mut services => Some(failed),
            () = stop_request() => None,
        };
        announce("Stopping. Nothing is lost: work goes on at the next start.");
        self.drain.cancel();
        tokio::select! {
            _ = tokio::time::timeout(STOP_PATIENCE, workers) => {}
            _ = services, if failure.is_none() => {}
            () = stop_request() => {}
        }
        failure.unwrap_or(Ok(()))
    }
}
