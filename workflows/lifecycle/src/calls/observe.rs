//! Calls that find out how things stand.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    calls::{MessageId, Relations, RelationsQuery, Thread},
    command::Command,
    gate::{Approval, Busy, Checklist, DraftSeen, Override, Refusal, ReviewVerdict},
    names::{Attempt, Item, Key, Platform, Sha},
    settings::{
        Service,
        model_choice::ModelChoice,
        policy::{Merger, Policy},
    },
    text::Truncated,
};

/// Reads what has happened to an issue and its PR, and runs the gate. It changes nothing outside rig.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observe {
    pub attempt: Attempt,
    pub cursors: Cursors,
    pub candidate: Option<Candidate>,
    /// The agent has waited for an answer since this time. The answer may come before the question shows on GitHub.
    pub asked_at: Option<Timestamp>,
    /// The chat threads to read, the one that rig posts in first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<String>,
    /// The agent's inbox has room for this many more messages. Any beyond that are not acknowledged.
    pub room: usize,
    #[serde(default, rename = "inquiry")]
    pub query: RelationsQuery,
}

/// How far rig has read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursors {
    /// A digest of the issue's title and body.
    pub text: String,
    pub issue_comment: u64,
    pub pr_comment: u64,
    /// A review gets its id when it is begun, so reviews are read by the time of their submission:
    /// the newest time, and the ids with that time.
    pub reviews: Option<(Timestamp, Vec<u64>)>,
    /// The newest message, by thread or Linear issue.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub chat: BTreeMap<String, String>,
    /// A digest of each chat user who has been told that rig does not listen to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unheard: Vec<String>,
    /// The newest event that added the label which asks for a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_label: Option<u64>,
    /// The name of the agent's newest report on its progress.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub progress: String,
}

impl Cursors {
    /// Moves the cursor past a review, and returns whether it is new. Reviews must come oldest first.
    pub fn pass_review(&mut self, submitted: Timestamp, id: u64) -> bool {
        match &mut self.reviews {
            Some((newest, ids)) if submitted < *newest || ids.contains(&id) => return false,
            Some((newest, ids)) if submitted == *newest => ids.push(id),
            cursor => *cursor = Some((submitted, vec![id])),
        }
        true
    }
}

/// What the gate needs to know about a PR and only the workflow knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub pr: u64,
    pub base: String,
    /// The tip of `base`, when that was last seen to be the branch that the policy names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk_tip: Option<Sha>,
    /// The head that the workflow last saw.
    #[serde(default)]
    pub head: Option<Sha>,
    pub last_push: Option<Sha>,
    pub busy: Option<Busy>,
    #[serde(rename = "words")]
    pub overrides: Vec<Override>,
    /// Approvals up to this comment id were for pushing a commit, not for merging it.
    pub approvals_after: u64,
    /// Only an approval from the chat is passed in, because the gate reads those on GitHub itself.
    pub approval_in_chat: Option<Approval>,
    /// The head that was last approved on the dashboard, at a terminal or through a parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by_signal: Option<Sha>,
    pub checks: Option<ChecksSeen>,
    /// This is set while rig holds the PR as a draft, and counts how often rig has converted it to one.
    pub own_drafts: Option<usize>,
    pub was_enqueued: bool,
    /// If the PR began in a stack, every check that passed on this commit must run on it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks_from: Option<Sha>,
    /// What the last look found of a stacked PR.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveats: Option<super::StackCaveats>,
    /// The last look found that GitHub had closed the PR with its base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_orphaned: bool,
}

/// A digest of the head and its checks, and since when it has been the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChecksSeen {
    pub digest: String,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub withdrawn: Option<Withdrawal>,
    /// An outsider who changed the issue's text.
    pub tampered_by: Option<String>,
    /// `Err` says what is wrong with the policy file.
    #[serde(rename = "terms")]
    pub policy: Result<ItemPolicy, String>,
    /// What people with write access said, oldest first.
    pub heard: Vec<Heard>,
    pub cursors: Cursors,
    pub pr: Option<PrSeen>,
    /// This is the model choice from labels that someone with write access added.
    #[serde(default)]
    pub choice: ModelChoice,
    /// The thread that the team's pipeline has made for the PR, if it is not one of those that were read.
    pub pipeline_thread: Option<Thread>,
    #[serde(default, rename = "standing")]
    pub relations: Relations,
    /// The messages among `heard` whose authors expect a reaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_acknowledge: Vec<MessageId>,
    /// If this is set, the policy and the relations are not known, nor is a PR that is open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<Unjudged>,
}

/// A look has heard people, but a read that it needs for the rest failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unjudged {
    pub why: String,
    /// Whether it is known that the PR is still open, or that it has ended.
    pub has_read_the_pr: bool,
}

