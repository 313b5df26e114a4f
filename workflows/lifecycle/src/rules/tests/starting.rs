//! Whether work starts: claims, blockers, children and adoption.

use rig_proto::{Phase, Status};

use super::*;
use crate::{
    reference::Reference,
    rules::{
        adoption::{self, AdoptionFacts},
        claim::{self, ClaimFacts},
    },
};

fn labelled_by(by: &str, author: &str) -> ClaimFacts {
    let event = event(ATTEMPT, by, "labeled", READY);
    let labelling = Some(Labelling { event: event.clone(), ending: None, authorized: None });
    ClaimFacts { issue: Some(issue(42, author)), events: vec![event], labelling, comments: Vec::new() }
}

fn authorize(facts: &mut ClaimFacts, by: Option<&str>) {
    let (labelling, authorization) = (
        facts.labelling.as_mut().unwrap(),
        StartAuthorization { by: by.map(String::from), ..Default::default() },
    );
    labelling.event.actor = User::named(RIG);
    labelling.authorized = Some(Authorized { authorization, title: String::new(), body: String::new() });
}

fn status_comment(facts: &mut ClaimFacts, by: &str, rig: &str) {
    facts.comments.push(comment(11, by, &rigs(Kind::Status).with("rig", rig).above("")));
}

#[test]
fn a_labelling_counts_if_it_is_a_writers_and_no_other_rig_came_first() {
    type Change = fn(&mut ClaimFacts);
    let rows: [(Change, &str); 12] = [
        (|_| {}, "won"),
        (|it| *it = labelled_by("outsider", "writer"), "NotAWriter"),
        (|it| *it = labelled_by(RIG, "writer"), "NotAWriter"),
        (|it| authorize(it, Some("writer")), "won"),
        (|it| authorize(it, None), "won"),
        (|it| authorize(it, Some("outsider")), "NotAWriter"),
        (|it| it.issue.as_mut().unwrap().labels.clear(), "NotLabelled"),
        (|it| it.issue.as_mut().unwrap().state = "closed".into(), "NotLabelled"),
        (|it| it.labelling.as_mut().unwrap().ending = Some(Status::default()), "Ended"),
        (|it| status_comment(it, RIG, "ours"), "won"),
        (|it| status_comment(it, "other-rig[bot]", "theirs"), "OtherRig"),
        (|it| status_comment(it, "outsider", "theirs"), "won"),
    ];
    for (row, (change, expected)) in rows.into_iter().enumerate() {
        let mut facts = labelled_by("writer", "writer");
        change(&mut facts);
        let outcome = judge(|context| {
            claim::accept(&item(42), &facts, context).map_or_else(|it| kind(&it), |_| "won".into())
        });
        assert_eq!(outcome, expected, "row {row}");
    }
}

#[test]
fn an_outsiders_text_reaches_the_agent_only_as_the_labeller_saw_it() {
    for (author, edit, expected) in [
        ("writer", None, Some("Do it.<!-- and more -->")),
        ("writer", Some((11, "colleague")), Some("Do it.<!-- and more -->")),
        ("writer", Some((9, "some-app[bot]")), Some("Do it.")),
        ("outsider", Some((9, "outsider")), Some("Do it.")),
        ("outsider", Some((10, "outsider")), None),
        ("outsider", Some((11, "writer")), None),
    ] {
        let mut facts = labelled_by("writer", author);
        facts.issue.as_mut().unwrap().writing.body = "Do it.<!-- and more -->".into();
        facts.comments = vec![
            comment(5, "writer", "In blue."),
            comment(6, "outsider", "In red."),
            comment(7, "writer", "/rig pause"),
            comment(12, "writer", "Later."),
        ];
        let last_edit = edit.map_or_else(LastEdit::default, |(id, by)| LastEdit {
            last_edited_at: Some(at(id)),
            editor: User::named(by),
        });
        let details = Details { last_edits: [(42, last_edit)].into(), ..Details::default() };
        let (assignment, brief) =
            judge(|context| claim::accept(&item(42), &facts, context).unwrap().assignment(&details, context))
                .unwrap();
        assert_eq!(brief.as_ref().map(|it| it.body.trim()), expected, "{author} {edit:?}");
        assert!(
            brief.is_none_or(|it| it.comments.iter().map(|it| it.id).eq([5]))
                && assignment.cursors.issue_comment == 7
        );
    }
}

