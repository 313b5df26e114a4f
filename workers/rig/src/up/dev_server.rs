//! Temporal's dev server, on a SQLite file, for as long as rig lives.

use std::{
    fs::{self, File, TryLockError},
    net::{SocketAddr, ToSocketAddrs},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rig_config::Config;
use rig_temporal::{Target, Temporal};
use tokio::{
    net::TcpStream,
    process::{Child, ChildStdin, Command},
    time::{sleep, timeout},
};

const RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const TIMEOUT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(50);

const SETTINGS: [&str; 3] = [
    // Without this the server holds back-to-back steps to ten a second.
    "history.transferProcessorMaxPollRPS=1000",
    // Priority and age order a queue only within each of its partitions.
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
];

/// Runs the server, and ends it when standard input closes, which it does however rig ends.
const GUARD: &str = r#"
    exec 3<&0
    "$@" </dev/null &
    server=$!
    { read -r _ <&3; kill "$server"; sleep 5; kill -9 "$server"; } >/dev/null 2>&1 &
    watcher=$!
    wait "$server"
    kill "$watcher"
"#;

pub struct DevServer {
    pub ui_url: String,
    command: Command,
    log: PathBuf,
    target: Target,
    running: Option<(Child, ChildStdin)>,
}

/// Where `rig up` would start a server.
pub fn own_address(target: &Target) -> Option<SocketAddr> {
    loopback(&target.address).filter(|_| target.is_plain())
}

pub fn find_cli(config: &Config) -> Result<PathBuf> {
    which::which(&config.temporal.cli).ok().with_context(|| {
        format!(
            "the Temporal CLI (`{}`) is not installed; run `brew install temporal` or see \
             https://docs.temporal.io/cli, or set `temporal.address` to a server that runs",
            config.temporal.cli.display()
        )
    })
}

impl DevServer {
    /// Starts none if the address is remote or wants TLS, or a server answers there.
    pub async fn start_if_needed(config: &Config) -> Result<Option<Self>> {
        let (temporal, target) = (&config.temporal, crate::clients::target(config)?);
        let Some(address) = own_address(&target) else { return Ok(None) };
        let folder = config.data_dir.join("temporal");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let log = folder.join("server.log");
        let output = lock_log(&log).await?;
        if TcpStream::connect(address).await.is_ok() {
            return Ok(None);
        }
        output.set_len(0)?;

        let cli = find_cli(config)?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", GUARD, "sh"]).arg(cli).args(["server", "start-dev", "--log-level", "error"]);
        command.args(["--ip", &address.ip().to_string(), "--port", &address.port().to_string()]);
        command.args(["--ui-ip", "127.0.0.1", "--ui-port", &temporal.ui_port.to_string()]);
        command.args(["--namespace", &target.namespace, "--db-filename"]).arg(folder.join("temporal.db"));
        command.args(SETTINGS.into_iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        // It gets none of rig's secrets, and no Ctrl-C before rig has put its turns away.
        command.env_clear().env("HOME", &folder).env("PATH", "/usr/bin:/bin").process_group(0);
        command.stdin(Stdio::piped()).stderr(output.try_clone()?).stdout(output);

        let ui_url =
            format!("http://127.0.0.1:{}/namespaces/{}/workflows", temporal.ui_port, target.namespace);
        let mut server = Self { ui_url, command, log, target, running: None };
        server.start().await?.keep_finished_workflows(RETENTION).await?;
        Ok(Some(server))
    }

    /// Starts the server again whenever it ends. Returns only if that fails.
    pub async fn keep_running(&mut self) -> Result<()> {
        while let Some((child, _)) = &mut self.running {
            child.wait().await?;
            tracing::warn!("Temporal ended, and is being started again; its log is {}", self.log.display());
            self.start().await?;
        }
        Ok(())
    }

    pub async fn stop(mut self) -> Result<()> {
        if let Some((mut child, lifeline)) = self.running.take() {
            drop(lifeline);
            child.wait().await?;
        }
        Ok(())
    }

    async fn start(&mut self) -> Result<Temporal> {
        let mut child = self.command.spawn().context("cannot start Temporal")?;
        let lifeline = child.stdin.take().context("no input")?;
        let (child, _) = self.running.insert((child, lifeline));
        let answers = async {
            loop {
                match Temporal::connect(&self.target, "rig").await {
                    Ok(temporal) if temporal.check().await.is_ok() => return temporal,
                    _ => sleep(RETRY).await,
                }
            }
        };
        tokio::select! {
            Ok(temporal) = timeout(TIMEOUT, answers) => return Ok(temporal),
            _ = timeout(TIMEOUT, child.wait()) => {}
        }
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let last_words = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("no message");
        bail!(
            "Temporal did not start ({last_words}); if a port is taken, set `temporal.address` or `temporal.ui_port`. Its log is {}",
            self.log.display()
        )
    }
}

fn loopback(address: &str) -> Option<SocketAddr> {
    address.to_socket_addrs().ok()?.filter(|it| it.ip().is_loopback()).min_by_key(SocketAddr::is_ipv6)
}

/// The server inherits the lock with the file. So this waits for one that a killed rig left to end,
/// which would otherwise be taken for a server to use.
async fn lock_log(path: &Path) -> Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    let locked = async {
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => sleep(RETRY).await,
                other => return other,
            }
        }
    };
    timeout(TIMEOUT, locked)
        .await
        .with_context(|| format!("another Temporal server is writing to {}; stop it", path.display()))??;
    Ok(file)
}
