//! What the item knows about its pull request.

use serde::{Deserialize, Serialize};

use crate::{
    calls::{OpenedPr, PrSeen},
    gate::{Approval, Defect, GateWait, Override, Refusal, Requirement},
    names::{Key, Sha, digest},
};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Pr {
    pub number: u64,
    pub url: String,
    pub branch: String,
    pub base: String,
    pub head: Sha,
    pub seen: Option<PrSeen>,
    pub review: ReviewRequest,
    /// The comment of a `/rig review` that the reviewer has yet to hear of.
    pub review_command: Option<u64>,
    pub approval_in_chat: Option<Approval>,
    pub draft: Draft,
    /// How often rig has turned the PR into a draft. Any further time was a person's doing.
    pub conversions: usize,
    pub at_head: AtHead,
}

/// What lapses when the head moves.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct AtHead {
    pub is_a_persons: bool,
    pub words: Vec<Override>,
    /// A digest of the defect that the agent was last given.
    tried: Option<String>,
    pub rerun: Rerun,
    pub base_was_red: bool,
    /// A person said to repair, though the base is red too.
    pub ignores_base: bool,
    /// GitHub was asked to merge the base in, and the new head has not shown yet.
    pub is_updating: bool,
    pub was_enqueued: bool,
    /// rig has marked the PR ready at this head.
    pub was_lifted: bool,
    /// How often in a row GitHub refused to merge or update, and what it said.
    pub refusals: Option<(u32, String)>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReviewRequest {
    ForNewPr,
    ForNewHead,
    Sent,
}

impl Pr {
    pub fn new(opened: OpenedPr) -> Self {
        let OpenedPr { number, url, branch, base, head, is_own_draft } = opened;
        Self {
            number,
            url,
            branch,
            base,
            head,
            seen: None,
            review: ReviewRequest::ForNewPr,
            review_command: None,
            approval_in_chat: None,
            draft: if is_own_draft { Draft::Held } else { Draft::Lifted },
            conversions: 0,
            at_head: AtHead::default(),
        }
    }

    /// Answers whether the head is new.
    pub fn move_to(&mut self, head: &Sha, is_a_persons: bool) -> bool {
        let is_new = self.head != *head;
        if is_new {
            (self.head, self.review) = (head.clone(), ReviewRequest::ForNewHead);
            self.at_head = AtHead { is_a_persons, ..AtHead::default() };
        }
        is_new
    }

    pub fn add_override(&mut self, stands_for: Requirement) {
        let word = Override { stands_for, head: self.head.clone() };
        if !self.at_head.words.contains(&word) {
            self.at_head.words.push(word);
        }
    }

    pub fn evidence(&self) -> Option<&Key> {
        self.seen.as_ref()?.evidence.as_ref()
    }

    /// Whether, by the last look, something other than rig could merge it now.
    pub fn shows_green(&self) -> bool {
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
        self.shows_green()
            || self.draft == Draft::Converting
            || (self.draft == Draft::Lifted && lacks_its_draft)
    }

    pub fn was_tried(&self, defect: &Defect) -> bool {
        self.at_head.tried.as_ref() == Some(&self.fingerprint(defect))
    }

    pub fn is_being_repaired(&self) -> bool {
        self.at_head.tried.is_some()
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
        self.at_head =
            AtHead { words: old.words, ignores_base: old.base_was_red, rerun, ..AtHead::default() };
    }

    fn fingerprint(&self, defect: &Defect) -> String {
        digest(&crate::contract::json(&(defect, self.evidence())).to_string())
    }
}
