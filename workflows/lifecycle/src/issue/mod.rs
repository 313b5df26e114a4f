//! The machine that takes one issue from its label to its merge.

mod begin;
mod budget;
mod chat;
mod checking;
mod claim;
mod details;
mod family;
mod hold;
mod inbox;
mod landing;
mod merging;
mod next_action;
mod observation;
mod outbox;
mod park;
mod permits;
mod plan;
mod pr;
mod reconcile;
mod relations;
mod repair;
mod results;
mod signals;
mod stage;
#[cfg(test)]
mod tests;
mod turns;
mod view;
mod wind_up;

pub use details::{Details, details};
use jiff::Timestamp;
pub use next_action::{NextAction, Verdict, first_action, has_an_attempt, next_action};
use serde::{Deserialize, Serialize};

use self::{
    budget::Budget,
    family::Family,
    hold::Hold,
    inbox::Inbox,
    landing::Landed,
    outbox::Outbox,
    permits::Permits,
    pr::{HumanFix, Pr},
    relations::Relatives,
    stage::{Delivery, Stage},
    wind_up::WindUp,
};
use crate::{
    calls::{Assignment, Decline, ItemPolicy},
    contract::{Input, Launch, Machine, Start, View},
    machine::{
        Lifecycle, Step, freshness::Freshness, running::Running, session::Session, signals::Signals,
        wait::Wait,
    },
    names::{Attempt, Item, Sha},
    reasons::{Ending, Notification},
    settings::{
        Settings,
        model_choice::{ModelChoice, Role},
    },
};

pub fn launch(item: &Item) -> Launch {
    let state = serde_json::json!({ "item": item });
    Launch { machine: Machine::Issue, id: item.to_string(), start: Start { state, inputs: Vec::new() } }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Issue {
    item: Item,
    #[serde(default)]
    running: Running<Task>,
    #[serde(default)]
    signals: Signals,
    #[serde(default)]
    work: Work,
}

/// Everything that belongs to one attempt. Labelling the issue again replaces it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    assignment: Option<Assignment>,
    declined: Option<Decline>,
    /// Until then a read may miss what a wake-up was about.
    news_shows_by: Option<Timestamp>,
    terms: Option<Result<ItemPolicy, String>>,
    stage: Stage,
    hold: Hold,
    wait: Option<Wait>,
    look: Freshness,
    session: Session,
    budget: Budget,
    inbox: Inbox,
    outbox: Outbox,
    permits: Permits,
    autofix_is_off: bool,
    /// By `/rig allow`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allowed_hosts: Vec<String>,
    /// Whether the turn in flight has yet to hear of the newest of those.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_new_hosts: bool,
    /// When a commit that needed an approval for its push was pushed. One from the chat that is older was for that.
    approved_push_at: Option<jiff::Timestamp>,
    /// By `/rig model` and `/rig effort`, which win over the labels.
    commanded: ModelChoice,
    labelled: ModelChoice,
    /// The work that the agent last called ready, until it is pushed. A message may come between.
    unpushed: Option<Delivery>,
    last_push: Option<Sha>,
    /// A person said to go on with a branch that no longer has the last push.
    rewrite_accepted: bool,
    /// Approvals up to this comment id were for pushing a commit, not for merging it.
    approvals_after: u64,
    pr: Option<Pr>,
    human_fix: HumanFix,
    order: Relatives,
    family: Family,
    /// By the last policy that could be read.
    needs_smoke: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    landed: Option<Landed>,
    /// The agent said that its work takes the merged change back.
    reverts: bool,
    /// The last PR that the item has left behind.
    former_pr: Option<u64>,
    has_ended_its_review: bool,
    ending: Option<Ending>,
    wind_up: WindUp,
}

