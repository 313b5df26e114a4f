//! Secrets come from a file that the config names, or else from the environment. Never from the config itself.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use rig_lifecycle::{
    mask::{Mask, secret_in},
    settings::settings_file,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{App, Config};

const SECRET_VARIABLES: [&str; 21] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "DISCORD_TOKEN",
    "DISCORD_WEBHOOK_URL",
    "GH_TOKEN",
    "GITHUB_CLIENT_SECRET",
    "GITHUB_TOKEN",
    "GITHUB_WEBHOOK_SECRET",
    "LINEAR_API_KEY",
    "LINEAR_WEBHOOK_SECRET",
    "RIG_ALERT_TOKEN",
    "RIG_API_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_BOT_TOKEN",
    "SLACK_USER_TOKEN",
    "SLACK_WEBHOOK_URL",
    "TEMPORAL_API_KEY",
    "TEMPORAL_TLS_CLIENT_KEY_DATA",
];

pub enum ModelSecret {
    ApiKey(SecretString),
    /// A gateway's.
    Bearer(SecretString),
    Subscription(SecretString),
}

impl App {
    pub fn key(&self) -> Result<SecretString> {
        read(&self.key_file)
    }
}

impl Config {
    pub fn github_token(&self) -> Result<SecretString> {
        let found = self.secret(&self.github.token_file, &["GITHUB_TOKEN", "GH_TOKEN"])?;
        found
            .or_else(|| self.gh_login())
            .context("there is no GitHub token; set GITHUB_TOKEN, or sign in with `gh auth login`")
    }

    pub fn webhook_secret(&self) -> Result<Option<SecretString>> {
        self.secret(&self.github.webhook_secret_file, &["GITHUB_WEBHOOK_SECRET"])
    }

    pub fn client_secret(&self) -> Result<SecretString> {
        self.secret(&self.dashboard.client_secret_file, &["GITHUB_CLIENT_SECRET"])?.context(
            "`dashboard.client_id` has no secret; set GITHUB_CLIENT_SECRET or `dashboard.client_secret_file`",
        )
    }

    pub fn alert_token(&self) -> Result<Option<SecretString>> {
        self.secret(&self.http.alert_token_file, &["RIG_ALERT_TOKEN"])
    }

    pub fn discord_token(&self) -> Result<SecretString> {
        self.secret(&self.discord.token_file, &["DISCORD_TOKEN"])?
            .context("`discord.tasks_channel` is set, but there is no bot token; set DISCORD_TOKEN or `discord.token_file`")
    }

    pub fn discord_webhook_url(&self) -> Result<Option<SecretString>> {
        self.secret(&self.discord.webhook_url_file, &["DISCORD_WEBHOOK_URL"])
    }

    pub fn slack_bot_token(&self) -> Result<SecretString> {
        self.secret(&self.slack.bot_token_file, &["SLACK_BOT_TOKEN"])?
        .context("`slack.tasks_channel` is set, but there is no bot token; set SLACK_BOT_TOKEN or `slack.bot_token_file`")
    }

    pub fn slack_app_token(&self) -> Result<SecretString> {
        self.secret(&self.slack.app_token_file, &["SLACK_APP_TOKEN"])?
            .context("Socket Mode needs an app-level token; set SLACK_APP_TOKEN or `slack.app_token_file`")
    }

    pub fn slack_user_token(&self) -> Result<Option<SecretString>> {
        self.secret(&self.slack.user_token_file, &["SLACK_USER_TOKEN"])
    }

    pub fn slack_webhook_url(&self) -> Result<Option<SecretString>> {
        self.secret(&self.slack.webhook_url_file, &["SLACK_WEBHOOK_URL"])
    }

    pub fn linear_key(&self) -> Result<SecretString> {
        self.secret(&self.linear.api_key_file, &["LINEAR_API_KEY"])?.context(
            "`linear` maps to a repo, but there is no key; set LINEAR_API_KEY or `linear.api_key_file`",
        )
    }

