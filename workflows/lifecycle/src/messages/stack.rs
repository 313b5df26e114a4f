//! Stacks.

use crate::calls::{LowerLoss, StackCaveats};
use std::fmt::Display;

const LINE_START: &str = "> **Stack:** ";

/// Where a stacked item stands.
#[derive(Clone, Copy)]
pub struct StackPlace<'a> {
    /// The PRs that land first, the lowest first.
    pub below: &'a [u64],
    pub caveats: Option<StackCaveats>,
}

fn numbers(prs: &[impl Display]) -> String {
    super::joined(&prs.iter().map(|pr| format!("#{pr}")).collect::<Vec<_>>())
}

pub fn stacked_on(below: &[impl Display]) -> String {
    format!("Stacked on {}.", numbers(below))
}

/// The first line of the description of a PR that has these below it.
pub fn stack_line(below: &[u64]) -> String {
    match below {
        [] => format!("{LINE_START}this is the first PR of a stack. Others build on it, and land after it."),
        _ => format!(
            "{LINE_START}this is PR {} of a stack, and shows only its own change. It lands after {}.",
            below.len() + 1,
            numbers(below)
        ),
    }
}

/// Takes the line that [`stack_line`] made off the top of a description.
pub fn split_stack_line(description: &str) -> (Option<&str>, &str) {
    let (first, rest) = description.split_once('\n').unwrap_or((description, ""));
    if first.starts_with(LINE_START) {
        (Some(first.trim_end()), rest.trim_start())
    } else {
        (None, description)
    }
}

/// What is said before the words on how to approve.
pub(super) fn before_approving(StackPlace { below, caveats }: StackPlace) -> String {
    let mut text =
        format!("It is stacked on {}, and can be approved now. It lands after that work. ", numbers(below));
    if caveats.is_some_and(|it| it.ci_is_to_come) {
        text += "CI is still to come: some checks have not started on it, and it lands only once they have passed. ";
    }
    if caveats.is_some_and(|it| it.dismisses_approvals) {
        text += "The branch's rules will dismiss an approving review when it moves to the trunk, so rig may ask again then. ";
    }
    text
}

pub(super) fn lower_is_lost(pr: u64, why: LowerLoss) -> String {
    let what = match why {
        LowerLoss::Cancelled => "whose item was cancelled",
        LowerLoss::Closed => "which was closed without a merge",
        LowerLoss::Reverted => "which was reverted",
        LowerLoss::Rewritten => "which was rewritten, and a merge would bring its old commits into the trunk",
    };
    format!("it is stacked on #{pr}, {what}")
}

pub(super) fn action_on_loss(pr: u64, why: LowerLoss, may_abandon: bool, ready: &str) -> String {
    let cures = [
        (why == LowerLoss::Cancelled)
            .then(|| format!("Comment `/rig adopt` on #{pr} to have rig finish that.")),
        may_abandon.then(|| {
            format!(
                "Comment `/rig resume` to take the change of #{pr} out of this branch, and go on without."
            )
        }),
        Some(format!("To start afresh, remove {ready} and add it again.")),
    ];
    cures.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
