//! Messages for a turn that is running.

use std::{collections::HashMap, sync::Mutex};

use anyhow::Result;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use rig_agents::Message;
use rig_lifecycle::{
    calls::{AgentInput, Feedback, HandOver, Image},
    names::{Attempt, Key},
};
use rig_sandbox::AllowedHosts;
use uuid::Uuid;

use super::{Worker, prompt};

/// The model takes a request of 32 MB, and images stay in the session.
const MAX_IMAGE_BYTES: usize = 12_000_000;

/// The way to each running turn, by its session.
#[derive(Default)]
pub struct Letterboxes(Mutex<HashMap<Uuid, (UnboundedSender<Key>, AllowedHosts)>>);

impl Letterboxes {
    pub(super) fn open(&self, attempt: &Attempt, allowed_hosts: AllowedHosts) -> UnboundedReceiver<Key> {
        let ((sender, receiver), mut all) = (unbounded(), self.0.lock().expect("never poisoned"));
        all.retain(|_, (sender, _)| !sender.is_closed());
        all.insert(attempt.session_id(), (sender, allowed_hosts));
        receiver
    }
}

impl Worker {
    /// Any other kind of note needs the clone made ready, and so waits for the next turn.
    pub(crate) fn hand_over(&self, HandOver { attempt, notes, allowed_hosts }: HandOver) {
        let all = self.letterboxes.0.lock().expect("never poisoned");
        let Some((turn, hosts)) = all.get(&attempt.session_id()) else { return };
        hosts.set(allowed_hosts);
        for note in notes {
            if let AgentInput::Stored(key) = note {
                turn.unbounded_send(key).ok();
            }
        }
    }

    pub(super) async fn late_message(&self, key: &Key) -> Result<Message> {
        let feedback: Feedback = self.store.get(key).await?;
        let images: Vec<_> = feedback.images().into_iter().cloned().collect();
        self.message(prompt::in_mid_turn(&feedback), &images).await
    }

    pub(super) async fn message(&self, text: String, images: &[Image]) -> Result<Message> {
        let (mut message, mut room) = (Message::new(text), MAX_IMAGE_BYTES);
        for Image { media_type, bytes } in images {
            if let Some(bytes) = self.store.find_bytes(bytes).await?.filter(|bytes| bytes.len() <= room) {
                room -= bytes.len();
                message.images.push((media_type.clone(), bytes.into()));
            }
        }
        Ok(message)
    }
}
