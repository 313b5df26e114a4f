//! The rules, as tables over made-up facts.

mod heads;
mod hearing;
mod judging;
mod landing;
mod stacks;
mod starting;

use jiff::Timestamp;

use super::{
    Context,
    look::{self, Observed},
};
use crate::{
    calls::*,
    facts::*,
    gate::{Check, CheckState, Lineage, Rules},
    machine::test_driver::{item, sha},
    marker::{Kind, Marker},
    names::Attempt,
    settings::{Settings, policy::Policy},
};

const RIG: &str = "rig-dev[bot]";
const READY: &str = "agent-ready";
/// The id of the labelling, and the second in which it happened.
const ATTEMPT: u64 = 10;

/// Each id is also a time, in seconds.
fn at(id: u64) -> Timestamp {
    Timestamp::from_second(id.cast_signed()).unwrap()
}

fn writing(by: &str, body: &str) -> Writing {
    Writing { user: User::named(by), body: body.into(), ..Writing::default() }
}

fn comment(id: u64, by: &str, body: &str) -> Comment {
    Comment { id, writing: writing(by, body), created_at: at(id) }
}

fn rigs(kind: Kind) -> Marker {
    Marker::new(kind).with("attempt", ATTEMPT)
}

fn review(id: u64, by: &str, state: &str, head: char, body: &str) -> Review {
    Review {
        id,
        writing: writing(by, body),
        state: state.into(),
        commit_id: Some(sha(head)),
        submitted_at: Some(at(id)),
    }
}

fn event(id: u64, by: &str, kind: &str, label: &str) -> IssueEvent {
    let label = Some(Label { name: label.into() });
    IssueEvent {
        id,
        event: kind.into(),
        actor: User::named(by),
        created_at: at(id),
        label,
        ..IssueEvent::default()
    }
}

fn issue(number: u64, by: &str) -> Issue {
    let labels = vec![Label { name: READY.into() }];
    Issue {
        number,
        title: "A task".into(),
        writing: writing(by, "Do it."),
        state: "open".into(),
        labels,
        ..Issue::default()
    }
}

fn check(name: &str, state: CheckState) -> Check {
    Check { name: name.into(), reporter: "ci".into(), app: None, link: None, id: 1, state, event: None }
}

/// A PR at `b`, opened at `a`.
fn pull(by: &str, body: &str) -> Pull {
    let end =
        |branch: &str, digit| serde_json::json!({ "ref": branch, "sha": sha(digit), "repo": { "id": 1 } });
    let pull = serde_json::json!({
        "number": 57, "title": "A change", "user": { "login": by }, "body": body, "state": "open", "html_url": "",
        "created_at": at(20), "updated_at": at(20), "labels": [], "head": end("feature", 'b'), "base": end("main", '0'),
        "mergeable": true,
    });
    serde_json::from_value(pull).unwrap()
}

/// `writer` and `colleague` have write access. In the chat they are the users 1 and 2, and 3 is the `outsider`.
fn judge<T>(rule: impl FnOnce(&Context) -> T) -> T {
    let people =
        toml::from_str("writer.discord = '1'\ncolleague.discord = '2'\noutsider.discord = '3'").unwrap();
    let settings =
        Settings { repos: vec![item(1).repo], people, store: "ours".into(), ..Settings::default() };
    let rig = Identity { login: RIG.into(), app_slug: Some("rig-dev".into()), scopes: None };
    let reviewer =
        Identity { login: "rig-review[bot]".into(), app_slug: Some("rig-review".into()), scopes: None };
    let has_write_access = &|user: &User| ["writer", "colleague"].contains(&user.login.as_str());
    rule(&Context { now: at(1000), settings: &settings, rig: &rig, reviewer: &reviewer, has_write_access })
}

/// One look's call and facts.
struct Look {
    call: Observe,
    facts: Snapshot,
}

impl Look {
    fn at_an_issue() -> Self {
        let issue = issue(42, "writer");
        let call = Observe {
            attempt: Attempt { item: item(42), id: ATTEMPT },
            cursors: Cursors { text: look::text_digest(&issue), ..Cursors::default() },
            candidate: None,
            asked_at: None,
            threads: Vec::new(),
            room: 20,
            query: RelationsQuery::default(),
        };
        let facts = Snapshot {
            repo: RepoFacts {
                default_branch: "main".into(),
                lacks_its_base: false,
                policy: Ok(Policy::default()),
            },
            issue: Some(issue),
            events: vec![event(ATTEMPT, "writer", "labeled", READY)],
            conversation: Conversation::default(),
            threads: Vec::new(),
            progress: Vec::new(),
            pull: None,
            relations: RelationFacts::default(),
            stack: None,
            fleet: FleetStatus::default(),
            details: Details::default(),
            unread: None,
        };
        Self { call, facts }
    }

    /// rig pushed `b` in second 100. It has passed CI and the review, and lacks only an approval.
    fn at_a_pr() -> Self {
        let mut look = Self::at_an_issue();
        let checks = vec![check("tests", CheckState::Succeeded)];
        let digest = crate::gate::checks_digest(sha('b').as_str(), &[&checks[0]]);
        look.call.candidate = Some(Candidate {
            approved_by_signal: None,
            pr: 57,
            base: "main".into(),
            trunk_tip: Some(sha('0')),
            head: Some(sha('b')),
            last_push: Some(sha('b')),
            busy: None,
            overrides: Vec::new(),
            approvals_after: 0,
            approval_in_chat: None,
            checks: Some(ChecksSeen { digest, since: at(100) }),
            own_drafts: None,
            was_enqueued: false,
            caveats: None,
            checks_from: None,
            was_orphaned: false,
        });
        look.facts.pull = Some(PullFacts {
            pull: pull(RIG, &rigs(Kind::Pr).with("head", sha('a')).above("")),
            events: Vec::new(),
            checks,
            checks_are_partial: false,
            base_tip: Some(sha('0')),
            rules: Rules::default(),
            is_queued: false,
            lineage: Lineage::Contains,
        });
        let passed = Marker::new(Kind::Review).with("head", sha('b')).with("verdict", "passed").above("");
        look.facts.conversation.reviews.push(review(110, "rig-review[bot]", "APPROVED", 'b', &passed));
        look.facts.conversation.on_the_pr.push(comment(
            100,
            RIG,
            &rigs(Kind::Comment).with("head", sha('b')).above(""),
        ));
        look.facts.details = Details {
            line_comments: Some(Vec::new()),
            checks: [(sha('0'), Vec::new())].into(),
            train: Some(Default::default()),
            against_base: Some(crate::facts::AgainstBase { is_behind: false, changed_paths: None }),
            same_change: Some(Vec::new()),
            review_rules: Some(ReviewRules { rules: Rules::default(), unresolved_threads: 0 }),
            ..Details::default()
        };
        look
    }

    fn try_it(&self) -> Result<Observed, Missing> {
        judge(|context| look::observe(&self.call, &self.facts, context))
    }

    fn observation(&self) -> Observation {
        self.try_it().unwrap().observation
    }
}

/// The name of an enum's variant.
fn kind(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}
