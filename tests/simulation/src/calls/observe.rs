//! The calls that run the real rules on what the forge shows: claiming, looking, and clearing a head.

use rig_lifecycle::{
    calls::{TipClaim, *},
    contract::Failure,
    facts::{Details, Identity, LastEdit, Missing, PullFacts},
    gate::{PrEnd, Refusal},
    names::{Attempt, Sha},
    rules::{
        Context,
        claim::{self, ClaimFacts},
        family::{is_a_prerequisite, joins_its_parent},
        look,
        reviews::{self, ReviewFacts},
        train,
    },
};

use super::Answer;
use crate::{
    facts::shown_reviews,
    forge::{BASE, Forge, RIG, WRITERS, commit_id, item},
    promises::lasting::LASTING_ERROR,
    world::{Event, World},
};

pub(super) fn not_found() -> Failure {
    Failure::Error("404 Not Found".into())
}

impl World {
    pub(super) fn judge<T>(&self, rule: impl FnOnce(&Context) -> T) -> T {
        let rig = &Identity { login: RIG.into(), app_slug: Some("rig-dev".into()), scopes: None };
        let has_write_access = &|user: &rig_lifecycle::facts::User| WRITERS.contains(&user.login.as_str());
        rule(&Context {
            now: self.timestamp(),
            settings: &self.scenario.settings,
            rig,
            reviewer: rig,
            has_write_access,
        })
    }

    /// Nobody edits an issue here.
    pub(super) fn judge_unedited<T>(&self, rule: impl FnOnce(&Details, &Context) -> Result<T, Missing>) -> T {
        let last_edits = self.forge.issues.keys().map(|number| (*number, LastEdit::default())).collect();
        self.judge(|context| rule(&Details { last_edits, ..Details::default() }, context)).unwrap()
    }

    pub(super) fn claim(&mut self, ClaimIssue { item: claimed }: ClaimIssue) -> Claim {
        let (forge, number) = (self.read(), claimed.number);
        let facts = ClaimFacts {
            issue: forge.shown_issue(number),
            events: forge.shown_events(number),
            labelling: self.labelling(&forge, number),
            comments: forge.shown_comments(number),
        };
        let accepted = match self.judge(|context| claim::accept(&claimed, &facts, context)) {
            Ok(accepted) => accepted,
            Err(decline) => return Claim::Declined(decline),
        };
        let (assignment, _) = self.judge_unedited(|edits, context| accepted.assignment(edits, context));
        let parent = match &accepted.labelling.authorized {
            Some(authorized) => authorized.authorization.parent.clone(),
            None => forge.issues[&number].parent.and_then(|parent| {
                let is_a_prerequisite = self.judge(|context| is_a_prerequisite(context.rig, accepted.issue));
                let attempt = Attempt { item: item(parent), id: self.forge.issues[&parent].labelling };
                joins_its_parent(is_a_prerequisite, &self.running_status(parent)?)
                    .then_some(Parent { attempt, is_convoy: !is_a_prerequisite })
            }),
        };
        if let Some(parent) = parent {
            self.store.parents.entry(assignment.attempt).or_insert((accepted.attempt.clone(), parent));
        }
        let branch = format!("rig/issue-{number}-{}", assignment.attempt);
        Claim::Won(Box::new(Assignment { branch, status_comment: 1, ..assignment }))
    }

    pub(super) fn observe(&mut self, call: Observe) -> Answer<Observe> {
        let forge = self.read();
        self.look(&forge, &call)
    }

