//! Deleting the logs, screenshots and evidence of work that ended long ago. Its cost records and timeline stay.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime},
};

use anyhow::Result;
use rig_lifecycle::names::{Attempt, Key};
use rig_store::Store;

use crate::{keys::ENDING, turn::recap::finished_turns};

/// The folders of an attempt that grow with its turns.
const BULKY: [&str; 3] = ["evidence", "screenshots", "log"];

/// An issue's attempts share their screenshots, so nothing goes until the last of them is old enough.
pub(super) async fn delete_older_than(store: &Store, keep: Duration) -> Result<()> {
    let names = store.names_under(&Key("items".into())).await?;
    let mut items: BTreeMap<_, BTreeMap<_, BTreeSet<_>>> = BTreeMap::new();
    for name in &names {
        if let [repo, number, attempt, part, ..] = name.split('/').collect::<Vec<_>>()[..] {
            items
                .entry((repo, number))
                .or_default()
                .entry(format!("{repo}/{number}/{attempt}"))
                .or_default()
                .insert(part);
        }
    }
    let limit = SystemTime::now() - keep;
    for ((repo, number), attempts) in items {
        let mut is_due = attempts.values().any(|parts| BULKY.iter().any(|it| parts.contains(it)));
        for (attempt, parts) in &attempts {
            is_due = is_due
                && parts.contains(ENDING)
                && store.written_at(&Attempt::key_at(attempt, ENDING)).await? < limit;
        }
        if !is_due {
            continue;
        }
        for attempt in attempts.iter().filter(|(_, parts)| parts.contains("assignment")).map(|it| it.0) {
            for commit in finished_turns(store, attempt).await?.into_iter().filter_map(|it| it.commit) {
                store.delete_under(&Key(format!("evidence/{repo}/{commit}"))).await?;
            }
        }
        store.delete_under(&Key(format!("screenshots/{repo}/{number}"))).await?;
        // These go last, since they are what marks an item as not done yet.
        for attempt in attempts.keys() {
            for folder in BULKY {
                store.delete_under(&Attempt::key_at(attempt, folder)).await?;
            }
        }
    }
    Ok(())
}
