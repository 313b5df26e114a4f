//! Messages in the chat, and comments on Linear.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::settings::Service;

/// A thread, or a Linear issue, that could be read.
#[derive(Clone, Debug)]
pub struct ThreadNews {
    pub service: Service,
    pub id: String,
    /// The messages after the item's cursor, oldest first.
    pub messages: Vec<Incoming>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incoming {
    pub id: String,
    /// It grows with time, and tells the message from any other in its place.
    pub number: u64,
    pub at: Timestamp,
    pub author: Author,
    /// A mention of rig at its start reads as `/rig`.
    pub content: String,
    /// Where the service holds the images that came with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    pub mentions_rig: bool,
    /// The nonce that rig posted it with, if the service keeps that.
    pub nonce: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    Rig,
    Person {
        id: String,
        name: String,
    },
    /// Another bot, a webhook, or the service itself.
    Other,
}

impl Incoming {
    pub fn is_empty(&self) -> bool {
        self.content.is_empty() && self.images.is_empty()
    }
}
