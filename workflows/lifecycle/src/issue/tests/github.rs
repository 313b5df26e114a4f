//! Pushes, checks and merges, with a GitHub that lags or fails.

use super::*;

#[test]
fn a_look_that_began_before_a_push_is_not_believed() {
    let mut bench = Bench::checking();
    bench.sees('a', red());
    bench.signal(Signal::Refresh, Value::Null);
    bench.end_turn(DevStatus::Ready, Some('b'), 1.0);
    bench.answer::<Push>(Pushed::Done);
    bench.sees('a', None);
    assert!(bench.run::<Merge>().is_none());
    assert_eq!(bench.status().head, sha('b').as_str());
}

#[test]
fn a_cancel_waits_until_the_outcome_of_a_merge_is_known() {
    for (found, phase) in [(Some(Refusal::Stop(PrEnd::Merged)), "done"), (None, "cancelled")] {
        let mut bench = Bench::checking();
        bench.sees('a', None);
        bench.signal(Signal::Cancel, Value::Null);
        bench.fail::<Merge>(Failure::TimedOut);
        assert_eq!((bench.status().phase.as_str(), bench.run::<Observe>().is_some()), ("merging", false));

        bench.pass(SignedDuration::from_secs(2));
        bench.sees('a', found);
        assert_eq!((bench.status().phase.as_str(), bench.run::<Merge>().is_some()), (phase, false));
    }
}

#[test]
fn repairs_stop_at_their_cap_and_resume_grants_it_again() {
    let mut bench = Bench::checking();
    for (failing, fix) in [('a', 'b'), ('b', 'c'), ('c', 'd')] {
        bench.sees(failing, red());
        bench.end_turn(DevStatus::Ready, Some(fix), 1.0);
        bench.answer::<Push>(Pushed::Done);
    }
    bench.sees('d', red());
    assert_eq!((bench.status().phase.as_str(), bench.run::<DevTurn>().is_some()), ("blocked", false));
    bench.sees('d', red());
    assert_eq!(bench.told("has had its 3 tries"), 1);

    bench.signal(Signal::Resume, Value::Null);
    bench.sees('d', red());
    assert!(bench.run::<DevTurn>().is_some());
}

#[test]
fn a_cancelled_check_is_run_again_once_and_then_a_person_is_asked() {
    let cancelled = || Some(Refusal::Wait(Awaiting::Rerun(Names::from_iter(["tests"]))));
    let mut bench = Bench::checking();
    bench.sees('a', cancelled());
    bench.answer::<RerunChecks>(true);
    bench.sees('a', cancelled());
    assert_eq!(bench.status().waiting_for, "`tests` to run again on `aaaaaaa`");

    bench.signal(Signal::Refresh, Value::Null);
    let mut again = seen('a', cancelled()).unwrap();
    again.checks.digest = "the second run".into();
    bench.answer::<Observe>(observation(Some(again)));
    assert_eq!(
        (bench.status().waiting_for.as_str(), bench.run::<RerunChecks>().is_some()),
        ("a person: `tests` was cancelled", false)
    );
}

#[test]
fn github_is_asked_a_few_times_before_a_person_is() {
    let mut bench = Bench::checking();
    for _ in 0..3 {
        bench.pass(SignedDuration::from_secs(30));
        bench.sees('a', None);
        bench.answer::<Merge>(MergeOutcome::Refused("Base branch was modified".into()));
    }
    bench.sees('a', None);
    assert_eq!(bench.status().waiting_for, "a person: GitHub refuses the merge: `Base branch was modified`");
}

#[test]
fn a_merge_is_final_even_if_github_later_shows_the_pr_open() {
    let mut bench = Bench::checking();
    bench.sees('a', Some(Refusal::Stop(PrEnd::Merged)));
    bench.signal(Signal::Refresh, Value::Null);
    assert_eq!((bench.status().phase.as_str(), bench.run::<Observe>().is_some()), ("done", false));
}

