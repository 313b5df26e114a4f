//! Reading many past PRs. That takes thousands of requests, so it spares the cache and part of the rate limit.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use jiff::Timestamp;
use rig_lifecycle::reports::{
    figures::CiRun,
    period::{Period, day_of},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Error, Found, RepoApi, Result,
    model::{Pull, User},
};

/// Of the hour's requests, for the items.
const RESERVE: u32 = 1000;
const PAGES_OF_RUNS: usize = 10;
/// Three of these outlast the hour.
const PAUSE_AT_THE_RESERVE: Duration = Duration::from_secs(21 * 60);

impl RepoApi {
    /// Those that were opened by the period's end, and changed since its start. Oldest first.
    pub async fn pulls_changed_in(&self, period: Period) -> Result<Vec<u64>> {
        let is_recent = |pull: &Pull| day_of(pull.updated_at) >= period.from;
        let mut pulls = self.pulls_by_change("all", is_recent).await?;
        // One that changed meanwhile has moved to the first page, and may have been passed by.
        pulls.extend(self.pulls_by_change("all", |_| false).await?);
        pulls.retain(|pull| is_recent(pull) && day_of(pull.created_at) <= period.to);
        Ok(pulls
            .iter()
            .map(|pull| pull.number)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect())
    }

    /// Of the hundred that changed last, those that closed after `since`. The last to change comes first.
    pub async fn pulls_closed_after(&self, since: Timestamp) -> Result<Vec<Pull>> {
        let mut pulls = self.pulls_by_change("closed", |_| false).await?;
        pulls.retain(|pull| pull.closed_at > Some(since));
        Ok(pulls)
    }

    async fn pulls_by_change(&self, state: &str, wants_more: impl Fn(&Pull) -> bool) -> Result<Vec<Pull>> {
        let query = [("state", state), ("sort", "updated"), ("direction", "desc")];
        let mut pulls = self.pages(&["pulls"], &query, |page: Vec<Pull>| page, wants_more).await?;
        pulls.retain(|pull| !pull.is_a_trial());
        Ok(pulls)
    }

    /// Actions' newest runs since then, less those of forks, whose names are an outsider's text.
    pub async fn runs_since(&self, since: Timestamp) -> Result<Vec<CiRun>> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<Run>,
        }
        #[derive(Deserialize)]
        struct Run {
            #[serde(flatten)]
            run: CiRun,
            #[serde(default)]
            head_repository: Value,
        }
        let pages = AtomicUsize::new(1);
        let wants_more =
            |last: &Run| last.run.created_at > since && pages.fetch_add(1, Relaxed) < PAGES_OF_RUNS;
        let listed = async {
            self.pages(&["actions/runs"], &[], |it: Page| it.workflow_runs, wants_more).await.found()
        };
        let runs = self.unless_forbidden("actions", listed).await?.flatten().unwrap_or_default().into_iter();
        let own = runs.filter(|it| it.head_repository["id"] == self.repo().id && it.run.created_at > since);
        Ok(own.map(|it| it.run).collect())
    }

    /// A PR with its reviews and comments, as GitHub sent them, less the copies of the repo in it.
    pub async fn capture_pull(&self, number: u64) -> Result<Value> {
        let number = &number.to_string();
        let mut pull: Value = self.get(&["pulls", number], &[]).await?;
        if self.github().requests_left().is_some_and(|left| left < RESERVE) {
            return Err(Error::RateLimited { wait: PAUSE_AT_THE_RESERVE });
        }
        for end in ["head", "base"] {
            pull[end].as_object_mut().map(|fields| fields.remove("repo"));
        }
        let list = async |path: [&str; 3], count: &Value| match count.as_u64() {
            Some(0) => Ok(Vec::new()),
            _ => self.list::<Value>(&path, &[]).await,
        };
        let reviews = list(["pulls", number, "reviews"], &Value::Null).await?;
        let on_it = list(["issues", number, "comments"], &pull["comments"]).await?;
        let on_lines = list(["pulls", number, "comments"], &pull["review_comments"]).await?;
        Ok(
            json!({ "pull_request": pull, "reviews": reviews, "issue_comments": on_it, "review_comments": on_lines }),
        )
    }

    /// Who has given a comment on a line a thumb down.
    pub async fn thumbs_down(&self, comment: u64) -> Result<Vec<User>> {
        #[derive(Deserialize)]
        struct Reaction {
            user: Option<User>,
        }
        let all: Vec<Reaction> =
            self.list(&["pulls/comments", &comment.to_string(), "reactions"], &[("content", "-1")]).await?;
        Ok(all.into_iter().filter_map(|reaction| reaction.user).collect())
    }
}
