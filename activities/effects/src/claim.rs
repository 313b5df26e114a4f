//! Taking on a labelled issue.

use anyhow::{Context, Result};
use rig_github::{
    Attached, RepoApi,
    model::{Comment, Issue, IssueEvent, User},
};
use rig_lifecycle::{
    calls::{Assignment, Claim, ClaimIssue, Cursors, Decline, Feedback, Remark},
    command, incident,
    marker::{Kind, Marker},
    messages,
    names::{Attempt, Item, Key, MONITOR_NAME},
    settings::Labels,
    text,
    visible::{visible_part, without_invisible_characters},
};
use rig_proto::{Phase, Status};
use rig_store::Store;

use crate::{
    Conductor,
    commissions::{Authorized, filed_by_rig},
    family,
    keys::{assignment_key, brief_key, ending_key},
    observe::{Writers, text_digest},
};

const MAX_BRANCHES: u32 = 100;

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

pub(crate) fn newest_labelling<'a>(events: &'a [IssueEvent], labels: &Labels) -> Option<&'a IssueEvent> {
    events.iter().filter(|event| event.is("labeled", &labels.ready)).max_by_key(|event| event.id)
}

/// A labelling that counts, and has not ended.
pub(crate) struct Labelled {
    pub attempt: Attempt,
    pub issue: Issue,
    events: Vec<IssueEvent>,
    labelling: IssueEvent,
    comments: Vec<Comment>,
    commissioned: Option<Authorized>,
}

impl Labelled {
    /// As far as it is known before anything is written.
    pub fn assignment(&self, api: &RepoApi) -> Assignment {
        let commission = self.commissioned.as_ref().map(|it| &it.commission);
        let by = commission.map_or(Some(self.labelling.actor.login.clone()), |it| it.by.clone());
        Assignment {
            attempt: self.attempt.id,
            is_by_policy: by.is_none(),
            by: by.unwrap_or(MONITOR_NAME.into()),
            title: text::clip(&self.issue.title, 160),
            url: self.issue.html_url.clone(),
            brief: Some(brief_key(&self.attempt)),
            priority: commission.map(|it| it.priority).unwrap_or_default(),
            adopts: commission.and_then(|it| it.adopts),
            thread: commission.and_then(|it| it.thread.clone()),
            cursors: Cursors {
                chat: commission.map(|it| it.read_up_to.clone()).unwrap_or_default(),
                ..Cursors::default()
            },
            depth: filed_by_rig(api, &self.issue).and_then(|marker| marker.get("depth")).unwrap_or_default(),
            ..Assignment::default()
        }
    }
}

impl Conductor {
    /// Only reads.
    pub(crate) async fn labelled(
        &self,
        api: &RepoApi,
        item: Item,
        writers: &Writers<'_>,
    ) -> Result<Result<Labelled, Decline>> {
        let labels = &self.settings().labels;
        let Some(issue) = api.issue(item.number).await?.filter(|issue| !issue.is_pr()) else {
            return Ok(Err(Decline::NotLabelled));
        };
        let events = api.issue_events(item.number).await?;
        let Some(labelling) = newest_labelling(&events, labels).cloned() else {
            return Ok(Err(Decline::NotLabelled));
        };
        let attempt = Attempt { item, id: labelling.id };
        if let Some(status) = self.store.find(&ending_key(&attempt)).await? {
            return Ok(Err(Decline::Ended(status)));
        }
        if !issue.is_open() || !issue.has_label(&labels.ready) {
            return Ok(Err(Decline::NotLabelled));
        }
        let commissioned = self.commission_of(api, &attempt, &events).await?;
        let starter = commissioned
            .as_ref()
            .map_or(Some(labelling.actor.clone()), |it| it.commission.by.as_deref().map(User::named));
        if let Some(starter) = starter
            && !writers.include(&starter).await?
        {
            return Ok(Err(Decline::NotAWriter(starter.login)));
        }
        let comments = api.comments(issue.number).await?;
        Ok(
            match first_status_comment(&comments, &attempt, writers)
                .await?
                .map(|first| self.if_own(first, &attempt))
            {
                Some(Err(decline)) => Err(decline),
                _ => Ok(Labelled { attempt, issue, events, labelling, comments, commissioned }),
            },
        )
    }

