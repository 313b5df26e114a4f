//! What the fleet's memo means for a turn or an item.

use jiff::{SignedDuration, Timestamp};

use crate::{
    calls::{Ancestry, Deferral, FleetStatus, Permit, Shortage},
    names::Item,
    watch::Watch,
};

const DAY: SignedDuration = SignedDuration::from_hours(24);
pub(super) const DEFAULT_DAILY_USD: f64 = 100.0;

impl FleetStatus {
    /// On what is billed.
    pub fn daily_cap_usd(&self) -> f64 {
        self.daily_usd.unwrap_or(DEFAULT_DAILY_USD)
    }

    /// What a turn may still spend today, or why it may not run. `workflow` is the one that asks.
    pub fn admit(
        &self,
        credential: &str,
        is_subscription: bool,
        workflow: &str,
        now: Timestamp,
    ) -> Result<f64, Deferral> {
        if self.is_paused {
            return Err(Deferral { shortage: Shortage::Paused, until: now + DAY, since: None, tell: false });
        }
        if let Some(outage) = self.outages.get(credential).filter(|outage| now < outage.until) {
            return Err(Deferral {
                shortage: outage.shortage.clone(),
                until: outage.until,
                since: outage.since,
                tell: outage.reporter == workflow,
            });
        }
        // A subscription's dollars are not billed, so they are capped only where the operator says so.
        let (billed, estimated) = self.spent_today(now);
        let (cap, spent) = match self.daily_usd {
            Some(cap) => (cap, billed + estimated),
            None if is_subscription => return Ok(f64::INFINITY),
            None => (DEFAULT_DAILY_USD, billed),
        };
        match cap - spent {
            left if left > 0.0 => Ok(left),
            _ => Err(Deferral {
                since: None,
                shortage: Shortage::DailyCap { usd: cap },
                until: next_midnight(now),
                tell: false,
            }),
        }
    }

    /// Billed, and estimated.
    pub fn spent_today(&self, now: Timestamp) -> (f64, f64) {
        if now < self.day_ends { (self.billed_usd, self.estimated_usd) } else { (0.0, 0.0) }
    }

    pub fn permits_of(&self, item: &Item) -> Vec<Permit> {
        let holds = |permit: &Permit| {
            self.queues
                .get(&Watch::Permit(*permit).key(&item.repo))
                .is_some_and(|it| it.holders.contains(&item.to_string()))
        };
        Permit::ALL.into_iter().filter(holds).collect()
    }

    /// The items that hold this one's merge. Those that hold merges may merge their own fixes.
    pub fn merge_holders(&self, item: &Item, ancestry: Option<&Ancestry>) -> &[String] {
        if ancestry.is_some_and(|it| it.helps_to_repair) {
            return &[];
        }
        let holders =
            self.queues.get(&Watch::Permit(Permit::HoldMerges).key(&item.repo)).map(|it| &it.holders[..]);
        holders.filter(|holders| !holders.contains(&item.to_string())).unwrap_or_default()
    }

    pub(crate) fn turn_the_day(&mut self, now: Timestamp) {
        if now >= self.day_ends {
            (self.day_ends, self.billed_usd, self.estimated_usd) = (next_midnight(now), 0.0, 0.0);
        }
    }

    pub(crate) fn is_today(&self, time: Timestamp) -> bool {
        time >= self.day_ends - DAY
    }
}

fn next_midnight(now: Timestamp) -> Timestamp {
    let days = now.as_second().div_euclid(DAY.as_secs()) + 1;
    Timestamp::UNIX_EPOCH + SignedDuration::from_secs(days * DAY.as_secs())
}
