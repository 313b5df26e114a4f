//! What GitHub, the chat and other workflows should show or know of the item, whatever its plan does.
//!
//! Each function derives one write from the state. The reconciler starts it if that version has not been applied, and
//! `results.rs` takes its answer.

use jiff::SignedDuration;
use rig_proto::{Phase, Signal, SignalPayload};

use super::{
    Issue, Task,
    change::{Draft, Gate, HumanFix},
    outbox::Destination,
    transitions::Stage,
};
use crate::{
    calls::*,
    gate::Requirement,
    machine::{
        Step,
        reconciler::{self, ONCE},
        wait::Wait,
    },
    messages,
    names::{Item, Sha, digest},
    reasons::{Ending, Notification, WaitReason},
    review,
    settings::{Settings, model_choice::Role},
};

/// A free worker takes a turn within this time.
const PICK_UP: SignedDuration = SignedDuration::from_secs(2);

pub(super) type Desired = reconciler::Desired<Task>;

impl Issue {
    pub(super) fn desired(&self, step: &Step) -> Vec<Desired> {
        if self.work.wind_up.has_timed_out(step.now) {
            return Vec::new();
        }
        let settings = step.settings;
        let mut writes =
            vec![self.gate(step), self.draft(step), self.permits(step), self.waiting_label(settings)];
        writes.extend([self.seat(), self.acknowledgement(step), self.adoption_record()]);
        if !self.is_between_quick_calls() {
            writes.extend([
                self.next_comment(Task::Comment, Destination::GitHub, settings),
                self.next_comment(Task::LateComment, Destination::GitHubLater, settings),
                self.chat_posts(settings),
                self.conductor_posts(settings),
                self.starters_review(settings),
                self.branch_deletion(Task::DeleteBranch, &self.work.merged_branch),
                self.branch_deletion(Task::DeleteLowerBranch, &self.work.lower_branch),
            ]);
        }
        if self.work.wind_up.has_begun() {
            writes.extend(self.last_writes(step));
        } else if !self.has_ended() {
            writes.extend([
                self.status_comment(step),
                self.news_for_relatives(settings),
                self.news_for_dependants(),
                self.former_review(),
            ]);
        }
        if self.work.ending.is_none() {
            let review = self
                .review_of_the_head(settings)
                .filter(|_| !self.is_between_quick_calls() && self.is_settled_in_its_stack());
            writes.extend([review, self.review_by_command(settings)]);
            writes.extend([
                self.overruled_review(),
                self.reopening(),
                self.stack_record(),
                self.retargeting(step),
            ]);
        }
        writes.into_iter().flatten().collect()
    }

    pub(super) fn reconcile(&mut self, step: &mut Step) {
        self.update_wanted_permits();
        self.update_seat();
        let desired = self.desired(step);
        let started = self.work.written.reconcile(desired, &mut self.running, step);
        // These two may take effect even if their call fails, so they count from their start.
        if let Some(pr) = &mut self.work.change.pr {
            if started.contains(&Task::OpenGate) {
                pr.at_head.gate = Gate::MaybeGreen;
            }
            if started.contains(&Task::Draft) && pr.draft == Draft::Lifted {
                pr.draft = Draft::Converting;
            }
        }
        if started.contains(&Task::Comment) {
            self.work.outbox.note_comment_begun(self.place_for_comments());
        }
        if started.contains(&Task::Acknowledge) {
            self.work.outbox.to_acknowledge.clear();
        }
    }

    /// The item's next step comes in a moment and will have more to say, so its messages can go out together.
    pub(super) fn is_between_quick_calls(&self) -> bool {
        let has_a_quick_call = self.running.has_any(&[Task::Observe, Task::Propose, Task::Merge])
            || self.work.permits.lacks_any();
        self.waits_briefly() && has_a_quick_call && self.running.trouble().is_none()
    }

    fn waits_briefly(&self) -> bool {
        self.work.wait.as_ref().is_some_and(|wait| matches!(wait.on, WaitReason::Call(_)) && !wait.told)
    }

    pub(super) fn pr_item(&self, number: u64) -> Item {
        Item::new(&self.item.repo, number)
    }

    fn review_of_the_head(&self, settings: &Settings) -> Option<Desired> {
        // A review that waits for one agent's worker must hear that another is chosen.
        let agent = self.work.choice(Role::Reviewer, settings).agent.filter(|it| !it.is_default());
        let agent = agent.map(|it| it.to_string()).unwrap_or_default();
        let version = format!("{} {}{agent}", self.pr()?.number, self.pr()?.head);
        Some(self.review_request(Task::WakeReviewer, None, settings)?.version(digest(&version)))
    }

    fn review_by_command(&self, settings: &Settings) -> Option<Desired> {
        let comment = self.pr()?.review_command?;
        Some(self.review_request(Task::AskReviewer, Some(comment), settings)?.version(comment))
    }