fn related(number: u64, state: &str) -> Related {
    let (is_open, state_reason) = (state == "open", Some(state.to_owned()));
    let issue = Issue {
        state: if is_open { "open" } else { "closed" }.into(),
        state_reason,
        ..issue(number, "writer")
    };
    Related {
        reference: Reference::own(number),
        issue: (state != "unknown").then_some(issue),
        status: (state == "in smoke")
            .then(|| rig_proto::Status { session_id: "running".into(), ..Default::default() }),
    }
}

#[test]
fn a_blocker_holds_the_item_until_it_is_finished_and_one_that_never_will_be_needs_a_person() {
    for (state, waits_for, expected) in [
        ("completed", vec![], "None"),
        ("open", vec![(1, 2)], "Open"),
        ("in smoke", vec![], "Open"),
        ("not_planned", vec![], "NotPlanned"),
        ("unknown", vec![], "Unknown"),
        ("open", vec![(1, 2), (2, 42)], "Cycle"),
        ("open", vec![(1, 2), (2, 3), (3, 2)], "Cycle"),
    ] {
        let mut look = Look::at_an_issue();
        look.facts.relations.blockers = vec![related(1, state)];
        look.facts.details.waits_for = Some(
            waits_for.iter().map(|(from, to)| (Reference::own(*from), vec![Reference::own(*to)])).collect(),
        );
        let found = match look.observation().relations.obstacle {
            Some(Obstacle::Flawed(_, dead_end)) => kind(&dead_end),
            Some(open) => kind(&open),
            None => "None".into(),
        };
        assert_eq!(found, expected, "{state} {waits_for:?}");
        look.call.query.waived = vec![Reference::own(1)];
        assert_eq!(look.observation().relations.obstacle, None);
    }
}

#[test]
fn a_parent_starts_only_a_child_that_writers_wrote_and_added() {
    for (author, adder, started_after, expected) in [
        ("writer", Some("colleague"), None, "start"),
        ("outsider", Some("writer"), None, "Outsiders"),
        ("writer", Some("outsider"), None, "Outsiders"),
        ("writer", None, None, "AdderUnknown"),
        ("writer", Some("writer"), Some(0), "wait"),
        ("writer", Some("writer"), Some(7), "Stopped"),
    ] {
        let mut look = Look::at_an_issue();
        look.facts.relations.children = vec![Related { issue: Some(issue(1, author)), ..related(1, "open") }];
        let adding = |by| IssueEvent {
            parent_issue: Some(Numbered { number: 42 }),
            ..event(5, by, "parent_issue_added", "")
        };
        let history = ChildHistory {
            events: adder.map(adding).into_iter().collect(),
            labelling: None,
            has_a_parent: false,
            started_after,
            workflow_runs: false,
        };
        (look.facts.details.children, look.facts.details.last_edits) =
            ([(1, history)].into(), [(1, LastEdit::default())].into());
        let children = look.observation().relations.children.unwrap();
        let outcome = children.stuck.map_or_else(
            || if children.to_start == [1] { "start" } else { "wait" }.into(),
            |(_, why)| kind(&why),
        );
        assert_eq!(outcome, expected, "{author} {adder:?} {started_after:?}");
    }
}

#[test]
fn a_child_that_finished_after_it_was_listed_as_open_does_not_block_its_parent() {
    for (ending, workflow_runs, events, is_stuck) in [
        (Phase::Done, true, vec![], false),
        (Phase::Done, false, vec!["closed"], false),
        (Phase::Done, false, vec!["closed", "reopened"], true),
        (Phase::Done, false, vec![], true),
        (Phase::Cancelled, true, vec![], true),
    ] {
        let mut look = Look::at_an_issue();
        look.facts.relations.children = vec![related(1, "open")];
        let labelling = Labelling {
            event: event(5, RIG, "labeled", READY),
            ending: Some(Status { phase: ending.into(), ..Status::default() }),
            authorized: None,
        };
        let history = ChildHistory {
            events: events.iter().map(|kind| event(6, RIG, kind, "")).collect(),
            labelling: Some(labelling),
            has_a_parent: true,
            started_after: Some(0),
            workflow_runs,
        };
        look.facts.details.children = [(1, history)].into();
        let children = look.observation().relations.children.unwrap();
        assert_eq!(children.stuck.is_some(), is_stuck, "{ending:?} {workflow_runs} {events:?}");
    }
}

