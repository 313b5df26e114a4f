//! The CI of `--ci auto`: one check run, which fails if the commit has a file named `FAIL`, or two that end in `.clash`.

use anyhow::Result;
use serde_json::json;

use super::{apps::App, forge::Forge};
use crate::Ci;

const CHECK: &str = "ci";
const MARKER: &str = "FAIL";

/// What starts it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CiTrigger {
    #[default]
    Pushes,
    PullRequests,
    PullRequestsIntoTheDefaultBranch,
    /// On a draft its check is skipped.
    ReadyPullRequests,
}

impl Forge {
    pub fn run_auto_ci_on_push(&mut self, sha: &str) -> Result<()> {
        if self.ci_trigger == CiTrigger::Pushes { self.run_auto_ci(sha, false) } else { Ok(()) }
    }

    /// A push to a fork reaches this repo's CI only through a PR.
    pub fn run_auto_ci_on_pull(&mut self, number: u64) -> Result<()> {
        let pull = &self.repo.pulls[&number];
        let starts = match self.ci_trigger {
            CiTrigger::Pushes => pull.fork.is_some(),
            CiTrigger::PullRequestsIntoTheDefaultBranch => pull.base_ref == self.repo.default_branch,
            CiTrigger::PullRequests | CiTrigger::ReadyPullRequests => true,
        };
        let (head, skips) =
            (pull.head_sha.clone(), pull.draft && self.ci_trigger == CiTrigger::ReadyPullRequests);
        if starts { self.run_auto_ci(&head, skips) } else { Ok(()) }
    }

    /// A commit is checked once, however many branches it reaches.
    fn run_auto_ci(&mut self, sha: &str, skips: bool) -> Result<()> {
        let checked = self.repo.latest_check_runs(sha).iter().any(|run| run.fields["name"] == CHECK);
        if self.ci == Ci::Manual
            || checked
            || self.is_visiting()
            || self.git.commit(sha)?.message.contains("[skip ci]")
        {
            return Ok(());
        }
        let files = self.git.entries(sha)?;
        let (conclusion, output) = if skips {
            ("skipped", json!({ "title": "Skipped", "summary": "CI does not run on a draft." }))
        } else if files.iter().filter(|entry| entry.path.ends_with(".clash")).count() > 1 {
            (
                "failure",
                json!({ "title": "1 check failed", "summary": "The build fails because two files clash." }),
            )
        } else if files.iter().any(|entry| entry.path == MARKER) {
            let output = json!({
                "title": "1 check failed",
                "summary": "The build fails because the file FAIL exists.",
                "text": "$ test ! -e FAIL\nerror: found the file FAIL; delete it\nexit status 1",
                "annotations": [{
                    "path": MARKER,
                    "start_line": 1,
                    "end_line": 1,
                    "annotation_level": "failure",
                    "message": "This file must not exist.",
                }],
            });
            ("failure", output)
        } else {
            ("success", json!({ "title": "All checks passed", "summary": "The build passes." }))
        };
        self.add_check_run(
            &App::ci().bot(),
            sha,
            &json!({ "name": CHECK, "conclusion": conclusion, "output": output }),
        );
        Ok(())
    }
}
