//! Absorbing what a look found.

use super::{
    Issue, Task,
    change::{HumanFix, Pr, Rerun},
    failures::LAST_TRIES,
    inbox::MAX_NOTES,
    transitions::Stage,
};
use crate::{
    calls::{AgentInput, BaseHealth, Heard, ItemPolicy, Observation, PrSeen, Unjudged},
    command::Command,
    gate::{Approval, Defect, GateWait, PrEnd, Refusal, Requirement, ReviewVerdict},
    machine::Step,
    names::{Key, Sha},
    reasons::{Block, Ending, Notification},
    settings::model_choice::{ModelChoice, Role},
    text::{MAX_REASON, clip},
};

impl Issue {
    pub(super) fn absorb_observation(&mut self, observation: Observation, step: &mut Step) {
        let Observation {
            withdrawn,
            tampered_by,
            policy,
            heard,
            cursors,
            pr,
            choice,
            pipeline_thread,
            relations,
            to_acknowledge,
            unjudged,
        } = observation;
        let saw_a_pr = pr.is_some();
        if unjudged.is_none() {
            self.work.labelled = choice;
        }
        // A look that could not judge may still find a merge, which must wait for its smoke checks.
        self.work.needs_smoke |= policy.as_ref().is_ok_and(|policy| policy.has_smoke);
        match &unjudged {
            Some(Unjudged { why, .. }) => self.absorb_unjudged_look(why.clone(), step),
            None => self.see_policy(policy, step),
        }
        // The fleet wakes an item when it has room for it, so any look is a reason to ask again.
        if self.work.permits.lacks_any() {
            self.work.written.doubt(Task::Permits);
        }
        self.work.outbox.to_acknowledge.extend(to_acknowledge);
        self.work.outbox.to_acknowledge.truncate(MAX_NOTES);
        if let Some(assignment) = &mut self.work.assignment {
            assignment.cursors = cursors;
        }
        // The look may have begun before the item left that PR behind.
        if let Some(seen) = pr.filter(|_| self.work.change.pr.is_some()) {
            self.see_pr(seen, step);
        }
        if self.work.change.pr.is_some() && saw_a_pr {
            self.link_pr_to_a_thread(pipeline_thread, step);
        }
        if let Some(withdrawal) =
            withdrawn.filter(|it| !self.ignores_closing(*it, relations.smoke.as_ref(), step))
        {
            self.end(Ending::Withdrawn(withdrawal));
        }
        for heard in heard {
            self.hear(heard, step);
        }
        if let Some(by) = tampered_by {
            self.work.hold.block = Some(Block::Tampered { by });
        }
        match unjudged {
            None => self.absorb_relations(relations, step),
            // All that an ending item needs to know is that its PR was not merged.
            Some(it)
                if self.work.ending.is_some()
                    && (it.has_read_the_pr || self.running.failures_of(Task::Observe) >= LAST_TRIES) =>
            {
                self.work.freshness.finish(step.now)
            }
            Some(_) => {}
        }
    }

    fn see_policy(&mut self, policy: Result<ItemPolicy, String>, step: &Step) {
        self.running.reset_backoff(Task::Observe);
        let work = &mut self.work;
        work.freshness.finish(step.now);
        work.needs_smoke = policy.as_ref().map_or(work.needs_smoke, |policy| policy.has_smoke);

        work.policy = Some(policy.map_err(|why| clip(&why, MAX_REASON)));
        work.take_the_convoys_budget();
    }

