//! Every message, as its reader sees it.

use rig_proto::Status;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json};

use super::*;
use crate::{
    calls::{Decline, Post, Shortage, TurnWarning, Unheard},
    gate::{Concern, Defect, GateWait, Refusal},
    machine::test_driver::sha,
    reasons::{Block, Ending, Notification, ShortCall, Skip, WaitReason},
    until::Until,
};

/// Reads samples, and fails unless they have every variant that serde names when it is given an unknown one.
fn all<T: DeserializeOwned + Serialize>(samples: Value) -> Vec<T> {
    let complaint = from_value::<T>(json!("?")).err().unwrap().to_string();
    for variant in complaint.split('`').skip(3).step_by(2) {
        let is_it = |sample: &Value| sample == variant || sample.get(variant).is_some();
        assert!(samples.as_array().unwrap().iter().any(is_it), "add a sample of `{variant}`");
    }
    from_value(samples).unwrap()
}

fn each<T: DeserializeOwned + Serialize>(variant: &str, samples: Value) -> Vec<Value> {
    all::<T>(samples).iter().map(|sample| json!({ variant: sample })).collect()
}

fn names(name: &str) -> Value {
    json!({ "first": [name], "more": 0 })
}

fn shortages() -> Value {
    json!([{ "daily_cap": { "usd": 100 } }, { "usage_limit": { "resets": "2030-01-01T05:00:00Z" } },
        { "usage_limit": { "resets": null } }, "paused", "sign_in_failed", "no_credit", "spend_limit"])
}

fn awaitings() -> Value {
    let (tests, none) = (names("tests"), json!({ "first": [], "more": 0 }));
    json!([{ "item": "held" }, { "item": "fleet_paused" }, { "item": "working" }, "last_push", { "checks_to_appear": none },
        { "checks_to_appear": tests }, { "checks_to_finish": { "first": ["lint", "tests", "docs"], "more": 2 } },
        "checks_to_settle", { "rerun": tests }, "review", { "objector": names("maintainer") }, "ready_for_review",
        { "label_removal": names("do-not-merge") }, { "approval": { "lapsed": null } }, { "approval": { "lapsed": 1 } },
        { "required_reviews": 1 }, { "required_reviews": 2 }, "resolution", "mergeability", "git_hubs_consent", "train", { "lower": 56 }, { "smoke_of": 7 }])
}

fn issues(first: &[&str], more: usize) -> Value {
    json!({ "first": first, "more": more })
}

fn untils() -> Value {
    json!([{ "time": "2030-01-05T09:00:00Z" }, { "closed": "#12" }, { "merged": "acme/lib#13" }, { "green": "tests" }])
}

fn concerns() -> Value {
    json!([{ "retargeted": { "from": "main", "to": "release" } }, "history_rewritten", "in_a_stack", "review_incomplete", "no_merge_method",
        { "check_needs_person": { "check": names("deploy"), "link": "https://ci.example.com/1" } },
        { "check_abandoned": names("tests") }, { "unknown_conclusion": { "check": names("tests"), "value": "odd" } }])
}

fn blocks() -> Value {
    let skips: Vec<Skip> = all(
        json!(["turn_is_running", "base_is_red", { "switched_off": "person" }, { "switched_off": "repo" },
        { "switched_off": "pr" }, "persons_commit", "needs_sign_off", "tried", { "spent": 3 }]),
    );
    let mut blocks = json!([{ "agent_blocked": "REASON" }, { "agent_sees_no_change": "REASON" }, "nothing_committed", "no_outcome",
        { "rounds_spent": 3 }, { "no_draft": "Drafts are not supported" }, { "turn_failed": "no answer" }, { "capped": "minutes" },
        "not_served", { "capped": "memory" }, { "capped": "processes" }, { "capped": "disk" }, { "capped": "commits" },
        "needs_rewrite", { "no_base": "main" }, { "call_failed": ["push", "no answer"] },
        { "capped": "model_calls" }, { "capped": "dollars" }, { "push_refused": "protected branch" }, { "pr_refused": "no commits" },
        { "tampered": { "by": "outsider" } }, "tampered_before_start", { "broken_policy": "unknown key" },
        { "budget_spent": { "usd": 20 } }, { "not_repaired": ["findings", "tried"] }, "ejected", { "merge_refused": "Base was modified" },
        { "foreign": { "assigned": names("maintainer") } }, { "foreign": { "pr": { "number": 9, "by": "maintainer", "is_from_a_fork": false } } },
        { "never_wakes": ["#13", "not_merged"] }, "too_many_issues", { "issue_refused": "Validation Failed" },
        { "blocker": ["#3", "not_planned"] }, { "blocker": ["acme/lib#3", "unknown"] },
        { "blocker": ["#3", { "cycle": issues(&["#42", "#3"], 0) }] }, { "blocker": ["#42", { "cycle": issues(&["#42"], 0) }] },
        { "child_is_stuck": ["#3", "outsiders"] }, { "child_is_stuck": ["acme/lib#3", "in_another_repo"] },
        { "lower_is_lost": { "pr": 56, "why": "cancelled", "may_abandon": true } }, { "lower_is_lost": { "pr": 56, "why": "closed", "may_abandon": false } },
        { "lower_is_lost": { "pr": 56, "why": "reverted", "may_abandon": true } }, { "lower_is_lost": { "pr": 56, "why": "rewritten", "may_abandon": false } },
        { "child_is_stuck": ["#3", "stopped"] }, { "child_is_stuck": ["#3", "adder_unknown"] }, { "smoke_failed": [names("smoke"), "tried"] }]);
    let unrepaired =
        skips.iter().map(|skip| json!({ "not_repaired": [{ "failed_checks": names("tests") }, skip] }));
    blocks.as_array_mut().unwrap().extend(unrepaired);
    blocks
}

