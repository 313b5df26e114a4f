//! Prometheus metrics for the whole fleet. Workers send theirs with their heartbeats, so the Mac needs no scraping.

use anyhow::Result;
use prometheus::{CounterVec, GaugeVec, HistogramOpts, HistogramVec, Opts, Registry, TextEncoder};
use rig_effects::{Conductor, fleet_status};
use rig_proto::{Phase, TurnSample};

use crate::Roster;

const SECONDS: [f64; 11] = [0.1, 1.0, 5.0, 15.0, 60.0, 120.0, 300.0, 600.0, 1200.0, 3600.0, 14400.0];

pub struct Metrics {
    turn_time: HistogramVec,
    queue_wait: HistogramVec,
    cost: CounterVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let histogram = |name, help, label| {
            HistogramVec::new(HistogramOpts::new(name, help).buckets(SECONDS.into()), &[label])
        };
        Ok(Self {
            turn_time: histogram("rig_turn_seconds", "How long turns ran.", "role")?,
            queue_wait: histogram("rig_queue_wait_seconds", "How long turns waited for a slot.", "queue")?,
            cost: CounterVec::new(Opts::new("rig_cost_usd_total", "What turns cost."), &["role"])?,
        })
    }

    pub(crate) fn count_turn(&self, role: &str, turn: &TurnSample) {
        self.turn_time.with_label_values(&[role]).observe(turn.ran_seconds);
        self.queue_wait.with_label_values(&[&turn.queue]).observe(turn.waited_seconds);
        self.cost.with_label_values(&[role]).inc_by(turn.cost_usd.max(0.0));
    }

    /// Renders the metrics. The gauges are not cached: each scrape reads them from their source.
    pub(crate) async fn scrape(&self, effects: &Conductor, roster: &Roster) -> Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.turn_time.clone()))?;
        registry.register(Box::new(self.queue_wait.clone()))?;
        registry.register(Box::new(self.cost.clone()))?;
        let gauge = |name, help, label| -> Result<GaugeVec> {
            let gauge = GaugeVec::new(Opts::new(name, help), &[label])?;
            registry.register(Box::new(gauge.clone()))?;
            Ok(gauge)
        };

        let items = gauge("rig_items", "Items that Temporal has, by phase.", "phase")?;
        for phase in Phase::ALL.map(Phase::name) {
            items.with_label_values(&[phase]).set(effects.temporal.count_issues(phase).await? as f64);
        }
        let (workers, agents) =
            (gauge("rig_workers", "Workers, by state.", "state")?, roster.agents().await?.agents);
        for state in ["up", "silent", "stopped"] {
            workers
                .with_label_values(&[state])
                .set(agents.iter().filter(|it| it.state == state).count() as f64);
        }
        let today = gauge("rig_spent_today_usd", "Since midnight UTC.", "kind")?;
        let (billed, estimated) = fleet_status(&effects.temporal).await?.spent_today(jiff::Timestamp::now());
        today.with_label_values(&["billed"]).set(billed);
        today.with_label_values(&["estimated"]).set(estimated);
        let left = gauge("rig_github_requests_left", "Of the hour's REST requests.", "account")?;
        for account in [&effects.dev, &effects.reviewer] {
            account
                .requests_left()
                .inspect(|count| left.with_label_values(&[&account.identity().login]).set((*count).into()));
        }
        Ok(TextEncoder::new().encode_to_string(&registry.gather())?)
    }
}
