//! Absorbing what the calls answered.

use std::mem::discriminant;

use serde_json::{Value, from_value};

use super::{
    Issue, Task, Work,
    outbox::Destination,
    park::WaitingLabel,
    pr::{Pr, ReviewRequest},
    stage::{Delivery, Stage, WorkflowChange},
};
use crate::{
    calls::{AgentInput, Claim, Decline, OpenedPr, Pushed},
    contract::Failure,
    gate::Defect,
    machine::Step,
    messages,
    reasons::{Block, Notification},
    text::{MAX_REASON, clip},
};

/// With the pauses between them, about an hour.
const LAST_LOOK_TRIES: u32 = 16;

impl Issue {
    pub(super) fn absorb_result(
        &mut self,
        id: u64,
        result: Result<Value, Failure>,
        step: &mut Step,
    ) -> serde_json::Result<()> {
        let Some(task) = self.running.take(id) else { return Ok(()) };
        let output = match result {
            Ok(output) => output,
            Err(failure) => {
                self.absorb_failure(task, failure, step);
                return Ok(());
            }
        };
        if !matches!(task, Task::Turn | Task::Update | Task::Merge) {
            self.running.reset_backoff(task);
        }
        match task {
            Task::Claim => self.absorb_claim(from_value(output)?, step),
            Task::Observe => self.absorb_observation(from_value(output)?, step),
            Task::Keep => self.take_message(from_value(output)?, step),
            Task::Adopt => self.absorb_adoption(from_value(output)?, step),
            Task::Turn => self.absorb_turn(Ok(from_value(output)?), step),
            Task::Push => self.absorb_push(from_value(output)?, step),
            Task::Propose => self.absorb_proposal(from_value(output)?, step),
            Task::Draft => self.absorb_draft(from_value(output)?),
            Task::Rerun => self.absorb_rerun(from_value(output)?, step),
            Task::Update => self.absorb_update(from_value(output)?, step),
            Task::Permits => self.work.permits.take_answer(from_value(output)?),
            Task::Merge => self.absorb_merge(from_value(output)?, step),
            Task::Status => {
                let comment = from_value(output)?;
                self.work.assignment.iter_mut().for_each(|it| it.status_comment = comment);
            }
            Task::Comment => self.work.outbox.delivered(Destination::GitHub, &[from_value(output)?]),
            Task::Chat => self.absorb_chat(from_value(output)?),
            Task::ConductorChat => {
                self.work.outbox.delivered(Destination::Conductor, &from_value::<Vec<_>>(output)?)
            }
            Task::File => self.absorb_filing(from_value(output)?, step),
            Task::StartChildren => self.work.look.invalidate(),
            Task::Reopen => self.absorb_reopening(step),
            Task::EndFormerReview => self.work.has_ended_its_review = true,
            Task::HandOver | Task::WakeReviewer | Task::Spread | Task::Label => {}
            Task::AskReviewer => self.work.pr.iter_mut().for_each(|pr| pr.review_command = None),
            Task::Record | Task::Close | Task::DismissReviewer | Task::Clear | Task::Announce => {
                self.work.wind_up.note_done(task)
            }
        }
        Ok(())
    }

    fn absorb_failure(&mut self, task: Task, failure: Failure, step: &mut Step) {
        match task {
            Task::Turn => return self.absorb_turn(Err(failure), step),
            Task::HandOver => return,
            Task::Clear => return self.work.wind_up.note_done(task),
            Task::Adopt => return self.absorb_adoption(Err(messages::failure(&failure)), step),
            Task::Push if failure == Failure::Unclaimed => return self.work.session.lose_worker(),
            // A repo that can no longer be read must not keep a cancelled item from ending.
            Task::Observe
                if self.work.ending.is_some() && self.running.failures_of(task) >= LAST_LOOK_TRIES =>
            {
                self.work.look.finish(step.now)
            }
            Task::Claim | Task::Observe => self.work.look.request(),
            // Whether it happened is for the next look to find out.
            Task::Merge => self.work.look.invalidate(),
            Task::Rerun => self.doubt_rerun(),
            Task::Update => {
                self.work.pr.iter_mut().for_each(|pr| pr.at_head.is_updating = false);
                self.work.look.invalidate();
            }
            Task::Permits => self.work.permits.tell_again(),
            Task::Status => self.work.outbox.status.clear(),
            Task::Label => self.work.outbox.waiting_label = WaitingLabel::InDoubt,
            Task::Spread => self.work.family.spread = "failed".into(),
            Task::StartChildren => self.work.look.invalidate(),
            Task::WakeReviewer => {
                self.work.pr.iter_mut().for_each(|pr| pr.review = ReviewRequest::ForNewHead)
            }
            Task::Keep
            | Task::AskReviewer
            | Task::Push
            | Task::Propose
            | Task::Draft
            | Task::Comment
            | Task::Chat
            | Task::ConductorChat
            | Task::Record
            | Task::Close
            | Task::File
            | Task::Reopen
            | Task::EndFormerReview
            | Task::Announce
            | Task::DismissReviewer => {}
        }
        self.running.fail(task, &failure, step.now);
    }

