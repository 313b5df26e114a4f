use jiff::SignedDuration;
use rig_proto::Signal;

use crate::{
    calls::*,
    contract::json,
    machine::test_driver::{TestDriver, item},
};

impl TestDriver {
    fn report(&mut self, report: Report) {
        self.signal(Signal::Refresh, json(&report));
    }

    fn wants(&mut self, number: u64, permits: &[Permit]) {
        self.report(Report::Wants {
            receipt: format!("{number:012}"),
            item: item(number),
            permits: permits.to_vec(),
        });
    }

    fn spends(&mut self, key: &str, usd: f64, is_estimate: bool) {
        self.report(Report::Spent { key: key.into(), at: self.now, usd, is_estimate });
    }

    fn fleet(&self) -> FleetStatus {
        serde_json::from_value(self.last.view.status.clone()).unwrap()
    }

    fn surveyed(&mut self, gone: &[u64], waiting: impl Iterator<Item = u64>) {
        let SurveyQueue { repo, permit, .. } = self.call().unwrap();
        let (gone, waiting) = (
            gone.iter().map(|n| item(*n).to_string()).collect(),
            Some(waiting.map(|n| item(n).to_string()).collect()),
        );
        self.answer::<SurveyQueue>(Survey { repo, permit, gone, waiting });
    }

    fn holders(&self) -> Vec<u64> {
        (1..=99).filter(|number| !self.fleet().permits_of(&item(*number)).is_empty()).collect()
    }
}

#[test]
fn thirty_items_at_once_get_ten_permits_and_the_oldest_waiter_gets_the_next() {
    let mut driver = TestDriver::start(super::launch());
    (1..=30).for_each(|number| driver.wants(number, &[Permit::OpenPr]));
    driver.surveyed(&[], 11..=30);
    assert_eq!(driver.holders(), Vec::from_iter(1..=10));

    driver.wants(1, &[]);
    driver.wants(31, &[Permit::OpenPr]);
    driver.surveyed(&[2], 11..=31);
    assert_eq!(driver.holders(), Vec::from_iter(3..=12), "the terminated holder's permit is free too");
    assert_eq!(driver.in_flight.iter().filter(|run| run.name == "Wake").count(), 2);
}

#[test]
fn a_cost_counts_once_and_the_cap_lifts_at_midnight() {
    let mut driver = TestDriver::start(super::launch());
    let left = |driver: &TestDriver, is_subscription| {
        driver.fleet().admit("key", is_subscription, "item", driver.now).map_err(|it| it.shortage)
    };
    for key in ["a", "a", "b"] {
        driver.spends(key, 40.0, false);
    }
    (0..500).for_each(|n| driver.spends(&n.to_string(), 1.0, true));
    assert_eq!((left(&driver, false), left(&driver, true)), (Ok(20.0), Ok(f64::INFINITY)));
    driver.spends("c", 20.0, false);
    assert_eq!(left(&driver, false), Err(Shortage::DailyCap { usd: 100.0 }));

    driver.settings.caps.daily_usd = Some(601.0);
    driver.pass(SignedDuration::from_hours(23));
    assert_eq!(left(&driver, true), Ok(1.0));
    driver.now += SignedDuration::from_hours(1);
    assert_eq!(left(&driver, false), Ok(601.0), "even if the fleet has taken no step since");
}

#[test]
fn an_outage_holds_its_own_credential_and_has_one_herald() {
    let mut driver = TestDriver::start(super::launch());
    let until = driver.now + SignedDuration::from_mins(5);
    for reporter in ["first", "second"] {
        driver.report(Report::Refused {
            credential: "key".into(),
            outage: Outage {
                shortage: Shortage::SignInFailed,
                until,
                since: None,
                reporter: reporter.into(),
            },
        });
    }
    let tells = |credential, workflow, now| {
        driver.fleet().admit(credential, false, workflow, now).err().map(|it| it.tell)
    };
    assert_eq!(
        [tells("key", "first", driver.now), tells("key", "second", driver.now)],
        [Some(true), Some(false)]
    );
    assert_eq!([tells("other", "first", driver.now), tells("key", "first", until)], [None, None]);
    assert_eq!(driver.news.len(), 1);
}

#[test]
fn a_waiter_that_the_index_did_not_show_yet_is_found_in_a_later_round() {
    let mut driver = TestDriver::start(super::launch());
    (1..=11).for_each(|number| driver.wants(number, &[Permit::OpenPr]));
    driver.wants(1, &[]);
    while driver.run::<SurveyQueue>().is_some() {
        driver.surveyed(&[], std::iter::empty());
    }
    driver.pass(super::SURVEY_PAUSE);
    driver.surveyed(&[], 11..=11);
    assert_eq!(driver.holders(), Vec::from_iter(2..=11));
}
