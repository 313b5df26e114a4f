//! `POST /webhooks/github`.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
};
use futures::future::try_join_all;

use moka::{policy::EvictionPolicy, sync::Cache};
use secrecy::SecretString;
use serde::Deserialize;

use tracing::Instrument;

use super::events::Event;
use crate::Router;

const REMEMBERED_DELIVERIES: u64 = 4096;
/// GitHub waits ten seconds for an answer.
const TIMEOUT: Duration = Duration::from_secs(8);

pub struct Bridge {
    router: Arc<Router>,
    secret: Option<SecretString>,
    delivered: Cache<String, ()>,
}

impl Bridge {
    pub fn new(router: Arc<Router>, secret: Option<SecretString>) -> Self {
        let delivered =
            Cache::builder().max_capacity(REMEMBERED_DELIVERIES).eviction_policy(EvictionPolicy::lru());
        Self { router, secret, delivered: delivered.build() }
    }
}

pub(crate) async fn receive(
    State(bridge): State<Arc<Bridge>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, String) {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let Some(secret) = &bridge.secret else {
        return (
            StatusCode::FORBIDDEN,
            "Webhooks are off. Set GITHUB_WEBHOOK_SECRET to switch them on.\n".into(),
        );
    };
    let body = match super::body::read(body).await {
        Ok(body) => body,
        Err((status, why)) => return (status, why.into()),
    };
    if !body.is_signed(secret, header("x-hub-signature-256").and_then(|it| it.strip_prefix("sha256="))) {
        return (
            StatusCode::UNAUTHORIZED,
            "The signature is missing or wrong. Check the webhook's secret.\n".into(),
        );
    }
    let name = header("x-github-event").unwrap_or_default();
    let event = match parse(name, header(header::CONTENT_TYPE.as_str()), &body.bytes) {
        Ok(event) => event,
        Err(why) => return (StatusCode::BAD_REQUEST, format!("The payload cannot be read: {why}\n")),
    };
    drop(body);
    let settings = bridge.router.effects().settings();
    let Some(repo) = settings.repos.iter().find(|repo| Some(repo.id) == event.repo_id()) else {
        return (StatusCode::OK, "Ignored: it is about no repository that this rig serves.\n".into());
    };
    let delivery = header("x-github-delivery");
    if delivery.is_some_and(|id| bridge.delivered.contains_key(id)) {
        return (StatusCode::OK, "Seen before.\n".into());
    }

    let routes =
        event.wake_ups(name, &settings.labels).into_iter().map(|it| bridge.router.route(repo, it, "webhook"));
    let span = tracing::info_span!("POST /webhooks/github", otel.kind = "server", event = name, delivery);
    match tokio::time::timeout(TIMEOUT, try_join_all(routes).instrument(span))
        .await
        .map_err(anyhow::Error::from)
        .flatten()
    {
        Ok(_) => {
            // The id is remembered only after success, because a redelivery has the same id and must be able to retry.
            delivery.inspect(|id| bridge.delivered.insert(id.to_string(), ()));
            (StatusCode::OK, "Received.\n".into())
        }
        Err(error) => {
            tracing::warn!("a webhook could not be passed on, and is left to the poller: {error:#}");
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "It could not be passed on. rig will find it by polling.\n".into(),
            )
        }
    }
}

/// A webhook sends a form unless it is set to JSON.
fn parse(name: &str, content_type: Option<&str>, body: &[u8]) -> anyhow::Result<Event> {
    #[derive(Deserialize)]
    struct Form {
        payload: String,
    }
    if content_type.is_some_and(|it| it.starts_with("application/x-www-form-urlencoded")) {
        return Ok(Event::parse(name, serde_urlencoded::from_bytes::<Form>(body)?.payload.as_bytes())?);
    }
    Ok(Event::parse(name, body)?)
}