fn waits() -> Vec<WaitReason> {
    let own = json!([{ "worker": { "queue": "rig-dev-macos" } }, { "turn": { "max_minutes": 60 } }, "answer",
        { "workflow_approval": { "commit": sha('b'), "diff": "DIFF" } }, "external_merge", "merge_queue", { "permit": "open_pr" },
        { "plan_approval": { "version": sha('b'), "text": "PLAN", "convoy_budget_usd": 60 } },
        { "permit": "update" }, "next_push", "resume", { "blockers": issues(&["#3", "#4"], 0) },
        { "sub_issues": issues(&["#3", "#4", "#5", "#6"], 8) }, { "prerequisite": issues(&["#43"], 0) }, { "parent": [1, "held"] },
        { "parent": [1, "budget_spent"] }, { "lower": 56 }, { "smoke": names("smoke") }, { "smoke_failed_before": names("smoke") }]);
    let groups = [
        own.as_array().unwrap().clone(),
        each::<ShortCall>(
            "errand",
            json!([
                "read",
                "push",
                "propose",
                "publish",
                "rerun",
                "update",
                "merge",
                "file",
                "start_children",
                "tell",
                "comment",
                "set_status",
                "edit_issue",
                "signal"
            ]),
        ),
        each::<Until>("wake", untils()),
        each::<Shortage>("shortage", shortages()),
        each::<GateWait>("gate", awaitings()),
        each::<Concern>("concern", concerns()),
        each::<Block>("block", blocks()),
    ];
    all(groups.concat().into())
}

