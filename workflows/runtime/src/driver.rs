//! The loop: gather inputs, have the machine decide, carry the decision out.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use rig_lifecycle::{
    contract::{
        Decision, ERROR_MEMO, Input, Machine, PHASE_ATTRIBUTE, STATUS_MEMO, Start, StepRequest, TRACE_FIELD,
        View, WATCHES_ATTRIBUTE,
    },
    messages,
    watch::Watch,
};
use rig_proto::{Phase, Status};
use serde_json::Value;
use temporalio_common::{RetryPolicy, search_attributes::SearchAttributeKey};
use temporalio_sdk::{
    CancellableFuture, LocalActivityOptions, MemoValue, TimerOptions, TimerResult, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext,
};

use crate::{
    decide::Decider,
    in_flight::{self, InFlight},
    mailbox::HasMailbox,
};

/// A replay that outlasts its task's timeout is retried forever, so the driver continues as new
/// long before Temporal suggests it.
const LONG_HISTORY: u32 = 1_000;
/// Past this many events, the machine is told to stop its turn so that the driver can continue as
/// new. Temporal warns at 10,000.
const FULL_HISTORY: u32 = 8_000;
/// Temporal also warns at 10 MiB, but does not tell a workflow its size, so the driver counts its decisions and inputs.
const FULL_HISTORY_BYTES: usize = 5 * 1024 * 1024;
/// The inputs carried into a new run may use half of Temporal's payload limit.
const MAX_CARRIED_BYTES: usize = 1024 * 1024;
const PAUSE_AFTER_FAILED_STEP: SignedDuration = SignedDuration::from_secs(10);

pub enum Exit {
    Finish(Value),
    /// The workflow continues as new.
    Renew(Start),
}

struct Timer<'a> {
    at: Timestamp,
    fired: Pin<Box<dyn CancellableFuture<Output = TimerResult> + 'a>>,
}

pub struct Driver<'a, W> {
    ctx: &'a WorkflowContext<W>,
    machine: Machine,
    state: Value,
    /// Inputs are kept until a step has succeeded on them, so that a failed step loses none.
    inputs: Vec<Input>,
    /// These name the inputs, for the step's summary in Temporal's UI.
    causes: Vec<String>,
    in_flight: InFlight<'a>,
    timer: Option<Timer<'a>>,
    /// The clock is never earlier than a timer that has fired, so the step after a timer sees that its time has come.
    clock: Timestamp,
    shown: Option<View>,
    /// Why the last step failed.
    error: Option<String>,
    saw_cancel: bool,
    recorded_bytes: usize,
    /// The span that last woke the workflow. The calls that follow are its children.
    trace: Option<Value>,
}

impl<'a, W: HasMailbox> Driver<'a, W> {
    pub fn new(ctx: &'a WorkflowContext<W>, machine: Machine, start: Start) -> Self {
        Self {
            ctx,
            machine,
            state: start.state,
            inputs: start.inputs,
            causes: Vec::new(),
            in_flight: InFlight::default(),
            timer: None,
            clock: Timestamp::UNIX_EPOCH,
            shown: None,
            error: None,
            saw_cancel: false,
            recorded_bytes: 0,
            trace: None,
        }
    }

    pub async fn run(mut self) -> Exit {
        loop {
            let is_full =
                self.ctx.history_length() >= FULL_HISTORY || self.recorded_bytes >= FULL_HISTORY_BYTES;
            self.inputs.extend(is_full.then_some(Input::HistoryFull));
            if let Some(result) = self.step().await {
                return Exit::Finish(result);
            }
            self.gather().await;
            while is_full && self.inputs_were_read() && !self.in_flight.is_empty() {
                self.gather().await;
            }
            let is_long = self.ctx.history_length() >= LONG_HISTORY || self.ctx.continue_as_new_suggested();
            if (is_full || is_long) && self.in_flight.is_empty() && self.can_carry() {
                return Exit::Renew(Start { state: self.state, inputs: self.inputs });
            }
        }
    }

    /// Runs one step of the machine. Returns the workflow's result if it has finished.
    async fn step(&mut self) -> Option<Value> {
        self.take_mail();
        let now = self.now();
        let request = StepRequest {
            machine: self.machine,
            state: self.state.clone(),
            inputs: self.inputs.clone(),
            now,
        };
        let options = LocalActivityOptions::builder()
            .start_to_close_timeout(Duration::from_secs(10))
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_token(WorkflowCancellationToken::new())
            .summary(self.summary())
            .build();
        let decided = self.ctx.execute_local_activity(Decider::decide, request, options).await;
        self.show_error(decided.as_ref().err().map(in_flight::message));
        match decided {
            Ok(decision) => self.carry_out(decision),
            Err(_) => {
                self.set_timer(Some(now + PAUSE_AFTER_FAILED_STEP));
                None
            }
        }
    }

    fn carry_out(&mut self, decision: Decision) -> Option<Value> {
        self.recorded_bytes += serde_json::to_vec(&(&self.inputs, &decision)).map_or(0, |json| json.len());
        self.inputs.clear();
        self.state = decision.state;
        decision.cancel.into_iter().for_each(|id| self.in_flight.cancel(id));
        for mut run in decision.run {
            if let (Some(trace), Some(fields)) = (&self.trace, run.input.as_object_mut()) {
                fields.insert(TRACE_FIELD.into(), trace.clone());
            }
            self.in_flight.start(self.ctx, run);
        }
        self.show(decision.view);
        // A signal that came during the step may be a reason to go on.
        let finish = decision.finish.filter(|_| self.ctx.state(|it| it.mailbox().unread.is_empty()));
        self.set_timer(decision.wake_at.filter(|_| finish.is_none()));
        finish
    }

