//! What could leave an item stuck, or silent.

use rig_world::{AgentRole, ModelError, Requests, eventually};
use serde_json::json;

use crate::{story::*, working_copy::WorkingCopy};

also_with!(codex:
    a_session_that_the_model_rejects_is_replaced_and_keeps_its_work,
    a_spend_limit_holds_every_item_once_one_has_met_it,
);

#[tokio::test]
async fn people_are_heard_after_a_push_of_unrelated_history_and_while_a_read_fails() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    let unrelated =
        "git checkout -q --orphan other; git commit -qm Other; git push -qf origin HEAD:rig/issue-1";
    WorkingCopy::of(&story, "acme/app").await.run(unrelated).await;
    story.comment_with(pr, "the branch was rewritten").await;

    story.github().fail(Requests::new("GET", "commits/*/status"), usize::MAX, 422);
    story.maintainer().comment(pr, "/rig help").await;
    story.comment_with(pr, "/rig pause").await;
    story.comment_with(pr, "rig cannot read all that it needs from GitHub").await;
    story.github().fail(Requests::new("GET", "issues/*/events"), usize::MAX, 422);
    story.maintainer().comment(pr, "/rig cancel").await;
    story.reaches(issue, "cancelled").await;
    story.finish().await;
}

async fn a_session_that_the_model_rejects_is_replaced_and_keeps_its_work() {
    let story = Story::with_rig(token()).await;
    let issue = story.label_issue("script: echo first > first.txt").await;
    let (pr, head) = story.awaits_approval(issue).await;
    story.model().reject(|call| call.role == AgentRole::Dev && call.messages().len() > 1);

    story.maintainer().comment(pr, "/rig\nscript: cp first.txt second.txt").await;
    let head = story.awaits_approval_after(issue, &head).await;

    assert_eq!(story.maintainer().file(&head, "second.txt").await.as_deref(), Some("first\n"));
    let recap = story.agent_is_told("a session that cannot go on").await.messages();
    assert!(recap.len() == 1 && recap[0].contains("echo first"), "{recap:?}");
    story.comment_with(pr, "It goes on in a new one").await;
    story.finish().await;
}

#[tokio::test]
async fn an_empty_repo_is_named_and_a_replaced_token_and_key_are_read_again() {
    let mut story = Story::new(token()).await;
    let (token_file, key_file) = (story.dir().join("token"), story.dir().join("key"));
    std::fs::write(&token_file, &story.description().env["GITHUB_TOKEN"]).unwrap();
    std::fs::write(&key_file, "a key that was revoked").unwrap();
    story.configure("github.token_file = 'token'\nagent.api_key_file = 'key'");
    story.github().make_empty();
    story.up().await;
    let issue = story.label_issue("").await;
    story.comment_with(issue, "the repository has no commits yet").await;

    std::fs::write(&token_file, story.github().regenerate_rig_token()).unwrap();
    std::fs::write(&key_file, &story.description().env["ANTHROPIC_API_KEY"]).unwrap();
    WorkingCopy::of(&story, "acme/app")
        .await
        .run("git commit -q --allow-empty -m First; git push -q origin HEAD:main")
        .await;
    story.awaits_approval(issue).await;

    std::fs::write(&token_file, story.github().add_user("colleague", rig_world::Role::Write)).unwrap();
    let is_refused = || story.processes[0].output().contains("restart rig to change its account");
    eventually("another account's token to be refused", async || is_refused().then_some(())).await;
    story.finish().await;
}

async fn a_spend_limit_holds_every_item_once_one_has_met_it() {
    let mut story = Story::new(token()).await;
    story.configure("worker.slots = 1");
    story.model().fail_until_lifted(ModelError::SpendLimit, None);
    story.up().await;
    for issue in [story.label_issue("").await, story.label_issue("").await] {
        assert_eq!(story.waits_for(issue, "the spend limit").await.phase, "queued");
    }
    let calls = story.model().requests();
    assert!(calls.iter().all(|call| call.messages() == calls[0].messages()), "only one item has tried");
    story.finish().await;
}

