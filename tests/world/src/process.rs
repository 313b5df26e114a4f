//! Running rig and Temporal against a world, as their users would.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::World;

/// Long enough for a loaded machine. It only turns a hung test into a failed one.
pub(crate) fn patience() -> Duration {
    Duration::from_secs(std::env::var("PATIENCE_SECONDS").ok().and_then(|it| it.parse().ok()).unwrap_or(120))
}

/// A program that runs until it is stopped or dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// As last read, since the kernel forgets it when the process ends.
    cpu_seconds: f64,
    /// Whether the test has stopped it, or has seen it end.
    end_is_known: bool,
}

pub const TEMPORAL_SERVER_ENV: [(&str, &str); 1] = [("GOGC", "300")];

/// What makes the Temporal CLI a server without a UI, with the settings that `rig up` gives its own, save that rig
/// must register its search attributes here, as on an operator's server.
pub fn temporal_server_args(address: SocketAddr) -> Vec<String> {
    let (ip, port) = (address.ip(), address.port());
    let args = format!(
        "server start-dev --headless --log-level error --ip {ip} --port {port} \
         --dynamic-config-value history.transferProcessorMaxPollRPS=1000 \
         --dynamic-config-value system.enableActivityEagerExecution=true \
         --dynamic-config-value matching.numTaskqueueReadPartitions=1 \
         --dynamic-config-value matching.numTaskqueueWritePartitions=1"
    );
    args.split(' ').map(String::from).collect()
}

/// The CPU time of an entry of `/proc`, with or without its ended children's. It is 0 where there is no `/proc`.
pub fn cpu_seconds(entry: &str, with_children: bool) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{entry}/stat")).unwrap_or_default();
    let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11);
    let ticks = times.take(if with_children { 4 } else { 2 }).filter_map(|it| it.parse::<f64>().ok());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

/// Waits until `look` finds something.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let search = async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    tokio::time::timeout(patience(), search).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

impl World {
    /// `rig`, with this world's config and variables and no others.
    pub fn rig(&self, args: &[&str]) -> Command {
        self.build_of_rig(&self.description().rig, args)
    }

    /// The same, with another binary.
    pub fn build_of_rig(&self, binary: &Path, args: &[&str]) -> Command {
        let mut command = self.bare_command(binary);
        command.args(args).arg("--config").arg(&self.description().config);
        command
    }

    /// A server that forgets everything when it ends, for running rig's processes apart.
    pub fn temporal_server(&self) -> Command {
        let mut command = self.bare_command(&self.description().temporal);
        command.args(temporal_server_args(self.description().temporal_address.parse().expect("ip:port")));
        command.envs(TEMPORAL_SERVER_ENV);
        command
    }

    /// The same, keeping what it knows in a file, as the server of `rig up` does.
    pub fn lasting_temporal_server(&self) -> Command {
        let mut command = self.temporal_server();
        command
            .args(["--sqlite-pragma", "journal_mode=wal", "--db-filename"])
            .arg(self.dir().join("temporal.db"));
        command
    }

    /// Adds tables to the world's `rig.toml`, for processes that start later.
    pub fn configure(&self, settings: &str) {
        fn overlay(base: &mut toml::Table, over: toml::Table) {
            for (key, value) in over {
                match (base.get_mut(&key), value) {
                    (Some(toml::Value::Table(inner)), toml::Value::Table(over)) => overlay(inner, over),
                    (_, value) => drop(base.insert(key, value)),
                }
            }
        }
        self.change_settings(|table| overlay(table, settings.parse().expect("valid TOML")));
    }

    pub fn unset(&self, section: &str) {
        self.change_settings(|table| drop(table.remove(section)));
    }

    fn change_settings(&self, change: impl FnOnce(&mut toml::Table)) {
        let file = &self.description().config;
        let mut table = fs::read_to_string(file).expect("the world's settings").parse().expect("valid TOML");
        change(&mut table);
        fs::write(file, table.to_string()).expect("the world's folder");
    }

    /// Every file of rig's whose path has this part.
    pub fn files_under(&self, part: &str) -> Vec<PathBuf> {
        let mut folders = vec![self.dir().join("data"), self.dir().join("store")];
        let mut found = Vec::new();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push(entry.path())
                } else {
                    found.push(entry.path())
                }
            }
        }
        found.retain(|path| path.components().any(|it| it.as_os_str() == part));
        found
    }

    pub fn bare_command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.description().env).current_dir(self.dir());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Runs a command in the background. What it prints goes to a file in the world's folder.
    pub fn spawn(&self, mut command: Command) -> Process {
        let (file, log) = (tempfile::Builder::new().suffix(".log").tempfile_in(self.dir()))
            .and_then(|file| Ok(file.keep()?))
            .expect("a log file");
        let same_file: File = file.try_clone().expect("a log file");
        let child = command.stdout(file).stderr(same_file).spawn().expect("the program starts");
        Process { child, log, cpu_seconds: 0.0, end_is_known: false }
    }
}

impl Process {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn id(&self) -> u32 {
        self.child.id().expect("it runs")
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.child.id().map_or(self.cpu_seconds, |id| cpu_seconds(&id.to_string(), true))
    }

    pub fn has_ended(&mut self) -> bool {
        self.end_is_known = self.child.try_wait().is_ok_and(|status| status.is_some());
        self.end_is_known
    }

    /// What went wrong, if it has panicked, or has ended by itself while the test was not looking.
    pub fn crash(&mut self) -> Option<String> {
        let panic = self.output().lines().find(|line| line.contains("panicked at")).map(String::from);
        let exit = self.child.try_wait().ok().flatten().filter(|_| !self.end_is_known);
        panic.or(exit.map(|status| format!("it ended unexpectedly, with {status}")))
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        (self.cpu_seconds, self.end_is_known) = (self.cpu_seconds(), true);
        self.child.kill().await.expect("the process can be killed");
    }

    /// Ctrl-C.
    pub async fn interrupt(&mut self) -> ExitStatus {
        self.stop_by(Signal::INT).await
    }

    pub async fn terminate(&mut self) -> ExitStatus {
        self.stop_by(Signal::TERM).await
    }

    pub fn freeze(&self) {
        self.send(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.send(Signal::CONT);
    }

    async fn stop_by(&mut self, signal: Signal) -> ExitStatus {
        (self.cpu_seconds, self.end_is_known) = (self.cpu_seconds(), true);
        self.send(signal);
        tokio::time::timeout(patience(), self.child.wait()).await.expect("it stops").expect("it is our child")
    }

    fn send(&self, signal: Signal) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, signal).expect("the process can be signalled");
        }
    }
}
