//! What waits for an approval, and what each asks a person to approve.

use anyhow::Result;
use futures::future::try_join_all;
use rig_effects::{OwnDiff, kind_of_image};
use rig_lifecycle::{
    evidence::screenshot_key,
    facts::ChangedFile,
    issue,
    names::{Item, Key, Sha, digest},
    watch::Watch,
};
use rig_proto::{
    ApprovalList, Change, FileDiff, GetChangeRequest, ListApprovalsRequest, Phase, ReadScreenshotRequest,
    ScreenshotFile, Status,
};
use rig_temporal::Selection;

use super::{Api, repo_name};

const MAX_LISTED: usize = 200;
/// A gRPC client takes 4 MiB by default.
const MAX_DIFF_BYTES: usize = 3_000_000;

impl Api {
    /// The search index lags, so an item that was approved a moment ago is still in it.
    pub(super) async fn needing_a_person(&self, repos: &[String]) -> Result<Vec<Status>> {
        let (temporal, repos) =
            (&self.effects.temporal, repos.iter().map(|it| repo_name(it)).collect::<Result<Vec<_>>>()?);
        if repos.is_empty() {
            return Ok(Vec::new());
        }
        let (listed, _) =
            temporal.page(&Selection::new(&repos, Watch::ATTENTION), MAX_LISTED, Vec::new()).await?;
        let now = try_join_all(listed.iter().map(|it| temporal.last_status(&it.item))).await?;
        Ok(now.into_iter().flatten().filter(|it| it.needs_person).collect())
    }

    pub(super) async fn approvals(
        &self,
        ListApprovalsRequest { repos }: ListApprovalsRequest,
    ) -> Result<ApprovalList> {
        let all = self.needing_a_person(&repos).await?;
        let (approvals, others) = all.into_iter().partition(|it| it.is(Phase::Approval));
        Ok(ApprovalList { approvals: in_landing_order(approvals), others })
    }

    pub(super) async fn change(
        &self,
        GetChangeRequest { item, login, only_news }: GetChangeRequest,
    ) -> Result<Change> {
        let ((item, status), effects) = (self.find(&item).await?, &self.effects);
        let details = issue::details(
            effects.temporal.state(&item.to_string()).await?.unwrap_or(issue::launch(&item).start.state),
        )?;
        let mut change = Change {
            url: details.pr_url.clone().unwrap_or_else(|| effects.dev.page_of(&item)),
            caveats: details.caveats(&effects.settings()),
            status: Some(status),
            ..Change::default()
        };
        if let Some((commit, diff)) = &details.workflow_diff {
            (change.head, change.workflow_diff) = (commit.to_string(), effects.store.get(diff).await?);
        } else if let Some((version, text)) = &details.plan {
            (change.head, change.plan) = (version.to_string(), effects.store.get(text).await?);
            change.caveats = details.cost_of_the_plan().into_iter().collect();
        } else if let Some(request) = &details.brief {
            let (brief, last_seen) = (
                effects.approval_brief(request).await?,
                self.note_look(&login, &request.pr, &request.head).await?,
            );
            let OwnDiff { files, is_partial } = effects
                .own_diff(&request.pr, &request.head, last_seen.as_ref().filter(|_| only_news))
                .await?;
            (change.head, change.brief, change.is_partial) =
                (request.head.to_string(), Some(brief), is_partial);
            (change.files, change.last_seen) =
                (within_the_limit(files), last_seen.map(|it| it.to_string()).unwrap_or_default());
        }
        Ok(change)
    }

    /// Returns the head that the person was shown before this one.
    async fn note_look(&self, login: &str, pr: &Item, head: &Sha) -> Result<Option<Sha>> {
        let folder = Key(format!("looks/{}/{}/{}", pr.repo.id, pr.number, digest(&login.to_lowercase())));
        let newest = self.effects.store.set(&folder, head).await?;
        self.effects.store.version(&folder, newest - 1).await
    }

    pub(super) async fn screenshot(
        &self,
        ReadScreenshotRequest { item, name }: ReadScreenshotRequest,
    ) -> Result<ScreenshotFile> {
        let is_a_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let bytes = if is_a_name {
            self.effects.store.find_bytes(&screenshot_key(&self.item_named(&item)?, &name)).await?
        } else {
            None
        };
        let file = bytes.and_then(|it| {
            Some(ScreenshotFile { media_type: kind_of_image(&it)?.mime_type().into(), content: it.into() })
        });
        Ok(file.ok_or_else(|| tonic::Status::not_found("there is no such screenshot"))?)
    }
}

/// A stack stays together, at the place of its longest wait.
fn in_landing_order(all: Vec<Status>) -> Vec<Status> {
    let stack = |it: &Status| {
        (it.item.split('#').next().map(String::from), it.stacked_on.first().copied().unwrap_or(it.pr))
    };
    let mut ordered = all.clone();
    ordered.sort_by_cached_key(|it| {
        let since =
            all.iter().filter(|other| stack(other) == stack(it)).map(|it| it.waiting_since.clone()).min();
        (since, stack(it), it.stacked_on.len(), it.pr)
    });
    ordered
}

fn within_the_limit(files: Vec<(ChangedFile, bool)>) -> Vec<FileDiff> {
    let mut room = MAX_DIFF_BYTES;
    let diff = |(ChangedFile { path, old_path, status, additions, deletions, patch, .. }, is_ignored)| {
        let patch = patch.filter(|it| it.len() <= room).unwrap_or_default();
        room -= patch.len();
        FileDiff {
            path,
            old_path: old_path.unwrap_or_default(),
            status,
            additions,
            deletions,
            patch,
            is_ignored,
        }
    };
    files.into_iter().map(diff).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_is_listed_from_its_lowest_pr_up() {
        let waits = |pr: u32, stacked_on: &[u32], since: &str| Status {
            pr,
            stacked_on: stacked_on.into(),
            waiting_since: since.into(),
            ..Status::default()
        };
        let all = vec![
            waits(9, &[5, 7], "1"),
            waits(6, &[], "2"),
            waits(5, &[], "4"),
            waits(7, &[5], "3"),
            waits(8, &[], "0"),
        ];
        assert_eq!(in_landing_order(all).iter().map(|it| it.pr).collect::<Vec<_>>(), [8, 5, 7, 9, 6]);
    }
}
