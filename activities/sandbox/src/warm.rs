//! Warm copies: the clone and the home folder as `setup` left them, before any agent touched them.
//!
//! `warm/REPO-DIGEST/` holds `master/`, which is only ever copied from, and `spare/`, a copy that the next item takes
//! by a rename. Links would be faster than copies, but an agent could write through them.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::{
    process::Command,
    sync::{Mutex as AsyncMutex, OwnedMutexGuard},
};

use crate::{Folder, Workspace, folders, process};

const KEPT: [Folder; 2] = [Folder::Clone, Folder::Home];
/// Written last, so that a master is whole or absent.
const NOTE: &str = "note";
/// Without a lock file, versions move on although the repo does not.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Items that began before the trunk changed its lock files may still need the older one.
const MAX_FOR_EACH_REPO: usize = 2;

pub(crate) struct WarmCopies {
    root: PathBuf,
    locks: Mutex<HashMap<PathBuf, Weak<AsyncMutex<()>>>>,
}

/// The place of one copy, locked. So of two items that start together, the second waits and downloads nothing.
pub struct WarmCopy<'a> {
    workspace: &'a Workspace,
    folder: PathBuf,
    lock: OwnedMutexGuard<()>,
}

impl Workspace {
    /// `None` where a workspace's paths differ from session to session, since installed tools record them.
    pub async fn warm_copy(&self, repo_id: u64, digest: &str) -> Option<WarmCopy<'_>> {
        let folder = self.host.warm.root.join(format!("{repo_id}-{digest}"));
        let lock = self.host.sandbox.has_namespaces().then(|| self.host.warm.lock_for(&folder))?;
        Some(WarmCopy { workspace: self, folder, lock: lock.lock_owned().await })
    }
}

impl WarmCopy<'_> {
    /// Fills the workspace, which must be empty, and answers with the note that the copy was saved with.
    pub async fn restore(&self) -> Result<Option<String>> {
        let note = fs::read_to_string(self.folder.join(NOTE)).ok();
        if note.is_none() || age(&self.folder) > MAX_AGE {
            return Ok(None);
        }
        make_spare(&self.folder).await?;
        let taken = self.folder.join("taken");
        folders::remove(&taken).await?;
        fs::rename(self.folder.join("spare"), &taken)?;
        for folder in KEPT {
            fs::rename(taken.join(folder.name()), self.workspace.mounts.source(folder))?;
        }
        Ok(note)
    }

    /// No process may be running in the workspace, and no agent may ever have.
    pub async fn save(&self, note: &str) -> Result<()> {
        folders::remove(&self.folder).await?;
        copy(&self.workspace.mounts.session, &self.folder.join("master")).await?;
        Ok(fs::write(self.folder.join(NOTE), note)?)
    }

    /// Makes the next item's copy in the background, and then lets go of the lock.
    pub fn release(self) {
        let Self { folder, lock, .. } = self;
        tokio::spawn(async move {
            if folder.join(NOTE).exists()
                && let Err(error) = make_spare(&folder).await
            {
                tracing::warn!("{error:#}");
            }
            drop(lock);
        });
    }
}

impl WarmCopies {
    pub fn new(root: PathBuf) -> Self {
        Self { root, locks: Mutex::default() }
    }

    pub async fn remove_old(&self) -> Result<()> {
        let mut copies: Vec<_> = fs::read_dir(&self.root).into_iter().flatten().flatten().collect();
        copies.sort_by_cached_key(|entry| age(&entry.path()));
        let mut counts: HashMap<String, usize> = HashMap::new();
        for entry in copies {
            let (name, folder) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let count = counts.entry(name.split('-').next().unwrap_or_default().to_owned()).or_default();
            *count += 1;
            if let Ok(_unused) = self.lock_for(&folder).try_lock_owned()
                && (*count > MAX_FOR_EACH_REPO || age(&folder) > MAX_AGE)
            {
                fs::remove_file(folder.join(NOTE)).ok();
                folders::remove(&folder).await?;
            }
        }
        Ok(())
    }

    fn lock_for(&self, folder: &Path) -> Arc<AsyncMutex<()>> {
        let mut locks = self.locks.lock().expect("never poisoned");
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(folder).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(folder.to_owned(), Arc::downgrade(&lock));
        lock
    }
}

/// A copy that is not whole counts as the oldest.
fn age(folder: &Path) -> Duration {
    let saved = folder.join(NOTE).metadata().and_then(|note| note.modified());
    saved.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}

async fn make_spare(folder: &Path) -> Result<()> {
    let (draft, spare) = (folder.join("draft"), folder.join("spare"));
    if !spare.exists() {
        folders::remove(&draft).await?;
        copy(&folder.join("master"), &draft).await?;
        fs::rename(draft, spare)?;
    }
    Ok(())
}

/// `cp -a` follows no link, and keeps owners and times.
async fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    let mut command = Command::new("cp");
    command.arg("-a").args(KEPT.map(|folder| from.join(folder.name()))).arg(to);
    process::run(command, &[]).await?.bytes().map(drop).context("cannot make a warm copy of the workspace")
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[tokio::test]
    async fn only_the_newest_copies_of_each_repo_are_kept_and_none_that_is_old_or_broken() {
        let root = tempfile::tempdir().unwrap();
        for (name, days) in [("1-a", 3), ("1-b", 2), ("1-c", 1), ("2-a", 6), ("3-a", 8)] {
            fs::create_dir(root.path().join(name)).unwrap();
            let note = fs::File::create(root.path().join(name).join(NOTE)).unwrap();
            note.set_modified(SystemTime::now() - Duration::from_secs(days * 24 * 60 * 60)).unwrap();
        }
        for name in ["4-broken", "5-being-made"] {
            fs::create_dir(root.path().join(name)).unwrap();
        }
        let copies = WarmCopies::new(root.path().to_owned());
        let _in_use = copies.lock_for(&root.path().join("5-being-made")).lock_owned().await;
        copies.remove_old().await.unwrap();
        let mut left: Vec<_> = fs::read_dir(&root).unwrap().map(|it| it.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["1-b", "1-c", "2-a", "5-being-made"]);
    }
}