/// What a call in flight is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Task {
    Claim,
    Observe,
    Keep,
    Adopt,
    Turn,
    HandOver,
    Push,
    Propose,
    Draft,
    Rerun,
    Update,
    Merge,
    Permits,
    WakeReviewer,
    AskReviewer,
    Status,
    Comment,
    Chat,
    ConductorChat,
    Record,
    Close,
    DismissReviewer,
    Clear,
    File,
    StartChildren,
    Spread,
    Label,
    Reopen,
    EndFormerReview,
    Announce,
}

impl Lifecycle for Issue {
    fn absorb(&mut self, input: Input, step: &mut Step) -> serde_json::Result<()> {
        match input {
            Input::Signal { name, payload } => self.absorb_signal(name, payload, step),
            Input::Finished { id, result } => self.absorb_result(id, result, step)?,
            Input::CancelRequested => self.end(Ending::Cancelled { by: None }),
            Input::HistoryFull => {
                [Task::Turn, Task::Push].into_iter().for_each(|task| self.running.cancel(task, step))
            }
        }
        Ok(())
    }

    fn advance(&mut self, step: &mut Step) {
        self.wake_if_it_is_time(step);
        while self.begin(plan::plan(self, step.settings), step).is_continue() {}
        self.reconcile(step);
    }

    fn view(&self, settings: &Settings) -> View {
        view::view(self, settings)
    }
}

impl Issue {
    fn attempt(&self) -> Attempt {
        Attempt { item: self.item.clone(), id: self.work.assignment.as_ref().map_or(0, |it| it.attempt) }
    }

    /// Of the open PR, or else of the last that was merged.
    fn head(&self) -> Option<&Sha> {
        self.work.pr.as_ref().map(|pr| &pr.head).or(self.work.landed.as_ref().map(|it| &it.head))
    }

    fn pr_number(&self) -> Option<u64> {
        self.work.pr.as_ref().map(|pr| pr.number).or(self.work.landed.as_ref().map(|it| it.pr))
    }

    /// The first ending stands, except that a merge is a fact.
    fn end(&mut self, ending: Ending) {
        if self.work.ending.is_none() || ending == Ending::Merged {
            self.work.ending = Some(ending);
            self.work.look.invalidate();
        }
    }

    /// A call in flight may yet bring a PR, which then needs its last look.
    fn has_ended_for_good(&self) -> bool {
        self.work.has_ended() && !self.running.has(Task::Propose) && !self.running.has(Task::Adopt)
    }

    fn tell(&mut self, notice: Notification, step: &mut Step) {
        let head = self.head().cloned();
        let occasion = (self.attempt().id, self.work.session.finished_turns, self.work.hold.resumes);
        if let Some(queued) = self.work.outbox.address(notice, head, occasion) {
            step.news.push(crate::messages::news(
                &queued.notice,
                &self.subject(queued.head.as_ref(), step.settings),
            ));
            self.work.outbox.send(queued, &step.settings.chat);
        }
    }
}

impl Work {
    fn terms(&self) -> Option<&ItemPolicy> {
        self.terms.as_ref()?.as_ref().ok()
    }

    fn choice(&self, role: Role, settings: &Settings) -> ModelChoice {
        let starter = self.assignment.as_ref().map_or("", |it| &it.by);
        self.commanded.clone().or(self.labelled.clone()).or(settings.choice_of(starter, role))
    }

    fn cost_usd(&self) -> f64 {
        self.session.cost_usd + self.budget.reviews_usd()
    }

    /// Its children spend the same budget.
    fn usd_left(&self, terms: &ItemPolicy) -> f64 {
        self.budget.usd_left(self.cost_usd(), terms)
    }

    /// Whether the ending may be acted on: never while a merge may have happened, or may yet.
    fn has_ended(&self) -> bool {
        match &self.ending {
            None => false,
            Some(Ending::Merged) => true,
            // One more look finds a merge that came first, or else takes back the gate's green.
            Some(_) if self.pr.is_some() && !self.wind_up.has_begun() => {
                self.stage != Stage::Merging && self.look.is_fresh()
            }
            Some(_) => self.assignment.is_some(),
        }
    }
}
