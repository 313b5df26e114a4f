//! Signing in: by a link on loopback, or with GitHub. Either gives only an identity.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;
use uuid::Uuid;

use crate::{Problem, Site, seal::Purpose};

const TIMEOUT: Duration = Duration::from_secs(15);

pub enum SignIn {
    ByLink,
    GitHub(Box<GitHubSignIn>),
}

pub struct GitHubSignIn {
    pub own_url: Url,
    pub client_id: String,
    pub client_secret: SecretString,
    pub web_url: Url,
    pub api_url: Url,
}

#[derive(Deserialize)]
pub(crate) struct Brought {
    token: Option<String>,
    code: Option<String>,
    state: Option<String>,
}

impl SignIn {
    pub(crate) fn is_secure(&self) -> bool {
        matches!(self, Self::GitHub(it) if it.own_url.scheme() == "https")
    }

    fn session(&self) -> Purpose {
        if let Self::ByLink = self { Purpose::OperatorsSession } else { Purpose::PersonsSession }
    }
}

impl Site {
    /// The login, which is empty for the operator, and the session's id. `None` if nobody is signed in.
    pub(crate) fn signed_in(&self, headers: &HeaderMap) -> Option<(String, String)> {
        let (purpose, id) = (self.sign_in.session(), |token: &str| hex::encode(Sha256::digest(token)));
        cookies(headers, &self.cookie_name(purpose))
            .into_iter()
            .find_map(|token| Some((self.seal.open(purpose, &token)?, id(&token))))
    }

    pub(crate) fn not_signed_in(&self, why: &str) -> Problem {
        match self.sign_in {
            SignIn::ByLink => Problem::new(
                StatusCode::UNAUTHORIZED,
                format!("{why} Open the link that `rig up` printed, or run `rig dashboard` for a new one."),
            ),
            SignIn::GitHub(_) => {
                Problem::new(StatusCode::UNAUTHORIZED, why).with_way_out("Sign in with GitHub", "/sign-in")
            }
        }
    }

    fn kept(&self, purpose: Purpose, headers: &HeaderMap) -> Option<String> {
        cookies(headers, &self.cookie_name(purpose)).iter().find_map(|token| self.seal.open(purpose, token))
    }

    /// With that prefix, no other host of the domain can set it.
    fn cookie_name(&self, purpose: Purpose) -> String {
        format!("{}rig-{purpose:?}", if self.sign_in.is_secure() { "__Host-" } else { "" })
    }

    /// `None` has the browser forget it.
    fn keep(&self, purpose: Purpose, content: Option<&str>) -> (header::HeaderName, String) {
        let token = content.map(|content| self.seal.close(purpose, content, Timestamp::now()));
        let seconds = token.as_ref().map_or(0, |_| purpose.lifetime().as_secs());
        let cookie =
            Cookie::build((self.cookie_name(purpose), token.unwrap_or_default())).path("/").http_only(true);
        let cookie = cookie
            .same_site(SameSite::Lax)
            .secure(self.sign_in.is_secure())
            .max_age(cookie::time::Duration::seconds(seconds));
        (header::SET_COOKIE, cookie.to_string())
    }
}

pub(crate) async fn begin(
    State(site): State<Arc<Site>>,
    Query(brought): Query<Brought>,
) -> Result<Response, Problem> {
    let SignIn::GitHub(github) = &site.sign_in else {
        site.seal
            .open(Purpose::Link, &brought.token.unwrap_or_default())
            .ok_or_else(|| site.not_signed_in("That link has expired, or is not whole."))?;
        return Ok(([site.keep(Purpose::OperatorsSession, Some(""))], Redirect::to("/")).into_response());
    };
    let verifier = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    Ok(([site.keep(Purpose::Handshake, Some(&verifier))], Redirect::to(&github.consent_page(&verifier)))
        .into_response())
}

pub(crate) async fn finish(
    State(site): State<Arc<Site>>,
    Query(brought): Query<Brought>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let verifier = site.kept(Purpose::Handshake, &headers).filter(|it| brought.state == Some(challenge(it)));
    let (SignIn::GitHub(github), Some(verifier), Some(code)) = (&site.sign_in, verifier, brought.code) else {
        return Err(
            site.not_signed_in("That sign-in was declined, took too long, or began in another browser.")
        );
    };
    let login = github
        .identify(&code, &verifier)
        .await
        .map_err(|why| site.not_signed_in(&format!("The sign-in failed: {why}.")))?;
    let cookies = AppendHeaders([
        site.keep(Purpose::Handshake, None),
        site.keep(Purpose::PersonsSession, Some(&login)),
    ]);
    Ok((cookies, Redirect::to("/")).into_response())
}

/// A copy of the cookie must stop working too, so the conductor remembers that the session has ended.
pub(crate) async fn end(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Response, Problem> {
    if let Some((_, session)) = site.signed_in(&headers) {
        site.conductor.end_session(tonic::Request::new(rig_proto::EndSessionRequest { session })).await?;
    }
    Ok(([site.keep(site.sign_in.session(), None)], Redirect::to("/")).into_response())
}

pub(crate) fn cookies(headers: &HeaderMap, name: &str) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .filter(|it| it.name() == name)
        .map(|it| it.value().to_owned())
        .collect()
}

/// PKCE's. It also serves as the state, since only this browser has what it is made from.
fn challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

impl GitHubSignIn {
    fn way_back(&self) -> String {
        format!("{}sign-in/github", self.own_url)
    }

    fn page(&self, name: &str) -> String {
        format!("{}/login/oauth/{name}", self.web_url.as_str().trim_end_matches('/'))
    }

    /// It asks for no scope.
    fn consent_page(&self, verifier: &str) -> String {
        let challenge = challenge(verifier);
        let query = serde_urlencoded::to_string([
            ("client_id", &*self.client_id),
            ("redirect_uri", &self.way_back()),
            ("state", &challenge),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]);
        format!("{}?{}", self.page("authorize"), query.expect("pairs of text"))
    }

    /// The person's token serves for this one question, and is then dropped.
    async fn identify(&self, code: &str, verifier: &str) -> Result<String> {
        let http = reqwest::Client::builder().user_agent("rig").timeout(TIMEOUT).build()?;
        let form = [
            ("client_id", &*self.client_id),
            ("client_secret", self.client_secret.expose_secret()),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &self.way_back()),
        ];
        let request =
            http.post(self.page("access_token")).header(header::ACCEPT, "application/json").form(&form);
        let grant: Value = request.send().await?.json().await?;
        let token =
            grant["access_token"].as_str().with_context(|| format!("GitHub answered {}", grant["error"]))?;
        let request =
            http.get(format!("{}/user", self.api_url.as_str().trim_end_matches('/'))).bearer_auth(token);
        let user: Value = request.send().await?.error_for_status()?.json().await?;
        user["login"]
            .as_str()
            .filter(|login| !login.is_empty())
            .map(String::from)
            .context("GitHub named nobody")
    }
}
