//! Does anyone object, and has anyone approved?

use std::collections::BTreeMap;

use super::{Facts, GateWait, PersonReview, Refusal, Requirement, Stance};
use crate::{
    names::Sha,
    settings::policy::{ApprovalMode, Policy},
    text::Truncated,
};

/// Returns each reviewer's latest review, ignoring those that only comment.
fn standing_reviews(facts: &Facts) -> impl Iterator<Item = &PersonReview> {
    let decisive = facts.reviews.iter().filter(|review| review.stance != Stance::Comments);
    decisive.map(|review| (review.by.to_lowercase(), review)).collect::<BTreeMap<_, _>>().into_values()
}

/// An objection outlives any push: only its author or a dismissal lifts it.
pub(super) fn objection(facts: &Facts) -> Option<Refusal> {
    let objectors: Truncated = standing_reviews(facts)
        .filter(|review| review.stance == Stance::Objects)
        .map(|review| &review.by)
        .collect();
    (!objectors.is_empty()).then_some(Refusal::Wait(GateWait::Objector(objectors)))
}

fn is_this_change(facts: &Facts, head: Option<&Sha>) -> bool {
    head.is_some_and(|head| *head == facts.pull.head || facts.same_change.contains(head))
}

/// Only GitHub reviews count for the branch's rules. Neither `/rig approve` nor an override does.
pub(super) fn missing_reviews(facts: &Facts) -> Option<Refusal> {
    let approves = |review: &&PersonReview| {
        review.stance == Stance::Approves && is_this_change(facts, review.head.as_ref())
    };
    let missing = facts.rules.approvals.saturating_sub(standing_reviews(facts).filter(approves).count());
    (missing > 0).then_some(Refusal::Wait(GateWait::RequiredReviews(missing)))
}

pub(super) fn missing_approval(facts: &Facts, policy: &Policy) -> Option<Refusal> {
    if !needs_approval(facts, policy) || facts.is_overridden(Requirement::Approval) {
        return None;
    }
    let by_review = standing_reviews(facts).filter(|r| r.stance == Stance::Approves).map(|r| (r.id, &r.head));
    let approvals: Vec<_> = by_review.chain(facts.approvals.iter().map(|a| (a.id, &a.head))).collect();
    if approvals.iter().any(|(_, head)| is_this_change(facts, head.as_ref())) {
        return None;
    }
    Some(Refusal::Wait(GateWait::Approval { lapsed: approvals.last().map(|(id, _)| *id) }))
}

fn needs_approval(facts: &Facts, policy: &Policy) -> bool {
    policy.approval == ApprovalMode::Human
        || facts.changed_paths.as_ref().is_none_or(|paths| paths.iter().any(|path| policy.protects(path)))
}
