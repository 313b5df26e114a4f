//! Signing the agent's commits, with a key that it never sees, and signing them off.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail};
use rig_lifecycle::names::Sha;
use rig_sandbox::process;

use super::Mirror;
use crate::Committer;

pub async fn check_signing_key(key: &Path) -> Result<()> {
    let mut read = tokio::process::Command::new("ssh-keygen");
    read.args(["-y", "-P", "", "-f"]).arg(key);
    process::run(read, &[]).await.and_then(process::Output::bytes).map(drop).with_context(|| {
        format!(
            "cannot sign with {}; it must be a private SSH key without a passphrase, which only its owner can read",
            key.display()
        )
    })
}

impl Mirror {
    /// Makes each commit that leads to `head` and to none of `known` again, signed with `key` if there is one and
    /// with a `Signed-off-by` line for its author if `signs_off`. Answers with the new head.
    pub async fn sign(
        &self,
        head: &Sha,
        known: &[&Sha],
        key: Option<&Path>,
        signs_off: bool,
        committer: &Committer,
    ) -> Result<Sha> {
        let format = "--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%cI%n%B";
        let list = super::commits::since(&["log", "-z", "--reverse", "--topo-order", format], head, known);
        let mut signed: HashMap<String, String> = HashMap::new();
        for commit in self.git(&list).await?.split_terminator('\0') {
            let [id, tree, parents, name, email, written, committed, message] =
                commit.splitn(8, '\n').collect::<Vec<_>>()[..]
            else {
                bail!("cannot read a commit of the agent's");
            };
            let mut command = self.command(&["-c", "gpg.format=ssh", "commit-tree", tree]);
            command.args(key.map(|key| format!("--gpg-sign={}", key.display())));
            for parent in parents.split_whitespace() {
                command.args(["-p", signed.get(parent).map_or(parent, String::as_str)]);
            }
            command.envs([
                ("GIT_AUTHOR_NAME", name),
                ("GIT_AUTHOR_EMAIL", email),
                ("GIT_AUTHOR_DATE", written),
            ]);
            command.env("GIT_COMMITTER_NAME", &committer.name).env("GIT_COMMITTER_EMAIL", &committer.email);
            command.env("GIT_COMMITTER_DATE", committed);
            let mut message = message.to_owned();
            if signs_off {
                let trailer = format!("--trailer=Signed-off-by: {name} <{email}>");
                let add = self.command(&[
                    "interpret-trailers",
                    "--no-divider",
                    "--if-exists=addIfDifferent",
                    &trailer,
                ]);
                message = process::run(add, message.as_bytes())
                    .await?
                    .text()
                    .context("cannot sign a commit off")?;
            }
            let made = process::run(command, message.as_bytes())
                .await?
                .text()
                .context("cannot sign a commit; check `commits.signing_key_file`")?;
            signed.insert(id.to_owned(), made.trim().to_owned());
        }
        Ok(signed.get(head.as_str()).map_or(Ok(head.clone()), |id| id.parse())?)
    }
}
