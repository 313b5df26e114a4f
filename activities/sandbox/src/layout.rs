//! The files and the user of a sandbox on Linux. They are the same in every kind and on every host, so that the paths
//! in a transcript or a virtual environment hold wherever they go.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::process::{getegid, geteuid};

use crate::{
    Folder, Purpose,
    folders::{Mounts, write_readable},
    sandbox::Launch,
};

const ROOT: &str = "/rig";
const PROGRAMS: &str = "/rig/bin";
/// Whom a worker that runs as root hands the sandbox to: `nobody`.
const UNPRIVILEGED_ID: u32 = 65534;

pub(crate) struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
}

pub(crate) fn path(folder: Folder) -> PathBuf {
    if folder == Folder::Tmp { "/tmp".into() } else { Path::new(ROOT).join(folder.name()) }
}

pub(crate) fn program_path(program: &Path) -> PathBuf {
    Path::new(PROGRAMS).join(program.file_name().unwrap_or_default())
}

pub(crate) fn other_user() -> Option<u32> {
    geteuid().is_root().then_some(UNPRIVILEGED_ID)
}

pub(crate) fn user_and_group() -> (u32, u32) {
    other_user().map_or((geteuid().as_raw(), getegid().as_raw()), |id| (id, id))
}

/// Java and PostgreSQL look the user and its home folder up, whatever the environment says.
pub(crate) fn write_etc(mounts: &Mounts) -> Result<()> {
    let ((user, group), home, etc) = (user_and_group(), path(Folder::Home), mounts.session.join("etc"));
    let passwd = format!("root:x:0:0::/root:/bin/sh\nrig:x:{user}:{group}::{}:/bin/bash\n", home.display());
    write_readable(&etc.join("passwd"), passwd)?;
    write_readable(&etc.join("settings.xml"), "<settings/>\n")?;
    write_readable(&etc.join("group"), format!("root:x:0:\nrig:x:{group}:\n"))?;
    Ok(write_readable(&etc.join("hosts"), "127.0.0.1 localhost rig\n::1 localhost\n")?)
}

/// In the order of mounting. `/tmp` is first, since a toolchain may lie under it. `lacks` says which of the readable
/// paths the sandbox does not show anyway.
pub(crate) fn mounts(launch: &Launch, lacks: impl Fn(&Path) -> bool) -> Vec<Mount> {
    let (writes, is_server) = (launch.purpose.writes(), launch.purpose.is_server());
    let bind = |is_writable, source: PathBuf, target: PathBuf| Mount { source, target, is_writable };
    let mut mounts = Vec::new();
    if !is_server {
        let tmp = launch.mounts.source(Folder::Tmp);
        mounts.extend(["/tmp", "/dev/shm"].map(|target| bind(true, tmp.clone(), target.into())));
    }
    for name in ["passwd", "group"].into_iter().chain((!is_server).then_some("hosts")) {
        let source = launch.mounts.session.join("etc").join(name);
        mounts.push(bind(false, source, Path::new("/etc").join(name)));
    }
    if launch.purpose != Purpose::AgentFiles {
        let tools = launch.readable.iter().filter(|path| lacks(path) && path.exists());
        mounts.extend(tools.map(|path| bind(false, path.into(), path.into())));
    }
    let mut folders = vec![Folder::Clone, Folder::Objects, Folder::LargeFiles];
    folders.extend(writes.iter().filter(|it| ![Folder::Clone, Folder::Tmp].contains(it)));
    folders.extend(launch.proxy.map(|_| Folder::Proxy));
    mounts
        .extend(folders.into_iter().map(|it| bind(writes.contains(&it), launch.mounts.source(it), path(it))));
    mounts.extend(launch.program.and_then(Path::parent).map(|it| bind(false, it.into(), PROGRAMS.into())));
    mounts
}
