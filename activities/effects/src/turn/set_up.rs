//! Making a workspace ready for a run: from this worker's own disk, from a checkpoint, or afresh.

use std::fs;

use anyhow::Result;
use rig_lifecycle::{
    calls::{Turn, TurnWarning},
    settings::model_choice::{AgentName, Role},
};
use serde::{Deserialize, Serialize};

use super::job::{Brief, Job, Memory, TurnContext};
use crate::dependencies::Tried;

const PROGRESS: &str = "progress";

/// Where the session stands before the run.
pub(super) struct Start {
    pub transcript_bytes: u64,
    pub brief: Brief,
}

/// This records the last run that the workspace was prepared for. The agent cannot write to its file.
#[derive(Serialize, Deserialize)]
struct Progress {
    turn: u32,
    epoch: u32,
    #[serde(default)]
    agent: AgentName,
    /// This digest of the dependencies' inputs shows when they must be fetched again.
    dependencies: String,
    #[serde(default)]
    fetched: Vec<Tried>,
    /// A failed fetch is retried only once, because a step that fails twice is unlikely to recover.
    #[serde(default)]
    was_retried: bool,
}

impl TurnContext<'_> {
    pub(super) async fn set_up<J: Job>(&self, job: &mut J, turn: &Turn) -> Result<Start> {
        let (own_transcript, workspace) = (self.worker.agent(turn)?.transcript(), &self.workspace);
        let saved = self.checkpoints.newest_for(turn).await?;
        let newest_epoch = saved.map(|place| place.0).max(turn.checkpoint);
        let is_this_roles = |epoch: Option<u32>| epoch > turn.old_role_until;
        let own =
            self.sound_progress(job, turn, newest_epoch).await?.filter(|it| is_this_roles(Some(it.epoch)));
        // Dependencies are fetched only into a workspace that the agent has not touched.
        let needs_others = |own: &Progress| {
            let may_mend = !own.was_retried && own.fetched.iter().any(|it| it.failure().is_some());
            own.turn != turn.number && (own.dependencies != job.dependencies() || may_mend)
        };
        let checkpoint = match saved.filter(|_| own.as_ref().is_none_or(needs_others)) {
            Some(place) => self.checkpoints.load(place).await?,
            None => None,
        };
        let last_agent = checkpoint.as_ref().map(|it| it.agent).or(own.as_ref().map(|it| it.agent));
        let is_anothers = last_agent.is_some_and(|it| it != turn.agent());
        let (dependencies, fetched, was_retried) = match (checkpoint, own) {
            (None, Some(own)) => (own.dependencies, own.fetched, own.was_retried),
            (checkpoint, own) => {
                fs::write(workspace.note_file(PROGRESS), "")?;
                workspace.wipe().await?;
                let (transcript, work) = checkpoint.map(|it| (it.transcript, it.work)).unzip();
                let work = work.flatten().filter(|_| saved.map(|place| place.0) > turn.old_branch_until);
                let fetched = job.populate(self, work).await?;
                if let Some(transcript) =
                    transcript.filter(|_| !is_anothers && is_this_roles(saved.map(|place| place.0)))
                {
                    own_transcript.restore(workspace, &transcript).await?;
                }
                (job.dependencies(), fetched, own.is_some_and(|own| own.dependencies == job.dependencies()))
            }
        };

        if turn.replaces_session || is_anothers {
            workspace.forget_session().await?;
        }
        let transcript_bytes = own_transcript.size(workspace).await?;
        let memory = match (transcript_bytes, newest_epoch.filter(|it| is_this_roles(Some(*it)))) {
            (1.., _) => Memory::Whole,
            (0, None) => Memory::None,
            (0, Some(_)) if turn.replaces_session || is_anothers => Memory::Replaced,
            (0, Some(_)) => Memory::Lost,
        };
        match (memory, J::ROLE) {
            (Memory::Lost, Role::Developer) => {
                self.worker.note_warning(turn, TurnWarning::StartedAfresh).await?
            }
            // People have heard of a change of agent already.
            (Memory::Replaced, Role::Developer) if !is_anothers => {
                self.worker.note_warning(turn, TurnWarning::SessionReplaced).await?
            }
            _ => {}
        }
        let brief = job.brief(self, memory, &fetched).await?;
        let progress = Progress {
            turn: turn.number,
            epoch: turn.epoch,
            agent: turn.agent(),
            dependencies,
            fetched,
            was_retried,
        };
        let draft = workspace.note_file("progress.new");
        fs::write(&draft, serde_json::to_vec(&progress)?)?;
        fs::rename(draft, workspace.note_file(PROGRESS))?;
        Ok(Start { transcript_bytes, brief })
    }

    /// Returns `None` unless this worker's workspace is intact, and at least as new as the newest checkpoint.
    async fn sound_progress(
        &self,
        job: &impl Job,
        turn: &Turn,
        newest_epoch: Option<u32>,
    ) -> Result<Option<Progress>> {
        let is_as_new = |own: &Progress| {
            Some(own.epoch) == newest_epoch || (own.turn == turn.number && Some(own.epoch) > newest_epoch)
        };
        let noted = fs::read(self.workspace.note_file(PROGRESS)).unwrap_or_default();
        let Some(own) = serde_json::from_slice(&noted).ok().filter(is_as_new) else { return Ok(None) };
        let has_transcript = newest_epoch.is_none()
            || own.agent != turn.agent()
            || self.worker.agent(turn)?.transcript().size(&self.workspace).await? > 0;
        Ok((has_transcript && self.git().is_sound(job.base_tip()).await).then_some(own))
    }
}
