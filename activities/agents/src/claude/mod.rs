//! Claude Code.

mod api;
mod command;
mod dialogue;
mod events;
mod install;
mod log;
mod own;
#[cfg(test)]
mod properties;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use async_trait::async_trait;
use rig_lifecycle::settings::model_choice::ModelName;
use rig_sandbox::{Host, ModelApi};

use self::{api::MessagesApi, dialogue::Turn, events::Events};
use crate::{Agent, Conversation, Credential, Outcome, Transcript, dialogue::hold};
pub use log::entries_of;
pub(crate) use own::OwnClaude;

const TRANSCRIPT: Transcript = Transcript {
    find: r#"find "$2" -type f -name "$1.jsonl" | head -n 1"#,
    create: r#"folder=$2/projects/$(pwd -P | sed 's/[^a-zA-Z0-9]/-/g' | cut -c 1-200)
        mkdir -p "$folder" && cat >"$folder/$1.jsonl""#,
    message: r#""type":"user""#,
};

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
    pub async fn install(
        program: &Path,
        settings: ClaudeSettings,
        folder: &Path,
        host: &Arc<Host>,
    ) -> Result<Self> {
        let api = MessagesApi::new(settings.base_url.as_deref(), &settings.credential)?.into();
        Ok(Self { program: install::install(program, folder, host).await?, api, settings })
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
        let Conversation { workspace, run, tools, tool_requests, messages, stop, .. } = conversation;
        // The tools are called over the CLI's own input and output, so the shell has no way to them.
        drop(tool_requests);
        let mut turn = Turn { events: Events::default(), tools: &tools, log: run.log };
        let exit = hold(workspace, command, &mut turn, messages, stop).await?;
        Ok(turn.events.judge(exit))
    }

    fn transcript(&self) -> &'static Transcript {
        &TRANSCRIPT
    }

    fn loads(&self) -> &'static [&'static str] {
        &["CLAUDE.md"]
    }
}
