//! Nothing twice, and everything bounded: judged as each call is ordered or takes effect.

use rig_lifecycle::{
    calls::{AgentInput, Call, DevTurn, Merge, PlanTurn, PostComment, Propose, PublishReview, Push},
    command::Command,
    contract::{Machine, Run},
    names::{Attempt, Key},
};
use rig_proto::Status;
use serde::Deserialize;

use crate::{forge::commit_id, world::World};

impl World {
    pub fn check_order(&mut self, run: &Run) {
        let attempt = match run.name.as_str() {
            DevTurn::NAME => {
                let call = DevTurn::deserialize(&run.input).unwrap();
                self.check_caps(&call);
                self.check_blockers(&call);
                &run.input["turn"]["attempt"]
            }
            Merge::NAME => &run.input["look"]["attempt"],
            Push::NAME | Propose::NAME => &run.input["attempt"],
            _ => return,
        };
        let has_ended = attempt["id"].as_u64().is_some_and(|id| self.store.endings.contains_key(&id));
        self.require(!has_ended, || format!("an ended attempt went on to {}", run.name));
    }

    fn check_caps(&mut self, DevTurn { turn, .. }: &DevTurn) {
        let attempt = &turn.attempt;
        let spent = self.store.sessions.get(&(attempt.item.number, attempt.id)).map_or(0.0, |it| it.cost_usd);
        let unknown = f64::from(self.ledger.attempts.entry(attempt.id).or_default().lost_replies);
        let granted = self.scenario.policy.budget_usd * self.grants(attempt) as f64;
        let is_within = turn.max_usd > 0.0 && spent - unknown + turn.max_usd <= granted;
        self.require(is_within, || {
            format!("with ${spent} of ${granted} spent, a turn got ${}", turn.max_usd)
        });

        // An item counts from its first turn until it ends.
        let at_work = self.workflows.values().filter(|it| {
            let id = it.state["work"]["assignment"]["attempt"].as_u64();
            it.machine == Machine::Issue
                && !matches!(it.view.phase.as_str(), "done" | "cancelled")
                && it.state["work"]["relatives"]["ancestry"]["is_mending"] != true
                && id.is_some_and(|id| {
                    self.ledger.attempts.contains_key(&id) && !self.ledger.rested.contains(&id)
                })
        });
        let (count, cap) = (at_work.count(), self.scenario.settings.caps.open_prs.get());
        self.require(count <= cap, || format!("{count} items are at work, and the cap is {cap}"));
    }

    /// Each `resume` may grant a spent cap again.
    pub(super) fn grants(&self, attempt: &Attempt) -> usize {
        1 + self.ledger.resumes_by_hand
            + self.count_commands(attempt.item.number, attempt.id, &Command::Resume)
    }

    fn count_commands(&self, issue: u64, attempt: u64, command: &Command) -> usize {
        self.forge.said_to(issue, attempt).filter(|it| it.command.as_ref() == Some(command)).count()
    }

    pub fn check_finished_turn(&mut self, call: &DevTurn) {
        let attempt = &call.turn.attempt;
        for note in &call.notes {
            let AgentInput::Stored(key) = note else { continue };
            let is_new = self.ledger.attempts.entry(attempt.id).or_default().read.insert(key.clone());
            // A person may have a repair tried again.
            let is_repair = self.kind_of_repair(key).is_some();
            self.reached.extend(is_repair.then_some("repair"));
            let may_repeat = is_repair && self.grants(attempt) > 1;
            self.require(is_new || may_repeat, || format!("a second turn was paid for {}", key.0));
        }
        let policy = self.scenario.policy.clone();
        for (kind, cap) in [("checks", policy.max_repairs), ("findings", policy.max_reviews)] {
            let read = self.ledger.attempts[&attempt.id].read.iter();
            let count = read.filter(|key| self.kind_of_repair(key) == Some(kind)).count();
            let allowed = cap as usize * self.grants(attempt);
            self.require(count <= allowed, || {
                format!("{count} repairs of {kind}, and {allowed} are allowed")
            });
        }
    }

    /// The architect needs no permit, so its item does not count as at work.
    pub fn witness_planning(&mut self, call: &PlanTurn) {
        let id = call.turn.attempt.id;
        for note in &call.notes {
            let AgentInput::Stored(key) = note else { continue };
            let is_new = self.ledger.attempts.entry(id).or_default().read.insert(key.clone());
            self.require(is_new, || format!("a second turn was paid for {}", key.0));
        }
        self.ledger.rested.insert(id);
    }

