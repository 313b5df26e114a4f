//! Running rig and Temporal against a world, as their users would.

use std::{
    fs::{self, File},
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
        let mut command = self.bare_command(&self.description().rig);
        command.args(args).arg("--config").arg(&self.description().config);
        command
    }

    /// The Temporal CLI, pointed at this world's address.
    pub fn temporal(&self, args: &[&str]) -> Command {
        let mut command = self.bare_command(&self.description().temporal);
        command.args(args).args(["--address", &self.description().temporal_address]);
        command
    }

    /// A server that forgets everything when it ends, for running rig's processes apart.
    pub fn temporal_server(&self) -> Command {
        let (ip, port) = self.description().temporal_address.split_once(':').expect("host:port");
        let mut command = self.bare_command(&self.description().temporal);
        command.args([
            "server",
            "start-dev",
            "--headless",
            "--log-level",
            "error",
            "--ip",
            ip,
            "--port",
            port,
        ]);
        for setting in [
            "history.transferProcessorMaxPollRPS=1000",
            "matching.numTaskqueueReadPartitions=1",
            "matching.numTaskqueueWritePartitions=1",
        ] {
            command.args(["--dynamic-config-value", setting]);
        }
        command
    }

    /// The same, keeping what it knows in a file, as the server of `rig up` does.
    pub fn lasting_temporal_server(&self) -> Command {
        let mut command = self.temporal_server();
        command.arg("--db-filename").arg(self.dir().join("temporal.db"));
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
                match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    true => folders.push(entry.path()),
                    false => found.push(entry.path()),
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
        Process { child: command.stdout(file).stderr(same_file).spawn().expect("the program starts"), log }
    }
}

impl Process {
    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn id(&self) -> u32 {
        self.child.id().expect("it runs")
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().is_ok_and(|status| status.is_some())
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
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
        self.send(signal);
        tokio::time::timeout(patience(), self.child.wait()).await.expect("it stops").expect("it is our child")
    }

    fn send(&self, signal: Signal) {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            kill_process(pid, signal).expect("the process can be signalled");
        }
    }
}
