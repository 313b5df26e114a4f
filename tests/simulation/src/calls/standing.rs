//! Blockers, children, parents, parks and smoke checks, as a look finds them, and the calls that change them.

use rig_lifecycle::{
    calls::*,
    gate::{CheckState, PrEnd},
    names::Attempt,
    reference::Reference,
    smoke::{Proof, proof, was_failing},
    text::Truncated,
    until::Until,
};
use rig_proto::Status;
use serde::Deserialize;

use super::Answer;
use crate::{
    forge::{Forge, Issue, Pr, base_sha, item},
    world::World,
};

impl World {
    pub(super) fn standing(&self, forge: &Forge, attempt: &Attempt, asked: &RelationsQuery) -> Relations {
        let waking = |until: &Until| match until {
            Until::Closed(it) if !forge.issues.contains_key(&it.number) => {
                Waking::Never(it.clone(), DeadEnd::Unknown)
            }
            Until::Closed(it) if !self.is_unfinished(forge, it.number) => Waking::Due,
            _ => Waking::NotYet(None),
        };
        Relations {
            obstacle: self.obstacle(forge, attempt.item.number, asked).filter(|_| !asked.has_landed),
            children: self.children(forge, attempt, asked),
            ancestry: self.ancestry(attempt),
            waking: asked.until.as_ref().map(waking),
            smoke: asked.landing.as_ref().map(|landing| self.smoke(forge, attempt, landing)),
            ..Relations::default()
        }
    }

    pub fn is_under_way(&self, id: &str) -> bool {
        self.workflows.get(id).is_some_and(|it| {
            it.view.status["session_id"] != "" && !matches!(it.view.phase.as_str(), "done" | "cancelled" | "")
        })
    }

    fn is_unfinished(&self, forge: &Forge, number: u64) -> bool {
        forge.issues.get(&number).is_none_or(|it| !it.is_closed)
            || self.is_under_way(&item(number).to_string())
    }

    fn obstacle(&self, forge: &Forge, number: u64, asked: &RelationsQuery) -> Option<Obstacle> {
        let mut blockers: Vec<_> =
            forge.issues[&number].blocked_by.iter().copied().map(Reference::own).collect();
        blockers.retain(|it| !asked.waived.contains(it));
        let flaw = |it: &Reference| match &forge.issues[&it.number] {
            Issue { is_not_planned: true, .. } => Some(DeadEnd::NotPlanned),
            issue => (!issue.is_closed && forge.leads_to(it.number, number, forge.issues.len()))
                .then(|| DeadEnd::Cycle(Truncated::<Reference>::from_iter([it.clone()]))),
        };
        let open: Truncated<Reference> =
            blockers.iter().filter(|it| self.is_unfinished(forge, it.number)).cloned().collect();
        let flawed = blockers.iter().find_map(|it| Some(Obstacle::Flawed(it.clone(), flaw(it)?)));
        flawed.or((!open.first.is_empty()).then_some(Obstacle::Open(open)))
    }

    fn children(&self, forge: &Forge, attempt: &Attempt, asked: &RelationsQuery) -> Option<Children> {
        let all = if asked.is_fresh {
            forge.children(attempt.item.number)
        } else {
            Vec::from_iter(asked.prerequisite)
        };
        let is_a_prerequisite =
            |it: &u64| matches!(self.forge.issues[it].filed_for, Some((_, Purpose::Prerequisite)));
        let open: Vec<_> = all.iter().copied().filter(|it| self.is_unfinished(forge, *it)).collect();
        let mut children = Children {
            is_convoy: !all.iter().all(is_a_prerequisite),
            total: all.len(),
            open: open.iter().copied().map(Reference::own).collect(),
            cost_usd: self.cost_under(attempt),
            ..Children::default()
        };
        for number in open.into_iter().filter(|it| !self.forge.issues[it].is_closed) {
            let was_started = self.linked(attempt).any(|child| child.item.number == number);
            match self.live_attempt(number) {
                Some(live) if self.store.parents.contains_key(&live.id) => {}
                None if was_started
                    && self
                        .workflows
                        .get(&item(number).to_string())
                        .is_some_and(|it| it.view.phase == "done") => {}
                None if was_started => children.stuck = Some((Reference::own(number), Stuck::Stopped)),
                _ => children.to_start.push(number),
            }
        }
        (children.total > 0).then_some(children)
    }

    fn linked(&self, parent: &Attempt) -> impl Iterator<Item = &Attempt> {
        self.store.parents.values().filter(|(_, it)| it.attempt == *parent).map(|(child, _)| child)
    }

    fn live_attempt(&self, number: u64) -> Option<Attempt> {
        let issue = &self.forge.issues[&number];
        (issue.is_labelled && !self.store.endings.contains_key(&issue.labelling))
            .then(|| Attempt { item: item(number), id: issue.labelling })
    }

