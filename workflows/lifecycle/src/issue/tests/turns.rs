//! The agent's turns, and their failures.

use super::*;

#[test]
fn a_spent_budget_starts_no_turn() {
    let mut driver = TestDriver::checking();
    driver.sees('a', red());
    assert_eq!(driver.call::<DevTurn>().unwrap().turn.max_usd, 19.0);
    driver.end_turn(DevStatus::Ready, Some('b'), 19.5);
    driver.answer::<Push>(Pushed::Done);
    driver.sees('b', red());
    assert_eq!(driver.status().waiting_for, "a person: the budget of $20.00 is spent");

    driver.signal(Signal::Resume, Value::Null);
    assert!(driver.run::<DevTurn>().is_none(), "the policy may have changed meanwhile");
    driver.sees('b', red());
    assert_eq!(driver.call::<DevTurn>().unwrap().turn.max_usd, 20.0);
}

#[test]
fn a_repair_begins_on_the_look_that_found_the_defect() {
    let mut driver = TestDriver::checking();
    driver.answer::<Observe>(observation(seen('a', red())));
    assert!(driver.run::<DevTurn>().is_some() && driver.run::<Observe>().is_some());
}

#[test]
fn ready_without_a_commit_is_nudged_once_and_opens_no_pr() {
    let mut driver = TestDriver::working();
    driver.end_turn(DevStatus::Ready, None, 1.0);
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::NothingCommitted]);
    driver.end_turn(DevStatus::Ready, None, 1.0);
    assert_eq!(driver.status().phase, "blocked");
    assert!(driver.run::<DevTurn>().is_none() && driver.run::<Propose>().is_none());
}

#[test]
fn a_turn_goes_to_the_sessions_worker_until_that_is_gone() {
    let mut driver = TestDriver::working();
    let queue = |driver: &TestDriver| driver.run::<DevTurn>().unwrap().route.queue.clone();
    assert_eq!((queue(&driver).as_str(), driver.status().phase.as_str()), ("rig-dev-linux", "queued"));
    driver.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": "session/1" }));
    assert_eq!(driver.status().phase, "working");

    driver.fail::<DevTurn>(Failure::TimedOut);
    assert_eq!(queue(&driver), "rig-worker-dev-1");
    driver.fail::<DevTurn>(Failure::Restarted);
    assert_eq!(queue(&driver), "rig-worker-dev-1");
    driver.fail::<DevTurn>(Failure::Unclaimed);
    assert_eq!(queue(&driver), "rig-dev-linux");
    assert_eq!(driver.run::<DevTurn>().unwrap().route.priority, Some(1), "resumed work goes first");
    let call = driver.call::<DevTurn>().unwrap();
    assert_eq!((call.turn.number, call.turn.epoch, call.notes.len()), (1, 4, 1));
}

#[test]
fn a_turn_that_keeps_failing_tells_a_person_and_is_tried_on_only_while_that_is_free() {
    for (usd_a_try, expected_tries) in [(0.0, 30), (0.1, 3)] {
        let (mut driver, mut tries) = (TestDriver::working(), 0);
        while driver.run::<DevTurn>().is_some() {
            tries += 1;
            let (session_cost_usd, end) = (usd_a_try * f64::from(tries), TurnEnd::Failed("no answer".into()));
            let worker = "dev-1".into();
            driver.answer::<DevTurn>(TurnReport {
                worker,
                checkpoint: None,
                session_cost_usd,
                cost_is_estimate: false,
                warnings: Vec::new(),
                end,
            });
            assert_eq!(driver.status().phase == "blocked", tries >= 3);
            driver.pass(SignedDuration::from_mins(5));
        }
        assert_eq!(
            (tries, driver.told("Blocked: the agent's turn keeps failing: `no answer`")),
            (expected_tries, 1)
        );
    }
}

#[test]
fn a_full_history_interrupts_the_turn_and_it_goes_on() {
    let mut driver = TestDriver::working();
    driver.step(vec![Input::HistoryFull]);
    assert_eq!(driver.cancelled, ["DevTurn"]);
    driver.answer::<DevTurn>(TurnReport {
        worker: "dev-1".into(),
        checkpoint: Some(1),
        session_cost_usd: 0.5,
        cost_is_estimate: false,
        warnings: Vec::new(),
        end: TurnEnd::Interrupted,
    });
    assert_eq!(driver.call::<DevTurn>().unwrap().turn.checkpoint, Some(1));
}

