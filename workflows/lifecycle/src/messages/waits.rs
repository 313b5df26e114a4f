//! What is awaited, and what a person can do about it.

use super::{NO_OUTCOME, Subject, list, permit, relations, shortage, shortage_action, start_a_worker};
use crate::{
    calls::{Cap, ForeignClaim, Shortage, Stuck},
    gate::{Busy, Concern, Defect, GateWait},
    reasons::{Block, ShortCall, Skip, Switch, WaitReason},
    settings::policy::POLICY_PATH,
    text::{Truncated, code},
};

/// Completes "waiting for …".
pub fn awaited(on: &WaitReason, subject: &Subject) -> String {
    match on {
        WaitReason::Call(ShortCall::Read) => "GitHub, to read the latest".into(),
        WaitReason::Call(ShortCall::Push) => "the push".into(),
        WaitReason::Call(ShortCall::Propose) => "the pull request to be written".into(),
        WaitReason::Call(ShortCall::Publish) => "the review to be published".into(),
        WaitReason::Call(ShortCall::Rerun) => "the checks to be run again".into(),
        WaitReason::Call(ShortCall::Update) => "the base to be merged into the branch".into(),
        WaitReason::Call(ShortCall::Merge) => format!("the merge of {}", subject.head()),
        WaitReason::Call(ShortCall::File) => "an issue to be filed".into(),
        WaitReason::Call(ShortCall::StartChildren) => "its sub-issues to be started".into(),
        WaitReason::Call(ShortCall::Tell) => "people to be told".into(),
        WaitReason::Call(
            call @ (ShortCall::Comment | ShortCall::SetStatus | ShortCall::EditIssue | ShortCall::Signal),
        ) => format!("rig to {}", doing(*call)),
        WaitReason::Wake(it) => relations::until(it),
        WaitReason::Blockers(open) => format!("{}, which it is blocked by", relations::few(open)),
        WaitReason::SubIssues(open) => format!("its sub-issues: {}", relations::few(open)),
        WaitReason::Prerequisite(open) => format!("its prerequisite, {}", relations::few(open)),
        WaitReason::Parent(number, restraint) => relations::parent(*number, *restraint),
        WaitReason::Lower(pr) => format!("#{pr}, on which it is stacked"),
        WaitReason::Smoke(names) => format!("{} to pass after the merge", list(names)),
        WaitReason::SmokeFailedBefore(names) => {
            format!("{} to pass again, which was failing before this merge too", list(names))
        }
        WaitReason::Worker { queue } => super::workers::a_worker(queue),
        WaitReason::Turn { .. } => "the agent to finish its turn".into(),
        WaitReason::Answer => "an answer to the agent's question".into(),
        WaitReason::WorkflowApproval { commit, .. } => {
            format!("approval to push {}, which changes workflow files", code(commit.short()))
        }
        WaitReason::PlanApproval { version, .. } => format!("approval of plan {}", code(version.short())),
        WaitReason::Gate(it) => awaiting(it, &subject.head()),
        WaitReason::ExternalMerge => format!("the repo's own automation to merge {}", subject.head()),
        WaitReason::MergeQueue => format!("the merge queue to merge {}", subject.head()),
        WaitReason::Permit(it) => permit(*it).into(),
        WaitReason::Shortage(it) => shortage(it),
        WaitReason::Block(Block::NotRepaired(it, Skip::BaseIsRed)) => {
            format!("the base to be mended: {} there too", defect(it))
        }
        WaitReason::NextPush => "the next push".into(),
        WaitReason::Resume => "someone to resume it".into(),
        WaitReason::Concern(it) => format!("a person: {}", concern(it)),
        WaitReason::Block(it) => format!("a person: {}", block(it)),
    }
}

