//! The activities, played on the forge, and all that can befall one on its way.

mod fleet;
mod issues;
mod observe;
mod plans;
mod publish;
mod stack;
mod train;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

use rig_lifecycle::{
    calls::{
        AskForPermits, Batch, BatchedCall, Call, CloseTrial, Deferral, DevTurn, Filed, Parent, PostFleetNews,
        RecordRequest, ReviewTurn, StartAuthorization, TipClaim, TriageTurn,
    },
    contract::{Failure, Input, Run},
    names::Attempt,
};
use rig_proto::Status;
use serde_json::{Value, json};

use crate::{
    forge::{AttemptId, CommitId},
    promises::lasting::LASTING_ERROR,
    world::{Event, World},
};

pub type Answer<C> = Result<<C as Call>::Output, Failure>;

#[derive(Clone)]
pub struct Flight {
    pub workflow: String,
    run: Run,
    has_begun: bool,
    is_cancelled: bool,
    /// Why the fleet did not admit this turn.
    deferral: Option<Deferral>,
}

/// What the activities keep, and find again when they are repeated.
#[derive(Default)]
pub struct Store {
    pub endings: BTreeMap<AttemptId, Status>,
    pub sessions: BTreeMap<(u64, u64), turns::Session>,
    /// By issue, the head that rig last named to people.
    pub announced: BTreeMap<u64, CommitId>,
    posted: BTreeSet<(u64, String)>,
    /// By the attempt of the child.
    pub parents: BTreeMap<AttemptId, (Attempt, Parent)>,
    pub authorizations: BTreeMap<AttemptId, StartAuthorization>,
    /// By a parent's attempt and its child's number: the labelling before the one that the parent made.
    pub started: BTreeMap<(AttemptId, u64), AttemptId>,
    /// The causes of the requests that were dealt with.
    pub requests: BTreeSet<String>,
    /// By the version of the base.
    pub tip_claims: BTreeMap<u32, TipClaim>,
    pub ci_was_late: bool,
}

impl World {
    pub fn order_call(&mut self, workflow: &str, run: Run) {
        self.note(|| format!("{workflow} > [{}] {}: {}", run.id, run.name, run.summary));
        self.check_order(&run);
        let ticket = self.next_serial();
        let flight = Flight {
            workflow: workflow.to_owned(),
            run,
            has_begun: false,
            is_cancelled: false,
            deferral: None,
        };
        self.flights.insert(ticket, flight);
        let span = if self.mishap() { 90 } else { 1 };
        self.within(span, Event::BeginCall(ticket));
    }

    pub fn cancel_call(&mut self, workflow: &str, id: u64) {
        let found = self.flights.iter_mut().find(|(_, it)| it.workflow == workflow && it.run.id == id);
        let Some((&ticket, flight)) = found else { return };
        flight.is_cancelled = true;
        if flight.has_begun {
            self.within(10, Event::ConcludeCall(ticket))
        } else {
            self.answer(ticket, Err(Failure::Cancelled))
        }
    }

    pub fn begin_call(&mut self, ticket: u64) {
        let Some(flight) = self.flights.get_mut(&ticket) else { return };
        flight.has_begun = true;
        let Flight { workflow, run, .. } = flight.clone();
        if self.mishap() {
            let is_unclaimed = run.route.claim_timeout.is_some() && self.dice.percent(50);
            let failure = if is_unclaimed { Failure::Unclaimed } else { self.failure() };
            return self.answer(ticket, Err(failure));
        }
        let duration = match run.name.as_str() {
            DevTurn::NAME | "PlanTurn" | ReviewTurn::NAME | TriageTurn::NAME => {
                self.begin_turn(ticket, &workflow, &run.input["turn"])
            }
            AskForPermits::NAME => self.send_wants(ticket, &run.input),
            _ => return self.conclude_call(ticket),
        };
        self.after(duration, Event::ConcludeCall(ticket));
    }

    pub fn conclude_call(&mut self, ticket: u64) {
        let Some(flight) = self.flights.get(&ticket).cloned() else { return };
        let mut result = self.perform(ticket, &flight);
        // The effect has happened and its reply is lost: Temporal tries again, or gives up.
        if self.mishap() {
            self.reached.insert("lost reply");
            self.ledger.lose_reply(&flight.run);
            let is_retried = flight.run.route.tries != 1 && self.dice.percent(50);
            result = if is_retried { self.perform(ticket, &flight) } else { Err(self.failure()) };
        }
        self.answer(ticket, result);
    }

