//! macOS: one Seatbelt profile. A Mac has no namespaces, so the profile shuts doors on the worker's own disk and network.

use std::{collections::BTreeSet, ffi::OsString, path::Path};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::{
    Folder,
    sandbox::{Launch, Sandbox},
};

/// No other process may be made to act for the sandbox, or be looked into.
const ALONE: &str = "(deny lsopen) (deny appleevent-send) (deny job-creation) (deny mach-lookup)
(deny signal process-info*) (allow signal process-info* (target same-sandbox))";
/// What any program asks the system for: users and groups, the log, and the check of a certificate.
const BASIC_SERVICES: [&str; 7] = [
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.trustd.agent",
];
/// What `xcodebuild` and SwiftPM ask for.
const BUILD_SERVICES: [&str; 5] = [
    "com.apple.dt.",
    "com.apple.coreservices.launchservicesd",
    "com.apple.FSEvents",
    "com.apple.fonts",
    "com.apple.lsd.mapdb",
];
/// These run programs outside the sandbox, so the operator must grant them.
const SIMULATOR_SERVICES: [&str; 2] = ["com.apple.CoreSimulator.", "com.apple.iphonesimulator."];
/// Each user's temporary files and caches, which Apple's tools use whatever the environment says.
const DARWIN_SCRATCH: &str = "/private/var/folders";

pub struct Seatbelt;

impl Sandbox for Seatbelt {
    fn shell(&self, launch: &Launch) -> Result<Command> {
        let listening = if launch.proxy.is_some() { listening_ports()? } else { BTreeSet::new() };
        let (profile, parameters) = profile(launch, listening);
        let mut command = Command::new("/usr/bin/sandbox-exec");
        for parameter in parameters {
            command.arg("-D").arg(parameter);
        }
        command
            .args(["-p", &profile, "/bin/sh"])
            .env_clear()
            .current_dir(launch.mounts.source(Folder::Clone));
        Ok(command)
    }

    fn hint(&self) -> &'static str {
        "It needs git, and a worker that is not itself in a sandbox. To run the agent unconfined, write \
         `sandbox = \"off\"` in rig.toml"
    }
}