    pub(super) fn absorb_claim(&mut self, claim: Claim, step: &mut Step) {
        match claim {
            // Nothing of an ended attempt is begun again, even if its ending could not be recorded.
            Claim::Won(assignment) if assignment.attempt == self.attempt().id => {}
            Claim::Won(mut assignment) => {
                if self.work.assignment.is_some() {
                    self.work = Work::default();
                }
                self.work.outbox.thread = assignment.thread.take();
                self.running.reset_backoffs();
                assignment
                    .brief
                    .iter()
                    .for_each(|brief| self.work.inbox.add_first(AgentInput::Stored(brief.clone())));
                let (by, adopts, had_hidden_text) =
                    (assignment.by.clone(), assignment.adopts, assignment.had_hidden_text);
                (self.work.assignment, self.work.declined) = (Some(*assignment), None);
                self.work.look.invalidate();
                self.tell(Notification::Started { by }, step);
                if had_hidden_text {
                    self.tell(Notification::HiddenText, step);
                }
                self.adopt(adopts, step).ok();
            }
            Claim::Declined(_) if self.work.assignment.is_some() => {}
            Claim::Declined(decline) => {
                let is_news = self.work.declined.as_ref().map(discriminant) != Some(discriminant(&decline));
                if is_news && matches!(decline, Decline::NotAWriter(_) | Decline::OtherRig) {
                    step.news.push(messages::declined(&decline, &step.settings.labels));
                }
                self.work.declined = Some(decline);
            }
        }
    }

    fn absorb_push(&mut self, pushed: Pushed, step: &mut Step) {
        let work = &mut self.work;
        let Stage::Pushing(delivery) = &mut work.stage else { return };
        match pushed {
            Pushed::NeedsApproval(diff) => delivery.workflows = WorkflowChange::Shown(diff),
            Pushed::Refused(why) => work.hold.block = Some(Block::PushRefused(clip(&why, MAX_REASON))),
            Pushed::BranchMoved => self.redo_push(AgentInput::BranchMoved),
            Pushed::ClosesOtherIssue => self.redo_push(AgentInput::ClosesOtherIssue),
            Pushed::HoldsSecret => self.redo_push(AgentInput::HoldsSecret),
            Pushed::Lost => self.redo_push(AgentInput::CarryOn),
            Pushed::Done => {
                let Delivery { commit: head, message, proposal, replies, .. } = delivery.clone();
                if delivery.workflows == WorkflowChange::Approved {
                    work.approved_push_at = Some(step.now);
                }
                let is_news = work.pr.as_mut().is_some_and(|pr| pr.move_to(&head, false));
                (work.last_push, work.unpushed, work.rewrite_accepted) = (Some(head.clone()), None, false);
                work.stage = match work.pr.is_none() || proposal.is_some() {
                    true => Stage::Proposing { head, proposal },
                    false => Stage::Checking,
                };
                if work.pr.is_some() {
                    work.look.invalidate();
                }
                if is_news {
                    self.tell(Notification::Pushed(message), step);
                }
                replies.into_iter().for_each(|replies| self.tell(Notification::Answers(replies), step));
            }
        }
    }

    fn redo_push(&mut self, note: AgentInput) {
        let work = &mut self.work;
        work.stage = Stage::Working;
        work.inbox.add(note);
        let terms = work.terms().cloned();
        if let Err(count) = work.budget.take_round(&Defect::Conflict, terms.as_ref()) {
            work.hold.block = Some(Block::RoundsSpent(count));
        }
    }

    fn absorb_proposal(&mut self, opened: Result<OpenedPr, String>, step: &mut Step) {
        match opened {
            Ok(opened) if self.work.former_pr == Some(opened.number) => {}
            Ok(opened) if self.work.pr.is_none() => self.take_pr(opened, step),
            Ok(_) if matches!(self.work.stage, Stage::Proposing { .. }) => self.work.stage = Stage::Checking,
            Ok(_) => {}
            Err(why) => self.work.hold.block = Some(Block::PrRefused(clip(&why, MAX_REASON))),
        }
    }

    fn absorb_adoption(&mut self, adopted: Result<OpenedPr, String>, step: &mut Step) {
        let is_publishing = self.running.has(Task::Push) || self.running.has(Task::Propose);
        match adopted {
            Ok(_) if self.work.pr.is_some() || is_publishing => {
                self.tell(Notification::NotAdopted("rig has a pull request of its own".into()), step)
            }
            Ok(opened) => {
                self.running.cancel(Task::Turn, step);
                self.work.inbox.set_aside();
                (self.work.hold.block, self.work.last_push) = (None, None);
                self.take_pr(opened, step);
            }
            // The issue is only there for that PR, so the agent is not to begin another.
            Err(why) if self.work.assignment.as_ref().is_some_and(|it| it.adopts.is_some()) => {
                self.work.hold.block = Some(Block::PrRefused(clip(&why, MAX_REASON)))
            }
            Err(why) => self.tell(Notification::NotAdopted(clip(&why, MAX_REASON)), step),
        }
    }

    fn take_pr(&mut self, opened: OpenedPr, step: &mut Step) {
        self.work.pr = Some(Pr::new(opened));
        self.work.stage = Stage::Checking;
        self.work.look.invalidate();
        self.tell(Notification::Opened, step);
    }
}
