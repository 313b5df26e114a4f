//! A session's clone.

use anyhow::{Context, Result};
use rig_lifecycle::names::Sha;
use rig_sandbox::{Folder, Purpose, Workspace};

use crate::{LargeFile, Submodule};

/// The clone in a workspace.
pub struct WorkingCopy<'a>(pub &'a Workspace);

#[derive(Clone, Default)]
pub struct Committer {
    pub name: String,
    pub email: String,
}

/// The branches as GitHub has them.
pub struct Checkout<'a> {
    pub base: &'a str,
    pub base_tip: &'a Sha,
    pub branch: &'a str,
    pub branch_tip: Option<&'a Sha>,
    pub last_push: Option<&'a Sha>,
    pub has_large_files: bool,
}

/// The clone's work. It is only a claim until the mirror has imported the pack.
pub struct Snapshot {
    pub head: Sha,
    /// A child of `head` that holds the working tree. In the middle of a merge it has the other parent too.
    /// Its message names the stashes.
    pub uncommitted: Sha,
    pub pack: Vec<u8>,
}

impl Committer {
    /// Makes it the author of every commit in the workspace.
    pub fn sign_in(&self, workspace: &mut Workspace) {
        for role in ["AUTHOR", "COMMITTER"] {
            workspace.set_variable(format!("GIT_{role}_NAME"), self.name.clone());
            workspace.set_variable(format!("GIT_{role}_EMAIL"), self.email.clone());
        }
    }
}

