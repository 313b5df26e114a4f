//! Which approvals count, and what else a look concludes about a PR or the default branch.

use super::*;
use crate::{
    gate::{Approval, Busy, GateWait, Refusal, ReviewVerdict, checks_digest},
    rules::{
        default_branch::{self, BranchFacts},
        push, reviews, smoke,
    },
    settings::policy::Incidents,
};

fn is_cleared(look: &Look) -> bool {
    look.observation().pr.unwrap().refusal.is_none()
}

#[test]
fn a_command_approves_only_the_commit_that_its_author_could_have_seen() {
    let whole = format!("/rig approve {}", sha('b'));
    for (id, by, typed, expected) in [
        (200, "writer", "/rig approve", true),
        (200, "writer", "/rig approve bbbbbbb", true),
        (50, "writer", whole.as_str(), true),
        (200, "outsider", "/rig approve", false),
        (50, "writer", "/rig approve", false),
        (101, "writer", "/rig approve", false),
        (50, "writer", "/rig approve bbbbbbb", false),
        (200, "writer", "/rig approve aaaaaaa", false),
    ] {
        let mut look = Look::at_a_pr();
        look.facts.conversation.on_the_pr.push(comment(id, by, typed));
        assert_eq!(is_cleared(&look), expected, "{by} wrote {typed} in second {id}");
    }
}

#[test]
fn an_approval_counts_if_it_is_a_writers_and_for_this_change() {
    type Change = fn(&mut Look);
    fn reviewed(look: &mut Look, by: &str, head: char, body: &str) {
        look.facts.conversation.reviews.push(review(200, by, "APPROVED", head, body));
    }
    fn in_chat(look: &mut Look, by: &str) {
        look.call.candidate.as_mut().unwrap().approval_in_chat =
            Some(Approval { id: 1, by: by.into(), head: Some(sha('b')) });
    }
    let rows: [(&str, Change, bool); 9] = [
        ("only rig's reviewer", |_| {}, false),
        ("a writer's review", |it| reviewed(it, "writer", 'b', ""), true),
        ("an outsider's review", |it| reviewed(it, "outsider", 'b', ""), false),
        ("rig's review on a writer's token", |it| reviewed(it, "writer", 'b', "<!-- rig:review -->"), false),
        ("a review of an earlier head", |it| reviewed(it, "writer", 'a', ""), false),
        (
            "the same, before a merge of the base",
            |it| {
                reviewed(it, "writer", 'a', "");
                it.facts.details.same_change = Some(vec![sha('a')]);
            },
            true,
        ),
        ("in the chat", |it| in_chat(it, "writer"), true),
        ("in the chat, by someone who has lost access since", |it| in_chat(it, "outsider"), false),
        (
            "a command that was for the push",
            |it| {
                it.facts.conversation.on_the_pr.push(comment(200, "writer", "/rig approve"));
                it.call.candidate.as_mut().unwrap().approvals_after = 200;
            },
            false,
        ),
    ];
    for (name, change, expected) in rows {
        let mut look = Look::at_a_pr();
        change(&mut look);
        assert_eq!(is_cleared(&look), expected, "{name}");
    }
}

#[test]
fn whatever_holds_the_item_holds_an_approved_pr() {
    type Change = fn(&mut Look);
    let rows: [(Change, Busy); 6] = [
        (|it| it.facts.events.push(event(300, "writer", "unlabeled", READY)), Busy::Held),
        (|it| it.facts.issue.as_mut().unwrap().state = "closed".into(), Busy::Held),
        (|it| it.facts.repo.policy = Err("line 1".into()), Busy::Held),
        (|it| it.call.attempt.item.repo.id = 2, Busy::Held),
        (
            |it| it.facts.conversation.on_the_issue.push(comment(300, "writer", "/rig wait")),
            Busy::UnreadMessage,
        ),
        (|it| it.facts.fleet.is_paused = true, Busy::FleetPaused),
    ];
    for (change, busy) in rows {
        let mut look = Look::at_a_pr();
        look.facts.conversation.reviews.push(review(200, "writer", "APPROVED", 'b', ""));
        change(&mut look);
        assert_eq!(look.observation().pr.unwrap().refusal, Some(Refusal::Wait(GateWait::Item(busy))));
    }
}

