//! Calls that fail for ever.

use jiff::SignedDuration;
use serde_json::json;

use super::*;
use crate::{calls::*, contract::Failure, gate::GateWait};

fn refused() -> Failure {
    Failure::Error("GitHub refused".into())
}

impl TestDriver {
    /// Fails the call whenever it is made, until it has been made `times` times or a day has passed. Looks succeed.
    fn keep_failing<C: Call>(&mut self, times: usize) -> usize {
        let (end, mut made) = (self.now + SignedDuration::from_hours(24), 0);
        while made < times && self.now < end {
            if self.run::<Observe>().is_some() {
                self.answer::<Observe>(observation(None));
            } else if self.run::<C>().is_some() {
                made += 1;
                self.fail::<C>(refused());
            } else {
                self.pass(SignedDuration::from_mins(5));
            }
        }
        made
    }

    fn pushing() -> Self {
        let mut driver = Self::working();
        driver.end_turn(DevStatus::Ready, Some('a'), 1.0);
        driver
    }
}

#[test]
fn a_push_that_always_fails_is_told_early_given_up_late_and_resumed_with_its_commit() {
    let mut driver = TestDriver::pushing();
    driver.keep_failing::<Push>(4);
    assert_eq!(driver.told("rig cannot push: `GitHub refused`"), 1);

    assert_eq!(driver.keep_failing::<Push>(1000), 26);
    assert_eq!(
        driver.status().waiting_for,
        "a person: rig cannot push, and has stopped trying: `GitHub refused`"
    );

    driver.signal(Signal::Resume, Value::Null);
    driver.answer::<Observe>(observation(None));
    assert_eq!(driver.call::<Push>().unwrap().commit, sha('a'));
}

#[test]
fn a_message_reaches_the_agent_while_its_push_keeps_failing() {
    let mut driver = TestDriver::pushing();
    driver.keep_failing::<Push>(4);
    driver.hears(Heard::Message(key("take the log out")));
    driver.looks_before_its_turn();
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::Stored(key("take the log out"))]);
}

#[test]
fn an_outage_of_github_blocks_nothing_however_long_it_lasts() {
    let mut driver = TestDriver::pushing();
    for _ in 0..100 {
        if driver.run::<Observe>().is_some() {
            driver.fail::<Observe>(refused());
        }
        if driver.run::<Push>().is_some() {
            driver.fail::<Push>(refused());
        }
        driver.pass(SignedDuration::from_mins(5));
    }
    driver.answer::<Observe>(observation(None));
    assert_eq!((driver.told("rig cannot"), driver.run::<Push>().is_some()), (0, true));
}

#[test]
fn a_look_that_can_only_listen_says_so_and_still_obeys_a_cancel() {
    for has_read_the_pr in [true, false] {
        let mut driver = TestDriver::checking();
        let listen = |driver: &mut TestDriver| {
            let unjudged = Some(Unjudged { why: "GitHub refused".into(), has_read_the_pr });
            driver.pass(SignedDuration::from_mins(5));
            driver.answer::<Observe>(Observation { unjudged, ..observation(None) });
        };
        (0..40).for_each(|_| listen(&mut driver));
        assert_eq!(driver.told("rig cannot read all that it needs"), 1);

        driver.signal(Signal::Cancel, Value::Null);
        while driver.status().phase != "cancelled" && driver.now < "2030-01-02T00:00:00Z".parse().unwrap() {
            if driver.run::<CloseGate>().is_some() {
                driver.answer::<CloseGate>(())
            } else {
                listen(&mut driver)
            }
        }
        assert_eq!(driver.status().phase, "cancelled");
    }
}

#[test]
fn a_comment_that_is_refused_holds_up_no_other_and_a_person_is_told() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Question, None, 1.0);
    driver.keep_failing::<PostComment>(4);
    let mut texts: Vec<_> =
        driver.in_flight.iter().filter_map(|run| run.input["post"]["text"].as_str()).collect();
    texts.sort();
    assert_eq!(
        texts,
        ["The agent has a question:", "rig cannot post one of its comments: `GitHub refused`."]
    );
}

#[test]
fn a_permit_that_the_fleet_granted_too_late_is_given_back() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
    assert!(driver.run::<AskForPermits>().is_none());
    driver.signal(Signal::Refresh, json!({ "source": crate::names::FLEET_ID }));
    assert_eq!(driver.call::<AskForPermits>().unwrap().wants, [Permit::OpenPr]);
}

#[test]
fn a_repo_without_commits_says_so_and_starts_with_its_first() {
    let mut driver = TestDriver::claimed();
    let mut empty = observation(None);
    empty.policy.as_mut().unwrap().lacks_its_base = true;
    driver.answer::<Observe>(empty);
    assert_eq!((driver.told("has no commits yet"), driver.run::<AskForPermits>().is_some()), (1, false));

    driver.signal(Signal::Refresh, Value::Null);
    driver.answer::<Observe>(observation(None));
    driver.answer::<AskForPermits>(vec![Permit::OpenPr]);
    assert!(driver.run::<DevTurn>().is_some());
}

#[test]
fn comments_that_were_set_aside_take_turns_and_are_given_up_in_the_end() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Question, None, 1.0);
    driver.keep_failing::<PostComment>(20);
    let mut tried = std::collections::BTreeSet::new();
    for _ in 0..2 {
        driver.pass(SignedDuration::from_mins(5));
        tried.insert(driver.call::<PostComment>().unwrap().post.cause);
        driver.fail::<PostComment>(refused());
    }
    assert_eq!(tried.len(), 2);
    // The second day's tries are those of the reminder.
    for _ in 0..2 {
        driver.keep_failing::<PostComment>(1000);
    }
    assert_eq!((driver.keep_failing::<PostComment>(1000), driver.told("cannot post")), (0, 1));
    assert!(!driver.last.state["work"]["outbox"].to_string().contains("githublater"));
}

#[test]
fn the_lasting_cause_is_told_even_if_a_passing_one_came_first() {
    let mut driver = TestDriver::pushing();
    driver.keep_failing::<Push>(3);
    driver.pass(SignedDuration::from_mins(5));
    driver.fail::<Push>(Failure::Error("502".into()));
    driver.keep_failing::<Push>(10);
    assert_eq!(
        ["cannot push: `502`", "cannot push: `GitHub refused`"].map(|words| driver.told(words)),
        [1, 1]
    );
}
