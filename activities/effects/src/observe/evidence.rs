//! What the agent is given for a repair.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use rig_github::{
    Ci, RepoApi,
    model::{Branch, Writing},
};
use rig_lifecycle::{
    calls::{BaseHealth, BaseSeen, FailedCheck, Feedback, Remark},
    findings::{ReviewReport, Tracked},
    gate::{Check, CheckState, Facts, counted_checks},
    messages,
    names::{Attempt, Key, digest},
    text::cut,
};

use super::{pull::Scene, reviews::PublishedReview};
use crate::{Conductor, reviews::finding_marker};

/// Of all the failures together.
pub(crate) const MAX_REPORT_BYTES: usize = 48 * 1024;
const MAX_DETAILED_CHECKS: usize = 12;
/// How much of a log's end is searched for its error.
const LOG_WINDOW_BYTES: usize = 1024 * 1024;

impl Conductor {
    /// Keeps what the failing checks said, and finds how they stand on the base.
    pub(super) async fn examine_failures(
        &self,
        scene: &Scene<'_>,
        ci: &Ci,
        facts: &Facts,
        base: &Branch,
    ) -> Result<(Key, BaseSeen)> {
        let mut failed = counted_checks(&facts.checks, scene.policy, &facts.rules);
        failed.retain(|check| check.state == CheckState::Failed);
        let key = scene.attempt.key(format!("checks-{}", digest(&format!("{failed:?}"))));
        if !self.store.has(&key).await? {
            let (room, mut failures) =
                (MAX_REPORT_BYTES / failed.len().clamp(1, MAX_DETAILED_CHECKS), Vec::new());
            for (index, check) in failed.iter().enumerate() {
                let output = if index < MAX_DETAILED_CHECKS {
                    output_of(scene.api, ci, check, room).await?
                } else {
                    String::new()
                };
                failures.push(FailedCheck { name: check.name.clone(), output });
            }
            self.store.put(&key, &Feedback::FailedChecks(failures)).await?;
        }

        let on_base = scene.api.ci(&base.commit.sha).await?.checks();
        let on_base = counted_checks(&on_base, scene.policy, &facts.rules);
        let is = |state: CheckState, check: &Check| {
            on_base.iter().any(|it| it.name == check.name && it.state == state)
        };
        let health = if failed.iter().all(|check| is(CheckState::Failed, check)) {
            BaseHealth::Failing
        } else if failed
            .iter()
            .all(|check| is(CheckState::Succeeded, check) && !is(CheckState::Failed, check))
        {
            BaseHealth::Passing
        } else {
            BaseHealth::Unknown
        };
        Ok((key, BaseSeen { tip: base.commit.sha.clone(), health }))
    }

    /// For the chat.
    pub(super) async fn keep_summary(
        &self,
        attempt: &Attempt,
        published: &PublishedReview<'_>,
    ) -> Result<Option<Key>> {
        let key = attempt.key(format!("summary-{}", published.review.id));
        if !self.store.has(&key).await? {
            let Some(report) = published.marker.get("report") else { return Ok(None) };
            let Some(report) = self.store.find(&Key(report)).await? else { return Ok(None) };
            self.store.put(&key, &messages::review_summary(&report)).await?;
        }
        Ok(Some(key))
    }

    pub(super) async fn keep_findings(
        &self,
        scene: &Scene<'_>,
        published: &PublishedReview<'_>,
    ) -> Result<Key> {
        let (by, review) = ("rig's reviewer", published.review);
        let key = scene.attempt.key(format!("review-{}", review.id));
        if self.store.has(&key).await? {
            return Ok(key);
        }
        // The review names a finding that is still open, and does not repeat it. The report has them all.
        let report_key = Key(published.marker.get("report").context("the review names no report")?);
        let report: ReviewReport = self.store.get(&report_key).await?;
        let comments = scene.api.review_comments(scene.candidate.pr).await?;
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
        self.keep(key, &Feedback::Review { by: by.into(), requests_changes: true, remarks }).await
    }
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
