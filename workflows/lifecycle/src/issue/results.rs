//! Absorbing what the calls answered.

use std::mem::discriminant;

use serde_json::from_value;

use super::{
    Issue, Task, Work,
    change::Pr,
    outbox::Destination,
    transitions::{Delivery, Event, Stage, WorkflowChange},
};
use crate::{
    calls::{AgentInput, Claim, Decline, OpenedPr, Pushed},
    gate::Defect,
    machine::{Step, running::Outcome},
    messages,
    reasons::{Block, Notification},
    text::{MAX_REASON, clip},
};

impl Issue {
    pub(super) fn absorb_result(
        &mut self,
        task: Task,
        result: Outcome,
        step: &mut Step,
    ) -> serde_json::Result<()> {
        self.work.finished_writes += u32::from(task.changes_the_facts());
        let output = match result {
            Ok(output) => output,
            Err(failure) => {
                self.absorb_failure(task, failure, step);
                return Ok(());
            }
        };
        self.running.is_offline &= !task.shows_an_outage();
        // These can answer with a refusal, which backs off as a failure does.
        if !matches!(
            task,
            Task::Observe | Task::Turn | Task::Update | Task::Restack | Task::Merge | Task::OpenGate
        ) {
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
            Task::Restack => self.absorb_restack(from_value(output)?, step),
            Task::Retarget => self.absorb_retargeting(from_value(output)?, step),
            Task::Merge => self.absorb_merge(from_value(output)?, step),
            Task::OpenGate => self.absorb_gate_opening(from_value(output)?, step),
            Task::CloseGate => self.absorb_gate_closing(step),
            Task::File => self.absorb_filing(from_value(output)?, step),
            Task::FileStep => self.absorb_filed_step(from_value(output)?),
            Task::Reopen => self.absorb_reopening(step),
            Task::ApproveAll => self.tell(Notification::ApprovedAll(from_value(output)?), step),
            Task::Permits => self.work.permits.take_answer(from_value(output)?),
            Task::Status => {
                if let Some(assignment) = &mut self.work.assignment {
                    assignment.status_comment = from_value(output)?;
                }
            }
            Task::Comment => self.work.outbox.delivered(Destination::GitHub, &[from_value(output)?]),
            Task::LateComment => self.work.outbox.delivered(Destination::GitHubLater, &[from_value(output)?]),
            Task::Chat => self.absorb_chat(from_value(output)?),
            Task::ConductorChat => {
                self.work.outbox.delivered(Destination::Conductor, &from_value::<Vec<_>>(output)?)
            }
            Task::HandOver
            | Task::Ride
            | Task::RecordStack
            | Task::StartChildren
            | Task::WithdrawReview
            | Task::WakeReviewer
            | Task::AskReviewer
            | Task::EndFormerReview
            | Task::RecordAdoption
            | Task::Label
            | Task::Spread
            | Task::WakeDependants
            | Task::Acknowledge
            | Task::Record
            | Task::Close
            | Task::Announce
            | Task::DismissReviewer
            | Task::RequestReview
            | Task::DeleteBranch
            | Task::DeleteLowerBranch
            | Task::Attend
            | Task::Clear => {}
        }
        Ok(())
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
                self.work.relatives.needs_count_after = Some(step.now);
                self.work.change.branch = Some(assignment.branch.clone());
                if let Some(brief) = &assignment.brief {
                    self.work.inbox.add_first(AgentInput::Stored(brief.clone()));
                }
                let (by, adopts, had_hidden_text) =
                    (assignment.by.clone(), assignment.adopts, assignment.had_hidden_text);
                let wants_a_plan = assignment.wants_a_plan;
                (self.work.assignment, self.work.declined) = (Some(*assignment), None);
                self.tell(Notification::Started { by }, step);
                if had_hidden_text {
                    self.tell(Notification::HiddenText, step);
                }
                if wants_a_plan {
                    self.ask_for_a_plan(None, step);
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
        let Stage::Pushing(delivery) = work.stage.clone() else { return };
        match pushed {
            Pushed::NeedsApproval(diff) => work.stage.apply(Event::PushNeedsApproval(diff)),
            Pushed::Refused(why) => work.hold.block = Some(Block::PushRefused(clip(&why, MAX_REASON))),
            Pushed::BranchMoved => self.redo_push(AgentInput::BranchMoved),
            Pushed::ClosesOtherIssue => self.redo_push(AgentInput::ClosesOtherIssue),
            Pushed::HoldsSecret => self.redo_push(AgentInput::HoldsSecret),
            Pushed::Unpushable(why) => self.redo_push(AgentInput::Unpushable(why)),
            Pushed::Rewritten { changes_files: true } => self.redo_push(AgentInput::RewroteHistory),
            Pushed::Rewritten { changes_files: false } => {
                (work.hold.block, work.change.unpushed) = (Some(Block::NeedsRewrite), None);
                work.stage.apply(if work.change.pr.is_some() {
                    Event::PrIsUpToDate
                } else {
                    Event::PushRejected
                });
            }
            Pushed::Lost => self.redo_push(AgentInput::CarryOn),
            Pushed::Done => {
                let Delivery { commit: head, message, proposal, replies, workflows, .. } = delivery;
                let change = &mut work.change;
                if workflows == WorkflowChange::Approved {
                    change.approved_push_at = Some(step.now);
                }
                let is_news = change.pr.as_mut().is_some_and(|pr| pr.move_to(&head, false));
                (change.last_push, change.unpushed, change.rewrite_accepted) =
                    (Some(head.clone()), None, false);
                change.restacked_to = None;
                work.stage.apply(if change.pr.is_none() || proposal.is_some() {
                    Event::PrNeedsWriting { head, proposal }
                } else {
                    Event::PrIsUpToDate
                });
                if is_news {
                    self.tell(Notification::Pushed(message), step);
                    self.show_screenshots(step);
                    self.name_uncommitted_files(step);
                }
                if let Some(replies) = replies {
                    self.tell(Notification::Answers(replies), step);
                }
            }
        }
    }

    pub(super) fn redo_push(&mut self, note: AgentInput) {
        let work = &mut self.work;
        work.stage.apply(Event::PushRejected);
        work.inbox.add(note);
        let policy = work.policy().cloned();
        if let Err(count) = work.budget.take_round(&Defect::Conflict, policy.as_ref()) {
            work.hold.block = Some(Block::RoundsSpent(count));
        }
    }

    fn absorb_proposal(&mut self, opened: Result<OpenedPr, String>, step: &mut Step) {
        match opened {
            Ok(opened) if self.work.former_pr == Some(opened.number) => {}
            Ok(opened) => {
                if self.pr().is_none() {
                    self.take_pr(opened, step);
                    self.show_screenshots(step);
                    self.name_uncommitted_files(step);
                }
                // A message may have sent the item back to work meanwhile.
                if matches!(*self.work.stage, Stage::Proposing { .. }) {
                    self.work.stage.apply(Event::PrIsUpToDate);
                }
            }
            Err(why) => self.work.hold.block = Some(Block::PrRefused(clip(&why, MAX_REASON))),
        }
    }

    pub(super) fn absorb_adoption(&mut self, adopted: Result<OpenedPr, String>, step: &mut Step) {
        let is_publishing = self.running.has(Task::Push) || self.running.has(Task::Propose);
        match adopted {
            Ok(_) if self.work.change.pr.is_some() || is_publishing => {
                self.tell(Notification::NotAdopted("rig has a pull request of its own".into()), step)
            }
            Ok(opened) => {
                self.running.cancel(Task::Turn, step);
                self.work.inbox.set_aside();
                if self.work.planning.take().is_some() {
                    self.work.session.change_role();
                }
                let change = &mut self.work.change;
                (self.work.hold.block, change.last_push, change.stack, change.checks_from) =
                    Default::default();
                self.take_pr(opened, step);
                self.work.stage.apply(Event::PrAdopted);
            }
            // The issue is only there for that PR, so the agent is not to begin another.
            Err(why) if self.work.assignment.as_ref().is_some_and(|it| it.adopts.is_some()) => {
                self.work.hold.block = Some(Block::PrRefused(clip(&why, MAX_REASON)))
            }
            Err(why) => self.tell(Notification::NotAdopted(clip(&why, MAX_REASON)), step),
        }
    }

    fn take_pr(&mut self, opened: OpenedPr, step: &mut Step) {
        self.work.change.pr = Some(Pr::new(opened));
        self.tell(Notification::Opened, step);
    }
}
