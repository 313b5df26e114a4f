//! Finds what has changed on Linear, or in an item that came from there. A webhook only starts the next round sooner.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use axum::{
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use jiff::{SignedDuration, Timestamp};
use rig_effects::{Conductor, Tracker};
use rig_lifecycle::{
    names::{Item, Key},
    settings::{Service, same_label},
};
use secrecy::SecretString;
use serde_json::Value;
use tokio::sync::Notify;

/// Each query reaches back this much further, to allow for clock skew and for changes that show late.
const OVERLAP: SignedDuration = SignedDuration::from_mins(5);
const WEBHOOK_TOLERANCE: SignedDuration = SignedDuration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

pub struct LinearPoller {
    effects: Conductor,
    tracker: Arc<Tracker>,
    hurry: Arc<Notify>,
    /// When the last round without a failure began.
    caught_up: Option<Timestamp>,
    /// These two maps hold the last synced state of each Linear issue, on Linear and on GitHub.
    on_linear: BTreeMap<String, BTreeSet<String>>,
    on_github: BTreeMap<String, String>,
}

pub struct LinearHook {
    pub effects: Conductor,
    pub secret: Option<SecretString>,
    pub hurry: Arc<Notify>,
}

impl LinearPoller {
    pub fn new(effects: Conductor, hurry: Arc<Notify>) -> Option<Self> {
        let (caught_up, on_linear, on_github) = Default::default();
        Some(Self { tracker: effects.linear.clone()?, effects, hurry, caught_up, on_linear, on_github })
    }

    /// Returns when rig first ran with Linear. Issues that were labelled earlier are ignored.
    pub async fn first_start(&self) -> Result<Timestamp> {
        self.effects.store.first(&Key("linear/since".into()), &Timestamp::now()).await
    }

    pub async fn run(mut self, first_start: Timestamp) -> ! {
        let (pace, mut is_failing) = (self.effects.settings().timing.poll.unsigned_abs(), false);
        loop {
            let round = self.round(first_start).await;
            if let Some(error) = round.as_ref().err().filter(|_| !is_failing) {
                tracing::warn!("cannot keep up with Linear, and will keep trying: {error:#}");
            }
            is_failing = round.is_err();
            tokio::time::sleep(SHORTEST_PAUSE).await;
            tokio::time::timeout(pace.saturating_sub(SHORTEST_PAUSE), self.hurry.notified()).await.ok();
        }
    }

    async fn round(&mut self, first_start: Timestamp) -> Result<()> {
        let (began, followed) = (Timestamp::now(), self.effects.followed_on_linear().await?);
        let (ids, label) =
            (Vec::from_iter(followed.keys().cloned()), self.effects.settings().labels.ready.clone());
        let news =
            self.tracker.client.news(&label, &ids, self.caught_up.unwrap_or(first_start) - OVERLAP).await?;
        self.on_linear.retain(|id, _| news.contains_key(id));
        self.on_github.retain(|id, _| followed.contains_key(id));

        for item in self.effects.unread.take(Service::Linear).iter().filter_map(|id| followed.get(id)) {
            self.effects.wake_for_linear(item).await?;
        }

        let mut outcome = anyhow::Ok(true);
        for id in news.keys().chain(&ids).collect::<BTreeSet<_>>() {
            let attended = self.attend(id, news.get(id), followed.get(id), first_start).await;
            outcome = outcome.and_then(|all| Ok(attended? && all));
        }
        if outcome? {
            self.caught_up = Some(began);
        }
        Ok(())
    }

    /// Returns false if the issue has a request under way, and must be attended to again.
    async fn attend(
        &mut self,
        id: &str,
        news: Option<&BTreeSet<String>>,
        item: Option<&Item>,
        since: Timestamp,
    ) -> Result<bool> {
        let has_news =
            news.is_some_and(|news| self.on_linear.get(id).is_none_or(|known| !news.is_subset(known)));
        if let Some(item) = item.filter(|_| has_news) {
            self.effects.wake_for_linear(item).await?;
        }
        let on_github = match item {
            Some(item) => Some(self.fingerprint(item).await?),
            None => None,
        };
        let has_changed = has_news || on_github.as_ref() != self.on_github.get(id);
        if has_changed && !self.effects.sync_with_linear(&self.tracker, id, since).await? {
            return Ok(false);
        }
        self.on_linear.extend(news.map(|news| (id.to_owned(), news.clone())));
        self.on_github.extend(on_github.map(|it| (id.to_owned(), it)));
        Ok(true)
    }

    /// The fingerprint changes with anything that Linear should be told, and again after the settling time, because
    /// GitHub's reads can lag.
    async fn fingerprint(&self, item: &Item) -> Result<String> {
        let (temporal, id, now) = (&self.effects.temporal, item.to_string(), Timestamp::now());
        let (health, status) =
            (temporal.health(&id).await?, temporal.last_status(&id).await?.unwrap_or_default());
        let settle = self.effects.settings().timing.settle;
        let changes: Vec<_> = (self.effects.dev.repo(&item.repo).recently_changed(now).await?.into_iter())
            .filter(|issue| [item.number, status.pr.into()].contains(&issue.number))
            .map(|issue| (issue.comments, issue.updated_at, now.duration_since(issue.updated_at) < settle))
            .collect();
        Ok(format!("{:?}", (health, status.phase, status.pr, changes)))
    }
}

/// `POST /webhooks/linear`.
pub(crate) async fn receive(
    State(hook): State<Arc<LinearHook>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let Some(secret) = &hook.secret else {
        return (
            StatusCode::FORBIDDEN,
            "Linear's webhooks are off. Set LINEAR_WEBHOOK_SECRET to switch them on.\n",
        );
    };
    let body = match super::body::read(body).await {
        Ok(body) => body,
        Err(refusal) => return refusal,
    };
    if !body.is_signed(secret, headers.get("linear-signature").and_then(|it| it.to_str().ok())) {
        return (
            StatusCode::UNAUTHORIZED,
            "The signature is missing or wrong. Check the webhook's secret.\n",
        );
    }
    let Ok(event) = serde_json::from_slice::<Value>(&body.bytes) else {
        return (StatusCode::BAD_REQUEST, "The payload is not JSON.\n");
    };
    let sent = event["webhookTimestamp"].as_i64().and_then(|it| Timestamp::from_millisecond(it).ok());
    if sent.is_none_or(|sent| Timestamp::now().duration_since(sent).abs() > WEBHOOK_TOLERANCE) {
        return (StatusCode::UNAUTHORIZED, "Its time is over a minute from rig's. Check the clock.\n");
    }

    // Only rig's own issues trigger a round, so that the workspace's other issues do not use up Linear's rate limit.
    let (data, settings) = (&event["data"], hook.effects.settings());
    let is_ours =
        |label: &Value| label["name"].as_str().is_some_and(|name| same_label(name, &settings.labels.ready));
    let followed = hook.effects.followed_on_linear().await.unwrap_or_default();
    if data["labels"].as_array().into_iter().flatten().any(is_ours)
        || ["id", "issueId"]
            .iter()
            .filter_map(|field| data[field].as_str())
            .any(|id| followed.contains_key(id))
    {
        hook.hurry.notify_one();
    }
    (StatusCode::OK, "Received.\n")
}