    fn see_pr(&mut self, mut seen: PrSeen, step: &mut Step) {
        self.work.budget.review_cost_usd = self.work.budget.review_cost_usd.max(seen.review_cost_usd);
        if seen.refusal == Some(Refusal::Stop(PrEnd::Merged)) {
            let is_own = |pr: &Pr| pr.head == seen.head || pr.at_head.is_updating || seen.is_by_bots;
            if !self.work.change.pr.as_ref().is_none_or(is_own)
                && !matches!(*self.work.stage, Stage::Pushing(_))
            {
                self.work.human_fix = HumanFix::Made;
            }
            // The ending names the commit that was merged, whoever pushed it.
            if let Some(pr) = &mut self.work.change.pr {
                pr.head = seen.head.clone();
            }
        }
        if seen.merged_uncleared {
            self.tell(Notification::MergedUncleared, step);
        }
        match seen.refusal {
            Some(Refusal::Stop(PrEnd::Merged)) => self.land(step),
            Some(Refusal::Stop(PrEnd::Closed)) => self.see_pr_closed(step),
            _ => {}
        }
        let is_fresh = self.is_fresh();
        let Some(pr) = self.work.change.pr.as_mut().filter(|_| is_fresh) else { return };
        // While rig pushes, the head may be one that the machine is about to be told of.
        let is_trustworthy =
            !matches!(seen.refusal, Some(Refusal::Wait(GateWait::LastPush) | Refusal::Stop(PrEnd::Orphaned)))
                && !matches!(*self.work.stage, Stage::Pushing(_));
        pr.trunk_tip = seen.trunk_tip.take().or(pr.trunk_tip.take());
        if let Some(base) = &seen.new_base {
            pr.base = base.clone();
        }
        let is_a_persons = !pr.at_head.is_updating && (pr.at_head.is_a_persons || !seen.is_by_bots);
        let waits_on_the_head = *self.work.stage == Stage::Checking && !self.work.hold.is_on();
        let is_rigs = pr.at_head.is_updating || self.work.change.last_push.as_ref() == Some(&seen.head);
        let has_moved = is_trustworthy && pr.move_to(&seen.head, is_a_persons && !is_rigs);
        if has_moved && waits_on_the_head {
            self.work.wait = None;
        }
        if pr.at_head.is_a_persons {
            self.work.human_fix = HumanFix::Made;
        }
        let at_head = &mut pr.at_head;
        at_head.base_was_red |=
            !at_head.ignores_base && seen.base.as_ref().is_some_and(|it| it.health == BaseHealth::Failing);
        // Something of rig's took it out of the queue, so it may go in again.
        at_head.was_enqueued &= seen.refusal.is_none();
        match &at_head.rerun {
            Rerun::Asked(before) | Rerun::InDoubt(before) if *before != seen.checks.digest => {
                at_head.rerun = Rerun::Spent
            }
            Rerun::InDoubt(_) => at_head.rerun = Rerun::Wanted,
            Rerun::Unused | Rerun::Wanted | Rerun::Asked(_) | Rerun::Spent => {}
        }
        if pr
            .seen
            .as_ref()
            .is_none_or(|before| before.checks != seen.checks || before.refusal != seen.refusal)
        {
            self.work.freshness.reset_backoff();
        }
        let verdict = seen.review.filter(|it| *it != ReviewVerdict::Incomplete && seen.head == pr.head);
        let knew =
            pr.seen.as_ref().is_some_and(|before| before.head == seen.head && before.review == seen.review);
        if seen.boarding.as_ref().is_some_and(|it| it.ticket.is_none())
            && self.work.riding.is_some()
            && seen.refusal == Some(Refusal::Wait(GateWait::Train))
        {
            // The train was full, or has dropped a rider that it took for gone.
            self.work.written.doubt(Task::Ride);
        }
        let summary = seen.review_summary.clone();
        let gate = (seen.head == pr.head).then_some(seen.is_open_to_others);
        pr.seen = Some(PrSeen { review_summary: None, ..seen });
        if has_moved && !is_rigs {
            self.tell(Notification::PushedByOthers, step);
        }
        if let Some(is_open_to_others) = gate {
            self.see_gate(is_open_to_others);
        }
        if let Some(verdict) = verdict.filter(|_| !knew) {
            self.tell(Notification::Reviewed { passed: verdict == ReviewVerdict::Passed, summary }, step);
        }
    }

    fn hear(&mut self, heard: Heard, step: &mut Step) {
        match heard {
            _ if self.work.ending.is_some() => {}
            Heard::Command { by, comment, command, head } => self.obey(command, by, comment, head, step),
            Heard::Message(key) => self.take_message(key, step),
            Heard::Review { key, by_bot } => self.take_review(key, by_bot, step),
            Heard::Reply(key) if self.awaits_words() => {
                self.work.inbox.is_being_answered = true;
                self.take_message(key, step)
            }
            Heard::Reply(_) => {}
            Heard::ChatApproval { by, message, at, head } => {
                let head =
                    head.filter(|_| self.work.change.approved_push_at.is_none_or(|pushed| at > pushed));
                self.hear_chat_approval(by, message, head, step)
            }
            Heard::Unheard(why) => self.tell(Notification::Unheard(why), step),
            Heard::Progress(key) => self.tell(Notification::Progress(key), step),
        }
    }

    /// Whether a plain comment is for the agent.
    pub(super) fn awaits_words(&self) -> bool {
        let work = &self.work;
        match *work.stage {
            Stage::Asking => true,
            Stage::Working => work.hold.block.is_some() || work.inbox.is_being_answered,
            _ => false,
        }
    }

