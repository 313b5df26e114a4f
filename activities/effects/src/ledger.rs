//! What every run of an agent cost, and every merge, by day. Nothing deletes these.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use moka::sync::Cache;
use rig_lifecycle::{
    calls::Assignment,
    names::{Attempt, Key, RepoName, digest},
    reports::{
        costs::{Costs, Entry, Merged},
        period::{Period, day_of},
    },
};
use rig_proto::Status;
use rig_store::Store;

use crate::{Conductor, keys::assignment_key};
use rig_github::Found;

const FOLDER: &str = "ledger";
const READS_AT_ONCE: usize = 64;
const ENTRIES_KEPT: u64 = 50_000;

/// Once for each cause.
pub(crate) async fn enter(store: &Store, cause: &str, entry: &Entry) -> Result<()> {
    store.put(&Key(format!("{FOLDER}/{}/{}", day_of(entry.at()), digest(cause))), entry).await
}

/// Keeps the entries that it has read, since none ever changes.
pub struct Ledger(Cache<String, Entry>);

impl Default for Ledger {
    fn default() -> Self {
        Self(Cache::new(ENTRIES_KEPT))
    }
}

impl Ledger {
    pub async fn costs(
        &self,
        store: &Store,
        period: Period,
        counts: impl Fn(&RepoName) -> bool,
    ) -> Result<Costs> {
        let entries = self.entries(store, period).await?;
        Ok(Costs::of(period, entries.into_iter().filter(|entry| counts(&entry.item().repo.name))))
    }

    pub async fn entries(&self, store: &Store, period: Period) -> Result<Vec<Entry>> {
        let mut names = store.names_after(&Key(FOLDER.into()), &period.from.to_string()).await?;
        let last_day = period.to.to_string();
        names.retain(|name| name.split_once('/').is_some_and(|(day, _)| *day <= *last_day));
        let reads = stream::iter(names).map(|name| self.entry(store, name));
        reads.buffer_unordered(READS_AT_ONCE).try_collect().await
    }

    async fn entry(&self, store: &Store, name: String) -> Result<Entry> {
        if let Some(entry) = self.0.get(&name) {
            return Ok(entry);
        }
        let entry: Entry = store.get(&Key(format!("{FOLDER}/{name}"))).await?;
        self.0.insert(name, entry.clone());
        Ok(entry)
    }
}

impl Conductor {
    /// A time that rig did not see for itself is GitHub's, since rig may have been down then.
    pub(crate) async fn enter_merge(
        &self,
        attempt: &Attempt,
        status: &Status,
        had_human_fix: bool,
        merged_at: Option<Timestamp>,
    ) -> Result<()> {
        let (api, item, pr) = (self.dev.repo(&attempt.item.repo), attempt.item.clone(), status.pr.into());
        let merged_at = match merged_at {
            Some(time) => time,
            None => api.pull(pr).await?.merged_at.unwrap_or_else(Timestamp::now),
        };
        let assignment: Option<Assignment> = self.store.find(&assignment_key(attempt)).await?;
        let mut labelled_at = assignment.and_then(|it| it.labelled_at);
        if labelled_at.is_none() {
            let events = api.issue_events(item.number).await.found()?.unwrap_or_default();
            labelled_at = events.iter().find(|it| it.id == attempt.id).map(|it| it.created_at);
        }
        let merged = Merged {
            item,
            pr,
            labelled_at: labelled_at.unwrap_or(merged_at),
            merged_at: self.store.first(&attempt.key("merged-at"), &merged_at).await?,
            usd: status.cost_usd,
            is_estimate: status.cost_is_estimate,
            had_human_fix,
        };
        enter(&self.store, &attempt.key("merged").0, &Entry::Merged(merged)).await
    }
}
