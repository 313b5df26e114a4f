//! Taking hold of one version of Claude Code for as long as the worker runs.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rig_sandbox::{Access, Host, Workspace, open_folder};
use semver::Version;

const TESTED: Version = Version::new(2, 1, 358);
/// The newest of those that rig passes. An older CLI starts, and then fails every turn on one of them.
const FLAGS: [&str; 3] = ["--restricted", "--permission-prompts", "--system-prompt-snapshot"];
const INSTALL: &str = "run `npm install -g @anthropic-ai/claude-code`, or set `agent.claude`";

pub(super) async fn install(program: &Path, folder: &Path, host: &Arc<Host>) -> Result<PathBuf> {
    let found = which::which(program).ok().and_then(|found| found.canonicalize().ok());
    let found = found
        .with_context(|| format!("Claude Code (`{}`) is not installed; {INSTALL}", program.display()))?;
    // Its updater replaces or deletes the installed file, which leaves another link to it as it was.
    let own = folder.join("claude");
    open_folder(folder)?;
    fs::remove_file(&own).ok();
    (fs::hard_link(&found, &own).or_else(|_| fs::copy(&found, &own).map(drop)))
        .with_context(|| format!("cannot copy Claude Code to {}", folder.display()))?;

    let workspace = host.scratch_workspace(None, Access::default()).await?;
    let checked = check(&workspace, &own).await;
    workspace.delete().await.and(checked).map(|()| own)
}

async fn check(workspace: &Workspace, program: &Path) -> Result<()> {
    let printed = (workspace.ask(program, "--version").await)
        .context("Claude Code does not start in the sandbox; `agent.claude` must be its native binary")?;
    let version = printed.split_whitespace().next().unwrap_or_default();
    if !Version::parse(version).is_ok_and(|version| version >= TESTED) {
        let help = workspace.ask(program, "--help").await.unwrap_or_default();
        ensure!(
            FLAGS.iter().all(|flag| help.contains(flag)),
            "Claude Code {version} is too old; to get {TESTED} or later, {INSTALL}"
        );
    }
    Ok(())
}
