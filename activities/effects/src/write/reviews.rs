//! Publishing reviews, and the agent's answers to them.

use anyhow::Result;
use rig_github::{Found, LineComment, NewReview, model::Pull};
use rig_lifecycle::{
    calls::{Answer, AnswerThreads, PublishReview, WithdrawReview},
    findings::{ReviewReport, Severity, Tracked},
    gate::ReviewVerdict,
    marker::{Kind, Marker},
    messages,
    names::{Attempt, REVIEW_STATUS},
    rules::reviews::{event, finding_marker},
    text::{MAX_QUOTE, cut},
};

use super::refusal_as_value;
use crate::Conductor;

impl Conductor {
    pub(crate) async fn publish_review(&self, call: PublishReview) -> Result<Option<ReviewVerdict>> {
        let PublishReview { attempt, round, head, findings, cost_usd } = &call;
        let (api, number) = (self.reviewer.repo(&attempt.item.repo), attempt.item.number);
        let report = match findings {
            Ok(key) => Ok(self.store.get::<ReviewReport>(key).await?),
            Err(why) => Err(why),
        };
        let verdict = report.as_ref().map_or(ReviewVerdict::Incomplete, ReviewReport::verdict);
        let cause = format!("{}.{round}", attempt.id);
        // The dev account has read these before, so its requests are conditional.
        let dev = self.dev.repo(api.repo());
        let (pull, reviews) = tokio::try_join!(dev.pull(number), dev.reviews(number))?;
        let mut markers = reviews.iter().filter_map(|review| review.writing.marked_by(api.identity()));
        if markers.any(|(marker, _)| {
            marker.get("cause") == Some(cause.clone()) && marker.get("head").as_ref() == Some(head)
        }) {
            return Ok(Some(verdict));
        }
        // A review of a commit that is no longer the head would only mislead.
        if !pull.is_open() || pull.head.sha != *head {
            return Ok(None);
        }

        // The review comes last: it is what the gate acts on, and a merge may follow at once.
        let state = match verdict {
            ReviewVerdict::Passed => "success",
            ReviewVerdict::ChangesRequested => "failure",
            ReviewVerdict::Incomplete => "error",
        };
        let description = messages::review_description(verdict, head);
        api.set_status(head, &[], REVIEW_STATUS, state, &description).await?;
        let mut inline = Vec::new();
        if let Some(report) = report.as_ref().ok().filter(|it| it.head == *head) {
            self.resolve_fixed(attempt, report).await?;
            inline = self.inline_findings(attempt, &pull, report).await?;
        }
        let marker =
            Marker::new(Kind::Review).with("cause", cause).with("head", head).with("verdict", verdict.word());
        let marker =
            marker.with("attempt", attempt.id).with_some("report", findings.as_ref().ok().map(|key| &key.0));
        let writers = self.writers(&dev);
        let (marker, event) = (
            marker.with("cost", format!("{cost_usd:.6}")),
            writers.judge(|context| event(verdict, &pull.writing.user, context)).await?,
        );
        let submit = async |inline: &[&Tracked]| {
            let body = marker.above(&match &report {
                Ok(report) if report.head != *head => messages::carried_review(head, &report.head),
                Ok(report) => {
                    messages::review_body(report, |finding| inline.iter().any(|it| it.id == finding.id))
                }
                Err(why) => messages::unfinished_review(head, why),
            });
            let comments = inline.iter().map(|it| line_comment(attempt, it)).collect();
            api.submit_review(number, NewReview { commit: head, event, body: &body, comments }).await
        };
        match submit(&inline).await {
            // One line that GitHub does not see in the diff loses the whole review.
            Err(error) if error.refusal(&[422]).is_some() && !inline.is_empty() => submit(&[]).await?,
            submitted => submitted?,
        }
        Ok(Some(verdict))
    }

