//! Which Temporal to talk to, and how to sign in there.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Result, anyhow};
use temporalio_client::{ConnectionOptions, GrpcCompression};
use temporalio_common::envconfig::{ClientConfigProfile, load_client_config_profile};

const DEFAULT_ADDRESS: &str = "127.0.0.1:7233";

#[derive(Clone)]
pub struct Target {
    pub address: String,
    pub namespace: String,
    profile: ClientConfigProfile,
}

impl Target {
    /// Without TLS or a key.
    pub fn plain(address: &str, namespace: &str) -> Self {
        Self {
            address: address.to_owned(),
            namespace: namespace.to_owned(),
            profile: ClientConfigProfile::default(),
        }
    }

    /// What is given here, over Temporal's standard variables and profile.
    pub fn load(address: Option<&str>, namespace: Option<&str>) -> Result<Self> {
        let profile = load_client_config_profile(Default::default(), None)
            .map_err(|why| anyhow!("cannot read Temporal's profile or its TEMPORAL_ variables: {why}"))?;
        // A profile for another server must not send its key to this one.
        let is_for_another = address.zip(profile.address.as_deref()).is_some_and(|(ours, its)| ours != its);
        let profile = if is_for_another { ClientConfigProfile::default() } else { profile };
        let address = address.or(profile.address.as_deref()).unwrap_or(DEFAULT_ADDRESS).to_owned();
        let namespace = namespace.or(profile.namespace.as_deref()).unwrap_or("default").to_owned();
        Ok(Self { address, namespace, profile })
    }

    pub fn is_plain(&self) -> bool {
        self.profile.api_key.is_none()
            && self.profile.tls.as_ref().is_none_or(|tls| tls.disabled == Some(true))
    }

    /// `host:port`, without a scheme.
    pub fn authority(&self) -> &str {
        self.address.rsplit("://").next().unwrap_or_default()
    }

    pub(crate) fn options(&self, identity: &str) -> Result<ConnectionOptions> {
        let mut profile = self.profile.clone();
        profile.address = Some(self.address.clone());
        let mut options = ConnectionOptions::try_from(profile)
            .map_err(|why| anyhow!("cannot use the settings for Temporal at `{}`: {why}", self.address))?;
        (options.identity, options.connect_timeout) = (identity.to_owned(), Some(Duration::from_secs(5)));
        if self.authority().parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback()) {
            options.grpc_compression = GrpcCompression::None;
        }
        Ok(options)
    }
}
