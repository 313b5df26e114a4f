//! An item whose branch builds on its blocker's PR: following that PR, and leaving it once it has landed.
//!
//! Both are merges with the foundation as their base, so a squash below makes no false conflict and undoes nothing.

use serde::{Deserialize, Serialize};

use super::{
    change::Pr,
    checking::{repair, unless_refused},
    desired::Desired,
    plan::Next,
    state::{Issue, Task},
    transitions::Stage,
};
use crate::{
    calls::{
        AgentInput, Footing, ItemPolicy, LowerState, RecordStack, Restack, Restacked, Restacking, Retarget,
        StackBase, StackQuery, StackSeen,
    },
    contract::json,
    gate::{Concern, Defect, GateWait, PrEnd, Refusal, Requirement},
    machine::Step,
    names::{Sha, digest},
    reasons::{Block, Ending, Notification, ShortCall, WaitReason},
    reference::Reference,
    settings::Settings,
    text::{MAX_REASON, clip},
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Stack {
    pub query: StackQuery,
    /// The PRs that must land first, the lowest first.
    pub below: Vec<u64>,
    /// The lower PR's newest head that was green and reviewed.
    tip: Sha,
    seen: Option<StackSeen>,
}

impl Stack {
    /// Whether the branch is to build on the trunk from now on.
    pub fn is_leaving(&self) -> bool {
        self.query.is_abandoned || self.seen.as_ref().is_some_and(|it| it.state == LowerState::Landed)
    }

    /// The commit that the branch must take in, if it lacks one.
    fn onto(&self) -> Option<&Sha> {
        match &self.seen {
            Some(seen) if self.is_leaving() => Some(&seen.trunk_tip),
            _ => Some(&self.tip).filter(|tip| **tip != self.query.lower.foundation),
        }
    }

    pub fn lower_rests(&self) -> bool {
        self.seen.as_ref().is_some_and(|it| it.lower_rests)
    }

    /// Before there is a PR, the foundation stands for the head.
    fn begin_merge(&mut self, head: Option<Sha>) {
        let head = head.unwrap_or(self.query.lower.foundation.clone());
        let leaves = self.is_leaving();
        self.query.restacking = self.onto().map(|onto| Restacking { head, onto: onto.clone(), leaves });
    }
}

/// What stops a stacked item at any stage.
pub(super) fn hold(issue: &Issue) -> Option<WaitReason> {
    let stack = issue.work.change.stack.as_ref().filter(|it| !it.is_leaving())?;
    let pr = stack.query.lower.pr;
    // What the agent has waited for is in the trunk, and merging that in would show as this PR's own change.
    let needs_the_trunk =
        issue.work.inbox.notes().iter().any(|it| it.needs_the_base() && *it != AgentInput::Conflict);
    match stack.seen.as_ref()? {
        &StackSeen { state: LowerState::Lost(why), may_abandon, .. } => {
            Some(WaitReason::Block(Block::LowerIsLost { pr, why, may_abandon }))
        }
        _ => {
            (needs_the_trunk || issue.pr_end() == Some(&PrEnd::MergedBelow)).then_some(WaitReason::Lower(pr))
        }
    }
}

/// What comes before the gate's verdict on a stacked PR.
pub(super) fn follow_the_lower(
    issue: &Issue,
    pr: &Pr,
    policy: &ItemPolicy,
    settings: &Settings,
) -> Option<Next> {
    let (stack, seen) = issue.work.change.stack.as_ref().zip(pr.seen.as_ref())?;
    let lower = &stack.query.lower;
    if matches!(seen.refusal, Some(Refusal::Stop(_))) || (stack.is_leaving() && pr.base != policy.base) {
        return Some(Next::Wait(WaitReason::Call(ShortCall::Propose)));
    }
    // Nothing is pushed to a branch that rig cannot account for.
    if let Some(
        Refusal::Ask(Concern::Retargeted { .. } | Concern::HistoryRewritten | Concern::InAStack)
        | Refusal::Wait(GateWait::LastPush | GateWait::Item(_)),
    ) = seen.refusal
    {
        return None;
    }
    match stack.onto() {
        Some(onto) if pr.at_head.conflicts_with.as_ref() == Some(onto) => {
            Some(repair(issue, pr, seen, &Defect::Conflict, policy, settings))
        }
        Some(_) => Some(unless_refused(pr, Next::Restack)),
        // GitHub judges the PR against a head of the lower one that may yet change.
        None if seen.refusal == Some(Refusal::Repair(Defect::Conflict)) => {
            let has_moved =
                stack.seen.as_ref().is_some_and(|it| it.lower_head != lower.foundation || it.lower_is_merged);
            Some(Next::Wait(if has_moved {
                WaitReason::Lower(lower.pr)
            } else {
                WaitReason::Gate(GateWait::Mergeability)
            }))
        }
        None => None,
    }
}

impl Issue {
    fn pr_end(&self) -> Option<&PrEnd> {
        match self.pr()?.seen.as_ref()?.refusal.as_ref()? {
            Refusal::Stop(end) => Some(end),
            _ => None,
        }
    }

    pub(super) fn is_orphaned(&self) -> bool {
        self.pr_end() == Some(&PrEnd::Orphaned)
    }

    /// The head that the items which this one blocks may build on. Each of these waits comes only after CI and the review.
    pub(super) fn stackable_head(&self) -> Option<&Sha> {
        use GateWait::*;
        let (work, pr) = (&self.work, self.pr()?);
        let waits_for_people = matches!(
            work.wait.as_ref()?.on,
            WaitReason::ExternalMerge
                | WaitReason::Gate(
                    Approval { .. }
                        | RequiredReviews(_)
                        | Resolution
                        | LabelRemoval(_)
                        | ReadyForReview
                        | SmokeOf(_)
                        | Lower(_)
                )
        );
        let is_own = work.change.branch.as_ref() == Some(&pr.branch) && work.landed.is_none();
        let is_allowed = pr.seen.as_ref().is_some_and(|it| it.allows_stacks && it.head == pr.head);
        (waits_for_people && is_own && is_allowed && *work.stage == Stage::Checking).then_some(&pr.head)
    }

    /// Fixes what the branch builds on as its first turn is ordered, and notes the merge that a later turn is to finish.
    pub(super) fn prepare_the_stack_for_a_turn(&mut self, step: &mut Step) {
        if let Some(Footing { lower, below, checks_from }) = self.work.relatives.footing.take() {
            self.tell(Notification::Stacked(lower.pr), step);
            let tip = lower.foundation.clone();
            let query = StackQuery { lower, restacking: None, is_abandoned: false, ci_is_late: false };
            self.work.change.stack = Some(Stack { query, below, tip, seen: None });
            self.work.change.checks_from = Some(checks_from);
        }
        let head = self.pr().map(|pr| pr.head.clone());
        if let Some(stack) = &mut self.work.change.stack
            && self.work.inbox.notes().iter().any(AgentInput::needs_the_base)
        {
            stack.begin_merge(head);
        }
    }

    pub(super) fn stack_base(&self) -> Option<StackBase> {
        let (stack, policy) = self.work.change.stack.as_ref().zip(self.work.policy())?;
        Some(StackBase {
            trunk: policy.base.clone(),
            lower: stack.query.lower.clone(),
            tip: stack.tip.clone(),
            drops_the_lower: stack.query.is_abandoned,
        })
    }

    pub(super) fn see_stack(&mut self, seen: StackSeen, step: &mut Step) {
        let is_merged_below = self.pr_end() == Some(&PrEnd::MergedBelow);
        let is_on_the_trunk =
            self.pr().zip(self.work.policy()).is_some_and(|(pr, policy)| pr.base == policy.base);
        // CI then treats the PR as it does any other. A job that runs only when a PR is opened would be awaited in vain.
        let has_all_checks = |pr: &Pr| {
            pr.at_head.overrides.iter().all(|it| it.stands_for != Requirement::Ci)
                && pr.seen.as_ref().and_then(|it| it.caveats).is_some_and(|it| !it.ci_is_to_come)
        };
        if self.pr().is_some_and(has_all_checks) {
            self.work.change.checks_from = None;
        }
        let work = &mut self.work;
        let Some(stack) = &mut work.change.stack else { return };
        let (lower_pr, leaves) =
            (stack.query.lower.pr, stack.query.restacking.as_ref().is_some_and(|it| it.leaves));
        if seen.is_restacked && (is_on_the_trunk || !leaves) {
            stack.query.restacking = None;
            work.change.restacked_to = work.change.pr.as_ref().map(|pr| pr.head.clone());
            if leaves {
                work.lower_branch =
                    seen.lower_is_merged.then(|| (stack.query.lower.branch.clone(), seen.lower_head));
                work.change.stack = None;
                return self.tell(Notification::Unstacked, step);
            }
        }
        if seen.state == LowerState::Ready {
            stack.tip = seen.lower_head.clone();
        } else if seen.foundation != stack.query.lower.foundation {
            stack.tip = seen.foundation.clone();
        }
        let ending = match seen.state {
            LowerState::Landed if seen.has_landed_inside => Some(Ending::Merged),
            LowerState::Landed | LowerState::Lost(_) => Some(Ending::Stranded(lower_pr)),
            LowerState::Busy | LowerState::Ready => None,
        };
        (stack.query.lower.foundation, stack.below) = (seen.foundation.clone(), seen.below.clone());
        stack.seen = Some(StackSeen { below: Vec::new(), ..seen });
        if let Some(ending) = ending.filter(|_| is_merged_below) {
            self.end(ending);
        }
    }

    /// A person said to go on without the lower PR.
    pub(super) fn abandon_the_lower(&mut self) {
        if let Some(stack) = &mut self.work.change.stack {
            stack.query.is_abandoned = true;
            self.work.relatives.go_on_without(Reference::own(stack.query.lower.issue));
        }
    }

    /// Returns true if this is a stacked PR, which goes on without the checks that have not started.
    pub(super) fn stops_waiting_for_checks(&mut self, on: &WaitReason) -> bool {
        let stack = self
            .work
            .change
            .stack
            .as_mut()
            .filter(|_| matches!(on, WaitReason::Gate(GateWait::ChecksToAppear(_))));
        stack.map(|it| it.query.ci_is_late = true).is_some()
    }

    /// A PR whose branch is about to change, or that shows the lower PR's change too, is not worth a review yet.
    pub(super) fn is_settled_in_its_stack(&self) -> bool {
        self.work.change.stack.as_ref().is_none_or(|it| {
            self.is_fresh()
                && it.onto().is_none()
                && self.pr().is_some_and(|pr| pr.base == it.query.lower.branch)
        })
    }

    /// An approval carries over the merge only if the diff of the head before it is on record, so that comes first.
    pub(super) fn restack(&mut self, step: &mut Step) {
        let is_on_record = !self.running.has(Task::RecordStack)
            && self.stack_record().is_some_and(|write| !self.work.written.owes(&write));
        let pr_item = self.pr().map(|pr| self.pr_item(pr.number));
        if let (Some(stack), Some(pr), Some(item)) =
            (&mut self.work.change.stack, &mut self.work.change.pr, pr_item)
            && let Some(onto) = stack.onto().cloned()
            && is_on_record
            && self.running.may_start(Task::Restack, step)
        {
            stack.begin_merge(Some(pr.head.clone()));
            pr.at_head.is_updating = true;
            let (head, foundation) = (pr.head.clone(), stack.query.lower.foundation.clone());
            let call = Restack {
                pr: item,
                branch: pr.branch.clone(),
                head,
                foundation,
                onto,
                base: pr.base.clone(),
            };
            self.running.start(
                Task::Restack,
                call,
                format!("Merge {} into the branch", pr.base),
                step.on_conductor(),
                step,
            );
        }
        self.wait_on(WaitReason::Call(ShortCall::Update), step);
    }

    pub(super) fn absorb_restack(&mut self, outcome: Result<Restacked, String>, step: &Step) {
        let change = &mut self.work.change;
        let merge = change.stack.as_ref().and_then(|it| it.query.restacking.as_ref());
        if let Some((pr, merge)) = change.pr.as_mut().zip(merge).filter(|(pr, merge)| pr.head == merge.head) {
            pr.at_head.is_updating = outcome == Ok(Restacked::Moved);
            pr.at_head.conflicts_with = (outcome == Ok(Restacked::Conflict)).then(|| merge.onto.clone());
            if let Err(why) = outcome {
                pr.note_refusal(&why);
                return self.running.back_off(Task::Restack, &why, step.now);
            }
        }
        self.running.reset_backoff(Task::Restack);
    }

    pub(super) fn stack_record(&self) -> Option<Desired> {
        let (pr, stack) = (self.pr()?, self.work.change.stack.as_ref());
        let is_known =
            if stack.is_some() { self.is_fresh() } else { self.work.written.has_written(Task::RecordStack) };
        // The merge that leaves the stack is not shown against the lower PR.
        let is_below =
            |it: &&Stack| !(it.is_leaving() && it.seen.as_ref().is_some_and(|seen| seen.is_restacked));
        let call = RecordStack {
            pr: self.pr_item(pr.number),
            below: stack.map(|it| it.below.clone()).unwrap_or_default(),
            shown: stack
                .filter(is_below)
                .filter(|_| pr.seen.as_ref().is_some_and(|it| it.head == pr.head))
                .map(|it| (pr.head.clone(), it.query.lower.foundation.clone())),
            ci_is_late: stack.is_some_and(|it| it.query.ci_is_late),
        };
        let version = digest(&json(&call).to_string());
        is_known.then(|| {
            Desired::new(Task::RecordStack, call, "Say where it stands in its stack").version(version)
        })
    }

    /// Only a push starts CI, so the PR is aimed at the trunk before the trunk is merged in.
    pub(super) fn retargeting(&self, step: &Step) -> Option<Desired> {
        let (pr, stack, policy) = (self.pr()?, self.work.change.stack.as_ref()?, self.work.policy()?);
        let (lower_head, reopens) = (stack.seen.as_ref()?.lower_head.clone(), self.is_orphaned());
        let is_due = (reopens && (stack.is_leaving() || stack.seen.as_ref()?.lower_is_merged))
            || (stack.is_leaving()
                && pr.base != policy.base
                && self.pr_end().is_none()
                && !self.work.hold.is_on());
        let call = Retarget { pr: self.pr_item(pr.number), trunk: policy.base.clone(), lower_head, reopens };
        (is_due && self.is_fresh()).then(|| {
            Desired::new(Task::Retarget, call, format!("Aim the pull request at {}", policy.base))
                .alone(step.on_conductor())
        })
    }

    /// A stale read may show the old base for a while, so the call is not repeated at once.
    pub(super) fn absorb_retargeting(&mut self, outcome: Result<(), String>, step: &Step) {
        match outcome {
            Ok(()) => self.running.defer(Task::Retarget, step.now + step.settings.timing.poll, step.now),
            Err(_) if self.is_orphaned() => self.end(Ending::PrClosed),
            Err(why) => self.work.hold.block = Some(Block::PrRefused(clip(&why, MAX_REASON))),
        }
    }
}
