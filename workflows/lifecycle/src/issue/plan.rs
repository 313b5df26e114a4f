//! What the item does next. The first rule that applies wins.

use super::{
    Issue, Task,
    checking::follow_the_gate,
    landing::follow_the_smoke,
    relations::wait_for_others,
    transitions::{Event, Stage, WorkflowChange},
};
use crate::{
    calls::{ItemPolicy, Permit},
    gate::Defect,
    names::Key,
    reasons::{Block, ParentHold, ShortCall, WaitReason},
    settings::Settings,
    text::Truncated,
};

pub(super) enum Next {
    Claim,
    WindUp,
    /// Stop any turn, and wait.
    Hold(WaitReason),
    Wait(WaitReason),
    /// Wait until the facts are fresh.
    Look,
    /// The facts are fresh, and describe a moment that has passed.
    LookAgain,
    Apply(Event),
    WithPermit(Permit, Box<Next>),
    Turn,
    Push,
    Propose,
    Repair(Defect),
    Rerun,
    Update,
    /// Merge the lower PR, or the trunk that it has landed on, into a stacked branch.
    Restack,
    Merge,
    File,
    FileStep,
    StartChildren,
    /// Hand a failed smoke check to the agent.
    RepairSmoke(Truncated, Key),
}

pub(super) fn plan(issue: &Issue, settings: &Settings) -> Next {
    let work = &issue.work;
    let Some(assignment) = &work.assignment else { return Next::Claim };
    if issue.has_ended() {
        return Next::WindUp;
    }
    if *work.stage == Stage::Merging {
        let outcome_known = !issue.running.has(Task::Merge) && issue.is_fresh();
        return if outcome_known {
            Next::Apply(Event::MergeAnswered)
        } else {
            Next::Wait(WaitReason::Call(ShortCall::Merge))
        };
    }
    if work.ending.is_some() {
        return Next::Hold(WaitReason::Call(ShortCall::Read));
    }
    if work.hold.paused {
        return Next::Hold(WaitReason::Resume);
    }
    if !settings.serves(&issue.item.repo) {
        return Next::Hold(WaitReason::Block(Block::NotServed));
    }
    if let Some(parent) = work.relatives.held_by() {
        return Next::Hold(WaitReason::Parent(parent, ParentHold::Held));
    }
    if let Some(block) =
        work.hold.block.clone().or(assignment.brief.is_none().then_some(Block::TamperedBeforeStart))
    {
        return Next::Hold(WaitReason::Block(block));
    }
    if let Some(block) = issue.failed_call() {
        return Next::Hold(WaitReason::Block(block));
    }
    if work.family.has_unfiled() {
        return Next::File;
    }
    if work.planning.is_some() && !issue.is_drafting() {
        return if issue.has_steps_to_file() { Next::FileStep } else { Next::Look };
    }
    if let Some(on) = super::stacking::hold(issue) {
        return Next::Hold(on);
    }
    if let Some(park) = &work.hold.park {
        return Next::Hold(WaitReason::Wake(park.until.clone()));
    }
    if issue.running.has(Task::Adopt) && assignment.adopts.is_some() {
        return Next::Wait(WaitReason::Call(ShortCall::Read));
    }
    if work.inbox.has_unread() && is_between_turns(issue) {
        return Next::Apply(Event::AgentHasInput);
    }
    match &work.policy {
        None => Next::Look,
        Some(Err(why)) => Next::Wait(WaitReason::Block(Block::BrokenPolicy(why.clone()))),
        Some(Ok(policy)) if policy.lacks_its_base && work.change.pr.is_none() && work.landed.is_none() => {
            Next::Wait(WaitReason::Block(Block::NoBase(policy.base.clone())))
        }
        Some(Ok(policy)) => stage_rule(issue, policy, settings),
    }
}

fn is_between_turns(Issue { work, running, .. }: &Issue) -> bool {
    match &*work.stage {
        Stage::Smoke => !running.has(Task::Turn) && work.change.branch.is_some(),
        Stage::Asking | Stage::Checking => true,
        Stage::Pushing(delivery) => {
            matches!(delivery.workflows, WorkflowChange::Shown(_))
                || (running.keeps_failing(Task::Push) && !running.has(Task::Push))
        }
        Stage::Working | Stage::Proposing { .. } | Stage::Merging => false,
    }
}

fn stage_rule(issue: &Issue, policy: &ItemPolicy, settings: &Settings) -> Next {
    let work = &issue.work;
    if matches!(*work.stage, Stage::Working | Stage::Checking)
        && let Some(next) = wait_for_others(issue, policy)
    {
        return next;
    }
    match (&*work.stage, &work.change.pr) {
        (Stage::Working, _) if !issue.running.has(Task::Turn) && !issue.is_fresh() => Next::Look,
        (Stage::Working, _) => turn(issue, policy),
        (Stage::Asking, _) => Next::Wait(issue.plan_approval(policy, settings).unwrap_or(WaitReason::Answer)),
        // Whatever else may merge the PR is held back before the new head arrives.
        (Stage::Pushing(_), Some(pr)) if !issue.running.has(Task::Push) && pr.may_be_merged_by_others() => {
            Next::Look
        }
        (Stage::Pushing(delivery), _) => match &delivery.workflows {
            WorkflowChange::Shown(diff) => Next::Wait(WaitReason::WorkflowApproval {
                commit: delivery.commit.clone(),
                diff: diff.clone(),
            }),
            WorkflowChange::NoneKnown | WorkflowChange::Approved => Next::Push,
        },
        (Stage::Proposing { .. }, _) => Next::Propose,
        (Stage::Checking, Some(pr)) if issue.is_fresh() && !issue.running.has(Task::Keep) => {
            follow_the_gate(issue, pr, policy, settings)
        }
        (Stage::Smoke, _) => match work.landed.as_ref().filter(|_| issue.is_fresh()) {
            Some(landed) => follow_the_smoke(issue, landed, policy, settings),
            None => Next::Look,
        },
        (Stage::Checking | Stage::Merging, _) => Next::Look,
    }
}

/// The look that found a defect is fresh enough for the turn that repairs it.
pub(super) fn repair_turn(issue: &Issue) -> Next {
    let Some(policy) = issue.work.policy() else { return Next::Look };
    wait_for_others(issue, policy).unwrap_or_else(|| turn(issue, policy))
}

fn turn(issue: &Issue, policy: &ItemPolicy) -> Next {
    let work = &issue.work;
    match &work.change.pr {
        _ if !issue.running.has(Task::Turn) && work.usd_left(policy) <= 0.0 => {
            Next::Wait(WaitReason::Block(Block::BudgetSpent { usd: policy.budget_usd }))
        }
        _ if issue.is_drafting() => Next::Turn,
        // The fix for a smoke check waits for no permit: those who have one may be waiting for that fix.
        None if work.landed.is_none() && !work.relatives.helps_to_repair() => {
            Next::WithPermit(Permit::OpenPr, Box::new(Next::Turn))
        }
        _ => Next::Turn,
    }
}
