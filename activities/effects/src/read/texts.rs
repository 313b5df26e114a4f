//! Putting the texts that an observation names into the store, with the output of failed checks.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use rig_github::{Attached, Ci, RepoApi, model::Writing};
use rig_lifecycle::{
    calls::{FailedCheck, Feedback, Remark},
    command,
    facts::{Commit, Snapshot},
    findings::{ReviewReport, Tracked},
    gate::{Check, CheckState, newest_runs},
    messages,
    names::{Attempt, Key, OWN_REVIEWER, Sha},
    rules::{
        Text,
        reviews::{finding_marker, newest_rig_review},
    },
    text::{clip, cut},
};

use super::look::Look;
use crate::Conductor;

/// The most that the output of all failed checks may take together.
const MAX_REPORT_BYTES: usize = 48 * 1024;
const MAX_DETAILED_CHECKS: usize = 12;
/// How much of a log's end is searched for its error.
const LOG_WINDOW_BYTES: usize = 1024 * 1024;

impl Conductor {
    pub(super) async fn store_texts(&self, api: &RepoApi, attempt: &Attempt, look: &Look) -> Result<()> {
        for (key, text) in &look.observed.texts {
            if self.store.has(key).await? {
                continue;
            }
            let feedback = match text {
                Text::Feedback(feedback) => feedback.clone(),
                Text::Comment { id, by, body } => {
                    let images = match self.keep_images(api, attempt, Attached::ToComment(*id), body).await {
                        // This is the second try, and the words matter more.
                        Err(_) if look.snapshot.unread.is_some() => Vec::new(),
                        images => images?,
                    };
                    Feedback::Message(Remark { images, ..Remark::new(by, command::words_of(body)) })
                }
                Text::Message { remark, service, images } => Feedback::Message(Remark {
                    images: self.keep_forum_images(*service, key, images).await?,
                    ..remark.clone()
                }),
                Text::FailedChecks(failed) => {
                    let ci = &look.pull_reads.as_ref().context("checks failed on no pull request")?.ci;
                    let mut outputs = outputs_of(api, ci, failed.iter().collect()).await?;
                    if let Some((first, facts)) = outputs.first_mut().zip(look.snapshot.pull.as_ref()) {
                        first.output += &news_of_a_merge(api, &facts.pull.head.sha).await?;
                    }
                    Feedback::FailedChecks(outputs)
                }
                Text::SubIssues(rows) => {
                    self.store.put(key, rows).await?;
                    continue;
                }
                Text::Findings => self.findings(api, &look.snapshot).await?,
                Text::FailedSmoke { merge, failed } => {
                    let mut checks = Vec::new();
                    for (name, commit) in failed {
                        let output = smoke_output(api, name, commit, MAX_REPORT_BYTES / failed.len()).await?;
                        checks.push(FailedCheck { name: name.clone(), output });
                    }
                    Feedback::FailedSmoke { merge: merge.clone(), failed_on: failed[0].1.clone(), checks }
                }
            };
            self.store.put(key, &feedback).await?;
        }
        Ok(())
    }

    /// The chat quotes the summary of the head's review.
    pub(super) async fn store_review_summary(
        &self,
        attempt: &Attempt,
        snapshot: &Snapshot,
    ) -> Result<Option<Key>> {
        let head = snapshot.pull.as_ref().filter(|_| self.chat.is_some()).map(|it| &it.pull.head.sha);
        let published = newest_rig_review(&snapshot.conversation.reviews, self.reviewer.identity());
        let Some(published) = published.filter(|it| Some(&it.verdict.head) == head) else { return Ok(None) };
        let key = attempt.key(format!("summary-{}", published.review.id));
        if !self.store.has(&key).await? {
            let Some(report) = published.marker.get("report") else { return Ok(None) };
            let Some(report) = self.store.find(&Key(report)).await? else { return Ok(None) };
            self.store.put(&key, &messages::review_summary(&report)).await?;
        }
        Ok(Some(key))
    }

    async fn findings(&self, api: &RepoApi, snapshot: &Snapshot) -> Result<Feedback> {
        let published = newest_rig_review(&snapshot.conversation.reviews, self.reviewer.identity());
        let (published, pr) =
            published.zip(snapshot.pull.as_ref()).context("there is no review with findings")?;
        let by = OWN_REVIEWER;
        // The review names a finding that is still open, and does not repeat it. The report has them all.
        let report_key = Key(published.marker.get("report").context("the review names no report")?);
        let report: ReviewReport = self.store.get(&report_key).await?;
        let comments = api.review_comments(pr.pull.number).await?;
        let remark = |it: &Tracked| {
            let marker = finding_marker(published.marker.get("attempt").unwrap_or_default(), it);
            let is_its_comment = |writing: &Writing| {
                writing.marked_by(self.reviewer.identity()).is_some_and(|(found, _)| found == marker)
            };
            Remark {
                place: Some(format!("{}:{}", it.finding.path, it.finding.line)),
                thread: comments
                    .iter()
                    .find(|comment| is_its_comment(&comment.writing))
                    .map(|comment| comment.id),
                ..Remark::new(by, messages::finding(it))
            }
        };
        let remarks =
            [Remark::new(by, &report.summary)].into_iter().chain(report.open.iter().map(remark)).collect();
        Ok(Feedback::Review { by: by.into(), requests_changes: true, remarks })
    }
}

