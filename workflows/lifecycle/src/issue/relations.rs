//! An item's place among the others: its blockers, its parents and its children.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Issue, Task, Work, plan::Next, transitions::Stage};
use crate::{
    calls::{
        AgentInput, Ancestry, Children, Footing, ForeignClaim, ItemPolicy, Obstacle, ParentBudget, Priority,
        Relations, RelationsQuery, Withdrawal,
    },
    machine::Step,
    reasons::{Block, Ending, Notification, ParentHold, WaitReason},
    reference::Reference,
};

const MAX_WAIVED: usize = 8;
/// Without a floor, ever smaller shares would never use a budget up.
const SMALLEST_SHARE_USD: f64 = 1.0;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Relatives {
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<Obstacle>,
    /// The blocker's PR on which the first turn is to begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footing: Option<Footing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Children>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ancestry: Option<Ancestry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prerequisite: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waived: Vec<Reference>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_claims: bool,
    /// When the item was claimed, or last spent something.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs_count_after: Option<Timestamp>,
    /// When the look in flight began, and when the one did that last added up the children's costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub look_began: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counted_at: Option<Timestamp>,
}

impl Relatives {
    pub fn blockers(&self) -> Vec<Reference> {
        match &self.obstacle {
            Some(Obstacle::Open(few)) => few.first.clone(),
            Some(Obstacle::Flawed(blocker, _)) => vec![blocker.clone()],
            None => Vec::new(),
        }
    }

    pub fn is_convoy(&self) -> bool {
        self.children.as_ref().is_some_and(|it| it.is_convoy)
    }

    /// A convoy within a convoy has none, so that there is one budget for the whole.
    pub fn has_own_budget(&self) -> bool {
        !(self.is_convoy() && self.ancestry.as_ref().is_some_and(|it| it.convoy.is_some()))
    }

    pub fn held_by(&self) -> Option<u64> {
        self.ancestry.as_ref()?.held_by
    }

    pub fn helps_to_repair(&self) -> bool {
        self.ancestry.as_ref().is_some_and(|it| it.helps_to_repair)
    }

    /// What one turn may spend, so that those which run side by side stay within every parent's budget together.
    pub fn share_usd(&self) -> f64 {
        let share = |it: &ParentBudget| {
            let left = it.ceiling_usd - it.spent_usd;
            (left / f64::from(it.spenders.max(1))).max(SMALLEST_SHARE_USD).min(left)
        };
        self.budgets().map(share).fold(f64::INFINITY, f64::min)
    }

    /// The parent, or one further up, whose budget is spent.
    pub fn starved_by(&self) -> Option<u64> {
        self.budgets().find(|it| it.spent_usd >= it.ceiling_usd).map(|it| it.number)
    }

    fn budgets(&self) -> impl Iterator<Item = &ParentBudget> {
        self.ancestry.iter().flat_map(|it| &it.budgets)
    }

    /// A parent adds up its children's costs only when it looks. Until it has seen this item's, no share is known.
    pub fn awaits_a_count(&self) -> bool {
        self.budgets().any(|it| it.counted_at.is_none() || it.counted_at < self.needs_count_after)
    }

    pub fn go_on_without(&mut self, blocker: Reference) {
        self.obstacle = None;
        self.waived.truncate(MAX_WAIVED - 1);
        self.waived.insert(0, blocker);
    }

    /// A person said to go on, past what the item was blocked by.
    pub fn waive(&mut self, block: &Block) {
        match block {
            Block::Blocker(reference, _) => self.go_on_without(reference.clone()),
            Block::ChildIsStuck(..) if self.prerequisite.is_some() => {
                (self.prerequisite, self.children) = (None, None)
            }
            Block::Foreign(_) => self.ignores_claims = true,
            _ => {}
        }
    }

    /// The issues whose ending, or whose pause, is news to this one.
    pub fn watched(&self) -> Vec<Reference> {
        let blockers = self.blockers();
        let children = self.children.iter().flat_map(|it| it.open.first.clone());
        let ancestors = self.ancestry.iter().flat_map(|it| &it.numbers).map(|number| Reference::own(*number));
        let footing = self.footing.iter().map(|it| Reference::own(it.lower.issue));
        blockers.into_iter().chain(footing).chain(children).chain(ancestors).collect()
    }
}

impl Work {
    pub(super) fn take_the_convoys_budget(&mut self) {
        if let (Some(Ok(policy)), true) = (&mut self.policy, self.relatives.is_convoy()) {
            let by_size = self.relatives.children.as_ref().and_then(|it| it.budget_usd);
            policy.budget_usd = policy.convoy_budget_usd.or(by_size).unwrap_or(policy.budget_usd);
        }
    }
}

/// What keeps the next turn, or the merge, waiting for other issues.
pub(super) fn wait_for_others(issue: &Issue, policy: &ItemPolicy) -> Option<Next> {
    let (work, relatives) = (&issue.work, &issue.work.relatives);
    let on = match (&relatives.obstacle, &relatives.children) {
        _ if work.session.started => return None,
        (Some(Obstacle::Open(open)), _) => WaitReason::Blockers(open.clone()),
        (Some(Obstacle::Flawed(reference, flaw)), _) => {
            WaitReason::Block(Block::Blocker(reference.clone(), flaw.clone()))
        }
        (None, Some(_)) if relatives.has_own_budget() && work.usd_left(policy) <= 0.0 => {
            WaitReason::Block(Block::BudgetSpent { usd: policy.budget_usd })
        }
        (None, Some(children)) if !children.to_start.is_empty() => return Some(Next::StartChildren),
        (None, Some(Children { stuck: Some((child, why)), .. })) => {
            WaitReason::Block(Block::ChildIsStuck(child.clone(), *why))
        }
        (None, Some(children)) if children.is_convoy => WaitReason::SubIssues(children.open.clone()),
        (None, Some(children)) => WaitReason::Prerequisite(children.open.clone()),
        (None, None) => WaitReason::Parent(
            relatives.starved_by().filter(|_| *work.stage == Stage::Working)?,
            ParentHold::BudgetSpent,
        ),
    };
    Some(Next::Hold(on))
}