impl WorkingCopy<'_> {
    /// Makes the clone if there is none, at `start`, and keeps whatever work is in it.
    pub async fn check_out(&self, it: &Checkout<'_>, start: &Sha) -> Result<()> {
        let (objects, lfs) = (self.borrowed_objects(), it.has_large_files.to_string());
        let args = [&objects, it.base, it.base_tip.as_str(), it.branch, start.as_str(), &lfs];
        let runs_only_git = !it.has_large_files && self.0.is_empty(Folder::Clone)?;
        let purpose = if runs_only_git { Purpose::FirstCheckout } else { Purpose::Git };
        let done = self.0.script(purpose, include_str!("scripts/checkout.sh"), &args, &[]).await;
        done.map(drop).context("cannot prepare the clone")
    }

    /// Has git ignore what `setup` made, and leaves the clone on no branch, so that any item can start from it.
    pub async fn settle_setup(&self) -> Result<()> {
        self.git(include_str!("scripts/settle_setup.sh"), &[])
            .await
            .context("`setup` has broken the clone")?;
        Ok(())
    }

    /// Whether the clone is one that git can work in, with all of its commits.
    pub async fn is_sound(&self, base_tip: &Sha) -> bool {
        let script =
            r#"[ -d .git ] && git rev-list --quiet --objects HEAD --not "$1" -- && git ls-files >/dev/null"#;
        self.git(script, &[base_tip.as_str()]).await.is_ok()
    }

    /// `undoes_a_rewrite` says that the agent is being told of its rewrite of pushed commits.
    pub async fn follow_branch(&self, it: &Checkout<'_>, undoes_a_rewrite: bool) -> Result<()> {
        let Some(tip) = it.branch_tip else { return Ok(()) };
        let args =
            [it.branch, tip.as_str(), it.last_push.map_or("", Sha::as_str), &undoes_a_rewrite.to_string()];
        self.git(include_str!("scripts/follow_branch.sh"), &args).await.context("cannot update the clone")?;
        Ok(())
    }

    /// Brings each to the commit that its parent names. Parents come first.
    pub async fn check_out_submodules(&self, submodules: &[Submodule]) -> Result<()> {
        let objects = self.borrowed_objects();
        for Submodule { parent, path, has_large_files, .. } in submodules {
            let lfs = has_large_files.to_string();
            let args = [&objects, parent, path, &lfs].map(String::as_str);
            (self.git(include_str!("scripts/submodule.sh"), &args).await)
                .with_context(|| format!("cannot check out the submodule {path}"))?;
        }
        Ok(())
    }

    /// Replaces the clone's work: the branch goes to `head`, and the files to those of `uncommitted`.
    pub async fn reset(&self, branch: &str, head: &Sha, uncommitted: &Sha) -> Result<()> {
        let args = [branch, head.as_str(), uncommitted.as_str()];
        self.git(include_str!("scripts/reset.sh"), &args).await.context("cannot reset the clone")?;
        Ok(())
    }

    /// Takes the tracked files back to `start`, except for these, which stay as the head has them.
    pub async fn keep_only(&self, paths: &[String], start: &Sha) -> Result<()> {
        let args: Vec<_> = [start.as_str()].into_iter().chain(paths.iter().map(String::as_str)).collect();
        let script = r#"start=$1 change=$(git rev-parse HEAD) && shift
git reset --quiet --hard "$start" && git --literal-pathspecs restore --source "$change" --staged --worktree -- "$@""#;
        self.git(script, &args).await.map(drop).context("cannot take the change out of the checkout")
    }

    /// Puts the branch on a commit that has the same files as its head.
    pub async fn replace_head(&self, head: &Sha) -> Result<()> {
        self.git(r#"git update-ref HEAD "$1""#, &[head.as_str()]).await.map(drop)
    }

    /// A conflict is left for the agent.
    pub async fn begin_merge(&self, base: &str) -> Result<()> {
        self.git(r#"git merge --no-edit "origin/$1" || true"#, &[base]).await.map(drop)
    }

    /// The same for a stacked branch, whose own change is its diff against `foundation`.
    pub async fn begin_restack(&self, base: &str, foundation: &Sha) -> Result<()> {
        self.git(include_str!("scripts/restack.sh"), &[base, foundation.as_str()]).await.map(drop)
    }

    pub async fn snapshot(&self, base_tip: &Sha) -> Result<Snapshot> {
        let take = async |all: bool| {
            self.git(include_str!("scripts/snapshot.sh"), &[base_tip.as_str(), &all.to_string()]).await
        };
        // Commits matter more than a working tree that is too large or cannot be read.
        let mut output = match take(true).await {
            Ok(output) => output,
            Err(_) => take(false).await.context("cannot take the commits out of the clone")?,
        };
        let line_end = output.iter().position(|byte| *byte == b'\n').context("the clone gave no head")?;
        let pack = output.split_off(line_end + 1);
        let line = String::from_utf8_lossy(&output);
        let (head, uncommitted) = line.trim().split_once(' ').context("the clone gave no head")?;
        Ok(Snapshot { head: head.parse()?, uncommitted: uncommitted.parse()?, pack })
    }

    /// The ids of the clone's Git LFS files that the mirror lacks.
    pub async fn new_large_files(&self) -> Result<Vec<String>> {
        let script = r#"cd .git/lfs/objects 2>/dev/null || exit 0
            find . -type f | while read -r file; do [ -e "$1/objects/$file" ] || echo "${file##*/}"; done"#;
        let names = self.git(script, &[&self.0.path(Folder::LargeFiles).to_string_lossy()]).await?;
        Ok(String::from_utf8_lossy(&names)
            .lines()
            .filter(|id| LargeFile::is_id(id))
            .map(String::from)
            .collect())
    }

    pub async fn large_file(&self, id: &str) -> Result<LargeFile> {
        let bytes = self.git(r#"cat ".git/lfs/objects/$1""#, &[&LargeFile::place(id)]).await;
        Ok(LargeFile::new(bytes.context("cannot take a Git LFS file out of the clone")?))
    }

    fn borrowed_objects(&self) -> String {
        self.0.path(Folder::Objects).to_string_lossy().into_owned()
    }

    async fn git(&self, script: &str, args: &[&str]) -> Result<Vec<u8>> {
        self.0.script(Purpose::Git, script, args, &[]).await
    }
}
