//! Pushes, checks and merges, with a GitHub that lags or fails.

use super::*;
use crate::gate::DraftSeen;

#[test]
fn a_look_that_began_before_a_push_is_not_believed() {
    let mut driver = TestDriver::checking();
    driver.sees('a', red());
    driver.signal(Signal::Refresh, Value::Null);
    driver.end_turn(DevStatus::Ready, Some('b'), 1.0);
    driver.answer::<Push>(Pushed::Done);
    driver.sees('a', None);
    assert!(driver.run::<Merge>().is_none());
    assert_eq!(driver.status().head, sha('b').as_str());
}

#[test]
fn a_cancel_waits_until_the_outcome_of_a_merge_is_known() {
    for (found, phase) in [(Some(Refusal::Stop(PrEnd::Merged)), "done"), (None, "cancelled")] {
        let mut driver = TestDriver::checking();
        driver.sees('a', None);
        driver.signal(Signal::Cancel, Value::Null);
        driver.fail::<Merge>(Failure::TimedOut);
        assert_eq!((driver.status().phase.as_str(), driver.run::<Observe>().is_some()), ("merging", false));

        driver.pass(SignedDuration::from_secs(2));
        driver.sees('a', found.clone());
        if found.is_none() {
            assert!(driver.call::<CloseGate>().unwrap().was_green, "the merge may have opened the gate");
            driver.answer::<CloseGate>(());
            driver.sees('a', Some(Refusal::Wait(GateWait::Item(crate::gate::Busy::Held))));
        }
        assert_eq!((driver.status().phase.as_str(), driver.run::<Merge>().is_some()), (phase, false));
    }
}

#[test]
fn repairs_stop_at_their_cap_and_resume_grants_it_again() {
    let mut driver = TestDriver::checking();
    for (failing, fix) in [('a', 'b'), ('b', 'c'), ('c', 'd')] {
        driver.sees(failing, red());
        driver.end_turn(DevStatus::Ready, Some(fix), 1.0);
        driver.answer::<Push>(Pushed::Done);
    }
    driver.sees('d', red());
    assert_eq!((driver.status().phase.as_str(), driver.run::<DevTurn>().is_some()), ("blocked", false));
    driver.sees('d', red());
    assert_eq!(driver.told("has had its 3 tries"), 1);

    driver.signal(Signal::Resume, Value::Null);
    driver.sees('d', red());
    assert!(driver.run::<DevTurn>().is_some());
}

#[test]
fn a_cancelled_check_is_run_again_once_and_then_a_person_is_asked() {
    let cancelled = || Some(Refusal::Wait(GateWait::Rerun(Truncated::from_iter(["tests"]))));
    let mut driver = TestDriver::checking();
    driver.sees('a', cancelled());
    driver.answer::<RerunChecks>(true);
    driver.sees('a', cancelled());
    assert_eq!(driver.status().waiting_for, "`tests` to run again on `aaaaaaa`");

    driver.signal(Signal::Refresh, Value::Null);
    let mut again = seen('a', cancelled()).unwrap();
    again.checks.digest = "the second run".into();
    driver.answer::<Observe>(observation(Some(again)));
    assert_eq!(
        (driver.status().waiting_for.as_str(), driver.run::<RerunChecks>().is_some()),
        ("a person: `tests` was cancelled", false)
    );
}

#[test]
fn github_is_asked_a_few_times_before_a_person_is() {
    let mut driver = TestDriver::checking();
    for _ in 0..3 {
        driver.pass(SignedDuration::from_secs(30));
        driver.sees('a', None);
        driver.answer::<Merge>(MergeOutcome::Refused("Base branch was modified".into()));
    }
    driver.sees('a', None);
    assert_eq!(driver.status().waiting_for, "a person: GitHub refuses the merge: `Base branch was modified`");
}

#[test]
fn a_merge_is_final_even_if_github_later_shows_the_pr_open() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Stop(PrEnd::Merged)));
    driver.signal(Signal::Refresh, Value::Null);
    assert_eq!((driver.status().phase.as_str(), driver.run::<Observe>().is_some()), ("done", false));
}

#[test]
fn a_declined_claim_is_final_only_when_no_stale_read_can_explain_it() {
    for decline in [Decline::NotLabelled, Decline::Ended(Box::default()), Decline::OtherRig] {
        let mut driver = TestDriver::start(crate::issue::launch(&item(42)));
        driver.fail::<ClaimIssue>(Failure::TimedOut);
        driver.pass(SignedDuration::from_secs(2));
        driver.answer::<ClaimIssue>(Claim::Declined(decline.clone()));
        assert!(driver.last.finish.is_none() && driver.in_flight.is_empty());

        driver.pass(driver.settings.timing.settle);
        driver.answer::<ClaimIssue>(Claim::Declined(decline));
        assert!(driver.last.finish.is_some());
    }
}

