//! GitHub Actions: runs, jobs, logs and re-runs.

use http::Method;
use rig_lifecycle::names::Sha;
use serde::Deserialize;

use crate::{
    Found, RepoApi, Result,
    error::Allowed,
    model::{CheckRun, WorkflowRun},
    repo::PAGE_SIZE,
};

const TESTING_EVENTS: [&str; 4] = ["push", "pull_request", "pull_request_target", "merge_group"];

impl RepoApi {
    /// `None` if Actions may not be read, or the server has none. With `may_skim`, a commit that has more than a page of
    /// runs is skimmed: those that test a commit are read by their event, and of the others only the newest. Also
    /// returns whether it was.
    pub(crate) async fn workflow_runs(
        &self,
        commit: &Sha,
        may_skim: bool,
    ) -> Result<(Option<Vec<WorkflowRun>>, bool)> {
        #[derive(Deserialize)]
        struct Page {
            total_count: usize,
            workflow_runs: Vec<WorkflowRun>,
        }
        let size = PAGE_SIZE.to_string();
        let query = [("head_sha", commit.as_str()), ("per_page", &size)];
        let first = self
            .unless_forbidden("actions", async { self.get::<Page>(&["actions/runs"], &query).await.found() });
        let Some(Page { total_count, workflow_runs: mut runs }) = first.await?.flatten() else {
            return Ok((None, false));
        };
        let is_crowded = total_count > runs.len();
        if is_crowded && !may_skim {
            let all = self.pages(&["actions/runs"], &query[..1], |page: Page| page.workflow_runs, |_| true);
            return Ok((Some(all.await?), false));
        }
        for event in TESTING_EVENTS.into_iter().filter(|_| is_crowded) {
            let query = [query[0], ("event", event)];
            runs.extend(
                self.pages(&["actions/runs"], &query, |page: Page| page.workflow_runs, |_| true).await?,
            );
        }
        Ok((Some(runs), is_crowded))
    }

    /// Of the run's newest attempt. A job has the fields of a check run that rig needs.
    pub(crate) async fn jobs(&self, run: u64) -> Result<Vec<CheckRun>> {
        #[derive(Deserialize)]
        struct Page {
            jobs: Vec<CheckRun>,
        }
        self.pages(&["actions/runs", &run.to_string(), "jobs"], &[], |page: Page| page.jobs, |_| true).await
    }

    /// The last `bytes` of the log of the job behind a check. `None` if it has expired, or may not be read.
    pub async fn log_tail(
        &self,
        workflow: &WorkflowRun,
        check: &CheckRun,
        bytes: usize,
    ) -> Result<Option<String>> {
        let is_it = |job: &CheckRun| {
            job.check_run_url.as_ref().is_some_and(|url| url.ends_with(&format!("/{}", check.id)))
        };
        let job = self.jobs(workflow.id).await?.into_iter().find(is_it).map_or(check.id, |job| job.id);
        let reply =
            self.send(Method::GET, &self.url(&["actions/jobs", &job.to_string(), "logs"], &[]), None).await?;
        match reply.header("location") {
            Some(location) => self.transport().download_tail(location, bytes).await,
            None => reply.ok().found().allowed().map(|_| None),
        }
    }

    /// Answers whether GitHub took it on.
    pub async fn rerun_failed_jobs(&self, run: u64) -> Result<bool> {
        let url = self.url(&["actions/runs", &run.to_string(), "rerun-failed-jobs"], &[]);
        Ok(self.send(Method::POST, &url, None).await?.ok().allowed()?.is_some())
    }
}
