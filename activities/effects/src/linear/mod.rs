//! A Linear issue is worked through a GitHub issue that is linked to it. A request's workflow makes that link, and the
//! poller keeps both sides up to date after that.

mod mirror;
mod request;
mod tracker;

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::Request,
    names::{Item, Key},
    rules::request::Progress,
};
use rig_linear::Issue;
use rig_proto::Signal;
use serde::{Deserialize, Serialize};

pub use self::tracker::Tracker;
use self::tracker::cursor_of;
use crate::{Conductor, keys::FOLLOWED_ON_LINEAR as FOLLOWED, trace};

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

impl Conductor {
    /// The Linear issues whose item's end has not been told there.
    pub async fn followed_on_linear(&self) -> Result<BTreeMap<String, Item>> {
        let mut followed = BTreeMap::new();
        for name in self.store.names_under(&Key(FOLLOWED.into())).await? {
            let item = self.store.find(&Key(format!("{FOLLOWED}/{name}"))).await?;
            followed.extend(name.strip_suffix("/item").map(String::from).zip(item));
        }
        Ok(followed)
    }

    /// Brings both sides up to date, and returns false while a request is under way. A label from before `since` starts nothing.
    pub async fn sync_with_linear(&self, tracker: &Tracker, id: &str, since: Timestamp) -> Result<bool> {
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
            && !self
                .take_request(&Request::Linear { issue: id.to_owned(), cause: request::cause_of(&labelling) })
                .await?
        {
            return Ok(false);
        }

        let followed = Key(format!("{FOLLOWED}/{id}"));
        let Some(link) = self.store.newest::<Link>(&links(id)).await? else { return Ok(true) };
        if self.store.names_under(&followed).await?.is_empty() {
            return Ok(true);
        }
        // Asked first, so that what is mirrored of an item that has ended is the last of it.
        let is_running = self.temporal.is_running(&link.item.to_string()).await?;
        if let Some(issue) = &issue {
            self.mirror(tracker, issue, &link, is_running).await?;
        }
        if !is_running || issue.is_none() {
            self.store.delete_under(&followed).await?;
        }
        Ok(true)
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
            if let Some(link) = &mut changed {
                change(link);
            }
            Ok(changed.filter(|it| Some(it) != link.as_ref()))
        };
        self.store.change(&links(id), changed).await.map(drop)
    }
}
