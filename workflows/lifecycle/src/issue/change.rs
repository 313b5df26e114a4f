//! One branch and its pull request. An item that must repair a smoke check begins another.

use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::transitions::Delivery;
use crate::{
    calls::{OpenedPr, PrSeen},
    gate::{Approval, Defect, GateWait, Override, Refusal, Requirement},
    names::{Key, Sha, digest},
    text::Truncated,
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    /// `None` until a look has found an unused name for a later change.
    pub branch: Option<String>,
    pub pr: Option<Pr>,
    /// The work that the agent last called ready, until it is pushed. A message may come between.
    pub unpushed: Option<Delivery>,
    /// A person has handed work back, and the agent has yet to call it ready.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_handed_back: bool,
    pub last_push: Option<Sha>,
    /// The screenshots that people have yet to be shown.
    pub screenshots: Option<Key>,
    /// Present while the branch builds on another item's PR.
    pub stack: Option<super::stacking::Stack>,
    /// The head with which the branch last followed that PR or left it, unless the agent has pushed since.
    pub restacked_to: Option<Sha>,
    /// If the branch began in a stack, every check that passed on this commit must run on it too.
    pub checks_from: Option<Sha>,
    /// The files that the agent had changed and not committed, when it last called its work ready.
    #[serde(skip_serializing_if = "Truncated::is_empty")]
    pub uncommitted: Truncated,
    /// A person said to go on with a branch that no longer has the last push.
    #[serde(skip_serializing_if = "Not::not")]
    pub rewrite_accepted: bool,
    /// Approvals up to this comment id were for pushing a commit, not for merging it.
    pub approvals_after: u64,
    /// Approvals in the chat up to this time were for pushing a commit, not for merging it.
    pub approved_push_at: Option<Timestamp>,
    /// The agent said that this change takes the merged one back.
    #[serde(skip_serializing_if = "Not::not")]
    pub reverts: bool,
    /// Whether the PR has a comment that names a chat thread.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_linked_to_a_thread: bool,
}

impl Change {
    /// The commit that the PR's head must contain. One from before a restack has another diff than it was approved with.
    pub fn expected_head(&self) -> Option<&Sha> {
        self.restacked_to.as_ref().or(self.last_push.as_ref()).filter(|_| !self.rewrite_accepted)
    }

    /// The commit that the branch must contain.
    pub fn expected_push(&self) -> Option<&Sha> {
        self.last_push.as_ref().filter(|_| !self.rewrite_accepted)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pr {
    pub number: u64,
    pub url: String,
    pub branch: String,
    pub base: String,
    /// The tip of `base`, when that was last seen to be the branch that the policy names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk_tip: Option<Sha>,
    pub head: Sha,
    pub seen: Option<PrSeen>,
    /// The ids of the newest `/rig review` and the newest `/rig adopt`.
    pub review_command: Option<u64>,
    pub adopt_command: Option<u64>,
    pub approval_in_chat: Option<Approval>,
    /// Unlike the other overrides, an approval outlives a merge that leaves the PR's own diff as it was.
    pub approved_by_signal: Option<Sha>,
    pub draft: Draft,
    /// How often rig has turned the PR into a draft. Any further time was a person's doing.
    pub conversions: usize,
    pub at_head: AtHead,
}

/// What lapses when the head moves.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AtHead {
    #[serde(skip_serializing_if = "Not::not")]
    pub is_a_persons: bool,
    pub gate: Gate,
    pub overrides: Vec<Override>,
    /// The approval that people were last asked for.
    pub asked_for: Option<GateWait>,
    /// A person has said to go on at this head.
    #[serde(skip_serializing_if = "Not::not")]
    pub was_resumed: bool,
    /// A digest of the defect that the agent was last given.
    tried: Option<String>,
    /// A commit that a stacked branch must take in, and that GitHub could not merge.
    pub conflicts_with: Option<Sha>,
    pub rerun: Rerun,
    #[serde(skip_serializing_if = "Not::not")]
    pub base_was_red: bool,
    /// A person said to repair, though the base is red too.
    #[serde(skip_serializing_if = "Not::not")]
    pub ignores_base: bool,
    /// GitHub was asked to merge the base in, and the new head has not shown yet.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_updating: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub was_enqueued: bool,
    /// rig has marked the PR ready at this head.
    #[serde(skip_serializing_if = "Not::not")]
    pub was_lifted: bool,
    /// How often in a row GitHub refused to merge or update, and what it said.
    pub refusals: Option<(u32, String)>,
}

/// What `rig/gate` shows on the head. While it is green, a merge queue or the repo's own automation can merge the PR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Gate {
    #[default]
    Closed,
    MaybeGreen,
    Green,
}

/// Whether the change needed a person, once it had a PR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum HumanFix {
    #[default]
    No,
    /// A person has written. Only a commit tells a correction from a question.
    Perhaps,
    Made,
}

