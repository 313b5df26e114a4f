//! `rig cost`.

use std::collections::BTreeMap;

use anyhow::Result;
use rig_config::Config;
use rig_effects::ledger::Ledger;
use rig_lifecycle::{
    messages::{dollars, duration, spent},
    names::RepoName,
    reports::costs::{Costs, Sum},
};

use super::{days::Days, table::table};
use crate::{clients, telemetry::say};

const DAYS: u16 = 30;

#[derive(clap::Args)]
#[command(after_help = "Without --from it covers 30 days. A tilde marks an estimate.\n\n\
    Examples:\n  rig cost\n  rig cost --by role --by model --from 2030-01-01")]
pub struct Show {
    /// What to add up by. May be given several times
    #[arg(long, default_value = "day", value_delimiter = ',')]
    by: Vec<By>,
    /// Only this repository. May be given several times
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    repos: Vec<RepoName>,
    #[command(flatten)]
    days: Days,
    /// Print JSON, with every breakdown
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    Day,
    Repo,
    Item,
    Role,
    Model,
    /// Each merged pull request
    Pr,
}

impl Show {
    pub async fn run(self, config: &Config) -> Result<()> {
        let (store, period) = (clients::store(config)?, self.days.or_last(DAYS)?);
        let costs = Ledger::default()
            .costs(&store, period, |repo| self.repos.is_empty() || self.repos.contains(repo))
            .await?;
        if self.json {
            say(serde_json::to_string_pretty(&costs)?);
        } else if costs.by_day.is_empty() && costs.merged.is_empty() {
            say(format_args!("The store {} has no turn from {period}.", clients::store_name(config)));
        } else {
            self.by.iter().for_each(|by| say(format_args!("{}\n", breakdown(&costs, *by))));
            say(outcomes(&costs));
        }
        Ok(())
    }
}

fn breakdown(costs: &Costs, by: By) -> String {
    let sums = |heading: &str, sums: &BTreeMap<String, Sum>| {
        let header = [heading, "COST", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"].map(String::from);
        let row = |(name, sum): (&str, &Sum)| {
            let tokens = sum.tokens;
            let [input, output, read, write] =
                [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(|it| it.to_string());
            [name.to_owned(), spent(sum), input, output, read, write]
        };
        let rows = sums.iter().map(|(name, sum)| (name.as_str(), sum)).chain([("Total", &costs.total)]);
        table([header].into_iter().chain(rows.map(row)))
    };
    match by {
        By::Day => sums("DAY", &costs.by_day),
        By::Repo => sums("REPO", &costs.by_repo),
        By::Item => sums("ITEM", &costs.by_item),
        By::Role => sums("ROLE", &costs.by_role),
        By::Model => sums("MODEL", &costs.by_model),
        By::Pr => {
            let rows = costs.merged.iter().map(|it| {
                let (cost, fix) =
                    (dollars(it.cost_usd, it.is_estimate), if it.had_human_fix { "yes" } else { "no" });
                [it.item.clone(), format!("#{}", it.pr), cost, duration(it.seconds_from_label), fix.into()]
            });
            table(
                [["ITEM", "PR", "COST", "LABEL TO MERGE", "HUMAN FIX"].map(String::from)]
                    .into_iter()
                    .chain(rows),
            )
        }
    }
}

fn outcomes(Costs { period, total, merged, per_merge, .. }: &Costs) -> String {
    let is_estimate = total.estimated_usd > 0.0;
    let mut facts = vec![("Days", period.to_string()), ("Merged PRs", merged.len().to_string())];
    if let Some(it) = per_merge {
        let (mean, all_in) = (
            dollars(it.mean_usd, merged.iter().any(|it| it.is_estimate)),
            dollars(it.all_in_usd, is_estimate),
        );
        facts.extend([
            ("Cost for each", format!("{mean}, or {all_in} with all other work")),
            ("With no human fix", format!("{:.0}%", it.share_without_human_fix * 100.0)),
            ("Label to merge", format!("{} (median)", duration(it.median_seconds_from_label))),
        ]);
    }
    let estimate = format!("{}, for killed turns or on a subscription", dollars(total.estimated_usd, false));
    facts.extend(is_estimate.then_some(("Estimated (~)", estimate)));
    table(facts.into_iter().map(|(name, fact)| [name.into(), fact]))
}
