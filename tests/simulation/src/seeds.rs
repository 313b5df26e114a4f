//! The tests: many seeds keep every promise, and a broken gate does not.

use std::{cell::RefCell, collections::BTreeMap, env, num::NonZeroUsize, panic, thread};

use proptest::{
    prelude::any,
    test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner},
};
use rig_lifecycle::{
    calls::TrialVerdict,
    facts::Review,
    gate::{CheckState, ReviewVerdict},
    marker::{Kind, Marker},
};

use crate::{
    facts::writing,
    forge::RIG,
    world::{Tamper, World},
};

const SEEDS: u64 = 2_000;
/// Each batch draws its seeds from its number, so that they are the same on any number of cores.
const BATCH: u64 = 100;
const HONEST: Tamper = |_| {};

/// The least share of runs, in percent, in which each thing must happen.
const FAIR_SHARES: [(&str, u64); 32] = [
    ("plan filed", 1),
    ("stack", 5),
    ("stack left", 3),
    ("lower PR followed", 1),
    ("trial of several", 2),
    ("landing by train", 2),
    ("lasting failure", 6),
    ("cause told", 3),
    ("adoption", 8),
    ("incident", 3),
    ("priority", 1),
    ("gate opened", 20),
    ("blocker", 5),
    ("convoy", 3),
    ("prerequisite", 3),
    ("park", 8),
    ("smoke failure", 3),
    ("smoke fix", 2),
    ("held merge", 1),
    ("done", 60),
    ("merge by rig", 35),
    ("merge queue", 6),
    ("external merge", 8),
    ("repair", 25),
    ("re-run", 5),
    ("branch update", 3),
    ("queue", 10),
    ("shortage", 5),
    ("block", 20),
    ("cancel", 15),
    ("stale read", 30),
    ("lost reply", 40),
];

type Tally = BTreeMap<&'static str, u64>;

/// Answers with what the runs reached, or with the first seed that breaks a promise, and how.
fn run_batch(batch: u64, tamper: Tamper) -> Result<Tally, (u64, String)> {
    let config =
        Config { cases: BATCH as u32, max_shrink_iters: 0, failure_persistence: None, ..Config::default() };
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &batch.to_le_bytes().repeat(4));
    let tally = RefCell::new(Tally::new());
    let outcome = TestRunner::new_with_rng(config, rng).run(&any::<u64>(), |seed| {
        let mut world = World::new(seed, tamper);
        world.run();
        world.reached.iter().for_each(|what| *tally.borrow_mut().entry(what).or_default() += 1);
        world.broken_promise.map_or(Ok(()), |complaint| Err(TestCaseError::fail(complaint)))
    });
    match outcome {
        Ok(()) => Ok(tally.into_inner()),
        Err(TestError::Fail(complaint, seed)) => Err((seed, complaint.to_string())),
        Err(TestError::Abort(why)) => panic!("proptest gave up: {why}"),
    }
}

/// Runs a seed again, this time keeping a trace.
fn replay(seed: u64) -> (String, Option<String>) {
    let mut world = World::new(seed, HONEST);
    world.trace = Some(vec![world.scenario.describe()]);
    let panicked = panic::catch_unwind(panic::AssertUnwindSafe(|| world.run())).err();
    let complaint = world.broken_promise.or(panicked.map(|_| "the run panicked".into()));
    (world.trace.unwrap_or_default().join("\n"), complaint)
}

fn number_in(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

#[test]
fn every_seed_keeps_the_promises() {
    if let Some(seed) = number_in("SIMULATION_SEED") {
        let (trace, complaint) = replay(seed);
        println!("{trace}");
        return assert_eq!(complaint, None);
    }
    let batches = number_in("SIMULATION_SEEDS").unwrap_or(SEEDS).div_ceil(BATCH);
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let outcomes: Vec<_> = thread::scope(|scope| {
        let share =
            |core| (core as u64..batches).step_by(cores).map(|it| run_batch(it, HONEST)).collect::<Vec<_>>();
        let threads: Vec<_> = (0..cores).map(|core| scope.spawn(move || share(core))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    if let Some((seed, _)) = failures.first() {
        let list = failures.iter().map(|(seed, complaint)| format!("SIMULATION_SEED={seed}: {complaint}\n"));
        panic!("{}\n\nThe trace is of the first of these:\n{}", replay(*seed).0, list.collect::<String>());
    }
    let shares = FAIR_SHARES.map(|(what, least)| {
        let runs: u64 = outcomes.iter().flatten().filter_map(|tally| tally.get(what)).sum();
        (what, 100 * runs / (batches * BATCH), least)
    });
    println!("what happened, in what percent of the runs, and the least allowed: {shares:?}");
    assert!(shares.iter().all(|(_, share, least)| share >= least), "the runs have become too tame");
}

/// Seeds of a long run, each of which showed a fault too rare for the usual number.
#[test]
fn rare_seeds_keep_the_promises() {
    for (seed, what) in [
        (2649768345016189811, "the look that finds the merge is the first to read the policy"),
        (78882376795887929, "a merged PR cannot be made a draft"),
        (4301720779115821455, "nor can that of an item that ends"),
        (13191362353057982382, "a closed PR is a draft"),
        (176642428895879832, "the comment that fails is about another call"),
        (2237856981466785168, "the blocker lands with another PR than the one that is stacked on"),
    ] {
        assert_eq!(replay(seed).1, None, "{what}: SIMULATION_SEED={seed}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(replay(7), replay(7));
}

fn assert_caught(tamper: Tamper, flaw: &str) {
    let caught = (0..SEEDS / BATCH).find_map(|batch| run_batch(batch, tamper).err());
    let (seed, complaint) = caught.expect("no seed noticed the broken gate");
    assert!(complaint.ends_with(flaw), "seed {seed} broke another promise: {complaint}");
}

#[test]
fn a_gate_that_ignores_a_failed_check_is_caught() {
    let overlook: Tamper = |facts| {
        let failed = facts
            .pull
            .iter_mut()
            .flat_map(|it| &mut it.checks)
            .filter(|check| check.state == CheckState::Failed);
        failed.for_each(|check| check.state = CheckState::Succeeded);
    };
    assert_caught(overlook, "CI is not green");
}

#[test]
fn a_gate_that_accepts_an_approval_of_an_older_head_is_caught() {
    assert_caught(
        |facts| {
            facts.details.same_change =
                Some(facts.conversation.reviews.iter().filter_map(|it| it.commit_id.clone()).collect())
        },
        "its head is not approved",
    );
}

#[test]
fn a_train_that_lands_a_red_trial_is_caught() {
    let complaint = |seed| {
        let mut world = World::new(seed, HONEST);
        world.tamper_with_trials =
            |seen| seen.verdicts.iter_mut().for_each(|(_, verdict)| *verdict = TrialVerdict::Green);
        world.run();
        world.broken_promise
    };
    let complaint = (0..SEEDS).find_map(complaint).expect("no seed noticed the broken train");
    assert!(complaint.ends_with("CI has not passed it with"), "{complaint}");
}

#[test]
fn a_gate_that_needs_no_review_is_caught() {
    assert_caught(
        |facts| {
            let Some(head) = facts.pull.as_ref().map(|it| &it.pull.head.sha) else { return };
            let body = Marker::new(Kind::Review)
                .with("head", head)
                .with("verdict", ReviewVerdict::Passed.word())
                .above("");
            facts.conversation.reviews.push(Review { writing: writing(RIG, body), ..Review::default() });
        },
        "its head has not passed review",
    );
}
