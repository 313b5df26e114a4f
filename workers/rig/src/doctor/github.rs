//! Each identity's permissions on each repo, and each repo's policy.

use anyhow::{Context, Result};
use rig_config::Config;
use rig_github::{GitHub, RepoApi};
use rig_lifecycle::{
    names::Repo,
    settings::policy::{POLICY_PATH, Policy},
};

use super::{Report, rules};
use crate::sign_in::{Role, check_repo, connect};

/// A repo that the dev agent can work on.
pub(super) struct Served {
    pub github: GitHub,
    pub repo: Repo,
    pub policy: Policy,
}

pub(super) async fn examine(config: &Config, report: &mut Report) -> Vec<Served> {
    let mut served = Vec::new();
    if config.repos.is_empty() {
        report.fail("GitHub", "no repository is named; run `rig init`, or list `repos` in rig.toml");
    }
    let apps = &config.github.apps;
    for (role, is_used) in
        [(Role::Dev, true), (Role::Review, apps.dev.is_some()), (Role::MacosDev, apps.macos.is_some())]
    {
        if !is_used {
            continue;
        }
        let account = connect(config, role)
            .await
            .map(|github| (format!("signed in as {}", github.identity().login), github));
        let Some(github) = report.check(&format!("GitHub ({})", role.key()), account) else { continue };
        for name in &config.repos {
            let what = format!("{name} ({})", role.key());
            let repo = check_repo(&github, name, role)
                .await
                .map(|repo| ("it has the permissions that it needs".into(), repo));
            let Some(api) = report.check(&what, repo).map(|repo| github.repo(&repo)) else { continue };
            lacks(&api, role).await.iter().for_each(|lack| report.warn(&what, lack));
            if role == Role::Dev
                && let Some(policy) = report.check(&format!("{name} policy"), policy(config, &api).await)
            {
                rules::examine(config, &api, &policy, report).await;
                report.check(&format!("{name} reads"), super::reads::try_each(&api, &policy).await);
                served.push(Served { github: github.clone(), repo: api.repo().clone(), policy });
            }
        }
    }
    served
}

/// What rig can do without.
async fn lacks(api: &RepoApi, role: Role) -> Vec<String> {
    let Ok(Some(granted)) = api.app_permissions().await else {
        let lacks_scope =
            api.identity().scopes.as_ref().is_some_and(|all| all.iter().all(|scope| scope != "workflow"));
        let hint = "rig cannot push a change to a workflow file; run `gh auth refresh --scopes workflow`, or add that scope";
        return lacks_scope.then(|| hint.into()).into_iter().collect();
    };
    let missing = role
        .optional_permissions()
        .iter()
        .filter(|(name, level, _)| granted.get(*name).is_none_or(|has| has != level));
    missing.map(|(name, level, to)| format!("rig cannot {to}; give the App {name}: {level}")).collect()
}

async fn policy(config: &Config, api: &RepoApi) -> Result<(String, Policy)> {
    let default_branch = api.branch(&api.repository().await?.default_branch).await?;
    let file = api
        .file_at(
            POLICY_PATH,
            &default_branch.context("the repo has no commits; push a first one")?.commit.sha,
        )
        .await?;
    let policy = Policy::read(&config.policy_defaults(&api.repo().name), file.as_deref(), &config.caps)
        .with_context(|| format!("{POLICY_PATH} blocks every item; mend it on the default branch"))?;
    Ok((
        if file.is_some() {
            format!("{POLICY_PATH} is valid")
        } else {
            format!("there is no {POLICY_PATH}, so the defaults hold")
        },
        policy,
    ))
}
