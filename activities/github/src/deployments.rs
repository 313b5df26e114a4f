//! Deployments to an environment.

use rig_lifecycle::{gate::CheckState, names::Sha};
use serde::Deserialize;

use crate::{Allowed, Found, RepoApi, Result};

#[derive(Deserialize)]
pub struct Deployment {
    id: u64,
    pub sha: Sha,
}

#[derive(Deserialize)]
pub struct DeploymentStatus {
    pub id: u64,
    state: String,
    pub description: Option<String>,
    pub log_url: Option<String>,
}

impl DeploymentStatus {
    pub fn state(&self) -> CheckState {
        match self.state.as_str() {
            "queued" | "in_progress" | "waiting" => CheckState::Running,
            other => CheckState::of_commit_status(other),
        }
    }
}

impl RepoApi {
    /// The newest thirty, newest first. None if they may not be read.
    pub async fn deployments(&self, environment: &str) -> Result<Vec<Deployment>> {
        let found: Option<Option<Vec<Deployment>>> =
            self.get(&["deployments"], &[("environment", environment)]).await.found().allowed()?;
        let mut deployments = found.flatten().unwrap_or_default();
        deployments.sort_by_key(|it| std::cmp::Reverse(it.id));
        Ok(deployments)
    }

    /// `inactive` says only that a later one has replaced it, so the status before that counts.
    pub async fn deployment_status(&self, deployment: &Deployment) -> Result<Option<DeploymentStatus>> {
        let statuses: Vec<DeploymentStatus> =
            self.list(&["deployments", &deployment.id.to_string(), "statuses"], &[]).await?;
        Ok(statuses.into_iter().filter(|it| it.state != "inactive").max_by_key(|it| it.id))
    }
}
