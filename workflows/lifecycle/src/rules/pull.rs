//! Judging a PR: putting the gate's facts together, running it, and saying what a repair needs.

use super::{Context, Text, approvals, reviews::newest_rig_review, train};
use crate::{
    calls::{
        BaseHealth, BaseSeen, Boarding, Candidate, ChecksSeen, Observe, PrSeen, StackCaveats, StackQuery,
    },
    facts::{Details, Missing, Pull, PullFacts, Snapshot, StackFacts},
    gate::{
        self, Announcements, Busy, Check, CheckState, Defect, Facts, MergeState, PrEnd, Refusal, Rules,
        Verdict,
    },
    names::Key,
    rules::Sha,
    settings::policy::{ApprovalMode, Ci, Policy},
    text::Truncated,
};

pub struct Judged {
    pub verdict: Verdict,
    pub rules: Rules,
    pub seen: PrSeen,
    failed_checks: Vec<Check>,
}

impl Judged {
    pub(super) fn evidence(&self) -> Option<(Key, Text)> {
        let text = if self.failed_checks.is_empty() {
            Text::Findings
        } else {
            Text::FailedChecks(self.failed_checks.clone())
        };
        Some((self.seen.evidence.clone()?, text))
    }
}

/// `None` if the item has no PR.
pub(super) fn judge(
    call: &Observe,
    snapshot: &Snapshot,
    announcements: &Announcements,
    busy: Option<Busy>,
    held_by: Option<u64>,
    context: &Context,
) -> Result<Option<Judged>, Missing> {
    let (Some(candidate), Some(found)) = (&call.candidate, &snapshot.pull) else { return Ok(None) };
    let (PullFacts { pull, checks, base_tip, is_queued, .. }, details) = (found, &snapshot.details);
    // A broken policy holds the item, so the defaults decide nothing but whether the PR has ended.
    let mut defaults = None;
    let policy = snapshot.repo.policy.as_ref().unwrap_or_else(|_| defaults.insert(Policy::default()));
    // A stacked PR is held to the rules of the branch that it will land on.
    let rules = snapshot.stack.as_ref().map_or(&found.rules, |it| &it.trunk_rules);
    let (head, rules) =
        (&pull.head.sha, Rules { merge_queue: rules.merge_queue || *is_queued, ..rules.clone() });

    let digest = gate::checks_digest(head.as_str(), &gate::counted_checks(checks, policy, &rules));
    let checks_seen = candidate
        .checks
        .clone()
        .filter(|it| it.digest == digest)
        .unwrap_or(ChecksSeen { digest, since: context.now });
    let needs_comparing = base_tip.is_some() && (rules.up_to_date || policy.approval == ApprovalMode::Auto);
    let against_base =
        needs_comparing.then(|| details.against_base.as_ref().ok_or(Missing::AgainstBase)).transpose()?;
    let approvals = approvals::of(head, candidate, snapshot, announcements, context)?;
    let review = newest_rig_review(&snapshot.conversation.reviews, context.reviewer);
    let (trunk, stack) = (snapshot.repo.trunk(), call.query.stack.as_ref().zip(snapshot.stack.as_ref()));
    let new_base = new_base(candidate, found, trunk, stack, details)?;
    let is_on_trunk = pull.base.branch == *trunk && (candidate.base == *trunk || new_base.is_some());
    let mut facts = Facts {
        pull: gate::Pull {
            end: super::stack::end_of(pull, candidate, call.query.stack.as_ref(), snapshot.stack.as_ref()),
            head: head.clone(),
            base: pull.base.branch.clone(),
            is_a_persons_draft: is_a_persons_draft(found, candidate),
            is_in_a_stack: pull.stack.is_some(),
            labels: pull.labels.iter().map(|label| label.name.clone()).collect(),
            // GitHub works this out anew whenever the queue moves the base.
            mergeable: pull.mergeable.or(is_queued.then_some(true)),
            state: merge_state(pull),
            is_behind: against_base.is_some_and(|it| it.is_behind),
        },
        base: new_base.clone().unwrap_or(candidate.base.clone()),
        held_by,
        turn: gate::Turn::Now,
        stacked: call.query.stack.as_ref().map(|query| gate::Stacked {
            on: query.lower.pr,
            ci_is_late: query.ci_is_late || snapshot.stack.as_ref().is_some_and(|it| it.ci_was_late),
        }),
        expected_checks: match candidate
            .checks_from
            .as_ref()
            .filter(|_| base_tip.is_some() && policy.ci != Ci::None)
        {
            Some(model) => {
                train::passed(details.checks_of(model)?, policy, &rules).map(|it| it.name.clone()).collect()
            }
            None => Vec::new(),
        },
        busy,
        lineage: found.lineage,
        rules,
        checks: checks.clone(),
        checks_settled: context.now.duration_since(checks_seen.since) >= context.settings.timing.settle,
        checks_are_partial: found.checks_are_partial,
        review: review.as_ref().map(|it| it.verdict.clone()),
        reviews: approvals.reviews,
        approvals: approvals.commands,
        same_change: approvals.same_change,
        unresolved_threads: 0,
        overrides: candidate.overrides.clone(),
        changed_paths: against_base.and_then(|it| it.changed_paths.clone()),
    };

    // A classic protection's rules for reviews cost a GraphQL request, so they are read only when all else is met.
    let mut verdict = gate::gate(&facts, policy);
    let is_nearly_cleared = |it: &Refusal| it.leaves_it_to_github() || *it == Refusal::Repair(Defect::Behind);
    if !is_queued && verdict.refusal().is_none_or(is_nearly_cleared) {
        let more = details.review_rules.as_ref().ok_or(Missing::ReviewRules)?;
        (facts.rules, facts.unresolved_threads) = (more.rules.clone(), more.unresolved_threads);
        verdict = gate::gate(&facts, policy);
    }

    let (mut boarding, mut red_base) = (None, Truncated::default());
    if let Some(tip) = base_tip {
        if verdict.refusal().is_none_or(Refusal::leaves_it_to_github)
            && train::rides(checks, policy, &facts.rules)
        {
            let is_behind = details.against_base.as_ref().ok_or(Missing::AgainstBase)?.is_behind;
            let status = details.train.as_ref().ok_or(Missing::Train)?;
            let ticket = train::ticket_of(pull.number, head, status);
            facts.turn = train::turn(pull.number, ticket.as_ref(), tip, is_behind, status);
            verdict = gate::gate(&facts, policy);
            // Only an admin can read whether a classic protection dismisses the approvals that it requires.
            boarding = Some(Boarding {
                ticket,
                keeps_approvals: facts.rules.approvals == 0 && !facts.rules.dismisses_approvals,
            });
        } else if matches!(verdict.refusal(), Some(Refusal::Wait(it)) if it.is_for_approval()) {
            let on_base = gate::counted_checks(
                details.checks_of(snapshot.stack.as_ref().map_or(tip, |it| &it.trunk_tip))?,
                policy,
                &facts.rules,
            );
            red_base = on_base.into_iter().filter(|it| it.fails_its_push()).map(|it| &it.name).collect();
        }
    }
    let (refusal, mut failed, mut base, mut evidence) = (verdict.refusal(), Vec::new(), None, None);
    match (refusal, &review, base_tip) {
        (Some(Refusal::Repair(Defect::FailedChecks(_))), _, Some(tip)) => {
            failed = gate::counted_checks(checks, policy, &facts.rules);
            failed.retain(|check| check.state == CheckState::Failed);
            let on_base = details.checks_of(tip)?;
            let health = base_health(&failed, &gate::counted_checks(on_base, policy, &facts.rules));
            base = Some(BaseSeen { tip: tip.clone(), health });
            evidence = Some(format!("checks-{}", gate::checks_digest("", &failed)));
        }
        (Some(Refusal::Repair(Defect::Findings)), Some(review), _) => {
            evidence = Some(format!("review-{}", review.review.id))
        }
        _ => {}
    }
    let seen = PrSeen {
        head: head.clone(),
        is_by_bots: snapshot.unread.is_none() && is_by_bots(candidate, head, details)?,
        boarding,
        red_base,
        trunk_tip: base_tip.clone().filter(|_| is_on_trunk),
        new_base,
        caveats: (stack.is_some() && pull.is_open())
            .then(|| caveats(&facts, policy, candidate, details))
            .transpose()?,
        allows_stacks: super::stack::is_allowed(policy, &facts.rules, context.rig),
        refusal: refusal.cloned(),
        checklist: gate::Checklist::of(&facts, policy),
        evidence: evidence.map(|name| call.attempt.key(name)),
        checks: checks_seen,
        review: facts.review.as_ref().filter(|it| it.head == *head).map(|it| it.verdict),
        review_summary: None,
        review_cost_usd: review.map_or(0.0, |it| it.cost_usd),
        base,
        ignored_failures: gate::ignored_failures(&facts, policy),
        draft: gate::draft(&facts, policy, &verdict, pull.draft),
        is_queued: *is_queued && refusal.is_none_or(Refusal::leaves_it_to_github),
        is_open_to_others: pull.merged_at.is_none() && (*is_queued || gate::is_green(checks)),
        merged_uncleared: facts.pull.end == Some(PrEnd::Merged)
            && snapshot.unread.is_none()
            && !gate::is_green(checks),
    };
    Ok(Some(Judged {
        verdict,
        rules: facts.rules,
        seen,
        failed_checks: failed.into_iter().cloned().collect(),
    }))
}

