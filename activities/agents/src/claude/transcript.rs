//! Claude Code's record of a session.

use anyhow::{Context, Result};
use rig_sandbox::{Folder, Purpose, Workspace};

/// Sets `$transcript`, which is empty if there is none. `$1` is the session, and `$2` Claude Code's folder.
const FIND: &str = r#"transcript=$(find "$2" -type f -name "$1.jsonl" | head -n 1)"#;

pub(super) async fn size(workspace: &Workspace) -> Result<u64> {
    // A kill can leave a file with no message in it, which Claude Code neither resumes nor reuses.
    let script = r#"if [ -n "$transcript" ] && ! grep -q '"type":"user"' "$transcript"; then rm "$transcript"; transcript=; fi
        wc -c <"${transcript:-/dev/null}""#;
    Ok(String::from_utf8_lossy(&run(workspace, script, &[]).await?).trim().parse()?)
}

pub(super) async fn cut(workspace: &Workspace, bytes: u64) -> Result<()> {
    let script = format!(r#"[ -z "$transcript" ] || dd if=/dev/null of="$transcript" bs=1 seek={bytes}"#);
    run(workspace, &script, &[]).await.map(drop)
}

/// Its whole lines, since Claude Code may be writing one.
pub(super) async fn read(workspace: &Workspace) -> Result<Vec<u8>> {
    let mut bytes = run(workspace, r#"[ -z "$transcript" ] || cat "$transcript""#, &[]).await?;
    bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
    Ok(bytes)
}

pub(super) async fn restore(workspace: &Workspace, transcript: &[u8]) -> Result<()> {
    let script = r#"folder=$2/projects/$(pwd -P | sed 's/[^a-zA-Z0-9]/-/g' | cut -c 1-200)
        mkdir -p "$folder" && cat >"${transcript:-$folder/$1.jsonl}""#;
    run(workspace, script, transcript).await.map(drop)
}

async fn run(workspace: &Workspace, script: &str, input: &[u8]) -> Result<Vec<u8>> {
    let (session, folder) = (workspace.session().to_string(), workspace.path(Folder::Agent));
    let (script, folder) = (format!("{FIND}\n{script}"), folder.to_string_lossy());
    let ran = workspace.script(Purpose::AgentFiles, &script, &[&session, &folder], input).await;
    ran.context("cannot get at the transcript")
}
