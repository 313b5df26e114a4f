//! Filing the issues that the agent asks for, starting children, and waking whoever an item's news concerns.

use jiff::Timestamp;
use rig_proto::{Signal, SignalPayload};
use serde::{Deserialize, Serialize};

use super::{Issue, Task, desired::Desired};
use crate::{
    calls::{
        ApproveAll, FileIssue, Filed, Filing, FilingKind, Parent, Permit, Priority, Purpose,
        StartAuthorization, StartIssues, SubIssueState, Target, Wake,
    },
    contract::{Route, json},
    machine::Step,
    messages,
    names::{Platform, digest},
    reasons::{Block, MAX_DEPTH, MAX_FILINGS, Notification, ShortCall, WaitReason},
    reference::Reference,
    settings::Settings,
    text::{MAX_REASON, clip},
    watch::Watch,
};
use jiff::SignedDuration;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Family {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unfiled: Vec<Filing>,
    asked_at: Timestamp,
    filed: usize,
    /// Whether any issue has this one as its parent.
    pub has_children: bool,
    /// The id of a `/rig approve all` without a code, until it is answered.
    asks_for_a_code: Option<u64>,
}

impl Family {
    /// A person said to go on without the one that GitHub refuses.
    pub fn drop_refused(&mut self) {
        self.unfiled.drain(..self.unfiled.len().min(1));
    }

    pub fn has_unfiled(&self) -> bool {
        !self.unfiled.is_empty()
    }
}

impl Issue {
    /// Returns the block, if a prerequisite is past the caps.
    pub(super) fn queue_filings(&mut self, filings: Vec<Filing>, step: &mut Step) -> Option<Block> {
        let mut block = None;
        for filing in filings {
            let is_within_caps = self.depth() < MAX_DEPTH && self.work.family.filed < MAX_FILINGS;
            let family = &mut self.work.family;
            match (is_within_caps, filing.kind) {
                (true, _) => {
                    (family.filed, family.asked_at) = (family.filed + 1, step.now);
                    family.unfiled.push(filing);
                }
                (false, FilingKind::Prerequisite) => block = Some(Block::TooManyIssues),
                (false, _) => self.tell(Notification::FollowUpDropped, step),
            }
        }
        block
    }

    fn depth(&self) -> u32 {
        self.work.assignment.as_ref().map_or(0, |it| it.depth)
    }

    fn parent_for(&self, kind: FilingKind) -> Option<u64> {
        match kind {
            FilingKind::Prerequisite => Some(self.item.number),
            FilingKind::NeededFollowUp => self.work.relatives.ancestry.as_ref()?.convoy,
            FilingKind::FollowUp => None,
        }
    }

    pub(super) fn file_issue(&mut self, step: &mut Step) {
        if let Some(Filing { text, kind }) = self.work.family.unfiled.first().cloned()
            && self.running.may_start(Task::File, step)
        {
            let is_on_a_mac = self.work.policy().is_some_and(|policy| policy.platform == Platform::Macos);
            let call = FileIssue {
                withholds_body: false,
                repo: self.item.repo.clone(),
                text,
                lead: messages::filing_lead(kind, self.item.number),
                purpose: if kind == FilingKind::Prerequisite {
                    Purpose::Prerequisite
                } else {
                    Purpose::FollowUp
                },
                since: self.work.family.asked_at,
                parent: self.parent_for(kind),
                labels: is_on_a_mac.then(|| step.settings.labels.macos.clone()).into_iter().collect(),
                depth: self.depth() + 1,
            };
            let summary =
                if kind == FilingKind::Prerequisite { "File a prerequisite" } else { "File a follow-up" };
            self.running.start(Task::File, call, summary, step.on_conductor(), step);
        }
        self.wait_on(WaitReason::Call(ShortCall::File), step);
    }

    pub(super) fn absorb_filing(&mut self, filed: Result<Filed, String>, step: &mut Step) {
        let Some(kind) = self.work.family.unfiled.first().map(|filing| filing.kind) else { return };
        let Filed { number, is_a_sub_issue } = match filed {
            Ok(filed) => filed,
            Err(why) => return self.work.hold.block = Some(Block::IssueRefused(clip(&why, MAX_REASON))),
        };
        self.work.family.unfiled.remove(0);
        if kind == FilingKind::Prerequisite {
            self.work.relatives.prerequisite = Some(number);
        }
        self.tell(
            Notification::Filed { number, kind, parent: self.parent_for(kind).filter(|_| is_a_sub_issue) },
            step,
        );
    }

