//! What is said to the fleet, and what it shows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::names::{Item, Repo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permit {
    /// The holder may work towards one more open PR in the repo.
    OpenPr,
    /// The holder may bring its PR up to date with the base, and keep it so until it merges.
    Update,
    /// The holder keeps the repo's other PRs from merging, while a smoke check that it broke is failing.
    HoldMerges,
}

impl Permit {
    pub const ALL: [Self; 3] = [Self::OpenPr, Self::Update, Self::HoldMerges];
}

/// Tells the fleet every permit that an item wants, and releases all others. Returns the permits that the item holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AskForPermits {
    pub item: Item,
    pub wants: Vec<Permit>,
}

/// Finds which of a permit's holders still run, and who waits for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SurveyQueue {
    pub repo: Repo,
    pub permit: Permit,
    pub holders: Vec<String>,
    pub capacity: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub repo: Repo,
    pub permit: Permit,
    pub gone: Vec<String>,
    /// This lists the first few waiters, by priority and then age. It is `None` if no permit is free.
    pub waiting: Option<Vec<String>>,
}

/// The payload of `REFRESH` for the fleet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// `receipt` appears in the fleet's status once the fleet has processed this report.
    Wants {
        receipt: String,
        item: Item,
        permits: Vec<Permit>,
    },
    /// The fleet counts each `key` once. An estimate is what a turn on a subscription would have cost.
    Spent {
        key: String,
        at: Timestamp,
        usd: f64,
        is_estimate: bool,
    },
    /// `credential` is a digest.
    Refused {
        credential: String,
        outage: Outage,
    },
    Works {
        credential: String,
    },
    Census(Census),
}

/// What the conductor makes of the workers' heartbeats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Census {
    pub workers: BTreeMap<String, Member>,
    /// The queues that have work and no worker.
    pub unserved: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub role: String,
    pub platform: String,
    pub version: String,
    pub presence: Presence,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Up,
    /// The worker announced its own shutdown.
    Stopped(Timestamp),
    Silent(Timestamp),
}

/// Why no turn can run for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    DailyCap {
        usd: f64,
    },
    UsageLimit {
        resets: Option<Timestamp>,
    },
    Paused,
    SignInFailed,
    NoCredit,
    /// The limit that the account's owner has set on its spending is reached.
    SpendLimit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub shortage: Shortage,
    /// When it is worth trying again.
    pub until: Timestamp,
    /// When it began. The fleet fills this in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// This workflow hit the outage first, so it is the one that tells a person.
    #[serde(rename = "herald")]
    pub reporter: String,
}

/// The fleet's workflow publishes this status in its Temporal memo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FleetStatus {
    /// When the day that the sums are for ends, at midnight UTC.
    pub day_ends: Timestamp,
    pub billed_usd: f64,
    pub estimated_usd: f64,
    /// This is the daily cap, if the operator set one.
    pub daily_usd: Option<f64>,
    pub outages: BTreeMap<String, Outage>,
    /// Each queue is keyed by the watch key that its waiters list.
    pub queues: BTreeMap<String, Queue>,
    pub receipts: Vec<String>,
    /// The id of the conductor's store, which every worker must see too.
    pub store: String,
    pub census: Census,
    /// The operator has paused the fleet, so no turn runs and nothing merges.
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub repo: Repo,
    pub permit: Permit,
    pub holders: Vec<String>,
    /// This is true if an item was refused the permit. Waiters are not stored here, but found by their watch key.
    pub contended: bool,
    /// The search index may not show a refused item at once, so the fleet keeps looking for waiters until this time.
    pub watched_until: Option<Timestamp>,
}
