//! Filing issues, and labelling them in someone else's name.

use anyhow::Result;
use jiff::SignedDuration;
use rig_github::{Found, RepoApi, model::Issue};
use rig_lifecycle::{
    calls::{CloseIssue, FileIssue, Filed, ReopenIssue, RewriteIssue, StartAuthorization, StartIssues},
    facts::Authorized,
    issue,
    marker::{Kind, Marker},
    messages::TitleAndBody,
    names::{Attempt, Item, Key, digest},
    rules::{claim::is_started, filed_by},
    text,
};
use rig_proto::Signal;

use super::refusal_as_value;
use crate::{
    Conductor, family,
    keys::{authorization_key, started_key},
    trace,
};

/// The most that is allowed for between rig's clock and GitHub's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// An issue's title and body, within GitHub's limits.
fn fitted(TitleAndBody { title, body }: &TitleAndBody, marker: &Marker, lead: &str) -> (String, String) {
    (text::clip(title, 240), marker.above(&format!("{lead}\n\n{}", text::cut(body, text::MAX_QUOTE))))
}

impl Conductor {
    pub(crate) async fn file_issue(&self, call: FileIssue) -> Result<Result<Filed, String>> {
        let FileIssue { repo, text, lead, purpose, since, parent, labels, depth, withholds_body } = call;
        // An incident's text may be the same as that of one long ago.
        let (api, cause) = (self.dev.repo(&repo), digest(&format!("{}{since}", text.0)));
        let is_it = |issue: &Issue| {
            filed_by(api.identity(), issue).is_some_and(|it| it.get("cause").as_ref() == Some(&cause))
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

    pub(crate) async fn rewrite_issue(&self, RewriteIssue { item, text, lead }: RewriteIssue) -> Result<()> {
        let api = self.dev.repo(&item.repo);
        let Some(marker) = api.issue(item.number).await?.and_then(|issue| filed_by(api.identity(), &issue))
        else {
            return Ok(());
        };
        let (title, body) = fitted(&self.store.get(&text).await?, &marker, &lead);
        Ok(api.rewrite_issue(item.number, &title, &body).await?)
    }

    pub(crate) async fn reopen_issue(&self, ReopenIssue { item }: ReopenIssue) -> Result<()> {
        Ok(self.dev.repo(&item.repo).reopen_issue(item.number).await.found().map(drop)?)
    }

    pub(crate) async fn close_issue(&self, CloseIssue { item }: CloseIssue) -> Result<()> {
        let api = self.dev.repo(&item.repo);
        if api.issue(item.number).await?.is_some_and(|issue| issue.is_open()) {
            api.close_issue(item.number).await.found()?;
        }
        Ok(())
    }

    pub(crate) async fn start_issues(
        &self,
        StartIssues { repo, numbers, authorization }: StartIssues,
    ) -> Result<()> {
        let api = self.dev.repo(&repo);
        for number in numbers {
            self.start_issue(&api, &Item::new(&repo, number), &authorization).await?;
        }
        Ok(())
    }

    async fn start_issue(
        &self,
        api: &RepoApi,
        item: &Item,
        authorization: &StartAuthorization,
    ) -> Result<()> {
        let Some(issue) = api.issue(item.number).await?.filter(Issue::is_open) else { return Ok(()) };
        let (events, label) = (api.issue_events(item.number).await?, &self.settings().labels.ready);
        let labelling = self.labelling(item, &events).await?;
        let live = self
            .writers(api)
            .judge(|context| labelling.as_ref().filter(|it| is_started(it, &events, authorization, context)))
            .await?;
        match (live.map(|it| Attempt { item: item.clone(), id: it.event.id }), &authorization.parent) {
            (Some(attempt), Some(parent)) => family::link(&self.store, &attempt, parent).await?,
            (Some(_), None) => {}
            // An earlier try labelled it, and that does not show yet.
            (None, Some(parent)) if self.store.has(&started_key(&parent.attempt, item.number)).await? => {}
            (None, parent) => {
                let after = labelling.map_or(0, |it| it.event.id);
                let (title, body) = (issue.title.clone(), issue.writing.body.clone());
                self.store
                    .put(
                        &authorization_key(item, after),
                        &Authorized { authorization: authorization.clone(), title, body },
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
}
