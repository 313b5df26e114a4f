//! Whether an item can begin on its blocker's PR, and what has become of that PR since.

use rig_proto::{Phase, Status};

use crate::{
    calls::{
        Candidate, Footing, Lower, LowerLoss, LowerState, Observe, Permit, Restacking, StackQuery, StackSeen,
    },
    facts::{Details, Identity, Missing, Pull, Related, Snapshot, StackFacts},
    gate::{PrEnd, Rules},
    names::{Item, Sha},
    settings::policy::{MergeMethod, Merger, Policy},
};

/// A rebase would replay the lower PR's commits as the upper one's own. GitHub signs a restack's merge only for an App.
pub(super) fn is_allowed(policy: &Policy, rules: &Rules, rig: &Identity) -> bool {
    let can_sign = !rules.signatures || rig.app_slug.is_some();
    policy.max_stack > 1 && can_sign && rules.merge_method(policy) != Some(MergeMethod::Rebase)
}

/// An item begins on the one blocker whose PR has the work of all the others.
pub(super) fn footing(
    blockers: &[&Related],
    policy: &Policy,
    details: &Details,
) -> Result<Option<Footing>, Missing> {
    let (open, finished): (Vec<&Related>, Vec<_>) = blockers.iter().partition(|it| it.is_unfinished());
    let covers_all = |it: &Footing| open.iter().all(|blocker| covers(it.lower.issue, &it.below, blocker));
    let Some(found) = open.iter().filter_map(|it| footing_on(it)).find(covers_all) else { return Ok(None) };
    if found.below.len() >= policy.max_stack {
        return Ok(None);
    }
    // A blocker's work is in the trunk by the time that it is closed, and the lower PR may have begun before that.
    let closings = finished
        .iter()
        .filter(|it| it.reference.repo.is_none())
        .filter_map(|it| it.issue.as_ref()?.closed_at);
    let Some(last_closing) = closings.max() else { return Ok(Some(found)) };
    let head = &found.lower.foundation;
    let behind_since = details.behind_since.get(head).ok_or_else(|| Missing::BehindSince(head.clone()))?;
    Ok(behind_since.is_none_or(|since| since > last_closing).then_some(found))
}

fn footing_on(blocker: &Related) -> Option<Footing> {
    let status = blocker.running_item().filter(|_| blocker.reference.repo.is_none())?;
    let (foundation, pr): (Sha, _) = (status.stackable.parse().ok()?, status.pr.into());
    Some(Footing {
        below: with_those_below(pr, Some(status)),
        checks_from: status.checks_from.parse().unwrap_or(foundation.clone()),
        lower: Lower { issue: blocker.reference.number, pr, branch: status.branch.clone(), foundation },
    })
}

fn with_those_below(pr: u64, status: Option<&Status>) -> Vec<u64> {
    status.iter().flat_map(|it| &it.stacked_on).copied().map(u64::from).chain([pr]).collect()
}

/// Whether a blocker's work is in the stack that ends with the PR of the issue `top`.
pub(super) fn covers(top: u64, below: &[u64], blocker: &Related) -> bool {
    let has_a_pr_there = blocker.status.as_ref().is_some_and(|it| below.contains(&it.pr.into()));
    blocker.reference.repo.is_none() && (blocker.reference.number == top || has_a_pr_there)
}

/// `None` unless the item is stacked.
pub(super) fn judge(call: &Observe, snapshot: &Snapshot) -> Result<Option<StackSeen>, Missing> {
    let (Some(query), Some(facts), Ok(policy)) = (&call.query.stack, &snapshot.stack, &snapshot.repo.policy)
    else {
        return Ok(None);
    };
    let (details, lower_head) = (&snapshot.details, &facts.lower.head.sha);
    let open_pull = snapshot.pull.as_ref().map(|it| &it.pull).filter(|it| it.is_open());
    let (mut foundation, mut is_restacked) = (query.lower.foundation.clone(), false);
    if let Some(head) = open_pull.map(|it| &it.head.sha) {
        if let Some(merge) = query.restacking.as_ref().filter(|it| it.head != *head) {
            is_restacked =
                has_made(merge, head, call.candidate.as_ref().and_then(|it| it.last_push.as_ref()), details)?;
            if is_restacked && !merge.leaves {
                foundation = merge.onto.clone();
            }
        }
        foundation = newest_foundation(foundation, lower_head, head, details)?;
    }

    // Only a squash keeps commits out of the trunk's history that the branch once had and has undone.
    let rules = &facts.trunk_rules;
    let squashes = policy.merge == Merger::Rig
        && !rules.merge_queue
        && rules.merge_method(policy) == Some(MergeMethod::Squash);
    let mut state = state_of(facts, &query.lower);
    // A stale tip of the trunk would take the lower PR's change out of the branch.
    if let (LowerState::Landed, Some(merge)) = (state, &facts.landed_as)
        && !details.contains(&facts.trunk_tip, merge)?
    {
        state = LowerState::Busy;
    }
    if matches!(state, LowerState::Ready | LowerState::Landed)
        && !squashes
        && !details.contains(lower_head, &foundation)?
    {
        state = LowerState::Lost(LowerLoss::Rewritten);
    }
    let has_landed_inside = match &facts.merged_as {
        Some(merge) if state == LowerState::Landed => details.contains(lower_head, merge)?,
        _ => false,
    };
    let status = facts.blocker.running_item().filter(|it| u64::from(it.pr) == query.lower.pr);
    let lower_item = Item::new(&call.attempt.item.repo, query.lower.issue);
    Ok(Some(StackSeen {
        below: with_those_below(query.lower.pr, status),
        state,
        lower_head: lower_head.clone(),
        lower_is_merged: facts.lower.merged_at.is_some(),
        lower_rests: facts.lower.merged_at.is_none()
            && !snapshot.fleet.permits_of(&lower_item).contains(&Permit::OpenPr),
        trunk_tip: facts.trunk_tip.clone(),
        foundation,
        is_restacked,
        may_abandon: squashes || state == LowerState::Lost(LowerLoss::Reverted),
        has_landed_inside,
    }))
}

