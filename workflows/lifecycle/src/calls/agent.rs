//! Calls that run on a worker, where the sessions and the clones are.

use jiff::Timestamp;
use rig_proto::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shortage;
use crate::{
    names::{Attempt, Key, OWN_REVIEWER, Sha},
    settings::model_choice::{AgentName, ModelChoice},
    text::Truncated,
};

/// What every turn is given, whatever its role.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub attempt: Attempt,
    /// The number stays the same across retries, so that a retry finds a finished turn in the store.
    pub number: u32,
    /// The epoch counts every try of every turn of the session.
    pub epoch: u32,
    /// The epoch whose checkpoint to go on from.
    pub checkpoint: Option<u32>,
    /// What the workflow knows the session to have cost. A try that was lost may have spent more.
    pub spent_usd: f64,
    pub max_usd: f64,
    pub max_minutes: u32,
    /// No agent means the default one. The worker fills in the team's model and effort.
    #[serde(default)]
    pub choice: ModelChoice,
    /// A checkpoint up to this epoch holds work for a branch that has ended, and only its transcript counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_branch_until: Option<u32>,
    /// A checkpoint up to this epoch holds another role's transcript, and only its work counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_role_until: Option<u32>,
    /// When the attempt reviews a PR, its cost is charged to this issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub for_issue: Option<u64>,
    /// The transcript cannot be resumed, so this try begins a new one. The work in the clone is kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replaces_session: bool,
}

impl Turn {
    pub fn agent(&self) -> AgentName {
        self.choice.agent.unwrap_or_default()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnReport<T> {
    pub worker: String,
    pub checkpoint: Option<u32>,
    /// This covers every run of the session so far, including killed ones.
    pub session_cost_usd: f64,
    /// On a subscription nothing is billed by the token.
    pub cost_is_estimate: bool,
    pub end: TurnEnd<T>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "asides")]
    pub warnings: Vec<TurnWarning>,
}

/// What people should know of a turn, beside its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnWarning {
    /// The session and its checkpoint were both lost.
    StartedAfresh,
    /// The model rejected the session, and the agent went on in a new one.
    SessionReplaced,
    RefusedHosts(Truncated),
    /// Fetching the dependencies failed. The key holds the end of the output.
    SetupFailed(Key),
    /// The key lists the tools and versions that the repo asks for and the worker lacks.
    LacksTools(Key),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnd<T> {
    Finished(T),
    Interrupted,
    Capped(Cap),
    Deferred(Deferral),
    /// The agent stopped without saying how it went.
    NoOutcome,
    /// The request was at fault, so the same session will most likely fail again.
    Rejected(String),
    /// The model was overloaded, or could not be reached.
    ModelUnavailable(String),
    Failed(String),
}

/// The turn could not run, through no fault of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deferral {
    pub shortage: Shortage,
    pub until: Timestamp,
    /// When the credential stopped working, if that is the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// Whether this workflow is the one to tell a person.
    pub tell: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Minutes,
    ModelCalls,
    Dollars,
    Memory,
    Processes,
    Disk,
    /// The unpushed commits are more than a checkpoint holds.
    Commits,
}

impl Cap {
    /// Returns the noun that completes "its use of ...".
    pub fn resource(self) -> &'static str {
        match self {
            Self::Minutes => "time",
            Self::ModelCalls => "model calls",
            Self::Dollars => "dollars",
            Self::Memory => "memory",
            Self::Processes => "processes",
            Self::Disk | Self::Commits => "disk",
        }
    }

    /// Returns whether the sandbox enforces this cap. The agent can stay within such a cap by working differently.
    pub fn is_the_sandboxs(self) -> bool {
        matches!(self, Self::Memory | Self::Processes | Self::Disk | Self::Commits)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DevTurn {
    pub turn: Turn,
    pub branch: String,
    pub base: String,
    pub last_push: Option<Sha>,
    /// The item knows of no push and no PR. Its branch may have commits all the same, if it was restored from a backup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_delivered_nothing: bool,
    pub notes: Vec<AgentInput>,
    /// The policy's `setup`.
    pub setup: Option<String>,
    /// The policy's `verify`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
    /// People opened these hosts with `/rig allow`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    /// Whether `base` is another branch than the one that the policy names, and so may hold code that nobody approved.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_off_trunk: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sign_off: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<super::StackBase>,
}

/// Passes notes to a running turn. They stay in the inbox until the turn's outcome confirms that it read them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandOver {
    pub attempt: Attempt,
    pub notes: Vec<AgentInput>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
}

