//! Making a workspace ready for a run: from this worker's own disk, from a checkpoint, or afresh.

use anyhow::Result;
use rig_agent::Progress;
use rig_lifecycle::{
    calls::{Aside, Turn},
    choice::Role,
};

use super::job::{Bench, Brief, Job, Memory};

/// Where the session stands before the run.
pub(super) struct Start {
    pub progress: Progress,
    pub transcript_bytes: u64,
    pub brief: Brief,
}

impl Bench<'_> {
    pub(super) async fn set_up<J: Job>(&self, job: &mut J, turn: &Turn) -> Result<Start> {
        let saved = self.checkpoints.newest_for(turn).await?;
        let newest_epoch = saved.map(|place| place.0).max(turn.checkpoint);
        let own = self.sound_progress(job, turn, newest_epoch).await?;
        // Dependencies are fetched only into a workspace that the agent has not touched.
        let needs_others = |own: &Progress| own.turn != turn.number && own.dependencies != job.dependencies();
        let checkpoint = match saved.filter(|_| own.as_ref().is_none_or(needs_others)) {
            Some(place) => self.checkpoints.load(place).await?,
            None => None,
        };
        let (session_cost_usd, dependencies) = match (checkpoint, own) {
            (None, Some(own)) => (own.session_cost_usd, own.dependencies),
            (Some(checkpoint), _) => {
                self.workspace.wipe().await?;
                job.furnish(
                    self,
                    checkpoint.work.filter(|_| saved.map(|place| place.0) > turn.old_branch_until),
                )
                .await?;
                self.workspace.restore_transcript(&checkpoint.transcript).await?;
                (checkpoint.session_cost_usd, job.dependencies())
            }
            (None, None) => {
                self.workspace.wipe().await?;
                job.furnish(self, None).await?;
                (0.0, job.dependencies())
            }
        };

        let transcript_bytes = self.workspace.transcript_bytes().await?;
        let memory = match (transcript_bytes, newest_epoch) {
            (1.., _) => Memory::Whole,
            (0, None) => Memory::None,
            (0, Some(_)) => Memory::Lost,
        };
        if memory == Memory::Lost && J::ROLE == Role::Developer {
            self.worker.note_aside(turn, Aside::StartedAfresh).await?;
        }
        let brief = job.brief(self, memory).await?;
        let progress = Progress { turn: turn.number, epoch: turn.epoch, session_cost_usd, dependencies };
        self.workspace.note_progress(&progress)?;
        Ok(Start { progress, transcript_bytes, brief })
    }

    /// `None` unless this worker's own folders are whole, and at least as new as the newest checkpoint.
    async fn sound_progress(
        &self,
        job: &impl Job,
        turn: &Turn,
        newest_epoch: Option<u32>,
    ) -> Result<Option<Progress>> {
        let is_as_new = |own: &Progress| {
            Some(own.epoch) == newest_epoch || (own.turn == turn.number && Some(own.epoch) > newest_epoch)
        };
        let Some(own) = self.workspace.progress().filter(is_as_new) else { return Ok(None) };
        let has_transcript = newest_epoch.is_none() || self.workspace.transcript_bytes().await? > 0;
        Ok((has_transcript && self.workspace.is_sound(job.base_tip()).await).then_some(own))
    }
}
