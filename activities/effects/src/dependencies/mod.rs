//! A repo's dependencies: which commands fetch them, running those, and saying how that went.

mod image;
mod plan;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use rig_git::Mirror;
use rig_lifecycle::names::{Sha, digest};
use rig_sandbox::{Endpoint, Workspace};
use serde::{Deserialize, Serialize};

pub(crate) use self::image::use_image;
use self::plan::{Files, Plan};

/// A step's script exits with this if its tool is not installed.
const NO_TOOL: i32 = 97;

pub(crate) struct Dependencies {
    pub steps: Vec<Step>,
    /// Of all that decides what the steps would fetch.
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The file that calls for it.
    pub reason: String,
    /// The program without which it cannot run.
    tool: String,
    /// For `sh -e`, in the top folder of the clone.
    script: String,
    /// Whether it only compares a version that the repo pins with the worker's.
    is_check: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub step: Step,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Done,
    NoTool,
    /// With what the worker has in its place.
    OtherVersion(String),
    /// With the end of what it printed.
    Failed(String),
}

impl Dependencies {
    /// `setup` is the policy's.
    pub async fn of(
        mirror: &Mirror,
        commit: &Sha,
        setup: Option<&str>,
        workspace: &Workspace,
    ) -> Result<Self> {
        let mut files = Files { ids: mirror.file_ids(commit).await?, texts: BTreeMap::new() };
        for path in files.to_read() {
            files.texts.insert(path.clone(), mirror.read(commit, &path).await?);
        }
        let Plan { steps, inputs } = Plan::of(setup, &files);
        let tools: Vec<_> = steps.iter().map(|step| workspace.identify_tool(&step.tool)).collect();
        Ok(Self { digest: digest(&format!("{steps:?}{inputs:?}{tools:?}{:?}", workspace.access())), steps })
    }

    pub fn fetches_anything(&self) -> bool {
        self.steps.iter().any(|step| !step.is_check)
    }

    /// Leaves of each step only the check that its tool is there.
    pub fn without_fetching(mut self) -> Self {
        for step in self.steps.iter_mut().filter(|step| !step.is_check) {
            step.script.clear();
        }
        self
    }

    /// One step's failure does not stop the next.
    pub async fn run(&self, workspace: &Workspace, proxy: &Endpoint) -> Result<Vec<Tried>> {
        let mut all = Vec::new();
        for step in &self.steps {
            let script =
                format!("command -v {} >/dev/null || exit {NO_TOOL}\nexec >&2\n{}", step.tool, step.script);
            let output = workspace.run_setup(&script, proxy).await?;
            let outcome = match output.code {
                Some(0) => Outcome::Done,
                Some(NO_TOOL) => Outcome::NoTool,
                _ if step.is_check => {
                    Outcome::OtherVersion(output.stderr.lines().next().unwrap_or_default().into())
                }
                _ => Outcome::Failed(output.stderr),
            };
            all.push(Tried { step: step.clone(), outcome });
        }
        Ok(all)
    }
}

impl Tried {
    /// One line, for the agent and for people.
    pub fn summary(&self) -> String {
        let Step { reason, tool, is_check, .. } = &self.step;
        match &self.outcome {
            Outcome::Done if *is_check => format!("{reason}: the worker has that version"),
            Outcome::Done => format!("{reason}: done"),
            Outcome::NoTool => format!("{reason}: needs {tool}, which is not installed"),
            Outcome::OtherVersion(found) => {
                format!("{reason}: pins a version that the worker lacks ({found})")
            }
            Outcome::Failed(_) => format!("{reason}: failed"),
        }
    }

    pub fn failure(&self) -> Option<&str> {
        if let Outcome::Failed(output) = &self.outcome { Some(output) } else { None }
    }

    /// Whether the cure is to install something on the worker.
    pub fn lacks_a_tool(&self) -> bool {
        matches!(self.outcome, Outcome::NoTool | Outcome::OtherVersion(_))
    }
}
