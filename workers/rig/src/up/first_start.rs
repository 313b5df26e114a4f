//! Which issues `rig up` begins with.

use anyhow::{Context, Result, ensure};
use rig_lifecycle::{names::Key, settings::Labels, text::clip};

use crate::{
    cli::questions::{confirm, has_terminal},
    conductor::Conductor,
    telemetry::say,
};

/// Old labels should not start a large bill unasked. Without a terminal there is nobody to ask.
pub async fn ask_about_labelled_issues(conductor: &Conductor, labels: &Labels) -> Result<()> {
    for repo in &conductor.repos {
        let (api, seen) = (conductor.dev.repo(repo), Key(format!("repos/{}/first-start", repo.id)));
        if conductor.store.has(&seen).await? {
            continue;
        }
        let issues = if has_terminal() { api.open_issues_labelled(&labels.ready).await? } else { Vec::new() };
        if !issues.is_empty() {
            say(format_args!("These issues of {} already have the label `{}`:", repo.name, labels.ready));
            issues
                .iter()
                .for_each(|issue| say(format_args!("  #{} {}", issue.number, clip(&issue.title, 100))));
            if !tokio::task::block_in_place(|| confirm("Start work on them now?"))? {
                for issue in &issues {
                    rig_effects::leave_out(&api, &conductor.store, issue.number, labels).await?;
                }
                say(format_args!(
                    "Left out. To start one, remove `{}` from it and add it again.",
                    labels.ready
                ));
            }
        }
        conductor.store.put(&seen, &jiff::Timestamp::now()).await?;
    }
    Ok(())
}

/// For `--issue`. An App's label starts nothing, so with Apps a person must add it.
pub async fn label(conductor: &Conductor, number: u64, labels: &Labels) -> Result<()> {
    let repo = conductor.repos.first().context("no repository")?;
    let api = conductor.dev.repo(repo);
    let issue = api.issue(number).await?.filter(|issue| !issue.is_pr());
    let issue = issue.with_context(|| format!("{} has no issue {number}; check the number", repo.name))?;
    if issue.has_label(&labels.ready) {
        return Ok(());
    }
    ensure!(issue.is_open(), "{}#{number} is closed; reopen it first", repo.name);
    match api.identity().app_slug {
        Some(_) => say(format_args!("To start, add the label `{}` to {}", labels.ready, issue.html_url)),
        None => api.add_label(number, &labels.ready).await.context("cannot label the issue")?,
    }
    Ok(())
}