/// Past the first few, a check is only named.
pub(super) async fn outputs_of(api: &RepoApi, ci: &Ci, failed: Vec<&Check>) -> Result<Vec<FailedCheck>> {
    let (room, mut outputs) = (MAX_REPORT_BYTES / failed.len().clamp(1, MAX_DETAILED_CHECKS), Vec::new());
    for (index, check) in failed.into_iter().enumerate() {
        let output =
            if index < MAX_DETAILED_CHECKS { output_of(api, ci, check, room).await? } else { String::new() };
        outputs.push(FailedCheck { name: check.name.clone(), output });
    }
    Ok(outputs)
}

/// If the head is a merge, what that has brought in. A failure there may be a clash with one of those changes.
async fn news_of_a_merge(api: &RepoApi, head: &Sha) -> Result<String> {
    let [own, merged] = &api.parents(head).await?[..] else { return Ok(String::new()) };
    let commits = api.commits_between(own, merged).await?;
    let line = |it: &Commit| {
        format!("\n- {} {}", it.sha.short(), clip(it.object.message.lines().next().unwrap_or_default(), 200))
    };
    let lines: String = commits.iter().rev().take(20).map(line).collect();
    Ok(format!(
        "\n\nThis head merges in these commits, newest first. Your change may clash with one of them:{lines}"
    ))
}

/// A smoke check is a check, or else a deployment's environment.
pub(crate) async fn smoke_output(api: &RepoApi, name: &str, commit: &Sha, room: usize) -> Result<String> {
    let ci = api.ci(commit).await?;
    let checks = ci.checks();
    let failed =
        newest_runs(&checks).find(|it| it.name.eq_ignore_ascii_case(name) && it.state == CheckState::Failed);
    if let Some(check) = failed {
        return output_of(api, &ci, check, room).await;
    }
    let deployment = api.deployments(name).await?.into_iter().find(|it| it.sha == *commit);
    let status = api.deployment_status(&deployment.context("a failed deployment is gone")?).await?;
    let status = status.context("a failed deployment has no status")?;
    let lines = [Some("The deployment failed.".to_owned()), status.description, status.log_url];
    Ok(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}

pub(crate) async fn output_of(api: &RepoApi, ci: &Ci, check: &Check, room: usize) -> Result<String> {
    if let Some(status) = ci.status_of(check) {
        return Ok(cut(
            &[&status.description, &status.target_url]
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join("\n"),
            room,
        ));
    }
    let Some(run) = ci.runs.iter().find(|run| run.id == check.id) else {
        return Ok("The workflow failed before any job began.".into());
    };
    let mut parts: Vec<_> = [&run.output.title, &run.output.summary].into_iter().flatten().cloned().collect();
    if run.output.annotations_count > 0 {
        let annotations = api.annotations(run.id).await?.into_iter();
        parts.extend(
            annotations
                .map(|it| format!("{}:{}: {}", it.path, it.start_line, it.message.unwrap_or_default())),
        );
    }
    let log = match ci.workflow_of(run) {
        Some(workflow) => api.log_tail(workflow, run, LOG_WINDOW_BYTES).await?,
        None => None,
    };
    let summary = cut(&parts.join("\n"), room / 2);
    let end = useful_end(
        log.as_ref().or(run.output.text.as_ref()).map_or("", String::as_str),
        room.saturating_sub(summary.len()),
    );
    Ok(format!("{summary}\n{end}").trim().to_owned())
}

/// What led up to the last error, without times and colours. What follows it is the runner cleaning up.
fn useful_end(log: &str, room: usize) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]|\r")
            .expect("a valid pattern")
    });
    let log = NOISE.replace_all(log, "");
    let last_error = log.rfind("##[error]").map(|at| log[at..].find('\n').map_or(log.len(), |end| at + end));
    let log = &log[..last_error.unwrap_or(log.len())];
    match log.ceil_char_boundary(log.len().saturating_sub(room)) {
        0 => log.to_owned(),
        start => format!("[the start is left out]\n{}", &log[start..]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "2030-01-01T00:00:00.1234567Z setting up\r\n2030-01-01T00:00:01.0Z \x1b[31mtést failed\x1b[0m\n##[error]Exit 1.\nPost job cleanup.\n";
        assert_eq!(useful_end(log, 1000), "setting up\ntést failed\n##[error]Exit 1.");
        assert_eq!(useful_end(log, 27), "[the start is left out]\nst failed\n##[error]Exit 1.");
    }
}
