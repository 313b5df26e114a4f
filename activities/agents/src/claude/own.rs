//! A person's own Claude Code, to which a session moves when they take it over.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;
use uuid::Uuid;

pub struct OwnClaude {
    /// Its settings folder.
    pub folder: PathBuf,
    pub session: Uuid,
}

impl OwnClaude {
    /// The person's own settings apply, and neither the clone's hooks and servers nor a mode from the transcript.
    pub fn resume_command(&self) -> String {
        format!(
            "claude --resume {} --setting-sources user --strict-mcp-config --permission-mode default",
            self.session
        )
    }

    /// An earlier copy of the session is renamed, since Claude Code would resume whichever it finds first.
    pub fn give(&self, clone: &Path, transcript: &[u8]) -> Result<()> {
        for earlier in self.copies() {
            fs::rename(&earlier, earlier.with_extension(format!("before-{}", Uuid::new_v4().simple())))?;
        }
        let name: String = clone
            .to_string_lossy()
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .take(200)
            .collect();
        let project = self.folder.join("projects").join(name);
        fs::create_dir_all(&project)
            .and_then(|()| {
                fs::write(project.join(format!("{}.jsonl", self.session)), conversation(transcript))
            })
            .with_context(|| format!("cannot write the conversation to {}", project.display()))
    }

    /// `None` if the session is no longer there.
    pub fn take(&self) -> Result<Option<String>> {
        let newest =
            self.copies().into_iter().max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok());
        Ok(newest.map(fs::read).transpose()?.map(|bytes| conversation(&bytes)))
    }

    fn copies(&self) -> Vec<PathBuf> {
        let projects = fs::read_dir(self.folder.join("projects")).into_iter().flatten().flatten();
        projects
            .map(|it| it.path().join(format!("{}.jsonl", self.session)))
            .filter(|it| it.is_file())
            .collect()
    }
}

/// The agent can write its own transcript. The messages have ids, and the lines without one can queue prompts or set modes.
fn conversation(transcript: &[u8]) -> String {
    let lines =
        transcript.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    let is_a_message = |it: &Value| {
        it["uuid"].is_string()
            && matches!(it["type"].as_str(), Some("user" | "assistant" | "system" | "attachment"))
    };
    lines.filter(is_a_message).map(|it| format!("{it}\n")).collect()
}
