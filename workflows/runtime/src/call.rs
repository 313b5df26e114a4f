//! These helpers call an activity from a workflow that is plain code instead of a state machine.

use std::time::Duration;

use rig_lifecycle::{calls::Call, names::CONDUCTOR_QUEUE};
use temporalio_common::{
    RetryPolicy, UntypedActivity,
    data_converters::{PayloadConverter, RawValue},
};
use temporalio_sdk::{ActivityOptions, ApplicationFailure, WorkflowContext, WorkflowTermination};

use crate::{in_flight::message, mailbox::json_in};

/// This timeout is long enough to wait out a rate limit.
const TOTAL_TIMEOUT: Duration = Duration::from_secs(3 * 60 * 60);
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(60);
const TRIES: u32 = 4;

/// Runs a call on the conductor, with retries. `Err` says why the last try failed.
pub async fn on_conductor<W, C: Call>(
    ctx: &WorkflowContext<W>,
    call: C,
    summary: String,
) -> Result<C::Output, String> {
    on_queue(ctx, call, summary, CONDUCTOR_QUEUE, TRIES).await
}

pub async fn on_queue<W, C: Call>(
    ctx: &WorkflowContext<W>,
    call: C,
    summary: String,
    queue: &str,
    tries: u32,
) -> Result<C::Output, String> {
    let options = ActivityOptions::with_schedule_to_close_timeout(TOTAL_TIMEOUT)
        .task_queue(queue.to_owned())
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_attempts(tries).build())
        .summary(summary)
        .build();
    let input = RawValue::from_value(&call, &PayloadConverter::default());
    let output = ctx
        .execute_activity(UntypedActivity::new(C::NAME), input, options)
        .await
        .map_err(|it| message(&it))?;
    json_in(&output).and_then(serde_json::from_value).map_err(|error| error.to_string())
}

pub fn failed(why: String) -> WorkflowTermination {
    WorkflowTermination::failed_application(ApplicationFailure::non_retryable(why))
}

/// Returns when the workflow was started, which may be long before a conductor first ran it.
pub fn start_time<W>(ctx: &WorkflowContext<W>) -> jiff::Timestamp {
    ctx.info().start_time().and_then(|time| time.try_into().ok()).unwrap_or_default()
}
