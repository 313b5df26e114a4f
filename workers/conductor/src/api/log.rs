//! What an item's agents were told, and what they did.

use anyhow::Result;
use rig_effects::{LogEntry, read_log, skip_to_the_end};
use rig_lifecycle::text::{MAX_QUOTE, cut};
use rig_proto::{LogLine, LogPage, ReadLogRequest};

use super::{Api, item::MAX_LINE_BYTES};

const LOG_PARTS: usize = 200;
const LOG_LINES: usize = 400;

impl Api {
    pub(super) async fn log(
        &self,
        ReadLogRequest { item, is_review, cursor }: ReadLogRequest,
    ) -> Result<LogPage> {
        let ((item, status), store) = (self.find(&item).await?, &self.effects.store);
        let Some(attempt) = self.session(&item, &status, is_review).await? else {
            return Ok(LogPage::default());
        };
        let earliest = skip_to_the_end(store, &attempt, LOG_PARTS).await?;
        let (skips, mut cursor) = (earliest > cursor, earliest.max(cursor));
        let mut lines: Vec<_> = read_log(store, &attempt, &mut cursor).await?.iter().map(line).collect();
        let is_cut = lines.drain(..lines.len().saturating_sub(LOG_LINES)).count() > 0 || skips;
        Ok(LogPage { lines, cursor, is_cut })
    }
}

pub(super) fn wrote(by: String, text: &str) -> LogLine {
    LogLine { kind: "wrote".into(), by, text: cut(text.trim(), MAX_QUOTE), tool: String::new() }
}

fn line(entry: &LogEntry) -> LogLine {
    let (kind, tool, text) = match entry {
        LogEntry::Begun { turn, worker, .. } => ("begun", "", format!("Turn {turn}, on {worker}")),
        LogEntry::Wrote { by, text } => return wrote(by.clone(), text),
        LogEntry::Told { text } => ("told", "", text.clone()),
        LogEntry::Said { text } => ("said", "", text.clone()),
        LogEntry::Used { tool, input } if tool == LogEntry::OUTPUT => {
            let words = ["message", "summary"].iter().find_map(|name| input[name].as_str());
            ("said", "", words.map_or_else(|| LogEntry::input_as_text(input, true), String::from))
        }
        LogEntry::Used { tool, input } => {
            ("used", tool.trim_start_matches("mcp__"), LogEntry::input_as_text(input, false))
        }
        LogEntry::Got { text, failed } => (if *failed { "failed" } else { "got" }, "", text.clone()),
    };
    // What the agent says may be a question, whose point is at its end.
    let limit = if kind == "said" { MAX_QUOTE } else { MAX_LINE_BYTES };
    LogLine { by: String::new(), kind: kind.into(), tool: tool.into(), text: cut(text.trim(), limit) }
}
