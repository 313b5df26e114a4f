//! Fetching facts for the lifecycle's rules. Nothing here writes to GitHub, the chat or Linear, or signals a workflow.
//!
//! Text that people or checks wrote goes into the store, under a key that the answer names, so that no history holds it.

mod blockers;
mod brief;
mod claim;
mod images;
mod incidents;
mod kin;
mod look;
mod next_action;
mod pull;
mod relations;
mod requests;
mod reviewable;
mod smoke;
mod stack;
mod texts;
mod threads;
mod train;
mod unread;

use anyhow::Result;
pub use brief::{OwnDiff, stored_brief};
pub(crate) use claim::unused_branch;
pub use images::{MAX_IMAGE_BYTES, kind_of_image};
pub use kin::Kin;
pub(crate) use look::Look;
pub(crate) use pull::may_have_a_queue;
pub(crate) use requests::SHORTEST_RETENTION;
pub(crate) use requests::ThreadOwner;
pub(crate) use reviewable::review_facts;
use rig_github::{RepoApi, model::Repository};
use rig_lifecycle::settings::policy::{POLICY_PATH, Policy};
use rig_proto::Status;
pub(crate) use smoke::recent_failures;
pub(crate) use texts::{output_of, smoke_output};
pub use unread::Unread;

use crate::Conductor;

pub(crate) struct RepoState {
    pub repository: Repository,
    /// A repo without commits has no default branch yet.
    pub is_empty: bool,
    /// `Err` says what is wrong with the policy file.
    pub policy: Result<Policy, String>,
}

impl Conductor {
    /// The policy comes from the default branch alone, so a PR cannot loosen the rules that judge it.
    pub(crate) async fn repo_state(&self, api: &RepoApi) -> Result<RepoState> {
        let repository = api.repository().await?;
        let branch = api.branch(&repository.default_branch).await?;
        let file = match &branch {
            Some(branch) => api.file_at(POLICY_PATH, &branch.commit.sha).await?,
            None => None,
        };
        let defaults = self.policy_defaults.get(&api.repo().name).unwrap_or(&self.common_policy);
        let policy =
            Policy::read(defaults, file.as_deref(), &self.settings().caps).map_err(|why| why.to_string());
        Ok(RepoState { repository, is_empty: branch.is_none(), policy })
    }

    /// The status of a workflow that has claimed an attempt, and has not ended it.
    pub(crate) async fn status_if_under_way(&self, id: &str) -> Result<Option<Status>> {
        Ok(self.temporal.last_status(id).await?.filter(Status::is_under_way))
    }
}

impl RepoState {
    pub fn sound_policy(&self) -> Result<&Policy> {
        anyhow::ensure!(!self.is_empty, "the repo has no commits yet");
        self.policy.as_ref().map_err(|why| anyhow::anyhow!("{POLICY_PATH} is broken: {why}"))
    }
}
