//! Running a proposal's query again, some days after it is done.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rig_lifecycle::{
    calls::{FollowUp, FollowedUp, PostFleetNews},
    marker::{Kind, Marker},
    messages,
};

use super::{key, record};
use crate::{Conductor, write::comment_once};

/// A figure from longer ago is no baseline.
const PATIENCE: SignedDuration = SignedDuration::from_hours(365 * 24);
const CAUSE: &str = "follow-up";

impl Conductor {
    /// An open proposal is read once in each `timing.follow_up`, which is often enough never to be late.
    pub(crate) async fn follow_up(&self, FollowUp { issue: item }: FollowUp) -> Result<FollowedUp> {
        let (settings, now, record) = (self.settings(), Timestamp::now(), record(&self.store, &item).await?);
        let (api, delay) = (self.dev.repo(&item.repo), settings.timing.follow_up);
        if !settings.serves(&item.repo) || now > record.at + PATIENCE {
            return Ok(FollowedUp::Finished);
        }
        let issue = api.issue(item.number).await?.filter(|issue| issue.dead_end().is_none());
        let Some((issue, before)) = issue.zip(record.baseline) else { return Ok(FollowedUp::Finished) };
        let due = issue.closed_at.filter(|_| !issue.is_open()).unwrap_or(now) + delay;
        if due > now {
            return Ok(FollowedUp::AgainIn(due.duration_since(now)));
        }

        let queries = self.queries.as_ref().context("`prometheus.url` is no longer set")?;
        let after = self.store.first(&key(&item, "later"), &queries.read(&before.query, now).await?).await?;
        let (verdict, figures) =
            (messages::follow_up_verdict(&before, &after), messages::figures(&before, &after));
        let shown = api.repository().await?.private.then_some(figures.as_str());
        let body = Marker::new(Kind::Comment)
            .with("cause", CAUSE)
            .above(&messages::follow_up_comment(&verdict, shown));
        comment_once(&api, item.number, &body, |it| it.get::<String>("cause").as_deref() == Some(CAUSE))
            .await?;

        let quote = key(&item, "figures");
        self.store.put(&quote, &figures).await?;
        let posts = vec![messages::proposal_post(&item, &verdict, &record.url, quote)];
        self.post_fleet_news(PostFleetNews { posts }).await.map(|_| FollowedUp::Finished)
    }
}
