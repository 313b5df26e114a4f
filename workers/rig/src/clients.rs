//! Temporal, the store, the chat and the conductor's service, as the settings name them.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use rig_chat::{Channels, Chat, Discord, Slack, SlackTokens};
use rig_config::{Config, Secret};
use rig_effects::proposals::Queries;
use rig_effects::{Tracker, preferences};
use rig_lifecycle::names::{FLEET_ID, RepoName};
use rig_linear::Linear;
use rig_prometheus::Prometheus;
use rig_proto::{STATUS_QUERY, conductor_client::ConductorClient};
use rig_store::{Bucket, Store};
use rig_temporal::{Target, Temporal};
use secrecy::{ExposeSecret, SecretString};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Certificate, Channel, ClientTlsConfig},
};

use crate::exit::Exit;

const API_PATIENCE: Duration = Duration::from_secs(10);

pub type ApiClient = ConductorClient<InterceptedService<Channel, Bearer>>;

#[derive(Clone)]
pub struct Bearer(AsciiMetadataValue);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

pub fn target(config: &Config) -> Result<Target> {
    Target::load(config.temporal.address.as_deref(), config.temporal.namespace.as_deref())
}

pub async fn temporal(config: &Config, identity: &str) -> Result<Temporal> {
    let temporal = Temporal::connect(&target(config)?, identity).await.map_err(|why| {
        // The causes in between only name the layers of the transport.
        Exit::Unreachable.because(anyhow::anyhow!("{why} ({})", why.root_cause()))
    })?;
    temporal.check().await.map_err(|why| Exit::Unreachable.because(why))?;
    Ok(temporal)
}

/// For a command that would otherwise wait without end. Only a conductor can answer a query.
pub async fn require_conductor(temporal: &Temporal) -> Result<()> {
    for _ in 0..3 {
        if temporal.ask::<serde_json::Value>(FLEET_ID, STATUS_QUERY).await.is_some() {
            return Ok(());
        }
    }
    Err(Exit::Unreachable
        .because(anyhow::anyhow!("no conductor answers; start `rig up` or `rig conductor` first")))
}

pub fn store(config: &Config) -> Result<Store> {
    let (settings, mask) = (&config.store, Arc::new(config.mask()));
    let Some(url) = &settings.url else { return Store::in_folder(&config.store_path(), mask) };
    let authority = settings.ca_file.as_deref().map(read).transpose()?;
    let (endpoint, region) = (settings.endpoint.as_ref(), settings.region.as_deref());
    Store::in_bucket(&Bucket { url, endpoint, region, authority: authority.as_deref() }, mask)
}

pub fn chat(config: &Config) -> Result<Option<Arc<dyn Chat>>> {
    let (discord, slack) = (&config.discord, &config.slack);
    Ok(Some(if let Some(tasks) = discord.tasks_channel.clone() {
        let channels = Channels {
            tasks,
            conductor: discord.conductor_channel.clone(),
            review: discord.review_channel.clone(),
        };
        Arc::new(Discord::as_bot(&discord.api_url, &config.discord_token()?, channels))
    } else if let Some(tasks) = slack.tasks_channel.clone() {
        let channels = Channels {
            tasks,
            conductor: slack.conductor_channel.clone(),
            review: slack.review_channel.clone(),
        };
        let tokens = SlackTokens {
            bot: config.slack_bot_token()?,
            app: config.slack_app_token()?,
            user: config.secret(Secret::SlackUserToken)?,
        };
        Arc::new(Slack::as_app(&slack.api_url, tokens, channels)?)
    } else if let Some(url) = config.secret(Secret::DiscordWebhookUrl)? {
        Arc::new(Discord::by_webhook(&url)?)
    } else if let Some(url) = config.secret(Secret::SlackWebhookUrl)? {
        Arc::new(Slack::by_webhook(&slack.api_url, url)?)
    } else {
        return Ok(None);
    }))
}

pub fn queries(config: &Config) -> Result<Option<Arc<Queries>>> {
    let Some(url) = &config.prometheus.url else { return Ok(None) };
    let client = Prometheus::new(url, config.secret(Secret::PrometheusToken)?)?;
    let by_repo = config.repo.iter().map(|(name, repo)| (name.clone(), repo.queries.clone())).collect();
    Ok(Some(Arc::new(Queries { client, by_repo })))
}

pub fn linear(config: &Config) -> Result<Option<Arc<Tracker>>> {
    let rig_config::Linear { api_url, teams, projects, states, .. } = &config.linear;
    if !config.linear.is_on() {
        return Ok(None);
    }
    let client = Linear::new(api_url, config.linear_key()?)?;
    Ok(Some(Arc::new(Tracker {
        client,
        teams: teams.clone(),
        projects: projects.clone(),
        states: states.clone(),
    })))
}

/// Those of the settings, and those that were enabled on the dashboard.
pub async fn served_repos(config: &Config) -> Result<Vec<RepoName>> {
    let enabled = preferences::read(&store(config)?).await?.repos.into_iter().map(|repo| repo.name);
    Ok(config.repos.iter().cloned().chain(enabled).collect())
}

pub fn store_name(config: &Config) -> String {
    config.store.url.as_ref().map_or_else(|| config.store_path().display().to_string(), ToString::to_string)
}

pub async fn api_token(config: &Config) -> Result<SecretString> {
    match config.secret(Secret::ApiToken)? {
        Some(token) => Ok(token),
        None => Ok(store(config)?.shared_secret("api-token").await?.into()),
    }
}

/// It connects at its first call, and again whenever it has to.
pub async fn api(config: &Config) -> Result<ApiClient> {
    let url = config.api.url();
    let mut endpoint =
        Channel::from_shared(url.to_string())?.connect_timeout(API_PATIENCE).timeout(API_PATIENCE);
    if url.scheme() == "https" {
        endpoint = endpoint.tls_config(match &config.api.ca_file {
            Some(file) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(file)?)),
            None => ClientTlsConfig::new().with_native_roots(),
        })?;
    }
    let bearer = format!("Bearer {}", api_token(config).await?.expose_secret()).parse();
    let mut bearer: AsciiMetadataValue = bearer.context("the API's token must be one line of ASCII")?;
    bearer.set_sensitive(true);
    Ok(ConductorClient::with_interceptor(endpoint.connect_lazy(), Bearer(bearer)))
}

pub fn api_error(config: &Config, status: &Status) -> String {
    let cause = std::iter::successors(std::error::Error::source(status), |error| error.source()).last();
    match cause {
        Some(cause) => format!(
            "cannot reach the conductor at {} ({cause}); see that it runs, and check `api.url`",
            config.api.url()
        ),
        None => format!("the conductor answered: {}", status.message()),
    }
}

pub fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}
