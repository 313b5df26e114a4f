use serde_json::{Value, json};

use super::{identity, merged};
use crate::github::{
    forge::Forge,
    records::{CheckRun, Pull, Status},
};

impl Forge {
    /// The open PRs with this head, but for those from forks.
    pub(super) fn brief_pull_views(&self, sha: &str) -> Value {
        let repo = json!({ "id": self.repo.id, "name": self.repo.name, "url": self.repo_url() });
        let brief = |pull: &Pull| {
            json!({
                "id": pull.id,
                "number": pull.number,
                "url": self.api_url(format!("pulls/{}", pull.number)),
                "head": { "ref": pull.head_ref, "sha": pull.head_sha, "repo": repo },
                "base": { "ref": pull.base_ref, "sha": pull.base_sha, "repo": repo },
            })
        };
        self.repo.open_pulls().filter(|pull| pull.fork.is_none() && pull.head_sha == sha).map(brief).collect()
    }

    pub fn check_run_view(&self, run: &CheckRun) -> Value {
        let (url, fields) = (self.api_url(format!("check-runs/{}", run.id)), &run.fields);
        let workflow_run = self.repo.workflow_runs.values().find(|it| it.suite == run.suite);
        let job_page = workflow_run.map(|workflow_run| json!(self.job_page(workflow_run, run.id)));
        let view = json!({
            "url": url,
            "html_url": self.web_url(format!("runs/{}", run.id)),
            "head_sha": run.sha,
            "name": fields["name"],
            "status": fields["status"],
            "conclusion": fields["conclusion"],
            "external_id": fields["external_id"],
            "details_url": job_page.as_ref().unwrap_or(&fields["details_url"]),
            "started_at": fields["started_at"],
            "completed_at": fields["completed_at"],
            "output": {
                "title": fields["output"]["title"],
                "summary": fields["output"]["summary"],
                "text": fields["output"]["text"],
                "annotations_count": run.annotations.len(),
                "annotations_url": format!("{url}/annotations"),
            },
            "check_suite": { "id": run.suite },
            "app": self.app_view_of(&run.app),
            "pull_requests": self.brief_pull_views(&run.sha),
        });
        merged(identity("CheckRun", run.id), view)
    }

    pub fn annotation_view(&self, run: &CheckRun, annotation: &Value) -> Value {
        let blob =
            self.web_url(format!("blob/{}/{}", run.sha, annotation["path"].as_str().unwrap_or_default()));
        let unset = json!({
            "start_column": null, "end_column": null, "title": null, "raw_details": null,
            "blob_href": blob,
        });
        merged(unset, annotation.clone())
    }

    /// As the combined status shows it, which leaves out who set it.
    pub fn brief_status_view(&self, status: &Status) -> Value {
        let view = json!({
            "url": self.api_url(format!("statuses/{}", status.sha)),
            "context": status.context,
            "state": status.state,
            "description": status.description,
            "target_url": status.target_url,
            "avatar_url": null,
            "created_at": status.set.at,
            "updated_at": status.set.at,
        });
        merged(identity("Status", status.id), view)
    }

    pub fn status_view(&self, status: &Status) -> Value {
        merged(self.brief_status_view(status), json!({ "creator": self.user_view(&status.set.by) }))
    }
}