#[test]
fn others_can_merge_only_an_unmerged_pr_whose_status_is_green() {
    for (reporter, is_merged, expected) in
        [("status", false, true), ("status", true, false), ("suite 1", false, false)]
    {
        let mut look = Look::at_a_pr();
        let facts = look.facts.pull.as_mut().unwrap();
        facts.checks.push(Check { reporter: reporter.into(), ..check("rig/gate", CheckState::Succeeded) });
        facts.pull.merged_at = is_merged.then(|| at(300));
        assert_eq!(look.observation().pr.unwrap().is_open_to_others, expected, "{reporter} {is_merged}");
    }
}

#[test]
fn a_waiting_pr_needs_none_of_the_costly_facts() {
    let mut look = Look::at_a_pr();
    look.facts.details = Details { checks: [(sha('0'), Vec::new())].into(), ..Details::default() };
    assert!(look.try_it().is_ok());
    look.facts.conversation.on_the_pr.push(comment(200, "writer", "/rig approve"));
    assert_eq!(look.try_it().err(), Some(Missing::ReviewRules));
    look.facts.conversation.reviews.push(review(50, "colleague", "APPROVED", 'a', ""));
    look.call.cursors.reviews = Some((at(110), vec![110]));
    assert_eq!(look.try_it().err(), Some(Missing::SameChange));
}

#[test]
fn a_failure_is_the_bases_only_if_the_same_check_fails_there() {
    for (on_base, expected) in [
        (check("tests", CheckState::Failed), BaseHealth::Failing),
        (check("tests", CheckState::Succeeded), BaseHealth::Passing),
        (check("tests", CheckState::Running), BaseHealth::Unknown),
        (check("lint", CheckState::Failed), BaseHealth::Unknown),
    ] {
        let mut look = Look::at_a_pr();
        let failed = check("tests", CheckState::Failed);
        look.call.candidate.as_mut().unwrap().checks.as_mut().unwrap().digest =
            checks_digest(sha('b').as_str(), &[&failed]);
        look.facts.pull.as_mut().unwrap().checks = vec![failed];
        look.facts.details.checks.insert(sha('0'), vec![on_base]);
        assert_eq!(look.observation().pr.unwrap().base.unwrap().health, expected);
    }
}

#[test]
fn the_digest_of_failed_checks_is_that_of_format_1() {
    let text = r#"[Check { name: "tests", reporter: "ci", app: None, link: None, id: 1, state: Failed }]"#;
    assert_eq!(checks_digest("", &[&check("tests", CheckState::Failed)]), crate::names::digest(text));
}

#[test]
fn a_closing_is_the_merges_only_if_it_came_with_the_merge() {
    for (events, expected) in [
        (vec![(101, "closed")], Closing::ByTheMerge),
        (vec![(200, "closed")], Closing::ByAPerson),
        (vec![(101, "closed"), (102, "reopened"), (103, "closed")], Closing::ByAPerson),
        (vec![(90, "closed")], Closing::ByAPerson),
        (vec![(101, "closed"), (102, "reopened")], Closing::Unclear),
        (vec![], Closing::Unclear),
    ] {
        let shown: Vec<_> = events.iter().map(|(id, kind)| event(*id, "writer", kind, "")).collect();
        assert_eq!(smoke::closing(&shown, at(100)), expected, "{events:?}");
    }
}

#[test]
fn rigs_review_approves_only_a_trusted_authors_pr() {
    for (verdict, author, expected) in [
        (ReviewVerdict::Passed, RIG, "APPROVE"),
        (ReviewVerdict::Passed, "writer", "APPROVE"),
        (ReviewVerdict::Passed, "outsider", "COMMENT"),
        (ReviewVerdict::Passed, "rig-review[bot]", "COMMENT"),
        (ReviewVerdict::ChangesRequested, "outsider", "REQUEST_CHANGES"),
        (ReviewVerdict::Incomplete, "writer", "COMMENT"),
    ] {
        assert_eq!(
            judge(|context| reviews::event(verdict, &User::named(author), context)),
            expected,
            "{author}"
        );
    }
}

