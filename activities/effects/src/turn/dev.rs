//! The dev agent's turn.

use anyhow::{Context, Result};
use rig_git::{Committer, Snapshot};
use rig_lifecycle::{
    calls::{
        AgentInput, Answer, DevOutcome, DevStatus, DevTurn, Feedback, Filing, FilingKind, Image, StackBase,
        Turn, TurnEnd, TurnReport,
    },
    evidence::{MAX_TEST_FILES, TestPlan},
    messages::TitleAndBody,
    names::{Key, Sha},
    settings::model_choice::Role,
    text::{MAX_COMMAND_BYTES, clip, defuse},
    until::MAX_TYPED_BYTES,
};
use rig_store::Store;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{
    Worker,
    environment::Environment,
    evidence::{CommitCheck, newest_screenshots, test_plan_key},
    guides,
    job::{Brief, Job, Memory, TurnContext},
    prompt,
    recap::{decisions, recap},
    relatives,
    sources::{Sources, Tips},
    tools::DevTools,
};
use crate::{dependencies::Tried, turn::job::Work};

/// How the turn ended.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Outcome {
    status: DevStatus,
    /// For people to read, in Markdown: what you changed in this turn, your question, your answer, or what blocks you.
    message: String,
    /// With `ready`: the pull request's title. After the first time, give it only if it should change,
    /// which needs no new commit.
    pr_title: Option<String>,
    /// With `pr_title`: the pull request's whole description, in Markdown.
    pr_body: Option<String>,
    /// One answer for each review comment that has an `id`.
    #[serde(default)]
    replies: Vec<Answer>,
    /// With `prerequisite`: the issue that must be done first.
    prerequisite: Option<NewIssue>,
    /// Work that belongs in an issue of its own. At most three, and seldom any.
    #[serde(default)]
    follow_ups: Vec<FollowUp>,
    /// With `park`: a duration such as `2h`, a time in UTC, `#12 closed`, `#13 merged` or `CHECK green`.
    until: Option<String>,
    /// With `ready`, after a failed smoke check: true if your commits take the merged change back, and do not mend it.
    reverts: Option<bool>,
    /// With `ready`. After the first time, give it only if it should change.
    tests: Option<TestPlan>,
}

#[derive(Deserialize, JsonSchema)]
struct NewIssue {
    title: String,
    /// For someone who has not seen your session: what is needed, why, and how to tell that it is done.
    body: String,
}

#[derive(Deserialize, JsonSchema)]
struct FollowUp {
    #[serde(flatten)]
    issue: NewIssue,
    /// Whether the larger work that your issue is part of is unfinished without it.
    #[serde(default)]
    needed: bool,
}

const MAX_FOLLOW_UPS: usize = 3;

struct DevJob {
    call: DevTurn,
    sources: Sources,
    /// Whether this turn has made the clone, whose branches are then current.
    is_clone_new: bool,
}

impl Worker {
    pub(crate) async fn dev_turn(
        &self,
        call: DevTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<DevOutcome>> {
        let mut report = self.take_turn::<DevJob>(call.clone(), stop).await?;
        if let (TurnEnd::Finished(outcome), Some(epoch)) = (&mut report.end, report.checkpoint)
            && let Some(commit) = outcome.commit.as_ref().filter(|_| outcome.status == DevStatus::Ready)
        {
            let check = CommitCheck { worker: self, call: &call, commit, epoch };
            match stop.run_until_cancelled(Box::pin(check.gather_evidence())).await {
                Some(failure) => (outcome.has_evidence, outcome.failed_verify) = (true, failure?),
                None => report.end = TurnEnd::Interrupted,
            }
        }
        Ok(report)
    }
}

impl DevJob {
    fn merges_the_base(&self) -> bool {
        self.call.notes.iter().any(AgentInput::needs_the_base)
    }

    /// Returns the clone's head, if the item has not delivered it and it would not make an empty PR.
    async fn new_commit(&self, context: &TurnContext<'_>, head: Sha) -> Result<Option<Sha>> {
        let (Tips { base, branch: branch_tip, .. }, stack) = (&self.sources.tips, self.call.stack.as_ref());
        let branch_tip = branch_tip.as_ref().filter(|_| !self.call.has_delivered_nothing);
        let base_tip = stack
            .filter(|it| it.trunk != self.call.base || !self.merges_the_base())
            .map_or(base, |it| &it.lower.foundation);
        let is_pushed = context.mirror.contains(branch_tip.unwrap_or(base_tip), &head).await?;
        let fork_point = context.mirror.merge_base(base_tip, &head).await?;
        let is_empty =
            branch_tip.is_none() && context.mirror.changed_paths(&fork_point, &head).await?.is_empty();
        Ok((!is_pushed && !is_empty).then_some(head))
    }

