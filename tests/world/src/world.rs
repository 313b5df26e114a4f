//! Starts the stand-ins together, and describes them to whoever runs rig.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{
    Actor, Chat, ChatService, Discord, GitHub, Model, Role, Slack, Tools, discord, github, ports::Ports,
    rig_config::RigConfig,
};

/// How rig signs in to GitHub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Auth {
    /// One personal token, of the maintainer's own account
    Token,
    /// GitHub Apps for dev, macOS dev and review
    #[default]
    Apps,
}

/// Who reports check runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Ci {
    /// Each pushed commit gets the check run `ci`, which fails if the file FAIL exists
    #[default]
    Auto,
    /// Nobody, until you do with the `ci` token
    Manual,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub auth: Auth,
    pub ci: Ci,
    pub webhooks: bool,
    pub chat: ChatService,
    /// The `rig` binary. By default, the one that cargo built with the running program.
    pub rig: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let folder = program.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
        let rig = folder.unwrap_or(Path::new("")).join("rig");
        Self { auth: Auth::default(), ci: Ci::default(), webhooks: true, chat: ChatService::default(), rig }
    }
}

/// What `./dev world` prints. Scripts outside this repository rely on these keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    pub rig: PathBuf,
    pub temporal: PathBuf,
    /// The path of a `rig.toml` for this world.
    pub config: PathBuf,
    /// The variables to run rig with.
    pub env: BTreeMap<String, String>,
    pub temporal_address: String,
    pub github_url: String,
    pub repo: String,
    pub tokens: Tokens,
    pub webhook_url: String,
    pub webhook_secret: String,
    pub discord_url: String,
    pub discord_channel: String,
    pub discord_tokens: DiscordTokens,
    pub github_log: PathBuf,
    pub model_log: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tokens {
    pub maintainer: String,
    pub outsider: String,
    pub ci: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiscordTokens {
    pub maintainer: String,
    pub outsider: String,
}

/// The running stand-ins. Dropping the world stops them and removes its folder.
pub struct World {
    description: Description,
    github: GitHub,
    discord: Discord,
    slack: Slack,
    chat: ChatService,
    model: Model,
    ports: Ports,
    folder: TempDir,
}

impl World {
    /// Starts a world for a test, and panics with the cure if a tool is missing.
    pub async fn start(options: Options) -> Self {
        Self::try_start(options).await.unwrap_or_else(|error| panic!("the world did not start: {error:#}"))
    }

    pub async fn try_start(options: Options) -> Result<Self> {
        let tools = Tools::find()?;
        let folder = tempfile::Builder::new().prefix("rig-world-").tempdir()?;
        // A root worker runs the agent under another uid, which has to reach its workspace in here.
        std::fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        let dir = folder.path();

        let ports = Ports::reserve()?;
        let webhook_url = format!("http://{}/webhooks/github", ports.http.address());
        let (github_log, model_log) = (dir.join("github.jsonl"), dir.join("model.jsonl"));
        let github = GitHub::start(github::Setup {
            folder: dir.join("github"),
            log: github_log.clone(),
            openapi: tools.openapi.clone(),
            webhook_url: webhook_url.clone(),
            options: options.clone(),
        })
        .await?;
        let (discord, slack) = (Discord::start().await?, Slack::start().await?);
        let model = Model::start(&model_log).await?;

        let rig_config = RigConfig {
            dir,
            tools: &tools,
            ports: &ports,
            github: &github,
            chat: Chat::new(options.chat, &discord, &slack),
            model: &model,
        };
        let description = Description {
            rig: options.rig,
            temporal: tools.temporal.clone(),
            config: rig_config.write()?,
            env: rig_config.env()?,
            temporal_address: ports.temporal.address().to_string(),
            github_url: github.url().to_owned(),
            repo: github::FULL_NAME.to_owned(),
            tokens: github.credentials().people.clone(),
            webhook_url,
            webhook_secret: github.credentials().webhook_secret.clone(),
            discord_url: discord.url(),
            discord_channel: discord::TASKS_CHANNEL.to_string(),
            discord_tokens: DiscordTokens {
                maintainer: discord::MAINTAINER.token.to_owned(),
                outsider: discord::OUTSIDER.token.to_owned(),
            },
            github_log,
            model_log,
        };
        Ok(Self { description, github, discord, slack, chat: options.chat, model, ports, folder })
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// Where the Temporal UI will be, once `rig up` has started it.
    pub fn temporal_ui_url(&self) -> String {
        format!("http://{}", self.ports.temporal_ui.address())
    }

    /// Where rig's own HTTP server will be.
    pub fn rig_url(&self) -> String {
        format!("http://{}", self.ports.http.address())
    }

    /// Where the conductor's gRPC service will be.
    pub fn api_address(&self) -> std::net::SocketAddr {
        self.ports.api.address()
    }

    pub fn github(&self) -> &GitHub {
        &self.github
    }

    pub fn discord(&self) -> &Discord {
        &self.discord
    }

    pub fn slack(&self) -> &Slack {
        &self.slack
    }

    /// The one that rig is set up for.
    pub fn chat(&self) -> Chat<'_> {
        Chat::new(self.chat, &self.discord, &self.slack)
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// An admin of the repo.
    pub fn maintainer(&self) -> Actor {
        self.github.actor(&self.description.tokens.maintainer)
    }

    /// Someone who may only read the repo, and take part in its issues and reviews.
    pub fn outsider(&self) -> Actor {
        self.github.actor(&self.description.tokens.outsider)
    }

    /// The App that reports check runs.
    pub fn ci(&self) -> Actor {
        self.github.actor(&self.description.tokens.ci)
    }

    pub fn add_user(&self, login: &str, role: Role) -> Actor {
        self.github.actor(&self.github.add_user(login, role))
    }

    /// Each request or reply so far that departs from GitHub's OpenAPI description, or that Slack calls malformed.
    pub fn violations(&self) -> Vec<String> {
        [self.github.violations(), self.slack.violations()].concat()
    }
}
