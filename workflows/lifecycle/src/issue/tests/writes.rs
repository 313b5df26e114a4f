//! `rig/gate`, and the other writes that go on beside the plan.

use super::*;
use crate::gate::Busy;

fn consent() -> Option<Refusal> {
    Some(Refusal::Wait(GateWait::GitHubsConsent))
}

#[test]
fn the_gate_is_closed_at_once_when_the_item_is_paused_and_without_a_look() {
    let mut driver = TestDriver::checking();
    driver.sees('a', consent());
    driver.answer::<OpenGate>(true);
    driver.signal(Signal::Pause, Value::Null);
    let call = driver.call::<CloseGate>().unwrap();
    assert_eq!((call.head, call.was_green), (sha('a'), true));
}

#[test]
fn a_gate_that_may_be_green_is_closed_before_the_next_push() {
    let mut driver = TestDriver::checking();
    driver.sees('a', consent());
    driver.fail::<OpenGate>(Failure::TimedOut);
    driver.hears(Heard::Message(key("one more thing")));
    driver.sees('a', Some(Refusal::Wait(GateWait::Item(Busy::Working))));
    driver.end_turn(DevStatus::Ready, Some('b'), 1.0);
    assert!(driver.run::<Push>().is_none());
    driver.answer::<CloseGate>(());
    assert!(driver.run::<Push>().is_some());
}

#[test]
fn a_merge_waits_for_a_write_of_the_gate() {
    let mut driver = TestDriver::checking();
    driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
    driver.sees('a', None);
    assert!(driver.run::<Merge>().is_none() && driver.run::<OpenGate>().is_none());
    driver.answer::<CloseGate>(());
    assert!(driver.run::<Merge>().is_some());
}

#[test]
fn a_write_that_fails_in_a_batch_is_made_again_alone_and_the_others_stand() {
    let mut driver = TestDriver::working();
    let posted = driver.call::<PostToChat>().unwrap().posts.into_iter().map(|it| it.cause).collect();
    driver.answer::<PostToChat>(ChatProgress { asked_for: None, thread: None, posted });
    driver.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": "process/1" }));
    let batch = driver.last.run.iter().find(|run| run.name == Batch::NAME).unwrap().id;
    let status = driver.run::<UpdateStatus>().unwrap().id;
    driver.in_flight.retain(|run| run.name == DevTurn::NAME);
    driver.step(vec![Input::Finished { id: batch, result: Ok(json!({ status.to_string(): 1 })) }]);
    let again: Vec<_> = driver.last.run.iter().map(|run| (run.name.as_str(), run.route.tries)).collect();
    assert_eq!(
        (again, driver.status().notes.len()),
        (vec![(PostToChat::NAME, 3), (PostFleetNews::NAME, 3)], 0)
    );
}

#[test]
fn a_child_takes_no_turn_until_its_parent_has_counted_its_last_one() {
    let sees_parent = |driver: &mut TestDriver, spent_usd, counted_at| {
        let budgets = vec![ParentBudget { number: 1, ceiling_usd: 10.0, spent_usd, spenders: 2, counted_at }];
        let mut observation = observation(None);
        observation.relations.ancestry = Some(Ancestry { numbers: vec![1], budgets, ..Ancestry::default() });
        driver.pass(SignedDuration::from_mins(5));
        driver.answer::<Observe>(observation);
    };
    let mut driver = TestDriver::working();
    let before = Some(driver.now);
    sees_parent(&mut driver, 0.0, before);
    driver.end_turn(DevStatus::Ready, None, 2.5);
    for counted_at in [before, None] {
        sees_parent(&mut driver, 2.5, counted_at);
        assert!(driver.run::<DevTurn>().is_none());
    }
    let after = Some(driver.now);
    sees_parent(&mut driver, 5.0, after);
    assert_eq!(driver.call::<DevTurn>().unwrap().turn.max_usd, 2.5);
}

