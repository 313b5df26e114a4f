//! One look at an item: from a snapshot of the outside to the observation that its machine absorbs.

use super::{
    Context, Hearing, Text, blockers, chat, comments, family,
    pull::{self, Judged},
    smoke,
};
use crate::{
    calls::{Cursors, Heard, ItemPolicy, Observation, Observe, Obstacle, Relations, Unjudged, Withdrawal},
    facts::{Issue, IssueEvent, Missing, Pull, Snapshot},
    gate::Busy,
    names::{Attempt, Key, digest},
    reference::Reference,
    rules::Command,
    settings::model_choice::ModelChoice,
};

/// The folder of an attempt in which the agent's tool leaves its reports on its progress.
pub const PROGRESS: &str = "progress";

pub struct Observed {
    pub observation: Observation,
    pub texts: Vec<(Key, Text)>,
    /// The gate's own verdict, which a merge needs and no history may hold.
    pub judged: Option<Judged>,
}

pub fn observe(call: &Observe, facts: &Snapshot, context: &Context) -> Result<Observed, Missing> {
    let (attempt, mut cursors, mut hearing) = (&call.attempt, call.cursors.clone(), Hearing::default());
    let announcements = comments::announcements(attempt, facts, context);
    comments::hear(call, facts, &announcements, &mut cursors, &mut hearing, context)?;
    let to_acknowledge = chat::hear(call, facts, &announcements, &mut cursors, &mut hearing, context)?;
    let Hearing { heard: mut said, mut texts } = hearing;
    said.sort_by_key(|(at, _)| *at);
    let mut heard = new_progress(attempt, &facts.progress, &mut cursors);
    heard.extend(said.into_iter().map(|(_, said)| said));

    if let Some(event) = super::plan::labelling(&facts.events, context)
        .filter(|it| it.id > attempt.id && Some(it.id) > cursors.plan_label)
    {
        cursors.plan_label = Some(event.id);
        heard.push(Heard::Command {
            by: event.actor.login.clone(),
            comment: event.id,
            command: Command::Plan,
            head: None,
        });
    }

    // The issue may have been closed by the merge of a PR that could not be read.
    let may_be_merged = facts.unread.is_some() && call.candidate.is_some() && facts.pull.is_none();
    let withdrawn = withdrawal(attempt, facts.issue.as_ref(), &facts.events, &context.settings.labels.ready)
        .filter(|it| !(may_be_merged && *it == Withdrawal::Closed));
    let (mut tampered_by, mut relations) = (None, Relations::default());
    if let Some(issue) = facts.issue.as_ref().filter(|_| facts.unread.is_none()) {
        if std::mem::replace(&mut cursors.text, text_digest(issue)) != cursors.text {
            tampered_by = outside_editor(attempt, issue, facts, context)?;
        }
        relations = relations_of(call, issue, facts, &mut texts, context)?;
    }

    let is_held = withdrawn.is_some()
        || tampered_by.is_some()
        || facts.repo.policy.is_err()
        || relations.holds_the_gate()
        || !context.settings.serves(&attempt.item.repo);
    let busy = (is_held.then_some(Busy::Held))
        .or(heard.iter().any(Heard::holds_the_gate).then_some(Busy::UnreadMessage))
        .or(call.candidate.as_ref().and_then(|it| it.busy))
        .or(facts.fleet.is_paused.then_some(Busy::FleetPaused));
    let holder = facts.fleet.merge_holders(&attempt.item, relations.ancestry.as_ref()).first();
    let held_by = holder.and_then(|id| id.parse::<Reference>().ok()).map(|it| it.number);
    // Only the lower PR tells whether a person closed a stacked one.
    let has_ended = |pull: &Pull| pull.merged_at.is_some() || (!pull.is_open() && call.query.stack.is_none());
    let can_judge = facts.unread.is_none() || facts.pull.as_ref().is_some_and(|it| has_ended(&it.pull));
    let judged =
        if can_judge { pull::judge(call, facts, &announcements, busy, held_by, context)? } else { None };
    texts.extend(judged.iter().filter_map(|it| it.evidence()));

    let requires_macos = facts.issue.as_ref().is_some_and(|it| it.has_label(&context.settings.labels.macos));
    let policy = facts.repo.policy.as_ref().map_err(String::clone);
    let observation = Observation {
        withdrawn,
        tampered_by,
        policy: policy.map(|policy| ItemPolicy {
            lacks_its_base: facts.repo.lacks_its_base,
            ..ItemPolicy::new(policy, &facts.repo.default_branch, requires_macos)
        }),
        heard,
        cursors,
        pr: judged.as_ref().map(|it| it.seen.clone()),
        choice: labelled_choice(facts.issue.as_ref(), &facts.events, context),
        pipeline_thread: None,
        relations,
        to_acknowledge,
        unjudged: facts.unread.clone().map(|why| Unjudged { why, has_read_the_pr: facts.pull.is_some() }),
    };
    Ok(Observed { observation, texts, judged })
}

