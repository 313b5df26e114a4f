//! An item, driven by hand.

mod failures;
mod github;
mod limits;
mod people;
mod plans;
mod stacks;
mod state;
mod turns;
mod writes;

use jiff::SignedDuration;
use rig_proto::Signal;
use serde_json::{Value, json};

use crate::{
    calls::*,
    contract::{Failure, Input},
    gate::{Defect, DraftSeen, GateWait, PrEnd, Refusal},
    machine::test_driver::{TestDriver, item, sha},
    names::Key,
    settings::policy::Policy,
    text::Truncated,
};

fn key(name: &str) -> Key {
    Key(format!("items/123456789/42/22222222222/{name}"))
}

fn observation(pr: Option<PrSeen>) -> Observation {
    Observation {
        pr,
        ..Observation::of(Ok(ItemPolicy::new(&Policy::default(), "main", false)), Relations::default())
    }
}

fn seen(head: char, refusal: Option<Refusal>) -> Option<PrSeen> {
    let checks = ChecksSeen { digest: "checks".into(), since: jiff::Timestamp::UNIX_EPOCH };
    let evidence = Some(key(&format!("checks-{head}")));
    Some(PrSeen {
        is_by_bots: false,
        new_base: None,
        caveats: None,
        allows_stacks: false,
        boarding: None,
        red_base: Truncated::default(),
        trunk_tip: Some(sha('0')),
        checklist: crate::gate::Checklist::of_an_unread_head(),
        head: sha(head),
        refusal,
        evidence,
        checks,
        review: None,
        review_summary: None,
        review_cost_usd: 0.0,
        base: None,
        ignored_failures: Truncated::default(),
        draft: DraftSeen::default(),
        is_queued: false,
        is_open_to_others: false,
        merged_uncleared: false,
    })
}

fn red() -> Option<Refusal> {
    Some(Refusal::Repair(Defect::FailedChecks(Truncated::from_iter(["tests"]))))
}

impl TestDriver {
    /// An item whose first look is in flight.
    fn claimed() -> Self {
        let mut driver = TestDriver::start(crate::issue::launch(&item(42)));
        driver.answer::<ClaimIssue>(Claim::Won(Box::new(Assignment {
            attempt: 22_222_222_222,
            by: "maintainer".into(),
            title: "t".repeat(160),
            url: "https://github.com/acme/app/issues/42".into(),
            branch: "rig/issue-42".into(),
            status_comment: 1,
            brief: Some(key("issue")),
            ..Assignment::default()
        })));
        driver
    }

    /// An item whose first turn is in flight.
    fn working() -> Self {
        let mut driver = Self::claimed();
        driver.answer::<Observe>(observation(None));
        driver.answer::<AskForPermits>(vec![Permit::OpenPr]);
        driver
    }

    /// An item whose PR is open at `a`, with a look in flight.
    fn checking() -> Self {
        let mut driver = Self::working();
        driver.opens_its_pr();
        driver
    }

    fn opens_its_pr(&mut self) {
        self.end_turn(DevStatus::Ready, Some('a'), 1.0);
        self.pushes_and_opens_its_pr();
    }

    fn pushes_and_opens_its_pr(&mut self) {
        self.answer::<Push>(Pushed::Done);
        let (url, branch) = ("https://github.com/acme/app/pull/57".into(), "rig/issue-42".into());
        self.answer::<Propose>(Ok(OpenedPr {
            number: 57,
            url,
            branch,
            base: "main".into(),
            head: sha('a'),
            is_own_draft: false,
        }));
    }

    fn end_turn(&mut self, status: DevStatus, commit: Option<char>, cost_usd: f64) {
        self.end_turn_leaving(&[], status, commit, cost_usd);
    }

    /// Ends the try in flight, which has saved a checkpoint unless it was free.
    fn end_try(&mut self, end: TurnEnd<DevOutcome>, cost_usd: f64) {
        let (worker, checkpoint) =
            ("dev-1".into(), self.call::<DevTurn>().map(|call| call.turn.epoch).filter(|_| cost_usd > 0.0));
        let (session_cost_usd, warnings) = (self.status().cost_usd + cost_usd, Vec::new());
        self.answer::<DevTurn>(TurnReport {
            worker,
            checkpoint,
            session_cost_usd,
            cost_is_estimate: false,
            warnings,
            end,
        });
    }

    fn end_turn_leaving(
        &mut self,
        uncommitted: &[&str],
        status: DevStatus,
        commit: Option<char>,
        cost_usd: f64,
    ) {
        let outcome =
            DevOutcome { uncommitted: uncommitted.iter().copied().collect(), ..self.outcome(status, commit) };
        self.end_try(TurnEnd::Finished(outcome), cost_usd);
    }

    fn outcome(&self, status: DevStatus, commit: Option<char>) -> DevOutcome {
        DevOutcome {
            read: self.call::<DevTurn>().expect("a turn is in flight").notes,
            status,
            message: key("message"),
            proposal: None,
            replies: None,
            commit: commit.map(sha),
            filings: Vec::new(),
            until: String::new(),
            reverts: None,
            uncommitted: Default::default(),
            has_evidence: true,
            plan: None,
            failed_verify: None,
            screenshots: None,
        }
    }

    fn sees(&mut self, head: char, refusal: Option<Refusal>) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        self.answer::<Observe>(observation(seen(head, refusal)));
        self.looks_before_its_turn();
    }

    /// Answers the look that an item takes when it has gone back to work.
    fn looks_before_its_turn(&mut self) {
        let Some(look) = self.call::<Observe>().filter(|_| self.last.state["work"]["stage"] == "working")
        else {
            return;
        };
        let head = self.status().head.chars().next();
        let busy = look.candidate.and_then(|it| it.busy).map(|busy| Refusal::Wait(GateWait::Item(busy)));
        self.answer::<Observe>(observation(head.and_then(|head| seen(head, busy))));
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
