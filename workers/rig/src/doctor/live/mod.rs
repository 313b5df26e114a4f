//! `rig doctor --live`: each kind of read and write that rig relies on, made through rig's own client on a scratch repo.

mod branches;
mod issues;
mod merges;
mod pulls;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use rig_config::Config;
use rig_git::{Mirror, Remote};
use rig_github::{Error, RepoApi};
use rig_lifecycle::names::RepoName;
use tokio::time::{Instant, sleep};

use super::Report;
use crate::{
    cli::questions::{confirm, has_terminal},
    exit::Exit,
    sign_in::{Role, check_repo, connect},
};

pub(super) const NOT_TRIED: &str =
    "Not tried: webhooks, the merge queue, asking for a review, and a failed job's log and re-run.";

/// rig counts on a write showing within this time, and may post twice if it does not.
const MAX_LAG: Duration = Duration::from_secs(10);
/// For what GitHub does in the background, and rig waits for as long as it takes.
const MAX_BACKGROUND_WORK: Duration = Duration::from_secs(60);
const MAX_WAIT_TO_CLEAN_UP: Duration = Duration::from_secs(5 * 60);
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// The branches of one run. Its pull requests are into the first, so the default branch is never written.
const BRANCHES: [&str; 4] = ["base", "one", "two", "trial"];

struct Probe {
    dev: RepoApi,
    reviewer: RepoApi,
    mirror: Mirror,
    remote: Remote,
    /// Is in the name of all that this run makes, so the clean-up also finds a write whose reply was lost.
    name: String,
    since: Timestamp,
}

pub(super) async fn examine(
    config: &Config,
    repo: &RepoName,
    is_agreed: bool,
    report: &mut Report,
) -> Result<()> {
    let (dev, reviewer) = (connect(config, Role::Dev).await?, connect(config, Role::Review).await?);
    let (found, _) =
        (check_repo(&dev, repo, Role::Dev).await?, check_repo(&reviewer, repo, Role::Review).await?);
    let effects = format!(
        "This opens three issues and two pull requests in {repo}, and may start its CI. It leaves them closed, \
         and does not touch the default branch."
    );
    if !is_agreed && !has_terminal() {
        return Err(Exit::BadInput.because(anyhow!("{effects} Add --yes to go on")));
    }
    ensure!(is_agreed || confirm(&format!("{effects} Go on?"))?, "nothing was done");

    let (folder, access) = (tempfile::tempdir()?, dev.repo(&found).git_access().await?);
    let probe = Probe {
        mirror: Mirror::open(folder.path().join("mirror")).await?,
        remote: Remote { url: access.url.into(), host: dev.git_host(), token: Some(access.token) },
        dev: dev.repo(&found),
        reviewer: reviewer.repo(&found),
        name: format!("rig-doctor-{:.8}", uuid::Uuid::new_v4().to_string()),
        since: Timestamp::now() - CLOCK_SKEW,
    };
    let mut filed = Vec::new();
    let all = async {
        probe.try_issues(&mut filed, report).await;
        probe.try_pulls(report).await;
    };
    if tokio::select! { () = all => false, _ = tokio::signal::ctrl_c() => true } {
        report.fail("Interrupted", "the rest was not tried");
    }
    let deadline = Instant::now() + MAX_WAIT_TO_CLEAN_UP;
    let cleaned = loop {
        match probe.clean_up(filed.clone()).await {
            Err(Error::RateLimited { wait }) if Instant::now() + wait < deadline => sleep(wait).await,
            outcome => break outcome,
        }
    };
    let hint = || format!("close or delete by hand what has `{}` in its name", probe.name);
    report.step(
        "Cleaning up",
        "its issues are closed, and its branches and label are gone",
        cleaned.with_context(hint),
    );
    Ok(())
}

impl Report {
    fn step<T>(&mut self, what: &str, found: &str, result: Result<T>) -> Option<T> {
        self.check(what, result.map(|value| (found.to_owned(), value)))
    }
}

impl Probe {
    fn branch(&self, name: &str) -> String {
        format!("rig/{}/{name}", self.name)
    }

    /// Goes on after an error, and answers with the first.
    async fn clean_up(&self, mut open: Vec<u64>) -> rig_github::Result<()> {
        let (api, mut outcomes) = (&self.dev, Vec::new());
        let mut pulls = Vec::new();
        outcomes.push(api.recently_changed(self.since).await.map(|recent| {
            let own = recent.iter().filter(|it| it.is_open() && it.title.starts_with(&self.name));
            own.for_each(|it| if it.is_pr() { pulls.push(it.number) } else { open.push(it.number) });
        }));
        open.sort_unstable();
        open.dedup();
        for issue in open {
            outcomes.push(api.close_issue(issue).await);
        }
        for pull in pulls {
            outcomes.push(api.change_pull(pull, serde_json::json!({ "state": "closed" })).await);
        }
        for name in BRANCHES.into_iter().rev() {
            match api.delete_branch(&self.branch(name)).await {
                Err(error)
                    if error
                        .refusal(&[409, 422])
                        .is_some_and(|why| why.contains("not exist") || why.contains("empty")) => {}
                outcome => outcomes.push(outcome),
            }
        }
        outcomes.push(api.delete_label(&self.name).await);
        outcomes.into_iter().collect()
    }
}

/// Reads until `expected`, a sentence, is true.
async fn expect(expected: &str, holds: impl AsyncFn() -> rig_github::Result<bool>) -> Result<()> {
    expect_within(MAX_LAG, expected, holds).await
}

async fn expect_within(
    time: Duration,
    expected: &str,
    holds: impl AsyncFn() -> rig_github::Result<bool>,
) -> Result<()> {
    let deadline = Instant::now() + time;
    loop {
        match holds().await {
            Ok(true) => return Ok(()),
            // What was just made may not be found yet, and rig tries a read again after an outage.
            Err(error)
                if Instant::now() > deadline
                    || !(matches!(error, Error::Unknown(_)) || error.refusal(&[404]).is_some()) =>
            {
                return Err(error).with_context(|| format!("rig expects that {expected}"));
            }
            _ if Instant::now() > deadline => {
                bail!("rig expects that {expected}, and after {} s that was not so", time.as_secs())
            }
            _ => sleep(Duration::from_millis(500)).await,
        }
    }
}
