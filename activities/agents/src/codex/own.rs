//! A person's own Codex, to which a session moves when they take it over.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;
use walkdir::WalkDir;

use crate::{OwnSession, agent::own_folder};

/// The thread takes the id of rig's session, since the agent could give its own the id of one of the person's.
pub(crate) struct OwnCodex {
    sessions: PathBuf,
    id: Uuid,
}

impl OwnSession for OwnCodex {
    /// An earlier copy of the thread is renamed, so that Codex finds only this one.
    fn give(&self, clone: &Path, transcript: &[u8]) -> Result<String> {
        if let Some(earlier) = self.file() {
            fs::rename(&earlier, earlier.with_extension(format!("before-{}", Uuid::new_v4().simple())))?;
        }
        let now = Timestamp::now();
        let folder = self.sessions.join(now.strftime("%Y/%m/%d").to_string());
        let file = folder.join(format!("rollout-{}-{}.jsonl", now.strftime("%FT%H-%M-%S"), self.id));
        (fs::create_dir_all(&folder).and_then(|()| fs::write(file, self.conversation(clone, transcript))))
            .with_context(|| format!("cannot write the conversation to {}", folder.display()))?;
        let distrust = format!(r#"projects={{{}={{trust_level="untrusted"}}}}"#, json!(clone));
        Ok(format!("codex resume {} --config {}", self.id, shlex::try_quote(&distrust)?))
    }

    fn take(&self) -> Result<Option<String>> {
        Ok(self.file().map(fs::read).transpose()?.map(|bytes| self.conversation(Path::new("/"), &bytes)))
    }
}

impl OwnCodex {
    pub fn find(variables: &BTreeMap<String, String>, id: Uuid) -> Result<Self> {
        Ok(Self { sessions: own_folder(variables, "CODEX_HOME", ".codex")?.join("sessions"), id })
    }

    fn file(&self) -> Option<PathBuf> {
        let mut files = WalkDir::new(&self.sessions).into_iter().flatten().map(|it| it.into_path());
        files.find(|it| it.to_string_lossy().ends_with(&format!("-{}.jsonl", self.id)))
    }

    /// Keeps only what was said and done. The other lines set permissions, tools and instructions, and the agent can
    /// write its own transcript.
    fn conversation(&self, clone: &Path, transcript: &[u8]) -> String {
        let now = Timestamp::now();
        let about = json!({
            "id": self.id, "session_id": self.id, "timestamp": now, "cwd": clone, "originator": "rig", "cli_version": "", "source": "cli",
        });
        let is_said = |item: &Value| {
            item["type"] != "additional_tools"
                && !matches!(item["role"].as_str(), Some("developer" | "system"))
        };
        let keep = |line: &[u8]| {
            let mut line: Value = serde_json::from_slice(line).ok()?;
            let mut payload = line.get_mut("payload")?.take();
            match line["type"].as_str()? {
                "response_item" if is_said(&payload) => Some(("response_item", payload)),
                "compacted" => {
                    let mut history = payload.get_mut("replacement_history")?.take();
                    history.as_array_mut()?.retain(is_said);
                    Some((
                        "compacted",
                        json!({ "message": payload["message"], "replacement_history": history }),
                    ))
                }
                _ => None,
            }
        };
        let lines = [("session_meta", about)]
            .into_iter()
            .chain(transcript.split(|byte| *byte == b'\n').filter_map(keep));
        lines
            .map(|(kind, payload)| {
                format!("{}\n", json!({ "timestamp": now, "type": kind, "payload": payload }))
            })
            .collect()
    }
}
