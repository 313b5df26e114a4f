//! `rig status`.

use std::{io::IsTerminal, time::Duration};

use anyhow::Result;
use jiff::tz::TimeZone;
use rig_config::Config;
use rig_effects::fleet_status;
use rig_lifecycle::{
    messages::{cost, fleet_switched},
    text::clip,
};
use rig_proto::Status;
use rig_temporal::Temporal;
use serde_json::json;

use super::{item, table::table};
use crate::{clients, telemetry::say};

const ENDED_ITEMS_SHOWN: usize = 20;
const PACE: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rig status --watch\n  rig status https://github.com/owner/repo/pull/57")]
pub struct Show {
    #[arg(help = item::HELP)]
    item: Option<String>,
    /// Show it again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub async fn run(self, config: &Config) -> Result<()> {
        let (temporal, id) = match &self.item {
            Some(typed) => item::find(typed, config).await.map(|(temporal, id, _)| (temporal, Some(id)))?,
            None => (clients::temporal(config, "rig-cli").await?, None),
        };
        let mut shown = String::new();
        loop {
            let page = match &id {
                Some(id) => self.item_page(&temporal, id, config).await?,
                None => self.list_page(&temporal, config).await?,
            };
            if page != shown {
                if self.watch && !self.json && std::io::stdout().is_terminal() {
                    print!("{CLEAR_SCREEN}");
                }
                say(&page);
                shown = page;
            }
            if !self.watch {
                return Ok(());
            }
            tokio::time::sleep(PACE).await;
        }
    }

    async fn item_page(&self, temporal: &Temporal, id: &str, config: &Config) -> Result<String> {
        let (status, timeline) =
            (temporal.status(id).await?.unwrap_or_default(), temporal.past(id).await?.timeline);
        if self.json {
            let mut page = serde_json::to_value(&status)?;
            page["timeline"] = timeline.iter().map(|(at, text)| json!({ "at": at, "text": text })).collect();
            return Ok(serde_json::to_string_pretty(&page)?);
        }
        let events = timeline.into_iter().map(|(at, text)| {
            [at.to_zoned_datetime(TimeZone::system()).strftime("%b %d %H:%M:%S").to_string(), text]
        });
        let parts = [one(&status), item::brief(temporal, &status, config).await?, table(events)];
        Ok(parts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join("\n\n"))
    }

    async fn list_page(&self, temporal: &Temporal, config: &Config) -> Result<String> {
        let items: Vec<_> =
            temporal.issues(ENDED_ITEMS_SHOWN).await?.into_iter().map(|run| run.status).collect();
        let page = match (self.json, items.is_empty()) {
            (true, _) => return Ok(serde_json::to_string_pretty(&items)?),
            (false, true) => format!("No items yet. Add the label `{}` to an issue.", config.labels.ready),
            (false, false) => all(&items),
        };
        Ok(if fleet_status(temporal).await?.is_paused {
            format!("{page}\n\n{}", fleet_switched(true))
        } else {
            page
        })
    }
}

fn all(items: &[Status]) -> String {
    let header = ["ITEM", "TITLE", "PHASE", "PR", "COST", "WAITING FOR"].map(String::from);
    let rows = items.iter().map(|it| {
        [it.item.clone(), clip(&it.title, 40), it.phase.clone(), pr(it), cost(it), it.waiting_for.clone()]
    });
    table([header].into_iter().chain(rows))
}

fn one(status: &Status) -> String {
    let fields = [
        ("Item", status.item.clone()),
        ("Title", status.title.clone()),
        ("Phase", status.phase.clone()),
        ("Waiting for", status.waiting_for.clone()),
        ("PR", pr(status)),
        ("Head", status.head.clone()),
        ("Worker", status.worker.clone()),
        ("Session", status.session_id.clone()),
        ("Cost", cost(status)),
    ];
    let notes = status.notes.iter().map(|note| ("Note", note.clone()));
    table(
        fields
            .into_iter()
            .chain(notes)
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.into(), value]),
    )
}

fn pr(status: &Status) -> String {
    let own = (status.pr > 0).then(|| format!("#{}", status.pr));
    own.into_iter()
        .chain(status.stacked_on.last().map(|lower| format!("on #{lower}")))
        .collect::<Vec<_>>()
        .join(" ")
}
