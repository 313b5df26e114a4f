//! Telling people, and other workflows.

use std::collections::BTreeSet;

use anyhow::Result;
use rig_github::{Found, RepoApi};
use rig_lifecycle::{
    calls::{
        KeepMessage, PostComment, RecordEnding, ShowWaiting, SubIssue, Target, Tell, UpdateStatus, Wake,
        WakeAll,
    },
    marker::{Kind, Marker},
    messages,
    names::{FLEET_ID, Key, MONITOR_NAME},
    rules::family::approval_code,
    watch::Watch,
};
use rig_proto::{Phase, Signal, SignalPayload};
use serde::Serialize;

use crate::{Conductor, fleet::fleet_status, keys::ending_key, trace};

impl Conductor {
    pub(crate) async fn update_status(&self, call: UpdateStatus) -> Result<u64> {
        let UpdateStatus { attempt, comment, mut text, sub_issues, ended, had_human_fix, merged_at } = call;
        if let Some(status) = &ended {
            self.store.put(&ending_key(&attempt), status).await?;
            if status.is(Phase::Done) && status.pr > 0 {
                self.enter_merge(&attempt, status, had_human_fix, merged_at).await?;
            }
        }
        if let Some(key) = sub_issues {
            let rows: Vec<SubIssue> = self.store.get(&key).await?;
            let code = approval_code(&rows).filter(|_| ended.is_none());
            text += &format!("\n\n{}", messages::sub_issue_table(&rows, code.as_deref()));
        }
        let api = self.dev.repo(&attempt.item.repo);
        let body =
            self.status_marker(&attempt).with_some("ended", ended.map(|status| status.phase)).above(&text);
        if api.edit_comment(comment, &body).await?.is_some() {
            return Ok(comment);
        }
        let is_it =
            |marker: &Marker| marker.kind == Kind::Status && marker.get("attempt") == Some(attempt.id);
        let replacement = comment_once(&api, attempt.item.number, &body, is_it).await?;
        Ok(replacement.unwrap_or(comment))
    }

    pub(crate) async fn post_comment(&self, call: PostComment) -> Result<String> {
        let PostComment { attempt, on, post, announces, wants_answer } = call;
        let kind = if post.speaker.as_deref() == Some(MONITOR_NAME) { Kind::Triage } else { Kind::Comment };
        let marker = Marker::new(if wants_answer { Kind::Question } else { kind });
        let marker =
            marker.with("attempt", attempt.id).with("cause", &post.cause).with_some("head", announces);
        let body = marker.above(&messages::whole_post(&post, self.quote(&post).await?.as_deref()));
        let is_it = |marker: &Marker| marker.get("cause").as_ref() == Some(&post.cause);
        comment_once(&self.dev.repo(&attempt.item.repo), on, &body, is_it).await?;
        Ok(post.cause)
    }

    pub(crate) async fn record_ending(&self, RecordEnding { attempt, status }: RecordEnding) -> Result<()> {
        self.store.put(&ending_key(&attempt), &status).await
    }

    pub(crate) async fn keep_message(&self, KeepMessage { key, feedback }: KeepMessage) -> Result<Key> {
        self.store.put(&key, &feedback).await.map(|()| key)
    }

    pub(crate) async fn wake(&self, Wake { target, signal, mut payload }: Wake) -> Result<()> {
        if payload.is_from_intake() {
            payload.id = trace::current();
        }
        self.send(target, signal, &payload).await
    }

    pub(crate) async fn tell(&self, Tell { target, message }: Tell) -> Result<()> {
        self.send(target, Signal::Refresh, &message).await
    }

    async fn send(&self, target: Target, signal: Signal, payload: &(impl Serialize + Sync)) -> Result<()> {
        match target {
            Target::IfRunning(id) => self.temporal.signal(&id, signal, payload).await.map(drop),
            Target::Launch(launch) => self.temporal.launch(&launch, signal, payload).await,
            Target::Watchers(keys) => self.wake_watchers(keys, BTreeSet::new(), payload).await,
        }
    }

    pub(crate) async fn show_waiting(&self, ShowWaiting { item, is_on }: ShowWaiting) -> Result<()> {
        let (api, label) = (self.dev.repo(&item.repo), &self.settings().labels.waiting);
        if is_on {
            api.add_label(item.number, label).await.found().map(drop)?
        } else {
            api.remove_label(item.number, label).await?
        }
        Ok(())
    }

    pub(crate) async fn wake_all(&self, _: WakeAll) -> Result<()> {
        let holders =
            fleet_status(&self.temporal).await?.queues.into_values().flat_map(|queue| queue.holders);
        let keys = self.settings().repos.iter().map(|repo| Watch::Repo.key(repo)).collect();
        self.wake_watchers(keys, holders.collect(), &SignalPayload::from_intake(FLEET_ID)).await
    }

    async fn wake_watchers(
        &self,
        keys: Vec<String>,
        mut ids: BTreeSet<String>,
        payload: &(impl Serialize + Sync),
    ) -> Result<()> {
        for key in keys {
            ids.extend(self.temporal.watchers(&key).await?.into_iter().map(|it| it.id));
        }
        self.temporal.signal_all(ids, Signal::Refresh, payload).await
    }
}

/// Answers with the comment's id, or with `None` if the issue is gone.
pub(crate) async fn comment_once(
    api: &RepoApi,
    number: u64,
    body: &str,
    is_it: impl Fn(&Marker) -> bool,
) -> Result<Option<u64>> {
    let Some(comments) = api.comments(number).await.found()? else { return Ok(None) };
    let is_there = |writing: &rig_github::model::Writing| {
        writing.marked_by(api.identity()).is_some_and(|(it, _)| is_it(&it))
    };
    match comments.iter().find(|comment| is_there(&comment.writing)) {
        Some(comment) => Ok(Some(comment.id)),
        None => Ok(api.comment(number, body).await.found()?.map(|comment| comment.id)),
    }
}
