//! What an item waits for before it works: its blockers, someone else's claim, and the end of a park.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, opened_by, smoke::result_of};
use crate::{
    calls::{DeadEnd, ForeignClaim, Obstacle, RelationsQuery, StackSeen, Waking},
    facts::{Details, Issue, Missing, Pull, Related, RelationFacts},
    gate::CheckState,
    names::Item,
    reference::{self, Reference},
    text::Truncated,
    until::Until,
};

/// The blockers that the item must mind. Those whose work is in its stack are followed there.
pub(super) fn counted<'a>(
    query: &RelationsQuery,
    facts: &'a RelationFacts,
    stack: Option<&StackSeen>,
) -> Vec<&'a Related> {
    // A parent waits for its children anyway, and must start them first.
    let is_a_sub_issue =
        |it: &Reference| query.has_not_begun && facts.children.iter().any(|child| child.reference == *it);
    let is_below = |it: &Related| {
        query
            .stack
            .as_ref()
            .zip(stack)
            .is_some_and(|(query, seen)| super::stack::covers(query.lower.issue, &seen.below, it))
    };
    let counts = |it: &&Related| {
        !query.waived.contains(&it.reference) && !is_a_sub_issue(&it.reference) && !is_below(it)
    };
    facts.blockers.iter().filter(|_| !query.has_landed).filter(counts).collect()
}

pub(super) fn obstacle(
    number: u64,
    blockers: &[&Related],
    details: &Details,
) -> Result<Option<Obstacle>, Missing> {
    let mut open = Vec::new();
    for blocker in blockers {
        if let Some(dead_end) = blocker.issue.as_ref().map_or(Some(DeadEnd::Unknown), Issue::dead_end) {
            return Ok(Some(Obstacle::Flawed(blocker.reference.clone(), dead_end)));
        }
        open.extend(blocker.is_unfinished().then(|| blocker.reference.clone()));
    }
    if open.is_empty() {
        return Ok(None);
    }
    let waits_for = details.waits_for.as_ref().ok_or_else(|| Missing::WaitsFor(open.clone()))?;
    let mut searched = BTreeSet::new();
    let in_a_cycle = open.iter().rev().find_map(|blocker| {
        let cycle = find_cycle(blocker, &mut vec![Reference::own(number)], &mut searched, waits_for)?;
        Some(Obstacle::Flawed(blocker.clone(), DeadEnd::Cycle(cycle)))
    });
    Ok(Some(in_a_cycle.unwrap_or_else(|| Obstacle::Open(open.into_iter().collect()))))
}

/// A depth-first search. `path` leads from the item to `issue`.
fn find_cycle(
    issue: &Reference,
    path: &mut Vec<Reference>,
    searched: &mut BTreeSet<Reference>,
    waits_for: &BTreeMap<Reference, Vec<Reference>>,
) -> Option<Truncated<Reference>> {
    if let Some(start) = path.iter().position(|it| it == issue) {
        return Some(path.drain(start..).collect());
    }
    if !searched.insert(issue.clone()) {
        return None;
    }
    path.push(issue.clone());
    let cycle = waits_for
        .get(issue)
        .into_iter()
        .flatten()
        .rev()
        .find_map(|next| find_cycle(next, path, searched, waits_for));
    path.pop();
    cycle
}

pub(super) fn foreign_claim(
    item: &Item,
    issue: &Issue,
    open_pulls: &[Pull],
    context: &Context,
) -> Option<ForeignClaim> {
    let own = &item.repo.name;
    let is_for_it = |pull: &Pull| {
        reference::closed_by(&pull.writing.body)
            .iter()
            .any(|it| it.moved(own, own) == Reference::own(item.number))
    };
    if let Some(pull) = open_pulls.iter().find(|pull| is_for_it(pull) && !opened_by(context.rig, pull)) {
        return Some(ForeignClaim::Pr {
            number: pull.number,
            by: pull.writing.user.login.clone(),
            is_from_a_fork: pull.is_from_a_fork(),
        });
    }
    let is_rigs_app = |login: &str| context.rig.app_slug.is_some() && context.rig.is(login);
    let assignees: Truncated =
        issue.assignees().map(|user| &user.login).filter(|login| !is_rigs_app(login)).collect();
    (!assignees.is_empty()).then_some(ForeignClaim::Assigned(assignees))
}

pub(super) fn waking(until: &Until, facts: &RelationFacts) -> Waking {
    match (until, &facts.base_tip, &facts.awaited) {
        (Until::Green(check), Some((tip, checks)), _) => match result_of(check, checks) {
            Some((CheckState::Succeeded, _)) => Waking::Due,
            _ => Waking::NotYet(Some(tip.clone())),
        },
        (Until::Closed(reference) | Until::Merged(reference), _, Some(awaited)) => match &awaited.issue {
            None => Waking::Never(reference.clone(), DeadEnd::Unknown),
            Some(_) if awaited.is_unfinished() => Waking::NotYet(None),
            Some(issue) => (issue.dead_end().filter(|_| matches!(until, Until::Merged(_))))
                .map_or(Waking::Due, |dead_end| Waking::Never(reference.clone(), dead_end)),
        },
        _ => Waking::NotYet(None),
    }
}
