//! An item's children, and the parents that it works for.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_github::{
    RepoApi,
    model::{Issue, IssueEvent},
};
use rig_lifecycle::{
    calls::{Ancestry, Children, Parent, Permit, Stuck},
    names::{Attempt, Item},
    reference::Reference,
};
use rig_proto::Status;

use super::{Writers, blockers::reference_to};
use crate::{
    Conductor,
    claim::newest_labelling,
    commissions::{is_a_prerequisite, started_key},
    family, fleet_status,
    keys::ending_key,
};

/// In one call.
const MAX_STARTS: usize = 10;

enum Child {
    UnderWay,
    ToStart,
    Stuck(Stuck),
}

impl Conductor {
    pub(super) async fn children(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        issue: &Issue,
        mut issues: Vec<Issue>,
        prerequisite: Option<u64>,
    ) -> Result<Option<Children>> {
        // What an earlier attempt's agent asked for is waited for again, and makes no convoy.

        let mut children = Children {
            is_convoy: !issues.iter().all(|it| is_a_prerequisite(api, it)),
            ..Children::default()
        };
        let mut open = Vec::new();
        if let Some(number) = prerequisite {
            issues.extend(api.issue(number).await?);
            if issues.is_empty() {
                open.push(Reference::own(number));
                children.stuck = Some((Reference::own(number), Stuck::Stopped));
            }
        }
        children.total = issues.len() + open.len();
        if children.total == 0 {
            return Ok(None);
        }
        let (linked, writers) = (family::children(&self.store, attempt).await?, Writers::new(api));
        for child in &issues {
            let reference = reference_to(child, issue);
            if !self.is_unfinished(api, &reference, child).await? {
                continue;
            }
            let state = match (child.is_open(), &reference.repo) {
                (false, _) => Child::UnderWay,
                (true, None) => self.child(api, attempt, child, &linked, &writers).await?,
                (true, Some(_)) if child.has_label(&self.settings().labels.ready) => Child::UnderWay,
                (true, Some(_)) => Child::Stuck(Stuck::InAnotherRepo),
            };
            match state {
                Child::UnderWay => {}
                Child::ToStart => children.to_start.push(child.number),
                Child::Stuck(why) => _ = children.stuck.get_or_insert((reference.clone(), why)),
            }
            open.push(reference);
        }
        children.to_start.truncate(MAX_STARTS);
        Ok(Some(Children {
            open: open.into_iter().collect(),
            cost_usd: self.spending_under(attempt).await?.0,
            ..children
        }))
    }

    async fn child(
        &self,
        api: &RepoApi,
        parent: &Attempt,
        child: &Issue,
        linked: &[Attempt],
        writers: &Writers<'_>,
    ) -> Result<Child> {
        let was_linked = linked.iter().rfind(|it| it.item.number == child.number);
        if let Some(attempt) = was_linked
            && !self.store.has(&ending_key(attempt)).await?
        {
            return Ok(Child::UnderWay);
        }
        let events = api.issue_events(child.number).await?;
        if let Some(attempt) = self.live_attempt(api, child, &events).await? {
            let commissioned = self.commission_of(api, &attempt, &events).await?;
            let has_a_parent = commissioned.is_some_and(|it| it.commission.parent.is_some())
                || family::parent_of(&self.store, &attempt).await?.is_some();
            return Ok(if has_a_parent { Child::UnderWay } else { Child::ToStart });
        }
        let newest = newest_labelling(&events, &self.settings().labels).map_or(0, |event| event.id);
        match self.store.find::<u64>(&started_key(parent, child.number)).await? {
            // The label does not show yet.
            Some(before) if before == newest => return Ok(Child::UnderWay),
            None if was_linked.is_none() => {}
            // It records its ending a moment before it closes its issue.
            _ if self
                .has_just_finished(&Attempt { item: Item::new(api.repo(), child.number), id: newest })
                .await? =>
            {
                return Ok(Child::UnderWay);
            }
            _ => return Ok(Child::Stuck(Stuck::Stopped)),
        }
        // Someone who may only triage can make any issue a sub-issue.
        let names_the_parent = |event: &&IssueEvent| {
            event.parent_issue.as_ref().is_some_and(|it| it.number == parent.item.number)
        };
        let adder = events
            .iter()
            .filter(|event| event.event == "parent_issue_added")
            .rfind(names_the_parent)
            .map(|event| &event.actor);
        if adder.is_none() && !is_a_prerequisite(api, child) {
            return Ok(Child::Stuck(Stuck::AdderUnknown));
        }
        if !writers.wrote(child).await? {
            return Ok(Child::Stuck(Stuck::Outsiders));
        }
        if let Some(person) = adder
            && !writers.or_rig_include(person).await?
        {
            return Ok(Child::Stuck(Stuck::Outsiders));
        }
        Ok(Child::ToStart)
    }

    async fn has_just_finished(&self, attempt: &Attempt) -> Result<bool> {
        let is_done = self
            .store
            .find::<Status>(&ending_key(attempt))
            .await?
            .is_some_and(|status| status.phase == "done");
        Ok(is_done && self.temporal.is_running(&attempt.item.to_string()).await?)
    }

    pub(super) async fn ancestry(&self, attempt: &Attempt) -> Result<Option<Ancestry>> {
        let mut found = Ancestry::default();
        for Parent { attempt, is_convoy } in family::ancestors(&self.store, attempt).await? {
            let (number, Some(status)) = (attempt.item.number, self.status_of(&attempt).await?) else {
                break;
            };
            found.numbers.push(number);
            match status.phase.as_str() {
                "done" => break,
                "cancelled" => found.ended = found.ended.or(Some(number)),
                _ => {}
            }
            found.convoy = found.convoy.or(is_convoy.then_some(number));
            found.held_by = found.held_by.or(status.is_held.then_some(number));
            found.is_mending |= !is_convoy
                && fleet_status(&self.temporal)
                    .await?
                    .permits_of(&attempt.item)
                    .contains(&Permit::HoldMerges);
            let (spent_usd, unfinished) = self.spending_under(&attempt).await?;
            found.add_budget(number, &status, spent_usd, unfinished.min(self.settings().caps.open_prs.get()));
        }
        Ok((!found.numbers.is_empty()).then_some(found))
    }

    /// What all under an attempt have cost, and how many of them have neither ended nor children at work.
    async fn spending_under(&self, parent: &Attempt) -> Result<(f64, usize)> {
        let (mut unread, mut counted) = (vec![parent.clone()], BTreeSet::from([parent.id]));
        let (mut cost_usd, mut spenders) = (0.0, BTreeSet::new());
        while let Some(attempt) = unread.pop() {
            for child in
                family::children(&self.store, &attempt).await?.into_iter().filter(|it| counted.insert(it.id))
            {
                let status = self.status_of(&child).await?.unwrap_or_default();
                if !status.has_ended() {
                    spenders.remove(&attempt.id);
                    spenders.insert(child.id);
                }
                cost_usd += status.cost_usd;
                unread.push(child);
            }
        }
        Ok((cost_usd, spenders.len()))
    }

    async fn status_of(&self, attempt: &Attempt) -> Result<Option<Status>> {
        if let Some(ended) = self.store.find(&ending_key(attempt)).await? {
            return Ok(Some(ended));
        }
        let status = self.temporal.last_status(&attempt.item.to_string()).await?;
        Ok(status.filter(|status| status.session_id == attempt.session_id().to_string()))
    }
}
