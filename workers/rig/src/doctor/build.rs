//! What the agent will have to build each repo with, and what it will not.

use anyhow::Result;
use rig_config::Config;
use rig_effects::{Build, Home, Tried};

use super::{Report, github::Served};
use crate::worker;

/// Unless it `fetches`, only a missing tool or version is reported.
pub(super) async fn examine(
    config: &Config,
    home: &Home,
    repos: &[Served],
    fetches: bool,
    report: &mut Report,
) {
    for file in home.host.unreadable_settings() {
        report.warn(
            "Registries",
            &format!("{} cannot be parsed, so its registries are closed; mend it", file.display()),
        );
    }
    for served in repos {
        let what = format!("{} build", served.repo.name);
        let (tried, refused) = match try_build(config, home, served, fetches).await {
            Ok(outcome) => outcome,
            Err(error) => {
                report.fail(&what, &format!("{error:#}"));
                continue;
            }
        };
        for step in &tried {
            match step.failure() {
                Some(output) => report.fail(&what, &format!("{}\n{output}", step.summary())),
                None if step.lacks_a_tool() => {
                    report.warn(&what, &format!("{}; install it on the worker's PATH", step.summary()))
                }
                None if fetches => report.ok(&what, &step.summary()),
                None => {}
            }
        }
        if !refused.is_empty() {
            report.warn(
                &what,
                &format!("it was refused {}; add what it needs to `sandbox.hosts`", refused.join(", ")),
            );
        }
        if fetches {
            if tried.is_empty() {
                report.ok(
                    &what,
                    "it has no dependencies that rig knows of; the policy's `setup` can fetch any",
                );
            }
            let hosts: String =
                config.grants(Some(&served.repo.name)).hosts.iter().map(|it| format!(", {it}")).collect();
            let caps = home.host.caps().describe();
            report.ok(&what, &format!("the agent has the worker's registries{hosts}, and no other host"));
            report.ok(&what, &format!("a turn may use {caps}"));
        }
    }
}

async fn try_build(
    config: &Config,
    home: &Home,
    served: &Served,
    fetches: bool,
) -> Result<(Vec<Tried>, Vec<String>)> {
    let Served { github, repo, policy } = served;
    let base = match &policy.base {
        Some(base) => base.clone(),
        None => github.repo(repo).repository().await?.default_branch,
    };
    let access = worker::access(config.grants(Some(&repo.name)));
    home.try_build(Build { github, repo, base: &base, setup: policy.setup.as_deref(), access, fetches }).await
}
