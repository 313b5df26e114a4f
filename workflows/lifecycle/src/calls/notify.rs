//! Calls that tell people, and other workflows.

use rig_proto::{Signal, SignalPayload, Status};
use serde::{Deserialize, Serialize};

use super::{Alert, Feedback};
use crate::{
    contract::Launch,
    names::{Attempt, Item, Key, Sha},
    settings::{Service, model_choice::ModelChoice},
};

/// Edits the attempt's status comment. Answers with its id, which is new if someone had deleted it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpdateStatus {
    pub attempt: Attempt,
    pub comment: u64,
    pub text: String,
    /// Records that the attempt has ended, so that nothing starts it again.
    pub ended: Option<Status>,
    /// For the ledger, with an ending.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_human_fix: bool,
    /// For the ledger too. Without it, GitHub is asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_at: Option<jiff::Timestamp>,
}

/// Something to say, once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Post {
    /// The same cause is never posted twice.
    pub cause: String,
    pub text: String,
    /// An agent's text in the store, to go after `text`.
    pub quote: Option<Key>,
    /// What the reader can do, to go last.
    pub action: Option<String>,
    /// In the chat: the agent that speaks, if it is not rig itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// In the chat: the login of the person whose answer is needed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
}

/// Answers with the cause that is now posted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostComment {
    pub attempt: Attempt,
    /// The number, or its PR's.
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
    /// A thread to go on in, which the team's pipeline has made.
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
    /// The channel that it is in.
    pub channel: String,
    pub url: String,
}

impl Thread {
    /// The message that a thread hangs from. A service that needs the channel too has it first, with a colon.
    pub fn first_message(id: &str) -> &str {
        id.rsplit(':').next().unwrap_or(id)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChatProgress {
    /// The id of the call's `move_to`.
    pub asked_for: Option<String>,
    pub thread: Option<Thread>,
    pub posted: Vec<String>,
}

/// Posts to the conductor's channel. Answers with the causes that are now posted.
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

/// Has every item and review look again, but for the items that still wait for room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WakeAll {}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    IfRunning(String),
    Launch(Launch),
    /// Whoever watches one of these keys.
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
    #[serde(untagged)]
    Alert(Alert),
}

/// An item asks its PR's reviewer for a review.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub head: Sha,
    /// People push in bursts, which the reviewer waits out. The agent pushes once.
    pub is_own_push: bool,
    /// What is left of the item's budget.
    pub usd_left: Option<f64>,
    pub choice: ModelChoice,
    /// The id of a `/rig review`, which has even a reviewed head reviewed again.
    pub command: Option<u64>,
}

/// Makes several independent writes side by side. Answers with the output of each that succeeded in time, by its id.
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
