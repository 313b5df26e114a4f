//! Reading how things stand, on GitHub and in the chat.

mod blockers;
mod chat;
mod conversation;
mod evidence;
mod pull;
mod relatives;
mod reviewable;
mod reviews;
mod smoke;
mod standing;
mod unread;
mod writers;

use anyhow::{Context, Result};
use rig_github::{
    RepoApi,
    model::{Issue, IssueEvent, Repository},
};
use rig_lifecycle::{
    calls::{FleetStatus, Heard, ItemPolicy, Observation, Observe, Relations, Withdrawal},
    gate::Busy,
    names::{Attempt, digest},
    settings::{
        model_choice::ModelChoice,
        policy::{POLICY_PATH, Policy},
        settings_file::BadSettings,
    },
};

pub use self::unread::Unread;
use self::{chat::Listening, conversation::Conversation};
pub(crate) use self::{
    evidence::{MAX_REPORT_BYTES, output_of},
    pull::Judged,
    writers::Writers,
};
use crate::{Conductor, fleet_status};

pub(crate) struct RepoState {
    pub repository: Repository,
    pub policy: Result<Policy, BadSettings>,
}

pub(crate) fn text_digest(issue: &Issue) -> String {
    digest(&format!("{}\n{}", issue.title, issue.writing.body))
}

impl Conductor {
    pub(crate) async fn observe(&self, call: Observe) -> Result<Observation> {
        Ok(self.look(&call, false).await?.0)
    }

    /// Also answers with what a merge needs: the gate's own verdict, and the repo's settings.
    pub(crate) async fn look(
        &self,
        call: &Observe,
        is_before_a_merge: bool,
    ) -> Result<(Observation, Option<Judged>, RepoState)> {
        let Observe { attempt, candidate, .. } = call;
        let (api, number) = (self.dev.repo(&attempt.item.repo), attempt.item.number);
        let writers = Writers::new(&api);
        // The issue first: if a merge has closed it, the PR that is read afterwards shows that merge.
        let (repo, issue) = tokio::try_join!(self.repo_state(&api), async { Ok(api.issue(number).await?) })?;
        let (events, pull, conversation) = tokio::try_join!(
            async { Ok(if issue.is_some() { api.issue_events(number).await? } else { Vec::new() }) },
            async {
                match candidate {
                    Some(candidate) => anyhow::Ok(Some(api.pull(candidate.pr).await?)),
                    None => Ok(None),
                }
            },
            Conversation::read(&api, issue.as_ref().map(|_| number), candidate.as_ref().map(|it| it.pr)),
        )?;

        let announcements = conversation.announcements(&api, attempt, pull.as_ref());
        let (mut said, mut cursors) = self.hear(&api, call, &conversation, &announcements, &writers).await?;
        let since = events
            .iter()
            .find(|event| event.id == attempt.id)
            .map(|event| event.created_at)
            .unwrap_or_default();
        let head = pull.as_ref().map(|pull| &pull.head.sha);
        let room = call.room.saturating_sub(said.len());
        let listening = Listening {
            call,
            since,
            room,
            head,
            announcements: &announcements,
            writers: &writers,
            is_before_a_merge,
        };
        said.extend(self.hear_chat(&listening, &mut cursors).await?);
        said.sort_by_key(|(at, _)| *at);
        let mut heard = self.hear_progress(attempt, &mut cursors).await?;
        heard.extend(said.into_iter().map(|(_, said)| said));
        let pipeline_thread = self.pipeline_thread(&listening, &conversation).await?;
        let withdrawn = self.withdrawal(attempt, issue.as_ref(), &events);
        let mut tampered_by = None;
        if let Some(issue) = issue.as_ref().filter(|issue| text_digest(issue) != cursors.text) {
            tampered_by = outside_editor(&api, attempt, issue, &events, &writers).await?;
            cursors.text = text_digest(issue);
        }

        let standing = match &issue {
            Some(issue) => Box::pin(self.standing(&api, attempt, issue, &repo, &call.inquiry)).await?,
            None => Relations::default(),
        };
        let is_held = withdrawn.is_some()
            || tampered_by.is_some()
            || repo.policy.is_err()
            || standing.holds_the_gate()
            || !self.settings().serves(api.repo());
        let fleet =
            if candidate.is_some() { fleet_status(&self.temporal).await? } else { FleetStatus::default() };
        let (fleet_is_paused, held_by) =
            (fleet.is_paused, self.merge_holder(&fleet, &attempt.item, &standing).await?);
        let busy = (is_held.then_some(Busy::Held))
            .or(heard.iter().any(Heard::holds_the_gate).then_some(Busy::UnreadMessage))
            .or(candidate.as_ref().and_then(|it| it.busy))
            .or(fleet_is_paused.then_some(Busy::FleetPaused));
        let judged = match (candidate, pull) {
            (Some(candidate), Some(pull)) => {
                // A broken policy holds the item, so the defaults decide nothing but whether the PR has ended.
                let policy = &repo.policy.clone().unwrap_or_default();
                let (api, repository, conversation, announcements, writers) =
                    (&api, &repo.repository, &conversation, &announcements, &writers);
                let scene = pull::Scene {
                    api,
                    attempt,
                    candidate,
                    repository,
                    policy,
                    conversation,
                    announcements,
                    writers,
                    held_by,
                };
                Some(self.judge(&scene, pull, busy).await?)
            }
            _ => None,
        };

        // A label that was added just before a message must count for the turn that the message starts.
        let (issue, events) = match issue {
            Some(_) if heard.iter().any(Heard::holds_the_gate) => {
                tokio::try_join!(api.issue(number), api.issue_events(number))?
            }
            issue => (issue, events),
        };
        let choice = labelled_choice(issue.as_ref(), &events, &writers).await?;
        let requires_macos = issue.is_some_and(|issue| issue.has_label(&self.settings().labels.macos));
        let terms = (repo.policy.as_ref().map_err(ToString::to_string))
            .map(|policy| ItemPolicy::new(policy, &repo.repository.default_branch, requires_macos));
        let pr = judged.as_ref().map(|judged| judged.seen.clone());
        Ok((
            Observation {
                withdrawn,
                tampered_by,
                terms,
                heard,
                cursors,
                pr,
                choice,
                pipeline_thread,
                standing,
            },
            judged,
            repo,
        ))
    }

