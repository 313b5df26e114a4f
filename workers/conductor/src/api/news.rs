//! What has happened since a person last came.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_lifecycle::reports::{
    costs::Entry,
    period::{Period, day_of},
};
use rig_proto::{GetNewsRequest, News, Phase, Status};

use super::Api;

const LANDINGS_NAMED: usize = 8;
const LONGEST_ABSENCE: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Api {
    pub(super) async fn news(&self, GetNewsRequest { repos, since }: GetNewsRequest) -> Result<News> {
        let (now, since) = (Timestamp::now(), since.parse::<Timestamp>());
        let since = since
            .map_err(|_| tonic::Status::invalid_argument("`since` is no time"))?
            .clamp(now - LONGEST_ABSENCE, now);
        let mut entries = self
            .caches
            .ledger
            .entries(&self.effects.store, Period { from: day_of(since), to: day_of(now) })
            .await?;
        entries
            .retain(|it| it.at() >= since && repos.iter().any(|repo| repo == it.item().repo.name.as_str()));
        entries.sort_by_key(|it| std::cmp::Reverse(it.at()));
        let mut news = News::default();
        for entry in entries {
            match entry {
                Entry::Spent(it) => {
                    (news.spent_usd, news.is_estimate) =
                        (news.spent_usd + it.usd, news.is_estimate || it.is_estimate)
                }
                Entry::Merged(it) => {
                    news.landed_count += 1;
                    if news.landed.len() < LANDINGS_NAMED {
                        let (item, status) = (
                            it.item.to_string(),
                            self.effects.temporal.last_status(&it.item.to_string()).await?,
                        );
                        news.landed.push(status.unwrap_or(Status { item, ..Status::default() }));
                    }
                }
            }
        }
        for status in self.needing_a_person(&repos).await? {
            *(if status.is(Phase::Approval) { &mut news.waiting } else { &mut news.blocked }) += 1;
        }
        Ok(news)
    }
}