/// A later rule wins over an earlier one. Paths are parameters, never part of the profile's text.
fn profile(launch: &Launch, listening: BTreeSet<u16>) -> (String, Vec<OsString>) {
    let mut parameters = Vec::new();
    let mut subpath = |path: &Path| {
        let name = format!("P{}", parameters.len());
        // Seatbelt compares real paths, and /tmp, /var and /etc are links.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        parameters.push([OsString::from(format!("{name}=")), real.into()].into_iter().collect());
        format!(r#"(subpath (param "{name}"))"#)
    };
    let source = |folder: &Folder| launch.mounts.source(*folder);
    let writable: Vec<_> = launch.purpose.writes().iter().map(|it| subpath(&source(it))).collect();
    let private: String = launch.private.iter().map(|path| subpath(path)).collect();
    let own = [Folder::Clone, Folder::Proxy, Folder::Objects, Folder::LargeFiles].map(|it| source(&it));
    let holds_a_secret = |path: &&Path| launch.private.iter().any(|private| private.starts_with(path));
    let granted = launch.readable.iter().copied().filter(|path| !holds_a_secret(path));
    let readable: String = granted
        .chain(launch.program.and_then(Path::parent))
        .chain(own.iter().map(|it| it.as_path()))
        .map(&mut subpath)
        .collect();

    let mut services = BASIC_SERVICES.to_vec();
    if launch.purpose.builds() {
        services.extend(BUILD_SERVICES);
        services.extend(SIMULATOR_SERVICES.iter().filter(|_| launch.simulators));
    }
    let services: String = services.iter().map(|name| format!(r#"(global-name-prefix "{name}")"#)).collect();

    let mut network =
        if launch.purpose.is_server() { Vec::new() } else { vec!["(deny network*)".to_owned()] };
    let close = |port: &u16| format!(r#"(deny network-outbound (remote ip "localhost:{port}"))"#);
    if let Some(proxy) = launch.proxy {
        network.push(r#"(allow network-bind network-inbound (local ip "localhost:*"))"#.into());
        network.push(r#"(allow network-outbound (remote ip "localhost:*"))"#.into());
        network.extend(listening.iter().chain(&launch.own_ports).map(close));
        network.push(format!(r#"(allow network-outbound (remote ip "localhost:{}"))"#, proxy.port));
        // Any other socket may be the user's SSH agent.
        for folder in &writable {
            network.push(format!("(allow network-bind network-inbound (local unix-socket {folder}))"));
            network.push(format!("(allow network-outbound (remote unix-socket {folder}))"));
        }
    }

    let (writable, network) = (writable.concat(), network.join("\n"));
    let profile = format!(
        r#"(version 1) (allow default)
{ALONE}
(allow mach-lookup {services})
{network}
(deny file-write*)
(allow file-write* (subpath "{DARWIN_SCRATCH}") (regex "^/dev/(null|zero|ptmx|tty.*|fd/.*)$"))
(deny file-read-data file-write* {private})
(allow file-read-data {readable} {writable})
(allow file-write* {writable})
(deny file-write* (regex "/xcrun_db[^/]*$"))"#
    );
    (profile, parameters)
}

/// Of every user. Temporal's dev server alone opens several that no setting names.
fn listening_ports() -> Result<BTreeSet<u16>> {
    let table = std::process::Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output();
    let table = table.context("cannot run netstat, to find the ports to close")?;
    ensure!(table.status.success(), "netstat cannot list the ports to close");
    Ok(ports_in(&String::from_utf8_lossy(&table.stdout)))
}

fn ports_in(netstat: &str) -> BTreeSet<u16> {
    let port = |line: &str| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok();
    netstat.lines().filter(|line| line.contains("LISTEN")).filter_map(port).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Endpoint, Purpose, folders::Mounts};

    #[test]
    fn every_port_that_was_listening_is_closed_but_the_proxys() {
        let netstat = "Proto Recv-Q Send-Q  Local Address  Foreign Address  (state)\n\
            tcp4  0  0  127.0.0.1.7233   *.*              LISTEN\n\
            tcp46 0  0  *.50000          *.*              LISTEN\n\
            tcp4  0  0  127.0.0.1.50123  127.0.0.1.7233   ESTABLISHED";
        let mounts = Mounts { session: "/data/a \"session\"".into(), mirror: "/data/mirror".into() };
        let endpoint = Endpoint { port: 50000, ..Endpoint::default() };
        let mut launch = Launch {
            mounts: &mounts,
            purpose: Purpose::Developer,
            program: None,
            proxy: Some(&endpoint),
            readable: Vec::new(),
            private: vec![Path::new("/data")],
            own_ports: vec![8080],
            simulators: false,
        };
        let (text, _) = profile(&launch, ports_in(netstat));
        assert_eq!(
            text.lines().filter(|line| line.contains("remote ip")).collect::<Vec<_>>(),
            [
                r#"(allow network-outbound (remote ip "localhost:*"))"#,
                r#"(deny network-outbound (remote ip "localhost:7233"))"#,
                r#"(deny network-outbound (remote ip "localhost:50000"))"#,
                r#"(deny network-outbound (remote ip "localhost:8080"))"#,
                r#"(allow network-outbound (remote ip "localhost:50000"))"#,
            ]
        );
        assert!(!text.contains("/data") && !text.contains("CoreSimulator"), "{text}");

        (launch.purpose, launch.proxy) = (Purpose::Git, None);
        let (text, _) = profile(&launch, BTreeSet::new());
        assert!(text.contains("(deny network*)") && !text.contains("allow network"), "{text}");
    }
}