#[test]
fn a_laptops_sleep_spends_no_retry_and_a_crash_does() {
    for (same_process, phase) in [(true, "working"), (false, "blocked")] {
        let mut driver = TestDriver::working();
        for epoch in 1..=20 {
            if driver.run::<DevTurn>().is_some() {
                let id = format!("{}/{epoch}", if same_process { 0 } else { epoch });
                driver.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": id }));
                driver.fail::<DevTurn>(Failure::TimedOut);
            }
        }
        assert_eq!(driver.status().phase, phase);
    }
}

/// The agent that is asked has been out for so many minutes, and is worth another try in ten.
fn be_out(driver: &mut TestDriver, minutes: i64) {
    let (since, until) =
        (Some(driver.now - SignedDuration::from_mins(minutes)), driver.now + SignedDuration::from_mins(10));
    let end = TurnEnd::Deferred(Deferral { shortage: Shortage::NoCredit, until, since, tell: false });
    let (worker, warnings) = ("dev-1".into(), Vec::new());
    driver.answer::<DevTurn>(TurnReport {
        worker,
        checkpoint: None,
        session_cost_usd: 0.0,
        cost_is_estimate: false,
        warnings,
        end,
    });
}

#[test]
fn the_fallback_takes_over_after_an_hour_and_gives_way_if_it_is_out_too_or_has_no_worker() {
    let mut driver = TestDriver::working();
    driver.settings.fallback_agent = "codex".parse().ok();
    let agent = |driver: &TestDriver| driver.call::<DevTurn>().unwrap().turn.agent().to_string();
    // For how long the agent has been out, how long then passes, and who has the next try.
    for (out, passes, next) in
        [(59, 10, "claude"), (61, 0, "codex"), (5, 10, "codex"), (61, 0, "claude"), (61, 0, "codex")]
    {
        be_out(&mut driver, out);
        driver.pass(SignedDuration::from_mins(passes));
        assert_eq!(agent(&driver), next, "{out}");
    }
    assert_eq!(driver.status().waiting_for, "a worker that has Codex, on `rig-dev-linux-codex`");
    driver.pass(SignedDuration::from_mins(10));
    driver.fail::<DevTurn>(Failure::Cancelled);
    assert_eq!(agent(&driver), "claude");
}

#[test]
fn a_usage_limit_spends_no_retry_and_ends_at_its_reset() {
    let mut driver = TestDriver::working();
    let until = driver.now + SignedDuration::from_secs(3601);
    while driver.now < until {
        let deferral = Deferral {
            shortage: Shortage::UsageLimit { resets: Some(until) },
            until,
            since: None,
            tell: true,
        };
        let (worker, end) = ("dev-1".into(), TurnEnd::Deferred(deferral));
        driver.answer::<DevTurn>(TurnReport {
            worker,
            checkpoint: None,
            session_cost_usd: 0.0,
            cost_is_estimate: true,
            warnings: Vec::new(),
            end,
        });
        while driver.run::<DevTurn>().is_none() {
            assert_eq!(driver.status().phase, "queued");
            driver.pass(SignedDuration::from_secs(1));
        }
    }
    assert_eq!((driver.now, driver.told("usage limit")), (until, 1));
}

#[test]
fn a_turn_that_begins_again_on_its_worker_is_not_announced_again() {
    let mut driver = TestDriver::working();
    for try_id in ["first/1", "second/2"] {
        driver.signal(Signal::WorkStarted, json!({ "source": "worker", "actor": "dev-1", "id": try_id }));
        driver.fail::<DevTurn>(Failure::Restarted);
    }
    assert_eq!(driver.told("at work on `dev-1`"), 1);
}

#[test]
fn bursts_of_overload_block_no_turn_that_gets_on_between_them() {
    let mut driver = TestDriver::working();
    for _ in 0..10 {
        driver.end_try(TurnEnd::ModelUnavailable("overloaded".into()), 0.5);
        driver.pass(SignedDuration::from_mins(5));
        assert_ne!(driver.status().phase, "blocked");
    }
}

