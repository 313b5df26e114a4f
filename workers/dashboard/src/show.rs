//! Values, as the templates show them. Nothing here makes markup: the templates escape all of it.

use jiff::Timestamp;
use rig_lifecycle::messages;
pub use rig_lifecycle::messages::duration;
use rig_proto::{CostSum, Status};

/// rig's own words, in pieces. Each says whether it is code.
pub fn spans(text: &str) -> Vec<(bool, &str)> {
    text.split('`').enumerate().map(|(index, piece)| (index % 2 == 1, piece)).collect()
}

/// Empty for what is no time.
pub fn age(time: &str) -> String {
    time.parse().map(|time| duration(Timestamp::now().duration_since(time).as_secs())).unwrap_or_default()
}

/// Until the script has put it into the reader's own zone.
pub fn time(time: &str) -> String {
    time.parse().map(|time: Timestamp| time.strftime("%b %-d, %H:%M UTC").to_string()).unwrap_or_default()
}

pub fn dollars(usd: f64) -> String {
    messages::dollars(usd, false)
}

/// With what its sub-issues have cost.
pub fn cost(status: &Status) -> String {
    messages::dollars(status.cost_usd + status.children_cost_usd, status.cost_is_estimate)
}

/// A parent is `working` for as long as it has open sub-issues, even if none of them is.
pub fn phase(status: &Status) -> &str {
    if status.is_stalled && status.is(rig_proto::Phase::Working) { "waiting" } else { &status.phase }
}

pub fn review_path(item: &str) -> String {
    format!("/review?{}", serde_urlencoded::to_string([("item", item)]).unwrap_or_default())
}

pub fn sum(sum: &CostSum) -> String {
    messages::dollars(sum.cost_usd, sum.is_estimate)
}

pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// That of a review leads to its PR's number, for which there is no page.
pub fn path_of(item: &str) -> String {
    format!("/items/{}", item.replace('#', "/"))
}

pub fn title(status: &Status) -> &str {
    if status.title.is_empty() { &status.item } else { &status.title }
}

/// What it waits for, or how it ended.
pub fn standing(status: &Status) -> String {
    match &status.stacked_on[..] {
        _ if status.waiting_for.is_empty() => status.notes.first().cloned().unwrap_or_default(),
        [] => format!("Waiting for {}", status.waiting_for),
        below => format!("{} Waiting for {}", rig_lifecycle::messages::stacked_on(below), status.waiting_for),
    }
}

pub fn short(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// Without the spaces of no width that keep an agent's words from acting on GitHub.
pub fn as_typed(markdown: &str) -> String {
    markdown.replace('\u{200b}', "")
}

/// A Markdown code block, without its first and last line.
pub fn unfenced(block: &str) -> &str {
    block.trim().split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n')).map_or(block, |(code, _)| code)
}

/// An item as it is written in the repo of `home`.
pub fn within<'a>(item: &'a str, home: &str) -> &'a str {
    item.strip_prefix(home.split('#').next().unwrap_or_default())
        .filter(|it| it.starts_with('#'))
        .unwrap_or(item)
}
