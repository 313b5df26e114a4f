//! The policy's recurring work.

use rig_world::eventually;
use serde_json::Value;

use crate::story::*;

async fn schedules(story: &Story) -> Vec<Value> {
    let listed = story.temporal(&["schedule", "list", "-o", "json"]).output().await.unwrap().stdout;
    let all: Vec<Value> = serde_json::from_slice(&listed).unwrap_or_default();
    all.into_iter().filter(|it| text(&it["scheduleId"]).contains("/routine/")).collect()
}

/// Returns once the run has ended.
async fn its_time_comes(story: &Story, schedule: &str, run: usize) {
    assert!(
        story.temporal(&["schedule", "trigger", "-s", schedule]).output().await.unwrap().status.success()
    );
    let query = "WorkflowType = 'Request' AND ExecutionStatus = 'Completed'";
    eventually("the routine's run", async || {
        let listed = story.temporal(&["workflow", "list", "-q", query, "-o", "json"]).output().await.unwrap();
        (serde_json::from_slice::<Vec<Value>>(&listed.stdout).ok()?.len() == run).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_routine_files_one_issue_at_a_time_and_its_schedule_follows_the_policy() {
    let story = Story::with_rig(apps()).await;
    let policy = |cron: &str, prompt: &str| {
        format!("[[routine]]\nname = 'Tidy up'\ncron = '{cron}'\nprompt = '{prompt}'")
    };
    story.set_policy(&policy("0 6 29 2 MON", "script: true")).await;
    let schedule = eventually("the Schedule", async || schedules(&story).await.pop()).await;
    let schedule = text(&schedule["scheduleId"]);

    its_time_comes(&story, schedule, 1).await;
    assert_eq!(story.completes(&id(1)).await.phase, "done");
    assert_eq!(story.maintainer().issue(1).await["state"], "closed");
    assert_eq!(story.comments(1).await.len(), 1, "there is only the status comment");

    story.set_policy(&policy("17 6 29 2 MON", "ask: Which part?")).await;
    let has_moved = |it: &Value| it["info"]["spec"]["structuredCalendar"][0]["minute"][0]["start"] == 17;
    eventually("its new time", async || schedules(&story).await.pop().filter(has_moved)).await;
    its_time_comes(&story, schedule, 2).await;
    story.reaches(2, "asking").await;
    its_time_comes(&story, schedule, 3).await;
    assert_eq!(story.maintainer().list("issues?state=all").await.len(), 2);

    story.set_policy("").await;
    eventually("the Schedule to go", async || schedules(&story).await.is_empty().then_some(())).await;
    story.finish().await;
}
