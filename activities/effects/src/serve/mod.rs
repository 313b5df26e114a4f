//! Taking calls from the queues, and answering them.

mod reaper;
mod retention;
mod trial;

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::{
        Call, ClearSession, DevTurn, HandOver, LearnTurn, PlanTurn, ProposalTurn, Push, ReviewTurn,
        TriageTurn,
    },
    contract::HANDED_BACK,
    names::worker_queue,
};
use rig_proto::TurnSample;
use rig_temporal::{Pulse, Task};
use serde_json::{Value, from_value, to_value};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

pub use self::trial::Build;
use crate::{Worker, activity::explain, trace, worker::stats::Slot};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// The reaper runs once in this many GitHub poll intervals.
const POLLS_BETWEEN_REAPINGS: i32 = 20;

enum Reply {
    Output(Value),
    Failure(String, Option<Duration>),
    /// The call was stopped while it waited for a slot, or no slot was free.
    NotBegun,
}

impl Worker {
    /// Serves calls until `drain` is cancelled. It then interrupts the running turns, and returns once they are saved.
    pub async fn serve(self: Arc<Self>, shared_queues: &[&str], drain: CancellationToken) -> Result<()> {
        self.report_dead_calls().await?;
        let (calls, own_queue) = (TaskTracker::new(), worker_queue(&self.name));
        let queues = shared_queues.iter().map(|queue| (*queue, true)).chain([(own_queue.as_str(), false)]);
        let polls = join_all(queues.map(|(queue, is_shared)| self.poll(queue, is_shared, &calls, &drain)));
        drain
            .run_until_cancelled(async {
                tokio::join!(polls, self.keep_reaping(), self.keep_to_the_retention())
            })
            .await;
        calls.close();
        calls.wait().await;
        Ok(())
    }

