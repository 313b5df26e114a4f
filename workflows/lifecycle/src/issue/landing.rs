//! After the merge: waiting for the smoke checks, and repairing what the change broke.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Issue,
    change::{Change, Pr},
    checking::switched_off,
    plan::Next,
    repair::{Circumstances, reason_to_skip},
    transitions::{Event, Stage},
};
use crate::{
    calls::{AgentInput, Closing, ItemPolicy, Landing, Smoke, SmokeState, Withdrawal},
    gate::Defect,
    machine::Step,
    names::{Key, Sha},
    reasons::{Block, Ending, Notification, WaitReason},
    settings::Settings,
    text::Truncated,
};

/// The item's newest merged PR.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Landed {
    pub pr: u64,
    pub head: Sha,
    pub base: String,
    pub state: Option<SmokeState>,
    pub commits: Vec<Sha>,
    /// The failure that the agent was last given.
    tried: Option<Key>,
    pub is_blamed: bool,
    /// The change is no longer in the base.
    is_a_revert: bool,
    reopening: Reopening,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reopening {
    NotNeeded,
    Wanted,
    /// For a while, a read may still show the issue closed.
    Done(Timestamp),
}

impl Landed {
    pub fn landing(&self, needs_branch: bool) -> Landing {
        Landing { pr: self.pr, base: self.base.clone(), is_blamed: self.is_blamed, needs_branch }
    }

    pub fn wants_the_issue_reopened(&self) -> bool {
        self.reopening == Reopening::Wanted
    }

    pub fn start_over(&mut self) {
        self.tried = None;
    }
}

pub(super) fn follow_the_smoke(
    issue: &Issue,
    landed: &Landed,
    policy: &ItemPolicy,
    settings: &Settings,
) -> Next {
    match &landed.state {
        None | Some(SmokeState::Passed) => Next::LookAgain,
        Some(SmokeState::Pending(names)) => Next::Wait(WaitReason::Smoke(names.clone())),
        Some(SmokeState::FailedBefore(names)) => Next::Wait(WaitReason::SmokeFailedBefore(names.clone())),
        Some(SmokeState::Failed { names, evidence }) => {
            let defect = Defect::FailedChecks(names.clone());
            let circumstances = Circumstances {
                switched_off: switched_off(issue, policy, settings),
                was_resumed: true,
                was_tried: landed.tried.as_ref() == Some(evidence),
                spent: issue.work.budget.spent_on(&defect, policy),
                ..Circumstances::default()
            };
            match reason_to_skip(&defect, &circumstances) {
                None => Next::RepairSmoke(names.clone(), evidence.clone()),
                Some(skip) => Next::Wait(WaitReason::Block(Block::SmokeFailed(names.clone(), skip))),
            }
        }
    }
}

impl Issue {
    /// The PR has been merged, by whomever.
    pub(super) fn land(&mut self, step: &mut Step) {
        let work = &mut self.work;
        work.merged_at = None;
        work.riding.iter_mut().for_each(|it| it.was_merged = true);
        let is_own = |pr: &&Pr| work.change.branch.as_ref() == Some(&pr.branch);
        work.merged_branch =
            work.change.pr.as_ref().filter(is_own).map(|pr| (pr.branch.clone(), pr.head.clone()));
        if !work.needs_smoke && work.landed.is_none() {
            return self.end(Ending::Merged);
        }
        // An item that is ending stays for no smoke check, and so is not done either.
        let Some(pr) = work.change.pr.as_ref().filter(|_| work.ending.is_none()) else { return };
        work.landed = Some(Landed {
            pr: pr.number,
            head: pr.head.clone(),
            base: pr.base.clone(),
            state: None,
            commits: Vec::new(),
            tried: None,
            is_blamed: work.landed.as_ref().is_some_and(|it| it.is_blamed),
            is_a_revert: work.change.reverts,
            reopening: Reopening::NotNeeded,
        });
        self.tell(Notification::Landed, step);
        self.leave_pr(step);
    }

