//! Each kind of read that an item's look makes, so that one which GitHub refuses shows now and not in the night.

use anyhow::{Context, Result};
use rig_github::RepoApi;
use rig_lifecycle::settings::policy::Policy;

/// The branch's rules are read by `rules.rs`. A repo's newest issue and PR stand in for those to come.
pub(super) async fn try_each(api: &RepoApi, policy: &Policy) -> Result<(String, ())> {
    let recent = api.recently_changed(jiff::Timestamp::MAX).await.context("cannot list the issues")?;
    let [issue, pr] =
        [false, true].map(|is_pr| recent.iter().find(|it| it.is_pr() == is_pr).map(|it| it.number));
    api.open_pulls().await.context("cannot list the pull requests")?;
    for name in &policy.smoke {
        api.deployments(name).await.context("cannot read the deployments")?;
    }
    if let Some(issue) = issue {
        tokio::try_join!(
            api.comments(issue),
            api.issue_events(issue),
            api.last_edit(issue),
            api.blocked_by(issue),
            api.sub_issues(issue)
        )
        .with_context(|| format!("cannot read the issue #{issue}"))?;
    }
    if let Some(pr) = pr {
        let read = async {
            let pull = api.pull(pr).await?;
            let (base, head) = (&pull.base.sha, &pull.head.sha);
            tokio::try_join!(
                api.reviews(pr),
                api.review_comments(pr),
                api.review_threads(pr),
                api.is_queued(pr),
                api.ci(head),
                api.compare(base, head),
                api.newest_commits(head)
            )
        };
        read.await.with_context(|| format!("cannot read the pull request #{pr}"))?;
    }
    let untried = match (issue, pr) {
        (Some(_), Some(_)) => "",
        (Some(_), None) => ", but there is no pull request to try them on",
        (None, _) => ", but there is no issue to try them on",
    };
    Ok((format!("GitHub refuses none{untried}"), ()))
}
