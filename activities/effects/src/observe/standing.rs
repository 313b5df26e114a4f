//! How an item stands among the others. Nothing here writes to GitHub.

use anyhow::Result;
use rig_github::{RepoApi, model::Issue};
use rig_lifecycle::{
    calls::{DeadEnd, FleetStatus, ForeignClaim, Relations, RelationsQuery, Waking},
    gate::CheckState,
    names::{Attempt, Item},
    reference::{self, Reference},
    text::Truncated,
    until::Until,
};
use rig_proto::Status;

use super::{RepoState, smoke::state_of};
use crate::{Conductor, bystanders::is_rigs};

impl Conductor {
    pub(crate) async fn standing(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        issue: &Issue,
        repo: &RepoState,
        asked: &RelationsQuery,
    ) -> Result<Relations> {
        let sub_issues = async {
            anyhow::Ok(if asked.is_fresh { api.sub_issues(issue.number).await? } else { Vec::new() })
        };
        let foreign = async { if asked.minds_claims { foreign_claim(api, issue).await } else { Ok(None) } };
        let (sub_issues, foreign, ancestry) = tokio::try_join!(sub_issues, foreign, self.ancestry(attempt))?;
        let policy = repo.policy.as_ref().ok();
        let base = policy.and_then(|it| it.base.as_ref()).unwrap_or(&repo.repository.default_branch);
        Ok(Relations {
            priority: issue.priority(),
            obstacle: if asked.has_landed {
                None
            } else {
                self.obstacle(api, issue, &sub_issues, asked).await?
            },
            children: self.children(api, attempt, issue, sub_issues, asked.prerequisite).await?,
            foreign,
            ancestry,
            waking: match &asked.until {
                Some(until) => Some(self.waking(api, base, until).await?),
                None => None,
            },
            smoke: match asked.landing.as_ref().zip(policy) {
                Some((landing, policy)) => Some(self.smoke(api, attempt, landing, &policy.smoke).await?),
                None => None,
            },
        })
    }

    async fn waking(&self, api: &RepoApi, base: &str, until: &Until) -> Result<Waking> {
        let reference = match until {
            Until::Time(_) => return Ok(Waking::NotYet(None)),
            Until::Green(check) => {
                let Some(tip) = api.branch(base).await?.map(|it| it.commit.sha) else {
                    return Ok(Waking::NotYet(None));
                };
                let is_green = state_of(check, &api.ci(&tip).await?.checks()) == Some(CheckState::Succeeded);
                return Ok(if is_green { Waking::Due } else { Waking::NotYet(Some(tip)) });
            }
            Until::Closed(reference) | Until::Merged(reference) => reference,
        };
        let must_merge = matches!(until, Until::Merged(_));
        Ok(match self.find_issue(api, reference).await? {
            None => Waking::Never(reference.clone(), DeadEnd::Unknown),
            Some(issue) if self.is_unfinished(api, reference, &issue).await? => Waking::NotYet(None),
            Some(issue) => issue
                .flaw()
                .filter(|_| must_merge)
                .map_or(Waking::Due, |flaw| Waking::Never(reference.clone(), flaw)),
        })
    }

    /// A holder whose workflow was terminated holds nothing.
    pub(super) async fn merge_holder(
        &self,
        fleet: &FleetStatus,
        item: &Item,
        standing: &Relations,
    ) -> Result<Option<u64>> {
        for holder in fleet.merge_holders(item, standing.ancestry.as_ref()) {
            if self.status_if_under_way(holder).await?.is_some() {
                return Ok(holder.parse::<Reference>().ok().map(|it| it.number));
            }
        }
        Ok(None)
    }

    /// A workflow that has claimed no attempt has no session.
    pub(crate) async fn status_if_under_way(&self, id: &str) -> Result<Option<Status>> {
        Ok(self
            .temporal
            .last_status(id)
            .await?
            .filter(|status| !status.session_id.is_empty() && !status.has_ended()))
    }
}

async fn foreign_claim(api: &RepoApi, issue: &Issue) -> Result<Option<ForeignClaim>> {
    let is_rigs_app = |login: &str| api.identity().app_slug.is_some() && api.identity().is(login);
    let assignees: Truncated =
        issue.assignees().map(|user| &user.login).filter(|login| !is_rigs_app(login)).collect();
    let (own, pulls) = (&api.repo().name, api.open_pulls().await?);
    let is_for_it = |body: &str| {
        reference::closed_by(body).iter().any(|it| it.moved(own, own) == Reference::own(issue.number))
    };
    let pull = pulls.iter().find(|pull| is_for_it(&pull.writing.body) && !is_rigs(api, pull));
    let by_pr = pull.map(|pull| ForeignClaim::Pr {
        number: pull.number,
        by: pull.writing.user.login.clone(),
        is_from_a_fork: pull.is_from_a_fork(),
    });
    Ok(by_pr.or((!assignees.is_empty()).then_some(ForeignClaim::Assigned(assignees))))
}
