//! The hosts that a writer opens for one item's downloads, with `/rig allow`.

use std::{net::Ipv4Addr, sync::LazyLock};

use regex::Regex;

/// They are part of the item's state, which must stay small.
pub const MAX_ALLOWED_HOSTS: usize = 8;
const MAX_HOST_BYTES: usize = 100;

/// Reads a host as people type it, which may be in backticks or as a whole URL. A word without a dot or a port is not
/// taken for one, so that "/rig allow retries" stays a message for the agent.
pub fn read_host(word: &str) -> Option<String> {
    static HOST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:https?://)?([a-z0-9-]+(?:\.[a-z0-9-]+)*(?::[0-9]{1,5})?)(?:/|$)")
            .expect("a valid pattern")
    });
    let host = HOST.captures(word.trim_matches(['`', ',', '<', '>', '"']))?[1].to_owned();
    (host.contains(['.', ':']) && host.len() <= MAX_HOST_BYTES).then_some(host)
}

/// The proxy has the last word, by the address that a name resolves to. This only spares a writer a false promise.
pub fn is_the_workers_own(host: &str) -> bool {
    let name = host.split(':').next().unwrap_or_default();
    let is_own = |ip: Ipv4Addr| ip == Ipv4Addr::LOCALHOST || ip.is_link_local() || ip.is_unspecified();
    name.rsplit('.').next() == Some("localhost") || name.parse().is_ok_and(is_own)
}