    pub(crate) async fn withdraw_review(&self, WithdrawReview { pr, head }: WithdrawReview) -> Result<()> {
        let api = self.reviewer.repo(&pr.repo);
        let (statuses, reviews) = tokio::try_join!(api.statuses(&head), api.reviews(pr.number))?;
        api.set_status(&head, &statuses, REVIEW_STATUS, "success", messages::OVERRULED).await?;
        let standing = reviews
            .iter()
            .rfind(|it| it.state != "COMMENTED" && it.writing.marked_by(api.identity()).is_some());
        if let Some(review) = standing.filter(|it| it.state == "CHANGES_REQUESTED")
            && let Err(why) =
                refusal_as_value(api.dismiss_review(pr.number, review.id, messages::OVERRULED).await)?
        {
            tracing::warn!("cannot dismiss rig's own review: {why}");
        }
        Ok(())
    }

    pub(crate) async fn answer_threads(
        &self,
        AnswerThreads { pr, cause, answers }: AnswerThreads,
    ) -> Result<String> {
        let api = self.dev.repo(&pr.repo);
        let comments = api.review_comments(pr.number).await?;
        for Answer { id, text } in self.store.get::<Vec<Answer>>(&answers).await? {
            let marker = Marker::new(Kind::Answer).with("cause", &cause).with("to", id);
            let is_posted = comments
                .iter()
                .any(|it| it.writing.marked_by(api.identity()).is_some_and(|(it, _)| it == marker));
            // Someone may have deleted the thread.
            if !is_posted && comments.iter().any(|comment| comment.id == id) {
                api.reply(pr.number, id, &marker.above(&cut(&text, MAX_QUOTE))).await.found()?;
            }
        }
        Ok(cause)
    }

    /// Where threads must be resolved, a mere suggestion goes in the body, or it would block the merge.
    async fn inline_findings<'a>(
        &self,
        attempt: &Attempt,
        pull: &Pull,
        report: &'a ReviewReport,
    ) -> Result<Vec<&'a Tracked>> {
        let mut inline: Vec<_> = report.open.iter().filter(|it| it.is_new && it.in_diff).collect();
        let api = self.dev.repo(&attempt.item.repo);
        if inline.iter().any(|it| it.finding.severity == Severity::Suggestion)
            && let Some(base) = api.branch(&pull.base.branch).await?
        {
            let mut rules = api.rules(&api.repository().await?, &base).await?;
            api.add_classic_review_rules(&base, &mut rules).await?;
            inline.retain(|it| it.finding.severity == Severity::Blocking || !rules.resolved_threads);
        }
        Ok(inline)
    }

    /// As the dev account, since resolving takes write access to the contents.
    async fn resolve_fixed(&self, attempt: &Attempt, report: &ReviewReport) -> Result<()> {
        if report.fixed.is_empty() {
            return Ok(());
        }
        let (api, number) = (self.dev.repo(&attempt.item.repo), attempt.item.number);
        let (comments, threads) = tokio::try_join!(api.review_comments(number), api.review_threads(number))?;
        let fixed: Vec<_> = report.fixed.iter().map(|it| finding_marker(attempt.id, it)).collect();
        for thread in threads.iter().filter(|thread| !thread.is_resolved) {
            let first = comments.iter().find(|comment| comment.id == thread.first_comment);
            if first
                .and_then(|it| it.writing.marked_by(self.reviewer.identity()))
                .is_some_and(|(it, _)| fixed.contains(&it))
            {
                match api.resolve(thread).await {
                    Err(error) if error.refusal(&[403]).is_some() => {
                        tracing::warn!("cannot resolve a thread: {error}")
                    }
                    resolved => resolved?,
                }
            }
        }
        Ok(())
    }
}

fn line_comment(attempt: &Attempt, it: &Tracked) -> LineComment {
    let body = finding_marker(attempt.id, it).above(&messages::finding(it));
    LineComment { path: it.finding.path.clone(), line: it.finding.line, side: "RIGHT", body }
}
