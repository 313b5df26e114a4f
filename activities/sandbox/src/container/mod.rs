//! A container of the repo's own image, through Podman's or Docker's CLI.
//!
//! Each command has a new one, which keeps nothing but what it writes to the workspace. So none can stay broken.

mod bridge;
mod engine;

use std::{collections::BTreeMap, ffi::OsString, sync::Arc};

use anyhow::{Result, ensure};
use tokio::process::Command;
use uuid::Uuid;

pub(crate) use self::engine::Engine;
pub use self::engine::EngineSettings;
use crate::{
    Folder, Running,
    layout::{self, Mount},
    sandbox::{Launch, Sandbox},
    watchdog::{GroupLeader, Watchdog},
};

/// A variable travels under this prefix, because `HOME` or a proxy's address would steer the engine's own CLI.
const PREFIX: &str = "RIG_INSIDE_";
/// Both engines would pass the worker's own proxy in, with its password.
const PROXY_VARIABLES: [&str; 5] = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"];

pub(crate) struct Container {
    engine: Arc<Engine>,
    pub image_id: String,
}

impl Sandbox for Container {
    /// The arguments of the engine's `run`. [`Self::spawn`] adds the engine and the variables.
    fn shell(&self, launch: &Launch) -> Result<Command> {
        let mut run = Command::new("run");
        run.args([
            "--rm",
            "--interactive",
            "--pull=never",
            "--log-driver=none",
            "--no-healthcheck",
            "--stop-signal=KILL",
        ]);
        run.args(["--network=none", "--hostname=rig", "--read-only", "--cap-drop=ALL"]);
        // SELinux would keep the container from the workspace and from the proxy's socket.
        run.args(["--security-opt=no-new-privileges", "--security-opt=label=disable"]);
        run.args(self.engine.run_args());
        for name in PROXY_VARIABLES {
            run.args([name.to_owned(), name.to_uppercase()].map(|name| format!("--env={name}=")));
        }

        let mut mounts = layout::mounts(launch, |_| true);
        let read_only: Vec<_> =
            mounts.iter().filter(|it| it.source == it.target).map(|it| it.target.clone()).collect();
        mounts.push(Mount {
            source: launch.mounts.source(Folder::Tmp),
            target: "/var/tmp".into(),
            is_writable: true,
        });
        mounts.push(Mount {
            source: self.engine.bridge.clone(),
            target: bridge::INSIDE.into(),
            is_writable: false,
        });
        for target in launch.to_hide(|path| read_only.iter().any(|it| path.starts_with(it))) {
            let source =
                self.engine.bridge.join(if target.is_dir() { bridge::EMPTY } else { bridge::UNREADABLE });
            mounts.push(Mount { source, target, is_writable: false });
        }
        // An engine refuses two mounts in one place, and the later one is what hides a secret.
        let mounts: BTreeMap<_, _> = mounts.iter().map(|it| (&it.target, it)).collect();
        for Mount { source, target, is_writable } in mounts.into_values() {
            let volume = format!(
                "{}:{}:{}",
                source.display(),
                target.display(),
                if *is_writable { "rw" } else { "ro" }
            );
            ensure!(
                volume.matches(':').count() == 2,
                "a container cannot be given {}, which has a colon",
                source.display()
            );
            run.arg("--volume").arg(volume);
        }
        run.arg("--workdir").arg(layout::path(Folder::Clone));
        run.args(["--entrypoint=/bin/sh", &self.image_id, "-c", include_str!("../scripts/enter.sh"), "sh"]);
        Ok(run)
    }

    fn spawn(&self, command: Command) -> Result<Running> {
        let (command, name) = (command.as_std(), format!("rig-{}", Uuid::new_v4().simple()));
        let (mut run, mut names) = (self.engine.command(&["run", "--name", &name])?, OsString::new());
        // Only the names are arguments, since a value may be a secret of the operator's.
        for (variable, value) in command.get_envs().filter_map(|(name, value)| Some((name, value?))) {
            let passed = format!("{PREFIX}{}", variable.display());
            run.args(["--env", &passed]).env(&passed, value);
            names.extend([variable, " ".as_ref()]);
        }
        run.args(["--env", "RIG_VARIABLES"]).env("RIG_VARIABLES", names).args(command.get_args());
        // The container is no child of the engine's CLI, and would outlive it.
        let watchdog = Watchdog::running(&self.engine.command(&["rm", "--force", "--volumes", &name])?)?;
        let mut running = Running::start(run, Some(GroupLeader::start()?), Some(watchdog))?;
        running.root =
            Some(self.engine.command(&["container", "inspect", "--format={{.State.Pid}}", &name])?);
        Ok(running)
    }

    fn has_own_toolchains(&self) -> bool {
        true
    }

    fn has_namespaces(&self) -> bool {
        true
    }

    fn hint(&self) -> &'static str {
        "It needs bash and git. If no container starts here, see `sandbox.engine` and `sandbox.run_args`"
    }
}
