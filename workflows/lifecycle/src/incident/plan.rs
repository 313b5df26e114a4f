//! This module decides an incident's next action, and starts it.

use jiff::SignedDuration;

use super::{Episode, Incident, Task, report_key};
use crate::{
    calls::{
        ClearSession, FileIssue, ObserveIncident, Post, PostComment, PostFleetNews, Priority, Purpose,
        RecordEnding, ReopenIssue, StartAuthorization, StartIssues, TriageTurn,
    },
    machine::{
        Step,
        freshness::{Pace, RARELY},
        wait::Wait,
    },
    messages,
    names::{Attempt, MONITOR_NAME, REVIEW_QUEUE, digest},
    reasons::{ShortCall, WaitReason},
    settings::{
        model_choice::{ModelChoice, Role},
        policy::Incidents,
    },
};

/// An alert that is silent for this long counts as over. Not every sender reports the end, but a
/// firing alert repeats sooner.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(24);
const MAX_CHAT_FAILURES: u32 = 3;

pub(super) enum Next {
    Look,
    File,
    Triage,
    /// The due tasks run concurrently, so that a chat outage does not delay the fix.
    Do(Vec<Task>),
    Watch,
    Finish,
}

impl Incident {
    pub(super) fn plan(&self, step: &mut Step) -> Next {
        let work = &self.work;
        let Some(episode) = &work.episode else { return Next::Finish };
        let is_open = work.issue.is_none() || work.seen.as_ref().is_none_or(|seen| seen.issue_is_open);
        let is_quiet = work.resolved.is_some_and(|since| step.reached(since + step.settings.timing.quiet));
        let is_off = work.seen.as_ref().is_some_and(|seen| seen.incidents == Incidents::Off);
        let is_over = work.is_cancelled
            || is_off
            || (!is_open && self.is_fresh() && (is_quiet || step.reached(work.last_fired + FORGOTTEN_AFTER)));
        let is_triaged = episode.finding.is_some();

        let is_done = |task| episode.done.contains(&task);
        let has_files =
            (is_triaged || is_over) && episode.session.worker.is_some() && !self.running.has(Task::Turn);
        let due: Vec<_> = [
            (Task::Reopen, episode.reopens && !is_over),
            (Task::Comment, is_triaged && !is_over),
            (
                Task::Chat,
                is_triaged
                    && !is_over
                    && step.settings.chat.is_on
                    && self.running.failures_of(Task::Chat) < MAX_CHAT_FAILURES,
            ),
            // The fix starts after the comment is posted, because its agent reads the finding from the issue.
            (Task::Start, is_done(Task::Comment) && self.starts_a_fix() && !is_over),
            (Task::Record, has_files),
            (Task::Clear, has_files && is_done(Task::Record)),
            (Task::SayRecovered, is_done(Task::Comment) && is_quiet && !is_over),
        ]
        .into_iter()
        .filter_map(|(task, applies)| (applies && !is_done(task)).then_some(task))
        .collect();

        match (work.issue, is_triaged) {
            _ if !due.is_empty() => Next::Do(due),
            _ if is_over => Next::Finish,
            _ if !self.is_fresh() && !self.running.has(Task::Turn) => Next::Look,
            (None, _) => Next::File,
            (Some(_), false) => Next::Triage,
            (Some(_), true) => Next::Watch,
        }
    }

    fn starts_a_fix(&self) -> bool {
        let is_allowed = self
            .work
            .seen
            .as_ref()
            .is_some_and(|seen| seen.incidents == Incidents::Fix && seen.issue_is_open);
        is_allowed && self.work.resolved.is_none() && !self.work.has_started_a_fix
    }

    pub(super) fn look(&mut self, step: &mut Step) {
        let pace = Pace::OnceThenEvery(step.settings.timing.poll * 4, RARELY);
        let is_wanted = self.work.episode.is_some() && !self.work.is_cancelled;
        if is_wanted
            && self.running.may_start(Task::Observe, step)
            && (!self.is_fresh() || self.work.freshness.is_due(pace, step))
        {
            self.work.freshness.begin(self.question());
            let call = ObserveIncident { repo: self.repo.clone(), issue: self.work.issue };
            self.running.start(
                Task::Observe,
                call,
                "Read the policy and the issue",
                step.on_conductor(),
                step,
            );
        }
    }

    pub(super) fn begin(&mut self, next: Next, step: &mut Step) {
        let on = match next {
            Next::Look => WaitReason::Call(ShortCall::Read),
            Next::File => self.file(step),
            Next::Triage => self.triage(step),
            Next::Do(tasks) => {
                tasks.into_iter().for_each(|task| self.start(task, step));
                WaitReason::Call(ShortCall::Tell)
            }
            Next::Watch => return self.work.wait = None,
            Next::Finish => {
                self.running.cancel(Task::Turn, step);
                (step.finished, self.work.wait, self.work.has_ended) =
                    (self.running.is_idle(), None, self.running.is_idle());
                return;
            }
        };
        if Wait::on(&mut self.work.wait, on.clone(), step).falls_overdue(step) {
            step.news.push(messages::review_overdue(&on, &step.settings.labels));
        }
    }

