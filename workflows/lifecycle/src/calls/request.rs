//! Calls for work that is asked for without a label: by `/rig adopt`, in the chat or on Linear.

use serde::{Deserialize, Serialize};

use super::{FileIssue, StartAuthorization, Thread, Wake};
use crate::names::{Item, Key, Repo, digest};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Adoption {
        pr: Item,
        comment: u64,
    },
    /// A mention of rig in a channel or a thread. The store has the message's text.
    Mention {
        place: String,
        message: String,
    },
    /// `cause` distinguishes this labelling of the Linear issue from any other.
    Linear {
        issue: String,
        cause: String,
    },
    /// The time has come for one of the policy's routines.
    Routine {
        repo: Repo,
        name: String,
    },
}

impl Request {
    /// Returns the idempotency key of rig's answer to the request, so that the answer is posted once.
    pub fn cause(&self) -> String {
        match self {
            Self::Adoption { comment, .. } => format!("adopt.{comment}"),
            Self::Mention { place, message } => digest(&format!("{place} {message}")),
            Self::Linear { cause, .. } => cause.clone(),
            Self::Routine { name, .. } => digest(name),
        }
    }
}

/// Finds what should come of a request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadRequest {
    pub request: Request,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestPlan {
    /// The request starts no new work. It is refused, ignored, or passed on to a running item.
    Answer {
        text: Option<String>,
        wake: Option<Box<Wake>>,
    },
    Start(Box<NewWork>),
}

impl RequestPlan {
    pub const IGNORE: Self = Self::Answer { text: None, wake: None };

    pub fn refuse(text: impl Into<String>) -> Self {
        Self::Answer { text: Some(text.into()), wake: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewWork {
    pub repo: Repo,
    pub issue: RequestedIssue,
    pub authorization: StartAuthorization,
    /// The name of the thread that a mention gets.
    pub thread_name: Option<String>,
    /// A newer text for an issue that was filed for an earlier labelling on Linear, and rig's lead above it.
    pub rewrite: Option<(Key, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestedIssue {
    Existing(u64),
    New(FileIssue),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenThread {
    pub place: String,
    pub message: String,
    pub name: String,
}

/// Replaces the title and the body of an issue that rig filed, and opens it if it was closed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RewriteIssue {
    pub item: Item,
    pub text: Key,
    pub lead: String,
}

/// Answers where the request was made, and ties that place to the item. Returns the thread as it is after that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerRequest {
    pub request: Request,
    pub outcome: RequestOutcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestOutcome {
    Said(String),
    Taken { item: Item, thread: Option<Thread>, read_up_to: Option<String> },
}

/// Records that a request has been dealt with, so that nothing takes it up again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordRequest {
    pub request: Request,
    pub outcome: Option<RequestOutcome>,
}

/// Starts the adoption or the review that a PR without an item is waiting for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttendToPr {
    pub pr: Item,
}
