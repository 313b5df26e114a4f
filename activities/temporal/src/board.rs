//! Counting and paging the items by what they show. No workflow is asked, so it costs the same however many there are.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rig_lifecycle::{
    contract::{Machine, PHASE_ATTRIBUTE, STATUS_MEMO, WATCHES_ATTRIBUTE},
    names::RepoName,
    watch::Watch,
};
use rig_proto::Status;
use temporalio_common::protos::temporal::api::workflowservice::v1::ListWorkflowExecutionsRequest;
use tonic::Request;

use crate::{Temporal, as_it_stands};

const ENDED_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Some of the items in some repos, of which there is at least one.
pub struct Selection(pub(crate) String);

impl Selection {
    /// `group` is [`Watch::ATTENTION`], or else a phase, less the items that want attention.
    pub fn new(repos: &[RepoName], group: &'static str) -> Self {
        let (attention, since) = (Watch::ATTENTION, Timestamp::now() - ENDED_SHOWN_FOR);
        let ended = |phase| {
            format!(
                "{PHASE_ATTRIBUTE} = '{phase}' AND (ExecutionStatus = 'Running' OR (ExecutionStatus = 'Completed' AND CloseTime > '{since:.0}'))"
            )
        };
        let which = match group {
            Watch::ATTENTION => {
                format!("ExecutionStatus = 'Running' AND {WATCHES_ATTRIBUTE} = '{attention}'")
            }
            "done" => ended(group),
            "cancelled" => {
                format!(
                    "(({}) OR (ExecutionStatus = 'Terminated' AND CloseTime > '{since:.0}'))",
                    ended(group)
                )
            }
            _ => format!(
                "ExecutionStatus = 'Running' AND {PHASE_ATTRIBUTE} = '{group}' AND {WATCHES_ATTRIBUTE} != '{attention}'"
            ),
        };
        let repos: Vec<_> = repos.iter().map(|repo| format!("WorkflowId STARTS_WITH '{repo}#'")).collect();
        Self(format!(
            "WorkflowType = '{}' AND {which} AND ({})",
            Machine::Issue.workflow_type(),
            repos.join(" OR ")
        ))
    }
}

impl Temporal {
    pub async fn count(&self, Selection(query): &Selection) -> Result<usize> {
        Ok(self
            .client
            .count_workflows(query.clone(), Default::default())
            .await
            .context("cannot count workflows")?
            .count())
    }

    /// The newest first. With the token for the next page, which is empty after the last.
    pub async fn page(
        &self,
        Selection(query): &Selection,
        size: usize,
        token: Vec<u8>,
    ) -> Result<(Vec<Status>, Vec<u8>)> {
        let (namespace, query) = (self.namespace.clone(), query.clone());
        let request = ListWorkflowExecutionsRequest {
            namespace,
            query,
            page_size: size.try_into()?,
            next_page_token: token,
        };
        let page =
            self.client.connection().workflow_service().list_workflow_executions(Request::new(request)).await;
        let page = page.context("cannot list workflows")?.into_inner();
        let statuses = page.executions.iter().filter_map(|run| {
            let memo = run.memo.as_ref()?.fields.get(STATUS_MEMO)?;
            Some(as_it_stands(serde_json::from_slice(&memo.data).ok()?, run.status().into()))
        });
        Ok((statuses.collect(), page.next_page_token))
    }
}
