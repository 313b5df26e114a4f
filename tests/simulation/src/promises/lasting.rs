//! While one call fails for ever: it has a cap, people are heard, they are told why, and no paid work is dropped.

use std::collections::BTreeMap;

use rig_lifecycle::{
    calls::DevStatus,
    command::Command,
    contract::{Machine, Run},
};

use crate::{
    forge::{Pr, commit_id, item},
    world::{DISORDER, World},
};

pub const LASTING_ERROR: &str = "this fails for ever";
/// A comment has a few tries more than other calls, before it is set aside.
const MAX_TRIES: u32 = 36;
const TRIES_BEFORE_TELLING: u32 = 6;

#[derive(Default)]
pub struct Lasting {
    /// The cause of the one comment that fails.
    comment: Option<String>,
    /// By workflow, the failures since the disorder stopped.
    failures: BTreeMap<String, u32>,
}

impl World {
    pub fn is_broken(&self, name: &str) -> bool {
        self.scenario.broken.is_some_and(|(broken, since)| broken == name && self.now >= since)
    }

    pub fn fails_for_ever(&mut self, workflow: &str, run: &Run) -> bool {
        let is_broken = self.is_broken(&run.name);
        let (lasting, cause) = (&mut self.ledger.lasting, run.input["post"]["cause"].as_str());
        if !is_broken || cause.is_some_and(|it| lasting.comment.get_or_insert_with(|| it.into()) != it) {
            return false;
        }
        self.reached.insert("lasting failure");
        let failures = lasting.failures.entry(workflow.into()).or_default();
        *failures += u32::from(self.now > DISORDER);
        // A look is how people are heard, so only its rate has a cap.
        let is_within = *failures <= MAX_TRIES || run.name == "Observe";
        self.require(is_within, || format!("{workflow} makes the call {} without end", run.name));
        true
    }

    pub fn check_people_were_told(&mut self) {
        for (id, failures) in self.ledger.lasting.failures.clone() {
            let Some(workflow) = self.workflows.get(&id).filter(|_| failures > TRIES_BEFORE_TELLING) else {
                continue;
            };
            let attempt = match workflow.machine {
                Machine::Issue => &workflow.state["work"]["assignment"]["attempt"],
                Machine::Review => &workflow.state["work"]["attempt"],
                _ => continue,
            };
            let names_the_cause =
                |it: &String| it.contains(&format!(" {attempt} ")) && it.contains(LASTING_ERROR);
            let was_told = self.ledger.comments.iter().any(names_the_cause);
            self.reached.extend(was_told.then_some("cause told"));
            self.require(was_told, || format!("{id} is stuck, and nobody was told why"));
        }
    }

    pub fn check_people_were_heard(&mut self) {
        for (number, issue) in self.forge.issues.clone() {
            let Some(status) = self.running_status(number) else { continue };
            let attempt = self.workflows[&item(number).to_string()].state["work"]["assignment"]["attempt"]
                .as_u64()
                .unwrap();
            let is_cancelled =
                self.forge.said_to(number, attempt).any(|it| it.command == Some(Command::Cancel));
            let is_withdrawn = !issue.is_labelled || issue.labelling > attempt;
            // With a lost webhook, only the poller would wake an item that looks rarely.
            let was_woken = self.scenario.mishaps == 0;
            self.require(!(was_woken && (is_cancelled || is_withdrawn)), || {
                format!("#{number} was called off, and is {}", status.phase)
            });
        }
    }

    pub(super) fn check_no_work_is_dropped(&mut self, pr: &Pr) {
        let newest = self.store.sessions.get(&(pr.issue, pr.attempt)).and_then(|it| it.work_for(&pr.branch));
        let ready = newest.filter(|it| it.status == DevStatus::Ready).and_then(|it| it.commit.as_ref());
        let is_kept = pr.was_rewritten || ready.is_none_or(|it| self.forge.contains(pr.head, commit_id(it)));
        self.require(is_kept, || "a PR was merged without the agent's last commit".into());
    }
}
