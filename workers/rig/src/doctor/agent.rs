//! The agents, their sandbox, and their way to the model.

use anyhow::{Result, bail, ensure};
use rig_agents::Ending;
use rig_config::Config;
use rig_effects::Home;
use rig_lifecycle::{
    calls::Shortage,
    names::Platform,
    settings::model_choice::{AgentName, ModelChoice, Role},
};

use super::{Doctor, Report, build, github::Served};
use crate::{agents, worker};

pub(super) async fn examine(config: &Config, doctor: &Doctor, repos: &[Served], report: &mut Report) {
    if let Some(key) = &config.commits.signing_key_file {
        report.check(
            "Signing",
            rig_git::check_signing_key(key).await.map(|()| (key.display().to_string(), ())),
        );
    }
    let Some(home) = report.check("Sandbox", open(config).await) else { return };
    if config.sandbox.is_off {
        report.warn("Sandbox", "it is off, so the agent can read and reach whatever this user can");
    }
    if doctor.xcode || cfg!(target_os = "macos") {
        let hint = "xcodebuild does not run in the sandbox; install Xcode, and run `sudo xcodebuild -runFirstLaunch`";
        let needs_it = doctor.xcode || repos.iter().any(|it| it.policy.platform == Platform::Macos);
        match home.try_command("xcodebuild -version").await {
            Ok(()) => report.ok("Xcode", "xcodebuild runs in the sandbox"),
            Err(error) if needs_it => report.fail("Xcode", &format!("{hint}\nbecause: {error:#}")),
            Err(_) => report.warn("Xcode", &format!("only items for macOS need it, and {hint}")),
        }
    }
    build::examine(config, &home, repos, doctor.build, report).await;
    if doctor.build {
        return;
    }
    let roles =
        [(Role::Developer, "Dev agent"), (Role::Reviewer, "Reviewer"), (Role::Architect, "Architect")];
    let mut trials = roles.map(|(role, what)| (what, role, agents::usual(config, role))).to_vec();
    trials.extend(config.agent.fallback_agent.map(|agent| ("Fallback agent", Role::Developer, agent)));
    // An agent that fails once would only fail in the same way for its other roles.
    let mut failed = Vec::new();
    for (what, role, agent) in trials {
        if !failed.contains(&agent)
            && report.check(what, call_the_model(config, &home, role, agent).await).is_none()
        {
            failed.push(agent);
        }
    }
}

async fn open(config: &Config) -> Result<(String, Home)> {
    Ok(("commands run in it".into(), worker::open_home(config, &config.data_dir.join("doctor")).await?))
}

async fn call_the_model(config: &Config, home: &Home, role: Role, agent: AgentName) -> Result<(String, ())> {
    let mut settings = worker::role_settings(config, role)?;
    settings.choice = ModelChoice::of_agent(agent).or(settings.choice.meant_for(AgentName::default()));
    let ran = home.try_model(&*agents::install(config, home, agent).await?, &settings).await?;
    let Some(name) = ran.spent.usage.keys().next() else {
        match ran.ending {
            Ending::Refused(Shortage::SignInFailed) => {
                bail!("the model refused the sign-in; check {}", agents::how_to_sign_in(agent))
            }
            Ending::Refused(Shortage::NoCredit) => bail!("the model's account has no credit; add some"),
            Ending::Refused(Shortage::SpendLimit) => {
                bail!("the spend limit of the model's account is reached; raise it")
            }
            Ending::Refused(_) => {
                bail!("the model's usage limit is reached; wait for it to reset, or use another key")
            }
            Ending::Failed(why) | Ending::Rejected(why) | Ending::ModelUnavailable(why) => {
                bail!("the model did not answer; check `agent.model` and the agent's `base_url`. {why}")
            }
            _ => bail!("the model did not answer in time; check the agent's `base_url` and the network"),
        }
    };
    ensure!(
        ran.failed_servers.is_empty(),
        "the MCP server `{}` did not start; check its `url`, or that its `command` is on the worker's PATH",
        ran.failed_servers.join("` and `")
    );
    Ok((format!("{name} answers through {}", agent.title()), ()))
}