#[tokio::test]
async fn a_token_that_expires_during_a_turn_is_renewed_and_a_file_that_was_left_out_is_asked_for() {
    let story = Story::with_rig(apps()).await;
    let last_call = story.model().hold(|call| {
        call.role == AgentRole::Dev && call.body["messages"].to_string().contains("tool_result")
    });
    let ready =
        json!({ "status": "ready", "message": "Done.", "pr_title": "Add one", "pr_body": "Adds one." });
    let issue = story
        .label_issue(&format!("first: touch one two; git add one; git commit -qm One\noutput: {ready}"))
        .await;
    last_call.arrived().await;
    story.github().expire_installation_tokens();
    last_call.release();

    story.agent_is_told("files that are not committed").await;
    let (_, head) = story.awaits_approval(issue).await;
    assert!(story.maintainer().file(&head, "two").await.is_some());
    story.finish().await;
}

#[tokio::test]
async fn with_the_data_folder_lost_a_pr_is_adopted_again() {
    let mut story = Story::with_rig(token()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.processes[0].interrupt().await;
    story.lose_all_data().await;
    story.up().await;

    story.maintainer().comment(pr, "/rig adopt").await;
    story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().pulls().await.len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn an_adoption_that_meets_an_ending_item_is_not_lost() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.comment_with(pr, "ready for approval").await;
    let winding_up = story.github().hold(Requests::new("PATCH", "issues/comments/*"));
    story.maintainer().remove_label(issue, READY).await;
    winding_up.arrived().await;
    story.reaches(issue, "cancelled").await;
    story.maintainer().comment(pr, "/rig adopt").await;
    story.redeliver_last("issue_comment.created").await;
    winding_up.release();

    story.awaits_approval(issue).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_pending_review_of_the_tokens_owner_is_named_and_the_review_waits_for_it() {
    let story = Story::with_rig(token()).await;
    let reviewing = story.model().hold(|call| call.role == AgentRole::Review);
    let issue = story.label_issue("").await;
    reviewing.arrived().await;
    let pr = issue + 1;
    let pending = story.maintainer().post(&format!("pulls/{pr}/reviews"), json!({ "body": "Hmm." })).await;
    reviewing.release();
    story.comment_with(pr, "has a pending review here").await;

    story.maintainer().delete(&format!("pulls/{pr}/reviews/{}", pending["id"])).await;
    story.maintainer().comment(pr, "/rig review").await;
    story.awaits_approval(issue).await;
    assert_eq!(story.turns(AgentRole::Review).len(), 1);
    story.finish().await;
}

#[tokio::test]
async fn workspaces_of_a_terminated_workflow_and_of_nobody_are_reaped() {
    let mut story = Story::new(apps()).await;
    story.configure("timing.poll = '200ms'");
    story.use_shared_temporal().await;
    let conductor = story.start_conductor().await;
    story.dev_worker("linux").await;
    let issue = story.label_issue("ask: Which?").await;
    story.reaches(issue, "asking").await;
    let owner = story.files_under("owner").pop().expect("the item's workspace");

    // A full disk leaves an empty note of the owner, and a kill none.
    let half_made =
        [("00000000-0000-0000-0000-000000000001", "owner"), ("00000000-0000-0000-0000-000000000002", "lock")];
    let half_made = half_made.map(|(session, file)| {
        let (made, folder) = (owner.with_file_name(session), owner.parent().unwrap().with_file_name(session));
        std::fs::create_dir(&made).unwrap();
        std::fs::write(made.join(file), "").unwrap();
        std::fs::rename(made, &folder).unwrap();
        folder
    });
    eventually("the reaper", async || half_made.iter().all(|it| !it.exists()).then_some(())).await;
    assert!(owner.exists());

    // With no conductor, nothing records an ending.
    story.processes[conductor].interrupt().await;
    assert!(
        story.temporal(&["workflow", "terminate", "-w", &id(issue)]).output().await.unwrap().status.success()
    );
    eventually("the reaper", async || story.files_under("sessions").is_empty().then_some(())).await;
    story.finish().await;
}
