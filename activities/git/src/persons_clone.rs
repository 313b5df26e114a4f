//! An ordinary clone on a person's own machine, with an agent's work in it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rig_lifecycle::names::Sha;
use rig_sandbox::process;
use tokio::process::Command;

use crate::{Mirror, Snapshot};

pub struct PersonsClone<'a>(pub &'a Path);

impl PersonsClone<'_> {
    /// Uses up the mirror, which has checked the agent's objects. `tips` are the branches as GitHub has them.
    pub async fn create(
        &self,
        mirror: Mirror,
        url: &str,
        branch: &str,
        tips: &[(&str, &Sha)],
        work: (&Sha, &Sha),
    ) -> Result<()> {
        let folder = mirror.folder().to_string_lossy();
        let mut args = vec![&folder, url, branch];
        args.extend(tips.iter().flat_map(|(name, tip)| [*name, tip.as_str()]));
        self.without_settings(include_str!("scripts/persons_clone.sh"), &args).await?;
        self.without_settings(include_str!("scripts/reset.sh"), &[branch, work.0.as_str(), work.1.as_str()])
            .await
            .map(drop)
    }

    /// The head, and all that it has beyond `base`. A file that is not committed may be private, so none is taken.
    pub async fn commits(&self, branch: &str, base: &Sha) -> Result<Snapshot> {
        let current = String::from_utf8(self.without_settings("git branch --show-current", &[]).await?)?;
        ensure!(
            current.trim() == branch,
            "the clone is not on `{branch}`; finish any rebase, and switch to that branch"
        );
        // This needs the person's settings for what they ignore, and those may look for hooks among the agent's files.
        let status = "git -c core.fsmonitor=false -c core.hooksPath=/dev/null status --short -unormal";
        let unclean = self.run(Command::new("sh"), status, &[]).await?;
        let unclean = String::from_utf8_lossy(&unclean);
        ensure!(
            unclean.is_empty(),
            "only commits are handed back; commit these changes, or delete or ignore them:\n{unclean}"
        );
        let head: Sha =
            String::from_utf8(self.without_settings("git rev-parse HEAD", &[]).await?)?.trim().parse()?;
        let script = r#"printf '%s\n' "$1" "^$2" | git pack-objects --quiet --revs --stdout"#;
        let pack = self.without_settings(script, &[head.as_str(), base.as_str()]).await?;
        Ok(Snapshot { uncommitted: head.clone(), head, pack })
    }

    /// The person's settings may name filters, which an agent's `.gitattributes` would have git run.
    async fn without_settings(&self, script: &str, args: &[&str]) -> Result<Vec<u8>> {
        let mut command = Command::new("sh");
        command.env_clear().envs(process::inherited(&["PATH", "DEVELOPER_DIR"]));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
        self.run(command, script, args).await
    }

    async fn run(&self, mut shell: Command, script: &str, args: &[&str]) -> Result<Vec<u8>> {
        shell.args(["-c", script, "sh"]).args(args).current_dir(self.0);
        process::run(shell, &[]).await?.bytes().with_context(|| format!("git failed in {}", self.0.display()))
    }
}
