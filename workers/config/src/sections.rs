//! The tables of `rig.toml`, with their defaults.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::{NonZeroU16, NonZeroUsize},
    path::PathBuf,
};

use anyhow::{Result, ensure};

use serde::{Deserialize, Serialize};
use toml::Table;
use url::{Host, Url};

use crate::Grants;

pub(crate) fn url(text: &str) -> Url {
    text.parse().expect("a valid URL")
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitHub {
    pub api_url: Url,
    graphql_url: Option<Url>,
    git_url: Option<Url>,
    pub token_file: Option<PathBuf>,
    pub webhook_secret_file: Option<PathBuf>,
    pub apps: Apps,
}

impl Default for GitHub {
    fn default() -> Self {
        let api_url = url("https://api.github.com");
        Self {
            api_url,
            graphql_url: None,
            git_url: None,
            token_file: None,
            webhook_secret_file: None,
            apps: Apps::default(),
        }
    }
}

impl GitHub {
    pub fn graphql_url(&self) -> Url {
        let api = self.api_url.as_str().trim_end_matches('/');
        self.graphql_url
            .clone()
            .unwrap_or_else(|| url(&format!("{}/graphql", api.strip_suffix("/v3").unwrap_or(api))))
    }

    /// Enterprise Server has its API under `/api/v3`; the clouds have it on the host `api.`.
    pub fn git_url(&self) -> Url {
        let api = self.api_url.as_str().trim_end_matches('/');
        let web = api.strip_suffix("/api/v3").map_or_else(|| api.replacen("://api.", "://", 1), String::from);
        self.git_url.clone().unwrap_or_else(|| url(&web))
    }
}

/// A role without an App of its own uses the dev App. With none at all, rig uses a personal token.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Apps {
    pub dev: Option<App>,
    pub macos: Option<App>,
    pub review: Option<App>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    pub id: u64,
    pub key_file: PathBuf,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Temporal {
    /// Without these, Temporal's own variables and profile decide.
    pub address: Option<String>,
    pub namespace: Option<String>,
    /// These two are for the server that `rig up` starts.
    pub ui_port: u16,
    pub cli: PathBuf,
}

impl Default for Temporal {
    fn default() -> Self {
        Self { address: None, namespace: None, ui_port: 8233, cli: "temporal".into() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub listen: SocketAddr,
    pub alert_token_file: Option<PathBuf>,
}

impl Default for Http {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 7280).into(), alert_token_file: None }
    }
}

/// Without a `url`, it is served only on loopback, to whoever has a sign-in link.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dashboard {
    /// Where people reach it.
    pub url: Option<Url>,
    pub client_id: Option<String>,
    pub client_secret_file: Option<PathBuf>,
    pub admins: Vec<String>,
    pub temporal_url: Option<Url>,
}

impl Dashboard {
    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.url.is_some() == self.client_id.is_some(),
            "`dashboard.url` and `dashboard.client_id` go together, since people sign in there with GitHub"
        );
        ensure!(
            self.url.as_ref().is_none_or(|url| is_safe_for_secrets(url) && url.path() == "/"),
            "`dashboard.url` must begin with https://, and have no path"
        );
        Ok(())
    }
}

fn is_safe_for_secrets(url: &Url) -> bool {
    url.scheme() == "https"
        || match url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            Some(Host::Domain(name)) => name == "localhost",
            None => false,
        }
}

/// The conductor's gRPC service.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    pub listen: SocketAddr,
    url: Option<Url>,
    pub token_file: Option<PathBuf>,
    pub tls_cert_file: Option<PathBuf>,
    pub tls_key_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

impl Default for Api {
    fn default() -> Self {
        let (url, token_file, tls_cert_file, tls_key_file, ca_file) = Default::default();
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7281).into(),
            url,
            token_file,
            tls_cert_file,
            tls_key_file,
            ca_file,
        }
    }
}

impl Api {
    pub fn url(&self) -> Url {
        let scheme = if self.tls_cert_file.is_some() { "https" } else { "http" };
        let host = if self.listen.ip().is_unspecified() {
            format!("localhost:{}", self.listen.port())
        } else {
            self.listen.to_string()
        };
        self.url.clone().unwrap_or_else(|| url(&format!("{scheme}://{host}")))
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.tls_cert_file.is_some() == self.tls_key_file.is_some(),
            "`api.tls_cert_file` and `api.tls_key_file` go together"
        );
        ensure!(
            self.listen.ip().is_loopback() || self.tls_cert_file.is_some(),
            "`api.listen` is not on loopback, so it needs TLS; set `api.tls_cert_file` and `api.tls_key_file`"
        );
        ensure!(
            is_safe_for_secrets(&self.url()),
            "`api.url` is not on loopback, so it must begin with https://"
        );
        Ok(())
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commits {
    pub signing_key_file: Option<PathBuf>,
    pub name: Option<String>,
    pub email: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    pub format: LogFormat,
    /// Takes a file for each day, in place of standard output and error.
    pub folder: Option<PathBuf>,
    pub keep_days: Option<NonZeroU16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// When a job recurs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recurrence {
    /// Without this, it runs only on request.
    pub every: Option<Every>,
    /// In UTC.
    pub hour: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Every {
    Day,
    Week,
}

impl Every {
    pub fn days(self) -> u16 {
        if self == Self::Day { 1 } else { 7 }
    }
}

impl Recurrence {
    /// The days between its runs, and their hour.
    pub fn days_and_hour(self) -> (Option<u16>, u8) {
        (self.every.map(Every::days), self.hour)
    }
}

impl Default for Recurrence {
    fn default() -> Self {
        Self { every: None, hour: 6 }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    pub path: Option<PathBuf>,
    pub url: Option<Url>,
    pub endpoint: Option<Url>,
    pub region: Option<String>,
    pub keep_days: Option<NonZeroU16>,
    pub ca_file: Option<PathBuf>,
}

impl Store {
    pub(crate) fn check(&self) -> Result<()> {
        let is_bucket = |url: &Url| url.scheme() == "s3" && url.has_host();
        ensure!(
            self.url.as_ref().is_none_or(is_bucket),
            "`store.url` must be like s3://bucket; the server goes in `store.endpoint`"
        );
        ensure!(
            self.url.is_none() || self.path.is_none(),
            "the store has both a `path` and a `url`; keep one"
        );
        ensure!(
            self.url.is_some() || self.endpoint.is_none(),
            "`store.endpoint` needs a `store.url`, such as s3://bucket"
        );
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    /// How many turns one worker runs at a time.
    pub slots: NonZeroUsize,
    /// For health checks.
    pub listen: Option<SocketAddr>,
}

impl Default for Worker {
    fn default() -> Self {
        Self { slots: NonZeroUsize::new(2).expect("not zero"), listen: None }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repo {
    pub policy: Table,
    /// PromQL, by a name of the operator's choosing.
    pub queries: BTreeMap<String, String>,
    pub(crate) sandbox: Grants,
}
