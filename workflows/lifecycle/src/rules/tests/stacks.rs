//! Where an item begins, and what it makes of the PR below it.

use rig_proto::Status;

use super::*;
use crate::{
    gate::{GateWait, Refusal, RequiredCheck},
    reference::Reference,
    settings::policy::{MergeMethod, Merger},
};

/// The item of issue N has the PR 10 + N, at `c`.
fn blocker(number: u64, phase: &str, stacked_on: &[u32]) -> Related {
    let status = Status {
        phase: phase.into(),
        session_id: "session".into(),
        pr: 10 + number as u32,
        stacked_on: stacked_on.to_vec(),
        stackable: if phase == "approval" { sha('c').to_string() } else { String::new() },
        ..Status::default()
    };
    let mut issue = issue(number, "writer");
    if phase == "done" {
        (issue.state, issue.closed_at) = ("closed".into(), Some(at(500)));
    }
    Related { reference: Reference::own(number), issue: Some(issue), status: Some(status) }
}

#[test]
fn an_item_begins_on_the_one_blocker_that_has_the_work_of_all_the_others() {
    let ready = |number, below| blocker(number, "approval", below);
    let elsewhere = Related { reference: "acme/lib#1".parse().unwrap(), ..ready(1, &[]) };
    for (case, blockers, behind_since, expected) in [
        ("one", vec![ready(1, &[])], None, Some(vec![11])),
        ("not reviewed yet", vec![blocker(1, "checking", &[])], None, None),
        ("in another repo", vec![elsewhere], None, None),
        ("one has the other", vec![ready(1, &[]), ready(2, &[11])], None, Some(vec![11, 12])),
        ("side by side", vec![ready(2, &[11]), ready(3, &[11])], None, None),
        ("the fifth", vec![ready(4, &[11, 12, 13])], None, Some(vec![11, 12, 13, 14])),
        ("the sixth", vec![ready(5, &[11, 12, 13, 14])], None, None),
        ("it has what landed", vec![blocker(1, "done", &[]), ready(2, &[])], Some(at(501)), Some(vec![12])),
        ("it lacks what landed", vec![blocker(1, "done", &[]), ready(2, &[])], Some(at(500)), None),
    ] {
        let mut look = Look::at_an_issue();
        (look.call.query.may_stack, look.facts.relations.blockers) = (true, blockers);
        look.facts.details.waits_for = Some(Default::default());
        look.facts.details.behind_since.insert(sha('c'), behind_since);
        let Relations { footing, obstacle, .. } = look.observation().relations;
        assert_eq!(
            (obstacle.is_none(), footing.map(|it| it.below)),
            (expected.is_some(), expected),
            "{case}"
        );
    }
}

/// The PR at `b` is approved, and stacked on `c`, which is the head of PR 11.
fn stacked(lower_phase: &str) -> Look {
    let mut look = Look::at_a_pr();
    let lower = Lower { issue: 1, pr: 11, branch: "rig/issue-1".into(), foundation: sha('c') };
    look.call.candidate.as_mut().unwrap().base = lower.branch.clone();
    look.facts.pull.as_mut().unwrap().pull.base.branch = lower.branch.clone();
    look.call.query.stack =
        Some(StackQuery { lower, restacking: None, is_abandoned: false, ci_is_late: false });
    look.facts.conversation.reviews.push(review(120, "writer", "APPROVED", 'b', ""));
    let mut lower = pull(RIG, "");
    lower.head.sha = sha('c');
    look.facts.stack = Some(StackFacts {
        lower,
        blocker: blocker(1, lower_phase, &[]),
        lower_has_its_branch: true,
        was_reverted: false,
        landed_as: None,
        merged_as: None,
        trunk_tip: sha('0'),
        trunk_rules: Rules::default(),
        ci_was_late: false,
    });
    look.facts.details.merge_bases.insert((sha('c'), sha('b')), Some(sha('c')));
    look
}

#[test]
fn the_lower_pr_has_landed_only_once_its_item_is_done() {
    use {LowerLoss::*, LowerState::*};
    for (pr, phase, expected) in [
        ("open", "approval", Ready),
        ("open", "working", Busy),
        ("open", "cancelled", Lost(Cancelled)),
        ("closed", "cancelled", Lost(Closed)),
        ("merged", "smoke", Busy),
        ("merged", "blocked", Busy),
        ("merged", "done", Landed),
        ("merged", "cancelled", Lost(Cancelled)),
        ("reverted", "done", Lost(Reverted)),
    ] {
        let mut look = stacked(phase);
        let facts = look.facts.stack.as_mut().unwrap();
        facts.lower.state = if pr == "open" { "open" } else { "closed" }.into();
        facts.lower.merged_at = matches!(pr, "merged" | "reverted").then_some(at(400));
        facts.was_reverted = pr == "reverted";
        let observation = look.observation();
        assert_eq!(observation.relations.stack.unwrap().state, expected, "{pr} {phase}");
        assert_eq!(observation.pr.unwrap().refusal, Some(Refusal::Wait(GateWait::Lower(11))), "{pr} {phase}");
    }
}

