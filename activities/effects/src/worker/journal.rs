//! The calls that a worker has taken and not answered, on its disk. After a kill it reports them itself, so that
//! nobody has to wait for their heartbeats to time out.

use std::{fs, path::PathBuf};

use anyhow::Result;
use rig_lifecycle::contract::WORKER_RESTARTED;
use rig_temporal::Token;
use uuid::Uuid;

use super::Worker;

/// Dropping it takes the call out of the journal.
pub(crate) struct Entry(PathBuf);

impl Drop for Entry {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

impl Worker {
    /// Records a call in the journal. A failed write is ignored, since the heartbeat timeout still detects a lost call.
    pub(crate) fn note_call(&self, token: &Token) -> Entry {
        let entry = Entry(self.home.calls_folder().join(Uuid::new_v4().to_string()));
        fs::write(&entry.0, &token.0).ok();
        entry
    }

    pub(crate) async fn report_dead_calls(&self) -> Result<()> {
        for file in fs::read_dir(self.home.calls_folder())? {
            let entry = Entry(file?.path());
            let message = format!("the worker {} was killed", self.name);
            if let Err(error) =
                self.temporal.fail(&Token(fs::read(&entry.0)?), WORKER_RESTARTED, &message, None).await
            {
                tracing::warn!("cannot report a call that the last run left: {error:#}");
            }
        }
        Ok(())
    }
}
