//! Deadlines, the rounds of review, and the budget.

use jiff::SignedDuration;

use super::*;
use crate::{
    calls::*,
    gate::{GateWait, ReviewVerdict},
};

#[test]
fn checks_that_never_appear_or_never_finish_are_reported_once_at_their_deadline() {
    let tests = || Truncated::from_iter(["tests"]);
    let deadlines = crate::settings::Deadlines::default();
    for (wait, deadline) in [
        (GateWait::ChecksToAppear(tests()), deadlines.checks_appear),
        (GateWait::ChecksToFinish(tests()), deadlines.checks_finish),
    ] {
        let mut driver = TestDriver::checking();
        let mut said_after = |time| {
            driver.pass(time);
            driver.sees('a', Some(Refusal::Wait(wait.clone())));
            assert!(driver.run::<Merge>().is_none());
            driver.told("Still waiting")
        };
        let second = SignedDuration::from_secs(1);
        let said = [SignedDuration::ZERO, deadline - second, second, deadline].map(&mut said_after);
        assert_eq!(said, [0, 0, 1, 1], "{wait:?}");
    }
}

#[test]
fn reviews_stop_at_max_reviews_and_resume_grants_them_again() {
    let mut driver = TestDriver::checking();
    let finds_fault = |driver: &mut TestDriver, head| {
        if driver.run::<Observe>().is_none() {
            driver.signal(Signal::Refresh, Value::Null);
        }
        let review = Some(ReviewVerdict::ChangesRequested);
        let seen = seen(head, Some(Refusal::Repair(Defect::Findings))).map(|it| PrSeen { review, ..it });
        driver.answer::<Observe>(observation(seen));
        driver.looks_before_its_turn();
    };
    let mut heads = "abcdef12".chars();
    let (mut head, mut fixes) = (heads.next().unwrap(), 0);
    finds_fault(&mut driver, head);
    while driver.run::<DevTurn>().is_some() {
        (head, fixes) = (heads.next().unwrap(), fixes + 1);
        driver.end_turn(DevStatus::Ready, Some(head), 0.1);
        driver.answer::<Push>(Pushed::Done);
        finds_fault(&mut driver, head);
    }
    assert_eq!((fixes, driver.status().phase.as_str()), (Policy::default().max_reviews, "blocked"));

    driver.signal(Signal::Resume, Value::Null);
    finds_fault(&mut driver, head);
    assert!(driver.run::<DevTurn>().is_some());
}

#[test]
fn what_the_reviewer_has_spent_counts_against_the_budget_of_a_repair() {
    for (review_cost_usd, left) in [(4.0, Some(15.0)), (19.0, None)] {
        let mut driver = TestDriver::checking();
        driver.answer::<Observe>(observation(seen('a', red()).map(|it| PrSeen { review_cost_usd, ..it })));
        driver.looks_before_its_turn();
        assert_eq!(driver.call::<DevTurn>().map(|call| call.turn.max_usd), left);
    }
}

#[test]
fn a_limit_that_refuses_fifty_tries_leaves_the_item_all_its_retries() {
    for shortage in [Shortage::UsageLimit { resets: None }, Shortage::SpendLimit] {
        let mut driver = TestDriver::working();
        for _ in 0..50 {
            let until = driver.now + SignedDuration::from_mins(5);
            driver.end_try(
                TurnEnd::Deferred(Deferral { shortage: shortage.clone(), until, since: None, tell: true }),
                0.0,
            );
            driver.pass(SignedDuration::from_mins(5));
        }
        let mut failures = 0;
        while driver.status().phase != "blocked" {
            driver.end_try(TurnEnd::Failed("no answer".into()), 0.1);
            driver.pass(SignedDuration::from_mins(5));
            failures += 1;
        }
        assert_eq!(failures, 3);
    }
}
