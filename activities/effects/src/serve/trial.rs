//! What `rig doctor` tries in a worker's real sandbox.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use rig_agents::{Agent, Message, Ran, Run};
use rig_git::{Checkout, Committer, WorkingCopy};
use rig_github::GitHub;
use rig_lifecycle::{names::Repo, reports::rates::Rates, settings::model_choice::Role};
use rig_sandbox::{Access, AllowedHosts, ModelRoute, Routes};

use crate::{
    dependencies::{Dependencies, Tried, use_image},
    turn::sources::fetch_parts,
    worker::{Home, RoleSettings, remote},
};

/// A trial build uses a repo's base branch, as a new item would.
pub struct Build<'a> {
    pub github: &'a GitHub,
    pub repo: &'a Repo,
    pub base: &'a str,
    pub setup: Option<&'a str>,
    pub access: Access,
    /// When this is false, the trial checks only the tools and their versions.
    pub fetches: bool,
}

impl Home {
    /// Has the agent make one small call to the model.
    pub async fn try_model(&self, agent: &dyn Agent, role: &RoleSettings) -> Result<Ran> {
        let run = Run {
            role: Role::Reviewer,
            resume: false,
            instructions: "",
            choice: &role.choice,
            tools: None,
            servers: &role.servers,
            schema: &serde_json::json!({ "type": "object" }),
            // Any response uses up this tiny budget, so the agent makes no second call.
            model: ModelRoute::new(agent.api(), Rates::default(), f64::MIN_POSITIVE),
            routes: Routes::default(),
            time_limit: Duration::from_secs(60),
            log: &|_| {},
        };
        let messages =
            stream::iter([Message::new("This only tests the connection. End with an empty object.".into())]);
        let workspace = self.host.scratch_workspace(None, Access::default()).await?;
        let ran = rig_agents::run(agent, &workspace, &run, messages.boxed(), std::future::pending()).await;
        workspace.delete().await.and(ran)
    }

    /// Runs a command as a repo's `setup` is run, but with no network.
    pub async fn try_command(&self, script: &str) -> Result<()> {
        let workspace = self.host.scratch_workspace(None, Access::default()).await?;
        let proxy = workspace.start_proxy(Routes::default()).await?;
        let output = workspace.run_setup(script, &proxy.endpoint).await;
        workspace.delete().await.and(output)?.bytes().map(drop)
    }

    /// Returns the result of each step, and the hosts that the proxy refused.
    pub async fn try_build(&self, build: Build<'_>) -> Result<(Vec<Tried>, Vec<String>)> {
        let Build { github, repo, base, setup, access, fetches } = build;
        let (mirror, remote) = (self.mirror(repo.id).await?, remote(github, repo).await?);
        let (tip, _) = mirror.fetch(&remote, base, None).await?;
        let (mut submodules, mut has_large_files, mut routes) = (Vec::new(), false, Routes::default());
        if fetches {
            (submodules, has_large_files) = fetch_parts(github, &mirror, &remote, &[&tip]).await?;
            routes = Routes::for_building(&access.hosts, AllowedHosts::default()).with_internet(true);
        }
        let mut workspace = self.host.scratch_workspace(Some(mirror.folder()), access).await?;
        Committer { name: "rig".into(), email: "rig@localhost".into() }.sign_in(&mut workspace);
        let attempt = async {
            use_image(&workspace, &mirror, &tip, true).await?;
            let dependencies = Dependencies::of(&mirror, &tip, setup, &workspace).await?;
            let dependencies = if fetches { dependencies } else { dependencies.without_fetching() };
            let (git, branch_tip, last_push) = (WorkingCopy(&workspace), None, None);
            git.check_out(
                &Checkout { base, base_tip: &tip, branch: base, branch_tip, last_push, has_large_files },
                &tip,
            )
            .await?;
            git.check_out_submodules(&submodules).await?;
            let proxy = workspace.start_proxy(routes).await?;
            let tried = dependencies.run(&workspace, &proxy.endpoint).await?;
            Ok((tried, proxy.close().await.into_iter().collect()))
        };
        let outcome = attempt.await;
        workspace.delete().await.and(outcome)
    }
}
