//! What `rig next` reads. Nothing here writes, to GitHub, the store or Temporal.

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::{Claim, ItemPolicy, Observation, RelationsQuery},
    issue::{self, NextAction, Verdict},
    messages,
    names::Item,
};

use crate::{Conductor, observe::Writers};

impl Conductor {
    pub async fn next_action(&self, item: &Item) -> Result<NextAction> {
        let id = item.to_string();
        if self.temporal.is_running(&id).await?
            && let Some(state) = self.temporal.state(&id).await?.filter(issue::has_an_attempt)
        {
            return Ok(issue::next_action(state, &self.settings())?);
        }
        let api = self.dev.repo(&item.repo);
        if api.issue(item.number).await?.is_none_or(|issue| issue.is_pr()) {
            return Ok(NextAction {
                verdict: Verdict::Blocked,
                reason: messages::no_such_issue(&id),
                item: Some(id),
            });
        }
        let (claim, look) = match self.labelled(&api, item.clone(), &Writers::new(&api)).await? {
            Err(decline) => (Claim::Declined(decline), None),
            Ok(labelled)
                if self.temporal.health(&id).await? == Some(rig_temporal::Health::Stopped)
                    && self.was_claimed(&labelled.attempt).await? =>
            {
                let reason =
                    messages::workflow_fault(messages::WorkflowFault::Stopped, &self.settings().labels);
                return Ok(NextAction { verdict: Verdict::Blocked, item: Some(id), reason });
            }
            Ok(labelled) => {
                let (repo, assignment) = (self.repo_state(&api).await?, labelled.assignment(&api));
                let is_fresh = assignment.adopts.is_none();
                let inquiry =
                    RelationsQuery { is_fresh, minds_claims: is_fresh, ..RelationsQuery::default() };
                let standing =
                    self.standing(&api, &labelled.attempt, &labelled.issue, &repo, &inquiry).await?;
                let terms = repo
                    .policy
                    .as_ref()
                    .map(|policy| ItemPolicy::new(policy, &repo.repository.default_branch, false));
                (
                    Claim::Won(assignment.into()),
                    Some(Observation::of(terms.map_err(ToString::to_string), standing)),
                )
            }
        };
        Ok(issue::first_action(item, claim, look, &self.settings(), Timestamp::now()))
    }
}
