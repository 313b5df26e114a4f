//! What all of one worker's workspaces share.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, chown},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use url::Url;
use uuid::Uuid;

use crate::{
    Caps, Folder, Purpose, Routes, Target, Workspace,
    container::{Engine, EngineSettings},
    folders::{self, Mounts, open_folder},
    proxy::Network,
    registries::Learned,
    sandbox::{self, Sandbox},
    toolchains::Toolchains,
    warm::WarmCopies,
};

/// What the operator's settings mean for every workspace of a worker.
pub struct Settings {
    pub is_off: bool,
    /// What no sandbox may read, even where its surroundings are open.
    pub private: Vec<PathBuf>,
    /// Temporal, the conductor and the store, which no route opens.
    pub own_servers: Vec<Target>,
    pub caps: Caps,
    pub engine: EngineSettings,
    /// The worker's variables, which name its toolchains, registries, proxy and certificates.
    pub environment: BTreeMap<String, String>,
}

/// What the operator grants the agent's shell in one repo.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub hosts: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub read: Vec<PathBuf>,
    pub simulators: bool,
    /// As the operator wrote it.
    pub image: Option<String>,
}

pub struct Host {
    root: PathBuf,
    pub(crate) settings: Settings,
    pub(crate) sandbox: Box<dyn Sandbox>,
    pub(crate) engine: Arc<Engine>,
    pub(crate) toolchains: Toolchains,
    pub(crate) network: Network,
    pub(crate) learned: Learned,
    pub(crate) warm: WarmCopies,
}

impl Host {
    /// Keeps its workspaces under `root`, which nothing else may be using. Fails if the sandbox does not work.
    pub async fn open(root: &Path, settings: Settings) -> Result<Arc<Self>> {
        let sandbox = sandbox::for_this_system(settings.is_off)?;
        // Closed to other users, but for the one that a root worker runs the sandbox as.
        chown(root, None, sandbox.other_user())?;
        let mode = if sandbox.other_user().is_some() { 0o710 } else { 0o700 };
        fs::set_permissions(root, Permissions::from_mode(mode))?;
        folders::remove(&root.join("scratch")).await?;
        for folder in ["sessions", "scratch", "no-mirror"] {
            open_folder(&root.join(folder))?;
        }
        for folder in Folder::OF_THE_MIRROR {
            open_folder(&root.join("no-mirror").join(folder.name()))?;
        }
        let host = Arc::new(Self {
            root: root.to_owned(),
            sandbox,
            engine: Engine::new(root, &settings).into(),
            toolchains: Toolchains::find(|name| settings.environment.get(name).map(Into::into)),
            network: Network::new(&settings),
            learned: Learned::default(),
            warm: WarmCopies::new(root.join("warm")),
            settings,
        });
        let workspace = host.scratch_workspace(None, Access::default()).await?;
        let tried = workspace.script(Purpose::Git, "git --version", &[], &[]).await;
        workspace.delete().await?;
        tried.with_context(|| format!("the agent's sandbox does not work here. {}", host.sandbox.hint()))?;
        Ok(host)
    }

    pub fn caps(&self) -> Caps {
        self.settings.caps
    }

    pub fn is_off(&self) -> bool {
        self.settings.is_off
    }

    /// Holds a folder for each session.
    pub fn sessions_folder(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// Waits until nothing else uses the session. `mirror` is the repo that its clone borrows objects from.
    pub async fn workspace(
        self: &Arc<Self>,
        session: Uuid,
        mirror: Option<&Path>,
        access: Access,
    ) -> Result<Workspace> {
        Workspace::open(self.clone(), session, self.mounts("sessions", session, mirror), access).await
    }

    /// For a check. One that a kill leaves behind is deleted at the next start.
    pub async fn scratch_workspace(
        self: &Arc<Self>,
        mirror: Option<&Path>,
        access: Access,
    ) -> Result<Workspace> {
        let id = Uuid::new_v4();
        Workspace::open(self.clone(), id, self.mounts("scratch", id, mirror), access).await
    }

    /// Fetches a page for the agent, from a host that is listed or allowed. It follows no redirect.
    pub async fn fetch(&self, url: &Url, routes: &Routes) -> Result<reqwest::Response> {
        crate::proxy::fetch(&self.network, url, routes).await
    }

    /// Names the installed program, so that the answer changes when it is installed or upgraded.
    pub(crate) fn identify_tool(&self, name: &str) -> Option<String> {
        let path = which::which_in(name, Some(&self.toolchains.path), "/").ok()?.canonicalize().ok()?;
        Some(format!("{} {:?}", path.display(), path.metadata().ok()?.modified().ok()?))
    }

    /// The worker's settings files for package managers that cannot be read, and so are ignored.
    pub fn unreadable_settings(&self) -> Vec<PathBuf> {
        crate::registries::Registries::read(&self.settings.environment).unreadable
    }

    /// Removes old warm copies, and this worker's stopped containers.
    pub async fn reap(&self) -> Result<()> {
        self.warm.remove_old().await?;
        self.engine.remove_stopped().await
    }

    fn mounts(&self, parent: &str, id: Uuid, mirror: Option<&Path>) -> Mounts {
        let mirror = mirror.map_or_else(|| self.root.join("no-mirror"), Path::to_owned);
        Mounts { session: self.root.join(parent).join(id.to_string()), mirror }
    }
}
