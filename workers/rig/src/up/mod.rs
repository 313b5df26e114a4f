//! `rig up`: Temporal, the conductor and both workers, in one command.

pub mod database;
pub mod dev_server;
mod first_start;

use anyhow::{Context, Result, ensure};
use rig_config::Config;
use rig_lifecycle::names::{Platform, RepoName};

use self::dev_server::DevServer;
use crate::{
    agents, clients,
    conductor::Conductor,
    dashboard,
    process::Process,
    sign_in::{Role, SignedIn, sign_in},
    telemetry::{announce, say},
    worker::Worker,
};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  rig up --repo owner/name\n  rig up --repo owner/name --issue 42 --no-ci"
)]
pub struct Up {
    /// The repository to serve, in place of the config's. May be given several times
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    repos: Vec<RepoName>,
    /// Work on this issue, and start no other
    #[arg(long, value_name = "N")]
    issue: Option<u64>,
    /// The repository has no CI, so do not wait for checks
    #[arg(long)]
    no_ci: bool,
    /// Fetch Temporal's CLI and the default agent's if they are missing, without asking
    #[arg(long)]
    fetch: bool,
}

impl Up {
    pub async fn run(self, mut config: Config) -> Result<()> {
        if !self.repos.is_empty() {
            config.repos = self.repos;
        }
        ensure!(
            self.issue.is_none() || config.repos.len() <= 1,
            "--issue needs one repository; name it with --repo"
        );
        if self.no_ci {
            for name in config.repos.clone() {
                config.repo.entry(name).or_default().policy.insert("ci".into(), "none".into());
            }
        }
        let config = &config;
        config.source.iter().for_each(|file| announce(format_args!("Settings: {}", file.display())));

        agents::offer_to_fetch(config, self.fetch).await?;

        // A Mac does the work that needs no Mac too, or nothing would run on a laptop.
        let on_a_mac = cfg!(target_os = "macos");
        let mut developer =
            Worker::prepare(config, if on_a_mac { Role::MacosDev } else { Role::Dev }, None).await?;
        let reviewer = Worker::prepare(config, Role::Review, None).await?;
        let conductor = Conductor::prepare(config).await?;
        let [mut pusher, reader] = [&conductor.dev, &conductor.reviewer]
            .map(|github| SignedIn { github: github.clone(), repos: conductor.repos.clone() });
        if on_a_mac {
            developer.also_serve(Platform::Linux);
            pusher = sign_in(config, Role::MacosDev).await?;
        }
        let server = DevServer::start_if_needed(config, self.fetch).await?;
        match self.issue {
            Some(number) => first_start::label(&conductor, number, &config.labels).await?,
            None => first_start::ask_about_labelled_issues(&conductor, &config.labels).await?,
        }

        let mut process = Process::new(clients::temporal(config, "rig-conductor").await?)?;
        match &server {
            Some(server) => announce(format_args!("Temporal UI: {}", server.ui_url)),
            None => {
                announce(format_args!("Using the Temporal server at {}.", clients::target(config)?.address))
            }
        }
        let store = conductor.store.clone();
        conductor.join(&mut process, config, self.issue, server.as_ref().map(|it| it.ui_url.clone())).await?;
        if let Some(link) = dashboard::link(config).await? {
            say(format_args!("Dashboard: {link}"));
        }
        for (worker, account) in [(developer, pusher), (reviewer, reader)] {
            process.add_worker(worker.serve(
                config,
                account,
                store.clone(),
                process.temporal.clone(),
                process.drain.clone(),
            ));
        }
        let Some(mut server) = server else { return process.run().await };
        let outcome = tokio::select! {
            outcome = process.run() => outcome,
            Err(error) = server.keep_running() => Err(error),
        };
        outcome.and(server.stop().await.context("cannot stop Temporal"))
    }
}
