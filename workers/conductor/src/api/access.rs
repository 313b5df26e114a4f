//! What a person may see and do. rig asks GitHub with its own account.

use anyhow::Result;
use rig_github::{Found, Permission, model::User};
use rig_lifecycle::names::Repo;
use rig_proto::{Access, GetAccessRequest, RepoAccess};

use super::Api;

/// This is a person's permission in a repo, and whether that repo is private.
pub(super) type Standing = (Permission, bool);

impl Api {
    pub(super) async fn access(
        &self,
        GetAccessRequest { login, is_fresh }: GetAccessRequest,
    ) -> Result<Access> {
        let (is_operator, own) = (login.is_empty(), self.effects.dev.identity());
        let is_admin = is_operator || self.admins.iter().any(|admin| admin.eq_ignore_ascii_case(&login));
        let (mut repos, mut lost_repos) = (Vec::new(), Vec::new());
        for repo in &self.effects.settings().repos {
            let (name, is_locked) = (repo.name.to_string(), self.supervisor.file.repos.contains(repo));
            let standing = if is_operator {
                Some((Permission::Write, true))
            } else {
                self.standing(&login, repo, is_fresh).await?
            };
            match standing {
                None => lost_repos.extend((is_admin && !is_locked).then_some(name)),
                Some((Permission::None, _)) => {}
                Some((permission, is_private)) => {
                    repos.push(RepoAccess {
                        name,
                        can_write: permission == Permission::Write,
                        is_private,
                        is_locked,
                    });
                }
            }
        }
        let login = if is_operator && own.app_slug.is_none() { own.login.clone() } else { login };
        Ok(Access { repos, is_admin, login, lost_repos })
    }

    /// Returns `None` if rig cannot see the repo.
    pub(super) async fn standing(
        &self,
        login: &str,
        repo: &Repo,
        is_fresh: bool,
    ) -> Result<Option<Standing>> {
        let key = (login.to_lowercase(), repo.id);
        if let Some(standing) = self.caches.standings.get(&key).filter(|_| !is_fresh) {
            return Ok(standing);
        }
        let api = self.effects.dev.repo(repo);
        let standing = match api.repository().await.found()? {
            Some(repository) => Some((api.permission(&User::named(login)).await?, repository.private)),
            None => None,
        };
        self.caches.standings.insert(key, standing);
        Ok(standing)
    }
}
