//! Sessions outlive their worker, its disk and their checkpoint.

use rig_world::{AgentRole, eventually};

use crate::story::*;

also_with!(codex:
    a_killed_worker_reports_its_own_dead_turn_and_goes_on_from_its_disk,
    sigterm_checkpoints_a_turn_and_another_worker_goes_on,
    a_turn_goes_on_from_its_checkpoint_in_s3_when_its_disk_is_gone,
    with_the_checkpoint_lost_too_the_item_starts_afresh_and_says_so,
);

/// It commits one file, leaves another uncommitted, and waits. Run again with both there, it ends.
const HALF_DONE: &str = "script: [ -e half.txt ] && cat one.txt half.txt > both.txt || \
    { echo one > one.txt; git add one.txt; git commit -qm One; echo half > half.txt; sleep 600; }";

async fn fleet_with(settings: &str) -> (Story, usize) {
    let mut story = Story::new(apps()).await;
    story.configure(settings);
    story.start_conductor().await;
    story.worker(&["review"]).await;
    let first = story.dev_worker("first").await;
    (story, first)
}

async fn is_half_done(story: &Story) {
    eventually("the agent to be half done", async || story.in_clones("half.txt").pop()).await;
}

/// `worker` finished what [`HALF_DONE`] began, in the same session.
async fn is_finished_by(story: &Story, issue: u64, worker: &str) {
    assert_eq!(story.waits_for(issue, "a maintainer's approval").await.worker, worker);
    assert_eq!(story.maintainer().file("rig/issue-1", "both.txt").await.as_deref(), Some("one\nhalf\n"));
    assert_eq!(story.maintainer().list("pulls/2/commits").await[0]["commit"]["message"], "One");
    assert_eq!(story.turns(AgentRole::Dev).last().unwrap().messages().len(), 2);
}

async fn lose_with_its_disk(story: &mut Story, process: usize, name: &str) {
    story.processes[process].kill().await;
    let folder = story.dir().join("data/workers").join(name);
    eventually("its disk to be deleted", async || std::fs::remove_dir_all(&folder).ok()).await;
}

async fn a_killed_worker_reports_its_own_dead_turn_and_goes_on_from_its_disk() {
    // No timeout and no checkpoint comes within the test's patience.
    let (mut story, first) = fleet_with("timing = { worker_lost = '1h', checkpoint = '1h' }").await;
    let issue = story.label_issue(HALF_DONE).await;
    is_half_done(&story).await;
    story.processes[first].kill().await;
    story.dev_worker("first").await;
    is_finished_by(&story, issue, "first").await;
    let calls = story.model().requests().iter().filter(|call| call.role == AgentRole::Dev).count();
    assert_eq!(calls, 1 + 2, "one before the kill, and after it one for the command and one for the outcome");
    story.finish().await;
}

async fn sigterm_checkpoints_a_turn_and_another_worker_goes_on() {
    let (mut story, first) = fleet_with("timing = { worker_lost = '5s', checkpoint = '1h' }").await;
    let issue = story.label_issue(HALF_DONE).await;
    is_half_done(&story).await;
    assert!(story.processes[first].terminate().await.success());
    assert_eq!(story.agents().await[0]["state"], "stopped");
    story.dev_worker("second").await;
    is_finished_by(&story, issue, "second").await;
    story.finish().await;
}

#[tokio::test]
async fn a_merge_in_progress_and_a_stash_move_with_the_session() {
    let (mut story, first) = fleet_with("timing = { worker_lost = '5s', checkpoint = '1h' }").await;
    let begin = "echo stashed > README.md; git stash; git checkout -qb side; echo a | tee c.txt > clean.txt; git add .; \
        git commit -qm Side; git checkout -q -; echo b > c.txt; git add .; git commit -qm Ours; git merge side; \
        echo half > half.txt; sleep 600";
    let finish = "echo both > c.txt; git add c.txt; git commit -qm Merged; git show HEAD:clean.txt > merged.txt; git stash pop";
    let issue = story.label_issue(&format!("script: if [ -e c.txt ]; then {finish}; else {begin}; fi")).await;
    is_half_done(&story).await;
    story.processes[first].terminate().await;
    story.dev_worker("second").await;
    story.awaits_approval(issue).await;
    assert_eq!(story.maintainer().file("rig/issue-1", "merged.txt").await.as_deref(), Some("a\n"));
    assert_eq!(story.maintainer().file("rig/issue-1", "README.md").await.as_deref(), Some("stashed\n"));
    story.finish().await;
}

async fn a_turn_goes_on_from_its_checkpoint_in_s3_when_its_disk_is_gone() {
    let mut story = Story::new(apps()).await;
    story.configure("timing = { worker_lost = '5s', checkpoint = '1s' }");
    let _s3 = story.use_s3().await;
    story.start_conductor().await;
    story.worker(&["review"]).await;
    let first = story.dev_worker("first").await;
    let issue = story.label_issue(HALF_DONE).await;
    is_half_done(&story).await;
    // One that began after the file was written is whole once a later one has begun.
    let known = checkpoints_in(&story).await;
    let newest =
        |names: &[String]| names.iter().filter_map(|name| name.split('/').nth(4)?.parse::<u32>().ok()).max();
    let goal = newest(&known).unwrap_or(0) + 3;
    eventually("a checkpoint", async || newest(&checkpoints_in(&story).await).filter(|count| *count >= goal))
        .await;
    lose_with_its_disk(&mut story, first, "first").await;

    story.dev_worker("second").await;
    is_finished_by(&story, issue, "second").await;
    story.approve_and_merge(issue).await;
    eventually("the checkpoints to go", async || checkpoints_in(&story).await.is_empty().then_some(())).await;
    assert!(!story.dir().join("store").exists());
    story.finish().await;
}

