//! Calls that tell people, and other workflows.

use rig_proto::{Signal, SignalPayload, Status};
use serde::{Deserialize, Serialize};

use super::{Alert, Feedback};
use crate::{
    contract::Launch,
    names::{Attempt, Item, Key, Sha},
    settings::{Service, model_choice::ModelChoice},
};

/// Edits the attempt's status comment. Returns the comment's id, which is new if someone had deleted it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateStatus {
    pub attempt: Attempt,
    pub comment: u64,
    pub text: String,
    /// A parent's sub-issues, which are shown as a table below the text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sub_issues: Option<Key>,
    /// Records that the attempt has ended, so that nothing starts it again.
    pub ended: Option<Status>,
    /// The ledger records this when the attempt ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_human_fix: bool,
    /// The ledger records this too. If it is `None`, the time is read from GitHub.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_at: Option<jiff::Timestamp>,
}

/// A post is a message that is published only once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Post {
    /// The cause is the idempotency key: the same cause is never posted twice.
    pub cause: String,
    pub text: String,
    /// An agent's text in the store, to go after `text`.
    pub quote: Option<Key>,
    /// This says what the reader can do, and comes last.
    pub action: Option<String>,
    /// The chat shows this agent as the speaker. `None` means rig itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The chat mentions the person with this login, whose answer is needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// It stands where the quote would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exhibit: Option<Exhibit>,
}

/// Something that a post shows, and that is too large for a workflow to hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exhibit {
    Brief(Box<BriefRequest>),
    Screenshots(Item, Key),
    SubIssues(Key),
}

/// What only the item knows of the brief for an approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BriefRequest {
    pub pr: Item,
    pub head: Sha,
    /// The agent's newest commit, which is the one that has evidence.
    pub last_push: Option<Sha>,
    pub cost: String,
    /// Whether a person has overridden the review of this head.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_overruled: bool,
}

/// Posts a comment, and returns its cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostComment {
    pub attempt: Attempt,
    /// The issue's number, or its PR's.
    pub on: u64,
    pub post: Post,
    /// The head that a command written after this comment is about.
    pub announces: Option<Sha>,
    pub wants_answer: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostToChat {
    pub item: Item,
    pub thread: Option<Thread>,
    /// The item moves to this thread, which the team's pipeline has made.
    pub move_to: Option<Thread>,
    /// The thread's name and first message, for when there is no thread yet.
    pub name: String,
    pub opening: Post,
    pub posts: Vec<Post>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    /// The newest message that the workflow knows it has posted.
    pub last_post: String,
    /// The thread is in this channel.
    pub channel: String,
    pub url: String,
}

impl Thread {
    /// Returns the id of a thread's first message. Some services prefix a thread's id with its channel and a colon.
    pub fn first_message(id: &str) -> &str {
        id.rsplit(':').next().unwrap_or(id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChatProgress {
    /// This is the id of the thread that the call gave as `move_to`.
    pub asked_for: Option<String>,
    pub thread: Option<Thread>,
    pub posted: Vec<String>,
}

/// Posts to the conductor's channel. Returns the causes that are now posted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostFleetNews {
    pub posts: Vec<Post>,
}

/// Puts a signal's text into the store, since state holds no long text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeepMessage {
    pub key: Key,
    pub feedback: Feedback,
}

/// Signals another workflow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wake {
    pub target: Target,
    pub signal: Signal,
    pub payload: SignalPayload,
}

/// Wakes every permit holder, and every workflow that watches a whole repo.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WakeAll {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    IfRunning(String),
    Launch(Launch),
    /// The target is every workflow that watches one of these keys.
    Watchers(Vec<String>),
}

/// Sends another machine a message, as the payload of `REFRESH`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tell {
    pub target: Target,
    pub message: Message,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Review(ReviewRequest),
    Ride(super::Ride),
    HandBack(HandBack),
    #[serde(untagged)]
    Alert(Alert),
}

/// A person has saved their work as a checkpoint of the item's session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandBack {
    pub attempt: u64,
    pub by: String,
    pub epoch: u32,
    /// How many turns have an outcome in the store. The item may not have heard of the last, which is of older work.
    pub finished_turns: u32,
    /// What the agent is told.
    pub note: Key,
}

/// An item asks its PR's reviewer for a review.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub head: Sha,
    /// The reviewer debounces people's pushes, which come in bursts. It reviews the agent's own push at once.
    pub is_own_push: bool,
    /// What is left of the item's budget.
    pub usd_left: Option<f64>,
    pub choice: ModelChoice,
    /// This is the id of a `/rig review` comment, which forces a review even of a head that has one.
    pub command: Option<u64>,
}

/// Runs several independent writes concurrently. Returns the output of each that succeeded in time, by its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub calls: Vec<BatchedCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchedCall {
    pub id: u64,
    pub name: String,
    pub input: serde_json::Value,
}

/// Reacts to messages in the chat or on Linear, so that their authors see that they were taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acknowledge {
    pub messages: Vec<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MessageId {
    pub service: Service,
    pub thread: String,
    pub id: String,
}