    fn review_request(&self, task: Task, command: Option<u64>, settings: &Settings) -> Option<Desired> {
        let (work, pr) = (&self.work, self.pr()?);
        let origin =
            review::Origin { issue: self.item.number, brief: work.assignment.as_ref()?.brief.clone() };
        let target = Target::Launch(review::launch(&self.pr_item(pr.number), Some(origin)));
        let message = Message::Review(ReviewRequest {
            head: pr.head.clone(),
            is_own_push: !pr.at_head.is_a_persons,
            usd_left: work.policy().map(|policy| work.usd_left(policy)),
            choice: work.choice(Role::Reviewer, settings),
            command,
        });
        Some(Desired::new(task, Tell { target, message }, format!("Ask for a review of {}", pr.head.short())))
    }

    /// A request for a review is what makes GitHub notify a person, and list the PR among those that wait for them.
    fn starters_review(&self, settings: &Settings) -> Option<Desired> {
        let (pr, starter) = (self.pr()?, self.work.assignment.as_ref().filter(|it| !it.is_by_policy)?);
        let awaits_approval =
            matches!(&self.work.wait.as_ref()?.on, WaitReason::Gate(it) if it.is_for_approval());
        let call = RequestReview { pr: self.pr_item(pr.number), from: starter.by.clone() };
        (awaits_approval && !settings.acts_as(&starter.by)).then(|| {
            Desired::new(Task::RequestReview, call, format!("Request the review of {}", starter.by))
                .version(pr.head.short())
        })
    }

    fn branch_deletion(&self, task: Task, merged: &Option<(String, Sha)>) -> Option<Desired> {
        let (branch, head) = merged.clone().filter(|_| !self.running.has(Task::Push))?;
        let (summary, version) = (format!("Delete {branch}"), head.short().to_owned());
        let call = DeleteBranch { repo: self.item.repo.clone(), branch, head };
        Some(Desired::new(task, call, summary).version(version))
    }

    /// The reviewer may publish after the override, so each new verdict is withdrawn too.
    fn overruled_review(&self) -> Option<Desired> {
        let pr = self
            .pr()
            .filter(|pr| pr.at_head.overrides.iter().any(|it| it.stands_for == Requirement::Review))?;
        let review = pr.seen.as_ref().map(|seen| (seen.review.map(|it| it.word()), seen.review_cost_usd));
        let version = digest(&crate::contract::json(&(&pr.head, review)).to_string());
        let call = WithdrawReview { pr: self.pr_item(pr.number), head: pr.head.clone() };
        Some(Desired::new(Task::WithdrawReview, call, "Withdraw rig's review").version(version))
    }

    /// A request for a review that is still in flight would start the ended review again, so this waits for it.
    fn former_review(&self) -> Option<Desired> {
        let pr = self
            .work
            .former_pr
            .filter(|_| !self.running.has_any(&[Task::WakeReviewer, Task::AskReviewer]))?;
        Some(self.end_of_review(Task::EndFormerReview, pr).version(pr))
    }

    fn end_of_review(&self, task: Task, pr: u64) -> Desired {
        let target = Target::IfRunning(self.pr_item(pr).review_id());
        Desired::new(
            task,
            Wake { target, signal: Signal::Cancel, payload: SignalPayload::default() },
            "End the review",
        )
    }

    /// Without a record, a `/rig adopt` on the item's own PR would be obeyed once the item has ended.
    fn adoption_record(&self) -> Option<Desired> {
        let (pr, comment) = (self.pr()?.number, self.pr()?.adopt_command?);
        let call =
            RecordRequest { request: Request::Adoption { pr: self.pr_item(pr), comment }, outcome: None };
        Some(
            Desired::new(Task::RecordAdoption, call, "Record that the pull request has an item")
                .version(comment),
        )
    }

    /// A wait that is over in a moment is not worth an edit.
    fn status_comment(&self, step: &Step) -> Option<Desired> {
        let is_just_queued =
            |wait: &Wait| matches!(wait.on, WaitReason::Worker { .. }) && step.now < wait.since + PICK_UP;
        // The comment that the claim posted says "queued" already.
        let says_it = !self.work.written.has_written(Task::Status)
            && self.work.wait.as_ref().is_some_and(is_just_queued);
        if self.waits_briefly() || says_it {
            return None;
        }
        let call = self.status_call(step.settings)?;
        let version = digest(&format!("{}{}", call.text, call.sub_issues.as_ref().map_or("", |it| &it.0)));
        Some(Desired::new(Task::Status, call, format!("Status comment: {}", self.phase())).version(version))
    }

    fn status_call(&self, settings: &Settings) -> Option<UpdateStatus> {
        let comment = self.work.assignment.as_ref()?.status_comment;
        let (text, had_human_fix) = (self.report(settings), self.work.human_fix == HumanFix::Made);
        Some(UpdateStatus {
            attempt: self.attempt(),
            comment,
            text,
            sub_issues: self
                .work
                .relatives
                .children
                .as_ref()
                .filter(|it| it.is_convoy)
                .and_then(|it| it.table.clone()),
            ended: None,
            had_human_fix,
            merged_at: None,
        })
    }

