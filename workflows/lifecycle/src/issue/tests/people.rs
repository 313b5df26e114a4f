//! What people say, and what they are told.

use super::*;

#[test]
fn a_deadline_tells_a_person_once_however_often_rig_looks() {
    let mut driver = TestDriver::checking();
    for _ in 0..30 {
        driver.sees('a', Some(Refusal::Wait(GateWait::ChecksToAppear(Truncated::default()))));
        assert!(driver.last.wake_at.is_some());
        driver.pass(SignedDuration::from_mins(1));
    }
    assert_eq!(driver.told("Still waiting for CI to run on `aaaaaaa`. Comment `/rig override ci`"), 1);
}

#[test]
fn comments_that_come_one_by_one_make_one_turn() {
    let mut driver = TestDriver::checking();
    for name in ["review-1", "review-2"] {
        driver.signal(Signal::Refresh, Value::Null);
        let heard = vec![Heard::Review { key: key(name), by_bot: false }];
        driver.answer::<Observe>(Observation { heard, ..observation(None) });
        driver.pass(SignedDuration::from_secs(20));
    }
    driver.pass(SignedDuration::from_secs(10));
    assert_eq!(driver.call::<DevTurn>().unwrap().notes.len(), 2);
}

#[test]
fn a_review_command_outlasts_a_failed_call_and_keeps_its_id() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
    driver.answer::<Tell>(());
    driver.signal(Signal::Refresh, Value::Null);
    let command = crate::command::Command::Review;
    let heard = vec![Heard::Command { by: "maintainer".into(), comment: 9, command, head: None }];
    driver.answer::<Observe>(Observation {
        heard,
        ..observation(seen('a', Some(Refusal::Wait(GateWait::Review))))
    });
    driver.fail::<Tell>(Failure::TimedOut);
    driver.pass(SignedDuration::from_secs(2));
    let message = driver.call::<Tell>().unwrap().message;
    assert!(matches!(message, Message::Review(ReviewRequest { command: Some(9), .. })));
    driver.answer::<Tell>(());
    assert!(driver.run::<Tell>().is_none());
}

#[test]
fn a_shortage_is_told_once_however_often_people_push() {
    let mut driver = TestDriver::checking();
    driver.sees('a', red());
    let said = driver.news.len();
    for head in ['b', 'c'] {
        let end = TurnEnd::Deferred(Deferral {
            shortage: Shortage::NoCredit,
            until: driver.now,
            since: None,
            tell: true,
        });
        driver.answer::<DevTurn>(TurnReport {
            worker: "dev-1".into(),
            checkpoint: None,
            session_cost_usd: 0.0,
            cost_is_estimate: false,
            warnings: Vec::new(),
            end,
        });
        driver.sees(head, Some(Refusal::Wait(GateWait::Item(crate::gate::Busy::Working))));
        driver.pass(SignedDuration::from_secs(1));
    }
    assert_eq!(driver.news[said..].iter().filter(|it| !it.contains("Someone else pushed")).count(), 1);
}

#[test]
fn a_question_about_a_commit_that_waits_for_its_push_does_not_drop_it() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Ready, Some('a'), 1.0);
    driver.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    driver.hears(Heard::Message(key("why")));
    driver.end_turn(DevStatus::NoChange, Some('a'), 1.0);
    let push = driver.call::<Push>().unwrap();
    assert_eq!((push.commit, push.checkpoint, push.workflows_approved), (sha('a'), 2, false));
}

#[test]
fn a_second_approval_of_a_push_is_none_of_the_merge() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Ready, Some('a'), 1.0);
    driver.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    for comment in [8, 9] {
        let command = crate::command::Command::Approve(None);
        driver.hears(Heard::Command { by: "maintainer".into(), comment, command, head: Some(sha('a')) });
    }
    assert_eq!(driver.last.state["work"]["change"]["approvals_after"], 9);
}

#[test]
fn plain_comments_are_for_the_agent_only_while_it_waits_for_words() {
    let mut driver = TestDriver::working();
    driver.hears(Heard::Reply(key("talk")));
    driver.end_turn(DevStatus::Question, None, 1.0);
    assert!(driver.run::<DevTurn>().is_none());
    driver.hears(Heard::Reply(key("answer")));
    driver.hears(Heard::Reply(key("more")));
    driver.end_turn(DevStatus::Question, None, 1.0);
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::Stored(key("more"))]);
}

#[test]
fn a_message_is_handed_to_a_running_turn_and_stays_unless_that_read_it() {
    let mut driver = TestDriver::working();
    driver.hears(Heard::Message(key("early")));
    assert!(driver.run::<HandOver>().is_none(), "no worker has the turn yet");
    driver.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": "process/1" }));
    assert_eq!(driver.call::<HandOver>().unwrap().notes, [AgentInput::Stored(key("early"))]);
    assert_eq!(driver.run::<HandOver>().unwrap().route.queue, "rig-worker-dev-1");
    driver.answer::<HandOver>(());
    assert!(driver.run::<HandOver>().is_none());
    driver.end_turn(DevStatus::Question, None, 1.0);
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::Stored(key("early"))]);
}

#[test]
fn an_approval_in_the_chat_that_was_for_a_push_does_not_approve_the_merge() {
    let mut driver = TestDriver::working();
    let written = driver.now;
    let approval = |at| Heard::ChatApproval { by: "maintainer".into(), message: 1, at, head: Some(sha('a')) };
    driver.end_turn(DevStatus::Ready, Some('a'), 1.0);
    driver.answer::<Push>(Pushed::NeedsApproval(key("diff")));
    driver.signal(Signal::HumanApproved, json!({}));
    driver.answer::<Push>(Pushed::Done);
    let (url, branch, base) = Default::default();
    driver.answer::<Propose>(Ok(OpenedPr {
        number: 57,
        url,
        head: sha('a'),
        branch,
        base,
        is_own_draft: false,
    }));
    let is_approved =
        |driver: &TestDriver| !driver.last.state["work"]["change"]["pr"]["approval_in_chat"].is_null();
    driver.hears(approval(written));
    assert!(!is_approved(&driver));
    driver.hears(approval(driver.now + jiff::SignedDuration::from_secs(1)));
    assert!(is_approved(&driver));
}

#[test]
fn a_late_approval_of_a_push_does_not_approve_the_merge() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Wait(GateWait::Approval { lapsed: None })));
    driver.signal(Signal::HumanApproved, json!({ "head": sha('a'), "only_push": true }));
    assert_eq!(driver.status().approvable, sha('a').as_str());
    driver.signal(Signal::HumanApproved, json!({ "head": sha('a') }));
    assert_eq!(driver.status().approvable, "");
}
