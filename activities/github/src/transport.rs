//! One HTTP exchange with GitHub: conditional reads, and what a status code means.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use octocrab::{Octocrab, service::middleware::retry::RetryConfig};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::{Instrument, Span};
use url::Url;

use crate::{
    Endpoints, Error, Result,
    auth::Grant,
    cache::Cache,
    rate_limit::{Budget, RateLimits},
};

const MAX_REPLY_BYTES: usize = 32 * 1024 * 1024;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Over HTTP/1, the pool would otherwise keep as many as the largest burst of requests has needed.
const IDLE_CONNECTIONS: usize = 16;

pub struct Transport {
    pub endpoints: Endpoints,
    http: Octocrab,
    downloads: reqwest::Client,
    pub cache: Cache,
    limits: RateLimits,
    /// Of the hourly REST requests, as the newest reply had it.
    pub requests_left: Mutex<Option<u32>>,
}

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub request: String,
}

impl Transport {
    pub fn new(endpoints: Endpoints) -> Result<Self> {
        // A followed redirect would turn a write into a read, and a retried write would post twice.
        let client = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(REQUEST_TIMEOUT)
            .pool_max_idle_per_host(IDLE_CONNECTIONS);
        let downloads = client.build().context("cannot set up TLS")?;
        let http = Octocrab::builder()
            .add_retry_config(RetryConfig::None)
            .build_with_reqwest(downloads.clone())
            .context("cannot set up the GitHub client")?;
        let (limits, requests_left) = Default::default();
        Ok(Self { endpoints, http, downloads, cache: Cache::empty(), limits, requests_left })
    }

    /// A URL of the REST API. Each part of the path is escaped, but keeps its slashes.
    pub fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = self.endpoints.api.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.iter().flat_map(|part| part.split('/')));
        }
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// A 304 is answered with the reply that it confirms.
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        grant: &Grant,
    ) -> Result<Reply> {
        let known = (method == Method::GET).then(|| self.cache.recall(url)).flatten();
        let etag = known.as_ref().and_then(|reply| reply.headers.get(header::ETAG));
        let condition = etag.map(|etag| (header::IF_NONE_MATCH, etag.clone()));
        let reply = self.send_with(&method, url, body, grant, condition).await?;
        match known {
            Some(known) if reply.status == StatusCode::NOT_MODIFIED => return Ok(known),
            _ if method == Method::GET && reply.status.is_success() => self.cache.remember(url, &reply),
            _ => {}
        }
        Ok(reply)
    }

    /// With its Markdown as HTML too. Never from the cache, since the links in that expire.
    pub async fn rendered(&self, url: &Url, grant: &Grant) -> Result<Reply> {
        let format = HeaderValue::from_static("application/vnd.github.full+json");
        self.send_with(&Method::GET, url, None, grant, Some((header::ACCEPT, format))).await
    }

    pub async fn send_with(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        grant: &Grant,
        extra: Option<(HeaderName, HeaderValue)>,
    ) -> Result<Reply> {
        let budget = Budget { installation: grant.installation, is_graphql: *url == self.endpoints.graphql };
        if let Some(wait) = self.limits.wait_for(budget) {
            return Err(Error::RateLimited { wait });
        }
        let request = format!("{method} {}", url.path());
        let span = span_of(method, url);
        let reply = (self.exchange(method, url, body, grant, extra, &request).instrument(span.clone()).await)
            .map_err(|error| anyhow!("no answer from GitHub to {request}: {}", first_line(&error)))?;

        span.record("http.response.status_code", i64::from(reply.status.as_u16()));
        if let Some(left) = reply.header("x-ratelimit-remaining").filter(|_| !budget.is_graphql) {
            *self.requests_left.lock().expect("never poisoned") = left.parse().ok();
        }
        if let Some(wait) = self.limits.note(budget, &reply) {
            return Err(Error::RateLimited { wait });
        }
        Ok(reply)
    }

    /// A renamed repo answers with a redirect to its id.
    pub fn place_by_id(&self, reply: &Reply) -> Option<(u64, Url)> {
        let location = reply.header("location").filter(|_| reply.status.is_redirection())?;
        let by_id = format!("{}/", self.url(&["repositories"], &[]));
        Some((location.strip_prefix(&by_id)?.split(['/', '?']).next()?.parse().ok()?, location.parse().ok()?))
    }

    /// The end of a file on another host, which gets no token. `None` if it is gone.
    pub async fn download_tail(&self, url: &str, bytes: usize) -> Result<Option<String>> {
        // The URL is signed, so it stays out of errors.
        let failed = |error: reqwest::Error| anyhow!("cannot download a log: {}", error.without_url());
        let mut reply = self.downloads.get(url).timeout(DOWNLOAD_TIMEOUT).send().await.map_err(failed)?;
        if reply.status().is_client_error() {
            return Ok(None);
        }
        reply.error_for_status_ref().map_err(failed)?;
        let mut tail = VecDeque::new();
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            tail.extend(&chunk[..]);
            tail.drain(..tail.len().saturating_sub(bytes));
        }
        Ok(Some(String::from_utf8_lossy(tail.make_contiguous()).into_owned()))
    }

    /// Without a token. The URL is signed, so it stays out of errors.
    pub async fn download(&self, url: &Url, max_bytes: usize) -> Result<Bytes> {
        let reply =
            self.downloads.get(url.as_str()).send().await.and_then(reqwest::Response::error_for_status);
        let body = reqwest::Body::from(reply.map_err(|error| anyhow!(error.without_url()))?);
        let whole = Limited::new(body, max_bytes).collect().await;
        Ok(whole.map_err(|_| anyhow!("it broke off, or has over {max_bytes} bytes"))?.to_bytes())
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &Url,
        body: Option<&Value>,
        grant: &Grant,
        extra: Option<(HeaderName, HeaderValue)>,
        request: &str,
    ) -> anyhow::Result<Reply> {
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", grant.token.expose_secret()))?;
        bearer.set_sensitive(true);
        let mut builder = http::Request::builder()
            .method(method)
            .uri(url.as_str())
            .header(header::AUTHORIZATION, bearer)
            .header(header::ACCEPT, "application/vnd.github+json")
            .header(header::USER_AGENT, concat!("rig/", env!("CARGO_PKG_VERSION")))
            .header("x-github-api-version", "2022-11-28");
        if let Some((headers, (name, value))) = builder.headers_mut().zip(extra) {
            headers.insert(name, value);
        }
        let (parts, body) = self.http.execute(self.http.build_request(builder, body)?).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES)
            .collect()
            .await
            .map_err(anyhow::Error::from_boxed)?
            .to_bytes();
        Ok(Reply { status: parts.status, headers: parts.headers, body, request: request.to_owned() })
    }
}

