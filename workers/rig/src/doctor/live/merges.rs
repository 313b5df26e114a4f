//! Merging. rig's safety rests on GitHub refusing a merge whose head has moved.

use anyhow::{Context, Result, bail, ensure};
use rig_github::{Found, MergeReply, model::Pull};
use rig_lifecycle::{
    gate::{self, Facts, Lineage, MergeState, Override, Requirement, Rules, Turn, Verdict},
    settings::policy::Policy,
};

use super::{MAX_BACKGROUND_WORK, Probe, expect, expect_within};

impl Probe {
    pub(super) async fn merge_pinned(&self, old: Pull) -> Result<()> {
        self.push("one", &old.head.sha, "One, changed.\n").await?;
        let pull = self.with_a_new_head(&old).await?;
        for has_rules in [false, true] {
            let reply = self.merge(&old, has_rules).await?;
            ensure!(
                !matches!(reply, MergeReply::Merged | MergeReply::Enqueued),
                "GitHub merged a commit that rig had not named; do not let rig merge on this server"
            );
        }
        self.land(&pull, false).await
    }

    /// The first PR has moved the base by now.
    pub(super) async fn update_and_merge(&self) -> Result<()> {
        let (api, behind) = (&self.dev, self.open("two").await?);
        api.update_branch(behind.number, &behind.head.sha).await?;
        let pull = self.with_a_new_head(&behind).await?;
        expect("an update is a merge whose first parent is the old head", async || {
            Ok(matches!(&api.parents(&pull.head.sha).await?[..], [own, _] if *own == behind.head.sha))
        })
        .await?;
        self.land(&pull, true).await
    }

    async fn with_a_new_head(&self, old: &Pull) -> Result<Pull> {
        expect_within(MAX_BACKGROUND_WORK, "a PR follows its branch", async || {
            let pull = self.dev.pull(old.number).await?;
            Ok(pull.head.sha != old.head.sha && pull.mergeable == Some(true))
        })
        .await?;
        Ok(self.dev.pull(old.number).await?)
    }

    async fn land(&self, pull: &Pull, has_rules: bool) -> Result<()> {
        let api = &self.dev;
        match self.merge(pull, has_rules).await? {
            MergeReply::Merged => {}
            MergeReply::Refused(why) => bail!("GitHub refused the merge: {why}"),
            MergeReply::Enqueued | MergeReply::LookAgain => bail!("GitHub did not merge the PR's own head"),
        }
        expect("a merged PR says so, and has an event for it", async || {
            let events = api.issue_events(pull.number).await.found()?.unwrap_or_default();
            Ok(api.pull(pull.number).await?.merged_at.is_some()
                && events.iter().any(|it| it.event == "merged"))
        })
        .await?;
        let (commit, _) = api.merge_of(pull.number).await?;
        expect("the base is at the merge's commit, which has the head's files", async || {
            let is_the_tip = api.branch(&pull.base.branch).await?.is_some_and(|it| it.commit.sha == commit);
            Ok(is_the_tip && api.tree_of(&commit).await? == api.tree_of(&pull.head.sha).await?)
        })
        .await
    }

    /// Only the gate can clear a head. The operator's yes stands for CI, the review and the approval.
    async fn merge(&self, pull: &Pull, has_rules: bool) -> Result<MergeReply> {
        let (api, policy, head, base) = (&self.dev, Policy::default(), &pull.head.sha, &pull.base.branch);
        let branch = api.branch(base).await?.context("the base is gone")?;
        let method = api.rules(&api.repository().await?, &branch).await?.merge_method(&policy);
        let waived = [Requirement::Ci, Requirement::Review, Requirement::Approval];
        let facts = Facts {
            pull: gate::Pull {
                end: None,
                head: head.clone(),
                base: base.clone(),
                is_a_persons_draft: false,
                is_in_a_stack: pull.stack.is_some(),
                labels: Vec::new(),
                mergeable: pull.mergeable,
                state: MergeState::Clean,
                is_behind: false,
            },
            base: base.clone(),
            overrides: waived.map(|stands_for| Override { stands_for, head: head.clone() }).into(),
            busy: None,
            held_by: None,
            turn: Turn::Now,
            stacked: None,
            expected_checks: Vec::new(),
            lineage: Lineage::Contains,
            rules: Rules::default(),
            checks: Vec::new(),
            checks_settled: true,
            checks_are_partial: false,
            review: None,
            reviews: Vec::new(),
            approvals: Vec::new(),
            same_change: Vec::new(),
            unresolved_threads: 0,
            changed_paths: None,
        };
        let cleared = match gate::gate(&facts, &policy) {
            Verdict::Merge(cleared) => cleared,
            Verdict::Refused(why) => bail!("the gate refused the PR: {why:?}"),
        };
        let method = method.context("the repo allows no merge method")?;
        Ok(api.merge(pull, cleared, method, "Merged by rig doctor.", has_rules).await?)
    }
}
