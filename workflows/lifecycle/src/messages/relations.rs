//! Blockers, sub-issues, parking and smoke checks.

use super::{list, workers::time};
use crate::{
    calls::{Children, DeadEnd, FilingKind, ForeignClaim, Stuck},
    reasons::{MAX_DEPTH, MAX_FILINGS, ParentHold, WaitReason},
    reference::Reference,
    text::{Truncated, code},
    until::Until,
};

pub const CAN_START: &str = "Nothing stands in its way.";
pub const NOTHING_QUEUED: &str = "No issue is labelled or under way.";
pub(super) const PARK_EXAMPLES: &str = "`/rig park 2h`, `/rig park until 2030-01-31 09:00`, `/rig park until #12 is closed`, \
    `/rig park until #13 is merged` or `/rig park until ci is green`. Times are in UTC, and at most a year ahead.";

pub fn few(Truncated { first, more }: &Truncated<Reference>) -> String {
    let mut parts: Vec<_> = first.iter().map(ToString::to_string).collect();
    parts.extend((*more > 0).then(|| format!("{more} more")));
    super::joined(&parts)
}

/// Completes "waiting for …".
pub(super) fn until(until: &Until) -> String {
    match until {
        Until::Time(at) => time(*at),
        Until::Closed(it) => format!("{it} to be closed"),
        Until::Merged(it) => format!("{it} to be merged"),
        Until::Green(check) => format!("{} to be green on the base", code(check)),
    }
}

/// Returns the `WAKE:` line of a parked item's status comment. Its condition is in the syntax of `/rig park`.
pub(super) fn wake_line(on: &WaitReason) -> Option<String> {
    let condition = match on {
        WaitReason::Wake(Until::Time(at)) => format!("{at:.0}"),
        WaitReason::Wake(Until::Closed(it)) => format!("{it} closed"),
        WaitReason::Wake(Until::Merged(it)) => format!("{it} merged"),
        WaitReason::Wake(Until::Green(check)) => format!("{} green", code(check)),
        WaitReason::Blockers(open) | WaitReason::Prerequisite(open) => format!("{} closed", few(open)),
        _ => return None,
    };
    Some(format!("WAKE: {condition}"))
}

pub(super) fn parent(number: u64, restraint: ParentHold) -> String {
    match restraint {
        ParentHold::Held => format!("#{number}, which it is part of, to go on"),
        ParentHold::BudgetSpent => format!("more budget for #{number}, which it is part of"),
    }
}

pub(super) fn flaw(it: &Reference, flaw: &DeadEnd) -> String {
    match flaw {
        DeadEnd::NotPlanned => format!("it waits for {it}, which was closed as not planned"),
        DeadEnd::NotMerged => format!("it waits for {it}, which was closed without a merge"),
        DeadEnd::Unknown => {
            format!("it waits for {it}, which is unknown: it does not exist, or rig may not read it")
        }
        DeadEnd::Cycle(cycle) if cycle.first.len() == 1 => {
            format!("it is in a cycle: {} waits for itself", few(cycle))
        }
        DeadEnd::Cycle(cycle) => {
            format!("it waits for {it}, and there is a cycle: {} wait for each other", few(cycle))
        }
    }
}

pub(super) fn foreign(claim: &ForeignClaim) -> String {
    match claim {
        ForeignClaim::Assigned(names) => {
            format!("someone else has this issue: it is assigned to {}", list(names))
        }
        ForeignClaim::Pr { number, by, .. } => {
            format!("someone else has this issue: {} opened #{number} for it", code(by))
        }
    }
}

pub(super) fn stuck(child: &Reference, why: Stuck) -> String {
    match why {
        Stuck::Outsiders => format!("someone without write access wrote or added the sub-issue {child}"),
        Stuck::AdderUnknown => format!("GitHub does not show who added the sub-issue {child}"),
        Stuck::InAnotherRepo => format!("the sub-issue {child} is in another repo"),
        Stuck::Stopped => format!("the work on {child} ended, and it is still open"),
    }
}

pub(super) fn too_many_issues() -> String {
    format!("one item may file {MAX_FILINGS} issues, and they may go {MAX_DEPTH} deep")
}

pub(super) fn smoke_failed(names: &Truncated) -> String {
    format!("{} failed after the merge", list(names))
}

pub fn progress(children: &Children, budget_usd: f64) -> String {
    let (closed, Children { total, cost_usd, .. }) = (children.closed(), children);
    let of_the_budget = if budget_usd > 0.0 { format!(" of ${budget_usd:.2}") } else { String::new() };
    let stalled = if children.is_stalled { " The rest cannot go on without a person." } else { "" };
    format!("{closed} of {total} sub-issues done, for ${cost_usd:.2}{of_the_budget}.{stalled}")
}

/// The first line of an issue that the agent asked for.
pub fn filing_lead(kind: FilingKind, origin: u64) -> String {
    match kind {
        FilingKind::Prerequisite => format!("rig's agent needs this before it can finish #{origin}."),
        FilingKind::NeededFollowUp => format!("rig's agent left this for later. Blocked by #{origin}."),
        FilingKind::FollowUp => format!("rig's agent noticed this while it worked on #{origin}."),
    }
}

pub(super) fn filed(number: u64, kind: FilingKind, parent: Option<u64>, ready: &str) -> String {
    match (kind, parent) {
        (FilingKind::Prerequisite, _) => {
            format!("The agent needs #{number} first. This is parked until that is done.")
        }
        (_, Some(convoy)) => {
            format!("The agent filed the follow-up #{number}, which is now part of #{convoy}.")
        }
        (_, None) => format!("The agent filed the follow-up #{number}. Add {} to start it.", code(ready)),
    }
}

pub fn adoption_title(pr: u64) -> String {
    format!("Take #{pr} to its merge")
}

pub fn adoption_lead(pr: u64, by: &str) -> String {
    format!("{} asked rig to take #{pr} through review and CI to its merge. It says:", code(by))
}

pub fn adopted(issue: u64) -> String {
    format!("rig takes this pull request to its merge, as #{issue}. Its agent may push to the branch.")
}

pub fn not_adopted(why: &str) -> String {
    format!("The pull request was not adopted: {why}.")
}

pub fn at_work(worker: Option<&str>) -> String {
    format!("The agent is at work on {}.", code(worker.unwrap_or_default()))
}

pub fn no_such_issue(item: &str) -> String {
    format!("{item} is unknown: it is no issue of a repository that rig serves.")
}
