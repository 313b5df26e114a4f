//! rig's own short calls, as people know them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShortCall {
    Read,
    Push,
    Propose,
    Publish,
    Rerun,
    Update,
    Merge,
    File,
    StartChildren,
    Tell,
    Comment,
    SetStatus,
    EditIssue,
    Signal,
}
