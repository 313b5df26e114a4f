//! `rig logs`.

use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use rig_config::Config;
use rig_effects::{LogEntry, read_log};
use rig_lifecycle::names::{Attempt, session_key};

use super::item;
use crate::{clients, telemetry::say};

const PACE: Duration = Duration::from_secs(1);
const LINES_SHOWN: usize = 12;
const LINES_AT_THE_START: usize = 4;
const BOLD: Style = Style::new().bold();

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rig logs 42 -f\n  rig logs owner/repo#57/review --full")]
pub struct Logs {
    #[arg(help = item::HELP)]
    item: String,
    /// Go on until the item ends
    #[arg(short, long)]
    follow: bool,
    /// Do not shorten long messages and output
    #[arg(long)]
    full: bool,
    /// Print JSON, one entry to a line
    #[arg(long)]
    json: bool,
}

impl Logs {
    pub async fn run(self, config: &Config) -> Result<()> {
        let ((temporal, id, mut status), store) =
            (item::find(&self.item, config).await?, clients::store(config)?);
        let mut cursor = String::new();
        loop {
            let goes_on = self.follow && temporal.is_running(&id).await?;
            if status.session_id.is_empty() {
                status = temporal.memo(&id).await?.unwrap_or(status);
            }
            if !status.session_id.is_empty()
                && let Some(attempt) = store.find::<Attempt>(&session_key(&status.session_id)).await?
            {
                for entry in read_log(&store, &attempt, &mut cursor).await? {
                    say(if self.json { serde_json::to_string(&entry)? } else { self.show(&entry) });
                }
            }
            if !goes_on {
                break;
            }
            tokio::time::sleep(PACE).await;
        }
        if cursor.is_empty() && !self.json {
            say(format_args!("The store {} has no turn of {id}.", clients::store_name(config)));
        }
        Ok(())
    }

    fn show(&self, entry: &LogEntry) -> String {
        let (style, label, text) = match entry {
            LogEntry::Begun { turn, worker, at } => {
                return format!(
                    "\n{BOLD}Turn {turn}, on {worker}, at {}{BOLD:#}",
                    at.parse().map_or(at.clone(), |it: jiff::Timestamp| it.strftime("%F %T UTC").to_string())
                );
            }
            LogEntry::Told { text } => (AnsiColor::Cyan.on_default(), "told", text.clone()),
            LogEntry::Wrote { by, text } => (AnsiColor::Cyan.on_default(), "from", format!("{by}: {text}")),
            LogEntry::Said { text } => (BOLD, "says", text.clone()),
            LogEntry::Used { tool, input } if tool == LogEntry::OUTPUT => {
                (AnsiColor::Green.on_default(), "ends", LogEntry::input_as_text(input, true))
            }
            LogEntry::Used { tool, input } => {
                let what = LogEntry::input_as_text(input, self.full);
                (
                    AnsiColor::Yellow.on_default(),
                    "uses",
                    format!("{}: {what}", tool.trim_start_matches("mcp__")),
                )
            }
            LogEntry::Got { text, failed: false } => (Style::new().dimmed(), "gets", text.clone()),
            LogEntry::Got { text, failed: true } => (AnsiColor::Red.on_default(), "fail", text.clone()),
        };
        // The agent's words must not steer the terminal.
        let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
        let mut lines: Vec<_> = text.trim().lines().map(String::from).collect();
        if !self.full && lines.len() > LINES_SHOWN {
            // A command's result is at the end of its output.
            let left_out = LINES_AT_THE_START..lines.len() - (LINES_SHOWN - LINES_AT_THE_START - 1);
            let note = format!("… {} more lines", left_out.len());
            lines.splice(left_out, [note]);
        }
        format!("{style}{label}{style:#}  {}", lines.join("\n      "))
    }
}
