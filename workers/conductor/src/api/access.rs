//! What a person may see and do. rig asks GitHub with its own account.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::Result;
use rig_github::{Found, Permission, model::User};
use rig_proto::{Access, GetAccessRequest, RepoAccess};

use super::Api;

const HOLDS_FOR: Duration = Duration::from_secs(30);

/// By login and repo id.
#[derive(Default)]
pub struct Known(Mutex<HashMap<(String, u64), (Instant, Standing)>>);

/// With whether the repo is private.
type Standing = (Permission, bool);

impl Api {
    pub(super) async fn access(
        &self,
        GetAccessRequest { login, is_fresh }: GetAccessRequest,
    ) -> Result<Access> {
        let (mut repos, is_operator, own) = (Vec::new(), login.is_empty(), self.effects.dev.identity());
        for repo in &self.effects.settings().repos {
            let (permission, is_private) = match is_operator {
                true => (Permission::Write, true),
                false => self.standing(&login, repo, is_fresh).await?,
            };
            repos.extend((permission != Permission::None).then(|| RepoAccess {
                name: repo.name.to_string(),
                can_write: permission == Permission::Write,
                is_private,
                is_locked: self.supervisor.file.repos.contains(repo),
            }));
        }
        let is_admin = is_operator || self.admins.iter().any(|admin| admin.eq_ignore_ascii_case(&login));
        let login = if is_operator && own.app_slug.is_none() { own.login.clone() } else { login };
        Ok(Access { repos, is_admin, login })
    }

    async fn standing(
        &self,
        login: &str,
        repo: &rig_lifecycle::names::Repo,
        is_fresh: bool,
    ) -> Result<Standing> {
        let (known, key) =
            (|| self.known_access.0.lock().expect("never poisoned"), (login.to_lowercase(), repo.id));
        known().retain(|_, (at, _)| at.elapsed() < HOLDS_FOR);
        if let Some((_, standing)) = known().get(&key).filter(|_| !is_fresh) {
            return Ok(*standing);
        }
        let api = self.effects.dev.repo(repo);
        let standing = match api.repository().await.found()? {
            Some(repository) => (api.permission(&User::named(login)).await?, repository.private),
            None => (Permission::None, true),
        };
        known().insert(key, (Instant::now(), standing));
        Ok(standing)
    }
}