/// A PR follows the trunk to a new name, if that branch has all that the old one had. A stacked one may be aimed at the
/// trunk once the lower PR is out of the way. Any other change of base changes what a merge would bring, so that asks.
fn new_base(
    candidate: &Candidate,
    PullFacts { pull, base_tip, .. }: &PullFacts,
    trunk: &str,
    stack: Option<(&StackQuery, &StackFacts)>,
    details: &Details,
) -> Result<Option<String>, Missing> {
    let has_moved = candidate.base != trunk && pull.base.branch == trunk;
    let Some(tip) = base_tip.as_ref().filter(|_| has_moved) else { return Ok(None) };
    let follows = match (stack, &candidate.trunk_tip) {
        (Some((query, facts)), _) => query.is_abandoned || facts.lower.merged_at.is_some(),
        (None, Some(old_tip)) => details.contains(tip, old_tip)?,
        (None, None) => false,
    };
    Ok(follows.then(|| trunk.to_owned()))
}

/// A classic protection's rules cost a GraphQL request, so they are read only in the PR's first look.
fn caveats(
    facts: &Facts,
    policy: &Policy,
    candidate: &Candidate,
    details: &Details,
) -> Result<StackCaveats, Missing> {
    let dismisses_approvals = match candidate.caveats {
        Some(known) => known.dismisses_approvals || facts.rules.dismisses_approvals,
        None => details.review_rules.as_ref().ok_or(Missing::ReviewRules)?.rules.dismisses_approvals,
    };
    Ok(StackCaveats { ci_is_to_come: gate::lacks_checks(facts, policy), dismisses_approvals })
}

