//! The machine for one request that comes without a label: `/rig adopt`, a mention in the chat, a label on Linear,
//! or a routine.
//!
//! It gives the request a GitHub issue and labels that in the asker's name, so there is only one lifecycle.

use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use crate::{
    calls::*,
    contract::{self, Input, Launch, Machine, Start, View},
    machine::{
        Lifecycle, Step,
        running::{Escalation, Running},
    },
    messages,
    names::Item,
    settings::Settings,
    text::code,
};

pub fn launch(request: &Request) -> Launch {
    let start = Start { state: json!({ "request": request }), inputs: Vec::new() };
    Launch { machine: Machine::Request, id: workflow_id(request), start }
}

fn workflow_id(request: &Request) -> String {
    match request {
        Request::Adoption { pr, comment } => format!("{pr}/adopt/{comment}"),
        Request::Mention { .. } => format!("request/chat/{}", request.cause()),
        Request::Linear { cause, .. } => format!("request/linear/{cause}"),
        Request::Routine { repo, .. } => format!("{}/routine/{}", repo.name, request.cause()),
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RequestMachine {
    request: Request,
    plan: Option<RequestPlan>,
    #[serde(default)]
    done: Vec<Task>,
    #[serde(default)]
    running: Running<Task>,
}

/// The steps, in their order. A step that does not apply to the plan is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Read,
    OpenThread,
    File,
    Rewrite,
    Wake,
    /// The answer comes before the start, because the item posts in the same thread after it.
    Answer,
    Start,
    Record,
}

const STEPS: [Task; 8] = [
    Task::Read,
    Task::OpenThread,
    Task::File,
    Task::Rewrite,
    Task::Wake,
    Task::Answer,
    Task::Start,
    Task::Record,
];

impl Lifecycle for RequestMachine {
    const MACHINE: Machine = Machine::Request;

    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Finished { id, result } => match (self.running.take(id), result) {
                (Some(task), Ok(output)) => {
                    self.running.reset_backoff(task);
                    self.done.push(task);
                    self.absorb_output(task, output, step.settings)?;
                }
                (Some(task), Err(failure)) => {
                    if let Escalation::GiveUp(why) = self.running.fail(task, &failure, step.now) {
                        self.give_up(task, &why);
                    }
                }
                (None, _) => {}
            },
            Input::CancelRequested => self.plan = Some(RequestPlan::IGNORE),
            Input::Signal { .. } | Input::HistoryFull => {}
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        while self.running.is_idle() {
            let Some(task) = STEPS.into_iter().find(|task| !self.done.contains(task)) else {
                step.finished = true;
                return;
            };
            if !self.running.may_start(task, step) {
                return;
            }
            if self.start(task, step).is_none() {
                self.done.push(task);
            }
        }
    }

    fn view(&self, _: &Settings) -> View {
        let phase = if self.done.contains(&Task::Record) { Phase::Done } else { Phase::Working };
        let notes = self.running.trouble().map(messages::trouble).into_iter().collect();
        let status =
            Status { phase: phase.into(), item: workflow_id(&self.request), notes, ..Status::default() };
        View { status: contract::json(&status), phase: phase.into(), ..View::default() }
    }
}

impl RequestMachine {
    /// `None` if the step does not apply.
    fn start(&mut self, task: Task, step: &mut Step) -> Option<()> {
        let (request, route, outcome) = (self.request.clone(), step.on_conductor(), self.outcome());
        let running = &mut self.running;
        match (task, &self.plan) {
            (Task::Read, None) => {
                running.start(task, ReadRequest { request }, "Read the request", route, step)
            }
            (Task::OpenThread, Some(RequestPlan::Start(work))) => {
                let Request::Mention { place, message } = request else { return None };
                running.start(
                    task,
                    OpenThread { place, message, name: work.thread_name.clone()? },
                    "Open its thread",
                    route,
                    step,
                );
            }
            (Task::File, Some(RequestPlan::Start(work))) => {
                let RequestedIssue::New(call) = &work.issue else { return None };
                running.start(task, call.clone(), "File its issue", route, step);
            }
            (Task::Rewrite, Some(RequestPlan::Start(work))) => {
                let (text, lead) = work.rewrite.clone()?;
                running.start(
                    task,
                    RewriteIssue { item: item_of(work)?, text, lead },
                    "Bring its issue up to date",
                    route,
                    step,
                );
            }
            (Task::Wake, Some(RequestPlan::Answer { wake, .. })) => {
                running.start(task, *wake.clone()?, "Pass it on to its item", route, step);
            }
            (Task::Answer, _) => {
                running.start(task, AnswerRequest { request, outcome: outcome? }, "Answer it", route, step)
            }
            (Task::Start, Some(RequestPlan::Start(work))) => {
                let Item { repo, number } = item_of(work)?;
                let call =
                    StartIssues { repo, numbers: vec![number], authorization: work.authorization.clone() };
                running.start(task, call, format!("Start #{number}"), route, step);
            }
            // A stale read may have lacked the command, so the next attention to the PR must find it again.
            (Task::Record, _) if outcome.is_none() && matches!(request, Request::Adoption { .. }) => {
                return None;
            }
            (Task::Record, _) => {
                running.start(task, RecordRequest { request, outcome }, "Record it as done", route, step)
            }
            _ => return None,
        }
        Some(())
    }

