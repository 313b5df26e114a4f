//! The facts about an issue's labelling.

use anyhow::Result;
use rig_github::{Found, RepoApi, model::IssueEvent};
use rig_lifecycle::{
    facts::Labelling,
    names::{Attempt, Item},
    rules::claim::{ClaimFacts, authorization_slot, newest_labelling},
};

use crate::{
    Conductor,
    keys::{assignment_key, authorization_key, ending_key},
};

const MAX_BRANCHES: u32 = 100;

impl Conductor {
    pub(crate) async fn claim_facts(&self, api: &RepoApi, item: &Item) -> Result<ClaimFacts> {
        let issue = api.issue(item.number).await?;
        let events = if issue.is_some() { api.issue_events(item.number).await? } else { Vec::new() };
        let labelling = self.labelling(item, &events).await?;
        let may_start = labelling.as_ref().is_some_and(|it| it.ending.is_none());
        let has_comments = issue.as_ref().is_some_and(|it| it.comments > 0);
        let comments = if may_start && has_comments { api.comments(item.number).await? } else { Vec::new() };
        Ok(ClaimFacts { issue, events, labelling, comments })
    }

    pub(crate) async fn labelling(&self, item: &Item, events: &[IssueEvent]) -> Result<Option<Labelling>> {
        let labels = &self.settings().labels;
        let Some(event) = newest_labelling(events, labels).cloned() else { return Ok(None) };
        let authorized = match authorization_slot(&event, events, self.dev.identity(), labels) {
            Some(slot) => self.store.find(&authorization_key(item, slot)).await?,
            None => None,
        };
        let ending = self.store.find(&ending_key(&Attempt { item: item.clone(), id: event.id })).await?;
        Ok(Some(Labelling { event, ending, authorized }))
    }

    /// The issue's newest labelling, if no ending is recorded for it.
    pub async fn open_attempt(&self, item: &Item) -> Result<Option<Attempt>> {
        let events = self.dev.repo(&item.repo).issue_events(item.number).await.found()?.unwrap_or_default();
        let labelling = self.labelling(item, &events).await?.filter(|it| it.ending.is_none());
        Ok(labelling.map(|it| Attempt { item: item.clone(), id: it.event.id }))
    }

    pub async fn was_claimed(&self, attempt: &Attempt) -> Result<bool> {
        self.store.has(&assignment_key(attempt)).await
    }
}

/// A name that no branch has and no PR had, so that nobody's work is built on or mistaken for ours.
pub(crate) async fn unused_branch(api: &RepoApi, issue: u64) -> Result<String> {
    let taken = api.branches_under("rig/issue-").await?;
    for count in 1..=MAX_BRANCHES {
        let name =
            if count == 1 { format!("rig/issue-{issue}") } else { format!("rig/issue-{issue}-{count}") };
        if !taken.contains_key(&name) && api.pulls_from(&name).await?.is_empty() {
            return Ok(name);
        }
    }
    anyhow::bail!("issue {issue} has had {MAX_BRANCHES} branches; open a new issue")
}
