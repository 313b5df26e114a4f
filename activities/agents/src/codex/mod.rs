//! Codex, through `codex app-server`.

mod api;
mod dialogue;
mod files;
mod install;
mod log;
mod own;
#[cfg(test)]
mod properties;
mod schema;
mod settings;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use async_trait::async_trait;
use futures::StreamExt;
use rig_lifecycle::{names::digest, settings::model_choice::Role};
use rig_sandbox::{Folder, Host, ModelApi, Purpose, ToolRequest};

use self::{
    api::ResponsesApi,
    dialogue::{Thread, Turn},
    files::Files,
};
use crate::{Agent, Conversation, Credential, Outcome, Transcript, dialogue::hold};
pub(crate) use own::OwnCodex;

/// Codex picks a thread's id itself, and finds the thread by the id in the file's name.
const TRANSCRIPT: Transcript = Transcript {
    find: r#"find "$2/sessions" -type f -name 'rollout-*.jsonl' 2>/dev/null | sort | head -n 1"#,
    create: r#"mkdir -p "$2/sessions" && cd "$2/sessions" && cat >restored || exit
        id=$(head -n 1 restored | grep -o '"id":"[0-9a-f-]\{36\}"' | head -n 1 | cut -c 7-42)
        mv restored "rollout-2000-01-01T00-00-00-$id.jsonl""#,
    message: r#""role":"user""#,
};

/// Leaves nothing in Codex's folder but the transcript and new settings, since the shell can write there too. It prints
/// the transcript's name, and the version of the instructions that the thread saw last.
const PREPARE: &str = r#"find "$2" -mindepth 1 ! -type d ! -path "$transcript" -exec rm -f {} + || exit
    find "$2" -mindepth 1 -type d -empty -delete
    cat >"$2/config.toml" || exit
    echo "${transcript##*/}"
    [ -z "$transcript" ] || grep -o 'Version of these instructions: [0-9a-f]*' "$transcript" | tail -n 1"#;

pub struct CodexSettings {
    pub credential: Credential,
    pub base_url: Option<String>,
    pub max_calls: u32,
}

pub struct Codex {
    program: PathBuf,
    api: Arc<ResponsesApi>,
    settings: CodexSettings,
}

impl Codex {
    /// Keeps its own link to `program` in `folder`, and refuses one that does not start or is too old.
    pub async fn install(
        program: &Path,
        settings: CodexSettings,
        folder: &Path,
        host: &Arc<Host>,
    ) -> Result<Self> {
        let api = ResponsesApi::new(settings.base_url.as_deref(), &settings.credential)?.into();
        Ok(Self { program: install::install(program, folder, host).await?, api, settings })
    }
}

#[async_trait]
impl Agent for Codex {
    fn credential(&self) -> &Credential {
        &self.settings.credential
    }

    fn api(&self) -> Arc<dyn ModelApi> {
        self.api.clone()
    }

    async fn converse(&self, conversation: Conversation<'_>) -> Result<Outcome> {
        let Conversation { workspace, run, proxy, tools, tool_requests, remote_servers, messages, stop } =
            conversation;
        let (is_developer, files) = (run.role == Role::Developer, Files(workspace));
        let mut tools = tools;
        if !is_developer {
            tools.insert("rig", &files);
        }
        let servers: Vec<_> = tools.keys().copied().chain(remote_servers).collect();
        let clone = workspace.path(Folder::Clone);
        let config = settings::config(run, proxy, &clone, &servers)?;
        let found = String::from_utf8(TRANSCRIPT.run(workspace, PREPARE, config.as_bytes()).await?)?;

        let instructions = format!("{}\n\n{}", run.instructions, include_str!("instructions.md"));
        let version = format!("Version of these instructions: {}", digest(&instructions));
        let id = found
            .lines()
            .next()
            .and_then(|name| name.get(name.len().checked_sub(42)?..)?.strip_suffix(".jsonl"));
        let thread = Thread {
            id: id.filter(|_| run.resume).map(String::from),
            has_old_instructions: run.resume && !found.contains(&version),
            instructions: format!("{instructions}\n{version}"),
            clone,
        };

        let purpose = if is_developer { Purpose::Developer } else { Purpose::Reviewer };
        let mut command = workspace.command(purpose, Some(&self.program), proxy)?;
        command.arg("app-server").env("CODEX_HOME", workspace.path(Folder::Agent));
        command.env(settings::TOKEN_VARIABLE, &proxy.token);

        let answer = async |ToolRequest { server, message, answer }: ToolRequest| {
            if let (Some(server), Ok(message)) =
                (tools.get(server.as_str()), serde_json::from_slice(&message))
            {
                answer.send(server.answer(message).await.map(|it| it.to_string())).ok();
            }
        };
        let serve = async {
            tool_requests.for_each_concurrent(None, &answer).await;
            std::future::pending().await
        };
        let mut turn = Turn::new(run, thread, &servers, self.settings.max_calls);
        let exit = tokio::select! {
            exit = hold(workspace, command, &mut turn, messages, stop) => exit?,
            never = serve => never,
        };
        Ok(turn.judge(exit))
    }

    fn transcript(&self) -> &'static Transcript {
        &TRANSCRIPT
    }
}
