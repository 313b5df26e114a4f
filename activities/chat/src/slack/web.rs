//! Slack's Web API. A refusal comes with the status 200.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use url::Url;

use super::{OUT_OF_SIGHT, text};
use bytes::Bytes;

/// In pages of 200 messages.
pub const ALL: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const TRIES_UNDER_A_LIMIT: usize = 3;
const LONGEST_LIMIT_SECONDS: u64 = 120;

type Args<'a> = &'a [(&'a str, &'a str)];

pub struct Web {
    api: String,
    http: reqwest::Client,
    /// Slack limits each method by itself.
    limited_until: Mutex<HashMap<&'static str, Instant>>,
}

impl Web {
    pub fn new(api: &Url) -> Result<Self> {
        let http = reqwest::Client::builder().timeout(TIMEOUT).build().context("cannot set up TLS")?;
        Ok(Self { api: api.as_str().trim_end_matches('/').to_owned(), http, limited_until: Mutex::default() })
    }

    pub async fn call(&self, token: &SecretString, method: &'static str, args: Args<'_>) -> Result<Value> {
        self.call_unless(&[], token, method, args).await?.context("Slack refused")
    }

    /// `None` if Slack refuses with one of these errors.
    pub async fn call_unless(
        &self,
        errors: &[&str],
        token: &SecretString,
        method: &'static str,
        args: Args<'_>,
    ) -> Result<Option<Value>> {
        let reply = self.request(token, method, args).await?;
        let answer: Value =
            reply.json().await.with_context(|| format!("cannot read Slack's answer to {method}"))?;
        match (answer["ok"] == true, text(&answer["error"])) {
            (true, _) => Ok(Some(answer)),
            (false, error) if errors.contains(&error) => Ok(None),
            (false, "missing_scope") => {
                bail!("Slack refused {method}: it needs the scope {}", text(&answer["needed"]))
            }
            (false, error) => bail!("Slack refused {method}: {error}"),
        }
    }

    /// In no order. `None` if the place is gone, or hidden from this token.
    pub async fn messages(
        &self,
        token: &SecretString,
        method: &'static str,
        args: Args<'_>,
        pages: usize,
    ) -> Result<Option<Vec<Value>>> {
        let (mut all, mut cursor) = (Vec::new(), String::new());
        for _ in 0..pages {
            let mut args = [args, &[("limit", "200")]].concat();
            args.extend((!cursor.is_empty()).then_some(("cursor", cursor.as_str())));
            let Some(page) = self.call_unless(OUT_OF_SIGHT, token, method, &args).await? else {
                return Ok(None);
            };
            all.extend(page["messages"].as_array().into_iter().flatten().cloned());
            cursor = text(&page["response_metadata"]["next_cursor"]).to_owned();
            if cursor.is_empty() {
                break;
            }
        }
        Ok(Some(all))
    }

    /// A file may be a link to anywhere, and the token goes to Slack alone.
    pub async fn download(&self, token: &SecretString, url: &str, max_bytes: usize) -> Result<Bytes> {
        let url = Url::parse(url)?;
        let is_slacks = url.as_str().starts_with("https://files.slack.com/")
            || url.origin() == Url::parse(&self.api)?.origin();
        ensure!(is_slacks, "Slack does not hold that file");
        crate::download(self.http.get(url).bearer_auth(token.expose_secret()), max_bytes).await
    }

    /// The address is Slack's own answer, and needs no token.
    pub async fn upload(&self, url: &str, bytes: Bytes) -> Result<()> {
        let status = self.send("the upload", || self.http.post(url).body(bytes.clone())).await?.status();
        ensure!(status.is_success(), "Slack answered the upload with {status}");
        Ok(())
    }

    pub async fn scopes(&self, token: &SecretString) -> Result<Vec<String>> {
        self.call(token, "auth.test", &[]).await?;
        let reply = self.request(token, "auth.test", &[]).await?;
        let listed =
            reply.headers().get("x-oauth-scopes").and_then(|it| it.to_str().ok()).unwrap_or_default();
        Ok(listed.split(',').map(|scope| scope.trim().to_owned()).collect())
    }

    pub async fn post_to_webhook(&self, url: &SecretString, message: &Value) -> Result<()> {
        let status =
            self.send("the webhook", || self.http.post(url.expose_secret()).json(message)).await?.status();
        ensure!(status.is_success(), "Slack answered the webhook with {status}");
        Ok(())
    }

    /// An empty message is posted nowhere, and only a webhook that exists calls it a bad request.
    pub async fn check_webhook(&self, url: &SecretString) -> Result<()> {
        let empty = || self.http.post(url.expose_secret()).json(&serde_json::json!({}));
        let status = self.send("the webhook", empty).await?.status();
        ensure!(status == StatusCode::BAD_REQUEST, "cannot use the webhook ({status}); copy its URL again");
        Ok(())
    }

    async fn request(&self, token: &SecretString, method: &'static str, args: Args<'_>) -> Result<Response> {
        let request =
            || self.http.post(format!("{}/{method}", self.api)).bearer_auth(token.expose_secret()).form(args);
        let reply = self.send(method, request).await?;
        ensure!(reply.status().is_success(), "Slack answered {method} with {}", reply.status());
        Ok(reply)
    }

    async fn send(&self, method: &'static str, request: impl Fn() -> RequestBuilder) -> Result<Response> {
        for _ in 0..TRIES_UNDER_A_LIMIT {
            let limit = self.limited_until.lock().expect("never poisoned").get(method).copied();
            if let Some(until) = limit {
                sleep_until(until).await;
            }
            // A webhook's URL is a secret.
            let reply = request()
                .send()
                .await
                .map_err(|it| anyhow!(it.without_url()).context("no answer from Slack"))?;
            if reply.status() != StatusCode::TOO_MANY_REQUESTS {
                return Ok(reply);
            }
            let seconds = reply.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
            let wait =
                Duration::from_secs(seconds.unwrap_or(LONGEST_LIMIT_SECONDS).min(LONGEST_LIMIT_SECONDS));
            self.limited_until.lock().expect("never poisoned").insert(method, Instant::now() + wait);
        }
        bail!("Slack's rate limit for {method} is used up")
    }
}