    pub(super) fn start_children(&mut self, step: &mut Step) {
        if let (Some(children), Some(assignment)) = (&self.work.relatives.children, &self.work.assignment)
            && self.is_fresh()
            && self.running.may_start(Task::StartChildren, step)
        {
            let authorization = StartAuthorization {
                by: (!assignment.is_by_policy).then(|| assignment.by.clone()),
                parent: Some(Parent { attempt: self.attempt(), is_convoy: children.is_convoy }),
                // Last in, first out.
                priority: if children.is_convoy { self.priority() } else { Priority::High },
                ..StartAuthorization::default()
            };
            let summary = format!(
                "Start {}",
                messages::few(&children.to_start.iter().copied().map(Reference::own).collect())
            );
            let call = StartIssues {
                repo: self.item.repo.clone(),
                numbers: children.to_start.clone(),
                authorization,
            };

            self.running.start(Task::StartChildren, call, summary, step.on_conductor(), step);
        }
        self.running.cancel(Task::Turn, step);
        self.wait_on(WaitReason::Call(ShortCall::StartChildren), step);
    }

    pub(super) fn approve_all(&mut self, code: Option<String>, by: String, comment: u64, step: &mut Step) {
        let Some(code) = code else { return self.work.family.asks_for_a_code = Some(comment) };
        let call = ApproveAll { parent: self.attempt(), code, by, comment };
        // The command is heard only once, so this call outlasts an outage.
        let route = Route { tries: 0, total_timeout: SignedDuration::from_hours(24), ..step.on_conductor() };
        self.running.start(Task::ApproveAll, call, "Approve the sub-issues", route, step);
    }

    /// The look that heard the question has also read the sub-issues, so the answer follows that.
    pub(super) fn tell_the_code(&mut self, step: &mut Step) {
        if let Some(comment) = self.work.family.asks_for_a_code.take() {
            let offer = self.work.relatives.children.as_ref().and_then(|it| it.offer.clone());
            self.tell(Notification::ApprovalOffer { offer, comment }, step);
        }
    }

    /// Children read a pause and a budget from their parents' status, and parents add up what their children spent.
    pub(super) fn news_for_relatives(&self, settings: &Settings) -> Option<Desired> {
        let work = &self.work;
        let for_parents = work
            .relatives
            .ancestry
            .as_ref()
            .map(|it| (&it.numbers, work.cost_usd(), SubIssueState::of(&self.status(settings))));
        let for_children = work.family.has_children.then(|| (self.holds_its_children(), self.budget_usd()));
        (for_parents.is_some() || for_children.is_some()).then(|| {
            let version = digest(&json(&(for_parents, for_children)).to_string());
            self.wake_relatives(Task::Spread, for_children.is_some()).version(version)
        })
    }

    /// The items that this one blocks begin on its head, follow it, and give up their permits when it gives up its own.
    pub(super) fn news_for_dependants(&self) -> Option<Desired> {
        let (head, permit) = (self.stackable_head(), self.work.permits.holds(Permit::OpenPr));
        let was_built_on = self.work.written.has_written(Task::WakeDependants) && self.pr().is_some();
        if head.is_none() && (permit || !was_built_on) {
            return None;
        }
        let version =
            digest(&json(&(head, permit, self.work.change.stack.as_ref().map(|it| &it.below))).to_string());
        let target = Target::Watchers(vec![Watch::Other(Reference::to(&self.item)).key(&self.item.repo)]);
        let call = Wake { target, signal: Signal::Refresh, payload: SignalPayload::from_intake("issue") };
        Some(Desired::new(Task::WakeDependants, call, "Wake the items that it blocks").version(version))
    }

    /// Wakes the item's parents, and with `and_watchers` also its children and the items that it blocks.
    pub(super) fn wake_relatives(&self, task: Task, and_watchers: bool) -> Desired {
        let parents =
            self.work.relatives.ancestry.iter().flat_map(|it| &it.numbers).copied().map(Watch::Issue);
        let watches = parents.chain(and_watchers.then(|| Watch::Other(Reference::to(&self.item))));
        let target = Target::Watchers(watches.map(|watch| watch.key(&self.item.repo)).collect());
        let call = Wake { target, signal: Signal::Refresh, payload: SignalPayload::from_intake("issue") };
        Desired::new(task, call, "Wake the items that this concerns")
    }

    pub(super) fn holds_its_children(&self) -> bool {
        self.work.hold.paused || self.work.hold.park.as_ref().is_some_and(|park| !park.by_agent)
    }

    /// What the item and all under it may have spent. 0 if it has no budget of its own.
    pub(super) fn budget_usd(&self) -> f64 {
        self.work
            .policy()
            .filter(|_| self.work.relatives.has_own_budget())
            .map_or(0.0, |policy| self.work.budget.ceiling_usd(policy))
    }
}
