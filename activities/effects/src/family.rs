//! Which attempt works for which, as the store has it.

use anyhow::Result;
use rig_lifecycle::{
    calls::Parent,
    names::{Attempt, Item},
};
use rig_store::Store;

/// GitHub nests eight levels, and agents add a few.
const MAX_ANCESTORS: usize = 12;

/// The first parent stays.
pub(crate) async fn link(store: &Store, child: &Attempt, parent: &Parent) -> Result<()> {
    store.put(&child.key("parent"), parent).await?;
    if parent_of(store, child).await?.is_some_and(|known| known.attempt == parent.attempt) {
        store.put(&parent.attempt.key(format!("children/{}/{}", child.item.number, child.id)), &true).await?;
    }
    Ok(())
}

pub(crate) async fn parent_of(store: &Store, child: &Attempt) -> Result<Option<Parent>> {
    store.find(&child.key("parent")).await
}

/// The parent first.
pub(crate) async fn ancestors(store: &Store, child: &Attempt) -> Result<Vec<Parent>> {
    let mut found: Vec<Parent> = Vec::new();
    while found.len() < MAX_ANCESTORS
        && let Some(parent) = parent_of(store, found.last().map_or(child, |it| &it.attempt)).await?
        && parent.attempt != *child
    {
        found.push(parent);
    }
    Ok(found)
}

/// Oldest first.
pub async fn children(store: &Store, parent: &Attempt) -> Result<Vec<Attempt>> {
    let attempt = |name: String| {
        let (number, id) = name.split_once('/')?;
        Some(Attempt { item: Item::new(&parent.item.repo, number.parse().ok()?), id: id.parse().ok()? })
    };
    let mut found: Vec<_> =
        store.names_under(&parent.key("children")).await?.into_iter().filter_map(attempt).collect();
    found.sort_by_key(|it| it.id);
    Ok(found)
}
