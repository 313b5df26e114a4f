//! What differs between the roles.

use std::sync::Arc;

use anyhow::Result;
use rig_agents::Tools;
use rig_git::{Checkout, Committer, Mirror, Snapshot, WorkingCopy};
use rig_lifecycle::{
    calls::{Image, Remark, Turn},
    names::{Attempt, Key, Sha},
    settings::model_choice::Role,
};
use rig_sandbox::{AllowedHosts, Folder, Routes, Workspace};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::{Worker, checkpoint::Checkpoints};
use crate::dependencies::Tried;

/// A session's folders, locked for one turn.
pub(super) struct TurnContext<'a> {
    pub worker: &'a Worker,
    pub workspace: Arc<Workspace>,
    pub mirror: Arc<Mirror>,
    pub checkpoints: Checkpoints<'a>,
    pub committer: Committer,
    pub allowed_hosts: AllowedHosts,
}

impl TurnContext<'_> {
    pub fn git(&self) -> WorkingCopy<'_> {
        WorkingCopy(&self.workspace)
    }

    /// Gives the mirror the Git LFS files that the agent has made.
    pub async fn restore_large_files(&self) -> Result<()> {
        for id in self.checkpoints.large_file_ids().await? {
            self.mirror.add_large_file(&self.checkpoints.large_file(&id).await?)?;
        }
        Ok(())
    }

    /// Returns the proxy routes for a role that builds code.
    pub fn routes(&self) -> Routes {
        Routes::for_building(&self.workspace.access().hosts, self.allowed_hosts.clone())
    }

    /// Checks out `commit` for a role that only reads.
    pub async fn show(&self, base: &str, base_tip: &Sha, commit: &Sha) -> Result<()> {
        const BRANCH: &str = "under-review";
        let checkout = Checkout {
            base,
            base_tip,
            branch: BRANCH,
            branch_tip: None,
            last_push: None,
            has_large_files: false,
        };
        let is_new = self.workspace.is_empty(Folder::Clone)?;
        self.git().check_out(&checkout, commit).await?;
        if is_new { Ok(()) } else { self.git().reset(BRANCH, commit, commit).await }
    }

    /// Fetches the base branch and returns its tip.
    pub async fn fetch_base(&self, turn: &Turn, base: &str) -> Result<Sha> {
        let remote = self.worker.remote(&turn.attempt.item.repo).await?;
        Ok(self.mirror.fetch(&remote, base, None).await?.0)
    }
}

/// `attempt` is its path in the store.
pub(super) fn outcome_key(attempt: &str, turn: impl std::fmt::Display) -> Key {
    Attempt::key_at(attempt, format!("turns/{turn}"))
}

/// The clone's head, and the commit of its working tree.
pub(super) struct Work {
    pub head: Sha,
    pub uncommitted: Sha,
}

pub(super) struct Brief {
    pub instructions: String,
    pub message: String,
    pub images: Vec<Image>,
    /// What people wrote in the message, for the log.
    pub remarks: Vec<Remark>,
    pub tools: Option<Box<dyn Tools>>,
}

/// What the agent remembers when its turn begins.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Memory {
    None,
    Whole,
    /// The agent had a session, but neither this worker nor the store has it.
    Lost,
    /// The model rejects the session, or it was another agent's. Its files are as they were.
    Replaced,
}

pub(super) trait Job: Send + Sync + Sized {
    const ROLE: Role;
    /// This names the role in the cost records.
    const NAME: &str;
    type Call: Send;
    /// The structured output that ends the agent's turn.
    type Output: DeserializeOwned + JsonSchema + Send;
    /// What the workflow is told.
    type Outcome: Serialize + DeserializeOwned + Send + Sync;

    fn turn_of(call: &Self::Call) -> &Turn;
    fn workflow_id(call: &Self::Call) -> String;
    /// Returns the hosts that people with write access have opened with `/rig allow`.
    fn allowed_hosts(_: &Self::Call) -> Vec<String> {
        Vec::new()
    }
    /// Where a finished turn is kept.
    fn outcome_key(call: &Self::Call) -> Key {
        let turn = Self::turn_of(call);
        outcome_key(&turn.attempt.path(), turn.number)
    }

    /// Brings the mirror up to date.
    fn fetch(call: Self::Call, context: &TurnContext) -> impl Future<Output = Result<Self>> + Send;
    fn base_tip(&self) -> &Sha;
    /// A digest of what decides the dependencies.
    fn dependencies(&self) -> String {
        String::new()
    }
    /// Fills an empty workspace, with a checkpoint's work if there is any, and returns the result of each dependency
    /// step. A role that only reads checks out in `brief` instead.
    fn populate(
        &mut self,
        _: &TurnContext,
        _: Option<Snapshot>,
    ) -> impl Future<Output = Result<Vec<Tried>>> + Send {
        async { Ok(Vec::new()) }
    }
    /// Brings the clone up to date, and writes what the agent is told.
    fn brief(
        &mut self,
        context: &TurnContext,
        memory: Memory,
        fetched: &[Tried],
    ) -> impl Future<Output = Result<Brief>> + Send;
    /// Captures the clone's work, if the role makes any. The run's last snapshot is also prepared for pushing.
    fn snapshot(
        &self,
        _: &TurnContext,
        _is_last: bool,
    ) -> impl Future<Output = Result<Option<Snapshot>>> + Send {
        async { Ok(None) }
    }
    /// Turns the agent's output into the outcome. `late` lists the messages that the agent read in mid-turn.
    fn conclude(
        &self,
        context: &TurnContext,
        output: Self::Output,
        work: Option<Work>,
        late: Vec<Key>,
    ) -> impl Future<Output = Result<Self::Outcome>> + Send;
}
