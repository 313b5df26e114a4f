//! What is said to the fleet, and what it shows.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::names::{Item, Repo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permit {
    /// To work towards one more open PR in the repo.
    OpenPr,
    /// To bring a PR up to date with its base, and keep it so until it merges.
    Update,
    /// To keep the repo's other PRs from merging, while a smoke check that this item broke is failing.
    HoldMerges,
}

impl Permit {
    pub const ALL: [Self; 3] = [Self::OpenPr, Self::Update, Self::HoldMerges];
}

/// Tells the fleet every permit that an item wants, which gives back all others. Answers with those that it holds.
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
    /// By priority and then age, and only a few more than there is room for. `None` if there is no room.
    pub waiting: Option<Vec<String>>,
}

/// The payload of `REFRESH` for the fleet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// `receipt` shows in the fleet's status once this has been taken in.
    Wants {
        receipt: String,
        item: Item,
        permits: Vec<Permit>,
    },
    /// A key counts once. An estimate is what a subscription's turn would have cost.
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
    /// It said so itself.
    Stopped(Timestamp),
    Silent(Timestamp),
}

/// Why no turn can run for now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    DailyCap { usd: f64 },
    UsageLimit { resets: Option<Timestamp> },
    Paused,
    SignInFailed,
    NoCredit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub shortage: Shortage,
    /// When it is worth trying again.
    pub until: Timestamp,
    /// The workflow that met it first, and tells a person.
    pub herald: String,
}

/// The fleet's memo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FleetStatus {
    /// When the day that the sums are for ends, at midnight UTC.
    pub day_ends: Timestamp,
    pub billed_usd: f64,
    pub estimated_usd: f64,
    /// As the operator set it.
    pub daily_usd: Option<f64>,
    pub outages: BTreeMap<String, Outage>,
    /// By the watch key of those who wait for the permit.
    pub queues: BTreeMap<String, Queue>,
    pub receipts: Vec<String>,
    /// The id of the conductor's store, which every worker must see too.
    pub store: String,
    pub census: Census,
    /// By the operator: no turn runs and nothing merges.
    pub is_paused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub repo: Repo,
    pub permit: Permit,
    pub holders: Vec<String>,
    /// Whether someone was turned away. Waiters are not kept here: they are found by their watch.
    pub contended: bool,
    /// Whoever was turned away may not show among the waiters at once, so they are looked for until then.
    pub watched_until: Option<Timestamp>,
}
