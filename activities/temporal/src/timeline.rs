//! What has happened to a workflow, read from the decisions in its history.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rig_lifecycle::contract::{Decision, Start};
use serde_json::Value;
use temporalio_common::protos::temporal::api::{
    common::v1::WorkflowExecution,
    history::v1::{HistoryEvent, history_event::Attributes},
    workflowservice::v1::GetWorkflowExecutionHistoryRequest,
};
use tonic::{Code, Request};

use crate::Temporal;

/// Of the runs that an item was continued in.
const MAX_RUNS: usize = 40;

impl Temporal {
    /// Oldest first.
    pub async fn timeline(&self, id: &str) -> Result<Vec<(Timestamp, String)>> {
        let (mut events, mut run) = (Vec::new(), String::new());
        for _ in 0..MAX_RUNS {
            let history = self.history(id, run).await?;
            run = match history.first().and_then(|event| event.attributes.as_ref()) {
                Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) => {
                    start.continued_execution_run_id.clone()
                }
                _ => String::new(),
            };
            events.splice(..0, history.iter().filter_map(news).flatten());
            if run.is_empty() {
                break;
            }
        }
        Ok(events)
    }

    /// After its newest step, or before its first. No conductor needs to run for this.
    pub async fn state(&self, id: &str) -> Result<Option<Value>> {
        let state = |event: &HistoryEvent| match event.attributes.as_ref()? {
            Attributes::WorkflowExecutionStartedEventAttributes(start) => {
                serde_json::from_slice::<Start>(&start.input.as_ref()?.payloads.first()?.data)
                    .ok()
                    .map(|it| it.state)
            }
            _ => decision(event).map(|it| it.state),
        };
        Ok(self.history(id, String::new()).await?.iter().rev().find_map(state))
    }

    async fn history(&self, id: &str, run_id: String) -> Result<Vec<HistoryEvent>> {
        let mut request = GetWorkflowExecutionHistoryRequest {
            namespace: self.namespace.clone(),
            execution: Some(WorkflowExecution { workflow_id: id.to_owned(), run_id }),
            ..Default::default()
        };
        let mut events = Vec::new();
        loop {
            let page = match self
                .client
                .connection()
                .workflow_service()
                .get_workflow_execution_history(Request::new(request.clone()))
                .await
            {
                // Temporal no longer keeps that run.
                Err(status) if status.code() == Code::NotFound => return Ok(events),
                page => page.with_context(|| format!("cannot read the history of {id}"))?.into_inner(),
            };
            events.extend(page.history.into_iter().flat_map(|history| history.events));
            if page.next_page_token.is_empty() {
                return Ok(events);
            }
            request.next_page_token = page.next_page_token;
        }
    }
}

fn decision(event: &HistoryEvent) -> Option<Decision> {
    let Attributes::MarkerRecordedEventAttributes(marker) = event.attributes.as_ref()? else { return None };
    serde_json::from_slice(&marker.details.get("result")?.payloads.first()?.data).ok()
}

fn news(event: &HistoryEvent) -> Option<Vec<(Timestamp, String)>> {
    let at = Timestamp::from_second(event.event_time?.seconds).ok()?;
    Some(decision(event)?.view.news.into_iter().map(|line| (at, line)).collect())
}
