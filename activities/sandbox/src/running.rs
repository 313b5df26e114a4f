//! A process tree that has been started, and the ways to end it.

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

use crate::{
    process,
    watchdog::{GroupLeader, Watchdog},
};

/// A process tree, which ends when this is dropped or the worker dies.
pub struct Running {
    pub child: Child,
    /// Prints the id of the tree's first process once there is one, where that is not the child.
    pub(crate) root: Option<Command>,
    group: Option<Pid>,
    watchdog: Option<Watchdog>,
    leader: Option<GroupLeader>,
}

impl Running {
    /// The leader ends the command's process group, and the watchdog whatever would outlive that.
    pub(crate) fn start(
        mut command: Command,
        leader: Option<GroupLeader>,
        watchdog: Option<Watchdog>,
    ) -> Result<Self> {
        let led = leader.as_ref().and_then(GroupLeader::group);
        let child = process::spawn(&mut command, led)?;
        let group = led.or(child.id()).and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { child, root: None, group, watchdog, leader })
    }

    /// Returns when every process of the tree has been killed.
    pub async fn end(mut self) -> Result<()> {
        self.kill();
        if let Some(leader) = self.leader.take() {
            leader.finish().await?;
        }
        self.child.kill().await?;
        match self.watchdog.take() {
            Some(watchdog) => watchdog.finish().await,
            None => Ok(()),
        }
    }

    /// A child that still runs may be in the midst of its start, so it is left to the leader's slower search.
    fn kill(&mut self) {
        let is_for_the_leader = self.leader.is_some() && self.child.id().is_some();
        if let Some(group) = self.group.take().filter(|_| !is_for_the_leader) {
            kill_process_group(group, Signal::KILL).ok();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}
