//! Linux: a file system with nothing in it but programs and one workspace, and a network with nothing but loopback.

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::{
    Folder, Purpose, Running,
    folders::Mounts,
    layout::{self, Mount},
    sandbox::{Launch, Sandbox},
    watchdog::GroupLeader,
};

const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// `/etc` also holds secrets, so only what tools need is shown. A `*` at the end stands for any version.
const FROM_ETC: &str = "alternatives ant.conf ca-certificates chromium* clang crypto-policies debian_version \
    firefox* fonts gradle groovy ImageMagick* java* ld.so.* locale.alias localtime magic maven mime.types mono \
    nsswitch.conf os-release papersize perl php* postgresql-common protocols python* R services terminfo texmf timezone";
/// Each mount slows the start, and rig runs its own scripts a dozen times for each turn. They need only git and a shell.
const FOR_OWN_SCRIPTS: [&str; 3] = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/nsswitch.conf"];
const ALSO_SHOWN: [&str; 7] = [
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/var/cache/fontconfig",
    // Builds size themselves by it, and in a pod would otherwise take the whole node for theirs.
    "/sys",
];
/// Where programs write whatever `TMPDIR` says.
const LINKS_TO_TMP: [&str; 2] = ["/var/tmp", "/var/run/postgresql"];

pub struct Bubblewrap {
    bwrap: PathBuf,
    git_is_systems: bool,
}

impl Sandbox for Bubblewrap {
    fn shell(&self, launch: &Launch) -> Result<Command> {
        let needs_toolchains = launch.purpose != Purpose::FirstCheckout || !self.git_is_systems;
        let mounts = layout::mounts(launch, |path| needs_toolchains && !is_systems(path));
        let mut command = self.launcher(&mounts, &launch.mounts.session.join("etc/settings.xml"));
        command.env_clear().current_dir("/");
        // The tree ends with the thread that spawned it, so this is never spawned from `spawn_blocking`.
        command.args([
            "--die-with-parent",
            "--new-session",
            "--unshare-user",
            "--unshare-pid",
            "--unshare-ipc",
        ]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        if launch.purpose.is_server() {
            command.args(["--tmpfs", "/tmp"]);
            for file in ["/etc/hosts", "/etc/resolv.conf"] {
                command.args(["--ro-bind-try", file, file]);
            }
        } else {
            command.args(["--unshare-net", "--unshare-uts", "--hostname", "rig"]);
        }
        for folder in SYSTEM {
            match std::fs::read_link(folder) {
                Ok(target) => command.arg("--symlink").arg(target).arg(folder),
                Err(_) => command.args(["--ro-bind-try", folder, folder]),
            };
        }
        let is_own_script =
            matches!(launch.purpose, Purpose::Git | Purpose::FirstCheckout | Purpose::AgentFiles);
        let shown = if is_own_script { FOR_OWN_SCRIPTS.map(PathBuf::from).into() } else { system_settings() };
        for path in &shown {
            command.arg("--ro-bind-try").arg(path).arg(path);
        }
        for link in LINKS_TO_TMP {
            command.args(["--symlink", "/tmp", link]);
        }
        for mount in &mounts {
            command
                .arg(if mount.is_writable { "--bind" } else { "--ro-bind" })
                .arg(&mount.source)
                .arg(&mount.target);
        }
        let read_only = mounts.iter().filter(|it| it.source == it.target).map(|it| &it.target).chain(&shown);
        let is_shown = |path: &PathBuf| is_systems(path) || read_only.clone().any(|it| path.starts_with(it));
        for path in &launch.to_hide(is_shown) {
            if path.is_dir() {
                command.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path);
            } else if path.ends_with("settings.xml") {
                // Maven does not start unless it can read its own settings.
                command.arg("--ro-bind").arg(launch.mounts.session.join("etc/settings.xml")).arg(path);
            } else {
                command.args(["--ro-bind", "/dev/null"]).arg(path);
            }
        }
        // These are memory that no process owns, so no cap would see what is written there.
        command.args(["--remount-ro", "/"]);
        if !launch.purpose.is_server() {
            command.args(["--remount-ro", "/dev"]);
        }
        command.arg("--chdir").arg(self.path(launch.mounts, Folder::Clone)).arg("/bin/sh");
        Ok(command)
    }