    /// The worker always polls its own queue, which shows that it is alive, and turns from there wait for a slot. It
    /// polls a shared queue only while it has a free slot, so that waiting work goes to an idle worker.
    async fn poll(
        self: &Arc<Self>,
        queue: &str,
        is_shared: bool,
        calls: &TaskTracker,
        drain: &CancellationToken,
    ) {
        let mut is_failing = false;
        loop {
            if is_shared {
                self.stats.has_room().await;
            }
            match self.temporal.poll(queue, &self.name).await {
                Ok(task) => {
                    is_failing = false;
                    let Some(task) = task else { continue };
                    let slot = (is_shared && is_turn(&task)).then(|| self.stats.free_slot());
                    let span = trace::span_of_call(&task.name, &task.workflow, &task.input);
                    calls.spawn(
                        self.clone()
                            .answer(task, queue.to_owned(), slot, drain.child_token())
                            .instrument(span),
                    );
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!("cannot poll {queue}, and will keep trying: {error:#}");
                    }
                    sleep(PAUSE_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn keep_reaping(&self) {
        loop {
            if let Err(error) = self.reap().await {
                tracing::warn!("cannot clear up after ended items: {error:#}");
            }
            sleep((self.timing.poll * POLLS_BETWEEN_REAPINGS).unsigned_abs()).await;
        }
    }

    async fn keep_to_the_retention(&self) {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        let Some(days) = self.keep_days else { return };
        loop {
            if let Err(error) = retention::delete_older_than(&self.store, DAY * days.get().into()).await {
                tracing::warn!("cannot delete what is older than `store.keep_days`: {error:#}");
            }
            sleep(DAY).await;
        }
    }

    /// `offer` is set only for a turn from a shared queue. It holds a free slot, or `None` if another turn took the
    /// slot after the poll began.
    async fn answer(
        self: Arc<Self>,
        task: Task,
        queue: String,
        offer: Option<Option<Slot>>,
        stop: CancellationToken,
    ) {
        let _entry = self.note_call(&task.token);
        // A process that was frozen may be handed a call that has long gone to another.
        if matches!(self.temporal.heartbeat(&task.token).await, Ok(Pulse::NoLongerOurs)) {
            return;
        }
        let (mut work, mut was_cancelled) = (pin!(self.perform(&task, &queue, offer, &stop)), false);
        let reply = tokio::select! {
            reply = &mut work => reply,
            never = self.keep_beating(&task, &stop, &mut was_cancelled) => never,
        };
        let give_up = Instant::now() + self.timing.worker_lost.unsigned_abs();
        while let Err(error) = self.send(&task, &reply, was_cancelled).await {
            if Instant::now() > give_up {
                return tracing::warn!(item = task.workflow, "{} went unanswered: {error:#}", task.name);
            }
            sleep(PAUSE_AFTER_ERROR).await;
        }
    }

    /// Sends heartbeats. It stops the call when Temporal says so, or when Temporal has been unreachable for so long
    /// that the call has timed out.
    async fn keep_beating(&self, task: &Task, stop: &CancellationToken, was_cancelled: &mut bool) -> ! {
        let mut last_heard = Instant::now();
        loop {
            sleep(self.temporal.heartbeat_interval(self.timing.worker_lost.unsigned_abs())).await;
            match self.temporal.heartbeat(&task.token).await {
                Ok(Pulse::GoOn) => last_heard = Instant::now(),
                Err(_) if last_heard.elapsed() < self.timing.worker_lost.unsigned_abs() => {}
                pulse => {
                    *was_cancelled |= matches!(pulse, Ok(Pulse::Cancelled));
                    stop.cancel();
                }
            }
        }
    }

    async fn perform(
        &self,
        task: &Task,
        queue: &str,
        offer: Option<Option<Slot>>,
        stop: &CancellationToken,
    ) -> Reply {
        let done = if is_turn(task) {
            let slot = match offer {
                Some(slot) => slot,
                None => stop.run_until_cancelled(self.stats.slot()).await,
            };
            let Some(_slot) = slot else { return Reply::NotBegun };
            self.take_measured_turn(task, queue, stop).await
        } else {
            self.dispatch(task, stop).await
        };
        match done {
            Ok(mut output) => {
                self.store.mask().json(&mut output);
                Reply::Output(output)
            }
            Err(error) => {
                let (message, wait) = explain(&task.name, &task.workflow, &error, self.store.mask());
                Reply::Failure(message, wait)
            }
        }
    }

    async fn take_measured_turn(&self, task: &Task, queue: &str, stop: &CancellationToken) -> Result<Value> {
        let (item, began) = (task.workflow.as_str(), Timestamp::now());
        tracing::info!(item, worker = self.name, "{} began", task.name);
        self.stats.begin(item);
        let report = self.dispatch(task, stop).await;
        self.stats.note_health(report.is_ok());
        let spent_before = task.input["turn"]["spent_usd"].as_f64().unwrap_or_default();
        let spent = report.as_ref().ok().and_then(|report| report["session_cost_usd"].as_f64());
        let sample = TurnSample {
            queue: queue.to_owned(),
            waited_seconds: began.duration_since(task.scheduled).as_secs_f64().max(0.0),
            ran_seconds: Timestamp::now().duration_since(began).as_secs_f64(),
            cost_usd: spent.map_or(0.0, |spent| (spent - spent_before).max(0.0)),
        };
        tracing::info!(
            item,
            worker = self.name,
            seconds = sample.ran_seconds,
            usd = sample.cost_usd,
            "{} ended",
            task.name
        );
        self.stats.end(item, sample);
        report
    }

    /// Only a turn heeds `stop`. A short call runs to its end, so that its outcome is known.
    async fn dispatch(&self, task: &Task, stop: &CancellationToken) -> Result<Value> {
        let input = task.input.clone();
        let too_new = || format!("the worker {} cannot read the call {}; upgrade it", self.name, task.name);
        Ok(match task.name.as_str() {
            DevTurn::NAME => {
                to_value(Box::pin(self.dev_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            ReviewTurn::NAME => {
                to_value(Box::pin(self.review_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            PlanTurn::NAME => {
                to_value(Box::pin(self.plan_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            TriageTurn::NAME => {
                to_value(Box::pin(self.triage_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            LearnTurn::NAME => {
                to_value(Box::pin(self.learn_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            ProposalTurn::NAME => {
                to_value(Box::pin(self.proposal_turn(from_value(input).with_context(too_new)?, stop)).await?)?
            }
            HandOver::NAME => {
                self.hand_over(from_value(input).with_context(too_new)?);
                Value::Null
            }
            Push::NAME => to_value(self.push(from_value(input).with_context(too_new)?).await?)?,
            ClearSession::NAME => {
                to_value(self.clear_session(from_value(input).with_context(too_new)?).await?)?
            }
            _ => bail!(too_new()),
        })
    }

    async fn send(&self, Task { token, .. }: &Task, reply: &Reply, was_cancelled: bool) -> Result<()> {
        match reply {
            Reply::Output(output) => self.temporal.complete(token, output).await,
            Reply::Failure(message, wait) => self.temporal.fail(token, "", message, *wait).await,
            Reply::NotBegun if was_cancelled => self.temporal.confirm_cancel(token).await,
            Reply::NotBegun => {
                self.temporal
                    .fail(token, HANDED_BACK, &format!("{} has no room for it", self.name), None)
                    .await
            }
        }
    }
}

fn is_turn(task: &Task) -> bool {
    [DevTurn::NAME, PlanTurn::NAME, ReviewTurn::NAME, TriageTurn::NAME, LearnTurn::NAME, ProposalTurn::NAME]
        .contains(&task.name.as_str())
}
