//! The conductor's HTTP endpoints.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::State,
    http::StatusCode,
    routing::{get, post},
    serve::Listener,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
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

/// A load balancer commonly keeps an idle connection for a minute, and expects to be the one that closes it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);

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

impl Endpoints {
    pub fn routes(self) -> axum::Router {
        let Self { bridge, alerts, linear, effects, roster, metrics, pages } = self;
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
        app.merge(pages)
    }
}

pub async fn serve(listener: TcpListener, routes: axum::Router) -> ! {
    serve_with(listener, routes, IDLE_TIMEOUT).await
}

/// axum's own server never closes a silent connection, so each client that vanished would keep a file open for good.
async fn serve_with(mut listener: TcpListener, routes: axum::Router, idle_timeout: Duration) -> ! {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        tokio::spawn(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone())));
    }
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

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };

    use super::*;

    #[tokio::test]
    async fn a_connection_that_falls_silent_is_closed() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, routes) = (listener.local_addr().unwrap(), axum::Router::new().route("/", get("ok")));
        tokio::spawn(serve_with(listener, routes, Duration::from_millis(200)));
        for (sent, is_answered) in [("", false), ("GET / HT", false), ("GET / HTTP/1.1\r\n\r\n", true)] {
            let (mut client, mut heard) = (TcpStream::connect(address).await.unwrap(), String::new());
            client.write_all(sent.as_bytes()).await.unwrap();
            let closed = tokio::time::timeout(Duration::from_secs(60), client.read_to_string(&mut heard));
            closed.await.expect(sent).unwrap();
            assert_eq!(heard.ends_with("ok"), is_answered, "{sent}");
        }
    }
}
