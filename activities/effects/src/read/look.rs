//! One look at an item: reading its snapshot, and whatever else the rules ask for.

use anyhow::{Context, Result, ensure};
use rig_github::{Found, RepoApi};
use rig_lifecycle::{
    calls::{FleetStatus, Observation, Observe, Permit},
    facts::{Conversation, Details, Missing, RelationFacts, RepoFacts, Snapshot},
    rules::{
        chat,
        look::{self, Observed, PROGRESS},
    },
    watch::Watch,
};

use super::pull::PullReads;
use crate::{Conductor, fleet::fleet_status, writers::Writers};

/// What a look has read, and what the rules made of it.
pub(crate) struct Look {
    pub snapshot: Snapshot,
    pub observed: Observed,
    pub pull_reads: Option<PullReads>,
}

impl Conductor {
    pub(crate) async fn observe(&self, call: Observe) -> Result<Observation> {
        let api = self.dev.repo(&call.attempt.item.repo);
        let writers = self.writers(&api);
        let look = self.look(&api, &writers, &call, false).await?;
        self.store_texts(&api, &call.attempt, &look).await?;
        let review_summary = self.store_review_summary(&call.attempt, &look.snapshot).await?;

        let (mut observation, on_the_pr) = (look.observed.observation, &look.snapshot.conversation.on_the_pr);
        if let Some(seen) = &mut observation.pr {
            seen.review_summary = review_summary;
        }
        if let Some(link) =
            writers.judge(|context| chat::pipeline_thread(on_the_pr, &call.threads, context)).await?
        {
            observation.pipeline_thread = self.find_thread(&call.threads, link).await;
        }
        let on_linear = self.linear_issue_of(&call.attempt.item).await?;
        observation
            .cursors
            .chat
            .retain(|place, _| call.threads.contains(place) || on_linear.as_ref() == Some(place));
        Ok(observation)
    }

    pub(crate) async fn look(
        &self,
        api: &RepoApi,
        writers: &Writers,
        call: &Observe,
        is_before_a_merge: bool,
    ) -> Result<Look> {
        let (mut snapshot, pull_reads) = Box::pin(self.snapshot(api, call, is_before_a_merge)).await?;
        loop {
            match writers.judge(|context| look::observe(call, &snapshot, context)).await? {
                Ok(observed) => return Ok(Look { snapshot, observed, pull_reads }),
                Err(missing) => {
                    Box::pin(self.add(missing, api, call, &mut snapshot, pull_reads.as_ref())).await?
                }
            }
        }
    }

    /// The order of the reads matters. What people said comes before the issue, so that a label that was added before a
    /// message counts for the turn that the message starts. The issue comes before the PR, so that if a merge has closed
    /// the issue, the PR shows that merge.
    async fn snapshot(
        &self,
        api: &RepoApi,
        call: &Observe,
        is_before_a_merge: bool,
    ) -> Result<(Snapshot, Option<PullReads>)> {
        let (attempt, number, pr) =
            (&call.attempt, call.attempt.item.number, call.candidate.as_ref().map(|it| it.pr));
        let threads = self.read_threads(call, is_before_a_merge).await?;
        let (repo, (conversation, issue_was_found)) =
            tokio::try_join!(self.repo_state(api), conversation(api, number, pr))?;
        let (issue, events) =
            tokio::try_join!(api.issue(number), async { api.issue_events(number).await.found() })?;
        // A list that is missing must not pass for an empty one, since it could hide a pause or an unlabelling.
        ensure!(
            issue.is_none() || (events.is_some() && issue_was_found),
            "GitHub shows the issue, but not its comments or events"
        );
        let events = events.unwrap_or_default();
        let relations = async {
            match &issue {
                Some(issue) => self.relations(api, attempt, issue, &events, &repo, &call.query).await,
                None => Ok(RelationFacts::default()),
            }
        };
        let pull = async {
            match &call.candidate {
                Some(candidate) => super::pull::read(api, &repo.repository, candidate).await.map(Some),
                None => Ok(None),
            }
        };
        let (relations, pull) = tokio::try_join!(relations, pull)?;
        let (pull, pull_reads) = pull.unzip();
        let needs_the_fleet = pr.is_some() || !relations.ancestors.is_empty();
        let snapshot = Snapshot {
            repo: RepoFacts { default_branch: repo.repository.default_branch, policy: repo.policy },
            issue,
            events,
            conversation,
            threads,
            progress: self.store.names_under(&attempt.key(PROGRESS)).await?,
            pull,
            relations,
            fleet: if needs_the_fleet {
                self.fleet_with_live_holders(api).await?
            } else {
                FleetStatus::default()
            },
            details: Details::default(),
        };
        Ok((snapshot, pull_reads))
    }

