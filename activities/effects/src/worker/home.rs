//! A worker's folder: one mirror for each repo, and one workspace for each session.

use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use rig_git::{Committer, Mirror};
use rig_lifecycle::names::Attempt;
use rig_sandbox::{Access, Host, Settings, Workspace, open_folder};
use tokio::sync::Mutex;
use uuid::Uuid;

/// This file in a session's folder names the attempt that the session belongs to.
const OWNER: &str = "owner";
/// This one holds the id of that attempt's workflow.
const WORKFLOW: &str = "workflow";

pub struct Home {
    pub host: Arc<Host>,
    root: PathBuf,
    mirrors: Mutex<HashMap<u64, Arc<Mirror>>>,
    _lock: File,
}

impl Home {
    /// Locks the folder for this process, and checks that the sandbox works in it.
    pub async fn open(root: &Path, sandbox: Settings) -> Result<Self> {
        let hint = || format!("cannot use {}; choose another folder with --data-dir", root.display());
        fs::create_dir_all(root).with_context(hint)?;
        let root = root.canonicalize().with_context(hint)?;
        let lock = File::create(root.join("lock")).with_context(hint)?;
        (lock.try_lock().ok()).with_context(|| {
            format!(
                "another rig is using {}; stop it, or give a second `rig worker` its own --name",
                root.display()
            )
        })?;
        for folder in ["calls", "mirrors"] {
            open_folder(&root.join(folder)).with_context(hint)?;
        }
        Ok(Self { host: Host::open(&root, sandbox).await?, root, mirrors: Mutex::default(), _lock: lock })
    }

    /// Where the worker keeps the agent's CLI.
    pub fn programs_folder(&self) -> PathBuf {
        self.root.join("programs")
    }

    /// Where the worker notes the calls that it has taken.
    pub(crate) fn calls_folder(&self) -> PathBuf {
        self.root.join("calls")
    }

    pub(crate) async fn mirror(&self, repo_id: u64) -> Result<Arc<Mirror>> {
        let mut mirrors = self.mirrors.lock().await;
        if let Some(mirror) = mirrors.get(&repo_id).filter(|mirror| mirror.exists()) {
            return Ok(mirror.clone());
        }
        let mirror = Arc::new(Mirror::open(self.root.join(format!("mirrors/{repo_id}.git"))).await?);
        mirrors.insert(repo_id, mirror.clone());
        Ok(mirror)
    }

    /// Waits until nothing else uses the session.
    pub(crate) async fn workspace(
        &self,
        attempt: &Attempt,
        workflow: &str,
        mirror: &Mirror,
        committer: &Committer,
        access: Access,
    ) -> Result<Workspace> {
        let mut workspace = self.host.workspace(attempt.session_id(), Some(mirror.folder()), access).await?;
        committer.sign_in(&mut workspace);
        note(&workspace, WORKFLOW, workflow.as_bytes())?;
        note(&workspace, OWNER, &serde_json::to_vec(attempt)?)?;
        Ok(workspace)
    }

    /// An empty workspace beside the session's own, which nothing that the agent left can reach.
    pub(crate) async fn evidence_workspace(
        &self,
        attempt: &Attempt,
        mirror: &Mirror,
        committer: &Committer,
        access: Access,
    ) -> Result<Workspace> {
        let mut workspace =
            self.host.workspace(for_evidence(attempt.session_id()), Some(mirror.folder()), access).await?;
        committer.sign_in(&mut workspace);
        note(&workspace, OWNER, &serde_json::to_vec(attempt)?)?;
        workspace.wipe().await.map(|()| workspace)
    }

    /// Returns the attempts that have a workspace on this worker.
    pub(crate) fn attempts(&self) -> Result<Vec<Attempt>> {
        let read =
            |entry: fs::DirEntry| serde_json::from_slice(&fs::read(entry.path().join(OWNER)).ok()?).ok();
        Ok(fs::read_dir(self.host.sessions_folder())?.flatten().filter_map(read).collect())
    }

    pub(crate) fn workflow_of(&self, attempt: &Attempt) -> Option<String> {
        fs::read_to_string(self.host.sessions_folder().join(attempt.session_id().to_string()).join(WORKFLOW))
            .ok()
    }

    pub(crate) async fn delete_workspace(&self, session: Uuid) -> Result<()> {
        for id in [session, for_evidence(session)] {
            if self.host.sessions_folder().join(id.to_string()).exists() {
                self.host.workspace(id, None, Access::default()).await?.delete().await?;
            }
        }
        Ok(())
    }

    /// Deletes the workspaces that a kill or a full disk left half made or half deleted.
    pub(crate) async fn delete_unowned_workspaces(&self) -> Result<()> {
        for entry in fs::read_dir(self.host.sessions_folder())?.flatten() {
            let is_unowned = || is_missing_or_empty(&entry.path().join(OWNER));
            if let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok())
                && is_unowned()
            {
                let workspace = self.host.workspace(id, None, Access::default()).await?;
                // A turn may have been just about to name its owner.
                if is_unowned() {
                    workspace.delete().await?;
                }
            }
        }
        Ok(())
    }

    /// Frees the disk space that ended sessions used in the mirrors.
    pub(crate) async fn tidy_mirrors(&self) -> Result<()> {
        let id_of = |entry: fs::DirEntry| entry.path().file_stem()?.to_str()?.parse().ok();
        for repo_id in
            fs::read_dir(self.root.join("mirrors"))?.flatten().filter_map(id_of).collect::<BTreeSet<u64>>()
        {
            let mirror = self.mirror(repo_id).await?;
            // The map holds one reference and this loop the other. Any later user first fetches,
            // which waits for the tidying.
            let is_unused = || {
                let has_none = |all: Vec<Attempt>| all.iter().all(|attempt| attempt.item.repo.id != repo_id);
                Arc::strong_count(&mirror) == 2 && self.attempts().is_ok_and(has_none)
            };
            mirror.tidy(is_unused).await?;
        }
        Ok(())
    }
}

/// A note is written only once, since writing it again would empty it if the disk were full.
fn note(workspace: &Workspace, name: &str, contents: &[u8]) -> io::Result<()> {
    let file = workspace.note_file(name);
    if is_missing_or_empty(&file) { fs::write(file, contents) } else { Ok(()) }
}

fn is_missing_or_empty(file: &Path) -> bool {
    file.metadata().map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |it| it.len() == 0)
}

fn for_evidence(session: Uuid) -> Uuid {
    Uuid::new_v5(&session, b"evidence")
}
