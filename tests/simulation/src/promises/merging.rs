//! Safe merge.
//!
//! A merge is judged by the forge as it truly is, with one allowance: after a stale read, by the forge as it
//! was before its newest change, at most 20 seconds ago. The head is pinned, and so gets no allowance.

use rig_lifecycle::{
    command::Command,
    gate::{ReviewVerdict, Stance},
    settings::policy::{ApprovalMode, LandingMode, Merger},
};

use crate::{
    forge::{Forge, Pr, WRITERS, item},
    world::World,
};
use rig_proto::Phase;

impl World {
    /// A green `rig/gate` lets the queue or the repo's own automation merge, so it promises as much as a merge.
    pub fn check_clearance(&mut self, read: &Forge, number: u64) {
        let flaw = self.flaw(read, &read.prs[&number]);
        self.require(flaw.is_none(), || format!("#{number} was cleared though {}", flaw.unwrap_or_default()));
    }

    pub fn check_merge(&mut self, read: &Forge, number: u64) {
        self.check_clearance(read, number);
        let pr = &read.prs[&number];
        let is_rigs_job = self.scenario.policy.merge == Merger::Rig;
        self.require(is_rigs_job, || format!("rig merged #{number}, which is for the repo's automation"));
        self.check_no_work_is_dropped(pr);
        self.check_tested_together(read, pr);
        let keeps_all = pr.peoples_commits.iter().all(|commit| read.contains(pr.head, *commit));
        self.require(keeps_all, || format!("#{number} was merged without a person's commit"));
    }

    /// The base must become a tree that CI has passed, or a step towards one in the order that was tested. A person's push
    /// or merge that a stale read hid is excused, and so are all of them once rig has said that it gave up on those.
    fn check_tested_together(&mut self, read: &Forge, pr: &Pr) {
        let (forge, policy, rules) = (self.forge.clone(), &self.scenario.policy, &self.scenario.rules);
        if policy.landing == LandingMode::Direct || rules.merge_queue {
            return;
        }
        let ticket = self.workflows[&item(pr.issue).to_string()].state["work"]["change"]["pr"]["seen"]["boarding"]["ticket"].clone();
        let excused_after = if ticket["merge"]["is_untested"] == true { 0 } else { read.base };
        let by_rig: Vec<_> = self.ledger.merged_by_rig.iter().map(|change| Ok(*change)).collect();
        let (own, settled) = (forge.commits[pr.head].change, forge.tree(excused_after, &[]));
        let mut result = forge.tree(forge.base, &[own]);
        result.retain(|it| *it == Ok(own) || settled.contains(it) || by_rig.contains(it));
        let was_tested = (0..forge.commits.len()).any(|it| {
            forge.commits[it].is_green()
                && result.is_subset(&forge.tree(forge.commits[it].base, &forge.changes_of(it)))
        });
        self.ledger.merged_by_rig.push(own);
        self.reached.extend((forge.commits[pr.head].base < forge.base).then_some("landing by train"));
        self.require(was_tested, || format!("#{} landed on a base that CI has not passed it with", pr.issue));
    }

    /// After the calm, no gate is left green on a PR that must not be merged.
    pub fn check_gates(&mut self) {
        let forge = self.forge.clone();
        for number in forge.open_prs() {
            let pr = &forge.prs[&number];
            let has_ended = self.store.endings.contains_key(&pr.attempt);
            let is_held = self
                .running_status(pr.issue)
                .is_some_and(|it| it.pr == number as u32 && it.is(Phase::Paused));
            let is_wrong = forge.commits[pr.head].gate_is_green && (has_ended || is_held);
            self.require(!is_wrong, || format!("the gate of #{number} was left green"));
        }
    }

    fn is_held_by_another(&self, pr: &Pr) -> bool {
        let (fleet, own) = (self.fleet_status(), item(pr.issue));
        let helps_to_repair = self
            .workflows
            .get(&own.to_string())
            .is_some_and(|it| it.state["work"]["relatives"]["ancestry"]["is_mending"] == true);
        !helps_to_repair && fleet.merge_holders(&own, None).iter().any(|holder| self.is_under_way(holder))
    }

    /// By a writer, for a time that cannot have passed yet.
    fn is_parked(&self, forge: &Forge, pr: &Pr) -> bool {
        let last = forge
            .said_to(pr.issue, pr.attempt)
            .filter(|it| matches!(it.command, Some(Command::Park(_) | Command::Resume)))
            .last();
        self.ledger.resumes_by_hand == 0
            && last
                .is_some_and(|it| it.command == Some(Command::Park("10m".into())) && self.now < it.at + 600)
    }

    fn flaw(&self, forge: &Forge, pr: &Pr) -> Option<&'static str> {
        let (head, issue, rules) = (&forge.commits[pr.head], &forge.issues[&pr.issue], &self.scenario.rules);
        let commands = |command: Command| {
            let given =
                forge.said_to(pr.issue, pr.attempt).filter(move |it| it.command.as_ref() == Some(&command));
            given.filter_map(|comment| comment.head)
        };
        let review = pr.rig_reviews.iter().rfind(|review| review.head == pr.head);
        let is_reviewed = review.is_some_and(|review| review.verdict == ReviewVerdict::Passed)
            // rig remembers this command, so a stale read does not take it back.
            || (self.forge.said_to(pr.issue, pr.attempt))
                .any(|it| it.command == Some(Command::OverrideReview) && it.head == Some(pr.head));
        let standing = || WRITERS.iter().filter_map(|by| pr.reviews.iter().rfind(|review| review.by == *by));
        let is_this_change = |commit: usize| forge.commits[commit].change == head.change;
        let approvals =
            standing().filter(|it| it.stance == Stance::Approves && is_this_change(it.head)).count();
        let is_approved = self.scenario.policy.approval == ApprovalMode::Auto
            || approvals > 0
            || commands(Command::Approve(None)).any(is_this_change);
        let said = || forge.said_to(pr.issue, pr.attempt);
        let has_unread =
            said().any(|it| it.command.is_none() && !self.ledger.was_read(pr.attempt, &it.key()));
        let orders = || said().filter_map(|comment| comment.command.as_ref());
        let last_switch = orders().filter(|it| matches!(it, Command::Pause | Command::Resume)).last();
        [
            (pr.aimed_at.is_some(), "it is aimed at another PR's branch"),
            (!head.carries.is_empty() && head.change < pr.stacked_until, "it has another PR's change in it"),
            (has_unread, "no finished turn has read a writer's message"),
            (orders().any(|it| *it == Command::Cancel), "it was cancelled"),
            (last_switch == Some(&Command::Pause) && self.ledger.resumes_by_hand == 0, "it is paused"),
            (self.is_parked(forge, pr), "it is parked"),
            (self.is_held_by_another(pr), "another item holds the merges"),
            (!head.is_green(), "CI is not green"),
            (!is_reviewed, "its head has not passed review"),
            (!is_approved || approvals < rules.approvals, "its head is not approved"),
            (standing().any(|review| review.stance == Stance::Objects), "a writer objects"),
            (pr.has_hold_label, "it has a hold label"),
            (rules.up_to_date && !rules.merge_queue && head.base < forge.base, "it is behind its base"),
            (
                issue.is_closed || !issue.is_labelled || issue.labelling > pr.attempt,
                "its issue was withdrawn",
            ),
        ]
        .into_iter()
        .find_map(|(applies, flaw)| applies.then_some(flaw))
    }
}
