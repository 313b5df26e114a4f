//! Every stage of an item, and every event that moves it from one to the next. Nothing else can change the stage.
//!
//! At any stage an item can also be held (paused, parked or blocked) or end. Those do not move the stage: `plan.rs`
//! puts them first, and the item goes on from the same stage when a hold is lifted.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use crate::names::{Key, Sha};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// A turn of the agent is due, or runs.
    #[default]
    Working,
    /// The agent has asked a question, and waits for the answer.
    Asking,
    /// The agent's commit is on its way to the branch.
    Pushing(Delivery),
    /// The PR is being opened, or its title and body rewritten.
    Proposing { head: Sha, proposal: Option<Key> },
    /// The PR is open and the gate decides.
    Checking,
    /// A merge was ordered and its outcome is not known yet.
    Merging,
    /// The PR is merged, and the smoke checks decide.
    Smoke,
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    AgentAsked,
    AgentCommitted(Delivery),
    /// The branch has all the work, and its PR is missing or has a new text.
    PrNeedsWriting {
        head: Sha,
        proposal: Option<Key>,
    },
    /// The branch has all the work, and its PR is up to date.
    PrIsUpToDate,
    /// The agent finds nothing to change after a failed smoke check.
    NothingToRepair,
    /// The commit changes workflow files. The key is that of their diff.
    PushNeedsApproval(Key),
    PushApproved,
    /// The branch has moved, or the commit may not be pushed as it is.
    PushRejected,
    /// The inbox has something that the agent has not read: a message, a review, a failed check or a conflict.
    AgentHasInput,
    PrAdopted,
    MergeOrdered,
    MergeAnswered,
    /// The PR was merged and smoke checks are to come, or it was the fix for one and was closed.
    PrEnded,
}

/// The table. `None` means that the event came too late to matter, as the result of a cancelled call may.
fn next(stage: &Stage, event: Event) -> Option<Stage> {
    use Event::*;
    use Stage::*;
    let with = |delivery: &Delivery, workflows| Pushing(Delivery { workflows, ..delivery.clone() });
    Some(match (stage, event) {
        (Working, AgentAsked) => Asking,
        (Working, AgentCommitted(delivery)) => Pushing(delivery),
        (Working, NothingToRepair) => Smoke,
        (Pushing(delivery), PushNeedsApproval(diff)) => with(delivery, WorkflowChange::Shown(diff)),
        (Pushing(delivery), PushApproved) => with(delivery, WorkflowChange::Approved),
        (Pushing(_), PushRejected) => Working,
        (Working | Pushing(_), PrNeedsWriting { head, proposal }) => Proposing { head, proposal },
        (Working | Pushing(_) | Proposing { .. }, PrIsUpToDate) => Checking,
        (Working | Asking | Pushing(_) | Proposing { .. } | Smoke, PrAdopted) => Checking,
        (Asking | Pushing(_) | Proposing { .. } | Checking | Smoke, AgentHasInput) => Working,
        (Checking, MergeOrdered) => Merging,
        (Merging, MergeAnswered) => Checking,
        (Working | Asking | Pushing(_) | Proposing { .. } | Checking | Merging, PrEnded) => Smoke,
        _ => return None,
    })
}

/// The stage that an item is in. Its field is private, so only [`CurrentStage::apply`] moves it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct CurrentStage(Stage);

impl CurrentStage {
    pub fn apply(&mut self, event: Event) {
        if let Some(stage) = next(&self.0, event) {
            self.0 = stage;
        }
    }
}

impl Deref for CurrentStage {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.0
    }
}

impl Stage {
    /// Whether the agent's work is all on the PR, so that the gate may clear it.
    pub fn is_at_the_gate(&self) -> bool {
        matches!(self, Self::Checking | Self::Merging)
    }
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
    /// Such a commit is never pushed. It is kept for its texts, which the next one may not repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failed_verify: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WorkflowChange {
    NoneKnown,
    Shown(Key),
    Approved,
}

#[cfg(test)]
mod tests {
    use super::{Event::*, Stage::*, *};
    use crate::machine::test_driver::sha;

    fn name(value: &impl std::fmt::Debug) -> String {
        format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
    }

    #[test]
    fn the_diagram_in_the_docs_is_this_table() {
        let (head, key) = (sha('a'), Key("key".into()));
        let delivery = Delivery {
            has_failed_verify: false,
            commit: head.clone(),
            checkpoint: 1,
            message: key.clone(),
            proposal: None,
            replies: None,
            workflows: WorkflowChange::NoneKnown,
        };
        let stages = [
            Working,
            Asking,
            Pushing(delivery.clone()),
            Proposing { head: head.clone(), proposal: None },
            Checking,
            Merging,
            Smoke,
        ];
        let events = [
            AgentAsked,
            AgentCommitted(delivery),
            PrNeedsWriting { head, proposal: None },
            PrIsUpToDate,
            NothingToRepair,
            PushNeedsApproval(key),
            PushApproved,
            PushRejected,
            AgentHasInput,
            PrAdopted,
            MergeOrdered,
            MergeAnswered,
            PrEnded,
        ];
        let source = include_str!("transitions.rs");
        for (kind, listed) in [("enum Stage {", stages.len()), ("enum Event {", events.len())] {
            let body = source.split(kind).nth(1).unwrap().split("\n}").next().unwrap();
            let variants = body
                .lines()
                .filter_map(|line| line.strip_prefix("    "))
                .filter(|line| line.starts_with(char::is_uppercase));
            assert_eq!(variants.count(), listed, "list each variant of `{kind}` in this test");
        }

        let mut diagram = "stateDiagram-v2\n  [*] --> Working\n".to_owned();
        for (from, to) in stages.iter().flat_map(|from| stages.iter().map(move |to| (from, name(to)))) {
            let leads_there = |event: &&Event| next(from, (*event).clone()).is_some_and(|it| name(&it) == to);
            let labels: Vec<_> = events.iter().filter(leads_there).map(name).collect();
            if !labels.is_empty() {
                diagram += &format!("  {} --> {to}: {}\n", name(from), labels.join(", "));
            }
        }
        let docs = include_str!("../../../../docs/architecture.md");
        assert!(docs.contains(&format!("{diagram}```")), "docs/architecture.md should have:\n{diagram}");
    }
}
