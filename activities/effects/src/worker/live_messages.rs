//! Messages for a turn that is running.

use std::{collections::HashMap, sync::Mutex};

use anyhow::Result;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use rig_agents::Message;
use rig_lifecycle::{
    calls::{AgentInput, HandOver, Image},
    names::{Attempt, Key},
};
use rig_sandbox::AllowedHosts;
use uuid::Uuid;

use super::Worker;

/// The model accepts requests of up to 32 MB, and every later request of the session carries the images again.
const MAX_IMAGE_BYTES: usize = 12_000_000;

/// This maps each session to the message channel and the allowed hosts of its running turn.
#[derive(Default)]
pub struct LiveMessages(Mutex<HashMap<Uuid, (UnboundedSender<Key>, AllowedHosts)>>);

impl LiveMessages {
    pub(crate) fn open(&self, attempt: &Attempt, allowed_hosts: AllowedHosts) -> UnboundedReceiver<Key> {
        let ((sender, receiver), mut all) = (unbounded(), self.0.lock().expect("never poisoned"));
        all.retain(|_, (sender, _)| !sender.is_closed());
        all.insert(attempt.session_id(), (sender, allowed_hosts));
        receiver
    }
}

impl Worker {
    /// Passes stored messages to the running turn. Other notes may need the clone prepared, so they
    /// wait for the next turn.
    pub(crate) fn hand_over(&self, HandOver { attempt, notes, allowed_hosts }: HandOver) {
        let all = self.live_messages.0.lock().expect("never poisoned");
        let Some((turn, hosts)) = all.get(&attempt.session_id()) else { return };
        hosts.set(allowed_hosts);
        for note in notes {
            if let AgentInput::Stored(key) = note {
                turn.unbounded_send(key).ok();
            }
        }
    }

    pub(crate) async fn message(&self, text: String, images: &[Image]) -> Result<Message> {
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
