//! What a person may see and do. rig asks GitHub with its own account.

use anyhow::Result;
use rig_github::{Found, Permission, model::User};
use rig_lifecycle::names::{Key, Repo, digest};
use rig_proto::{Access, EndSessionRequest, GetAccessRequest, RepoAccess, Saved};

use super::Api;
use rig_effects::fleet_status;
use tonic::Status;

/// This is a person's permission in a repo, and whether that repo is private.
pub(super) type Standing = (Permission, bool);

impl Api {
    pub(super) async fn access(
        &self,
        GetAccessRequest { login, is_fresh, session }: GetAccessRequest,
    ) -> Result<Access> {
        if !session.is_empty() && self.effects.store.has(&ended_key(&session)).await? {
            return Err(Status::unauthenticated("that session has ended").into());
        }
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
        let is_fleet_paused = fleet_status(&self.effects.temporal).await.is_ok_and(|it| it.is_paused);
        Ok(Access { repos, is_admin, login, lost_repos, is_fleet_paused })
    }

    pub(super) async fn sign_out(&self, EndSessionRequest { session }: EndSessionRequest) -> Result<Saved> {
        self.effects.store.put(&ended_key(&session), &true).await.map(|()| Saved {})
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

fn ended_key(session: &str) -> Key {
    Key(format!("ended-sessions/{}", digest(session)))
}