    fn status_of(&self, attempt: &Attempt) -> Option<Status> {
        let running = self
            .workflows
            .get(&attempt.item.to_string())
            .filter(|it| it.state["work"]["assignment"]["attempt"] == attempt.id);
        self.store
            .endings
            .get(&attempt.id)
            .cloned()
            .or_else(|| Status::deserialize(&running?.view.status).ok())
    }

    fn cost_under(&self, parent: &Attempt) -> f64 {
        self.linked(parent)
            .map(|child| self.status_of(child).map_or(0.0, |it| it.cost_usd) + self.cost_under(child))
            .sum()
    }

    pub fn merge_holder(&self, pr: &Pr) -> Option<u64> {
        let ancestry = self.ancestry(&Attempt { item: item(pr.issue), id: pr.attempt });
        let fleet = self.fleet_status();
        let holder = fleet
            .merge_holders(&item(pr.issue), ancestry.as_ref())
            .iter()
            .find(|it| self.is_under_way(it))?;
        Some(holder.parse::<Reference>().unwrap().number)
    }

    fn ancestry(&self, attempt: &Attempt) -> Option<Ancestry> {
        let parent_of = |child: &Attempt| self.store.parents.get(&child.id).map(|(_, parent)| parent);
        let mut found = Ancestry::default();
        for Parent { attempt, is_convoy } in
            std::iter::successors(parent_of(attempt), |it| parent_of(&it.attempt))
        {
            let (number, Some(status)) =
                (attempt.item.number, self.status_of(attempt).filter(|it| it.phase != "done"))
            else {
                break;
            };
            found.numbers.push(number);
            found.ended = found.ended.or((status.phase == "cancelled").then_some(number));
            found.convoy = found.convoy.or(is_convoy.then_some(number));
            found.held_by = found.held_by.or(status.is_held.then_some(number));
            found.is_mending |= self.fleet_status().permits_of(&attempt.item).contains(&Permit::HoldMerges);
            found.add_budget(number, &status, self.cost_under(attempt), self.linked(attempt).count());
        }
        (!found.numbers.is_empty()).then_some(found)
    }

    fn smoke(&self, forge: &Forge, attempt: &Attempt, landing: &Landing) -> Smoke {
        let pr = &self.forge.prs[&landing.pr];
        assert_eq!(pr.end, Some(PrEnd::Merged));
        let state_on = |base: u32| Some(forge.smoke.get(&base).cloned().unwrap_or(CheckState::Running));
        let since: Vec<_> = (pr.merged_as..=forge.base).map(state_on).collect();
        let (before, names) =
            (Vec::from_iter((1..pr.merged_as).rev().map(state_on)), Truncated::from_iter(["smoke"]));
        let state = match (proof(&since), if landing.is_blamed { Some(false) } else { was_failing(&before) })
        {
            (Proof::Passed, _) => SmokeState::Passed,
            (Proof::Pending, _) | (_, None) => SmokeState::Pending(names),
            (Proof::Failed(_), Some(true)) => SmokeState::FailedBefore(names),
            (Proof::Failed(_), Some(false)) => {
                SmokeState::Failed { names, evidence: attempt.key(format!("smoke-{}", pr.merged_as)) }
            }
        };
        let branch = landing
            .needs_branch
            .then(|| format!("rig/issue-{}-{}-{}", attempt.item.number, attempt.id, self.forge.prs.len()));
        Smoke {
            state,
            commits: vec![base_sha(pr.merged_as), base_sha(forge.base)],
            branch,
            closing: Closing::ByAPerson,
            was_reverted: false,
        }
    }

    pub(super) fn file_issue(&mut self, call: FileIssue) -> u64 {
        let filed_for = Some((call.text, call.purpose));
        let known = self
            .forge
            .issues
            .iter()
            .find(|(_, issue)| issue.filed_for == filed_for)
            .map(|(number, _)| *number);
        known.unwrap_or_else(|| {
            let number = self.forge.issues.len() as u64 + 1;
            self.edit().issues.insert(
                number,
                Issue { parent: call.parent, filed_for, depth: call.depth, ..Issue::default() },
            );
            self.check_filing(number);
            number
        })
    }

    pub(super) fn start_issues(
        &mut self,
        StartIssues { numbers, commission, .. }: StartIssues,
    ) -> Answer<StartIssues> {
        let parent = commission.parent.expect("only parents start issues here");
        for number in numbers {
            if self.live_attempt(number).is_none() && !self.forge.issues[&number].is_closed {
                self.label(number);
            }
            let link = self.live_attempt(number).map(|child| (child.id, (child, parent.clone())));
            link.into_iter().for_each(|(id, link)| _ = self.store.parents.entry(id).or_insert(link));
            self.announce_label(number);
        }
        Ok(())
    }

    pub(super) fn show_waiting(&mut self, ShowWaiting { item, is_on }: ShowWaiting) -> Answer<ShowWaiting> {
        self.edit().issue(item.number).shows_waiting = is_on;
        Ok(())
    }
}
