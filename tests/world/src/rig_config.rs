//! The settings and the environment that point rig at this world.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::{Chat, GitHub, Model, Tools, discord, github, model, ports::Ports, slack};

pub const ALERT_TOKEN: &str = "dummy-token-for-alerts";

pub struct RigConfig<'a> {
    pub dir: &'a Path,
    pub tools: &'a Tools,
    pub ports: &'a Ports,
    pub github: &'a GitHub,
    pub chat: Chat<'a>,
    pub model: &'a Model,
}

impl RigConfig<'_> {
    /// Writes `rig.toml` and the Apps' keys, and returns the path of the former.
    pub fn write(&self) -> Result<PathBuf> {
        let Self { dir, tools, ports, .. } = self;
        let github_url = self.github.url();
        let mut config = json!({
            "repos": [github::FULL_NAME],
            "data_dir": dir.join("data"),
            "github": {
                "api_url": github_url,
                "graphql_url": format!("{github_url}/graphql"),
                "git_url": github_url,
            },
            "temporal": {
                "address": ports.temporal.address(),
                "ui_port": ports.temporal_ui.address().port(),
                "cli": tools.temporal,
            },
            "http": { "listen": ports.http.address() },
            "api": { "listen": ports.api.address() },
            self.chat.key(): { "api_url": self.chat.url(), "tasks_channel": self.chat.channel_id(discord::TASKS_CHANNEL) },
            "people": { "maintainer": { self.chat.key(): self.chat.user_id(discord::MAINTAINER) } },
        "store": { "path": dir.join("store") },
            "agent": { "claude": tools.claude, "base_url": self.model.url() },
            "timing": { "poll": "500ms", "settle": "500ms", "worker_lost": "15s", "heartbeat": "5s", "checkpoint": "5s" },
        });
        for app in &self.github.credentials().rig_apps {
            let key_file = dir.join(format!("{}.pem", app.role));
            fs::write(&key_file, app.pem)?;
            config["github"]["apps"][app.role] = json!({ "id": app.id, "key_file": key_file });
        }

        let path = dir.join("rig.toml");
        fs::write(&path, toml::to_string(&config)?)?;
        Ok(path)
    }

    pub fn env(&self) -> Result<BTreeMap<String, String>> {
        let home = self.dir.join("home");
        fs::create_dir_all(&home)?;
        let credentials = self.github.credentials();
        let mut env = vec![
            ("ANTHROPIC_API_KEY", model::API_KEY.to_owned()),
            ("OPENAI_API_KEY", model::OPENAI_KEY.to_owned()),
            ("OPENAI_BASE_URL", format!("{}/v1", self.model.url())),
            ("DISCORD_TOKEN", discord::BOT.token.to_owned()),
            ("GITHUB_WEBHOOK_SECRET", credentials.webhook_secret.clone()),
            ("RIG_ALERT_TOKEN", ALERT_TOKEN.to_owned()),
            ("PATH", self.tools.path()),
            ("HOME", home.display().to_string()),
        ];
        if let Chat::Slack(_) = self.chat {
            env.extend(slack::RIG_TOKENS.map(|(name, token)| (name, token.to_owned())));
        }
        env.extend(credentials.rig_token.clone().map(|token| ("GITHUB_TOKEN", token)));
        Ok(env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }
}
