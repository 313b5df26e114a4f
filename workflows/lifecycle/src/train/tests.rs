use jiff::SignedDuration;
use rig_proto::Signal;

use crate::{
    calls::*,
    contract::json,
    machine::test_driver::{TestDriver, item, sha},
    names::Sha,
};

/// Rider `n` has the issue `n`, the PR `100 + n`, and a head of that digit.
fn rider(n: u64) -> Rider {
    Rider {
        issue: n,
        pr: 100 + n,
        head: sha(char::from_digit(n as u32, 10).unwrap()),
        priority: Priority::Normal,
        may_update: true,
        updates: 0,
        confirms: None,
    }
}

/// Stands for the commit, or the tree, that has so many riders.
fn with(count: usize) -> Sha {
    format!("{count:040}").replacen('0', &format!("{count:x}"), 1).parse().unwrap()
}

impl TestDriver {
    fn train(riders: impl IntoIterator<Item = Rider>) -> Self {
        let mut driver = Self::start(super::launch(&item(1).repo, "main"));
        riders.into_iter().for_each(|rider| driver.ride(Ride::Board(rider)));
        driver.pass(SignedDuration::from_secs(5));
        driver.base_is(0, |_| TrialVerdict::Running);
        driver
    }

    fn ride(&mut self, ride: Ride) {
        self.signal(Signal::Refresh, json(&Message::Ride(ride)));
    }

    /// Answers every call until the train rests. The base has `landed` riders, and CI judges a trial by its size.
    fn base_is(&mut self, landed: usize, ci: impl Fn(usize) -> TrialVerdict) {
        self.signal(Signal::Refresh, json(&()));
        while !self.in_flight.is_empty() {
            if let Some(call) = self.call::<ObserveTrain>() {
                let verdicts = call.trials.into_iter().map(|(commit, size)| (commit, ci(size))).collect();
                self.answer::<ObserveTrain>(TrainSeen {
                    tip: with(landed),
                    tree: with(landed),
                    up_to_date: None,
                    verdicts,
                });
            } else if let Some(call) = self.call::<CombineRiders>() {
                self.answer::<CombineRiders>(Ok((1..=call.heads.len())
                    .map(|n| Some((with(landed + n), with(landed + n))))
                    .collect()));
            } else if let Some(call) = self.call::<OpenTrial>() {
                self.answer::<OpenTrial>(Ok(call.commit));
            } else if self.run::<CloseTrial>().is_some() {
                self.answer::<CloseTrial>(());
            } else {
                self.answer::<Wake>(());
            }
        }
    }

    fn seats(&self) -> Vec<Seat> {
        serde_json::from_value::<TrainStatus>(self.last.view.status.clone()).unwrap().seats
    }

    /// The first letter of each ticket, in order.
    fn tickets(&self) -> String {
        self.seats().iter().map(|it| format!("{:?}", it.ticket).remove(0)).collect()
    }

    fn all_confirm(&mut self) {
        for Seat { rider, ticket, .. } in self.seats() {
            if let Ticket::Confirm(round) = ticket {
                self.ride(Ride::Board(Rider { confirms: Some(round), ..rider }));
            }
        }
    }

    fn said(&self, words: &str) -> usize {
        self.news.iter().filter(|it| it.contains(words)).count()
    }
}

fn green(_: usize) -> TrialVerdict {
    TrialVerdict::Green
}

#[test]
fn riders_are_tested_once_pass_the_gate_again_and_merge_in_order_of_priority() {
    let mut driver = TestDriver::train([rider(1), rider(2), Rider { priority: Priority::High, ..rider(3) }]);
    assert_eq!(driver.news, ["Testing #103, #101, #102 together with `main`."]);
    driver.base_is(0, green);
    assert_eq!(driver.tickets(), "CCC");
    driver.all_confirm();
    let tickets = [0, 1, 2, 3].map(|landed| {
        driver.base_is(landed, green);
        driver.tickets()
    });
    assert_eq!(tickets, ["MCC", "MC", "M", ""]);
    assert_eq!(driver.last.state["work"]["to_close"], json(&[(); 0]));
}

#[test]
fn a_trial_whose_ci_ends_as_it_opens_needs_no_signal() {
    let mut driver = TestDriver::start(super::launch(&item(1).repo, "main"));
    [1, 2].into_iter().for_each(|n| driver.ride(Ride::Board(rider(n))));
    driver.pass(SignedDuration::from_secs(5));
    driver.base_is(0, green);
    assert_eq!(driver.tickets(), "CC");
}

#[test]
fn riders_beyond_the_seats_move_up_in_order_without_boarding_again() {
    let mut driver = TestDriver::train((1..=20).map(|n| Rider { issue: n, pr: 100 + n, ..rider(1) }));
    let seated = |driver: &TestDriver| driver.seats().iter().map(|it| it.rider.issue).collect::<Vec<_>>();
    assert_eq!(seated(&driver), Vec::from_iter(1..=16));
    for issue in [17, 16, 15] {
        driver.ride(Ride::Leave { issue, was_merged: false });
    }
    assert_eq!(seated(&driver)[13..], [14, 18, 19]);
}

#[test]
fn a_lone_rider_is_updated_in_place_once_unless_that_would_cost_its_approval() {
    for (may_update, updates, ticket, trials) in [(true, 0, "A", 0), (false, 0, "W", 1), (true, 1, "W", 1)] {
        let driver = TestDriver::train([Rider { may_update, updates, ..rider(1) }]);
        assert_eq!((driver.tickets().as_str(), driver.said("Testing")), (ticket, trials));
    }
}

