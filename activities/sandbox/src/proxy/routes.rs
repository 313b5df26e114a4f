//! Where one run may go, and which route a host takes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures::channel::{mpsc, oneshot};
use secrecy::SecretString;
use url::Url;

use super::{
    ModelRoute, Network, Refusal, Shared,
    addresses::{Resolved, Target, Zone},
};
use crate::registries;

const MAX_UNKNOWN_HOSTS: usize = 20;

/// The default has no route at all.
#[derive(Clone, Default)]
pub struct Routes {
    pub(super) model: Option<Arc<ModelRoute>>,
    pub(super) servers: BTreeMap<String, RemoteServer>,
    pub(super) tools: Option<mpsc::UnboundedSender<ToolRequest>>,
    pub(super) registries: bool,
    allowed: AllowedHosts,
    listed: Vec<String>,
    internet: bool,
    /// For watching a package manager, where no repo's code runs: it may download from anywhere.
    is_probe: bool,
}

/// An MCP server that has a URL.
#[derive(Clone)]
pub struct RemoteServer {
    pub url: Url,
    pub token: Option<SecretString>,
}

/// A message for an MCP server that answers in the worker.
pub struct ToolRequest {
    pub server: String,
    pub message: Bytes,
    /// A notification is answered with `None`.
    pub answer: oneshot::Sender<Option<String>>,
}

pub type ToolRequests = mpsc::UnboundedReceiver<ToolRequest>;

/// What writers have opened for one item. It can grow while a turn runs.
#[derive(Clone, Default)]
pub struct AllowedHosts(Arc<Mutex<Vec<String>>>);

pub(super) enum Kind {
    /// The proxy ends TLS, and passes only what fetches.
    Download,
    Tunnel,
}

pub(super) struct Route {
    pub kind: Kind,
    pub reach: Zone,
    pub resolved: Resolved,
}

impl AllowedHosts {
    pub fn set(&self, hosts: Vec<String>) {
        *self.0.lock().expect("never poisoned") = hosts;
    }

    pub fn get(&self) -> Vec<String> {
        self.0.lock().expect("never poisoned").clone()
    }
}

impl Routes {
    /// Downloads from the registries and from `allowed`, and tunnels to the hosts that the operator has `listed`.
    pub fn for_building(listed: &[String], allowed: AllowedHosts) -> Self {
        Self { registries: true, listed: listed.to_vec(), allowed, ..Self::default() }
    }

    /// Adds tunnels to every public address. That is only for code that has landed.
    pub fn with_internet(self, internet: bool) -> Self {
        Self { internet, ..self }
    }

    pub fn with_model(self, model: Arc<ModelRoute>) -> Self {
        Self { model: Some(model), ..self }
    }

    /// Also answers with the requests for any other server, which are refused once that is dropped.
    pub fn with_servers(self, servers: BTreeMap<String, RemoteServer>) -> (Self, ToolRequests) {
        let (tools, requests) = mpsc::unbounded();
        (Self { servers, tools: Some(tools), ..self }, requests)
    }

    pub(crate) fn for_probing() -> Self {
        Self { registries: true, is_probe: true, ..Self::default() }
    }
}

impl Shared {
    /// A name that no route has is never resolved, since a DNS query can carry data out too.
    pub(super) async fn route(&self, target: Target) -> Result<Route, Refusal> {
        let (routes, host) = (&self.routes, &self.host);
        let take = async |kind, reach| {
            Ok(Route { kind, reach, resolved: host.network.check(&target, reach).await? })
        };
        if !routes.registries {
            return Err(Refusal::Closed);
        }
        // What the operator has opened is a tunnel, unless the proxy has a credential to add.
        let is_opened = host.is_off() || target.matches(&routes.listed);
        if is_opened && !self.registries.has_credential_at(&target) {
            return take(Kind::Tunnel, if host.is_off() { Zone::Machine } else { Zone::Private }).await;
        }
        if self.registries.targets().any(|it| it == target) {
            return take(Kind::Download, Zone::Machine).await;
        }
        if routes.internet {
            match take(Kind::Tunnel, Zone::Public).await {
                Err(Refusal::Closed) => {}
                outcome => return outcome,
            }
        }
        if let Some(reach) = host.learned.reach(&target) {
            return take(Kind::Download, reach).await;
        }
        if routes.is_probe {
            self.note_unknown(&target);
            return take(Kind::Download, Zone::Private).await;
        }
        if target.matches(&routes.allowed.get()) {
            return take(Kind::Download, Zone::Private).await;
        }
        // Nobody could open these, so nobody is told of them.
        if target.host == "localhost" || target.name().parse().is_ok_and(|ip| Zone::of(ip) == Zone::Machine) {
            return Err(Refusal::Closed);
        }
        if let Some(reach) = registries::learn(host.clone(), target.clone()).await {
            return take(Kind::Download, reach).await;
        }
        self.note_unknown(&target);
        Err(Refusal::NotOpen(target))
    }

    fn note_unknown(&self, target: &Target) {
        let mut hosts = self.unknown_hosts.lock().expect("never poisoned");
        if hosts.len() < MAX_UNKNOWN_HOSTS {
            hosts.insert(target.clone());
        }
    }
}

pub(crate) async fn fetch(network: &Network, url: &Url, routes: &Routes) -> Result<reqwest::Response> {
    let is_web = ["http", "https"].contains(&url.scheme());
    let target = Target::of(url).filter(|_| is_web).context("that is not the address of a web page")?;
    let is_open = target.matches(&routes.listed) || target.matches(&routes.allowed.get());
    ensure!(is_open, "{} is not among the hosts that are open to you", target.short());
    network.check(&target, Zone::Private).await.map_err(|refusal| anyhow!(refusal.explain().1))?;
    Ok(network.client(Zone::Private).get(url.clone()).header("user-agent", "rig").send().await?)
}
