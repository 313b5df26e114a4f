//! Absorbing signals, and the commands that mean the same.

use jiff::SignedDuration;
use rig_proto::{Signal, SignalPayload};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Issue, Task,
    change::HumanFix,
    inbox::MAX_NOTES,
    plan::{Next, plan},
    transitions::{Delivery, Event, Stage, WorkflowChange},
};
use crate::{
    calls::{AdoptPr, AgentInput, Feedback, HandBack, KeepMessage, Message, Remark},
    contract::Route,
    gate::{Concern, GateWait, Refusal, Requirement},
    machine::Step,
    messages::OPERATOR,
    names::{FLEET_ID, Item, Key, Sha, digest},
    reasons::{Block, Ending, Notification, WaitReason},
    text::clip,
};

impl Issue {
    pub(super) fn absorb_signal(&mut self, name: Signal, payload: Result<Value, String>, step: &mut Step) {
        if let Ok(Ok(Message::HandBack(work))) = payload.as_ref().map(Message::deserialize) {
            return self.take_back(work, step);
        }
        let Some(payload) = self.signals.admit(name, payload) else { return };
        if name == Signal::WorkStarted {
            return self.note_start(&payload, step);
        }
        self.work.freshness.request();
        self.hurry_the_next_look();
        if payload.source.as_deref() == Some(FLEET_ID) {
            // The fleet finds waiters by a search that lags, so it may have granted a permit that is no longer wanted.
            self.work.written.demand(Task::Permits);
            if self.work.session.awaits_the_fleet() {
                self.running.reset_backoff(Task::Turn);
            }
        }
        if payload.is_from_intake() {
            self.expect_news(step);
        } else if let Err(why) = self.take_by_hand(name, payload.clone(), step) {
            self.signals.ignore_with_id(name, payload.id.as_deref(), why);
        }
    }

    fn note_start(&mut self, payload: &SignalPayload, step: &mut Step) {
        let before = self.work.session.worker.clone();
        if self.running.has(Task::Turn) && self.work.session.note_start(payload) {
            let session = &self.work.session;
            let worker = session.worker.clone().unwrap_or_default();
            let (resumed, is_new_worker) = (session.finished_turns > 0, before != session.worker);
            self.tell(Notification::TurnStarted { worker, resumed, is_new_worker }, step);
        }
    }

