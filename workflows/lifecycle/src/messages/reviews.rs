//! Reviews, as they are published.

use super::waits::failing;
use crate::{
    calls::Post,
    findings::{ReviewReport, Severity, Tracked},
    gate::ReviewVerdict,
    names::{Attempt, Sha, digest},
    reasons::ShortCall,
    text::{MAX_QUOTE, clip, code, cut, defuse},
};

pub const OVERRULED: &str = "A maintainer passed this commit in place of rig's reviewer.";

/// `is_inline` says which new findings have a comment of their own.
pub fn review_body(report: &ReviewReport, is_inline: impl Fn(&Tracked) -> bool) -> String {
    let mut parts = vec![format!("**{}**", review_description(report.verdict(), &report.head))];
    parts.extend(
        report
            .partial
            .then(|| "The diff is too large to review in full, so it cannot pass by itself.".into()),
    );
    parts.push(defuse(report.summary.trim()));
    let list = |heading: &str, findings: Vec<&Tracked>| {
        let lines: Vec<_> = findings.iter().map(|it| format!("- F{} at {}", it.id, place(it))).collect();
        (!lines.is_empty()).then(|| format!("{heading}\n{}", lines.join("\n")))
    };
    parts.extend(list("Fixed:", report.fixed.iter().collect()));
    parts.extend(list("Still open:", report.open.iter().filter(|it| !it.is_new).collect()));
    let in_the_body = report.open.iter().filter(|it| it.is_new && !is_inline(it));
    parts.extend(in_the_body.map(|it| format!("At {}: {}", place(it), finding(it))));
    cut(&parts.join("\n\n"), MAX_QUOTE)
}

/// Summarizes a review for the chat.
pub fn review_summary(report: &ReviewReport) -> String {
    let line =
        |it: &Tracked| format!("- F{} at {}: {}", it.id, place(it), defuse(&clip(&it.finding.title, 120)));
    let blocking = report.open.iter().filter(|it| it.finding.severity == Severity::Blocking);
    [defuse(&clip(&report.summary, 600))]
        .into_iter()
        .chain(blocking.take(5).map(line))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn finding(Tracked { id, finding, .. }: &Tracked) -> String {
    let severity = if finding.severity == Severity::Blocking { "blocking" } else { "suggestion" };
    let (title, detail) = (defuse(&clip(&finding.title, 200)), defuse(finding.detail.trim()));
    cut(&format!("**F{id}, {severity}:** {title}\n\n{detail}"), MAX_QUOTE)
}

fn place(tracked: &Tracked) -> String {
    code(&format!("{}:{}", tracked.finding.path, tracked.finding.line))
}

pub fn carried_review(head: &Sha, reviewed: &Sha) -> String {
    format!(
        "**{}** It makes the same change as {}, with the base merged in.",
        review_description(ReviewVerdict::Passed, head),
        reviewed.short()
    )
}

pub fn unfinished_review(head: &Sha, why: &str) -> String {
    format!("**{}** {}", review_description(ReviewVerdict::Incomplete, head), code(why))
}

pub fn review_description(verdict: ReviewVerdict, head: &Sha) -> String {
    let outcome = match verdict {
        ReviewVerdict::Passed => "passed",
        ReviewVerdict::ChangesRequested => "changes requested",
        ReviewVerdict::Incomplete => "incomplete",
    };
    format!("Review of {}: {outcome}.", head.short())
}

pub fn review_not_published(review: &Attempt, round: u32, why: &str) -> Post {
    Post {
        cause: digest(&review.key(format!("unpublished/{round}/{why}")).0),
        text: failing(ShortCall::Publish, why),
        action: Some("The review is kept, and rig tries for two hours. If rig's account has a pending review here, submit or discard it. \
            `/rig review` tries again at any time.".into()),
        ..Post::default()
    }
}
