//! The workflow that makes a digest. It is plain code that replays, so its steps must keep their order.

use rig_lifecycle::{
    calls::{CapturePulls, ListPulls, ListedPulls, PostFleetNews, WriteDigest},
    messages,
    names::{RepoName, digest},
    reports::{
        digest::{Days, DigestRequest, Progress, Run, Summary},
        period::{Period, day_of},
    },
};
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{WorkflowContext, WorkflowContextView, WorkflowResult, workflows::join_all};

use crate::call::{failed, on_conductor, start_time};

/// A failure or a rate limit makes rig re-read at most this many PRs.
const PULLS_IN_A_PART: usize = 25;

#[workflow]
#[derive(Default)]
pub struct DigestWorkflow(Progress);

#[workflow_methods]
impl DigestWorkflow {
    #[run(name = "Digest")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: DigestRequest) -> WorkflowResult<Summary> {
        let (ctx, began) = (&*ctx, start_time(ctx));
        let period = match order.days {
            Days::Of(period) => period,
            Days::Last(days) => Period::ending(day_of(began - jiff::SignedDuration::from_hours(24)), days),
        };
        let id = format!("{}-{}", began.strftime("%Y%m%d-%H%M%S"), &digest(ctx.workflow_id())[..4]);
        let run = Run { id, generated_at: began.round(jiff::Unit::Second).unwrap_or(began), period };

        let parts = join_all(order.repos.iter().map(|repo| collect(ctx, &run, repo))).await;
        let write = WriteDigest { parts: order.repos.into_iter().zip(parts).collect(), run };
        let summary =
            on_conductor(ctx, write, "Write the tables and the report".into()).await.map_err(failed)?;
        // A failure to tell the chat is ignored, because the digest is already written.
        let news = PostFleetNews { posts: vec![messages::digest_post(&summary)] };
        on_conductor(ctx, news, "Tell the conductor's channel".into()).await.ok();
        Ok(summary)
    }

    #[query(name = "progress")]
    pub fn progress(&self, _: &WorkflowContextView, _: RawValue) -> Progress {
        self.0
    }
}

/// Captures a repo's PRs in parts, and returns the number of parts.
async fn collect(ctx: &WorkflowContext<DigestWorkflow>, run: &Run, name: &RepoName) -> Result<usize, String> {
    let list = ListPulls { repo: name.clone(), period: run.period };
    let ListedPulls { repo, numbers } =
        on_conductor(ctx, list, format!("List the pull requests of {name}")).await??;
    ctx.state_mut(|it| it.0.total += numbers.len());
    for (part, numbers) in numbers.chunks(PULLS_IN_A_PART).enumerate() {
        let capture =
            CapturePulls { run: run.id.clone(), repo: repo.clone(), part, numbers: numbers.to_vec() };
        on_conductor(ctx, capture, format!("Read {} pull requests of {name}", numbers.len())).await?;
        ctx.state_mut(|it| it.0.done += numbers.len());
    }
    Ok(numbers.len().div_ceil(PULLS_IN_A_PART))
}
