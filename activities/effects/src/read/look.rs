//! One look at an item: reading its snapshot, and whatever else the rules ask for.

use anyhow::{Context, Result, ensure};
use rig_github::{Found, RepoApi};
use rig_lifecycle::{
    calls::{FleetStatus, Observation, Observe, Permit},
    facts::{Conversation, Details, Missing, PullFacts, RelationFacts, RepoFacts, Snapshot},
    names::{Key, train_id},
    rules::{
        chat,
        look::{self, Observed, PROGRESS},
    },
    watch::Watch,
};

use super::pull::PullReads;
use crate::{Conductor, fleet::fleet_status, writers::Writers};
use futures::future::OptionFuture;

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
        let (look, review_summary) = match self.look_and_store(&api, &writers, &call).await {
            Ok(whole) => whole,
            Err(error) => (self.listen(&api, &writers, &call, &error).await.map_err(|_| error)?, None),
        };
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

    async fn look_and_store(
        &self,
        api: &RepoApi,
        writers: &Writers,
        call: &Observe,
    ) -> Result<(Look, Option<Key>)> {
        let look = self.look(api, writers, call, false).await?;
        self.store_texts(api, &call.attempt, &look).await?;
        let review_summary = self.store_review_summary(&call.attempt, &look.snapshot).await?;
        Ok((look, review_summary))
    }

    pub(crate) async fn look(
        &self,
        api: &RepoApi,
        writers: &Writers,
        call: &Observe,
        is_before_a_merge: bool,
    ) -> Result<Look> {
        let (snapshot, pull_reads) = Box::pin(self.snapshot(api, call, is_before_a_merge)).await?;
        self.judge(api, writers, call, snapshot, pull_reads).await
    }

    /// Hears people after a whole look has failed. Whatever cannot be read is left out, and keeps its cursor.
    async fn listen(
        &self,
        api: &RepoApi,
        writers: &Writers,
        call: &Observe,
        error: &anyhow::Error,
    ) -> Result<Look> {
        let (attempt, number) = (&call.attempt, call.attempt.item.number);
        let (mut threads, mut details) = (self.read_threads(call, false).await?, Details::default());
        let mut conversation = Conversation {
            on_the_issue: api.comments(number).await.unwrap_or_default(),
            ..Conversation::default()
        };
        let pr = call.candidate.as_ref().map(|it| it.pr);
        if let Some(pr) = pr {
            conversation.on_the_pr = api.comments(pr).await.unwrap_or_default();
            (conversation.reviews, details.line_comments) =
                match tokio::try_join!(api.reviews(pr), api.review_comments(pr)) {
                    Ok((reviews, on_lines)) => (reviews, Some(on_lines)),
                    Err(_) => Default::default(),
                };
        }
        let (issue, events) = (api.issue(number).await?, api.issue_events(number).await.unwrap_or_default());
        // Without the labelling's time, only a cursor tells what was said in this attempt.
        if events.is_empty() {
            conversation.on_the_pr.retain(|_| call.cursors.pr_comment != 0);
            threads.retain(|it| call.cursors.chat.contains_key(&it.id));
        }
        let pull = OptionFuture::from(pr.map(|pr| api.pull(pr))).await.and_then(Result::ok);
        let why = self.store.mask().text(&format!("{error:#}")).into_owned();
        let snapshot = Snapshot {
            repo: RepoFacts {
                default_branch: String::new(),
                lacks_its_base: false,
                policy: Err(why.clone()),
            },
            issue,
            events,
            conversation,
            threads,
            progress: Vec::new(),
            pull: pull.map(PullFacts::of_the_pull_alone),
            relations: RelationFacts::default(),
            stack: None,
            fleet: FleetStatus::default(),
            details,
            unread: Some(why),
        };
        let look = Box::pin(self.judge(api, writers, call, snapshot, None)).await?;
        self.store_texts(api, attempt, &look).await?;
        tracing::warn!(item = %attempt.item, "a look could only hear people: {error:#}");
        Ok(look)
    }

    async fn judge(
        &self,
        api: &RepoApi,
        writers: &Writers,
        call: &Observe,
        mut snapshot: Snapshot,
        pull_reads: Option<PullReads>,
    ) -> Result<Look> {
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
        // A policy that cannot be read must not pass for the defaults. A repo with a PR has commits.
        ensure!(!repo.is_empty || pr.is_none(), "GitHub does not show the default branch");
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
        let base = repo.policy.as_ref().ok().and_then(|it| it.base.as_ref());
        let (trunk, own) =
            (base.unwrap_or(&repo.repository.default_branch), pull.as_ref().map(|it| &it.pull));
        let stack = call
            .query
            .stack
            .as_ref()
            .map(|it| self.stack_facts(api, &repo.repository, trunk, &it.lower, own));
        let stack = OptionFuture::from(stack).await.transpose()?;
        let needs_the_fleet = pr.is_some() || stack.is_some() || !relations.ancestors.is_empty();
        let lacks_its_base = match base {
            Some(base) => pr.is_none() && api.branch(base).await?.is_none(),
            None => repo.is_empty,
        };
        let snapshot = Snapshot {
            repo: RepoFacts {
                default_branch: repo.repository.default_branch,
                lacks_its_base,
                policy: repo.policy,
            },
            issue,
            events,
            conversation,
            threads,
            progress: self.store.names_under(&attempt.key(PROGRESS)).await?,
            pull,
            relations,
            stack,
            fleet: if needs_the_fleet {
                self.fleet_with_live_holders(api).await?
            } else {
                FleetStatus::default()
            },
            details: Details::default(),
            unread: None,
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
        let Snapshot { details, issue, pull, threads, repo, stack, .. } = snapshot;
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
                details.same_change = Some(self.earlier_heads(api, &pull()?.pull, base()?).await?)
            }
            Missing::ReviewRules => {
                let (branch, rules) = match stack {
                    Some(stack) => {
                        (api.branch(repo.trunk()).await?.context("the trunk is gone")?, &stack.trunk_rules)
                    }
                    None => (base()?.clone(), &pull()?.rules),
                };
                details.review_rules =
                    Some(super::pull::review_rules(api, pull()?.pull.number, &branch, rules.clone()).await?)
            }
            Missing::NewestCommits => {
                details.newest_commits = Some(api.newest_commits(&pull()?.pull.head.sha).await?)
            }
            Missing::Arrival(commit) => {
                _ = details
                    .arrivals
                    .insert(commit.clone(), super::pull::arrival(api, pull()?, &commit).await?)
            }
            Missing::MergeBase(one, other) => {
                let common = api.compare(&one, &other).await?.merge_base_commit.map(|it| it.sha);
                details.merge_bases.insert((one, other), common);
            }
            Missing::BehindSince(head) => {
                let since = super::stack::behind_since(api, repo.trunk(), &head).await?;
                details.behind_since.insert(head, since);
            }
            Missing::Train => {
                details.train = Some(
                    self.temporal
                        .memo_while_running(&train_id(api.repo(), &base()?.name))
                        .await?
                        .unwrap_or_default(),
                )
            }
            Missing::Checks(commit) => {
                _ = details.checks.insert(commit.clone(), api.skim_ci(&commit).await?.checks())
            }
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
