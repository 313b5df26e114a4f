use jiff::SignedDuration;
use rig_proto::Signal;
use serde_json::{Value, json};

use crate::{
    calls::*,
    contract::{Failure, Input},
    gate::{Awaiting, Defect, Names, PrEnd, Refusal},
    names::Key,
    parts::bench::{Bench, item, sha},
    policy::Policy,
};

fn key(name: &str) -> Key {
    Key(format!("items/123456789/42/22222222222/{name}"))
}

fn observation(pr: Option<PrSeen>) -> Observation {
    Observation {
        pr,
        ..Observation::of(Ok(Terms::new(&Policy::default(), "main", false)), Standing::default())
    }
}

fn seen(head: char, refusal: Option<Refusal>) -> Option<PrSeen> {
    let checks = ChecksSeen { digest: "checks".into(), since: jiff::Timestamp::UNIX_EPOCH };
    let evidence = Some(key(&format!("checks-{head}")));
    Some(PrSeen {
        checklist: crate::gate::Checklist::of_an_unread_head(),
        head: sha(head),
        refusal,
        evidence,
        checks,
        review: None,
        review_summary: None,
        review_cost_usd: 0.0,
        base: None,
        ignored_failures: Names::default(),
        draft: DraftSeen::default(),
        is_queued: false,
        merged_uncleared: false,
    })
}

fn red() -> Option<Refusal> {
    Some(Refusal::Repair(Defect::FailedChecks(Names::from_iter(["tests"]))))
}

impl Bench {
    /// An item whose first turn is in flight.
    fn working() -> Self {
        let mut bench = Bench::start(super::launch(&item(42)));
        bench.answer::<ClaimIssue>(Claim::Won(Box::new(Assignment {
            attempt: 22_222_222_222,
            by: "maintainer".into(),
            title: "t".repeat(160),
            url: "https://github.com/acme/app/issues/42".into(),
            branch: "rig/issue-42".into(),
            status_comment: 1,
            brief: Some(key("issue")),
            ..Assignment::default()
        })));
        bench.answer::<Observe>(observation(None));
        bench.answer::<AskForPermits>(vec![Permit::OpenPr]);
        bench
    }

    /// An item whose PR is open at `a`, with a look in flight.
    fn checking() -> Self {
        let mut bench = Self::working();
        bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
        bench.answer::<Push>(Pushed::Done);
        let (url, branch) = ("https://github.com/acme/app/pull/57".into(), "rig/issue-42".into());
        bench.answer::<Propose>(Ok(OpenedPr {
            number: 57,
            url,
            branch,
            base: "main".into(),
            head: sha('a'),
            is_own_draft: false,
        }));
        bench
    }

    fn end_turn(&mut self, status: DevStatus, commit: Option<char>, cost_usd: f64) {
        let call = self.call::<DevTurn>().expect("a turn is in flight");
        let outcome = DevOutcome {
            read: call.notes,
            status,
            message: key("message"),
            proposal: None,
            replies: None,
            commit: commit.map(sha),
            filings: Vec::new(),
            until: String::new(),
            reverts: None,
        };
        let (worker, checkpoint) = ("dev-1".into(), Some(call.turn.epoch));
        let (session_cost_usd, end) = (self.status().cost_usd + cost_usd, TurnEnd::Finished(outcome));
        self.answer::<DevTurn>(TurnReport {
            worker,
            checkpoint,
            session_cost_usd,
            cost_is_estimate: false,
            asides: Vec::new(),
            end,
        });
    }

    fn sees(&mut self, head: char, refusal: Option<Refusal>) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        self.answer::<Observe>(observation(seen(head, refusal)));
    }

    fn told(&self, words: &str) -> usize {
        self.news.iter().filter(|line| line.contains(words)).count()
    }
}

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
fn a_spent_budget_starts_no_turn() {
    let mut bench = Bench::checking();
    bench.sees('a', red());
    assert_eq!(bench.call::<DevTurn>().unwrap().turn.max_usd, 19.0);
    bench.end_turn(DevStatus::Ready, Some('b'), 19.5);
    bench.answer::<Push>(Pushed::Done);
    bench.sees('b', red());
    assert_eq!(bench.status().waiting_for, "a person: the budget of $20.00 is spent");

    bench.signal(Signal::Resume, Value::Null);
    assert!(bench.run::<DevTurn>().is_none(), "the policy may have changed meanwhile");
    bench.sees('b', red());
    assert_eq!(bench.call::<DevTurn>().unwrap().turn.max_usd, 20.0);
}

