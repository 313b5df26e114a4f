//! Making commits and branches on GitHub itself, for the train's trials and for stacks.

use http::{Method, StatusCode};
use rig_lifecycle::names::Sha;
use serde_json::json;

use crate::{
    RepoApi, Result,
    model::{Commit, CommitId, Comparison, GitCommit},
};
use serde::Deserialize;

impl RepoApi {
    pub async fn tree_of(&self, commit: &Sha) -> Result<Sha> {
        Ok(self.commit(commit).await?.tree.sha)
    }

    /// A commit with the files of the commit `like`. It is on no branch yet, so a second one does no harm.
    pub async fn new_commit(&self, like: &Sha, parents: &[&Sha], message: &str) -> Result<Sha> {
        let body = json!({ "message": message, "tree": self.tree_of(like).await?, "parents": parents });
        let made: GitCommit =
            self.send(Method::POST, &self.url(&["git/commits"], &[]), Some(&body)).await?.json()?;
        Ok(made.sha)
    }

    /// GitHub refuses unless the commit contains the branch's tip.
    pub async fn advance_branch(&self, name: &str, commit: &Sha) -> Result<()> {
        let body = json!({ "sha": commit, "force": false });
        self.send(Method::PATCH, &self.url(&["git/refs/heads", name], &[]), Some(&body)).await?.ok().map(drop)
    }

    /// Makes the branch, or moves it from wherever it is.
    pub async fn set_branch(&self, name: &str, commit: &Sha) -> Result<()> {
        let new = json!({ "ref": format!("refs/heads/{name}"), "sha": commit });
        match self.send(Method::POST, &self.url(&["git/refs"], &[]), Some(&new)).await?.ok() {
            Err(error) if error.refusal(&[422]).is_some_and(|why| why.contains("already exists")) => {
                let (url, moved) =
                    (self.url(&["git/refs/heads", name], &[]), json!({ "sha": commit, "force": true }));
                self.send(Method::PATCH, &url, Some(&moved)).await?.ok().map(drop)
            }
            made => made.map(drop),
        }
    }

    /// Returns the new commit and its tree, or `None` if the head conflicts with the branch or is in it already.
    pub async fn merge_into(&self, branch: &str, head: &Sha, message: &str) -> Result<Option<(Sha, Sha)>> {
        let body = json!({ "base": branch, "head": head, "commit_message": message });
        let reply = self.send(Method::POST, &self.url(&["merges"], &[]), Some(&body)).await?;
        if [StatusCode::NO_CONTENT, StatusCode::CONFLICT].contains(&reply.status) {
            return Ok(None);
        }
        #[derive(Deserialize)]
        struct Merge {
            sha: Sha,
            commit: Contents,
        }
        #[derive(Deserialize)]
        struct Contents {
            tree: CommitId,
        }
        let Merge { sha, commit } = reply.json()?;
        Ok(Some((sha, commit.tree.sha)))
    }

    /// The first hundred commits that `head` has and `base` lacks, oldest first.
    pub async fn commits_between(&self, base: &Sha, head: &Sha) -> Result<Vec<Commit>> {
        let comparison: Comparison =
            self.get(&["compare", &format!("{base}...{head}")], &[("per_page", "100")]).await?;
        Ok(comparison.commits)
    }
}
