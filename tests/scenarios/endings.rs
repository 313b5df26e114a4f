//! An attempt ends once, and only labelling again begins another.

use rig_world::{AgentRole, Role, eventually};

use crate::story::*;

#[tokio::test]
async fn a_cancelled_item_stays_cancelled_until_it_is_labelled_again() {
    let mut story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.signal(issue, "CANCEL", None).await;
    let ended = story.completes(&id(issue)).await;
    assert_eq!(ended.phase, "cancelled");
    story.completes(&format!("{}/review", id(pr))).await;
    let (comments, calls) = (story.comments(issue).await, story.model().requests().len());
    assert!(comments[0].contains("Cancelled by the operator"));

    // The label is still on, and a restarted rig hears of it from both the poller and a late webhook.
    story.maintainer().approve(pr).await;
    story.processes[0].interrupt().await;
    story.up().await;
    story.redeliver_last("issues.labeled").await;
    assert_eq!(story.completes(&id(issue)).await, ended);
    assert_eq!((story.comments(issue).await, story.model().requests().len()), (comments, calls));
    assert_eq!((story.merge_requests(), story.files_under("sessions").len()), (0, 0));

    story.maintainer().remove_label(issue, READY).await;
    story.maintainer().add_label(issue, READY).await;
    let second = story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().pull(second).await["head"]["ref"], "rig/issue-1-2");
    assert_ne!(story.completes(&id(issue)).await.session_id, ended.session_id);
    story.finish().await;
}

#[tokio::test]
async fn a_label_that_is_put_back_between_two_polls_starts_afresh() {
    let mut story = Story::with_rig(token()).await;
    let issue = story.label_issue("ask: Which way?").await;
    let first = story.reaches(issue, "asking").await.session_id;
    story.processes[0].interrupt().await;
    story.maintainer().remove_label(issue, READY).await;
    story.maintainer().add_label(issue, READY).await;

    story.up().await;
    story
        .status_when(&id(issue), "a second attempt", |it| it.phase == "asking" && it.session_id != first)
        .await;
    assert_eq!(
        story.turns(AgentRole::Dev).iter().map(|turn| turn.messages().len()).collect::<Vec<_>>(),
        [1, 1]
    );
    story.comment_with(issue, "was removed and added again").await;
    story.finish().await;
}

#[tokio::test]
async fn removing_the_label_ends_the_turn_and_all_its_processes() {
    let story = Story::with_rig(apps()).await;
    let nap = format!("sleep {}", 100_000 + std::process::id());
    let issue =
        story.label_issue(&format!("script: (nohup {nap} >/dev/null 2>&1 &); touch started; {nap}")).await;
    eventually("the script to start", async || story.files_under("started").pop()).await;
    assert!(is_running(&nap).await);

    story.maintainer().remove_label(issue, READY).await;
    assert_eq!(story.completes(&id(issue)).await.phase, "cancelled");
    assert!(!is_running(&nap).await);
    assert_eq!((story.maintainer().pulls().await.len(), story.files_under("sessions").len()), (0, 0));
    story.finish().await;
}

async fn is_running(command: &str) -> bool {
    printed(&tokio::process::Command::new("ps").args(["-A", "-o", "args"]).output().await.unwrap())
        .contains(command)
}

#[tokio::test]
async fn only_a_writers_label_starts_work_and_only_in_one_rig() {
    let mut story = Story::new(apps()).await;
    story.use_own_temporal();
    story.up().await;
    let by_triager = story.outsider().open_issue("Please", "").await;
    story.add_user("triager", Role::Triage).add_label(by_triager, READY).await;
    assert!(story.completes(&id(by_triager)).await.notes[0].contains("`triager`, who has no write access"));
    assert!(story.comments(by_triager).await.is_empty());

    let issue = story.label_issue("ask: Which way?").await;
    story.comment_with(issue, "Which way?").await;
    story.processes[0].interrupt().await;
    let before = story.comments(issue).await;
    story.configure("data_dir = 'other'\nstore.path = 'other/store'");
    story.up().await;
    assert!(story.completes(&id(issue)).await.notes[0].contains("another rig has this issue"));
    assert_eq!((story.comments(issue).await, story.turns(AgentRole::Dev).len()), (before, 1));
    story.finish().await;
}

#[tokio::test]
async fn the_items_of_a_repo_that_is_no_longer_served_are_held() {
    let mut story = Story::with_rig(token()).await;
    let issue = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(issue).await;
    story.processes[0].interrupt().await;
    story.maintainer().post("/orgs/acme/repos", serde_json::json!({ "name": "lib" })).await;
    story.maintainer().comment(pr, &format!("/rig approve {head}")).await;
    let elsewhere = story.start(story.rig(&["up", "--repo", "acme/lib"]), "serves rig-review").await;
    story.comment_with(pr, "rig no longer serves this repository").await;
    story.has_looked_again(issue).await;
    assert_eq!(story.merge_requests(), 0);

    story.processes[elsewhere].interrupt().await;
    story.up().await;
    story.maintainer().comment(pr, "/rig resume").await;
    story.is_merged(issue, &head).await;
    story.finish().await;
}
