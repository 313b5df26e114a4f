//! Pushing the agent's commits, from the worker's own mirror.

use anyhow::{Context, Result, bail, ensure};
use rig_git::{Mirror, Rejection};
use rig_lifecycle::{
    calls::{Push, Pushed},
    names::Sha,
    rules::push::{Remedy, excess, is_a_workflow_file, remedy, shown_for_approval},
    text::closes_other_issue,
};

use secrecy::ExposeSecret;

use super::{Worker, checkpoint::Checkpoints, sources::Tips};

impl Worker {
    pub(crate) async fn push(&self, call: Push) -> Result<Pushed> {
        let Push { attempt, commit, checkpoint, branch, base, last_push, workflows_approved, stack } = &call;
        let (mirror, remote) =
            (self.home.mirror(attempt.item.repo.id).await?, self.remote(&attempt.item.repo).await?);
        let tips = Tips::fetch(&mirror, &remote, branch, base, stack.as_ref()).await?;
        let checkpoints = Checkpoints { store: &self.store, attempt };
        if !checkpoints.import(*checkpoint, &mirror, commit).await? {
            return Ok(Pushed::Lost);
        }
        if let Some(tip) = &tips.branch {
            if mirror.contains(tip, commit).await? {
                return Ok(Pushed::Done);
            }
            if let Some(pushed) = last_push
                && mirror.has(pushed).await?
                && mirror.contains(tip, pushed).await?
                && !mirror.contains(commit, pushed).await?
            {
                return Ok(Pushed::Rewritten {
                    changes_files: !mirror.changed_paths(pushed, commit).await?.is_empty(),
                });
            }
            if !mirror.contains(commit, tip).await? {
                return Ok(Pushed::BranchMoved);
            }
        }
        let on_github = tips.all();
        let (messages, objects) =
            tokio::try_join!(mirror.messages(commit, &on_github), mirror.new_objects(commit, &on_github))?;
        if closes_other_issue(&messages, attempt.item.number) {
            return Ok(Pushed::ClosesOtherIssue);
        }
        let unpushable = async |why: String| {
            let key = attempt.key(format!("unpushable-{commit}"));
            self.store.put(&key, &why).await.map(|()| Pushed::Unpushable(key))
        };
        if let Some(why) = excess(mirror.files_among(&objects).await?) {
            return unpushable(why).await;
        }
        let token = remote.token.as_ref().context("there is no token to push with")?.expose_secret();
        let holds_a_secret = |bytes: &[u8]| self.store.mask().finds(bytes, token);
        let contents = mirror.contents_of(&objects).await?;
        let mut large_files = checkpoints.large_file_ids().await?;
        large_files.retain(|id| String::from_utf8_lossy(&contents).contains(id));
        let mut is_clean = !holds_a_secret(&contents);
        for id in &large_files {
            is_clean &= !holds_a_secret(&checkpoints.large_file(id).await?.bytes);
        }
        if !is_clean {
            return Ok(Pushed::HoldsSecret);
        }
        if !workflows_approved
            && let Some(diff) = workflow_changes(&mirror, &tips.base, tips.branch.as_ref(), commit).await?
        {
            let Some(shown) = shown_for_approval(&diff) else {
                return Ok(Pushed::Refused(
                    "its change to workflow files cannot be shown for approval".into(),
                ));
            };
            let key = attempt.key(format!("workflows-{commit}"));
            self.store.put(&key, &shown).await?;
            return Ok(Pushed::NeedsApproval(key));
        }
        for id in &large_files {
            mirror.upload_large_file(&remote, &checkpoints.large_file(id).await?).await?;
        }
        // Without this check, a worker that was frozen could recreate a branch that was merged and deleted.
        ensure!(!self.has_ended(attempt).await?, "the item has ended");
        let Some(Rejection { reason, details }) = mirror.push(&remote, commit, branch).await? else {
            return Ok(Pushed::Done);
        };
        match remedy(branch, &reason, &details) {
            Remedy::TryAgain => bail!("cannot push to GitHub: {reason}"),
            Remedy::Rewrite => unpushable(format!("{reason}\n{details}")).await,
            Remedy::AskAPerson(cause) => Ok(Pushed::Refused(cause)),
        }
    }
}

/// The diff of the workflow files that neither the base nor the pushed branch has in this form.
async fn workflow_changes(
    mirror: &Mirror,
    base_tip: &Sha,
    branch_tip: Option<&Sha>,
    commit: &Sha,
) -> Result<Option<String>> {
    let fork_point = mirror.merge_base(base_tip, commit).await?;
    let mut changed = mirror.changed_paths(&fork_point, commit).await?;
    changed.retain(|path| is_a_workflow_file(path));
    if let Some(tip) = branch_tip.filter(|_| !changed.is_empty()) {
        let unpushed = mirror.changed_paths(tip, commit).await?;
        changed.retain(|path| unpushed.contains(path));
    }
    if changed.is_empty() {
        return Ok(None);
    }
    mirror.diff(&fork_point, commit, &changed, &[]).await.map(Some)
}
