//! A request's calls for a label on Linear.

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{FileIssue, NewWork, Purpose, RequestOutcome, RequestPlan, RequestedIssue, StartAuthorization},
    command,
    messages::{self, TitleAndBody},
    names::{Item, Key, RepoName, digest},
    settings::Service,
    text::defuse,
};
use rig_linear::{Change, Issue, User};

use super::{Link, Tracker, cursor_of, links};
use crate::{Conductor, keys::linear_issue_key, writers::Writers};

const NO_LINEAR: &str = "rig is no longer set up for Linear";

/// Linear merges a person's changes into one entry of its history, so the entry's time is part of the cause.
pub(super) fn cause_of(labelling: &Change) -> String {
    format!("{}-{}", labelling.id, labelling.updated_at.as_millisecond())
}

fn labelling_in(cause: &str) -> &str {
    cause.rsplit_once('-').map_or(cause, |(id, _)| id)
}

impl Tracker {
    fn repo_for(&self, issue: &Issue) -> Option<&RepoName> {
        let is_named = |key: &str, name: &str| key.trim().to_lowercase() == name.trim().to_lowercase();
        let by_project =
            self.projects.iter().find(|(key, _)| issue.project().is_some_and(|name| is_named(key, name)));
        by_project.or(self.teams.iter().find(|(key, _)| is_named(key, issue.team()))).map(|(_, repo)| repo)
    }
}

impl Conductor {
    pub(crate) async fn read_linear_request(&self, id: &str, cause: &str) -> Result<RequestPlan> {
        let (tracker, settings) = (self.linear.as_deref().context(NO_LINEAR)?, self.settings());
        let link = self.store.newest::<Link>(&links(id)).await?;
        let issue = tracker.client.issue(id).await?.filter(|it| !it.is_dropped());
        let labelling = issue.as_ref().and_then(|it| it.labelling(&settings.labels.ready));
        let is_new = |it: &Change| {
            cause_of(it) == cause && link.as_ref().is_none_or(|link| link.labelling.as_ref() != Some(&it.id))
        };
        let Some((issue, labelling)) = issue.zip(labelling.filter(is_new)) else {
            return Ok(RequestPlan::IGNORE);
        };

        let name = link.as_ref().map(|it| &it.item.repo.name).or(tracker.repo_for(&issue));
        let Some(repo) = settings.repos.iter().find(|repo| Some(&repo.name) == name) else {
            return Ok(RequestPlan::refuse(messages::no_repo_for(issue.team())));
        };
        let writers = self.writers(&self.dev.repo(repo));
        if !self.shows_who_labelled(&issue, &labelling).await? {
            return Ok(RequestPlan::refuse(messages::CHANGED_UNRECORDED));
        }
        let Some(actor) = &labelling.actor else {
            return Ok(RequestPlan::refuse(messages::LABELLED_BY_NOBODY));
        };
        let by = match self.writer_on_linear(actor, &writers).await? {
            Ok(login) => login,
            Err(why) => return Ok(RequestPlan::refuse(messages::unheard(&why))),
        };
        for editor in
            issue.history.iter().filter(|it| it.updated_at >= labelling.created_at).flat_map(Change::editors)
        {
            match editor {
                Some(user) if self.writer_on_linear(user, &writers).await?.is_ok() => {}
                _ => return Ok(RequestPlan::refuse(messages::EDITED_AFTER_THE_LABEL)),
            }
        }

        let (text, read_up_to) = self.text_of(&issue, &labelling, &writers).await?;
        let lead = messages::requested(&by, Service::Linear, &issue.url);
        // The first text and time identify the filing, so they stay the same through any later labelling.
        let key = |name: &str| Key(format!("linear/texts/{id}/{name}"));
        let since = self.store.first(&key("since"), &labelling.created_at).await?;
        let is_outdated = self.store.first(&key("text"), &text).await? != text || link.is_some();
        let newest = key(&digest(&serde_json::to_string(&text)?));
        self.store.put(&newest, &text).await?;
        let images =
            self.keep_forum_images(Service::Linear, &newest, &tracker.client.images_in(&text.body)).await?;
        Ok(RequestPlan::Start(Box::new(NewWork {
            repo: repo.clone(),
            issue: match link {
                Some(link) => RequestedIssue::Existing(link.item.number),
                None => RequestedIssue::New(FileIssue::on_its_own(
                    repo,
                    key("text"),
                    lead.clone(),
                    Purpose::Request,
                    since,
                )),
            },
            authorization: StartAuthorization {
                by: Some(by),
                read_up_to: [(issue.id, read_up_to)].into(),
                images,
                ..StartAuthorization::default()
            },
            thread_name: None,
            rewrite: is_outdated.then_some((newest, lead)),
        })))
    }