    fn file(&mut self, step: &mut Step) -> WaitReason {
        if let Some(Episode { began, evidence, .. }) = &self.work.episode
            && self.running.may_start(Task::File, step)
        {
            let withholds_body = self.is_confidential();
            let lead = if withholds_body {
                messages::details_withheld(&self.id)
            } else {
                messages::INCIDENT_LEAD.into()
            };
            let call = FileIssue::on_its_own(&self.repo, evidence.clone(), lead, Purpose::Incident, *began);
            let call = FileIssue { withholds_body, ..call };
            self.running.start(Task::File, call, "File the issue", step.on_conductor(), step);
        }
        WaitReason::Call(ShortCall::File)
    }

    fn triage(&mut self, step: &mut Step) -> WaitReason {
        let (Some(attempt), Some(seen), Some(episode)) =
            (self.attempt(), &self.work.seen, &mut self.work.episode)
        else {
            return WaitReason::Call(ShortCall::Read);
        };
        let choice = ModelChoice::of_agent(step.settings.team_agent(Role::Reviewer));
        if episode.session.would_move(REVIEW_QUEUE, &choice, step) && !episode.session.started {
            self.running.cancel(Task::Turn, step);
        }
        if self.running.may_start(Task::Turn, step) {
            let usd_left = seen.budget_usd - self.work.earlier_cost_usd - episode.session.cost_usd;
            let turn = episode.session.begin(&attempt, REVIEW_QUEUE, usd_left, seen.max_turn_minutes, choice);
            let route = episode.session.turn_route(&turn, step);
            let call = TriageTurn {
                turn,
                workflow: self.id.clone(),
                evidence: episode.evidence.clone(),
                base: seen.base.clone(),
            };
            self.running.start(Task::Turn, call, "Triage it against the recent merges", route, step);
        }
        episode.session.awaited(seen.max_turn_minutes)
    }

    fn start(&mut self, task: Task, step: &mut Step) {
        let (Some(attempt), Some(seen), Some(episode)) =
            (self.attempt(), &self.work.seen, &self.work.episode)
        else {
            return;
        };
        if !self.running.may_start(task, step) {
            return;
        }
        let (route, post) = (step.on_conductor(), self.finding(&attempt, episode, step));
        let comment = |post| PostComment {
            on: attempt.item.number,
            attempt: attempt.clone(),
            post,
            announces: None,
            wants_answer: false,
        };
        match task {
            Task::Comment => {
                step.news.push(format!("Triaged {}.", attempt.item));
                let post = if self.is_confidential() {
                    Post { text: messages::TRIAGED_IN_PRIVATE.into(), quote: None, ..post }
                } else {
                    post
                };
                self.running.start(task, comment(post), "Post the finding", route, step)
            }
            Task::Chat => {
                let report = (self.is_confidential() && post.quote.is_some()).then(|| Post {
                    cause: digest(&report_key(&attempt).0),
                    text: messages::ALERT_SAID.into(),
                    quote: Some(report_key(&attempt)),
                    speaker: post.speaker.clone(),
                    ..Post::default()
                });
                let post = Post {
                    text: messages::incident_news(&attempt.item.to_string(), &seen.url, &post.text),
                    ..post
                };
                self.running.start(
                    task,
                    PostFleetNews { posts: [post].into_iter().chain(report).collect() },
                    "Tell the conductor's channel",
                    route,
                    step,
                )
            }
            Task::Start => {
                let authorization =
                    StartAuthorization { priority: Priority::High, ..StartAuthorization::default() };
                let call = StartIssues {
                    repo: self.repo.clone(),
                    numbers: vec![attempt.item.number],
                    authorization,
                };
                self.running.start(task, call, "Start work on the issue", route, step)
            }
            Task::SayRecovered => {
                let post = Post {
                    cause: digest(&attempt.key("recovered").0),
                    text: messages::RECOVERED.into(),
                    ..Post::default()
                };
                self.running.start(task, comment(post), "Say that it has recovered", route, step)
            }
            Task::Record => {
                let call = RecordEnding { attempt, status: self.status(step.settings) };
                self.running.start(task, call, "Record the end of the triage", route, step)
            }
            Task::Clear => {
                let route = episode.session.clearing_route(step);
                self.running.start(
                    task,
                    ClearSession { attempt },
                    "Delete the session and its workspace",
                    route,
                    step,
                )
            }
            Task::Reopen => {
                self.running.start(task, ReopenIssue { item: attempt.item }, "Reopen the issue", route, step)
            }
            Task::Observe | Task::File | Task::Turn => {}
        }
    }

    fn finding(&self, attempt: &Attempt, episode: &Episode, step: &Step) -> Post {
        let finding = episode.finding.as_ref().map(Result::as_ref);
        let is_again = self.work.episodes > 1;

        Post {
            cause: digest(&attempt.key("finding").0),
            text: messages::triaged(
                is_again.then_some(episode.began),
                finding.and_then(Result::err).map(String::as_str),
            ),
            quote: finding.and_then(Result::ok).cloned(),
            action: Some(messages::after_triage(self.starts_a_fix(), is_again, &step.settings.labels.ready)),
            speaker: Some(MONITOR_NAME.into()),
            ..Post::default()
        }
    }
}
