//! A CLI's record of a session: one file of JSON lines, which is enough to move the session to another host.

use anyhow::{Context, Result};
use rig_sandbox::{Folder, Purpose, Workspace};

/// In each script, `$1` is the session and `$2` the CLI's folder.
pub struct Transcript {
    /// Prints the file's path, or nothing if there is none.
    pub(crate) find: &'static str,
    /// Writes its input to where the CLI looks for the session.
    pub(crate) create: &'static str,
    /// A file without these bytes has no message in it.
    pub(crate) message: &'static str,
}

impl Transcript {
    /// 0 if there is no session to resume.
    pub async fn size(&self, workspace: &Workspace) -> Result<u64> {
        if workspace.is_empty(Folder::Agent)? {
            return Ok(0);
        }
        // A kill can leave a file with no message in it, which a CLI neither resumes nor reuses.
        let script = format!(
            r#"if [ -n "$transcript" ] && ! grep -q '{}' "$transcript"; then rm "$transcript"; transcript=; fi
            wc -c <"${{transcript:-/dev/null}}""#,
            self.message
        );
        Ok(String::from_utf8_lossy(&self.run(workspace, &script, &[]).await?).trim().parse()?)
    }

    /// Takes back what was added since it had this size.
    pub async fn cut(&self, workspace: &Workspace, bytes: u64) -> Result<()> {
        let script = format!(r#"[ -z "$transcript" ] || dd if=/dev/null of="$transcript" bs=1 seek={bytes}"#);
        self.run(workspace, &script, &[]).await.map(drop)
    }

    /// Its whole lines, since the CLI may be writing one.
    pub async fn read(&self, workspace: &Workspace) -> Result<Vec<u8>> {
        let mut bytes = self.run(workspace, r#"[ -z "$transcript" ] || cat "$transcript""#, &[]).await?;
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        Ok(bytes)
    }

    /// The workspace must have none yet.
    pub async fn restore(&self, workspace: &Workspace, transcript: &[u8]) -> Result<()> {
        self.run(workspace, self.create, transcript).await.map(drop)
    }

    /// The script finds the file's path in `$transcript`.
    pub(crate) async fn run(&self, workspace: &Workspace, script: &str, input: &[u8]) -> Result<Vec<u8>> {
        let (session, folder) = (workspace.session().to_string(), workspace.path(Folder::Agent));
        let (script, folder) = (format!("transcript=$({})\n{script}", self.find), folder.to_string_lossy());
        let ran = workspace.script(Purpose::AgentFiles, &script, &[&session, &folder], input).await;
        ran.context("cannot get at the transcript")
    }
}
