//! What every run of an agent cost, and every merge, by day. Nothing deletes these.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use rig_lifecycle::{
    costs::{Costs, Entry, Merged},
    names::{Attempt, Key, RepoName, digest},
    period::{Period, day_of},
};
use rig_proto::Status;
use rig_store::Store;

use crate::Conductor;

const FOLDER: &str = "ledger";
const READS_AT_ONCE: usize = 16;

/// Once for each cause.
pub(crate) async fn enter(store: &Store, cause: &str, entry: &Entry) -> Result<()> {
    store.put(&Key(format!("{FOLDER}/{}/{}", day_of(entry.at()), digest(cause))), entry).await
}

pub async fn costs(store: &Store, period: Period, counts: impl Fn(&RepoName) -> bool) -> Result<Costs> {
    let mut names = store.names_under(&Key(FOLDER.into())).await?;
    names.retain(|name| {
        name.get(..10)
            .and_then(|day| day.parse().ok())
            .is_some_and(|day| (period.from..=period.to).contains(&day))
    });
    let read = |name: String| async move { store.get::<Entry>(&Key(format!("{FOLDER}/{name}"))).await };
    let entries: Vec<_> = stream::iter(names).map(read).buffer_unordered(READS_AT_ONCE).try_collect().await?;
    Ok(Costs::of(period, entries.into_iter().filter(|entry| counts(&entry.item().repo.name))))
}

impl Conductor {
    /// The times are GitHub's, since rig may have been down at either.
    pub(crate) async fn enter_merge(
        &self,
        attempt: &Attempt,
        status: &Status,
        had_human_fix: bool,
    ) -> Result<()> {
        let (api, item, pr) = (self.dev.repo(&attempt.item.repo), attempt.item.clone(), status.pr.into());
        let (events, pull) = tokio::join!(api.issue_events(item.number), api.pull(pr));
        let labelling =
            rig_github::Found::found(events)?.unwrap_or_default().into_iter().find(|it| it.id == attempt.id);
        let pull = pull?;
        let merged = Merged {
            item,
            pr,
            labelled_at: labelling.map_or(pull.created_at, |event| event.created_at),
            merged_at: self
                .store
                .first(&attempt.key("merged-at"), &pull.merged_at.unwrap_or_else(jiff::Timestamp::now))
                .await?,
            usd: status.cost_usd,
            is_estimate: status.cost_is_estimate,
            had_human_fix,
        };
        enter(&self.store, &attempt.key("merged").0, &Entry::Merged(merged)).await
    }
}