#[test]
fn a_child_reads_its_parents_budget_from_their_status_alone() {
    let parent = |number, status| {
        (Parent { attempt: Attempt { item: item(number), id: number }, is_convoy: true }, Some(status))
    };
    let top = Status {
        budget_usd: 20.0,
        cost_usd: 1.0,
        children_cost_usd: 7.0,
        children_spending: 4,
        is_held: true,
        ..Status::default()
    };
    let mut look = Look::at_an_issue();
    look.facts.relations.ancestors = vec![parent(2, Status::default()), parent(1, top)];
    let ancestry = look.observation().relations.ancestry.unwrap();
    assert_eq!(
        ancestry.budgets,
        [ParentBudget { number: 1, ceiling_usd: 20.0, spent_usd: 8.0, spenders: 4, counted_at: None }]
    );
    assert_eq!((ancestry.convoy, ancestry.held_by, ancestry.ended), (Some(2), Some(1), None));
    look.facts.relations.ancestors[0].1 =
        Some(Status { phase: Phase::Cancelled.into(), ..Status::default() });
    assert_eq!(look.observation().relations.ancestry.unwrap().ended, Some(2));
}

#[test]
fn an_adopted_pr_joins_the_issue_that_it_closes_or_gets_one() {
    type Change = fn(&mut AdoptionFacts);
    fn closes(facts: &mut AdoptionFacts, author: &str, its_pr: Option<u32>) {
        facts.closed_issue = Some((issue(42, author), its_pr.map(|pr| Status { pr, ..Status::default() })));
    }
    let rows: [(Change, &str); 8] = [
        (|_| {}, "New"),
        (|it| closes(it, "writer", None), "Existing"),
        (|it| closes(it, "outsider", None), "New"),
        (|it| closes(it, "writer", Some(0)), "joins"),
        (|it| closes(it, "writer", Some(58)), "pull request of rig's already"),
        (|it| it.pull.writing.user = User::named("outsider"), "no write access"),
        (|it| it.pull.head.repo = None, "from a fork"),
        (|it| it.pull.head.branch = "main".into(), "default branch"),
    ];
    for (change, expected) in rows {
        let mut facts = AdoptionFacts {
            pull: pull("writer", ""),
            default_branch: "main".into(),
            command: comment(30, "writer", "/rig adopt"),
            closed_issue: None,
        };
        change(&mut facts);
        let details = Details { last_edits: [(42, LastEdit::default())].into(), ..Details::default() };
        let outcome = match judge(|context| adoption::plan(&item(1).repo, &facts, &details, context)).unwrap()
        {
            RequestPlan::Start(work) => kind(&work.issue),
            RequestPlan::Answer { wake: Some(_), .. } => "joins".into(),
            RequestPlan::Answer { text, .. } => text.unwrap(),
        };
        assert!(outcome.contains(expected), "{outcome}, and not {expected}");
    }
}

#[test]
fn a_convoy_may_spend_an_items_budget_for_each_sub_issue_within_the_daily_cap() {
    for (their_own_sub_issues, expected) in
        [(&[0][..], 20.0), (&[0, 0, 0], 60.0), (&[0, 3], 80.0), (&[0; 9], 100.0)]
    {
        let mut look = Look::at_an_issue();
        look.call.query.has_not_begun = true;
        let child = |(number, total): (u64, &u64)| {
            let sub_issues_summary = Some(crate::facts::SubIssuesSummary { total: *total, completed: 0 });
            let issue = Issue { sub_issues_summary, state: "closed".into(), ..issue(number, "writer") };
            crate::facts::Related {
                reference: crate::reference::Reference::own(number),
                issue: Some(issue),
                status: None,
            }
        };
        look.facts.relations.children = (50..).zip(their_own_sub_issues).map(child).collect();
        assert_eq!(look.observation().relations.children.unwrap().budget_usd, Some(expected));
    }
}
