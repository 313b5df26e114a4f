//! Reading the forge, running the real gate on what was read, and merging.

use rig_lifecycle::{
    calls::*,
    command::Command,
    contract::Failure,
    gate::{self, *},
    names::{Attempt, Key},
};

use super::Answer;
use crate::{
    forge::{BASE, CHECKS, Forge, OUTSIDER, Pr, base_sha, commit_id, sha},
    world::{Event, World},
};

fn find_pr(forge: &Forge, number: u64) -> Result<&Pr, Failure> {
    forge.prs.get(&number).ok_or_else(|| Failure::Error("404 Not Found".into()))
}

impl World {
    pub(super) fn claim(&mut self, ClaimIssue { item }: ClaimIssue) -> Claim {
        let issue = self.read().issues.get(&item.number).cloned().unwrap_or_default();
        if let Some(status) = self.store.endings.get(&issue.labelling) {
            return Claim::Declined(Decline::Ended(Box::new(status.clone())));
        }
        if issue.is_closed || !issue.is_labelled {
            return Claim::Declined(Decline::NotLabelled);
        }
        Claim::Won(Box::new(Assignment {
            attempt: issue.labelling,
            by: "maintainer".into(),
            title: "Mend the widget".into(),
            url: format!("https://github.com/acme/app/issues/{}", item.number),
            branch: format!("rig/issue-{}-{}", item.number, issue.labelling),
            status_comment: 1,
            brief: Some(Attempt { item, id: issue.labelling }.key("issue")),
            cursors: Cursors { issue_comment: issue.labelling, ..Cursors::default() },
            depth: issue.depth,
            ..Assignment::default()
        }))
    }

    pub(super) fn observe(&mut self, call: Observe) -> Answer<Observe> {
        let forge = self.read();
        self.look(&forge, &call)
    }

    pub(super) fn merge(&mut self, Merge { head, look }: Merge) -> Answer<Merge> {
        let (forge, number) = (self.read(), look.candidate.as_ref().expect("a merge names its PR").pr);
        let is_cleared =
            self.look(&forge, &look)?.pr.is_some_and(|it| it.refusal.is_none() && it.head == head);
        let pr = &self.forge.prs[&number];
        if !is_cleared || pr.head != commit_id(&head) {
            return Ok(MergeOutcome::NotCleared);
        }
        if pr.end.is_some() || pr.is_draft || self.forge.conflicts(pr.head) || self.mishap() {
            return Ok(MergeOutcome::Refused("Pull Request is not mergeable".into()));
        }
        self.check_merge(&forge, number);
        if self.scenario.rules.merge_queue {
            self.edit().pr(number).is_queued = true;
            self.within(120, Event::RepoMerges(number));
            return Ok(MergeOutcome::Enqueued);
        }
        self.reached.insert("merge by rig");
        self.end_pr(number, PrEnd::Merged);
        Ok(MergeOutcome::Merged)
    }

    pub(super) fn observe_pr(&mut self, call: ObservePr) -> Answer<ObservePr> {
        let forge = self.read();
        let (pr, policy) = (find_pr(&forge, call.pr.number)?, &self.scenario.policy);
        Ok(pr.end.is_none().then(|| Reviewable {
            head: sha(pr.head),
            base: BASE.into(),
            reviewed: pr.rig_reviews.last().is_some_and(|review| review.head == pr.head),
            is_followed: false,
            command: None,
            ignore: Vec::new(),
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
        }))
    }

    fn look(
        &mut self,
        forge: &Forge,
        Observe { attempt, cursors, candidate, inquiry, .. }: &Observe,
    ) -> Answer<Observe> {
        let issue = forge.issues.get(&attempt.item.number).ok_or(Failure::Error("404 Not Found".into()))?;
        let (mut cursors, standing) = (cursors.clone(), self.standing(forge, attempt, inquiry));
        let withdrawn = [
            (issue.labelling > attempt.id, Withdrawal::Relabelled),
            (issue.labelling == attempt.id && !issue.is_labelled, Withdrawal::Unlabelled),
            (issue.is_closed, Withdrawal::Closed),
        ];
        let withdrawn = withdrawn.into_iter().find_map(|(applies, withdrawal)| applies.then_some(withdrawal));
        let mut heard = Vec::new();
        for comment in forge.said_to(attempt.item.number, cursors.issue_comment) {
            cursors.issue_comment = comment.id;
            heard.push(comment.command.clone().map_or(Heard::Message(comment.key()), |command| {
                Heard::Command {
                    by: comment.by.into(),
                    comment: comment.id,
                    command,
                    head: comment.head.map(sha),
                }
            }));
        }

        let busy = (withdrawn.is_some() || standing.holds_the_gate())
            .then_some(Busy::Held)
            .or(heard.iter().any(Heard::holds_the_gate).then_some(Busy::UnreadMessage));
        let pr = candidate.as_ref().map(|it| self.judge(forge, it, busy.or(it.busy))).transpose()?;
        let terms = Ok(ItemPolicy::new(&self.scenario.policy, BASE, false));
        Ok(Observation {
            withdrawn,
            tampered_by: None,
            terms,
            heard,
            cursors,
            pr,
            choice: Default::default(),
            pipeline_thread: None,
            standing,
        })
    }

