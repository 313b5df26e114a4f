use jiff::SignedDuration;
use rig_proto::Signal;

use crate::{
    calls::*,
    contract::{Input, json},
    machine::test_driver::{TestDriver, item},
    names::Key,
    settings::policy::Incidents,
};

fn firing() -> serde_json::Value {
    json(&Alert::Firing(Key("incidents/1/a/b".into())))
}

impl TestDriver {
    fn triaged(incidents: Incidents) -> Self {
        let mut launch = super::launch(&item(1).repo, "a");
        launch.start.inputs.push(Input::Signal { name: Signal::Refresh, payload: Ok(firing()) });
        let mut driver = TestDriver::start(launch);
        driver.reads(true, incidents);
        driver.signal(Signal::Refresh, firing());
        driver.answer::<FileIssue>(Ok(Filed { number: 7, is_a_sub_issue: false }));
        driver.triage(incidents);
        driver
    }

    fn reads(&mut self, issue_is_open: bool, incidents: Incidents) {
        let (url, base) = (String::new(), "main".into());
        self.answer::<ObserveIncident>(IncidentSeen {
            issue_is_open,
            is_dismissed: !issue_is_open && incidents == Incidents::Report,
            url,
            is_private: true,
            incidents,
            base,
            budget_usd: 20.0,
            max_turn_minutes: 60,
        });
    }

    fn triage(&mut self, incidents: Incidents) {
        self.reads(true, incidents);
        let (worker, end) = ("review".into(), TurnEnd::Finished(Key("finding".into())));
        let warnings = Vec::new();
        self.answer::<TriageTurn>(TurnReport {
            worker,
            checkpoint: Some(1),
            session_cost_usd: 0.5,
            cost_is_estimate: false,
            end,
            warnings,
        });
        self.answer::<PostComment>(String::new());
        self.answer::<PostFleetNews>(Vec::new());
        self.answer::<RecordEnding>(());
        self.answer::<ClearSession>(());
    }

    fn calls_but_looks(&self) -> Vec<&str> {
        self.in_flight
            .iter()
            .map(|run| run.name.as_str())
            .filter(|name| *name != ObserveIncident::NAME)
            .collect()
    }
}

#[test]
fn only_the_policy_starts_a_fix() {
    assert_eq!(TestDriver::triaged(Incidents::Report).calls_but_looks(), [""; 0]);
    assert_eq!(TestDriver::triaged(Incidents::Fix).call::<StartIssues>().unwrap().numbers, [7]);
}

#[test]
fn flapping_is_no_news_and_a_firing_after_a_quiet_spell_is_triaged_on_the_same_issue() {
    let mut driver = TestDriver::triaged(Incidents::Report);
    for _ in 0..50 {
        driver.signal(Signal::Refresh, json(&Alert::Resolved));
        driver.pass(SignedDuration::from_mins(59));
        driver.signal(Signal::Refresh, firing());
        assert_eq!(driver.calls_but_looks(), [""; 0]);
    }
    driver.reads(true, Incidents::Report);
    driver.signal(Signal::Refresh, json(&Alert::Resolved));
    driver.pass(SignedDuration::from_hours(1));
    assert_eq!(driver.call::<PostComment>().unwrap().post.text, crate::messages::RECOVERED);
    driver.answer::<PostComment>(String::new());

    driver.signal(Signal::Refresh, firing());
    driver.triage(Incidents::Report);
    assert_eq!((driver.calls_but_looks().len(), driver.status().cost_usd), (0, 1.0));
}

#[test]
fn a_firing_after_its_fix_reopens_the_issue_and_leaves_a_second_fix_to_a_person() {
    let mut driver = TestDriver::triaged(Incidents::Fix);
    driver.answer::<StartIssues>(());
    driver.signal(Signal::Refresh, serde_json::Value::Null);
    driver.reads(false, Incidents::Fix);
    driver.signal(Signal::Refresh, firing());
    assert_eq!(driver.calls_but_looks(), [""; 0], "the fix may not be deployed yet");

    driver.signal(Signal::Refresh, json(&Alert::Resolved));
    driver.signal(Signal::Refresh, firing());
    driver.reads(false, Incidents::Fix);
    driver.answer::<ReopenIssue>(());
    driver.triage(Incidents::Fix);
    assert_eq!(driver.calls_but_looks(), [""; 0]);
}

#[test]
fn an_incident_whose_issue_is_dismissed_lasts_as_long_as_it_keeps_firing() {
    let mut driver = TestDriver::triaged(Incidents::Report);
    for _ in 0..3 {
        driver.pass(SignedDuration::from_hours(12));
        driver.signal(Signal::Refresh, firing());
        driver.reads(false, Incidents::Report);
        assert!(driver.last.finish.is_none() && driver.in_flight.is_empty());
    }
    driver.pass(SignedDuration::from_hours(24));
    driver.reads(false, Incidents::Report);
    assert!(driver.last.finish.is_some());
}

#[test]
fn an_incident_whose_issue_can_never_be_filed_ends() {
    let mut launch = super::launch(&item(1).repo, "a");
    launch.start.inputs.push(Input::Signal { name: Signal::Refresh, payload: Ok(firing()) });
    let (mut driver, mut tries) = (TestDriver::start(launch), 0);
    for _ in 0..100 {
        if driver.run::<ObserveIncident>().is_some() {
            driver.reads(true, Incidents::Report);
        }
        if driver.run::<FileIssue>().is_some() {
            driver.fail::<FileIssue>(crate::contract::Failure::Error("GitHub refused".into()));
            tries += 1;
        }
        driver.pass(SignedDuration::from_mins(5));
    }
    assert_eq!((tries, driver.last.finish.is_some()), (30, true));
}
