//! Starting the agent's turns, and what their outcomes mean.

use std::collections::BTreeSet;

use super::{
    Issue, Task,
    change::{HumanFix, Rerun},
    transitions::{Delivery, Event, Stage, WorkflowChange},
};
use crate::{
    calls::{AgentInput, Cap, DevOutcome, DevStatus, DevTurn, HandOver, PlanTurn, TurnReport},
    contract::{Failure, Route},
    hosts::{MAX_ALLOWED_HOSTS, is_the_workers_own},
    machine::{Step, session::Try},
    messages,
    names::REVIEW_QUEUE,
    reasons::{Block, Ending, Notification, ShortCall, WaitReason},
    settings::model_choice::Role,
};

impl Issue {
    pub(super) fn take_turn(&mut self, step: &mut Step) {
        let Some(policy) = self.work.policy().cloned() else { return };
        let (role, queue) = if self.is_drafting() {
            (Role::Architect, REVIEW_QUEUE)
        } else {
            (Role::Developer, policy.platform.dev_queue())
        };
        let max_minutes = policy.max_turn_minutes;
        let choice = self.work.choice(role, step.settings);
        let (priority, session) = (self.priority(), &mut self.work.session);
        let has_moved =
            std::mem::replace(&mut session.priority, priority) != priority && session.worker.is_none();
        if (session.would_move(queue, &choice, step) || has_moved) && !session.started {
            self.running.cancel(Task::Turn, step);
        }
        if self.running.may_start(Task::Turn, step) {
            if self.work.inbox.not_before.is_some_and(|time| !step.reached(time))
                || self.work.relatives.awaits_a_count()
            {
                return self.wait_on(WaitReason::Call(ShortCall::Read), step);
            }
            let usd_left = self.work.usd_left(&policy).min(self.work.relatives.share_usd());
            if role == Role::Developer {
                self.prepare_the_stack_for_a_turn(step);
            }
            let attempt = self.attempt();
            let turn = self.work.session.begin(&attempt, queue, usd_left, max_minutes, choice);
            let route = self.work.session.turn_route(&turn, step);
            let (branch, base) = self.branches();
            if !self.work.inbox.has_unread() {
                self.work.inbox.add(AgentInput::CarryOn);
            }
            let (last_push, notes) = (self.work.change.last_push.clone(), self.work.inbox.notes().to_vec());
            self.work.inbox.given = notes.len();
            self.work.has_new_hosts = false;
            if role == Role::Architect {
                let call = PlanTurn { turn, base: policy.base, notes };
                self.running.start(Task::Turn, call, "Draw up a plan", route, step);
                return self.wait_on(self.work.session.awaited(max_minutes), step);
            }
            let (allowed_hosts, is_off_trunk) = (self.work.allowed_hosts.clone(), base != policy.base);
            let call = DevTurn {
                turn,
                branch,
                base,
                has_delivered_nothing: last_push.is_none() && self.pr().is_none(),
                last_push,
                notes,
                setup: policy.setup,
                verify: policy.verify,
                allowed_hosts,
                is_off_trunk,
                sign_off: policy.sign_off,
                stack: self.stack_base(),
            };
            let summary = messages::turn_summary(&call);
            self.running.start(Task::Turn, call, summary, route, step);
        }
        self.wait_on(self.work.session.awaited(max_minutes), step);
    }

    /// One try: what does not reach the running turn starts the next.
    pub(super) fn hand_over_news(&mut self, step: &mut Step) {
        let work = &self.work;
        let notes = work.inbox.notes().get(work.inbox.given..).unwrap_or_default().to_vec();
        let is_running = self.running.has(Task::Turn)
            && work.session.started
            && !work.hold.is_on()
            && work.ending.is_none();
        if is_running && (!notes.is_empty() || work.has_new_hosts) && !self.running.has(Task::HandOver) {
            let call = HandOver { attempt: self.attempt(), notes, allowed_hosts: work.allowed_hosts.clone() };
            let route = Route { tries: 1, ..work.session.route(step) };
            self.running.start(Task::HandOver, call, "Give the agent a message in mid-turn", route, step);
            self.work.inbox.given = self.work.inbox.notes().len();
            self.work.has_new_hosts = false;
        }
    }

    /// An agent that has stopped to ask may have asked for just this, so it goes on.
    pub(super) fn allow(&mut self, hosts: Vec<String>, comment: u64, step: &mut Step) {
        let work = &mut self.work;
        let all: BTreeSet<_> = work.allowed_hosts.iter().chain(&hosts).cloned().collect();
        if all.len() > MAX_ALLOWED_HOSTS || hosts.iter().any(|host| is_the_workers_own(host)) {
            return self.tell(Notification::NotAllowed { comment }, step);
        }
        (work.allowed_hosts, work.has_new_hosts) = (all.into_iter().collect(), true);
        let was_blocked = work.hold.block.take_if(|block| matches!(block, Block::AgentBlocked(_))).is_some();
        if was_blocked || *work.stage == Stage::Asking {
            work.hold.resumes += u32::from(was_blocked);
            work.inbox.add(AgentInput::HostAllowed);
        }
        self.tell(Notification::Allowed { hosts: hosts.iter().collect(), comment }, step);
    }

