//! The rule for an open PR: what follows from the gate's verdict.

use super::{
    Issue, Task,
    change::{Draft, Pr, Rerun},
    plan::Next,
    repair::{Circumstances, reason_to_skip},
};
use crate::{
    calls::{BaseHealth, ItemPolicy, Permit, PrSeen},
    gate::{Busy, Concern, Defect, GateWait, Refusal},
    reasons::{Block, ShortCall, Skip, Switch, WaitReason},
    settings::{Settings, policy::Merger},
};

/// "The base was modified" clears itself, so GitHub is asked a few times before a person is.
const MAX_REFUSALS: u32 = 3;

pub(super) fn follow_the_gate(issue: &Issue, pr: &Pr, policy: &ItemPolicy, settings: &Settings) -> Next {
    let Some(seen) = &pr.seen else { return Next::LookAgain };
    let at_head = &pr.at_head;
    if at_head.is_updating {
        return Next::Wait(WaitReason::Call(ShortCall::Update));
    }
    if let Some(next) = super::stacking::follow_the_lower(issue, pr, policy, settings) {
        return next;
    }
    let base_has_healed =
        at_head.base_was_red && seen.base.as_ref().is_some_and(|it| it.health == BaseHealth::Passing);
    match (&seen.refusal, &at_head.rerun) {
        // An ending was absorbed already, and the item is no longer busy or we would not be here.
        (
            Some(
                Refusal::Stop(_)
                | Refusal::Wait(GateWait::Item(Busy::Held | Busy::UnreadMessage | Busy::Working)),
            ),
            _,
        ) => Next::LookAgain,
        (_, Rerun::Wanted) | (Some(Refusal::Wait(GateWait::Rerun(_))), Rerun::Unused) => Next::Rerun,
        (Some(Refusal::Wait(GateWait::Rerun(names))), Rerun::Spent) => {
            Next::Wait(WaitReason::Concern(Concern::CheckAbandoned(names.clone())))
        }
        (Some(Refusal::Repair(Defect::FailedChecks(names))), Rerun::Asked(_)) => {
            Next::Wait(WaitReason::Gate(GateWait::Rerun(names.clone())))
        }
        (Some(Refusal::Wait(awaiting)), _) => Next::Wait(WaitReason::Gate(awaiting.clone())),
        (Some(Refusal::Ask(concern)), _) => Next::Wait(WaitReason::Concern(concern.clone())),
        (Some(Refusal::Repair(Defect::Behind)), _) => {
            unless_refused(pr, Next::WithPermit(Permit::Update, Box::new(Next::Update)))
        }
        // A re-run would test the old base again, so the mended one is merged in.
        (Some(Refusal::Repair(Defect::FailedChecks(_))), _) if base_has_healed => Next::Update,
        (Some(Refusal::Repair(defect)), _) => repair(issue, pr, seen, defect, policy, settings),
        (None, _) if pr.draft != Draft::Lifted => Next::Wait(WaitReason::Call(ShortCall::Propose)),
        (None, _) if seen.is_queued => Next::Wait(WaitReason::MergeQueue),
        (None, _) if policy.merge == Merger::External => Next::Wait(WaitReason::ExternalMerge),
        (None, _) if at_head.was_enqueued => Next::Wait(WaitReason::Block(Block::Ejected)),
        (None, _) => unless_refused(pr, Next::Merge),
    }
}

pub(super) fn unless_refused(pr: &Pr, next: Next) -> Next {
    match &pr.at_head.refusals {
        Some((count, why)) if *count >= MAX_REFUSALS => {
            Next::Wait(WaitReason::Block(Block::MergeRefused(why.clone())))
        }
        _ => next,
    }
}

pub(super) fn repair(
    issue: &Issue,
    pr: &Pr,
    seen: &PrSeen,
    defect: &Defect,
    policy: &ItemPolicy,
    settings: &Settings,
) -> Next {
    let circumstances = Circumstances {
        turn_is_running: issue.running.has(Task::Turn),
        switched_off: switched_off(issue, policy, settings),
        base: seen.base.as_ref().map(|base| base.health).filter(|_| !pr.at_head.ignores_base),
        base_was_red: pr.at_head.base_was_red,
        head_is_a_persons: pr.at_head.is_a_persons,
        was_resumed: pr.at_head.was_resumed,
        was_tried: pr.was_tried(defect),
        spent: issue.work.budget.spent_on(defect, policy),
    };
    match reason_to_skip(defect, &circumstances) {
        None => Next::Repair(defect.clone()),
        Some(Skip::TurnIsRunning) => Next::Wait(WaitReason::Turn { max_minutes: policy.max_turn_minutes }),
        Some(skip) => Next::Wait(WaitReason::Block(Block::NotRepaired(defect.clone(), skip))),
    }
}

pub(super) fn switched_off(issue: &Issue, policy: &ItemPolicy, settings: &Settings) -> Option<Switch> {
    let started_by = issue.work.assignment.as_ref().map_or("", |it| &it.by);
    let switches = [
        (Switch::Pr, !issue.work.autofix_is_off),
        (Switch::Person, settings.wants_autofix(started_by)),
        (Switch::Repo, policy.ci_repair),
    ];
    switches.into_iter().find(|(_, is_on)| !is_on).map(|(switch, _)| switch)
}
