//! The replacement of the SDK's worker, which a conductor reaches only after 20,000 activities.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{TryStreamExt, future::join_all};
use rig_conductor::WorkflowWorker;
use temporalio_client::WorkflowStartOptions;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, LocalActivityOptions, WorkerOptions, WorkflowContext, WorkflowResult,
    activities::{ActivityContext, ActivityError},
};
use tokio_util::sync::CancellationToken;

use crate::story::*;

const QUEUE: &str = "counting";
const ROUNDS: u32 = 20;

#[workflow]
#[derive(Default)]
pub struct Count;

#[workflow_methods]
impl Count {
    #[run(name = "Count")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, mut count: u32) -> WorkflowResult<u32> {
        let limit = Duration::from_secs(10);
        for _ in 0..ROUNDS {
            // The driver does not retry a step either.
            let once = temporalio_common::RetryPolicy::builder().maximum_attempts(1).build();
            let local = LocalActivityOptions::builder().start_to_close_timeout(limit).retry_policy(once);
            count = ctx.execute_local_activity(Adder::add_one, count, local.build()).await?;
            let remote = ActivityOptions::with_start_to_close_timeout(limit);
            count = ctx.execute_activity(Adder::add_one, count, remote.build()).await?;
        }
        Ok(count)
    }
}

pub struct Adder;

#[activities]
impl Adder {
    #[activity(name = "AddOne")]
    pub async fn add_one(self: Arc<Self>, _: ActivityContext, count: u32) -> Result<u32, ActivityError> {
        Ok(count + 1)
    }
}

#[tokio::test]
async fn workflows_lose_no_step_when_one_worker_takes_over_from_another() {
    let mut story = Story::new(apps()).await;
    story.use_shared_temporal().await;
    let (temporal, drain) = (story.client().await, CancellationToken::new());
    let options = WorkerOptions::new(QUEUE).register_workflow::<Count>().unwrap().register_activities(Adder);
    let mut worker = WorkflowWorker::new(temporal.clone(), options.build());
    worker.activities_per_worker = ROUNDS / 2;

    // Each worker has a sticky queue of its own.
    let count_and_name_queues = async |id: &str| {
        // These workflows leave no lull, so a task may be lost at each replacement.
        let options = WorkflowStartOptions::new(QUEUE, id).task_timeout(Duration::from_secs(3)).build();
        let workflow = temporal.client().start_workflow(Count::run, 0, options).await.unwrap();
        assert_eq!(workflow.get_result(Default::default()).await.unwrap(), 2 * ROUNDS);
        let history: Vec<_> = workflow.fetch_history(Default::default()).try_collect().await.unwrap();
        history.into_iter().filter_map(|event| match event.attributes? {
            Attributes::WorkflowTaskScheduledEventAttributes(task) => Some(task.task_queue?.name),
            _ => None,
        })
    };
    let count = async {
        let _ends_the_worker = drain.drop_guard_ref();
        let queues = join_all(["a", "b", "c"].map(&count_and_name_queues)).await;
        queues.into_iter().flatten().filter(|name| name != QUEUE).collect::<BTreeSet<_>>()
    };
    let (stopped, sticky_queues) = tokio::join!(worker.run(drain.clone()), count);

    stopped.unwrap();
    assert!(sticky_queues.len() >= 3, "{sticky_queues:?}");
    story.finish().await;
}
