//! A study is one read-only turn on some evidence, in a session of its own that belongs to no issue.

use rig_lifecycle::{
    calls::{Call, RecordEnding, Study, StudyTurn, Turn, TurnEnd, TurnReport},
    messages,
    names::{Attempt, Item, Key, REVIEW_QUEUE, Repo},
    settings::model_choice::ModelChoice,
};
use rig_proto::{Phase, Status};
use temporalio_sdk::{WorkflowContext, WorkflowResult};

use crate::call::{failed, on_conductor, on_queue, start_time};

const MAX_TRIES: u32 = 3;

pub fn attempt<W>(ctx: &WorkflowContext<W>, repo: &Repo) -> Attempt {
    Attempt { item: Item::new(repo, 0), id: start_time(ctx).as_millisecond().unsigned_abs() }
}

/// Returns the store key of the agent's output.
pub async fn run<W, C: Call<Output = TurnReport<Key>>>(
    ctx: &WorkflowContext<W>,
    attempt: &Attempt,
    study: &Study,
    call: fn(StudyTurn) -> C,
) -> WorkflowResult<Key> {
    let output = take_turn(ctx, attempt, study, call).await;
    // The workers delete the session once they see that its ending is recorded.
    let phase = if output.is_ok() { Phase::Done } else { Phase::Cancelled }.into();
    let ending = RecordEnding { attempt: attempt.clone(), status: Status { phase, ..Status::default() } };
    on_conductor(ctx, ending, "Record the end of the study".into()).await.ok();
    output.map_err(failed)
}

/// Runs the turn, with retries. Each try is given the full budget, and the worker subtracts what earlier tries spent.
async fn take_turn<W, C: Call<Output = TurnReport<Key>>>(
    ctx: &WorkflowContext<W>,
    attempt: &Attempt,
    study: &Study,
    call: fn(StudyTurn) -> C,
) -> Result<Key, String> {
    let (mut why, queue) = (String::new(), study.agent.unwrap_or_default().queue(REVIEW_QUEUE));
    for epoch in 1..=MAX_TRIES {
        let turn = Turn {
            attempt: attempt.clone(),
            number: 1,
            epoch,
            checkpoint: None,
            spent_usd: 0.0,
            max_usd: study.max_usd,
            max_minutes: study.max_minutes,
            choice: ModelChoice { agent: study.agent, ..ModelChoice::default() },
            old_branch_until: None,
            old_role_until: None,
            for_issue: None,
            replaces_session: false,
        };
        let call = call(StudyTurn { turn, workflow: ctx.workflow_id().to_owned(), study: study.clone() });
        why = match on_queue(ctx, call, "Study the evidence".into(), &queue, 1).await.map(|report| report.end)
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
