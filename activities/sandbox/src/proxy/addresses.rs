//! Which hosts and addresses are closed. Nothing here makes a connection.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr},
    sync::LazyLock,
};

use ipnet::IpNet;
use url::{Host, Url};

const THIS_MACHINE: &str = "0.0.0.0/8 127.0.0.1/32 ::/127 169.254.0.0/16 fe80::/10 224.0.0.0/3 ff00::/8 \
    100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32";
const PRIVATE: &str = "10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 \
    ::/96 64:ff9b:1::/48 2002::/16 fc00::/7 fec0::/10";

/// How far into the worker's network an address lies, or a route may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Zone {
    Public,
    /// Also the loopback addresses other than 127.0.0.1, which only a server that asks for them gets.
    Private,
    /// Where a machine keeps what trusts its callers: loopback, link-local, and the clouds' metadata services.
    Machine,
}

impl Zone {
    pub fn of(ip: IpAddr) -> Self {
        fn parse(list: &str) -> Vec<IpNet> {
            list.split(' ').map(|net| net.parse().expect("a valid network")).collect()
        }
        static ZONES: LazyLock<[(Zone, Vec<IpNet>); 2]> =
            LazyLock::new(|| [(Zone::Machine, parse(THIS_MACHINE)), (Zone::Private, parse(PRIVATE))]);
        let ip = plain(ip);
        ZONES
            .iter()
            .find(|(_, nets)| nets.iter().any(|net| net.contains(&ip)))
            .map_or(Self::Public, |it| it.0)
    }
}

/// The IPv4 address that a mapped or NAT64 address stands for.
fn plain(ip: IpAddr) -> IpAddr {
    match ip {
        IpAddr::V6(ip) if ip.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            Ipv4Addr::from_bits(ip.to_bits() as u32).into()
        }
        ip => ip.to_canonical(),
    }
}

