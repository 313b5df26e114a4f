//! After the merge.

use rig_world::{AgentRole, eventually};
use serde_json::json;

use crate::story::*;

/// Approves the item's PR, and answers with the merge commit.
pub async fn land(story: &Story, issue: u64) -> String {
    let (pr, head) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, &format!("/rig approve {head}")).await;
    story
        .status_when(&id(issue), "the smoke check", |it| u64::from(it.pr) == pr && it.phase == "smoke")
        .await;
    text(&story.maintainer().pull(pr).await["merge_commit_sha"]).to_owned()
}

#[tokio::test]
async fn a_failed_smoke_test_holds_other_merges_until_the_original_session_has_merged_a_fix() {
    let mut story = Story::with_conductor(apps()).await;
    story.set_policy("smoke = ['smoke']\nmax_stack = 1").await;
    let first_worker = story.dev_worker("first").await;
    story.worker(&["review"]).await;
    let (maintainer, ci) = (story.maintainer(), story.ci());
    // The commit closes the issue, as an agent's or a person's may.
    let issue =
        story.label_issue("script: echo broken > app.txt; git add -A; git commit -m 'Fixes #1'").await;
    let dependant = story.label_issue("Blocked by #1\nask: May I?").await;
    let bystander = story.label_issue("script: touch other.txt").await;
    let (other_pr, other_head) = story.awaits_approval(bystander).await;
    maintainer.patch("", json!({ "allow_squash_merge": false })).await;
    let merge = land(&story, issue).await;
    eventually("the reopening", async || {
        (maintainer.issue(issue).await["state_reason"] == "reopened").then_some(())
    })
    .await;

    story.processes[first_worker].terminate().await;
    story.dev_worker("second").await;
    maintainer.put_file("main", "later.txt", "").await;
    ci.report_check(
        &merge,
        "smoke",
        "failure",
        "The login page is blank.\nscript: sed -i s/broken/mended/ app.txt",
    )
    .await;
    story.thread_with("`smoke` failed after the merge").await;
    assert_eq!(story.agent_is_told("The login page is blank.").await.messages().len(), 2);
    let (fix, head) = story.awaits_approval(issue).await;
    assert_eq!(maintainer.pull(fix).await["head"]["ref"], "rig/issue-1-2");
    assert!(maintainer.file(&head, "later.txt").await.is_some(), "it begins at the base");
    maintainer.approve(other_pr).await;
    story.waits_for(bystander, "the smoke check that #1 broke").await;

    let merge = land(&story, issue).await;
    story.has_looked_again(bystander).await;
    story.has_looked_again(dependant).await;
    assert_eq!((story.merge_requests(), story.reaches(dependant, "parked").await.cost_usd), (2, 0.0));
    ci.report_check(&merge, "smoke", "success", "").await;
    story.is_merged(issue, &head).await;

    assert_eq!(maintainer.file("main", "app.txt").await.as_deref(), Some("mended\n"));
    story.reaches(dependant, "asking").await;
    story.reaches(bystander, "smoke").await;
    ci.report_check(&maintainer.put_file("main", "last.txt", "").await, "smoke", "success", "").await;
    story.is_updated_and_merged(bystander, &other_head).await;
    assert!(story.turns(AgentRole::Triage).is_empty(), "a failure that an item stands behind is no incident");
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_deployment_that_failed_before_is_not_blamed_and_a_reverted_change_is_not_done() {
    let story = Story::with_rig(token()).await;
    story.set_policy("smoke = ['production']").await;
    let (maintainer, ci) = (story.maintainer(), story.ci());
    ci.deploy(&maintainer.tip().await, "production", "failure").await;
    let innocent = story.label_issue("script: touch fine.txt").await;
    ci.deploy(&land(&story, innocent).await, "production", "failure").await;
    story.comment_with(innocent, "which was failing before this merge too").await;
    assert_eq!(
        (maintainer.issue(innocent).await["state"].clone(), story.turns(AgentRole::Dev).len()),
        (json!("open"), 1)
    );
    ci.deploy(&maintainer.put_file("main", "mended.txt", "").await, "production", "success").await;
    assert_eq!(story.completes(&id(innocent)).await.phase, "done");

    let guilty = story.label_issue("script: touch bad.txt").await;
    let merge = land(&story, guilty).await;
    let fixing = story
        .model()
        .hold(|call| call.follows_shell() && call.messages().concat().contains("smoke check failed"));
    let deployment = ci.post("deployments", json!({ "ref": merge, "environment": "production" })).await;
    let failure = json!({ "state": "error", "description": format!("script: git revert --no-edit {merge}") });
    ci.post(&format!("deployments/{}/statuses", deployment["id"]), failure).await;
    fixing.arrived().await;
    story.signal(guilty, "PAUSE", None).await;
    eventually("the turn to stop", async || {
        story.agents().await.iter().all(|it| it["items"] == json!([])).then_some(())
    })
    .await;
    let outcome =
        json!({ "status": "ready", "message": "Taken back.", "pr_title": "Revert it", "reverts": true });
    maintainer.comment(guilty, &format!("/rig output: {outcome}")).await;
    maintainer.comment(guilty, "/rig resume").await;
    ci.deploy(&land(&story, guilty).await, "production", "success").await;

    assert_eq!(story.completes(&id(guilty)).await.phase, "cancelled");
    story.comment_with(guilty, "and then reverted").await;
    assert_eq!(
        (maintainer.file("main", "bad.txt").await, maintainer.issue(guilty).await["state"].clone()),
        (None, json!("open"))
    );

    let undone = story.label_issue("script: touch unwanted.txt").await;
    let revert = json!({ "message": format!("Revert it\n\nThis reverts commit {}.", land(&story, undone).await), "sha": maintainer.get("contents/unwanted.txt").await["sha"] });
    assert_eq!(maintainer.send("DELETE", "contents/unwanted.txt", Some(revert)).await.status, 200);
    ci.deploy(&maintainer.tip().await, "production", "success").await;
    story.comment_with(undone, "and then reverted").await;
    story.finish().await;
}
