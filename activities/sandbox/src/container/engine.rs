//! The engine's CLI, its images, and the containers that a worker has left with it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use rig_lifecycle::names::digest;
use tokio::{process::Command, sync::OnceCell};

use super::{Container, bridge};
use crate::{Caps, Settings, layout, process};

/// The beginnings of the variables that an engine's CLI reads. It gets none of the worker's others.
const VARIABLES: [&str; 8] =
    ["CONTAINER", "DBUS_", "DOCKER_", "HOME", "PATH", "REGISTRY_AUTH_FILE", "TMPDIR", "XDG_"];
/// Podman takes a name that begins so for a file, or for another engine's image.
const TRANSPORTS: [&str; 10] = [
    "containers-storage:",
    "dir:",
    "docker:/",
    "docker-archive:",
    "docker-daemon:",
    "oci:",
    "oci-archive:",
    "ostree:",
    "sif:",
    "tarball:",
];

#[derive(Clone, Default)]
pub struct EngineSettings {
    /// Empty for whichever of Podman and Docker is installed.
    pub command: Vec<String>,
    pub run_args: Vec<String>,
}

pub(crate) struct Engine {
    settings: EngineSettings,
    variables: Vec<(String, String)>,
    caps: Caps,
    /// Marks this worker's containers.
    label: String,
    /// The folder of the program that leads from a container's loopback to the proxy.
    pub(super) bridge: PathBuf,
    has_bridge: OnceCell<()>,
    working_images: Mutex<BTreeSet<String>>,
}

impl Engine {
    pub fn new(root: &Path, Settings { engine, environment, caps, .. }: &Settings) -> Self {
        let mut settings = engine.clone();
        if settings.command.is_empty() {
            settings.command.extend(
                ["podman", "docker"].into_iter().find(|it| which::which(it).is_ok()).map(String::from),
            );
        }
        let mut variables = Vec::from_iter(environment.clone());
        variables.retain(|(name, _)| VARIABLES.iter().any(|start| name.starts_with(start)));
        Self {
            settings,
            variables,
            caps: *caps,
            label: format!("rig.worker={}", digest(&root.to_string_lossy())),
            bridge: root.join("bridge"),
            has_bridge: OnceCell::new(),
            working_images: Mutex::default(),
        }
    }

    pub async fn container(self: &Arc<Self>, image: &str, may_pull: bool) -> Result<Container> {
        ensure!(is_a_name(image), "that is not an image's name; write it like docker.io/library/rust:1");
        let inspect = ["image", "inspect", "--format={{.Id}}", image];
        let id = match self.ask(&inspect).await {
            Ok(id) => id,
            Err(error) if !may_pull => return Err(error.context("it is not on the worker; pull it there")),
            Err(_) => {
                let mut pull = self.command(&["pull", "--quiet", &with_registry(image)])?;
                pull.envs(process::network_variables());
                process::run(pull, &[])
                    .await?
                    .bytes()
                    .context("it is not on the worker, and cannot be pulled")?;
                self.ask(&inspect).await?
            }
        };
        self.has_bridge.get_or_try_init(|| bridge::copy_to(&self.bridge)).await?;
        Ok(Container { engine: self.clone(), image_id: id.trim().to_owned() })
    }

    pub fn has_worked(&self, container: &Container) -> bool {
        self.working_images.lock().expect("never poisoned").contains(&container.image_id)
    }

    pub fn note_working(&self, container: &Container) {
        self.working_images.lock().expect("never poisoned").insert(container.image_id.clone());
    }

    /// A container removes itself when it ends, unless the machine or the engine went down first.
    pub async fn remove_stopped(&self) -> Result<()> {
        // A worker that has never used an image leaves the engine alone.
        if !self.bridge.exists() {
            return Ok(());
        }
        let own = format!("--filter=label={}", self.label);
        for id in self.ask(&["ps", "--all", "--quiet", &own, "--filter=status=exited"]).await?.lines() {
            // Without `--force` a running one stays. One that was just removing itself is gone already.
            self.ask(&["rm", "--volumes", id]).await.ok();
        }
        // One that was made and never started looks like one that is about to start, but for its age.
        self.ask(&["container", "prune", "--force", &own, "--filter=until=1h"]).await.map(drop)
    }

    pub(super) fn command(&self, args: &[&str]) -> Result<Command> {
        let (program, options) = (self.settings.command.split_first())
            .context("install Podman or Docker, or set `sandbox.engine`")?;
        let mut command = Command::new(program);
        command.args(options).args(args).env_clear().envs(self.variables.iter().cloned());
        Ok(command)
    }

    /// The user, the limits and the label, and then the operator's own arguments.
    pub(super) fn run_args(&self) -> Vec<String> {
        let ((user, group), caps) = (layout::user_and_group(), self.caps);
        let mut args = vec![
            format!("--label={}", self.label),
            format!("--user={user}:{group}"),
            // The worker measures the caps, so that it can say which was passed. These are for what is faster than that.
            format!("--memory={}", caps.memory.0.saturating_mul(2)),
            format!("--pids-limit={}", caps.max_threads()),
        ];
        // Rootless Podman would otherwise give the container a user who does not own the workspace.
        if layout::other_user().is_none()
            && self.settings.command.first().is_some_and(|it| it.ends_with("podman"))
        {
            args.push("--userns=keep-id".into());
        }
        args.extend(self.settings.run_args.iter().cloned());
        args
    }

    async fn ask(&self, args: &[&str]) -> Result<String> {
        process::run(self.command(args)?, &[]).await?.text()
    }
}

fn is_a_name(image: &str) -> bool {
    image.starts_with(|c: char| c.is_ascii_alphanumeric())
        && image.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
        && !TRANSPORTS.iter().any(|it| image.starts_with(it))
}

/// A short name means Docker Hub to Docker, and Podman would ask.
fn with_registry(image: &str) -> String {
    let has_one =
        image.split_once('/').is_some_and(|(first, _)| first.contains(['.', ':']) || first == "localhost");
    if has_one { image.to_owned() } else { format!("docker.io/{image}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_comes_only_from_a_registry() {
        for (image, pulled) in [
            ("rust:1", Some("docker.io/rust:1")),
            ("docker:28", Some("docker.io/docker:28")),
            ("example.com:5000/team/app@sha256:ab", Some("example.com:5000/team/app@sha256:ab")),
            ("--privileged", None),
            ("oci-archive:/etc/secret", None),
            ("app:${localEnv:TAG}", None),
        ] {
            assert_eq!(is_a_name(image).then(|| with_registry(image)).as_deref(), pulled);
        }
    }
}