    async fn take_out(&self, context: &TurnContext<'_>) -> Result<Snapshot> {
        let snapshot = context.git().snapshot(&self.sources.tips.base).await?;
        context.mirror.import(&snapshot.pack, &snapshot.uncommitted).await?;
        Ok(snapshot)
    }

    async fn take_out_signed(&self, context: &TurnContext<'_>) -> Result<Snapshot> {
        let snapshot = self.take_out(context).await?;
        let signing = context.worker.signing.as_ref();
        if signing.is_none() && !self.call.sign_off {
            return Ok(snapshot);
        }
        let committer = Committer {
            name: signing.and_then(|it| it.name.clone()).unwrap_or(context.committer.name.clone()),
            email: signing.and_then(|it| it.email.clone()).unwrap_or(context.committer.email.clone()),
        };
        let on_github = self.sources.tips.all();
        let signed = context
            .mirror
            .sign(&snapshot.head, &on_github, signing.map(|it| &*it.key), self.call.sign_off, &committer)
            .await?;
        context.git().replace_head(&signed).await?;
        self.take_out(context).await
    }

    async fn words_for(
        &self,
        note: &AgentInput,
        context: &TurnContext<'_>,
        images: &mut Vec<Image>,
    ) -> Result<String> {
        Ok(match note {
            AgentInput::Stored(key) => {
                let feedback: Feedback = context.worker.store.get(key).await?;
                images.extend(feedback.images().into_iter().cloned());
                prompt::feedback(&feedback)
            }
            AgentInput::Conflict => match &self.call.stack {
                Some(StackBase { lower, drops_the_lower: true, .. }) => {
                    prompt::conflict_without_the_lower(&self.call.base, lower)
                }
                Some(StackBase { lower, .. }) => {
                    let news = context.mirror.news(&lower.foundation, &self.sources.tips.base).await?;
                    prompt::conflict_in_a_stack(&self.call.base, lower.pr, &news)
                }
                None => prompt::conflict(&self.call.base),
            },
            AgentInput::BranchMoved => prompt::BRANCH_MOVED.to_owned(),
            AgentInput::NothingCommitted => prompt::NOTHING_COMMITTED.to_owned(),
            AgentInput::Unpushed => prompt::UNPUSHED.to_owned(),
            AgentInput::Uncommitted => prompt::UNCOMMITTED.to_owned(),
            AgentInput::RewroteHistory => prompt::REWROTE_HISTORY.to_owned(),
            AgentInput::NoOutcome => prompt::NO_OUTCOME.to_owned(),
            AgentInput::ClosesOtherIssue => prompt::CLOSES_OTHER_ISSUE.to_owned(),
            AgentInput::HoldsSecret => prompt::HOLDS_SECRET.to_owned(),
            AgentInput::Unpushable(why) => {
                prompt::unpushable(&context.worker.store.get::<String>(why).await?)
            }
            AgentInput::CarryOn | AgentInput::PlanWanted(_) | AgentInput::UnfitPlan(_) => {
                prompt::CARRY_ON.to_owned()
            }
            AgentInput::PrerequisiteEnded(number) => {
                let result =
                    relatives::of_a_prerequisite(&context.worker.store, &self.call.turn.attempt, *number)
                        .await?;
                format!("{result}\n\n{}", prompt::base_is_merged_in(&self.call.base))
            }
            AgentInput::Woke => {
                format!("What you parked this for has come. {}", prompt::base_is_merged_in(&self.call.base))
            }
            AgentInput::OverCap(cap) => prompt::over_cap(*cap, context.worker.home.host.caps()),
            AgentInput::HostAllowed => prompt::hosts_allowed(&self.call.allowed_hosts),
            AgentInput::UnreadablePark => prompt::UNREADABLE_PARK.to_owned(),
        })
    }
}

impl Job for DevJob {
    const ROLE: Role = Role::Developer;
    const NAME: &str = "dev";
    type Call = DevTurn;
    type Output = Outcome;
    type Outcome = DevOutcome;

    fn turn_of(call: &DevTurn) -> &Turn {
        &call.turn
    }

    fn workflow_id(call: &DevTurn) -> String {
        call.turn.attempt.item.to_string()
    }

    fn allowed_hosts(call: &DevTurn) -> Vec<String> {
        call.allowed_hosts.clone()
    }

    async fn fetch(call: DevTurn, context: &TurnContext<'_>) -> Result<Self> {
        Ok(Self { sources: Sources::fetch(&call, context).await?, call, is_clone_new: false })
    }

