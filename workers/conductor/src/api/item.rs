//! All that is known of one item.

use anyhow::Result;
use rig_effects::{Kin, Record, newest_report, read_records};
use rig_lifecycle::{
    calls::Feedback,
    findings::Tracked,
    issue::{self, Details},
    messages::{self, WorkflowFault},
    names::{Attempt, Item, Repo, session_key},
    reference::Reference,
    text::cut,
};
use rig_proto::{AgentRun, Event, Finding, GateRow, GetItemRequest, ItemDetail, Link, Relative, Status};

use rig_temporal::Health;

use super::Api;

pub(super) const MAX_LINE_BYTES: usize = 4000;

const KIN_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

impl Api {
    pub(super) fn item_named(&self, id: &str) -> Result<Item> {
        let Ok(Reference { repo: Some(repo), number }) = id.parse() else { return Err(unknown(id).into()) };
        Ok(Item::new(&self.served(repo.as_str())?, number))
    }

    pub(super) async fn find(&self, id: &str) -> Result<(Item, Status)> {
        let item = self.item_named(id)?;
        let status =
            self.effects.temporal.last_status(&item.to_string()).await?.ok_or_else(|| unknown(id))?;
        Ok((item, status))
    }

    /// Returns the attempt of the developer's or the reviewer's session, or `None` before its first turn.
    pub(super) async fn session(
        &self,
        item: &Item,
        status: &Status,
        is_review: bool,
    ) -> Result<Option<Attempt>> {
        let status = if is_review {
            self.effects.temporal.last_status(&Item::new(&item.repo, status.pr.into()).review_id()).await?
        } else {
            Some(status.clone())
        };
        match status.filter(|it| !it.session_id.is_empty()) {
            Some(status) => self.effects.store.find(&session_key(status.session_id)).await,
            None => Ok(None),
        }
    }

    pub(super) async fn item(&self, request: GetItemRequest) -> Result<ItemDetail> {
        let ((item, mut status), temporal, store) =
            (self.find(&request.item).await?, &self.effects.temporal, &self.effects.store);
        let id = item.to_string();
        let (past, health) = tokio::try_join!(temporal.past(&id), temporal.health(&id))?;
        let details = issue::details(past.state.unwrap_or(issue::launch(&item).start.state))?;
        if health == Some(Health::Stuck) {
            status
                .notes
                .push(messages::workflow_fault(WorkflowFault::Stuck, &self.effects.settings().labels));
        }
        // The status was read earlier, so the diff is shown only if it is for the commit that the
        // status offers to approve.
        let workflow_diff = match &details.workflow_diff {
            Some((commit, diff)) if commit.to_string() == status.approvable => store.get(diff).await?,
            _ => String::new(),
        };
        let (own, review) =
            (self.session(&item, &status, false).await?, self.session(&item, &status, true).await?);

        let mut records = Vec::new();
        for attempt in own.iter().chain(&review) {
            records.extend(read_records(store, attempt).await?);
        }
        records.sort_by_key(|record| record.started);
        let report = match &review {
            Some(review) => newest_report(store, review).await?,
            None => None,
        };
        let findings: Vec<_> = report
            .iter()
            .flat_map(|it| {
                let open = it.open.iter().map(|it| finding(it, &format!("{:?}", it.finding.severity)));
                open.chain(it.fixed.iter().map(|it| finding(it, "fixed")))
            })
            .collect();
        let rows = details.gate.as_ref().map(|gate| gate.rows()).into_iter().flatten();
        let advice = details.advice(&self.effects.settings()).filter(|_| !status.has_ended());
        let (kin, mut unread) = (self.kin(&details.attempt).await, Vec::new());
        for key in &details.unread {
            unread.extend(
                store
                    .find::<Feedback>(key)
                    .await?
                    .iter()
                    .flat_map(Feedback::remarks_of_people)
                    .map(|it| super::log::wrote(it.by, &it.text)),
            );
        }
        Ok(ItemDetail {
            can_resume: details.is_paused || advice.as_ref().is_some_and(|it| it.is_to_resume),
            advice: advice.map(|it| it.text).unwrap_or_default(),
            agents_words: match details.agents_words() {
                Some(key) => store.get(&key).await?,
                None => String::new(),
            },
            has_an_agent: details.has_an_agent,
            unread,
            reviewed_head: report.as_ref().map(|it| it.head.to_string()).unwrap_or_default(),
            earlier_cost_usd: kin.earlier_cost_usd,
            is_running: health.is_some_and(|it| it.is_running()) && !status.has_ended(),
            is_paused: details.is_paused,
            workflow_diff,
            timeline: past
                .timeline
                .into_iter()
                .map(|(at, text)| Event { at: at.to_string(), text })
                .collect(),
            gate: rows
                .map(|(row, mark)| GateRow {
                    text: messages::gate_row(row).into(),
                    state: format!("{mark:?}").to_lowercase(),
                })
                .collect(),
            findings,
            review_summary: report.map(|it| it.summary).unwrap_or_default(),
            runs: records.iter().map(run).collect(),
            relatives: self.relatives(&item.repo, &details, kin).await?,
            links: self.links(&item, &status, details),
            status: Some(status),
        })
    }