#[test]
fn a_session_that_the_model_rejects_is_replaced_unless_its_replacement_is_rejected_too() {
    let mut driver = TestDriver::working();
    driver.end_try(TurnEnd::Interrupted, 0.5);
    let replaces = [0.5, 0.0, 0.0].map(|cost_usd| {
        driver.end_try(TurnEnd::Rejected("a tool_use has no tool_result".into()), cost_usd);
        driver.pass(SignedDuration::from_mins(5));
        driver.call::<DevTurn>().is_some_and(|call| call.turn.replaces_session)
    });
    assert_eq!(replaces, [false, true, false]);
}

#[test]
fn files_that_the_agent_leaves_are_asked_for_once_and_then_named_on_the_pr() {
    let mut driver = TestDriver::working();
    driver.end_turn_leaving(&["new.rs", "notes.txt"], DevStatus::Ready, Some('a'), 1.0);
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::Uncommitted]);

    driver.end_turn_leaving(&["notes.txt"], DevStatus::Ready, Some('a'), 1.0);
    driver.pushes_and_opens_its_pr();
    assert_eq!(driver.told("The agent changed `notes.txt` and did not commit that"), 1);
}

#[test]
fn a_rewrite_goes_back_to_the_agent_only_if_a_new_commit_could_do_the_same() {
    for (changes_files, phase) in [(true, "working"), (false, "blocked")] {
        let mut driver = TestDriver::checking();
        driver.sees('a', red());
        driver.end_turn(DevStatus::Ready, Some('b'), 1.0);
        driver.answer::<Push>(Pushed::Rewritten { changes_files });
        driver.sees('a', red());
        let notes = driver.call::<DevTurn>().map(|call| call.notes);
        assert_eq!(
            (driver.status().phase.as_str(), notes),
            (phase, changes_files.then(|| vec![AgentInput::RewroteHistory]))
        );
    }
}

#[test]
fn a_commit_that_fails_verify_is_never_pushed_and_counts_as_a_repair() {
    let mut driver = TestDriver::working();
    let ends = |driver: &mut TestDriver, status, proposal, failed_verify| {
        let outcome = DevOutcome { proposal, failed_verify, ..driver.outcome(status, Some('a')) };
        driver.end_try(TurnEnd::Finished(outcome), 1.0);
    };
    for round in 0..4 {
        ends(&mut driver, DevStatus::Ready, (round == 0).then(|| key("proposal")), Some(key("verify")));
        assert!(driver.run::<Push>().is_none());
    }
    assert_eq!(driver.status().waiting_for, "a person: the agent has had its 3 rounds");

    driver.signal(Signal::Resume, Value::Null);
    driver.looks_before_its_turn();
    ends(&mut driver, DevStatus::NoChange, None, None);
    assert!(driver.run::<Push>().is_none(), "standing by the commit does not get it pushed");
    assert_eq!(driver.call::<DevTurn>().unwrap().notes, [AgentInput::Unpushed]);
    ends(&mut driver, DevStatus::Ready, None, None);
    driver.answer::<Push>(Pushed::Done);
    assert_eq!(driver.call::<Propose>().unwrap().proposal, Some(key("proposal")));
}

#[test]
fn the_old_head_does_not_go_on_without_a_commit_that_verify_held_back() {
    for status in [DevStatus::NoChange, DevStatus::Rerun] {
        let mut driver = TestDriver::checking();
        driver.sees('a', red());
        let outcome =
            DevOutcome { failed_verify: Some(key("verify")), ..driver.outcome(DevStatus::Ready, Some('b')) };
        driver.end_try(TurnEnd::Finished(outcome), 1.0);
        driver.end_turn(status, Some('b'), 1.0);
        driver.end_turn(status, Some('b'), 1.0);
        assert_eq!(driver.status().phase, "blocked");
    }
}

#[test]
fn a_worker_that_ignores_verify_gets_nothing_pushed() {
    let (mut driver, mut seen) = (TestDriver::claimed(), observation(None));
    seen.policy.as_mut().unwrap().verify = Some("make".into());
    driver.answer::<Observe>(seen);
    driver.answer::<AskForPermits>(vec![Permit::OpenPr]);
    let outcome = DevOutcome { has_evidence: false, ..driver.outcome(DevStatus::Ready, Some('a')) };
    driver.end_try(TurnEnd::Finished(outcome), 1.0);
    assert!(driver.run::<Push>().is_none() && driver.status().waiting_for.contains("upgrade it"));
}
