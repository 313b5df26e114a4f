//! The workflows that make proposals and follow one up. They are plain code that replays, so their steps must keep their order.

use std::time::Duration;

use rig_lifecycle::calls::{
    FileProposals, FollowUp, FollowedUp, GatherSymptoms, MakeProposals, ProposalTurn, Proposed, Symptoms,
};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, WorkflowContext, WorkflowResult};

use crate::{
    call::{failed, on_conductor},
    study,
};

const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_secs(6 * 60 * 60);

#[workflow]
#[derive(Default)]
pub struct ProposalsWorkflow;

#[workflow_methods]
impl ProposalsWorkflow {
    #[run(name = "Proposals")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: MakeProposals) -> WorkflowResult<Proposed> {
        let (ctx, attempt) = (&*ctx, study::attempt(ctx, &order.repo));
        let gather = GatherSymptoms { attempt: attempt.clone() };
        let Symptoms { study, failed_queries } =
            match on_conductor(ctx, gather, "Gather the evidence".into()).await.map_err(failed)? {
                Ok(symptoms) => symptoms,
                Err(no_study) => return Ok(no_study),
            };
        let file = FileProposals { drafts: study::run(ctx, &attempt, &study, ProposalTurn).await?, attempt };
        let issues = on_conductor(ctx, file, "File the proposals".into()).await.flatten().map_err(failed)?;
        Ok(Proposed::Studied { issues, failed_queries })
    }
}

#[workflow]
#[derive(Default)]
pub struct FollowUpWorkflow;

#[workflow_methods]
impl FollowUpWorkflow {
    #[run(name = "FollowUp")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: FollowUp) -> WorkflowResult<()> {
        let pause = match on_conductor(ctx, order.clone(), "Follow it up, if it is done".into()).await {
            Ok(FollowedUp::Finished) => return Ok(()),
            Ok(FollowedUp::AgainIn(pause)) => pause.unsigned_abs(),
            Err(_) => PAUSE_AFTER_A_FAILURE,
        };
        ctx.timer(pause).await;
        match ctx.continue_as_new(order, ContinueAsNewOptions::default())? {}
    }
}