    /// `Err` says why the signal was ignored.
    fn take_by_hand(
        &mut self,
        name: Signal,
        payload: SignalPayload,
        step: &mut Step,
    ) -> Result<(), &'static str> {
        if self.work.ending.is_some() {
            return Err("the item has ended");
        }
        let by = payload.actor.as_deref().map_or_else(|| OPERATOR.to_owned(), |actor| clip(actor, 48));
        let text = payload.text.clone().filter(|text| !text.trim().is_empty());
        let remark = Remark::new(&by, text.clone().unwrap_or_default());
        match name {
            Signal::Refresh | Signal::PrUpdated | Signal::Merged | Signal::WorkStarted => {}
            Signal::PrCreated => self.adopt(payload.pr.map(u64::from), step)?,
            Signal::CiPassed if self.waive_smoke() => {}
            Signal::CiPassed => {
                self.override_requirement(Requirement::Ci, by, self.head_meant(&payload)?, step)?
            }
            Signal::ReviewPassed => {
                self.override_requirement(Requirement::Review, by, self.head_meant(&payload)?, step)?
            }
            Signal::HumanApproved if self.approve_early(|commit| is_meant(&payload, commit)) => {}
            Signal::HumanApproved if payload.only_push() => {
                return Err("what it is for no longer waits");
            }
            Signal::HumanApproved => {
                self.override_requirement(Requirement::Approval, by, self.head_meant(&payload)?, step)?
            }
            Signal::CiFailed => self.keep(&payload, Feedback::CiFailed(remark), step)?,
            Signal::ReviewChangesRequested => self.keep(
                &payload,
                Feedback::Review { by, requests_changes: true, remarks: vec![remark] },
                step,
            )?,
            Signal::HumanMessage if text.is_none() => return Err("it has no text"),
            Signal::HumanMessage => self.keep(&payload, Feedback::Message(remark), step)?,
            Signal::Pause => self.pause(step),
            Signal::Resume => self.resume(step),
            Signal::Cancel => self.end(Ending::Cancelled { by: Some(by) }),
        }
        Ok(())
    }

    /// The head now awaited, unless the payload names another.
    fn head_meant(&self, payload: &SignalPayload) -> Result<Option<Sha>, &'static str> {
        match &self.work.change.pr {
            Some(pr) if payload.pr.is_some_and(|named| u64::from(named) != pr.number) => {
                Err("it names another PR")
            }
            Some(pr) if !is_meant(payload, &pr.head) => Err("it names a commit that is not the head"),
            pr => Ok(pr.as_ref().map(|pr| pr.head.clone())),
        }
    }

    pub(super) fn override_requirement(
        &mut self,
        requirement: Requirement,
        by: String,
        head: Option<Sha>,
        step: &mut Step,
    ) -> Result<(), &'static str> {
        let pr = self.work.change.pr.as_mut().ok_or("there is no pull request yet")?;
        if head.as_ref() != Some(&pr.head) {
            return Err("it is not about the head");
        }
        pr.add_override(requirement);
        // Or whoever approved would be asked again until the next look at GitHub.
        if requirement == Requirement::Approval {
            self.work.wait.take_if(|it| matches!(it.on, WaitReason::Gate(GateWait::Approval { .. })));
        }
        self.tell(Notification::Overridden { requirement, by }, step);
        Ok(())
    }

    /// Returns true if a commit that is not pushed, or a plan, was waiting for this approval.
    pub(super) fn approve_early(&mut self, is_meant: impl Fn(&Sha) -> bool) -> bool {
        let was_waiting = matches!(&*self.work.stage, Stage::Pushing(Delivery { commit, workflows: WorkflowChange::Shown(_), .. }) if is_meant(commit));
        if was_waiting {
            self.work.stage.apply(Event::PushApproved);
        }
        was_waiting || self.approve_plan(is_meant)
    }

    pub(super) fn adopt(&mut self, number: Option<u64>, step: &mut Step) -> Result<(), &'static str> {
        match (number, &self.work.change.pr) {
            (Some(number), Some(pr)) if number != pr.number => {
                Err("the item already has another pull request")
            }
            (Some(_), None) if self.running.has(Task::Adopt) => Err("another pull request is being adopted"),
            (Some(number), None) => {
                let may_have_ended =
                    self.work.assignment.as_ref().is_some_and(|it| it.adopts == Some(number));
                let call = AdoptPr { pr: Item::new(&self.item.repo, number), may_have_ended };
                self.running.start(Task::Adopt, call, format!("Adopt #{number}"), step.on_conductor(), step);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn keep(
        &mut self,
        payload: &SignalPayload,
        feedback: Feedback,
        step: &mut Step,
    ) -> Result<(), &'static str> {
        self.head_meant(payload)?;
        if self.turns_messages_away(step) {
            return Err("no agent works on this issue itself; write on one of its sub-issues");
        }
        if self.work.inbox.notes().len() + self.running.count(Task::Keep) >= MAX_NOTES {
            return Err("the agent's inbox is full");
        }
        let key = self.attempt().key(format!("signal-{}", digest(&format!("{}{feedback:?}", step.now))));
        // The text exists nowhere else, so this call outlasts an outage of the store.
        let route = Route { tries: 0, total_timeout: SignedDuration::from_hours(24), ..step.on_conductor() };
        self.running.start(Task::Keep, KeepMessage { key, feedback }, "Keep the signal's text", route, step);
        Ok(())
    }

    pub(super) fn take_message(&mut self, key: Key, step: &mut Step) {
        if self.turns_messages_away(step) {
            return;
        }
        self.work.hold.park.take_if(|park| park.by_agent);
        if self.work.inbox.room() == 0 {
            return self.tell(Notification::InboxFull { at: step.now }, step);
        }
        self.work.inbox.add(AgentInput::Stored(key));
        if self.work.change.pr.is_some() {
            self.work.human_fix = self.work.human_fix.max(HumanFix::Perhaps);
        }
        self.work.inbox.nudged = false;
        self.running.restart_failing();
        if self.work.hold.block.take_if(|block| block.yields_to_message()).is_some() {
            self.work.hold.resumes += 1;
            // After a merge, the plan first needs a new branch for the agent.
            if *self.work.stage != Stage::Smoke {
                self.work.stage.apply(Event::AgentHasInput);
            }
        }
    }

    /// The checkpoint replaces the session's own, so it is taken only while no turn can write another.
    fn take_back(
        &mut self,
        HandBack { attempt, by, epoch, finished_turns, note }: HandBack,
        step: &mut Step,
    ) {
        let is_idle = self.work.hold.paused
            && self.work.ending.is_none()
            && !self.running.has_any(&[Task::Turn, Task::Push, Task::Merge]);
        if !is_idle || attempt != self.attempt().id || epoch <= self.work.session.epoch {
            return;
        }
        let work = &mut self.work;
        (work.session.epoch, work.session.checkpoint) = (epoch, Some(epoch));
        work.session.finished_turns = work.session.finished_turns.max(finished_turns);
        (work.hold.paused, work.human_fix) = (false, HumanFix::Made);
        work.change.is_handed_back = true;
        work.hold.resumes += 1;
        work.inbox.add(AgentInput::Stored(note.clone()));
        work.stage.apply(Event::AgentHasInput);
        self.running.reset_backoff(Task::Turn);
        self.take_message(note, step);
        self.tell(Notification::HandedBack { by: clip(&by, 48) }, step);
    }

    pub(super) fn pause(&mut self, step: &mut Step) {
        self.work.hold.paused = true;
        self.tell(Notification::Paused, step);
    }

    /// Lifts a pause, or else a park, or else whatever blocks the item, and grants a spent cap again.
    pub(super) fn resume(&mut self, step: &mut Step) {
        let (cost_usd, policy) = (self.work.cost_usd(), self.work.policy().cloned());
        let planned = plan(self, step.settings);
        if let Next::Hold(WaitReason::Block(Block::LowerIsLost { may_abandon: true, .. })) = planned {
            self.abandon_the_lower();
        }
        let work = &mut self.work;
        if !std::mem::take(&mut work.hold.paused)
            && (work.hold.block.is_some() || work.hold.park.take().is_none())
        {
            if let Next::Hold(WaitReason::Block(block)) = &planned {
                work.relatives.waive(block);
            }
            if let Some(landed) = &mut work.landed {
                landed.start_over();
            }
            if matches!(work.hold.block, Some(Block::IssueRefused(_))) {
                work.family.drop_refused();
            }
            work.hold.block = None;
            work.inbox.nudged = false;
            if let Some(policy) = &policy {
                work.budget.grant_again(cost_usd, policy);
            }
            if let Some(pr) = &mut work.change.pr {
                pr.start_over();
                let refusal = pr.seen.as_ref().and_then(|seen| seen.refusal.as_ref());
                work.change.rewrite_accepted |= refusal.is_some_and(lost_the_last_push);
            }
        }
        work.hold.resumes += 1;
        work.wait = None;
        self.running.reset_backoff(Task::Turn);
        self.running.restart_failing();
        self.tell(Notification::Resumed, step);
        if let Some(pr) =
            self.work.assignment.as_ref().and_then(|it| it.adopts).filter(|_| self.work.landed.is_none())
        {
            self.adopt(Some(pr), step).ok();
        }
    }
}

fn is_meant(payload: &SignalPayload, commit: &Sha) -> bool {
    payload.head.as_ref().is_none_or(|typed| commit.is_named_by(typed))
}

fn lost_the_last_push(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::Ask(Concern::HistoryRewritten) | Refusal::Wait(crate::gate::GateWait::LastPush)
    )
}
