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
use std::sync::{Arc, Mutex};

/// Each row gives a secret's name, the key of its file, and its variables. A secret is read only through its row, so
/// none can be read that is not also masked and hidden from the sandbox.
macro_rules! secrets {
    ($($name:ident: $($($key:ident).+)? [$($variable:literal),*];)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Secret {
            $($name,)*
        }

        impl Secret {
            const ALL: &[Self] = &[$(Self::$name),*];

            fn variables(self) -> &'static [&'static str] {
                match self {
                    $(Self::$name => &[$($variable),*],)*
                }
            }

            fn file(self, config: &Config) -> Option<&Path> {
                match self {
                    $(Self::$name => None$(.or(config$(.$key)+.as_deref()))?,)*
                }
            }
        }

        impl Config {
            /// The Apps' keys too.
            pub(crate) fn secret_files_mut(&mut self) -> Vec<&mut PathBuf> {
                let apps = &mut self.github.apps;
                let keys = [&mut apps.dev, &mut apps.macos, &mut apps.review].into_iter().flatten();
                let named = [$($(&mut self$(.$key)+,)?)*].into_iter().flatten();
                keys.map(|app| &mut app.key_file).chain(named).collect()
            }
        }
    };
}

secrets! {
    GitHubToken: github.token_file ["GITHUB_TOKEN", "GH_TOKEN"];
    GitHubWebhookSecret: github.webhook_secret_file ["GITHUB_WEBHOOK_SECRET"];
    GitHubClientSecret: dashboard.client_secret_file ["GITHUB_CLIENT_SECRET"];
    AlertToken: http.alert_token_file ["RIG_ALERT_TOKEN"];
    ApiToken: api.token_file ["RIG_API_TOKEN"];
    ApiTlsKey: api.tls_key_file [];
    SigningKey: commits.signing_key_file [];
    DiscordToken: discord.token_file ["DISCORD_TOKEN"];
    DiscordWebhookUrl: discord.webhook_url_file ["DISCORD_WEBHOOK_URL"];
    SlackBotToken: slack.bot_token_file ["SLACK_BOT_TOKEN"];
    SlackAppToken: slack.app_token_file ["SLACK_APP_TOKEN"];
    SlackUserToken: slack.user_token_file ["SLACK_USER_TOKEN"];
    SlackWebhookUrl: slack.webhook_url_file ["SLACK_WEBHOOK_URL"];
    LinearKey: linear.api_key_file ["LINEAR_API_KEY"];
    LinearWebhookSecret: linear.webhook_secret_file ["LINEAR_WEBHOOK_SECRET"];
    PrometheusToken: prometheus.token_file ["PROMETHEUS_TOKEN"];
    ModelKey: agent.api_key_file ["ANTHROPIC_API_KEY"];
    GatewayToken: agent.auth_token_file ["ANTHROPIC_AUTH_TOKEN"];
    SubscriptionToken: agent.oauth_token_file ["CLAUDE_CODE_OAUTH_TOKEN"];
    OpenAiKey: agent.codex.api_key_file ["CODEX_API_KEY", "OPENAI_API_KEY"];
    // The clients of the store and of Temporal read these themselves.
    StoreCredentials: ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
    TemporalCredentials: ["TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA"];
}

/// Answers with a secret as its file has it now, so that replacing the file needs no restart.
pub type CurrentSecret = Arc<dyn Fn() -> SecretString + Send + Sync>;

pub enum ModelSecret {
    ApiKey(CurrentSecret),
    /// A gateway's.
    Bearer(CurrentSecret),
    Subscription(CurrentSecret),
}

impl App {
    pub fn key(&self) -> Result<SecretString> {
        read(&self.key_file)
    }
}

impl Config {
    pub fn github_token(&self) -> Result<CurrentSecret> {
        let found = self.current(Secret::GitHubToken)?;
        found
            .or_else(|| Some(self.follow(None, self.gh_login()?)))
            .context("there is no GitHub token; set GITHUB_TOKEN, or sign in with `gh auth login`")
    }

    pub fn client_secret(&self) -> Result<SecretString> {
        self.secret(Secret::GitHubClientSecret)?.context(
            "`dashboard.client_id` has no secret; set GITHUB_CLIENT_SECRET or `dashboard.client_secret_file`",
        )
    }