/// Checks are run again once for each head, or when a person says so.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rerun {
    #[default]
    Unused,
    Wanted,
    /// With a digest of the checks then: the old results may show for a while.
    Asked(String),
    /// Asked, but the call failed. The next look tells whether it took effect.
    InDoubt(String),
    Spent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Draft {
    /// rig holds it as a draft.
    Held,
    /// rig has ordered that, and does not know yet whether it happened.
    Converting,
    Lifted,
}

impl Pr {
    pub fn new(opened: OpenedPr) -> Self {
        let OpenedPr { number, url, branch, base, head, is_own_draft } = opened;
        Self {
            number,
            url,
            branch,
            base,
            trunk_tip: None,
            head,
            seen: None,
            adopt_command: None,
            review_command: None,
            approval_in_chat: None,
            approved_by_signal: None,
            draft: if is_own_draft { Draft::Held } else { Draft::Lifted },
            conversions: 0,
            at_head: AtHead::default(),
        }
    }

    /// Returns true if the head is new.
    pub fn move_to(&mut self, head: &Sha, is_a_persons: bool) -> bool {
        let is_new = self.head != *head;
        if is_new {
            self.head = head.clone();
            self.at_head = AtHead { is_a_persons, ..AtHead::default() };
        }
        is_new
    }

    pub fn add_override(&mut self, stands_for: Requirement) {
        if stands_for == Requirement::Approval {
            self.approved_by_signal = Some(self.head.clone());
        }
        let added = Override { stands_for, head: self.head.clone() };
        if !self.at_head.overrides.contains(&added) {
            self.at_head.overrides.push(added);
        }
    }

    pub fn evidence(&self) -> Option<&Key> {
        self.seen.as_ref()?.evidence.as_ref()
    }

    pub fn gate_may_be_green(&self) -> bool {
        self.at_head.gate != Gate::Closed
    }

    /// If rig holds the PR as a draft: how often it has turned it into one.
    pub fn own_drafts(&self) -> Option<usize> {
        (self.draft != Draft::Lifted)
            .then_some(self.conversions + usize::from(self.draft == Draft::Converting))
    }

    fn was_cleared(&self) -> bool {
        self.seen.as_ref().is_some_and(|seen| seen.refusal.as_ref().is_none_or(|it| it.leaves_it_to_github()))
    }

    /// Marking a PR ready can start checks. A draft for those would start them again, without end.
    pub fn runs_checks_since_its_lifting(&self) -> bool {
        let refusal = self.seen.as_ref().and_then(|seen| seen.refusal.as_ref());
        self.at_head.was_lifted
            && matches!(refusal, Some(Refusal::Wait(GateWait::ChecksToFinish(_) | GateWait::ChecksToSettle)))
    }

    pub fn may_be_merged_by_others(&self) -> bool {
        let lacks_its_draft =
            self.seen.as_ref().is_some_and(|seen| seen.draft.is_needed && !seen.draft.is_on);
        self.gate_may_be_green()
            || self.was_cleared()
            || self.draft == Draft::Converting
            || (self.draft == Draft::Lifted && lacks_its_draft)
    }

    pub fn was_tried(&self, defect: &Defect) -> bool {
        self.at_head.tried.as_ref() == Some(&self.fingerprint(defect))
    }

    pub fn is_being_repaired(&self) -> bool {
        self.at_head.tried.is_some()
    }

    /// The checks as they are now will be replaced, so their failure is not final.
    pub fn await_new_checks(&mut self) {
        self.at_head.rerun =
            Rerun::Asked(self.seen.as_ref().map(|seen| seen.checks.digest.clone()).unwrap_or_default());
    }

    pub fn note_try(&mut self, defect: &Defect) {
        self.at_head.tried = Some(self.fingerprint(defect));
    }

    pub fn note_refusal(&mut self, why: &str) {
        let count = self.at_head.refusals.as_ref().map_or(0, |(count, _)| *count);
        self.at_head.refusals = Some((count + 1, crate::text::clip(why, crate::text::MAX_REASON)));
    }

    /// A person said to go on: whatever kept rig from acting on this head no longer does.
    pub fn start_over(&mut self) {
        let old = std::mem::take(&mut self.at_head);
        let rerun = if old.rerun == Rerun::Unused { Rerun::Unused } else { Rerun::Spent };
        self.at_head = AtHead {
            gate: old.gate,
            overrides: old.overrides,
            asked_for: old.asked_for,
            was_resumed: true,
            ignores_base: old.base_was_red,
            rerun,
            ..AtHead::default()
        };
    }

    fn fingerprint(&self, defect: &Defect) -> String {
        digest(&crate::contract::json(&(defect, self.evidence())).to_string())
    }
}
