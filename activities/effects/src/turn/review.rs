//! The reviewer's turn.

use anyhow::Result;

use rig_github::model::Writing;
use rig_lifecycle::{
    calls::{Feedback, ReviewTurn, Turn, TurnReport},
    evidence::{Evidence, evidence_key},
    facts::Pull,
    findings::{Findings, ReviewReport, Tracked},
    marker::{Kind, Marker},
    names::{Attempt, Key, Sha},
    rules::reviews::finding_marker,
    settings::{model_choice::Role, policy::Paths},
    text::cut,
    visible::{visible_part, without_invisible_characters},
};
use rig_store::Store;
use tokio_util::sync::CancellationToken;

use super::{
    Worker, guides,
    job::{Brief, Job, Memory, TurnContext},
    prompt,
};
use crate::{dependencies::Tried, turn::job::Work};

/// This is about 75,000 tokens, which leaves the reviewer room to read around the change.
const MAX_DIFF_BYTES: usize = 300_000;

struct ReviewJob {
    call: ReviewTurn,
    base_tip: Sha,
    /// What the instructions are read from.
    trunk_tip: Sha,
    diff: String,
    earlier: Option<ReviewReport>,
}

pub async fn newest_report(store: &Store, review: &Attempt) -> Result<Option<ReviewReport>> {
    let names = store.names_under(&review.key("runs")).await?;
    match names.iter().filter_map(|name| name.strip_suffix("/findings")?.parse().ok()).max() {
        Some(epoch) => store.find(&report_key(review, epoch)).await,
        None => Ok(None),
    }
}

fn report_key(review: &Attempt, epoch: u32) -> Key {
    review.key(format!("runs/{epoch}/findings"))
}

impl Worker {
    pub(crate) async fn review_turn(
        &self,
        call: ReviewTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<Key>> {
        self.take_turn::<ReviewJob>(call, stop).await
    }
}

impl ReviewJob {
    /// Returns the open findings, each with the replies that rig's agent posted as the PR's author.
    async fn open_findings(&self, worker: &Worker, pull: &Pull) -> Result<Vec<(&Tracked, Vec<String>)>> {
        let Some(earlier) = self.earlier.as_ref().filter(|report| !report.open.is_empty()) else {
            return Ok(Vec::new());
        };
        let attempt = &self.call.turn.attempt;
        let api = worker.github.repo(&attempt.item.repo);
        let comments = api.review_comments(attempt.item.number).await?;
        let answers_to = |finding: &Tracked| {
            let is_it = |writing: &Writing| {
                writing
                    .marked_by(api.identity())
                    .is_some_and(|it| it.0 == finding_marker(attempt.id, finding))
            };
            let thread = comments.iter().find(|comment| is_it(&comment.writing)).map(|comment| comment.id);
            (comments.iter().filter(|it| {
                thread.is_some()
                    && it.in_reply_to_id == thread
                    && it.writing.user.login == pull.writing.user.login
            }))
            .filter_map(|it| {
                Marker::split(&it.writing.body).filter(|(marker, _)| marker.kind == Kind::Answer)
            })
            .map(|(_, text)| text.to_owned())
            .collect()
        };
        Ok(earlier.open.iter().map(|finding| (finding, answers_to(finding))).collect())
    }
}

impl Job for ReviewJob {
    const ROLE: Role = Role::Reviewer;
    const NAME: &str = "review";
    type Call = ReviewTurn;
    type Output = Findings;
    type Outcome = Key;

    fn turn_of(call: &ReviewTurn) -> &Turn {
        &call.turn
    }

    fn workflow_id(call: &ReviewTurn) -> String {
        call.turn.attempt.item.review_id()
    }

    fn outcome_key(ReviewTurn { turn, head, .. }: &ReviewTurn) -> Key {
        turn.attempt.key(format!("turns/{}-{head}", turn.number))
    }

    async fn fetch(call: ReviewTurn, TurnContext { worker, mirror, .. }: &TurnContext<'_>) -> Result<Self> {
        let item = &call.turn.attempt.item;
        let remote = worker.remote(&item.repo).await?;
        let (base_tip, _) =
            mirror.fetch(&remote, &call.base, Some(&format!("refs/pull/{}/head", item.number))).await?;
        let trunk_tip = match &call.trunk {
            Some(trunk) => mirror.fetch(&remote, trunk, None).await?.0,
            None => base_tip.clone(),
        };
        let earlier = match &call.earlier {
            Some(key) => Some(worker.store.get(key).await?),
            None => None,
        };
        Ok(Self { call, base_tip, trunk_tip, diff: String::new(), earlier })
    }

    fn base_tip(&self) -> &Sha {
        &self.base_tip
    }

    async fn brief(&mut self, context: &TurnContext<'_>, memory: Memory, _: &[Tried]) -> Result<Brief> {
        let (TurnContext { worker, mirror, .. }, resumed) = (context, memory == Memory::Whole);
        let (ReviewTurn { head, base, .. }, base_tip) = (&self.call, &self.base_tip);
        context.show(base, base_tip, head).await?;
        let fork_point = mirror.merge_base(base_tip, head).await?;
        let changed = mirror.changed_paths(&fork_point, head).await?;
        let ignore = Paths::try_from(self.call.ignore.clone())?;
        let left_out: Vec<_> = changed.iter().filter(|path| ignore.contains(path)).cloned().collect();
        let diff = mirror.diff(&fork_point, head, &[], &left_out).await?;

        let issue = match self.call.brief.as_ref().filter(|_| !resumed) {
            Some(key) => Some(worker.store.get(key).await?),
            None => None,
        };
        let mut images: Vec<_> = issue.iter().flat_map(Feedback::images).cloned().collect();
        let item = &self.call.turn.attempt.item;
        let (pull, mut said) = (worker.github.repo(&item.repo).pull(item.number).await?, Vec::new());
        if let Some(brief) = &self.call.brief {
            said.extend(super::recap::decisions(&worker.store, brief).await?);
        }
        let body = visible_part(pull.writing.text()).unwrap_or_else(|| pull.writing.text().to_owned());
        said.push(prompt::description(&without_invisible_characters(&pull.title), &body));
        if let Some(evidence) = worker.store.newest::<Evidence>(&evidence_key(&item.repo, head)).await? {
            said.push(prompt::evidence(&evidence));
            images.extend(evidence.screenshots.into_iter().map(|it| it.image));
        }
        let (earlier, shown) = (self.open_findings(worker, &pull).await?, cut(&diff, MAX_DIFF_BYTES));
        let message = prompt::review(&self.call, resumed, issue.as_ref(), said, &earlier, &left_out, &shown);
        let guides = guides::for_reviewer(mirror, &self.trunk_tip, &changed).await?;
        let taste = guides::of_the_team(&worker.store, &self.call.turn.attempt.item.repo, Self::ROLE).await?;
        self.diff = diff;
        Ok(Brief {
            instructions: format!("{}\n{guides}{taste}", include_str!("review.md")),
            message,
            images,
            remarks: Vec::new(),
            tools: None,
        })
    }

    async fn conclude(
        &self,
        TurnContext { worker, .. }: &TurnContext<'_>,
        findings: Findings,
        _: Option<Work>,
        _: Vec<Key>,
    ) -> Result<Key> {
        let key = report_key(&self.call.turn.attempt, self.call.turn.epoch);
        let (head, partial) = (self.call.head.clone(), self.diff.len() > MAX_DIFF_BYTES);
        worker
            .store
            .put(&key, &ReviewReport::new(head, findings, self.earlier.clone(), &self.diff, partial))
            .await?;
        Ok(key)
    }
}
