//! All that is reported about a commit: check runs, commit statuses and Actions' runs.

use std::collections::BTreeMap;

use http::Method;
use rig_lifecycle::{
    gate::{Check, CheckState, STATUS_REPORTER},
    names::Sha,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    RepoApi, Result,
    model::{Annotation, CheckRun, CheckSuite, CommitStatus, WorkflowRun},
};

pub struct Ci {
    pub runs: Vec<CheckRun>,
    pub statuses: Vec<CommitStatus>,
    /// `None` if Actions may not be read.
    pub workflows: Option<Vec<WorkflowRun>>,
    /// A fine-grained token cannot read check runs, and a skim leaves them out. Actions' jobs then stand in
    /// for them, and those of other Apps are missing.
    pub is_partial: bool,
}

impl Ci {
    /// The newest run of each workflow, for each event that starts it.
    pub fn current_workflows(&self) -> Vec<&WorkflowRun> {
        let mut by_age: Vec<_> = self.workflows.iter().flatten().collect();
        by_age.sort_by_key(|run| run.id);
        by_age
            .into_iter()
            .map(|run| ((run.workflow_id, &run.event), run))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }

    pub fn workflow_of(&self, run: &CheckRun) -> Option<&WorkflowRun> {
        self.workflows.iter().flatten().find(|workflow| workflow.has(run))
    }

    pub fn status_of(&self, check: &Check) -> Option<&CommitStatus> {
        self.statuses.iter().find(|status| check.reporter == STATUS_REPORTER && status.id == check.id)
    }

    pub fn checks(&self) -> Vec<Check> {
        let current = self.current_workflows();
        let is_superseded = |run: &CheckRun| {
            self.workflow_of(run).is_some_and(|it| !current.iter().any(|new| new.id == it.id))
        };
        let runs = self.runs.iter().filter(|run| !is_superseded(run)).map(|run| Check {
            name: run.name.clone(),
            // Two workflows may each have a job of one name; their suites tell them apart.
            reporter: format!("suite {}", run.check_suite.as_ref().map_or(0, |suite| suite.id)),
            app: run.app.as_ref().map(|app| app.id),
            link: run.details_url.clone(),
            id: run.id,
            state: run.state(),
            event: self.workflow_of(run).map(|it| it.event.clone()),
        });
        let statuses = self.statuses.iter().map(|status| Check {
            name: status.context.clone(),
            reporter: STATUS_REPORTER.to_owned(),
            app: None,
            link: status.target_url.clone(),
            id: status.id,
            state: CheckState::of_commit_status(&status.state),
            event: None,
        });
        runs.chain(statuses)
            .chain(current.iter().filter_map(|workflow| self.jobs_to_come(workflow)))
            .collect()
    }

    /// A workflow speaks for itself where its jobs do not: before they exist, between them, or if it never started.
    fn jobs_to_come(&self, workflow: &WorkflowRun) -> Option<Check> {
        let state = workflow.state();
        let mut jobs = self.runs.iter().filter(|run| workflow.has(run));
        let says_more = match state {
            CheckState::Running => jobs.all(|job| job.state() != CheckState::Running),
            CheckState::Succeeded | CheckState::Skipped => false,
            _ => jobs.next().is_none(),
        };
        let (name, link) = (workflow.name.clone().unwrap_or_default(), Some(workflow.html_url.clone()));
        says_more.then(|| Check {
            name,
            reporter: format!("workflow {}", workflow.id),
            app: None,
            link,
            id: workflow.id,
            state,
            event: Some(workflow.event.clone()),
        })
    }
}

impl RepoApi {
    pub async fn ci(&self, commit: &Sha) -> Result<Ci> {
        self.read_ci(commit, false).await
    }

    /// For watching a branch, whose tip may gather thousands of scheduled runs. It is no evidence for a merge.
    pub async fn skim_ci(&self, tip: &Sha) -> Result<Ci> {
        self.read_ci(tip, true).await
    }

    async fn read_ci(&self, commit: &Sha, may_skim: bool) -> Result<Ci> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<CheckRun>,
        }
        let path = ["commits", commit.as_str(), "check-runs"];
        let (statuses, (workflows, is_skimmed)) =
            tokio::try_join!(self.statuses(commit), self.workflow_runs(commit, may_skim))?;
        let all = self.pages(&path, &[], |page: Page| page.check_runs, |_| true);
        let runs = if is_skimmed { None } else { self.unless_forbidden("checks", all).await? };
        let mut ci = Ci { is_partial: runs.is_none(), runs: runs.unwrap_or_default(), statuses, workflows };
        if ci.is_partial {
            let mut jobs = Vec::new();
            for workflow in ci.current_workflows() {
                let suite = workflow.check_suite_id.map(|id| CheckSuite { id });
                jobs.extend(
                    self.jobs(workflow.id)
                        .await?
                        .into_iter()
                        .map(|job| CheckRun { check_suite: suite.clone(), ..job }),
                );
            }
            ci.runs = jobs;
        }
        Ok(ci)
    }

    /// The first page only: this is a hint for the agent, not evidence for the gate.
    pub async fn annotations(&self, check_run: u64) -> Result<Vec<Annotation>> {
        self.get(&["check-runs", &check_run.to_string(), "annotations"], &[]).await
    }

    /// The latest of each context. The combined state is left out: it reads `pending` for an empty list.
    pub async fn statuses(&self, commit: &Sha) -> Result<Vec<CommitStatus>> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<CommitStatus>,
        }
        self.pages(&["commits", commit.as_str(), "status"], &[], |page: Page| page.statuses, |_| true).await
    }

    /// Does nothing if `known`, the commit's statuses as just read, already shows this.
    pub async fn set_status(
        &self,
        commit: &Sha,
        known: &[CommitStatus],
        context: &str,
        state: &str,
        description: &str,
    ) -> Result<()> {
        let is_shown = |it: &CommitStatus| {
            it.context == context && it.state == state && it.description.as_deref() == Some(description)
        };
        if known.iter().any(is_shown) {
            return Ok(());
        }
        let status = json!({ "context": context, "state": state, "description": description });
        self.write::<IgnoredAny>(Method::POST, &["statuses", commit.as_str()], status).await.map(drop)
    }
}
