//! The CI of `--ci auto`: one check run, which fails if the commit has a file named `FAIL`.

use anyhow::Result;
use serde_json::json;

use super::{apps::App, forge::Forge};
use crate::Ci;

const CHECK: &str = "ci";
const MARKER: &str = "FAIL";

impl Forge {
    /// A commit is checked once, however many branches it reaches.
    pub fn run_auto_ci(&mut self, sha: &str) -> Result<()> {
        let checked = self.repo.latest_check_runs(sha).iter().any(|run| run.fields["name"] == CHECK);
        if self.ci == Ci::Manual || checked || self.is_visiting() {
            return Ok(());
        }
        let fails = self.git.entries(sha)?.iter().any(|entry| entry.path == MARKER);
        let (conclusion, output) = if fails {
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
