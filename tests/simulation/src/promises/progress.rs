//! Small state, no silent wait, and an end to everything.

use std::io;

use rig_lifecycle::{calls::Permit, contract::Machine, names::FLEET_ID};

use crate::{scenario::LONGEST_DEADLINE, world::World};

const MAX_STATE_BYTES: usize = 8 * 1024;

struct ByteCount(usize);

impl io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl World {
    pub fn check_step(&mut self, id: &str, is_over: bool) {
        self.witness_letters(id);
        self.witness_order(id);
        let workflow = &self.workflows[id];
        let mut size = ByteCount(0);
        serde_json::to_writer(&mut size, &workflow.state).unwrap();
        let has_calls = workflow.state["running"]["calls"].as_object().is_some_and(|calls| !calls.is_empty());
        let will_wake = workflow.timer.is_some() || has_calls;
        let milestone = match (workflow.machine, workflow.view.phase.as_str()) {
            (Machine::Issue, "blocked") => Some("block"),
            (Machine::Issue, "queued") => workflow.state["work"]["wait"]["on"].get("permit").map(|_| "queue"),
            _ => None,
        };
        self.reached.extend(milestone);
        self.require(size.0 < MAX_STATE_BYTES, || format!("the state of {id} has {} bytes", size.0));
        self.require(will_wake || is_over || id == FLEET_ID, || format!("only a signal could wake {id}"));
        self.require(!(is_over && has_calls), || format!("{id} finished with a call in flight"));
        if id == FLEET_ID {
            self.check_permits();
        }
    }

    fn check_permits(&mut self) {
        for queue in self.fleet_status().queues.into_values() {
            let cap = match queue.permit {
                Permit::OpenPr => self.scenario.settings.caps.open_prs.get(),
                Permit::Update => 1,
                Permit::HoldMerges => continue,
            };
            self.require(queue.holders.len() <= cap, || format!("too many permits are out: {queue:?}"));
        }
    }

    pub fn check_ending(&mut self, id: &str) {
        let attempt = self.workflows[id].state["work"]["assignment"]["attempt"].as_u64();
        let is_recorded = attempt.is_none_or(|attempt| self.store.endings.contains_key(&attempt));
        self.require(is_recorded, || format!("{id} finished without recording its ending"));
    }

    /// Once the forge has been still for longer than any deadline, "will be told" is no longer enough.
    pub fn check_nobody_waits_in_silence(&mut self) {
        let silent = self.workflows.iter().filter(|(_, it)| it.machine == Machine::Issue).find(|(_, it)| {
            let wait = &it.state["work"]["wait"];
            let is_named = it.view.status["waiting_for"].as_str().is_some_and(|name| !name.is_empty());
            let deadline = wait["deadline"].as_str().and_then(|time| time.parse().ok());
            let will_be_told = self.now < self.last_change() + LONGEST_DEADLINE + 600
                && deadline
                    .zip(if it.is_step_due { Some(self.now) } else { it.timer })
                    .is_some_and(|(time, timer)| timer <= self.now + self.seconds_until(time));
            let is_ending =
                matches!(it.view.phase.as_str(), "done" | "cancelled") || it.view.phase.is_empty();
            !(is_ending
                || (is_named
                    && (wait["told"] == true || wait["on"]["wake"]["time"].is_string() || will_be_told)))
        });
        let complaint = silent.map(|(id, it)| format!("{id} waits in silence: {}", it.state["work"]["wait"]));
        self.require(complaint.is_none(), || complaint.unwrap_or_default());
    }

    /// After the calm, each holder of a permit knows that it has it.
    pub fn check_no_permit_has_leaked(&mut self) {
        for queue in self.fleet_status().queues.into_values() {
            let wants_it = |state: &serde_json::Value| {
                state["work"]["permits"]["wanted"]
                    .as_array()
                    .is_some_and(|it| it.contains(&serde_json::json!(queue.permit)))
            };
            let leak = queue.holders.iter().find(|id| {
                self.workflows.get(*id).is_some_and(|it| {
                    !wants_it(&it.state) && it.state["running"]["calls"] == serde_json::json!({})
                })
            });
            self.require(leak.is_none(), || format!("{leak:?} has a permit that it does not want"));
        }
    }

    pub fn unfinished(&self) -> Option<String> {
        let running = self
            .workflows
            .iter()
            .find(|(_, it)| !matches!(it.machine, Machine::Fleet | Machine::DefaultBranch | Machine::Train));
        let held = || self.fleet_status().queues.into_values().find(|queue| !queue.holders.is_empty());
        let ignored = self.forge.issues.iter().find(|(_, issue)| {
            issue.is_labelled && !issue.is_closed && !self.store.endings.contains_key(&issue.labelling)
        });
        (running.map(|(id, it)| format!("{id} never ends: {}", it.view.status)))
            .or_else(|| held().map(|queue| format!("a permit is never given back: {queue:?}")))
            .or(self
                .forge
                .prs
                .iter()
                .find(|(_, pr)| pr.issue == 0 && pr.end.is_none())
                .map(|(number, _)| format!("#{number} is never adopted")))
            .or(self
                .forge
                .trials
                .keys()
                .next()
                .map(|number| format!("the branch of trial {number} is left behind")))
            .or(ignored.map(|(number, _)| format!("the labelling of #{number} is never taken up")))
    }

    pub fn check_everything_ended(&mut self) {
        let complaint = self.unfinished();
        self.require(complaint.is_none(), || complaint.unwrap_or_default());
    }
}
