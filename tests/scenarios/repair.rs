//! When CI fails or the branch conflicts.

use rig_world::{AgentRole, eventually};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn one_turn_gets_every_failure_and_a_flaky_one_is_run_again_once() {
    let story = Story::with_rig(manual_ci()).await;
    let issue = story.label_issue("").await;
    let status = story.waits_for(issue, "CI to run").await;
    let (pr, first) = (u64::from(status.pr), status.head);
    let log = format!("{}\n##[error]the real error\nPost job cleanup", "a line of noise\n".repeat(200_000));
    let slow = story.github().run_workflow("macOS", &first, &[("test", "in_progress", "")]);
    story.github().run_workflow("Linux", &first, &[("test", "failure", &log)]);
    let annotation = json!({ "path": "src/a.rs", "start_line": 7, "end_line": 7, "annotation_level": "failure", "message": "unused import" });
    let output = json!({ "title": "lint", "summary": "1 problem", "annotations": [annotation] });
    story
        .ci()
        .post(
            "check-runs",
            json!({ "head_sha": first, "name": "lint", "conclusion": "failure", "output": output }),
        )
        .await;
    story.waits_for(issue, "`test` to finish").await;
    story.github().finish_jobs(slow, &[("test", "success", "")]);

    let message = story.agent_is_told("the real error").await.messages().pop().unwrap();
    assert!(
        message.contains("src/a.rs:7: unused import")
            && !message.contains("cleanup")
            && message.len() < 50 * 1024
    );
    let head = story
        .status_when(&id(issue), "the repair", |it| it.head != first && it.waiting_for.contains("CI to run"))
        .await
        .head;

    let flaky =
        [("test", "failure", r#"output: {"status": "rerun", "message": "The runner lost its network."}"#)];
    let run = story.github().run_workflow("Linux", &head, &flaky);
    let attempt = async |n: u64| {
        eventually("the re-run", async || (story.maintainer().get(&format!("actions/runs?head_sha={head}")).await["workflow_runs"][0]["run_attempt"] == n).then_some(())).await
    };
    attempt(2).await;
    story.github().finish_jobs(run, &flaky);
    story.comment_with(pr, "`test` failed, and the agent made no change").await;

    story.maintainer().comment(pr, "/rig rerun").await;
    attempt(3).await;
    story.github().finish_jobs(run, &[("test", "success", "")]);
    assert_eq!(story.awaits_approval(issue).await.1, head);
    assert_eq!(story.turns(AgentRole::Dev).len(), 4);
    story.finish().await;
}

#[tokio::test]
async fn a_repair_needs_every_switch_on_and_a_head_that_is_rigs() {
    let mut story = Story::new(apps()).await;
    story.configure("people.Careful.autofix = false");
    story.up().await;
    let maintainer = story.maintainer();
    let careful = maintainer.open_issue("By someone careful", "script: touch FAIL").await;
    story.add_user("careful", rig_world::Role::Write).add_label(careful, READY).await;
    story.waits_for(careful, "whoever started this has `autofix` off").await;

    let first_call = story.model().hold(|call| call.role == AgentRole::Dev);
    let issue = story.label_issue("script: touch FAIL").await;
    first_call.arrived().await;
    maintainer.comment(issue, "/rig autofix off").await;
    story.has_looked_again(issue).await;
    first_call.release();
    let pr = story.waits_for(issue, "`/rig autofix` is off").await.pr.into();
    maintainer.comment(pr, "/rig autofix on").await;
    let (_, repaired) = story.awaits_approval(issue).await;

    let persons = maintainer.put_file(&format!("rig/issue-{issue}"), "FAIL", "").await;
    assert_eq!(story.waits_for(issue, "the head is a person's commit").await.head, persons);
    assert_eq!(story.turns(AgentRole::Dev).len(), 3);
    maintainer.comment(pr, "/rig resume").await;
    assert_ne!(story.awaits_approval_after(issue, &persons).await, repaired);
    story.finish().await;
}

#[tokio::test]
async fn a_red_base_costs_no_repair_and_the_item_goes_on_when_it_heals() {
    let story = Story::with_rig(token()).await;
    let maintainer = story.maintainer();
    maintainer.put_file("main", "FAIL", "").await;
    let issue = story.label_issue("script: echo fine > fine.txt").await;
    let pr = story.waits_for(issue, "the base to be mended").await.pr.into();
    story.comment_with(pr, "rig goes on by itself once the base is green").await;

    let blob = maintainer.get("contents/FAIL").await["sha"].clone();
    let removal = json!({ "message": "Mend the base", "sha": blob });
    assert_eq!(maintainer.send("DELETE", "contents/FAIL", Some(removal)).await.status, 200);
    story.approve_and_merge(issue).await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn rig_begins_the_merge_of_a_conflict_and_the_session_resolves_it() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("script: echo ours > shared.txt").await;
    let (pr, head) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, "/rig pause").await;
    story.maintainer().approve(pr).await;
    story.maintainer().put_file("main", "shared.txt", "theirs\n").await;
    story.reaches(issue, "paused").await;
    story.signal(issue, "RESUME", None).await;

    assert_eq!(story.agent_is_told("The branch conflicts with `main`").await.messages().len(), 2);
    story.awaits_approval_after(issue, &head).await;
    let resolved = story.maintainer().file("rig/issue-1", "shared.txt").await.unwrap();
    assert!(resolved.contains("ours") && resolved.contains("theirs"), "{resolved}");
    assert_eq!(story.merge_requests(), 0, "that merge of the base changed the diff, so the approval lapsed");
    story.approve_and_merge(issue).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_turn_without_an_outcome_is_nudged_once_and_none_opens_an_empty_pr() {
    let story = Story::with_rig(apps()).await;
    let silent = story.label_issue("output: none").await;
    story.comment_with(silent, "without an outcome, twice").await;
    let messages = story.model().requests().pop().unwrap().messages();
    assert_eq!(messages.iter().filter(|it| it.contains("You stopped without an outcome")).count(), 1);

    let empty = story.label_issue("script: git commit --allow-empty -m Nothing").await;
    story.agent_is_told("there is no new commit with a change in it").await;
    let (pr, _) = story.awaits_approval(empty).await;
    assert_eq!(
        (
            story.maintainer().pulls().await.len(),
            story.maintainer().list(&format!("pulls/{pr}/files")).await.len()
        ),
        (1, 1)
    );

    story.signal(silent, "HUMAN_MESSAGE", Some(r#""script: echo now > now.txt""#)).await;
    story.awaits_approval(silent).await;
    story.finish().await;
}

#[tokio::test]
async fn a_title_check_is_mended_by_a_new_title_and_then_awaited() {
    let story = Story::with_rig(manual_ci()).await;
    let issue = story.label_issue("").await;
    let status = story.waits_for(issue, "CI to run").await;
    let (pr, head) = (u64::from(status.pr), status.head);
    let retitle = r#"output: {"status": "ready", "message": "Renamed.", "pr_title": "fix: the notes"}"#;
    story.github().run_workflow("Title", &head, &[("title", "failure", retitle)]);
    story.waits_for(issue, "`title` to run again").await;
    assert_eq!(story.maintainer().get(&format!("pulls/{pr}")).await["title"], "fix: the notes");

    story.github().run_workflow("Title", &head, &[("title", "success", "")]);
    assert_eq!(story.awaits_approval(issue).await.1, head);
    story.finish().await;
}
