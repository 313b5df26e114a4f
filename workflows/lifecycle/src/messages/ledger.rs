//! These messages describe digests and amounts of money.

use crate::{
    calls::Post,
    reports::{
        costs::Sum,
        digest::{Counts, Summary},
    },
    text::{MAX_REASON, clip, code},
};

/// Formats an amount, with a leading tilde if any of it is an estimate.
pub fn dollars(usd: f64, is_estimate: bool) -> String {
    let digits = if usd > 0.0 && usd < 0.1 { 3 } else { 2 };
    format!("{}${usd:.digits$}", if is_estimate { "~" } else { "" })
}

pub fn spent(sum: &Sum) -> String {
    dollars(sum.cost_usd, sum.estimated_usd > 0.0)
}

/// Formats a duration in its largest unit, and adds the next unit from one hour up.
pub fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn digest_in_short(summary: &Summary) -> String {
    let Counts { pull_requests, opened, merged, closed, .. } = summary.counts;
    let noun = if pull_requests == 1 { "pull request" } else { "pull requests" };
    let head = format!(
        "Digest of {}: {pull_requests} active {noun}; {opened} opened, {merged} merged, {closed} closed. rig spent {}.",
        summary.run.period,
        spent(&summary.spent)
    );
    let failures = summary
        .failed
        .iter()
        .map(|(repo, why)| format!("\nCould not read {repo}: {}", code(&clip(why, MAX_REASON))));
    [head].into_iter().chain(failures).collect()
}

pub fn digest_post(summary: &Summary) -> Post {
    let action = format!("To get the tables and the report: `rig digest fetch {}`", summary.run.id);
    Post {
        cause: summary.run.id.clone(),
        text: digest_in_short(summary),
        action: Some(action),
        ..Post::default()
    }
}
