//! One router for every intake: an event becomes a key, and the key's watchers are told to look.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;
use rig_effects::{Conductor, trace};
use rig_lifecycle::{
    issue,
    names::{Item, Repo, Sha},
    watch::Watch,
};
use rig_proto::Signal;
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

/// This many deliveries for one key go out without delay. Further ones are throttled, since each
/// makes an item read GitHub.
const BURST: u32 = 4;
const PACE_IN_A_STORM: Duration = Duration::from_millis(750);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WakeUp {
    /// This issue may have been labelled. Its workflow finds out whether there is work.
    Start(u64),
    Tell(Watch, Signal),
    /// This PR may have no item, and still want a review or a status.
    Attend(u64),
    AttendToMergeGroups,
    /// A plan may have been asked for on this issue, which may have no item.
    Plan(u64),
}

/// One key's deliveries, which run one at a time.
type Lane = tokio::sync::Mutex<Deliveries>;

#[derive(Default)]
struct Deliveries {
    /// This is when the last successful delivery began.
    last: Option<Instant>,
    /// This is when the deliveries so far would end if each took `PACE_IN_A_STORM`. The throttle is computed from it.
    paid_off: Option<Instant>,
}

pub struct Router {
    effects: Conductor,
    /// The only issue to start, if the operator named one.
    only: Option<u64>,
    lanes: Mutex<HashMap<(u64, WakeUp), Arc<Lane>>>,
}

impl Router {
    pub fn new(effects: Conductor, only: Option<u64>) -> Self {
        Self { effects, only, lanes: Mutex::default() }
    }

    /// Returns once Temporal has a signal that was sent after this call began. Concurrent calls may share one signal.
    pub async fn route(&self, repo: &Repo, wake_up: WakeUp, source: &str) -> Result<()> {
        let arrived = Instant::now();
        let lane = self.lane(repo, &wake_up);
        let mut deliveries = lane.lock().await;
        if deliveries.last.is_none_or(|began| began <= arrived) {
            let paid_off = deliveries.paid_off.map_or(arrived, |at| at.max(arrived)) + PACE_IN_A_STORM;
            if let Some(turn) =
                paid_off.checked_sub(PACE_IN_A_STORM * BURST).filter(|turn| *turn > Instant::now())
            {
                sleep_until(turn).await;
            }
            let began = Instant::now();
            let span = tracing::info_span!("wake", otel.name = source, repo = %repo.name, cause = ?wake_up);
            self.deliver(repo, wake_up, source).instrument(span).await?;
            *deliveries = Deliveries { last: Some(began), paid_off: Some(paid_off) };
        }
        Ok(())
    }

    /// The commits whose checks some item is waiting for.
    pub async fn unsettled_heads(&self, repo: &Repo) -> Result<BTreeSet<Sha>> {
        let waiting = self.effects.temporal.watchers(&Watch::UnsettledChecks.key(repo)).await?;
        Ok(waiting.iter().flat_map(|item| &item.watches).filter_map(|key| Watch::sha_in(key)).collect())
    }

    pub(crate) fn is_for_one_issue(&self) -> bool {
        self.only.is_some()
    }

    pub(crate) fn effects(&self) -> &Conductor {
        &self.effects
    }

    async fn deliver(&self, repo: &Repo, wake_up: WakeUp, source: &str) -> Result<()> {
        let (temporal, payload) = (&self.effects.temporal, &trace::wake_up(source));
        let watchers = async |watch: &Watch| -> Result<BTreeSet<String>> {
            Ok(temporal.watchers(&watch.key(repo)).await?.into_iter().map(|it| it.id).collect())
        };
        let (ids, signal) = match wake_up {
            WakeUp::Start(number) => {
                let (item, running) = (Item::new(repo, number), watchers(&Watch::Issue(number)).await?);
                // A new run would exit at once, and would hide the finished run in Temporal's UI.
                if running.is_empty() && self.has_nothing_to_start(&item).await? {
                    return Ok(());
                }
                // After a rename, the issue's workflow runs under the repo's old name.
                if running.iter().all(|id| *id == item.to_string())
                    && self.only.is_none_or(|only| only == number)
                {
                    return temporal.launch(&issue::launch(&item), Signal::Refresh, payload).await;
                }
                (running, Signal::Refresh)
            }
            WakeUp::Tell(watch, signal) => {
                let mut ids = watchers(&watch).await?;
                // The search index lags behind a workflow that has just started.
                if let Watch::Issue(number) = watch {
                    ids.insert(Item::new(repo, number).to_string());
                }
                (ids, signal)
            }
            WakeUp::Attend(pr) if self.only.is_none() && watchers(&Watch::Pr(pr)).await?.is_empty() => {
                return self.effects.attend_to_pr(&Item::new(repo, pr), source).await;
            }
            WakeUp::Plan(number) if self.only.is_none_or(|only| only == number) => {
                return self.effects.attend_to_plan_request(&Item::new(repo, number)).await;
            }
            WakeUp::Attend(_) | WakeUp::Plan(_) => return Ok(()),
            WakeUp::AttendToMergeGroups => {
                return self.effects.attend_to_merge_groups(&self.effects.dev.repo(repo)).await;
            }
        };
        temporal.signal_all(ids, signal, payload).await
    }

    /// A stale read may hide a new labelling from this check, but the watchdog finds it later.
    async fn has_nothing_to_start(&self, item: &Item) -> Result<bool> {
        let is_over =
            self.effects.temporal.health(&item.to_string()).await?.is_some_and(|it| !it.is_running());
        Ok(is_over && self.effects.open_attempt(item).await?.is_none())
    }

    fn lane(&self, repo: &Repo, wake_up: &WakeUp) -> Arc<Lane> {
        let mut lanes = self.lanes.lock().expect("never poisoned");
        let is_in_debt = |lane: &Lane| lane.try_lock().is_ok_and(|it| it.paid_off > Some(Instant::now()));
        lanes.retain(|_, lane| Arc::strong_count(lane) > 1 || is_in_debt(lane));
        // Any signal about a commit makes its item read all of its checks, so those signals share one lane.
        let key = match wake_up {
            WakeUp::Tell(commit @ Watch::Sha(_), _) => WakeUp::Tell(commit.clone(), Signal::Refresh),
            other => other.clone(),
        };
        lanes.entry((repo.id, key)).or_default().clone()
    }
}
