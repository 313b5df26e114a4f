//! What rig ran itself on a clean checkout of a commit. What an agent says that it ran is only a claim.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    calls::{CommandRun, Image},
    names::{Item, Key, Repo, Sha},
    text::MAX_COMMAND_BYTES,
};

pub const MAX_TEST_FILES: usize = 50;

/// How to test your change. rig runs this itself on a clean checkout, and shows people the result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestPlan {
    /// One shell command, run in the top folder, that fails if your change is broken. At most 400 bytes.
    #[schemars(length(max = MAX_COMMAND_BYTES))]
    pub command: String,
    /// The files that you added or changed and that hold nothing but tests and their data. rig also runs the command
    /// with only these files of your change.
    #[serde(default)]
    pub files: Vec<String>,
    /// Whether the change fixes a bug, so that those tests should fail without the rest of it.
    #[serde(default)]
    pub fixes_a_bug: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub commit: Sha,
    /// The policy's `verify`.
    pub verify: Option<CommandRun>,
    /// The agent's own command.
    pub tests: Option<CommandRun>,
    /// The agent's command, with its test files and nothing else of the change.
    pub without_the_change: Option<CommandRun>,
    pub fixes_a_bug: bool,
    /// The newest that the agent attached, which may show an earlier commit.
    pub screenshots: Vec<Screenshot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Screenshot {
    /// A digest of its bytes, with the file ending of its type.
    pub name: String,
    pub caption: String,
    pub image: Image,
}

impl Evidence {
    /// Whether this is a bug fix whose tests do not notice the bug.
    pub fn misses_the_bug(&self) -> bool {
        self.fixes_a_bug && self.without_the_change.as_ref().is_some_and(CommandRun::has_passed)
    }
}

impl TestPlan {
    /// The named files that the change has. There are none to try alone if they are the whole change.
    pub fn files_among(&self, changed: &[String]) -> Vec<String> {
        let is_named =
            |path: &&String| self.files.iter().any(|it| it.trim().trim_start_matches("./") == *path);
        let files: Vec<_> = changed.iter().filter(is_named).cloned().collect();
        if files.len() == changed.len() { Vec::new() } else { files }
    }
}

/// The folder that holds the versions of a commit's [`Evidence`].
pub fn evidence_key(repo: &Repo, commit: &Sha) -> Key {
    Key(format!("evidence/{}/{commit}/versions", repo.id))
}

pub fn screenshot_key(item: &Item, name: &str) -> Key {
    Key(format!("screenshots/{}/{}/{name}", item.repo.id, item.number))
}
