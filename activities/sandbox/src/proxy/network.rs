//! The worker's way out: its own proxy and certificates, and the check of every address on the way.

use std::{
    net::{IpAddr, SocketAddr, UdpSocket},
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use reqwest::{
    Certificate, Client, NoProxy,
    dns::{Addrs, Name, Resolve, Resolving},
};
use rustls::{RootCertStore, pki_types::CertificateDer};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;

use super::{
    Refusal,
    addresses::{Resolved, Target, Zone},
    authority::Authority,
};
use crate::{Settings, registries::Registries};

const CONNECT_WITHIN: Duration = Duration::from_secs(30);
/// Each names a file of certificates for some tool, and the proxy stands in for them all.
pub(super) const CERTIFICATE_VARIABLES: [&str; 8] = [
    "BUNDLE_SSL_CA_CERT",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

pub(crate) struct Network {
    pub certificate_files: Vec<PathBuf>,
    own_servers: Vec<Target>,
    upstream: Upstream,
    roots: OnceLock<Vec<CertificateDer<'static>>>,
    authority: OnceLock<Authority>,
    /// One for each [`Zone`].
    clients: [OnceLock<Client>; 3],
}

/// The worker's own `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`.
struct Upstream {
    http: String,
    https: String,
    except: String,
}

impl Network {
    pub fn new(settings: &Settings) -> Self {
        let variable = |name: &str| {
            let get = |name: &str| settings.environment.get(name).cloned();
            get(name).or_else(|| get(&name.to_lowercase()))
        };
        let proxy = |name| variable(name).or_else(|| variable("ALL_PROXY")).unwrap_or_default();
        let mut certificate_files = Registries::read(&settings.environment).certificate_files;
        certificate_files.extend(CERTIFICATE_VARIABLES.into_iter().filter_map(variable).map(PathBuf::from));
        certificate_files.sort();
        certificate_files.dedup();
        // Another machine's proxy would reach its own loopback, and not the worker's.
        let except = format!("localhost,127.0.0.0/8,::1,{}", variable("NO_PROXY").unwrap_or_default());
        Self {
            certificate_files,
            own_servers: settings.own_servers.clone(),
            upstream: Upstream { http: proxy("HTTP_PROXY"), https: proxy("HTTPS_PROXY"), except },
            roots: OnceLock::new(),
            authority: OnceLock::new(),
            clients: Default::default(),
        }
    }

    pub(super) fn authority(&self) -> &Authority {
        self.authority.get_or_init(|| Authority::new(self.roots()).expect("a key can be made and signed"))
    }

    /// Resolves a target, and refuses it unless a route of this reach may go there.
    pub(super) async fn check(&self, target: &Target, reach: Zone) -> Result<Resolved, Refusal> {
        let resolved = resolve(target).await;
        if resolved.ips.is_empty() && self.upstream.intercept(target).is_none() {
            return Err(Refusal::Unreachable(anyhow!("the worker cannot resolve {}", target.host)));
        }
        let own_servers = join_all(self.own_servers.iter().map(resolve)).await;
        let is_local = |ip: IpAddr| ip.is_loopback() || UdpSocket::bind((ip, 0)).is_ok();
        if resolved.is_open(reach, &own_servers, is_local) { Ok(resolved) } else { Err(Refusal::Closed) }
    }

    /// Connects to the addresses that were checked, so that a second answer from DNS changes nothing.
    pub(super) async fn connect(&self, Resolved { target, ips }: &Resolved) -> Result<TcpStream> {
        let connect = async {
            let Some(proxy) = self.upstream.intercept(target) else {
                let addresses: Vec<_> = ips.iter().map(|ip| SocketAddr::new(*ip, target.port)).collect();
                return anyhow::Ok(TcpStream::connect(&addresses[..]).await?);
            };
            let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            let stream: TokioIo<TcpStream> = tunnel.call(format!("https://{target}").parse()?).await?;
            Ok(stream.into_inner())
        };
        let stream = tokio::time::timeout(CONNECT_WITHIN, connect).await.context("it does not answer")??;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// It follows no redirect, and passes bodies as they are.
    pub(super) fn client(&self, reach: Zone) -> &Client {
        self.clients[reach as usize].get_or_init(|| {
            let Upstream { http, https, except } = &self.upstream;
            let mut builder = Client::builder().no_proxy().no_decompression();
            let proxies = [(http, reqwest::Proxy::http(http)), (https, reqwest::Proxy::https(https))];
            for proxy in proxies.into_iter().filter(|it| !it.0.is_empty()).filter_map(|it| it.1.ok()) {
                builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(except)));
            }
            let proxy_hosts = ["http", "https"].into_iter().filter_map(|scheme| {
                let proxy = self.upstream.matcher("").intercept(&format!("{scheme}://any").parse().ok()?)?;
                Some(proxy.uri().host()?.to_owned())
            });
            builder
                .dns_resolver(Arc::new(WithinReach { reach, proxy_hosts: proxy_hosts.collect() }))
                .tls_certs_only(self.roots().iter().filter_map(|root| Certificate::from_der(root).ok()))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_WITHIN)
                .build()
                .expect("each of its certificates has been tried")
        })
    }

    fn roots(&self) -> &[CertificateDer<'static>] {
        self.roots.get_or_init(|| {
            let named =
                self.certificate_files.iter().flat_map(|it| load_certs_from_paths(Some(it), None).certs);
            let mut roots: Vec<_> = load_native_certs().certs.into_iter().chain(named).collect();
            roots.sort_by(|a, b| a[..].cmp(&b[..]));
            roots.dedup();
            roots.retain(|root| RootCertStore::empty().add(root.clone()).is_ok());
            roots
        })
    }
}

impl Upstream {
    fn matcher(&self, except: &str) -> Matcher {
        Matcher::builder()
            .http(self.http.clone())
            .https(self.https.clone())
            .no(except.to_owned())
            .build_lossy()
    }

    fn intercept(&self, target: &Target) -> Option<Intercept> {
        let scheme = if target.port == 80 { "http" } else { "https" };
        self.matcher(&self.except).intercept(&format!("{scheme}://{target}").parse().ok()?)
    }
}

async fn resolve(target: &Target) -> Resolved {
    let found = lookup_host((target.name(), target.port)).await.into_iter().flatten();
    Resolved { ips: found.map(|address| address.ip()).collect(), target: target.clone() }
}

/// The client resolves a name anew for each connection, and DNS may answer otherwise than it did for the check.
struct WithinReach {
    reach: Zone,
    proxy_hosts: Vec<String>,
}

impl Resolve for WithinReach {
    fn resolve(&self, name: Name) -> Resolving {
        let is_the_proxy = self.proxy_hosts.iter().any(|host| host == name.as_str());
        let reach = if is_the_proxy { Zone::Machine } else { self.reach };
        Box::pin(async move {
            let found = lookup_host((name.as_str().to_owned(), 0)).await?;
            Ok(Box::new(found.filter(move |address| Zone::of(address.ip()) <= reach)) as Addrs)
        })
    }
}