#[test]
fn ready_without_a_commit_is_nudged_once_and_opens_no_pr() {
    let mut bench = Bench::working();
    bench.end_turn(DevStatus::Ready, None, 1.0);
    assert_eq!(bench.call::<DevTurn>().unwrap().notes, [Note::NothingCommitted]);
    bench.end_turn(DevStatus::Ready, None, 1.0);
    assert_eq!(bench.status().phase, "blocked");
    assert!(bench.run::<DevTurn>().is_none() && bench.run::<Propose>().is_none());
}

#[test]
fn a_turn_goes_to_the_sessions_worker_until_that_is_gone() {
    let mut bench = Bench::working();
    let queue = |bench: &Bench| bench.run::<DevTurn>().unwrap().route.queue.clone();
    assert_eq!((queue(&bench).as_str(), bench.status().phase.as_str()), ("rig-dev-linux", "queued"));
    bench.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": "session/1" }));
    assert_eq!(bench.status().phase, "working");

    bench.fail::<DevTurn>(Failure::TimedOut);
    assert_eq!(queue(&bench), "rig-worker-dev-1");
    bench.fail::<DevTurn>(Failure::Restarted);
    assert_eq!(queue(&bench), "rig-worker-dev-1");
    bench.fail::<DevTurn>(Failure::Unclaimed);
    assert_eq!(queue(&bench), "rig-dev-linux");
    assert_eq!(bench.run::<DevTurn>().unwrap().route.priority, Some(1), "resumed work goes first");
    let call = bench.call::<DevTurn>().unwrap();
    assert_eq!((call.turn.number, call.turn.epoch, call.notes.len()), (1, 4, 1));
}

#[test]
fn a_turn_that_keeps_failing_tells_a_person_and_is_tried_on_only_while_that_is_free() {
    for (usd_a_try, expected_tries) in [(0.0, 30), (0.1, 3)] {
        let (mut bench, mut tries) = (Bench::working(), 0);
        while bench.run::<DevTurn>().is_some() {
            tries += 1;
            let (session_cost_usd, end) = (usd_a_try * f64::from(tries), TurnEnd::Failed("no answer".into()));
            let worker = "dev-1".into();
            bench.answer::<DevTurn>(TurnReport {
                worker,
                checkpoint: None,
                session_cost_usd,
                cost_is_estimate: false,
                asides: Vec::new(),
                end,
            });
            assert_eq!(bench.status().phase == "blocked", tries >= 3);
            bench.pass(SignedDuration::from_mins(5));
        }
        assert_eq!(
            (tries, bench.told("Blocked: the agent's turn keeps failing: `no answer`")),
            (expected_tries, 1)
        );
    }
}

#[test]
fn a_deadline_tells_a_person_once_however_often_rig_looks() {
    let mut bench = Bench::checking();
    for _ in 0..30 {
        bench.sees('a', Some(Refusal::Wait(Awaiting::ChecksToAppear(Names::default()))));
        assert!(bench.last.wake_at.is_some());
        bench.pass(SignedDuration::from_mins(1));
    }
    assert_eq!(bench.told("Still waiting for CI to run on `aaaaaaa`. Comment `/rig override ci`"), 1);
}

#[test]
fn a_full_history_interrupts_the_turn_and_it_goes_on() {
    let mut bench = Bench::working();
    bench.step(vec![Input::HistoryFull]);
    assert_eq!(bench.cancelled, ["DevTurn"]);
    bench.answer::<DevTurn>(TurnReport {
        worker: "dev-1".into(),
        checkpoint: Some(1),
        session_cost_usd: 0.5,
        cost_is_estimate: false,
        asides: Vec::new(),
        end: TurnEnd::Interrupted,
    });
    assert_eq!(bench.call::<DevTurn>().unwrap().turn.checkpoint, Some(1));
}

#[test]
fn a_laptops_sleep_spends_no_retry_and_a_crash_does() {
    for (same_process, phase) in [(true, "working"), (false, "blocked")] {
        let mut bench = Bench::working();
        for epoch in 1..=20 {
            if bench.run::<DevTurn>().is_some() {
                let id = format!("{}/{epoch}", if same_process { 0 } else { epoch });
                bench.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": id }));
                bench.fail::<DevTurn>(Failure::TimedOut);
            }
        }
        assert_eq!(bench.status().phase, phase);
    }
}

