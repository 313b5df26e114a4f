//! The dashboard, as the settings have it.

use std::sync::Arc;

use anyhow::{Context, Result};
use rig_conductor::Api;
use rig_config::Config;
use rig_dashboard::{GitHubSignIn, Seal, SignIn};
use serde_json::json;

use crate::{clients, telemetry::say};

/// `None` if it is off: others could reach it, and there is no way for them to sign in.
pub fn address(config: &Config) -> Option<String> {
    let on_loopback =
        config.http.listen.ip().is_loopback().then(|| format!("http://{}/", config.http.listen));
    config.dashboard.url.as_ref().map(ToString::to_string).or(on_loopback)
}

async fn seal(config: &Config) -> Result<Seal> {
    Ok(Seal::new(&clients::store(config)?.shared_secret("dashboard-key").await?))
}

pub async fn pages(config: &Config, api: Arc<Api>) -> Result<axum::Router> {
    let sign_in = match (config.dashboard.url.clone(), config.dashboard.client_id.clone()) {
        (Some(own_url), Some(client_id)) => SignIn::GitHub(Box::new(GitHubSignIn {
            own_url,
            client_id,
            client_secret: config.client_secret()?,
            web_url: config.github.git_url(),
            api_url: config.github.api_url.clone(),
        })),
        _ if address(config).is_some() => SignIn::ByLink,
        _ => return Ok(axum::Router::new()),
    };
    Ok(rig_dashboard::router(api, sign_in, seal(config).await?))
}

/// On loopback, whoever opens it is signed in as the operator. So it is printed, and never logged.
pub async fn link(config: &Config) -> Result<Option<String>> {
    Ok(match address(config) {
        Some(address) if config.dashboard.url.is_none() => Some(seal(config).await?.link(&address)),
        other => other,
    })
}

pub async fn print_link(config: &Config, is_json: bool) -> Result<()> {
    let link = link(config)
        .await?
        .context("the dashboard is off, since `http.listen` is not on loopback; set `dashboard.url`")?;
    if is_json {
        say(json!({ "url": link }))
    } else {
        say(link)
    }
    Ok(())
}