    async fn add(
        &self,
        missing: Missing,
        api: &RepoApi,
        call: &Observe,
        snapshot: &mut Snapshot,
        pull_reads: Option<&PullReads>,
    ) -> Result<()> {
        let Snapshot { details, issue, pull, threads, .. } = snapshot;
        let pull = || pull.as_ref().context("a rule asked about a pull request that there is not");
        let base = || {
            pull_reads
                .and_then(|it| it.base.as_ref())
                .context("a rule asked about the base of an ended pull request")
        };
        match missing {
            Missing::LastEdit(issue) => _ = details.last_edits.insert(issue, api.last_edit(issue).await?),
            Missing::LineComments => {
                details.line_comments = Some(api.review_comments(pull()?.pull.number).await?)
            }
            Missing::ThreadHistory(id) => {
                let thread =
                    threads.iter().find(|it| it.id == id).context("a rule asked about an unread thread")?;
                details.thread_histories.insert(id, self.thread_history(thread).await);
            }
            Missing::AgainstBase => {
                details.against_base = Some(super::pull::against_base(api, pull()?, base()?).await?)
            }
            Missing::SameChange => {
                details.same_change = Some(super::pull::earlier_heads(api, pull()?, base()?).await?)
            }
            Missing::ReviewRules => {
                details.review_rules = Some(super::pull::review_rules(api, pull()?, base()?).await?)
            }
            Missing::BaseChecks => details.base_checks = Some(api.ci(&base()?.commit.sha).await?.checks()),
            Missing::WaitsFor(blockers) => {
                let issue =
                    issue.as_ref().context("a rule asked about the blockers of an issue that is gone")?;
                details.waits_for = Some(self.waits_for(api, issue, blockers).await?);
            }
            Missing::Child(child) => {
                _ = details.children.insert(child, self.child_history(api, &call.attempt, child).await?)
            }
        }
        Ok(())
    }

    /// A holder whose workflow was terminated holds nothing.
    async fn fleet_with_live_holders(&self, api: &RepoApi) -> Result<FleetStatus> {
        let mut fleet = fleet_status(&self.temporal).await?;
        if let Some(queue) = fleet.queues.get_mut(&Watch::Permit(Permit::HoldMerges).key(api.repo())) {
            for holder in std::mem::take(&mut queue.holders) {
                if self.status_if_under_way(&holder).await?.is_some() {
                    queue.holders.push(holder);
                }
            }
        }
        Ok(fleet)
    }
}

/// Also returns whether the issue was found.
async fn conversation(api: &RepoApi, issue: u64, pr: Option<u64>) -> Result<(Conversation, bool)> {
    let on_the_issue = async { api.comments(issue).await.found() };
    let on_the_pr = async {
        match pr {
            Some(pr) => tokio::try_join!(api.comments(pr), api.reviews(pr)),
            None => Ok((Vec::new(), Vec::new())),
        }
    };
    let (on_the_issue, (on_the_pr, reviews)) = tokio::try_join!(on_the_issue, on_the_pr)?;
    let was_found = on_the_issue.is_some();
    Ok((Conversation { on_the_issue: on_the_issue.unwrap_or_default(), on_the_pr, reviews }, was_found))
}
