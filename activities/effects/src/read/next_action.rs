//! What `rig next` reads. It writes nothing, not even to the store.

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::Claim,
    issue::{self, NextAction, Verdict},
    messages::{self, WorkflowFault},
    names::Item,
    rules::claim,
};
use rig_temporal::Health;

use crate::Conductor;

impl Conductor {
    /// For an issue that has no workflow, this runs the claim's rules and a first look, as a workflow would.
    pub async fn next_action(&self, item: &Item) -> Result<NextAction> {
        let (id, settings) = (item.to_string(), self.settings());
        let health = self.temporal.health(&id).await?;
        if health.is_some_and(Health::is_running)
            && let Some(state) = self.temporal.state(&id).await?
            && let Some(action) = issue::next_action(state, &settings)?
        {
            return Ok(action);
        }
        let api = self.dev.repo(&item.repo);
        let (writers, facts) = (self.writers(&api), self.claim_facts(&api, item).await?);
        let blocked = |reason| Ok(NextAction { verdict: Verdict::Blocked, item: Some(id.clone()), reason });
        if facts.issue.as_ref().is_none_or(|issue| issue.is_pr()) {
            return blocked(messages::no_such_issue(&id));
        }
        let claim = match writers.judge(|context| claim::accept(item, &facts, context)).await? {
            Err(decline) => Claim::Declined(decline),
            Ok(accepted)
                if health == Some(Health::Stopped) && self.was_claimed(&accepted.attempt).await? =>
            {
                return blocked(messages::workflow_fault(WorkflowFault::Stopped, &settings.labels));
            }
            Ok(accepted) => Claim::Won(
                writers.judge_edits(|edits, context| accepted.assignment(edits, context)).await?.0.into(),
            ),
        };
        let mut rehearsal = issue::Rehearsal::after(item, claim, &settings, Timestamp::now());
        if let Some(call) = rehearsal.first_look() {
            rehearsal.absorb(self.look(&api, &writers, &call, false).await?.observed.observation);
        }
        Ok(rehearsal.next_action())
    }
}