/// Completes "rig cannot …".
fn doing(call: ShortCall) -> &'static str {
    match call {
        ShortCall::Read => "read all that it needs from GitHub",
        ShortCall::Push => "push",
        ShortCall::Propose => "write the pull request",
        ShortCall::Publish => "publish its review",
        ShortCall::Rerun => "run the checks again",
        ShortCall::Update => "merge the base into the branch",
        ShortCall::Merge => "merge",
        ShortCall::File => "file an issue",
        ShortCall::StartChildren => "start the sub-issues",
        ShortCall::Tell | ShortCall::Comment => "post one of its comments",
        ShortCall::SetStatus => "set its commit status",
        ShortCall::EditIssue => "close or reopen the issue",
        ShortCall::Signal => "reach its other workflows",
    }
}

pub(super) fn failing(call: ShortCall, why: &str) -> String {
    format!("rig cannot {}: {}.", doing(call), code(why))
}

pub(super) fn action_on_failing(call: ShortCall) -> &'static str {
    match call {
        ShortCall::Read => {
            "Commands still work. rig goes on by itself once the cause is mended, which `rig doctor` may \
             help with."
        }
        ShortCall::Comment => {
            "Its other comments go out, and it tries this one for two hours. If rig's account has a pending \
             review here, submit or discard it."
        }
        _ => {
            "Nothing is lost. rig tries for two hours, and goes on by itself if the cause is mended by then."
        }
    }
}

pub(super) fn awaiting(awaiting: &GateWait, head: &str) -> String {
    match awaiting {
        GateWait::Item(Busy::FleetPaused) => shortage(&Shortage::Paused),
        GateWait::Item(Busy::Held) => "the item to be resumed".into(),
        GateWait::Item(Busy::UnreadMessage | Busy::Working) => "the agent".into(),
        GateWait::LastPush => "the pull request to show rig's last push".into(),
        GateWait::ChecksToAppear(names) if names.is_empty() => format!("CI to run on {head}"),
        GateWait::ChecksToAppear(names) => format!("{} to start on {head}", list(names)),
        GateWait::ChecksToFinish(names) => format!("{} to finish on {head}", list(names)),
        GateWait::ChecksToSettle => format!("any further checks on {head}"),
        GateWait::Rerun(names) => format!("{} to run again on {head}", list(names)),
        GateWait::RequiredReviews(1) => {
            format!("an approving review of {head}, which the branch's rules require")
        }
        GateWait::RequiredReviews(count) => {
            format!("{count} approving reviews of {head}, which the branch's rules require")
        }
        GateWait::Resolution => "the review threads to be resolved".into(),
        GateWait::Train => "its turn to merge, once CI has passed it together with the base".into(),
        GateWait::Lower(pr) => format!("#{pr} to land, on which it is stacked"),
        GateWait::SmokeOf(item) => format!("the smoke check that #{item} broke to pass again"),
        GateWait::GitHubsConsent => {
            "GitHub to allow the merge: it shows a rule or a check that rig cannot read".into()
        }
        GateWait::Review => format!("the review of {head}"),
        GateWait::Objector(names) => format!("{} to review again, having requested changes", list(names)),
        GateWait::ReadyForReview => "the draft to be marked ready for review".into(),
        GateWait::LabelRemoval(names) => format!("the label {} to be removed", list(names)),
        GateWait::Approval { .. } => format!("a maintainer's approval of {head}"),
        GateWait::Mergeability => "GitHub to say whether the branch merges cleanly".into(),
    }
}

pub(super) fn defect(defect: &Defect) -> String {
    match defect {
        Defect::Conflict => "the branch conflicts with its base".into(),
        Defect::Behind => "the branch is behind its base".into(),
        Defect::Findings => "the review asks for changes".into(),
        Defect::FailedChecks(names) => format!("{} failed", list(names)),
    }
}

pub(super) fn concern(concern: &Concern) -> String {
    match concern {
        Concern::Retargeted { from, to } => {
            format!("the pull request now targets {}, not {}", code(to), code(from))
        }
        Concern::HistoryRewritten => "the branch was rewritten and no longer has rig's last push".into(),
        Concern::InAStack => "the pull request is in one of GitHub's stacks, where its merge would also \
                              merge those below it"
            .into(),
        Concern::ReviewIncomplete => "there is no complete review of this commit".into(),
        Concern::NoMergeMethod => "the repo does not allow the policy's `merge_method`".into(),
        Concern::CheckNeedsPerson { check, link } => {
            let link = link.as_ref().filter(|it| it.starts_with("https://") && !it.contains([' ', '<', '>']));
            format!(
                "{} needs someone to act{}",
                list(check),
                link.map(|it| format!(" at <{it}>")).unwrap_or_default()
            )
        }
        Concern::CheckAbandoned(names) => format!("{} was cancelled", list(names)),
        Concern::UnknownConclusion { check, value } => {
            format!("{} ended as {}, which rig does not know", list(check), code(value))
        }
    }
}

