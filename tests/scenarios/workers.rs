//! Which worker gets a turn, with the conductor and the workers as separate processes.

use rig_world::{AgentRole, Hold, eventually};

use crate::story::*;

#[tokio::test]
async fn an_item_for_macos_waits_for_a_mac() {
    let mut story = Story::with_conductor(apps()).await;
    story.worker(&["dev", "--platform", "linux", "--name", "linux"]).await;
    story.worker(&["review"]).await;
    let issue = story.maintainer().open_issue("Fix the iOS app", "For the Mac.").await;
    story.maintainer().add_label(issue, "Requires-MacOS").await;
    story.maintainer().add_label(issue, READY).await;
    assert_eq!(story.waits_for(issue, "a worker on `rig-dev-macos`").await.phase, "queued");

    // The Linux worker takes a later item all the way, and still leaves this one.
    let other = story.label_issue("script: echo other > other.txt").await;
    story.awaits_approval(other).await;
    assert!(story.turns(AgentRole::Dev).iter().all(|turn| !turn.messages()[0].contains("For the Mac.")));

    story.worker(&["dev", "--platform", "macos", "--name", "mac-mini"]).await;
    let pr = story.approve_and_merge(issue).await;
    assert_eq!(story.completes(&id(issue)).await.worker, "mac-mini");
    let commits = story.maintainer().list(&format!("pulls/{pr}/commits")).await;
    assert_eq!(commits[0]["commit"]["author"]["name"], "rig-macos[bot]");
    story.finish().await;
}

#[tokio::test]
async fn the_label_for_macos_moves_an_item_there_and_back_with_its_session() {
    let mut story = Story::with_conductor(apps()).await;
    story.worker(&["review"]).await;
    story.dev_worker("linux").await;
    // Without bubblewrap the clone has another path, as it has on a Mac.
    story.configure("sandbox = 'off'");
    story.worker(&["dev", "--platform", "macos", "--name", "mac-mini"]).await;
    let issue = story.label_issue("script: echo one > first.txt").await;
    let (pr, head) = story.awaits_approval(issue).await;

    story.maintainer().add_label(issue, "requires-macos").await;
    story.maintainer().comment(pr, "/rig script: cp first.txt second.txt").await;
    let head = story.awaits_approval_after(issue, &head).await;
    assert_eq!(story.reaches(issue, "approval").await.worker, "mac-mini");
    story.maintainer().remove_label(issue, "requires-macos").await;
    story.maintainer().comment(pr, "/rig script: cp second.txt third.txt").await;
    story.awaits_approval_after(issue, &head).await;
    assert_eq!(story.agent_is_told("third.txt").await.messages().len(), 3);
    assert_eq!(story.in_clones("first.txt").len(), 3, "no workspace of a live item is reaped");

    story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().file("main", "third.txt").await.as_deref(), Some("one\n"));
    assert_eq!(story.completes(&id(issue)).await.worker, "linux");
    story.assert_each_call_was_priced_once(issue, 0).await;
    eventually("the reaper", async || story.files_under("sessions").is_empty().then_some(())).await;
    story.finish().await;
}

fn hold_turn(story: &Story, words: &'static str) -> Hold {
    story.model().hold(move |call| {
        call.role == AgentRole::Dev && call.messages().last().is_some_and(|it| it.contains(words))
    })
}

#[tokio::test]
async fn slots_are_for_both_queues_with_resumed_work_first_and_an_idle_worker_gets_what_waits() {
    let mut story = Story::new(apps()).await;
    story.configure("worker.slots = 1");
    story.start_conductor().await;
    story.dev_worker("first").await;
    let resumed = story.label_issue("ask: Which way?").await;
    story.reaches(resumed, "asking").await;

    let running = hold_turn(&story, "RUNNING");
    story.label_issue("RUNNING\nask: Done?").await;
    running.arrived().await;
    let waiting = story.label_issue("WAITING\nask: Done?").await;
    story.waits_for(waiting, "a worker on").await;
    let resumed_turn = hold_turn(&story, "RESUMED");
    story.maintainer().comment(resumed, "/rig RESUMED\nask: Done?").await;
    eventually("the worker to take the call", async || (story.files_under("calls").len() == 2).then_some(()))
        .await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 2);
    running.release();

    // The resumed turn has the slot, though it came later, so the other is there for a new worker.
    resumed_turn.arrived().await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 3);
    story.dev_worker("second").await;
    assert_eq!(story.reaches(waiting, "asking").await.worker, "second");
    resumed_turn.release();
    story.finish().await;
}

#[tokio::test]
async fn a_worker_that_does_not_see_the_conductors_store_refuses_to_start() {
    let mut story = Story::new(apps()).await;
    story.use_shared_temporal().await;
    let mut stray = story.rig(&["worker", "dev"]);
    stray.env("RIG_STORE__PATH", story.dir().join("other-store"));
    let stray = story.start(stray, "Waiting for a conductor").await;
    story.start(story.rig(&["conductor"]), "Watching").await;
    let mut stray = story.processes.remove(stray);
    eventually("it to end", async || stray.has_ended().then_some(())).await;
    assert!(stray.output().contains("other-store is not the conductor's store"), "{}", stray.output());
    assert!(!stray.output().contains("serves"));
    story.finish().await;
}

/// Each item is taken to its merge by one worker. Answers with the workers' bytes on disk after each batch.
async fn merge_in_batches(story: &mut Story, batches: &[usize]) -> Vec<u64> {
    story.configure("caps.open_prs = 100\nworker.slots = 1\npolicy = { approval = 'auto', ci = ['ci'] }\ntiming = { poll = '2s', worker_lost = '60s' }");
    story.start_conductor().await;
    story.worker(&["review"]).await;
    for name in ["first", "second"] {
        story.dev_worker(name).await;
    }
    story.worker(&["dev", "--platform", "linux", "--name", "third"]).await;
    let (mut sizes, mut workers) = (Vec::new(), std::collections::BTreeSet::new());
    for count in batches {
        let mut issues = Vec::new();
        for _ in 0..*count {
            issues.push(
                story
                    .label_issue(
                        "script: cat /proc/sys/kernel/random/uuid > $(git branch --show-current | tr / -)",
                    )
                    .await,
            );
        }
        for issue in issues {
            let status = story.completes(&id(issue)).await;
            assert_eq!(status.phase, "done");
            workers.insert(status.worker);
        }
        let is_tidy = || {
            ["sessions", "checkpoints", "rig-untidy"].iter().all(|part| story.files_under(part).is_empty())
        };
        eventually("the reaper", async || is_tidy().then_some(())).await;
        sizes.push(story.files_under("workers").iter().map(|file| file.metadata().unwrap().len()).sum());
    }
    let total: usize = batches.iter().sum();
    assert_eq!(
        (story.maintainer().pulls().await.len(), story.turns(AgentRole::Dev).len(), workers.len()),
        (total, total, 3)
    );
    sizes
}

#[tokio::test]
#[ignore = "slow"]
async fn three_workers_make_thirty_prs_of_thirty_issues_and_a_hundred_leave_the_disk_as_it_was() {
    let mut story = Story::new(apps()).await;
    let _s3 = story.use_s3().await;
    let sizes = merge_in_batches(&mut story, &[30, 35, 35]).await;
    println!("bytes on the workers' disks after 30, 65 and 100 items: {sizes:?}");
    // Each of the four mirrors keeps the base's history, which every merge adds to.
    assert!(sizes[2] - sizes[0] < 70 * 4 * 1024, "{sizes:?}");
    story.finish().await;
}