async fn checkpoints_in(story: &Story) -> Vec<String> {
    let config: toml::Table = std::fs::read_to_string(&story.description().config).unwrap().parse().unwrap();
    let [(_, user), (_, secret)] = rig_world::S3::CREDENTIALS;
    let url = format!("{}/fleet?list-type=2&prefix=rig", config["store"]["endpoint"].as_str().unwrap());
    let mut curl = story.bare_command("curl".as_ref());
    curl.args(["-fsS", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{user}:{secret}"), &url]);
    let output = curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]).output().await.unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    printed(&output)
        .split("<Key>rig/checkpoints/")
        .skip(1)
        .map(|rest| rest.split('<').next().unwrap().to_owned())
        .collect()
}

async fn with_the_checkpoint_lost_too_the_item_starts_afresh_and_says_so() {
    let (mut story, first) = fleet_with("timing.worker_lost = '5s'").await;
    let issue = story.label_issue("ask: Which colour?").await;
    story.reaches(issue, "asking").await;
    story.maintainer().comment(issue, "Green.\nscript: echo green > colour.txt").await;
    let (pr, head) = story.awaits_approval(issue).await;
    lose_with_its_disk(&mut story, first, "first").await;
    for pack in story.files_under("checkpoints").iter().filter(|path| path.ends_with("commits.pack")) {
        std::fs::write(pack, "damaged").unwrap();
    }

    story.dev_worker("second").await;
    story.maintainer().comment(pr, "/rig script: cp colour.txt again.txt").await;
    story.awaits_approval_after(issue, &head).await;
    let said = story.agent_is_told("again.txt").await.messages();
    assert!(
        said.len() == 1
            && ["that session was lost", "Which colour?", "Green."].iter().all(|it| said[0].contains(it)),
        "{said:?}"
    );
    story.comment_with(pr, "It started afresh from what was pushed").await;
    assert_eq!(story.maintainer().file("rig/issue-1", "again.txt").await.as_deref(), Some("green\n"));
    story.finish().await;
}

#[tokio::test]
async fn a_worker_that_was_only_frozen_changes_nothing_after_another_took_over() {
    let (mut story, first) = fleet_with("timing = { worker_lost = '5s', checkpoint = '1h' }").await;
    let last_call = story.model().hold(|call| call.follows_shell());
    let issue = story.label_issue("script: cat /proc/sys/kernel/random/uuid > mine.txt").await;
    last_call.arrived().await;
    story.processes[first].freeze();
    last_call.release();

    // The first worker's agent has finished. It is thawed while the second's is about to.
    let last_call = story.model().hold(|call| call.follows_shell());
    story.dev_worker("second").await;
    last_call.arrived().await;
    story.processes[first].thaw();
    eventually("the first worker to let go", async || {
        story
            .files_under("workers")
            .iter()
            .all(|it| !it.to_string_lossy().contains("first/calls"))
            .then_some(())
    })
    .await;
    let seconds = story
        .in_clones("mine.txt")
        .into_iter()
        .find(|path| path.to_string_lossy().contains("second"))
        .unwrap();
    let seconds = std::fs::read_to_string(seconds).unwrap();
    last_call.release();

    story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().file("main", "mine.txt").await, Some(seconds));
    assert_eq!(story.completes(&id(issue)).await.worker, "second");
    eventually("the reaper", async || story.files_under("sessions").is_empty().then_some(())).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_broken_workspace_is_rebuilt_and_one_that_keeps_breaking_blocks_the_item() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("script: echo kept > kept.txt").await;
    let (pr, head) = story.awaits_approval(issue).await;
    for head_file in story.in_clones(".git/HEAD") {
        std::fs::write(head_file, "garbage").unwrap();
    }
    std::fs::remove_dir_all(
        story.files_under("mirrors").iter().find(|it| it.ends_with("HEAD")).unwrap().parent().unwrap(),
    )
    .unwrap();
    story.maintainer().comment(pr, "/rig script: cp kept.txt again.txt").await;
    story.awaits_approval_after(issue, &head).await;
    assert_eq!(story.agent_is_told("again.txt").await.messages().len(), 2);

    let head = story.maintainer().head(pr).await;
    for object in story.files_under("mirrors").iter().filter(|it| it.to_string_lossy().contains("/objects/"))
    {
        std::fs::remove_file(object).unwrap();
        std::fs::write(object, "garbage").unwrap();
    }
    story.maintainer().comment(pr, "/rig script: cp kept.txt once-more.txt").await;
    story.awaits_approval_after(issue, &head).await;

    story.maintainer().comment(pr, "/rig script: echo garbage > .git/HEAD").await;
    story.comment_with(pr, "the agent's turn keeps failing").await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 3 + 3);
    story.finish().await;
}
