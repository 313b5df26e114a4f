//! Check runs. None of this moves the `updated_at` of a PR.

use serde_json::{Value, json};

use super::commits;
use crate::github::{
    accounts::Account,
    call::{Answer, Call, Refusal, created, ok},
    callers::Grant,
    forge::Forge,
    records::{CheckRun, Time},
    views::merged,
};

fn named<'a>(forge: &'a Forge, call: &Call) -> Result<&'a CheckRun, Refusal> {
    Ok(&forge.repo.check_runs[&call.key_in(&forge.repo.check_runs, "check_run_id")?])
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let sha = commits::resolve(forge, call.param("ref"))?;
    let mut runs = match call.query("filter") {
        Some("all") => forge.repo.check_runs.values().rev().filter(|run| run.sha == sha).collect(),
        _ => forge.repo.latest_check_runs(&sha),
    };
    runs.retain(|run| {
        let app_id = forge.accounts.app_behind(&run.app).map(|app| app.id.to_string());
        call.query("check_name").is_none_or(|name| run.fields["name"] == name)
            && call.query("status").is_none_or(|status| run.fields["status"] == status)
            && call.query("app_id").is_none_or(|id| app_id.as_deref() == Some(id))
    });
    let total = json!({ "total_count": runs.len() });
    Ok(call.page(runs, |run| forge.check_run_view(run)).wrapped("check_runs", total))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.check_run_view(named(forge, call)?))
}

pub fn annotations(forge: &mut Forge, call: &Call) -> Answer {
    let run = named(forge, call)?;
    Ok(call.page(&run.annotations, |annotation| forge.annotation_view(run, annotation)))
}

fn check_report(call: &Call) -> Result<(), Refusal> {
    if !matches!(call.caller.grant, Grant::Installation(_)) {
        return Err(Refusal::new(403, "You must authenticate via a GitHub App."));
    }
    if call.text("status") == Some("completed") && call.text("conclusion").is_none() {
        return Err(Refusal::invalid(
            "CheckRun",
            "conclusion",
            "conclusion is required when status is completed",
        ));
    }
    if call.text("conclusion") == Some("stale") {
        return Err(Refusal::invalid("CheckRun", "conclusion", "only GitHub can mark a check run as stale"));
    }
    Ok(())
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    check_report(call)?;
    let sha = commits::by_id(forge, call.text("head_sha").unwrap_or_default())?;
    let id = forge.add_check_run(call.actor(), &sha, &call.body);
    created(forge.check_run_view(&forge.repo.check_runs[&id]))
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    check_report(call)?;
    let run = named(forge, call)?.clone();
    if run.app != *call.actor() {
        return Err(Refusal::new(403, "Invalid app_id: the check run belongs to another App."));
    }
    forge.save_check_run(run, &call.body);
    get(forge, call)
}

/// Only tells the run's App. The run itself stays as it is.
pub fn rerequest(forge: &mut Forge, call: &Call) -> Answer {
    let run = named(forge, call)?;
    if run.app != *call.actor() {
        return Err(Refusal::new(403, "This check run does not belong to the authenticated GitHub App."));
    }
    if !run.is_completed() {
        return Err(Refusal::new(422, "This check run is not rerequestable."));
    }
    forge.announce("check_run.rerequested", call.actor(), json!({ "check_run": forge.check_run_view(run) }));
    created(json!({}))
}

impl Forge {
    /// `report` is a body as `checks/create` takes it. Returns the run's id.
    pub fn add_check_run(&mut self, app: &Account, sha: &str, report: &Value) -> u64 {
        // An App has one suite for each commit, which its first run there brings about.
        let earlier = self.repo.check_runs.values().find(|run| run.app == *app && run.sha == sha);
        let suite = earlier.map(|run| run.suite).unwrap_or_else(|| self.next_id());
        self.add_check_run_to(suite, app, sha, report)
    }

    pub fn add_check_run_to(&mut self, suite: u64, app: &Account, sha: &str, report: &Value) -> u64 {
        let (id, fields) = (self.next_id(), json!({ "status": "queued", "started_at": Time::now() }));
        let run =
            CheckRun { id, app: app.clone(), suite, sha: sha.to_owned(), fields, annotations: Vec::new() };
        self.save_check_run(run, report);
        id
    }

    pub fn save_check_run(&mut self, mut run: CheckRun, report: &Value) {
        let was_completed = run.is_completed();
        run.annotations.extend(report["output"]["annotations"].as_array().into_iter().flatten().cloned());
        let given = report.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        run.fields = merged(run.fields, given.map(|(name, value)| (name.clone(), value.clone())).collect());
        // A conclusion completes a run, and it cannot be reopened.
        let is_completed = run.fields["conclusion"].is_string();
        if is_completed {
            run.fields = merged(json!({ "completed_at": Time::now() }), run.fields);
            run.fields["status"] = json!("completed");
        }

        let is_new = self.repo.check_runs.insert(run.id, run.clone()).is_none();
        for (name, happened) in
            [("check_run.created", is_new), ("check_run.completed", is_completed && !was_completed)]
        {
            if happened {
                self.announce(name, &run.app, json!({ "check_run": self.check_run_view(&run) }));
            }
        }
    }
}