    pub(crate) async fn answer_on_linear(
        &self,
        id: &str,
        cause: &str,
        outcome: RequestOutcome,
    ) -> Result<()> {
        let linear = &self.linear.as_deref().context(NO_LINEAR)?.client;
        let Some(issue) = linear.issue(id).await? else { return Ok(()) };
        match outcome {
            RequestOutcome::Said(why) => {
                linear
                    .comment(
                        &issue,
                        labelling_in(cause),
                        &messages::label_again(&why, &self.settings().labels.ready),
                    )
                    .await
            }
            RequestOutcome::Taken { item, .. } => {
                self.store.put(&linear_issue_key(&item), &issue.id).await?;
                self.follow_on_linear(&item).await?;
                let url = self.dev.page_of(&item);
                linear.attach(&issue, &url, &item.to_string()).await?;
                linear.comment(&issue, "filed", &messages::request_taken(&item, &url)).await
            }
        }
    }

    pub(crate) async fn link_to_linear(
        &self,
        id: &str,
        cause: &str,
        item: Item,
        read_up_to: String,
    ) -> Result<()> {
        let labelling = Some(labelling_in(cause).to_owned());
        let link = Link { item, labelling, is_withdrawn: false, read_up_to, shown: None, attached: 0 };
        let change = |last: Option<Link>| {
            Ok(last.is_none_or(|it| it.labelling != link.labelling).then(|| link.clone()))
        };
        self.store.change(&links(id), change).await.map(drop)
    }

    /// rig's own first try changes the issue too, so the first sight counts, for as long as the text is the same.
    async fn shows_who_labelled(&self, issue: &Issue, labelling: &Change) -> Result<bool> {
        if labelling.id != issue.id {
            return Ok(true);
        }
        let text = digest(&format!("{:?}", (&issue.title, &issue.description)));
        let as_made = issue.is_as_it_was_made().then(|| text.clone());
        let first_sight =
            self.store.first(&Key(format!("linear/texts/{}/as-made", issue.id)), &as_made).await?;
        Ok(first_sight == Some(text))
    }

    pub(super) async fn writer_on_linear(
        &self,
        user: &User,
        writers: &Writers,
    ) -> Result<Result<String, rig_lifecycle::calls::Unheard>> {
        writers
            .judge(|context| context.writer_behind(Service::Linear, &user.email.to_lowercase(), &user.name))
            .await
    }

    /// With what writers had said by the time of the label, and the cursor after that.
    async fn text_of(
        &self,
        issue: &Issue,
        labelling: &Change,
        writers: &Writers,
    ) -> Result<(TitleAndBody, String)> {
        let (mut body, mut cursor) =
            (defuse(issue.description.as_deref().unwrap_or_default()), "0".to_owned());
        for comment in issue.comments.iter().filter(|it| it.created_at <= labelling.created_at) {
            cursor = cursor_of(comment);
            if let Some(user) = comment.user.as_ref().filter(|_| !comment.is_rigs())
                && !command::is_command(&comment.body, None)
                && let Ok(by) = self.writer_on_linear(user, writers).await?
            {
                body += &format!("\n\n{}", messages::relayed(&by, "Linear", &comment.body));
            }
        }
        let title = defuse(&format!("{}: {}", issue.identifier, issue.title));
        let [title, body] = [title, body].map(|text| self.store.mask().text(&text).into_owned());
        Ok((TitleAndBody { title, body }, cursor))
    }
}
