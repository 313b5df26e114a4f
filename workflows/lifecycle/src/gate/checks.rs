//! Is CI green on this head?

use std::collections::BTreeMap;

use super::{Check, CheckState, Concern, Defect, Facts, GateWait, Refusal, Requirement, Rules};
use crate::{
    names::is_rigs_status,
    settings::policy::{Ci, Policy},
    text::{Truncated, clip},
};

pub fn newest_runs(checks: &[Check]) -> impl Iterator<Item = &Check> {
    let mut newest: BTreeMap<(&str, &str), &Check> = BTreeMap::new();
    for check in checks {
        let known = newest.entry((&check.name, &check.reporter)).or_insert(check);
        if check.id > known.id {
            *known = check;
        }
    }
    newest.into_values()
}

/// Returns the newest run of each check that counts as CI.
pub fn counted_checks<'a>(checks: &'a [Check], policy: &Policy, rules: &Rules) -> Vec<&'a Check> {
    let is_required = |name: &str| {
        rules.requires(name)
            || matches!(&policy.ci, Ci::Named(names) if names.iter().any(|it| it.eq_ignore_ascii_case(name)))
    };
    let is_ci = |check: &&Check| {
        rules.counts_as_ci(&check.name, policy) && (!check.is_background() || is_required(&check.name))
    };
    newest_runs(checks).filter(is_ci).collect()
}

/// The checks that failed and that `ci_ignore` lets pass.
pub fn ignored_failures(facts: &Facts, policy: &Policy) -> Truncated {
    let is_ignored = |name: &str| !is_rigs_status(name) && !facts.rules.counts_as_ci(name, policy);
    newest_runs(&facts.checks)
        .filter(|it| it.state == CheckState::Failed && is_ignored(&it.name))
        .map(|it| &it.name)
        .collect()
}

pub(super) fn refusal(facts: &Facts, policy: &Policy) -> Option<Refusal> {
    let mut checks = counted_checks(&facts.checks, policy, &facts.rules);
    // An override of CI waives missing and pending checks, except those that the branch's rules require.
    let vouched = facts.is_overridden(Requirement::Ci);
    let is_pending = |check: &Check| matches!(check.state, CheckState::Running | CheckState::Abandoned);
    checks.retain(|check| !(vouched && is_pending(check) && !facts.rules.requires(&check.name)));
    let named = |state: CheckState| -> Option<Truncated> {
        let names: Truncated =
            checks.iter().filter(|check| check.state == state).map(|check| &check.name).collect();
        (!names.is_empty()).then_some(names)
    };
    let may_grow =
        !(facts.checks_settled || vouched || checks.is_empty() || matches!(policy.ci, Ci::Named(_)));
    let in_motion = named(CheckState::Running)
        .map(GateWait::ChecksToFinish)
        .or(may_grow.then_some(GateWait::ChecksToSettle));

    // A repair waits for the other checks, so that one turn sees every failure of the head.
    if let Some(failed) = named(CheckState::Failed) {
        return Some(in_motion.map_or(Refusal::Repair(Defect::FailedChecks(failed)), Refusal::Wait));
    }
    let unknown = checks.iter().find_map(|check| match &check.state {
        CheckState::Unknown(value) => Some(Concern::UnknownConclusion {
            check: Truncated::from_iter([&check.name]),
            value: clip(value, 48),
        }),
        _ => None,
    });
    let needs_person = checks.iter().find(|check| check.state == CheckState::NeedsPerson).map(|check| {
        Concern::CheckNeedsPerson {
            check: Truncated::from_iter([&check.name]),
            link: check.link.as_deref().map(|it| clip(it, 200)),
        }
    });
    let awaited = in_motion.or(named(CheckState::Abandoned).map(GateWait::Rerun));
    let missing = match missing(&checks, facts, policy, vouched) {
        Some(_) if facts.stacked.is_some_and(|it| it.ci_is_late) => {
            (!facts.checks_settled).then_some(GateWait::ChecksToSettle)
        }
        names => names.map(GateWait::ChecksToAppear),
    };
    unknown.or(needs_person).map(Refusal::Ask).or(awaited.or(missing).map(Refusal::Wait))
}

pub fn lacks_checks(facts: &Facts, policy: &Policy) -> bool {
    let checks = counted_checks(&facts.checks, policy, &facts.rules);
    missing(&checks, facts, policy, facts.is_overridden(Requirement::Ci)).is_some()
}

/// Returns the required checks that are absent. The list is `Some` but empty if CI must run and no check has passed.
fn missing(checks: &[&Check], facts: &Facts, policy: &Policy, vouched: bool) -> Option<Truncated> {
    let by_policy = if let Ci::Named(names) = &policy.ci { &names[..] } else { &[] };
    let waivable = by_policy.iter().chain(facts.expected_checks.iter().filter(|it| !by_policy.contains(it)));
    let required = facts
        .rules
        .checks
        .iter()
        .map(|it| (&it.name, it.app))
        .chain(waivable.filter(|_| !vouched).map(|name| (name, None)));
    // A commit status does not name its App, so any App matches. GitHub shows the PR as `blocked`
    // if it is the wrong one.
    let is_reported = |name: &str, app: Option<u64>| {
        checks.iter().any(|it| {
            it.name.eq_ignore_ascii_case(name) && (app.is_none() || it.app.is_none() || it.app == app)
        })
    };
    let absent: Truncated = required
        .filter(|(name, app)| !is_rigs_status(name) && !is_reported(name, *app))
        .map(|it| it.0)
        .collect();
    let needs_a_run =
        !vouched && policy.ci != Ci::None && !checks.iter().any(|check| check.state == CheckState::Succeeded);
    (!absent.is_empty() || needs_a_run).then_some(absent)
}
