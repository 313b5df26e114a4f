//! The Temporal client: starting, signalling and finding rig's workflows.

mod board;
mod cloud;
mod jobs;
mod namespace;
mod queries;
mod relay;
mod target;
mod tasks;
mod timeline;

use rig_proto::{Phase, STATUS_QUERY, Signal, Status};
use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime},
};

pub use self::{
    board::Selection,
    jobs::{Job, Rhythm},
    namespace::search_attributes,
    target::Target,
    tasks::{Pulse, Task, Token},
};
use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use moka::sync::Cache;
use rig_lifecycle::{
    calls::Priority,
    contract::{ERROR_MEMO, Launch, Machine, PHASE_ATTRIBUTE, STATUS_MEMO, WATCHES_ATTRIBUTE},
    names::CONDUCTOR_QUEUE,
};
use serde::{Serialize, de::DeserializeOwned};
use temporalio_client::{
    Client, ClientOptions, UntypedQuery, UntypedSignal, UntypedWorkflow, WorkflowExecution,
    WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowListOptions, WorkflowStartOptions,
    errors::{WorkflowInteractionError, WorkflowQueryError},
};
use temporalio_common::{
    data_converters::{PayloadConverter, RawValue},
    search_attributes::SearchAttributeKey,
};

pub use rig_lifecycle::rules::watchdog::Health;

/// A task in flight when the conductor dies waits this long before another may take it.
const TASK_TIMEOUT: Duration = Duration::from_secs(5);
/// A query needs a conductor to answer it. After this long the memo stands in.
const QUERY_PATIENCE: Duration = Duration::from_secs(3);
const SIGNALS_AT_ONCE: usize = 8;
const STUCK_TRIES: i32 = 5;

#[derive(Clone)]
pub struct Temporal {
    client: Client,
    address: String,
    namespace: String,
    closed_runs: Cache<String, timeline::Run>,
}

/// A workflow, as a list shows it.
pub struct Listed {
    pub id: String,
    pub is_running: bool,
    pub started: Option<SystemTime>,

    pub status: Status,
    pub watches: Vec<String>,
}

impl Temporal {
    pub async fn connect(target: &Target, identity: &str) -> Result<Self> {
        let (address, namespace) = (target.address.clone(), target.namespace.clone());
        let connecting = Client::connect(target.options(identity)?, ClientOptions::new(&namespace).build());
        let client = connecting.await.with_context(|| {
            format!("cannot reach Temporal at {address}; `rig up` starts one, or check `temporal.address` and the TEMPORAL_ variables")
        })?;
        Ok(Self { client, address, namespace, closed_runs: Cache::new(timeline::RUNS_KEPT) })
    }

