//! What stops an item at any stage.

use serde::{Deserialize, Serialize};

use super::park::Park;
use crate::reasons::Block;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Hold {
    pub paused: bool,
    /// A block that stands until a person lifts it.
    pub block: Option<Block>,
    pub resumes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub park: Option<Park>,
    /// How often the agent has parked the item.
    pub parks: u32,
}

impl Hold {
    pub fn is_on(&self) -> bool {
        self.paused || self.block.is_some() || self.park.is_some()
    }
}
