//! The reaper deletes the workspaces and checkpoints of attempts that have ended.

use anyhow::Result;
use rig_lifecycle::{calls::ClearSession, names::Attempt, rules::watchdog::Health};

use crate::{Worker, keys::ending_key, turn::checkpoint};

impl Worker {
    pub(super) async fn clear_session(&self, ClearSession { attempt }: ClearSession) -> Result<()> {
        // The next run records the cost of a killed run, but there may have been no next run.
        self.close_accounts(&attempt, u32::MAX).await?;
        self.home.delete_workspace(attempt.session_id()).await?;
        self.store.delete_under(&checkpoint::folder(&attempt)).await
    }

    /// Cleans up what `ClearSession` missed: that call reaches only an item's last worker, and only if it is up.
    pub(super) async fn reap(&self) -> Result<()> {
        for attempt in self.home.attempts()? {
            if self.has_ended(&attempt).await? || self.was_terminated(&attempt).await? {
                self.clear_session(ClearSession { attempt }).await?;
            }
        }
        self.home.delete_unowned_workspaces().await?;
        for (folder, ending) in checkpoint::all_folders(&self.store).await? {
            if self.store.has(&ending).await? {
                self.store.delete_under(&folder).await?;
            }
        }
        self.home.host.reap().await?;
        self.home.tidy_mirrors().await
    }

    /// A workflow that was terminated has recorded no ending. Its id may since have gone to a later attempt.
    async fn was_terminated(&self, attempt: &Attempt) -> Result<bool> {
        let Some(id) = self.home.workflow_of(attempt) else { return Ok(false) };
        let session = self.temporal.last_status(&id).await?.map(|it| it.session_id).unwrap_or_default();
        let is_anothers = !session.is_empty() && session != attempt.session_id().to_string();
        Ok(is_anothers || self.temporal.health(&id).await? == Some(Health::Stopped))
    }

    pub(crate) async fn has_ended(&self, attempt: &Attempt) -> Result<bool> {
        self.store.has(&ending_key(attempt)).await
    }
}
