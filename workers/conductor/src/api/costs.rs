//! The ledger, and the digests.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rig_effects::digest;
use rig_lifecycle::{
    messages,
    names::RepoName,
    reports::{
        costs::Sum,
        period::{Period, day_of},
    },
};
use rig_proto::{
    CostReport, CostSum, DigestFile, DigestList, DigestRun, GetCostsRequest, ListDigestsRequest,
    ReadDigestFileRequest,
};
use tonic::Status;

use super::Api;

const DIGESTS_LISTED: usize = 50;

fn sum(name: &str, it: &Sum) -> CostSum {
    CostSum {
        name: name.into(),
        cost_usd: it.cost_usd,
        is_estimate: it.estimated_usd > 0.0,
        tokens: it.tokens.all(),
    }
}

fn dearest_first(sums: &BTreeMap<String, Sum>) -> Vec<CostSum> {
    let mut sums: Vec<_> = sums.iter().map(|(name, it)| sum(name, it)).collect();
    sums.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
    sums
}

impl Api {
    pub(super) async fn costs(
        &self,
        GetCostsRequest { repos, days, with_former_repos }: GetCostsRequest,
    ) -> Result<CostReport> {
        let days = days.try_into().ok().filter(|days| (1..=366).contains(days));
        let period = Period::ending(
            day_of(Timestamp::now()),
            days.ok_or_else(|| Status::invalid_argument("ask for 1 to 366 days"))?,
        );
        let settings = self.effects.settings();
        let is_former =
            |name: &RepoName| with_former_repos && settings.repos.iter().all(|it| it.name != *name);
        let costs = self
            .caches
            .ledger
            .costs(&self.effects.store, period, |repo| {
                is_former(repo) || repos.iter().any(|it| it == repo.as_str())
            })
            .await?;
        let of_day = |day: String| sum(&day, &costs.by_day.get(&day).copied().unwrap_or_default());
        let per_merge = costs.per_merge.unwrap_or_default();
        Ok(CostReport {
            total: Some(sum("", &costs.total)),
            by_day: period.days().map(|day| of_day(day.to_string())).collect(),
            by_repo: dearest_first(&costs.by_repo),
            by_item: dearest_first(&costs.by_item),
            by_model: dearest_first(&costs.by_model),
            by_role: dearest_first(&costs.by_role),
            merged: costs.merged.len().try_into()?,
            usd_per_merge: per_merge.mean_usd,
            share_without_human_fix: per_merge.share_without_human_fix,
            median_seconds_to_merge: per_merge.median_seconds_from_label,
        })
    }

    pub(super) async fn digests(&self, _: ListDigestsRequest) -> Result<DigestList> {
        let runs =
            digest::summaries(&self.effects.store, DIGESTS_LISTED).await?.into_iter().map(|it| DigestRun {
                summary: messages::digest_in_short(&it),
                repos: it.repositories.iter().chain(it.failed.keys()).map(ToString::to_string).collect(),
                id: it.run.id,
            });
        Ok(DigestList { runs: runs.collect() })
    }

    pub(super) async fn digest_file(
        &self,
        ReadDigestFileRequest { run, name }: ReadDigestFileRequest,
    ) -> Result<DigestFile> {
        if run.contains('/') || !digest::files(&self.effects.store, &run).await?.contains(&name) {
            return Err(Status::not_found("there is no such file").into());
        }
        Ok(DigestFile { content: digest::file(&self.effects.store, &run, &name).await? })
    }
}