    fn base_tip(&self) -> &Sha {
        &self.sources.tips.base
    }

    fn dependencies(&self) -> String {
        self.sources.dependencies.digest.clone()
    }

    async fn populate(&mut self, context: &TurnContext<'_>, work: Option<Snapshot>) -> Result<Vec<Tried>> {
        let mirror = &context.mirror;
        let fetched = context.install(&self.call, &self.sources).await?;
        self.is_clone_new = true;
        if let Some(work) = work {
            mirror.import(&work.pack, &work.uncommitted).await?;
            context.restore_large_files().await?;
            context.git().reset(&self.call.branch, &work.head, &work.uncommitted).await?;
            return Ok(fetched);
        }
        let head = self.sources.start(&self.call);
        // A clone that is already at this commit is not reset, because git would read all of its new files again.
        if *head != self.sources.foundation {
            context.git().reset(&self.call.branch, head, head).await?;
        }
        Ok(fetched)
    }

    async fn brief(&mut self, context: &TurnContext<'_>, memory: Memory, fetched: &[Tried]) -> Result<Brief> {
        let checkout = self.sources.checkout(&self.call);
        if !self.is_clone_new {
            context.git().check_out(&checkout, self.sources.start(&self.call)).await?;
        }
        context.git().follow_branch(&checkout, self.call.notes.contains(&AgentInput::RewroteHistory)).await?;
        match &self.call.stack {
            _ if !self.merges_the_base() => {}
            Some(stack) => context.git().begin_restack(checkout.base, &stack.lower.foundation).await?,
            None => context.git().begin_merge(checkout.base).await?,
        }
        context.git().check_out_submodules(&self.sources.submodules).await?;

        let (mut parts, mut images) =
            (vec![prompt::opening(&self.call, memory == Memory::Whole)], Vec::new());
        let mask = context.worker.store.mask();
        parts.extend(
            fetched
                .iter()
                .filter_map(|it| Some(prompt::setup_failed(&it.step.reason, &mask.text(it.failure()?)))),
        );
        let missing = self.sources.submodules.iter().filter_map(|it| Some((&it.path, it.trouble.as_ref()?)));
        parts.extend(missing.map(|(path, why)| prompt::submodule_is_missing(path, why)));
        if memory != Memory::Whole {
            parts.extend(relatives::of_the_family(&context.worker.store, &self.call.turn.attempt).await?);
        }
        let issue = AgentInput::Stored(self.call.turn.attempt.brief_key());
        if memory != Memory::Whole && !self.call.notes.contains(&issue) {
            parts.push(self.words_for(&issue, context, &mut images).await?);
        }
        match memory {
            Memory::Lost => parts.push(recap(&context.worker.store, &self.call, prompt::SESSION_LOST).await?),
            Memory::Replaced => {
                parts.push(recap(&context.worker.store, &self.call, prompt::SESSION_REPLACED).await?)
            }
            // What people said while it was planned still holds.
            Memory::None => {
                parts.extend(decisions(&context.worker.store, &self.call.turn.attempt.brief_key()).await?)
            }
            Memory::Whole => {}
        }
        let mut remarks = Vec::new();
        for note in &self.call.notes {
            parts.push(self.words_for(note, context, &mut images).await?);
            if let AgentInput::Stored(key) = note {
                remarks.extend(context.worker.store.get::<Feedback>(key).await?.remarks_of_people());
            }
        }
        let guides = guides::for_developer(
            &context.mirror,
            &self.sources.tips.trunk,
            context.worker.agent(&self.call.turn)?,
        )
        .await?
            + &guides::of_the_team(&context.worker.store, &self.call.turn.attempt.item.repo, Self::ROLE)
                .await?;
        let place = Environment {
            dependencies: fetched,
            listed_hosts: &context.workspace.access().hosts,
            allowed_hosts: &self.call.allowed_hosts,
            is_unconfined: context.worker.home.host.is_off(),
            caps: context.worker.home.host.caps(),
            max_minutes: self.call.turn.max_minutes,
            verify: self.call.verify.as_deref(),
        }
        .describe();
        Ok(Brief {
            instructions: format!("{}\n{place}\n{guides}", include_str!("dev.md")),
            message: parts.join("\n\n"),
            images,
            remarks,
            tools: Some(Box::new(DevTools::new(
                context,
                &self.call.turn,
                &self.call.branch,
                &self.sources.tips.trunk,
            ))),
        })
    }