impl Observation {
    /// The observation of an issue without a PR, on which nobody has said anything.
    #[cfg(test)]
    pub fn of(policy: Result<ItemPolicy, String>, relations: Relations) -> Self {
        Self {
            withdrawn: None,
            tampered_by: None,
            policy,
            heard: Vec::new(),
            cursors: Cursors::default(),
            pr: None,
            choice: ModelChoice::default(),
            pipeline_thread: None,
            relations,
            to_acknowledge: Vec::new(),
            unjudged: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    Unlabelled,
    Relabelled,
    Closed,
    /// The issue was deleted, or transferred to another repo.
    Gone,
    /// The parent or higher ancestor that this item was started for has ended.
    ParentEnded(u64),
}

/// What the policy and the labels mean for the machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemPolicy {
    pub base: String,
    pub platform: Platform,
    pub merge: Merger,
    pub ci_repair: bool,
    pub max_repairs: u32,
    pub max_reviews: u32,
    pub budget_usd: f64,
    pub max_turn_minutes: u32,
    pub setup: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convoy_budget_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_smoke: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sign_off: bool,
    /// The branch `base` does not exist, as in a repo without commits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_its_base: bool,
}

impl ItemPolicy {
    pub fn new(policy: &Policy, default_branch: &str, requires_macos: bool) -> Self {
        Self {
            base: policy.base.clone().unwrap_or_else(|| default_branch.to_owned()),
            platform: if requires_macos { Platform::Macos } else { policy.platform },
            merge: policy.merge,
            ci_repair: policy.ci_repair,
            max_repairs: policy.max_repairs,
            max_reviews: policy.max_reviews,
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
            setup: policy.setup.clone(),
            verify: policy.verify.clone(),
            convoy_budget_usd: policy.convoy_budget_usd,
            has_smoke: !policy.smoke.is_empty(),
            sign_off: policy.sign_off,
            lacks_its_base: false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Heard {
    /// `head` is the commit that rig had last announced when the comment was written.
    Command { by: String, comment: u64, command: Command, head: Option<Sha> },
    /// `/rig approve` in the chat, with the commit that it is for if that is clear.
    ChatApproval { by: String, message: u64, at: Timestamp, head: Option<Sha> },
    /// The message is addressed to the agent.
    Message(Key),
    /// A request for changes, or comments on lines.
    Review { key: Key, by_bot: bool },
    /// The comment is addressed to nobody, but follows a question from rig.
    Reply(Key),
    /// Someone wrote in the chat, and the agent is not given it.
    Unheard(Unheard),
    /// The agent reported its own progress.
    Progress(Key),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unheard {
    NotMapped {
        name: String,
        id: String,
        #[serde(default)]
        service: Service,
    },
    NotAWriter {
        login: String,
    },
    NoText,
}

impl Heard {
    /// Returns whether this may change what should be merged. If so, the gate waits until the machine has absorbed it.
    pub fn holds_the_gate(&self) -> bool {
        !matches!(
            self,
            Self::Command { command: Command::Approve(_), .. }
                | Self::ChatApproval { .. }
                | Self::Unheard(_)
                | Self::Progress(_)
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrSeen {
    pub head: Sha,
    /// Whether bots alone, such as a formatter, have made the commits since the head that the workflow last saw.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_bots: bool,
    /// The base's tip, if the base is the branch that the policy names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk_tip: Option<Sha>,
    /// Present if the gate has come as far as the order of landing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boarding: Option<Boarding>,
    /// The checks that fail on the base's tip. They are read only while an approval is awaited.
    #[serde(default, skip_serializing_if = "Truncated::is_empty")]
    pub red_base: Truncated,
    /// The trunk, if the base was renamed to it, or the PR was aimed at it after the lower PR's merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_base: Option<String>,
    /// Present while the PR is stacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveats: Option<super::StackCaveats>,
    /// Whether the policy and the repo let other items build on a PR.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allows_stacks: bool,
    /// `None` means that the gate cleared the head.
    pub refusal: Option<Refusal>,
    #[serde(default)]
    pub checklist: Checklist,
    /// The key holds what a repair needs: the review's findings, or the output of the failing checks.
    pub evidence: Option<Key>,
    pub checks: ChecksSeen,
    /// What rig's reviewer said about this head.
    pub review: Option<ReviewVerdict>,
    pub review_summary: Option<Key>,
    pub review_cost_usd: f64,
    /// The base is read only when a check has failed.
    pub base: Option<BaseSeen>,
    pub ignored_failures: Truncated,
    pub draft: DraftSeen,
    pub is_queued: bool,
    /// Whether GitHub shows `rig/gate` as green, or has the PR in a merge queue.
    #[serde(default)]
    pub is_open_to_others: bool,
    /// Whether it was merged while `rig/gate` was not green.
    pub merged_uncleared: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaseSeen {
    pub tip: Sha,
    pub health: BaseHealth,
}

/// How the checks that fail on the head stand on the tip of the base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseHealth {
    Failing,
    Passing,
    /// The checks have mixed results on the base, are still running, or do not run there.
    Unknown,
}

/// Reads a PR for its reviewer. Returns `None` once the PR has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObservePr {
    pub pr: Item,
    /// If the PR has an item, that item forwards `/rig review` to the reviewer.
    pub has_item: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewable {
    pub head: Sha,
    pub base: String,
    /// Whether rig's newest review is of this head.
    pub reviewed: bool,
    /// The head that passed rig's newest review, if only the base has been merged in since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchanged_since: Option<Sha>,
    /// Whether each head should be reviewed, even with no item to ask for it.
    pub is_followed: bool,
    /// The id of a writer's `/rig review` that no review has answered.
    pub command: Option<u64>,
    /// Present if `base` is the branch of another of rig's PRs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk: Option<String>,
    pub ignore: Vec<String>,
    pub budget_usd: f64,
    pub max_turn_minutes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boarding {
    /// `None` if the train has no seat for this head.
    pub ticket: Option<super::Ticket>,
    /// Whether GitHub would keep its approvals if the base were merged in.
    pub keeps_approvals: bool,
}
