//! Signing in to GitHub for a role, and making sure that the role can do its job.

use anyhow::{Context, Result, bail, ensure};
use rig_config::{App, Config};
use rig_github::{Credential, Endpoints, GitHub, RepoApi, model::Repository};
use rig_lifecycle::{
    names::{Repo, RepoName},
    settings::model_choice,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Dev,
    MacosDev,
    Review,
}

impl Role {
    pub fn agent(self) -> model_choice::Role {
        if self == Role::Review { model_choice::Role::Reviewer } else { model_choice::Role::Developer }
    }

    /// As in `github.apps`.
    pub fn key(self) -> &'static str {
        match self {
            Role::Dev => "dev",
            Role::MacosDev => "macos",
            Role::Review => "review",
        }
    }

    /// rig works without each of these, but for what it names.
    pub fn optional_permissions(self) -> &'static [(&'static str, &'static str, &'static str)] {
        const WORKFLOWS: (&str, &str, &str) = ("workflows", "write", "push a change to a workflow file");
        match self {
            Role::Dev => &[
                ("actions", "write", "re-run a check"),
                ("deployments", "read", "see a deployment that `smoke` names"),
                WORKFLOWS,
            ],
            Role::MacosDev => &[WORKFLOWS],
            Role::Review => &[],
        }
    }

    pub fn app_permissions(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Role::Dev => &[
                ("contents", "write"),
                ("issues", "write"),
                ("pull_requests", "write"),
                ("statuses", "write"),
                ("checks", "read"),
            ],
            Role::MacosDev => &[
                ("contents", "write"),
                ("issues", "read"),
                ("pull_requests", "read"),
                ("statuses", "read"),
                ("checks", "read"),
                ("actions", "read"),
            ],
            Role::Review => &[("contents", "read"), ("pull_requests", "write"), ("statuses", "write")],
        }
    }
}

/// An account, and the configured repos as it found them.
#[derive(Clone)]
pub struct SignedIn {
    pub github: GitHub,
    pub repos: Vec<Repo>,
}

pub async fn sign_in(config: &Config, role: Role) -> Result<SignedIn> {
    let (github, mut repos) = (connect(config, role).await?, Vec::new());
    for name in &config.repos {
        repos.push(check_repo(&github, name, role).await?);
    }
    Ok(SignedIn { github, repos })
}

pub async fn connect(config: &Config, role: Role) -> Result<GitHub> {
    let apps = &config.github.apps;
    let own_app = match role {
        Role::Dev => &apps.dev,
        Role::MacosDev => &apps.macos,
        Role::Review => &apps.review,
    };
    connect_as(config, own_app.as_ref().or(apps.dev.as_ref())).await
}

/// With no App, as the person whose token this is.
pub async fn connect_as(config: &Config, app: Option<&App>) -> Result<GitHub> {
    let (credential, hint) = match app {
        Some(app) => (
            Credential::App { id: app.id, key: app.key()? },
            format!("check the id and the key of App {}", app.id),
        ),
        None => (
            Credential::Token(config.github_token()?),
            "check the token, or sign in again with `gh auth login`".into(),
        ),
    };
    let github = &config.github;
    let endpoints =
        Endpoints { api: github.api_url.clone(), graphql: github.graphql_url(), git: github.git_url() };
    GitHub::sign_in(endpoints, credential).await.map_err(|error| match error.refusal(&[401, 403, 404]) {
        Some(why) => anyhow::anyhow!("GitHub refused to sign rig in ({why}); {hint}"),
        None => anyhow::Error::from(error).context("cannot sign in to GitHub"),
    })
}

pub async fn check_repo(github: &GitHub, name: &RepoName, role: Role) -> Result<Repo> {
    let found = find(github, name).await?;
    let repo = Repo { id: found.id, name: name.clone() };
    check_access(&github.repo(&repo), &found, role).await?;
    Ok(repo)
}

async fn find(github: &GitHub, name: &RepoName) -> Result<Repository> {
    let identity = github.identity();
    match github.find_repo(name).await {
        Err(error) if error.refusal(&[404]).is_some() && identity.app_slug.is_some() => {
            bail!(
                "the App {} is not installed on {name}; install it there, or check the name",
                identity.login
            )
        }
        Err(error) if error.refusal(&[404]).is_some() => {
            bail!(
                "{} cannot see {name}; check the name, and that the token covers that repository",
                identity.login
            )
        }
        found => found.with_context(|| format!("cannot read {name}")),
    }
}

async fn check_access(api: &RepoApi, repository: &Repository, role: Role) -> Result<()> {
    let (identity, name) = (api.identity(), &api.repo().name);
    let login = &identity.login;
    if let Some(granted) = api.app_permissions().await? {
        let lacks = |(permission, level): &&(&str, &str)| {
            !granted.get(*permission).is_some_and(|has| has == level || has != "read")
        };
        let missing: Vec<_> =
            role.app_permissions().iter().filter(lacks).map(|(it, level)| format!("{it}: {level}")).collect();
        ensure!(
            missing.is_empty(),
            "the App {login} lacks permissions on {name} ({}); add them in its settings, and accept them for the installation",
            missing.join(", ")
        );
        return Ok(());
    }
    ensure!(
        repository.permissions.as_ref().is_some_and(|it| it.push),
        "{login} has no write access to {name}; use the token of someone who has"
    );
    let covers_repos =
        |scopes: &Vec<String>| scopes.iter().any(|scope| matches!(scope.as_str(), "repo" | "public_repo"));
    ensure!(
        identity.scopes.as_ref().is_none_or(covers_repos),
        "the token of {login} lacks the scope `repo`; add it, or run `gh auth refresh --scopes repo`"
    );
    // Only real reads tell what a fine-grained token may do.
    if let Some(branch) = api.branch(&repository.default_branch).await?.filter(|_| identity.scopes.is_none())
    {
        let hint = "give it read access to Actions, and write access to Commit statuses";
        let ci = api
            .skim_ci(&branch.commit.sha)
            .await
            .with_context(|| format!("the token cannot read the CI of {name}; {hint}"))?;
        ensure!(!ci.is_partial || ci.workflows.is_some(), "the token cannot read the CI of {name}; {hint}");
    }
    Ok(())
}