/// The poller's own requests are part of no trace, and would only bury the others.
fn span_of(method: &Method, url: &Url) -> Span {
    if Span::current().is_none() {
        return Span::none();
    }
    tracing::info_span!(
        "GitHub",
        otel.kind = "client",
        http.request.method = method.as_str(),
        url.path = url.path(),
        http.response.status_code = tracing::field::Empty,
    )
}

/// octocrab's own message goes on with a backtrace.
fn first_line(error: &anyhow::Error) -> String {
    error.root_cause().to_string().lines().next().unwrap_or_default().to_owned()
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A copy with only what is read again. A reply's own bytes keep the connection's much larger buffer alive.
    pub fn detached(&self) -> Self {
        let copy = |name| {
            Some((
                HeaderName::from_static(name),
                HeaderValue::from_bytes(self.headers.get(name)?.as_bytes()).ok()?,
            ))
        };
        let headers = ["etag", "link", "x-oauth-scopes"].into_iter().filter_map(copy).collect();
        Self {
            status: self.status,
            headers,
            body: Bytes::copy_from_slice(&self.body),
            request: self.request.clone(),
        }
    }

    pub fn ok(self) -> Result<Self> {
        match self.status {
            status if status.is_success() => Ok(self),
            status if status.is_server_error() => {
                Err(anyhow!("GitHub answered {} with {status}", self.request).into())
            }
            status => Err(Error::Refused { message: self.message(), request: self.request, status }),
        }
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let reply = self.ok()?;
        Ok(serde_json::from_slice(&reply.body)
            .with_context(|| format!("cannot read the reply to {}", reply.request))?)
    }

    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.filter_map(|error| error.as_str().or(error["message"].as_str()));
        let mut message = body["message"].as_str().into_iter().chain(details).collect::<Vec<_>>().join(": ");
        if let Some(needed) = self.header("x-accepted-github-permissions").filter(|_| self.status == 403) {
            message += &format!(" (it needs the permission {needed})");
        }
        message
    }
}
