//! Nothing is lost, and nothing is done twice.

use rig_world::{AgentRole, Requests, eventually};

use crate::story::*;

also_with!(codex:
    kill_9_in_the_middle_of_a_turn_ends_in_one_merged_pr,
    so_does_ctrl_c,
);

/// Stops `rig up` when the agent has committed and its turn has not ended. Answers with the item's last status.
async fn stopped_in_mid_turn(stop: impl AsyncFnOnce(&mut rig_world::Process)) -> rig_proto::Status {
    let mut story = Story::new(token()).await;
    story.configure(&format!("timing.worker_lost = '5s'\n{RATES}"));
    story.use_own_temporal();
    let rig = story.up().await;
    let last_call = story.model().hold(|call| call.follows_shell());
    let issue = story.label_issue("script: echo once > result.txt").await;
    last_call.arrived().await;
    eventually("the first call to be noted", async || {
        story
            .files_under("tallies")
            .into_iter()
            .find(|it| std::fs::read_to_string(it).is_ok_and(|it| it.contains(r#""output":100"#)))
    })
    .await;
    stop(&mut story.processes[rig]).await;
    last_call.release();

    story.up().await;
    let pr = story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().pulls().await.len(), 1);
    assert_eq!(story.maintainer().list(&format!("pulls/{pr}/commits")).await.len(), 1);
    assert_eq!(story.maintainer().file("main", "result.txt").await.as_deref(), Some("once\n"));
    assert_eq!(story.turns(AgentRole::Dev).last().unwrap().messages().len(), 2, "the session was resumed");
    story.assert_each_call_was_priced_once(issue, 1).await;
    assert_eq!((story.comments(issue).await.len(), story.discord().threads().len()), (1, 1));
    let status = story.completes(&id(issue)).await;
    story.finish().await;
    status
}

async fn kill_9_in_the_middle_of_a_turn_ends_in_one_merged_pr() {
    assert!(stopped_in_mid_turn(async |rig| rig.kill().await).await.cost_is_estimate);
}

async fn so_does_ctrl_c() {
    stopped_in_mid_turn(async |rig| assert!(rig.interrupt().await.success())).await;
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_not_repeated() {
    let story = Story::with_rig(apps()).await;
    for (method, path) in [
        ("POST", "issues/1/comments"),
        ("POST", "git-receive-pack"),
        ("POST", "pulls"),
        ("POST", "pulls/2/reviews"),
        ("POST", "issues/2/comments"),
        ("PUT", "pulls/2/merge"),
    ] {
        story.github().lose_reply(Requests::new(method, path));
    }
    story.github().fail(Requests::new("GET", "check-runs"), 4, 502);
    let issue = story.label_issue("").await;
    story.awaits_approval(issue).await;
    story.comment_with(2, "ready for approval").await;
    story.github().expire_installation_tokens();
    let pr = story.approve_and_merge(issue).await;

    assert_eq!((story.maintainer().pulls().await.len(), story.maintainer().reviews(pr).await.len()), (1, 1));
    assert_eq!((story.comments(issue).await.len(), story.comments(pr).await.len()), (1, 3));
    assert_eq!((story.merge_requests(), story.turns(AgentRole::Dev).len()), (1, 1));
    story.finish().await;
}

#[tokio::test]
async fn nor_is_it_when_reads_lag_behind_it() {
    let story = Story::with_rig(apps()).await;
    let turn = story.model().hold(|_| true);
    let issue = story.label_issue("ask: Which word?").await;
    turn.arrived().await;
    let stale = story.github().serve_stale(Requests::new("GET", "issues/*/comments"));
    story.github().lose_reply(Requests::new("POST", "issues/1/comments"));
    turn.release();
    story.comment_with(issue, "Which word?").await;
    // The lag itself, which outlasts the pause before Temporal's next try.
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    drop(stale);

    story.maintainer().comment(issue, "This one.").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.comment_with(pr, "ready for approval").await;
    let comments = story.comments(issue).await;
    assert_eq!(comments.iter().filter(|it| it.contains("Which word?")).count(), 1, "{comments:#?}");
    story.finish().await;
}

#[tokio::test]
async fn a_discord_outage_delays_a_merge_by_a_minute_and_no_more() {
    let story = Story::with_rig(apps()).await;
    story.discord().set_outage(true);
    let issue = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(issue).await;
    story.maintainer().approve(pr).await;
    story.reaches(issue, "done").await;

    story.discord().set_outage(false);
    story.is_merged(issue, &head).await;
    let thread = story.discord().threads().remove(0);
    assert!(
        thread.messages[0].content.starts_with("Started")
            && thread.messages.last().unwrap().content.starts_with("Merged")
    );
    story.finish().await;
}

#[tokio::test]
async fn a_pause_in_a_chat_that_is_slow_to_answer_stops_the_merge() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    let thread = story.thread_with("ready for approval").await;
    story.processes[0].freeze();
    story.discord().say(rig_world::MAINTAINER, thread, "/rig pause").await;
    story.discord().set_outage(true);
    story.maintainer().approve(pr).await;
    story.processes[0].thaw();

    story.reaches(issue, "merging").await;
    story.discord().set_outage(false);
    story.reaches(issue, "paused").await;
    assert_eq!(story.merge_requests(), 0);
    story.finish().await;
}
