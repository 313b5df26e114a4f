//! A repo's proposals, with their figures.

use anyhow::Result;
use rig_effects::proposals::{later_reading, records};
use rig_lifecycle::{
    messages,
    names::Item,
    reports::proposals::{Proposal, Record},
};
use rig_proto::{FiledProposal, ListProposalsRequest, ProposalList};

use super::Api;

const LISTED: usize = 50;

impl Api {
    pub(super) async fn proposals(&self, request: ListProposalsRequest) -> Result<ProposalList> {
        let (repo, store) = (&self.served(&request.repo)?, &self.effects.store);
        let show = async |Record { number, url, at, proposal, baseline, .. }| {
            let readings = baseline.zip(later_reading(store, &Item::new(repo, number)).await?);
            let (verdict, figures) = readings
                .map(|(before, after)| {
                    (messages::follow_up_verdict(&before, &after), messages::figures(&before, &after))
                })
                .unwrap_or_default();
            let (Proposal { title, problem, evidence, change, success, .. }, at) = (proposal, at.to_string());
            anyhow::Ok(FiledProposal {
                number,
                url,
                at,
                title,
                problem,
                evidence,
                change,
                success,
                verdict,
                figures,
            })
        };
        let shown = records(store, repo, LISTED).await?.into_iter().map(show);
        Ok(ProposalList { proposals: futures::future::try_join_all(shown).await? })
    }
}