impl Issue {
    pub(super) fn priority(&self) -> Priority {
        self.work
            .relatives
            .priority
            .or(self.work.assignment.as_ref().map(|it| it.priority))
            .unwrap_or_default()
    }

    pub(super) fn query(&self) -> RelationsQuery {
        let (work, relatives) = (&self.work, &self.work.relatives);
        let is_untouched = work.session.worker.is_none() && work.change.pr.is_none() && work.landed.is_none();
        let adopts = work.assignment.as_ref().is_some_and(|it| it.adopts.is_some());
        RelationsQuery {
            has_not_begun: is_untouched && !adopts && !self.is_drafting() && !self.has_steps_to_file(),
            minds_claims: is_untouched && !adopts && !relatives.ignores_claims,
            waived: relatives.waived.clone(),
            prerequisite: relatives.prerequisite,
            until: work.hold.park.as_ref().map(|park| park.until.clone()),
            landing: work
                .landed
                .as_ref()
                .filter(|_| *work.stage == Stage::Smoke)
                .map(|it| it.landing(work.change.branch.is_none())),
            has_landed: work.landed.is_some(),
            may_stack: is_untouched && !adopts && work.planning.is_none() && work.session.epoch == 0,
            stack: work.change.stack.as_ref().map(|it| it.query.clone()),
        }
    }

    pub(super) fn absorb_relations(&mut self, relations: Relations, step: &mut Step) {
        let Relations { priority, obstacle, foreign, children, ancestry, waking, smoke, footing, stack } =
            relations;
        if let Some(parent) = ancestry.as_ref().and_then(|it| it.ended) {
            self.end(Ending::Withdrawn(Withdrawal::ParentEnded(parent)));
        }
        self.work.relatives.priority = priority;
        self.work.relatives.ancestry = ancestry;
        // The rest answers questions that may have changed since they were asked.
        if !self.is_fresh() || self.work.ending.is_some() {
            return;
        }
        let (query, is_claimed) = (self.query(), foreign.is_some());
        // The first turn was ordered while this look was under way, so the blocker holds the item after all.
        if footing.is_some() && !query.may_stack {
            return self.work.freshness.discard();
        }
        (self.work.relatives.obstacle, self.work.relatives.footing) = (obstacle, footing);
        if let Some(stack) = stack {
            self.see_stack(stack, step);
        }
        // Anyone can open a PR, so one that is gone again needs no person.
        self.work
            .hold
            .block
            .take_if(|block| !is_claimed && matches!(block, Block::Foreign(ForeignClaim::Pr { .. })));
        if let Some(claim) = foreign.filter(|_| query.minds_claims) {
            self.work.hold.block.get_or_insert(Block::Foreign(claim));
        }
        let children = children.filter(|_| query.has_not_begun || query.prerequisite.is_some());
        let was_a_convoy = self.work.relatives.is_convoy();
        self.see_children(children, is_claimed);
        if let Some(children) =
            self.work.relatives.children.as_ref().filter(|it| it.is_convoy && !was_a_convoy)
            && self.work.ending.is_none()
        {
            self.tell(
                Notification::ConvoyBegan { sub_issues: children.total, budget_usd: self.budget_usd() },
                step,
            );
        }
        self.tell_the_code(step);
        if let Some(waking) = waking {
            self.see_waking(waking, step);
        }
        if let Some(smoke) = smoke {
            self.see_smoke(smoke);
        }
    }

    fn see_children(&mut self, children: Option<Children>, is_claimed: bool) {
        let work = &mut self.work;
        if let Some(children) = &children {
            work.budget.children_cost_usd = work.budget.children_cost_usd.max(children.cost_usd);
            work.family.has_children = true;
        }
        work.relatives.counted_at = work.relatives.look_began.filter(|_| work.family.has_children);
        let is_free = !is_claimed
            && !work.hold.is_on()
            && work.relatives.held_by().is_none()
            && work.relatives.obstacle.is_none();
        let drained =
            children.as_ref().filter(|it| it.is_convoy && it.open.first.is_empty()).map(|it| it.total);
        work.relatives.children = children.filter(|it| it.is_convoy || !it.open.first.is_empty());
        if let Some(done) = work.relatives.prerequisite.take_if(|_| work.relatives.children.is_none()) {
            work.inbox.add(AgentInput::PrerequisiteEnded(done));
        }
        if work.relatives.is_convoy() {
            work.planning = None;
        }
        work.take_the_convoys_budget();
        if let Some(count) = drained.filter(|_| is_free) {
            self.end(Ending::Drained(count));
        }
    }

    pub(super) fn has_no_agent(&self) -> bool {
        let is_filing = self.work.planning.is_some() && !self.is_drafting();
        is_filing || (self.work.relatives.is_convoy() && !self.running.has(Task::Turn))
    }

    /// A convoy has no agent to read it.
    pub(super) fn turns_messages_away(&mut self, step: &mut Step) -> bool {
        let is_convoy = self.has_no_agent();
        if is_convoy {
            self.tell(Notification::NoAgent { at: step.now }, step);
        }
        is_convoy
    }
}
