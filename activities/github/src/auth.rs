//! Signing in, with a personal token or as a GitHub App.

use std::collections::{BTreeMap, HashMap};

use anyhow::Context;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::EncodingKey;
use rig_lifecycle::{facts::Identity, names::RepoName};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::{Result, transport::Transport};
use anyhow::anyhow;
use std::sync::Arc;

/// Enough for a slow push to finish on the token that it began with.
const RENEW_BEFORE: SignedDuration = SignedDuration::from_mins(10);

/// Answers with the token to use now. An operator may replace it while rig runs.
type CurrentToken = Arc<dyn Fn() -> SecretString + Send + Sync>;

#[derive(Clone)]
pub enum Credential {
    Token(CurrentToken),
    /// The key is in PEM form.
    App {
        id: u64,
        key: SecretString,
    },
}

pub enum Auth {
    Token {
        current: CurrentToken,
        /// The login that rig signed in as, and the last token that was seen to be its own.
        checked: Mutex<Option<(String, SecretString)>>,
    },
    App {
        id: u64,
        key: EncodingKey,
        grants: Mutex<HashMap<RepoName, Grant>>,
    },
}

/// A token, and whose requests it counts as. An installation's token is for one repo.
#[derive(Clone, Deserialize)]
pub struct Grant {
    pub token: SecretString,
    expires_at: Option<Timestamp>,
    /// `None` for a personal token, whose permissions GitHub does not tell.
    pub permissions: Option<BTreeMap<String, String>>,
    #[serde(skip)]
    pub installation: Option<u64>,
}

impl Grant {
    fn of_the_account(token: SecretString) -> Self {
        Self { token, expires_at: None, permissions: None, installation: None }
    }
}

#[derive(Deserialize)]
pub struct WithId {
    pub id: u64,
}

impl Auth {
    pub fn new(credential: Credential) -> Result<Self> {
        Ok(match credential {
            Credential::Token(current) => Self::Token { current, checked: Mutex::default() },
            Credential::App { id, key } => {
                let key = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes()).with_context(|| {
                    format!("the key of App {id} is not the .pem file that GitHub gave you")
                })?;
                Self::App { id, key, grants: Mutex::default() }
            }
        })
    }

    pub async fn identify(&self, transport: &Transport) -> Result<Identity> {
        #[derive(Deserialize)]
        struct User {
            login: String,
        }
        #[derive(Deserialize)]
        struct App {
            slug: String,
        }
        let get = async |path, grant: &Grant| {
            transport.send(Method::GET, &transport.url(&[path], &[]), None, grant).await
        };
        match self {
            Self::Token { current, checked } => {
                let token = current();
                let reply = get("user", &Grant::of_the_account(token.clone())).await?;
                let scopes =
                    reply.header("x-oauth-scopes").map(|it| it.split(',').map(|s| s.trim().into()).collect());
                let User { login } = reply.json()?;
                let mut checked = checked.lock().await;
                // rig tells its own comments from people's by its login, which must therefore stay the same.
                if let Some((before, _)) = checked.as_ref().filter(|(before, _)| *before != login) {
                    return Err(anyhow!("the new GitHub token is {login}'s, and rig signed in as {before}; restart rig to change its account").into());
                }
                *checked = Some((login.clone(), token));
                Ok(Identity { login, app_slug: None, scopes })
            }
            Self::App { id, key, .. } => {
                let App { slug } = get("app", &jwt(*id, key)?).await?.json()?;
                Ok(Identity { login: format!("{slug}[bot]"), app_slug: Some(slug), scopes: None })
            }
        }
    }

    pub async fn grant(&self, transport: &Transport, repo: &RepoName) -> Result<Grant> {
        let (id, key, grants) = match self {
            Self::Token { current, checked } => {
                let token = current();
                let is_checked = checked
                    .lock()
                    .await
                    .as_ref()
                    .is_some_and(|(_, it)| it.expose_secret() == token.expose_secret());
                if !is_checked {
                    self.identify(transport).await?;
                }
                return Ok(Grant::of_the_account(token));
            }
            Self::App { id, key, grants } => (id, key, grants),
        };
        let mut grants = grants.lock().await;
        let lasts =
            |grant: &&Grant| grant.expires_at.is_some_and(|end| end > Timestamp::now() + RENEW_BEFORE);
        if let Some(grant) = grants.get(repo).filter(lasts) {
            return Ok(grant.clone());
        }
        let jwt = jwt(*id, key)?;
        let url = transport.url(&["repos", repo.as_str(), "installation"], &[]);
        let mut reply = transport.send(Method::GET, &url, None, &jwt).await?;
        let mut only_this_repo = json!({ "repositories": [repo.owner_and_name().1] });
        if let Some((id, place)) = transport.place_by_id(&reply) {
            reply = transport.send(Method::GET, &place, None, &jwt).await?;
            only_this_repo = json!({ "repository_ids": [id] });
        }
        let WithId { id: installation } = reply.json()?;
        let url = transport.url(&["app/installations", &installation.to_string(), "access_tokens"], &[]);
        let grant: Grant = transport.send(Method::POST, &url, Some(&only_this_repo), &jwt).await?.json()?;
        let grant = Grant { installation: Some(installation), ..grant };
        grants.insert(repo.clone(), grant.clone());
        Ok(grant)
    }

    /// After a 401. Answers whether another token can be had.
    pub async fn discard(&self, repo: &RepoName) -> bool {
        match self {
            Self::Token { .. } => false,
            Self::App { grants, .. } => grants.lock().await.remove(repo).is_some(),
        }
    }
}

fn jwt(id: u64, key: &EncodingKey) -> Result<Grant> {
    let jwt = octocrab::auth::create_jwt(id.into(), key)
        .with_context(|| format!("cannot sign with the key of App {id}"))?;
    Ok(Grant::of_the_account(jwt.into()))
}
