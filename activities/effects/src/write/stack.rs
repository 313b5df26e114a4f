//! Moving a stacked PR. GitHub makes the merges, so that a stack lands even while its workers are away.

use anyhow::Result;
use rig_github::RepoApi;
use rig_lifecycle::{
    calls::{RecordStack, Restack, Restacked, Retarget},
    messages::{split_stack_line, stack_line},
};
use serde_json::json;

use super::{NO_CI, delete_scratch_branch, refusal_as_value};
use crate::{
    Conductor,
    keys::{foundation_key, late_ci_key},
};

impl Conductor {
    /// GitHub's merge takes no merge base. So the head is merged with a stand-in for `onto`, which has its files and
    /// the foundation as its parent. The commit that is pushed has the files of that merge, and the real parents.
    pub(crate) async fn restack(&self, call: Restack) -> Result<Result<Restacked, String>> {
        let Restack { pr, branch, head, foundation, onto, base } = &call;
        let (api, scratch) = (self.dev.repo(&pr.repo), format!("rig/restack/{}", pr.number));
        // An earlier try may have done it.
        if api.branch(branch).await?.is_none_or(|it| it.commit.sha != *head) {
            return Ok(Ok(Restacked::Moved));
        }
        let merge = async {
            let stand_in =
                api.new_commit(onto, &[foundation], &format!("The files of {onto} {NO_CI}")).await?;
            api.set_branch(&scratch, &stand_in).await?;
            api.merge_into(&scratch, head, &format!("Merge {head} {NO_CI}")).await
        };
        let merged = refusal_as_value(merge.await);
        delete_scratch_branch(&api, &scratch).await?;
        let merged = match merged? {
            Ok(Some((commit, _))) => commit,
            Ok(None) => return Ok(Ok(Restacked::Conflict)),
            Err(why) => return Ok(Err(why)),
        };
        let commit = api.new_commit(&merged, &[head, onto], &format!("Merge {base} into {branch}")).await?;
        Ok(refusal_as_value(api.advance_branch(branch, &commit).await)?.map(|()| Restacked::Moved))
    }

    /// GitHub changes the base only of an open PR, and opens one only if its base exists.
    pub(crate) async fn retarget(
        &self,
        Retarget { pr, trunk, lower_head, reopens }: Retarget,
    ) -> Result<Result<(), String>> {
        let api = self.dev.repo(&pr.repo);
        let pull = api.pull(pr.number).await?;
        if pull.merged_at.is_some() || pull.base.branch == trunk || !(pull.is_open() || reopens) {
            return Ok(Ok(()));
        }
        let retarget = async {
            if !pull.is_open() {
                api.set_branch(&pull.base.branch, &lower_head).await?;
                api.change_pull(pr.number, json!({ "state": "open" })).await?;
            }
            api.change_pull(pr.number, json!({ "base": trunk })).await
        };
        Ok(refusal_as_value(retarget.await)?)
    }

    pub(crate) async fn record_stack(
        &self,
        RecordStack { pr, below, shown, ci_is_late }: RecordStack,
    ) -> Result<()> {
        if let Some((head, foundation)) = shown {
            self.store.first(&foundation_key(&pr, &head), &foundation).await?;
        }
        if ci_is_late {
            self.store.put(&late_ci_key(&pr.repo), &true).await?;
        }
        // Only the PR above knows that the first one is in a stack, so it writes that line too.
        let (api, first) = (self.dev.repo(&pr.repo), stack_line(&[]));
        if let [lowest] = below[..] {
            set_stack_line(&api, lowest, |_| Some(first.clone())).await?;
        }
        let own = |shown: Option<&str>| match below[..] {
            [] => shown.filter(|line| *line == first).map(String::from),
            _ => Some(stack_line(&below)),
        };
        set_stack_line(&api, pr.number, own).await
    }
}

/// The rest of the description stays as it is, whoever wrote it.
async fn set_stack_line(
    api: &RepoApi,
    pr: u64,
    wanted: impl Fn(Option<&str>) -> Option<String>,
) -> Result<()> {
    let pull = api.pull(pr).await?;
    let Some((marker, text)) = pull.writing.marked_by(api.identity()).filter(|_| pull.is_open()) else {
        return Ok(());
    };
    let (shown, rest) = split_stack_line(text);
    let wanted = wanted(shown);
    if wanted.as_deref() != shown {
        api.change_pull(pr, json!({ "body": marker.above(&super::pulls::under(wanted.as_deref(), rest)) }))
            .await?;
    }
    Ok(())
}