    fn judge(&mut self, forge: &Forge, candidate: &Candidate, busy: Option<Busy>) -> Result<PrSeen, Failure> {
        let (pr, now) = (find_pr(forge, candidate.pr)?, self.timestamp());
        // Runs are only ever added or finished, so these two numbers tell any change.
        let runs = &forge.commits[pr.head].checks;
        let running = runs.iter().filter(|(_, state)| *state == CheckState::Running).count();
        let digest = format!("{:06}{:03}{running:03}", pr.head, runs.len());
        let checks = candidate.checks.clone().filter(|it| it.digest == digest);
        let checks = checks.unwrap_or(ChecksSeen { digest, since: now });
        let checks_settled = now >= checks.since + self.scenario.settings.timing.settle;
        let mut facts = Facts { busy, checks_settled, ..self.facts(forge, pr, candidate) };
        (self.tamper)(&mut facts);

        let policy = &self.scenario.policy;
        let verdict = gate(&facts, policy);
        let refusal = verdict.refusal().cloned();
        let evidence = match &refusal {
            Some(Refusal::Repair(Defect::FailedChecks(_))) => Some(format!("checks-{}", checks.digest)),
            Some(Refusal::Repair(Defect::Findings)) => Some(format!("findings-{}", pr.rig_reviews.len())),
            _ => None,
        };
        let has_failed = forge.commits[pr.head].newest_run(CHECKS[1]) == Some(&CheckState::Failed);
        let health =
            if forge.base_is_red() && has_failed { BaseHealth::Failing } else { BaseHealth::Passing };
        let seen = PrSeen {
            checklist: gate::Checklist::of(&facts, policy),
            head: sha(pr.head),
            base: matches!(refusal, Some(Refusal::Repair(Defect::FailedChecks(_))))
                .then(|| BaseSeen { tip: base_sha(forge.base), health }),
            evidence: evidence.map(|name| Key(format!("items/123456789/{}/{name}", candidate.pr))),
            checks,
            review: facts.review.as_ref().filter(|it| it.head == facts.pull.head).map(|it| it.verdict),
            review_summary: None,
            review_cost_usd: pr.rig_reviews.last().map_or(0.0, |review| review.cost_usd),
            ignored_failures: ignored_failures(&facts, policy),
            draft: gate::draft(&facts, policy, &verdict, pr.is_draft),
            is_queued: pr.is_queued && refusal.is_none(),
            merged_uncleared: pr.merged_uncleared,
            refusal,
        };
        if pr.end.is_none() && facts.lineage != Lineage::Precedes {
            self.show_gate(
                forge,
                candidate.pr,
                seen.refusal.as_ref().is_none_or(Refusal::leaves_it_to_github),
            );
        }
        Ok(seen)
    }

    fn show_gate(&mut self, forge: &Forge, number: u64, is_green: bool) {
        let pr = &forge.prs[&number];
        if is_green {
            self.check_clearance(forge, number);
        } else if pr.is_queued {
            self.edit().pr(number).is_queued = false;
        }
        if self.forge.commits[pr.head].gate_is_green != is_green {
            self.edit().commits[pr.head].gate_is_green = is_green;
            self.prompt_auto_merge();
        }
    }

    fn facts(&mut self, forge: &Forge, pr: &Pr, candidate: &Candidate) -> Facts {
        let head = &forge.commits[pr.head];
        let lineage = match candidate.last_push.as_ref().map(commit_id).filter(|_| pr.end.is_none()) {
            Some(pushed) if self.forge.contains(pr.head, pushed) => Lineage::Contains,
            Some(pushed) if self.forge.contains(pushed, pr.head) => Lineage::Precedes,
            Some(_) => Lineage::Rewritten,
            None => Lineage::Contains,
        };
        let checks = head.checks.iter().cloned().zip(1..).map(|((name, state), id)| Check {
            name: name.into(),
            reporter: "ci".into(),
            app: None,
            link: None,
            id,
            state,
            is_background: false,
        });
        let reviews = pr.reviews.iter().filter(|it| it.by != OUTSIDER).map(|it| PersonReview {
            id: it.id,
            by: it.by.into(),
            head: Some(sha(it.head)),
            stance: it.stance,
        });
        let approvals = (forge.said_to(pr.issue, pr.attempt.max(candidate.approvals_after)))
            .filter(|it| matches!(it.command, Some(Command::Approve(_))))
            .map(|it| Approval { id: it.id, by: it.by.into(), head: it.head.map(sha) });
        Facts {
            pull: Pull {
                end: pr.end.clone(),
                head: sha(pr.head),
                base: BASE.into(),
                is_a_persons_draft: pr.is_draft && candidate.own_drafts.is_none(),
                labels: pr.has_hold_label.then(|| "do-not-merge".into()).into_iter().collect(),
                mergeable: (!self.mishap()).then(|| !forge.conflicts(pr.head)),
                state: MergeState::Other,
                is_behind: head.base < forge.base,
            },
            base: candidate.base.clone(),
            busy: None,
            held_by: self.merge_holder(pr).inspect(|_| _ = self.reached.insert("held merge")),
            lineage,
            rules: self.scenario.rules.clone(),
            checks: checks.collect(),
            checks_settled: false,
            checks_are_partial: false,
            review: pr.rig_reviews.last().map(|it| RigReview { head: sha(it.head), verdict: it.verdict }),
            reviews: reviews.collect(),
            approvals: approvals.collect(),
            same_change: (0..pr.head)
                .filter(|it| forge.commits[*it].change == head.change)
                .map(sha)
                .collect(),
            unresolved_threads: 0,
            words: candidate.words.clone(),
            changed_paths: Some(vec!["src/widget.rs".into()]),
        }
    }
}
