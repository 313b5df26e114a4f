//! What every kind of sandbox does.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use tokio::process::Command;

use crate::{
    Endpoint, Folder, Running, bubblewrap::Bubblewrap, folders::Mounts, layout, seatbelt::Seatbelt,
    unconfined::Unconfined, watchdog::Watchdog,
};

pub(crate) trait Sandbox: Send + Sync {
    /// `/bin/sh`, confined, in the clone, with no environment and ready for its arguments.
    fn shell(&self, launch: &Launch) -> Result<Command>;

    /// Starts what [`Self::shell`] made. By default a watchdog hunts the tree down when it is to end.
    fn spawn(&self, mut command: Command) -> Result<Running> {
        let watchdog = Watchdog::over(&mut command)?;
        Running::start(command, None, Some(watchdog))
    }

    /// Whether it brings its own programs, and is shown none of the worker's.
    fn has_own_toolchains(&self) -> bool {
        false
    }

    /// Whether it has processes, a network and paths of its own. Otherwise it shares the worker's.
    fn has_namespaces(&self) -> bool {
        false
    }

    /// Where a folder is for the processes inside.
    fn path(&self, mounts: &Mounts, folder: Folder) -> PathBuf {
        if self.has_namespaces() { layout::path(folder) } else { mounts.source(folder) }
    }

    /// Where [`Launch::program`] is for the processes inside.
    fn program_path(&self, program: &Path) -> PathBuf {
        if self.has_namespaces() { layout::program_path(program) } else { program.to_owned() }
    }

    /// The user and group that it runs as, if they are not the worker's own.
    fn other_user(&self) -> Option<u32> {
        None
    }

    /// Writes whatever it needs in a new workspace's folder.
    fn prepare(&self, _: &Mounts) -> Result<()> {
        Ok(())
    }

    /// What an operator should check if it does not start.
    fn hint(&self) -> &'static str;
}

pub(crate) fn for_this_system(is_off: bool) -> Result<Box<dyn Sandbox>> {
    Ok(if is_off {
        Box::new(Unconfined)
    } else if cfg!(target_os = "macos") {
        Box::new(Seatbelt)
    } else {
        Box::new(Bubblewrap::find()?)
    })
}

/// What one process tree is given.
pub(crate) struct Launch<'a> {
    pub mounts: &'a Mounts,
    pub purpose: Purpose,
    /// A program from outside the toolchains, such as the agent's CLI. All that is in its folder is shown.
    pub program: Option<&'a Path>,
    pub proxy: Option<&'a Endpoint>,
    /// What it may read beside the system's own programs.
    pub readable: Vec<&'a Path>,
    /// What it must not read, even within those.
    pub private: Vec<&'a Path>,
    /// The ports of rig's own servers.
    pub own_ports: Vec<u16>,
    pub simulators: bool,
}

impl Launch<'_> {
    /// The outermost of the private paths that would be shown.
    pub fn to_hide(&self, is_shown: impl Fn(&PathBuf) -> bool) -> Vec<PathBuf> {
        let private: BTreeSet<_> =
            self.private.iter().filter_map(|path| path.canonicalize().ok()).filter(is_shown).collect();
        private
            .iter()
            .filter(|path| !path.ancestors().skip(1).any(|it| private.contains(it)))
            .cloned()
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// rig's commands in the clone. They may run what the agent planted, so they get no network.
    Git,
    /// The first of those, in an empty folder. Nothing is planted there, so it runs no program but git.
    FirstCheckout,
    /// rig's commands on the files of the agent's CLI.
    AgentFiles,
    Setup,
    Developer,
    Reviewer,
    /// One of the operator's MCP servers, which has the worker's network.
    Server {
        may_write: bool,
    },
}

impl Purpose {
    pub(crate) fn writes(self) -> &'static [Folder] {
        use Folder::{Agent, Clone, Home, ServerHome, Tmp};
        match self {
            Self::Git | Self::FirstCheckout | Self::Setup => &[Clone, Home, Tmp],
            Self::AgentFiles | Self::Reviewer => &[Agent, Home, Tmp],
            Self::Developer => &[Clone, Agent, Home, Tmp],
            Self::Server { may_write: true } => &[Clone, ServerHome],
            Self::Server { may_write: false } => &[ServerHome],
        }
    }

    pub(crate) fn is_server(self) -> bool {
        matches!(self, Self::Server { .. })
    }

    /// Whether it runs the project's own builds and tests.
    pub(crate) fn builds(self) -> bool {
        matches!(self, Self::Setup | Self::Developer)
    }
}
