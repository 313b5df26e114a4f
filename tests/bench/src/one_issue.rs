//! One clean issue from label to merge, and a worker with nothing to do.

use std::time::Duration;

use futures::TryStreamExt;
use rig_world::{Options, Requests};
use temporalio_client::UntypedWorkflow;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use tokio::time::sleep;

use crate::{
    Figure, median, now,
    rig::{Rig, cpu_seconds, id, mebibytes, start},
};

const ISSUES: usize = 9;

pub struct Landed {
    issue: u64,
    labelled: f64,
    /// From the label to the merge, and rig's own CPU time in that.
    pub seconds: f64,
    cpu: f64,
}

/// The PR is approved as it opens. Returns when rig has come to rest.
pub async fn land(rig: &Rig) -> Landed {
    let (maintainer, github) = (rig.maintainer(), rig.github());
    let issue = maintainer.open_issue("Make a change", "").await;
    rig.calms_down().await;
    let (opening, merge) = (
        github.hold_reply(Requests::new("POST", "pulls")),
        github.hold_reply(Requests::new("PUT", "pulls/*/merge")),
    );
    let (labelled, cpu) = (now(), cpu_seconds(&rig.process));
    maintainer.add_label(issue, "agent-ready").await;
    opening.arrived().await;
    opening.release();
    maintainer.approve(issue + 1).await;
    merge.arrived().await;
    let (seconds, cpu) = (now() - labelled, cpu_seconds(&rig.process) - cpu);
    merge.release();
    rig.status_when(issue, |status| status.phase == "done").await;
    rig.calms_down().await;
    Landed { issue, labelled, seconds, cpu }
}

pub async fn measure() -> Vec<Figure> {
    let rig = Rig::up(Options::default(), "").await;
    let (mut times, mut own, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    let (mut events, mut activities) = (Vec::new(), Vec::new());
    for _ in 0..ISSUES {
        let Landed { issue, labelled, seconds, cpu } = land(&rig).await;
        times.push(seconds);
        own.push(cpu);
        requests.push(rig.requests_since(labelled).iter().filter(|it| it.status != 304).count() as f64);
        let handle = rig.temporal.client().get_workflow_handle::<UntypedWorkflow>(id(issue));
        let history: Vec<_> =
            handle.fetch_history(Default::default()).try_collect().await.expect("its history");
        events.push(history.len() as f64);
        activities
            .push(history.iter().filter(|it| it.event_type() == EventType::ActivityTaskScheduled).count()
                as f64);
    }

    let mut worker = start(&rig, &["worker", "dev", "--name", "idle"], "serves").await;
    sleep(Duration::from_secs(20)).await;
    let memory = mebibytes(&worker, "VmRSS");
    worker.terminate().await;
    rig.stop().await;
    vec![
        Figure::new("Label → merged, median", median(&times), "s").at_most(5.0),
        Figure::new("Of that, rig's own CPU time", median(&own), "s").at_most(1.0),
        Figure::new("GitHub requests for one clean issue, without 304s", median(&requests), "").at_most(40.0),
        Figure::new("Events in its history", median(&events), "").at_most(150.0),
        Figure::new("Activities among them", median(&activities), ""),
        Figure::new("Idle worker's memory", memory, "MiB").at_most(40.0),
    ]
}