    fn look(&mut self, forge: &Forge, call: &Observe) -> Answer<Observe> {
        let is_there = call.candidate.as_ref().is_none_or(|it| forge.prs.contains_key(&it.pr));
        let has_its_lower = call.query.stack.as_ref().is_none_or(|it| forge.prs.contains_key(&it.lower.pr));
        if !is_there || !has_its_lower || !forge.issues.contains_key(&call.attempt.item.number) {
            return Err(not_found());
        }
        let mut snapshot = self.snapshot(forge, call);
        if self.is_broken("Observe") {
            snapshot.pull = snapshot.pull.map(|it| PullFacts::of_the_pull_alone(it.pull));
            (snapshot.unread, snapshot.stack) = (Some(LASTING_ERROR.into()), None);
        }
        loop {
            (self.tamper)(&mut snapshot);
            match self.judge(|context| look::observe(call, &snapshot, context)) {
                Ok(observed) => return Ok(observed.observation),
                Err(missing) => self.add_detail(missing, forge, call, &mut snapshot.details),
            }
        }
    }

    /// Makes the gate green if the rules have nothing against the head, and returns what they saw then.
    fn clear(&mut self, forge: &Forge, head: &Sha, look: &Observe) -> Result<Option<PrSeen>, Failure> {
        if self.is_broken("Observe") {
            return Err(Failure::Error(LASTING_ERROR.into()));
        }
        let seen = self.look(forge, look)?.pr;
        let seen = seen
            .filter(|it| it.head == *head && it.refusal.as_ref().is_none_or(Refusal::leaves_it_to_github));
        if seen.is_some() {
            self.check_clearance(forge, look.candidate.as_ref().expect("a PR was seen").pr);
            self.set_gate(head, true);
        }
        Ok(seen)
    }

    fn set_gate(&mut self, head: &Sha, is_green: bool) {
        if self.forge.commits[commit_id(head)].gate_is_green != is_green {
            self.edit().commits[commit_id(head)].gate_is_green = is_green;
            self.prompt_auto_merge();
        }
    }

    pub(super) fn open_gate(&mut self, OpenGate { head, look }: OpenGate) -> Answer<OpenGate> {
        let forge = self.read();
        self.reached.insert("gate opened");
        Ok(self.clear(&forge, &head, &look)?.is_some())
    }

    pub(super) fn close_gate(
        &mut self,
        CloseGate { pr, head, was_green, .. }: CloseGate,
    ) -> Answer<CloseGate> {
        if self.forge.prs[&pr.number].end != Some(PrEnd::Merged) {
            self.set_gate(&head, false);
            if was_green && self.forge.prs[&pr.number].is_queued {
                self.edit().pr(pr.number).is_queued = false;
            }
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, Merge { head, look }: Merge) -> Answer<Merge> {
        let (forge, number) = (self.read(), look.candidate.as_ref().expect("a merge names its PR").pr);
        let is_cleared = self.clear(&forge, &head, &look)?.is_some_and(|it| it.refusal.is_none());
        let pr = &self.forge.prs[&number];
        if !is_cleared || pr.head != commit_id(&head) {
            return Ok(MergeOutcome::NotCleared);
        }
        let (now, claims) = (self.timestamp(), &mut self.store.tip_claims);
        let needs_a_claim = train::orders_merges(&self.scenario.policy, &self.scenario.rules);
        if needs_a_claim && !train::may_claim(claims.get(&forge.base), number, now) {
            return Ok(MergeOutcome::NotCleared);
        }
        if pr.end.is_some() || pr.is_draft || self.forge.conflicts(pr.head) || self.mishap() {
            return Ok(MergeOutcome::Refused("Pull Request is not mergeable".into()));
        }
        self.store.tip_claims.insert(forge.base, TipClaim { pr: number, at: now });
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

    pub(super) fn observe_pr(&mut self, ObservePr { pr, .. }: ObservePr) -> Answer<ObservePr> {
        let forge = self.read();
        let pull = forge.shown_pull(pr.number).ok_or_else(not_found)?;
        let same_change = forge.same_change(commit_id(&pull.head.sha)).map(crate::forge::sha).collect();
        let facts = ReviewFacts {
            pull,
            same_change,
            default_branch: BASE.into(),
            reviews: shown_reviews(&forge.prs[&pr.number]),
            comments: None,
        };
        Ok(facts
            .pull
            .is_open()
            .then(|| self.judge(|context| reviews::reviewable(&facts, &self.scenario.policy, context))))
    }
}