#[test]
fn a_usage_limit_spends_no_retry_and_ends_at_its_reset() {
    let mut bench = Bench::working();
    let until = bench.now + SignedDuration::from_secs(3601);
    while bench.now < until {
        let deferral = Deferral { shortage: Shortage::UsageLimit { resets: Some(until) }, until, tell: true };
        let (worker, end) = ("dev-1".into(), TurnEnd::Deferred(deferral));
        bench.answer::<DevTurn>(TurnReport {
            worker,
            checkpoint: None,
            session_cost_usd: 0.0,
            cost_is_estimate: true,
            asides: Vec::new(),
            end,
        });
        while bench.run::<DevTurn>().is_none() {
            assert_eq!(bench.status().phase, "queued");
            bench.pass(SignedDuration::from_secs(1));
        }
    }
    assert_eq!((bench.now, bench.told("usage limit")), (until, 1));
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
fn comments_that_come_one_by_one_make_one_turn() {
    let mut bench = Bench::checking();
    for name in ["review-1", "review-2"] {
        bench.signal(Signal::Refresh, Value::Null);
        let heard = vec![Heard::Review { key: key(name), by_bot: false }];
        bench.answer::<Observe>(Observation { heard, ..observation(None) });
        bench.pass(SignedDuration::from_secs(20));
    }
    bench.pass(SignedDuration::from_secs(10));
    assert_eq!(bench.call::<DevTurn>().unwrap().notes.len(), 2);
}

/// The bench checks the size after every step.
#[test]
fn state_stays_small_with_every_list_full_and_nothing_delivered() {
    let mut bench = Bench::checking();
    let long = |n: usize| format!("{n}{}", "é".repeat(5000));
    for n in 0..100 {
        bench.sees(
            'a',
            Some(Refusal::Ask(crate::gate::Concern::CheckAbandoned((n..n + 50).map(long).collect()))),
        );
        bench.signal(Signal::Refresh, json!({ "id": long(n) }));
        bench.signal(Signal::Refresh, json!({ long(n): 1 }));
    }
    bench.signal(Signal::Pause, Value::Null);
    let heard =
        (0..100_u64).map(|n| Heard::Message(key(&format!("comment-{}", 9_000_000_000 + n)))).collect();
    bench.answer::<Observe>(Observation { heard, terms: Err(long(0)), ..observation(None) });
    bench.fail::<Observe>(Failure::Error(long(1)));
    assert_eq!(bench.told("too many unread messages"), 1);
}

#[test]
fn a_declined_claim_is_final_only_when_no_stale_read_can_explain_it() {
    for decline in [Decline::NotLabelled, Decline::Ended(Box::default()), Decline::OtherRig] {
        let mut bench = Bench::start(super::launch(&item(42)));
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
fn a_review_command_outlasts_a_failed_call_and_keeps_its_id() {
    let mut bench = Bench::checking();
    bench.answer::<Wake>(());
    let command = crate::command::Command::Review;
    let heard = vec![Heard::Command { by: "maintainer".into(), comment: 9, command, head: None }];
    bench.answer::<Observe>(Observation {
        heard,
        ..observation(seen('a', Some(Refusal::Wait(Awaiting::Review))))
    });
    bench.fail::<Wake>(Failure::TimedOut);
    bench.pass(SignedDuration::from_secs(2));
    let Wake { signal, payload, .. } = bench.call().unwrap();
    assert_eq!((signal, payload.id.as_deref()), (Signal::Resume, Some("comment-9")));
    bench.answer::<Wake>(());
    assert!(bench.run::<Wake>().is_none());
}

#[test]
fn a_shortage_is_told_once_however_often_people_push() {
    let mut bench = Bench::checking();
    bench.sees('a', red());
    let said = bench.news.len();
    for head in ['b', 'c'] {
        let end = TurnEnd::Deferred(Deferral { shortage: Shortage::NoCredit, until: bench.now, tell: true });
        bench.answer::<DevTurn>(TurnReport {
            worker: "dev-1".into(),
            checkpoint: None,
            session_cost_usd: 0.0,
            cost_is_estimate: false,
            asides: Vec::new(),
            end,
        });
        bench.sees(head, Some(Refusal::Wait(Awaiting::Item(crate::gate::Busy::Working))));
        bench.pass(SignedDuration::from_secs(1));
    }
    assert_eq!(bench.news.len(), said + 1);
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

impl Bench {
    fn hears(&mut self, heard: Heard) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        self.answer::<Observe>(Observation { heard: vec![heard], ..observation(None) });
    }
}

#[test]
fn a_question_about_a_commit_that_waits_for_its_push_does_not_drop_it() {
    let mut bench = Bench::working();
    bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
    bench.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    bench.hears(Heard::Message(key("why")));
    bench.end_turn(DevStatus::NoChange, Some('a'), 1.0);
    let push = bench.call::<Push>().unwrap();
    assert_eq!((push.commit, push.checkpoint, push.workflows_approved), (sha('a'), 2, false));
}

#[test]
fn a_second_approval_of_a_push_is_none_of_the_merge() {
    let mut bench = Bench::working();
    bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
    bench.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    for comment in [8, 9] {
        let command = crate::command::Command::Approve(None);
        bench.hears(Heard::Command { by: "maintainer".into(), comment, command, head: Some(sha('a')) });
    }
    assert_eq!(bench.last.state["work"]["approvals_after"], 9);
}

#[test]
fn plain_comments_are_for_the_agent_only_while_it_waits_for_words() {
    let mut bench = Bench::working();
    bench.hears(Heard::Reply(key("talk")));
    bench.end_turn(DevStatus::Question, None, 1.0);
    assert!(bench.run::<DevTurn>().is_none());
    bench.hears(Heard::Reply(key("answer")));
    bench.hears(Heard::Reply(key("more")));
    bench.end_turn(DevStatus::Question, None, 1.0);
    assert_eq!(bench.call::<DevTurn>().unwrap().notes, [Note::Stored(key("more"))]);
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

#[test]
fn a_message_is_handed_to_a_running_turn_and_stays_unless_that_read_it() {
    let mut bench = Bench::working();
    bench.hears(Heard::Message(key("early")));
    assert!(bench.run::<HandOver>().is_none(), "no worker has the turn yet");
    bench.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": "process/1" }));
    assert_eq!(bench.call::<HandOver>().unwrap().notes, [Note::Stored(key("early"))]);
    assert_eq!(bench.run::<HandOver>().unwrap().route.queue, "rig-worker-dev-1");
    bench.answer::<HandOver>(());
    assert!(bench.run::<HandOver>().is_none());
    bench.end_turn(DevStatus::Question, None, 1.0);
    assert_eq!(bench.call::<DevTurn>().unwrap().notes, [Note::Stored(key("early"))]);
}

#[test]
fn an_approval_in_the_chat_that_was_for_a_push_does_not_approve_the_merge() {
    let mut bench = Bench::working();
    let written = bench.now;
    let approval = |at| Heard::ChatApproval { by: "maintainer".into(), message: 1, at, head: Some(sha('a')) };
    bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
    bench.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    bench.signal(Signal::HumanApproved, json!({}));
    bench.answer::<Push>(Pushed::Done);
    let (url, branch, base) = Default::default();
    bench.answer::<Propose>(Ok(OpenedPr {
        number: 57,
        url,
        head: sha('a'),
        branch,
        base,
        is_own_draft: false,
    }));
    let is_approved = |bench: &Bench| !bench.last.state["work"]["pr"]["approval_in_chat"].is_null();
    bench.hears(approval(written));
    assert!(!is_approved(&bench));
    bench.hears(approval(bench.now + jiff::SignedDuration::from_secs(1)));
    assert!(is_approved(&bench));
}

#[test]
fn a_state_of_a_later_format_is_refused_and_kept() {
    let bench = Bench::working();
    let mut state = bench.last.state.clone();
    assert_eq!(state["format"].take(), 1);
    state["format"] = 2.into();
    let request = crate::contract::StepRequest {
        machine: crate::contract::Machine::Issue,
        state,
        inputs: Vec::new(),
        now: bench.now,
    };
    assert!(crate::step(request, &bench.settings).unwrap_err().to_string().contains("upgrade the conductor"));
}

#[test]
fn a_turn_that_begins_again_on_its_worker_is_not_announced_again() {
    let mut bench = Bench::working();
    for try_id in ["first/1", "second/2"] {
        bench.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": try_id }));
        bench.fail::<DevTurn>(Failure::Restarted);
    }
    assert_eq!(bench.told("at work on `dev-1`"), 1);
}