    pub fn discord_token(&self) -> Result<SecretString> {
        self.secret(Secret::DiscordToken)?
            .context("`discord.tasks_channel` is set, but there is no bot token; set DISCORD_TOKEN or `discord.token_file`")
    }

    pub fn slack_bot_token(&self) -> Result<SecretString> {
        self.secret(Secret::SlackBotToken)?
        .context("`slack.tasks_channel` is set, but there is no bot token; set SLACK_BOT_TOKEN or `slack.bot_token_file`")
    }

    pub fn slack_app_token(&self) -> Result<SecretString> {
        self.secret(Secret::SlackAppToken)?
            .context("Socket Mode needs an app-level token; set SLACK_APP_TOKEN or `slack.app_token_file`")
    }

    pub fn linear_key(&self) -> Result<SecretString> {
        self.secret(Secret::LinearKey)?.context(
            "`linear` maps to a repo, but there is no key; set LINEAR_API_KEY or `linear.api_key_file`",
        )
    }

    pub fn mcp_secret(&self, variable: &str) -> Result<SecretString> {
        self.in_variable(variable)
            .with_context(|| format!("an MCP server's `secret` is {variable}, which is not set"))
    }

    /// A gateway's token counts only with a gateway, and then wins. A key wins over a subscription, as in Claude Code.
    pub fn model_secret(&self) -> Result<ModelSecret> {
        let token = self.current(Secret::GatewayToken)?;
        if let Some(token) = token.filter(|_| self.model_base_url().is_some()) {
            return Ok(ModelSecret::Bearer(token));
        }
        if let Some(key) = self.current(Secret::ModelKey)? {
            return Ok(ModelSecret::ApiKey(key));
        }
        self.current(Secret::SubscriptionToken)?.map(ModelSecret::Subscription).context(
            "Claude Code has nothing to sign in with; set ANTHROPIC_API_KEY, or for a subscription run \
             `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN. A gateway may take ANTHROPIC_AUTH_TOKEN. \
             To work with Codex instead, write `name = \"codex\"` under `[agent]`",
        )
    }

    pub fn codex_key(&self) -> Result<CurrentSecret> {
        self.current(Secret::OpenAiKey)?
            .context("Codex has nothing to sign in with; set OPENAI_API_KEY or `agent.codex.api_key_file`")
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
        self.mask.get_or_init(|| self.first_mask()).clone()
    }

    fn first_mask(&self) -> Mask {
        let in_files = self.secret_files.iter().filter_map(|file| read(file).ok());
        let in_variables = Secret::ALL
            .iter()
            .flat_map(|it| it.variables())
            .copied()
            .chain(self.agent.secret_variables())
            .filter_map(|name| self.environment.get(name))
            .map(SecretString::from);
        let grants = self.repo.values().map(|repo| &repo.sandbox).chain([&self.sandbox.grants]);
        let granted = grants.flat_map(|it| &it.env).filter_map(|(name, value)| secret_in(name, value));
        let secrets: Vec<_> = in_files.chain(in_variables).chain(granted.map(SecretString::from)).collect();
        Mask::new(secrets.iter().map(ExposeSecret::expose_secret))
    }

    /// From its file if the config names one, and else from the first of its variables that is set.
    pub fn secret(&self, secret: Secret) -> Result<Option<SecretString>> {
        match secret.file(self) {
            Some(file) => read(file).map(Some),
            None => Ok(secret.variables().iter().find_map(|name| self.in_variable(name))),
        }
    }

    fn current(&self, secret: Secret) -> Result<Option<CurrentSecret>> {
        Ok(self.secret(secret)?.map(|first| self.follow(secret.file(self), first)))
    }

    /// A file that is empty or missing is being replaced, and its last secret stands meanwhile.
    fn follow(&self, file: Option<&Path>, first: SecretString) -> CurrentSecret {
        let (file, last, mask) = (file.map(Path::to_owned), Mutex::new(first), self.mask());
        Arc::new(move || {
            let mut last = last.lock().expect("never poisoned");
            if let Some(Ok(now)) = file.as_deref().map(read)
                && now.expose_secret() != last.expose_secret()
            {
                mask.learn(now.expose_secret());
                *last = now;
            }
            last.clone()
        })
    }

    fn in_variable(&self, name: &str) -> Option<SecretString> {
        self.environment.get(name).map(|secret| secret.trim().into())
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
