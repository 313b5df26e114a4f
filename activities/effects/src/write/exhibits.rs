//! What a post quotes or shows, fetched and put into words.

use anyhow::Result;
use rig_lifecycle::{
    calls::{Exhibit, Post, SubIssue},
    evidence::Screenshot,
    messages,
};

use crate::Conductor;

impl Conductor {
    pub(crate) async fn quote(&self, post: &Post) -> Result<Option<String>> {
        Ok(match (&post.quote, &post.exhibit) {
            (Some(key), _) => Some(self.store.get(key).await?),
            // A request for approval is worth more than its brief, so it goes out without one that cannot be made.
            (_, Some(Exhibit::Brief(request))) => (self.approval_brief(request).await)
                .inspect_err(|error| tracing::warn!(item = %request.pr, "cannot write the brief: {error:#}"))
                .ok()
                .map(|brief| messages::brief_as_markdown(&brief)),
            (_, Some(Exhibit::Screenshots(item, _))) => {
                let address = |name: &str| {
                    let site = self.dashboard.as_ref()?;
                    Some(format!("{site}items/{}/{}/screenshots/{name}", item.repo.name, item.number))
                };
                Some(messages::screenshot_list(&self.screenshots_of(post).await?, address))
            }
            (_, Some(Exhibit::SubIssues(key))) => {
                Some(messages::sub_issue_list(&self.store.get::<Vec<SubIssue>>(key).await?))
            }
            (None, None) => None,
        })
    }

    pub(super) async fn screenshots_of(&self, post: &Post) -> Result<Vec<Screenshot>> {
        match &post.exhibit {
            Some(Exhibit::Screenshots(_, key)) => self.store.get(key).await,
            _ => Ok(Vec::new()),
        }
    }
}