#[test]
fn an_open_lower_pr_is_lost_once_its_issue_has_landed_with_another() {
    for (landed_with, expected) in [(11, LowerState::Busy), (15, LowerState::Lost(LowerLoss::Cancelled))] {
        let mut look = stacked("done");
        let facts = look.facts.stack.as_mut().unwrap();
        facts.blocker.status.as_mut().unwrap().pr = landed_with;
        assert_eq!(look.observation().relations.stack.unwrap().state, expected, "{landed_with}");
    }
}

#[test]
fn commits_that_the_lower_pr_has_dropped_never_count_as_the_upper_ones_own() {
    for (method, expected) in [
        (MergeMethod::Squash, LowerState::Landed),
        (MergeMethod::Merge, LowerState::Lost(LowerLoss::Rewritten)),
    ] {
        // The lower PR was reset to `d`, which comes before `c`, and landed so.
        let mut look = stacked("done");
        look.facts.repo.policy.as_mut().unwrap().merge_method = Some(method);
        let lower = &mut look.facts.stack.as_mut().unwrap().lower;
        (lower.head.sha, lower.merged_at) = (sha('d'), Some(at(400)));
        let common = [((sha('d'), sha('b')), Some(sha('d'))), ((sha('c'), sha('d')), Some(sha('d')))];
        look.facts.details.merge_bases.extend(common);
        let seen = look.observation().relations.stack.unwrap();
        assert_eq!((seen.foundation, seen.state), (sha('c'), expected));
    }
}

#[test]
fn a_persons_push_does_not_pass_for_the_merge_that_drops_the_lower_pr() {
    for (parents, expected) in [("a", false), ("a0", true)] {
        let mut look = stacked("cancelled");
        look.call.candidate.as_mut().unwrap().last_push = None;
        look.call.query.stack.as_mut().unwrap().restacking =
            Some(Restacking { head: sha('a'), onto: sha('0'), leaves: true });
        let details = &mut look.facts.details;
        details.merge_bases.extend(['a', 'b'].map(|head| ((sha('0'), sha(head)), Some(sha('0')))));
        let (parents, (author, committer, object)) =
            (parents.chars().map(|it| CommitId { sha: sha(it) }).collect(), Default::default());
        details.newest_commits = Some(vec![Commit { sha: sha('b'), parents, author, committer, object }]);
        assert_eq!(look.observation().relations.stack.unwrap().is_restacked, expected);
    }
}

#[test]
fn the_lower_pr_has_not_landed_on_a_tip_that_lacks_its_merge() {
    let mut look = stacked("done");
    let facts = look.facts.stack.as_mut().unwrap();
    (facts.lower.merged_at, facts.landed_as) = (Some(at(400)), Some(sha('e')));
    look.facts.details.merge_bases.insert((sha('e'), sha('0')), Some(sha('0')));
    assert_eq!(look.observation().relations.stack.unwrap().state, LowerState::Busy);
}

#[test]
fn a_check_of_the_lowest_pr_is_awaited_and_can_be_put_off_only_while_stacked() {
    let missing = Refusal::Wait(GateWait::ChecksToAppear(["deploy"].into_iter().collect()));
    for (is_stacked, was_late, expected) in [
        (true, false, missing.clone()),
        (true, true, Refusal::Wait(GateWait::Lower(11))),
        (false, true, missing),
    ] {
        let mut look = if is_stacked { stacked("approval") } else { Look::at_a_pr() };
        look.facts.stack.iter_mut().for_each(|it| it.ci_was_late = was_late);
        look.call.candidate.as_mut().unwrap().checks_from = Some(sha('c'));
        let passed = ["tests", "deploy"].map(|name| check(name, CheckState::Succeeded));
        look.facts.details.checks.insert(sha('c'), passed.into());
        assert_eq!(look.observation().pr.unwrap().refusal, Some(expected), "{is_stacked} {was_late}");
    }
}

#[test]
fn a_stacked_pr_is_held_to_the_trunks_rules_and_to_a_draft_where_others_merge() {
    let mut look = stacked("approval");
    look.facts.repo.policy.as_mut().unwrap().merge = Merger::External;
    let gate = RequiredCheck { name: "rig/gate".into(), app: None };
    let rules = Rules { approvals: 2, dismisses_approvals: true, checks: vec![gate], ..Rules::default() };
    look.facts.details.review_rules.as_mut().unwrap().rules = rules.clone();
    look.facts.stack.as_mut().unwrap().trunk_rules = rules;
    let seen = look.observation().pr.unwrap();
    assert_eq!(seen.refusal, Some(Refusal::Wait(GateWait::RequiredReviews(1))));
    assert!(seen.draft.is_needed && seen.caveats.unwrap().dismisses_approvals);
}
