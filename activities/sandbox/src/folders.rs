//! The folders that a sandbox is given.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folder {
    Clone,
    /// `$HOME` for the agent and for `setup`, which so share every tool's cache.
    Home,
    /// `$HOME` for the operator's MCP servers. The agent never sees it.
    ServerHome,
    /// The settings and the transcript of the agent's CLI.
    Agent,
    /// On disk, so that it counts towards the cap on disk and not on memory.
    Tmp,
    /// The proxy's socket, its certificate, and the package managers' settings.
    Proxy,
    /// The mirror's objects, which the clone borrows.
    Objects,
    LargeFiles,
}

impl Folder {
    pub(crate) const WRITABLE: [Self; 5] =
        [Self::Clone, Self::Home, Self::ServerHome, Self::Agent, Self::Tmp];
    pub(crate) const OF_THE_MIRROR: [Self; 2] = [Self::Objects, Self::LargeFiles];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Clone => "ws",
            Self::Home => "cache",
            Self::ServerHome => "home",
            Self::Agent => "cfg",
            Self::Tmp => "tmp",
            Self::Proxy => "proxy",
            Self::Objects => "objects",
            Self::LargeFiles => "lfs",
        }
    }
}

/// Where one workspace's folders are on the worker.
pub(crate) struct Mounts {
    pub session: PathBuf,
    pub mirror: PathBuf,
}

impl Mounts {
    pub fn source(&self, folder: Folder) -> PathBuf {
        let parent = if Folder::OF_THE_MIRROR.contains(&folder) { &self.mirror } else { &self.session };
        parent.join(folder.name())
    }
}

/// Makes a folder that the sandbox's user can enter, whatever the umask.
pub fn open_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Writes a file that the sandbox's user can read, whatever the umask.
pub(crate) fn write_readable(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    for missing in path.ancestors().skip(1).take_while(|it| !it.exists()).collect::<Vec<_>>().iter().rev() {
        open_folder(missing)?;
    }
    fs::write(path, contents)?;
    fs::set_permissions(path, Permissions::from_mode(0o644))
}

/// Deletes a folder that a sandbox has written to, if it exists.
pub(crate) async fn remove(folder: &Path) -> Result<()> {
    if folder.exists() && tokio::fs::remove_dir_all(folder).await.is_err() {
        // Some tools leave folders that not even their owner may empty. `chmod -R` follows no link.
        let mut open_up = Command::new("chmod");
        open_up.args(["-R", "u+rwX"]).arg(folder);
        process::run(open_up, &[]).await?;
        let removed = tokio::fs::remove_dir_all(folder).await;
        removed.with_context(|| format!("cannot delete {}", folder.display()))?;
    }
    Ok(())
}
