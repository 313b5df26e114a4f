//! What Temporal and the driver do for a machine: one step on all queued inputs, one timer, and calls.

use std::mem::take;

use rig_lifecycle::contract::{Input, Launch, Machine, StepRequest, View};
use serde_json::Value;

use crate::world::{Event, World};

pub struct Workflow {
    pub machine: Machine,
    pub state: Value,
    pub view: View,
    pub timer: Option<u64>,
    unread: Vec<Input>,
    pub is_step_due: bool,
}

impl World {
    pub fn signal_with_start(&mut self, Launch { machine, id, start }: Launch, input: Input) {
        self.workflows.entry(id.clone()).or_insert_with(|| Workflow {
            machine,
            state: start.state,
            view: View::default(),
            timer: None,
            unread: start.inputs,
            is_step_due: false,
        });
        self.deliver(&id, input);
    }

    pub fn deliver(&mut self, id: &str, input: Input) {
        let Some(workflow) = self.workflows.get_mut(id) else { return };
        if !workflow.unread.iter().any(|earlier| input.repeats(earlier)) {
            workflow.unread.push(input);
        }
        self.schedule_step(id);
    }

    pub fn fire_timer(&mut self, id: &str) {
        if self.workflows.get_mut(id).and_then(|it| it.timer.take_if(|at| *at == self.now)).is_some() {
            self.schedule_step(id);
        }
    }

    /// Inputs that come in the meantime join the same step.
    fn schedule_step(&mut self, id: &str) {
        if !std::mem::replace(&mut self.workflow(id).is_step_due, true) {
            self.after(1, Event::Step(id.to_owned()));
        }
    }

    pub fn step(&mut self, id: &str) {
        let now = self.timestamp();
        let workflow = self.workflow(id);
        let (machine, state, inputs) =
            (workflow.machine, take(&mut workflow.state), take(&mut workflow.unread));
        if self.trace.is_some() {
            inputs.iter().for_each(|input| self.note(|| format!("{id} < {}", describe(input))));
        }
        let request = StepRequest { machine, state, inputs, now };
        let decision =
            rig_lifecycle::step(request, &self.scenario.settings).expect("a machine reads its JSON");
        self.note(|| format!("{id} is {}: {}", decision.view.phase, decision.view.status["waiting_for"]));

        let is_over = decision.finish.is_some();
        let pause = decision.wake_at.filter(|_| !is_over).map(|at| self.seconds_until(at));
        let timer = pause.map(|pause| self.now + pause);
        let workflow = self.workflow(id);
        (workflow.state, workflow.view, workflow.is_step_due) = (decision.state, decision.view, is_over);
        if std::mem::replace(&mut workflow.timer, timer) != timer {
            pause.into_iter().for_each(|pause| self.after(pause, Event::Timer(id.to_owned())));
        }
        decision.cancel.into_iter().for_each(|call| self.cancel_call(id, call));
        decision.run.into_iter().for_each(|run| self.order_call(id, run));
        if is_over {
            self.after(1, Event::Close(id.to_owned()));
        }
        self.check_step(id, is_over);
    }

    /// A signal that came during the last step may be a reason to go on.
    pub fn close(&mut self, id: &str) {
        if !self.workflow(id).unread.is_empty() {
            return self.step(id);
        }
        self.check_ending(id);
        self.workflows.remove(id);
        self.note(|| format!("{id} has finished"));
    }

    pub fn watchers(&self, key: &str) -> Vec<String> {
        let watching =
            self.workflows.iter().filter(|(_, it)| it.view.watches.iter().any(|watch| watch == key));
        watching.map(|(id, _)| id.clone()).collect()
    }

    fn workflow(&mut self, id: &str) -> &mut Workflow {
        self.workflows.get_mut(id).expect("it runs")
    }
}

fn describe(input: &Input) -> String {
    match input {
        Input::Signal { name, payload: Ok(payload) } => format!("{name} {payload}"),
        Input::Finished { id, result: Ok(seen) } if seen["cursors"].is_object() => {
            let (pr, heard, withdrawn) = (&seen["pr"], &seen["heard"], &seen["withdrawn"]);
            format!(
                "[{id}] head {}, refusal {}, heard {heard}, withdrawn {withdrawn}",
                pr["head"], pr["refusal"]
            )
        }
        Input::Finished { id, result: Ok(output) } => format!("[{id}] {:.300}", output.to_string()),
        other => format!("{other:?}"),
    }
}