    fn kind_of_repair(&self, key: &Key) -> Option<&'static str> {
        let is_rigs = |id: &str| {
            self.forge.prs.values().flat_map(|pr| &pr.rig_reviews).any(|it| it.id.to_string() == id)
        };
        match key.0.rsplit('/').next()?.split_once('-')? {
            ("checks", _) => Some("checks"),
            ("smoke", _) => Some("smoke"),
            ("review", id) if is_rigs(id) => Some("findings"),
            _ => None,
        }
    }

    pub fn check_push(&mut self, call: &Push) {
        let commit = commit_id(&call.commit);
        let is_approved = (self.forge.said_to(call.attempt.item.number, call.attempt.id))
            .any(|it| it.command == Some(Command::Approve(None)) && it.head == Some(commit));
        let is_allowed = is_approved || !self.forge.commits[commit].changes_workflows;
        self.require(is_allowed, || "a change to a workflow file was pushed unapproved".into());
        let has_failed = self.forge.fails_verify(commit);
        self.require(!has_failed, || "a commit that had failed `verify` was pushed".into());
    }

    pub fn check_findings(&mut self, call: &PublishReview) {
        let (pr, head) = (&self.forge.prs[&call.attempt.item.number], commit_id(&call.head));
        let earlier = pr.rig_reviews.iter().filter(|review| review.head == head).count();
        let asked = self.count_commands(pr.issue, pr.attempt, &Command::Review);
        self.require(earlier <= asked, || format!("{} was reviewed again unasked", call.head.short()));
        let mut heads = self.forge.same_change(head).chain([head]).map(crate::forge::sha);
        let is_of_this_head =
            call.findings.as_ref().map_or(true, |key| heads.any(|it| key.0.ends_with(it.as_str())));
        drop(heads);
        self.require(is_of_this_head, || "a review was published for a change that it did not read".into());
    }

    /// Notes the occasion of each letter as it is written, since it may be posted much later.
    pub(super) fn witness_letters(&mut self, id: &str) {
        let work = &self.workflows[id].state["work"];
        // A letter that is written in the step that takes a `resume` may be from before that.
        let resumes = work["hold"]["resumes"].as_u64().unwrap_or_default();
        let resumes = (self.ledger.resumes.insert(id.to_owned(), resumes).unwrap_or_default(), resumes);
        for queued in work["outbox"]["queue"].as_array().into_iter().flatten().map(|entry| &entry[0]) {
            let cause = queued["cause"].as_str().unwrap_or_default().to_owned();
            self.ledger.occasions.entry(cause).or_insert_with(|| {
                let (hold, turns) = (&work["hold"], &work["session"]["finished_turns"]);
                let is_about_the_head = work["stage"] == "checking" && hold["block"].is_null();
                let notice = queued["notice"].to_string();
                let lapsed = notice.split_once("lapsed").map_or("", |(_, approval)| approval);
                let answered = format!(
                    "{}{}{lapsed}",
                    queued["notice"]["needs"]["plan_approval"],
                    [
                        "unclear",
                        "help",
                        "not_parked",
                        "no_agent",
                        "allowed",
                        "not_allowed",
                        "too_late_to_plan"
                    ]
                    .map(|kind| queued["notice"][kind].to_string())
                    .concat()
                );
                format!("{turns} {answered} {resumes:?} {:?}", is_about_the_head.then_some(&queued["head"]))
            });
        }
    }

    /// The same words need a new occasion: a finished turn, a `resume`, a command or an approval to answer,
    /// or a new head that they are about.
    pub fn check_comment(&mut self, PostComment { attempt, on, post, .. }: &PostComment) {
        let occasion = self.ledger.occasions.get(&post.cause);
        let words = format!("{on} {} {occasion:?} {} {:?}", attempt.id, post.text, post.quote);
        let is_new = self.ledger.comments.insert(words);
        self.require(is_new, || format!("rig said twice on #{on}: {}", post.text));
    }

    pub fn check_record(&mut self, attempt: &Attempt, status: &Status) {
        self.reached.insert(if status.phase == "done" { "done" } else { "cancel" });
        if status.phase == "done" {
            self.check_done(attempt);
        }
    }
}
