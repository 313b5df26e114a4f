//! Filing an approved plan's steps.

use anyhow::{Context, Result};
use rig_lifecycle::{
    calls::{FileIssue, FileStep, Purpose},
    messages,
    names::Key,
    plans::Plan,
};

use super::refusal_as_value;
use crate::Conductor;

impl Conductor {
    /// The steps become sub-issues only with the last of them. A part of a plan would otherwise pass for the whole, and
    /// close its parent.
    pub(crate) async fn file_step(&self, call: FileStep) -> Result<Result<u64, String>> {
        let FileStep { parent, plan: version, filed, since, is_on_a_mac } = call;
        let (plan, place, parent) =
            (self.store.get::<Plan>(&version.key).await?, filed.len() + 1, parent.item);
        let step = plan.steps.get(filed.len()).context("the plan has no such step")?;
        let (text, api) = (Key(format!("{}-step-{place}", version.key.0)), self.dev.repo(&parent.repo));
        self.store.put(&text, &messages::issue_of_a_step(&plan, step)).await?;

        let lead = messages::lead_of_a_step(place, plan.steps.len(), parent.number);
        let labels = (is_on_a_mac || step.needs_macos)
            .then(|| self.settings().labels.macos.clone())
            .into_iter()
            .collect();
        let filing = FileIssue {
            labels,
            depth: 1,
            ..FileIssue::on_its_own(&parent.repo, text, lead, Purpose::Step, since)
        };
        let number = match self.file_issue(filing).await? {
            Ok(filed) => filed.number,
            Err(why) => return Ok(Err(why)),
        };

        let read = async |number| {
            api.issue(number).await?.with_context(|| format!("GitHub does not show #{number}"))
        };
        let known = api.blocked_by(number).await?;
        for blocker in step.blocked_by.iter().filter_map(|it| filed.get(it - 1)) {
            if known.iter().all(|it| it.number != *blocker) {
                api.add_blocker(number, &read(*blocker).await?).await?;
            }
        }
        if place == plan.steps.len() {
            for step in filed.iter().copied().chain([number]) {
                let issue = read(step).await?;
                if issue.parent() != Some(parent.number)
                    && let Err(why) = refusal_as_value(api.add_sub_issue(parent.number, &issue).await)?
                {
                    return Ok(Err(why));
                }
            }
        }
        Ok(Ok(number))
    }
}