fn notices() -> Vec<Notification> {
    let started =
        |resumed| json!({ "turn_started": { "worker": "dev-1", "resumed": resumed, "is_new_worker": true } });
    let own = json!([{ "started": { "by": "maintainer" } }, started(false), started(true), { "progress": "PROGRESS" },
        { "question": "QUESTION" }, { "reply": "ANSWER" }, "opened", { "pushed": "SUMMARY" }, { "answers": "ANSWERS" }, "thread_is_here",
        "hidden_text", { "stacked": 56 }, "unstacked",
        { "allowed": { "hosts": names("registry.example.com"), "comment": 1 } }, { "not_allowed": { "comment": 1 } },
        { "chosen": { "choice": { "model": "opus", "effort": "high" }, "comment": 1 } }, { "chosen": { "choice": { "agent": "codex" }, "comment": 1 } },
        { "fell_back": { "from": "claude", "to": "codex" } },
        { "reviewed": { "passed": true, "summary": "SUMMARY" } }, { "reviewed": { "passed": false, "summary": "SUMMARY" } },
        { "vouched": { "requirement": "ci", "by": "maintainer" } }, { "vouched": { "requirement": "review", "by": OPERATOR } },
        { "vouched": { "requirement": "approval", "by": "maintainer" } }, { "unclear": { "comment": 1, "by": "maintainer" } },
        { "help": { "help": "list", "comment": 1 } }, { "help": { "help": { "did_you_mean": "effort" }, "comment": 1 } },
        { "help": { "help": "misplaced", "comment": 1 } },
        { "not_adopted": "#9 is not open" }, { "inbox_full": { "at": "2030-01-01T00:00:00Z" } }, { "remark": "SUMMARY" }, { "rerun": { "began": true } }, { "rerun": { "began": false } },
        { "autofix": false }, { "ignored_failures": names("nightly") }, "merged_uncleared", { "queued": "open_pr" },
        { "short": { "shortage": "no_credit", "is_herald": true } }, "paused", "resumed",
        { "needs": { "gate": { "approval": { "lapsed": null } } } }, { "needs": { "block": { "agent_blocked": "REASON" } } },
        { "overdue": "answer" }, { "parked": untils()[0] }, { "not_parked": { "comment": 1 } }, { "woke": untils()[1] },
        { "filed": { "number": 43, "kind": "prerequisite", "parent": 42 } }, { "filed": { "number": 43, "kind": "needed_follow_up", "parent": 1 } },
        { "filed": { "number": 43, "kind": "follow_up" } }, "follow_up_dropped", "lands_untested", { "convoy_began": { "sub_issues": 5, "budget_usd": 100 } }, { "uncommitted": names("notes.txt") },
        { "failing": ["read", "no answer"] }, { "failing": ["comment", "no answer"] }, { "failing": ["push", "no answer"] }, { "no_agent": { "at": "2030-01-01T00:00:00Z" } },
        "landed", { "smoke_failed": names("smoke") }]);
    let of_a_sitting = json!([{ "verify_failed": sha('b') }, { "screenshots": "KEY" }, "pushed_by_others", "planning", { "too_late_to_plan": { "comment": 1 } },
        { "handed_back": { "by": "maintainer" } }, { "approval_offer": { "offer": null, "comment": 1 } }, { "approved_all": "OUTCOME" }]);
    let withdrawals = ["unlabelled", "relabelled", "closed", "gone"].map(|why| json!({ "withdrawn": why }));
    let endings = [
        json!("merged"),
        json!("pr_closed"),
        json!("nothing_to_do"),
        json!("reverted"),
        json!({ "stranded": 56 }),
        json!({ "drained": 12 }),
        json!({ "withdrawn": { "parent_ended": 1 } }),
        json!({ "cancelled": { "by": "maintainer" } }),
        json!({ "cancelled": { "by": null } }),
    ];
    let groups = [
        own.as_array().unwrap().clone(),
        of_a_sitting.as_array().unwrap().clone(),
        each::<TurnWarning>(
            "aside",
            json!(["started_afresh", "session_replaced", { "refused_hosts": names("registry.example.com") }, { "setup_failed": "OUTPUT" }, { "lacks_tools": "TOOLS" }]),
        ),
        each::<Unheard>(
            "unheard",
            json!([{ "not_mapped": { "name": "visitor", "id": "42" } }, { "not_a_writer": { "login": "reader" } }, "no_text"]),
        ),
        each::<Defect>(
            "repairing",
            json!(["conflict", "findings", { "failed_checks": names("tests") }, "behind"]),
        ),
        each::<Ending>("ended", [&endings[..], &withdrawals].concat().into()),
    ];
    all(groups.concat().into())
}

fn with_subject(write: impl Fn(&Subject) -> Vec<String>) -> String {
    let (labels, head) = (Labels::default(), sha('a'));
    let url = "https://discord.com/channels/1/3".into();
    let thread = Thread { id: "3".into(), last_post: "3".into(), channel: "2".into(), url };
    let (url, starter) = ("https://github.com/acme/app/pull/57", "maintainer");
    let subject = Subject {
        pr: Some(57),
        url,
        head: Some(&head),
        starter,
        thread: Some(&thread),
        chat_listens: true,
        ..Subject::bare(&labels)
    };
    write(&subject).join("\n\n")
}

