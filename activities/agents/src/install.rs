//! Taking hold of one version of a CLI for as long as the worker runs.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use rig_sandbox::{Access, Host, open_folder};

/// A CLI's updater replaces or deletes the installed file, which leaves another link to it as it was.
pub(crate) fn keep(file: &Path, folder: &Path, name: &str) -> Result<PathBuf> {
    let own = folder.join(name);
    folder.ancestors().take(2).try_for_each(open_folder)?;
    fs::remove_file(&own).ok();
    (fs::hard_link(file, &own).or_else(|_| fs::copy(file, &own).map(drop)))
        .with_context(|| format!("cannot copy {} to {}", file.display(), folder.display()))?;
    Ok(own)
}

pub(crate) fn find(program: &Path) -> Option<PathBuf> {
    which::which(program).ok()?.canonicalize().ok()
}

/// Runs the program in the sandbox, and answers with what it printed.
pub(crate) async fn ask(host: &Arc<Host>, program: &Path, argument: &str) -> Result<String> {
    let workspace = host.scratch_workspace(None, Access::default()).await?;
    let printed = workspace.ask(program, argument).await;
    workspace.delete().await.and(printed)
}
