//! Whose turn it is to merge, and what CI has made of a trial.

use jiff::{SignedDuration, Timestamp};

use crate::{
    calls::{Ticket, TipClaim, TrainStatus, TrialVerdict},
    gate::{self, Check, CheckState, Rules, Turn},
    names::Sha,
    settings::policy::{Ci, LandingMode, Merger, Policy},
};

/// A merge that was begun this long ago has shown on the base, or has failed.
const CLAIM_LASTS: SignedDuration = SignedDuration::from_mins(2);

/// Whether rig orders the merges itself. A merge queue does that for it.
pub fn orders_merges(policy: &Policy, rules: &Rules) -> bool {
    policy.landing == LandingMode::Train && policy.merge == Merger::Rig && !rules.merge_queue
}

/// Under an up-to-date rule each PR is updated in place, and without CI a trial would show nothing.
pub fn rides(checks: &[Check], policy: &Policy, rules: &Rules) -> bool {
    let has_ci = policy.ci != Ci::None && passed(checks, policy, rules).next().is_some();
    orders_merges(policy, rules) && !rules.up_to_date && has_ci
}

pub(super) fn ticket_of(pr: u64, head: &Sha, train: &TrainStatus) -> Option<Ticket> {
    train.seats.iter().find(|it| it.rider.pr == pr && it.rider.head == *head).map(|it| it.ticket.clone())
}

pub(super) fn turn(
    pr: u64,
    ticket: Option<&Ticket>,
    tip: &Sha,
    is_behind: bool,
    train: &TrainStatus,
) -> Turn {
    let others_ride = train.seats.iter().any(|it| it.rider.pr != pr && it.ticket != Ticket::Alone);
    match ticket {
        Some(Ticket::Merge { onto, .. }) if onto == tip => Turn::Now,
        Some(Ticket::Alone) if is_behind => Turn::AfterAnUpdate,
        Some(Ticket::Alone) => Turn::Now,
        None if !is_behind && !others_ride => Turn::Now,
        _ => Turn::Later,
    }
}

pub fn may_claim(held: Option<&TipClaim>, pr: u64, now: Timestamp) -> bool {
    held.is_none_or(|it| it.pr == pr || now.duration_since(it.at) > CLAIM_LASTS)
}

/// A trial is green if nothing fails there, and every check that passed on one of its riders has passed.
pub fn verdict(on_trial: &[Check], on_riders: &[Check], policy: &Policy, rules: &Rules) -> TrialVerdict {
    let counted = gate::counted_checks(on_trial, policy, rules);
    let has = |state: CheckState| counted.iter().any(|it| it.state == state);
    let is = |state: CheckState, name: &str| counted.iter().any(|it| it.name == name && it.state == state);
    let mut lacking = on_riders.iter().filter(|it| !is(CheckState::Succeeded, &it.name)).peekable();
    if counted
        .iter()
        .any(|it| !matches!(it.state, CheckState::Succeeded | CheckState::Skipped | CheckState::Running))
    {
        TrialVerdict::Red
    } else if has(CheckState::Running) {
        TrialVerdict::Running
    } else if lacking.peek().is_none() && has(CheckState::Succeeded) {
        TrialVerdict::Green
    } else if lacking.any(|it| is(CheckState::Skipped, &it.name)) {
        TrialVerdict::Skipped
    } else {
        TrialVerdict::Incomplete
    }
}

/// The checks of one head that count as CI, and have passed.
pub fn passed<'a>(
    checks: &'a [Check],
    policy: &Policy,
    rules: &Rules,
) -> impl Iterator<Item = &'a Check> + use<'a> {
    gate::counted_checks(checks, policy, rules).into_iter().filter(|it| it.state == CheckState::Succeeded)
}