#[test]
fn the_reviewer_is_dismissed_only_after_the_call_that_starts_it() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
    driver.answer::<UpdateStatus>(1);
    driver.answer::<CloseGate>(());
    driver.sees('a', Some(Refusal::Stop(PrEnd::Merged)));
    assert!(driver.run::<Wake>().is_none());
    driver.answer::<Tell>(());
    assert_eq!(driver.call::<Wake>().unwrap().signal, Signal::Cancel);
}

#[test]
fn a_rerun_that_failed_to_begin_is_tried_again_and_then_left_to_a_person() {
    let cancelled = || Some(Refusal::Wait(GateWait::Rerun(Truncated::from_iter(["tests"]))));
    let mut driver = TestDriver::checking();
    driver.sees('a', cancelled());
    for _ in 0..3 {
        driver.fail::<RerunChecks>(Failure::TimedOut);
        driver.pass(SignedDuration::from_mins(1));
        assert!(driver.run::<RerunChecks>().is_none(), "a look comes first");
        driver.sees('a', cancelled());
    }
    assert_eq!((driver.status().phase.as_str(), driver.run::<RerunChecks>().is_some()), ("blocked", false));
}

#[test]
fn a_push_does_not_repeat_a_block_that_is_not_about_the_head() {
    let mut driver = TestDriver::checking();
    driver.sees('a', red());
    driver.end_turn(DevStatus::Blocked, None, 1.0);
    let said = driver.news.len();
    for head in ['b', 'c'] {
        driver.sees(head, Some(Refusal::Wait(GateWait::Item(crate::gate::Busy::Held))));
    }
    assert_eq!(driver.status().head, sha('c').as_str());
    assert!(driver.news[said..].iter().all(|it| it.contains("Someone else pushed")));
}

#[test]
fn a_cancelled_item_keeps_its_permit_while_its_pr_may_still_open() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Ready, Some('a'), 1.0);
    driver.answer::<Push>(Pushed::Done);
    driver.signal(Signal::Cancel, Value::Null);
    assert_eq!((driver.status().phase.as_str(), driver.run::<AskForPermits>().is_some()), ("working", false));
    driver.fail::<Propose>(Failure::TimedOut);
    assert_eq!(driver.status().phase, "cancelled");
    assert_eq!(driver.call::<AskForPermits>().unwrap().wants, []);
}

#[test]
fn checks_that_start_when_the_draft_is_lifted_bring_no_new_draft() {
    let sees = |driver: &mut TestDriver, refusal: Option<Refusal>, is_on| {
        let is_needed = refusal.is_some();
        let draft = DraftSeen { is_on, is_a_persons: false, is_needed, is_wanted: is_needed };
        if driver.run::<Observe>().is_none() {
            driver.signal(Signal::Refresh, Value::Null);
        }
        driver.answer::<Observe>(observation(seen('a', refusal).map(|it| PrSeen { draft, ..it })));
        driver.call::<SetDraft>().map(|call| call.draft)
    };
    let running = || Some(Refusal::Wait(GateWait::ChecksToFinish(Truncated::from_iter(["tests"]))));
    let mut driver = TestDriver::checking();
    assert_eq!(sees(&mut driver, running(), false), Some(true));
    driver.answer::<SetDraft>(Ok(()));
    assert_eq!(sees(&mut driver, None, true), Some(false));
    driver.answer::<SetDraft>(Ok(()));
    assert_eq!(sees(&mut driver, running(), false), None);
    assert_eq!(sees(&mut driver, red(), false), Some(true));
}

#[test]
fn repairs_go_on_after_a_bots_commit_and_stop_after_a_persons() {
    for is_by_bots in [true, false] {
        let mut driver = TestDriver::checking();
        driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
        driver.signal(Signal::Refresh, Value::Null);
        driver.answer::<Observe>(observation(seen('b', red()).map(|it| PrSeen { is_by_bots, ..it })));
        driver.looks_before_its_turn();
        assert_eq!(driver.run::<DevTurn>().is_some(), is_by_bots);
    }
}

#[test]
fn a_push_to_the_base_wakes_a_pr_unless_it_waits_for_its_review() {
    for (wait, is_woken) in [(GateWait::Review, false), (GateWait::Approval { lapsed: None }, true)] {
        let mut driver = TestDriver::checking();
        driver.sees('a', Some(Refusal::Wait(wait)));
        assert_eq!(driver.last.view.watches.iter().any(|it| it.starts_with("branch:")), is_woken);
    }
}
