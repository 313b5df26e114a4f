//! Taking connections, and sending each request down its route.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{FutureExt, channel::oneshot, future::BoxFuture};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use secrecy::ExposeSecret;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, copy_bidirectional_with_sizes},
    sync::OwnedSemaphorePermit,
};
use url::Url;

use super::{
    Refusal, Shared, Target, USER, Zone,
    endpoint::Listener,
    forward::{Reply, forward, reply},
    routes::{Kind, Route, ToolRequest},
};

const TLS_HANDSHAKE: u8 = 0x16;
const BUFFER_BYTES: usize = 128 * 1024;
const MAX_TOOL_CALL_BYTES: usize = 4 * 1024 * 1024;
const NO_SUCH_PATH: Refusal = Refusal::Bad("it has no such path");

impl Shared {
    /// Boxed, because a route can start a probe, which has a proxy of its own.
    pub(super) fn accept(self: Arc<Self>, listener: Listener) -> BoxFuture<'static, ()> {
        async move {
            while let Ok(permit) = self.connections.clone().acquire_owned().await {
                let Ok(stream) = listener.accept().await else {
                    // The worker may be out of files for a moment.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let (shared, permit) = (self.clone(), Arc::new(permit));
                self.spawn(serve(stream, move |request| shared.clone().answer(request, permit.clone())));
            }
        }
        .boxed()
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Result<Reply, Refusal> {
        if !self.token.as_ref().is_none_or(|token| shows(request.headers(), token)) {
            return Err(Refusal::NoToken);
        }
        let Some(authority) = request.uri().authority() else { return self.answer_locally(request).await };
        let not_a_host = || Refusal::Bad("that is not a host");
        if request.method() == Method::CONNECT {
            let route = self.route(Target::parse(authority.as_str()).ok_or_else(not_a_host)?).await?;
            return self.connect(route, request, permit).await;
        }
        let url = Url::parse(&request.uri().to_string()).map_err(|_| not_a_host())?;
        let route = self.route(Target::of(&url).ok_or_else(not_a_host)?).await?;
        match route.kind {
            Kind::Download => self.download(&route, url, request).await,
            Kind::Tunnel => forward(self.host.network.client(route.reach), url, request).await,
        }
    }

    /// The model and the MCP servers have paths on the proxy itself, so the sandbox never learns where they are.
    async fn answer_locally(self: Arc<Self>, mut request: Request<Incoming>) -> Result<Reply, Refusal> {
        let path = request.uri().path_and_query().map(|it| it.as_str().to_owned()).unwrap_or_default();
        if let (Some(path), Some(model)) = (path.strip_prefix("/model"), &self.routes.model) {
            return Ok(self.call_model(model, path, request).await);
        }
        let name = path.strip_prefix("/mcp/").ok_or(NO_SUCH_PATH)?;
        let Some(server) = self.routes.servers.get(name) else { return self.call_tool(name, request).await };
        request.headers_mut().remove(header::AUTHORIZATION);
        if let Some(token) = &server.token {
            let bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()));
            let bearer = bearer.map_err(|_| Refusal::Bad("the server's secret is not one line"))?;
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
        }
        let target = Target::of(&server.url).ok_or(Refusal::Bad("the server's URL has no host"))?;
        self.host.network.check(&target, Zone::Machine).await?;
        forward(self.host.network.client(Zone::Machine), server.url.clone(), request).await
    }

    /// MCP's streamable HTTP, without the streams, which it leaves optional.
    async fn call_tool(&self, server: &str, request: Request<Incoming>) -> Result<Reply, Refusal> {
        let tools = self.routes.tools.as_ref().filter(|it| !it.is_closed()).ok_or(NO_SUCH_PATH)?;
        if request.method() != Method::POST {
            return Ok(reply(StatusCode::METHOD_NOT_ALLOWED, &HeaderMap::new(), ""));
        }
        let body = Limited::new(request.into_body(), MAX_TOOL_CALL_BYTES).collect().await;
        let message = body.map_err(|_| Refusal::Bad("the request broke off, or is over 4 MiB"))?.to_bytes();
        let (answer, answered) = oneshot::channel();
        tools.unbounded_send(ToolRequest { server: server.to_owned(), message, answer }).ok();
        let json =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        Ok(match answered.await.map_err(|_| NO_SUCH_PATH)? {
            Some(answer) => reply(StatusCode::OK, &json, answer),
            None => reply(StatusCode::ACCEPTED, &HeaderMap::new(), ""),
        })
    }

    async fn connect(
        self: Arc<Self>,
        route: Route,
        request: Request<Incoming>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Result<Reply, Refusal> {
        let outside = match route.kind {
            Kind::Tunnel => {
                Some(self.host.network.connect(&route.resolved).await.map_err(Refusal::Unreachable)?)
            }
            Kind::Download => None,
        };
        let shared = self.clone();
        let relay = async move {
            let _permit = permit;
            let mut inside = TokioIo::new(hyper::upgrade::on(request).await?);
            match outside {
                Some(mut outside) => {
                    copy_bidirectional_with_sizes(&mut inside, &mut outside, BUFFER_BYTES, BUFFER_BYTES)
                        .await?;
                    Ok(())
                }
                None => shared.intercept(route, inside).await,
            }
        };
        self.spawn(relay.map(|ended: Result<()>| {
            if let Err(error) = ended {
                tracing::debug!("a connection from the sandbox broke off: {error:#}");
            }
        }));
        Ok(reply(StatusCode::OK, &HeaderMap::new(), ""))
    }

    /// Plays the host itself. Some tools send plain HTTP through a tunnel too.
    async fn intercept(self: Arc<Self>, route: Route, stream: impl Stream) -> Result<()> {
        let mut stream = BufReader::new(stream);
        let is_tls = stream.fill_buf().await?.first() == Some(&TLS_HANDSHAKE);
        let acceptor = is_tls.then(|| self.host.network.authority().acceptor(route.resolved.target.name()));
        let origin = format!("{}://{}", if is_tls { "https" } else { "http" }, route.resolved.target);
        let route = Arc::new(route);
        let answer = move |request: Request<Incoming>| {
            // The request's own `Host` is ignored: it goes where the tunnel was checked to lead.
            let path = request.uri().path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/'));
            let url = path.and_then(|path| Url::parse(&format!("{origin}{path}")).ok());
            let (shared, route) = (self.clone(), route.clone());
            async move { shared.download(&route, url.ok_or(Refusal::Bad("that is not a path"))?, request).await }
        };
        match acceptor.transpose()? {
            Some(acceptor) => serve(acceptor.accept(stream).await?, answer).await,
            None => serve(stream, answer).await,
        }
        Ok(())
    }
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

async fn serve<F>(stream: impl Stream, answer: impl Fn(Request<Incoming>) -> F + Send + 'static)
where
    F: Future<Output = Result<Reply, Refusal>> + Send + 'static,
{
    let service =
        service_fn(move |request| answer(request).map(|it| Ok::<_, Infallible>(it.unwrap_or_else(refuse))));
    http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok();
}

fn refuse(refusal: Refusal) -> Reply {
    let ((status, text), mut headers) = (refusal.explain(), HeaderMap::new());
    if matches!(refusal, Refusal::NoToken) {
        headers.insert(header::PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"rig\""));
    }
    reply(status, &headers, text)
}

/// As a proxy's password, or in the place of a key.
fn shows(headers: &HeaderMap, token: &str) -> bool {
    let forms = [
        ("proxy-authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{token}")))),
        ("authorization", format!("Bearer {token}")),
        ("x-api-key", token.to_owned()),
    ];
    forms.iter().any(|(name, expected)| {
        headers
            .get(*name)
            .is_some_and(|it| verify_slices_are_equal(it.as_bytes(), expected.as_bytes()).is_ok())
    })
}
