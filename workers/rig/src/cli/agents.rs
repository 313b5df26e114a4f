//! `rig agents`.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use rig_config::Config;
use rig_proto::{Agent, ListAgentsRequest};

use super::table::table;
use crate::{clients, exit::Exit, telemetry::say};

#[derive(clap::Args)]
pub struct List {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub async fn run(self, config: &Config) -> Result<()> {
        let fleet = clients::api(config).await?.list_agents(ListAgentsRequest {}).await;
        let fleet = fleet
            .map_err(|status| Exit::Unreachable.because(anyhow!(clients::api_error(config, &status))))?
            .into_inner();
        if self.json {
            say(serde_json::to_string_pretty(&fleet)?);
            return Ok(());
        }
        let header =
            ["NAME", "ROLE", "PLATFORM", "VERSION", "STATE", "HEARD", "TURNS", "ITEMS"].map(String::from);
        if fleet.agents.is_empty() {
            say("No worker has been heard from. Start one with `rig worker dev`.")
        } else {
            say(table([header].into_iter().chain(fleet.agents.into_iter().map(row))))
        }
        fleet.unserved_queues.iter().for_each(|queue| say(format_args!("{queue} has work and no worker.")));
        Ok(())
    }
}

fn row(Agent { name, role, platform, version, items, slots, state, last_heard, .. }: Agent) -> [String; 8] {
    let ago =
        |at: Timestamp| jiff::SignedDuration::from_secs(Timestamp::now().duration_since(at).as_secs().max(0));
    let heard = last_heard.parse().map(|at| format!("{:#} ago", ago(at))).unwrap_or_default();
    let turns = if state == "up" && slots > 0 { format!("{}/{slots}", items.len()) } else { String::new() };
    [name, role, platform, version, state, heard, turns, items.join(", ")]
}
