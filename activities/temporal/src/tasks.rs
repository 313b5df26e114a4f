//! Taking activities one at a time. The SDK's worker has slots for each queue, and rig's are for all of a worker's.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;
use temporalio_common::protos::temporal::api::{
    common::v1::Payloads,
    enums::v1::TaskQueueType,
    failure::v1::{ApplicationFailureInfo, Failure, failure::FailureInfo},
    taskqueue::v1::TaskQueue,
    workflowservice::v1::{
        DescribeTaskQueueRequest, PollActivityTaskQueueRequest, RecordActivityTaskHeartbeatRequest,
        RespondActivityTaskCanceledRequest, RespondActivityTaskCompletedRequest,
        RespondActivityTaskFailedRequest,
    },
};
use tonic::{Code, Request, Status};

use crate::{Temporal, raw};

/// The server ends an empty poll after a minute.
const POLL_TIMEOUT: Duration = Duration::from_secs(70);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

/// What a task is answered by, even by a later process.
#[derive(Clone)]
pub struct Token(pub Vec<u8>);

pub struct Task {
    pub token: Token,
    pub name: String,
    pub workflow: String,
    pub input: Value,
    pub scheduled: Timestamp,
}

/// The answer to a heartbeat.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pulse {
    GoOn,
    Cancelled,
    /// It timed out, or its workflow has ended.
    NoLongerOurs,
}

impl Temporal {
    /// `None` after a minute without work.
    pub async fn poll(&self, queue: &str, identity: &str) -> Result<Option<Task>> {
        let poll = PollActivityTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name: queue.to_owned(), ..Default::default() }),
            identity: identity.to_owned(),
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        let task = service.poll_activity_task_queue(within(POLL_TIMEOUT, poll)).await?.into_inner();
        let input = task.input.iter().flat_map(|it| &it.payloads).next();
        Ok((!task.task_token.is_empty()).then(|| Task {
            input: input.and_then(|payload| serde_json::from_slice(&payload.data).ok()).unwrap_or_default(),
            scheduled: task
                .scheduled_time
                .and_then(|it| Timestamp::new(it.seconds, it.nanos).ok())
                .unwrap_or_else(Timestamp::now),
            name: task.activity_type.unwrap_or_default().name,
            workflow: task.workflow_execution.unwrap_or_default().workflow_id,
            token: Token(task.task_token),
        }))
    }

    pub async fn heartbeat(&self, token: &Token) -> Result<Pulse> {
        let (namespace, task_token) = (self.namespace.clone(), token.0.clone());
        let beat = RecordActivityTaskHeartbeatRequest { namespace, task_token, ..Default::default() };
        let mut service = self.client.connection().workflow_service();
        match service.record_activity_task_heartbeat(within(REPLY_TIMEOUT, beat)).await {
            Ok(reply) if reply.get_ref().cancel_requested => Ok(Pulse::Cancelled),
            Ok(_) => Ok(Pulse::GoOn),
            Err(status) if status.code() == Code::NotFound => Ok(Pulse::NoLongerOurs),
            Err(status) => Err(status.into()),
        }
    }

    pub async fn complete(&self, token: &Token, output: &Value) -> Result<()> {
        let (namespace, task_token) = (self.namespace.clone(), token.0.clone());
        let result = Some(Payloads { payloads: raw(output)?.payloads });
        let reply =
            RespondActivityTaskCompletedRequest { namespace, task_token, result, ..Default::default() };
        answered(
            self.client
                .connection()
                .workflow_service()
                .respond_activity_task_completed(within(REPLY_TIMEOUT, reply))
                .await,
        )
    }

    pub async fn fail(
        &self,
        token: &Token,
        kind: &str,
        message: &str,
        retry_after: Option<Duration>,
    ) -> Result<()> {
        let (namespace, task_token) = (self.namespace.clone(), token.0.clone());
        let next_retry_delay = retry_after.map(TryInto::try_into).transpose()?;
        let info = ApplicationFailureInfo { r#type: kind.to_owned(), next_retry_delay, ..Default::default() };
        let failure_info = Some(FailureInfo::ApplicationFailureInfo(info));
        let failure = Some(Failure { message: message.to_owned(), failure_info, ..Default::default() });
        let reply = RespondActivityTaskFailedRequest { namespace, task_token, failure, ..Default::default() };
        answered(
            self.client
                .connection()
                .workflow_service()
                .respond_activity_task_failed(within(REPLY_TIMEOUT, reply))
                .await,
        )
    }

    pub async fn confirm_cancel(&self, token: &Token) -> Result<()> {
        let (namespace, task_token) = (self.namespace.clone(), token.0.clone());
        let reply = RespondActivityTaskCanceledRequest { namespace, task_token, ..Default::default() };
        answered(
            self.client
                .connection()
                .workflow_service()
                .respond_activity_task_canceled(within(REPLY_TIMEOUT, reply))
                .await,
        )
    }

    /// About how many calls lie in the queue, and for how long the oldest has.
    pub async fn backlog(&self, queue: &str) -> Result<(u32, Duration)> {
        let question = DescribeTaskQueueRequest {
            namespace: self.namespace.clone(),
            task_queue: Some(TaskQueue { name: queue.to_owned(), ..Default::default() }),
            task_queue_type: TaskQueueType::Activity.into(),
            report_stats: true,
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        let reply = service.describe_task_queue(within(REPLY_TIMEOUT, question)).await;
        let stats = reply.with_context(|| format!("cannot read the queue {queue}"))?.into_inner().stats;
        let stats = stats.filter(|it| it.approximate_backlog_count > 0).unwrap_or_default();
        let oldest = stats.approximate_backlog_age.and_then(|it| it.try_into().ok());
        Ok((stats.approximate_backlog_count.try_into()?, oldest.unwrap_or_default()))
    }
}

fn within<T>(timeout: Duration, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(timeout);
    request
}

/// A task that is no longer there needs no answer.
fn answered<T>(reply: Result<T, Status>) -> Result<()> {
    match reply {
        Err(status) if status.code() != Code::NotFound => Err(status).context("cannot answer Temporal"),
        _ => Ok(()),
    }
}
