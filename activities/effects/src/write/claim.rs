//! Taking on a labelled issue.

use anyhow::{Context, Result};
use rig_github::{
    Attached, RepoApi,
    model::{Comment, Issue},
};
use rig_lifecycle::{calls::Purpose, names::ARCHITECT_NAME};
use rig_lifecycle::{
    calls::{Assignment, Claim, ClaimIssue, Feedback, Image, Parent, Remark},
    incident,
    marker::{Kind, Marker},
    messages,
    names::{Attempt, Item, Key, MONITOR_NAME},
    rules::{
        claim::{self, Brief, newest_labelling},
        family::{is_a_prerequisite, joins_its_parent},
        filed_by,
    },
    settings::Labels,
};
use rig_proto::{Phase, Signal, Status};
use rig_store::Store;

use crate::{
    Conductor, family,
    keys::{FOLLOWED_ON_LINEAR, assignment_key, ending_key},
    read::unused_branch,
    trace,
    writers::Writers,
};

/// Marks an issue's present labelling as ended, so that only labelling it again starts work.
pub async fn leave_out(api: &RepoApi, store: &Store, number: u64, labels: &Labels) -> Result<()> {
    let Some(labelling) = newest_labelling(&api.issue_events(number).await?, labels).cloned() else {
        return Ok(());
    };
    let attempt = Attempt { item: Item::new(api.repo(), number), id: labelling.id };
    let notes = vec![messages::skipped(labels)];
    let status =
        Status { phase: Phase::Cancelled.into(), item: attempt.item.to_string(), notes, ..Status::default() };
    store.put(&ending_key(&attempt), &status).await
}

impl Conductor {
    pub(crate) async fn claim(&self, ClaimIssue { item }: ClaimIssue) -> Result<Claim> {
        let api = self.dev.repo(&item.repo);
        let (writers, mut facts) = (self.writers(&api), self.claim_facts(&api, &item).await?);
        let unmarked = writers
            .judge(|context| claim::accept(&item, &facts, context))
            .await?
            .ok()
            .filter(|it| it.status_comment.is_none());
        if let Some(attempt) = unmarked.map(|it| it.attempt) {
            facts.comments = self.post_status_comment(&api, &attempt, &writers).await?;
        }
        let accepted = match writers.judge(|context| claim::accept(&item, &facts, context)).await? {
            Ok(accepted) => accepted,
            Err(decline) => return Ok(Claim::Declined(decline)),
        };
        let (attempt, status_comment) =
            (&accepted.attempt, accepted.status_comment.context("the status comment has vanished")?);
        // A second try is given the first one's branch and text.
        if let Some(assignment) = self.store.find(&assignment_key(attempt)).await? {
            return Ok(Claim::Won(Box::new(Assignment { status_comment, ..assignment })));
        }

        let (assignment, brief) =
            writers.judge_edits(|edits, context| accepted.assignment(edits, context)).await?;
        match accepted.labelling.authorized.as_ref().map(|it| &it.authorization.parent) {
            Some(Some(parent)) => family::link(&self.store, attempt, parent).await?,
            Some(None) => {}
            None => self.join_parent(&api, attempt, accepted.issue).await?,
        }
        if let Some(brief) = brief {
            let sent =
                accepted.labelling.authorized.iter().flat_map(|it| it.authorization.images.clone()).collect();
            self.store
                .put(
                    &attempt.brief_key(),
                    &self.with_images(&api, attempt, accepted.issue, brief, sent).await?,
                )
                .await?;
        }
        let assignment =
            Assignment { branch: unused_branch(&api, item.number).await?, status_comment, ..assignment };
        self.follow_on_linear(&item).await?;
        self.store.put(&assignment_key(attempt), &assignment).await?;
        Ok(Claim::Won(assignment.into()))
    }

    async fn with_images(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        issue: &Issue,
        brief: Brief<'_>,
        mut images: Vec<Image>,
    ) -> Result<Feedback> {
        let mut comments = Vec::new();
        if let Some(marker) = filed_by(api.identity(), issue).filter(|it| it.get("withheld") == Some(true)) {
            let is_a_proposal = marker.get("purpose") == Some(Purpose::Proposal.word());
            let author = if is_a_proposal { ARCHITECT_NAME } else { MONITOR_NAME };
            comments.extend(
                withheld_details(&self.store, &attempt.item).await?.map(|it| Remark::new(author, it)),
            );
        }
        for Comment { id, writing, .. } in brief.comments {
            comments.push(match writing.marked_by(api.identity()) {
                Some((_, finding)) => Remark::new(MONITOR_NAME, finding),
                None => {
                    let images =
                        self.keep_images(api, attempt, Attached::ToComment(*id), &writing.body).await?;
                    Remark { images, ..Remark::new(&writing.user.login, &writing.body) }
                }
            });
        }
        let number = issue.number;
        if brief.has_trusted_images {
            images.extend(self.keep_images(api, attempt, Attached::ToIssue(number), &brief.body).await?);
        }
        Ok(Feedback::Issue { number, title: brief.title, body: brief.body, comments, images })
    }

    pub(super) fn status_marker(&self, attempt: &Attempt) -> Marker {
        Marker::new(Kind::Status).with("attempt", attempt.id).with("rig", &self.settings().store)
    }

    /// Returns the issue's comments as they are after that, since another rig may have posted its own just before.
    async fn post_status_comment(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        writers: &Writers,
    ) -> Result<Vec<Comment>> {
        let posted =
            api.comment(attempt.item.number, &self.status_marker(attempt).above(messages::CLAIMED)).await?;
        let (own, mut comments) = (posted.id, api.comments(attempt.item.number).await?);
        // A stale read may lack the new comment.
        comments.retain(|it| it.id < own);
        comments.push(posted);
        if writers
            .judge(|context| claim::first_status_comment(&comments, attempt, context))
            .await?
            .is_some_and(|(id, _)| id < own)
        {
            api.delete_comment(own).await?;
        }
        Ok(comments)
    }

    /// A sub-issue that a writer has labelled works for its parent, if that waits for it.
    async fn join_parent(&self, api: &RepoApi, attempt: &Attempt, issue: &Issue) -> Result<()> {
        let Some(parent) = issue.parent().map(|number| Item::new(api.repo(), number)) else { return Ok(()) };
        let (id, is_a_prerequisite) = (parent.to_string(), is_a_prerequisite(api.identity(), issue));
        if self
            .status_if_under_way(&id)
            .await?
            .is_some_and(|status| joins_its_parent(is_a_prerequisite, &status))
            && let Some(its_attempt) = self.open_attempt(&parent).await?
        {
            family::link(
                &self.store,
                attempt,
                &Parent { attempt: its_attempt, is_convoy: !is_a_prerequisite },
            )
            .await?;
            self.temporal.signal(&id, Signal::Refresh, &trace::wake_up("issue")).await?;
        }
        Ok(())
    }

    /// Linear hears of every attempt at a linked issue, wherever that was started.
    pub(crate) async fn follow_on_linear(&self, item: &Item) -> Result<()> {
        match self.linear_issue_of(item).await? {
            Some(id) => self.store.put(&Key(format!("{FOLLOWED_ON_LINEAR}/{id}/item")), item).await,
            None => Ok(()),
        }
    }
}

/// What rig knows about an issue that it filed, and that a public repo does not show.
pub(crate) async fn withheld_details(store: &Store, issue: &Item) -> Result<Option<String>> {
    let folder = incident::details_key(issue);
    match store.names_under(&folder).await?.into_iter().max() {
        Some(newest) => store.find(&Key(format!("{}/{newest}", folder.0))).await,
        None => Ok(None),
    }
}
