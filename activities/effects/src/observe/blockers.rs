//! The issues that block one, and whether waiting for them can end.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rig_github::{Allowed, RepoApi, model::Issue};
use rig_lifecycle::{
    calls::{DeadEnd, Obstacle, RelationsQuery},
    reference::{self, Reference},
};

use crate::Conductor;

/// GitHub's own limit for an issue's dependencies.
const MAX_BLOCKERS: usize = 50;
/// How many issues are searched for a cycle.
const MAX_SEARCHED: usize = 60;
/// Of sub-issues, on GitHub.
const MAX_LEVELS: usize = 8;

/// `None` for one that cannot be read.
type Blockers = BTreeMap<Reference, Option<Issue>>;

impl Conductor {
    pub(super) async fn obstacle(
        &self,
        api: &RepoApi,
        issue: &Issue,
        sub_issues: &[Issue],
        asked: &RelationsQuery,
    ) -> Result<Option<Obstacle>> {
        let own = Reference::own(issue.number);
        let mut blockers = self.blockers_of(api, issue, &own, issue, asked.is_fresh).await?;
        // A parent waits for its children anyway, and must start them first.
        blockers.retain(|it, _| {
            !asked.waived.contains(it) && !sub_issues.iter().any(|child| reference_to(child, issue) == *it)
        });
        let mut open = Vec::new();
        for (reference, blocker) in blockers {
            let Some(blocker) = blocker else {
                return Ok(Some(Obstacle::Flawed(reference, DeadEnd::Unknown)));
            };
            if let Some(flaw) = blocker.flaw() {
                return Ok(Some(Obstacle::Flawed(reference, flaw)));
            } else if self.is_unfinished(api, &reference, &blocker).await? {
                open.push((reference, blocker));
            }
        }
        if let Some(cycle) = self.cycle(api, issue, open.clone()).await? {
            return Ok(Some(cycle));
        }
        Ok((!open.is_empty())
            .then(|| Obstacle::Open(open.into_iter().map(|(reference, _)| reference).collect())))
    }

    /// An item goes on after a merge has closed its issue, if smoke checks are to come.
    pub(super) async fn is_unfinished(
        &self,
        api: &RepoApi,
        reference: &Reference,
        issue: &Issue,
    ) -> Result<bool> {
        Ok(issue.is_open() || self.status_if_under_way(&reference.in_full(&api.repo().name)).await?.is_some())
    }

    pub(super) async fn find_issue(&self, api: &RepoApi, reference: &Reference) -> Result<Option<Issue>> {
        Ok(self.api_for(api, reference).issue(reference.number).await.allowed()?.flatten())
    }

    fn api_for(&self, api: &RepoApi, reference: &Reference) -> RepoApi {
        reference.repo.as_ref().map_or_else(|| self.dev.repo(api.repo()), |name| api.other(name))
    }

    /// Named as `home` would name them. GitHub's count of them may lag, so `is_in_doubt` asks whatever it says.
    async fn blockers_of(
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

    /// A depth-first search, in which an issue waits for its open blockers, its open sub-issues and its parents' blockers.
    async fn cycle(
        &self,
        api: &RepoApi,
        home: &Issue,
        open: Vec<(Reference, Issue)>,
    ) -> Result<Option<Obstacle>> {
        let (mut path, mut searched) = (vec![(Reference::own(home.number), open)], BTreeSet::new());
        while let Some((_, untried)) = path.last_mut() {
            let Some((reference, issue)) = untried.pop() else {
                path.pop();
                continue;
            };
            if let Some(start) = path.iter().position(|(on_the_path, _)| *on_the_path == reference) {
                let first_step = path.get(1).map_or(reference, |(first, _)| first.clone());
                return Ok(Some(Obstacle::Flawed(
                    first_step,
                    DeadEnd::Cycle(path.drain(start..).map(|(it, _)| it).collect()),
                )));
            }
            if searched.len() < MAX_SEARCHED && searched.insert(reference.clone()) {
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
                path.push((
                    reference,
                    next.into_iter()
                        .filter_map(|(it, issue)| Some((it, issue.filter(Issue::is_open)?)))
                        .collect(),
                ));
            }
        }
        Ok(None)
    }
}

pub(super) fn reference_to(issue: &Issue, home: &Issue) -> Reference {
    Reference { repo: issue.repo().filter(|_| !issue.is_beside(home)), number: issue.number }
}
