//! Filing issues, and labelling them in someone else's name.

use anyhow::Result;
use jiff::SignedDuration;
use rig_github::{
    RepoApi,
    model::{Issue, IssueEvent},
};
use rig_lifecycle::{
    calls::{FileIssue, Filed, Parent, Purpose, StartAuthorization, StartIssues},
    issue,
    marker::{Kind, Marker},
    messages::TitleAndBody,
    names::{Attempt, Item, Key, digest},
    text,
};
use rig_proto::{Signal, Status};
use serde::{Deserialize, Serialize};

use crate::{
    Conductor, claim::newest_labelling, family, keys::ending_key, merge::refusal_as_value, observe::Writers,
    trace,
};

/// Between rig's clock and GitHub's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// With the issue's text as it stood then.
#[derive(Serialize, Deserialize)]
pub(crate) struct Authorized {
    pub commission: StartAuthorization,
    pub title: String,
    pub body: String,
}

/// It is written before the labelling, whose id is not known yet, and so goes by the id of the one before.
fn commission_key(item: &Item, after: u64) -> Key {
    Key(format!("commissions/{}/{}/{after}", item.repo.id, item.number))
}

/// Holds the id of the labelling that came before the parent's.
pub(crate) fn started_key(parent: &Attempt, child: u64) -> Key {
    parent.key(format!("started/{child}"))
}

/// The marker of an issue that rig filed.
pub(crate) fn filed_by_rig(api: &RepoApi, issue: &Issue) -> Option<Marker> {
    issue
        .writing
        .marked_by(api.identity())
        .map(|(marker, _)| marker)
        .filter(|marker| marker.kind == Kind::Issue)
}

/// An issue's title and body, within GitHub's limits.
pub(crate) fn fitted(
    TitleAndBody { title, body }: &TitleAndBody,
    marker: &Marker,
    lead: &str,
) -> (String, String) {
    (text::clip(title, 240), marker.above(&format!("{lead}\n\n{}", text::cut(body, text::MAX_QUOTE))))
}

pub(crate) fn is_a_prerequisite(api: &RepoApi, issue: &Issue) -> bool {
    filed_by_rig(api, issue).and_then(|marker| marker.get("purpose")) == Some(Purpose::Prerequisite.word())
}

impl Conductor {
    pub(crate) async fn file_issue(&self, call: FileIssue) -> Result<Result<Filed, String>> {
        let FileIssue { repo, text, lead, purpose, since, parent, labels, depth, withholds_body } = call;
        // An incident's text may be the same as that of one long ago.
        let (api, cause) = (self.dev.repo(&repo), digest(&format!("{}{since}", text.0)));
        let is_it = |issue: &Issue| {
            filed_by_rig(&api, issue).is_some_and(|it| it.get("cause").as_ref() == Some(&cause))
        };
        let receipt = Key(format!("filed/{}/{cause}", repo.id));
        let known = match self.store.find(&receipt).await? {
            Some(filed) => return Ok(Ok(filed)),
            None => api.recently_changed(since - CLOCK_SKEW).await?.into_iter().find(is_it),
        };
        let issue = match known {
            Some(issue) => issue,
            None => {
                let marker = Marker::new(Kind::Issue)
                    .with("cause", &cause)
                    .with("purpose", purpose.word())
                    .with("depth", depth)
                    .with_some("withheld", withholds_body.then_some(true));
                let mut proposal: TitleAndBody = self.store.get(&text).await?;
                if withholds_body {
                    proposal.body.clear();
                }
                let (title, body) = fitted(&proposal, &marker, &lead);
                match api.open_issue(&title, &body, &labels).await {
                    Err(error) if error.refusal(&[410]).is_some() => {
                        return Ok(Err("the repo has its issues switched off".into()));
                    }
                    opened => match refusal_as_value(opened)? {
                        Ok(issue) => issue,
                        Err(why) => return Ok(Err(why)),
                    },
                }
            }
        };
        let is_a_sub_issue = match parent {
            Some(parent) => {
                issue.parent() == Some(parent)
                    || refusal_as_value(api.add_sub_issue(parent, &issue).await)?.is_ok()
            }
            None => false,
        };
        let filed = Filed { number: issue.number, is_a_sub_issue };
        self.store.put(&receipt, &filed).await?;
        Ok(Ok(filed))
    }

