//! GitHub's rate limits: which replies announce one, and whose requests then wait.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::transport::Reply;

/// Each installation of an App has its own budgets, and GraphQL's is apart from REST's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Budget {
    pub installation: Option<u64>,
    pub is_graphql: bool,
}

#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<Budget, Instant>>);

impl RateLimits {
    pub fn wait_for(&self, budget: Budget) -> Option<Duration> {
        self.0.lock().expect("never poisoned").get(&budget)?.checked_duration_since(Instant::now())
    }

    /// Returns how long to wait, if the reply says that a limit is reached.
    pub fn note(&self, budget: Budget, reply: &Reply) -> Option<Duration> {
        let names_a_limit = || reply.message().to_lowercase().contains("rate limit");

        let may_be_limited = match reply.status.as_u16() {
            403 | 429 => true,
            200 => budget.is_graphql && names_a_limit(),
            _ => false,
        };
        if !may_be_limited {
            return None;
        }
        let number = |name| reply.header(name)?.parse::<i64>().ok();
        let is_spent = number("x-ratelimit-remaining") == Some(0);
        let until_reset = number("x-ratelimit-reset").map(|reset| reset - Timestamp::now().as_second());
        let seconds = number("retry-after")
            .or(until_reset.filter(|_| is_spent))
            .or((reply.status == 429 || names_a_limit()).then_some(60))?;
        let wait = Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs());
        // A secondary limit holds both APIs.
        let held = [false, true].map(|is_graphql| Budget { is_graphql, ..budget });
        let held = held.into_iter().filter(|it| *it == budget || !is_spent);
        self.0.lock().expect("never poisoned").extend(held.map(|it| (it, Instant::now() + wait)));
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_holds_the_requests_that_it_is_for() {
        let limited = r#"{"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}"#;
        let secondary = r#"{"message": "You have exceeded a secondary rate limit."}"#;
        let budgets = [(1, false), (1, true), (2, false)]
            .map(|(id, is_graphql)| Budget { installation: Some(id), is_graphql });
        let [rest, graphql, _] = budgets;
        for (budget, status, left, body, held) in [
            (rest, 403, 0, r#"{"message": "API rate limit exceeded"}"#, [true, false, false]),
            (rest, 403, 9, secondary, [true, true, false]),
            (rest, 403, 9, r#"{"message": "Resource not accessible"}"#, [false; 3]),
            (rest, 200, 0, secondary, [false; 3]),
            (graphql, 200, 0, limited, [false, true, false]),
            (graphql, 200, 9, limited, [true, true, false]),
            (graphql, 200, 0, r#"{"data": {"title": "A rate limit"}}"#, [false; 3]),
        ] {
            let reset = Timestamp::now().as_second() + 3000;
            let headers = [("x-ratelimit-remaining", left), ("x-ratelimit-reset", reset)];
            let reply = Reply {
                status: status.try_into().unwrap(),
                headers: headers
                    .into_iter()
                    .map(|(name, value)| (name.parse().unwrap(), value.into()))
                    .collect(),
                body: body.into(),
                request: String::new(),
            };
            let limits = RateLimits::default();
            limits.note(budget, &reply);
            assert_eq!(budgets.map(|it| limits.wait_for(it).is_some()), held, "{status} {left} {body}");
        }
    }
}
