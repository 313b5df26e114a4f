//! An item's blockers, children and parents, and what its park waits for.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_github::{
    RepoApi,
    model::{Issue, IssueEvent},
};
use rig_lifecycle::{
    calls::RelationsQuery,
    facts::{ChildHistory, Descendant, Related, RelationFacts},
    names::{Attempt, Item},
    reference::Reference,
    until::Until,
};
use rig_proto::Status;

use super::{RepoState, blockers::reference_to};
use crate::{
    Conductor, family,
    keys::{ending_key, started_key},
};

impl Conductor {
    pub(super) async fn relations(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        issue: &Issue,
        events: &[IssueEvent],
        repo: &RepoState,
        query: &RelationsQuery,
    ) -> Result<RelationFacts> {
        let mut facts = RelationFacts::default();
        // GitHub's counts may lag. Events that show the labelling also show each relation that was added before it.
        let has_had = |kind: &str| events.iter().any(|event| event.event == kind);
        if !query.has_landed {
            let is_in_doubt = query.has_not_begun
                && (issue.issue_dependencies_summary.is_none() || has_had("blocked_by_added"));
            for (reference, blocker) in
                self.blockers_of(api, issue, &Reference::own(issue.number), issue, is_in_doubt).await?
            {
                facts.blockers.push(self.related(api, reference, blocker, true).await?);
            }
        }
        let may_have_sub_issues =
            issue.sub_issues_summary.as_ref().is_none_or(|it| it.total > 0) || has_had("sub_issue_added");
        if query.has_not_begun && may_have_sub_issues {
            for child in api.sub_issues(issue.number).await? {
                facts
                    .children
                    .push(self.related(api, reference_to(&child, issue), Some(child), false).await?);
            }
        }
        if let Some(number) = query.prerequisite {
            facts
                .children
                .push(self.related(api, Reference::own(number), api.issue(number).await?, false).await?);
        }
        if !facts.children.is_empty() {
            facts.descendants = self.descendants(attempt).await?;
        }
        for parent in family::ancestors(&self.store, attempt).await? {
            let status = self.status_of(&parent.attempt).await?;
            facts.ancestors.push((parent, status));
        }
        if query.minds_claims {
            facts.open_pulls = api.open_pulls().await?;
        }

        let policy = repo.policy.as_ref().ok();
        match &query.until {
            Some(Until::Closed(reference) | Until::Merged(reference)) => {
                facts.awaited = Some(
                    self.related(api, reference.clone(), self.find_issue(api, reference).await?, false)
                        .await?,
                );
            }
            Some(Until::Green(_)) => {
                let base = policy.and_then(|it| it.base.as_ref()).unwrap_or(&repo.repository.default_branch);
                if let Some(tip) = api.branch(base).await?.map(|it| it.commit.sha) {
                    facts.base_tip = Some((tip.clone(), api.ci(&tip).await?.checks()));
                }
            }
            Some(Until::Time(_)) | None => {}
        }
        if let Some((landing, policy)) = query.landing.as_ref().zip(policy) {
            facts.smoke = Some(super::smoke::read(api, issue.number, landing, &policy.smoke).await?);
        }
        Ok(facts)
    }

    pub(super) async fn related(
        &self,
        api: &RepoApi,
        reference: Reference,
        issue: Option<Issue>,
        is_a_blocker: bool,
    ) -> Result<Related> {
        let status = if issue.as_ref().is_some_and(|it| is_a_blocker || !it.is_open()) {
            self.temporal.last_status(&reference.in_full(&api.repo().name)).await?
        } else {
            None
        };
        Ok(Related { reference, issue, status })
    }

    async fn descendants(&self, root: &Attempt) -> Result<Vec<Descendant>> {
        let (mut unread, mut seen, mut found) = (vec![root.clone()], BTreeSet::from([root.id]), Vec::new());
        while let Some(parent) = unread.pop() {
            for child in
                family::children(&self.store, &parent).await?.into_iter().filter(|it| seen.insert(it.id))
            {
                let ending: Option<Status> = self.store.find(&ending_key(&child)).await?;
                let has_ended = ending.is_some();
                let status = if has_ended { ending } else { self.running_status(&child).await? };

                found.push(Descendant {
                    number: child.item.number,
                    attempt: child.id,
                    parent_attempt: parent.id,
                    status: status.unwrap_or_default(),
                    has_ended,
                });
                unread.push(child);
            }
        }
        Ok(found)
    }

    pub(super) async fn child_history(
        &self,
        api: &RepoApi,
        parent: &Attempt,
        number: u64,
    ) -> Result<ChildHistory> {
        let item = Item::new(api.repo(), number);
        // This is asked first, so that the events show all that a workflow did if it has ended.
        let workflow_runs = self.temporal.is_running(&item.to_string()).await?;
        let events = api.issue_events(number).await?;
        let labelling = self.labelling(&item, &events).await?;
        let mut has_a_parent = false;
        if let Some(labelling) = &labelling {
            has_a_parent =
                family::parent_of(&self.store, &Attempt { item, id: labelling.event.id }).await?.is_some();
        }
        let started_after = self.store.find(&started_key(parent, number)).await?;
        Ok(ChildHistory { events, labelling, has_a_parent, started_after, workflow_runs })
    }

    async fn status_of(&self, attempt: &Attempt) -> Result<Option<Status>> {
        match self.store.find(&ending_key(attempt)).await? {
            Some(ended) => Ok(Some(ended)),
            None => self.running_status(attempt).await,
        }
    }

    async fn running_status(&self, attempt: &Attempt) -> Result<Option<Status>> {
        let status = self.temporal.last_status(&attempt.item.to_string()).await?;
        Ok(status.filter(|status| status.session_id == attempt.session_id().to_string()))
    }
}
