//! `[discord]`, `[slack]`, `[linear]` and `[prometheus]`.

use std::{collections::BTreeMap, path::PathBuf};

use rig_lifecycle::{
    names::RepoName,
    rules::request::Progress,
    settings::{discord_id, slack_id},
};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::sections::url;

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Discord {
    pub api_url: Url,
    pub token_file: Option<PathBuf>,
    pub webhook_url_file: Option<PathBuf>,
    #[serde(deserialize_with = "discord_id")]
    pub tasks_channel: Option<String>,
    #[serde(deserialize_with = "discord_id")]
    pub conductor_channel: Option<String>,
    #[serde(deserialize_with = "discord_id")]
    pub review_channel: Option<String>,
    pub pipeline_bots: Vec<String>,
}

impl Default for Discord {
    fn default() -> Self {
        let (token_file, webhook_url_file, tasks_channel, conductor_channel, review_channel) =
            Default::default();
        let (api_url, pipeline_bots) = (url("https://discord.com/api/v10"), vec!["github-actions".into()]);
        Self {
            api_url,
            token_file,
            webhook_url_file,
            tasks_channel,
            conductor_channel,
            review_channel,
            pipeline_bots,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slack {
    pub api_url: Url,
    pub bot_token_file: Option<PathBuf>,
    pub app_token_file: Option<PathBuf>,
    pub user_token_file: Option<PathBuf>,
    pub webhook_url_file: Option<PathBuf>,
    #[serde(deserialize_with = "slack_id")]
    pub tasks_channel: Option<String>,
    #[serde(deserialize_with = "slack_id")]
    pub conductor_channel: Option<String>,
    #[serde(deserialize_with = "slack_id")]
    pub review_channel: Option<String>,
    pub pipeline_bots: Vec<String>,
}

impl Default for Slack {
    fn default() -> Self {
        Self {
            api_url: url("https://slack.com/api"),
            bot_token_file: None,
            app_token_file: None,
            user_token_file: None,
            webhook_url_file: None,
            tasks_channel: None,
            conductor_channel: None,
            review_channel: None,
            pipeline_bots: Discord::default().pipeline_bots,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Linear {
    pub api_url: Url,
    pub api_key_file: Option<PathBuf>,
    pub webhook_secret_file: Option<PathBuf>,
    /// By key, such as `ENG`.
    pub teams: BTreeMap<String, RepoName>,
    /// By name. A project wins over its team.
    pub projects: BTreeMap<String, RepoName>,
    pub states: BTreeMap<Progress, String>,
}

impl Default for Linear {
    fn default() -> Self {
        let (api_key_file, webhook_secret_file, teams, projects, states) = Default::default();
        Self {
            api_url: url("https://api.linear.app/graphql"),
            api_key_file,
            webhook_secret_file,
            teams,
            projects,
            states,
        }
    }
}

impl Linear {
    pub fn is_on(&self) -> bool {
        !self.teams.is_empty() || !self.projects.is_empty()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prometheus {
    pub url: Option<Url>,
    pub token_file: Option<PathBuf>,
}
