//! The ledger's entries, and adding them up.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    names::Item,
    reports::{
        period::{Period, day_of},
        rates::ByKind,
    },
};

/// What one run of an agent spent on one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spending {
    /// The issue, also for the review of its PR. Work for a repo as a whole has the number 0.
    pub item: Item,
    pub role: String,
    pub model: String,
    pub at: Timestamp,
    pub tokens: ByKind<u64>,
    pub usd: f64,
    /// It was killed and priced by rig's rates, or ran on a subscription.
    pub is_estimate: bool,
}

/// An item that ended with its change merged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merged {
    pub item: Item,
    pub pr: u64,
    pub labelled_at: Timestamp,
    pub merged_at: Timestamp,
    /// That of the attempt that merged it.
    pub usd: f64,
    pub is_estimate: bool,
    /// A person pushed to the PR, or what a person wrote about it led to a commit.
    pub had_human_fix: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Spent(Spending),
    Merged(Merged),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sum {
    pub cost_usd: f64,
    /// The part of `cost_usd` that is an estimate.
    pub estimated_usd: f64,
    pub tokens: ByKind<u64>,
}

#[derive(Debug, Serialize)]
pub struct Costs {
    #[serde(flatten)]
    pub period: Period,
    pub total: Sum,
    pub by_day: BTreeMap<String, Sum>,
    pub by_repo: BTreeMap<String, Sum>,
    pub by_item: BTreeMap<String, Sum>,
    pub by_role: BTreeMap<String, Sum>,
    pub by_model: BTreeMap<String, Sum>,
    pub merged: Vec<MergedPr>,
    /// `None` if nothing was merged.
    pub per_merge: Option<PerMerge>,
}

#[derive(Debug, Serialize)]
pub struct MergedPr {
    pub item: String,
    pub pr: u64,
    pub cost_usd: f64,
    pub is_estimate: bool,
    pub seconds_from_label: i64,
    pub had_human_fix: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PerMerge {
    /// What the merged items cost, on average.
    pub mean_usd: f64,
    /// All that was spent in the period, on abandoned work too, for each merge.
    pub all_in_usd: f64,
    pub share_without_human_fix: f64,
    pub median_seconds_from_label: i64,
}

impl Entry {
    pub fn item(&self) -> &Item {
        let (Self::Spent(Spending { item, .. }) | Self::Merged(Merged { item, .. })) = self;
        item
    }

    pub fn at(&self) -> Timestamp {
        let (Self::Spent(Spending { at, .. }) | Self::Merged(Merged { merged_at: at, .. })) = self;
        *at
    }
}

impl Sum {
    fn add(&mut self, it: &Spending) {
        // Far below a token's price, and it keeps the noise of floats out of JSON.
        let tidy = |usd: f64| (usd * 1e9).round() / 1e9;
        self.cost_usd = tidy(self.cost_usd + it.usd);
        self.estimated_usd = tidy(self.estimated_usd + if it.is_estimate { it.usd } else { 0.0 });
        self.tokens = self.tokens.combine(it.tokens, u64::saturating_add);
    }
}

impl Costs {
    pub fn of(period: Period, entries: impl IntoIterator<Item = Entry>) -> Self {
        let (total, by_day, by_repo, by_item, by_role, by_model, merged, per_merge) = Default::default();
        let mut costs =
            Self { period, total, by_day, by_repo, by_item, by_role, by_model, merged, per_merge };
        let mut entries: Vec<_> = entries.into_iter().filter(|entry| period.has(entry.at())).collect();
        entries.sort_by_key(Entry::at);
        for entry in entries {
            match entry {
                Entry::Spent(spending) => costs.add(&spending),
                Entry::Merged(it) => costs.merged.push(MergedPr {
                    item: it.item.to_string(),
                    pr: it.pr,
                    cost_usd: it.usd,
                    is_estimate: it.is_estimate,
                    seconds_from_label: it.merged_at.duration_since(it.labelled_at).as_secs(),
                    had_human_fix: it.had_human_fix,
                }),
            }
        }
        Self { per_merge: costs.averages(), ..costs }
    }

    fn add(&mut self, it: &Spending) {
        let repo = it.item.repo.name.to_string();
        let item = if it.item.number == 0 { repo.clone() } else { it.item.to_string() };
        self.total.add(it);
        for (sums, key) in [
            (&mut self.by_day, day_of(it.at).to_string()),
            (&mut self.by_repo, repo),
            (&mut self.by_item, item),
            (&mut self.by_role, it.role.clone()),
            (&mut self.by_model, it.model.clone()),
        ] {
            sums.entry(key).or_default().add(it);
        }
    }

    fn averages(&self) -> Option<PerMerge> {
        let mut times: Vec<_> = self.merged.iter().map(|it| it.seconds_from_label).collect();
        times.sort();
        let (last, count) = (times.len().checked_sub(1)?, times.len() as f64);
        Some(PerMerge {
            mean_usd: self.merged.iter().map(|it| it.cost_usd).sum::<f64>() / count,
            all_in_usd: self.total.cost_usd / count,
            share_without_human_fix: self.merged.iter().filter(|it| !it.had_human_fix).count() as f64 / count,
            median_seconds_from_label: times[last / 2].midpoint(times[last.div_ceil(2)]),
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::machine::test_driver::item;

    #[test]
    fn every_breakdown_adds_up_to_the_total_and_abandoned_work_counts_only_all_in() {
        let noon = |day: u8| format!("2030-01-0{day}T12:00:00Z").parse::<Timestamp>().unwrap();
        let spent = |number, role: &str, day, usd, is_estimate| {
            let (role, model, tokens) =
                (role.into(), "opus".into(), ByKind { input: 10, ..ByKind::default() });
            Entry::Spent(Spending {
                item: item(number),
                role,
                model,
                at: noon(day),
                tokens,
                usd,
                is_estimate,
            })
        };
        let merged = |number, minutes, usd, had_human_fix| {
            let labelled_at = noon(2) - SignedDuration::from_mins(minutes);
            let (item, merged_at) = (item(number), noon(2));
            Entry::Merged(Merged {
                item,
                pr: 9,
                labelled_at,
                merged_at,
                usd,
                is_estimate: false,
                had_human_fix,
            })
        };
        let entries = [
            spent(1, "dev", 1, 1.0, false),
            spent(1, "review", 2, 0.5, true),
            spent(2, "dev", 2, 2.5, false),
            spent(3, "dev", 2, 4.0, false),
            spent(3, "dev", 3, 100.0, false),
            merged(1, 1, 1.5, false),
            merged(2, 3, 2.5, true),
        ];
        let costs = Costs::of(Period::ending(day_of(noon(2)), 2), entries);
        assert_eq!(
            (costs.total.cost_usd, costs.total.estimated_usd, costs.total.tokens.input),
            (8.0, 0.5, 40)
        );
        for sums in [&costs.by_day, &costs.by_repo, &costs.by_item, &costs.by_role, &costs.by_model] {
            assert_eq!(sums.values().map(|sum| sum.cost_usd).sum::<f64>(), 8.0);
        }
        let expected = PerMerge {
            mean_usd: 2.0,
            all_in_usd: 4.0,
            share_without_human_fix: 0.5,
            median_seconds_from_label: 120,
        };
        assert_eq!(costs.per_merge, Some(expected));
        assert_eq!(Costs::of(costs.period, []).per_merge, None);
    }
}
