//! The branches and draft PRs on which CI tests several PRs together.

use anyhow::Result;
use rig_lifecycle::{
    calls::{CloseTrial, CombineRiders, Combined, OpenTrial},
    marker::{Kind, Marker},
    messages,
    names::{Sha, trial_branch},
};

use super::{NO_CI, notify::comment_once, refusal_as_value};
use crate::Conductor;

impl Conductor {
    /// A second try begins again from the tip.
    pub(crate) async fn combine_riders(
        &self,
        CombineRiders { repo, number, tip, heads }: CombineRiders,
    ) -> Result<Result<Combined, String>> {
        let (api, branch) = (self.dev.repo(&repo), trial_branch(number));
        let combine = async {
            api.set_branch(
                &branch,
                &api.new_commit(&tip, &[&tip], &format!("Begin {branch} {NO_CI}")).await?,
            )
            .await?;
            let mut combined = Vec::new();
            for head in &heads {
                combined
                    .push(api.merge_into(&branch, head, &format!("Merge {} {NO_CI}", head.short())).await?);
            }
            Ok(combined)
        };
        Ok(refusal_as_value(combine.await)?)
    }

    pub(crate) async fn open_trial(
        &self,
        OpenTrial { repo, base, number, commit, prs }: OpenTrial,
    ) -> Result<Result<Sha, String>> {
        let (api, branch) = (self.dev.repo(&repo), trial_branch(number));
        if let Some(pull) = api.pulls_from(&branch).await?.into_iter().find(|it| it.is_open()) {
            return Ok(Ok(pull.head.sha));
        }
        let (title, body) =
            (messages::trial_title(&prs), Marker::new(Kind::Trial).above(messages::TRIAL_BODY));
        let open = async {
            let tested = api.new_commit(&commit, &[&commit], &format!("Test {branch}")).await?;
            api.set_branch(&branch, &tested).await?;
            api.open_pull(&branch, &base, &title, &body, true).await.map(|_| tested)
        };
        match refusal_as_value(open.await)? {
            // The list was stale, and the next try finds it.
            Err(why) if why.contains("already exists") => anyhow::bail!(why),
            opened => Ok(opened),
        }
    }

    pub(crate) async fn close_trial(&self, CloseTrial { repo, number, note }: CloseTrial) -> Result<()> {
        let (api, branch) = (self.dev.repo(&repo), trial_branch(number));
        if let Some(note) = note
            && let Some(pull) = api.pulls_from(&branch).await?.first()
        {
            comment_once(&api, pull.number, &Marker::new(Kind::Trial).above(&note), |it| {
                it.kind == Kind::Trial
            })
            .await?;
        }
        super::delete_scratch_branch(&api, &branch).await
    }
}
