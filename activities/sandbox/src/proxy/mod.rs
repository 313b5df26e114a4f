//! The proxy: a sandbox's only way out. Each run has its own, so a connection says whose it is.

mod addresses;
mod authority;
mod downloads;
mod endpoint;
mod forward;
mod model;
mod network;
#[cfg(test)]
mod properties;
mod routes;
mod serve;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use http::StatusCode;
use tokio::sync::Semaphore;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

pub use self::{
    addresses::Target,
    endpoint::Endpoint,
    model::{Metered, ModelApi, ModelCall, ModelRoute, Spent},
    routes::{AllowedHosts, RemoteServer, Routes, ToolRequest, ToolRequests},
};
pub(crate) use self::{addresses::Zone, endpoint::USER, network::Network, routes::fetch};
use crate::{Host, Workspace, registries::Registries};

/// Each is a file of the worker's, and so is the connection that it leads to.
const MAX_CONNECTIONS: usize = 128;

/// Serves until it is closed or dropped.
pub struct Proxy {
    pub endpoint: Endpoint,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    host: Arc<Host>,
    routes: Routes,
    registries: Registries,
    /// What a caller must show, where any process of the machine could connect.
    token: Option<String>,
    /// The hosts that no route had, or with [`Routes::is_probe`] those that were asked for.
    unknown_hosts: Mutex<BTreeSet<Target>>,
    connections: Arc<Semaphore>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

/// Why a request does not go out. The words are for the agent, in its tool's output.
enum Refusal {
    NotOpen(Target),
    Closed,
    NotADownload,
    NoToken,
    Bad(&'static str),
    Unreachable(anyhow::Error),
}

impl Proxy {
    pub(crate) async fn start(workspace: &Workspace, routes: Routes) -> Result<Self> {
        let (host, stop) = (workspace.host.clone(), CancellationToken::new());
        let (mut endpoint, listener) = Endpoint::bind(workspace).await?;
        let mut registries = Registries::default();
        if routes.registries {
            registries = Registries::read(&host.settings.environment);
            endpoint.configure_tools(workspace, &registries)?;
        }
        let shared = Arc::new(Shared {
            host,
            routes,
            registries,
            token: endpoint.needs_token.then(|| endpoint.token.clone()),
            unknown_hosts: Mutex::default(),
            connections: Semaphore::new(MAX_CONNECTIONS).into(),
            tasks: TaskTracker::new(),
            stop: stop.clone(),
        });
        shared.spawn(shared.clone().accept(listener));
        Ok(Self { endpoint, shared, _stop: stop.drop_guard() })
    }

    /// Ends every connection, so that nothing is spent after it. Answers with the hosts that were refused.
    pub async fn close(self) -> BTreeSet<String> {
        self.finish().await.iter().map(Target::short).collect()
    }

    pub(crate) async fn finish(self) -> BTreeSet<Target> {
        self.shared.stop.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        self.shared.unknown_hosts.lock().expect("never poisoned").clone()
    }
}

impl Shared {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}

impl Refusal {
    fn explain(&self) -> (StatusCode, String) {
        let (status, why) = match self {
            Self::NotOpen(target) => {
                let host = target.short();
                (
                    StatusCode::FORBIDDEN,
                    format!("{host} is not open. A maintainer can comment `/rig allow {host}`"),
                )
            }
            Self::Closed => (StatusCode::FORBIDDEN, "that address is closed to the sandbox".into()),
            Self::NotADownload => (StatusCode::FORBIDDEN, "this host is open for downloads only".into()),
            Self::NoToken => (StatusCode::PROXY_AUTHENTICATION_REQUIRED, "this proxy serves one turn".into()),
            Self::Bad(why) => (StatusCode::BAD_REQUEST, (*why).into()),
            Self::Unreachable(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}")),
        };
        (status, format!("rig's proxy: {why}.\n"))
    }
}

impl From<reqwest::Error> for Refusal {
    fn from(error: reqwest::Error) -> Self {
        // The URL may be the operator's, with a secret in it.
        Self::Unreachable(error.without_url().into())
    }
}