    /// A bot reviews every push, so its rounds are capped like those of rig's own reviewer. It lifts no block.
    fn take_review(&mut self, key: Key, by_bot: bool, step: &mut Step) {
        let work = &mut self.work;
        let starts_a_round = !work.inbox.has_unread() || self.running.has(Task::Turn);
        work.inbox.not_before = Some(step.now + step.settings.timing.settle);
        if !by_bot {
            return self.take_message(key, step);
        }
        if work.inbox.room() > 0 {
            work.inbox.add(AgentInput::Stored(key));
        }
        let policy = work.policy().cloned();
        if starts_a_round && let Err(count) = work.budget.take_round(&Defect::Findings, policy.as_ref()) {
            work.hold.block.get_or_insert(Block::RoundsSpent(count));
        }
    }

    fn obey(&mut self, command: Command, by: String, comment: u64, head: Option<Sha>, step: &mut Step) {
        let requirement = match command {
            Command::OverrideCi if self.waive_smoke() => return,
            Command::OverrideCi => Requirement::Ci,
            Command::Park(until) => return self.park_by_command(&until, comment, step),
            Command::Adopt if self.pr().is_some() || self.running.has(Task::Adopt) => {
                return self.change_pr(|pr| pr.adopt_command = Some(comment));
            }
            Command::Adopt => {
                return self
                    .tell(Notification::NotAdopted("that command belongs on the pull request".into()), step);
            }
            Command::OverrideReview => Requirement::Review,
            Command::Approve(typed) => return self.hear_approval(typed, by, comment, head, step),
            Command::ApproveAll(code) => return self.approve_all(code, by, comment, step),
            Command::Help(help) => return self.tell(Notification::Help { help, comment }, step),
            Command::Plan if self.ask_for_a_plan(None, step) => return,
            Command::Plan => return self.tell(Notification::TooLateToPlan { comment }, step),
            Command::Pause => return self.pause(step),
            Command::Resume => return self.resume(step),
            Command::Cancel => return self.end(Ending::Cancelled { by: Some(by) }),
            Command::Rerun => return self.change_pr(|pr| pr.at_head.rerun = Rerun::Wanted),
            Command::Autofix(is_on) => {
                self.work.autofix_is_off = !is_on;
                return self.tell(Notification::Autofix(is_on), step);
            }
            Command::Agent(agent) => {
                self.work.session.end_fallback();
                let earlier = self.work.commanded.clone();
                // The model of an earlier command was for the agent that worked then.
                let keeps_model = agent == self.work.choice(Role::Developer, step.settings).agent;
                let model = earlier.model.filter(|_| keeps_model);
                return self.choose(ModelChoice { agent, model, effort: earlier.effort }, comment, step);
            }
            Command::Model(model) => {
                return self.choose(ModelChoice { model, ..self.work.commanded.clone() }, comment, step);
            }
            Command::Effort(effort) => {
                return self.choose(ModelChoice { effort, ..self.work.commanded.clone() }, comment, step);
            }
            Command::Allow(hosts) => return self.allow(hosts, comment, step),
            Command::Review => {
                return self.change_pr(|pr| pr.review_command = Some(comment));
            }
        };
        if self.override_requirement(requirement, by.clone(), head, step).is_err() {
            self.tell(Notification::Unclear { comment, by }, step);
        }
    }

    /// Another model may be the cure for turns that keep failing, so the next one starts without a back-off.
    fn choose(&mut self, choice: ModelChoice, comment: u64, step: &mut Step) {
        self.work.commanded = choice;
        self.running.reset_backoff(Task::Turn);
        self.tell(
            Notification::Chosen { choice: self.work.choice(Role::Developer, step.settings), comment },
            step,
        );
    }

    fn hear_chat_approval(&mut self, by: String, message: u64, head: Option<Sha>, step: &mut Step) {
        if self.approve_early(|commit| head.as_ref() == Some(commit)) {
            return;
        }
        match self.work.change.pr.as_mut().filter(|pr| head.as_ref() == Some(&pr.head)) {
            Some(pr) => {
                pr.approval_in_chat = Some(Approval { id: message, by: by.clone(), head });
                self.tell(Notification::Overridden { requirement: Requirement::Approval, by }, step);
            }
            None => self.tell(Notification::Unclear { comment: message, by }, step),
        }
    }

    /// The gate reads approvals of a merge for itself, fresh each time. This is for those of a push or a plan.
    fn hear_approval(
        &mut self,
        typed: Option<String>,
        by: String,
        comment: u64,
        head: Option<Sha>,
        step: &mut Step,
    ) {
        let is_meant =
            |commit: &Sha| typed.as_ref().map_or(head.as_ref() == Some(commit), |it| commit.is_named_by(it));
        if self.approve_early(is_meant) {
            self.work.change.approvals_after = comment;
        } else if self.work.change.pr.is_none() || matches!(*self.work.stage, Stage::Pushing(_)) {
            self.work.change.approvals_after = comment;
            self.tell(Notification::Unclear { comment, by }, step);
        }
    }
}
