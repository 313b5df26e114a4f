//! GitHub's replies to a caller who is over a rate limit.

use super::{
    call::{Refusal, Reply},
    records::Time,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LimitKind {
    /// The hour's budget is spent: `x-ratelimit-remaining` is 0 until `x-ratelimit-reset`.
    Primary,
    /// Comes with `retry-after`.
    Secondary,
    /// Only the message tells it from a missing permission.
    SecondaryWithoutRetryAfter,
}

#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    pub kind: LimitKind,
    /// GitHub uses both 403 and 429, for either kind.
    pub status: u16,
    /// How long the caller should wait.
    pub seconds: u32,
}

impl RateLimit {
    /// Rounded up, so that the wait is never shorter than `seconds`.
    pub(super) fn reset_from_now(self) -> Time {
        Time(Time::now().0 + i64::from(self.seconds) + 1)
    }

    /// `lasts_until` is the limit's end, if it has a fixed one.
    pub(super) fn reply(self, lasts_until: Option<Time>, is_graphql: bool) -> Reply {
        let now = Time::now().0;
        let (message, remaining, reset) = match self.kind {
            LimitKind::Primary => {
                ("API rate limit exceeded.", 0, lasts_until.unwrap_or_else(|| self.reset_from_now()).0)
            }
            _ => (
                "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
                4000,
                now + 3600,
            ),
        };
        let mut reply = Reply::from(Refusal::new(self.status, message));
        if is_graphql && self.kind == LimitKind::Primary {
            reply = Reply::json(
                200,
                serde_json::json!({ "errors": [{ "type": "RATE_LIMITED", "message": message }] }),
            );
        }
        reply.headers.extend([
            ("x-ratelimit-limit", "5000".to_owned()),
            ("x-ratelimit-remaining", remaining.to_string()),
            ("x-ratelimit-used", (5000 - remaining).to_string()),
            ("x-ratelimit-reset", reset.to_string()),
            ("x-ratelimit-resource", if is_graphql { "graphql" } else { "core" }.to_owned()),
        ]);
        if self.kind == LimitKind::Secondary {
            let wait = lasts_until.map_or(self.seconds.into(), |end| (end.0 - now).max(1));
            reply.headers.push(("retry-after", wait.to_string()));
        }
        reply
    }
}

/// How many requests each account has made that count. Only a test makes one run out.
#[derive(Default)]
pub struct Budgets(std::sync::Mutex<std::collections::BTreeMap<String, u32>>);

impl Budgets {
    /// Answers with the headers that every reply has.
    pub fn charge(&self, account: &str, counts: bool) -> [(&'static str, String); 2] {
        let mut used = self.0.lock().unwrap();
        let used = used.entry(account.to_owned()).or_default();
        *used += u32::from(counts);
        [("x-ratelimit-limit", "5000".into()), ("x-ratelimit-remaining", (5000 - *used % 5000).to_string())]
    }
}
