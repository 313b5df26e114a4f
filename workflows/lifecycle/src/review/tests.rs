use rig_proto::Signal;
use serde_json::json;

use super::Origin;
use crate::{
    calls::*,
    contract::Failure,
    gate::ReviewVerdict,
    machine::test_driver::{TestDriver, item, sha},
    names::Key,
};

fn open_at(head: char) -> Option<Reviewable> {
    let (base, ignore) = ("main".into(), Vec::new());
    Some(Reviewable {
        trunk: None,
        head: sha(head),
        base,
        reviewed: false,
        unchanged_since: None,
        is_followed: true,
        command: None,
        ignore,
        budget_usd: 20.0,
        max_turn_minutes: 60,
    })
}

fn report(end: TurnEnd<Key>) -> TurnReport<Key> {
    TurnReport {
        worker: "review-1".into(),
        checkpoint: Some(1),
        session_cost_usd: 0.25,
        cost_is_estimate: false,
        warnings: Vec::new(),
        end,
    }
}

fn reviewing() -> TestDriver {
    let mut driver = TestDriver::start(super::launch(&item(57), Some(Origin { issue: 42, brief: None })));
    driver.answer::<ObservePr>(open_at('a'));
    driver
}

fn looks(driver: &mut TestDriver, found: Option<Reviewable>) {
    driver.signal(Signal::Refresh, json!({ "source": "webhook" }));
    driver.answer::<ObservePr>(found);
}

#[test]
fn a_head_is_reviewed_once_even_if_github_does_not_show_the_review_yet() {
    let mut driver = reviewing();
    driver.answer::<ReviewTurn>(report(TurnEnd::Finished(Key("findings".into()))));
    driver.answer::<PublishReview>(Some(ReviewVerdict::ChangesRequested));
    assert_eq!(driver.call::<Wake>().unwrap().signal, Signal::ReviewChangesRequested);
    driver.answer::<Wake>(());
    looks(&mut driver, open_at('a'));
    assert!(driver.in_flight.is_empty());

    looks(&mut driver, None);
    driver.answer::<RecordEnding>(());
    assert_eq!(driver.run::<ClearSession>().unwrap().route.queue, "rig-worker-review-1");
    driver.fail::<ClearSession>(Failure::Unclaimed);
    assert!(driver.last.finish.is_some(), "cleaning up never holds it");
}

#[test]
fn a_burst_of_pushes_makes_one_review_of_the_newest_head() {
    let mut driver = reviewing();
    looks(&mut driver, open_at('b'));
    assert_eq!(driver.cancelled, ["ReviewTurn"]);
    driver.answer::<ReviewTurn>(report(TurnEnd::Interrupted));
    for head in ['c', 'd'] {
        driver.pass(jiff::SignedDuration::from_secs(20));
        looks(&mut driver, open_at(head));
        assert!(driver.run::<ReviewTurn>().is_none());
    }
    driver.pass(jiff::SignedDuration::from_secs(30));
    assert_eq!(driver.call::<ReviewTurn>().unwrap().head, sha('d'));
}

#[test]
fn a_reviewer_that_cannot_finish_says_so() {
    let mut driver = reviewing();
    driver.answer::<ReviewTurn>(report(TurnEnd::Capped(Cap::Minutes)));
    assert_eq!(
        driver.call::<PublishReview>().unwrap().findings,
        Err("the turn reached its time limit".into())
    );
}

#[test]
fn a_review_spends_only_what_the_item_has_left_unless_a_person_asks() {
    let mut driver = TestDriver::start(super::launch(&item(57), Some(Origin { issue: 42, brief: None })));
    driver.signal(
        Signal::PrCreated,
        json!({ "source": "issue", "head": sha('a'), "text": r#"{"usd_left": 0.25, "choice": {}}"# }),
    );
    driver.answer::<ObservePr>(open_at('a'));
    assert_eq!(driver.call::<ReviewTurn>().unwrap().turn.max_usd, 0.25);
    driver.answer::<ReviewTurn>(report(TurnEnd::Capped(Cap::Dollars)));
    driver.answer::<PublishReview>(Some(ReviewVerdict::Incomplete));
    driver.answer::<Wake>(());
    driver.signal(Signal::Resume, json!(null));
    assert_eq!(driver.call::<ReviewTurn>().unwrap().turn.max_usd, 20.0);
}

#[test]
fn a_review_that_cannot_be_published_is_kept_and_is_not_paid_for_again() {
    let mut driver = reviewing();
    driver.answer::<ReviewTurn>(report(TurnEnd::Finished(Key("findings".into()))));
    let mut tries = 0;
    for _ in 0..100 {
        if driver.run::<PublishReview>().is_some() {
            driver.fail::<PublishReview>(Failure::Error("one pending review per pull request".into()));
            tries += 1;
        }
        driver.pass(jiff::SignedDuration::from_mins(5));
        if driver.run::<ObservePr>().is_some() {
            driver.answer::<ObservePr>(open_at('a'));
        }
    }
    assert_eq!(tries, 30);
    assert!(driver.call::<PostComment>().unwrap().post.text.contains("one pending review"));

    driver.signal(Signal::Resume, json!(null));
    assert_eq!(driver.call::<PublishReview>().unwrap().findings, Ok(Key("findings".into())));
}

#[test]
fn a_head_that_only_takes_in_the_base_gets_the_last_review_for_free() {
    for (unchanged_since, is_free) in [(Some('a'), true), (Some('0'), false), (None, false)] {
        let mut driver = reviewing();
        driver.answer::<ReviewTurn>(report(TurnEnd::Finished(Key("findings".into()))));
        driver.answer::<PublishReview>(Some(ReviewVerdict::Passed));
        driver.answer::<Wake>(());
        looks(
            &mut driver,
            open_at('b').map(|it| Reviewable { unchanged_since: unchanged_since.map(sha), ..it }),
        );
        driver.pass(driver.settings.timing.settle);
        let published = driver.call::<PublishReview>().map(|it| (it.head, it.findings));
        assert_eq!(published, is_free.then(|| (sha('b'), Ok(Key("findings".into())))));
        assert_eq!(driver.run::<ReviewTurn>().is_none(), is_free);
    }
}
