//! One machine's state outlives its disk, and its version of Temporal, and does not grow for ever.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use rig_world::{AgentRole, Tools, eventually};

use crate::story::*;

/// `rig up` with its own server and store.
async fn with_own_data(settings: &str) -> Story {
    let mut story = Story::new(token()).await;
    story.unset("store");
    story.configure(settings);
    story.use_own_temporal();
    story.up().await;
    story
}

/// An item whose agent has left a file and asked a question.
async fn asking(settings: &str) -> (Story, u64) {
    let story = with_own_data(settings).await;
    let issue = story.label_issue("first: echo kept > kept.txt\nask: Which colour?").await;
    story.reaches(issue, "asking").await;
    (story, issue)
}

async fn goes_on_in_its_session(mut story: Story, issue: u64) {
    story.up().await;
    story.maintainer().comment(issue, "Green.\nscript: cp kept.txt green.txt").await;
    story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().file("main", "green.txt").await.as_deref(), Some("kept\n"));
    assert_eq!(story.turns(AgentRole::Dev).last().unwrap().messages().len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn a_backup_of_a_running_rig_finishes_its_items_from_an_empty_folder() {
    let (mut story, issue) = asking("timing.worker_lost = '5s'").await;
    let [file, cut] = ["rig.tar", "cut.tar"].map(|name| story.dir().join(name).display().to_string());
    fs::write(story.dir().join("data/store/half-written#1"), "").unwrap();
    let (code, said) = story.run(&["backup", &file]).await;
    assert_eq!(code, 0, "{said}");
    assert!(story.run(&["restore", &file]).await.1.contains("is not empty"));
    story.processes[0].interrupt().await;

    story.set_variable("RIG_DATA_DIR", story.dir().join("new-data").display());
    let bytes = fs::read(&file).unwrap();
    fs::write(&cut, &bytes[..bytes.len() - 1536]).unwrap();
    let (code, said) = story.run(&["restore", &cut]).await;
    assert!(code == 2 && said.contains("cut short"), "{said}");
    let (code, said) = story.run(&["restore", &file]).await;
    assert_eq!(code, 0, "{said}");
    assert!(!story.dir().join("new-data/store/half-written#1").exists());
    goes_on_in_its_session(story, issue).await;
}

/// The backup is from the middle of the item's first turn, and the old rig goes on until `went_on` ends.
async fn restored_after(went_on: impl AsyncFnOnce(&Story, u64)) -> (Story, u64) {
    let mut story = with_own_data("timing.worker_lost = '5s'").await;
    let last_call = story.model().hold(|call| call.follows_shell());
    let issue = story.label_issue("script: echo once > result.txt").await;
    last_call.arrived().await;
    let file = story.dir().join("rig.tar").display().to_string();
    assert_eq!(story.run(&["backup", &file]).await.0, 0);
    last_call.release();
    went_on(&story, issue).await;
    story.processes[0].interrupt().await;

    story.set_variable("RIG_DATA_DIR", story.dir().join("new-data").display());
    assert_eq!(story.run(&["restore", &file]).await.0, 0);
    story.up().await;
    (story, issue)
}

async fn landed_once(story: Story) {
    assert_eq!((story.maintainer().pulls().await.len(), story.merge_requests()), (1, 1));
    assert_eq!(story.maintainer().file("main", "result.txt").await.as_deref(), Some("once\n"));
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_pr_that_was_opened_after_the_backup_is_taken_up() {
    let (story, issue) = restored_after(async |old, issue| drop(old.awaits_approval(issue).await)).await;
    story.approve_and_merge(issue).await;
    landed_once(story).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn work_that_landed_after_the_backup_is_not_offered_again() {
    let (story, issue) = restored_after(async |old, issue| _ = old.approve_and_merge(issue).await).await;
    assert_eq!(story.completes(&id(issue)).await.phase, "cancelled");
    landed_once(story).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn another_temporal_opens_the_database_only_after_it_has_worked_on_a_copy() {
    let tools = Tools::find().unwrap();
    let (mut story, issue) = asking(&format!("temporal.cli = '{}'", tools.older_temporal().display())).await;
    story.processes[0].interrupt().await;
    let [database, version] =
        ["temporal.db", "version"].map(|name| story.dir().join("data/temporal").join(name));
    let (bytes, older) = (fs::read(&database).unwrap(), fs::read_to_string(&version).unwrap());

    story.add_program(
        "ruinous",
        r#"[ $1 != --version ] || exec echo temporal version 9
        while [ $1 != --db-filename ]; do shift; done; echo ruined > $2; echo no such column"#,
    );
    story.configure("temporal.cli = 'ruinous'");
    let (code, said) = story.run(&["up"]).await;
    assert!(code == 1 && said.contains(&older) && said.contains("no such column"), "{said}");
    assert!(fs::read(&database).unwrap() == bytes);

    story.configure(&format!("temporal.cli = '{}'", tools.temporal.display()));
    let newer = story.up().await;
    assert!(story.processes[newer].output().contains("on a copy of the database"));
    assert_ne!(fs::read_to_string(&version).unwrap(), older);
    story.processes[newer].interrupt().await;
    goes_on_in_its_session(story, issue).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn only_the_logs_and_evidence_of_work_that_ended_long_ago_are_deleted() {
    let mut story = Story::with_rig(apps()).await;
    let body = |name: &str| format!("{}script: touch {name}", screenshot_steps(name));
    let (recent, open) = (story.label_issue(&body("recent")).await, story.label_issue(&body("open")).await);
    story.awaits_approval(open).await;
    story.approve_and_merge(recent).await;
    let old = story.label_issue(&body("old")).await;
    story.approve_and_merge(old).await;
    story.processes[0].interrupt().await;
    let is_of = |file: &Path, issue: u64| {
        let mut in_the_store = file.iter().skip_while(|part| *part != "store");
        in_the_store.nth(3).is_some_and(|part| *part == *issue.to_string())
    };
    let has = |story: &Story, issue, folder| {
        story.files_under(folder).iter().any(|it| is_of(it, issue) && !it.ends_with(folder))
    };
    for file in story.files_under("items").iter().filter(|it| !is_of(it, recent)) {
        fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(31 * 86_400))
            .unwrap();
    }
    let (costs, evidence) = (story.json(&["cost"]).await, story.files_under("versions").len());

    story.configure("store.keep_days = 30");
    story.up().await;
    eventually("the old log to go", async || (!has(&story, old, "log")).then_some(())).await;
    let kept =
        [old, recent, open].map(|issue| ["log", "screenshots"].map(|folder| has(&story, issue, folder)));
    assert_eq!(kept, [[false; 2], [true; 2], [true; 2]]);
    assert_eq!(story.files_under("versions").len(), evidence - 1);
    assert_eq!(story.json(&["cost"]).await["total"], costs["total"]);
    assert_eq!(story.run(&["status", &old.to_string()]).await.0, 0);
    story.finish().await;
}
