//! Finding what should come of a `/rig adopt`, of a mention of rig in the chat, or of a routine.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_chat::{Author, Incoming};
use rig_github::Found;
use rig_lifecycle::{
    calls::{
        FileIssue, NewWork, Purpose, ReadRequest, Request, RequestPlan, RequestedIssue, StartAuthorization,
        Target, Unheard, Wake,
    },
    command, issue, messages,
    names::{Item, Key, Repo},
    rules::{
        adoption::{self, AdoptionFacts},
        request,
    },
    text::clip,
};
use rig_proto::{Signal, SignalPayload};
use serde::{Deserialize, Serialize};

use crate::{
    Conductor,
    keys::{mention_key, request_record_key, thread_owner_key},
};

/// Temporal keeps an ended workflow at least so long.
pub(crate) const SHORTEST_RETENTION: SignedDuration = SignedDuration::from_hours(1);

/// The item that a thread is for.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ThreadOwner {
    pub item: Item,
    /// Until the store has this key, the request that opened the thread has not started its item.
    #[serde(rename = "receipt")]
    pub record: Option<Key>,
}

impl Conductor {
    pub(crate) async fn read_request(&self, ReadRequest { request }: ReadRequest) -> Result<RequestPlan> {
        if !matches!(request, Request::Routine { .. })
            && self.store.has(&request_record_key(&request)).await?
        {
            return Ok(RequestPlan::IGNORE);
        }
        match &request {
            Request::Adoption { pr, comment } => self.read_adoption(pr, *comment).await,
            Request::Mention { place, .. } => self.read_mention(&request, place).await,
            Request::Linear { issue, cause } => self.read_linear_request(issue, cause).await,
            Request::Routine { repo, name } => self.read_routine(&request, repo, name).await,
        }
    }

    async fn read_routine(&self, request: &Request, repo: &Repo, name: &str) -> Result<RequestPlan> {
        if !self.settings().serves(repo) {
            return Ok(RequestPlan::IGNORE);
        }
        let (api, now) = (self.dev.repo(repo), Timestamp::now());
        if let Some(last) = self.store.newest(&request_record_key(request)).await?
            && api.issue(last).await?.is_some_and(|it| it.is_open())
        {
            return Ok(RequestPlan::IGNORE);
        }
        let state = self.repo_state(&api).await?;
        let Some(routine) = state.sound_policy()?.routine.iter().find(|it| it.name == name) else {
            return Ok(RequestPlan::IGNORE);
        };
        let text = Key(format!("routines/{}/texts/{}", repo.id, now.as_nanosecond()));
        self.store
            .put(&text, &messages::TitleAndBody { title: name.into(), body: routine.prompt.clone() })
            .await?;
        let filing =
            FileIssue::on_its_own(repo, text, messages::lead_of_a_routine(name), Purpose::Routine, now);
        Ok(RequestPlan::Start(Box::new(NewWork {
            repo: repo.clone(),
            issue: RequestedIssue::New(filing),
            authorization: StartAuthorization::default(),
            thread_name: None,
            rewrite: None,
        })))
    }

    async fn read_adoption(&self, pr: &Item, comment: u64) -> Result<RequestPlan> {
        let api = self.dev.repo(&pr.repo);
        let Some(pull) = api.pull(pr.number).await.found()? else { return Ok(RequestPlan::IGNORE) };
        let (writers, mut comments) = (self.writers(&api), api.comments(pr.number).await?);
        comments.retain(|it| it.id == comment);
        let Some(command) = writers.judge(|context| adoption::command(&comments, context).cloned()).await?
        else {
            return Ok(RequestPlan::IGNORE);
        };
        let mut closed_issue = None;
        if let Some(number) = adoption::closed_issue(&pr.repo, &pull) {
            let status = self.status_if_under_way(&Item::new(&pr.repo, number).to_string()).await?;
            closed_issue = api.issue(number).await?.map(|issue| (issue, status));
        }
        let facts = AdoptionFacts {
            pull,
            default_branch: api.repository().await?.default_branch,
            command,
            closed_issue,
        };
        let plan =
            writers.judge_edits(|edits, context| adoption::plan(&pr.repo, &facts, edits, context)).await?;
        if let RequestPlan::Start(work) = &plan
            && let RequestedIssue::New(call) = &work.issue
        {
            self.store.put(&call.text, &adoption::issue_for(&facts.pull)).await?;
        }
        Ok(plan)
    }

