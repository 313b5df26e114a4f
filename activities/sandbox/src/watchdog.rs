//! Ending a process tree when the worker dies.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};
use uuid::Uuid;

const MARK: &str = "RIG_RUN";

/// Leads the process group of a sandbox, and kills the group when its input closes, as it does however the worker
/// ends. A sandbox may follow its parent's death only once it has set itself up, and would otherwise wait for ever.
pub struct GroupLeader(Child);

impl GroupLeader {
    pub fn start() -> Result<Self> {
        Ok(Self(start(on_a_lifeline(&["read -r _; kill -9 0"]))?))
    }

    pub fn group(&self) -> Option<u32> {
        self.0.id()
    }
}

fn on_a_lifeline(script_and_arguments: &[&str]) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").args(script_and_arguments).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

fn start(mut shell: Command) -> Result<Child> {
    shell.spawn().context("cannot start the watchdog")
}

/// Ends a tree when its input closes, where the end of a process group would not.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn over(command: &mut Command) -> Result<Self> {
        let run = Uuid::new_v4().to_string();
        command.env(MARK, &run);
        Ok(Self(start(on_a_lifeline(&[include_str!("scripts/watchdog.sh"), "sh", MARK, &run]))?))
    }

    /// One that runs this command, for a tree that something else knows how to end.
    pub fn running(command: &Command) -> Result<Self> {
        let (mut shell, command) = (on_a_lifeline(&[r#"read -r _; "$@"; exit 0"#, "sh"]), command.as_std());
        shell.arg(command.get_program()).args(command.get_args());
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Ok(Self(start(shell)?))
    }

    /// Returns when the tree has ended.
    pub async fn finish(mut self) -> Result<()> {
        drop(self.0.stdin.take());
        anyhow::ensure!(self.0.wait().await?.success(), "the watchdog cannot list processes with `ps`");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn a_process_that_ignores_its_parents_death_ends_with_the_lifeline() {
        let mut leader = GroupLeader::start().unwrap();
        let mut stuck = Command::new("tail");
        let mut stuck = crate::process::spawn(stuck.args(["-f", "/dev/null"]), leader.group()).unwrap();

        drop(leader.0.stdin.take());

        assert_eq!(stuck.wait().await.unwrap().signal(), Some(9));
    }
}
