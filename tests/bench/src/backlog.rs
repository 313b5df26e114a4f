//! A conductor with ten thousand items that wait for room.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use rig_lifecycle::{
    contract::{Decision, Machine, Start},
    names::CONDUCTOR_QUEUE,
};
use rig_world::{Options, eventually};
use serde_json::{Value, json};
use temporalio_client::{UntypedWorkflow, WorkflowStartOptions};
use temporalio_common::{
    data_converters::{PayloadConverter, RawValue},
    protos::temporal::api::history::v1::history_event::Attributes,
};
use tokio::time::sleep;

use crate::{
    Figure, median,
    rig::{Rig, cpu_seconds, id, mebibytes, start, world},
};

const SIZES: [u64; 2] = [1000, 10_000];
/// Longer than the watchdog's and the fleet's rounds, so that it has one of each.
const WATCHED: Duration = Duration::from_secs(310);

pub const BOARD_IS_CACHED_FOR: Duration = Duration::from_millis(2100);

/// One item really joins the queue. The others begin from a copy of its state, as after continue-as-new.
pub async fn measure() -> Vec<Figure> {
    let world = world(Options { webhooks: false, ..Options::default() }, "caps.open_prs = 1").await;
    world.unset("discord");
    let mut rig = Rig::conductor(world).await;
    // Two that the poller finds together would race for the one permit.
    rig.status_when(rig.label("").await, |status| status.waiting_for.contains("a worker")).await;
    let model = rig.label("").await;
    rig.status_when(model, |status| status.waiting_for.contains("caps.open_prs")).await;
    let is_at_rest = |it: &Decision| {
        it.wake_at > Some(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1))
            && it.state["running"]["calls"] == json!({})
    };
    let state = eventually("its one further look", async || {
        Some(newest_decision(&rig, model).await).filter(is_at_rest)
    })
    .await
    .state;
    let (mut figures, mut count) = (Vec::new(), 0);

    for size in SIZES {
        rig.process.terminate().await;
        stream::iter(count..size).for_each_concurrent(4, |_| add_item(&rig, &state)).await;
        (rig.process, count) = (start(&rig, &["conductor"], "Watching").await, size);
        while rig.temporal.count_issues("queued").await.expect("a count") < size as usize + 2 {
            sleep(Duration::from_secs(10)).await;
        }
        eprintln!("  {size} items are queued.");
        let name = if size == SIZES[1] {
            "Conductor's peak memory, 10,000 items queued"
        } else {
            "Conductor's peak memory, 1,000 items queued"
        };
        if size == SIZES[1] {
            rig.calms_down().await;
            sleep(Duration::from_secs(20)).await;
            let before = cpu_seconds(&rig.process);
            sleep(WATCHED).await;
            figures.push(Figure::new(
                "Conductor's idle CPU, 10,000 items queued",
                (cpu_seconds(&rig.process) - before) / WATCHED.as_secs_f64() * 100.0,
                "% of a core",
            ));
        }
        let board = format!("The dashboard's board, {size} items queued");
        figures.push(Figure::new(board, seconds_for_the_board(&rig).await, "s"));
        figures.push(Figure::new(name, mebibytes(&rig.process, "VmHWM"), "MiB").at_most(150.0));
    }
    rig.stop().await;
    figures
}

async fn seconds_for_the_board(rig: &Rig) -> f64 {
    let cookie = rig.cookie().await;
    let mut samples = Vec::new();
    for _ in 0..9 {
        sleep(BOARD_IS_CACHED_FOR).await;
        let began = Instant::now();
        assert!(rig.page("/", &cookie).await.contains("Next page"));
        samples.push(began.elapsed().as_secs_f64());
    }
    median(&samples)
}

async fn add_item(rig: &Rig, state: &Value) {
    let issue =
        rig.maintainer().post("issues", json!({ "title": "Make a change", "labels": ["agent-ready"] })).await;
    let mut start = Start { state: state.clone(), inputs: Vec::new() };
    start.state["item"]["number"] = issue["number"].clone();
    let options =
        WorkflowStartOptions::new(CONDUCTOR_QUEUE, id(issue["number"].as_u64().expect("a number"))).build();
    let (workflow, input) = (
        UntypedWorkflow::new(Machine::Issue.workflow_type()),
        RawValue::from_value(&start, &PayloadConverter::default()),
    );
    rig.temporal.client().start_workflow(workflow, input, options).await.expect("it starts");
}

async fn newest_decision(rig: &Rig, issue: u64) -> Decision {
    let handle = rig.temporal.client().get_workflow_handle::<UntypedWorkflow>(id(issue));
    let events: Vec<_> = handle.fetch_history(Default::default()).try_collect().await.expect("its history");
    let decision = events.iter().rev().find_map(|event| match event.attributes.as_ref()? {
        Attributes::MarkerRecordedEventAttributes(marker) => {
            serde_json::from_slice::<Decision>(&marker.details.get("result")?.payloads.first()?.data).ok()
        }
        _ => None,
    });
    decision.expect("a decision")
}
