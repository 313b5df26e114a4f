//! An item's children, and the parents that it works for.

use rig_proto::{Phase, Status};

use super::{Context, Text, claim, filed_by};
use crate::{
    calls::{
        Ancestry, Children, FleetStatus, Offer, Parent, ParentBudget, Permit, Purpose, Stuck, SubIssue,
        SubIssueState, offer_key,
    },
    contract::json,
    facts::{Descendant, Details, Identity, Issue, Missing, Related, RelationFacts, end_closed},
    names::{Attempt, Key, digest},
    reference::Reference,
    settings::{Caps, policy::Policy},
    text::clip,
};

/// How many children one call starts.
const MAX_STARTS: usize = 10;

enum Child {
    UnderWay,
    ToStart,
    Stuck(Stuck),
}

pub fn is_a_prerequisite(rig: &Identity, issue: &Issue) -> bool {
    filed_by(rig, issue).and_then(|marker| marker.get("purpose")) == Some(Purpose::Prerequisite.word())
}

pub(super) fn children(
    parent: &Attempt,
    facts: &RelationFacts,
    details: &Details,
    policy: Option<&Policy>,
    texts: &mut Vec<(Key, Text)>,
    context: &Context,
) -> Result<Option<Children>, Missing> {
    if facts.children.is_empty() {
        return Ok(None);
    }
    let (mut open, mut to_start, mut stuck) = (Vec::new(), Vec::new(), None);
    for child in facts.children.iter().filter(|it| it.is_unfinished()) {
        let state = match (&child.issue, &child.reference.repo) {
            (None, _) => Child::Stuck(Stuck::Stopped),
            (Some(issue), _) if !issue.is_open() => Child::UnderWay,
            (Some(issue), Some(_)) if issue.has_label(&context.settings.labels.ready) => Child::UnderWay,
            (Some(_), Some(_)) => Child::Stuck(Stuck::InAnotherRepo),
            // The look that follows the start of these judges the next ones.
            (Some(_), None) if to_start.len() == MAX_STARTS => Child::UnderWay,
            (Some(issue), None) => judge_child(parent, issue, &facts.descendants, details, context)?,
        };
        match state {
            Child::UnderWay => {}
            Child::ToStart => to_start.push(child.reference.number),
            Child::Stuck(why) => stuck = stuck.or(Some((child.reference.clone(), why))),
        }
        open.push(child.reference.clone());
    }
    // An open child takes one turn at a time, unless it has children of its own that take several.
    let at_work = facts.descendants.iter().filter(|it| it.parent_attempt == parent.id && !it.has_ended);
    let spenders =
        open.len() + at_work.map(|it| it.status.children_spending.saturating_sub(1) as usize).sum::<usize>();
    let spenders = spenders.min(context.settings.caps.open_prs.get());
    let rows = table(parent, facts);
    let has = |is_it: fn(&SubIssueState) -> bool| rows.iter().any(|it| is_it(&it.state));
    let is_stalled = has(|it| matches!(it, SubIssueState::NeedsApproval(_) | SubIssueState::NeedsAPerson))
        && !has(|it| *it == SubIssueState::AtWork);
    let offer = approval_code(&rows).map(|code| Offer { rows: offer_key(parent, &code), code });
    let table = parent.key(format!("tables/{}", digest(&json(&rows).to_string())));
    texts.extend(offer.iter().map(|it| (it.rows.clone(), Text::SubIssues(offered(&rows)))));
    texts.push((table.clone(), Text::SubIssues(rows)));
    Ok(Some(Children {
        // What an earlier attempt's agent asked for is waited for again, and makes no convoy.
        is_convoy: facts
            .children
            .iter()
            .flat_map(|it| &it.issue)
            .any(|it| !is_a_prerequisite(context.rig, it)),
        total: facts.children.len(),
        open: open.into_iter().collect(),
        to_start,
        stuck,
        cost_usd: facts.descendants.iter().map(|it| it.status.cost_usd).sum::<f64>().max(0.0),
        spenders: spenders.try_into().unwrap_or(u32::MAX),
        budget_usd: policy.map(|policy| default_budget(facts, policy.budget_usd, context)),
        table: Some(table),
        offer,
        is_stalled,
    }))
}

fn table(parent: &Attempt, facts: &RelationFacts) -> Vec<SubIssue> {
    let row = |child: &Related| {
        let is_it =
            |it: &&Descendant| it.parent_attempt == parent.id && Reference::own(it.number) == child.reference;
        let attempt = facts.descendants.iter().rfind(is_it);
        SubIssue {
            reference: child.reference.clone(),
            // Those who read this repo may not be able to read the other.
            title: child
                .issue
                .iter()
                .filter(|_| child.reference.repo.is_none())
                .map(|it| clip(&it.title, 80))
                .collect(),
            pr: attempt.map(|it| it.status.pr).filter(|pr| *pr > 0),
            state: match attempt {
                _ if !child.is_unfinished() => SubIssueState::Closed,
                Some(it) if it.status.is(Phase::Cancelled) => SubIssueState::NeedsAPerson,
                Some(it) => SubIssueState::of(&it.status),
                None => SubIssueState::NotStarted,
            },
        }
    };
    facts.children.iter().map(row).collect()
}