pub(super) fn block(block: &Block) -> String {
    match block {
        Block::AgentBlocked(_) => "the agent cannot go on".into(),
        Block::AgentSeesNoChange(_) => "the agent sees nothing to change".into(),
        Block::NothingCommitted => "the agent twice said that it was ready, and committed nothing".into(),
        Block::TurnFailed(why) => format!("the agent's turn keeps failing: {}", code(why)),
        Block::Capped(cap) => cap_reached(*cap).into(),
        Block::PushRefused(why) => format!("the push was refused: {}", code(why)),
        Block::PrRefused(why) => format!("GitHub refused the pull request: {}", code(why)),
        Block::Tampered { by } => format!("{}, who has no write access, edited the issue", code(by)),
        Block::TamperedBeforeStart => {
            "someone without write access edited the issue after it was labelled".into()
        }
        Block::NoBase(base) => {
            format!("the branch {} does not exist, or the repository has no commits yet", code(base))
        }
        Block::CallFailed(call, why) => {
            format!("rig cannot {}, and has stopped trying: {}", doing(*call), code(why))
        }
        Block::NeedsRewrite => {
            "the agent wants to rewrite commits that are pushed, and rig never forces a push".into()
        }
        Block::NotServed => "rig no longer serves this repository".into(),
        Block::BrokenPolicy(why) => format!("{} is broken: {}", code(POLICY_PATH), code(why)),
        Block::BudgetSpent { usd } => format!("the budget of ${usd:.2} is spent"),
        Block::NoOutcome => format!("{NO_OUTCOME}, twice"),
        Block::RoundsSpent(count) => format!("the agent has had its {count} rounds"),
        Block::NoDraft(why) => format!("rig cannot hold the pull request as a draft: {}", code(why)),
        Block::NotRepaired(it, why) => format!("{}, and {}", defect(it), skip(*why)),
        Block::Ejected => "the pull request was taken out of the merge queue".into(),
        Block::Foreign(claim) => relations::foreign(claim),
        Block::Blocker(it, flaw) | Block::NeverWakes(it, flaw) => relations::flaw(it, flaw),
        Block::LowerIsLost { pr, why, .. } => super::stack::lower_is_lost(*pr, *why),
        Block::ChildIsStuck(child, why) => relations::stuck(child, *why),
        Block::TooManyIssues => {
            format!("the agent needs another issue done first, but {}", relations::too_many_issues())
        }
        Block::IssueRefused(why) => {
            format!("GitHub refused the issue that the agent asked for: {}", code(why))
        }
        Block::SmokeFailed(names, why) => format!("{}, and {}", relations::smoke_failed(names), skip(*why)),
        Block::MergeRefused(why) => format!("GitHub refuses the merge: {}", code(why)),
    }
}

fn skip(skip: Skip) -> String {
    match skip {
        Skip::TurnIsRunning => "the agent is still at work".into(),
        Skip::BaseIsRed => "so it did on the base".into(),
        Skip::SwitchedOff(Switch::Person) => "whoever started this has `autofix` off".into(),
        Skip::SwitchedOff(Switch::Repo) => "the repo has `ci_repair` off".into(),
        Skip::SwitchedOff(Switch::Pr) => "`/rig autofix` is off".into(),
        Skip::NeedsSignOff => "only a rewrite of the commits can sign them off".into(),
        Skip::PersonsCommit => "the head is a person's commit".into(),
        Skip::Tried => "the agent made no change".into(),
        Skip::Spent(count) => format!("the agent has had its {count} tries"),
    }
}

