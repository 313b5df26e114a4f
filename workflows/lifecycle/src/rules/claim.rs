//! Whether a labelling starts work, and on what text.

use rig_proto::Status;

use super::{Context, comments::is_a_persons, filed_by, look::text_digest};
use crate::{
    calls::{Assignment, Cursors, Decline, Purpose, StartAuthorization},
    command,
    facts::{Comment, Details, Identity, Issue, IssueEvent, Labelling, Missing, User},
    marker::{Kind, Marker},
    names::{Attempt, Item, MONITOR_NAME},
    settings::Labels,
    text::clip,
    visible::{visible_part, without_invisible_characters},
};

pub struct ClaimFacts {
    pub issue: Option<Issue>,
    pub events: Vec<IssueEvent>,
    pub labelling: Option<Labelling>,
    pub comments: Vec<Comment>,
}

/// A labelling that counts and has not ended.
pub struct Accepted<'a> {
    pub attempt: Attempt,
    pub issue: &'a Issue,
    pub labelling: &'a Labelling,
    /// This rig's status comment for the attempt, if an earlier try has posted it.
    pub status_comment: Option<u64>,
    facts: &'a ClaimFacts,
}

/// The issue as the agent is given it.
pub struct Brief<'a> {
    pub title: String,
    pub body: String,
    /// An image can hold words that whoever labelled the issue did not see, so only a writer's are fetched.
    pub has_trusted_images: bool,
    /// The writers' comments from before the label, and what a triage found.
    pub comments: Vec<&'a Comment>,
}

pub fn newest_labelling<'a>(events: &'a [IssueEvent], labels: &Labels) -> Option<&'a IssueEvent> {
    events.iter().filter(|event| event.is("labeled", &labels.ready)).max_by_key(|event| event.id)
}

/// rig stores its authorization before it labels, and so under the id of the labelling before, or 0.
/// This is that id, for a labelling by rig's own account.
pub fn authorization_slot(
    labelling: &IssueEvent,
    events: &[IssueEvent],
    rig: &Identity,
    labels: &Labels,
) -> Option<u64> {
    let earlier = events.iter().filter(|it| it.id < labelling.id && it.is("labeled", &labels.ready));
    rig.is(&labelling.actor.login).then(|| earlier.map(|it| it.id).max().unwrap_or(0))
}

/// Whether the label is still on, counts, and its attempt has not ended.
pub fn is_live(labelling: &Labelling, events: &[IssueEvent], context: &Context) -> bool {
    let is_taken_off = events
        .iter()
        .any(|it| it.id > labelling.event.id && it.is("unlabeled", &context.settings.labels.ready));
    !is_taken_off
        && labelling.ending.is_none()
        && (labelling.authorized.is_some() || context.is_writer(&labelling.event.actor))
}

/// Whether starting an issue needs no new labelling. An adoption is asked for only when no item of this rig's has the
/// issue, so a live labelling that is not its own belongs to another rig, or to one whose data was lost.
pub fn is_started(
    labelling: &Labelling,
    events: &[IssueEvent],
    wanted: &StartAuthorization,
    context: &Context,
) -> bool {
    let request = |it: &StartAuthorization| (it.adopts, it.pr_read_up_to);
    let is_its_own =
        labelling.authorized.as_ref().is_some_and(|it| request(&it.authorization) == request(wanted));
    is_live(labelling, events, context) && (wanted.adopts.is_none() || is_its_own)
}

pub fn accept<'a>(item: &Item, facts: &'a ClaimFacts, context: &Context) -> Result<Accepted<'a>, Decline> {
    let issue = facts.issue.as_ref().filter(|issue| !issue.is_pr());
    let (issue, labelling) = issue.zip(facts.labelling.as_ref()).ok_or(Decline::NotLabelled)?;
    if let Some(status) = &labelling.ending {
        return Err(Decline::Ended(Box::new(status.clone())));
    }
    if !issue.is_open() || !issue.has_label(&context.settings.labels.ready) {
        return Err(Decline::NotLabelled);
    }
    if let Some(starter) = starter(labelling).filter(|it| !context.is_writer(it)) {
        return Err(Decline::NotAWriter(starter.login));
    }
    let attempt = Attempt { item: item.clone(), id: labelling.event.id };
    let status_comment =
        first_status_comment(&facts.comments, &attempt, context).map(|(_, own)| own).transpose()?;
    Ok(Accepted { attempt, issue, labelling, status_comment, facts })
}

/// `None` if rig labelled the issue because the repo's policy says so.
fn starter(labelling: &Labelling) -> Option<User> {
    match &labelling.authorized {
        Some(authorized) => authorized.authorization.by.as_deref().map(User::named),
        None => Some(labelling.event.actor.clone()),
    }
}

/// The attempt belongs to whichever rig posted its status comment first. This returns that comment's id, and the id
/// again if the attempt is this rig's to work on.
///
/// Another rig has another account, so any App's or writer's marker counts here. All that it can do is stop rig.
pub fn first_status_comment(
    comments: &[Comment],
    attempt: &Attempt,
    context: &Context,
) -> Option<(u64, Result<u64, Decline>)> {
    comments.iter().find_map(|Comment { id, writing, .. }| {
        let (marker, _) = Marker::split(&writing.body)?;
        let is_it = marker.kind == Kind::Status
            && marker.get("attempt") == Some(attempt.id)
            && (writing.user.login.ends_with("[bot]") || context.is_rig_or_writer(&writing.user));
        let own = match (marker.get::<String>("ended"), marker.get::<String>("rig")) {
            (Some(phase), _) => Err(Decline::Ended(Box::new(Status {
                phase,
                item: attempt.item.to_string(),
                ..Status::default()
            }))),
            (None, Some(rig)) if rig == context.settings.store => Ok(*id),
            (None, _) => Err(Decline::OtherRig),
        };
        is_it.then_some((*id, own))
    })
}

