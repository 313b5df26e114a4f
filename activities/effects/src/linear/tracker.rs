//! The client for Linear with the operator's settings for it. An item reads a Linear issue's comments as a thread's.

use bytes::Bytes;
use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use rig_chat::{Author, Forum, Incoming};
use rig_lifecycle::{names::RepoName, rules::request::Progress, settings::Service};
use rig_linear::{Comment, Linear};

pub struct Tracker {
    pub client: Linear,
    pub teams: BTreeMap<String, RepoName>,
    pub projects: BTreeMap<String, RepoName>,
    /// The operator's names for the states.
    pub states: BTreeMap<Progress, String>,
}

/// Sorts by time, as an [`Incoming`]'s must.
pub(super) fn cursor_of(comment: &Comment) -> String {
    format!("{:015}:{}", comment.created_at.as_millisecond(), comment.id)
}

#[async_trait]
impl Forum for Tracker {
    fn service(&self) -> Service {
        Service::Linear
    }

    async fn read(&self, place: &str, after: Option<&str>) -> Result<Option<Vec<Incoming>>> {
        let incoming = |comment: &Comment| Incoming {
            id: cursor_of(comment),
            number: comment.created_at.as_millisecond().unsigned_abs(),
            at: comment.created_at,
            author: match &comment.user {
                _ if comment.is_rigs() => Author::Rig,
                Some(user) => Author::Person { id: user.email.to_lowercase(), name: user.name.clone() },
                None => Author::Other,
            },
            content: comment.body.trim().to_owned(),
            images: self.client.images_in(&comment.body),
            mentions_rig: false,
            nonce: None,
        };
        let is_new = |it: &Incoming| after.is_none_or(|after| after == place || it.id.as_str() > after);
        Ok(self
            .client
            .issue(place)
            .await?
            .map(|issue| issue.comments.iter().map(incoming).filter(is_new).collect()))
    }

    async fn download(&self, url: &str, max_bytes: usize) -> Result<Bytes> {
        rig_chat::download(self.client.file(url)?, max_bytes).await
    }

    async fn acknowledge(&self, _: &str, message: &str) -> Result<()> {
        self.client.acknowledge(message.split_once(':').map_or(message, |(_, id)| id)).await
    }
}
