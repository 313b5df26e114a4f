//! Temporal's dev server, on a SQLite file, for as long as rig lives.

use std::{
    fs::{self, File, TryLockError},
    net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rig_config::Config;
use rig_temporal::{Job, Target, Temporal};
use tokio::{
    net::TcpStream,
    process::{Child, ChildStdin, Command},
    time::{sleep, timeout},
};

use super::database::Database;
use crate::{pinned::Pinned, telemetry::announce};

pub const CLI: Pinned = Pinned {
    title: "Temporal's CLI",
    program: "temporal",
    version: "1.7.0",
    url: "https://github.com/temporalio/cli/releases/download/vVERSION/temporal_cli_VERSION_PLATFORM.tar.gz",
    builds: [
        ("linux_amd64", "8b5de72e622f4ae062d0d5d948ca398de6212d63b2f25766a1cb810a3dc2d0ed"),
        ("linux_arm64", "f78d8cf0353b4e04c9024f11e66eaba372f07efe9956de0f41cf03bd31c302f3"),
        ("darwin_amd64", "a289156e464bdbb667a125b5e94abeab98a74814771ea4828731970cab4e907c"),
        ("darwin_arm64", "88a59ea7b1a51309a873e2a914360865123d5b36528d55f8d7c34c6d79007fda"),
    ],
};

const LOG: &str = "server.log";
const ENDED_ITEMS_TRIED: usize = 20;
const RETENTION: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const TIMEOUT: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(50);

const SETTINGS: [&str; 5] = [
    // Without this the server holds back-to-back steps to ten a second.
    "history.transferProcessorMaxPollRPS=1000",
    // A worker is then handed its own workflow's activities at once, without the queue.
    "system.enableActivityEagerExecution=true",
    // Otherwise the dev server reads its search attributes from the database at each use. rig's are there from the start.
    "system.forceSearchAttributesCacheRefreshOnRead=false",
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
    which::which(CLI.locate(config, &config.temporal.cli)).ok().with_context(|| {
        format!(
            "the Temporal CLI (`{}`) is not installed; let `rig up --fetch` get it, run `brew install temporal`, \
             or set `temporal.address` to a server that runs",
            config.temporal.cli.display()
        )
    })
}

impl DevServer {
    /// Starts none if the address is remote or wants TLS, or a server answers there.
    pub async fn start_if_needed(config: &Config, may_fetch: bool) -> Result<Option<Self>> {
        let (database, target) = (Database::of(config), crate::clients::target(config)?);
        let Some(address) = own_address(&target) else { return Ok(None) };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&database.folder)?;
        let output = lock_log(&database.folder.join(LOG)).await?;
        if TcpStream::connect(address).await.is_ok() {
            return Ok(None);
        }
        output.set_len(0)?;

        CLI.offer(config, &config.temporal.cli, may_fetch).await?;
        let cli = find_cli(config)?;
        let printed =
            Command::new(&cli).arg("--version").env_clear().env("HOME", &database.folder).output().await;
        let version = String::from_utf8_lossy(&printed.context("cannot run the Temporal CLI")?.stdout)
            .trim()
            .to_owned();
        if database.file().exists() && database.version().as_ref() != Some(&version) {
            announce(format_args!("Trying {version} on a copy of the database."));
            Self::try_on_a_copy(&cli, &database, &target).await.with_context(|| {
                let known = database.version().unwrap_or("the version that made it".into());
                format!(
                    "{version} cannot use {}, which is untouched; point `temporal.cli` at {known}",
                    database.file().display()
                )
            })?;
        }
        database.set_version(&version)?;
        let mut server = Self::new(&cli, &database, address, Some(config.temporal.ui_port), target, output)?;
        server.start().await?.keep_finished_workflows(RETENTION).await?;
        Ok(Some(server))
    }

    fn new(
        cli: &Path,
        database: &Database,
        address: SocketAddr,
        ui_port: Option<u16>,
        target: Target,
        output: File,
    ) -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", GUARD, "sh"]).arg(cli).args(["server", "start-dev", "--log-level", "error"]);
        command.args(["--ip", &address.ip().to_string(), "--port", &address.port().to_string()]);
        match ui_port {
            Some(port) => command.args(["--ui-ip", "127.0.0.1", "--ui-port", &port.to_string()]),
            None => command.arg("--headless"),
        };
        command.args(["--namespace", &target.namespace, "--db-filename"]).arg(database.file());
        // A commit then syncs the disk once in place of several times, and is as durable.
        command.args(["--sqlite-pragma", "journal_mode=wal"]);
        command.args(SETTINGS.into_iter().flat_map(|setting| ["--dynamic-config-value", setting]));
        for (name, kind) in rig_temporal::search_attributes() {
            command.args(["--search-attribute", &format!("{name}={kind}")]);
        }
        // It gets none of rig's secrets, and no Ctrl-C before rig has put its turns away.
        command.env_clear().env("HOME", &database.folder).env("PATH", "/usr/bin:/bin").process_group(0);
        // With Go's default, collecting garbage is a large part of the server's work.
        command.env("GOGC", "300");
        command.stdin(Stdio::piped()).stderr(output.try_clone()?).stdout(output);

        let ui_url =
            ui_port.map(|port| format!("http://127.0.0.1:{port}/namespaces/{}/workflows", target.namespace));
        Ok(Self {
            ui_url: ui_url.unwrap_or_default(),
            command,
            log: database.folder.join(LOG),
            target,
            running: None,
        })
    }

    /// Has the CLI read the items in a copy, and write to it. The server has a port of its own, so no worker finds it.
    async fn try_on_a_copy(cli: &Path, database: &Database, own: &Target) -> Result<()> {
        let copy = Database { folder: database.folder.join("trial") };
        fs::remove_dir_all(&copy.folder).ok();
        fs::create_dir(&copy.folder)?;
        database.copy_to(&copy.file())?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let target = Target::plain(&address.to_string(), &own.namespace);
        let mut server = Self::new(cli, &copy, address, None, target, File::create(copy.folder.join(LOG))?)?;
        let temporal = server.start().await?;
        temporal.register_search_attributes().await?;
        for item in temporal.issues(ENDED_ITEMS_TRIED).await? {
            temporal.last_status(&item.id).await?;
        }
        temporal.start(&Job { workflow_type: "Trial", id: "trial".into(), input: () }).await?;
        server.stop().await?;
        Ok(fs::remove_dir_all(&copy.folder)?)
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
