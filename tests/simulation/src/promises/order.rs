//! Work is done in a valid order, and is done only when it has proved itself.

use rig_lifecycle::{
    calls::{DevTurn, Permit, Priority, Purpose},
    command::Command,
    contract::Machine,
    gate::{CheckState, PrEnd, ReviewVerdict},
    names::{Attempt, Sha},
    reasons::MAX_DEPTH,
};

use crate::{
    forge::{Issue, Pr, commit_id, item},
    world::World,
};

impl World {
    pub(super) fn check_blockers(&mut self, DevTurn { turn, stack, .. }: &DevTurn) {
        if let Some(stack) = stack {
            self.check_footing(&turn.attempt, &stack.lower.foundation);
        }
        let (number, forge) = (turn.attempt.item.number, &self.forge);
        let may_be_waived = self.grants(&turn.attempt) > 1;
        let is_in_the_way = |blocker: &&u64| {
            let (it, is_in_a_cycle) =
                (&forge.issues[blocker], forge.waits_in_a_cycle(**blocker, forge.issues.len()));
            let is_finished = it.is_closed && !it.is_not_planned;
            !is_finished
                && !self.ledger.stacked.contains(&(turn.attempt.id, **blocker))
                && !(may_be_waived && (it.is_not_planned || is_in_a_cycle))
        };
        let blocker = forge.issues[&number].blocked_by.iter().find(is_in_the_way).copied();
        let is_a_convoy = self.is_a_convoy(number);
        self.require(blocker.is_none(), || format!("#{number} was worked before {blocker:?}"));
        self.require(!is_a_convoy, || format!("an agent was paid for the convoy #{number}"));
    }

    /// The commit on which a stacked item begins has passed its review, and has the work of every blocker.
    fn check_footing(&mut self, attempt: &Attempt, foundation: &Sha) {
        let (forge, start) = (self.forge.clone(), commit_id(foundation));
        if self.ledger.stacked.iter().any(|(id, _)| *id == attempt.id) {
            return;
        }
        self.reached.insert("stack");
        let was_judged = |pr: &Pr| {
            pr.rig_reviews.iter().any(|it| it.head == start && it.verdict == ReviewVerdict::Passed)
                || forge.said_to(pr.issue, pr.attempt).any(|it| it.command == Some(Command::OverrideReview))
        };
        let passes_ci = !forge.commits[start].fails_ci || self.scenario.tests_only_for_the_base;
        let is_sound = passes_ci && forge.prs.values().filter(|pr| pr.issue > 0).any(was_judged);
        self.require(is_sound, || format!("#{} began on a commit that had not passed", attempt.item.number));
        for blocker in &forge.issues[&attempt.item.number].blocked_by {
            let is_in_it = |pr: &Pr| forge.contains(start, pr.opening.1) || pr.was_rewritten;
            let prs: Vec<_> = forge.prs.values().filter(|pr| pr.issue == *blocker).collect();
            if prs.iter().copied().any(is_in_it) {
                self.ledger.stacked.insert((attempt.id, *blocker));
            } else {
                let may_be_waived =
                    self.grants(attempt) > 1 && forge.waits_in_a_cycle(*blocker, forge.issues.len());
                let has_its_work =
                    may_be_waived || prs.iter().all(|pr| pr.merged_as <= forge.commits[start].base);
                self.require(has_its_work, || {
                    format!("#{} began without the work of #{blocker}", attempt.item.number)
                });
            }
        }
    }

    fn is_a_convoy(&self, number: u64) -> bool {
        self.forge
            .children(number)
            .iter()
            .any(|child| matches!(self.forge.issues[child].filed_for, None | Some((_, Purpose::Step))))
    }

    pub fn check_filing(&mut self, number: u64, purpose: Purpose) {
        let depth = self.forge.issues[&number].depth;
        let is_an_agents = matches!(purpose, Purpose::Prerequisite | Purpose::FollowUp);
        self.require(!is_an_agents || (1..=MAX_DEPTH).contains(&depth), || {
            format!("#{number} was filed {depth} deep")
        });
        if purpose == Purpose::Incident {
            self.reached.insert("incident");
            let open = self.forge.issues.values().filter(|it| is_an_incidents(it) && !it.is_closed).count();
            self.require(open == 1 && !self.forge.red_bases.is_empty(), || {
                format!("#{number} is one incident too many")
            });
        }
    }

    /// A base that rig has seen sound, and that has been red all through the calm, has an issue.
    pub fn check_incident(&mut self) {
        let watch = self.workflows.values().find(|it| it.machine == Machine::DefaultBranch);
        let is_due = self.forge.base_is_red()
            && self.now > self.last_change() + 5 * 60
            && watch.is_some_and(|it| it.state["was_sound"] == true);
        let is_reported = self.forge.issues.values().any(is_an_incidents);
        self.require(!is_due || is_reported, || "the base is red, and nobody was told".into());
    }

