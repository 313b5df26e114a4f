//! An item's notices, as comments, chat messages and lines for the operator.

use super::{
    OPERATOR, PARK_EXAMPLES, Subject, action, aside, awaited, block, code, concern, defect, ending, filed,
    list, outage_begun, permit, sentence, smoke_failed, thread_is_here, too_many_issues, unheard, until,
    waiting_for,
};
use crate::{
    calls::{Aside, Post},
    gate::{Awaiting, Requirement},
    hosts::MAX_ALLOWED_HOSTS,
    issue::{Block, Notice},
    names::Key,
    parts::wait::Awaited,
};

pub fn post(cause: &str, notice: &Notice, subject: &Subject) -> Post {
    let action = match notice {
        Notice::Question(_) => Some(action(&Awaited::Answer, subject)),
        Notice::Needs(on) | Notice::Overdue(on) => Some(action(on, subject)),
        Notice::Aside(it) => aside(it).1,
        _ => None,
    };
    Post {
        cause: cause.to_owned(),
        text: headline(notice, subject),
        quote: quote(notice).cloned(),
        action,
        ..Post::default()
    }
}

/// One line for whoever watches the conductor.
pub fn news(notice: &Notice, subject: &Subject) -> String {
    let Post { text, action, .. } = post("", notice, subject);
    let text = text.strip_suffix(':').map_or(text.clone(), sentence);
    match (action, notice) {
        (Some(action), _) => format!("{text} {action} {}", subject.url),
        (None, Notice::Opened) => format!("{text} {}", subject.url),
        (None, Notice::ThreadIsHere) => format!("Its thread is {}", subject.thread.map_or("", |it| &it.url)),
        (None, _) => text,
    }
}

fn headline(notice: &Notice, subject: &Subject) -> String {
    let (head, pr) = (subject.head(), subject.pr());
    match notice {
        Notice::Started { by } => format!("Started: {} added {}.", code(by), code(&subject.labels.ready)),
        Notice::TurnStarted { worker, resumed: false, .. } => {
            format!("The agent is at work on {}.", code(worker))
        }
        Notice::TurnStarted { worker, resumed: true, .. } => {
            format!("The agent resumed its session on {}.", code(worker))
        }
        Notice::HiddenText => {
            "This issue has text that its page does not show, such as an HTML comment or a link's target. \
            The agents are not given that. If it matters, tell them in a comment that begins with `/rig`."
                .into()
        }
        Notice::Question(_) => "The agent has a question:".into(),
        Notice::Reply(_) => "The agent answered, and pushed nothing:".into(),
        Notice::Aside(it) => aside(it).0,
        Notice::Opened => format!("Pull request {pr} is open at {head}."),
        Notice::Pushed(_) => format!("Pushed {head}:"),
        Notice::Progress(_) => "The agent reports progress:".into(),
        Notice::ThreadIsHere => thread_is_here(subject.chat, subject.thread),
        Notice::Unheard(why) => unheard(why),
        Notice::Chosen { choice, .. } => {
            let model = choice.model.as_ref().map_or("the team's model".into(), |it| code(&it.to_string()));
            let effort = choice.effort.map(|it| format!(", with {it} effort")).unwrap_or_default();
            format!("From its next turn, the agent uses {model}{effort}.")
        }
        Notice::Allowed { hosts, .. } => {
            format!("The agent may now download from {}, for this item.", list(hosts))
        }
        Notice::NotAllowed { .. } => {
            format!(
                "Not allowed: an item may have {MAX_ALLOWED_HOSTS} hosts, and none on the worker's own machine."
            )
        }
        Notice::Reviewed { passed: true, .. } => format!("The review of {head} passed."),
        Notice::Reviewed { passed: false, .. } => format!("The review of {head} asks for changes."),
        Notice::Repairing(it) => format!("Back to the agent: at {head}, {}.", defect(it)),
        Notice::Vouched { requirement, by } => vouched(*requirement, by, &head),
        Notice::Unclear { by, .. } => format!(
            "The command by {} was not taken, because it may not be about the commit that rig now waits on. \
             Look at the latest, then give it again.",
            code(by)
        ),
        Notice::NotAdopted(why) => format!("The pull request was not adopted: {}.", code(why)),
        Notice::Remark(_) => "The agent says:".into(),
        Notice::InboxFull { .. } => {
            "The agent has too many unread messages to take another. Send yours again later.".into()
        }
        Notice::Answers(_) => "The agent answered in the review threads.".into(),
        Notice::Rerun { began: true } => format!("Running the failed checks of {head} again."),
        Notice::Rerun { began: false } => {
            format!(
                "rig cannot run the checks of {head} again: that takes GitHub Actions, and write access to it."
            )
        }
        Notice::Autofix(is_on) => {
            format!("Automatic repair is {} for this item.", if *is_on { "on" } else { "off" })
        }
        Notice::IgnoredFailures(names) => {
            format!("{} failed on {head}, and `ci_ignore` lets that pass.", list(names))
        }
        Notice::MergedUncleared => format!("Someone merged {head} before rig's gate had cleared it."),
        Notice::Queued(it) => format!("Waiting for {}.", permit(*it)),
        Notice::Short { shortage, .. } => outage_begun(shortage),
        Notice::Paused => "Paused. Comment `/rig resume` to go on.".into(),
        Notice::Resumed => "Resumed.".into(),
        Notice::Parked(it) => {
            format!("Parked, and waiting for {}. `/rig resume` wakes it sooner.", until(it))
        }
        Notice::NotParked { .. } => {
            format!("Not parked, since rig cannot tell until when. Try {PARK_EXAMPLES}")
        }
        Notice::Woke(it) => format!("Awake again, after waiting for {}.", until(it)),
        Notice::Filed { number, kind, parent } => filed(*number, *kind, *parent, &subject.labels.ready),
        Notice::FollowUpDropped => {
            format!("The agent asked for a follow-up, which rig did not file: {}.", too_many_issues())
        }
        Notice::NoAgent { .. } => {
            "No agent works on this issue itself. Write on one of its sub-issues.".into()
        }
        Notice::Landed => format!("Merged {pr} at {head}. The issue stays open until the smoke checks pass."),
        Notice::SmokeFailed(names) => format!(
            "{} of {pr}. The agent is to fix it or take it back, and rig's other merges in this repo wait.",
            smoke_failed(names)
        ),
        Notice::Needs(on) => needs(on, subject),
        Notice::Overdue(on) => format!("Still waiting for {}.", awaited(on, subject)),
        Notice::Ended(it) => ending(it, subject),
    }
}