/// A merge that only takes the lower PR's commits out brings no commit in, so there only its maker tells that it was made.
fn has_made(
    merge: &Restacking,
    head: &Sha,
    last_push: Option<&Sha>,
    details: &Details,
) -> Result<bool, Missing> {
    if !details.contains(head, &merge.onto)? {
        return Ok(false);
    }
    if last_push == Some(head) || !details.contains(&merge.head, &merge.onto)? {
        return Ok(true);
    }
    let newest =
        details.newest_commits.as_ref().ok_or(Missing::NewestCommits)?.iter().find(|it| it.sha == *head);
    Ok(newest.is_some_and(|it| it.parents.iter().map(|parent| &parent.sha).eq([&merge.head, &merge.onto])))
}

/// A person may have merged a newer head of the lower PR in. The foundation never moves back while the branch has it:
/// if the lower PR has dropped commits, they would then pass for the upper one's own change.
fn newest_foundation(known: Sha, lower_head: &Sha, head: &Sha, details: &Details) -> Result<Sha, Missing> {
    let Some(common) = details.merge_base(lower_head, head)?.filter(|it| *it != known && it != head) else {
        return Ok(known);
    };
    Ok(if details.contains(&common, &known)? || !details.contains(head, &known)? { common } else { known })
}

fn state_of(StackFacts { lower: pull, blocker, was_reverted, .. }: &StackFacts, lower: &Lower) -> LowerState {
    let is_done = blocker.status.as_ref().is_some_and(|it| it.is(Phase::Done));
    // The blocker may have been started afresh, and have landed with another PR.
    let is_its_pr = blocker.status.as_ref().is_some_and(|it| u64::from(it.pr) == lower.pr);
    let is_completed = blocker.issue.as_ref().is_none_or(|it| !it.is_open() && it.dead_end().is_none());
    match (pull.merged_at, blocker.running_item()) {
        (Some(_), _) if *was_reverted => LowerState::Lost(LowerLoss::Reverted),
        (Some(_), Some(_)) => LowerState::Busy,
        (Some(_), None) if is_done || is_completed => LowerState::Landed,
        (None, Some(it)) if pull.is_open() && it.stackable == pull.head.sha.as_str() => LowerState::Ready,
        (None, Some(it)) if u64::from(it.pr) == lower.pr => LowerState::Busy,
        // The read of the PR is older than its merge.
        (None, None) if is_done && is_its_pr && pull.is_open() => LowerState::Busy,
        (None, _) if !pull.is_open() => LowerState::Lost(LowerLoss::Closed),
        _ => LowerState::Lost(LowerLoss::Cancelled),
    }
}

/// How a PR has ended, if it has.
pub(super) fn end_of(
    pull: &Pull,
    candidate: &Candidate,
    query: Option<&StackQuery>,
    facts: Option<&StackFacts>,
) -> Option<PrEnd> {
    let is_aimed_below = query.is_some_and(|it| it.lower.branch == pull.base.branch);
    // Opening it again takes the deleted branch back, and a stale read may still show it closed after that.
    let was_orphaned = candidate.was_orphaned || candidate.base != pull.base.branch;
    let lost_its_base = facts.is_none_or(|it| !it.lower_has_its_branch);
    match (pull.is_open(), pull.merged_at) {
        (true, _) => None,
        (false, Some(_)) if is_aimed_below => Some(PrEnd::MergedBelow),
        (false, Some(_)) => Some(PrEnd::Merged),
        (false, None) if is_aimed_below && (was_orphaned || lost_its_base) => Some(PrEnd::Orphaned),
        (false, None) => Some(PrEnd::Closed),
    }
}
