//! Ending a process tree where no PID namespace does it: on macOS, and with the sandbox off.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};
use uuid::Uuid;

const MARK: &str = "RIG_RUN";

/// Its input is a lifeline, which closes however the worker ends.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn over(command: &mut Command) -> Result<Self> {
        let run = Uuid::new_v4().to_string();
        command.env(MARK, &run);
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", include_str!("scripts/watchdog.sh"), "sh", MARK, &run]);
        watchdog.env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(watchdog.spawn().context("cannot start the watchdog")?))
    }

    /// Returns when the tree has ended.
    pub async fn finish(mut self) -> Result<()> {
        drop(self.0.stdin.take());
        anyhow::ensure!(self.0.wait().await?.success(), "the watchdog cannot list processes with `ps`");
        Ok(())
    }
}
