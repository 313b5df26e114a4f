//! Finding Codex's native programs, and checking their version.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use rig_sandbox::Host;
use semver::Version;
use walkdir::WalkDir;

use crate::install::{ask, find, keep};

/// An older one may ignore a setting that keeps the clone's own out.
const TESTED: Version = Version::new(0, 177, 4);
const INSTALL: &str = "run `npm install -g @openai/codex`, or set `agent.codex.program`";
/// The newer models call every tool from JavaScript, which this program runs.
const SCRIPT_HOST: &str = "codex-code-mode-host";

pub(super) async fn install(program: &Path, folder: &Path, host: &Arc<Host>) -> Result<PathBuf> {
    let found = find(program)
        .and_then(native)
        .with_context(|| format!("Codex (`{}`) is not installed; {INSTALL}", program.display()))?;
    let folder = folder.join("codex");
    let own = keep(&found, &folder, "codex")?;
    let printed = ask(host, &own, "--version").await.context("Codex does not start in the sandbox")?;
    let version = printed.split_whitespace().last().unwrap_or_default();
    ensure!(
        Version::parse(version).is_ok_and(|it| it >= TESTED),
        "Codex {version} is too old; to get {TESTED} or later, {INSTALL}"
    );
    keep(&found.with_file_name(SCRIPT_HOST), &folder, SCRIPT_HOST)
        .with_context(|| format!("Codex is not whole; {INSTALL}"))?;
    // Codex tells its model to search with this.
    keep(&found.with_file_name("../codex-path/rg"), &folder, "rg").ok();
    Ok(own)
}

/// npm puts a script on the PATH. The program is in a package for the platform, within the script's or beside it.
fn native(found: PathBuf) -> Option<PathBuf> {
    if found.extension().is_none_or(|it| it != "js") {
        return Some(found);
    }
    let files = WalkDir::new(found.ancestors().nth(3)?).follow_links(true).max_depth(8).into_iter().flatten();
    files
        .map(|it| it.into_path())
        .find(|it| it.ends_with("bin/codex") && it.with_file_name(SCRIPT_HOST).exists())
}