    async fn read_mention(&self, request: &Request, place: &str) -> Result<RequestPlan> {
        let (settings, message): (_, Incoming) =
            (self.settings(), self.store.get(&mention_key(request)).await?);
        if let Some(item) = self.item_meant(request, place, message.at).await? {
            let (target, payload) = (Target::IfRunning(item.to_string()), SignalPayload::from_intake("chat"));
            let wake = Some(Box::new(Wake { target, signal: Signal::HumanMessage, payload }));
            return Ok(RequestPlan::Answer { text: self.way_to(&item, place).await?, wake });
        }
        let (service, text) = (settings.chat.service, command::words_of(&message.content));
        let Author::Person { id: user, name } = &message.author else { return Ok(RequestPlan::IGNORE) };
        if settings.login_of(service, user).is_none() {
            let is_first =
                self.store.first(&Key(format!("requests/unheard/{user}")), &message.id).await? == message.id;
            let why = Unheard::NotMapped { name: clip(name, 40), id: user.clone(), service };
            return Ok(RequestPlan::Answer { text: is_first.then(|| messages::unheard(&why)), wake: None });
        }
        if text.is_empty() || command::is_command(&message.content, None) {
            return Ok(RequestPlan::refuse(messages::NO_REQUEST));
        }
        let Some(repo) = request::repo_for(&text, &settings.repos) else {
            return Ok(RequestPlan::refuse(messages::which_repo(&settings.repos)));
        };
        let by = match self
            .writers(&self.dev.repo(repo))
            .judge(|context| context.writer_behind(service, user, name))
            .await?
        {
            Ok(login) => login,
            Err(why) => return Ok(RequestPlan::refuse(messages::unheard(&why))),
        };
        let (issue, key) =
            (request::issue_for(&text, repo), Key(format!("requests/{}/issue", request.cause())));
        self.store.put(&key, &issue).await?;
        let images = self.keep_forum_images(service, &key, &message.images).await?;
        Ok(RequestPlan::Start(Box::new(NewWork {
            repo: repo.clone(),
            // The lead links to the thread, so the machine writes it once that is open.
            issue: RequestedIssue::New(FileIssue::on_its_own(
                repo,
                key,
                String::new(),
                Purpose::Request,
                message.at,
            )),
            authorization: StartAuthorization {
                by: Some(by),
                images,
                wants_a_plan: rig_lifecycle::rules::plan::is_asked_for(&issue.title),
                ..StartAuthorization::default()
            },
            thread_name: Some(clip(&issue.title, 100)),
            rewrite: None,
        })))
    }

    /// The item in whose thread the message was written, unless it had ended. The search index may not know it yet.
    async fn item_meant(&self, request: &Request, place: &str, written: Timestamp) -> Result<Option<Item>> {
        let Some(ThreadOwner { item, record }) = self.store.newest(&thread_owner_key(place)).await? else {
            return Ok(None);
        };
        match record {
            Some(record) if record == request_record_key(request) => return Ok(None),
            Some(record) => anyhow::ensure!(self.store.has(&record).await?, "{item} is still being started"),
            None => {}
        }
        let id = item.to_string();
        let is_meant = self.temporal.is_running(&id).await?
            || written < self.temporal.ended_at(&id).await?.unwrap_or(Timestamp::now() - SHORTEST_RETENTION);
        Ok(is_meant.then_some(item))
    }

    /// What to answer, if a later attempt at the item has left this thread for another.
    async fn way_to(&self, item: &Item, place: &str) -> Result<Option<String>> {
        let details = self.temporal.state(&item.to_string()).await?.map(issue::details).transpose()?;
        let elsewhere = details.filter(|it| it.threads.iter().all(|thread| thread != place));
        Ok(elsewhere.and_then(|it| it.thread_url).map(|url| messages::in_another_thread(item, &url)))
    }
}
