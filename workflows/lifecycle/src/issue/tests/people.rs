//! What people say, and what they are told.

use super::*;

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
