//! Finding Claude Code, and checking its version.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rig_sandbox::Host;
use semver::Version;

use crate::install::{ask, find, keep};

const TESTED: Version = Version::new(2, 1, 358);
/// The newest of those that rig passes. An older CLI starts, and then fails every turn on one of them.
const FLAGS: [&str; 3] = ["--restricted", "--permission-prompts", "--system-prompt-snapshot"];
const INSTALL: &str = "run `npm install -g @anthropic-ai/claude-code`, or set `agent.claude`";

pub(super) async fn install(program: &Path, folder: &Path, host: &Arc<Host>) -> Result<PathBuf> {
    let found = find(program).with_context(|| {
        format!(
            "Claude Code (`{}`) is not installed; let `rig up --fetch` get it, {INSTALL}",
            program.display()
        )
    })?;
    let own = keep(&found, &folder.join("claude-code"), "claude")?;
    let printed = (ask(host, &own, "--version").await)
        .context("Claude Code does not start in the sandbox; `agent.claude` must be its native binary")?;
    let version = printed.split_whitespace().next().unwrap_or_default();
    if !Version::parse(version).is_ok_and(|version| version >= TESTED) {
        let help = ask(host, &own, "--help").await.unwrap_or_default();
        ensure!(
            FLAGS.iter().all(|flag| help.contains(flag)),
            "Claude Code {version} is too old; to get {TESTED} or later, {INSTALL}"
        );
    }
    Ok(own)
}
