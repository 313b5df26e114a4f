//! The agent and the reviewer: turns with every outcome, and what they cost.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use rig_lifecycle::{calls::*, contract::Input, names::Key};
use rig_proto::Signal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Flight;
use crate::{
    forge::{BASE, CommitId, base_sha, commit_id, sha},
    world::World,
};

const CREDENTIAL: &str = "credential";
const WORKER: &str = "worker";

#[derive(Default)]
pub struct Session {
    pub cost_usd: f64,
    checkpoint: Option<u32>,
    /// The head of the agent's clone.
    clone: Option<CommitId>,
    branch: String,
    outcomes: BTreeMap<u32, DevOutcome>,
    pub findings: BTreeMap<(u32, CommitId), Key>,
}

impl Session {
    /// The newest outcome, if the clone is on this branch.
    pub fn work_for(&self, branch: &str) -> Option<&DevOutcome> {
        self.outcomes.values().next_back().filter(|_| self.branch == branch)
    }
}

impl World {
    /// Answers with how long the turn takes.
    pub(super) fn begin_turn(&mut self, ticket: u64, workflow: &str, turn: &Value) -> u64 {
        if let Err(deferral) = self.fleet_status().admit(CREDENTIAL, false, workflow, self.timestamp()) {
            self.reached.insert("shortage");
            self.flights.entry(ticket).and_modify(|flight| flight.deferral = Some(deferral));
            return 0;
        }
        let epoch = Turn::deserialize(turn).unwrap().epoch;
        // A worker that has crashed comes back as another process.
        let process = if self.mishap() { self.next_serial() } else { 0 };
        let payload = json!({ "source": "worker", "actor": WORKER, "id": format!("{process}/{epoch}") });
        if !self.mishap() {
            self.deliver(workflow, Input::Signal { name: Signal::WorkStarted, payload: Ok(payload) });
        }
        5 + self.dice.below(90)
    }

    pub(super) fn dev_turn(&mut self, call: DevTurn, flight: &Flight) -> TurnReport<DevOutcome> {
        let end = match self.session(&call.turn).outcomes.get(&call.turn.number).cloned() {
            Some(outcome) => TurnEnd::Finished(outcome),
            None => self.run_model(&call.turn, flight, 1.0).unwrap_or_else(|| {
                self.check_finished_turn(&call);
                let outcome = self.develop(&call);
                self.session(&call.turn).outcomes.insert(call.turn.number, outcome.clone());
                TurnEnd::Finished(outcome)
            }),
        };
        self.report(&call.turn, end)
    }

    pub(super) fn plan_turn(&mut self, call: PlanTurn, flight: &Flight) -> TurnReport<DevOutcome> {
        let end = match self.session(&call.turn).outcomes.get(&call.turn.number).cloned() {
            Some(outcome) => TurnEnd::Finished(outcome),
            None => self.run_model(&call.turn, flight, 0.25).unwrap_or_else(|| {
                let outcome = self.draft_plan(&call);
                self.session(&call.turn).outcomes.insert(call.turn.number, outcome.clone());
                TurnEnd::Finished(outcome)
            }),
        };
        self.report(&call.turn, end)
    }

    pub(super) fn review_turn(&mut self, call: ReviewTurn, flight: &Flight) -> TurnReport<Key> {
        let place = (call.turn.number, commit_id(&call.head));
        let end = match self.session(&call.turn).findings.get(&place).cloned() {
            Some(findings) => TurnEnd::Finished(findings),
            None => self.run_model(&call.turn, flight, 0.25).unwrap_or_else(|| {
                let findings = call.turn.attempt.key(format!("findings/{}/{}", place.0, call.head));
                self.session(&call.turn).findings.insert(place, findings.clone());
                TurnEnd::Finished(findings)
            }),
        };
        self.report(&call.turn, end)
    }

    pub(super) fn triage_turn(&mut self, call: TriageTurn, flight: &Flight) -> TurnReport<Key> {
        let end = self
            .run_model(&call.turn, flight, 0.25)
            .unwrap_or(TurnEnd::Finished(call.turn.attempt.key("finding")));
        self.report(&call.turn, end)
    }

