//! The order of landing, and the verdict on a trial.

use super::*;
use crate::{
    calls::{Priority, Rider, Seat, Ticket, TipClaim, TrainStatus, TrialVerdict},
    gate::{Defect, GateWait, Refusal},
    rules::train,
    settings::policy::{Ci, LandingMode},
};

fn seat(pr: u64, ticket: Ticket) -> Seat {
    let rider = Rider {
        issue: pr,
        pr,
        head: sha('b'),
        priority: Priority::Normal,
        may_update: true,
        updates: 0,
        confirms: None,
    };
    Seat { rider, ticket, since: at(0) }
}

fn approved(is_behind: bool, seats: Vec<Seat>) -> Look {
    let mut look = Look::at_a_pr();
    look.facts.conversation.reviews.push(review(200, "writer", "APPROVED", 'b', ""));
    look.facts.details.against_base.as_mut().unwrap().is_behind = is_behind;
    look.facts.details.train = Some(TrainStatus { seats });
    look
}

#[test]
fn a_cleared_head_merges_only_onto_a_tip_that_ci_has_passed_it_with() {
    let onto = |tip| Ticket::Merge { onto: sha(tip), is_untested: false };
    let (waits, is_updated) = (Some(Refusal::Wait(GateWait::Train)), Some(Refusal::Repair(Defect::Behind)));
    for (row, (is_behind, seats, expected)) in [
        (false, vec![], &None),
        (true, vec![], &waits),
        (false, vec![seat(1, Ticket::Wait)], &waits),
        (false, vec![seat(1, Ticket::Alone)], &None),
        (true, vec![seat(57, Ticket::Confirm(1))], &waits),
        (true, vec![seat(57, onto('0'))], &None),
        (true, vec![seat(57, onto('1'))], &waits),
        (true, vec![seat(1, onto('0'))], &waits),
        (true, vec![seat(57, Ticket::Alone)], &is_updated),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(approved(is_behind, seats).observation().pr.unwrap().refusal, *expected, "row {row}");
    }
}

#[test]
fn a_head_that_github_blocks_though_its_gate_is_green_does_not_ride_again() {
    for (gate, expected) in
        [(CheckState::Running, GateWait::Train), (CheckState::Succeeded, GateWait::GitHubsConsent)]
    {
        let mut look = approved(true, Vec::new());
        let facts = look.facts.pull.as_mut().unwrap();
        facts.pull.mergeable_state = Some("blocked".into());
        facts.checks.push(Check {
            reporter: crate::gate::STATUS_REPORTER.into(),
            ..check(crate::names::GATE_STATUS, gate)
        });
        assert_eq!(look.observation().pr.unwrap().refusal, Some(Refusal::Wait(expected)));
    }
}

#[test]
fn there_is_no_train_without_ci_with_a_merge_queue_or_if_the_policy_says_direct() {
    let changes: [fn(&mut Policy, &mut Rules); 3] = [
        |policy, _| policy.landing = LandingMode::Direct,
        |policy, _| policy.ci = Ci::None,
        |_, rules| rules.merge_queue = true,
    ];
    for change in changes {
        let mut look = approved(true, Vec::new());
        change(
            look.facts.repo.policy.as_mut().unwrap(),
            &mut look.facts.details.review_rules.as_mut().unwrap().rules,
        );
        assert_eq!(look.observation().pr.unwrap().refusal, None);
    }
}

#[test]
fn a_trial_is_green_only_if_every_check_of_its_riders_passed_there() {
    use CheckState::*;
    let on_riders = [check("tests", Succeeded), check("lint", Succeeded)];
    for (on_trial, expected) in [
        (vec![("tests", Succeeded), ("lint", Succeeded), ("docs", Skipped)], TrialVerdict::Green),
        (vec![("tests", Succeeded), ("lint", Succeeded), ("docs", Running)], TrialVerdict::Running),
        (vec![("tests", Running), ("docs", Failed)], TrialVerdict::Red),
        (vec![("tests", Succeeded), ("lint", Abandoned)], TrialVerdict::Red),
        (vec![("tests", Succeeded), ("lint", Skipped)], TrialVerdict::Skipped),
        (vec![("tests", Succeeded)], TrialVerdict::Incomplete),
        (vec![], TrialVerdict::Incomplete),
    ] {
        let checks: Vec<_> = on_trial.iter().map(|(name, state)| check(name, state.clone())).collect();
        assert_eq!(
            train::verdict(&checks, &on_riders, &Policy::default(), &Rules::default()),
            expected,
            "{on_trial:?}"
        );
    }
}

#[test]
fn one_pr_at_a_time_may_merge_onto_a_tip() {
    let held = TipClaim { pr: 1, at: at(1000) };
    assert_eq!(
        [(1, 1001), (2, 1001), (2, 1121)].map(|(pr, now)| train::may_claim(Some(&held), pr, at(now))),
        [true, false, true]
    );
}

#[test]
fn a_request_for_approval_knows_of_a_red_base_but_not_of_a_failed_nightly_run() {
    let mut look = Look::at_a_pr();
    let nightly = Check { event: Some("schedule".into()), ..check("nightly", CheckState::Failed) };
    look.facts.details.checks.insert(sha('0'), vec![check("tests", CheckState::Failed), nightly]);
    assert_eq!(look.observation().pr.unwrap().red_base.first, ["tests"]);
}