    pub fn check_adoption(&mut self, pr: u64, issue: u64, attempt: u64) {
        self.reached.insert("adoption");
        self.ledger.rested.insert(attempt);
        let before = self.forge.prs[&pr].issue;
        self.require(before == 0 || before == issue, || {
            format!("#{pr} was adopted by #{before} and by #{issue}")
        });
    }

    pub(super) fn check_done(&mut self, attempt: &Attempt) {
        let number = attempt.item.number;
        if self.is_a_convoy(number) {
            self.reached.insert("convoy");
            let is_open = |child: &u64| !self.forge.issues[child].is_closed;
            let open = self.forge.children(number).into_iter().find(is_open);
            return self.require(open.is_none(), || format!("#{number} is done before {open:?}"));
        }
        let own = self.forge.pr_of(attempt.id).map(|it| &self.forge.prs[&it]);
        if let Some(merge) = own.and_then(|pr| pr.merged_below_as) {
            let has_landed =
                self.forge.prs.values().any(|pr| pr.merged_as > 0 && self.forge.contains(pr.head, merge));
            return self
                .require(has_landed, || format!("#{number} is done, and only on another PR's branch"));
        }
        let merged: Vec<_> = self
            .forge
            .prs
            .values()
            .filter(|pr| pr.attempt == attempt.id && pr.end == Some(PrEnd::Merged))
            .map(|pr| pr.merged_as)
            .collect();
        self.reached.extend((merged.len() > 1).then_some("smoke fix"));
        let Some(last) = merged.last() else {
            return self.require(false, || format!("#{number} is done, unmerged"));
        };
        let is_proved = self.scenario.policy.smoke.is_empty()
            || self.workflows[&attempt.item.to_string()].state["work"]["relatives"]["ancestry"]["is_mending"]
                == true
            || self.forge.smoke.range(last..).any(|(_, result)| *result == CheckState::Succeeded);
        self.require(is_proved, || format!("#{number} is done, and no smoke check has passed"));
    }

    pub(super) fn witness_order(&mut self, id: &str) {
        let work = &self.workflows[id].state["work"];
        let on = &work["wait"]["on"];
        let seen = [
            ("blocker", on.get("blockers").is_some()),
            ("prerequisite", on.get("prerequisite").is_some()),
            ("park", on.get("wake").is_some()),
            ("held merge", on["gate"].get("smoke_of").is_some()),
            ("smoke failure", work["landed"]["is_blamed"] == true),
        ];
        let rests = seen.iter().any(|(what, is_seen)| *is_seen && *what != "held merge")
            || work["change"]["stack"]["seen"]["lower_rests"] == true
            || on.get("lower").is_some()
            || work["landed"].is_object()
            || work["relatives"]["ancestry"]["is_mending"] == true
            || work["relatives"]["children"].is_object();
        self.ledger.rested.extend(work["assignment"]["attempt"].as_u64().filter(|_| rests));
        self.reached.extend(seen.into_iter().filter_map(|(what, is_seen)| is_seen.then_some(what)));
    }

    /// After the calm, the label and the fleet's holds say what is so.
    pub fn check_what_is_shown(&mut self) {
        for (number, issue) in self.forge.issues.clone() {
            let workflow =
                self.workflows.get(&item(number).to_string()).filter(|it| it.machine == Machine::Issue);
            if workflow.is_some_and(|it| {
                it.state["running"]["calls"].as_object().is_some_and(|calls| !calls.is_empty())
            }) {
                continue;
            }
            let is_parked = workflow.is_some_and(|it| it.view.phase == "parked");
            let is_blamed = workflow.is_some_and(|it| it.state["work"]["landed"]["is_blamed"] == true);
            // A look is sure to have come only after a webhook, so a priority is checked only where none was lost.
            let wanted = Priority::of_labels(issue.priority);
            let shown = workflow
                .filter(|it| it.view.phase != "done" && it.view.phase != "cancelled")
                .map(|it| Priority::of_watches(&it.view.watches));
            let has_its_priority = self.scenario.mishaps > 0
                || self.is_broken("Observe")
                || wanted.is_none()
                || shown.is_none()
                || shown == wanted;
            let was_checked = wanted.is_some() && shown == wanted;
            let holds_merges = self.fleet_status().permits_of(&item(number)).contains(&Permit::HoldMerges);
            self.reached.extend(was_checked.then_some("priority"));
            self.require(has_its_priority, || {
                format!("#{number} has the priority {shown:?}, against its label")
            });
            self.require(issue.shows_waiting == is_parked, || {
                format!("#{number} is parked: {is_parked}, against its label")
            });
            self.require(holds_merges == is_blamed, || {
                format!("#{number} broke a smoke check: {is_blamed}, against the fleet")
            });
        }
    }
}

fn is_an_incidents(issue: &Issue) -> bool {
    matches!(issue.filed_for, Some((_, Purpose::Incident)))
}
