//! A Linear issue is worked through a GitHub issue that is linked to it. The item reads its comments like a thread's.
//!
//! No workflow stands behind the rest, so the intake calls it whenever either side has changed, until it succeeds.

mod mirror;
mod start;

use std::collections::BTreeMap;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use rig_chat::{Author, Forum, Incoming};
use rig_lifecycle::{
    names::{Item, Key, RepoName},
    request::Progress,
    settings::Service,
};
use rig_linear::{Comment, Issue, Linear};
use rig_proto::Signal;
use serde::{Deserialize, Serialize};

use crate::{Conductor, trace};

const FOLLOWED: &str = "linear/followed";

pub struct Tracker {
    pub client: Linear,
    pub teams: BTreeMap<String, RepoName>,
    pub projects: BTreeMap<String, RepoName>,
    /// The operator's names for the states.
    pub states: BTreeMap<Progress, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Link {
    item: Item,
    /// The labelling on Linear that started it. `None` once the label has come off.
    labelling: Option<String>,
    /// That labelling's attempt was called off. Reopening a cancelled issue does not bring it back.
    is_withdrawn: bool,
    /// The comments up to this one are in the issue's text.
    read_up_to: String,
    /// What rig last moved it to, and the last PR that it attached. People may change either afterwards.
    shown: Option<Progress>,
    attached: u32,
}

fn links(id: &str) -> Key {
    Key(format!("linear/links/{id}"))
}

fn back_link(item: &Item) -> Key {
    Key(format!("linear/issues/{}/{}", item.repo.id, item.number))
}

/// Sorts by time, as an [`Incoming`]'s must.
fn cursor_of(comment: &Comment) -> String {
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

    async fn acknowledge(&self, _: &str, message: &str) -> Result<()> {
        self.client.acknowledge(message.split_once(':').map_or(message, |(_, id)| id)).await
    }
}

impl Conductor {
    pub(crate) async fn linear_issue_of(&self, item: &Item) -> Result<Option<String>> {
        self.store.find(&back_link(item)).await
    }

    /// Linear hears of every attempt at a linked issue, wherever that was started.
    pub(crate) async fn follow_on_linear(&self, item: &Item) -> Result<()> {
        match self.linear_issue_of(item).await? {
            Some(id) => self.store.put(&Key(format!("{FOLLOWED}/{id}/item")), item).await,
            None => Ok(()),
        }
    }

    /// The Linear issues whose item's end has not been told there.
    pub async fn followed_on_linear(&self) -> Result<BTreeMap<String, Item>> {
        let mut followed = BTreeMap::new();
        for name in self.store.names_under(&Key(FOLLOWED.into())).await? {
            let item = self.store.find(&Key(format!("{FOLLOWED}/{name}"))).await?;
            followed.extend(name.strip_suffix("/item").map(String::from).zip(item));
        }
        Ok(followed)
    }

    /// Brings both sides up to date. A label from before `since` starts nothing.
    pub async fn sync_with_linear(&self, tracker: &Tracker, id: &str, since: Timestamp) -> Result<()> {
        let (issue, label) = (tracker.client.issue(id).await?, self.settings().labels.ready.clone());
        let labelling = issue.as_ref().and_then(|it| it.labelling(&label));
        let (is_dropped, link) =
            (issue.as_ref().is_none_or(Issue::is_dropped), self.store.newest::<Link>(&links(id)).await?);
        let started_by = link.as_ref().and_then(|it| it.labelling.as_ref());
        // It may have come off and gone on again since the last look.
        let label_stands = started_by.is_some() && started_by == labelling.as_ref().map(|it| &it.id);
        if let Some(link) = link.as_ref().filter(|_| started_by.is_some() && (is_dropped || !label_stands)) {
            if !link.is_withdrawn && self.temporal.is_running(&link.item.to_string()).await? {
                self.dev.repo(&link.item.repo).remove_label(link.item.number, &label).await?;
            }
            let withdraw = |link: &mut Link| {
                link.is_withdrawn = true;
                link.labelling.take_if(|_| !label_stands && issue.is_some());
            };
            self.change_link(id, withdraw).await?;
        }
        if let Some((issue, labelling)) =
            issue.as_ref().zip(labelling).filter(|_| !is_dropped && !label_stands)
            && labelling.updated_at >= since
            && issue.state.kind != "completed"
        {
            self.start_from_linear(tracker, issue, &labelling, link.as_ref()).await?;
        }

        let followed = Key(format!("{FOLLOWED}/{id}"));
        let Some(link) = self.store.newest::<Link>(&links(id)).await? else { return Ok(()) };
        if self.store.names_under(&followed).await?.is_empty() {
            return Ok(());
        }
        // Asked first, so that what is mirrored of an item that has ended is the last of it.
        let is_running = self.temporal.is_running(&link.item.to_string()).await?;
        if let Some(issue) = &issue {
            self.mirror(tracker, issue, &link, is_running).await?;
        }
        if is_running && issue.is_some() { Ok(()) } else { self.store.delete_under(&followed).await }
    }

    pub async fn wake_for_linear(&self, item: &Item) -> Result<()> {
        self.temporal
            .signal(&item.to_string(), Signal::HumanMessage, &trace::wake_up("linear"))
            .await
            .map(drop)
    }

    async fn change_link(&self, id: &str, change: impl Fn(&mut Link)) -> Result<()> {
        let changed = |link: Option<Link>| {
            let mut changed = link.clone();
            changed.iter_mut().for_each(&change);
            Ok(changed.filter(|it| Some(it) != link.as_ref()))
        };
        self.store.change(&links(id), changed).await.map(drop)
    }
}
