//! The gate's cases. Each starts from a PR that is open, mergeable, green, reviewed and approved at its head.

use toml::Table;

use super::{CheckState::*, *};
use crate::{
    machine::test_driver::sha,
    messages::gate_description,
    settings::{Caps, policy::MergeMethod},
};

const HEAD: char = 'a';
const OLD: char = '0';

fn ready() -> Facts {
    Facts {
        pull: Pull {
            is_in_a_stack: false,
            end: None,
            head: sha(HEAD),
            base: "main".into(),
            is_a_persons_draft: false,
            labels: Vec::new(),
            mergeable: Some(true),
            state: MergeState::Clean,
            is_behind: false,
        },
        base: "main".into(),
        busy: None,
        held_by: None,
        turn: Turn::Now,
        stacked: None,
        expected_checks: Vec::new(),
        lineage: Lineage::Contains,
        rules: Rules::default(),
        checks_are_partial: false,
        same_change: Vec::new(),
        unresolved_threads: 0,
        checks: vec![Check {
            name: "build".into(),
            reporter: "ci".into(),
            app: Some(1),
            link: None,
            id: 1,
            state: Succeeded,
            event: None,
        }],
        checks_settled: true,
        review: Some(RigReview { head: sha(HEAD), verdict: ReviewVerdict::Passed }),
        reviews: vec![PersonReview {
            id: 1,
            by: "maintainer".into(),
            head: Some(sha(HEAD)),
            stance: Stance::Approves,
        }],
        approvals: Vec::new(),
        overrides: Vec::new(),
        changed_paths: Some(vec!["src/lib.rs".into()]),
    }
}

impl Facts {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn run(self, name: &str, reporter: &str, id: u64, state: CheckState) -> Self {
        self.with(|it| {
            it.checks.push(Check {
                name: name.into(),
                reporter: reporter.into(),
                app: Some(1),
                link: Some("https://ci.example/2".into()),
                id,
                state,
                event: None,
            })
        })
    }

    fn check(self, name: &str, state: CheckState) -> Self {
        self.run(name, "ci", 2, state)
    }

    fn concluded(self, conclusion: Option<&str>) -> Self {
        self.check("test", CheckState::of_check_run("completed", conclusion))
    }

    fn reviewed(self, by: &str, head: char, stance: Stance) -> Self {
        self.with(|it| it.reviews.push(PersonReview { id: 2, by: by.into(), head: Some(sha(head)), stance }))
    }

    fn word(self, stands_for: Requirement, head: char) -> Self {
        self.with(|it| it.overrides.push(Override { stands_for, head: sha(head) }))
    }

    fn requiring(self, name: &str, app: Option<u64>) -> Self {
        self.with(|it| it.rules.checks.push(RequiredCheck { name: name.into(), app }))
    }

    fn unchecked(self) -> Self {
        self.with(|it| it.checks.clear())
    }

    fn unapproved(self) -> Self {
        self.with(|it| it.reviews.clear())
    }

    fn rig_says(self, head: char, verdict: ReviewVerdict) -> Self {
        self.with(|it| it.review = Some(RigReview { head: sha(head), verdict }))
    }
}

/// `expected` is `merge`, or the kind of refusal and some of its words.
#[track_caller]
fn under(policy: &str, facts: Facts, expected: &str) {
    let policy = Policy::read(&Table::new(), Some(policy), &Caps::default()).unwrap();
    let verdict = gate(&facts, &policy);
    let kind = match &verdict {
        Verdict::Merge(cleared) => {
            assert_eq!(cleared.head(), &facts.pull.head);
            "merge"
        }
        Verdict::Refused(Refusal::Stop(_)) => "stop",
        Verdict::Refused(Refusal::Repair(_)) => "repair",
        Verdict::Refused(Refusal::Ask(_)) => "ask",
        Verdict::Refused(Refusal::Wait(_)) => "wait",
    };
    let (expected_kind, words) = expected.split_once(": ").unwrap_or((expected, ""));
    let description = gate_description(verdict.refusal()).to_lowercase();
    assert!(
        kind == expected_kind && description.contains(words),
        "expected {expected}, got {kind}: {description}"
    );
}

#[track_caller]
fn case(facts: Facts, expected: &str) {
    under("", facts, expected);
}

#[test]
fn each_check_speaks_for_itself_and_its_newest_run_counts() {
    case(ready(), "merge");
    case(ready().run("test", "ci", 9, Succeeded).run("test", "ci", 8, Failed), "merge");
    case(ready().run("test", "ci", 9, Failed).run("test", "ci", 8, Succeeded), "repair: test failed");
    case(ready().run("test", "linux", 8, Failed).run("test", "macos", 9, Succeeded), "repair: test failed");
    case(
        ready().run("deploy", "status", 2, CheckState::of_commit_status("pending")),
        "wait: deploy to finish",
    );
    case(ready().run("deploy", "status", 2, CheckState::of_commit_status("error")), "repair: deploy failed");
    case(
        (0..150).fold(ready(), |facts, n| facts.check(&format!("job {n}"), Succeeded)).check("z", Failed),
        "repair: z",
    );
}

