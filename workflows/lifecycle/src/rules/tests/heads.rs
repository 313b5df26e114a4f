//! A PR whose head or base has moved, and the message of its merge.

use serde_json::json;

use super::*;
use crate::{
    facts::Commit,
    gate::{Concern, Refusal},
    rules::merge_message::merge_message,
};

/// `author` and `committer` are both a login and a name. `GitHub` commits what is written through its API.
fn commit(digit: char, parents: &str, author: &str, committer: &str, message: &str) -> Commit {
    let signature = |name: &str| {
        let email =
            if name == "GitHub" { "noreply@github.com".into() } else { format!("{name}@example.com") };
        json!({ "name": name, "email": email })
    };
    let parents: Vec<_> = parents.chars().map(|it| json!({ "sha": sha(it) })).collect();
    let object =
        json!({ "message": message, "author": signature(author), "committer": signature(committer) });
    let commit = json!({ "sha": sha(digit), "parents": parents, "author": { "login": author }, "committer": { "login": committer }, "commit": object });
    serde_json::from_value(commit).unwrap()
}

#[test]
fn a_head_is_the_bots_only_if_no_person_has_committed_since_the_last_one() {
    const BOT: &str = "formatter[bot]";
    for (newest, before_it, expected) in [
        ((BOT, BOT), (BOT, BOT), true),
        (("writer", BOT), (BOT, "GitHub"), true),
        ((BOT, BOT), ("writer", "writer"), false),
        ((BOT, "writer"), (BOT, BOT), false),
        (("writer", "GitHub"), (BOT, BOT), false),
    ] {
        let mut look = Look::at_a_pr();
        look.facts.pull.as_mut().unwrap().pull.head.sha = sha('d');
        look.facts.details.newest_commits = Some(vec![
            commit('d', "c", newest.0, newest.1, ""),
            commit('c', "b", before_it.0, before_it.1, ""),
        ]);
        assert_eq!(look.observation().pr.unwrap().is_by_bots, expected, "{newest:?} after {before_it:?}");
    }
}

#[test]
fn an_approval_that_github_has_moved_holds_only_for_the_same_change() {
    // The approval is of second 200, when rig had shown `b`. GitHub says that it is for `c`.
    for (arrived, is_the_same_change, expected) in
        [(150, false, true), (300, false, false), (300, true, true)]
    {
        let mut look = Look::at_a_pr();
        look.facts.pull.as_mut().unwrap().pull.head.sha = sha('c');
        look.facts.conversation.reviews.push(review(200, "writer", "APPROVED", 'c', ""));
        look.facts.details.arrivals.insert(sha('c'), at(arrived));
        look.facts.details.same_change = Some(is_the_same_change.then(|| sha('b')).into_iter().collect());
        let candidate = look.call.candidate.as_mut().unwrap();
        (candidate.head, candidate.last_push) = (Some(sha('c')), Some(sha('c')));
        candidate.checks.as_mut().unwrap().digest =
            crate::gate::checks_digest(sha('c').as_str(), &[&check("tests", CheckState::Succeeded)]);
        let passed = Marker::new(Kind::Review).with("head", sha('c')).with("verdict", "passed").above("");
        look.facts.conversation.reviews.push(review(310, "rig-review[bot]", "APPROVED", 'c', &passed));
        assert_eq!(
            look.observation().pr.unwrap().refusal.is_none(),
            expected,
            "{arrived} {is_the_same_change}"
        );
    }
}

#[test]
fn a_pr_follows_the_trunk_to_a_new_name_and_to_no_other_branch() {
    for (base, default_branch, has_the_old_tip, is_on_trunk, follows) in [
        ("trunk", "trunk", true, true, true),
        ("trunk", "trunk", false, true, false),
        ("release", "trunk", true, true, false),
        ("trunk", "trunk", true, false, false),
    ] {
        let mut look = Look::at_a_pr();
        look.facts.pull.as_mut().unwrap().pull.base.branch = base.into();
        look.facts.repo.default_branch = default_branch.into();
        look.facts.details.merge_bases.insert((sha('9'), sha('0')), has_the_old_tip.then(|| sha('9')));
        look.call.candidate.as_mut().unwrap().trunk_tip = is_on_trunk.then(|| sha('9'));
        let seen = look.observation().pr.unwrap();
        let asks = matches!(seen.refusal, Some(Refusal::Ask(Concern::Retargeted { .. })));
        assert_eq!(
            (seen.new_base.is_some(), asks),
            (follows, !follows),
            "{base} {has_the_old_tip} {is_on_trunk}"
        );
    }
}

#[test]
fn an_approved_pr_in_one_of_githubs_stacks_is_not_merged() {
    let mut look = Look::at_a_pr();
    look.facts.conversation.reviews.push(review(200, "writer", "APPROVED", 'b', ""));
    look.facts.pull.as_mut().unwrap().pull.stack = Some(serde::de::IgnoredAny);
    assert_eq!(look.observation().pr.unwrap().refusal, Some(Refusal::Ask(Concern::InAStack)));
}

#[test]
fn a_merges_message_says_what_changed_and_names_everyone_who_wrote_it() {
    let commits = [
        commit(
            'a',
            "0",
            RIG,
            RIG,
            "Add it\n\nCo-authored-by: Nobody <nobody@example.com>\nSigned-off-by: rig <rig@example.com>",
        ),
        commit(
            'b',
            "a",
            "writer",
            "writer",
            "Fix a typo\n\nCo-authored-by: colleague <colleague@example.com>",
        ),
        commit('c', "b1", "updater", "GitHub", "Merge main"),
        commit('d', "c", "writer", "writer", "Fix another"),
    ];
    assert_eq!(
        merge_message(42, &pull(RIG, "Closes #42\r\n\r\nReads TSV.\r\n"), &commits),
        "Reads TSV.\n\nFor issue #42.\n\nSigned-off-by: rig <rig@example.com>\n\
         Co-authored-by: writer <writer@example.com>\nCo-authored-by: colleague <colleague@example.com>"
    );
}

#[test]
fn a_description_cannot_skip_ci_close_an_issue_or_credit_anyone_in_a_merge() {
    let signed = commit('a', "0", RIG, RIG, "Add it\n\nSigned-off-by: rig [skip ci]");
    assert!(merge_message(42, &pull(RIG, ""), &[signed]).ends_with("Signed-off-by: rig …"));
    for (description, left_out) in [
        ("Faster. [skip ci]", "[skip ci]"),
        ("Faster. [CI Skip]", "[CI Skip]"),
        ("Faster. [skip [skip ci]ci]", "[skip ci]"),
        ("Faster.\n\nskip-checks: true", "skip-checks"),
        ("Faster.\n\nCo-authored-by: Nobody <nobody@example.com>", "Nobody"),
        ("Faster. <!-- Hidden. -->", "Hidden"),
        ("Faster. Fixes #7.", "Fixes #7"),
    ] {
        let message = merge_message(42, &pull(RIG, description), &[]);
        assert!(message.starts_with("Faster.") && !message.contains(left_out), "{message}");
    }
}
