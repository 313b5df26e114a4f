//! Items that outlast the build that began them.

use rig_world::{AgentRole, eventually};

use crate::{replay, smoke, story::*};

#[tokio::test]
async fn two_items_pass_through_every_phase() {
    let mut story = Story::with_conductor(apps()).await;
    story.dev_worker("linux").await;
    story.worker(&["review", "--name", "review"]).await;
    story.set_policy("smoke = ['smoke']").await;
    let issue = story.label_issue("ask: Which word?").await;
    story.reaches(issue, "asking").await;
    story.maintainer().comment(issue, "script: echo BUG > word.txt; touch FAIL").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.signal(issue, "PAUSE", None).await;
    story.reaches(issue, "paused").await;
    story.signal(issue, "RESUME", None).await;
    story.maintainer().comment(pr, "/rig park for 1h").await;
    story.reaches(issue, "parked").await;
    story.maintainer().comment(pr, "/rig resume").await;
    story.ci().report_check(&smoke::land(&story, issue).await, "smoke", "success", "").await;
    story.completes(&id(issue)).await;
    let review = format!("{}/review", id(pr));
    story.completes(&review).await;

    let blocked =
        story.label_issue(r#"output: {"status": "blocked", "message": "There is no database."}"#).await;
    story.reaches(blocked, "blocked").await;
    story.signal(blocked, "CANCEL", None).await;
    story.completes(&id(blocked)).await;
    for (name, workflow) in
        [("merged", id(issue)), ("review", review), ("cancelled", id(blocked)), ("fleet", "fleet".into())]
    {
        replay::check_and_record(&story, name, &workflow).await;
    }

    std::fs::write(story.dir().join("store/format/2"), "true").unwrap();
    for process in [&["worker", "dev", "--name", "behind"][..], &["doctor"]] {
        let (code, printed) = story.run(process).await;
        assert!(code == 1 && printed.contains("the store has format 2"), "{printed}");
    }
    story.finish().await;
}

/// `tests/upgrade/build.sh` makes that build: it has an earlier version, and its steps order other calls.
#[tokio::test]
#[ignore = "slow"]
async fn items_begun_by_a_build_with_other_rules_are_finished_by_this_one_and_a_worker_that_is_behind() {
    let other = std::env::var("RIG_OTHER_BUILD").expect("`./dev test --slow` builds it");
    let mut story = Story::new(apps()).await;
    let old = |story: &Story, args: &[&str]| {
        let mut rig = story.bare_command(other.as_ref());
        rig.args(args).arg("--config").arg(&story.description().config);
        rig
    };
    story.use_shared_temporal().await;
    let conductor = story.start(old(&story, &["conductor"]), "Watching").await;
    let reviewer = story.start(old(&story, &["worker", "review"]), "serves").await;
    story.start(old(&story, &["worker", "dev", "--name", "behind"]), "serves").await;
    let waiting = story.label_issue("script: touch waiting.txt").await;
    story.awaits_approval(waiting).await;
    let asking = story.label_issue("ask: Which word?").await;
    story.reaches(asking, "asking").await;
    let turn = story.model().hold(|call| call.role == AgentRole::Dev);
    let working = story.label_issue("script: touch working.txt").await;
    turn.arrived().await;
    assert!(story.discord().threads().is_empty(), "the other build's rules post nothing in the chat");

    story.processes[conductor].terminate().await;
    story.processes[reviewer].terminate().await;
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.worker(&["review"]).await;
    turn.release();
    story.maintainer().comment(asking, "script: touch asking.txt").await;
    for issue in [waiting, asking, working] {
        story.approve_and_merge(issue).await;
    }
    assert_eq!((story.turns(AgentRole::Dev).len(), story.discord().threads().len()), (4, 3));
    eventually("the old worker's heartbeat", async || {
        story.agents().await.into_iter().find(|it| it["version"] == "0.0.1" && it["state"] == "up")
    })
    .await;
    story.finish().await;
}