    /// A PID namespace ends with its first process. That one leaves the group a moment before it begins to follow its
    /// parent's death, so a kill of the group alone can miss it.
    fn spawn(&self, mut command: Command) -> Result<Running> {
        let leader = GroupLeader::start()?;
        leader.follow(&mut command);
        Running::start(command, Some(leader), None)
    }

    fn has_namespaces(&self) -> bool {
        true
    }

    fn other_user(&self) -> Option<u32> {
        layout::other_user()
    }

    fn prepare(&self, mounts: &Mounts) -> Result<()> {
        layout::write_etc(mounts)
    }

    fn hint(&self) -> &'static str {
        "It needs git, bubblewrap, socat and user namespaces. On Ubuntu 24.04 allow those with `sudo sysctl \
         kernel.apparmor_restrict_unprivileged_userns=0`; in a container, use the pod settings of \
         docs/deployment.md. To run the agent unconfined, write `sandbox = \"off\"` in rig.toml"
    }
}

impl Bubblewrap {
    pub fn find() -> Result<Self> {
        let find = |tool: &str| {
            which::which(tool).ok().and_then(|found| found.canonicalize().ok()).with_context(|| {
                format!("the agent's sandbox needs `{tool}`; install the packages bubblewrap and socat")
            })
        };
        find("socat")?;
        Ok(Self { bwrap: find("bwrap")?, git_is_systems: find("git").is_ok_and(|git| is_systems(&git)) })
    }

    /// `bwrap`, as an ordinary user: root inside could read every file that root owns.
    fn launcher(&self, mounts: &[Mount], stub: &PathBuf) -> Command {
        let mut command = Command::new(&self.bwrap);
        let Some(user) = self.other_user() else { return command };
        let sources = mounts.iter().map(|it| &it.source).chain([&self.bwrap, stub]);
        let hidden: Vec<_> =
            sources.filter_map(|source| Some((closed_folder(source, user)?, source))).collect();
        if hidden.is_empty() {
            command.uid(user).gid(user);
            return command;
        }
        // That user cannot walk through a folder such as /root. So root first covers it with an empty one,
        // for this process alone, and puts back just what is needed.
        command.args(["--die-with-parent", "--dev-bind", "/", "/"]);
        for folder in hidden.iter().map(|(folder, _)| folder).collect::<BTreeSet<_>>() {
            command.arg("--tmpfs").arg(folder);
        }
        for (_, source) in hidden {
            command.arg("--dir").arg(source.parent().unwrap_or(source)).arg("--bind").arg(source).arg(source);
        }
        // The outer `bwrap` gives up the right to signal another user, and its death would then go unnoticed.
        command.args(["/bin/sh", "-c", r#""$@"; exit"#, "sh"]);
        let id = user.to_string();
        command
            .args(["setpriv", "--reuid", &id, "--regid", &id, "--clear-groups", "--inh-caps=-all"])
            .arg(&self.bwrap);
        command
    }
}

fn is_systems(path: &Path) -> bool {
    SYSTEM.iter().any(|folder| path.starts_with(folder))
}

fn system_settings() -> Vec<PathBuf> {
    let is_wanted = |name: &str| {
        let matches = |it: &str| it.strip_suffix('*').map_or(name == it, |start| name.starts_with(start));
        FROM_ETC.split(' ').any(matches)
    };
    let entries = std::fs::read_dir("/etc").into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    wanted.map(|entry| entry.path()).chain(ALSO_SHOWN.map(PathBuf::from)).collect()
}

/// The outermost folder on the way to `path` that the user may not enter.
fn closed_folder(path: &Path, user: u32) -> Option<&Path> {
    let is_closed = |folder: &&Path| {
        folder.metadata().is_ok_and(|it| {
            let search_bit = if it.uid() == user {
                0o100
            } else if it.gid() == user {
                0o010
            } else {
                0o001
            };
            it.mode() & search_bit == 0
        })
    };
    path.ancestors().skip(1).filter(is_closed).last()
}
