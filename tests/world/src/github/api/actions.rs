//! Workflow runs, their jobs and their logs.

use serde_json::{Value, json};

use crate::github::{
    call::{Answer, Call, Content, Refusal, Reply, created, ok},
    forge::Forge,
    workflows::{Job, WorkflowRun},
};

fn named_run<'a>(forge: &'a Forge, call: &Call) -> Result<&'a WorkflowRun, Refusal> {
    Ok(&forge.repo.workflow_runs[&call.key_in(&forge.repo.workflow_runs, "run_id")?])
}

fn named_job<'a>(forge: &'a Forge, call: &Call) -> Result<(&'a WorkflowRun, &'a Job), Refusal> {
    let id = call.key_in(&forge.repo.check_runs, "job_id")?;
    let mut runs = forge.repo.workflow_runs.values();
    runs.find_map(|run| Some((run, run.jobs.iter().find(|job| job.id == id)?))).ok_or_else(Refusal::not_found)
}

pub fn runs(forge: &mut Forge, call: &Call) -> Answer {
    let runs = forge.repo.workflow_runs.values().rev().filter(|run| {
        call.query("head_sha").is_none_or(|sha| sha == run.sha)
            && call.query("check_suite_id").is_none_or(|id| id == run.suite.to_string())
    });
    let mut views = runs.map(|run| forge.workflow_run_view(run)).collect::<anyhow::Result<Vec<Value>>>()?;
    views.retain(|run| {
        call.query("branch").is_none_or(|branch| run["head_branch"] == branch)
            && call.query("event").is_none_or(|event| run["event"] == event)
            && call.query("status").is_none_or(|it| run["status"] == it || run["conclusion"] == it)
    });
    let total = json!({ "total_count": views.len() });
    Ok(call.page(views, |view| view).wrapped("workflow_runs", total))
}

pub fn run(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.workflow_run_view(named_run(forge, call)?)?)
}

pub fn jobs(forge: &mut Forge, call: &Call) -> Answer {
    let run = named_run(forge, call)?;
    let jobs: Vec<_> = match call.query("filter") {
        Some("all") => run.jobs.iter().collect(),
        _ => run.latest_jobs().collect(),
    };
    let total = json!({ "total_count": jobs.len() });
    Ok(call.page(jobs, |job| forge.job_view(run, job)).wrapped("jobs", total))
}

pub fn job(forge: &mut Forge, call: &Call) -> Answer {
    let (run, job) = named_job(forge, call)?;
    ok(forge.job_view(run, job))
}

pub fn job_log(forge: &mut Forge, call: &Call) -> Answer {
    let (_, job) = named_job(forge, call)?;
    // Only a finished job has a log.
    let finished =
        forge.repo.check_runs[&job.id].fields["completed_at"].as_str().ok_or_else(Refusal::not_found)?;
    let stamp = finished.replace('Z', ".0000000Z");
    let lines: Vec<_> = job.log.lines().map(|line| format!("{stamp} {line}\n")).collect();
    let headers = vec![("location", forge.job_logs.link_to(lines.concat()))];
    Ok(Reply { status: 302, headers, content: Content::None })
}

pub fn rerun_failed_jobs(forge: &mut Forge, call: &Call) -> Answer {
    let run = named_run(forge, call)?.clone();
    match run.state(&forge.repo).1 {
        None => Err(Refusal::new(403, "This workflow is already running")),
        Some("success" | "neutral" | "skipped") => {
            Err(Refusal::new(403, "This workflow run cannot be retried"))
        }
        Some(_) => {
            forge.rerun_failed_jobs(run)?;
            created(json!({}))
        }
    }
}
