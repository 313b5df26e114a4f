//! Workflows that run once and end with a result, and the Schedules that start them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rig_lifecycle::names::CONDUCTOR_QUEUE;
use serde::{Serialize, de::DeserializeOwned};
use temporalio_client::{
    UntypedQuery, UntypedWorkflow, WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowStartError},
    schedules::{CreateScheduleOptions, ScheduleAction, ScheduleError, ScheduleIntervalSpec, ScheduleSpec},
};
use temporalio_common::data_converters::RawValue;
use tonic::Code;

use crate::{QUERY_PATIENCE, Temporal, raw};

pub struct Job<T> {
    pub workflow_type: &'static str,
    /// The workflow's, and its Schedule's.
    pub id: String,
    pub input: T,
}

pub enum Rhythm {
    /// At each multiple of `every` since 1970, plus `offset`.
    Interval { every: Duration, offset: Duration },
    /// In UTC.
    Cron(String),
}

impl Rhythm {
    /// Every so many days at this hour, UTC. A weekly one comes on Mondays.
    pub fn days(days: u16, hour: u8) -> Self {
        const HOUR: Duration = Duration::from_secs(60 * 60);
        // 1970 began on a Thursday.
        let (every, offset) = (HOUR * 24 * days.into(), HOUR * (u32::from(4 % days) * 24 + u32::from(hour)));
        Self::Interval { every, offset }
    }
}

impl Temporal {
    /// One that runs already is left to run.
    pub async fn start(&self, job: &Job<impl Serialize>) -> Result<()> {
        let options = WorkflowStartOptions::new(CONDUCTOR_QUEUE, &job.id).build();
        match self
            .client
            .start_workflow(UntypedWorkflow::new(job.workflow_type), raw(&job.input)?, options)
            .await
        {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
            Err(error) => Err(error).with_context(|| format!("cannot start {}", job.id)),
        }
    }

    /// Waits for its end.
    pub async fn result<T: DeserializeOwned>(&self, id: &str) -> Result<T> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).get_result(Default::default()).await {
            Ok(result) => json_in(&result),
            Err(WorkflowGetResultError::Failed(failure)) => {
                bail!("{id} failed: {}", failure.failure().message)
            }
            Err(error) => Err(anyhow!("{id} did not finish: {error}")),
        }
    }

    /// `None` if no conductor answers in time.
    pub async fn ask<T: DeserializeOwned>(&self, id: &str, query: &str) -> Option<T> {
        let handle = self.client.get_workflow_handle::<UntypedWorkflow>(id);
        let answer = handle.query(UntypedQuery::new(query), RawValue::new(Vec::new()), Default::default());
        json_in(&tokio::time::timeout(QUERY_PATIENCE, answer).await.ok()?.ok()?).ok()
    }

    /// Makes the Schedule, or brings it up to date. One that a person has paused stays paused.
    pub async fn schedule(&self, job: &Job<impl Serialize>, rhythm: Rhythm) -> Result<()> {
        let spec = match rhythm {
            Rhythm::Interval { every, offset } => ScheduleSpec::builder()
                .intervals(vec![ScheduleIntervalSpec::new(every, Some(offset))])
                .build(),
            Rhythm::Cron(cron) => ScheduleSpec::builder().cron_strings(vec![cron]).build(),
        };
        let input = raw(&job.input)?;
        let action = || {
            ScheduleAction::start_workflow(
                UntypedWorkflow::new(job.workflow_type),
                input.clone(),
                CONDUCTOR_QUEUE,
                &job.id,
            )
        };
        let options = CreateScheduleOptions::builder().action(action()).spec(spec.clone()).build();
        let scheduled = match self.client.create_schedule(&job.id, options).await {
            Err(ScheduleError::Rpc(status)) if status.code() == Code::AlreadyExists => {
                let (handle, action) = (self.client.get_schedule_handle(&job.id), action());
                handle.update(move |it| _ = it.set_spec(spec).set_action(action), Default::default()).await
            }
            created => created.map(drop),
        };
        scheduled.with_context(|| format!("cannot schedule {}", job.id))
    }

    pub async fn unschedule(&self, id: &str) -> Result<()> {
        match self.client.get_schedule_handle(id).delete(Default::default()).await {
            Err(ScheduleError::Rpc(status)) if status.code() == Code::NotFound => Ok(()),
            deleted => deleted.with_context(|| format!("cannot delete the Schedule {id}")),
        }
    }
}

pub(crate) fn json_in<T: DeserializeOwned>(raw: &RawValue) -> Result<T> {
    Ok(serde_json::from_slice(&raw.payloads.first().context("an empty answer")?.data)?)
}
