//! Plans.

use super::*;
use crate::{
    calls::{FileStep, PlanTurn, PlanVersion},
    command::Command,
    names::Sha,
};

fn command(command: Command, head: Option<Sha>) -> Heard {
    Heard::Command { by: "maintainer".into(), comment: 1, command, head }
}

impl TestDriver {
    /// The dev agent has asked for a plan, and the architect's turn is in flight.
    fn planning() -> Self {
        let mut driver = Self::working();
        driver.end_turn(DevStatus::Plan, None, 1.0);
        driver.looks_before_its_turn();
        driver
    }

    fn drafts(&mut self, plan: Result<PlanVersion, Key>) {
        let read = self.call::<PlanTurn>().expect("a turn of the architect's").notes;
        let outcome =
            DevOutcome { plan: Some(plan), ..DevOutcome::said(read, DevStatus::Plan, key("message")) };
        self.answer::<PlanTurn>(TurnReport {
            worker: "review-1".into(),
            checkpoint: Some(2),
            session_cost_usd: 1.0,
            cost_is_estimate: false,
            warnings: Vec::new(),
            end: TurnEnd::Finished(outcome),
        });
    }

    fn hears_all(&mut self, heard: Vec<Heard>) {
        self.signal(Signal::Refresh, json!({ "source": "webhook" }));
        self.answer::<Observe>(Observation { heard, ..observation(None) });
    }
}

fn version(id: char, steps: usize) -> Result<PlanVersion, Key> {
    Ok(PlanVersion { id: sha(id), key: key("plan"), steps })
}

fn approval(id: char) -> Heard {
    command(Command::Approve(None), Some(sha(id)))
}

#[test]
fn only_the_version_that_was_shown_is_filed_and_no_agent_begins_on_its_parent() {
    let mut driver = TestDriver::planning();
    driver.drafts(version('a', 2));
    assert_eq!(
        (driver.status().phase.as_str(), driver.status().approvable),
        ("approval", sha('a').to_string())
    );
    assert_eq!(driver.told("a budget of $40.00"), 1);

    driver.hears_all(vec![Heard::Reply(key("comment-1")), approval('a')]);
    driver.drafts(version('b', 2));
    driver.hears_all(vec![approval('a')]);
    assert!(driver.run::<FileStep>().is_none());

    driver.hears_all(vec![approval('b')]);
    driver.answer::<FileStep>(Ok(43));
    assert_eq!(driver.call::<FileStep>().unwrap().filed, [43]);
    driver.answer::<FileStep>(Ok(44));
    while driver.run::<Observe>().is_some() {
        driver.answer::<Observe>(observation(None));
    }
    assert!(driver.run::<DevTurn>().is_none() && driver.run::<FileStep>().is_none());
}

#[test]
fn a_plan_of_one_step_goes_to_the_dev_agent_in_a_new_conversation() {
    let mut driver = TestDriver::planning();
    driver.drafts(version('a', 1));
    driver.hears_all(vec![approval('a')]);
    driver.looks_before_its_turn();
    let call = driver.call::<DevTurn>().unwrap();
    assert_eq!((call.turn.old_role_until, call.notes), (Some(2), vec![AgentInput::Stored(key("plan-note"))]));
}

#[test]
fn an_unfit_plan_goes_back_a_few_times_and_then_to_a_person() {
    let mut driver = TestDriver::planning();
    for _ in 0..4 {
        driver.looks_before_its_turn();
        driver.drafts(Err(key("faults")));
    }
    assert_eq!(driver.status().phase, "blocked");
}

#[test]
fn an_item_with_a_pull_request_gets_no_plan() {
    let mut driver = TestDriver::checking();
    driver.hears_all(vec![command(Command::Plan, None)]);
    assert!(driver.run::<PlanTurn>().is_none() && driver.told("No plan is made") == 1);
}