    /// The page must open while GitHub is away, so then it has none.
    async fn kin(&self, attempt: &Attempt) -> Kin {
        if let Some(kin) = self.caches.kin.get(&attempt.path()) {
            return kin;
        }
        let Ok(Ok(kin)) = tokio::time::timeout(KIN_PATIENCE, self.effects.kin(attempt)).await else {
            return Kin::default();
        };
        self.caches.kin.insert(attempt.path(), kin.clone());
        kin
    }

    async fn relatives(
        &self,
        repo: &Repo,
        details: &Details,
        Kin { blockers, sub_issues, .. }: Kin,
    ) -> Result<Vec<Relative>> {
        let all: Vec<_> =
            (details.parent.map(|number| ("parent", (Reference::own(number), String::new()))).into_iter())
                .chain(blockers.into_iter().map(|it| ("blocker", it)))
                .chain(sub_issues.into_iter().map(|it| ("child", it)))
                .collect();
        let mut relatives = Vec::new();
        for (relation, (Reference { repo: other, number }, title)) in all {
            // The phase of an item in another repo is hidden, because the viewer may have no access to that repo.
            let (is_beside, name) = (other.is_none(), other.unwrap_or(repo.name.clone()));
            let item = Item { repo: Repo { name, ..repo.clone() }, number };
            let status = self
                .effects
                .temporal
                .last_status(&item.to_string())
                .await?
                .filter(|_| is_beside)
                .unwrap_or_default();
            let (title, url) =
                (if title.is_empty() { status.title } else { title }, self.effects.dev.page_of(&item));
            relatives.push(Relative {
                relation: relation.into(),
                item: item.to_string(),
                phase: status.phase,
                url,
                title,
            });
        }

        Ok(relatives)
    }

    fn links(&self, item: &Item, status: &Status, details: Details) -> Vec<Link> {
        let page = |number| self.effects.dev.page_of(&Item::new(&item.repo, number));
        let workflow = item.to_string().replace('/', "%2F").replace('#', "%23");
        let links = [
            ("Issue".into(), Some(page(item.number))),
            (
                format!("Pull request #{}", status.pr),
                details.pr_url.or((status.pr > 0).then(|| page(status.pr.into()))),
            ),
            (self.effects.settings().chat.service.name(), details.thread_url),
            ("Temporal".into(), self.temporal_ui.as_ref().map(|list| format!("{list}/{workflow}"))),
        ];
        links.into_iter().filter_map(|(text, url)| Some(Link { text, url: url? })).collect()
    }
}

fn finding(Tracked { finding, .. }: &Tracked, state: &str) -> Finding {
    let place = format!("{}:{}", finding.path, finding.line);
    Finding {
        state: state.to_lowercase(),
        place,
        title: finding.title.clone(),
        detail: cut(&finding.detail, MAX_LINE_BYTES),
    }
}

fn run(record: &Record) -> AgentRun {
    AgentRun {
        role: record.role.clone(),
        turn: record.turn,
        started: record.started.to_string(),
        seconds: record.ended.duration_since(record.started).as_secs().try_into().unwrap_or_default(),
        tokens: record.tokens.values().map(|it| it.all()).fold(0, u64::saturating_add),
        cost_usd: record.cost_usd,
        is_estimate: record.was_killed || record.on_subscription,
    }
}

fn unknown(id: &str) -> tonic::Status {
    tonic::Status::not_found(format!("rig has no item {id}"))
}