    pub fn linear_webhook_secret(&self) -> Result<Option<SecretString>> {
        self.secret(&self.linear.webhook_secret_file, &["LINEAR_WEBHOOK_SECRET"])
    }

    pub fn mcp_secret(&self, variable: &str) -> Result<SecretString> {
        self.secret(&None, &[variable])?
            .with_context(|| format!("an MCP server's `secret` is {variable}, which is not set"))
    }

    /// A gateway's token counts only with a gateway, and then wins. A key wins over a subscription, as in Claude Code.
    pub fn model_secret(&self) -> Result<ModelSecret> {
        let token = self.secret(&self.agent.auth_token_file, &["ANTHROPIC_AUTH_TOKEN"])?;
        if let Some(token) = token.filter(|_| self.model_base_url().is_some()) {
            return Ok(ModelSecret::Bearer(token));
        }
        if let Some(key) = self.secret(&self.agent.api_key_file, &["ANTHROPIC_API_KEY"])? {
            return Ok(ModelSecret::ApiKey(key));
        }
        self.secret(&self.agent.oauth_token_file, &["CLAUDE_CODE_OAUTH_TOKEN"])?
            .map(ModelSecret::Subscription)
            .context(
                "Claude Code has nothing to sign in with; set ANTHROPIC_API_KEY, or for a subscription run \
             `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN. A gateway may take ANTHROPIC_AUTH_TOKEN",
            )
    }

    /// `None` if the operator set none, and the one in the store counts.
    pub fn api_token(&self) -> Result<Option<SecretString>> {
        self.secret(&self.api.token_file, &["RIG_API_TOKEN"])
    }

    /// What an agent must not read.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let named =
            ["HOME", "TEMPORAL_CONFIG_FILE"].into_iter().filter_map(|name| self.environment.get(name));
        let folders = [self.data_dir.clone(), self.store_path()];
        self.secret_files
            .iter()
            .cloned()
            .chain(self.source.clone())
            .chain(folders)
            .chain(named.map(PathBuf::from))
            .collect()
    }

    /// For every secret that this process could read.
    pub fn mask(&self) -> Mask {
        let in_files = self.secret_files.iter().filter_map(|file| read(file).ok());
        let in_variables = SECRET_VARIABLES
            .into_iter()
            .chain(self.agent.secret_variables())
            .filter_map(|name| self.environment.get(name))
            .map(SecretString::from);
        let grants = self.repo.values().map(|repo| &repo.sandbox).chain([&self.sandbox.grants]);
        let granted = grants.flat_map(|it| &it.env).filter_map(|(name, value)| secret_in(name, value));
        let secrets: Vec<_> = in_files.chain(in_variables).chain(granted.map(SecretString::from)).collect();
        Mask::new(secrets.iter().map(ExposeSecret::expose_secret))
    }

    fn secret(&self, file: &Option<PathBuf>, variables: &[&str]) -> Result<Option<SecretString>> {
        match file {
            Some(file) => read(file).map(Some),
            None => Ok(variables
                .iter()
                .find_map(|name| self.environment.get(name))
                .map(|secret| secret.trim().into())),
        }
    }

    /// Only the login for the host that rig talks to.
    fn gh_login(&self) -> Option<SecretString> {
        let mut gh = Command::new("gh");
        gh.args(["auth", "token", "--hostname", self.github.git_url().host_str()?]).stdin(Stdio::null());
        let output = gh.output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim())
            .filter(|token| !token.is_empty())
            .map(SecretString::from)
    }
}

fn read(file: &Path) -> Result<SecretString> {
    let text = std::fs::read(file)
        .map(|bytes| settings_file::decode(&bytes))
        .with_context(|| format!("cannot read the secret in {}", file.display()))?;
    let secret = text.trim();
    ensure!(!secret.is_empty(), "{} is empty, and should hold a secret", file.display());
    Ok(secret.into())
}