/// Renders a post on one line. Its quote shows as the store key, which the samples write in capitals.
fn whole(post: &Post) -> String {
    let parts = [
        post.speaker.as_ref().map(|name| format!("**{name}:**")),
        post.needs.as_ref().map(|login| format!("@{login}")),
    ];
    let rest = [Some(post.text.clone()), post.quote.clone().map(|key| key.0), post.action.clone()];
    parts.into_iter().chain(rest).flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn notices_on_github_and_in_the_chat() {
    insta::assert_snapshot!(with_subject(|subject| {
        let both = |notice: &Notification| match [post("", notice, subject), chat_post("", notice, subject)]
            .map(|it| whole(&it))
        {
            [on_github, in_chat] if on_github == in_chat => on_github,
            [on_github, in_chat] => format!("{on_github}\n  chat: {}", in_chat.replace('\n', "\n        ")),
        };
        notices().iter().map(both).collect()
    }));
}

#[test]
fn each_wait_with_what_to_do() {
    insta::assert_snapshot!(with_subject(|subject| {
        let notice = |on: WaitReason| {
            if on.needs_person() { Notification::Needs(on) } else { Notification::Overdue(on) }
        };
        waits().into_iter().map(|on| whole(&post("", &notice(on), subject))).collect()
    }));
}

#[test]
fn the_owner_of_the_one_token_is_offered_only_what_github_lets_them_do() {
    let action = |wait: GateWait, starter_is_the_author| {
        with_subject(|subject| {
            let notice = Notification::Needs(WaitReason::Gate(wait.clone()));
            post("", &notice, &Subject { starter_is_the_author, brief: None, ..*subject })
                .action
                .into_iter()
                .collect()
        })
    };
    let approval = || GateWait::Approval { lapsed: None };
    assert_eq!(
        action(approval(), false),
        "To merge it, approve the pull request or comment `/rig approve aaaaaaa`."
    );
    assert_eq!(action(approval(), true), "To merge it, comment `/rig approve aaaaaaa`.");
    assert!(action(GateWait::RequiredReviews(1), true).starts_with("Someone other than `maintainer`"));
}

#[test]
fn statuses_and_the_fleets_news() {
    let (now, labels) = ("2030-01-01T00:00:00Z".parse().unwrap(), Labels::default());
    let (item, phase, worker) = ("acme/app#42".into(), "approval".into(), "dev-1".into());
    let status = Status { item, phase, worker, cost_usd: 0.42, ..Status::default() };
    insta::assert_snapshot!(with_subject(|subject| {
        let (opening, thread) = (Post { text: "OPENING".into(), ..Post::default() }, subject.thread.unwrap());
        let declines = all::<Decline>(
            json!(["not_labelled", { "not_a_writer": "outsider" }, "other_rig", { "ended": {} }]),
        );
        let refusals = [each::<GateWait>("wait", awaitings()), each::<Concern>("ask", concerns())].concat();
        let mut refusals: Vec<Option<Refusal>> = from_value(refusals.into()).unwrap();
        refusals.extend([Some(Refusal::Repair(Defect::Conflict)), None]);
        let for_the_conductor = notices().into_iter().filter(|it| {
            matches!(
                it,
                Notification::TurnStarted { .. } | Notification::Ended(Ending::Merged | Ending::PrClosed)
            )
        });
        let groups = [
            vec![
                CLAIMED.to_owned(),
                report(&status, Some(&WaitReason::Gate(GateWait::Approval { lapsed: None })), None, subject),
            ],
            declines.iter().map(|it| declined(it, &labels)).chain([skipped(&labels)]).collect(),
            refusals
                .iter()
                .map(|it| gate_description(it.as_ref()))
                .chain([NOT_RIGS.into(), OVERRULED.into()])
                .collect(),
            [WorkflowFault::Stopped, WorkflowFault::Stuck].map(|it| workflow_fault(it, &labels)).into(),
            vec![
                worker_is_silent("dev-1", now),
                worker_is_back("dev-1", now),
                queue_is_unserved("rig-review", now),
            ],
            [true, false].map(|it| at_time(fleet_switched(it), now)).into(),
            for_the_conductor.map(|it| conductor_post("", &it, &status).text).collect(),
            thread_moved(&opening, thread, thread)
                .into_iter()
                .chain([thread_replaced(&opening, thread)])
                .map(|it| it.text)
                .collect(),
            vec![unfinished_review(&sha('a'), "no answer"), no_draft("Drafts are not supported")],
        ];
        groups.iter().map(|group| group.join("\n")).collect()
    }));
}

#[test]
fn issues_that_rig_files_and_what_monitor_e_says() {
    use crate::calls::{Diagnosis, FilingKind::*};
    let issue = |lead: &str, TitleAndBody { title, body }| format!("# {title}\n{lead}\n{body}");
    let found = Diagnosis { cause: "CAUSE".into(), suspects: Vec::new(), next_step: "STEP".into() };
    let texts = [
        filing_lead(Prerequisite, 42),
        filing_lead(NeededFollowUp, 42),
        filing_lead(FollowUp, 42),
        issue(
            &adoption_lead(57, "maintainer"),
            TitleAndBody { title: adoption_title(57), body: "TEXT".into() },
        ),
        adopted(58),
        not_adopted("its author has no write access"),
        issue(INCIDENT_LEAD, alert_issue("HighErrorRate", "[]")),
        issue(INCIDENT_LEAD, red_branch_issue("main", &sha('a'), "OUTPUT")),
        [
            triaged(None, None),
            diagnosis(&found, &[(sha('a'), "TITLE".into())]),
            after_triage(false, true, "agent-ready"),
        ]
        .join("\n"),
        [
            triaged(Some(jiff::Timestamp::UNIX_EPOCH), None),
            diagnosis(&found, &[]),
            after_triage(true, false, ""),
        ]
        .join("\n"),
        incident_news(
            "acme/app#7",
            "https://github.com/acme/app/issues/7",
            &triaged(None, Some("the budget is spent")),
        ),
        RECOVERED.into(),
        incident_not_filed("the repo has its issues switched off"),
    ];
    insta::assert_snapshot!(texts.join("\n\n---\n"));
}