    pub(crate) async fn claim(&self, ClaimIssue { item }: ClaimIssue) -> Result<Claim> {
        let api = self.dev.repo(&item.repo);
        let writers = Writers::new(&api);
        let labelled = match self.labelled(&api, item, &writers).await? {
            Ok(labelled) => labelled,
            Err(decline) => return Ok(Claim::Declined(decline)),
        };
        let assignment = labelled.assignment(&api);
        let Labelled { attempt, mut issue, events, labelling, comments, commissioned } = labelled;
        let labelling = &labelling;
        let status_comment = match self.own_status_comment(&api, &attempt, &comments, &writers).await? {
            Ok(id) => id,
            Err(decline) => return Ok(Claim::Declined(decline)),
        };

        // Kept, so that a second try is given the first one's branch and text.
        let key = assignment_key(&attempt);
        if let Some(assignment) = self.store.find(&key).await? {
            return Ok(Claim::Won(Box::new(Assignment { status_comment, ..assignment })));
        }
        let earlier = written_before(&comments, labelling, &api, &attempt);
        let is_by_writers = writers.wrote(&issue).await?;
        let is_intact =
            is_by_writers || !was_tampered_with(&api, &issue, &events, labelling, &writers).await?;
        let text = text_digest(&issue);
        if let Some(Authorized { commission, title, body }) = commissioned {
            (issue.title, issue.writing.body) = (title, body);
            if let Some(parent) = &commission.parent {
                family::link(&self.store, &attempt, parent).await?;
            }
        } else {
            self.join_parent(&api, &attempt, &issue).await?;
        }
        let mut had_hidden_text = false;
        if !is_by_writers {
            let (title, body) =
                (without_invisible_characters(&issue.title), visible_part(&issue.writing.body));
            had_hidden_text = is_intact && (body.is_some() || title != issue.title);
            (issue.title, issue.writing.body) = (title, body.unwrap_or(issue.writing.body));
        }
        if is_intact {
            self.store
                .put(
                    &brief_key(&attempt),
                    &self.brief(&api, &attempt, &issue, is_by_writers, earlier, &writers).await?,
                )
                .await?;
        }
        let issue_comment = earlier.last().map_or(0, |comment| comment.id);
        let assignment = Assignment {
            branch: unused_branch(&api, issue.number).await?,
            status_comment,
            had_hidden_text,
            brief: is_intact.then(|| brief_key(&attempt)),
            cursors: Cursors { text, issue_comment, ..assignment.cursors },
            ..assignment
        };
        self.follow_on_linear(&attempt.item).await?;
        self.store.put(&key, &assignment).await?;
        Ok(Claim::Won(assignment.into()))
    }

    async fn brief(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        issue: &Issue,
        is_by_writers: bool,
        earlier: &[Comment],
        writers: &Writers<'_>,
    ) -> Result<Feedback> {
        let mut comments = Vec::new();
        if filed_by_rig(api, issue).is_some_and(|marker| marker.get("withheld") == Some(true)) {
            let folder = incident::details_key(&attempt.item);
            if let Some(newest) = self.store.names_under(&folder).await?.into_iter().max() {
                let details: String = self.store.get(&Key(format!("{}/{newest}", folder.0))).await?;
                comments.push(Remark::new(MONITOR_NAME, details));
            }
        }
        for Comment { id, writing, .. } in earlier {
            if let Some((_, finding)) =
                writing.marked_by(api.identity()).filter(|(marker, _)| marker.kind == Kind::Triage)
            {
                comments.push(Remark::new(MONITOR_NAME, finding));
            }
            let is_command = command::is_command(&writing.body);
            let is_prose = !writing.body.is_empty() && Marker::split(&writing.body).is_none() && !is_command;
            if is_prose && writers.include(&writing.user).await? {
                let images = self.keep_images(api, attempt, Attached::ToComment(*id), &writing.body).await?;
                comments.push(Remark { images, ..Remark::new(&writing.user.login, &writing.body) });
            }
        }
        // An image can hold words that whoever labelled the issue did not see.
        let (number, body) = (issue.number, issue.writing.text().to_owned());
        let images = match is_by_writers && writers.include(&issue.writing.user).await? {
            true => self.keep_images(api, attempt, Attached::ToIssue(number), &body).await?,
            false => Vec::new(),
        };
        Ok(Feedback::Issue { number, title: issue.title.clone(), body, comments, images })
    }