fn needs(on: &Awaited, subject: &Subject) -> String {
    let ready = format!("{} is ready for approval.", subject.head());
    match on {
        Awaited::Gate(Awaiting::Approval { lapsed: None }) => ready,
        Awaited::Gate(Awaiting::Approval { lapsed: Some(_) }) => {
            format!("{ready} The approval so far does not count: it may have been meant for another commit.")
        }
        Awaited::WorkflowApproval { commit, .. } => {
            format!("{} changes workflow files, and has not been pushed:", code(commit.short()))
        }
        Awaited::Concern(it) => format!("Blocked at {}: {}.", subject.head(), concern(it)),
        Awaited::Block(it) => format!("Blocked: {}.", block(it)),
        other => waiting_for(other, subject),
    }
}

fn vouched(requirement: Requirement, by: &str, head: &str) -> String {
    let by = if by == OPERATOR { "The operator".to_owned() } else { code(by) };
    match requirement {
        Requirement::Ci => format!(
            "{by} waived the checks that are missing or pending on {head}. A failed one still counts."
        ),
        Requirement::Review => format!("{by} passed {head} in place of rig's reviewer."),
        Requirement::Approval => format!("{by} approved {head}."),
    }
}

fn quote(notice: &Notice) -> Option<&Key> {
    match notice {
        Notice::Question(key)
        | Notice::Reply(key)
        | Notice::Pushed(key)
        | Notice::Progress(key)
        | Notice::Remark(key)
        | Notice::Reviewed { summary: Some(key), .. }
        | Notice::Aside(Aside::SetupFailed(key) | Aside::LacksTools(key))
        | Notice::Needs(
            Awaited::WorkflowApproval { diff: key, .. }
            | Awaited::Block(Block::AgentBlocked(key) | Block::AgentSeesNoChange(key)),
        ) => Some(key),
        _ => None,
    }
}