    /// For a call that is lost after `timeout` without one.
    pub fn heartbeat_interval(&self, timeout: Duration) -> Duration {
        cloud::heartbeat_interval(&self.address, timeout)
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Signals the workflow, and starts it first if it does not run.
    pub async fn launch(&self, launch: &Launch, signal: Signal, payload: &impl Serialize) -> Result<()> {
        let options =
            WorkflowStartOptions::new(CONDUCTOR_QUEUE, &launch.id).task_timeout(TASK_TIMEOUT).build();
        let (workflow, name) =
            (UntypedWorkflow::new(launch.machine.workflow_type()), UntypedSignal::new(signal.name()));
        (self
            .client
            .signal_with_start_workflow(workflow, raw(&launch.start)?, name, raw(payload)?, options)
            .await)
            .with_context(|| format!("cannot start {}", launch.id))?;
        Ok(())
    }

    pub async fn is_running(&self, id: &str) -> Result<bool> {
        Ok(self.health(id).await?.is_some_and(Health::is_running))
    }

    /// To those that still run.
    pub async fn signal_all(
        &self,
        ids: impl IntoIterator<Item = String>,
        signal: Signal,
        payload: &impl Serialize,
    ) -> Result<()> {
        let send = |id: String| async move { self.signal(&id, signal, payload).await.map(drop) };
        futures::stream::iter(ids).map(send).buffer_unordered(SIGNALS_AT_ONCE).try_collect().await
    }

    /// Answers whether the workflow runs.
    pub async fn signal(&self, id: &str, signal: Signal, payload: &impl Serialize) -> Result<bool> {
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(id);
        match handle.signal(UntypedSignal::new(signal.name()), raw(payload)?, Default::default()).await {
            Ok(()) => Ok(true),
            Err(WorkflowInteractionError::NotFound(_)) => Ok(false),
            Err(error) => Err(error).with_context(|| format!("cannot send {signal} to {id}")),
        }
    }

    /// `None` if there is no such workflow.
    pub async fn status(&self, id: &str) -> Result<Option<Status>> {
        let Some(description) = self.describe(id).await? else { return Ok(None) };
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(id);
        let mut remembered = remembered(id, &description.memo(), description.status());
        if description.status() != WorkflowExecutionStatus::Running {
            return Ok(Some(remembered));
        }
        let query =
            handle.query(UntypedQuery::new(STATUS_QUERY), RawValue::new(Vec::new()), Default::default());
        match tokio::time::timeout(QUERY_PATIENCE, query).await {
            Ok(Ok(answer)) => jobs::json_in(&answer).map(Some),
            Ok(Err(WorkflowQueryError::NotFound(_))) => Ok(None),
            Ok(Err(_)) | Err(_) => {
                remembered
                    .notes
                    .push("No conductor answered in time, so this is the last known status.".into());
                Ok(Some(remembered))
            }
        }
    }

    /// As a list would show it. That of a workflow which was terminated says `cancelled`.
    pub async fn last_status(&self, id: &str) -> Result<Option<Status>> {
        Ok(self.describe(id).await?.map(|it| remembered(id, &it.memo(), it.status())))
    }

    /// A workflow's last status, read without asking the workflow.
    pub async fn memo<T: DeserializeOwned + 'static>(&self, id: &str) -> Result<Option<T>> {
        Ok(self.describe(id).await?.map(|it| it.memo().get(STATUS_MEMO)).transpose()?.flatten())
    }