    pub(super) fn absorb_turn(&mut self, result: Result<TurnReport<DevOutcome>, Failure>, step: &mut Step) {
        for warning in result.iter().flat_map(|report| &report.warnings) {
            self.tell(Notification::Warning(warning.clone()), step);
        }
        let has_spent =
            result.as_ref().is_ok_and(|report| report.session_cost_usd > self.work.session.cost_usd);
        if has_spent {
            self.work.relatives.needs_count_after = Some(step.now);
        }
        let block = match self.work.session.absorb(result) {
            Try::Again => return,
            Try::AgainLater(why) => return self.running.back_off(Task::Turn, &why, step.now),
            Try::Deferred(deferral) => {
                if let Some((from, to)) = self.work.session.fall_back(&deferral, step) {
                    return self.tell(Notification::FellBack { from, to }, step);
                }
                self.running.defer(Task::Turn, deferral.until, step.now);
                return self.tell(
                    Notification::Short { shortage: deferral.shortage, is_reporter: deferral.tell },
                    step,
                );
            }
            Try::Finished(outcome) => self.absorb_outcome(outcome, step),
            Try::NoOutcome => (!self.work.inbox.nudge(AgentInput::NoOutcome)).then_some(Block::NoOutcome),
            // It was its share of a parent's budget. It gets another, or else the parent tells a person.
            Try::Capped(Cap::Dollars)
                if has_spent
                    && self.work.relatives.ancestry.is_some()
                    && self.work.policy().is_some_and(|it| self.work.usd_left(it) > 0.0) =>
            {
                None
            }
            // The note stays until a turn finishes, so finding one means that the agent has been told already.
            Try::Capped(cap) if cap.is_the_sandboxs() => {
                let was_told =
                    self.work.inbox.notes().iter().any(|note| matches!(note, AgentInput::OverCap(_)));
                self.work.inbox.add(AgentInput::OverCap(cap));
                was_told.then_some(Block::Capped(cap))
            }
            Try::Capped(cap) => Some(Block::Capped(cap)),
            Try::GiveUp(why) => Some(Block::TurnFailed(why)),
        };
        self.running.reset_backoff(Task::Turn);
        self.work.hold.block = self.work.hold.block.take().or(block);
    }

