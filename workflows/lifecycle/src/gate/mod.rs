//! The gate is the only place that decides about merging. It clears a head only on positive evidence about that head.

mod announcements;
mod checklist;
mod checks;
mod facts;
mod people;
mod rules;
mod same_change;
#[cfg(test)]
mod tests;
mod verdict;

pub use announcements::{Announcement, Announcements};
pub use checklist::{Checklist, Mark, Row};
pub use checks::{counted_checks, ignored_failures, lacks_checks, newest_runs};
pub use facts::*;
pub use rules::{RequiredCheck, Rules};
pub use same_change::{FileChange, is_same_change};
pub use verdict::*;

use crate::{
    names::GATE_STATUS,
    settings::{
        policy::{Merger, Policy},
        same_label,
    },
    text::{Truncated, clip},
};

pub fn gate(facts: &Facts, policy: &Policy) -> Verdict {
    match refusal(facts, policy) {
        Some(refusal) => Verdict::Refused(refusal),
        None => Verdict::Merge(Cleared { head: facts.pull.head.clone() }),
    }
}

/// Whether only a draft can keep the repo's own automation from merging too early.
pub fn holds_by_draft(policy: &Policy, rules: &Rules) -> bool {
    policy.merge == Merger::External && !rules.requires(GATE_STATUS)
}

/// Decides whether the PR should be a draft. `is_on` says whether it is one now.
pub fn draft(facts: &Facts, policy: &Policy, verdict: &Verdict, is_on: bool) -> DraftSeen {
    let holds_back =
        facts.pull.end.is_none() && verdict.refusal().is_some_and(|it| !it.leaves_it_to_github());
    // The trunk's rules do not protect the lower PR's branch.
    let is_unprotected = facts.stacked.is_some() && policy.merge == Merger::External;
    let is_needed = holds_back && (is_unprotected || holds_by_draft(policy, &facts.rules));
    let is_unproven = facts.busy.is_some() || review(facts).or(checks::refusal(facts, policy)).is_some();
    let is_wanted = is_needed || (policy.draft && is_unproven);
    DraftSeen { is_on, is_a_persons: facts.pull.is_a_persons_draft, is_needed, is_wanted }
}

fn refusal(facts: &Facts, policy: &Policy) -> Option<Refusal> {
    // These refusals come first, because they make all other evidence irrelevant.
    if let Some(refusal) = ending(facts).or_else(|| wrong_subject(facts)).or_else(|| busy(facts)) {
        return Some(refusal);
    }

    // A refusal that can be acted on comes before a wait. Ties keep the order of the rows.
    let first =
        rows(facts, policy).into_iter().filter_map(|(_, refusal)| refusal).min_by_key(
            |refusal| match refusal {
                Refusal::Stop(_) => 0,
                Refusal::Repair(_) => 1,
                Refusal::Ask(_) => 2,
                Refusal::Wait(_) => 3,
            },
        );
    first.or_else(|| last_mile(facts, policy))
}

fn rows(facts: &Facts, policy: &Policy) -> [(Row, Option<Refusal>); 11] {
    let has_open_threads = facts.rules.resolved_threads && facts.unresolved_threads > 0;
    [
        (Row::Branch, conflict(facts)),
        (Row::Review, review(facts)),
        (Row::Ci, checks::refusal(facts, policy)),
        (Row::Objections, people::objection(facts)),
        (Row::Holds, hold(facts, policy)),
        (Row::Approval, people::missing_reviews(facts)),
        (Row::Approval, people::missing_approval(facts, policy)),
        (Row::Objections, has_open_threads.then_some(Refusal::Wait(GateWait::Resolution))),
        (Row::Branch, facts.stacked.map(|it| Refusal::Wait(GateWait::Lower(it.on)))),
        (Row::Holds, facts.held_by.map(|item| Refusal::Wait(GateWait::SmokeOf(item)))),
        (Row::Branch, facts.pull.mergeable.is_none().then_some(Refusal::Wait(GateWait::Mergeability))),
    ]
}

