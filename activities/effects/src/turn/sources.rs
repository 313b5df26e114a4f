//! All that a dev turn needs from GitHub: the branches, their submodules and their Git LFS files.

use anyhow::Result;
use rig_git::{Checkout, Mirror, Remote, Submodule};
use rig_github::GitHub;
use rig_lifecycle::{
    calls::{AgentInput, DevTurn},
    names::{Sha, digest},
};
use url::Url;

use super::job::TurnContext;
use crate::dependencies::Dependencies;

pub(super) struct Sources {
    pub base_tip: Sha,
    pub branch_tip: Option<Sha>,
    /// The commit of the base that the agent's work builds on.
    pub foundation: Sha,
    pub dependencies: Dependencies,
    pub submodules: Vec<Submodule>,
    pub has_large_files: bool,
}

impl Sources {
    pub async fn fetch(
        call: &DevTurn,
        TurnContext { worker, mirror, workspace, .. }: &TurnContext<'_>,
    ) -> Result<Self> {
        let remote = worker.remote(&call.turn.attempt.item.repo).await?;
        let (base_tip, branch_tip) =
            mirror.fetch(&remote, &call.base, Some(&format!("refs/heads/{}", call.branch))).await?;
        let foundation = match &branch_tip {
            _ if call.notes.iter().any(AgentInput::needs_the_base) => base_tip.clone(),
            Some(tip) => mirror.merge_base(&base_tip, tip).await?,
            None => {
                // Unpushed work stays on the commit where it began, so the store keeps the first
                // base tip that it is given.
                let key = call.turn.attempt.key(format!("foundation-{}", digest(&call.branch)));
                let first = worker.store.first(&key, &base_tip).await?;
                let still_leads_here =
                    mirror.has(&first).await? && mirror.contains(&base_tip, &first).await?;
                if still_leads_here { first } else { base_tip.clone() }
            }
        };
        let mut commits = vec![&base_tip, &foundation];
        commits.extend(&branch_tip);
        commits.dedup();
        let (submodules, has_large_files) = fetch_parts(&worker.github, mirror, &remote, &commits).await?;
        let (setup, host) = (call.setup.as_deref(), &worker.home.host);
        let dependencies = Dependencies::of(mirror, &foundation, setup, host, workspace.access()).await?;
        Ok(Self { base_tip, branch_tip, foundation, dependencies, submodules, has_large_files })
    }

    pub fn checkout<'a>(&'a self, call: &'a DevTurn) -> Checkout<'a> {
        Checkout {
            base: &call.base,
            base_tip: &self.base_tip,
            branch: &call.branch,
            branch_tip: self.branch_tip.as_ref(),
            last_push: call.last_push.as_ref(),
            has_large_files: self.has_large_files,
        }
    }
}

/// Fetches the submodules and Git LFS files of these commits. Returns the submodules, and whether
/// the first commit uses Git LFS.
pub(crate) async fn fetch_parts(
    github: &GitHub,
    mirror: &Mirror,
    remote: &Remote,
    commits: &[&Sha],
) -> Result<(Vec<Submodule>, bool)> {
    let has_large_files = mirror.uses_large_files(commits[0]).await?;
    if has_large_files {
        mirror.download_large_files(remote, commits).await?;
    }
    Ok((mirror.fetch_submodules(&remote.url, commits, |url| remote_at(github, url)).await?, has_large_files))
}

/// The remote gets a token only if it is a repo on this GitHub that rig can access. Any other must be public.
async fn remote_at(github: &GitHub, url: Url) -> Result<Remote> {
    let host = github.git_host();
    let name = url.as_str().strip_prefix(&host);
    let token = match name.and_then(|name| name.trim_end_matches('/').trim_end_matches(".git").parse().ok()) {
        Some(name) => github.git_access(&name).await.ok().map(|access| access.token),
        None => None,
    };
    Ok(Remote { url: url.into(), host, token })
}
