//! A mention of rig in the chat becomes an issue, whose thread that is.
//!
//! No workflow stands behind these, so the intake calls again until they succeed.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use rig_chat::{Author, Chat, Incoming};
use rig_lifecycle::{
    calls::{FileIssue, Post, Purpose, StartAuthorization, StartIssues, Thread, Unheard},
    command, issue, messages,
    names::{Item, Key, digest},
    request,
    text::clip,
};
use rig_proto::Signal;
use serde::{Deserialize, Serialize};

use crate::{Conductor, observe::Writers, trace};

/// Temporal keeps an ended workflow at least so long.
const SHORTEST_RETENTION: SignedDuration = SignedDuration::from_hours(1);

/// The item that a thread is for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Owner {
    item: Item,
    /// Until the store has this, the request that it came of is not carried out.
    receipt: Option<Key>,
}

fn owners(thread: &str) -> Key {
    Key(format!("threads/{}", digest(thread)))
}

impl Conductor {
    pub(crate) async fn own_thread(&self, thread: &Thread, item: &Item, receipt: Option<Key>) -> Result<()> {
        let owner = Owner { item: item.clone(), receipt };
        let change = |last: Option<Owner>| Ok(last.is_none_or(|it| it.item != *item).then(|| owner.clone()));
        self.store.change(&owners(&thread.id), change).await.map(drop)
    }

    /// Does each thing once, however often it is called.
    pub async fn take_mention(&self, chat: &dyn Chat, place: &str, message: &Incoming) -> Result<()> {
        let cause = digest(&format!("{place} {}", message.id));
        let receipt = Key(format!("requests/{cause}/done"));
        if self.store.has(&receipt).await? {
            return Ok(());
        }
        let answer = match self.item_meant(place, message, &receipt).await? {
            Some(item) => self.way_to(&item, place).await?,
            None => self.start_request(chat, place, message, &cause, &receipt).await?.err().flatten(),
        };
        if let Some(text) = answer {
            let mut thread = chat.open_thread(place, &message.id, "A request to rig").await?;
            self.say_in_thread(chat, &mut thread, &[Post { cause, text, ..Post::default() }]).await?;
        }
        self.store.put(&receipt, &true).await
    }

    /// That in whose thread it was written, unless it had ended. The search index may not know the item yet.
    async fn item_meant(&self, place: &str, message: &Incoming, own_receipt: &Key) -> Result<Option<Item>> {
        let Some(Owner { item, receipt }) = self.store.newest(&owners(place)).await? else {
            return Ok(None);
        };
        match receipt {
            Some(receipt) if receipt == *own_receipt => return Ok(None),
            Some(receipt) => ensure!(self.store.has(&receipt).await?, "{item} is still being started"),
            None => {}
        }
        let id = item.to_string();
        let is_meant = self.temporal.signal(&id, Signal::HumanMessage, &trace::wake_up("chat")).await?
            || message.at
                < self.temporal.ended_at(&id).await?.unwrap_or(Timestamp::now() - SHORTEST_RETENTION);
        Ok(is_meant.then_some(item))
    }

    /// What to answer, if a later attempt at the item has left this thread for another.
    async fn way_to(&self, item: &Item, place: &str) -> Result<Option<String>> {
        let details = self.temporal.state(&item.to_string()).await?.map(issue::details).transpose()?;
        let elsewhere = details.filter(|it| it.threads.iter().all(|thread| thread != place));
        Ok(elsewhere.and_then(|it| it.thread_url).map(|url| messages::in_another_thread(item, &url)))
    }

    /// `Err` is what to answer instead, if anything.
    async fn start_request(
        &self,
        chat: &dyn Chat,
        place: &str,
        message: &Incoming,
        cause: &str,
        receipt: &Key,
    ) -> Result<Result<(), Option<String>>> {
        let (settings, service, text) =
            (self.settings(), chat.service(), command::words_of(&message.content));
        let Author::Person { id: user, name } = &message.author else { return Ok(Err(None)) };
        if settings.login_of(service, user).is_none() {
            let is_first =
                self.store.first(&Key(format!("requests/unheard/{user}")), &message.id).await? == message.id;
            let why = Unheard::NotMapped { name: clip(name, 40), id: user.clone(), service };
            return Ok(Err(is_first.then(|| messages::unheard(&why))));
        }
        if text.is_empty() || command::is_command(&message.content) {
            return Ok(Err(Some(messages::NO_REQUEST.into())));
        }
        let Some(repo) = request::repo_for(&text, &settings.repos) else {
            return Ok(Err(Some(messages::which_repo(&settings.repos))));
        };
        let api = self.dev.repo(repo);
        let by = match self.writer_behind(service, user, name, &Writers::new(&api)).await? {
            Ok(login) => login,
            Err(why) => return Ok(Err(Some(messages::unheard(&why)))),
        };

        let (issue, text) = (request::issue_for(&text, repo), Key(format!("requests/{cause}/issue")));
        let thread = chat.open_thread(place, &message.id, &clip(&issue.title, 100)).await?;
        let mut thread = Thread { last_post: message.id.clone(), ..thread };
        self.store.put(&text, &issue).await?;
        let lead = messages::requested(&by, service, &thread.url);
        let number = match self
            .file_issue(FileIssue::on_its_own(repo, text, lead, Purpose::Request, message.at))
            .await?
        {
            Ok(filed) => filed.number,
            Err(why) => return Ok(Err(Some(messages::request_refused(&why)))),
        };
        let item = Item::new(repo, number);
        self.own_thread(&thread, &item, Some(receipt.clone())).await?;

        let text = messages::request_taken(&item, &self.dev.page_of(&item));
        self.say_in_thread(chat, &mut thread, &[Post { cause: cause.into(), text, ..Post::default() }])
            .await?;
        let read_up_to = [(thread.id.clone(), message.id.clone())].into();
        let commission = StartAuthorization {
            by: Some(by),
            thread: Some(thread),
            read_up_to,
            ..StartAuthorization::default()
        };
        self.start_issues(StartIssues { repo: repo.clone(), numbers: vec![number], commission }).await.map(Ok)
    }
}
