//! A repo's review guidance in the store, version by version.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rig_lifecycle::{
    names::{Key, Repo},
    reports::guidance::Guidance,
};
use rig_store::Store;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    pub number: u32,
    pub at: Timestamp,
    pub by: String,
    /// What made it, in a word or a few.
    pub cause: String,
    #[serde(flatten)]
    pub guidance: Guidance,
}

fn folder(repo: &Repo) -> Key {
    Key(format!("guidance/{}/versions", repo.id))
}

pub async fn newest(store: &Store, repo: &Repo) -> Result<Option<Version>> {
    store.newest(&folder(repo)).await
}

pub async fn version(store: &Store, repo: &Repo, number: u32) -> Result<Version> {
    let found = store.version(&folder(repo), number).await?;
    found.with_context(|| format!("the guidance of {} has no version {number}", repo.name))
}

/// The newest first.
pub async fn history(store: &Store, repo: &Repo, count: usize) -> Result<Vec<Version>> {
    let numbers = (1..=store.count_versions(&folder(repo)).await?).rev().take(count);
    futures::future::try_join_all(numbers.map(|number| version(store, repo, number))).await
}

/// `base` is the version that the person began with, or 0 if there was none. Answers with the newest version's number.
pub async fn edit(store: &Store, repo: &Repo, base: u32, typed: &str, by: &str) -> Result<u32> {
    let base = if base == 0 { Guidance::default() } else { version(store, repo, base).await?.guidance };
    change(store, repo, by, "edited", |now| Ok(now.edited(&base, typed)?)).await
}

/// It counts as a person's edit, and so survives refinement.
/// `base` is the newest version that the person was shown, or 0 for whichever is the newest.
pub async fn roll_back(store: &Store, repo: &Repo, to: u32, base: u32, by: &str) -> Result<u32> {
    let base = if base == 0 { None } else { Some(version(store, repo, base).await?.guidance) };
    let text = version(store, repo, to).await?.guidance.text();
    change(store, repo, by, &format!("rolled back to {to}"), |now| {
        Ok(now.edited(base.as_ref().unwrap_or(now), &text)?)
    })
    .await
}

/// What changes nothing makes no version.
pub(crate) async fn change(
    store: &Store,
    repo: &Repo,
    by: &str,
    cause: &str,
    change: impl Fn(&Guidance) -> Result<Guidance>,
) -> Result<u32> {
    let next = |newest: Option<Version>| {
        let (number, now) = newest.map(|it| (it.number, it.guidance)).unwrap_or_default();
        let guidance = Some(change(&now)?).filter(|it| *it != now);
        Ok(guidance.map(|guidance| Version {
            number: number + 1,
            at: Timestamp::now(),
            by: by.into(),
            cause: cause.into(),
            guidance,
        }))
    };
    store.change(&folder(repo), next).await
}
