//! All that an item stores. Any change but an optional field or a new variant needs a step in `migration.rs`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    budget::Budget,
    change::{Change, HumanFix, Pr},
    family::Family,
    hold::Hold,
    inbox::Inbox,
    landing::Landed,
    outbox::Outbox,
    permits::Permits,
    relations::Relatives,
    transitions::{CurrentStage, Stage},
    wind_up::WindUp,
};
use crate::{
    calls::{Assignment, Decline, ItemPolicy},
    machine::{
        Step, freshness::Freshness, reconciler::Reconciler, running::Running, session::Session,
        signals::Signals, wait::Wait,
    },
    messages,
    names::{Attempt, Item, Key, Sha},
    reasons::{Ending, Notification},
    settings::{
        Settings,
        model_choice::{ModelChoice, Role},
    },
};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Issue {
    pub(super) item: Item,
    #[serde(default)]
    pub(super) running: Running<Task>,
    #[serde(default)]
    pub(super) signals: Signals,
    #[serde(default)]
    pub(super) work: Work,
}

/// Everything that belongs to one attempt. Labelling the issue again replaces it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Work {
    pub assignment: Option<Assignment>,
    pub declined: Option<Decline>,
    /// GitHub's API can lag behind its webhooks, so a read that finds no labelling is believed only after this time.
    pub news_shows_by: Option<Timestamp>,
    /// `Err` says what is wrong with the policy file.
    pub policy: Option<Result<ItemPolicy, String>>,
    /// Whether the last policy that could be read has smoke checks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_smoke: bool,

    pub stage: CurrentStage,
    pub hold: Hold,
    pub ending: Option<Ending>,
    pub wind_up: WindUp,
    /// What the last plan waits for. It is kept so that the wait's deadline stays the same from step to step.
    pub wait: Option<Wait>,

    pub change: Change,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<Landed>,
    /// The last PR that the item has left behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_pr: Option<u64>,
    /// rig's own branch of the last PR that was merged, and its head then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_branch: Option<(String, Sha)>,
    /// The same of the PR that this one was stacked on, whose own item could not delete it then.
    pub lower_branch: Option<(String, Sha)>,
    pub riding: Option<super::riding::Riding>,
    pub human_fix: HumanFix,
    /// When the last PR was merged, if rig did that itself and heard the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_at: Option<Timestamp>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub planning: Option<super::planning::Planning>,
    pub session: Session,
    pub inbox: Inbox,
    /// The agent's newest question.
    pub question: Option<Key>,
    pub budget: Budget,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub autofix_is_off: bool,
    /// The hosts that `/rig allow` has opened.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    /// Whether the turn in flight has yet to hear of the newest allowed host.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_new_hosts: bool,
    /// What `/rig agent`, `/rig model` and `/rig effort` chose. It wins over what the labels choose.
    pub commanded: ModelChoice,
    pub labelled: ModelChoice,

    pub relatives: Relatives,
    pub family: Family,
    pub permits: Permits,

    pub freshness: Freshness,
    /// How many calls have finished that may have changed what a look finds.
    pub finished_writes: u32,
    pub outbox: Outbox,
    pub written: Reconciler<Task>,
}

/// What a call in flight is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Task {
    // The plan, a signal or a look starts these.
    Claim,
    Observe,
    Keep,
    Adopt,
    Turn,
    HandOver,
    Push,
    Propose,
    Rerun,
    Update,
    Restack,
    Merge,
    File,
    FileStep,
    StartChildren,
    ApproveAll,
    // The reconciler starts these, from `desired.rs`.
    CloseGate,
    OpenGate,
    Draft,
    WithdrawReview,
    WakeReviewer,
    AskReviewer,
    EndFormerReview,
    RecordAdoption,
    Permits,
    Ride,
    RecordStack,
    Retarget,
    Status,
    Label,
    Reopen,
    Spread,
    WakeDependants,
    Comment,
    LateComment,
    RequestReview,
    DeleteBranch,
    DeleteLowerBranch,
    Attend,
    Chat,
    ConductorChat,
    Acknowledge,
    Record,
    Close,
    Announce,
    DismissReviewer,
    Clear,
}

impl Task {
    /// Whether a failure of this call is taken for an outage. Once the item has ended, its record stands in for its looks.
    pub fn shows_an_outage(self) -> bool {
        matches!(self, Self::Claim | Self::Observe | Self::Record)
    }