    pub(crate) async fn start_issues(
        &self,
        StartIssues { repo, numbers, commission }: StartIssues,
    ) -> Result<()> {
        let api = self.dev.repo(&repo);
        for number in numbers {
            self.start_issue(&api, &Item::new(&repo, number), &commission).await?;
        }
        Ok(())
    }

    async fn start_issue(&self, api: &RepoApi, item: &Item, commission: &StartAuthorization) -> Result<()> {
        let Some(issue) = api.issue(item.number).await?.filter(Issue::is_open) else { return Ok(()) };
        let (events, label) = (api.issue_events(item.number).await?, &self.settings().labels.ready);
        match (self.live_attempt(api, &issue, &events).await?, &commission.parent) {
            (Some(attempt), Some(parent)) => family::link(&self.store, &attempt, parent).await?,
            (Some(_), None) => {}
            // An earlier try labelled it, and that does not show yet.
            (None, Some(parent)) if self.store.has(&started_key(&parent.attempt, item.number)).await? => {}
            (None, parent) => {
                let after = newest_labelling(&events, &self.settings().labels).map_or(0, |event| event.id);
                let (title, body) = (issue.title.clone(), issue.writing.body.clone());
                self.store
                    .put(
                        &commission_key(item, after),
                        &Authorized { commission: commission.clone(), title, body },
                    )
                    .await?;

                if issue.has_label(label) {
                    api.remove_label(item.number, label).await?;
                }
                api.add_label(item.number, label).await?;
                if let Some(parent) = parent {
                    self.store.put(&started_key(&parent.attempt, item.number), &after).await?;
                }
            }
        }
        self.temporal.launch(&issue::launch(item), Signal::Refresh, &trace::wake_up("issue")).await
    }

    /// For a sub-issue that a writer has labelled, while its parent waits for it.
    pub(crate) async fn join_parent(&self, api: &RepoApi, attempt: &Attempt, issue: &Issue) -> Result<()> {
        let Some(parent) = issue.parent().map(|number| Item::new(api.repo(), number)) else { return Ok(()) };
        let (id, is_convoy) = (parent.to_string(), !is_a_prerequisite(api, issue));
        let waits = |status: Status| !is_convoy || (status.worker.is_empty() && status.pr == 0);
        if self.status_if_under_way(&id).await?.is_some_and(waits)
            && let Some(its_attempt) = self.open_attempt(&parent).await?
        {
            family::link(&self.store, attempt, &Parent { attempt: its_attempt, is_convoy }).await?;
            self.temporal.signal(&id, Signal::Refresh, &trace::wake_up("issue")).await?;
        }
        Ok(())
    }

    /// The issue's newest labelling, if it stands, counts and has not ended.
    pub(crate) async fn live_attempt(
        &self,
        api: &RepoApi,
        issue: &Issue,
        events: &[IssueEvent],
    ) -> Result<Option<Attempt>> {
        let labels = &self.settings().labels;
        let is_taken_off = |it: &IssueEvent| {
            events.iter().any(|later| later.id > it.id && later.is("unlabeled", &labels.ready))
        };
        let Some(labelling) = newest_labelling(events, labels).filter(|it| !is_taken_off(it)) else {
            return Ok(None);
        };
        let attempt = Attempt { item: Item::new(api.repo(), issue.number), id: labelling.id };
        let is_live = !self.store.has(&ending_key(&attempt)).await?
            && (self.commission_of(api, &attempt, events).await?.is_some()
                || Writers::new(api).include(&labelling.actor).await?);
        Ok(is_live.then_some(attempt))
    }

    pub(crate) async fn commission_of(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        events: &[IssueEvent],
    ) -> Result<Option<Authorized>> {
        if !events.iter().any(|event| event.id == attempt.id && api.identity().is(&event.actor.login)) {
            return Ok(None);
        }
        let earlier = events
            .iter()
            .filter(|event| event.id < attempt.id && event.is("labeled", &self.settings().labels.ready));
        self.store
            .find(&commission_key(&attempt.item, earlier.map(|event| event.id).max().unwrap_or(0)))
            .await
    }
}
