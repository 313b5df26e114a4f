//! What people may change while rig runs: profiles, the team's defaults, the repos and their review guidance.

use anyhow::Result;
use rig_effects::{guidance, preferences as stored};
use rig_github::{Found, Permission, model::User};
use rig_lifecycle::{
    messages::OPERATOR,
    names::Repo,
    reports::guidance::Refused,
    settings::preferences::{self, NotSaved, Owner, Preferences},
};
use rig_proto::{
    EditGuidanceRequest, EnableRepoRequest, GetGuidanceRequest, GetSettingsRequest, GuidanceHistory,
    GuidanceVersion, RollBackGuidanceRequest, SaveSettingsRequest, Saved, Setting, SettingsPage,
};
use tonic::Status;

use super::{Api, repo_name};

const VERSIONS_LISTED: usize = 30;

fn owner(login: &str) -> Result<Owner<'_>> {
    if login.len() <= 100 && login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        Ok(Some(login).filter(|it| !it.is_empty()))
    } else {
        Err(Status::invalid_argument("that is not a login on GitHub").into())
    }
}

impl Api {
    pub(super) async fn settings(
        &self,
        GetSettingsRequest { login }: GetSettingsRequest,
    ) -> Result<SettingsPage> {
        self.require_known(&login).await?;
        let (owner, saved) = (owner(&login)?, stored::read(&self.effects.store).await?);
        let setting = |key: &&str| {
            let locked = preferences::locked(&self.supervisor.file, owner, key);
            Setting {
                key: key.to_string(),
                is_locked: locked.is_some(),
                value: locked.or(saved.value(owner, key).map(String::from)).unwrap_or_default(),
                options: preferences::options(key).iter().map(ToString::to_string).collect(),
            }
        };
        Ok(SettingsPage { settings: preferences::keys(owner).iter().map(setting).collect() })
    }

    pub(super) async fn save(
        &self,
        SaveSettingsRequest { login, actor, changes }: SaveSettingsRequest,
    ) -> Result<Saved> {
        let owner = owner(&login)?;
        self.require_known(&login).await?;
        let refusal = |why: NotSaved| match why {
            NotSaved::Invalid { .. } => Status::invalid_argument(why.to_string()),
            NotSaved::Conflict { .. } => Status::aborted(why.to_string()),
        };
        let change =
            |now: &Preferences| Ok(now.changed(&self.supervisor.file, owner, &changes).map_err(refusal)?);
        stored::change(&self.effects.store, &actor, change).await?;
        self.supervisor.reload().await.map(|()| Saved {})
    }

    pub(super) async fn enable(
        &self,
        EnableRepoRequest { repo, is_enabled, login }: EnableRepoRequest,
    ) -> Result<Saved> {
        let name = repo_name(&repo)?;
        let repo = match (is_enabled, self.served(name.as_str())) {
            (true, Ok(_)) => return Ok(Saved {}),
            (true, Err(_)) => {
                let found = self.effects.dev.find_repo(&name).await.found()?;
                self.require_writer(found.map(|it| Repo { id: it.id, name: name.clone() }), &login).await?;
                (self.check_repo)(name)
                    .await
                    .map_err(|why| Status::failed_precondition(format!("{why:#}")))?
            }
            (false, served) => {
                let repo = served?;
                // The access check is skipped for a repo that is gone, or nobody could ever remove it.
                if self.effects.dev.repo(&repo).repository().await.found()?.is_some() {
                    self.require_writer(Some(repo.clone()), &login).await?;
                }
                self.require_idle(&repo).await.map(|()| repo)?
            }
        };
        let change = |now: &Preferences| {
            let mut changed = now.clone();
            changed.repos.retain(|it| it.id != repo.id);
            changed.repos.extend(is_enabled.then(|| repo.clone()));
            Ok(changed)
        };
        stored::change(&self.effects.store, if login.is_empty() { OPERATOR } else { &login }, change).await?;
        self.supervisor.reload().await?;
        self.supervisor.schedule().await.map(|()| Saved {})
    }

    /// A profile of a login with a slip in it would never apply to anyone.
    async fn require_known(&self, login: &str) -> Result<()> {
        let Some(login) = owner(login)? else { return Ok(()) };
        if self.effects.dev.identity().is(login)
            || self.admins.iter().any(|it| it.eq_ignore_ascii_case(login))
        {
            return Ok(());
        }
        for repo in &self.effects.settings().repos {
            if self
                .standing(login, repo, false)
                .await?
                .is_some_and(|(permission, _)| permission != Permission::None)
            {
                return Ok(());
            }
        }
        Err(Status::not_found(format!(
            "nobody called `{login}` on GitHub can read a repository that rig serves; check the login"
        ))
        .into())
    }

    /// A repo that rig cannot see gets the same answer, so that nobody learns which exist.
    async fn require_writer(&self, repo: Option<Repo>, login: &str) -> Result<()> {
        let is_allowed = match repo {
            _ if login.is_empty() => true,
            Some(repo) => self.effects.dev.repo(&repo).has_write_access(&User::named(login)).await?,
            None => false,
        };
        let why = "both you and rig need write access to that repository; check its name, and rig's access";
        Ok(is_allowed.then_some(()).ok_or_else(|| Status::permission_denied(why))?)
    }

    /// Refuses to remove a repo that `rig.toml` lists, or one with running items, which nothing would wake any more.
    async fn require_idle(&self, repo: &Repo) -> Result<()> {
        let (name, running) = (&repo.name, self.effects.temporal.issues(0).await?);
        let why = if self.supervisor.file.repos.contains(repo) {
            format!("{name} is in rig.toml; take it out there")
        } else if let Some(it) =
            running.iter().find(|it| it.is_running && it.id.starts_with(&format!("{name}#")))
        {
            format!("{} is under way; let the repository's items end, or cancel them", it.id)
        } else {
            return Ok(());
        };
        Err(Status::failed_precondition(why).into())
    }

    pub(super) async fn guidance(
        &self,
        GetGuidanceRequest { repo }: GetGuidanceRequest,
    ) -> Result<GuidanceHistory> {
        let history = guidance::history(&self.effects.store, &self.served(&repo)?, VERSIONS_LISTED).await?;
        let version = |it: guidance::Version| GuidanceVersion {
            number: it.number,
            at: it.at.to_string(),
            text: it.guidance.text(),
            by: it.by,
            cause: it.cause,
        };
        Ok(GuidanceHistory { versions: history.into_iter().map(version).collect() })
    }

    pub(super) async fn edit(
        &self,
        EditGuidanceRequest { repo, actor, base, text }: EditGuidanceRequest,
    ) -> Result<Saved> {
        saved(guidance::edit(&self.effects.store, &self.served(&repo)?, base, &text, &actor).await)
    }

    pub(super) async fn roll_back(
        &self,
        RollBackGuidanceRequest { repo, actor, version, base }: RollBackGuidanceRequest,
    ) -> Result<Saved> {
        saved(guidance::roll_back(&self.effects.store, &self.served(&repo)?, version, base, &actor).await)
    }
}

fn saved(version: Result<u32>) -> Result<Saved> {
    version.map(|_| Saved {}).map_err(|error| match error.downcast_ref() {
        Some(Refused::Conflict) => Status::aborted(error.to_string()).into(),
        Some(Refused::TooLong(_)) => Status::invalid_argument(error.to_string()).into(),
        None => error,
    })
}
