//! Filing a study's proposals.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::{FileIssue, FileProposals, FollowUp, PostFleetNews, Purpose},
    incident::details_key,
    messages::{self, TitleAndBody},
    names::{Attempt, Item, Key},
    reports::{
        figures::Reading,
        proposals::{Proposal, Proposals, Record, to_file},
    },
    text::code,
};
use rig_temporal::Job;

use super::{key, readings_key};
use crate::Conductor;

impl Conductor {
    pub(crate) async fn file_proposals(&self, call: FileProposals) -> Result<Result<Vec<u64>, String>> {
        let (study, store) = (&call.attempt, &self.store);
        let api = self.dev.repo(&study.item.repo).uncached();
        let drafts = store.get::<Proposals>(&call.drafts).await?.proposals;
        // The first try's choice stands, so that a retry files no others.
        let chosen = to_file(&drafts, &self.earlier_proposals(&api, study).await?);
        let chosen = store.first(&study.key("chosen"), &chosen).await?;
        let is_public = !api.repository().await?.private;
        let mut numbers = Vec::new();
        for (place, proposal) in chosen.into_iter().enumerate() {
            let number = match self.open_issue_for(study, place, &proposal, is_public).await? {
                Ok(number) => number,
                Err(why) => return Ok(Err(format!("GitHub refused an issue: {why}"))),
            };
            let url = api.issue(number).await?.map(|issue| issue.html_url).unwrap_or_default();
            self.record_proposal(study, &Item::new(api.repo(), number), url, proposal).await?;
            numbers.push(number);
        }
        Ok(Ok(numbers))
    }

    async fn open_issue_for(
        &self,
        study: &Attempt,
        place: usize,
        proposal: &Proposal,
        is_public: bool,
    ) -> Result<Result<u64, String>> {
        let (labels, text) = (&self.settings().labels, study.key(format!("issues/{place}")));
        let shown = if is_public { &proposal.without_figures() } else { proposal };
        let TitleAndBody { title, body } = messages::issue_of_a_proposal(shown);
        self.store.put(&text, &TitleAndBody { title, body: String::new() }).await?;
        let lead = format!("{}\n\n{body}", messages::lead_of_a_proposal(labels));
        let since = Timestamp::from_millisecond(study.id.try_into()?)?;
        let filing = FileIssue {
            labels: vec![labels.proposal.clone()],
            withholds_body: is_public,
            ..FileIssue::on_its_own(&study.item.repo, text, lead, Purpose::Proposal, since)
        };
        Ok(self.file_issue(filing).await?.map(|filed| filed.number))
    }

    /// Keeps the proposal with its figures, tells the chat of it, and starts the wait for its follow-up.
    async fn record_proposal(
        &self,
        study: &Attempt,
        issue: &Item,
        url: String,
        proposal: Proposal,
    ) -> Result<()> {
        let mut readings: BTreeMap<String, Reading> = self.store.get(&readings_key(study)).await?;
        let baseline = proposal.query.as_ref().and_then(|name| readings.remove(name));
        let record =
            Record { number: issue.number, url, study: study.id, at: Timestamp::now(), proposal, baseline };
        let (details, quote) = (Key(format!("{}/{}", details_key(issue).0, study.id)), key(issue, "text"));
        self.store.put(&details, &messages::withheld_proposal(&record.proposal)).await?;
        self.store.put(&quote, &messages::issue_of_a_proposal(&record.proposal).body).await?;
        self.store.put(&key(issue, "record"), &record).await?;
        if record.baseline.is_some() {
            let input = FollowUp { issue: issue.clone() };
            self.temporal
                .start(&Job { workflow_type: FollowUp::WORKFLOW_TYPE, id: input.id(), input })
                .await?;
        }
        let post = messages::proposal_post(
            issue,
            &format!("I propose {}.", code(&record.proposal.title)),
            &record.url,
            quote,
        );
        // The issue and the dashboard have it, so a chat that is down holds up no other proposal.
        if let Err(error) = self.post_fleet_news(PostFleetNews { posts: vec![post] }).await {
            tracing::warn!(item = %issue, "cannot tell the chat of a proposal: {error:#}");
        }
        Ok(())
    }
}
