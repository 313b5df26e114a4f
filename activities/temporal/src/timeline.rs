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
pub(crate) const RUNS_KEPT: u64 = 1000;

pub struct Past {
    /// Oldest first.
    pub timeline: Vec<(Timestamp, String)>,
    pub state: Option<Value>,
}

#[derive(Clone)]
pub(crate) struct Run {
    news: Vec<(Timestamp, String)>,
    /// The id of the run that it continues, or empty.
    before: String,
}

impl Run {
    fn of(history: &[HistoryEvent]) -> Self {
        let before = match history.first().and_then(|event| event.attributes.as_ref()) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(start)) => {
                start.continued_execution_run_id.clone()
            }
            _ => String::new(),
        };
        Self { news: history.iter().filter_map(news).flatten().collect(), before }
    }
}

impl Temporal {
    pub async fn past(&self, id: &str) -> Result<Past> {
        let history = self.history(id, String::new()).await?;
        let Run { news: mut timeline, mut before } = Run::of(&history);
        for _ in 1..MAX_RUNS {
            if before.is_empty() {
                break;
            }
            let run = match self.closed_runs.get(&before) {
                Some(run) => run,
                None => Run::of(&self.history(id, before.clone()).await?),
            };
            self.closed_runs.insert(before, run.clone());
            timeline.splice(..0, run.news);
            before = run.before;
        }
        Ok(Past { timeline, state: history.iter().rev().find_map(state) })
    }

    /// After its newest step, or before its first. No conductor needs to run for this.
    pub async fn state(&self, id: &str) -> Result<Option<Value>> {
        Ok(self.history(id, String::new()).await?.iter().rev().find_map(state))
    }

    /// Returns what the newest step of that run had to show in Temporal's UI.
    pub(crate) async fn details(&self, run: WorkflowExecution) -> Result<String> {
        let history = self.history(&run.workflow_id, run.run_id).await?;
        Ok(history.iter().rev().find_map(decision).map(|it| it.view.details).unwrap_or_default())
    }

    /// Waits until an item has taken the signal with this id, or says why it has ignored it.
    pub async fn outcome_of_signal(&self, id: &str, signal: &str) -> Result<Result<(), String>> {
        loop {
            let details = self.state(id).await?.map(rig_lifecycle::issue::details).transpose()?;
            if let Some(outcome) = details.and_then(|it| it.outcome_of_signal(signal)) {
                return Ok(outcome);
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    }

    /// Whether its newest task ended in an error. A task that only timed out, as on a busy machine, did not.
    pub async fn last_task_failed(&self, id: &str) -> Result<bool> {
        Ok(ends_in_a_failed_task(&self.history(id, String::new()).await?))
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

fn state(event: &HistoryEvent) -> Option<Value> {
    match event.attributes.as_ref()? {
        Attributes::WorkflowExecutionStartedEventAttributes(start) => {
            let start: Start = serde_json::from_slice(&start.input.as_ref()?.payloads.first()?.data).ok()?;
            Some(start.state)
        }
        _ => decision(event).map(|it| it.state),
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

fn ends_in_a_failed_task(history: &[HistoryEvent]) -> bool {
    let has_failed = |event: &HistoryEvent| match event.attributes.as_ref()? {
        Attributes::WorkflowTaskFailedEventAttributes(_) => Some(true),
        Attributes::WorkflowTaskTimedOutEventAttributes(_)
        | Attributes::WorkflowTaskCompletedEventAttributes(_) => Some(false),
        _ => None,
    };
    history.iter().rev().find_map(has_failed) == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_timed_out_is_no_error() {
        let event = |letter| HistoryEvent {
            attributes: Some(match letter {
                'f' => Attributes::WorkflowTaskFailedEventAttributes(Default::default()),
                't' => Attributes::WorkflowTaskTimedOutEventAttributes(Default::default()),
                'c' => Attributes::WorkflowTaskCompletedEventAttributes(Default::default()),
                _ => Attributes::WorkflowExecutionSignaledEventAttributes(Default::default()),
            }),
            ..HistoryEvent::default()
        };
        for (history, expected) in
            [("cfs", true), ("cts", false), ("fcs", false), ("fct", false), ("s", false)]
        {
            assert_eq!(
                ends_in_a_failed_task(&history.chars().map(event).collect::<Vec<_>>()),
                expected,
                "{history}"
            );
        }
    }
}