/// A reason for a dev turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentInput {
    /// A [`Feedback`] in the store.
    Stored(Key),
    Conflict,
    /// The push was refused, because the branch has commits that the agent's clone lacks.
    BranchMoved,
    /// The agent said `ready` with nothing committed.
    NothingCommitted,
    /// The agent did not say `ready`, and its clone has work that must not be left behind.
    Unpushed,
    /// A plan is wanted. If the dev agent asked for it, the key holds its reason.
    PlanWanted(Option<Key>),
    /// The key holds why the architect's plan cannot be shown.
    UnfitPlan(Key),
    /// The agent said `ready`, and its clone has changes that are not committed.
    Uncommitted,
    /// The push was held back, because the agent rewrote commits that were pushed.
    RewroteHistory,
    NoOutcome,
    /// The push was held back, because a commit message would close another issue.
    ClosesOtherIssue,
    /// The push was held back, because a commit holds one of rig's secrets.
    HoldsSecret,
    /// The key holds why its commits cannot be pushed as they are.
    Unpushable(Key),
    CarryOn,
    PrerequisiteEnded(u64),
    /// The condition that the agent parked the item for is now met.
    Woke,
    UnreadablePark,
    /// The last run was ended for passing a cap of the sandbox.
    OverCap(Cap),
    /// A writer has opened a host, for which the agent may have been waiting.
    HostAllowed,
}

impl AgentInput {
    /// Whether the base is merged into the clone before the turn.
    pub fn needs_the_base(&self) -> bool {
        matches!(self, Self::Conflict | Self::PrerequisiteEnded(_) | Self::Woke)
    }
}

/// Text for the agent, as it is kept in the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feedback {
    Issue {
        number: u64,
        title: String,
        body: String,
        comments: Vec<Remark>,
        #[serde(default)]
        images: Vec<Image>,
    },
    Message(Remark),
    Review {
        by: String,
        requests_changes: bool,
        remarks: Vec<Remark>,
    },
    FailedChecks(Vec<FailedCheck>),
    /// Someone sent the signal `CI_FAILED` by hand.
    CiFailed(Remark),
    /// The policy's `verify` failed on the agent's commit, which was not pushed.
    FailedVerify(CommandRun),
    /// A maintainer has approved this plan of one step.
    Planned(String),
    /// This person has worked in the agent's clone and its session, and has given both back.
    HandedBack {
        by: String,
    },
    /// `failed_on` is the merge commit, or a later one.
    FailedSmoke {
        merge: Sha,
        failed_on: Sha,
        checks: Vec<FailedCheck>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub by: String,
    /// This is the file and line that a review comment is about.
    pub place: Option<String>,
    /// The lines of the diff that the writer saw above a review comment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hunk: Option<String>,
    /// This is the id of the review thread's first comment, to which an answer is posted.
    pub thread: Option<u64>,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub bytes: Key,
}

impl Feedback {
    pub fn images(&self) -> Vec<&Image> {
        match self {
            Self::Issue { images, comments, .. } => {
                images.iter().chain(comments.iter().flat_map(|it| &it.images)).collect()
            }
            Self::Message(remark) => remark.images.iter().collect(),
            Self::Review { .. }
            | Self::FailedVerify(_)
            | Self::Planned(_)
            | Self::HandedBack { .. }
            | Self::FailedChecks(_)
            | Self::CiFailed(_)
            | Self::FailedSmoke { .. } => Vec::new(),
        }
    }

    /// What people wrote in it, without the words of rig's reviewer and of bots.
    pub fn remarks_of_people(&self) -> Vec<Remark> {
        let all = match self {
            Self::Message(remark) => std::slice::from_ref(remark),
            Self::Review { by, remarks, .. } if by != OWN_REVIEWER && !by.ends_with("[bot]") => remarks,
            _ => &[],
        };
        all.iter().filter(|it| !it.text.trim().is_empty()).cloned().collect()
    }
}

