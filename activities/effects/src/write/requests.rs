//! Answering a request where it was made, and recording it as done.

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{AnswerRequest, OpenThread, Post, RecordRequest, Request, RequestOutcome, Thread},
    marker::{Kind, Marker},
    messages,
};

use super::comment_once;
use crate::{Conductor, keys::request_record_key};

const NO_CHAT: &str = "rig no longer listens to a chat";

impl Conductor {
    pub(crate) async fn open_thread(
        &self,
        OpenThread { place, message, name }: OpenThread,
    ) -> Result<Thread> {
        let thread = self.listening_chat().context(NO_CHAT)?.open_thread(&place, &message, &name).await?;
        Ok(Thread { last_post: message, ..thread })
    }

    pub(crate) async fn answer_request(
        &self,
        AnswerRequest { request, outcome }: AnswerRequest,
    ) -> Result<Option<Thread>> {
        match &request {
            Request::Adoption { pr, .. } => {
                let text = match outcome {
                    RequestOutcome::Said(text) => text,
                    RequestOutcome::Taken { item, .. } => messages::adopted(item.number),
                };
                let marker = Marker::new(Kind::Comment).with("cause", request.cause());
                comment_once(&self.dev.repo(&pr.repo), pr.number, &marker.above(&text), |it| *it == marker)
                    .await?;
                Ok(None)
            }
            Request::Mention { place, message } => {
                let chat = self.listening_chat().context(NO_CHAT)?;
                let (mut thread, text) = match outcome {
                    RequestOutcome::Said(text) => {
                        (chat.open_thread(place, message, "A request to rig").await?, text)
                    }
                    RequestOutcome::Taken { item, thread, .. } => {
                        let thread = thread.context("the request has no thread")?;
                        self.own_thread(&thread, &item, Some(request_record_key(&request))).await?;
                        (thread, messages::request_taken(&item, &self.dev.page_of(&item)))
                    }
                };
                self.say_in_thread(
                    chat,
                    &mut thread,
                    &[Post { cause: request.cause(), text, ..Post::default() }],
                )
                .await?;
                Ok(Some(thread))
            }
            Request::Linear { issue, cause } => {
                self.answer_on_linear(issue, cause, outcome).await.map(|()| None)
            }
            Request::Routine { repo, name } => {
                if let RequestOutcome::Said(why) = outcome {
                    tracing::warn!("the routine {name:?} of {}: {why}", repo.name);
                }
                Ok(None)
            }
        }
    }

    pub(crate) async fn record_request(
        &self,
        RecordRequest { request, outcome }: RecordRequest,
    ) -> Result<()> {
        let key = request_record_key(&request);
        match (&request, outcome) {
            (Request::Linear { issue, cause }, Some(RequestOutcome::Taken { item, read_up_to, .. })) => {
                self.link_to_linear(issue, cause, item, read_up_to.unwrap_or_default()).await
            }
            // A labelling that was refused stays so, or a later change of the settings would start work that nobody expects.
            (Request::Linear { .. }, Some(RequestOutcome::Said(why))) => self.store.put(&key, &why).await,
            (Request::Routine { .. }, Some(RequestOutcome::Taken { item, .. })) => self
                .store
                .change(&key, |last| Ok((last != Some(item.number)).then_some(item.number)))
                .await
                .map(drop),
            (Request::Linear { .. }, None) | (Request::Routine { .. }, _) => Ok(()),
            (Request::Adoption { .. } | Request::Mention { .. }, _) => self.store.put(&key, &true).await,
        }
    }
}
