//! The facts for the brief that comes with a request for approval.

use anyhow::{Context, Result};
use rig_github::RepoApi;
use rig_lifecycle::{
    calls::BriefRequest,
    evidence::{Evidence, evidence_key},
    facts::ChangedFile,
    findings::ReviewReport,
    flags,
    messages::{self, BriefFacts, Since},
    names::{Item, Key, Sha},
    rules::reviews::newest_rig_review,
    text::clip,
};
use rig_proto::ApprovalBrief;
use rig_store::Store;
use serde::{Deserialize, Serialize};

use crate::Conductor;

/// A head has one brief, so that everyone is shown the same, and another once its review is overruled.
#[derive(Serialize, Deserialize)]
struct Stored {
    brief: ApprovalBrief,
    /// The tip of the PR's base at that time, against which its own diff is taken.
    base_tip: Sha,
}

/// What a head changes, or has changed since an earlier one.
pub struct OwnDiff {
    /// Each comes with whether the policy's `review_ignore` names it.
    pub files: Vec<(ChangedFile, bool)>,
    pub is_partial: bool,
}

fn key(pr: &Item, name: impl std::fmt::Display) -> Key {
    Key(format!("briefs/{}/{}/{name}", pr.repo.id, pr.number))
}

fn brief_key(pr: &Item, head: &Sha, is_overruled: bool) -> Key {
    key(pr, format!("{head}{}", if is_overruled { "-overruled" } else { "" }))
}

async fn newest(store: &Store, pr: &Item, head: &Sha) -> Result<Option<Stored>> {
    Ok(store.find(&brief_key(pr, head, true)).await?.or(store.find(&brief_key(pr, head, false)).await?))
}

/// `None` until the item has asked about this head.
pub async fn stored_brief(store: &Store, pr: &Item, head: &Sha) -> Result<Option<ApprovalBrief>> {
    Ok(newest(store, pr, head).await?.map(|it| it.brief))
}

impl Conductor {
    pub async fn approval_brief(&self, request: &BriefRequest) -> Result<ApprovalBrief> {
        let BriefRequest { pr, head, is_overruled, .. } = request;
        let place = brief_key(pr, head, *is_overruled);
        if let Some(Stored { brief, .. }) = self.store.find(&place).await? {
            return Ok(brief);
        }
        let stored = self.store.first(&place, &self.write_brief(request).await?).await?;
        self.store.set(&key(pr, "asked"), head).await.map(|_| stored.brief)
    }

    async fn write_brief(
        &self,
        BriefRequest { pr, head, last_push, cost, .. }: &BriefRequest,
    ) -> Result<Stored> {
        let api = self.dev.repo(&pr.repo);
        let (pull, repo) = (api.pull(pr.number).await?, self.repo_state(&api).await?);
        let base_tip =
            api.branch(&pull.base.branch).await?.context("the pull request's base is gone")?.commit.sha;
        let (files, is_partial) = api.compare(&base_tip, head).await?.files();
        let mut evidence = None;
        for commit in [head].into_iter().chain(last_push) {
            evidence = evidence.or(self.store.newest::<Evidence>(&evidence_key(&pr.repo, commit)).await?);
        }
        let since = match self.store.newest::<Sha>(&key(pr, "asked")).await?.filter(|it| it != head) {
            Some(earlier) => Some(self.since(&api, pr, earlier, &files).await?),
            None => None,
        };
        let brief = messages::approval_brief(&BriefFacts {
            head,
            title: &pull.title,
            description: pull.writing.text(),
            files: &files,
            is_partial,
            evidence: evidence.as_ref(),
            review: self.report_on(&api, pr, head).await?.as_ref(),
            flags: flags::of(&files, repo.sound_policy()?),
            cost,
            since,
        });
        Ok(Stored { brief, base_tip })
    }

    async fn report_on(&self, api: &RepoApi, pr: &Item, head: &Sha) -> Result<Option<ReviewReport>> {
        let reviews = api.reviews(pr.number).await?;
        let published =
            newest_rig_review(&reviews, self.reviewer.identity()).filter(|it| it.verdict.head == *head);
        match published.and_then(|it| it.marker.get("report")) {
            Some(report) => self.store.find(&Key(report)).await,
            None => Ok(None),
        }
    }

    async fn since(&self, api: &RepoApi, pr: &Item, head: Sha, now: &[ChangedFile]) -> Result<Since> {
        let before = self.files_shown(api, pr, &head).await?.unwrap_or_default().0;
        let commits = api.pull_commits(pr.number).await?;
        let new = commits.iter().skip_while(|it| it.sha != head).skip(1).filter(|it| it.parents.len() == 1);
        let commits = new.map(|it| clip(it.object.message.lines().next().unwrap_or_default(), 100)).collect();
        Ok(Since { head, commits, paths: flags::changed_since(&before, now).into_iter().collect() })
    }

    async fn files_shown(
        &self,
        api: &RepoApi,
        pr: &Item,
        head: &Sha,
    ) -> Result<Option<(Vec<ChangedFile>, bool)>> {
        let Some(Stored { base_tip, .. }) = newest(&self.store, pr, head).await? else { return Ok(None) };
        Ok(Some(api.compare(&base_tip, head).await?.files()))
    }

    /// The head must have a brief. With `since`, the files whose own diff is what it was then are left out.
    pub async fn own_diff(&self, pr: &Item, head: &Sha, since: Option<&Sha>) -> Result<OwnDiff> {
        let api = self.dev.repo(&pr.repo);
        let (shown, repo) = tokio::try_join!(self.files_shown(&api, pr, head), self.repo_state(&api))?;
        let (mut files, mut is_partial) = shown.context("the commit has no brief")?;
        if let Some(since) = since
            && let Some((before, was_partial)) = self.files_shown(&api, pr, since).await?
        {
            let (changed, between) = (flags::changed_since(&before, &files), api.compare(since, head).await?);
            // After a rewrite there is no diff from one to the other, so each such file shows its whole change.
            if between.contains_base() {
                let (news, is_cut) = between.files();
                // A file that both heads have alike is news if the base has changed it meanwhile.
                files.retain(|own| news.iter().all(|it| it.path != own.path));
                (files, is_partial) = ([news, files].concat(), is_partial || is_cut);
            }
            files.retain(|it| changed.contains(&it.path));
            is_partial |= was_partial;
        }
        let ignored = repo.policy.unwrap_or_default().review_ignore;
        let files = files
            .into_iter()
            .map(|file| (ignored.contains(&file.path), file))
            .map(|(is_ignored, file)| (file, is_ignored));
        Ok(OwnDiff { files: files.collect(), is_partial })
    }
}