impl Remark {
    pub fn new(by: impl Into<String>, text: impl Into<String>) -> Self {
        Self { by: by.into(), place: None, hunk: None, thread: None, text: text.into(), images: Vec::new() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The `id` of the review comment.
    pub id: u64,
    /// What you did about it, or why you disagree.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub output: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DevOutcome {
    /// The notes that the agent was given. They leave the inbox only now.
    pub read: Vec<AgentInput>,
    pub status: DevStatus,
    /// What the agent has to say: its summary, question or reason.
    pub message: Key,
    /// The PR's title and body, if the agent wrote them.
    pub proposal: Option<Key>,
    /// The key holds the agent's [`Answer`]s to review threads.
    pub replies: Option<Key>,
    /// The clone's head, if it has work that GitHub lacks.
    pub commit: Option<Sha>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filings: Vec<super::Filing>,
    /// With the status `park`, this is the condition to wait for, as the agent wrote it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub until: String,
    /// This says whether the branch reverts the item's merged change. `None` keeps the previous value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<bool>,
    /// The files that differ from the clone's head, and that git does not ignore.
    #[serde(default, skip_serializing_if = "Truncated::is_empty")]
    pub uncommitted: Truncated,
    /// The architect's plan, or the key of its faults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Result<super::PlanVersion, Key>>,
    /// Whether the worker gathered the evidence of `commit`. One of an older release does not, and ignores `verify`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_evidence: bool,
    /// If `commit` has failed the policy's `verify`, this holds what the agent is to be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_verify: Option<Key>,
    /// The key holds the screenshots that the agent attached in this turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screenshots: Option<Key>,
}

impl DevOutcome {
    /// An outcome that is words and nothing else.
    pub fn said(read: Vec<AgentInput>, status: DevStatus, message: Key) -> Self {
        let (proposal, replies, commit, filings, until, reverts, uncommitted) = Default::default();
        let (plan, has_evidence, failed_verify, screenshots) = Default::default();
        Self {
            read,
            status,
            message,
            proposal,
            replies,
            commit,
            filings,
            until,
            reverts,
            uncommitted,
            plan,
            has_evidence,
            failed_verify,
            screenshots,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DevStatus {
    Ready,
    Question,
    NoChange,
    Rerun,
    Blocked,
    Prerequisite,
    Park,
    Plan,
}

/// Reviews a PR's head. The outcome is the store key of the findings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewTurn {
    pub turn: Turn,
    pub head: Sha,
    pub base: String,
    /// Patterns of paths to leave out of the diff.
    pub ignore: Vec<String>,
    /// The findings of the last review that was published.
    pub earlier: Option<Key>,
    /// The issue that the PR is for.
    pub brief: Option<Key>,
    /// The branch that the instructions come from, if `base` is the branch of another of rig's PRs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trunk: Option<String>,
}

/// Pushes a commit that the workflow accepted, never with force.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Push {
    pub attempt: Attempt,
    pub commit: Sha,
    /// The epoch whose checkpoint holds the commit.
    pub checkpoint: u32,
    pub branch: String,
    pub base: String,
    #[serde(default)]
    pub last_push: Option<Sha>,
    pub workflows_approved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<super::StackBase>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pushed {
    Done,
    BranchMoved,
    ClosesOtherIssue,
    HoldsSecret,
    /// Other commits would be taken. The key holds what is wrong with these.
    Unpushable(Key),
    /// Neither this worker nor the store has the commit.
    Lost,
    /// The commit does not contain rig's last push, and rig never forces one.
    Rewritten {
        changes_files: bool,
    },
    /// The commit changes workflow files. The key is that of their diff.
    NeedsApproval(Key),
    Refused(String),
}

/// Records that a review, triage or study has ended, so that its files can be deleted. An item uses `UpdateStatus`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordEnding {
    pub attempt: Attempt,
    pub status: Status,
}

/// Deletes an ended attempt's workspace, transcript and checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClearSession {
    pub attempt: Attempt,
}

/// A command that rig ran on the agent's commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRun {
    pub command: String,
    /// `None` if rig ended the command, or could not run it.
    pub exit_code: Option<i32>,
    /// The end of what it printed.
    pub output: String,
    pub seconds: i64,
}

impl CommandRun {
    pub fn has_passed(&self) -> bool {
        self.exit_code == Some(0)
    }
}
