//! The status comment, the `status` query's notes, and summaries in the Temporal UI.

use rig_proto::{Signal, Status};

use super::{OPERATOR, Subject, action, awaited};
use crate::{
    calls::{AgentInput, Decline, DevTurn, Withdrawal},
    contract::Failure,
    names::Sha,
    reasons::{Ending, WaitReason},
    settings::Labels,
    text::{MAX_REASON, clip, code},
};

pub const CLAIMED: &str = "**rig: queued.** Work starts in a moment.";

pub fn report(status: &Status, on: Option<&WaitReason>, ended: Option<&Ending>, subject: &Subject) -> String {
    let mut text = format!("**rig: {}.**", status.phase);
    if let Some(it) = ended {
        text += &format!(" {}", ending(it, subject));
    }
    if let Some(on) = on {
        text += &format!(" Waiting for {}.", awaited(on, subject));
        if on.needs_person()
            || matches!(on, WaitReason::Answer | WaitReason::Resume | WaitReason::Shortage(_))
        {
            text += &format!("\n\n{}", action(on, subject));
        }
        text.extend(super::wake_line(on).map(|line| format!("\n\n{line}")));
    }
    let facts = [
        subject.pr.map(|_| format!("Pull request {} at {}", subject.pr(), subject.head())),
        subject.stack.map(|it| super::stacked_on(it.below).replace('.', "")),
        (!status.worker.is_empty()).then(|| format!("Worker {}", code(&status.worker))),
        (status.cost_usd > 0.0).then(|| format!("Cost {}", cost(status))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    if !facts.is_empty() {
        text += &format!("\n\n{}", facts.join(" · "));
    }
    text
}

pub fn cost(status: &Status) -> String {
    format!("${:.2}{}", status.cost_usd, if status.cost_is_estimate { " (estimate)" } else { "" })
}

pub fn ending(ending: &Ending, subject: &Subject) -> String {
    let ready = code(&subject.labels.ready);
    let again = format!("To start afresh, remove {ready} and add it again.");
    match ending {
        Ending::Merged => format!("Merged {} at {}.", subject.pr(), subject.head()),
        Ending::NothingToDo => "There was nothing to change.".into(),
        Ending::Drained(1) => "Its sub-issue is closed.".into(),
        Ending::Drained(count) => format!("All of its {count} sub-issues are closed."),
        Ending::Reverted => {
            format!("The change was merged, and then reverted. {again}")
        }
        Ending::Withdrawn(Withdrawal::ParentEnded(parent)) => {
            format!("#{parent}, which this is part of, has ended. {again}")
        }
        Ending::Stranded(lower) => {
            format!(
                "{} was merged into the branch of #{lower}, which has not brought it to the trunk. {again}",
                subject.pr()
            )
        }
        Ending::PrClosed => format!("{} was closed without a merge. {again}", subject.pr()),
        Ending::Cancelled { by: Some(by) } if by != OPERATOR => format!("Cancelled by {}. {again}", code(by)),
        Ending::Cancelled { .. } => format!("Cancelled by the operator. {again}"),
        Ending::Withdrawn(Withdrawal::Unlabelled) => {
            format!("{ready} was removed. Add it again to start afresh.")
        }
        Ending::Withdrawn(Withdrawal::Relabelled) => {
            format!("{ready} was removed and added again, which starts afresh.")
        }
        Ending::Withdrawn(Withdrawal::Closed) => format!("The issue was closed. {again}"),
        Ending::Withdrawn(Withdrawal::Gone) => "The issue was deleted or transferred.".into(),
    }
}

/// This is the message for an issue that was labelled before rig first started, and that the operator left out.
pub fn skipped(labels: &Labels) -> String {
    format!("Left out at rig's first start. To start it, remove {} and add it again.", code(&labels.ready))
}

pub fn ended_as(status: &Status) -> String {
    status.notes.first().cloned().unwrap_or_else(|| format!("It has ended, as {}.", status.phase))
}

pub fn waiting_for(on: &WaitReason, subject: &Subject) -> String {
    format!("Waiting for {}.", awaited(on, subject))
}

pub fn declined(decline: &Decline, labels: &Labels) -> String {
    let ready = code(&labels.ready);
    match decline {
        Decline::NotLabelled => format!("Not started: this is not an open issue with the label {ready}."),
        Decline::NotAWriter(login) => format!(
            "Not started: {ready} was added by {}, who has no write access. A writer can remove it and add it again.",
            code(login)
        ),
        Decline::OtherRig => {
            format!("Not started: another rig has this issue. Remove {ready} and add it again to take over.")
        }
        Decline::Ended(_) => "Not started: this labelling has already ended.".into(),
    }
}

pub fn failure(failure: &Failure) -> String {
    match failure {
        Failure::Error(why) => why.clone(),
        Failure::Unclaimed => "no worker took the task".into(),
        Failure::TimedOut => "the worker went silent".into(),
        Failure::Restarted => "the worker was killed".into(),
        Failure::Cancelled => "it was cancelled".into(),
    }
}

pub fn trouble(why: &str) -> String {
    format!("Trying again after: {why}")
}

pub fn ignored_signal(name: Signal, why: &str) -> String {
    format!("Ignored {name}: {}", clip(why, MAX_REASON))
}

pub fn turn_summary(call: &DevTurn) -> String {
    let reason = |note: &AgentInput| match note {
        AgentInput::Stored(key) => match key.0.rsplit('/').next().and_then(|name| name.split('-').next()) {
            Some("issue") => "work on the issue",
            Some("checks") => "repair the failed checks",
            Some("plan") => "carry out the plan",
            Some("verify") => "repair what `verify` found",
            Some("handback") => "go on from a person's work",
            Some("review") => "answer the review",
            Some("smoke") => "mend what the merge broke",
            _ => "read a message",
        },
        AgentInput::PlanWanted(_) | AgentInput::UnfitPlan(_) => "draw up a plan",
        AgentInput::Conflict => "resolve the conflict",
        AgentInput::BranchMoved => "take in the branch's new commits",
        AgentInput::RewroteHistory => "add a commit in place of a rewrite",
        AgentInput::NothingCommitted | AgentInput::Uncommitted => "commit the work",
        AgentInput::Unpushed | AgentInput::NoOutcome => "say how it went",
        AgentInput::ClosesOtherIssue => "reword a commit",
        AgentInput::Unpushable(_) => "rewrite commits that cannot be pushed",
        AgentInput::HoldsSecret => "take a secret out of a commit",
        AgentInput::OverCap(_) => "stay within the sandbox's caps",
        AgentInput::CarryOn
        | AgentInput::Woke
        | AgentInput::HostAllowed
        | AgentInput::PrerequisiteEnded(_) => "carry on",
        AgentInput::UnreadablePark => "say what it waits for",
    };
    let mut reasons: Vec<_> = call.notes.iter().map(reason).collect();
    reasons.dedup();
    format!("Turn {}: {}", call.turn.number, reasons.join(", "))
}

pub fn review_started(head: &Sha, worker: &str) -> String {
    format!("Reviewing {} on {}.", code(head.short()), code(worker))
}

pub fn review_overdue(on: &WaitReason, labels: &Labels) -> String {
    let subject = Subject::bare(labels);
    format!("Still waiting for {}. {}", awaited(on, &subject), action(on, &subject))
}
