//! An item's blockers, sub-issues and earlier attempts, in full, as its page lists them.

use anyhow::Result;
use rig_github::Found;
use rig_lifecycle::{facts::Issue, names::Attempt, reference::Reference};
use rig_proto::Status;

use super::blockers::reference_to;
use crate::{Conductor, keys::ending_key};

/// Each issue comes with its title, which is empty if it is in another repo.
#[derive(Clone, Default)]
pub struct Kin {
    pub blockers: Vec<(Reference, String)>,
    pub sub_issues: Vec<(Reference, String)>,
    pub earlier_cost_usd: f64,
}

impl Conductor {
    pub async fn kin(&self, Attempt { item, id }: &Attempt) -> Result<Kin> {
        let (api, mut kin) = (self.dev.repo(&item.repo), Kin::default());
        let Some(issue) = api.issue(item.number).await? else { return Ok(kin) };
        let titled = |reference: Reference, issue: Option<Issue>| {
            let title = issue.filter(|_| reference.repo.is_none()).map(|it| it.title).unwrap_or_default();
            (reference, title)
        };
        let blockers = self.blockers_of(&api, &issue, &Reference::own(item.number), &issue, false).await?;
        kin.blockers = blockers.into_iter().map(|(reference, issue)| titled(reference, issue)).collect();
        if issue.sub_issues_summary.as_ref().is_none_or(|it| it.total > 0) {
            let children = api.sub_issues(item.number).await?.into_iter();
            kin.sub_issues =
                children.map(|child| titled(reference_to(&child, &issue), Some(child))).collect();
        }
        let (events, label) = (api.issue_events(item.number).await.found()?, &self.settings().labels.ready);
        let mut labellings = events.unwrap_or_default();
        labellings.retain(|it| it.id < *id && it.is("labeled", label));
        for event in labellings {
            let ending =
                self.store.find::<Status>(&ending_key(&Attempt { item: item.clone(), id: event.id })).await?;
            kin.earlier_cost_usd += ending.map_or(0.0, |it| it.cost_usd);
        }
        Ok(kin)
    }
}