    pub(crate) fn status_marker(&self, attempt: &Attempt) -> Marker {
        Marker::new(Kind::Status).with("attempt", attempt.id).with("rig", &self.settings().store)
    }

    /// The attempt belongs to whichever rig posted its status comment first.
    async fn own_status_comment(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        comments: &[Comment],
        writers: &Writers<'_>,
    ) -> Result<Result<u64, Decline>> {
        let mut first = first_status_comment(comments, attempt, writers).await?;
        if first.is_none() {
            let posted = api
                .comment(attempt.item.number, &self.status_marker(attempt).above(messages::CLAIMED))
                .await?;
            first = first_status_comment(&api.comments(attempt.item.number).await?, attempt, writers).await?;
            match &first {
                Some((id, _)) if *id < posted.id => api.delete_comment(posted.id).await?,
                _ => return Ok(Ok(posted.id)),
            }
        }
        Ok(self.if_own(first.context("the status comment vanished")?, attempt))
    }

    fn if_own(&self, (id, marker): (u64, Marker), attempt: &Attempt) -> Result<u64, Decline> {
        match (marker.get::<String>("ended"), marker.get::<String>("rig")) {
            (Some(phase), _) => Err(Decline::Ended(Box::new(Status {
                phase,
                item: attempt.item.to_string(),
                ..Status::default()
            }))),
            (None, Some(rig)) if rig == self.settings().store => Ok(id),
            (None, _) => Err(Decline::OtherRig),
        }
    }
}

/// Another rig has another account, so any App's or writer's marker counts here. All it can do is stop rig.
async fn first_status_comment(
    comments: &[Comment],
    attempt: &Attempt,
    writers: &Writers<'_>,
) -> Result<Option<(u64, Marker)>> {
    for comment in comments {
        if let Some((marker, _)) = Marker::split(&comment.writing.body)
            && marker.kind == Kind::Status
            && marker.get("attempt") == Some(attempt.id)
            && (comment.writing.user.login.ends_with("[bot]")
                || writers.include(&comment.writing.user).await?)
        {
            return Ok(Some((comment.id, marker)));
        }
    }
    Ok(None)
}

/// The comments that are part of the issue, and so are not heard as messages or commands.
fn written_before<'a>(
    comments: &'a [Comment],
    labelling: &IssueEvent,
    api: &RepoApi,
    attempt: &Attempt,
) -> &'a [Comment] {
    let of_another_attempt = |comment: &Comment| {
        comment
            .writing
            .marked_by(api.identity())
            .is_some_and(|(marker, _)| marker.get("attempt") != Some(attempt.id))
    };
    let is_first_attempt = !comments.iter().any(of_another_attempt);
    // Times are whole seconds. A command in the labelling's own second is for this attempt, if there was no other.
    let is_later = |comment: &Comment| {
        let is_command = command::is_command(&comment.writing.body);
        comment.created_at > labelling.created_at
            || (comment.created_at == labelling.created_at && is_command && is_first_attempt)
    };
    &comments[..comments.iter().position(is_later).unwrap_or(comments.len())]
}

/// Only the last edit is known, so for an issue that is not all by writers, any edit after the label may hide one of theirs.
async fn was_tampered_with(
    api: &RepoApi,
    issue: &Issue,
    events: &[IssueEvent],
    labelling: &IssueEvent,
    writers: &Writers<'_>,
) -> Result<bool> {
    let renamed = events.iter().any(|event| event.event == "renamed" && event.id > labelling.id);
    let edit = api.last_edit(issue.number).await?;
    Ok(renamed
        || edit.last_edited_at > Some(labelling.created_at)
        || (edit.last_edited_at == Some(labelling.created_at) && !writers.include(&edit.editor).await?))
}

/// A name that no branch has and no PR had, so that nobody's work is built on or mistaken for ours.
pub(crate) async fn unused_branch(api: &RepoApi, issue: u64) -> Result<String> {
    for count in 1..=MAX_BRANCHES {
        let name =
            if count == 1 { format!("rig/issue-{issue}") } else { format!("rig/issue-{issue}-{count}") };
        if api.pulls_from(&name).await?.is_empty() && api.branch(&name).await?.is_none() {
            return Ok(name);
        }
    }
    anyhow::bail!("issue {issue} has had {MAX_BRANCHES} branches; open a new issue")
}