    async fn snapshot(&self, context: &TurnContext<'_>, is_last: bool) -> Result<Option<Snapshot>> {
        let snapshot = if is_last {
            self.take_out_signed(context).await?
        } else {
            context.git().snapshot(&self.sources.tips.base).await?
        };
        if self.sources.has_large_files {
            context.checkpoints.save_large_files(&context.git()).await?;
        }
        Ok(Some(snapshot))
    }

    async fn conclude(
        &self,
        context: &TurnContext<'_>,
        output: Outcome,
        work: Option<Work>,
        late: Vec<Key>,
    ) -> Result<DevOutcome> {
        let read: Vec<_> =
            self.call.notes.iter().cloned().chain(late.into_iter().map(AgentInput::Stored)).collect();
        let threads = threads_in(&read, &context.worker.store).await?;
        let (worker, turn) = (context.worker, &self.call.turn);
        let key = |name| turn.attempt.key(format!("runs/{}/{name}", turn.epoch));
        worker.store.put(&key("message"), &defuse(&output.message)).await?;
        if let Some(mut plan) = output.tests.filter(|it| it.command.len() <= MAX_COMMAND_BYTES) {
            plan.command = plan.command.trim().to_owned();
            plan.files.truncate(MAX_TEST_FILES);
            worker.store.set(&test_plan_key(&turn.attempt), &plan).await?;
        }
        let (attached_in, attached) = newest_screenshots(&worker.store, &turn.attempt).await?;
        let screenshots = (attached_in == turn.number).then(|| key("screenshots"));
        if let Some(key) = &screenshots {
            worker.store.put(key, &attached).await?;
        }
        let mut proposal = None;
        if let Some(title) =
            output.pr_title.filter(|title| output.status == DevStatus::Ready && !title.trim().is_empty())
        {
            let body = output.pr_body.unwrap_or(output.message);
            worker.store.put(&key("proposal"), &TitleAndBody { title, body }).await?;
            proposal = Some(key("proposal"));
        }
        let mut answers: Vec<_> =
            output.replies.into_iter().filter(|answer| threads.contains(&answer.id)).collect();
        answers.iter_mut().for_each(|answer| answer.text = defuse(&answer.text));
        answers.sort_by_key(|answer| answer.id);
        answers.dedup_by_key(|answer| answer.id);
        let replies = (!answers.is_empty()).then(|| key("replies"));
        if let Some(key) = &replies {
            worker.store.put(key, &answers).await?;
        }
        let Work { head, uncommitted } = work.context("the clone gave no head")?;
        let uncommitted = context.mirror.changed_paths(&head, &uncommitted).await?.into_iter().collect();
        let commit = self.new_commit(context, head).await?;
        let prerequisite = output
            .prerequisite
            .filter(|it| output.status == DevStatus::Prerequisite && !it.title.trim().is_empty());
        let status = match output.status {
            DevStatus::Prerequisite if prerequisite.is_none() => DevStatus::Blocked,
            // The agent found its work done, on a branch that still needs its PR.
            DevStatus::NoChange if commit.is_some() && commit == self.sources.tips.branch => DevStatus::Ready,
            status => status,
        };
        let follow_ups =
            output.follow_ups.into_iter().filter(|it| !it.issue.title.trim().is_empty()).take(MAX_FOLLOW_UPS);
        let follow_ups = follow_ups
            .map(|it| (it.issue, if it.needed { FilingKind::NeededFollowUp } else { FilingKind::FollowUp }));
        let mut filings = Vec::new();
        for (NewIssue { title, body }, kind) in
            prerequisite.map(|it| (it, FilingKind::Prerequisite)).into_iter().chain(follow_ups)
        {
            let text = turn.attempt.key(format!("runs/{}/issue-{}", turn.epoch, filings.len()));
            worker.store.put(&text, &TitleAndBody { title: defuse(&title), body: defuse(&body) }).await?;
            filings.push(Filing { text, kind });
        }
        let (until, reverts) = (clip(&output.until.unwrap_or_default(), MAX_TYPED_BYTES + 1), output.reverts);
        Ok(DevOutcome {
            read,
            status,
            message: key("message"),
            proposal,
            replies,
            commit,
            filings,
            until,
            reverts,
            uncommitted,
            plan: None,
            has_evidence: false,
            failed_verify: None,
            screenshots,
        })
    }
}

/// The review threads that the agent was shown, and so may answer.
async fn threads_in(notes: &[AgentInput], store: &Store) -> Result<Vec<u64>> {
    let mut threads = Vec::new();
    for note in notes {
        if let AgentInput::Stored(key) = note
            && let Feedback::Review { remarks, .. } = store.get(key).await?
        {
            threads.extend(remarks.iter().filter_map(|remark| remark.thread));
        }
    }
    Ok(threads)
}