/// Checks the conditions that matter only once all others are met, such as being up to date with the base.
fn last_mile(facts: &Facts, policy: &Policy) -> Option<Refusal> {
    let (rules, state) = (&facts.rules, facts.pull.state);
    let may_hide_a_failure =
        facts.checks_are_partial && state != MergeState::Clean && !facts.is_overridden(Requirement::Ci);
    if rules.merge_queue {
        // The queue brings the branch up to date, chooses the method, and enforces the rules on an admin too.
        may_hide_a_failure.then_some(Refusal::Wait(GateWait::GitHubsConsent))
    } else if state == MergeState::Behind
        || (rules.up_to_date && facts.pull.is_behind)
        || facts.turn == Turn::AfterAnUpdate
    {
        Some(Refusal::Repair(Defect::Behind))
    } else if policy.merge == Merger::Rig && rules.merge_method(policy).is_none() {
        Some(Refusal::Ask(Concern::NoMergeMethod))
    } else if facts.turn == Turn::Later && !(state == MergeState::Blocked && is_green(&facts.checks)) {
        // One that GitHub still blocks after it has had its turn would only ride, and run CI, again and again.
        Some(Refusal::Wait(GateWait::Train))
    } else {
        (state == MergeState::Blocked || may_hide_a_failure)
            .then_some(Refusal::Wait(GateWait::GitHubsConsent))
    }
}

/// Whether `rig/gate` is green. A check run may have the same name, but it is not rig's, and rig cannot change it.
pub fn is_green(checks: &[Check]) -> bool {
    newest_runs(checks).any(|it| {
        it.name == GATE_STATUS && it.reporter == STATUS_REPORTER && it.state == CheckState::Succeeded
    })
}

fn ending(facts: &Facts) -> Option<Refusal> {
    facts.pull.end.clone().map(Refusal::Stop)
}

fn wrong_subject(facts: &Facts) -> Option<Refusal> {
    if facts.pull.is_in_a_stack {
        return Some(Refusal::Ask(Concern::InAStack));
    }
    if facts.pull.base != facts.base {
        let (from, to) = (clip(&facts.base, 80), clip(&facts.pull.base, 80));
        return Some(Refusal::Ask(Concern::Retargeted { from, to }));
    }
    match facts.lineage {
        Lineage::Contains => None,
        Lineage::Precedes => Some(Refusal::Wait(GateWait::LastPush)),
        Lineage::Rewritten => Some(Refusal::Ask(Concern::HistoryRewritten)),
    }
}

fn busy(facts: &Facts) -> Option<Refusal> {
    facts.busy.map(|busy| Refusal::Wait(GateWait::Item(busy)))
}

fn conflict(facts: &Facts) -> Option<Refusal> {
    (facts.pull.mergeable == Some(false)).then_some(Refusal::Repair(Defect::Conflict))
}

fn review(facts: &Facts) -> Option<Refusal> {
    if facts.is_overridden(Requirement::Review) {
        return None;
    }
    match facts.review.as_ref().filter(|review| review.head == facts.pull.head).map(|review| review.verdict) {
        Some(ReviewVerdict::Passed) => None,
        Some(ReviewVerdict::ChangesRequested) => Some(Refusal::Repair(Defect::Findings)),
        Some(ReviewVerdict::Incomplete) => Some(Refusal::Ask(Concern::ReviewIncomplete)),
        None => Some(Refusal::Wait(GateWait::Review)),
    }
}

fn hold(facts: &Facts, policy: &Policy) -> Option<Refusal> {
    let holds = |label: &&String| policy.hold_labels.iter().any(|hold| same_label(hold, label));
    let labels: Truncated = facts.pull.labels.iter().filter(holds).collect();
    if !labels.is_empty() {
        return Some(Refusal::Wait(GateWait::LabelRemoval(labels)));
    }
    facts.pull.is_a_persons_draft.then_some(Refusal::Wait(GateWait::ReadyForReview))
}