    /// A fix that a person turns down leaves the failure standing.
    pub(super) fn see_pr_closed(&mut self, step: &mut Step) {
        if self.work.landed.is_some() && self.work.ending.is_none() {
            self.leave_pr(step);
        } else {
            self.end(Ending::PrClosed);
        }
    }

    fn leave_pr(&mut self, step: &mut Step) {
        self.cancel_work_on_the_branch(step);
        let work = &mut self.work;
        let approvals_after = work.assignment.as_ref().map_or(0, |it| it.cursors.issue_comment);
        let next =
            Change { approvals_after, approved_push_at: work.change.approved_push_at, ..Change::default() };
        work.former_pr = std::mem::replace(&mut work.change, next).pr.map(|pr| pr.number);
        work.stage.apply(Event::PrEnded);
        work.budget.close_review();
        work.session.leave_branch();
    }

    pub(super) fn see_smoke(&mut self, Smoke { state, commits, branch, was_reverted, .. }: Smoke) {
        let work = &mut self.work;
        let Some(landed) = work.landed.as_mut().filter(|_| *work.stage == Stage::Smoke) else { return };
        work.change.branch = branch.or(work.change.branch.take());
        if landed.state.as_ref() != Some(&state) {
            work.freshness.reset_backoff();
        }
        landed.is_a_revert |= was_reverted;
        landed.is_blamed |= matches!(state, SmokeState::Failed { .. });
        (landed.state, landed.commits) = (Some(state.clone()), commits);
        // The item that broke the check stands behind it, and cannot repair it until this one is done.
        let is_excused = work.relatives.helps_to_repair() && matches!(state, SmokeState::FailedBefore(_));
        if (state == SmokeState::Passed || is_excused) && !work.inbox.has_unread() {
            self.pass_smoke();
        }
    }

    fn pass_smoke(&mut self) {
        let is_a_revert = self.work.landed.as_ref().is_some_and(|it| it.is_a_revert);
        self.end(if is_a_revert { Ending::Reverted } else { Ending::Merged });
    }

    /// A person may waive a smoke check that is missing, pending or was failing before. Returns true if there was one.
    pub(super) fn waive_smoke(&mut self) -> bool {
        let state = self
            .work
            .landed
            .as_ref()
            .filter(|_| *self.work.stage == Stage::Smoke)
            .and_then(|it| it.state.as_ref());
        let may = matches!(state, Some(SmokeState::Pending(_) | SmokeState::FailedBefore(_)));
        if may {
            self.pass_smoke();
        }
        may
    }

    pub(super) fn queue_smoke_repair(&mut self, names: Truncated, evidence: Key, step: &mut Step) {
        let work = &mut self.work;
        if let Some(landed) = &mut work.landed {
            landed.tried = Some(evidence.clone());
        }
        work.inbox.add(AgentInput::Stored(evidence));
        work.inbox.nudged = false;
        work.budget.count(&Defect::FailedChecks(names.clone()));
        self.tell(Notification::SmokeFailed(names), step);
    }

    /// Whether the issue's closing is the merge's doing, which rig then undoes.
    pub(super) fn ignores_closing(
        &mut self,
        withdrawal: Withdrawal,
        smoke: Option<&Smoke>,
        step: &Step,
    ) -> bool {
        let Some(landed) = self.work.landed.as_mut().filter(|_| withdrawal == Withdrawal::Closed) else {
            return false;
        };
        match (landed.reopening, smoke.map(|it| it.closing)) {
            (Reopening::Wanted, _) | (_, Some(Closing::Unclear)) => {}
            (Reopening::Done(at), _) if step.now <= at + step.settings.timing.settle => {}
            (Reopening::NotNeeded, Some(Closing::ByTheMerge)) => landed.reopening = Reopening::Wanted,
            // A slow look may have been taken before the reopening.
            (Reopening::Done(_), Some(Closing::ByTheMerge)) => {}
            // The look that found the merge did not ask about the closing. The next one will.
            (_, None) if *self.work.stage == Stage::Smoke => {}
            _ => return false,
        }
        true
    }

    pub(super) fn absorb_reopening(&mut self, step: &Step) {
        if let Some(landed) = &mut self.work.landed {
            landed.reopening = Reopening::Done(step.now);
        }
    }
}
