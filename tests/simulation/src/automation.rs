//! What the repo does by itself: webhooks, CI, the merge queue and its own auto-merge.

use rig_lifecycle::{
    gate::{CheckState, PrEnd},
    names::GATE_STATUS,
    reference::Reference,
    settings::policy::Merger,
    watch::Watch,
};
use rig_proto::Signal;

use crate::{
    forge::{BASE, CHECKS, CommitId, Pr, WRITERS, base_sha, item, sha},
    world::{DISORDER, Event, World, wake_up},
};

impl World {
    pub fn announce(&mut self, watch: Watch) {
        self.webhook(&watch.key(&item(0).repo));
    }

    /// A parked item looks only once a day, so the poller makes up for a lost event.
    fn announce_by_poller_too(&mut self, watch: Watch) {
        for id in self.watchers(&watch.key(&item(0).repo)) {
            self.after(DISORDER, Event::Deliver(id, wake_up(Signal::Refresh)));
        }
        self.announce(watch);
    }

    pub fn announce_pr(&mut self, number: u64) {
        self.announce(Watch::Pr(number));
        self.announce(Watch::PrItself(number));
    }

    pub fn close_issue_now(&mut self, number: u64) {
        let now = self.now;
        self.edit().add_event(number, "closed", WRITERS[0], now);
        let base = self.forge.base;
        let issue = self.edit().issue(number);
        (issue.is_closed, issue.closed_at) = (true, base);
        self.announce(Watch::Issue(number));
        self.announce_by_poller_too(Watch::Other(Reference::own(number)));
    }

    pub fn move_branch(&mut self, branch: &str, tip: CommitId) {
        self.edit().branches.insert(branch.to_owned(), tip);
        self.within(20, Event::StartChecks(tip));
        if let Some(number) = self.forge.pr_from(branch).filter(|number| self.forge.prs[number].end.is_none())
        {
            let pr = self.edit().pr(number);
            (pr.head, pr.is_queued) = (tip, false);
            self.announce_pr(number);
        }
    }

    pub fn move_base(&mut self, is_red: bool) {
        self.edit().advance_base(is_red);
        self.announce(Watch::Branch(BASE.into()));
        self.announce_base();
        if !self.scenario.policy.smoke.is_empty() {
            let result = if self.forge.smoke_is_broken { CheckState::Failed } else { CheckState::Succeeded };
            self.within(90, Event::FinishSmoke(self.forge.base, result));
        }
    }

    pub fn finish_smoke(&mut self, base: u32, result: CheckState) {
        self.note(|| format!("the smoke check of version {base} is {result:?}"));
        self.edit().smoke.insert(base, result);
        self.announce(Watch::Sha(base_sha(base)));
    }

    /// Runs the checks that have not run, failed or were cancelled. Answers whether there were any.
    pub fn start_checks(&mut self, commit: CommitId) -> bool {
        let before = self.forge.commits[commit].checks.len();
        let is_for_the_base = self.forge.commits[commit].carries.is_empty()
            || self.forge.prs.values().any(|pr| pr.head == commit && pr.aimed_at.is_none());
        for check in CHECKS.into_iter().take(if is_for_the_base || !self.scenario.tests_only_for_the_base {
            2
        } else {
            1
        }) {
            let newest = self.forge.commits[commit].newest_run(check);
            if !matches!(newest, Some(CheckState::Running | CheckState::Succeeded)) {
                let runs = &mut self.edit().commits[commit].checks;
                runs.push((check, CheckState::Running));
                let run = runs.len() - 1;
                self.within(60, Event::FinishCheck(commit, run));
            }
        }
        self.forge.commits[commit].checks.len() > before
    }

    pub fn finish_check(&mut self, commit: CommitId, run: usize) {
        let tested = &self.forge.commits[commit];
        let is_broken = tested.fails_ci
            || (self.scenario.has_clashes && self.forge.clashes(commit))
            || self.forge.red_bases.contains(&tested.base);
        let state = if is_broken && tested.checks[run].0 == CHECKS[1] {
            CheckState::Failed
        } else if self.bad_luck(8) {
            self.dice.pick(&[CheckState::Failed, CheckState::Abandoned])
        } else {
            CheckState::Succeeded
        };
        self.note(|| format!("a check of {} is {state:?}", sha(commit).short()));
        self.edit().commits[commit].checks[run].1 = state;
        self.announce(Watch::Sha(sha(commit)));
        self.prompt_auto_merge();
    }

