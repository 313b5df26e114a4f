//! One item: all that is known of it, its log, and steering it.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_effects::{LogEntry, Record, children, newest_report, read_log, read_records, skip_to_the_end};
use rig_lifecycle::{
    findings::Tracked,
    issue::{self, Details},
    messages::{self, WorkflowFault},
    names::{Attempt, Item, Repo, session_key},
    reference::Reference,
    text::cut,
};
use rig_proto::{
    AgentRun, Event, Finding, GateRow, GetItemRequest, ItemDetail, Link, LogLine, LogPage, ReadLogRequest,
    Relative, Signal, SignalPayload, Status, SteerRequest, SteerResponse,
};

use rig_temporal::Health;

use super::Api;

const LOG_PARTS: usize = 200;
const LOG_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 4000;
const MAX_MESSAGE_BYTES: usize = 16_000;
const MAX_RELATIVES: usize = 50;
const STEERING: [Signal; 5] =
    [Signal::HumanMessage, Signal::HumanApproved, Signal::Pause, Signal::Resume, Signal::Cancel];

impl Api {
    async fn find(&self, id: &str) -> Result<(Item, Status)> {
        let unknown = || tonic::Status::not_found(format!("rig has no item {id}"));
        let Ok(Reference { repo: Some(repo), number }) = id.parse() else { return Err(unknown().into()) };
        let item = Item::new(&self.served(repo.as_str())?, number);
        let status = self.effects.temporal.last_status(&item.to_string()).await?.ok_or_else(unknown)?;
        Ok((item, status))
    }

    /// Returns the attempt of the developer's or the reviewer's session, or `None` before its first turn.
    async fn session(&self, item: &Item, status: &Status, is_review: bool) -> Result<Option<Attempt>> {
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
        let findings = report.iter().flat_map(|it| {
            let open = it.open.iter().map(|it| finding(it, &format!("{:?}", it.finding.severity)));
            open.chain(it.fixed.iter().map(|it| finding(it, "fixed")))
        });
        let rows = details.gate.iter().flat_map(|gate| gate.rows());
        Ok(ItemDetail {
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
            findings: findings.collect(),
            review_summary: report.map(|it| it.summary).unwrap_or_default(),
            runs: records.iter().map(run).collect(),
            relatives: self.relatives(&item.repo, &details).await?,
            links: self.links(&item, &status, details),
            status: Some(status),
        })
    }

    async fn relatives(&self, repo: &Repo, details: &Details) -> Result<Vec<Relative>> {
        let mut begun =
            BTreeSet::from_iter(details.children.iter().filter(|it| it.repo.is_none()).map(|it| it.number));
        begun.extend(
            children(&self.effects.store, &details.attempt).await?.iter().map(|child| child.item.number),
        );
        let all = (details.parent.map(|number| ("parent", Reference::own(number))).into_iter())
            .chain(details.blockers.iter().map(|it| ("blocker", it.clone())))
            .chain(begun.into_iter().map(|number| ("child", Reference::own(number))));
        let mut relatives = Vec::new();
        for (relation, Reference { repo: other, number }) in all.take(MAX_RELATIVES).collect::<Vec<_>>() {
            // The phase of an item in another repo is hidden, because the viewer may have no access to that repo.
            let (is_beside, name) = (other.is_none(), other.unwrap_or(repo.name.clone()));
            let item = Item { repo: Repo { name, ..repo.clone() }, number };
            let status = self.effects.temporal.last_status(&item.to_string()).await?.filter(|_| is_beside);
            let (phase, url) =
                (status.map(|it| it.phase).unwrap_or_default(), self.effects.dev.page_of(&item));
            relatives.push(Relative { relation: relation.into(), item: item.to_string(), phase, url });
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

    pub(super) async fn log(
        &self,
        ReadLogRequest { item, is_review, cursor }: ReadLogRequest,
    ) -> Result<LogPage> {
        let ((item, status), store) = (self.find(&item).await?, &self.effects.store);
        let Some(attempt) = self.session(&item, &status, is_review).await? else {
            return Ok(LogPage::default());
        };
        let earliest = skip_to_the_end(store, &attempt, LOG_PARTS).await?;
        let (skips, mut cursor) = (earliest > cursor, earliest.max(cursor));
        let mut lines: Vec<_> = read_log(store, &attempt, &mut cursor).await?.iter().map(line).collect();
        let is_cut = lines.drain(..lines.len().saturating_sub(LOG_LINES)).count() > 0 || skips;
        Ok(LogPage { lines, cursor, is_cut })
    }

    pub(super) async fn send(
        &self,
        SteerRequest { item, signal, actor, head, text, id }: SteerRequest,
    ) -> Result<SteerResponse> {
        let ((item, status), refuse) =
            (self.find(&item).await?, |why: String| Err(tonic::Status::failed_precondition(why).into()));
        let Some(signal) = STEERING.into_iter().find(|it| it.name() == signal) else {
            return Err(tonic::Status::invalid_argument("that is not a signal to steer by").into());
        };
        let head = (signal == Signal::HumanApproved).then_some(head);
        if head.as_ref().is_some_and(|head| head.is_empty() || *head != status.approvable) {
            return refuse(format!("{item} no longer asks for an approval of that commit; look at it again"));
        } else if signal == Signal::HumanMessage && !(1..=MAX_MESSAGE_BYTES).contains(&text.trim().len()) {
            return refuse(format!("a message needs some words, and at most {MAX_MESSAGE_BYTES} bytes"));
        }
        // Secrets are masked, because the text is recorded in the workflow's history.
        let text = self.effects.store.mask().text(&text.replace("\r\n", "\n")).into_owned();
        let payload = SignalPayload {
            id: Some(id),
            actor: Some(actor),
            head,
            text: Some(text),
            ..SignalPayload::default()
        };
        let has_ended = status.has_ended();
        if has_ended || !self.effects.temporal.signal(&item.to_string(), signal, &payload).await? {
            return refuse(format!("{item} has ended; label it again to begin afresh"));
        }
        Ok(SteerResponse {})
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
        tokens: record.tokens.values().map(|it| it.all()).sum(),
        cost_usd: record.cost_usd,
        is_estimate: record.was_killed || record.on_subscription,
    }
}

fn line(entry: &LogEntry) -> LogLine {
    let (kind, tool, text) = match entry {
        LogEntry::Begun { turn, worker, .. } => ("begun", "", format!("Turn {turn}, on {worker}")),
        LogEntry::Told { text } => ("told", "", text.clone()),
        LogEntry::Said { text } => ("said", "", text.clone()),
        LogEntry::Used { tool, input } if tool == "StructuredOutput" => {
            let words = ["message", "summary"].iter().find_map(|name| input[name].as_str());
            ("said", "", words.map_or_else(|| LogEntry::input_as_text(input, true), String::from))
        }
        LogEntry::Used { tool, input } => {
            ("used", tool.trim_start_matches("mcp__"), LogEntry::input_as_text(input, false))
        }
        LogEntry::Got { text, failed } => (if *failed { "failed" } else { "got" }, "", text.clone()),
    };
    LogLine { kind: kind.into(), tool: tool.into(), text: cut(text.trim(), MAX_LINE_BYTES) }
}