#[test]
fn a_look_that_fails_closes_the_gate() {
    let mut driver = TestDriver::checking();
    driver.sees('a', consent());
    driver.answer::<OpenGate>(true);
    driver.signal(Signal::Refresh, Value::Null);
    driver.fail::<Observe>(Failure::Error("the log cannot be read".into()));
    assert!(driver.call::<CloseGate>().unwrap().was_green);
}

#[test]
fn a_cancelled_item_ends_even_if_its_gate_cannot_be_closed() {
    let mut driver = TestDriver::checking();
    let green = |refusal| observation(seen('a', refusal).map(|it| PrSeen { is_open_to_others: true, ..it }));
    driver.answer::<Observe>(green(consent()));
    driver.signal(Signal::Cancel, Value::Null);
    for _ in 0..20 {
        if driver.run::<CloseGate>().is_some() {
            driver.fail::<CloseGate>(Failure::Error("the repository is archived".into()));
        }
        if driver.run::<Observe>().is_some() {
            driver.answer::<Observe>(green(Some(Refusal::Wait(GateWait::Item(Busy::Held)))));
        }
        driver.pass(SignedDuration::from_mins(5));
    }
    assert_eq!(driver.status().phase, "cancelled");
}

#[test]
fn a_comment_that_may_have_been_posted_is_tried_again_in_the_same_place() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Question, None, 1.0);
    driver.hears(Heard::Message(key("answer")));
    while driver.run::<DevTurn>().is_none() {
        driver.answer::<Observe>(observation(None));
    }
    driver.opens_its_pr();
    driver.sees('a', Some(Refusal::Wait(GateWait::Review)));
    driver.fail::<PostComment>(Failure::Cancelled);
    let again = driver.call::<PostComment>().unwrap();
    assert_eq!((again.on, again.post.text.as_str()), (42, "The agent has a question:"));
}

#[test]
fn approval_is_asked_for_once_for_a_commit_whatever_comes_between() {
    let mut driver = TestDriver::checking();
    let approval = GateWait::Approval { lapsed: None };
    let mut asked_after = |head, wait: &GateWait| {
        driver.sees(head, Some(Refusal::Wait(wait.clone())));
        driver.told("/rig approve")
    };
    let steps = [('a', &approval), ('a', &GateWait::ChecksToSettle), ('a', &approval), ('b', &approval)];
    assert_eq!(steps.map(|(head, wait)| asked_after(head, wait)), [1, 1, 1, 2]);
}

#[test]
fn the_starter_gets_a_request_for_their_review_or_with_one_token_and_no_chat_the_bell() {
    for (token_owner, has_chat, expected) in [
        (None, false, (true, false)),
        (Some("Maintainer"), false, (false, true)),
        (Some("maintainer"), true, (false, false)),
        (Some("colleague"), false, (true, true)),
    ] {
        let mut driver = TestDriver::checking();
        (driver.settings.token_owner, driver.settings.chat.is_on) = (token_owner.map(String::from), has_chat);
        driver.sees('a', Some(Refusal::Wait(GateWait::Approval { lapsed: None })));
        assert_eq!(
            (driver.run::<RequestReview>().is_some(), driver.last.view.rings),
            expected,
            "{token_owner:?}"
        );
    }
}

#[test]
fn only_rigs_own_branch_is_deleted_and_only_after_a_merge() {
    for (branch, end, is_deleted) in [
        ("rig/issue-42", PrEnd::Merged, true),
        ("rig/issue-42", PrEnd::Closed, false),
        ("feature", PrEnd::Merged, false),
    ] {
        let mut driver = TestDriver::checking();
        driver.last.state["work"]["change"]["pr"]["branch"] = branch.into();
        driver.sees('a', Some(Refusal::Stop(end)));
        assert_eq!(driver.run::<DeleteBranch>().is_some(), is_deleted, "{branch}");
    }
}
