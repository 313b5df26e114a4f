//! The workflow that studies a repo's reviews. It is plain code that replays, so its steps must keep their order.

use rig_lifecycle::{
    calls::{GatherEvidence, Learn, LearnTurn, Learned, RecordEnding, SaveGuidance, Study, Turn, TurnEnd},
    messages,
    names::{Attempt, Item, Key, REVIEW_QUEUE},
};
use rig_proto::{Phase, Status};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::call::{failed, on_conductor, on_queue, start_time};

const MAX_TRIES: u32 = 3;

#[workflow]
#[derive(Default)]
pub struct LearnWorkflow;

#[workflow_methods]
impl LearnWorkflow {
    #[run(name = "Learn")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Learn) -> WorkflowResult<Learned> {
        let (ctx, Learn { repo, is_refinement }) = (&*ctx, order);
        let attempt =
            Attempt { item: Item::new(&repo, 0), id: start_time(ctx).as_millisecond().unsigned_abs() };
        let gather = GatherEvidence { attempt: attempt.clone(), is_refinement };
        let Some(study) = on_conductor(ctx, gather, "Read the past reviews".into()).await.map_err(failed)?
        else {
            return Ok(Learned::NothingToStudy);
        };

        let lessons = take_turn(ctx, &attempt, &study).await;
        // The workers delete the session once they see that its ending is recorded.
        let phase = if lessons.is_ok() { Phase::Done } else { Phase::Cancelled }.into();
        let ending = RecordEnding { attempt: attempt.clone(), status: Status { phase, ..Status::default() } };
        on_conductor(ctx, ending, "Record the end of the study".into()).await.ok();

        let save =
            SaveGuidance { attempt, lessons: lessons.map_err(failed)?, is_refinement, until: study.until };
        Ok(Learned::Version(on_conductor(ctx, save, "Save the guidance".into()).await.map_err(failed)?))
    }
}

/// Runs the turn, with retries. Each try is given the full budget, and the worker subtracts what earlier tries spent.
async fn take_turn(
    ctx: &WorkflowContext<LearnWorkflow>,
    attempt: &Attempt,
    study: &Study,
) -> Result<Key, String> {
    let mut why = String::new();
    for epoch in 1..=MAX_TRIES {
        let turn = Turn {
            attempt: attempt.clone(),
            number: 1,
            epoch,
            checkpoint: None,
            spent_usd: 0.0,
            max_usd: study.max_usd,
            max_minutes: study.max_minutes,
            choice: Default::default(),
            old_branch_until: None,
            old_role_until: None,
            for_issue: None,
            replaces_session: false,
        };
        let call = LearnTurn { turn, workflow: ctx.workflow_id().to_owned(), study: study.clone() };
        why = match on_queue(ctx, call, "Study the reviews".into(), REVIEW_QUEUE, 1)
            .await
            .map(|report| report.end)
        {
            Ok(TurnEnd::Finished(lessons)) => return Ok(lessons),
            Ok(TurnEnd::Capped(cap)) => return Err(messages::cap_reached(cap).into()),
            Ok(TurnEnd::Deferred(it)) => {
                return Err(format!("it would have to wait for {}", messages::shortage(&it.shortage)));
            }
            Ok(TurnEnd::Interrupted) => "the turn was interrupted".into(),
            Ok(TurnEnd::NoOutcome) => messages::NO_OUTCOME.into(),
            Ok(TurnEnd::Failed(why) | TurnEnd::Rejected(why) | TurnEnd::ModelUnavailable(why)) | Err(why) => {
                why
            }
        };
    }
    Err(why)
}
