//! A digest's folder in the store: capturing PRs, and writing the tables.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use rig_lifecycle::{
    calls::{CapturePulls, ListPulls, ListedPulls, WriteDigest},
    names::{Key, Repo, RepoName},
    reports::digest::{self, Days, DigestRequest, Row, Run, Summary, Tables},
};
use rig_store::Store;
use rig_temporal::{Job, Rhythm};
use serde_json::{Value, json};

use crate::{Conductor, ledger::Ledger};

pub const REPORT: &str = "report.md";
/// Written last, so that a digest is there whole or not at all.
const SUMMARY: &str = "summary.json";
const FOLDER: &str = "digests";
const SCHEDULE: &str = "digest";
/// GitHub asks for few requests at a time.
const READS_AT_ONCE: usize = 3;

fn key(run: &str, name: &str) -> Key {
    Key(format!("{FOLDER}/{run}/{name}"))
}

fn parts_folder(run: &str) -> Key {
    Key(format!("digest-parts/{run}"))
}

fn part_key(run: &str, repo: &RepoName, part: usize) -> Key {
    Key(format!("{}/{repo}/{part}", parts_folder(run).0))
}

/// The newest first.
pub async fn summaries(store: &Store, count: usize) -> Result<Vec<Summary>> {
    let names = store.names_under(&Key(FOLDER.into())).await?;
    let mut runs: Vec<_> =
        names.iter().filter_map(|name| name.strip_suffix(SUMMARY)?.strip_suffix('/')).collect();
    runs.sort();
    let keys: Vec<_> = runs.into_iter().rev().take(count).map(|run| key(run, SUMMARY)).collect();
    futures::future::try_join_all(keys.iter().map(|key| store.get(key))).await
}

pub async fn summary(store: &Store, run: &str) -> Result<Option<Summary>> {
    store.find(&key(run, SUMMARY)).await
}

/// The paths within a run's folder.
pub async fn files(store: &Store, run: &str) -> Result<Vec<String>> {
    store.names_under(&Key(format!("{FOLDER}/{run}"))).await
}

pub async fn file(store: &Store, run: &str, name: &str) -> Result<Vec<u8>> {
    Ok(store
        .find_bytes(&key(run, name))
        .await?
        .with_context(|| format!("the digest {run} has no {name}"))?
        .into())
}

impl Conductor {
    pub(crate) async fn list_pulls(
        &self,
        ListPulls { repo: name, period }: ListPulls,
    ) -> Result<Result<ListedPulls, String>> {
        let listed = async {
            let repo = Repo { id: self.dev.find_repo(&name).await?.id, name };
            Ok::<_, rig_github::Error>(ListedPulls {
                numbers: self.dev.repo(&repo).uncached().pulls_changed_in(period).await?,
                repo,
            })
        };
        Ok(match listed.await {
            Err(error) if error.refusal(&[404]).is_some() => {
                Err(format!("{} cannot see it; check the name, and rig's access", self.dev.identity().login))
            }
            Err(error) if error.refusal(&[403, 451]).is_some() => Err(error.to_string()),
            listed => Ok(listed?),
        })
    }

    pub(crate) async fn capture_pulls(
        &self,
        CapturePulls { run, repo, part, numbers }: CapturePulls,
    ) -> Result<()> {
        let api = &self.dev.repo(&repo).uncached();
        let capture = |number| async move { rig_github::Found::found(api.capture_pull(number).await) };
        let pulls: Vec<_> = stream::iter(numbers).map(capture).buffered(READS_AT_ONCE).try_collect().await?;
        self.store
            .put(&part_key(&run, &repo.name, part), &pulls.into_iter().flatten().collect::<Vec<_>>())
            .await
    }

    pub(crate) async fn write_digest(&self, WriteDigest { run, parts }: WriteDigest) -> Result<Summary> {
        let store = &self.store;
        if !store.has(&key(&run.id, SUMMARY)).await? {
            let (mut tables, mut repositories, mut failed) = (Tables::default(), Vec::new(), BTreeMap::new());
            for (repo, parts) in parts {
                match parts {
                    Ok(count) => {
                        join_parts(store, &run, &repo, count, &mut tables).await?;
                        repositories.push(repo);
                    }
                    Err(why) => drop(failed.insert(repo, why)),
                }
            }
            write_table(store, &run, &tables.pulls).await?;
            write_table(store, &run, &tables.reviews).await?;
            write_table(store, &run, &tables.comments).await?;
            store.put_bytes(&key(&run.id, REPORT), digest::report(&tables)).await?;

            let spent =
                Ledger::default().costs(store, run.period, |repo| repositories.contains(repo)).await?.total;
            let summary = Summary { run: run.clone(), repositories, failed, counts: tables.counts(), spent };
            store.put_bytes(&key(&run.id, SUMMARY), serde_json::to_string_pretty(&summary)? + "\n").await?;
        }
        store.delete_under(&parts_folder(&run.id)).await?;
        store.get(&key(&run.id, SUMMARY)).await
    }

    /// Every so many days at this hour, UTC, or never. A weekly one comes on Mondays.
    pub async fn schedule_digests(&self, days: Option<u16>, hour: u8) -> Result<()> {
        let Some(days) = days else { return self.temporal.unschedule(SCHEDULE).await };
        let repos = self.settings().repos.iter().map(|repo| repo.name.clone()).collect();
        let input = DigestRequest { repos, days: Days::Last(days) };
        let job = Job { workflow_type: digest::WORKFLOW_TYPE, id: SCHEDULE.into(), input };
        self.temporal.schedule(&job, Rhythm::days(days, hour)).await
    }
}

/// Only one part is parsed at a time, since parsed JSON takes many times its size.
async fn join_parts(
    store: &Store,
    run: &Run,
    repo: &RepoName,
    count: usize,
    tables: &mut Tables,
) -> Result<()> {
    let mut lines = Vec::new();
    for part in 0..count {
        for pull in store.get::<Vec<Value>>(&part_key(&run.id, repo, part)).await? {
            tables.add(run, repo, &pull);
            lines.push(pull.to_string());
        }
    }
    let (repository, run_json, (owner, name)) = (json!(repo), json!(run), repo.owner_and_name());
    let capture = format!(
        "{{\"repository\":{repository},\"run\":{run_json},\"pull_requests\":[\n{}\n]}}\n",
        lines.join(",\n")
    );
    store.put_bytes(&key(&run.id, &format!("repositories/{owner}__{name}.json")), capture).await
}

async fn write_table<R: Row>(store: &Store, run: &Run, rows: &[R]) -> Result<()> {
    let (mut jsonl, mut csv) = (String::new(), csv::Writer::from_writer(Vec::new()));
    csv.write_record(R::columns())?;
    for row in rows {
        jsonl += &(serde_json::to_string(row)? + "\n");
        csv.write_record(digest::cells(row))?;
    }
    store.put_bytes(&key(&run.id, &format!("{}.jsonl", R::TABLE)), jsonl).await?;
    store.put_bytes(&key(&run.id, &format!("{}.csv", R::TABLE)), csv.into_inner()?).await
}