    /// An item that was never parked leaves a label of that name alone.
    fn waiting_label(&self, settings: &Settings) -> Option<Desired> {
        let is_on = !self.has_ended() && self.phase() == Phase::Parked;
        (is_on || self.work.written.has_written(Task::Label)).then(|| {
            let summary =
                format!("{} the label `{}`", if is_on { "Add" } else { "Remove" }, settings.labels.waiting);
            Desired::new(Task::Label, ShowWaiting { item: self.item.clone(), is_on }, summary).version(is_on)
        })
    }

    fn reopening(&self) -> Option<Desired> {
        self.work.landed.as_ref().filter(|landed| landed.wants_the_issue_reopened())?;
        Some(Desired::new(
            Task::Reopen,
            ReopenIssue { item: self.item.clone() },
            "Keep the issue open for the smoke checks",
        ))
    }

    /// A reaction is a courtesy, so it is tried once.
    fn acknowledgement(&self, step: &Step) -> Option<Desired> {
        let messages = Some(self.work.outbox.to_acknowledge.clone()).filter(|it| !it.is_empty())?;
        let route = crate::contract::Route { tries: 1, ..step.on_conductor() };
        Some(Desired::new(Task::Acknowledge, Acknowledge { messages }, "React to the messages").alone(route))
    }

    fn place_for_comments(&self) -> u64 {
        self.pr().map_or(self.item.number, |pr| pr.number)
    }

    fn next_comment(&self, task: Task, queue: Destination, settings: &Settings) -> Option<Desired> {
        // The comments that were set aside take turns, so that one which is refused for good holds up none of them.
        let turn = if task == Task::LateComment { self.running.failures_of(task) as usize } else { 0 };
        let waiting: Vec<_> = self.work.outbox.waiting(queue).collect();
        let queued = waiting[turn.checked_rem(waiting.len())?];
        if let (Notification::Answers(answers), Some(pr)) = (&queued.notice, self.pr()) {
            let call = AnswerThreads {
                pr: self.pr_item(pr.number),
                cause: queued.cause.clone(),
                answers: answers.clone(),
            };
            return Some(Desired::new(task, call, "Answer the review threads"));
        }
        let announces = match &queued.notice {
            Notification::Needs(on) | Notification::Overdue(on) => {
                on.early_approval().or(queued.head.as_ref()).cloned()
            }
            Notification::Pushed(_) | Notification::Unclear { .. } => queued.head.clone(),
            _ => None,
        };
        // People's plain comments count as answers only while rig's newest comment is marked as a question.
        let is_stopped = *self.work.stage == Stage::Asking || self.work.hold.block.is_some();
        let wants_answer = is_stopped
            || matches!(queued.notice, Notification::Question(_) | Notification::Needs(WaitReason::Block(_)));
        let post =
            messages::post(&queued.cause, &queued.notice, &self.subject(queued.head.as_ref(), settings));
        let on = queued.tried_on.unwrap_or(self.place_for_comments());
        let summary = format!("Comment on #{on}: {}", post.text);
        Some(Desired::new(
            task,
            PostComment { attempt: self.attempt(), on, post, announces, wants_answer },
            summary,
        ))
    }

    pub(super) fn has_written_once(&self, task: Task) -> bool {
        self.work.written.has_started(task, ONCE) && !self.running.has(task)
    }

    /// What an ended item leaves behind.
    fn last_writes(&self, step: &Step) -> [Option<Desired>; 6] {
        let is_done = |task| self.has_written_once(task);
        let has_succeeded = self.work.ending.as_ref().is_some_and(Ending::is_done);
        let record = self.status_call(step.settings).map(|call| {
            let call = UpdateStatus {
                ended: Some(self.status(step.settings)),
                merged_at: self.work.merged_at,
                ..call
            };
            Desired::new(Task::Record, call, format!("Record the ending: {}", self.phase()))
        });
        let close = has_succeeded
            .then(|| Desired::new(Task::Close, CloseIssue { item: self.item.clone() }, "Close the issue"));
        // Those who are woken read the record and the issue, so both come first.
        let announce = (is_done(Task::Record) && (is_done(Task::Close) || !has_succeeded))
            .then(|| self.wake_relatives(Task::Announce, true));
        let last_pr = self.pr().map(|pr| pr.number).or(self.work.former_pr);
        // A worker deletes files only of an attempt whose ending is recorded.
        let clear = (self.work.session.worker.is_some() && is_done(Task::Record)).then(|| {
            Desired::new(
                Task::Clear,
                ClearSession { attempt: self.attempt() },
                "Delete the session and its workspace",
            )
            .alone(self.work.session.clearing_route(step))
        });
        // A command such as `/rig adopt` may have come while the item was ending, and so reached nobody.
        let attend = self.pr().filter(|_| !has_succeeded && is_done(Task::Record)).map(|pr| {
            Desired::new(Task::Attend, AttendToPr { pr: self.pr_item(pr.number) }, "Look for a late command")
        });
        [
            record,
            close,
            announce,
            attend,
            last_pr.map(|pr| self.end_of_review(Task::DismissReviewer, pr)),
            clear,
        ]
        .map(|write| write.map(|write| write.version(ONCE)))
    }
}