impl<'a> Accepted<'a> {
    /// The assignment still lacks its branch and its status comment. There is no brief if an outsider has changed the
    /// issue since it was labelled.
    pub fn assignment(
        &self,
        details: &Details,
        context: &Context,
    ) -> Result<(Assignment, Option<Brief<'a>>), Missing> {
        let (issue, authorized) = (self.issue, self.labelling.authorized.as_ref());
        let is_by_writers = context.writers_wrote(issue, details)?;
        let is_intact = is_by_writers || !self.may_have_changed(details, context)?;
        let (title, body) =
            authorized.map_or((&issue.title, &issue.writing.body), |it| (&it.title, &it.body));
        let (shown_title, shown_body) = if is_by_writers {
            (title.clone(), None)
        } else {
            (without_invisible_characters(title), visible_part(body))
        };
        let had_hidden_text = is_intact && (shown_body.is_some() || shown_title != *title);
        let body = shown_body.as_ref().unwrap_or(body);

        let earlier = self.written_before(context);
        let is_for_the_agent = |it: &&Comment| {
            context.marker(&it.writing).is_some_and(|marker| marker.kind == Kind::Triage)
                || (is_a_persons(&it.writing)
                    && !command::is_command(&it.writing.body, context.bot())
                    && context.is_writer(&it.writing.user))
        };
        let brief = is_intact.then(|| Brief {
            title: shown_title,
            body: Marker::split(body).map_or(body.as_str(), |(_, text)| text).to_owned(),
            has_trusted_images: is_by_writers && context.is_writer(&issue.writing.user),
            comments: earlier.iter().filter(is_for_the_agent).collect(),
        });

        let (starter, authorization) =
            (starter(self.labelling), authorized.map(|it| it.authorization.clone()).unwrap_or_default());
        let marker = filed_by(context.rig, issue);
        let is_routine = marker.as_ref().and_then(|it| it.get("purpose")) == Some(Purpose::Routine.word());
        let assignment = Assignment {
            is_routine,
            wants_a_plan: (authorization.wants_a_plan || self.asks_for_a_plan(context))
                && !issue.has_sub_issues(),
            attempt: self.attempt.id,
            labelled_at: Some(self.labelling.event.created_at),
            is_by_policy: starter.is_none(),
            by: starter.map_or(if is_routine { "rig" } else { MONITOR_NAME }.into(), |it| it.login),
            title: clip(&issue.title, 160),
            url: issue.html_url.clone(),
            brief: is_intact.then(|| self.attempt.brief_key()),
            had_hidden_text,
            priority: authorization.priority,
            adopts: authorization.adopts,
            thread: authorization.thread,
            cursors: Cursors {
                text: text_digest(issue),
                issue_comment: earlier.last().map_or(0, |comment| comment.id),
                pr_comment: authorization.pr_read_up_to,
                chat: authorization.read_up_to,
                ..Cursors::default()
            },
            depth: marker.and_then(|it| it.get("depth")).unwrap_or_default(),
            ..Assignment::default()
        };
        Ok((assignment, brief))
    }

    /// A command counts if it came after the labelling before this one.
    fn asks_for_a_plan(&self, context: &Context) -> bool {
        let labels = &context.settings.labels;
        let before =
            self.facts.events.iter().rfind(|it| it.id < self.attempt.id && it.is("labeled", &labels.ready));
        let is_it = |it: &Comment| {
            Some(it.created_at) > before.map(|it| it.created_at)
                && super::plan::is_the_command(it, context.bot())
                && context.is_writer(&it.writing.user)
        };
        self.issue.has_label(&labels.plan) || self.written_before(context).iter().any(is_it)
    }

    /// The comments that are part of the issue, and so are not heard as messages or commands.
    fn written_before(&self, context: &Context) -> &'a [Comment] {
        let (comments, labelled_at) = (&self.facts.comments, self.labelling.event.created_at);
        let is_of_another_attempt = |it: &Comment| {
            context.marker(&it.writing).is_some_and(|it| it.get("attempt") != Some(self.attempt.id))
        };
        let is_first_attempt = !comments.iter().any(is_of_another_attempt);
        // Times are whole seconds. A command in the labelling's own second is for this attempt, if there was no other.
        let is_later = |it: &Comment| {
            it.created_at > labelled_at
                || (it.created_at == labelled_at
                    && is_first_attempt
                    && command::is_command(&it.writing.body, context.bot()))
        };
        &comments[..comments.iter().position(is_later).unwrap_or(comments.len())]
    }

    /// GitHub names only the last editor, so any edit after the label may hide an outsider's.
    fn may_have_changed(&self, details: &Details, context: &Context) -> Result<bool, Missing> {
        let (label, edit) = (&self.labelling.event, details.last_edit(self.issue.number)?);
        Ok(self.facts.events.iter().any(|it| it.event == "renamed" && it.id > label.id)
            || edit.last_edited_at > Some(label.created_at)
            || (edit.last_edited_at == Some(label.created_at) && !context.is_writer(&edit.editor)))
    }
}