    /// Whether a look that began before this call finished is out of date, even if the call failed.
    pub fn changes_the_facts(self) -> bool {
        use Task::*;
        matches!(
            self,
            Push | Propose
                | Rerun
                | Update
                | Restack
                | Retarget
                | Merge
                | File
                | FileStep
                | StartChildren
                | Draft
                | Reopen
                | WithdrawReview
        )
    }
}

impl Issue {
    pub(super) fn attempt(&self) -> Attempt {
        Attempt { item: self.item.clone(), id: self.work.assignment.as_ref().map_or(0, |it| it.attempt) }
    }

    pub(super) fn pr(&self) -> Option<&Pr> {
        self.work.change.pr.as_ref()
    }

    pub(super) fn change_pr(&mut self, change: impl FnOnce(&mut Pr)) {
        if let Some(pr) = &mut self.work.change.pr {
            change(pr);
        }
    }

    /// The head of the open PR, or else of the last one that was merged.
    pub(super) fn head(&self) -> Option<&Sha> {
        self.pr().map(|pr| &pr.head).or(self.work.landed.as_ref().map(|it| &it.head))
    }

    pub(super) fn pr_number(&self) -> Option<u64> {
        self.pr().map(|pr| pr.number).or(self.work.landed.as_ref().map(|it| it.pr))
    }

    /// The first ending stands, except that a merge is a fact.
    pub(super) fn end(&mut self, ending: Ending) {
        if self.work.ending.is_none() {
            self.running.restart_failing();
            self.hurry_the_next_look();
        }
        if self.work.ending.is_none() || ending == Ending::Merged {
            self.work.ending = Some(ending);
        }
    }

    /// Whether the ending may be acted on: never while a merge may have happened, or may yet.
    pub(super) fn has_ended(&self) -> bool {
        match (&self.work.ending, self.pr()) {
            (None, _) => false,
            (Some(Ending::Merged), _) => true,
            // The gate is closed first. One more look then finds a merge that came before that.
            (Some(_), Some(pr)) if !self.work.wind_up.has_begun() => {
                *self.work.stage != Stage::Merging && !pr.gate_may_be_green() && self.is_fresh()
            }
            (Some(_), _) => self.work.assignment.is_some(),
        }
    }

    /// A call in flight may yet bring a PR, which then needs its last look.
    pub(super) fn has_ended_for_good(&self) -> bool {
        self.has_ended() && !self.running.has_any(&[Task::Propose, Task::Adopt])
    }

    pub(super) fn cancel_work_on_the_branch(&mut self, step: &mut Step) {
        self.running.cancel(Task::Turn, step);
        self.running.cancel(Task::Push, step);
    }

    pub(super) fn tell(&mut self, notice: Notification, step: &mut Step) {
        let head = self.head().cloned();
        let occasion = (self.attempt().id, self.work.session.finished_turns, self.work.hold.resumes);
        if let Some(queued) = self.work.outbox.address(notice, head, occasion) {
            step.news
                .push(messages::news(&queued.notice, &self.subject(queued.head.as_ref(), step.settings)));
            // GitHub tells nobody of their own comments, so with one token and no chat only the terminal can.
            step.rings |= queued.notice.needs_an_answer()
                && step.settings.token_owner.is_some()
                && !step.settings.chat.is_on;
            self.work.outbox.send(queued, &step.settings.chat);
        }
    }
}

impl Work {
    pub fn policy(&self) -> Option<&ItemPolicy> {
        self.policy.as_ref()?.as_ref().ok()
    }

    pub fn choice(&self, role: Role, settings: &Settings) -> ModelChoice {
        let starter = self.assignment.as_ref().map_or("", |it| &it.by);
        let mut labelled = self.labelled.clone();
        if self.commanded.agent.is_some() {
            // A label's model is for the agent that would work without the command.
            labelled.agent = settings.choose(labelled.clone(), starter, Role::Developer).agent;
        }
        settings.choose(self.commanded.clone().or(labelled), starter, role)
    }

    pub fn cost_usd(&self) -> f64 {
        self.session.cost_usd + self.budget.reviews_usd()
    }

    /// The item's children spend the same budget.
    pub fn usd_left(&self, policy: &ItemPolicy) -> f64 {
        self.budget.usd_left(self.cost_usd(), policy)
    }
}