#[test]
fn of_a_red_round_the_longest_green_prefix_lands_and_the_next_rider_goes_alone() {
    let ci = |size| if size < 3 { TrialVerdict::Green } else { TrialVerdict::Red };
    let mut driver = TestDriver::train((1..=5).map(rider));
    (0..2).for_each(|_| driver.base_is(0, ci));
    assert_eq!(driver.tickets(), "CCWWW");
    driver.all_confirm();
    (0..=2).for_each(|landed| driver.base_is(landed, ci));
    assert_eq!((driver.tickets().as_str(), driver.said("Testing #104, #105")), ("ACC", 1));
}

#[test]
fn after_two_rounds_that_land_nothing_all_go_one_at_a_time() {
    let mut driver = TestDriver::train((1..=5).map(rider));
    (0..4).for_each(|_| driver.base_is(0, |_| TrialVerdict::Red));
    assert_eq!((driver.tickets().as_str(), driver.said("Testing")), ("AAAAA", 2));
}

#[test]
fn where_ci_does_not_run_on_a_trial_none_is_tried_again_that_day() {
    for verdict in [TrialVerdict::Skipped, TrialVerdict::Incomplete] {
        let mut driver = TestDriver::train([rider(1), rider(2)]);
        driver.base_is(0, |_| verdict);
        driver.pass(driver.settings.deadlines.checks_appear);
        [3, 4].into_iter().for_each(|n| driver.ride(Ride::Board(rider(n))));
        driver.base_is(0, |_| verdict);
        assert_eq!(
            (driver.tickets().as_str(), driver.said("Testing"), driver.said("one at a time")),
            ("AAAA", 1, 1)
        );
    }
}

#[test]
fn a_rider_that_leaves_is_not_landed_with_and_a_round_that_has_begun_to_land_says_so() {
    for (landed, stops) in [(0, 0), (1, 1)] {
        let mut driver = TestDriver::train((1..=4).map(rider));
        driver.base_is(0, green);
        driver.all_confirm();
        driver.base_is(landed, green);
        driver.ride(Ride::Leave { issue: 4, was_merged: false });
        driver.pass(SignedDuration::from_secs(5));
        driver.base_is(landed, |_| TrialVerdict::Running);
        assert_eq!(
            (driver.tickets(), driver.said("Testing"), driver.said("The train stopped")),
            ("W".repeat(3 - landed), 2, stops)
        );
    }
}

#[test]
fn a_base_that_others_keep_moving_restarts_the_round_twice_and_no_more() {
    let mut driver = TestDriver::train([rider(1), rider(2)]);
    (5..8).for_each(|tip| driver.base_is(tip, |_| TrialVerdict::Running));
    driver.base_is(7, green);
    driver.all_confirm();
    assert_eq!(
        (driver.said("Testing"), &driver.seats()[0].ticket),
        (3, &Ticket::Merge { onto: with(7), is_untested: true })
    );
}

#[test]
fn a_rider_that_never_answers_loses_its_seat() {
    let mut driver = TestDriver::train([rider(1), rider(2)]);
    driver.base_is(0, green);
    driver.pass(SignedDuration::from_mins(3));
    assert_eq!(driver.tickets(), "");
}

#[test]
fn a_round_is_not_held_up_by_a_member_that_someone_else_merged() {
    let mut driver = TestDriver::train((1..=3).map(rider));
    driver.ride(Ride::Leave { issue: 1, was_merged: true });
    (0..2).for_each(|_| driver.base_is(0, green));
    driver.all_confirm();
    assert_eq!(driver.tickets(), "MC");
}

#[test]
fn a_round_that_was_outrun_goes_on_if_the_base_shows_a_merge_before_its_rider_tells() {
    let mut driver = TestDriver::train([rider(1), rider(2)]);
    (5..8).for_each(|tip| driver.base_is(tip, |_| TrialVerdict::Running));
    driver.base_is(7, green);
    driver.all_confirm();
    driver.base_is(12, green);
    driver.ride(Ride::Leave { issue: 1, was_merged: true });
    driver.base_is(12, green);
    assert_eq!(driver.seats()[0].ticket, Ticket::Merge { onto: with(12), is_untested: true });
}

#[test]
fn without_trials_a_rider_that_keeps_falling_behind_lands_after_its_third_update() {
    for (updates, expected) in [(2, Ticket::Alone), (3, Ticket::Merge { onto: with(0), is_untested: true })] {
        let mut driver = TestDriver::train([rider(1), rider(2)]);
        driver.base_is(0, |_| TrialVerdict::Skipped);
        driver.ride(Ride::Board(Rider { updates, ..rider(3) }));
        driver.base_is(0, green);
        assert_eq!(driver.seats()[2].ticket, expected);
    }
}

#[test]
fn a_round_outlasts_a_short_outage_but_not_a_long_one() {
    let mut driver = TestDriver::train([rider(1), rider(2)]);
    for failures in 1..=10 {
        driver.pass(SignedDuration::from_mins(5));
        driver.signal(Signal::Refresh, json(&()));
        driver.fail::<ObserveTrain>(crate::contract::Failure::Error("GitHub is down".into()));
        assert_eq!(driver.tickets(), if failures < 10 { "WW" } else { "AA" });
    }
}
