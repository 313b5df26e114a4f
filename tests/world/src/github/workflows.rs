//! Runs of GitHub Actions. Each has a check suite of its own, and each job is a check run in it.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{
    apps::App,
    forge::Forge,
    records::{CheckRun, Repo, Time},
};

/// A job's name, its conclusion (or `queued`, `in_progress` or `waiting`) and its log.
pub type JobReport<'a> = (&'a str, &'a str, &'a str);

const UNFINISHED: [&str; 3] = ["queued", "in_progress", "waiting"];

#[derive(Clone)]
pub struct WorkflowRun {
    pub id: u64,
    pub workflow: String,
    pub sha: String,
    pub suite: u64,
    pub attempt: u64,
    pub created: Time,
    /// What started it, unless that was its commit.
    pub event: Option<&'static str>,
    /// Of all attempts.
    pub jobs: Vec<Job>,
}

#[derive(Clone)]
pub struct Job {
    /// Its check run has the same.
    pub id: u64,
    pub attempt: u64,
    pub log: String,
}

impl WorkflowRun {
    pub fn latest_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.attempt == self.attempt)
    }

    /// The status, and the conclusion once there is one.
    pub fn state(&self, repo: &Repo) -> (&'static str, Option<&'static str>) {
        let checks: Vec<&CheckRun> = self.latest_jobs().map(|job| &repo.check_runs[&job.id]).collect();
        let any = |field: &str, value: &str| checks.iter().any(|check| check.fields[field] == value);
        if let Some(status) = ["in_progress", "waiting", "queued"].into_iter().find(|it| any("status", it)) {
            return (status, None);
        }
        let worst_first = ["failure", "timed_out", "cancelled", "action_required", "success", "neutral"];
        ("completed", worst_first.into_iter().find(|it| any("conclusion", it)).or(Some("skipped")))
    }
}

fn check_report(name: &str, state: &str) -> Value {
    let field = if UNFINISHED.contains(&state) { "status" } else { "conclusion" };
    let mut report = json!({ "name": name, field: state });
    // This is all that Actions tells the Checks API of a failure. The rest is in the log.
    if state == "failure" {
        report["output"]["annotations"] = json!([{
            "path": ".github",
            "start_line": 1,
            "end_line": 1,
            "annotation_level": "failure",
            "message": "Process completed with exit code 1.",
        }]);
    }
    report
}

impl Forge {
    /// Returns the run's id.
    pub fn start_workflow(
        &mut self,
        workflow: &str,
        sha: &str,
        jobs: &[JobReport],
        event: Option<&'static str>,
    ) -> Result<u64> {
        let sha = self.git.find(sha, "commit").context("no such commit")?;
        let (id, suite, workflow) = (self.next_id(), self.next_id(), workflow.to_owned());
        let mut run = WorkflowRun {
            id,
            workflow,
            sha,
            suite,
            attempt: 1,
            created: Time::now(),
            event,
            jobs: Vec::new(),
        };
        jobs.iter().for_each(|job| self.add_job(&mut run, *job));
        self.save_workflow_run(run, "requested")?;
        Ok(id)
    }

    pub fn finish_jobs(&mut self, id: u64, reports: &[JobReport]) -> Result<()> {
        let mut run = self.repo.workflow_runs.get(&id).context("no such workflow run")?.clone();
        for (name, state, log) in reports {
            let is_it = |check: &CheckRun| check.fields["name"] == *name && !check.is_completed();
            let job = run.jobs.iter_mut().find(|job| is_it(&self.repo.check_runs[&job.id]));
            let job = job.with_context(|| format!("the run has no unfinished job {name}"))?;
            job.log = (*log).to_owned();
            self.save_check_run(self.repo.check_runs[&job.id].clone(), &check_report(name, state));
        }
        self.save_workflow_run(run, "in_progress")
    }

    /// The new attempt lists the jobs that had passed too, under new ids.
    pub fn rerun_failed_jobs(&mut self, mut run: WorkflowRun) -> Result<()> {
        let earlier: Vec<_> = run.latest_jobs().cloned().collect();
        run.attempt += 1;
        for job in earlier {
            let check = self.repo.check_runs[&job.id].clone();
            let text = |field: &str| check.fields[field].as_str().unwrap_or_default();
            let (state, log) =
                if check.has_passed() { (text("conclusion"), job.log.as_str()) } else { ("queued", "") };
            self.add_job(&mut run, (text("name"), state, log));
        }
        self.save_workflow_run(run, "in_progress")
    }

    fn add_job(&mut self, run: &mut WorkflowRun, (name, state, log): JobReport) {
        let id =
            self.add_check_run_to(run.suite, &App::actions().bot(), &run.sha, &check_report(name, state));
        run.jobs.push(Job { id, attempt: run.attempt, log: log.to_owned() });
    }

    fn save_workflow_run(&mut self, run: WorkflowRun, action_if_unfinished: &str) -> Result<()> {
        let action = if run.state(&self.repo).1.is_some() { "completed" } else { action_if_unfinished };
        let payload = json!({ "workflow_run": self.workflow_run_view(&run)? });
        self.repo.workflow_runs.insert(run.id, run);
        self.announce(&format!("workflow_run.{action}"), &App::actions().bot(), payload);
        Ok(())
    }
}
