//! Where the proxy listens, and what tells the sandbox's tools to use it.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io,
    net::Ipv4Addr,
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::PathBuf,
};

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio_util::either::Either;
use uuid::Uuid;

use super::{authority::JAVA_STORE_PASSWORD, network::CERTIFICATE_VARIABLES};
use crate::{
    Folder, Workspace,
    folders::{self, open_folder, write_readable},
    registries::Registries,
};

/// On the sandbox's own loopback, above the ports that Linux hands out and that projects tend to use.
const PORT_INSIDE: u16 = 61128;
const SOCKET: &str = "socket";
pub(crate) const USER: &str = "rig";

/// The proxy, as the processes of a sandbox see it.
#[derive(Default)]
pub struct Endpoint {
    pub(crate) port: u16,
    /// Stands in for the model's key. Where the proxy listens on the worker's loopback, it is also the turn's identity.
    pub token: String,
    pub(crate) needs_token: bool,
    /// For `launch.sh`.
    pub(crate) bridges: Vec<String>,
    pub(crate) variables: BTreeMap<String, String>,
    /// Folders that the package managers' settings name.
    pub(crate) readable: Vec<PathBuf>,
}

pub(super) enum Listener {
    Socket(UnixListener),
    Loopback(TcpListener),
}

impl Listener {
    pub async fn accept(&self) -> io::Result<Either<UnixStream, TcpStream>> {
        match self {
            Self::Socket(listener) => Ok(Either::Left(listener.accept().await?.0)),
            Self::Loopback(listener) => {
                let (stream, _) = listener.accept().await?;
                stream.set_nodelay(true).map(|()| Either::Right(stream))
            }
        }
    }
}

impl Endpoint {
    pub fn model_url(&self) -> String {
        format!("http://127.0.0.1:{}/model", self.port)
    }

    pub fn server_url(&self, name: &str) -> String {
        format!("http://127.0.0.1:{}/mcp/{name}", self.port)
    }

    pub(super) async fn bind(workspace: &Workspace) -> Result<(Self, Listener)> {
        let (folder, token) =
            (workspace.mounts.source(Folder::Proxy), format!("rig-{}", Uuid::new_v4().simple()));
        folders::remove(&folder).await?;
        open_folder(&folder)?;
        if !workspace.host.sandbox.has_namespaces() {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let port = listener.local_addr()?.port();
            return Ok((
                Self { port, token, needs_token: true, ..Self::default() },
                Listener::Loopback(listener),
            ));
        }
        // A socket's path may have only 107 bytes, and a data folder's can be longer.
        let handle = File::open(&folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", handle.as_raw_fd()))?;
        fs::set_permissions(folder.join(SOCKET), Permissions::from_mode(0o666))?;
        let socket = workspace.path(Folder::Proxy).join(SOCKET);
        let bridges = vec![format!("127.0.0.1={PORT_INSIDE}=UNIX-CONNECT:{}", socket.display())];
        Ok((Self { port: PORT_INSIDE, token, bridges, ..Self::default() }, Listener::Socket(listener)))
    }

    /// Gives the tools the proxy, its certificate, and the worker's registries without their credentials.
    pub(super) fn configure_tools(&mut self, workspace: &Workspace, registries: &Registries) -> Result<()> {
        let (folder, inside) = (workspace.mounts.source(Folder::Proxy), workspace.path(Folder::Proxy));
        let (authority, port) = (workspace.host.network.authority(), self.port);
        let password = self.needs_token.then_some(self.token.as_str());
        write_readable(&folder.join("ca.pem"), &authority.bundle)?;
        write_readable(&folder.join("ca.jks"), &authority.java_store)?;
        for (path, text) in registries.files(port, password) {
            write_readable(&folder.join("home").join(path), text)?;
        }

        let mut variables = registries.variables.clone();
        let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());
        let login = password.map(|password| format!("{USER}:{password}@")).unwrap_or_default();
        let url = format!("http://{login}127.0.0.1:{port}");
        for name in
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]
        {
            set(name, &url);
        }
        for name in ["NO_PROXY", "no_proxy"] {
            set(name, "localhost,127.0.0.1,0.0.0.0,::1");
        }
        set("NODE_USE_ENV_PROXY", "1");
        // The last wins over a `cafile` in the npmrc that lies beside the installed npm.
        for name in CERTIFICATE_VARIABLES.into_iter().chain(["npm_config_cafile"]) {
            set(name, &inside.join("ca.pem").to_string_lossy());
        }
        let mut java = vec![
            format!("user.home={}", workspace.path(Folder::Home).display()),
            format!("javax.net.ssl.trustStore={}", inside.join("ca.jks").display()),
            format!("javax.net.ssl.trustStorePassword={JAVA_STORE_PASSWORD}"),
        ];
        for scheme in ["http", "https"] {
            java.extend([format!("{scheme}.proxyHost=127.0.0.1"), format!("{scheme}.proxyPort={port}")]);
            if let Some(password) = password {
                java.extend([
                    format!("{scheme}.proxyUser={USER}"),
                    format!("{scheme}.proxyPassword={password}"),
                ]);
            }
        }
        set("JAVA_TOOL_OPTIONS", &java.iter().map(|it| format!("'-D{it}'")).collect::<Vec<_>>().join(" "));
        (self.variables, self.readable) = (variables, registries.readable.clone());

        // Tools ask no proxy for loopback, so a registry on the worker's gets the same port on the sandbox's.
        let mut ports = BTreeMap::new();
        for target in registries.targets().filter(|it| !self.needs_token && it.port >= 1024) {
            let ip = if target.host == "localhost" { Ok(Ipv4Addr::LOCALHOST) } else { target.host.parse() };
            ports.extend(ip.ok().filter(Ipv4Addr::is_loopback).map(|ip| ((ip, target.port), target)));
        }
        let bridge = |((ip, at), target)| format!("{ip}={at}=PROXY:127.0.0.1:{target},proxyport={port}");
        self.bridges.extend(ports.into_iter().map(bridge));
        Ok(())
    }
}
