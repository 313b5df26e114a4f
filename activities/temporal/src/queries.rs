//! Answering a machine's queries from what its workflow has recorded. See `relay.rs` for why the workflow does not.

use anyhow::{Context, Result, bail};
use rig_lifecycle::contract::{ERROR_MEMO, STATUS_MEMO};
use rig_proto::{Phase, STATUS_QUERY};
use serde_json::{Value, json};
use temporalio_common::protos::temporal::api::{
    common::v1::{Payloads, WorkflowExecution},
    enums::v1::QueryResultType,
    workflowservice::v1::{
        DescribeWorkflowExecutionRequest, PollWorkflowTaskQueueResponse, RespondQueryTaskCompletedRequest,
    },
};
use tonic::Request;

use crate::{Temporal, raw};

/// Temporal's UI and CLI send this for a workflow's current details.
const METADATA_QUERY: &str = "__temporal_workflow_metadata";

impl Temporal {
    pub(crate) async fn answer_query(&self, task: PollWorkflowTaskQueueResponse) {
        let run = task.workflow_execution.unwrap_or_default();
        let answer = self.answer(&task.query.unwrap_or_default().query_type, run).await;
        let (kind, query_result, error_message) = match answer.and_then(|it| raw(&it)) {
            Ok(it) => (QueryResultType::Answered, Some(Payloads { payloads: it.payloads }), String::new()),
            Err(error) => (QueryResultType::Failed, None, format!("{error:#}")),
        };
        let response = RespondQueryTaskCompletedRequest {
            namespace: self.namespace.clone(),
            task_token: task.task_token,
            poller_group_id: task.poller_group_id,
            completed_type: kind.into(),
            query_result,
            error_message,
            ..Default::default()
        };
        // A failure needs no handling: the caller has stopped waiting, or will see its query time out.
        _ = self
            .client
            .connection()
            .workflow_service()
            .respond_query_task_completed(Request::new(response))
            .await;
    }

    async fn answer(&self, query: &str, run: WorkflowExecution) -> Result<Value> {
        match query {
            STATUS_QUERY => self.status_in_the_memo(run).await,
            METADATA_QUERY => Ok(json!({ "currentDetails": self.details(run).await? })),
            _ => bail!("rig has no query `{query}`; ask for `{STATUS_QUERY}`"),
        }
    }

    async fn status_in_the_memo(&self, run: WorkflowExecution) -> Result<Value> {
        let request =
            DescribeWorkflowExecutionRequest { namespace: self.namespace.clone(), execution: Some(run) };
        let mut server = self.client.connection().workflow_service();
        let described = server.describe_workflow_execution(Request::new(request)).await?.into_inner();
        let memo =
            described.workflow_execution_info.context("Temporal has no such run")?.memo.unwrap_or_default();
        let read = |key| serde_json::from_slice::<Value>(&memo.fields.get(key)?.data).ok();
        let mut status = read(STATUS_MEMO).unwrap_or_else(|| json!({ "phase": String::from(Phase::Queued) }));
        if let (Some(Value::String(error)), Some(fields)) = (read(ERROR_MEMO), status.as_object_mut()) {
            let note = format!("rig cannot decide the next step, and will try again: {error}");
            fields.insert("notes".into(), json!([note]));
        }
        Ok(status)
    }
}
