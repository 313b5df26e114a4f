//! Steering an item for a person.

use std::time::Duration;

use anyhow::{Context, Result};
use rig_proto::{Signal, SignalPayload, SteerRequest, SteerResponse};
use tonic::Status;

use super::Api;

const MAX_MESSAGE_BYTES: usize = 16_000;
const STEERING: [Signal; 5] =
    [Signal::HumanMessage, Signal::HumanApproved, Signal::Pause, Signal::Resume, Signal::Cancel];
const PATIENCE: Duration = Duration::from_secs(8);

impl Api {
    pub(super) async fn send(
        &self,
        SteerRequest { item, signal, actor, head, text, id, only_push }: SteerRequest,
    ) -> Result<SteerResponse> {
        let ((item, status), refuse) =
            (self.find(&item).await?, |why: String| Err(Status::failed_precondition(why).into()));
        let Some(signal) = STEERING.into_iter().find(|it| it.name() == signal) else {
            return Err(Status::invalid_argument("that is not a signal to steer by").into());
        };
        let head = (signal == Signal::HumanApproved).then_some(head);
        if head.as_ref().is_some_and(|head| head.is_empty() || *head != status.approvable) {
            return refuse(format!("{item} no longer asks for an approval of that commit; look at it again"));
        } else if signal == Signal::HumanMessage && !(1..=MAX_MESSAGE_BYTES).contains(&text.trim().len()) {
            return refuse(format!("a message needs some words, and at most {MAX_MESSAGE_BYTES} bytes"));
        }
        // Secrets are masked, because the text is recorded in the workflow's history.
        let text = self.effects.store.mask().text(&text.replace("\r\n", "\n")).into_owned();
        let id = if id.is_empty() { uuid::Uuid::new_v4().to_string() } else { id };
        let payload = SignalPayload {
            id: Some(id.clone()),
            actor: Some(actor),
            head,
            text: Some(text),
            only_push: only_push.then_some(true),
            ..SignalPayload::default()
        };
        if status.has_ended() || !self.effects.temporal.signal(&item.to_string(), signal, &payload).await? {
            return refuse(format!("{item} has ended; label it again to begin afresh"));
        }
        let outcome =
            tokio::time::timeout(PATIENCE, self.effects.temporal.outcome_of_signal(&item.to_string(), &id))
                .await;
        match outcome
            .ok()
            .context("the item has not taken it yet, and still may; look at it before you try again")??
        {
            Ok(()) => Ok(SteerResponse {}),
            Err(note) => refuse(note.split_once(": ").map_or(note.clone(), |(_, why)| why.to_owned())),
        }
    }
}
