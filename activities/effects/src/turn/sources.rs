//! All that a dev turn needs from GitHub: the branches, their submodules and their Git LFS files.

use anyhow::Result;
use rig_git::{Checkout, Mirror, Remote, Submodule};
use rig_github::GitHub;
use rig_lifecycle::{
    calls::{AgentInput, DevTurn, StackBase},
    names::{Sha, digest},
};
use url::Url;

use super::job::TurnContext;
use crate::dependencies::{Dependencies, use_image};

/// What GitHub has of an item's branch, and of the branches under it.
pub(super) struct Tips {
    /// What instructions and skills are read from. It is `base` unless the branch is stacked.
    pub trunk: Sha,
    pub base: Sha,
    pub branch: Option<Sha>,
    /// The lower PR's commits.
    lower: Vec<Sha>,
}

impl Tips {
    pub async fn fetch(
        mirror: &Mirror,
        remote: &Remote,
        branch: &str,
        base: &str,
        stack: Option<&StackBase>,
    ) -> Result<Self> {
        let trunk = stack.map_or(base, |it| &it.trunk);
        let (trunk_tip, branch) = mirror.fetch(remote, trunk, Some(&format!("refs/heads/{branch}"))).await?;
        let lower: Vec<_> =
            stack.iter().flat_map(|it| [it.lower.foundation.clone(), it.tip.clone()]).collect();
        for commit in &lower {
            mirror.fetch_commit(remote, commit).await?;
        }
        let base = stack.filter(|_| base != trunk).map_or(&trunk_tip, |it| &it.tip).clone();
        Ok(Self { trunk: trunk_tip, base, branch, lower })
    }

    /// Whatever these do not contain is the agent's own work, and not pushed yet.
    pub fn all(&self) -> Vec<&Sha> {
        [&self.trunk].into_iter().chain(&self.branch).chain(&self.lower).collect()
    }
}

pub(super) struct Sources {
    pub tips: Tips,
    /// The commit that the dependencies are fetched on. None of the agent's work is in it.
    pub foundation: Sha,
    /// Whether that commit may hold code that nobody approved.
    pub is_off_trunk: bool,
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
        let tips = Tips::fetch(mirror, &remote, &call.branch, &call.base, call.stack.as_ref()).await?;
        let lower = call.stack.as_ref().map(|it| &it.lower.foundation).filter(|_| tips.base != tips.trunk);
        let mut foundation = match lower.or(tips.branch.as_ref()) {
            _ if lower.is_none() && call.notes.iter().any(AgentInput::needs_the_base) => tips.trunk.clone(),
            Some(tip) => mirror.merge_base(&tips.trunk, tip).await?,
            None => {
                // Unpushed work stays on the commit where it began, so the store keeps the first
                // base tip that it is given.
                let key = call.turn.attempt.key(format!("foundation-{}", digest(&call.branch)));
                let first = worker.store.first(&key, &tips.trunk).await?;
                let still_leads_here = first == tips.trunk
                    || mirror.has(&first).await? && mirror.contains(&tips.trunk, &first).await?;
                if still_leads_here { first } else { tips.trunk.clone() }
            }
        };
        let mut commits = vec![&tips.base, &foundation];
        commits.extend(tips.branch.iter().chain(&tips.lower));
        commits.dedup();
        let (submodules, has_large_files) = fetch_parts(&worker.github, mirror, &remote, &commits).await?;

        let mut is_off_trunk = call.is_off_trunk && call.stack.is_none();
        use_image(workspace, mirror, &tips.trunk, !is_off_trunk).await?;
        let setup = call.setup.as_deref();
        let mut dependencies = Dependencies::of(mirror, &foundation, setup, workspace).await?;
        // The policy's `setup` may run a script of the repo's, so that always runs on the trunk.
        if let Some(lower) = lower.filter(|_| setup.is_none()) {
            let of_the_lower = Dependencies::of(mirror, lower, None, workspace).await?;
            if of_the_lower.digest != dependencies.digest {
                (foundation, dependencies, is_off_trunk) = (lower.clone(), of_the_lower, true);
            }
        }
        Ok(Self { tips, foundation, is_off_trunk, dependencies, submodules, has_large_files })
    }

    /// The commit that a new clone's branch is put on.
    pub fn start<'a>(&'a self, call: &'a DevTurn) -> &'a Sha {
        self.tips
            .branch
            .as_ref()
            .or(call.stack.as_ref().map(|it| &it.lower.foundation))
            .unwrap_or(&self.foundation)
    }

    pub fn checkout<'a>(&'a self, call: &'a DevTurn) -> Checkout<'a> {
        Checkout {
            base: &call.base,
            base_tip: &self.tips.base,
            branch: &call.branch,
            branch_tip: self.tips.branch.as_ref(),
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
