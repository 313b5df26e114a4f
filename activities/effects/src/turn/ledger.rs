//! These records say what each run of a session cost, and they outlive the session.
//!
//! A run stores its token count after every model call, so that a later run can record the cost if
//! its worker is killed.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::{Report, Turn},
    names::{Attempt, Item, Key},
    reports::{
        costs::{Entry, Spending},
        rates::Usage,
    },
};
use rig_sandbox::Spent;
use rig_store::Store;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Worker;
use crate::{fleet::tell_fleet, ledger};

const RECORD: &str = "record.json";
const REPORTED: &str = "reported";
const TALLIES: &str = "tallies";

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// The cost is charged to this item.
    pub item: Item,
    pub role: String,
    pub turn: u32,
    pub worker: String,
    pub started: Timestamp,
    pub ended: Timestamp,
    pub tokens: Usage,
    pub cost_usd: f64,
    /// The run's worker died, so the cost of its last model call may be missing.
    pub was_killed: bool,
    pub on_subscription: bool,
}

impl Record {
    pub(super) fn with(&self, Spent { usage, usd }: Spent) -> Self {
        Self { ended: Timestamp::now(), tokens: usage, cost_usd: usd, ..self.clone() }
    }
}

fn key(attempt: &Attempt, epoch: u32, name: &str) -> Key {
    attempt.key(format!("costs/{epoch}/{name}"))
}

/// Returns the cost records of the attempt's runs that have ended.
pub async fn read_records(store: &Store, attempt: &Attempt) -> Result<Vec<Record>> {
    let names = store.names_under(&attempt.key("costs")).await?;
    let keys: Vec<_> =
        names.iter().filter(|it| it.ends_with(RECORD)).map(|it| attempt.key(format!("costs/{it}"))).collect();
    futures::future::try_join_all(keys.iter().map(|key| store.get(key))).await
}

/// This is the total cost of a session's runs.
#[derive(Default)]
pub(crate) struct Total {
    pub usd: f64,
    pub is_estimate: bool,
}

impl Worker {
    /// Stores a running total after each model call, in case the worker is killed. It never returns.
    pub(super) async fn keep_tally(
        &self,
        turn: &Turn,
        blank: &Record,
        mut spent: watch::Receiver<Spent>,
    ) -> ! {
        let mut count = 0;
        while spent.changed().await.is_ok() {
            count += 1;
            let tally = Record { was_killed: true, ..blank.with(spent.borrow_and_update().clone()) };
            if let Err(error) = self
                .store
                .put(&key(&turn.attempt, turn.epoch, &format!("{TALLIES}/{count:06}")), &tally)
                .await
            {
                tracing::warn!("{error:#}");
            }
        }
        std::future::pending().await
    }

    pub(super) async fn record(&self, turn: &Turn, record: &Record) -> Result<()> {
        self.store.put(&key(&turn.attempt, turn.epoch, RECORD), record).await
    }

    /// Adds a run to the ledger. The run has one total, which is split among its models by the price of their tokens.
    async fn enter(&self, cause: &Key, record: &Record) -> Result<()> {
        let at_our_rates: f64 =
            record.tokens.iter().map(|(model, it)| self.rates.price_call(model, it, 0)).sum();
        for (model, tokens) in &record.tokens {
            let share = if at_our_rates > 0.0 {
                self.rates.price_call(model, tokens, 0) / at_our_rates
            } else {
                1.0 / record.tokens.len() as f64
            };
            let spending = Spending {
                item: record.item.clone(),
                role: record.role.clone(),
                model: model.clone(),
                at: record.ended,
                tokens: *tokens,
                usd: record.cost_usd * share,
                is_estimate: record.was_killed || record.on_subscription,
            };
            ledger::enter(&self.store, &format!("{} {model}", cause.0), &Entry::Spent(spending)).await?;
        }
        Ok(())
    }

    /// Finalizes the cost records up to `last_epoch`, reports new ones to the ledger and the fleet,
    /// and returns their sum.
    pub(crate) async fn close_accounts(&self, attempt: &Attempt, last_epoch: u32) -> Result<Total> {
        let folder = attempt.key("costs");
        let mut runs: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        for name in self.store.names_under(&folder).await? {
            if let Some((epoch, name)) = name.split_once('/') {
                runs.entry(epoch.parse()?).or_default().push(name.to_owned());
            }
        }
        let mut total = Total::default();
        for (epoch, names) in runs.into_iter().filter(|(epoch, _)| *epoch <= last_epoch) {
            if let Some(last_tally) = names.iter().filter(|name| name.starts_with(TALLIES)).max() {
                if !names.iter().any(|name| name == RECORD) {
                    let tally: Record = self.store.get(&key(attempt, epoch, last_tally)).await?;
                    self.store.put(&key(attempt, epoch, RECORD), &tally).await?;
                }
                self.store.delete_under(&key(attempt, epoch, TALLIES)).await?;
            }
            let record: Record = self.store.get(&key(attempt, epoch, RECORD)).await?;
            total.usd += record.cost_usd;
            total.is_estimate |= record.was_killed || record.on_subscription;
            if !names.iter().any(|name| name == REPORTED) {
                let (cause, at, usd) = (key(attempt, epoch, RECORD), record.ended, record.cost_usd);
                let spent =
                    Report::Spent { key: cause.0.clone(), at, usd, is_estimate: record.on_subscription };
                tokio::try_join!(self.enter(&cause, &record), tell_fleet(&self.temporal, &spent))?;
                self.store.put(&key(attempt, epoch, REPORTED), &true).await?;
            }
        }
        Ok(total)
    }
}
