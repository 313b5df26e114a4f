//! Claude Code.

mod api;
mod command;
mod dialogue;
mod events;
mod install;
mod own;
mod transcript;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::{StreamExt, stream::FuturesUnordered};
use rig_lifecycle::settings::model_choice::ModelName;
use rig_sandbox::{Host, ModelApi, Workspace, process::last_words};
use tokio::{
    io::AsyncWriteExt,
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::codec::{FramedRead, LinesCodec};

use self::{
    api::MessagesApi,
    dialogue::ControlRequest,
    events::{Events, Taken},
};
use crate::{Agent, Conversation, Credential, Ending, Outcome};

pub use own::OwnClaude;

const MAX_EVENT_BYTES: usize = 32 * 1024 * 1024;
/// How long an interrupted CLI has to save its session before it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// What is not set here is left to Claude Code.
pub struct ClaudeSettings {
    pub credential: Credential,
    pub base_url: Option<String>,
    /// Used when the chosen model is overloaded.
    pub fallback: Option<ModelName>,
    pub max_calls: u32,
}

pub struct Claude {
    program: PathBuf,
    api: Arc<MessagesApi>,
    settings: ClaudeSettings,
}

impl Claude {
    /// Keeps its own link to `program` in `folder`, and refuses one that does not start or is too old.
    pub async fn install(program: &Path, folder: &Path, host: &Arc<Host>) -> Result<PathBuf> {
        install::install(program, folder, host).await
    }

    /// `program` is what [`Self::install`] answered with.
    pub fn new(program: PathBuf, settings: ClaudeSettings) -> Result<Self> {
        let api = MessagesApi::new(settings.base_url.as_deref(), &settings.credential)?.into();
        Ok(Self { program, api, settings })
    }
}

#[async_trait]
impl Agent for Claude {
    fn credential(&self) -> &Credential {
        &self.settings.credential
    }

    fn api(&self) -> Arc<dyn ModelApi> {
        self.api.clone()
    }

    async fn converse(&self, conversation: Conversation<'_>) -> Result<Outcome> {
        let command = self.command(&conversation)?;
        let Conversation { workspace, run, tools, mut messages, stop, .. } = conversation;
        let (mut running, exceeded) =
            workspace.spawn_capped(command).await.context("cannot start Claude Code")?;
        let errors = tokio::spawn(last_words(running.child.stderr.take()));
        let stdout = running.child.stdout.take().context("no output")?;
        let mut stdin = running.child.stdin.take().context("no input")?;
        let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_EVENT_BYTES));

        let (mut events, (tell, mut told)) = (Events::default(), mpsc::unbounded_channel());
        let read = async {
            while let Some(Ok(line)) = lines.next().await {
                match events.take(&line) {
                    Taken::Event => (run.log)(&line),
                    Taken::Request(request) => drop(tell.send(Some(request))),
                    Taken::End => {
                        (run.log)(&line);
                        tell.send(None).ok();
                    }
                }
            }
        };
        let mut cut_short = None;
        let steer = async {
            let talk = async {
                let mut answers = FuturesUnordered::new();
                loop {
                    let frame = tokio::select! {
                        biased;
                        request = told.recv() => {
                            let Some(request): Option<ControlRequest> = request.flatten() else { return };
                            answers.push(request.answer(&tools));
                            continue;
                        }
                        Some(answer) = answers.next() => answer,
                        Some(message) = messages.next() => dialogue::frame(&message),
                    };
                    stdin.write_all(format!("{frame}\n").as_bytes()).await.ok();
                }
            };
            cut_short = tokio::select! { () = talk => None, why = stop => Some(why) };
            // Harmless when the run is over already. The CLI exits once its input is closed.
            let hang_up =
                async move { stdin.write_all(format!("{}\n", dialogue::interrupt()).as_bytes()).await };
            timeout(GRACE, hang_up).await.ok();
            sleep(GRACE).await;
        };
        let passed_cap =
            tokio::select! { () = read => None, () = steer => None, cap = exceeded => Some(cap) };

        // What has passed a cap is still growing, so it gets no grace.
        let grace = if passed_cap.is_some() { Duration::ZERO } else { GRACE };
        let exit = timeout(grace, running.child.wait()).await.ok().transpose()?;
        running.end().await?;
        let errors = timeout(GRACE, errors).await.ok().transpose()?.unwrap_or_default();
        let cut_short = passed_cap.map(Ending::Capped).or(cut_short);
        Ok(events.judge(exit.is_some_and(|exit| exit.success()), cut_short, &errors))
    }

    async fn transcript(&self, workspace: &Workspace) -> Result<Vec<u8>> {
        transcript::read(workspace).await
    }

    async fn transcript_bytes(&self, workspace: &Workspace) -> Result<u64> {
        transcript::size(workspace).await
    }

    async fn cut_transcript(&self, workspace: &Workspace, bytes: u64) -> Result<()> {
        transcript::cut(workspace, bytes).await
    }

    async fn restore_transcript(&self, workspace: &Workspace, transcript: &[u8]) -> Result<()> {
        transcript::restore(workspace, transcript).await
    }
}
