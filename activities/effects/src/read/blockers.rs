//! The issues that block one, and the issues that those wait for in turn.

use std::collections::BTreeMap;

use anyhow::Result;
use rig_github::{Allowed, RepoApi, model::Issue};
use rig_lifecycle::reference::{self, Reference};

use crate::Conductor;

/// GitHub's own limit for an issue's dependencies.
const MAX_BLOCKERS: usize = 50;
/// How many issues are searched for a cycle.
const MAX_SEARCHED: usize = 60;
/// How deep GitHub lets sub-issues nest.
const MAX_LEVELS: usize = 8;

/// The issue is `None` if it cannot be read.
pub(super) type Blockers = BTreeMap<Reference, Option<Issue>>;

impl Conductor {
    /// An issue waits for its open blockers, its open sub-issues, and the blockers of parents that have yet to label it.
    pub(super) async fn waits_for(
        &self,
        api: &RepoApi,
        home: &Issue,
        mut unread: Vec<Reference>,
    ) -> Result<BTreeMap<Reference, Vec<Reference>>> {
        let mut graph = BTreeMap::from([(Reference::own(home.number), Vec::new())]);
        while graph.len() <= MAX_SEARCHED
            && let Some(reference) = unread.pop()
        {
            if graph.contains_key(&reference) {
                continue;
            }
            let Some(issue) = self.find_issue(api, &reference).await? else { continue };
            let mut next = self.blockers_of(api, home, &reference, &issue, false).await?;
            if !issue.has_label(&self.settings().labels.ready) {
                next.extend(self.blockers_above(api, home, &reference, &issue).await?);
            }
            if issue.sub_issues_summary.as_ref().is_some_and(|it| it.total > it.completed) {
                let children = self
                    .api_for(api, &reference)
                    .sub_issues(issue.number)
                    .await
                    .allowed()?
                    .unwrap_or_default();
                next.extend(children.into_iter().map(|child| (reference_to(&child, home), Some(child))));
            }
            next.retain(|_, issue| issue.as_ref().is_some_and(Issue::is_open));
            unread.extend(next.keys().cloned());
            graph.insert(reference, next.into_keys().collect());
        }
        Ok(graph)
    }

    pub(super) async fn find_issue(&self, api: &RepoApi, reference: &Reference) -> Result<Option<Issue>> {
        Ok(self.api_for(api, reference).issue(reference.number).await.allowed()?.flatten())
    }

    fn api_for(&self, api: &RepoApi, reference: &Reference) -> RepoApi {
        reference.repo.as_ref().map_or_else(|| self.dev.repo(api.repo()), |name| api.other(name))
    }

    /// The references are as `home` would write them. GitHub's count of them may lag, so `is_in_doubt` asks whatever it says.
    pub(super) async fn blockers_of(
        &self,
        api: &RepoApi,
        home: &Issue,
        reference: &Reference,
        issue: &Issue,
        is_in_doubt: bool,
    ) -> Result<Blockers> {
        let (own, mut blockers) = (&api.repo().name, Blockers::new());
        if is_in_doubt || issue.issue_dependencies_summary.as_ref().is_some_and(|it| it.total_blocked_by > 0)
        {
            let listed =
                self.api_for(api, reference).blocked_by(issue.number).await.allowed()?.unwrap_or_default();
            blockers.extend(listed.into_iter().map(|blocker| (reference_to(&blocker, home), Some(blocker))));
        }
        for typed in reference::blockers_in(&issue.writing.body).iter().take(MAX_BLOCKERS) {
            let blocker = typed.moved(reference.repo.as_ref().unwrap_or(own), own);
            if !blockers.contains_key(&blocker) {
                blockers.insert(blocker.clone(), self.find_issue(api, &blocker).await?);
            }
        }
        Ok(blockers)
    }

    /// A parent labels its sub-issues only once nothing else blocks it.
    async fn blockers_above(
        &self,
        api: &RepoApi,
        home: &Issue,
        reference: &Reference,
        issue: &Issue,
    ) -> Result<Blockers> {
        let (mut all, mut next) = (Blockers::new(), issue.parent());
        for _ in 0..MAX_LEVELS {
            let Some(above) = next.map(|number| Reference { number, ..reference.clone() }) else { break };
            let Some(parent) = self.find_issue(api, &above).await? else { break };
            let blockers = self.blockers_of(api, home, &above, &parent, false).await?.into_iter();
            all.extend(blockers.filter(|(_, blocker)| blocker.as_ref().is_none_or(|it| it.parent() != next)));
            next = parent.parent();
        }
        Ok(all)
    }
}

pub(super) fn reference_to(issue: &Issue, home: &Issue) -> Reference {
    Reference { repo: issue.repo().filter(|_| !issue.is_beside(home)), number: issue.number }
}