    /// `None` also once the workflow has ended.
    pub async fn memo_while_running<T: DeserializeOwned + 'static>(&self, id: &str) -> Result<Option<T>> {
        let running = self.describe(id).await?.filter(|it| it.close_time().is_none());
        Ok(running.map(|it| it.memo().get(STATUS_MEMO)).transpose()?.flatten())
    }

    pub async fn health(&self, id: &str) -> Result<Option<Health>> {
        let Some(it) = self.describe(id).await? else { return Ok(None) };
        let is_retrying =
            it.raw().pending_workflow_task.as_ref().is_some_and(|task| task.attempt >= STUCK_TRIES);
        Ok(Some(match it.status() {
            WorkflowExecutionStatus::Running
                if it.memo().contains_key(ERROR_MEMO)
                    || (is_retrying && self.last_task_failed(id).await?) =>
            {
                Health::Stuck
            }
            WorkflowExecutionStatus::Running | WorkflowExecutionStatus::ContinuedAsNew => Health::Running,
            WorkflowExecutionStatus::Completed => Health::Completed,
            _ => Health::Stopped,
        }))
    }

    /// `None` while it runs, and if Temporal does not know it.
    pub async fn ended_at(&self, id: &str) -> Result<Option<jiff::Timestamp>> {
        Ok(self.describe(id).await?.and_then(|it| it.close_time()?.try_into().ok()))
    }

    async fn describe(&self, id: &str) -> Result<Option<WorkflowExecutionDescription>> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).describe(Default::default()).await {
            Err(WorkflowInteractionError::NotFound(_)) => Ok(None),
            described => described.map(Some).with_context(|| format!("cannot read {id}")),
        }
    }

    /// The running workflows that watch this key, which is made of letters, digits and colons.
    pub async fn watchers(&self, key: &str) -> Result<Vec<Listed>> {
        self.list(watching(key), None).await
    }

    /// Every issue that runs, and the newest `ended` runs that do not.
    pub async fn issues(&self, ended: usize) -> Result<Vec<Listed>> {
        let issues = format!("WorkflowType = '{}' AND ExecutionStatus", Machine::Issue.workflow_type());
        let mut found = self.list(format!("{issues} = 'Running'"), None).await?;
        for run in self.list(format!("{issues} NOT IN ('Running', 'ContinuedAsNew')"), Some(ended)).await? {
            if !found.iter().any(|known| known.id == run.id) {
                found.push(run);
            }
        }
        Ok(found)
    }

    /// By priority, and then oldest first. Temporal's SQL stores cannot sort, so this reads them all and keeps few.
    pub async fn first_watchers(&self, key: &str, count: usize) -> Result<Vec<String>> {
        let (mut runs, mut oldest) =
            (self.client.list_workflows(watching(key), Default::default()), BTreeSet::new());
        while let Some(run) = runs.try_next().await.context("cannot list workflows")? {
            oldest.insert((Priority::of_watches(&watches(&run)), run.start_time(), run.id().to_owned()));
            if oldest.len() > count {
                oldest.pop_last();
            }
        }
        Ok(oldest.into_iter().map(|(.., id)| id).collect())
    }

    pub async fn count_issues(&self, phase: &str) -> Result<usize> {
        let query = format!(
            "WorkflowType = '{}' AND {PHASE_ATTRIBUTE} = '{phase}' AND ExecutionStatus IN ('Running', 'Completed')",
            Machine::Issue.workflow_type()
        );
        self.count(&Selection(query)).await
    }

    async fn list(&self, query: String, limit: Option<usize>) -> Result<Vec<Listed>> {
        let runs =
            self.client.list_workflows(query, WorkflowListOptions::builder().maybe_limit(limit).build());
        runs.map(|run| run.map(|run| listed(&run))).try_collect().await.context("cannot list workflows")
    }
}

fn watching(key: &str) -> String {
    format!("{WATCHES_ATTRIBUTE} = '{key}' AND ExecutionStatus = 'Running'")
}

fn listed(run: &WorkflowExecution) -> Listed {
    Listed {
        id: run.id().to_owned(),
        is_running: run.status() == WorkflowExecutionStatus::Running,

        started: run.start_time(),
        status: remembered(run.id(), &run.memo(), run.status()),
        watches: watches(run),
    }
}

fn watches(run: &WorkflowExecution) -> Vec<String> {
    run.search_attributes().get(&SearchAttributeKey::keyword_list(WATCHES_ATTRIBUTE)).unwrap_or_default()
}

fn remembered(id: &str, memo: &temporalio_common::Memo, execution: WorkflowExecutionStatus) -> Status {
    let fresh = || Status { item: id.to_owned(), phase: Phase::Queued.into(), ..Status::default() };
    as_it_stands(memo.get(STATUS_MEMO).ok().flatten().unwrap_or_else(fresh), execution)
}

/// A workflow that was stopped could not say so.
fn as_it_stands(mut status: Status, execution: WorkflowExecutionStatus) -> Status {
    if !matches!(execution, WorkflowExecutionStatus::Running | WorkflowExecutionStatus::Completed) {
        status.phase = Phase::Cancelled.into();
        (
            status.waiting_for,
            status.waiting_since,
            status.approvable,
            status.stackable,
            status.needs_person,
        ) = Default::default();
        status.notes.push(format!("Its workflow was stopped in Temporal ({execution:?})."));
    }
    status
}

fn raw(value: &impl Serialize) -> Result<RawValue> {
    Ok(RawValue::from_value(&serde_json::to_value(value)?, &PayloadConverter::default()))
}
