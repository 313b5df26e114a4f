//! Running the policy's `verify` and the agent's tests on a clean checkout of its commit.
//!
//! This follows the turn, in the turn's slot. Each run is stored as it ends, so a later try makes only
//! those that are missing.

use std::sync::Arc;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rig_git::Committer;
use rig_lifecycle::{
    calls::CommandRun,
    calls::{DevTurn, Feedback},
    evidence::{Evidence, Screenshot, TestPlan, evidence_key},
    names::{Attempt, Key, Sha, digest},
};
use rig_sandbox::AllowedHosts;
use rig_store::Store;

use super::{
    checkpoint::Checkpoints,
    job::TurnContext,
    sources::{Sources, Tips},
};
use crate::{Worker, dependencies::Dependencies};

/// The folder with the versions of the agent's [`TestPlan`]. A turn that names none keeps the last.
pub(super) fn test_plan_key(attempt: &Attempt) -> Key {
    attempt.key("test-plans")
}

/// The folder in which the agent's tool leaves each [`Screenshot`], under the number of its turn.
pub(super) fn screenshots_key(attempt: &Attempt) -> Key {
    attempt.key("screenshots")
}

/// Those of the newest turn that attached any, with that turn's number.
pub(super) async fn newest_screenshots(store: &Store, attempt: &Attempt) -> Result<(u32, Vec<Screenshot>)> {
    let mut names = store.names_under(&screenshots_key(attempt)).await?;
    names.sort();
    let turn_of = |name: &String| name.split('/').next().and_then(|it| it.parse().ok()).unwrap_or(0);
    let (turn, mut found) = (names.last().map_or(0, turn_of), Vec::<Screenshot>::new());
    for name in names.iter().filter(|name| turn_of(name) == turn) {
        let screenshot: Screenshot =
            store.get(&Key(format!("{}/{name}", screenshots_key(attempt).0))).await?;
        found.retain(|it| it.caption != screenshot.caption);
        found.push(screenshot);
    }
    Ok((turn, found))
}

/// A commit of the agent's, which is in the checkpoint of this epoch.
pub(super) struct CommitCheck<'a> {
    pub worker: &'a Worker,
    pub call: &'a DevTurn,
    pub commit: &'a Sha,
    pub epoch: u32,
}

