//! `sandbox = "off"`, or the sandbox's caps and what it is granted.

use std::{collections::BTreeMap, net::IpAddr, path::PathBuf};

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use rig_lifecycle::{names::RepoName, settings::settings_file};
use serde::{Deserialize, Serialize, Serializer};
use toml::Value;
use url::{Host, Url};

use crate::Config;

/// The sandbox and the agent's CLI take about ten themselves.
const MIN_PROCESSES: u32 = 16;

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Sandbox {
    pub is_off: bool,
    /// The caps for one turn. `None` is the default.
    pub memory: Option<ByteSize>,
    pub processes: Option<u32>,
    pub disk: Option<ByteSize>,
    /// The command of Podman or Docker, and what is added to its `run`.
    pub engine: Vec<String>,
    pub run_args: Vec<String>,
    pub(crate) grants: Grants,
}

/// The `[sandbox]` table. A repo's own has only the grants, since the caps are the worker's.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Section {
    hosts: Vec<String>,
    env: BTreeMap<String, String>,
    read: Vec<PathBuf>,
    simulators: bool,
    memory: Option<Value>,
    processes: Option<u32>,
    disk: Option<Value>,
    image: Option<String>,
    engine: Vec<String>,
    run_args: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub hosts: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub read: Vec<PathBuf>,
    pub simulators: bool,
    pub image: Option<String>,
}

impl TryFrom<Value> for Sandbox {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(word) if word.eq_ignore_ascii_case("off") => {
                Ok(Self { is_off: true, ..Self::default() })
            }
            Value::Table(table) => {
                let Section {
                    hosts,
                    env,
                    read,
                    simulators,
                    memory,
                    processes,
                    disk,
                    image,
                    engine,
                    run_args,
                } = settings_file::read(table).map_err(|it| it.0)?;
                if processes.is_some_and(|count| count < MIN_PROCESSES) {
                    return Err(format!("`processes` must be {MIN_PROCESSES} or more"));
                }
                let (memory, disk) = (size("memory", memory)?, size("disk", disk)?);
                Ok(Self {
                    is_off: false,
                    memory,
                    processes,
                    disk,
                    engine,
                    run_args,
                    grants: Grants { hosts, env, read, simulators, image },
                })
            }
            _ => Err(r#"expected "off", or a table with keys such as `hosts` and `memory`"#.into()),
        }
    }
}

impl Serialize for Sandbox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_off {
            return "off".serialize(serializer);
        }
        let Grants { hosts, env, read, simulators, image } = self.grants.clone();
        let (engine, run_args) = (self.engine.clone(), self.run_args.clone());
        let [memory, disk] = [self.memory, self.disk].map(|size| size.map(|it| it.to_string().into()));
        Section {
            hosts,
            env,
            read,
            simulators,
            memory,
            processes: self.processes,
            disk,
            image,
            engine,
            run_args,
        }
        .serialize(serializer)
    }
}

/// A bare number is refused: whoever writes 4 does not mean bytes.
fn size(key: &str, typed: Option<Value>) -> Result<Option<ByteSize>, String> {
    let parse = |typed: Value| typed.as_str()?.trim().parse().ok().filter(|size| *size >= ByteSize::mb(1));
    typed
        .map(|typed| parse(typed).ok_or(format!(r#"`{key}` must be a size such as "4GB" or "500MB""#)))
        .transpose()
}

impl Config {
    /// Those for every repo, and that one's own.
    pub fn grants(&self, repo: Option<&RepoName>) -> Grants {
        let mut grants = self.sandbox.grants.clone();
        if let Some(own) = repo.and_then(|name| self.repo.get(name)).map(|repo| repo.sandbox.clone()) {
            grants.hosts.extend(own.hosts);
            grants.env.extend(own.env);
            grants.read.extend(own.read);
            grants.simulators |= own.simulators;
            grants.image = own.image.or(grants.image).filter(|it| !it.is_empty());
        }
        grants
    }
}

impl Grants {
    pub(crate) fn check(&self) -> Result<()> {
        self.env.keys().try_for_each(|name| check_variable(name, "env"))?;
        self.hosts.iter().try_for_each(|host| check_host(host))
    }
}

pub(crate) fn check_variable(name: &str, key: &str) -> Result<()> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(
        is_word && name.starts_with(|c: char| !c.is_ascii_digit()),
        "`{name}` in `{key}` cannot be a variable's name"
    );
    Ok(())
}

fn check_host(typed: &str) -> Result<()> {
    let name = typed.strip_prefix("*.").unwrap_or(typed);
    let url = Url::parse(&format!("any://{name}")).ok().filter(|_| !name.contains(['/', '*', '@', '?', '#']));
    let Some((host, port)) = url.and_then(|url| Some((Host::parse(url.host_str()?).ok()?, url.port())))
    else {
        bail!("`{typed}` in `hosts` is not a host; write example.com, *.example.com or example.com:8443");
    };
    let is_closed = |ip: IpAddr| {
        ip.is_unspecified()
            || (ip.is_loopback() && (port.is_none() || ["127.0.0.1", "::1"].contains(&&*ip.to_string())))
    };
    let is_this_machine = match host {
        Host::Domain(name) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Host::Ipv4(ip) => is_closed(ip.into()),
        Host::Ipv6(ip) => is_closed(ip.to_canonical()),
    };
    ensure!(
        !is_this_machine,
        "`{typed}` in `hosts` would open this machine's own servers, Temporal too; give yours another address, and list it with its port"
    );
    Ok(())
}