    fn perform(&mut self, ticket: u64, flight: &Flight) -> Result<Value, Failure> {
        if self.fails_for_ever(&flight.workflow, &flight.run) && flight.run.name != "Observe" {
            return Err(Failure::Error(LASTING_ERROR.into()));
        }
        let input = &flight.run.input;
        match flight.run.name.as_str() {
            "ClaimIssue" => play(input, |call| Ok(self.claim(call))),
            "Observe" => play(input, |call| self.observe(call)),
            "ObservePr" => play(input, |call| self.observe_pr(call)),
            "Merge" => play(input, |call| self.merge(call)),
            "DevTurn" => play(input, |call| Ok(self.dev_turn(call, flight))),
            "PlanTurn" => play(input, |call| Ok(self.plan_turn(call, flight))),
            "FileStep" => play(input, |call| Ok(Ok(self.file_step(call)))),
            "ReviewTurn" => play(input, |call| Ok(self.review_turn(call, flight))),
            "Push" => play(input, |call| Ok(self.push(call))),
            "Propose" => play(input, |call| Ok(Ok(self.propose(call)))),
            "SetDraft" => play(input, |call| self.set_draft(call)),
            "PublishReview" => play(input, |call| Ok(self.publish_review(call))),
            "RerunChecks" => play(input, |call| Ok(self.rerun_checks(call))),
            "UpdateBranch" => play(input, |call| Ok(self.update_branch(call))),
            "Restack" => play(input, |call| Ok(Ok(self.restack(call)))),
            "Retarget" => play(input, |call| self.retarget(call)),
            "RecordStack" => play(input, |call| self.record_stack(call)),
            "CloseIssue" => play(input, |call| self.close_issue(call)),
            "UpdateStatus" => play(input, |call| Ok(self.update_status(call))),
            "PostComment" => play(input, |call| Ok(self.post_comment(call))),
            "PostToChat" => play(input, |call| Ok(publish::post_to_chat(call))),
            "FileIssue" => {
                play(input, |call| Ok(Ok(Filed { number: self.file_issue(call), is_a_sub_issue: true })))
            }
            "StartIssues" => play(input, |call| self.start_issues(call)),
            "ShowWaiting" => play(input, |call| self.show_waiting(call)),
            "Wake" => play(input, |call| self.wake(call)),
            "WakeAll" => play(input, |call| self.wake_all(call)),
            "AskForPermits" => play(input, |call| self.read_permits(ticket, call)),
            "SurveyQueue" => play(input, |call| Ok(self.survey(call))),
            "PostFleetNews" => {
                play(input, |call: PostFleetNews| Ok(call.posts.into_iter().map(|it| it.cause).collect()))
            }
            "OpenGate" => play(input, |call| self.open_gate(call)),
            "CloseGate" => play(input, |call| self.close_gate(call)),
            "Tell" => play(input, |call| self.tell(call)),
            "ReopenIssue" => play(input, |call| self.reopen_issue(call)),
            "AdoptPr" => play(input, |call| self.adopt_pr(call, &flight.workflow)),
            "ReadRequest" => play(input, |call| self.read_request(call)),
            "RecordRequest" => play(input, |call: RecordRequest| {
                self.store.requests.insert(call.request.cause());
                Ok(())
            }),
            "ObserveDefaultBranch" => play(input, |call| self.observe_default_branch(call)),
            "ObserveTrain" => play(input, |call| Ok(self.observe_train(call))),
            "CombineRiders" => play(input, |call| Ok(Ok(self.combine_riders(call)))),
            "OpenTrial" => play(input, |call| Ok(Ok(self.open_trial(call)))),
            "CloseTrial" => play(input, |call: CloseTrial| {
                self.edit().trials.remove(&call.number);
                Ok(())
            }),
            "ObserveIncident" => play(input, |call| self.observe_incident(call)),
            "TriageTurn" => play(input, |call| Ok(self.triage_turn(call, flight))),
            "Batch" => play(input, |call| Ok(self.batch(call, ticket, flight))),
            "ClearSession" | "HandOver" | "RecordEnding" | "WithdrawReview" | "AnswerRequest"
            | "RequestReview" | "DeleteBranch" | "AttendToPr" => Ok(Value::Null),
            other => panic!("nothing in the simulation calls for {other}"),
        }
    }

    /// Each call of a batch can fail by itself, before its effect or after it.
    fn batch(&mut self, Batch { calls }: Batch, ticket: u64, flight: &Flight) -> BTreeMap<u64, Value> {
        let mut outputs = BTreeMap::new();
        for BatchedCall { id, name, input } in calls {
            if self.mishap() {
                continue;
            }
            if name == AskForPermits::NAME {
                self.send_wants(ticket, &input);
            }
            let run = Run { name, input, summary: String::new(), route: flight.run.route.clone(), id };
            let output = self.perform(
                ticket,
                &Flight { run, workflow: flight.workflow.clone(), deferral: None, ..*flight },
            );
            outputs.extend(output.ok().filter(|_| !self.mishap()).map(|output| (id, output)));
        }
        outputs
    }

    fn failure(&mut self) -> Failure {
        self.dice.pick(&[Failure::TimedOut, Failure::Restarted, Failure::Error("502 Bad Gateway".into())])
    }

    fn answer(&mut self, ticket: u64, result: Result<Value, Failure>) {
        let Some(Flight { workflow, run, .. }) = self.flights.remove(&ticket) else { return };
        let span = if self.mishap() { 90 } else { 1 };
        self.within(span, Event::Deliver(workflow, Input::Finished { id: run.id, result }));
    }
}

fn play<C: Call>(input: &Value, activity: impl FnOnce(C) -> Answer<C>) -> Result<Value, Failure> {
    activity(C::deserialize(input).expect("a call's input is its own type")).map(|output| json!(output))
}
