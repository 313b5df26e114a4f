//! From a label on Linear to a started item.

use anyhow::Result;
use rig_lifecycle::{
    calls::{FileIssue, Purpose, StartAuthorization, StartIssues},
    command,
    messages::{self, TitleAndBody},
    names::{Item, Key, Repo, RepoName, digest},
    settings::Service,
    text::defuse,
};
use rig_linear::{Change, Issue, User};

use super::{Link, Tracker, back_link, cursor_of, links};
use crate::{Conductor, commissions::filed_by_rig, observe::Writers};

impl Tracker {
    fn repo_for(&self, issue: &Issue) -> Option<&RepoName> {
        let is_named = |key: &str, name: &str| key.trim().to_lowercase() == name.trim().to_lowercase();
        let by_project =
            self.projects.iter().find(|(key, _)| issue.project().is_some_and(|name| is_named(key, name)));
        by_project.or(self.teams.iter().find(|(key, _)| is_named(key, issue.team()))).map(|(_, repo)| repo)
    }
}

impl Conductor {
    /// A labelling that was refused stays so, or a later change of the settings would start work that nobody expects.
    pub(super) async fn start_from_linear(
        &self,
        tracker: &Tracker,
        issue: &Issue,
        labelling: &Change,
        link: Option<&Link>,
    ) -> Result<()> {
        let cause = format!("{}-{}", labelling.id, labelling.updated_at.as_millisecond());
        let refusal = Key(format!("linear/refusals/{cause}"));
        let why = match self.store.find(&refusal).await? {
            Some(why) => why,
            None => match self.try_start(tracker, issue, labelling, link).await? {
                Ok(()) => return Ok(()),
                Err(why) => self.store.first(&refusal, &why).await?,
            },
        };
        tracker
            .client
            .comment(issue, &labelling.id, &messages::label_again(&why, &self.settings().labels.ready))
            .await
    }

    async fn try_start(
        &self,
        tracker: &Tracker,
        issue: &Issue,
        labelling: &Change,
        link: Option<&Link>,
    ) -> Result<Result<(), String>> {
        let (settings, name) =
            (self.settings(), link.map(|it| &it.item.repo.name).or(tracker.repo_for(issue)));
        let Some(repo) = settings.repos.iter().find(|repo| Some(&repo.name) == name) else {
            return Ok(Err(messages::no_repo_for(issue.team())));
        };
        let api = self.dev.repo(repo);
        let writers = Writers::new(&api);
        if !self.shows_who_labelled(issue, labelling).await? {
            return Ok(Err(messages::CHANGED_UNRECORDED.into()));
        }
        let Some(actor) = &labelling.actor else { return Ok(Err(messages::LABELLED_BY_NOBODY.into())) };
        let by = match self.writer_on_linear(actor, &writers).await? {
            Ok(login) => login,
            Err(why) => return Ok(Err(messages::unheard(&why))),
        };
        for editor in
            issue.history.iter().filter(|it| it.updated_at >= labelling.created_at).flat_map(Change::editors)
        {
            match editor {
                Some(user) if self.writer_on_linear(user, &writers).await?.is_ok() => {}
                _ => return Ok(Err(messages::EDITED_AFTER_THE_LABEL.into())),
            }
        }

        let (text, read_up_to) = self.text_of(issue, labelling, &writers).await?;
        let lead = messages::requested(&by, Service::Linear, &issue.url);
        let item = match link {
            Some(link) => self.rewrite(&link.item, &lead, &text).await.map(|()| link.item.clone())?,
            None => match self.file(repo, issue, labelling, lead, &text).await? {
                Ok(item) => item,
                Err(why) => return Ok(Err(messages::request_refused(&why))),
            },
        };
        self.store.put(&back_link(&item), &issue.id).await?;
        self.follow_on_linear(&item).await?;
        let url = self.dev.page_of(&item);
        tracker.client.attach(issue, &url, &item.to_string()).await?;
        tracker.client.comment(issue, "filed", &messages::request_taken(&item, &url)).await?;

        let commission = StartAuthorization {
            by: Some(by),
            read_up_to: [(issue.id.clone(), read_up_to.clone())].into(),
            ..StartAuthorization::default()
        };
        self.start_issues(StartIssues { repo: repo.clone(), numbers: vec![item.number], commission }).await?;
        let labelling = Some(labelling.id.clone());
        let link = Link { item, labelling, is_withdrawn: false, read_up_to, shown: None, attached: 0 };
        self.store.change(&links(&issue.id), |_| Ok(Some(link.clone()))).await.map(|_| Ok(()))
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
        writers: &Writers<'_>,
    ) -> Result<Result<String, rig_lifecycle::calls::Unheard>> {
        self.writer_behind(Service::Linear, &user.email.to_lowercase(), &user.name, writers).await
    }

    /// With what writers had said by the time of the label, and the cursor after that.
    async fn text_of(
        &self,
        issue: &Issue,
        labelling: &Change,
        writers: &Writers<'_>,
    ) -> Result<(TitleAndBody, String)> {
        let (mut body, mut cursor) =
            (defuse(issue.description.as_deref().unwrap_or_default()), "0".to_owned());
        for comment in issue.comments.iter().filter(|it| it.created_at <= labelling.created_at) {
            cursor = cursor_of(comment);
            if let Some(user) = comment.user.as_ref().filter(|_| !comment.is_rigs())
                && !command::is_command(&comment.body)
                && let Ok(by) = self.writer_on_linear(user, writers).await?
            {
                body += &format!("\n\n{}", messages::relayed(&by, "Linear", &comment.body));
            }
        }
        let title = defuse(&format!("{}: {}", issue.identifier, issue.title));
        let [title, body] = [title, body].map(|text| self.store.mask().text(&text).into_owned());
        Ok((TitleAndBody { title, body }, cursor))
    }

    async fn file(
        &self,
        repo: &Repo,
        issue: &Issue,
        labelling: &Change,
        lead: String,
        text: &TitleAndBody,
    ) -> Result<Result<Item, String>> {
        // These two make the cause, so they stay the same through any later labelling.
        let key = Key(format!("linear/texts/{}/text", issue.id));
        let since =
            self.store.first(&Key(format!("linear/texts/{}/since", issue.id)), &labelling.created_at).await?;
        let first = self.store.first(&key, text).await?;
        let call = FileIssue::on_its_own(repo, key, lead.clone(), Purpose::Request, since);
        let item = self.file_issue(call).await?.map(|filed| Item::new(repo, filed.number));
        // GitHub refused it at an earlier labelling.
        if let Some(item) = item.as_ref().ok().filter(|_| first != *text) {
            self.rewrite(item, &lead, text).await?;
        }
        Ok(item)
    }

    /// For another attempt, at the issue as it stands on Linear now.
    async fn rewrite(&self, item: &Item, lead: &str, text: &TitleAndBody) -> Result<()> {
        let api = self.dev.repo(&item.repo);
        let Some(marker) = api.issue(item.number).await?.and_then(|issue| filed_by_rig(&api, &issue)) else {
            return Ok(());
        };
        let (title, body) = crate::commissions::fitted(text, &marker, lead);
        Ok(api.rewrite_issue(item.number, &title, &body).await?)
    }
}
