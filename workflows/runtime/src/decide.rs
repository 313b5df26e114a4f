//! The local activity in which a machine takes its step.

use std::sync::Arc;

use rig_lifecycle::{
    contract::{Decision, StepRequest},
    settings::LiveSettings,
};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

/// The tracing target of an item's news, one event for each line.
pub const NEWS: &str = "rig::news";

/// The tracing target of an event that should ring the terminal's bell.
pub const BELL: &str = "rig::bell";

pub struct Decider(pub LiveSettings);

#[activities]
impl Decider {
    #[activity(name = "Decide")]
    pub async fn decide(
        self: Arc<Self>,
        ctx: ActivityContext,
        request: StepRequest,
    ) -> Result<Decision, ActivityError> {
        let decision = rig_lifecycle::step(request, &self.0.get())?;
        let item = ctx.info().workflow_id.as_deref().unwrap_or_default();
        for line in &decision.view.news {
            tracing::info!(target: NEWS, item, "{line}");
        }
        if decision.view.rings {
            tracing::trace!(target: BELL, item);
        }
        Ok(decision)
    }
}
