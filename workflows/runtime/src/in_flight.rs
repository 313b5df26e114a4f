//! The activities that a driver has started.

use std::{
    collections::BTreeMap,
    pin::Pin,
    task::{Context, Poll},
};

use rig_lifecycle::contract::{Failure, HANDED_BACK, Input, Run, WORKER_RESTARTED};
use temporalio_common::{
    Priority, RetryPolicy, UntypedActivity,
    data_converters::{PayloadConverter, RawValue},
    protos::temporal::api::failure::v1::failure::FailureInfo,
};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, CancellableFuture, TimeoutType,
    WorkflowCancellationToken, WorkflowContext,
};

use crate::mailbox::json_in;

type Call<'a> = Pin<Box<dyn CancellableFuture<Output = Result<RawValue, ActivityExecutionError>> + 'a>>;

#[derive(Default)]
pub struct InFlight<'a> {
    /// The map is ordered, so that a replay polls the calls as the first run did.
    calls: BTreeMap<u64, (String, Call<'a>)>,
}

impl<'a> InFlight<'a> {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn start<W>(&mut self, ctx: &'a WorkflowContext<W>, run: Run) {
        let route = run.route;
        let retries = RetryPolicy::builder().maximum_attempts(route.tries).build();
        let options = ActivityOptions::with_schedule_to_close_timeout(route.total_timeout.unsigned_abs())
            .task_queue(route.queue)
            .heartbeat_timeout(route.heartbeat_timeout.unsigned_abs())
            .maybe_schedule_to_start_timeout(route.claim_timeout.map(|timeout| timeout.unsigned_abs()))
            .retry_policy(retries)
            // A cancel waits for the worker, so that the next turn cannot overlap with this one's processes.
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            // When the workflow is cancelled, the machine decides what stops and what cleans up.
            .cancellation_token(WorkflowCancellationToken::new())
            .summary(run.summary)
            .maybe_priority(route.priority.map(|key| Priority::builder().priority_key(key).build()))
            .build();
        let input = RawValue::from_value(&run.input, &PayloadConverter::default());
        let call = ctx.execute_activity(UntypedActivity::new(&run.name), input, options);
        self.calls.insert(run.id, (run.name, Box::pin(call)));
    }

    pub fn cancel(&self, id: u64) {
        if let Some((_, call)) = self.calls.get(&id) {
            call.cancel();
        }
    }

    /// Returns the calls that have finished, with their names.
    pub fn poll(&mut self, cx: &mut Context) -> Vec<(String, Input)> {
        let mut finished = Vec::new();
        self.calls.retain(|id, (name, call)| {
            let Poll::Ready(result) = call.as_mut().poll(cx) else { return true };
            let result = result
                .map_err(|error| failure(&error))
                .and_then(|raw| json_in(&raw).map_err(|error| Failure::Error(error.to_string())));
            finished.push((std::mem::take(name), Input::Finished { id: *id, result }));
            false
        });
        finished
    }
}

fn failure(error: &ActivityExecutionError) -> Failure {
    let kind = match error.cause().and_then(|cause| cause.failure().failure_info.as_ref()) {
        Some(FailureInfo::ApplicationFailureInfo(info)) => info.r#type.as_str(),
        _ => "",
    };
    match (error, error.as_timeout()) {
        _ if kind == HANDED_BACK => Failure::Unclaimed,
        _ if kind == WORKER_RESTARTED => Failure::Restarted,
        (ActivityExecutionError::Cancelled(_), _) => Failure::Cancelled,
        (_, Some(timeout)) if timeout.timeout_type() == TimeoutType::ScheduleToStart => Failure::Unclaimed,
        (_, Some(_)) => Failure::TimedOut,
        _ if error.as_cancelled().is_some() => Failure::Cancelled,
        _ => Failure::Error(message(error)),
    }
}

/// Returns the cause's message, because the error itself only says that an activity failed.
pub fn message(error: &ActivityExecutionError) -> String {
    error.cause().map_or_else(|| error.to_string(), |cause| cause.failure().message.clone())
}
