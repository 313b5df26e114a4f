//! Items that outlast the build that began them.

use rig_world::{AgentRole, Requests, eventually};

use crate::{dashboard::signed_in_as_the_operator, replay, smoke, story::*};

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
    let old = |story: &Story, args: &[&str]| story.build_of_rig(other.as_ref(), args);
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
        story.maintainer().approve(story.awaits_approval(issue).await.0).await;
        assert_eq!(story.completes(&id(issue)).await.phase, "done");
    }
    assert_eq!((story.turns(AgentRole::Dev).len(), story.discord().threads().len()), (4, 3));
    eventually("the old worker's heartbeat", async || {
        story.agents().await.into_iter().find(|it| it["version"] == "0.0.1" && it["state"] == "up")
    })
    .await;
    story.finish().await;
}

/// `tests/upgrade/build-released.sh` builds the release from git.
#[tokio::test]
#[ignore = "slow"]
async fn items_that_the_release_left_in_every_phase_are_finished_by_this_build() {
    let release = std::env::var("RIG_RELEASED_BUILD").expect("`./dev test --slow` builds it");
    let mut story = Story::new(apps()).await;
    story.use_shared_temporal().await;
    story.configure("caps.open_prs = 20");
    story.set_policy("smoke = ['smoke']").await;
    for (args, ready) in [
        (&["conductor"][..], "Watching"),
        (&["worker", "review"], "serves"),
        (&["worker", "dev", "--name", "dev"], "serves"),
    ] {
        story.start(story.build_of_rig(release.as_ref(), args), ready).await;
    }
    let maintainer = story.maintainer();
    let label = async |name: &str| story.label_issue(&format!("script: touch {name}.txt")).await;

    std::fs::write(story.dir().join("guidance.md"), "Always mind the gap.").unwrap();
    let edit = ["guidance", "edit", "acme/app", "--file", "guidance.md"];
    assert!(story.build_of_rig(release.as_ref(), &edit).status().await.unwrap().success());
    let browser = signed_in_as_the_operator(&story).await;
    assert_eq!(browser.post("/settings", "shown:dev.model=&dev.model=claude-sonnet-4-5").await, 200);
    browser.close().await;

    let done = label("done").await;
    story.ci().report_check(&smoke::land(&story, done).await, "smoke", "success", "").await;
    let cost_of_done = story.completes(&id(done)).await.cost_usd;
    let in_smoke = label("smoke").await;
    smoke::land(&story, in_smoke).await;
    let [approval, paused, parked, merging] =
        [label("approval").await, label("paused").await, label("parked").await, label("merging").await];
    for (issue, command, phase) in [(paused, "/rig pause", "paused"), (parked, "/rig park for 1h", "parked")]
    {
        maintainer.comment(story.awaits_approval(issue).await.0, command).await;
        story.reaches(issue, phase).await;
    }
    story.awaits_approval(approval).await;
    let (merging_pr, merging_head) = story.awaits_approval(merging).await;
    let convoy = maintainer.open_issue("An epic", "").await;
    let asking = maintainer.open_issue("Its part", "ask: Which word?").await;
    maintainer.add_sub_issue(convoy, asking).await;
    maintainer.add_label(convoy, READY).await;
    let session = story.reaches(asking, "asking").await.session_id;
    let blocked =
        story.label_issue(r#"output: {"status": "blocked", "message": "There is no database."}"#).await;
    story.reaches(blocked, "blocked").await;

    // A review, a turn and a merge are in flight, and one more turn waits for a worker.
    let review = story.model().hold(|call| call.role == AgentRole::Review);
    let checking = label("checking").await;
    review.arrived().await;
    let turn = story.model().hold(|call| call.role == AgentRole::Dev);
    let working = label("working").await;
    turn.arrived().await;
    let merge = story.github().hold_reply(Requests::new("PUT", "pulls/*/merge"));
    maintainer.comment(merging_pr, &format!("/rig approve {merging_head}")).await;
    merge.arrived().await;
    for worker in [1, 2] {
        story.processes[worker].kill().await;
    }
    let queued = story.label_issue("script: touch queued.txt").await;
    story.waits_for(queued, "a worker").await;
    story.processes[0].kill().await;
    for (issue, phase) in
        [(checking, "checking"), (working, "working"), (merging, "merging"), (in_smoke, "smoke")]
    {
        story.reaches(issue, phase).await;
    }

    review.release();
    turn.release();
    merge.release();
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.worker(&["review"]).await;
    // The sessions move to another worker, so their checkpoints must be read.
    story.dev_worker("other").await;
    maintainer.comment(asking, "script: touch asking.txt").await;
    maintainer.comment(blocked, "/rig there is one now.\nscript: touch blocked.txt").await;
    for issue in [paused, parked] {
        maintainer.comment(issue, "/rig resume").await;
    }
    let mut last_merge = String::new();
    for issue in [approval, paused, parked, asking, blocked, checking, working, queued] {
        last_merge = smoke::land(&story, issue).await;
    }
    story.ci().report_check(&last_merge, "smoke", "success", "").await;
    for issue in
        [in_smoke, approval, paused, parked, merging, asking, blocked, checking, working, queued, convoy]
    {
        assert_eq!(story.completes(&id(issue)).await.phase, "done", "#{issue}");
    }

    assert_eq!((maintainer.pulls().await.len(), story.merge_requests()), (11, 11));
    assert_eq!(story.completes(&id(asking)).await.session_id, session);
    assert!(story.agent_is_told("touch asking.txt").await.messages()[0].contains("Which word?"));
    assert!(story.labels(parked).await.iter().all(|label| label == READY));
    assert_eq!(story.json(&["status", &done.to_string()]).await["cost_usd"], cost_of_done);
    assert!(story.run(&["logs", &done.to_string()]).await.1.contains("done.txt"));
    assert_eq!(story.agent_is_told("touch queued.txt").await.body["model"], "claude-sonnet-4-5");
    assert!(story.turns(AgentRole::Review).pop().unwrap().body.to_string().contains("Always mind the gap."));
    assert!(story.json(&["cost"]).await.to_string().contains(&id(done)));
    story.finish().await;
}