    fn absorb_outcome(&mut self, outcome: DevOutcome, step: &mut Step) -> Option<Block> {
        let DevOutcome {
            read,
            status,
            message,
            proposal,
            replies,
            commit,
            filings,
            until,
            reverts,
            uncommitted,
            plan,
            has_evidence,
            failed_verify,
            screenshots,
        } = outcome;
        self.work.inbox.confirm(&read);
        if self.work.human_fix == HumanFix::Perhaps && commit.is_some() {
            self.work.human_fix = HumanFix::Made;
        } else if self.work.human_fix == HumanFix::Perhaps && !self.work.inbox.has_unread() {
            self.work.human_fix = HumanFix::No;
        }
        if self.work.ending.is_some() || *self.work.stage != Stage::Working {
            return None;
        }
        if self.is_drafting() && self.absorb_draft_plan(status, plan) {
            return None;
        }
        self.work.change.screenshots = screenshots.or(self.work.change.screenshots.take());
        // Screenshots of a commit wait until it is pushed.
        if status != DevStatus::Ready || commit.is_none() {
            self.show_screenshots(step);
        }
        if let Some(block) = self.queue_filings(filings, step) {
            self.tell(Notification::Remark(message), step);
            return Some(block);
        }
        self.work.change.reverts = self.work.landed.is_some() && reverts.unwrap_or(self.work.change.reverts);
        // Answers that speak of a commit wait until it is pushed.
        if let Some(replies) = replies.clone().filter(|_| status != DevStatus::Ready || commit.is_none()) {
            self.tell(Notification::Answers(replies), step);
        }
        // Nothing else would post these words: a new PR has its own text.
        if status == DevStatus::Ready && commit.is_some() && self.work.change.pr.is_none() && read.len() > 1 {
            self.tell(Notification::Remark(message.clone()), step);
        }
        let work = &mut self.work;
        // A check may have failed for the PR's title or description, which no commit mends.
        let owes_a_commit = match &work.change.pr {
            Some(pr) => pr.is_being_repaired() && proposal.is_none(),
            None => work.change.last_push.is_none(),
        };
        let checkpoint = work.session.checkpoint.unwrap_or_default();
        let has_left_new_files = !uncommitted.is_empty() && uncommitted != work.change.uncommitted;
        if matches!(status, DevStatus::Ready | DevStatus::NoChange) {
            work.change.uncommitted = uncommitted;
        }
        let still_stands = work
            .change
            .unpushed
            .clone()
            .filter(|it| Some(&it.commit) == commit.as_ref() && !it.has_failed_verify);
        if let (DevStatus::NoChange, Some(delivery)) = (status, still_stands) {
            work.stage.apply(Event::AgentCommitted(Delivery { checkpoint, ..delivery }));
            self.tell(Notification::Reply(message), step);
            return None;
        }
        // The head on GitHub must not merge without a person's work, or without a change that `verify` held back.
        let must_push = work.change.is_handed_back
            || work.change.unpushed.as_ref().is_some_and(|it| it.has_failed_verify);
        if commit.is_none() || status == DevStatus::Ready {
            work.change.is_handed_back = false;
        }
        let skipped_verify = !has_evidence && work.policy().is_some_and(|it| it.verify.is_some());
        match (status, commit, &mut work.change.pr) {
            (DevStatus::NoChange | DevStatus::Rerun, Some(_), _) if must_push => {
                return (!work.inbox.nudge(AgentInput::Unpushed)).then_some(Block::AgentBlocked(message));
            }
            (DevStatus::Question, ..) => {
                work.stage.apply(Event::AgentAsked);
                work.question = Some(message.clone());
                self.tell(Notification::Question(message), step);
            }
            (DevStatus::Prerequisite, ..) => self.tell(Notification::Remark(message), step),
            (DevStatus::Plan, ..) => {
                if !self.ask_for_a_plan(Some(message.clone()), step) {
                    return Some(Block::AgentBlocked(message));
                }
                self.tell(Notification::Remark(message), step);
            }
            (DevStatus::Park, ..) => {
                self.tell(Notification::Remark(message), step);
                return self.park_by_agent(&until, step);
            }
            (DevStatus::NoChange | DevStatus::Rerun, _, None) if work.landed.is_some() => {
                work.stage.apply(Event::NothingToRepair);
                self.tell(Notification::Reply(message), step);
            }
            // Once for each head. After that the failure stands, and so goes to a person.
            (DevStatus::Rerun, _, Some(pr)) => {
                if pr.at_head.rerun == Rerun::Unused {
                    pr.at_head.rerun = Rerun::Wanted;
                }
                work.stage.apply(Event::PrIsUpToDate);
                self.tell(Notification::Reply(message), step);
            }
            (DevStatus::Blocked | DevStatus::Rerun, ..) => return Some(Block::AgentBlocked(message)),
            (DevStatus::NoChange, None, None)
                if work.assignment.as_ref().is_some_and(|it| it.is_routine)
                    && !work.inbox.has_unread()
                    && work.change.uncommitted.is_empty()
                    && work.change.last_push.is_none() =>
            {
                self.end(Ending::NothingToDo)
            }
            (DevStatus::NoChange, _, None) => return Some(Block::AgentSeesNoChange(message)),
            (DevStatus::Ready, Some(commit), _) => {
                let earlier = work.change.unpushed.take();
                let proposal = proposal.or(earlier.as_ref().and_then(|it| it.proposal.clone()));
                let replies = replies.or(earlier.and_then(|it| it.replies));
                let workflows = WorkflowChange::NoneKnown;
                let has_failed_verify = failed_verify.is_some() || skipped_verify;
                let delivery =
                    Delivery { commit, checkpoint, message, proposal, replies, workflows, has_failed_verify };
                work.change.unpushed = Some(delivery.clone());
                if let Some(failure) = failed_verify {
                    self.redo_push(AgentInput::Stored(failure));
                    self.tell(Notification::VerifyFailed(delivery.commit), step);
                } else if skipped_verify {
                    return Some(Block::TurnFailed(
                        "its worker is too old to run `verify`; upgrade it".into(),
                    ));
                } else if !(has_left_new_files && work.inbox.nudge(AgentInput::Uncommitted)) {
                    work.stage.apply(Event::AgentCommitted(delivery));
                }
            }
            (DevStatus::Ready, None, _)
                if owes_a_commit && work.inbox.nudge(AgentInput::NothingCommitted) => {}
            (DevStatus::Ready, None, _)
                if has_left_new_files && work.inbox.nudge(AgentInput::Uncommitted) => {}
            (DevStatus::Ready, None, None) => match work.change.last_push.clone() {
                Some(head) => work.stage.apply(Event::PrNeedsWriting { head, proposal }),
                None => return Some(Block::NothingCommitted),
            },
            (DevStatus::Ready | DevStatus::NoChange, _, Some(pr)) => {
                let head = pr.head.clone();
                if proposal.is_some() && pr.is_being_repaired() {
                    pr.await_new_checks();
                }
                work.stage.apply(if proposal.is_some() {
                    Event::PrNeedsWriting { head, proposal }
                } else {
                    Event::PrIsUpToDate
                });
                self.tell(Notification::Reply(message), step);
                self.name_uncommitted_files(step);
            }
        }
        None
    }

    pub(super) fn show_screenshots(&mut self, step: &mut Step) {
        if let Some(screenshots) = self.work.change.screenshots.take() {
            self.tell(Notification::Screenshots(screenshots), step);
        }
    }

    pub(super) fn name_uncommitted_files(&mut self, step: &mut Step) {
        if !self.work.change.uncommitted.is_empty() {
            self.tell(Notification::Uncommitted(self.work.change.uncommitted.clone()), step);
        }
    }
}