fn is_by_bots(candidate: &Candidate, head: &Sha, details: &Details) -> Result<bool, Missing> {
    let Some(known) =
        candidate.head.as_ref().filter(|it| *it != head && candidate.last_push.as_ref() != Some(head))
    else {
        return Ok(false);
    };
    let commits = details.newest_commits.as_ref().ok_or(Missing::NewestCommits)?;
    let parent = |sha: &&Sha| {
        commits.iter().find(|it| it.sha == **sha && it.is_a_bots())?.parents.first().map(|it| &it.sha)
    };
    Ok(std::iter::successors(Some(head), parent).any(|sha| sha == known))
}

fn merge_state(pull: &Pull) -> MergeState {
    match pull.mergeable_state.as_deref() {
        Some("clean" | "has_hooks") => MergeState::Clean,
        Some("blocked") => MergeState::Blocked,
        Some("behind") => MergeState::Behind,
        _ => MergeState::Other,
    }
}

/// With one token rig and the person are the same account, so whose draft it is can only be told by counting.
fn is_a_persons_draft(found: &PullFacts, candidate: &Candidate) -> bool {
    let conversions = found.events.iter().filter(|event| event.event == "convert_to_draft").count();
    found.pull.draft && candidate.own_drafts.is_none_or(|own| conversions > own)
}

fn base_health(failed: &[&Check], on_base: &[&Check]) -> BaseHealth {
    let is = |state: CheckState, check: &Check| {
        on_base.iter().any(|it| it.name == check.name && it.state == state)
    };
    if failed.iter().all(|check| is(CheckState::Failed, check)) {
        BaseHealth::Failing
    } else if failed.iter().all(|check| is(CheckState::Succeeded, check) && !is(CheckState::Failed, check)) {
        BaseHealth::Passing
    } else {
        BaseHealth::Unknown
    }
}