    /// Pays for a try, and answers with how it fell short, if it did.
    fn run_model<T>(&mut self, turn: &Turn, flight: &Flight, price_usd: f64) -> Option<TurnEnd<T>> {
        if let Some(deferral) = flight.deferral.clone() {
            return Some(TurnEnd::Deferred(deferral));
        }
        let now = self.timestamp();
        if self.bad_luck(3) {
            let (until, reporter) = (now + SignedDuration::from_mins(5), flight.workflow.clone());
            let shortage =
                self.dice.pick(&[Shortage::UsageLimit { resets: Some(until) }, Shortage::SignInFailed]);
            let outage = Outage { shortage: shortage.clone(), until, since: None, reporter };
            self.tell_fleet(json!(Report::Refused { credential: CREDENTIAL.into(), outage }));
            return Some(TurnEnd::Deferred(Deferral { shortage, until, since: None, tell: true }));
        }
        let (usd, key) = (price_usd.min(turn.max_usd), turn.attempt.key(turn.epoch).0);
        let session = self.session(turn);
        (session.cost_usd, session.checkpoint) = (session.cost_usd + usd, Some(turn.epoch));
        self.tell_fleet(json!(Report::Spent { key, at: now, usd, is_estimate: false }));
        self.tell_fleet(json!(Report::Works { credential: CREDENTIAL.into() }));
        if flight.is_cancelled && self.dice.percent(70) {
            return Some(TurnEnd::Interrupted);
        }
        if usd < price_usd {
            return Some(TurnEnd::Capped(Cap::Dollars));
        }
        self.bad_luck(12).then(|| match self.dice.below(6) {
            4 => TurnEnd::Rejected("the request is invalid".into()),
            5 => TurnEnd::ModelUnavailable("overloaded".into()),
            0 => TurnEnd::Capped(self.dice.pick(&[Cap::Minutes, Cap::ModelCalls, Cap::Memory])),
            1 => TurnEnd::NoOutcome,
            2 => TurnEnd::Interrupted,
            _ => TurnEnd::Failed("the agent crashed".into()),
        })
    }

    fn develop(&mut self, call: &DevTurn) -> DevOutcome {
        use DevStatus::{Blocked, NoChange, Park, Plan, Prerequisite, Question, Rerun};
        let others = [Question, NoChange, Rerun, Blocked, Park, Prerequisite, Plan];
        let session = self.session(&call.turn);
        if std::mem::replace(&mut session.branch, call.branch.clone()) != call.branch {
            session.clone = None;
        }
        let status = if self.bad_luck(20) { self.dice.pick(&others) } else { DevStatus::Ready };
        let tip = self.forge.branches.get(&call.branch).copied();
        if status == DevStatus::Ready && !self.bad_luck(8) {
            let forge = self.forge.clone();
            let parents = tip.into_iter().chain(
                self.session(&call.turn).clone.filter(|it| tip.is_none_or(|tip| !forge.contains(tip, *it))),
            );
            let flaws = (self.bad_luck(25), self.bad_luck(15), self.bad_luck(5));
            let forge = self.edit();
            let id = forge.commit(parents.collect());
            let commit = &mut forge.commits[id];
            (commit.fails_ci, commit.has_bug, commit.changes_workflows) = flaws;
            // Told of a conflict, or of a failure that only the base can explain, the agent merges the base.
            let (is_first, merges) =
                (commit.parents.is_empty(), call.notes.iter().any(AgentInput::needs_the_base));
            match &call.stack {
                Some(stack) => {
                    if is_first {
                        forge.put_on(id, &stack.lower.foundation);
                    }
                    if merges {
                        forge.put_on(
                            id,
                            &if call.base == BASE { base_sha(forge.base) } else { stack.tip.clone() },
                        );
                    }
                }
                None if call.notes.contains(&AgentInput::Conflict)
                    || forge.red_bases.contains(&commit.base) =>
                {
                    commit.base = forge.base
                }
                None => {}
            }
            self.session(&call.turn).clone = Some(id);
        }
        let clone = self.session(&call.turn).clone;
        let commit = clone.filter(|it| tip.is_none_or(|tip| !self.forge.contains(tip, *it))).map(sha);
        let key = |name| call.turn.attempt.key(format!("runs/{}/{name}", call.turn.epoch));
        let proposal = (status == DevStatus::Ready && self.dice.percent(30)).then(|| key("proposal"));
        let prerequisite =
            (status == Prerequisite).then(|| Filing { text: key("issue-0"), kind: FilingKind::Prerequisite });
        let follow_up =
            self.bad_luck(4).then(|| Filing { text: key("issue-1"), kind: FilingKind::NeededFollowUp });
        let fails = status == DevStatus::Ready
            && commit.as_ref().is_some_and(|it| self.forge.fails_verify(commit_id(it)));
        DevOutcome {
            has_evidence: true,
            plan: None,
            failed_verify: fails.then(|| call.turn.attempt.key(format!("verify-{}", call.turn.number))),
            screenshots: None,
            filings: prerequisite.into_iter().chain(follow_up).collect(),
            until: self.dice.pick(&["2m", "8m", "#1 closed", "soon"]).into(),
            reverts: self.bad_luck(20).then_some(true),
            read: call.notes.clone(),
            status,
            message: key("message"),
            proposal,
            replies: None,
            commit,
            uncommitted: self.bad_luck(10).then_some("notes.txt").into_iter().collect(),
        }
    }

    fn session(&mut self, turn: &Turn) -> &mut Session {
        self.store.sessions.entry((turn.attempt.item.number, turn.attempt.id)).or_default()
    }

    fn report<T>(&mut self, turn: &Turn, end: TurnEnd<T>) -> TurnReport<T> {
        let Session { cost_usd, checkpoint, .. } = *self.session(turn);
        TurnReport {
            worker: WORKER.into(),
            checkpoint,
            session_cost_usd: cost_usd,
            cost_is_estimate: false,
            warnings: Vec::new(),
            end,
        }
    }
}
