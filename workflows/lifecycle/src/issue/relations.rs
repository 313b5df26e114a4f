//! An item's place among the others: its blockers, its parents and its children.

use serde::{Deserialize, Serialize};

use super::{Issue, Task, Work, plan::Next, stage::Stage};
use crate::{
    calls::{
        AgentInput, Ancestry, Children, ForeignClaim, ItemPolicy, Obstacle, Priority, Relations,
        RelationsQuery, Withdrawal,
    },
    machine::Step,
    reasons::{Block, Ending, Notification, ParentHold, WaitReason},
    reference::Reference,
};

const MAX_WAIVED: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Relatives {
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<Priority>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<Obstacle>,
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
        self.ancestry.as_ref().is_some_and(|it| it.is_mending)
    }

    pub fn share_usd(&self) -> f64 {
        self.ancestry.as_ref().and_then(|it| it.share_usd).unwrap_or(f64::INFINITY)
    }

    /// The parent, or one further up, whose budget is spent.
    pub fn starved_by(&self) -> Option<u64> {
        self.ancestry.as_ref()?.poorest.filter(|(_, usd)| *usd <= 0.0).map(|(number, _)| number)
    }

    /// A person said to go on, past what the item was blocked by.
    pub fn waive(&mut self, block: &Block) {
        match block {
            Block::Blocker(reference, _) => {
                self.obstacle = None;
                self.waived.truncate(MAX_WAIVED - 1);
                self.waived.insert(0, reference.clone());
            }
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
        blockers.into_iter().chain(children).chain(ancestors).collect()
    }
}

impl Work {
    pub(super) fn take_the_convoys_budget(&mut self) {
        if let (Some(Ok(terms)), true) = (&mut self.terms, self.order.is_convoy()) {
            terms.budget_usd = terms.convoy_budget_usd.unwrap_or(terms.budget_usd);
        }
    }
}

/// What keeps the next turn, or the merge, waiting for other issues.
pub(super) fn wait_for_others(issue: &Issue, terms: &ItemPolicy) -> Option<Next> {
    let (work, order) = (&issue.work, &issue.work.order);
    let on = match (&order.obstacle, &order.children) {
        _ if work.session.started => return None,
        (Some(Obstacle::Open(open)), _) => WaitReason::Blockers(open.clone()),
        (Some(Obstacle::Flawed(reference, flaw)), _) => {
            WaitReason::Block(Block::Blocker(reference.clone(), flaw.clone()))
        }
        (None, Some(_)) if order.has_own_budget() && work.usd_left(terms) <= 0.0 => {
            WaitReason::Block(Block::BudgetSpent { usd: terms.budget_usd })
        }
        (None, Some(children)) if !children.to_start.is_empty() => return Some(Next::StartChildren),
        (None, Some(Children { stuck: Some((child, why)), .. })) => {
            WaitReason::Block(Block::ChildIsStuck(child.clone(), *why))
        }
        (None, Some(children)) if children.is_convoy => WaitReason::SubIssues(children.open.clone()),
        (None, Some(children)) => WaitReason::Prerequisite(children.open.clone()),
        (None, None) => WaitReason::Parent(
            order.starved_by().filter(|_| work.stage == Stage::Working)?,
            ParentHold::BudgetSpent,
        ),
    };
    Some(Next::Hold(on))
}

impl Issue {
    pub(super) fn priority(&self) -> Priority {
        self.work.order.priority.or(self.work.assignment.as_ref().map(|it| it.priority)).unwrap_or_default()
    }

    pub(super) fn inquiry(&self) -> RelationsQuery {
        let (work, order) = (&self.work, &self.work.order);
        let is_fresh = work.session.worker.is_none() && work.pr.is_none() && work.landed.is_none();
        let adopts = work.assignment.as_ref().is_some_and(|it| it.adopts.is_some());
        RelationsQuery {
            is_fresh: is_fresh && !adopts,
            minds_claims: is_fresh && !adopts && !order.ignores_claims,
            waived: order.waived.clone(),
            prerequisite: order.prerequisite,
            until: work.hold.park.as_ref().map(|park| park.until.clone()),
            landing: work.landed.as_ref().filter(|_| work.stage == Stage::Smoke).map(|it| it.landing()),
            has_landed: work.landed.is_some(),
        }
    }

    pub(super) fn absorb_relations(&mut self, standing: Relations, step: &mut Step) {
        let Relations { priority, obstacle, foreign, children, ancestry, waking, smoke } = standing;
        if let Some(parent) = ancestry.as_ref().and_then(|it| it.ended) {
            self.end(Ending::Withdrawn(Withdrawal::ParentEnded(parent)));
        }
        let order = &mut self.work.order;
        (order.priority, order.ancestry) = (priority, ancestry);
        // The rest answers questions that may have changed since they were asked.
        if !self.work.look.is_fresh() || self.work.ending.is_some() {
            return;
        }
        let (inquiry, is_claimed) = (self.inquiry(), foreign.is_some());
        self.work.order.obstacle = obstacle;
        // Anyone can open a PR, so one that is gone again needs no person.
        self.work
            .hold
            .block
            .take_if(|block| !is_claimed && matches!(block, Block::Foreign(ForeignClaim::Pr { .. })));
        if let Some(claim) = foreign.filter(|_| inquiry.minds_claims) {
            self.work.hold.block.get_or_insert(Block::Foreign(claim));
        }
        let children = children.filter(|_| inquiry.is_fresh || inquiry.prerequisite.is_some());
        self.see_children(children, is_claimed);
        waking.into_iter().for_each(|waking| self.see_waking(waking, step));
        smoke.into_iter().for_each(|smoke| self.see_smoke(smoke));
    }

    fn see_children(&mut self, children: Option<Children>, is_claimed: bool) {
        let work = &mut self.work;
        if let Some(children) = &children {
            work.budget.children_cost_usd = work.budget.children_cost_usd.max(children.cost_usd);
            work.family.has_children = true;
        }
        let is_free = !is_claimed
            && !work.hold.is_on()
            && work.order.held_by().is_none()
            && work.order.obstacle.is_none();
        let drained =
            children.as_ref().filter(|it| it.is_convoy && it.open.first.is_empty()).map(|it| it.total);
        work.order.children = children.filter(|it| it.is_convoy || !it.open.first.is_empty());
        if let Some(done) = work.order.prerequisite.take_if(|_| work.order.children.is_none()) {
            work.inbox.add(AgentInput::PrerequisiteEnded(done));
        }
        work.take_the_convoys_budget();
        if let Some(count) = drained.filter(|_| is_free) {
            self.end(Ending::Drained(count));
        }
    }

    /// A convoy has no agent to read it.
    pub(super) fn turns_messages_away(&mut self, step: &mut Step) -> bool {
        let is_convoy = self.work.order.is_convoy() && !self.running.has(Task::Turn);
        if is_convoy {
            self.tell(Notification::NoAgent { at: step.now }, step);
        }
        is_convoy
    }
}
