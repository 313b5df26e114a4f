//! A person's own Claude Code, to which a session moves when they take it over.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::Value;
use uuid::Uuid;

use crate::{OwnSession, agent::own_folder};

pub(crate) struct OwnClaude {
    folder: PathBuf,
    session: Uuid,
}

impl OwnSession for OwnClaude {
    /// An earlier copy of the session is renamed, since Claude Code would resume whichever it finds first.
    fn give(&self, clone: &Path, transcript: &[u8]) -> Result<String> {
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
            .with_context(|| format!("cannot write the conversation to {}", project.display()))?;
        // The person's own settings apply, and neither the clone's hooks and servers nor a mode from the transcript.
        Ok(format!(
            "claude --resume {} --setting-sources user --strict-mcp-config --permission-mode default",
            self.session
        ))
    }

    fn take(&self) -> Result<Option<String>> {
        let newest =
            self.copies().into_iter().max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok());
        Ok(newest.map(fs::read).transpose()?.map(|bytes| conversation(&bytes)))
    }
}

impl OwnClaude {
    pub fn find(variables: &BTreeMap<String, String>, session: Uuid) -> Result<Self> {
        Ok(Self { folder: own_folder(variables, "CLAUDE_CONFIG_DIR", ".claude")?, session })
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