impl CommitCheck<'_> {
    /// Stores the commit's evidence. If `verify` has failed, this returns the key of what the agent is to be told.
    pub async fn gather_evidence(&self) -> Result<Option<Key>> {
        let (Self { worker, call, commit, .. }, attempt) = (self, &self.call.turn.attempt);
        let store = &worker.store;
        let plan: TestPlan = store.newest(&test_plan_key(attempt)).await?.unwrap_or_default();
        let mut evidence = Evidence {
            commit: (*commit).clone(),
            verify: None,
            tests: None,
            without_the_change: None,
            fixes_a_bug: plan.fixes_a_bug,
            screenshots: newest_screenshots(store, attempt).await?.1,
        };
        if let Some(command) = &call.verify {
            evidence.verify = Some(self.run_once(command, &[]).await?);
        }
        if let Some(failure) = evidence.verify.clone().filter(|it| !it.has_passed()) {
            let key = attempt.key(format!("verify-{}", call.turn.number));
            return store.put(&key, &Feedback::FailedVerify(failure)).await.map(|()| Some(key));
        }
        // The agent's command is only evidence, so trouble with it holds nothing up.
        if let Err(error) = self.follow(&plan, &mut evidence).await {
            let (command, output) = (plan.command.clone(), format!("rig could not run it: {error:#}"));
            evidence.tests.get_or_insert(CommandRun { command, exit_code: None, output, seconds: 0 });
        }
        store.set(&evidence_key(&attempt.item.repo, commit), &evidence).await.map(|_| None)
    }

    async fn follow(&self, plan: &TestPlan, evidence: &mut Evidence) -> Result<()> {
        if plan.command.is_empty() || (evidence.verify.is_some() && plan.files.is_empty()) {
            return Ok(());
        }
        let run = self.run_once(&plan.command, &[]).await?;
        let has_passed = run.has_passed();
        evidence.tests = Some(run).filter(|it| Some(it) != evidence.verify.as_ref());
        if has_passed && !plan.files.is_empty() {
            let files = plan.files_among(&self.change().await?.1);
            if !files.is_empty() {
                evidence.without_the_change = Some(self.run_once(&plan.command, &files).await?);
            }
        }
        Ok(())
    }

    /// A pass holds for the commit. A failure holds only for this turn, since the agent may say that it is flaky.
    async fn run_once(&self, command: &str, only: &[String]) -> Result<CommandRun> {
        let (store, turn) = (&self.worker.store, &self.call.turn);
        let passed =
            turn.attempt.key(format!("evidence/{}/{}", self.commit, digest(&format!("{command}{only:?}"))));
        let failed = Key(format!("{}-{}", passed.0, turn.number));
        if let Some(run) = store.find(&passed).await?.or(store.find(&failed).await?) {
            return Ok(run);
        }
        let context = self.context().await?;
        let run = self.run_in(&context, command, only).await;
        let stored = match run {
            Ok(run) => store.first(if run.has_passed() { &passed } else { &failed }, &run).await,
            failed => failed,
        };
        context.workspace.wipe().await.and(stored)
    }

    /// With `only`, the checkout has just those files of the change.
    async fn run_in(&self, context: &TurnContext<'_>, command: &str, only: &[String]) -> Result<CommandRun> {
        let (Self { worker, call, commit, .. }, git) = (self, context.git());
        let sources = Sources::fetch(call, context).await?;
        let (start, _) = self.change().await?;
        context.install(call, &sources).await?;
        context.restore_large_files().await?;
        git.reset(&call.branch, commit, commit).await?;
        git.check_out_submodules(&sources.submodules).await?;

        // What the change itself adds is fetched as the agent would fetch it, with no wider network.
        let proxy = context.workspace.start_proxy(context.routes()).await?;
        let own =
            Dependencies::of(&context.mirror, commit, call.setup.as_deref(), &context.workspace).await?;
        let mut not_fetched = None;
        if own.digest != sources.dependencies.digest {
            let steps = own.run(&context.workspace, &proxy.endpoint).await?;
            not_fetched =
                steps.iter().find_map(|it| Some(format!("{}\n{}\n\n", it.summary(), it.failure()?)));
        }
        if !only.is_empty() {
            git.keep_only(only, &start).await?;
        }
        let began = Timestamp::now();
        let output = context.workspace.run_setup(&format!("exec >&2\n{command}"), &proxy.endpoint).await?;
        worker.note_refused_hosts(&call.turn, proxy.close().await).await?;
        let printed = not_fetched.filter(|_| output.code != Some(0)).unwrap_or_default() + &output.stderr;
        Ok(CommandRun {
            command: command.into(),
            exit_code: output.code,
            output: anstream::adapter::strip_str(&printed).to_string(),
            seconds: Timestamp::now().duration_since(began).as_secs(),
        })
    }

    /// The commit on which the change begins, and the paths that it changes.
    async fn change(&self) -> Result<(Sha, Vec<String>)> {
        let (Self { worker, call, commit, epoch }, attempt) = (self, &self.call.turn.attempt);
        let (mirror, remote) =
            (worker.home.mirror(attempt.item.repo.id).await?, worker.remote(&attempt.item.repo).await?);
        let tips = Tips::fetch(&mirror, &remote, &call.branch, &call.base, call.stack.as_ref()).await?;
        let checkpoints = Checkpoints { store: &worker.store, attempt };
        ensure!(checkpoints.import(*epoch, &mirror, commit).await?, "the commit {} is lost", commit.short());
        let start = mirror.merge_base(&tips.base, commit).await?;
        let paths = mirror.changed_paths(&start, commit).await?;
        Ok((start, paths))
    }

    async fn context(&self) -> Result<TurnContext<'_>> {
        let (worker, attempt) = (self.worker, &self.call.turn.attempt);
        let (repo, allowed_hosts) = (&attempt.item.repo, AllowedHosts::default());
        let (committer, mirror) = (
            Committer { name: "rig".into(), email: "rig@localhost".into() },
            worker.home.mirror(repo.id).await?,
        );
        let workspace = worker
            .home
            .evidence_workspace(attempt, &mirror, &committer, worker.access_to(repo).clone())
            .await?;
        allowed_hosts.set(self.call.allowed_hosts.clone());
        let checkpoints = Checkpoints { store: &worker.store, attempt };
        Ok(TurnContext {
            worker,
            workspace: Arc::new(workspace),
            mirror,
            checkpoints,
            committer,
            allowed_hosts,
        })
    }
}
