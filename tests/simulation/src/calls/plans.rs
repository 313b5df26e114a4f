//! The architect's outcomes, and the filing of its steps.

use rig_lifecycle::{
    calls::{DevOutcome, DevStatus, FileStep, PlanTurn, PlanVersion, Purpose},
    command::Command,
    names::Key,
};

use crate::{
    forge::{Issue, RIG, WRITERS, commit_id, sha},
    world::World,
};

impl World {
    /// A commit on no branch lends a plan its version, so that people approve it as they do a commit.
    pub(super) fn draft_plan(&mut self, call: &PlanTurn) -> DevOutcome {
        let key = |name| call.turn.attempt.key(format!("runs/{}/{name}", call.turn.epoch));
        self.witness_planning(call);
        if self.bad_luck(20) {
            return DevOutcome::said(call.notes.clone(), DevStatus::Question, key("message"));
        }
        let version = PlanVersion {
            id: sha(self.edit().commit(Vec::new())),
            key: key("plan"),
            steps: self.dice.pick(&[1, 2, 3]),
        };
        let plan = Some(if self.bad_luck(15) { Err(key("faults")) } else { Ok(version) });
        DevOutcome { plan, ..DevOutcome::said(call.notes.clone(), DevStatus::Plan, key("message")) }
    }

    pub(super) fn file_step(&mut self, FileStep { parent, plan, filed, .. }: FileStep) -> u64 {
        let is_approved = self.forge.said_to(parent.item.number, parent.id).any(|it| {
            it.command == Some(Command::Approve(None))
                && WRITERS.contains(&it.by)
                && it.head == Some(commit_id(&plan.id))
        });
        self.require(is_approved && filed.len() < plan.steps, || {
            "a step was filed that nobody had approved".into()
        });
        self.reached.insert("plan filed");

        let filed_for = Some((Key(format!("{}-step-{}", plan.key.0, filed.len())), Purpose::Step));
        if let Some((number, _)) = self.forge.issues.iter().find(|(_, it)| it.filed_for == filed_for) {
            return *number;
        }
        let (number, now) = (self.forge.issues.len() as u64 + 1, self.now);
        let blocked_by = filed.last().copied().into_iter().collect();
        let issue =
            Issue { parent: Some(parent.item.number), filed_for, depth: 1, blocked_by, ..Issue::default() };
        self.edit().issues.insert(number, issue);
        self.edit().add_event(number, "parent_issue_added", RIG, now);
        number
    }
}