    pub fn prompt_auto_merge(&mut self) {
        if self.scenario.policy.merge == Merger::External {
            self.forge.open_prs().into_iter().for_each(|pr| self.within(30, Event::RepoMerges(pr)));
        }
    }

    /// The queue and the auto-merge know the branch's rules and CI, and nothing of rig's review.
    pub fn repo_merges(&mut self, number: u64) {
        let (pr, rules) = (&self.forge.prs[&number], &self.scenario.rules);
        let head = &self.forge.commits[pr.head];
        let is_allowed = head.is_green()
            && !pr.is_draft
            && !self.forge.conflicts(pr.head)
            && (head.gate_is_green || !rules.requires(GATE_STATUS));
        let is_external = self.scenario.policy.merge == Merger::External;
        if pr.aimed_at.is_some() {
            let is_held = !is_external || pr.is_draft;
            self.require(is_held, || {
                format!("the repo's automation may merge #{number} into the PR below it")
            });
        } else if pr.is_queued && (!is_allowed || self.bad_luck(20)) {
            self.note(|| format!("the queue ejects #{number}"));
            self.edit().pr(number).is_queued = false;
            self.announce_pr(number);
        } else if is_allowed && (is_external || self.forge.prs[&number].is_queued) {
            self.reached.insert(if is_external { "external merge" } else { "merge queue" });
            self.end_pr(number, PrEnd::Merged);
        }
    }

    pub fn end_pr(&mut self, number: u64, end: PrEnd) {
        if self.forge.prs[&number].end.is_some() {
            return;
        }
        self.note(|| format!("#{number} is {end:?}"));
        let is_merged = end == PrEnd::Merged;
        let was_cleared = self.forge.commits[self.forge.prs[&number].head].gate_is_green;
        let pr = self.edit().pr(number);
        (pr.end, pr.is_queued, pr.merged_uncleared) = (Some(end), false, is_merged && !was_cleared);
        if let Some(branch) = self.forge.prs[&number].aimed_at.clone().filter(|_| is_merged) {
            self.merge_below(number, &branch);
        } else if is_merged {
            let attempt = self.forge.prs[&number].attempt;
            let is_a_fix = self.forge.prs.range(..number).any(|(_, pr)| pr.attempt == attempt);
            self.edit().smoke_is_broken = (self.forge.smoke_is_broken && !is_a_fix) || self.bad_luck(50);
            self.move_base(self.forge.base_is_red());
            self.edit().pr(number).merged_as = self.forge.base;
            let change = self.forge.commits[self.forge.prs[&number].head].change;
            *self.edit().landed.last_mut().unwrap() = Some(change);
            self.delete_merged_branch(number);
        }
        self.announce_pr(number);
        self.announce(Watch::Other(Reference::own(number)));
    }

    fn merge_below(&mut self, number: u64, branch: &str) {
        self.reached.insert("merge into the lower PR");
        let (head, tip) = (self.forge.prs[&number].head, self.forge.branches[branch]);
        let merge = self.edit().commit(vec![head, tip]);
        self.edit().pr(number).merged_below_as = Some(merge);
        self.move_branch(branch, merge);
    }

    /// The merge itself may delete the branch, which retargets the PRs on it. A person's deletion closes them.
    fn delete_merged_branch(&mut self, number: u64) {
        let (branch, fate) = (self.forge.prs[&number].branch.clone(), self.dice.below(4));
        let is_on_it = |pr: &Pr| pr.end.is_none() && pr.aimed_at.as_ref() == Some(&branch);
        let upper: Vec<_> =
            self.forge.prs.iter().filter(|(_, pr)| is_on_it(pr)).map(|(number, _)| *number).collect();
        if fate > 1 {
            return;
        }
        self.edit().deleted_branches.insert(branch);
        for number in upper {
            if fate == 0 {
                self.edit().aim_at_the_base(number);
            } else {
                self.edit().pr(number).end = Some(PrEnd::Closed);
            }
            self.announce_pr(number);
        }
    }
}
