//! Architect-E's proposals: their evidence, their filing and their follow-up, and what the store keeps of them.

mod evidence;
mod filing;
mod follow_up;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use rig_github::RepoApi;
use rig_lifecycle::{
    calls::MakeProposals,
    names::{Attempt, Item, Key, Repo, RepoName},
    reports::{
        figures::Reading,
        proposals::{Fate, Record},
    },
};
use rig_prometheus::Prometheus;
use rig_store::Store;
use rig_temporal::{Job, Rhythm};

use crate::Conductor;

/// The operator's Prometheus, and each repo's queries by their names.
pub struct Queries {
    pub client: Prometheus,
    pub by_repo: HashMap<RepoName, BTreeMap<String, String>>,
}

impl Queries {
    async fn read(&self, query: &str, at: Timestamp) -> Result<Reading> {
        Ok(Reading { query: query.into(), values: self.client.query(query, at).await? })
    }
}

fn folder(repo: &Repo) -> Key {
    Key(format!("proposals/{}", repo.id))
}

fn key(issue: &Item, name: &str) -> Key {
    Key(format!("{}/{}/{name}", folder(&issue.repo).0, issue.number))
}

/// Holds each query's `Reading` as the study was shown it, by the query's name.
fn readings_key(study: &Attempt) -> Key {
    study.key("readings")
}

pub async fn record(store: &Store, issue: &Item) -> Result<Record> {
    store.get(&key(issue, "record")).await
}

/// The newest first.
pub async fn records(store: &Store, repo: &Repo, count: usize) -> Result<Vec<Record>> {
    let names = store.names_under(&folder(repo)).await?;
    let mut numbers: Vec<u64> =
        names.iter().filter_map(|it| it.strip_suffix("/record")?.parse().ok()).collect();
    numbers.sort();
    let read = async |number| record(store, &Item::new(repo, number)).await;
    futures::future::try_join_all(numbers.into_iter().rev().take(count).map(read)).await
}

/// The result of a proposal's query at its follow-up, once there has been one.
pub async fn later_reading(store: &Store, issue: &Item) -> Result<Option<Reading>> {
    store.find(&key(issue, "later")).await
}

pub fn job(repo: &Repo) -> Job<MakeProposals> {
    let input = MakeProposals { repo: repo.clone() };
    Job { workflow_type: MakeProposals::WORKFLOW_TYPE, id: input.id(), input }
}

impl Conductor {
    /// Every so many days at this hour, UTC, or never.
    pub async fn schedule_proposals(&self, repo: &Repo, days: Option<u16>, hour: u8) -> Result<()> {
        match days {
            Some(days) => self.temporal.schedule(&job(repo), Rhythm::days(days, hour)).await,
            None => self.temporal.unschedule(&job(repo).id).await,
        }
    }

    /// What became of the proposals of other studies than this one. Each is read by its number, since people
    /// may take its label off.
    async fn earlier_proposals(&self, api: &RepoApi, study: &Attempt) -> Result<Vec<(Record, Fate)>> {
        let mut earlier = Vec::new();
        for record in records(&self.store, api.repo(), usize::MAX).await? {
            let fate = match api.issue(record.number).await? {
                Some(issue) if issue.is_open() => Fate::Open,
                Some(issue) if issue.dead_end().is_none() => Fate::Done,
                _ => Fate::Declined,
            };
            earlier.extend((record.study != study.id).then_some((record, fate)));
        }
        Ok(earlier)
    }
}
