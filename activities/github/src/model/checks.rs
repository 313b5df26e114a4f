//! Checks, workflow runs and statuses.

use super::*;

#[derive(Clone, Debug, Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub check_suite: Option<CheckSuite>,
    pub app: Option<App>,
    #[serde(default)]
    pub output: CheckOutput,
    pub details_url: Option<String>,
    /// Only a job has this.
    pub(crate) check_run_url: Option<String>,
}

impl CheckRun {
    pub fn state(&self) -> CheckState {
        CheckState::of_check_run(&self.status, self.conclusion.as_deref())
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct App {
    pub id: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    pub name: Option<String>,
    pub workflow_id: u64,
    pub event: String,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub check_suite_id: Option<u64>,
    pub html_url: String,
}

impl WorkflowRun {
    pub fn state(&self) -> CheckState {
        CheckState::of_check_run(self.status.as_deref().unwrap_or_default(), self.conclusion.as_deref())
    }

    pub fn has(&self, run: &CheckRun) -> bool {
        run.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == self.check_suite_id)
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct CheckSuite {
    pub id: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct CheckOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
    #[serde(default)]
    pub annotations_count: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub start_line: u64,
    pub message: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CommitStatus {
    pub id: u64,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}