#[test]
fn a_declined_claim_is_final_only_when_no_stale_read_can_explain_it() {
    for decline in [Decline::NotLabelled, Decline::Ended(Box::default()), Decline::OtherRig] {
        let mut bench = Bench::start(crate::issue::launch(&item(42)));
        bench.fail::<ClaimIssue>(Failure::TimedOut);
        bench.pass(SignedDuration::from_secs(2));
        bench.answer::<ClaimIssue>(Claim::Declined(decline.clone()));
        assert!(bench.last.finish.is_none() && bench.in_flight.is_empty());

        bench.pass(bench.settings.timing.settle);
        bench.answer::<ClaimIssue>(Claim::Declined(decline));
        assert!(bench.last.finish.is_some());
    }
}

#[test]
fn the_reviewer_is_dismissed_only_after_the_call_that_starts_it() {
    let mut bench = Bench::checking();
    bench.answer::<UpdateStatus>(1);
    bench.sees('a', Some(Refusal::Stop(PrEnd::Merged)));
    let wakes = |bench: &Bench| bench.in_flight.iter().filter(|run| run.name == Wake::NAME).count();
    assert_eq!(wakes(&bench), 1);
    bench.answer::<Wake>(());
    assert_eq!(bench.call::<Wake>().unwrap().signal, Signal::Cancel);
}

#[test]
fn a_rerun_that_failed_to_begin_is_tried_again_and_then_left_to_a_person() {
    let cancelled = || Some(Refusal::Wait(Awaiting::Rerun(Names::from_iter(["tests"]))));
    let mut bench = Bench::checking();
    bench.sees('a', cancelled());
    for _ in 0..3 {
        bench.fail::<RerunChecks>(Failure::TimedOut);
        bench.pass(SignedDuration::from_mins(1));
        assert!(bench.run::<RerunChecks>().is_none(), "a look comes first");
        bench.sees('a', cancelled());
    }
    assert_eq!((bench.status().phase.as_str(), bench.run::<RerunChecks>().is_some()), ("blocked", false));
}

#[test]
fn a_push_does_not_repeat_a_block_that_is_not_about_the_head() {
    let mut bench = Bench::checking();
    bench.sees('a', red());
    bench.end_turn(DevStatus::Blocked, None, 1.0);
    let said = bench.news.len();
    for head in ['b', 'c'] {
        bench.sees(head, Some(Refusal::Wait(Awaiting::Item(crate::gate::Busy::Held))));
    }
    assert_eq!((bench.status().head.as_str(), bench.news.len()), (sha('c').as_str(), said));
}

#[test]
fn a_cancelled_item_keeps_its_permit_while_its_pr_may_still_open() {
    let mut bench = Bench::working();
    bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
    bench.answer::<Push>(Pushed::Done);
    bench.signal(Signal::Cancel, Value::Null);
    assert_eq!((bench.status().phase.as_str(), bench.run::<AskForPermits>().is_some()), ("working", false));
    bench.fail::<Propose>(Failure::TimedOut);
    assert_eq!(bench.status().phase, "cancelled");
    assert_eq!(bench.call::<AskForPermits>().unwrap().wants, []);
}

#[test]
fn checks_that_start_when_the_draft_is_lifted_bring_no_new_draft() {
    let sees = |bench: &mut Bench, refusal: Option<Refusal>, is_on| {
        let is_needed = refusal.is_some();
        let draft = DraftSeen { is_on, is_a_persons: false, is_needed, is_wanted: is_needed };
        if bench.run::<Observe>().is_none() {
            bench.signal(Signal::Refresh, Value::Null);
        }
        bench.answer::<Observe>(observation(seen('a', refusal).map(|it| PrSeen { draft, ..it })));
        bench.call::<SetDraft>().map(|call| call.draft)
    };
    let running = || Some(Refusal::Wait(Awaiting::ChecksToFinish(Names::from_iter(["tests"]))));
    let mut bench = Bench::checking();
    assert_eq!(sees(&mut bench, running(), false), Some(true));
    bench.answer::<SetDraft>(Ok(()));
    assert_eq!(sees(&mut bench, None, true), Some(false));
    bench.answer::<SetDraft>(Ok(()));
    assert_eq!(sees(&mut bench, running(), false), None);
    assert_eq!(sees(&mut bench, red(), false), Some(true));
}
