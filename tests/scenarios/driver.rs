//! The driver's contract, where no machine can show it.

use rig_lifecycle::{
    contract::{Launch, Machine, Start},
    watch::Watch,
};
use rig_proto::Signal;
use rig_temporal::Selection;
use rig_world::eventually;
use serde_json::json;
use temporalio_client::UntypedWorkflow;

use crate::story::*;

#[tokio::test]
async fn a_step_that_fails_shows_its_error_and_leaves_the_workflow_running() {
    let story = Story::with_conductor(apps()).await;
    let start = Start { state: json!({ "item": "unreadable" }), inputs: Vec::new() };
    let launch = Launch { machine: Machine::Issue, id: id(7), start };
    story.client().await.launch(&launch, Signal::Refresh, &()).await.unwrap();
    let status = eventually("the error", async || {
        story.client().await.status(&id(7)).await.ok()?.filter(|status| !status.notes.is_empty())
    })
    .await;
    assert!(
        status.notes[0].contains("cannot decide the next step") && status.notes[0].contains("unreadable")
    );
    let (temporal, needy) =
        (story.client().await, Selection::new(&["acme/app".parse().unwrap()], Watch::ATTENTION));
    let listed =
        eventually("the board", async || temporal.page(&needy, 1, Vec::new()).await.unwrap().0.pop()).await;
    assert!(listed.item == id(7) && listed.needs_person && listed.waiting_for.contains("the operator"));
    assert!(temporal.signal(&id(7), Signal::Cancel, &()).await.unwrap());
    story.finish().await;
}

#[tokio::test]
async fn an_item_goes_on_in_a_new_run_while_its_history_is_short_and_can_be_cancelled_through_temporal() {
    let story = Story::with_rig(apps()).await;
    let temporal = story.client().await;
    let issue = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(issue).await;

    let handle = temporal.client().get_workflow_handle::<UntypedWorkflow>(id(issue));
    let run = async || handle.describe(Default::default()).await.unwrap().run_id().to_owned();
    let before = run().await;
    eventually("a new run", async || {
        temporal.signal(&id(issue), Signal::Refresh, &json!({ "source": "scenario" })).await.unwrap();
        let events = handle.describe(Default::default()).await.unwrap().history_length();
        assert!(events < 1500, "a replay of {events} events may outlast its task");
        (run().await != before).then_some(())
    })
    .await;
    story.maintainer().comment(pr, "/rig script: echo more > more.txt").await;
    story.awaits_approval_after(issue, &head).await;
    assert_eq!(story.agent_is_told("more.txt").await.messages().len(), 2);

    handle.cancel(Default::default()).await.unwrap();
    assert_eq!(story.completes(&id(issue)).await.phase, "cancelled");
    story.comment_with(issue, "Cancelled by the operator").await;
    story.finish().await;
}

#[tokio::test]
async fn a_run_that_is_queried_without_pause_ends_well_and_replays() {
    let story = Story::with_conductor(apps()).await;
    let temporal = story.client().await;
    for _ in 0..5 {
        let issue = story.label_issue("").await;
        let item = id(issue);
        let ask = async || loop {
            temporal.status(&item).await.unwrap();
        };
        let steer = async {
            story.waits_for(issue, "a worker").await;
            temporal.signal(&item, Signal::Cancel, &()).await.unwrap();
            story.completes(&item).await
        };
        let ended = tokio::select! { ended = steer => ended, () = ask() => unreachable!(), () = ask() => unreachable!() };
        assert_eq!((ended.phase.as_str(), story.comments(issue).await.len()), ("cancelled", 1));
        crate::replay::replay_recorded(&crate::replay::history_of(&story, &item).await).await.unwrap();
    }
    story.finish().await;
}
