//! The other repos: forks, and those that issues are transferred to. None has webhooks or CI.

use anyhow::Result;

use super::{
    accounts::{Account, Kind, Role},
    callers::{Caller, Grant},
    forge::{Forge, REPO_ID},
    git::{Git, NULL_SHA},
    records::{Pull, Repo},
};

pub struct Neighbour {
    pub repo: Repo,
    git: Git,
}

impl Repo {
    /// Only a fork belongs to a user.
    pub fn is_fork(&self) -> bool {
        self.owner.kind == Kind::User
    }

    /// What `caller` is in this repo. In a fork, all but its owner may only read.
    pub fn admit(&self, caller: &Caller) -> Caller {
        if !self.is_fork() || !matches!(caller.grant, Grant::User(_) | Grant::Installation(_)) {
            return caller.clone();
        }
        let role = if caller.account == self.owner { Role::Admin } else { Role::Read };
        Caller { grant: Grant::User(role), ..caller.clone() }
    }
}

impl Forge {
    pub fn repos(&self) -> impl Iterator<Item = &Repo> {
        [&self.repo].into_iter().chain(self.neighbours.iter().map(|neighbour| &neighbour.repo))
    }

    pub fn repo_by_id(&self, id: u64) -> Option<&Repo> {
        self.repos().find(|repo| repo.id == id)
    }

    /// The repo that has this name, or else one that had it.
    pub fn repo_named(&self, owner: &str, name: &str) -> Option<&Repo> {
        let owned = || self.repos().filter(|repo| repo.owner.login.eq_ignore_ascii_case(owner));
        let is_it = |other: &String| other.eq_ignore_ascii_case(name);
        owned()
            .find(|repo| is_it(&repo.name))
            .or_else(|| owned().find(|repo| repo.former_names.iter().any(is_it)))
    }

    pub fn fork_of(&self, login: &str) -> Option<&Repo> {
        self.repos().find(|repo| repo.is_fork() && repo.owner.login.eq_ignore_ascii_case(login))
    }

    pub fn head_repo(&self, pull: &Pull) -> &Repo {
        pull.fork.and_then(|id| self.repo_by_id(id)).unwrap_or(&self.repo)
    }

    /// Makes a repo that starts with the given refs, and returns its id.
    pub fn add_neighbour(&mut self, owner: Account, name: &str, refs: Vec<(String, String)>) -> Result<u64> {
        let mut repo = Repo::new(self.next_id(), owner, name, &self.repo.default_branch);
        let (id, git) = (repo.id, self.git.init_neighbour(repo.id)?);
        git.set_default_branch(&repo.default_branch)?;
        refs.iter().try_for_each(|(name, sha)| git.set_ref(name, sha))?;
        repo.refs.extend(refs);
        self.neighbours.push(Neighbour { repo, git });
        Ok(id)
    }

    /// Runs `work` with the repo `id` in the main repo's place, so that every handler serves it too.
    pub fn visit<T>(&mut self, id: u64, work: impl FnOnce(&mut Self) -> T) -> T {
        let Some(index) = self.neighbours.iter().position(|neighbour| neighbour.repo.id == id) else {
            return work(self);
        };
        let trade_places = |forge: &mut Self| {
            std::mem::swap(&mut forge.repo, &mut forge.neighbours[index].repo);
            std::mem::swap(&mut forge.git, &mut forge.neighbours[index].git);
        };
        trade_places(self);
        let outcome = work(self);
        trade_places(self);
        outcome
    }

    pub fn repo_ids(&self) -> Vec<u64> {
        [self.repo.id].into_iter().chain(self.neighbours.iter().map(|it| it.repo.id)).collect()
    }

    pub fn is_visiting(&self) -> bool {
        self.repo.id != REPO_ID
    }

    /// Brings the open PRs from forks in line with their branches.
    pub fn follow_forks(&mut self, pusher: &Account) -> Result<()> {
        let moved = self.repo.open_pulls().filter(|pull| pull.fork.is_some()).filter_map(|pull| {
            let tip = self.head_repo(pull).branch(&pull.head_ref).map_or(NULL_SHA, String::as_str);
            (tip != pull.head_sha).then(|| (pull.number, tip.to_owned()))
        });
        for (number, tip) in moved.collect::<Vec<_>>() {
            self.head_moved(number, &tip, pusher)?;
        }
        Ok(())
    }
}