#[test]
fn a_workflow_file_is_any_path_that_could_become_one() {
    let paths = [
        ".github/workflows/ci.yml",
        ".GitHub/Workflows/ci.yml",
        ".github",
        ".github/workflows",
        ".github/rig.toml",
        "workflows/a",
    ];
    assert_eq!(paths.map(push::is_a_workflow_file), [true, true, true, true, false, false]);
    assert_eq!(push::shown_for_approval("diff\nBinary files a and b differ"), None);
}

#[test]
fn a_red_default_branch_is_an_incident_only_if_that_is_news() {
    type Change = fn(&mut ObserveDefaultBranch, &mut BranchFacts, &mut Policy);
    let rows: [(Change, &str); 13] = [
        (|_, _, _| {}, "Red"),
        (|_, facts, _| facts.checks[0].event = Some("push".into()), "Red"),
        (|_, facts, _| facts.checks[0].event = Some("schedule".into()), "Sound"),
        (|_, facts, _| facts.checks[0].event = Some("dynamic".into()), "Sound"),
        (
            |_, facts, policy| {
                (facts.checks[0].event, policy.smoke) = (Some("workflow_run".into()), vec!["tests".into()])
            },
            "Red",
        ),
        (|call, _, _| call.was_sound = false, "Ignored"),
        (|_, _, policy| policy.incidents = Incidents::Off, "Ignored"),
        (|call, _, _| call.reported = Some(sha('0')), "Ignored"),
        (|call, facts, _| (call.reported, facts.incident_is_open) = (Some(sha('0')), true), "Red"),
        (
            |_, facts, policy| (facts.has_a_landed_item, policy.smoke) = (true, vec!["Tests".into()]),
            "Undecided",
        ),
        (|_, _, policy| policy.smoke = vec!["tests".into()], "Red"),
        (|_, facts, _| facts.open_incidents = default_branch::MAX_OPEN_INCIDENTS, "Undecided"),
        (|_, facts, _| facts.checks[0].state = CheckState::Running, "Sound"),
    ];
    for (row, (change, expected)) in rows.into_iter().enumerate() {
        let mut call = ObserveDefaultBranch { repo: item(1).repo, was_sound: true, reported: None };
        let mut facts = BranchFacts {
            tip: sha('0'),
            checks: vec![check("tests", CheckState::Failed)],
            has_a_landed_item: false,
            incident_is_open: false,
            open_incidents: 0,
        };
        let mut policy = Policy::default();
        change(&mut call, &mut facts, &mut policy);
        assert_eq!(kind(&default_branch::health(&call, &facts, &policy).0), expected, "row {row}");
    }
}

#[test]
fn a_refused_push_goes_to_whoever_can_mend_it() {
    let timeout = "(Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.)";
    let (hook, rules) = ("(pre-receive hook declined)", "(push declined due to repository rule violations)");
    for (reason, details, expected) in [
        (timeout, "", "TryAgain"),
        ("(cannot lock ref 'refs/heads/rig/issue-1': is at 1234567 but expected 89abcde)", "", "TryAgain"),
        (
            "(failed to update ref)",
            "'refs/heads/rig' exists; cannot create 'refs/heads/rig/issue-1'",
            "AskAPerson",
        ),
        ("(directory file conflict)", "", "AskAPerson"),
        (hook, "error: GH001: Large files detected.", "Rewrite"),
        (rules, "- GITHUB PUSH PROTECTION\n- Push cannot contain secrets", "Rewrite"),
        (rules, "- Commits must have verified signatures.", "AskAPerson"),
        ("(refusing to allow a GitHub App to create or update workflow `a.yml`)", "", "AskAPerson"),
    ] {
        assert_eq!(
            kind(&crate::rules::push::remedy("rig/issue-1", reason, details)),
            expected,
            "{reason} {details}"
        );
    }
}