fn relations_of(
    call: &Observe,
    issue: &Issue,
    facts: &Snapshot,
    texts: &mut Vec<(Key, Text)>,
    context: &Context,
) -> Result<Relations, Missing> {
    let (Observe { attempt, query, .. }, related) = (call, &facts.relations);
    let stack = super::stack::judge(call, facts)?;
    let blockers = blockers::counted(query, related, stack.as_ref());
    let obstacle = blockers::obstacle(issue.number, &blockers, &facts.details)?;
    // The sub-issues of a parent would begin on the trunk, so a parent waits for its blockers to land.
    let footing = match (&obstacle, &facts.repo.policy) {
        (Some(Obstacle::Open(_)), Ok(policy)) if query.may_stack && related.children.is_empty() => {
            super::stack::footing(&blockers, policy, &facts.details)?
        }
        _ => None,
    };
    Ok(Relations {
        priority: issue.priority(),
        obstacle: obstacle.filter(|_| footing.is_none()),
        footing,
        stack,
        foreign: blockers::foreign_claim(&attempt.item, issue, &related.open_pulls, context)
            .filter(|_| query.minds_claims),
        children: family::children(
            attempt,
            related,
            &facts.details,
            facts.repo.policy.as_ref().ok(),
            texts,
            context,
        )?,
        ancestry: family::ancestry(&related.ancestors, &facts.fleet),
        waking: query.until.as_ref().map(|until| blockers::waking(until, related)),
        smoke: (query.landing.as_ref().zip(related.smoke.as_ref()))
            .map(|(landing, found)| smoke::judge(attempt, landing, found, &facts.events, texts)),
    })
}

pub fn text_digest(issue: &Issue) -> String {
    digest(&format!("{}\n{}", issue.title, issue.writing.body))
}

fn new_progress(attempt: &Attempt, names: &[String], cursors: &mut Cursors) -> Vec<Heard> {
    let mut names: Vec<_> = names.iter().filter(|name| **name > cursors.progress).collect();
    names.sort();
    if let Some(newest) = names.last() {
        cursors.progress = newest.to_string();
    }
    names.iter().map(|name| Heard::Progress(attempt.key(format!("{PROGRESS}/{name}")))).collect()
}

/// Labels are judged by their events: a stale read of the issue can lack the label, but invents no event.
pub(super) fn withdrawal(
    attempt: &Attempt,
    issue: Option<&Issue>,
    events: &[IssueEvent],
    label: &str,
) -> Option<Withdrawal> {
    let Some(issue) = issue else { return Some(Withdrawal::Gone) };
    let since = |kind| events.iter().any(|event| event.id > attempt.id && event.is(kind, label));
    if since("labeled") {
        Some(Withdrawal::Relabelled)
    } else if since("unlabeled") {
        Some(Withdrawal::Unlabelled)
    } else {
        (!issue.is_open()).then_some(Withdrawal::Closed)
    }
}

/// The newest label wins. Someone who may only triage can add one too, and theirs chooses nothing.
fn labelled_choice(issue: Option<&Issue>, events: &[IssueEvent], context: &Context) -> ModelChoice {
    let mut labels: Vec<_> = issue.iter().flat_map(|it| &it.labels).collect();
    let mut chosen = ModelChoice::default();
    for event in events.iter().rev() {
        let Some(index) = labels.iter().position(|label| event.is("labeled", &label.name)) else { continue };
        let choice = ModelChoice::of_label(&labels.remove(index).name);
        if choice != ModelChoice::default() && context.is_writer(&event.actor) {
            chosen = chosen.or(choice);
        }
    }
    chosen
}

/// Of the people without write access, only an issue's author can change its text.
fn outside_editor(
    attempt: &Attempt,
    issue: &Issue,
    facts: &Snapshot,
    context: &Context,
) -> Result<Option<String>, Missing> {
    let author = &issue.writing.user;
    if context.is_rig_or_writer(author) {
        return Ok(None);
    }
    let labelled_at = facts.labelled_at(attempt);
    let renamed = facts
        .events
        .iter()
        .any(|it| it.event == "renamed" && it.id > attempt.id && it.actor.login == author.login);
    let edit = facts.details.last_edit(issue.number)?;
    let edited = edit.editor.login == author.login && edit.last_edited_at >= labelled_at;
    Ok((renamed || edited).then(|| author.login.clone()))
}
