//! Where an attempt is, and how it can end.

use serde::{Deserialize, Serialize};

use crate::names::{Key, Sha};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// A turn is due, or runs.
    #[default]
    Working,
    Asking,
    Pushing(Delivery),
    Proposing {
        head: Sha,
        proposal: Option<Key>,
    },
    /// The PR is open and the gate decides.
    Checking,
    /// A merge was ordered and its outcome is not known yet.
    Merging,
    /// The PR is merged, and the smoke checks decide.
    Smoke,
}

/// A finished turn's work, on its way to GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub commit: Sha,
    pub checkpoint: u32,
    pub message: Key,
    pub proposal: Option<Key>,
    pub replies: Option<Key>,
    pub workflows: WorkflowChange,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WorkflowChange {
    NoneKnown,
    Shown(Key),
    Approved,
}