    /// The policy comes from the default branch alone, so a PR cannot loosen the rules that judge it.
    pub(crate) async fn repo_state(&self, api: &RepoApi) -> Result<RepoState> {
        let repository = api.repository().await?;
        let branch = api.branch(&repository.default_branch).await?.context("the repo has no commits yet")?;
        let file = api.file_at(POLICY_PATH, &branch.commit.sha).await?;
        let defaults = self.policy_defaults.get(&api.repo().name).unwrap_or(&self.common_policy);
        Ok(RepoState { policy: Policy::read(defaults, file.as_deref(), &self.settings().caps), repository })
    }

    /// Judged by events where there are any: a stale read of the issue can lack the label, but invents no event.
    fn withdrawal(
        &self,
        attempt: &Attempt,
        issue: Option<&Issue>,
        events: &[IssueEvent],
    ) -> Option<Withdrawal> {
        let Some(issue) = issue else { return Some(Withdrawal::Gone) };
        let since = |kind| {
            events.iter().any(|event| event.id > attempt.id && event.is(kind, &self.settings().labels.ready))
        };
        if since("labeled") {
            Some(Withdrawal::Relabelled)
        } else if since("unlabeled") {
            Some(Withdrawal::Unlabelled)
        } else {
            (!issue.is_open()).then_some(Withdrawal::Closed)
        }
    }
}

/// The newest label wins. Someone who may only triage can add one too, and theirs chooses nothing.
async fn labelled_choice(
    issue: Option<&Issue>,
    events: &[IssueEvent],
    writers: &Writers<'_>,
) -> Result<ModelChoice> {
    let (mut chosen, mut labels) =
        (ModelChoice::default(), issue.map(|it| it.labels.clone()).unwrap_or_default());
    for event in events.iter().rev() {
        let Some(index) = labels.iter().position(|label| event.is("labeled", &label.name)) else { continue };
        let choice = ModelChoice::of_label(&labels.remove(index).name);
        if choice != ModelChoice::default() && writers.include(&event.actor).await? {
            chosen = chosen.or(choice);
        }
    }
    Ok(chosen)
}

/// Of the people without write access, only an issue's author can change its text.
async fn outside_editor(
    api: &RepoApi,
    attempt: &Attempt,
    issue: &Issue,
    events: &[IssueEvent],
    writers: &Writers<'_>,
) -> Result<Option<String>> {
    let author = &issue.writing.user;
    if writers.or_rig_include(author).await? {
        return Ok(None);
    }
    let labelled_at = events.iter().find(|event| event.id == attempt.id).map(|event| event.created_at);
    let renamed =
        events.iter().any(|it| it.event == "renamed" && it.id > attempt.id && it.actor.login == author.login);
    let edit = api.last_edit(issue.number).await?;
    let edited = edit.editor.login == author.login && edit.last_edited_at >= labelled_at;
    Ok((renamed || edited).then(|| author.login.clone()))
}
