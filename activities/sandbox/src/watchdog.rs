//! Ending a process tree when the worker dies.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};
use uuid::Uuid;

const MARK: &str = "RIG_RUN";

/// Leads the process group of a sandbox, and kills the group when its input closes, as it does however the worker
/// ends. A sandbox may follow its parent's death only once it has set itself up, and would otherwise wait for ever.
pub struct GroupLeader {
    shell: Child,
    run: String,
}

impl GroupLeader {
    pub fn start() -> Result<Self> {
        let run = Uuid::new_v4().to_string();
        let script = [include_str!("scripts/leader.sh"), "sh", &format!("{MARK}={run}")];
        Ok(Self { shell: start(on_a_lifeline(&script))?, run })
    }

    /// Has it also kill those of the command's processes that leave the group. This works on Linux alone.
    pub fn follow(&self, command: &mut Command) {
        command.env(MARK, &self.run);
    }

    pub fn group(&self) -> Option<u32> {
        self.shell.id()
    }

    /// Returns when it has killed them all.
    pub async fn finish(mut self) -> Result<()> {
        drop(self.shell.stdin.take());
        Ok(self.shell.wait().await.map(drop)?)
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn a_process_that_ignores_its_parents_death_ends_with_the_lifeline() {
        for (launcher, is_followed) in [("env", false), ("setsid", true)] {
            let (leader, mut command) = (GroupLeader::start().unwrap(), Command::new(launcher));
            command.args(["sh", "-c", "trap '' TERM; echo; read -r _"]);
            if is_followed {
                leader.follow(&mut command);
            }
            let mut stuck = crate::process::spawn(&mut command, leader.group()).unwrap();
            stuck.stdout.as_mut().unwrap().read_u8().await.unwrap();

            leader.finish().await.unwrap();

            // Waiting closes its input, which ends it if the leader has not.
            assert_eq!(stuck.wait().await.unwrap().signal(), Some(9), "{launcher}");
        }
    }
}