    fn absorb_output(&mut self, task: Task, output: Value, settings: &Settings) -> serde_json::Result<()> {
        match (task, &mut self.plan) {
            (Task::Read, None) => self.plan = Some(from_value(output)?),
            (Task::OpenThread, Some(RequestPlan::Start(work))) => {
                let (thread, asked): (Thread, _) = (from_value(output)?, &mut work.authorization);
                if let RequestedIssue::New(call) = &mut work.issue {
                    call.lead = messages::requested(
                        asked.by.as_deref().unwrap_or_default(),
                        settings.chat.service,
                        &thread.url,
                    );
                }
                asked.read_up_to = [(thread.id.clone(), thread.last_post.clone())].into();
                asked.thread = Some(thread);
            }
            (Task::File, Some(RequestPlan::Start(work))) => {
                match from_value::<Result<Filed, String>>(output)? {
                    Ok(filed) => work.issue = RequestedIssue::Existing(filed.number),
                    Err(why) if matches!(self.request, Request::Adoption { .. }) => {
                        let why = format!("GitHub refused an issue for it: {}", code(&why));
                        self.plan = Some(RequestPlan::refuse(messages::not_adopted(&why)));
                    }
                    Err(why) => self.plan = Some(RequestPlan::refuse(messages::request_refused(&why))),
                }
            }
            (Task::Answer, Some(RequestPlan::Start(work))) => work.authorization.thread = from_value(output)?,
            _ => {}
        }
        Ok(())
    }

    /// The work starts even if the asker cannot be answered. After any other step, they are told that it did not.
    fn give_up(&mut self, task: Task, why: &str) {
        self.done.push(task);
        if !matches!(task, Task::Answer | Task::Record) {
            self.plan = Some(RequestPlan::refuse(messages::request_failed(why)));
            self.done.retain(|it| *it != Task::Answer);
        }
    }

    fn outcome(&self) -> Option<RequestOutcome> {
        match self.plan.as_ref()? {
            RequestPlan::Answer { text, .. } => text.clone().map(RequestOutcome::Said),
            RequestPlan::Start(work) => Some(RequestOutcome::Taken {
                item: item_of(work)?,
                thread: work.authorization.thread.clone(),
                read_up_to: work.authorization.read_up_to.values().next().cloned(),
            }),
        }
    }
}

fn item_of(work: &NewWork) -> Option<Item> {
    match work.issue {
        RequestedIssue::Existing(number) => Some(Item::new(&work.repo, number)),
        RequestedIssue::New(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::{
        contract::Failure,
        machine::test_driver::{TestDriver, item},
        names::Key,
    };

    /// A mention whose thread is open, and whose issue is being filed.
    fn filing() -> TestDriver {
        let mut driver =
            TestDriver::start(launch(&Request::Mention { place: "channel".into(), message: "7".into() }));
        let file = FileIssue::on_its_own(
            &item(1).repo,
            Key("text".into()),
            String::new(),
            Purpose::Request,
            driver.now,
        );
        let authorization = StartAuthorization { by: Some("writer".into()), ..StartAuthorization::default() };
        let work = NewWork {
            repo: item(1).repo,
            issue: RequestedIssue::New(file),
            authorization,
            thread_name: Some("A task".into()),
            rewrite: None,
        };
        driver.answer::<ReadRequest>(RequestPlan::Start(work.into()));
        driver.answer::<OpenThread>(thread("7"));
        driver
    }

    fn thread(last_post: &str) -> Thread {
        Thread {
            id: "thread".into(),
            last_post: last_post.into(),
            channel: "channel".into(),
            url: "https://example.com/t".into(),
        }
    }

    #[test]
    fn a_mention_is_filed_answered_started_and_recorded_in_that_order() {
        let mut driver = filing();
        driver.fail::<FileIssue>(Failure::TimedOut);
        driver.pass(SignedDuration::from_secs(2));
        assert!(driver.call::<FileIssue>().unwrap().lead.contains("https://example.com/t"));
        driver.answer::<FileIssue>(Ok(Filed { number: 42, is_a_sub_issue: false }));
        driver.answer::<AnswerRequest>(Some(thread("8")));
        let StartIssues { numbers, authorization, .. } = driver.call().unwrap();
        assert_eq!(
            (numbers, authorization.thread, authorization.read_up_to["thread"].as_str()),
            (vec![42], Some(thread("8")), "7")
        );
        driver.answer::<StartIssues>(());
        driver.answer::<RecordRequest>(());
        assert!(driver.last.finish.is_some());
    }

    #[test]
    fn an_issue_that_github_refuses_is_said_and_starts_nothing() {
        let mut driver = filing();
        driver.answer::<FileIssue>(Err("issues are off".into()));
        assert!(
            matches!(driver.call::<AnswerRequest>().unwrap().outcome, RequestOutcome::Said(it) if it.contains("issues are off"))
        );
        driver.answer::<AnswerRequest>(None);
        driver.answer::<RecordRequest>(());
        assert!(driver.last.finish.is_some());
    }

    #[test]
    fn a_step_that_always_fails_is_given_up_and_the_asker_is_told_why() {
        let mut driver = filing();
        for _ in 0..30 {
            driver.fail::<FileIssue>(Failure::Error("GitHub refused".into()));
            driver.pass(SignedDuration::from_mins(5));
        }
        assert!(driver.run::<FileIssue>().is_none());
        assert!(
            driver
                .run::<AnswerRequest>()
                .unwrap()
                .input
                .to_string()
                .contains("kept failing with `GitHub refused`")
        );
    }
}
