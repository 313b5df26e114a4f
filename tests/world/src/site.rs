//! A site on loopback that serves what a test puts on it: a package registry, a host of files, or a company's proxy.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{Method, Request, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use futures::StreamExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep_until};
use tokio_rustls::TlsAcceptor;
use tokio_util::{either::Either, task::AbortOnDropHandle};

use crate::loopback::header;

const CHUNK_BYTES: usize = 256 * 1024;

/// A company's own certificate authority.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Holds its certificate.
    pub file: PathBuf,
}

pub struct Site {
    pub address: SocketAddr,
    /// Without a slash at the end.
    pub url: String,
    state: Arc<Mutex<State>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    files: HashMap<String, Bytes>,
    redirects: HashMap<String, String>,
    tunnels: HashMap<String, SocketAddr>,
    /// A path's beginning, and the `Authorization` that it wants.
    locks: Vec<(String, String)>,
    bytes_per_second: Option<f64>,
    requests: Vec<String>,
}

impl Authority {
    pub fn new(folder: &Path) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Acme");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let file = folder.join("acme-ca.pem");
        std::fs::write(&file, issuer.pem()).unwrap();
        Self { issuer, file }
    }

    /// Starts a site with TLS, for its address and these names.
    pub async fn site(&self, ip: &str, names: &[&str]) -> Site {
        let names: Vec<_> = names.iter().chain([&ip]).map(|name| name.to_string()).collect();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &self.issuer).unwrap();
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        Site::serve(
            ip,
            Some(Arc::new(config.with_single_cert(vec![certificate.into()], key).unwrap()).into()),
        )
        .await
    }
}

impl Site {
    pub async fn start(ip: &str) -> Self {
        Self::serve(ip, None).await
    }

    pub fn put(&self, path: &str, contents: impl Into<Bytes>) {
        self.state.lock().unwrap().files.insert(path.into(), contents.into());
    }

    pub fn redirect(&self, path: &str, to: &str) {
        self.state.lock().unwrap().redirects.insert(path.into(), to.into());
    }

    /// As a proxy, takes a tunnel for `host:port` to that address. It refuses any other.
    pub fn tunnel(&self, target: &str, to: SocketAddr) {
        self.state.lock().unwrap().tunnels.insert(target.into(), to);
    }

    pub fn lock(&self, path: &str, authorization: &str) {
        self.state.lock().unwrap().locks.push((path.into(), authorization.into()));
    }

    /// For each reply.
    pub fn limit_speed(&self, bytes_per_second: Option<f64>) {
        self.state.lock().unwrap().bytes_per_second = bytes_per_second;
    }

    /// Those since the last call, each as its method, its path and any `Authorization`.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    async fn serve(ip: &str, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind((ip, 0)).await.unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::<Mutex<State>>::default());
        assert!(address.ip().is_loopback());
        let (url, shared) =
            (format!("{}://{address}", if tls.is_some() { "https" } else { "http" }), state.clone());
        let serving = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (state, tls) = (shared.clone(), tls.clone());
                tokio::spawn(async move {
                    stream.set_nodelay(true).ok()?;
                    let stream = match tls {
                        Some(tls) => Either::Left(tls.accept(stream).await.ok()?),
                        None => Either::Right(stream),
                    };
                    let service = service_fn(|it| {
                        std::future::ready(Ok::<_, Infallible>(state.lock().unwrap().answer(it)))
                    });
                    http1::Builder::new()
                        .serve_connection(TokioIo::new(stream), service)
                        .with_upgrades()
                        .await
                        .ok()
                });
            }
        });
        Self { address, url, state, _serving: AbortOnDropHandle::new(serving) }
    }
}

impl State {
    fn answer(&mut self, request: Request<Incoming>) -> Response {
        let is_tunnel = request.method() == Method::CONNECT;
        let path = if is_tunnel { request.uri().to_string() } else { request.uri().path().to_owned() };
        let authorization = header(request.headers(), "authorization");
        self.requests.push(format!("{} {path} {authorization}", request.method()).trim_end().to_owned());
        if self.locks.iter().any(|(locked, wanted)| path.starts_with(locked) && wanted != authorization) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        if let Some(&to) = self.tunnels.get(&path) {
            tokio::spawn(async move {
                let mut near = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
                tokio::io::copy_bidirectional(&mut near, &mut TcpStream::connect(to).await.ok()?).await.ok()
            });
            return StatusCode::OK.into_response();
        }
        if let Some(to) = self.redirects.get(&path) {
            return Redirect::temporary(to).into_response();
        }
        let Some(file) = self.files.get(&path).cloned() else { return StatusCode::NOT_FOUND.into_response() };
        let kind = match file.first() {
            Some(b'{') => "application/json",
            _ if file.starts_with(b"event:") => "text/event-stream",
            _ if path.ends_with('/') => "text/html",
            _ => "application/octet-stream",
        };
        let headers = [("content-type", kind.to_owned()), ("content-length", file.len().to_string())];
        (headers, self.bytes_per_second.map_or(file.clone().into(), |speed| paced(file, speed)))
            .into_response()
    }
}

fn paced(file: Bytes, bytes_per_second: f64) -> Body {
    let started = Instant::now();
    Body::from_stream(futures::stream::iter((0..file.len()).step_by(CHUNK_BYTES)).then(move |start| {
        let chunk = file.slice(start..file.len().min(start + CHUNK_BYTES));
        let due = started + Duration::from_secs_f64((start + chunk.len()) as f64 / bytes_per_second);
        async move {
            sleep_until(due).await;
            Ok::<_, Infallible>(chunk)
        }
    }))
}
