//! An item's notices, as comments, chat messages and lines for the operator.

use super::{
    OPERATOR, PARK_EXAMPLES, Subject, action, awaited, block, concern, defect, ending, filed, help, list,
    outage_begun, permit, smoke_failed, thread_is_here, too_many_issues, unheard, until, waiting_for,
    waits::{action_on_failing, failing},
    warning,
};
use crate::{
    calls::{Exhibit, Post, TurnWarning},
    gate::{GateWait, Requirement},
    hosts::MAX_ALLOWED_HOSTS,
    names::{ARCHITECT_NAME, Key},
    reasons::{Block, Notification, WaitReason},
    text::{code, sentence},
};

pub fn post(cause: &str, notice: &Notification, subject: &Subject) -> Post {
    let action = match notice {
        Notification::Question(_) => Some(action(&WaitReason::Answer, subject)),
        Notification::Needs(on) | Notification::Overdue(on) => Some(action(on, subject)),
        Notification::Warning(it) => warning(it).1,
        Notification::Failing(call, _) => Some(action_on_failing(*call).into()),
        Notification::Help { help, .. } => Some(help::action(help)),
        Notification::ApprovalOffer { offer: Some(offer), .. } => {
            Some(super::how_to_approve_all(&offer.code))
        }
        _ => None,
    };
    Post {
        cause: cause.to_owned(),
        text: headline(notice, subject),
        quote: quote(notice).cloned(),
        action,
        exhibit: exhibit(notice, subject),
        ..Post::default()
    }
}

fn exhibit(notice: &Notification, subject: &Subject) -> Option<Exhibit> {
    match notice {
        Notification::Needs(WaitReason::Gate(on)) if on.is_for_approval() => {
            subject.brief.clone().map(|it| Exhibit::Brief(it.into()))
        }
        Notification::Screenshots(key) => Some(Exhibit::Screenshots(subject.item?.clone(), key.clone())),
        Notification::ApprovalOffer { offer: Some(offer), .. } => {
            Some(Exhibit::SubIssues(offer.rows.clone()))
        }
        _ => None,
    }
}

/// One line for whoever watches the conductor.
pub fn news(notice: &Notification, subject: &Subject) -> String {
    let Post { text, action, .. } = post("", notice, subject);
    let text = text.strip_suffix(':').map_or(text.clone(), sentence);
    match (action, notice) {
        (_, Notification::Help { .. }) => text,
        (Some(action), _) => format!("{text} {action} {}", subject.url),
        (None, Notification::Opened) => format!("{text} {}", subject.url),
        (None, Notification::ThreadIsHere) => {
            format!("Its thread is {}", subject.thread.map_or("", |it| &it.url))
        }
        (None, _) => text,
    }
}

