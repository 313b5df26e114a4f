//! The settings that live in the store.

use anyhow::Result;
use rig_lifecycle::{names::Key, settings::preferences::Preferences};
use rig_store::Store;

fn folder() -> Key {
    Key("preferences".into())
}

pub async fn read(store: &Store) -> Result<Preferences> {
    Ok(store.newest(&folder()).await?.unwrap_or_default())
}

/// `change` is given the newest, and again if another writer comes first.
pub async fn change(
    store: &Store,
    by: &str,
    change: impl Fn(&Preferences) -> Result<Preferences>,
) -> Result<()> {
    let next = |now: Option<Preferences>| {
        let now = now.unwrap_or_default();
        let mut changed = Some(change(&now)?).filter(|it| *it != now);
        if let Some(changed) = &mut changed {
            changed.by = by.into();
        }
        Ok(changed)
    };
    store.change(&folder(), next).await.map(drop)
}
