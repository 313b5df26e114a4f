//! An item, driven by hand.

mod github;
mod people;
mod state;
mod turns;

use jiff::SignedDuration;
use rig_proto::Signal;
use serde_json::{Value, json};

use crate::{
    calls::*,
    contract::{Failure, Input},
    gate::{Awaiting, Defect, Names, PrEnd, Refusal},
    names::Key,
    parts::bench::{Bench, item, sha},
    policy::Policy,
};

fn key(name: &str) -> Key {
    Key(format!("items/123456789/42/22222222222/{name}"))
}

fn observation(pr: Option<PrSeen>) -> Observation {
    Observation {
        pr,
        ..Observation::of(Ok(Terms::new(&Policy::default(), "main", false)), Standing::default())
    }
}

fn seen(head: char, refusal: Option<Refusal>) -> Option<PrSeen> {
    let checks = ChecksSeen { digest: "checks".into(), since: jiff::Timestamp::UNIX_EPOCH };
    let evidence = Some(key(&format!("checks-{head}")));
    Some(PrSeen {
        checklist: crate::gate::Checklist::of_an_unread_head(),
        head: sha(head),
        refusal,
        evidence,
        checks,
        review: None,
        review_summary: None,
        review_cost_usd: 0.0,
        base: None,
        ignored_failures: Names::default(),
        draft: DraftSeen::default(),
        is_queued: false,
        merged_uncleared: false,
    })
}

fn red() -> Option<Refusal> {
    Some(Refusal::Repair(Defect::FailedChecks(Names::from_iter(["tests"]))))
}

impl Bench {
    /// An item whose first turn is in flight.
    fn working() -> Self {
        let mut bench = Bench::start(crate::issue::launch(&item(42)));
        bench.answer::<ClaimIssue>(Claim::Won(Box::new(Assignment {
            attempt: 22_222_222_222,
            by: "maintainer".into(),
            title: "t".repeat(160),
            url: "https://github.com/acme/app/issues/42".into(),
            branch: "rig/issue-42".into(),
            status_comment: 1,
            brief: Some(key("issue")),
            ..Assignment::default()
        })));
        bench.answer::<Observe>(observation(None));
        bench.answer::<AskForPermits>(vec![Permit::OpenPr]);
        bench
    }

    /// An item whose PR is open at `a`, with a look in flight.
    fn checking() -> Self {
        let mut bench = Self::working();
        bench.end_turn(DevStatus::Ready, Some('a'), 1.0);
        bench.answer::<Push>(Pushed::Done);
        let (url, branch) = ("https://github.com/acme/app/pull/57".into(), "rig/issue-42".into());
        bench.answer::<Propose>(Ok(OpenedPr {
            number: 57,
            url,
            branch,
            base: "main".into(),
            head: sha('a'),
            is_own_draft: false,
        }));
        bench
    }

    fn end_turn(&mut self, status: DevStatus, commit: Option<char>, cost_usd: f64) {
        let call = self.call::<DevTurn>().expect("a turn is in flight");
        let outcome = DevOutcome {
            read: call.notes,
            status,
            message: key("message"),
            proposal: None,
            replies: None,
            commit: commit.map(sha),
            filings: Vec::new(),
            until: String::new(),
            reverts: None,
        };
        let (worker, checkpoint) = ("dev-1".into(), Some(call.turn.epoch));
        let (session_cost_usd, end) = (self.status().cost_usd + cost_usd, TurnEnd::Finished(outcome));
        self.answer::<DevTurn>(TurnReport {
            worker,
            checkpoint,
            session_cost_usd,
            cost_is_estimate: false,
            asides: Vec::new(),
            end,
        });
    }

    fn sees(&mut self, head: char, refusal: Option<Refusal>) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        self.answer::<Observe>(observation(seen(head, refusal)));
    }

    fn hears(&mut self, heard: Heard) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        self.answer::<Observe>(Observation { heard: vec![heard], ..observation(None) });
    }

    fn told(&self, words: &str) -> usize {
        self.news.iter().filter(|line| line.contains(words)).count()
    }
}
