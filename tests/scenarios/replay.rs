//! Workflows that began under an earlier release must replay under this one.

use std::{collections::BTreeSet, path::PathBuf};

use futures::TryStreamExt;
use prost::Message;
use rig_lifecycle::{
    calls::reads_as_a_call,
    contract::{Decision, Input, Machine, StepRequest},
    settings::Settings,
};
use rig_runtime::{
    DefaultBranchWorkflow, DigestWorkflow, FleetWorkflow, FollowUpWorkflow, IncidentWorkflow, IssueWorkflow,
    LearnWorkflow, ProposalsWorkflow, RequestWorkflow, ReviewWorkflow, TrainWorkflow,
};
use temporalio_client::UntypedWorkflow;
use temporalio_common::protos::temporal::api::history::v1::{History, history_event::Attributes};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::story::Story;

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/histories")
}

/// In Temporal's own protobuf form, which every later SDK reads.
pub async fn history_of(story: &Story, id: &str) -> Vec<u8> {
    let handle = story.client().await.client().get_workflow_handle::<UntypedWorkflow>(id);
    History { events: handle.fetch_history(Default::default()).try_collect().await.unwrap() }.encode_to_vec()
}

/// Replays the workflow's history. With `RECORD_HISTORIES=label`, it also joins the stored ones.
pub async fn check_and_record(story: &Story, name: &str, id: &str) {
    let history = history_of(story, id).await;
    replay_recorded(&history).await.unwrap();
    if let Ok(label) = std::env::var("RECORD_HISTORIES") {
        std::fs::write(folder().join(format!("{label}-{name}.binpb")), history).unwrap();
    }
}

fn stored() -> Vec<(PathBuf, History)> {
    let files = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let read = |file: PathBuf| (file.clone(), History::decode(&std::fs::read(file).unwrap()[..]).unwrap());
    let histories: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|it| it == "binpb")).map(read).collect();
    assert!(!histories.is_empty());
    histories
}

pub async fn replay_recorded(history: &[u8]) -> anyhow::Result<()> {
    replay(History::decode(history)?).await
}

async fn replay(history: History) -> anyhow::Result<()> {
    let options = WorkflowReplayerOptions::new()
        .register_workflow::<IssueWorkflow>()?
        .register_workflow::<ReviewWorkflow>()?
        .register_workflow::<IncidentWorkflow>()?
        .register_workflow::<RequestWorkflow>()?
        .register_workflow::<DefaultBranchWorkflow>()?
        .register_workflow::<TrainWorkflow>()?
        .register_workflow::<DigestWorkflow>()?
        .register_workflow::<LearnWorkflow>()?
        .register_workflow::<ProposalsWorkflow>()?
        .register_workflow::<FollowUpWorkflow>()?
        .register_workflow::<FleetWorkflow>()?;
    Ok(WorkflowReplayer::new(options.build())?.replay_workflow(history.into()).await?)
}

#[tokio::test]
async fn stored_histories_replay() {
    for (file, history) in stored() {
        replay(history).await.unwrap_or_else(|error| panic!("{}: {error:#}", file.display()));
    }
}

/// A workflow may meet a new build after any decision, with any of its calls under way or just finished.
#[test]
fn every_stored_state_call_and_result_is_read_by_this_build() {
    let mut phases = BTreeSet::new();
    for (file, history) in stored() {
        let (mut machine, mut last, mut calls, mut scheduled) =
            (Machine::Issue, None::<Decision>, Vec::new(), Vec::new());
        for event in history.events {
            let step = |state: &serde_json::Value, inputs| {
                let request =
                    StepRequest { machine, state: state.clone(), inputs, now: jiff::Timestamp::now() };
                rig_lifecycle::step(request, &Settings::default())
                    .unwrap_or_else(|why| panic!("{}: {why}", file.display()))
            };
            match event.attributes.unwrap() {
                Attributes::WorkflowExecutionStartedEventAttributes(start) => {
                    // The plain workflows have no state. Their replay reads each result.
                    let Ok(found) = serde_json::from_value(start.workflow_type.unwrap().name.into()) else {
                        break;
                    };
                    machine = found;
                }
                Attributes::MarkerRecordedEventAttributes(marker) => {
                    let decision: Decision =
                        serde_json::from_slice(&marker.details["result"].payloads[0].data).unwrap();
                    let status = step(&decision.state, Vec::new()).view.status;
                    for field in ["session_id", "pr", "head", "worker", "cost_usd", "title", "budget_usd"] {
                        assert_eq!(
                            status[field],
                            decision.view.status[field],
                            "{field} in {}",
                            file.display()
                        );
                    }
                    decision.run.iter().for_each(|run| reads_as_a_call(&run.name, &run.input).unwrap());
                    calls.extend(decision.run.iter().map(|run| run.id));
                    phases.extend((machine == Machine::Issue).then(|| decision.view.phase.clone()));
                    last = Some(decision);
                }
                Attributes::ActivityTaskScheduledEventAttributes(_) => scheduled.push(event.event_id),
                Attributes::ActivityTaskCompletedEventAttributes(done) => {
                    let id = calls[scheduled.iter().position(|it| *it == done.scheduled_event_id).unwrap()];
                    let data = done.result.and_then(|mut it| it.payloads.pop()).unwrap_or_default().data;
                    let result = Ok(if data.is_empty() {
                        serde_json::Value::Null
                    } else {
                        serde_json::from_slice(&data).unwrap()
                    });
                    step(&last.as_ref().unwrap().state, vec![Input::Finished { id, result }]);
                }
                _ => {}
            }
        }
    }
    assert_eq!(phases, rig_proto::Phase::ALL.map(String::from).into());
}

#[tokio::test]
async fn a_history_of_a_driver_that_acted_otherwise_does_not() {
    let (_, mut history) = stored().into_iter().max_by_key(|(_, history)| history.events.len()).unwrap();
    let scheduled = history.events.iter_mut().find_map(|event| match &mut event.attributes {
        Some(Attributes::ActivityTaskScheduledEventAttributes(it)) => it.activity_type.as_mut(),
        _ => None,
    });
    scheduled.unwrap().name = "SomethingElse".into();
    let error = format!("{:#}", replay(history).await.unwrap_err());
    assert!(error.to_lowercase().contains("nondeterminism"), "{error}");
}
