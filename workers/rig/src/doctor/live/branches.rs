//! Fetching and pushing with git, and the commits that stacks and the train have GitHub make.

use anyhow::{Context, Result, bail, ensure};
use rig_lifecycle::names::Sha;

use super::{Probe, expect};

/// Two commits on the tip of the default branch, each of which adds a file.
pub(super) struct Commits {
    pub tip: Sha,
    pub one: Sha,
    pub two: Sha,
}

impl Probe {
    pub(super) fn file_of(&self, branch: &str) -> String {
        format!("{}-{branch}.txt", self.name)
    }

    pub(super) async fn push(&self, branch: &str, parent: &Sha, text: &str) -> Result<Sha> {
        let commit = self.mirror.commit_file(parent, &self.file_of(branch), text).await?;
        if let Some(rejection) = self.mirror.push(&self.remote, &commit, &self.branch(branch)).await? {
            bail!("GitHub refused a push ({}); exclude `rig/**` from the repo's rules", rejection.reason);
        }
        expect("a branch shows what was pushed to it", async || {
            Ok(self.dev.branch(&self.branch(branch)).await?.is_some_and(|it| it.commit.sha == commit))
        })
        .await?;
        Ok(commit)
    }

    pub(super) async fn make_branches(&self) -> Result<Commits> {
        let trunk = self.dev.repository().await?.default_branch;
        self.dev.branch(&trunk).await?.context("the repo has no commits; push a first one")?;
        let (tip, _) = self.mirror.fetch(&self.remote, &trunk, None).await?;
        self.dev.set_branch(&self.branch("base"), &tip).await?;
        Ok(Commits {
            one: self.push("one", &tip, "One.\n").await?,
            two: self.push("two", &tip, "Two.\n").await?,
            tip,
        })
    }

    pub(super) async fn read_commits(&self, Commits { tip, one, two }: &Commits) -> Result<()> {
        let (api, file) = (&self.dev, self.file_of("one"));
        expect("a file is read at the commit that has it, and at no other", async || {
            Ok(api.file_at(&file, one).await?.as_deref() == Some("One.\n")
                && api.file_at(&file, two).await?.is_none())
        })
        .await?;
        expect("a comparison says which commit contains the other", async || {
            Ok(api.compare(tip, one).await?.contains_base() && !api.compare(two, one).await?.contains_base())
        })
        .await?;
        expect("a comparison lists each changed file, with its mode", async || {
            let changes = api.changes(two, one).await?.unwrap_or_default();
            Ok(matches!(&changes[..], [it] if it.path == file && it.mode.as_deref() == Some("100644")))
        })
        .await?;
        expect("a commit has its parent and its time", async || {
            Ok(api.first_parents(one).await?.get(1) == Some(tip) && api.committed_at(one).await?.is_some())
        })
        .await
    }

    pub(super) async fn read_twice(&self) -> Result<()> {
        let expected =
            "what has not changed is answered with a 304, or waiting items would use up the rate limit";
        ensure!(self.dev.confirms_etags(&self.branch("base")).await?, "rig expects that {expected}");
        Ok(())
    }

    pub(super) async fn combine(&self, Commits { tip, one, two }: &Commits) -> Result<()> {
        let (api, trial) = (&self.dev, self.branch("trial"));
        api.set_branch(&trial, tip).await?;
        api.advance_branch(&trial, one).await?;
        match api.advance_branch(&trial, two).await {
            Ok(()) => bail!("rig expects that a branch loses no commit without force, and it did"),
            Err(error) if error.refusal(&[409, 422]).is_none() => return Err(error.into()),
            Err(_) => {}
        }
        let merged = api.merge_into(&trial, two, "Combine [skip ci]").await?;
        let (merge, tree) = merged.context("rig expects that two branches with different files merge")?;
        let copy = api.new_commit(&merge, &[one, two], "Combine again [skip ci]").await?;
        api.set_branch(&trial, &copy).await?;
        expect("a commit has the tree and the parents that it was given", async || {
            Ok(api.tree_of(&copy).await? == tree && api.parents(&copy).await?.iter().eq([one, two]))
        })
        .await?;
        let is_listed = async || Ok(api.branches_under(&self.branch("t")).await?.contains_key(&trial));
        expect("a branch is listed by the start of its name", is_listed).await?;
        api.delete_branch_at(&trial, one).await?;
        // A read could be stale, so a write shows that the branch is still there.
        api.advance_branch(&trial, &copy)
            .await
            .context("rig expects that a branch which has moved on is not deleted")?;
        api.delete_branch_at(&trial, &copy).await?;
        expect("a branch is deleted at its tip", async || Ok(!is_listed().await?)).await
    }
}
