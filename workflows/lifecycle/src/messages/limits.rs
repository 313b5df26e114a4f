//! The fleet's limits, and the watchdog.

use crate::{
    calls::{FleetStatus, Permit, Post, Shortage},
    names::digest,
    settings::Labels,
    settings::model_choice::AgentName,
    text::{code, sentence},
};

/// Completes "waiting for …".
pub fn shortage(shortage: &Shortage) -> String {
    match shortage {
        Shortage::DailyCap { usd } => format!("midnight UTC, since the daily cap of ${usd:.2} is spent"),
        Shortage::UsageLimit { resets: Some(at) } => {
            format!("the model's usage limit to reset, at {}", at.strftime("%H:%M UTC on %Y-%m-%d"))
        }
        Shortage::UsageLimit { resets: None } => "the model's rate limit to lift".into(),
        Shortage::Paused => "the operator to resume the fleet".into(),
        Shortage::SignInFailed => "a working sign-in, since the model's key or token was refused".into(),
        Shortage::SpendLimit => "the spend limit of the model's account to be raised, or to reset".into(),
        Shortage::NoCredit => "credit on the model's account".into(),
    }
}

pub(super) fn shortage_action(shortage: &Shortage) -> &'static str {
    match shortage {
        Shortage::DailyCap { .. } => {
            "Work goes on by itself then, or sooner if the operator raises `caps.daily_usd`."
        }
        Shortage::UsageLimit { .. } => "All work on that credential waits, and goes on by itself.",
        Shortage::SignInFailed => {
            "Put a key or token that works in its file, or restart rig's workers with one. All work then goes on by itself."
        }
        Shortage::Paused => "Nothing is lost. `rig resume --all` goes on.",
        Shortage::SpendLimit => "Raise it in the provider's console, and all work goes on by itself.",
        Shortage::NoCredit => "Add credit, and all work goes on by itself.",
    }
}

pub(super) fn permit(permit: Permit) -> &'static str {
    match permit {
        Permit::OpenPr => "one of rig's other items in this repo to end, since `caps.open_prs` is reached",
        Permit::Update => "its turn to be brought up to date with the base",
        Permit::HoldMerges => "the repo's other merges to be held",
    }
}

pub fn outage_begun(it: &Shortage) -> String {
    format!("{} {}", sentence(&format!("waiting for {}", shortage(it))), shortage_action(it))
}

pub fn outage_post(it: &Shortage) -> Post {
    Post { cause: digest(&format!("{it:?}")), text: outage_begun(it), ..Post::default() }
}

pub fn fell_back(from: AgentName, to: AgentName) -> String {
    format!(
        "{} is out of action for over an hour, so {} goes on, in a new session and with all the work so far.",
        from.title(),
        to.title()
    )
}

pub fn fallback_post(from: AgentName, to: AgentName) -> Post {
    Post { cause: format!("fallback-{to}"), text: fell_back(from, to), ..Post::default() }
}

pub fn fleet_switched(is_paused: bool) -> &'static str {
    if is_paused {
        "The fleet is paused: no agent works, and nothing is merged. `rig resume --all` goes on."
    } else {
        "The fleet is at work again."
    }
}

pub fn fleet_report(status: &FleetStatus) -> String {
    let mut lines = vec![format!(
        "Spent today: ${:.2} billed, about ${:.2} on subscriptions.",
        status.billed_usd, status.estimated_usd
    )];
    lines.extend(status.is_paused.then(|| fleet_switched(true).to_owned()));
    lines.extend(status.outages.values().map(|outage| outage_begun(&outage.shortage)));
    lines.extend(
        status
            .queues
            .values()
            .map(|queue| format!("{:?} permits: {}.", queue.permit, queue.holders.join(", "))),
    );
    lines.join("\n\n")
}

/// What an item waits for while its steps fail.
pub const AWAITS_THE_OPERATOR: &str = "the operator, since rig cannot decide the next step";

/// What the watchdog found wrong with a labelled issue's workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkflowFault {
    Stopped,
    Stuck,
}

pub const WORKFLOW_RECOVERED: &str =
    "This issue's workflow was stuck for a while, and has recovered. Nothing needs doing.";

pub fn workflow_fault(workflow_fault: WorkflowFault, labels: &Labels) -> String {
    match workflow_fault {
        WorkflowFault::Stopped => format!(
            "This issue's workflow was stopped in Temporal, so nobody is working on it. \
             To start afresh, remove {} and add it again.",
            code(&labels.ready)
        ),
        WorkflowFault::Stuck => "This issue's workflow is stuck on an error in rig itself. Nothing is lost. \
             The operator can see the error with `rig status`, or in the Temporal UI."
            .into(),
    }
}
