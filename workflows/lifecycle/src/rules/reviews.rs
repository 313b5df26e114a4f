//! rig's own reviews: which is the newest, whether a PR wants one, and as what it is published.

use super::Context;
use crate::{
    calls::Reviewable,
    command::{self, Address, Command},
    facts::{Comment, Identity, Pull, Review, User},
    findings::Tracked,
    gate::{ReviewVerdict, RigReview},
    marker::{Kind, Marker},
    names::{Sha, is_an_items_branch},
    settings::policy::{Policy, ReviewScope},
};

pub struct PublishedReview<'a> {
    pub verdict: RigReview,
    pub review: &'a Review,
    pub marker: Marker,
    pub cost_usd: f64,
}

pub fn newest_rig_review<'a>(reviews: &'a [Review], reviewer: &Identity) -> Option<PublishedReview<'a>> {
    reviews.iter().rev().find_map(|review| {
        let (marker, _) =
            review.writing.marked_by(reviewer).filter(|(marker, _)| marker.kind == Kind::Review)?;
        let verdict = match review.state.as_str() {
            "DISMISSED" => ReviewVerdict::Incomplete,
            _ => ReviewVerdict::from_word(&marker.get::<String>("verdict")?),
        };
        let verdict = RigReview { head: marker.get("head")?, verdict };
        Some(PublishedReview { verdict, review, cost_usd: marker.get("cost").unwrap_or_default(), marker })
    })
}

/// What the reviewer needs to know of an open PR.
pub struct ReviewFacts {
    pub pull: Pull,
    pub default_branch: String,
    pub reviews: Vec<Review>,
    /// `None` if the PR has an item, which passes `/rig review` on by itself.
    pub comments: Option<Vec<Comment>>,
    /// The earlier heads that make the same change. They matter only if [`passed_earlier`] finds one.
    pub same_change: Vec<Sha>,
}

/// The head that rig's newest review passed, if the PR has another by now.
pub fn passed_earlier(facts: &ReviewFacts, reviewer: &Identity) -> Option<Sha> {
    let RigReview { head, verdict } = newest_rig_review(&facts.reviews, reviewer)?.verdict;
    (verdict == ReviewVerdict::Passed && head != facts.pull.head.sha).then_some(head)
}

pub fn reviewable(
    facts @ ReviewFacts { pull, reviews, comments, same_change, default_branch }: &ReviewFacts,
    policy: &Policy,
    context: &Context,
) -> Reviewable {
    let newest = newest_rig_review(reviews, context.reviewer);
    let command = comments.iter().flatten().rfind(|comment| {
        command::address(&comment.writing.body, context.bot()) == Address::Command(Command::Review)
            && Some(comment.created_at) >= newest.as_ref().and_then(|it| it.review.submitted_at)
            && context.is_writer(&comment.writing.user)
    });
    // An outsider could spend the budget by pushing, so each review of theirs must be asked for.
    let is_a_writers = comments.is_some() && !pull.draft && context.is_writer(&pull.writing.user);
    // GitHub takes a request for rig's own account off when the review comes. One for a stand-in name stays on.
    let is_first_request = is_requested(pull, context)
        && (newest.is_none() || pull.requested().any(|name| context.reviewer.is(name)));
    Reviewable {
        reviewed: newest.is_some_and(|review| review.verdict.head == pull.head.sha),
        unchanged_since: passed_earlier(facts, context.reviewer).filter(|head| same_change.contains(head)),
        is_followed: is_a_writers || is_first_request,
        command: command.map(|it| it.id),
        head: pull.head.sha.clone(),
        base: pull.base.branch.clone(),
        trunk: is_an_items_branch(&pull.base.branch)
            .then(|| policy.base.as_ref().unwrap_or(default_branch).clone()),
        ignore: policy.review_ignore.patterns.clone(),
        budget_usd: policy.budget_usd,
        max_turn_minutes: policy.max_turn_minutes,
    }
}

/// Whether a review workflow is started for a PR that has no item.
pub fn should_begin(facts: &ReviewFacts, policy: &Policy, context: &Context) -> bool {
    let it = reviewable(facts, policy, context);
    let is_wanted =
        is_requested(&facts.pull, context) || (policy.review == ReviewScope::All && it.is_followed);
    it.command.is_some() || (is_wanted && !it.reviewed)
}

fn is_requested(pull: &Pull, context: &Context) -> bool {
    pull.requested().any(|name| context.reviewer.is(name) || context.settings.review.answers_to(name))
}

/// The `event` with which a verdict is submitted to GitHub.
pub fn event(verdict: ReviewVerdict, author: &User, context: &Context) -> &'static str {
    // GitHub lets nobody judge their own PR, and with a person's token the verdict would pass for that person's.
    if context.reviewer.is(&author.login) || context.reviewer.app_slug.is_none() {
        return "COMMENT";
    }
    match verdict {
        // An outsider must not get an approval by talking the reviewer round.
        ReviewVerdict::Passed if context.is_rig_or_writer(author) => "APPROVE",
        ReviewVerdict::ChangesRequested => "REQUEST_CHANGES",
        ReviewVerdict::Passed | ReviewVerdict::Incomplete => "COMMENT",
    }
}

pub fn finding_marker(attempt: u64, finding: &Tracked) -> Marker {
    Marker::new(Kind::Finding).with("attempt", attempt).with("id", finding.id)
}
