//! The conductor's HTTP endpoints.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use rig_effects::Conductor;
use rig_temporal::Temporal;
use tokio::net::TcpListener;

use crate::{
    Metrics, Roster,
    intake::{
        alerts::{self, Alerts},
        bridge::{self, Bridge},
        linear::{self, LinearHook},
    },
};

pub struct Endpoints {
    pub bridge: Bridge,
    pub alerts: Alerts,
    pub linear: LinearHook,
    pub effects: Conductor,
    pub roster: Arc<Roster>,
    pub metrics: Arc<Metrics>,
    /// These are the dashboard's routes.
    pub pages: axum::Router,
}

pub async fn serve(listener: TcpListener, endpoints: Endpoints) -> std::io::Result<()> {
    let Endpoints { bridge, alerts, linear, effects, roster, metrics, pages } = endpoints;
    let webhooks = post(bridge::receive);
    let checks = health_checks(effects.temporal.clone());
    let scrape = async move || {
        metrics
            .scrape(&effects, &roster)
            .await
            .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}\n")))
    };
    let app = checks
        .route("/webhooks/github", webhooks.with_state(Arc::new(bridge)))
        .route("/webhooks/alerts", post(alerts::receive).with_state(Arc::new(alerts)))
        .route("/webhooks/linear", post(linear::receive).with_state(Arc::new(linear)))
        .route("/metrics", get(scrape));
    axum::serve(listener, app.merge(pages)).await
}

pub fn health_checks(temporal: Temporal) -> axum::Router {
    axum::Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready).with_state(temporal))
}

async fn ready(State(temporal): State<Temporal>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(Duration::from_secs(2), temporal.check()).await {
        Ok(Ok(())) => (StatusCode::OK, "ready\n"),
        Ok(Err(_)) | Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "Temporal does not answer\n"),
    }
}
