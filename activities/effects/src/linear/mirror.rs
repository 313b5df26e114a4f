//! Showing each side what the other has: comments, the PR, and how far the work has come.

use anyhow::Result;
use rig_github::{Found, RepoApi};
use rig_lifecycle::{
    marker::{Kind, Marker},
    messages,
    names::{Item, Key, digest},
    rules::request::Progress,
    text,
};
use rig_linear::{Comment, Issue, State};

use super::{Link, Tracker, cursor_of};
use crate::{Conductor, writers::Writers};

impl Tracker {
    /// Linear's own kinds of state do not tell a review from other work, so that goes by its name.
    fn state_for<'a>(&self, issue: &'a Issue, progress: Progress) -> Option<&'a State> {
        let is_for_review = |state: &State| state.name.to_lowercase().contains("review");
        issue.states().iter().find(|state| match (self.states.get(&progress), progress) {
            (Some(name), _) => state.name.eq_ignore_ascii_case(name.trim()),
            (None, Progress::InProgress) => state.kind == "started" && !is_for_review(state),
            (None, Progress::InReview) => state.kind == "started" && is_for_review(state),
            (None, Progress::Done) => state.kind == "completed",
        })
    }
}

impl Conductor {
    pub(super) async fn mirror(
        &self,
        tracker: &Tracker,
        issue: &Issue,
        link: &Link,
        is_running: bool,
    ) -> Result<()> {
        let (item, api) = (&link.item, self.dev.repo(&link.item.repo));
        let status = self.temporal.last_status(&item.to_string()).await?.unwrap_or_default();
        if status.pr != link.attached && status.pr > 0 {
            let url = api.pull(status.pr.into()).await?.html_url;
            tracker
                .client
                .attach(issue, &url, &format!("Pull request {}", Item::new(&item.repo, status.pr.into())))
                .await?;
            self.change_link(&issue.id, |link| link.attached = status.pr).await?;
        }
        // A person who has dropped the issue has had the last word on its state.
        if let Some(progress) =
            Progress::of(&status).filter(|it| Some(*it) != link.shown && !issue.is_dropped())
        {
            if let Some(state) = tracker.state_for(issue, progress) {
                tracker.client.move_to(issue, state).await?;
            }
            self.change_link(&issue.id, |link| link.shown = Some(progress)).await?;
        }

        let writers = self.writers(&api);
        self.copy_to_linear(tracker, issue, &api, &writers, [item.number, status.pr.into()]).await?;
        self.copy_to_github(tracker, issue, link, &api, &writers).await?;
        if !is_running && !status.phase.is_empty() {
            tracker
                .client
                .comment(issue, &format!("ended {}", status.session_id), &messages::ended_as(&status))
                .await?;
        }
        Ok(())
    }

    /// rig's own comments and those of writers, on the issue and on its PR.
    async fn copy_to_linear(
        &self,
        tracker: &Tracker,
        issue: &Issue,
        api: &RepoApi,
        writers: &Writers,
        numbers: [u64; 2],
    ) -> Result<()> {
        for number in numbers.into_iter().filter(|number| *number > 0) {
            for comment in api.comments(number).await.found()?.unwrap_or_default() {
                let (cause, writing) = (comment.id.to_string(), &comment.writing);
                let text = match writing.marked_by(api.identity()) {
                    _ if issue.has_comment_for(&cause) => continue,
                    Some((marker, _)) if matches!(marker.kind, Kind::Status | Kind::Relay) => continue,
                    Some((_, text)) => {
                        text.lines().filter(|line| !line.starts_with("<!--")).collect::<Vec<_>>().join("\n")
                    }
                    None if writers.include(&writing.user).await? => {
                        messages::relayed(&writing.user.login, "GitHub", &writing.body)
                    }
                    None => continue,
                };
                tracker.client.comment(issue, &cause, text.trim()).await?;
            }
        }
        Ok(())
    }

    /// For the record only: under a marker, so the item does not hear them a second time.
    async fn copy_to_github(
        &self,
        tracker: &Tracker,
        issue: &Issue,
        link: &Link,
        api: &RepoApi,
        writers: &Writers,
    ) -> Result<()> {
        let (number, mut told) = (link.item.number, Vec::new());
        let Some(there) = api.comments(number).await.found()? else { return Ok(()) };
        let there: Vec<_> =
            there.iter().filter_map(|it| Some(it.writing.marked_by(api.identity())?.0)).collect();
        // With these, a copy that someone has deleted stays deleted.
        let receipts = Key(format!("linear/relayed/{}", issue.id));
        let relayed = self.store.names_under(&receipts).await?;
        let is_new = |it: &&Comment| cursor_of(it) > link.read_up_to && !relayed.contains(&digest(&it.id));
        for comment in issue.comments.iter().filter(|it| !it.is_rigs()).filter(is_new) {
            let receipt = Key(format!("{}/{}", receipts.0, digest(&comment.id)));
            let marker = Marker::new(Kind::Relay).with("cause", digest(&comment.id));
            let Some(user) = comment.user.as_ref().filter(|user| !told.contains(&&user.email)) else {
                continue;
            };
            match self.writer_on_linear(user, writers).await? {
                Ok(by) => {
                    if !there.contains(&marker) {
                        let text = text::cut(&self.store.mask().text(&comment.body), text::MAX_QUOTE);
                        api.comment(number, &marker.above(&messages::relayed(&by, "Linear", &text))).await?;
                    }
                    self.store.put(&receipt, &true).await?;
                }
                Err(why) => {
                    told.push(&user.email);
                    tracker.client.comment(issue, &user.email, &messages::unheard(&why)).await?;
                }
            }
        }
        Ok(())
    }
}
