//! What the conductor's pollers and webhooks call: starting the workflow that an event belongs to.

mod alarms;
mod plan_requests;
mod routines;
mod unmanaged_prs;

use anyhow::Result;
use rig_chat::Incoming;
use rig_lifecycle::{
    calls::{Alert, Request},
    default_branch, incident,
    messages::TitleAndBody,
    migration,
    names::{Key, Repo, Sha, digest},
    request,
    rules::default_branch::MAX_OPEN_INCIDENTS,
    watch::Watch,
};
use rig_proto::Signal;

use crate::{
    Conductor,
    keys::{mention_key, request_record_key},
    trace,
};

impl Conductor {
    /// Starts the request's workflow, unless it runs. Returns true if the request has been dealt with.
    pub(crate) async fn take_request(&self, request: &Request) -> Result<bool> {
        let (is_done, launch) =
            (self.store.has(&request_record_key(request)).await?, request::launch(request));
        if !is_done && !self.temporal.is_running(&launch.id).await? {
            self.temporal.launch(&launch, Signal::Refresh, &trace::wake_up("request")).await?;
        }
        Ok(is_done)
    }

    /// Returns true if the mention has been dealt with.
    pub async fn take_mention(&self, place: &str, message: &Incoming) -> Result<bool> {
        let request = Request::Mention { place: place.to_owned(), message: message.id.clone() };
        self.store.put(&mention_key(&request), message).await?;
        self.take_request(&request).await
    }

    pub async fn wake_default_branch(&self, repo: &Repo, tip: &Sha) -> Result<()> {
        let [was_sound, was_reported] = migration::default_branch_keys(repo, tip);
        let reported = self.store.has(&was_reported).await?.then(|| tip.clone());
        let launch = default_branch::launch(repo, self.store.has(&was_sound).await?, reported);
        self.temporal.launch(&launch, Signal::Refresh, &trace::wake_up("poller")).await
    }

    /// Returns false if it is a new incident, and the repo has too many.
    pub async fn report_firing(&self, repo: &Repo, name: &str, report: &TitleAndBody) -> Result<bool> {
        let (launch, open) =
            (incident::launch(repo, name), self.temporal.watchers(&Watch::Incidents.key(repo)).await?);
        if open.len() >= MAX_OPEN_INCIDENTS && open.iter().all(|it| it.id != launch.id) {
            return Ok(false);
        }
        let evidence =
            Key(format!("incidents/{}/{name}/{}", repo.id, digest(&serde_json::to_string(report)?)));
        self.store.put(&evidence, report).await?;
        self.temporal.launch(&launch, Signal::Refresh, &Alert::Firing(evidence)).await.map(|()| true)
    }

    pub async fn report_resolved(&self, repo: &Repo, name: &str) -> Result<()> {
        self.temporal
            .signal(&incident::launch(repo, name).id, Signal::Refresh, &Alert::Resolved)
            .await
            .map(drop)
    }
}