fn offered(rows: &[SubIssue]) -> Vec<SubIssue> {
    rows.iter().filter(|it| matches!(it.state, SubIssueState::NeedsApproval(_))).cloned().collect()
}

/// `None` if no sub-issue waits for an approval.
pub fn approval_code(rows: &[SubIssue]) -> Option<String> {
    let heads: Vec<_> = offered(rows).into_iter().map(|it| (it.reference, it.state)).collect();
    (!heads.is_empty()).then(|| digest(&json(&heads).to_string()))
}

/// An item's budget for each sub-issue, within the operator's caps. One that has sub-issues counts as that many.
fn default_budget(facts: &RelationFacts, each_usd: f64, context: &Context) -> f64 {
    let size = |it: &Issue| it.sub_issues_summary.as_ref().map_or(1, |summary| summary.total.max(1));
    let sub_issues =
        facts.children.iter().flat_map(|it| &it.issue).filter(|it| !is_a_prerequisite(context.rig, it));
    convoy_budget(each_usd, sub_issues.map(size).sum(), &context.settings.caps)
}

pub fn convoy_budget(each_usd: f64, sub_issues: u64, caps: &Caps) -> f64 {
    let most = caps
        .daily_usd
        .unwrap_or(super::fleet::DEFAULT_DAILY_USD)
        .min(caps.budget_usd.unwrap_or(f64::INFINITY));
    (each_usd * sub_issues as f64).min(most).max(each_usd)
}

fn judge_child(
    parent: &Attempt,
    child: &Issue,
    descendants: &[Descendant],
    details: &Details,
    context: &Context,
) -> Result<Child, Missing> {
    let linked = descendants.iter().rfind(|it| it.parent_attempt == parent.id && it.number == child.number);
    if linked.is_some_and(|it| !it.has_ended) {
        return Ok(Child::UnderWay);
    }
    let history = details.children.get(&child.number).ok_or(Missing::Child(child.number))?;
    let labelling = history.labelling.as_ref();
    if let Some(live) = labelling.filter(|it| claim::is_live(it, &history.events, context)) {
        let has_a_parent = history.has_a_parent
            || live.authorized.as_ref().is_some_and(|it| it.authorization.parent.is_some());
        return Ok(if has_a_parent { Child::UnderWay } else { Child::ToStart });
    }
    if history.started_after.is_some() || linked.is_some() {
        let label_does_not_show_yet = history.started_after == Some(labelling.map_or(0, |it| it.event.id));
        // An item records its ending a moment before it closes its issue, and the list of children was read earlier.
        let has_just_finished = (history.workflow_runs || end_closed(&history.events))
            && labelling.and_then(|it| it.ending.as_ref()).is_some_and(|it| it.is(Phase::Done));
        return Ok(if label_does_not_show_yet || has_just_finished {
            Child::UnderWay
        } else {
            Child::Stuck(Stuck::Stopped)
        });
    }
    // Someone who may only triage can make any issue a sub-issue.
    let adding = history.events.iter().rfind(|it| {
        it.event == "parent_issue_added"
            && it.parent_issue.as_ref().is_some_and(|it| it.number == parent.item.number)
    });
    Ok(if adding.is_none() && !is_a_prerequisite(context.rig, child) {
        Child::Stuck(Stuck::AdderUnknown)
    } else if adding.is_none_or(|it| context.is_rig_or_writer(&it.actor))
        && context.writers_wrote(child, details)?
    {
        Child::ToStart
    } else {
        Child::Stuck(Stuck::Outsiders)
    })
}

/// Each parent's status carries the sums for all under it, so a child reads none of its siblings.
pub(super) fn ancestry(ancestors: &[(Parent, Option<Status>)], fleet: &FleetStatus) -> Option<Ancestry> {
    let mut found = Ancestry::default();
    for (Parent { attempt, is_convoy }, status) in ancestors {
        let (number, Some(status)) = (attempt.item.number, status) else { break };
        found.numbers.push(number);
        if status.is(Phase::Done) {
            break;
        }
        found.ended = found.ended.or(status.is(Phase::Cancelled).then_some(number));
        found.convoy = found.convoy.or(is_convoy.then_some(number));
        found.held_by = found.held_by.or(status.is_held.then_some(number));
        found.helps_to_repair |= !is_convoy && fleet.permits_of(&attempt.item).contains(&Permit::HoldMerges);
        found.budgets.extend((status.budget_usd > 0.0).then_some(ParentBudget {
            number,
            ceiling_usd: status.budget_usd,
            spent_usd: status.cost_usd + status.children_cost_usd,
            spenders: status.children_spending,
            counted_at: status.children_counted_at.parse().ok(),
        }));
    }
    (!found.numbers.is_empty()).then_some(found)
}

/// Whether a sub-issue that a writer has labelled works for its parent. Once an agent has begun, no convoy can form.
pub fn joins_its_parent(is_a_prerequisite: bool, parent: &Status) -> bool {
    is_a_prerequisite || (parent.worker.is_empty() && parent.pr == 0)
}
