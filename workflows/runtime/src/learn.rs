//! The workflow that studies a repo's reviews. It is plain code that replays, so its steps must keep their order.

use rig_lifecycle::calls::{GatherEvidence, Learn, LearnTurn, Learned, SaveGuidance};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::{
    call::{failed, on_conductor},
    study,
};

#[workflow]
#[derive(Default)]
pub struct LearnWorkflow;

#[workflow_methods]
impl LearnWorkflow {
    #[run(name = "Learn")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Learn) -> WorkflowResult<Learned> {
        let (ctx, Learn { repo, is_refinement }) = (&*ctx, order);
        let attempt = study::attempt(ctx, &repo);
        let gather = GatherEvidence { attempt: attempt.clone(), is_refinement };
        let Some(study) = on_conductor(ctx, gather, "Read the past reviews".into()).await.map_err(failed)?
        else {
            return Ok(Learned::NothingToStudy);
        };
        let lessons = study::run(ctx, &attempt, &study, LearnTurn).await?;
        let save = SaveGuidance { attempt, lessons, is_refinement, until: study.until };
        Ok(Learned::Version(on_conductor(ctx, save, "Save the guidance".into()).await.map_err(failed)?))
    }
}