#[test]
fn only_what_is_known_to_pass_passes() {
    for status in ["queued", "in_progress", "waiting", "something_new"] {
        case(
            ready().check("test", CheckState::of_check_run(status, Some("success"))),
            "wait: test to finish",
        );
    }
    case(ready().concluded(Some("failure")), "repair: test failed");
    case(ready().concluded(Some("timed_out")), "repair: test failed");
    case(ready().concluded(Some("exploded")), "ask: test ended as exploded");
    case(ready().concluded(None), "ask: no conclusion");
    case(ready().concluded(Some("neutral")), "merge");
    case(ready().unchecked().concluded(Some("skipped")), "wait: ci to run");
    case(ready().concluded(Some("cancelled")), "wait: test to run again");
    case(
        ready().concluded(Some("action_required")),
        "ask: test needs someone to act at <https://ci.example/2>",
    );
}

#[test]
fn ci_must_be_complete() {
    let unsettled = || ready().with(|it| it.checks_settled = false);
    case(ready().unchecked(), "wait: ci to run");
    under("ci = 'none'", unsettled().unchecked(), "merge");
    under("ci = 'none'", ready().check("test", Failed), "repair");
    case(unsettled(), "wait: further checks");
    under("ci = ['build']", unsettled(), "merge");
    under("ci = ['build', 'test']", ready(), "wait: test to start");
    case(ready().check("test", Failed).check("slow", Running), "wait: slow to finish");
    case(ready().check("rig/gate", Running).check("rig/review", Failed), "merge");
    case(ready().unchecked().check("rig/review", Succeeded), "wait: ci to run");
    under("ci_ignore = ['Coverage']", ready().check("coverage", Failed), "merge");
    under("ci_ignore = ['build']", ready(), "wait: ci to run");
}

#[test]
fn review_and_approval_belong_to_one_head() {
    case(ready().with(|it| it.review = None), "wait: the review");
    case(ready().rig_says(OLD, ReviewVerdict::Passed), "wait: the review");
    case(
        ready().rig_says(HEAD, ReviewVerdict::ChangesRequested).check("slow", Running),
        "repair: asks for changes",
    );
    case(ready().rig_says(HEAD, ReviewVerdict::Incomplete), "ask: no complete review");
    case(ready().unapproved(), "wait: approval");
    case(ready().unapproved().reviewed("maintainer", OLD, Stance::Approves), "wait: approval");
    case(ready().reviewed("maintainer", HEAD, Stance::Dismissed), "wait: approval");
    case(ready().reviewed("maintainer", HEAD, Stance::Comments), "merge");
    let commanded = |head| {
        ready().unapproved().with(|it| it.approvals.push(Approval { id: 5, by: "maintainer".into(), head }))
    };
    case(commanded(Some(sha(HEAD))), "merge");
    case(commanded(Some(sha(OLD))), "wait: approval");
    case(commanded(None), "wait: approval");
}

#[test]
fn auto_approval_stops_at_protected_paths() {
    let policy = "approval = 'auto'\nprotected_paths = ['infra/']";
    let changing = |paths: Option<&str>| {
        ready().unapproved().with(|it| it.changed_paths = paths.map(|path| vec![path.into()]))
    };
    under(policy, changing(Some("src/lib.rs")), "merge");
    for paths in [Some(".github/rig.toml"), Some("infra/main.tf"), None] {
        under(policy, changing(paths), "wait: approval");
    }
}

#[test]
fn people_win() {
    let objected = || ready().reviewed("other", OLD, Stance::Objects);
    case(objected(), "wait: other to review again");
    case(objected().reviewed("Other", HEAD, Stance::Comments), "wait: other to review again");
    case(objected().reviewed("Other", HEAD, Stance::Approves), "merge");
    case(ready().with(|it| it.pull.is_a_persons_draft = true), "wait: draft");
    case(ready().with(|it| it.pull.labels.push("Do-Not-Merge".into())), "wait: do-not-merge");
    case(ready().with(|it| it.pull.base = "release".into()), "ask: now targets release");
    case(ready().with(|it| it.lineage = Lineage::Rewritten), "ask: rewritten");
    case(ready().with(|it| it.lineage = Lineage::Precedes), "wait: last push");
    for busy in [Busy::Held, Busy::UnreadMessage, Busy::Working] {
        case(ready().with(|it| it.busy = Some(busy)), "wait");
    }
}

#[test]
fn a_word_stands_for_one_thing_on_one_head_and_outvotes_nobody() {
    use Requirement::{Approval, Ci, Review};
    case(ready().unchecked().word(Ci, HEAD), "merge");
    case(ready().check("slow", Running).word(Ci, HEAD), "merge");
    case(ready().unchecked().word(Ci, OLD).word(Review, HEAD), "wait: ci to run");
    case(ready().check("test", Failed).word(Ci, HEAD), "repair");
    case(ready().rig_says(HEAD, ReviewVerdict::ChangesRequested).word(Review, HEAD), "merge");
    case(ready().unapproved().word(Approval, HEAD), "merge");
    case(
        ready().reviewed("other", HEAD, Stance::Objects).word(Review, HEAD).word(Approval, HEAD),
        "wait: other",
    );
}

