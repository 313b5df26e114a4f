//! People do things to rig's PRs and issues.

use rig_world::AgentRole;
use serde_json::json;

use crate::story::*;

#[tokio::test]
#[ignore = "slow"]
async fn every_way_of_ending_it_from_outside_ends_it() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let mut items = Vec::new();
    for _ in 0..6 {
        let issue = story.label_issue("").await;
        items.push((issue, story.awaits_approval(issue).await.0));
    }
    let [closed, branchless, withdrawn, moved, deleted, merged] = items[..] else { unreachable!() };
    maintainer.patch(&format!("pulls/{}", closed.1), json!({ "state": "closed" })).await;
    maintainer.delete(&format!("git/refs/heads/rig/issue-{}", branchless.0)).await;
    maintainer.patch(&format!("issues/{}", withdrawn.0), json!({ "state": "closed" })).await;
    maintainer.transfer_issue(moved.0).await;
    maintainer.delete_issue(deleted.0).await;
    maintainer.put(&format!("pulls/{}/merge", merged.1), json!({})).await;

    for ((issue, pr), phase, note) in [
        (closed, "cancelled", "was closed without a merge"),
        (branchless, "cancelled", "was closed without a merge"),
        (withdrawn, "cancelled", "The issue was closed"),
        (moved, "cancelled", "deleted or transferred"),
        (deleted, "cancelled", "deleted or transferred"),
        (merged, "done", "Merged"),
    ] {
        let status = story.completes(&id(issue)).await;
        assert!(status.phase == phase && status.notes[0].contains(note), "{status:?}");
        story.completes(&format!("{}/review", id(pr))).await;
    }
    story.comment_with(merged.1, "before rig's gate had cleared it").await;

    // Reopening restarts nothing, and rig neither reopens nor opens another.
    maintainer.patch(&format!("pulls/{}", closed.1), json!({ "state": "open" })).await;
    maintainer.approve(closed.1).await;
    maintainer.patch(&format!("issues/{}", withdrawn.0), json!({ "state": "open" })).await;
    story.redeliver_last("issues.reopened").await;
    assert_eq!(story.completes(&id(withdrawn.0)).await.phase, "cancelled");
    assert_eq!(
        (maintainer.pulls().await.len(), story.merge_requests(), story.turns(AgentRole::Dev).len()),
        (6, 0, 6)
    );
    story.finish().await;
}

#[tokio::test]
async fn a_persons_commits_are_never_lost_and_a_rewrite_is_never_undone() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let issue = story.label_issue("script: echo first > first.txt").await;
    let (pr, first) = story.awaits_approval(issue).await;

    let last_call = story.model().hold(|call| call.follows_shell());
    maintainer.comment(pr, "/rig script: echo agent > agent.txt").await;
    last_call.arrived().await;
    let persons = maintainer.put_file("rig/issue-1", "person.txt", "mine").await;
    last_call.release();
    story.agent_is_told("has commits that your clone lacked").await;
    let is_both = |it: &rig_proto::Status| it.phase == "approval" && it.head != first && it.head != persons;
    story.status_when(&id(issue), "both commits", is_both).await;
    for file in ["person.txt", "agent.txt"] {
        assert!(maintainer.file("rig/issue-1", file).await.is_some(), "{file}");
    }

    maintainer.create_branch("rewritten").await;
    let rewritten = maintainer.put_file("rewritten", "only.txt", "this").await;
    maintainer.patch("git/refs/heads/rig/issue-1", json!({ "sha": rewritten, "force": true })).await;
    story.comment_with(pr, "the branch was rewritten").await;
    maintainer.comment(pr, "/rig resume").await;
    story
        .status_when(&id(issue), "the rewritten head", |it| it.phase == "approval" && it.head == rewritten)
        .await;
    maintainer.comment(pr, "/rig script: echo last > last.txt").await;
    story.awaits_approval_after(issue, &rewritten).await;
    story.approve_and_merge(issue).await;
    let on_main = async |file| maintainer.file("main", file).await.is_some();
    assert_eq!(
        [on_main("only.txt").await, on_main("last.txt").await, on_main("first.txt").await],
        [true, true, false]
    );
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_retargeted_pr_waits_and_a_renamed_repo_goes_on() {
    let mut story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let issue = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(issue).await;
    maintainer.create_branch("release").await;
    maintainer.patch(&format!("pulls/{pr}"), json!({ "base": "release" })).await;
    maintainer.approve(pr).await;
    story.comment_with(pr, "now targets `release`, not `main`").await;
    assert_eq!(story.merge_requests(), 0);

    maintainer.patch("", json!({ "name": "renamed" })).await;
    story.github().expire_installation_tokens();
    maintainer.comment(pr, "/rig script: echo more > more.txt").await;
    story.status_when(&id(issue), "the push", |it| it.head != head).await;

    // The operator follows the rename, and the item keeps its one workflow.
    story.processes[0].interrupt().await;
    story.configure("repos = ['acme/renamed']");
    story.up().await;
    maintainer.patch(&format!("pulls/{pr}"), json!({ "base": "main" })).await;
    story.approve_and_merge(issue).await;
    assert_eq!(story.client().await.status("acme/renamed#1").await.unwrap(), None);
    story.finish().await;
}