pub fn cap_reached(cap: Cap) -> &'static str {
    match cap {
        Cap::Minutes => "the turn reached its time limit",
        Cap::ModelCalls => "the turn reached its limit of model calls",
        Cap::Dollars => "the budget is spent",
        Cap::Memory => "the turn used more memory than `sandbox.memory` allows",
        Cap::Processes => "the turn started more processes than `sandbox.processes` allows",
        Cap::Commits => "the agent's commits are too large to be saved",
        Cap::Disk => "the workspace outgrew `sandbox.disk`, or the worker's disk is nearly full",
    }
}

pub(super) const GUIDE: &str = "comment `/rig` followed by what the agent should do";

/// What to type, or do, to end a wait.
pub(super) fn action(on: &WaitReason, subject: &Subject) -> String {
    let ready = code(&subject.labels.ready);
    match on {
        WaitReason::Call(_) => "rig keeps trying. `rig status` shows the error, if there is one.".into(),
        WaitReason::Worker { queue } => start_a_worker(queue),
        WaitReason::Turn { .. } => {
            "Comment `/rig pause` to stop it, or `/rig cancel` to end the item.".into()
        }
        WaitReason::Answer => "Answer in a comment, and the agent goes on.".into(),
        WaitReason::WorkflowApproval { commit, .. } => format!(
            "Workflows run with the repo's secrets once pushed. Comment `/rig approve {}` to push, or \
             {GUIDE}.",
            commit.short()
        ),
        WaitReason::PlanApproval { version, convoy_budget_usd, .. } => {
            super::how_to_approve_a_plan(version, *convoy_budget_usd)
        }
        WaitReason::Gate(it) if it.is_for_approval() => {
            [caveats(subject), vec![gate_action(it, subject)]].concat().join(" ")
        }
        WaitReason::Gate(it) => gate_action(it, subject),
        WaitReason::ExternalMerge => {
            "The gate is clear. Merge it, or check the automation that should.".into()
        }
        WaitReason::MergeQueue => "See what the queue waits for. Comment `/rig pause` to take it out.".into(),
        WaitReason::Permit(_) => {
            "rig goes on by itself. `rig status` shows what the other items wait for.".into()
        }
        WaitReason::Shortage(it) => shortage_action(it).into(),
        WaitReason::NextPush => "Comment `/rig review` for another review.".into(),
        WaitReason::Wake(_) => "Comment `/rig resume` to go on now.".into(),
        WaitReason::Blockers(_) | WaitReason::SubIssues(_) | WaitReason::Prerequisite(_) => {
            format!("rig goes on by itself after that. See that each has {ready}, or that someone is on it.")
        }
        WaitReason::Lower(pr) => gate_action(&GateWait::Lower(*pr), subject),
        WaitReason::Block(Block::LowerIsLost { pr, why, may_abandon }) => {
            super::stack::action_on_loss(*pr, *why, *may_abandon, &ready)
        }
        WaitReason::Parent(number, _) => format!("Comment `/rig resume` on #{number}."),
        WaitReason::Smoke(_) | WaitReason::SmokeFailedBefore(_) => {
            "rig closes the issue once that passes on a commit that has the change. Comment `/rig override \
             ci` to close it without."
                .into()
        }
        WaitReason::Block(Block::Foreign(ForeignClaim::Pr { number, is_from_a_fork: false, .. })) => {
            format!(
                "Comment `/rig adopt` on #{number} to have rig finish that, or `/rig resume` here to have \
                 it begin anew."
            )
        }
        WaitReason::Block(Block::Foreign(_)) => {
            "Comment `/rig resume` to have rig work on it all the same.".into()
        }
        WaitReason::Block(Block::Blocker(it, _)) => {
            format!("Correct what it is blocked by, or comment `/rig resume` to go on without {it}.")
        }
        WaitReason::Block(Block::NeverWakes(..) | Block::IssueRefused(_)) => {
            "Comment `/rig resume` to go on without.".into()
        }
        WaitReason::Block(Block::ChildIsStuck(child, Stuck::Stopped)) => {
            format!("Close {child}, or remove {ready} from it and add it again.")
        }
        WaitReason::Block(Block::ChildIsStuck(child, _)) => {
            format!("Read {child}, and add {ready} to it yourself, or close it.")
        }
        WaitReason::Block(Block::TooManyIssues) => {
            format!("File it yourself and comment `/rig park until #N`, or {GUIDE}.")
        }
        WaitReason::Block(Block::SmokeFailed(..)) => "rig's other merges here wait until it passes. Mend \
                                                      it, comment `/rig resume` to let the agent try, or \
                                                      `/rig cancel` to let them go on."
            .into(),
        WaitReason::Resume => "Comment `/rig resume` to go on, or `/rig cancel` to end the item.".into(),
        WaitReason::Concern(Concern::Retargeted { from, .. }) => {
            format!("Target {} again, or comment `/rig cancel` and merge it yourself.", code(from))
        }
        WaitReason::Concern(Concern::HistoryRewritten) => {
            "Comment `/rig resume` to go on with the branch as it is.".into()
        }
        WaitReason::Concern(Concern::ReviewIncomplete) => "Comment `/rig review` to try again, or read it \
                                                           yourself and comment `/rig override review`."
            .into(),
        WaitReason::Concern(Concern::InAStack) => {
            "Take it out of the stack, or comment `/rig cancel` and merge the stack yourself.".into()
        }
        WaitReason::Concern(Concern::NoMergeMethod) => {
            format!("Change the repo's settings, or {}.", code(POLICY_PATH))
        }
        WaitReason::Concern(_) => {
            "Run the check again, or list it under `ci_ignore` if it need not pass.".into()
        }
        WaitReason::Block(Block::Tampered { .. }) => {
            format!(
                "Comment `/rig resume` to go on with the text as it was labelled, or remove {ready} and add \
                 it again."
            )
        }
        WaitReason::Block(Block::TamperedBeforeStart) => {
            format!("Read it, then remove {ready} and add it again.")
        }
        WaitReason::Block(Block::NotServed) => {
            "Put it back in `repos` and comment `/rig resume`, or end the item with `rig cancel`.".into()
        }
        WaitReason::Block(Block::NoBase(_)) => "Push a first commit to that branch, and rig goes on.".into(),
        WaitReason::Block(Block::NeedsRewrite) => {
            "Rewrite the branch yourself if that is needed, then comment `/rig resume`.".into()
        }
        WaitReason::Block(Block::NotRepaired(_, Skip::NeedsSignOff)) => format!(
            "Set `sign_off = true` in {}. For this pull request, run `git rebase --signoff` and force-push, \
             then comment `/rig resume`.",
            code(POLICY_PATH)
        ),
        WaitReason::Block(Block::Capped(Cap::Commits)) => {
            "The work is still on its worker. Tell the agent what to leave out.".into()
        }
        WaitReason::Block(Block::BrokenPolicy(_)) => "Mend it on the default branch, and rig goes on.".into(),
        WaitReason::Block(Block::Capped(cap)) if cap.is_the_sandboxs() => {
            "The work so far is kept. Tell the agent how to do with less, or raise the cap in the workers' \
             `rig.toml` and comment `/rig resume`."
                .into()
        }
        WaitReason::Block(Block::BudgetSpent { .. } | Block::Capped(_)) => {
            "The work so far is kept. Comment `/rig resume` to grant as much again, or `/rig cancel`.".into()
        }
        WaitReason::Block(
            Block::PushRefused(_)
            | Block::PrRefused(_)
            | Block::MergeRefused(_)
            | Block::TurnFailed(_)
            | Block::CallFailed(..),
        ) => "Mend the cause, then comment `/rig resume`.".into(),
        WaitReason::Block(Block::NoDraft(_)) => {
            "Make `rig/gate` a required check, or set `merge = \"rig\"`. Then comment `/rig resume`.".into()
        }
        WaitReason::Block(Block::Ejected | Block::RoundsSpent(_)) => {
            format!("Comment `/rig resume` to go on, or {GUIDE}.")
        }
        WaitReason::Block(Block::NotRepaired(_, Skip::BaseIsRed)) => "rig goes on by itself once the base \
                                                                      is green. Comment `/rig resume` to \
                                                                      have the agent repair it here."
            .into(),
        WaitReason::Block(Block::NotRepaired(_, Skip::SwitchedOff(Switch::Pr))) => {
            format!("Push a fix, comment `/rig autofix on`, or {GUIDE}.")
        }
        WaitReason::Block(Block::NotRepaired(_, Skip::SwitchedOff(_))) => format!("Push a fix, or {GUIDE}."),
        WaitReason::Block(Block::NotRepaired(Defect::Findings, _)) => {
            format!(
                "Comment `/rig override review` to side with the agent, `/rig resume` for another round, or \
                 {GUIDE}."
            )
        }
        WaitReason::Block(Block::NotRepaired(..)) => {
            format!("Push a fix, comment `/rig resume` to let the agent try, or {GUIDE}.")
        }
        WaitReason::Block(
            Block::AgentBlocked(_) | Block::AgentSeesNoChange(_) | Block::NothingCommitted | Block::NoOutcome,
        ) => "Answer in a comment and the agent goes on, or comment `/rig cancel`.".into(),
    }
}