fn headline(notice: &Notification, subject: &Subject) -> String {
    let (head, pr) = (subject.head(), subject.pr());
    match notice {
        Notification::LandsUntested => "The base moved each time that CI tested this together with it. \
            It lands on the last green result, without the base's newest commits."
            .into(),
        Notification::ConvoyBegan { sub_issues, budget_usd } => {
            format!("Its sub-issues, {sub_issues} in all, may spend ${budget_usd:.2} together.")
        }
        Notification::Started { by } => {
            format!("Started: {} added {}.", code(by), code(&subject.labels.ready))
        }
        Notification::TurnStarted { worker, resumed: false, .. } => {
            format!("The agent is at work on {}.", code(worker))
        }
        Notification::TurnStarted { worker, resumed: true, .. } => {
            format!("The agent resumed its session on {}.", code(worker))
        }
        Notification::Stacked(lower) => format!("The work begins on #{lower}, which has not landed yet."),
        Notification::Unstacked => format!("{pr} has left its stack, and is aimed at the trunk."),
        Notification::HiddenText => {
            "This issue has text that its page does not show, such as an HTML comment or a link's target. \
            The agents are not given that. If it matters, tell them in a comment that begins with `/rig`."
                .into()
        }
        Notification::Question(_) => "The agent has a question:".into(),
        Notification::Reply(_) => "The agent answered, and pushed nothing:".into(),
        Notification::Warning(it) => warning(it).0,
        Notification::Opened => format!("Pull request {pr} is open at {head}."),
        Notification::Pushed(_) => format!("Pushed {head}:"),
        Notification::VerifyFailed(commit) => {
            format!("{} was not pushed, because the policy's `verify` failed on it.", code(commit.short()))
        }
        Notification::Planning => {
            format!("{} draws up a plan. No code is written until that is approved.", ARCHITECT_NAME)
        }
        Notification::TooLateToPlan { .. } => super::TOO_LATE_TO_PLAN.into(),
        Notification::Screenshots(_) => "The agent attached screenshots:".into(),
        Notification::PushedByOthers => format!("Someone else pushed {head}."),
        Notification::HandedBack { by } => format!("{} worked on it, and has handed it back.", code(by)),
        Notification::ApprovalOffer { offer: Some(_), .. } => {
            "Nothing is approved without a code. This is how things stand:".into()
        }
        Notification::ApprovalOffer { offer: None, .. } => {
            "No sub-issue of this issue waits for an approval.".into()
        }
        Notification::ApprovedAll(_) => "`/rig approve all` was answered:".into(),
        Notification::Progress(_) => "The agent reports progress:".into(),
        Notification::ThreadIsHere => thread_is_here(subject.chat, subject.thread),
        Notification::Unheard(why) => unheard(why),
        Notification::Chosen { choice, .. } => {
            let model = choice.model.as_ref().map_or("the team's model".into(), |it| code(&it.to_string()));
            let effort = choice.effort.map(|it| format!(", at {it} effort")).unwrap_or_default();
            let agent = choice.agent.unwrap_or_default().title();
            format!("From the next turn, {agent} works with {model}{effort}.")
        }
        Notification::FellBack { from, to } => super::limits::fell_back(*from, *to),
        Notification::Allowed { hosts, .. } => {
            format!("The agent may now download from {}, for this item.", list(hosts))
        }
        Notification::NotAllowed { .. } => {
            format!(
                "Not allowed: an item may have {MAX_ALLOWED_HOSTS} hosts, and none on the worker's own machine."
            )
        }
        Notification::Reviewed { passed: true, .. } => format!("The review of {head} passed."),
        Notification::Reviewed { passed: false, .. } => format!("The review of {head} asks for changes."),
        Notification::Repairing(it) => format!("Back to the agent: at {head}, {}.", defect(it)),
        Notification::Overridden { requirement, by } => vouched(*requirement, by, &head),
        Notification::Unclear { by, .. } => format!(
            "The command by {} was not taken, because it may not be about what rig now waits on. \
             Look at the latest, then give it again.",
            code(by)
        ),
        Notification::Help { help, .. } => help::headline(help),
        Notification::NotAdopted(why) => format!("The pull request was not adopted: {}.", code(why)),
        Notification::Remark(_) => "The agent says:".into(),
        Notification::InboxFull { .. } => {
            "The agent has too many unread messages to take another. Send yours again later.".into()
        }
        Notification::Answers(_) => "The agent answered in the review threads.".into(),
        Notification::Rerun { began: true } => format!("Running the failed checks of {head} again."),
        Notification::Rerun { began: false } => {
            format!(
                "rig cannot run the checks of {head} again: that takes GitHub Actions, and write access to it."
            )
        }
        Notification::Autofix(is_on) => {
            format!("Automatic repair is {} for this item.", if *is_on { "on" } else { "off" })
        }
        Notification::IgnoredFailures(names) => {
            format!("{} failed on {head}, and `ci_ignore` lets that pass.", list(names))
        }
        Notification::Uncommitted(files) => {
            format!("The agent changed {} and did not commit that, so {head} lacks it.", list(files))
        }
        Notification::Failing(call, why) => failing(*call, why),
        Notification::MergedUncleared => format!("Someone merged {head} before rig's gate had cleared it."),
        Notification::Queued(it) => format!("Waiting for {}.", permit(*it)),
        Notification::Short { shortage, .. } => outage_begun(shortage),
        Notification::Paused => "Paused. Comment `/rig resume` to go on.".into(),
        Notification::Resumed => "Resumed.".into(),
        Notification::Parked(it) => {
            format!("Parked, and waiting for {}. `/rig resume` wakes it sooner.", until(it))
        }
        Notification::NotParked { .. } => {
            format!("Not parked, since rig cannot tell until when. Try {PARK_EXAMPLES}")
        }
        Notification::Woke(it) => format!("Awake again, after waiting for {}.", until(it)),
        Notification::Filed { number, kind, parent } => filed(*number, *kind, *parent, &subject.labels.ready),
        Notification::FollowUpDropped => {
            format!("The agent asked for a follow-up, which rig did not file: {}.", too_many_issues())
        }
        Notification::NoAgent { .. } => {
            "No agent works on this issue itself. Write on one of its sub-issues.".into()
        }
        Notification::Landed => {
            format!("Merged {pr} at {head}. The issue stays open until the smoke checks pass.")
        }
        Notification::SmokeFailed(names) => format!(
            "{} of {pr}. The agent is to fix it or take it back, and rig's other merges in this repo wait.",
            smoke_failed(names)
        ),
        Notification::Needs(on) => needs(on, subject),
        Notification::Overdue(on) => format!("Still waiting for {}.", awaited(on, subject)),
        Notification::Ended(it) => ending(it, subject),
    }
}

fn needs(on: &WaitReason, subject: &Subject) -> String {
    let ready = format!("{} is ready for approval.", subject.head());
    match on {
        WaitReason::Gate(GateWait::Approval { lapsed: None }) => ready,
        WaitReason::Gate(GateWait::Approval { lapsed: Some(_) }) => {
            format!("{ready} The approval so far does not count: it may have been meant for another commit.")
        }
        WaitReason::WorkflowApproval { commit, .. } => {
            format!("{} changes workflow files, and has not been pushed:", code(commit.short()))
        }
        WaitReason::PlanApproval { version, .. } => {
            format!("Plan {} is ready for approval:", code(version.short()))
        }
        WaitReason::Concern(it) => format!("Blocked at {}: {}.", subject.head(), concern(it)),
        WaitReason::Block(it) => format!("Blocked: {}.", block(it)),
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

pub fn quote(notice: &Notification) -> Option<&Key> {
    match notice {
        Notification::Question(key)
        | Notification::Reply(key)
        | Notification::Pushed(key)
        | Notification::Progress(key)
        | Notification::Remark(key)
        | Notification::ApprovedAll(key)
        | Notification::Reviewed { summary: Some(key), .. }
        | Notification::Warning(TurnWarning::SetupFailed(key) | TurnWarning::LacksTools(key))
        | Notification::Needs(
            WaitReason::WorkflowApproval { diff: key, .. }
            | WaitReason::PlanApproval { text: key, .. }
            | WaitReason::Block(Block::AgentBlocked(key) | Block::AgentSeesNoChange(key)),
        ) => Some(key),
        _ => None,
    }
}