    /// Waits for a signal, a result, a cancel or the timer.
    async fn gather(&mut self) {
        let ctx = self.ctx;
        let detached =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
        let mut mail = pin!(ctx.wait_condition_with_options(|it| !it.mailbox().unread.is_empty(), detached));
        let mut cancel = pin!(ctx.cancelled());
        poll_fn(|cx| {
            let mut arrived = self.in_flight.poll(cx);
            if !self.saw_cancel && cancel.as_mut().poll(cx).is_ready() {
                self.saw_cancel = true;
                arrived.push(("cancel".into(), Input::CancelRequested));
            }
            let fired = self.timer.take_if(|timer| timer.fired.as_mut().poll(cx).is_ready());
            let is_news = mail.as_mut().poll(cx).is_ready() || !arrived.is_empty() || fired.is_some();
            if let Some(timer) = fired {
                self.clock = self.clock.max(timer.at);
                self.causes.push("timer".into());
            }
            // Signals are taken first, because `WORK_STARTED` was sent before the result of its turn.
            self.take_mail();
            for (cause, input) in arrived {
                self.causes.push(cause);
                self.inputs.push(input);
            }
            if is_news { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    fn take_mail(&mut self) {
        if self.ctx.state(|it| it.mailbox().unread.is_empty()) {
            return;
        }
        for input in self.ctx.state_mut(|it| std::mem::take(&mut it.mailbox_mut().unread)) {
            if let Input::Signal { name, .. } = &input
                && !self.inputs.iter().any(|earlier| input.repeats(earlier))
            {
                self.trace = input.trace().cloned().or(self.trace.take());
                self.causes.push(name.to_string());
                self.inputs.push(input);
            }
        }
    }

    fn inputs_were_read(&self) -> bool {
        !self.inputs.contains(&Input::HistoryFull)
    }

    fn can_carry(&self) -> bool {
        serde_json::to_vec(&self.inputs).is_ok_and(|json| json.len() <= MAX_CARRIED_BYTES)
    }

    fn summary(&mut self) -> String {
        let mut causes = std::mem::take(&mut self.causes);
        causes.dedup();
        causes.truncate(5);
        if causes.is_empty() { "At the start".into() } else { format!("After {}", causes.join(", ")) }
    }

    fn now(&mut self) -> Timestamp {
        let workflow_time = self.ctx.workflow_time().and_then(|time| Timestamp::try_from(time).ok());
        self.clock = self.clock.max(workflow_time.unwrap_or(self.clock));
        self.clock
    }

    /// An existing timer that fires earlier is kept, because one extra step costs less history than
    /// a new timer at every step.
    fn set_timer(&mut self, at: Option<Timestamp>) {
        if self.timer.as_ref().zip(at).is_some_and(|(timer, at)| timer.at <= at) {
            return;
        }
        if let Some(timer) = self.timer.take() {
            timer.fired.cancel();
        }
        self.timer = at.map(|at| {
            let left = at.duration_since(self.clock).max(SignedDuration::from_millis(1)).unsigned_abs();
            let options = TimerOptions::builder(left)
                .summary("Look again, unless something happens first".into())
                .cancellation_token(WorkflowCancellationToken::new())
                .build();
            Timer { at, fired: Box::pin(self.ctx.timer(options)) }
        });
    }

    /// Writes a failed step's error to the memo, where the watchdog finds it.
    fn show_error(&mut self, error: Option<String>) {
        let before = std::mem::replace(&mut self.error, error.clone());
        if before.is_none() && error.is_some() && self.machine == Machine::Issue {
            self.ask_for_the_operator();
        }
        if before != error {
            self.ctx
                .upsert_memo([(ERROR_MEMO, error.map(MemoValue::new))])
                .expect("text always makes a payload");
        }
    }

    /// Flags the item for the operator, since a machine whose step fails cannot do so. The next successful step
    /// replaces this view.
    fn ask_for_the_operator(&mut self) {
        let mut view = self.shown.clone().unwrap_or(View { phase: Phase::Queued.into(), ..View::default() });
        view.watches.retain(|watch| watch != Watch::ATTENTION);
        view.watches.push(Watch::ATTENTION.into());
        view.status = serde_json::json!(Status {
            item: self.ctx.workflow_id().into(),
            phase: view.phase.clone(),
            waiting_for: messages::AWAITS_THE_OPERATOR.into(),
            waiting_since: self.clock.to_string(),
            needs_person: true,
            approvable: String::new(),
            ..serde_json::from_value(view.status).unwrap_or_default()
        });
        self.show(view);
    }

    /// Publishes what changed in the view. A new run publishes all of it, which restores what continue-as-new loses.
    fn show(&mut self, view: View) {
        let shown = self.shown.as_ref();
        if shown.is_none_or(|shown| (&shown.phase, &shown.watches) != (&view.phase, &view.watches)) {
            self.ctx.upsert_search_attributes([
                SearchAttributeKey::keyword(PHASE_ATTRIBUTE).value_set(view.phase.clone()),
                SearchAttributeKey::keyword_list(WATCHES_ATTRIBUTE).value_set(view.watches.clone()),
            ]);
        }
        if shown.is_none_or(|shown| shown.status != view.status) {
            let memo = [(STATUS_MEMO, Some(MemoValue::new(view.status.clone())))];
            self.ctx.upsert_memo(memo).expect("JSON always makes a payload");
        }
        self.shown = Some(view);
    }
}
