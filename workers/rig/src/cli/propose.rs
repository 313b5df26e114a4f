//! `rig propose`.

use anyhow::{Result, bail};
use rig_config::Config;
use rig_effects::proposals;
use rig_lifecycle::{
    calls::Proposed,
    names::{Item, RepoName},
    reports::proposals::MAX_OPEN,
};
use serde_json::json;

use crate::{
    clients,
    sign_in::{Role, check_repo, connect},
    telemetry::say,
};

#[derive(clap::Args)]
#[command(
    after_help = "It needs a conductor and a review worker, and spends $5 at most.\n\nExample:\n  rig propose owner/name"
)]
pub struct Propose {
    #[arg(value_name = "OWNER/NAME")]
    repo: RepoName,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Propose {
    pub async fn run(self, config: &Config) -> Result<()> {
        let repo = check_repo(&connect(config, Role::Dev).await?, &self.repo, Role::Dev).await?;
        let (store, temporal) = (clients::store(config)?, clients::temporal(config, "rig-cli").await?);
        clients::require_conductor(&temporal).await?;
        let job = proposals::job(&repo);
        temporal.start(&job).await?;
        eprintln!("Studying how {} has fared, on a review worker. It goes on if you leave.", repo.name);
        let (issues, failed_queries) = match temporal.result(&job.id).await? {
            Proposed::Studied { issues, failed_queries } => (issues, failed_queries),
            Proposed::TooManyOpen => {
                bail!(
                    "{} has {MAX_OPEN} open proposals; finish some, or close them as not planned",
                    repo.name
                )
            }
            Proposed::NotServed => bail!("rig does not serve {}; add it to `repos`", repo.name),
        };
        let mut filed = Vec::new();
        for number in issues {
            filed.push(proposals::record(&store, &Item::new(&repo, number)).await?);
        }
        if self.json {
            say(json!({ "proposals": filed, "failed_queries": failed_queries }));
            return Ok(());
        }
        failed_queries.iter().for_each(|why| eprintln!("Warning: {why}"));
        if filed.is_empty() {
            say("Architect-E found nothing new to propose.");
        }
        filed.iter().for_each(|it| say(format_args!("#{} {}\n  {}", it.number, it.proposal.title, it.url)));
        Ok(())
    }
}