/// What a person should know before they approve.
pub fn caveats(subject: &Subject) -> Vec<String> {
    let stack = subject.stack.map(|it| super::stack::before_approving(it).trim_end().to_owned());
    subject.red_base.map(red_base).into_iter().chain(stack).collect()
}

fn gate_action(awaiting: &GateWait, subject: &Subject) -> String {
    match awaiting {
        GateWait::Approval { .. } => {
            let sha = subject.head.map(|head| format!(" {}", head.short())).unwrap_or_default();
            let review = if subject.starter_is_the_author { "" } else { "approve the pull request or " };
            format!("To merge it, {review}comment `/rig approve{sha}`.")
        }
        GateWait::ChecksToAppear(_) => format!(
            "Comment `/rig override ci` to go on without, unless a branch rule requires the check. If the repo \
             has no CI, set `ci = \"none\"` in {}.",
            code(POLICY_PATH)
        ),
        GateWait::ChecksToFinish(_) | GateWait::ChecksToSettle => {
            "Comment `/rig override ci` to go on without, unless a branch rule requires the check.".into()
        }
        GateWait::Review => "See that `rig worker review` runs. Comment `/rig review` to ask again, or \
                             `/rig override review`."
            .into(),
        GateWait::Rerun(_) => "Run it again, or comment `/rig resume` to stop waiting for that.".into(),
        GateWait::RequiredReviews(_) if subject.starter_is_the_author => format!(
            "Someone other than {}, whose token opened it, must approve the pull request in a review.",
            code(subject.starter)
        ),
        GateWait::RequiredReviews(_) => {
            "Approve the pull request in a review. `/rig approve` does not count for the rule.".into()
        }
        GateWait::Resolution => "Resolve them, and rig goes on.".into(),
        GateWait::SmokeOf(item) => {
            format!("rig goes on by itself after that. Comment `/rig cancel` on #{item} to stop waiting.")
        }
        GateWait::Lower(pr) => format!("rig goes on by itself after that. See what #{pr} waits for."),
        GateWait::Train => {
            "rig goes on by itself. Its draft pull request from `rig/train/` shows what CI is doing.".into()
        }
        GateWait::GitHubsConsent => "The pull request's page says what is missing.".into(),
        GateWait::LastPush => "If the branch was reset on purpose, comment `/rig resume`.".into(),
        GateWait::Objector(_) => "rig goes on once they approve, or their review is dismissed.".into(),
        GateWait::Item(Busy::FleetPaused) => shortage_action(&Shortage::Paused).into(),
        GateWait::Item(_) | GateWait::ReadyForReview | GateWait::LabelRemoval(_) | GateWait::Mergeability => {
            "rig goes on by itself after that. Comment `/rig cancel` to end the item.".into()
        }
    }
}

pub fn red_base(failed: &Truncated) -> String {
    format!("The base is red: {} fails there, so only a change that mends it can land.", list(failed))
}
