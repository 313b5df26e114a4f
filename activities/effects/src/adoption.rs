//! `/rig adopt`: a person's PR gets an item, through an issue like any other.

use anyhow::Result;
use rig_github::{
    RepoApi,
    model::{Comment, Pull},
};
use rig_lifecycle::{
    calls::{AdoptPr, FileIssue, Purpose, StartAuthorization, StartIssues},
    command::{self, Address, Command},
    marker::{Kind, Marker},
    messages::{self, TitleAndBody},
    names::{Item, Key, Repo},
    reference, text,
};
use rig_proto::{Signal, SignalPayload};

use crate::{Conductor, notify::comment_once, observe::Writers};

/// Says that the command in this comment has been dealt with.
pub(crate) fn receipt(repo: &Repo, comment: u64) -> Key {
    Key(format!("adoptions/{}/{comment}/done", repo.id))
}

impl Conductor {
    pub(crate) async fn adopt_if_asked(&self, api: &RepoApi, pull: &Pull) -> Result<()> {
        let (writers, mut asked) = (Writers::new(api), None);
        for comment in api.comments(pull.number).await? {
            if command::address(&comment.writing.body, None) == Address::Command(Command::Adopt)
                && writers.include(&comment.writing.user).await?
            {
                asked = Some(comment);
            }
        }
        let Some(comment) = asked else { return Ok(()) };
        let _alone =
            self.calls.of(&Item::new(api.repo(), pull.number).to_string(), "adopt").lock_owned().await;
        if self.store.has(&receipt(api.repo(), comment.id)).await? {
            return Ok(());
        }
        let text = self
            .adopt(api, pull, &comment, &writers)
            .await?
            .map_or_else(|why| messages::not_adopted(&why), messages::adopted);
        let marker = Marker::new(Kind::Comment).with("cause", format!("adopt.{}", comment.id));
        comment_once(api, pull.number, &marker.above(&text), |it| *it == marker).await?;
        self.store.put(&receipt(api.repo(), comment.id), &true).await
    }

    /// Answers with the item's issue.
    async fn adopt(
        &self,
        api: &RepoApi,
        pull: &Pull,
        asked: &Comment,
        writers: &Writers<'_>,
    ) -> Result<Result<u64, String>> {
        let (repo, by) = (api.repo(), &asked.writing.user.login);
        if !writers.or_rig_include(&pull.writing.user).await? {
            return Ok(Err("its author has no write access".into()));
        }
        if let Err(why) = self.adopt_pr(AdoptPr { pr: Item::new(repo, pull.number) }).await? {
            return Ok(Err(why));
        }
        let start = async |number| {
            let commission = StartAuthorization {
                by: Some(by.clone()),
                adopts: Some(pull.number),
                ..StartAuthorization::default()
            };
            self.start_issues(StartIssues { repo: repo.clone(), numbers: vec![number], commission })
                .await
                .map(|()| Ok(number))
        };

        let closed =
            reference::closed_by(&pull.writing.body).into_iter().map(|it| it.moved(&repo.name, &repo.name));
        if let Some(closed) = closed.into_iter().find(|it| it.repo.is_none())
            && let Some(issue) = api.issue(closed.number).await?.filter(|it| it.is_open() && !it.is_pr())
        {
            let id = Item::new(repo, issue.number).to_string();
            match self.status_if_under_way(&id).await?.map(|status| u64::from(status.pr)) {
                Some(pr) if pr == 0 || pr == pull.number => {
                    let payload = SignalPayload {
                        pr: pull.number.try_into().ok(),
                        actor: Some(by.clone()),
                        ..SignalPayload::default()
                    };
                    self.temporal.signal(&id, Signal::PrCreated, &payload).await?;
                    return Ok(Ok(issue.number));
                }
                Some(pr) => {
                    return Ok(Err(format!("#{} has a pull request of rig's already, #{pr}", issue.number)));
                }
                // An outsider's text reaches the agent only by a writer's own label.
                None if writers.wrote(&issue).await? => {
                    return start(issue.number).await;
                }
                None => {}
            }
        }

        let text = Key(format!("adoptions/{}/{}/issue", repo.id, asked.id));
        let body = text::defuse(&format!("**{}**\n\n{}", pull.title, pull.writing.text()));
        self.store.put(&text, &TitleAndBody { title: messages::adoption_title(pull.number), body }).await?;
        let lead = messages::adoption_lead(pull.number, by);
        match self
            .file_issue(FileIssue::on_its_own(repo, text, lead, Purpose::Adoption, asked.created_at))
            .await?
        {
            Ok(filed) => start(filed.number).await,
            Err(why) => Ok(Err(format!("GitHub refused an issue for it: {}", text::code(&why)))),
        }
    }
}