#[test]
fn an_ending_comes_first_and_a_conflict_before_any_wait() {
    for end in [PrEnd::Merged, PrEnd::Closed] {
        case(ready().check("test", Failed).with(|it| it.pull.end = Some(end)), "stop");
    }
    case(ready().unchecked().with(|it| it.pull.mergeable = Some(false)), "repair: conflicts");
    case(ready().with(|it| it.pull.mergeable = None), "wait: merges cleanly");
}

#[test]
fn the_branchs_rules_hold_whatever_the_policy_or_the_operator_says() {
    case(ready().requiring("test", None), "wait: test to start");
    case(ready().requiring("build", Some(1)), "merge");
    case(ready().requiring("build", Some(2)), "wait: build to start");
    case(ready().requiring("rig/gate", None).check("rig/gate", Running), "merge");
    under("ci = 'none'", ready().requiring("test", None).word(Requirement::Ci, HEAD), "wait: test to start");
    case(
        ready().requiring("test", None).check("test", Running).word(Requirement::Ci, HEAD),
        "wait: test to finish",
    );
    under("ci_ignore = ['test']", ready().requiring("test", None).check("test", Failed), "repair");

    let two = || ready().with(|it| it.rules.approvals = 2);
    under("approval = 'auto'", two().word(Requirement::Approval, HEAD), "wait: an approving review");
    case(two().reviewed("other", OLD, Stance::Approves), "wait: an approving review");
    case(two().reviewed("other", HEAD, Stance::Approves), "merge");

    case(ready().with(|it| it.unresolved_threads = 1), "merge");
    case(ready().with(|it| (it.unresolved_threads, it.rules.resolved_threads) = (1, true)), "wait: resolved");

    let no_squash = || ready().with(|it| it.rules.forbidden_methods = vec![MergeMethod::Squash]);
    under("merge_method = 'squash'", no_squash(), "ask: merge_method");
    assert_eq!(no_squash().rules.merge_method(&Policy::default()), Some(MergeMethod::Merge));
}

#[test]
fn a_branch_is_updated_only_when_a_rule_asks_and_nothing_else_is_missing() {
    let strict = || ready().with(|it| (it.pull.is_behind, it.rules.up_to_date) = (true, true));
    case(ready().with(|it| it.pull.is_behind = true), "merge");
    case(strict(), "repair: behind");
    case(ready().with(|it| it.pull.state = MergeState::Behind), "repair: behind");
    case(strict().unapproved(), "wait: approval");
    case(strict().with(|it| it.rules.merge_queue = true), "merge");
}

#[test]
fn an_approval_survives_a_merge_of_the_base_and_nothing_else_does() {
    let updated = || {
        ready()
            .unapproved()
            .reviewed("maintainer", OLD, Stance::Approves)
            .with(|it| it.same_change.push(sha(OLD)))
    };
    case(updated(), "merge");
    case(updated().unchecked().word(Requirement::Ci, OLD), "wait: ci to run");
    case(updated().rig_says(OLD, ReviewVerdict::Passed), "wait: the review");
}

#[test]
fn what_only_github_can_see_is_waited_for() {
    let shown =
        |state, is_partial| ready().with(|it| (it.pull.state, it.checks_are_partial) = (state, is_partial));
    for (facts, waits) in [
        (shown(MergeState::Blocked, false), true),
        (shown(MergeState::Other, false), false),
        (shown(MergeState::Other, true), true),
        (shown(MergeState::Clean, true), false),
    ] {
        let expected = waits.then_some(Refusal::Wait(GateWait::GitHubsConsent));
        assert_eq!(gate(&facts, &Policy::default()).refusal(), expected.as_ref());
    }
}

#[test]
fn a_failure_that_is_let_pass_is_named() {
    let policy = Policy { ci_ignore: vec!["coverage".into()], ..Policy::default() };
    let facts = ready().check("coverage", Failed).check("rig/review", Failed);
    assert_eq!(ignored_failures(&facts, &policy), Truncated::from_iter(["coverage"]));
}

#[test]
fn a_draft_holds_what_nothing_else_would() {
    let wish = |policy: &Policy, facts: Facts| {
        let seen = draft(&facts, policy, &gate(&facts, policy), true);
        (seen.is_needed, seen.is_wanted)
    };
    let external = Policy { merge: Merger::External, ..Policy::default() };
    assert_eq!(wish(&external, ready().unapproved()), (true, true));
    assert_eq!(wish(&external, ready().unapproved().requiring("rig/gate", None)), (false, false));
    assert_eq!(wish(&external, ready()), (false, false));
    let tidy = Policy { draft: true, ..Policy::default() };
    assert_eq!(wish(&tidy, ready().unchecked()), (false, true));
    assert_eq!(wish(&tidy, ready().unapproved()), (false, false));
}