/// A host and a port, in the one spelling that URLs have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Target {
    pub fn of(url: &Url) -> Option<Self> {
        let host = Host::parse(url.host_str()?.trim_end_matches('.')).ok()?.to_string();
        Some(Self { host, port: url.port_or_known_default()? })
    }

    /// From `host:port`.
    pub fn parse(authority: &str) -> Option<Self> {
        Self::of(&Url::parse(&format!("https://{authority}")).ok()?)
    }

    /// Without the brackets of an IPv6 address.
    pub(crate) fn name(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    /// Patterns are `example.com`, `*.example.com` and `example.com:8443`. One without a port has them all.
    pub(crate) fn matches(&self, patterns: &[String]) -> bool {
        let names = [self.host.clone(), self.to_string()];
        patterns.iter().map(|pattern| pattern.to_lowercase()).any(|pattern| {
            names
                .iter()
                .any(|name| pattern.strip_prefix('*').map_or(*name == pattern, |end| name.ends_with(end)))
        })
    }

    /// As `/rig allow` takes it.
    pub(crate) fn short(&self) -> String {
        if [80, 443].contains(&self.port) && self.host.contains('.') {
            self.host.clone()
        } else {
            self.to_string()
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// A target with its addresses. There are none if only the worker's own proxy can resolve it.
pub(crate) struct Resolved {
    pub target: Target,
    pub ips: Vec<IpAddr>,
}

impl Resolved {
    pub fn zone(&self) -> Zone {
        self.ips.iter().map(|ip| Zone::of(*ip)).max().unwrap_or(Zone::Public)
    }

    /// `is_local` tells whether an address is one of this machine's.
    pub fn is_open(&self, reach: Zone, own_servers: &[Resolved], is_local: impl Fn(IpAddr) -> bool) -> bool {
        let is_here = |it: &Resolved| it.ips.iter().any(|ip| is_local(plain(*ip)));
        let is_own = |own: &Resolved| {
            let same_name = own.target.host == self.target.host;
            // A server here may listen on every address of the machine.
            let same_server =
                own.target.port == self.target.port && (same_name || (is_here(own) && is_here(self)));
            // A tunnel can ask a shared front for any of its sites. A registry is asked by its own name, so only
            // it may share an address with rig.
            let same_host =
                same_name || own.ips.iter().any(|ip| self.ips.iter().any(|it| plain(*it) == plain(*ip)));
            same_server || (same_host && reach < Zone::Machine)
        };
        self.zone() <= reach && !(reach == Zone::Public && is_here(self)) && !own_servers.iter().any(is_own)
    }
}

#[cfg(test)]
mod tests {
    use super::{Zone::*, *};

    fn resolved(text: &str) -> Resolved {
        let mut words = text.split(' ');
        let target = Target::parse(words.next().unwrap()).unwrap();
        Resolved {
            ips: target.name().parse().into_iter().chain(words.map(|ip| ip.parse().unwrap())).collect(),
            target,
        }
    }

    #[test]
    fn each_address_is_open_from_one_reach_on_and_rigs_own_servers_from_none() {
        let own = ["localhost:7233 127.0.0.1", "0.0.0.0:8080", "rig.example.com:443 10.0.0.9"].map(resolved);
        let is_local =
            |ip: IpAddr| ip.is_loopback() || ip.is_unspecified() || ip.to_string() == "203.0.113.5";
        for (target, least_reach) in [
            ("example.com:443 203.0.113.80", Some(Public)),
            ("[2001:db8::1]:443", Some(Public)),
            ("[64:ff9b::cb00:7150]:443", Some(Public)),
            ("only-the-proxy-knows.example.com:443", Some(Public)),
            ("10.1.2.3:443", Some(Private)),
            ("172.31.0.1:443", Some(Private)),
            ("192.168.1.1:80", Some(Private)),
            ("100.64.0.1:443", Some(Private)),
            ("[fd12::1]:443", Some(Private)),
            ("127.0.0.2:5432", Some(Private)),
            ("203.0.113.5:22", Some(Private)),
            ("half-inside.example.com:443 203.0.113.80 10.1.2.3", Some(Private)),
            ("127.0.0.1:4873", Some(Machine)),
            ("2130706433:4873", Some(Machine)),
            ("0x7f.1:4873", Some(Machine)),
            ("0.0.0.0:4873", Some(Machine)),
            ("[::1]:4873", Some(Machine)),
            ("[::ffff:127.0.0.1]:4873", Some(Machine)),
            ("rebound.example.com:443 127.0.0.1", Some(Machine)),
            ("169.254.169.254:80", Some(Machine)),
            ("[64:ff9b::a9fe:a9fe]:80", Some(Machine)),
            ("[fd00:ec2::254]:80", Some(Machine)),
            ("[fe80::1]:80", Some(Machine)),
            ("behind-the-same-front.example.com:443 10.0.0.9", Some(Machine)),
            ("127.0.0.1:7233", None),
            ("[::1]:7233", None),
            ("127.0.0.2:8080", None),
            ("203.0.113.5:8080", None),
            ("RIG.example.com.:443", None),
        ] {
            let is_open = |reach: &Zone| resolved(target).is_open(*reach, &own, is_local);
            assert_eq!([Public, Private, Machine].into_iter().find(is_open), least_reach, "{target}");
        }
    }

    #[test]
    fn a_pattern_matches_its_host_and_no_lookalike() {
        let patterns = ["Docs.test", "*.example.com", "wiki.test:8443"].map(String::from);
        for (url, expected) in [
            ("https://docs.test/a", true),
            ("http://a.b.example.com", true),
            ("https://wiki.test:8443/", true),
            ("https://docs.test@evil.test", false),
            ("https://docs.test.evil.test", false),
            ("https://badexample.com", false),
            ("https://wiki.test", false),
        ] {
            assert_eq!(Target::of(&url.parse().unwrap()).unwrap().matches(&patterns), expected, "{url}");
        }
    }
}
