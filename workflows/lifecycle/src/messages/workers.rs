//! Workers, and what happened around their turns.

use jiff::Timestamp;

use super::list;
use crate::{
    calls::TurnWarning,
    names::{Platform, REVIEW_QUEUE},
    settings::model_choice::AgentName,
    text::code,
};

pub fn worker_is_silent(name: &str, since: Timestamp) -> String {
    format!(
        "Worker {} has been silent since {}. Its work goes to another, if there is one.",
        code(name),
        time(since)
    )
}

pub fn worker_is_back(name: &str, now: Timestamp) -> String {
    format!("Worker {} is back, at {}.", code(name), time(now))
}

pub fn queue_is_unserved(queue: &str, now: Timestamp) -> String {
    format!("{} has work and no worker, at {}. {}", code(queue), time(now), start_a_worker(queue))
}

pub(super) fn start_a_worker(queue: &str) -> String {
    let (agent, queue) = AgentName::of_queue(queue);
    let command = match queue {
        REVIEW_QUEUE => "rig worker review",
        _ if queue == Platform::Macos.dev_queue() => "rig worker dev --platform macos",
        _ => "rig worker dev --platform linux",
    };
    format!("Start one with {}, on a machine that has {} and a key for it.", code(command), agent.title())
}

/// Completes "waiting for …".
pub(super) fn a_worker(queue: &str) -> String {
    match AgentName::of_queue(queue).0 {
        agent if agent.is_default() => format!("a worker on {}", code(queue)),
        agent => format!("a worker that has {}, on {}", agent.title(), code(queue)),
    }
}

/// What happened, and what a person can do about it.
pub(super) fn warning(warning: &TurnWarning) -> (String, Option<String>) {
    match warning {
        TurnWarning::StartedAfresh => (
            "The agent's session and its checkpoint were lost. It started afresh from what was pushed, with a summary."
                .into(),
            None,
        ),
        TurnWarning::SessionReplaced => ("The model rejected the agent's session. It goes on in a new one, with all its files and a summary.".into(), None),
TurnWarning::RefusedHosts(hosts) => (
            format!("The agent's shell may not reach {}, and tried to.", list(hosts)),
            Some(format!(
                "To let it download from there for this item, comment {}. For every item, add {} under `[sandbox]` in \
                 the workers' `rig.toml`.",
                code(&format!("/rig allow {}", hosts.first.join(" "))),
                code(&format!("hosts = {:?}", hosts.first))
            )),
        ),
        TurnWarning::SetupFailed(_) => (
            "Fetching the dependencies failed, so the agent may not be able to build:".into(),
            Some("The policy's `setup` is the command for that.".into()),
        ),
        TurnWarning::LacksTools(_) => (
            "The worker lacks what this repo asks for, so the agent may not be able to build:".into(),
            Some("Install it on the worker's `PATH`. `rig doctor --build` checks that.".into()),
        ),
    }
}

/// Appends the time, so that the same news on two occasions does not look like a duplicate.
pub fn at_time(text: &str, now: Timestamp) -> String {
    format!("{text} ({})", time(now))
}

pub(super) fn time(time: Timestamp) -> String {
    time.strftime("%H:%M:%S UTC on %Y-%m-%d").to_string()
}
