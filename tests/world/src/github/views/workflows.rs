use anyhow::Result;
use serde_json::{Value, json};

use super::{identity, links, merged, pushed_commit_view};
use crate::github::{
    forge::Forge,
    workflows::{Job, WorkflowRun},
};

const RUN_LINKS: &[(&str, &str)] = &[
    ("jobs", "jobs"),
    ("logs", "logs"),
    ("artifacts", "artifacts"),
    ("cancel", "cancel"),
    ("rerun", "rerun"),
];

impl Forge {
    pub fn workflow_run_view(&self, run: &WorkflowRun) -> Result<Value> {
        let (url, commit) = (self.api_url(format!("actions/runs/{}", run.id)), self.git.commit(&run.sha)?);
        let (status, conclusion) = run.state(&self.repo);
        let earlier: Vec<_> =
            self.repo.workflow_runs.range(..run.id).filter(|(_, it)| it.workflow == run.workflow).collect();
        // A workflow has no record of its own, so it borrows an id from its first run.
        let workflow_id = earlier.first().map_or(run.id, |(id, _)| **id);
        let view = json!({
            "name": run.workflow,
            "display_title": commit.message.lines().next().unwrap_or_default(),
            "path": format!(".github/workflows/{}.yml", run.workflow.to_lowercase().replace(' ', "-")),
            "workflow_id": workflow_id,
            "workflow_url": self.api_url(format!("actions/workflows/{workflow_id}")),
            "run_number": earlier.len() + 1,
            "run_attempt": run.attempt,
            "event": self.trigger_of(run).0,
            "status": status,
            "conclusion": conclusion,
            "head_branch": self.trigger_of(run).1,
            "head_sha": run.sha,
            "head_commit": pushed_commit_view(&commit),
            "pull_requests": self.brief_pull_views(&run.sha),
            "check_suite_id": run.suite,
            "check_suite_url": self.api_url(format!("check-suites/{}", run.suite)),
            "url": url,
            "html_url": self.web_url(format!("actions/runs/{}", run.id)),
            "repository": self.repo_view(),
            "head_repository": self.repo_view(),
            "created_at": run.created,
            "updated_at": run.created,
        });
        Ok([identity("WorkflowRun", run.id), links(&url, RUN_LINKS)].into_iter().fold(view, merged))
    }

    /// The event and the branch that best explain a run on its commit.
    fn trigger_of(&self, run: &WorkflowRun) -> (&'static str, Option<&str>) {
        if let Some(pull) = self.repo.pulls.values().find(|pull| pull.commits_ever.contains(&run.sha)) {
            return (run.event.unwrap_or("pull_request"), Some(&pull.head_ref));
        }
        let mut tips = self.repo.refs.iter().filter(|(_, sha)| **sha == run.sha);
        let branch = tips.find_map(|(name, _)| name.strip_prefix("refs/heads/"));
        let is_queued = branch.is_some_and(|name| name.starts_with("gh-readonly-queue/"));
        (run.event.unwrap_or(if is_queued { "merge_group" } else { "push" }), branch)
    }

    pub fn job_view(&self, run: &WorkflowRun, job: &Job) -> Value {
        let fields = &self.repo.check_runs[&job.id].fields;
        let view = json!({
            "name": fields["name"],
            "status": fields["status"],
            "conclusion": fields["conclusion"],
            "run_id": run.id,
            "run_attempt": job.attempt,
            "workflow_name": run.workflow,
            "head_branch": self.trigger_of(run).1,
            "head_sha": run.sha,
            "url": self.api_url(format!("actions/jobs/{}", job.id)),
            "run_url": self.api_url(format!("actions/runs/{}", run.id)),
            "check_run_url": self.api_url(format!("check-runs/{}", job.id)),
            "html_url": self.job_page(run, job.id),
            "steps": [],
            "labels": ["ubuntu-latest"],
            "runner_id": null, "runner_name": null, "runner_group_id": null, "runner_group_name": null,
            "created_at": fields["started_at"],
            "started_at": fields["started_at"],
            "completed_at": fields["completed_at"],
        });
        merged(identity("CheckRun", job.id), view)
    }

    pub fn job_page(&self, run: &WorkflowRun, job: u64) -> String {
        self.web_url(format!("actions/runs/{}/job/{job}", run.id))
    }
}
