//! Blockers, priorities, other people's claims, parking, and `rig next`.

use rig_world::{AgentRole, eventually};
use serde_json::{Value, json};

use crate::story::*;

#[tokio::test]
async fn an_issue_waits_for_its_blockers_and_starts_from_the_new_base() {
    let mut story = Story::new(token()).await;
    story.use_shared_temporal().await;
    let maintainer = story.maintainer();
    assert_eq!(story.next(0).await, "done: No issue is labelled or under way.");
    let first = story.label_issue("script: echo one > first.txt").await;
    let by_a_person = maintainer.open_issue("Sign the contract", "").await;
    let last = story
        .label_issue(&format!("**Blocked by:** Acme/App#{first}\r\nscript: cp first.txt last.txt"))
        .await;
    maintainer.add_blocker(last, by_a_person).await;

    assert_eq!(story.next(0).await, "step acme/app#1: Nothing stands in its way.");
    assert_eq!(story.next(last).await, "blocked acme/app#3: Waiting for #1 and #2, which it is blocked by.");
    assert!(story.next(by_a_person).await.starts_with("done acme/app#2: Not started"));
    assert!(story.next(99).await.starts_with("blocked acme/app#99: acme/app#99 is unknown"));
    assert!(
        story
            .github()
            .requests()
            .iter()
            .all(|it| !it.by_rig || it.method == "GET" || it.path.ends_with("/graphql"))
    );

    story.start(story.rig(&["conductor"]), "Watching").await;
    story.dev_worker("dev").await;
    story.worker(&["review"]).await;
    story.comment_with(last, "\n\nWAKE: #1 and #2 closed").await;
    eventually("the label", async || (story.labels(last).await == [READY, "waiting"]).then_some(())).await;
    let (pr, _) = story.awaits_approval(first).await;
    let verdict: Value =
        serde_json::from_str(&story.run(&["next", &pr.to_string(), "--json"]).await.1).unwrap();
    assert_eq!((text(&verdict["verdict"]), text(&verdict["item"])), ("gate", "acme/app#1"));
    story.approve_and_merge(first).await;
    assert_eq!(story.next(first).await, "done acme/app#1: Merged #4 at `SHA`.");
    assert_eq!(story.waits_for(last, "#2, which").await.phase, "parked");
    assert_eq!(story.turns(AgentRole::Dev).len(), 1);

    maintainer.close_issue(by_a_person, "completed").await;
    story.approve_and_merge(last).await;
    assert_eq!(maintainer.file("main", "last.txt").await.as_deref(), Some("one\n"));
    assert_eq!(story.labels(last).await, [READY]);
    story.finish().await;
}

#[tokio::test]
async fn a_blocker_that_cannot_finish_blocks_with_its_reason() {
    let story = Story::with_conductor(apps()).await;
    let maintainer = story.maintainer();
    let dropped = maintainer.open_issue("Dropped", "").await;
    let after_dropped = story.label_issue("Depends on #1").await;
    story.reaches(after_dropped, "parked").await;
    maintainer.close_issue(dropped, "not_planned").await;
    story.comment_with(after_dropped, "#1, which was closed as not planned").await;
    maintainer.comment(after_dropped, "/rig resume").await;
    story.waits_for(after_dropped, "a worker").await;

    let lost = story.label_issue("Depends on acme/nowhere#1").await;
    story.comment_with(lost, "acme/nowhere#1, which is unknown").await;
    let other = maintainer.post("/orgs/acme/repos", json!({ "name": "lib" })).await;
    maintainer.post("/repos/acme/lib/issues", json!({ "title": "Release it" })).await;
    maintainer
        .patch(
            &format!("issues/{lost}"),
            json!({ "body": format!("Depends on {}#1", text(&other["full_name"])) }),
        )
        .await;
    story.waits_for(lost, "acme/lib#1, which it is blocked by").await;
    maintainer.patch("/repos/acme/lib/issues/1", json!({ "state": "closed" })).await;
    story.waits_for(lost, "a worker").await;

    let (a, b) = (maintainer.open_issue("A", "Blocked by #5").await, maintainer.open_issue("B", "").await);
    let c = story.label_issue("Blocked by #4").await;
    story.reaches(c, "parked").await;
    maintainer.add_blocker(b, c).await;
    maintainer.add_label(a, READY).await;
    story.comment_with(a, "there is a cycle: #4, #5 and #6 wait for each other").await;

    let (first_phase, second_phase) =
        (maintainer.open_issue("Phase 1", "").await, maintainer.open_issue("Phase 2", "Blocked by #7").await);
    let (early, late) =
        (maintainer.open_issue("Early", "Blocked by #10").await, maintainer.open_issue("Late", "").await);
    maintainer.add_sub_issue(first_phase, early).await;
    maintainer.add_sub_issue(second_phase, late).await;
    maintainer.add_label(first_phase, READY).await;
    story.comment_with(early, "there is a cycle: #9, #10 and #7").await;
    story.finish().await;
}

#[tokio::test]
async fn priority_orders_both_the_wait_for_room_and_the_wait_for_a_worker() {
    let mut story = Story::new(apps()).await;
    story.configure("caps.open_prs = 2\nworker.slots = 1");
    story.start_conductor().await;
    let (maintainer, mut issues) = (story.maintainer(), Vec::new());
    for (name, wait) in [
        ("low", "a worker"),
        ("plain", "a worker"),
        ("low", "open_prs"),
        ("plain", "open_prs"),
        ("HIGH", "open_prs"),
    ] {
        let issue = maintainer.open_issue(name, "ask: Which way?").await;
        maintainer.add_label(issue, &format!("priority:{name}")).await;
        maintainer.add_label(issue, READY).await;
        story.waits_for(issue, wait).await;
        issues.push(issue);
    }
    eventually("the search index", async || story.next(0).await.starts_with("step acme/app#5").then_some(()))
        .await;
    story.dev_worker("dev").await;
    for issue in [2, 1, 5, 4, 3] {
        story.reaches(issue, "asking").await;
        if issue != 2 {
            story.signal(issue, "CANCEL", None).await;
        }
    }
    let task = |turn: &rig_world::ModelRequest| {
        issues.iter().find(|it| turn.messages()[0].contains(&format!("issue #{it}."))).copied()
    };
    assert_eq!(story.turns(AgentRole::Dev).iter().filter_map(task).collect::<Vec<_>>(), [2, 1, 5, 4, 3]);
    story.finish().await;
}

#[tokio::test]
async fn another_persons_claim_is_respected_and_their_pr_can_be_adopted() {
    let story = Story::with_rig(apps()).await;
    let (maintainer, outsider) = (story.maintainer(), story.outsider());
    let assigned = maintainer.open_issue("Mine", "ask: Really?").await;
    maintainer.post(&format!("issues/{assigned}/assignees"), json!({ "assignees": ["maintainer"] })).await;
    maintainer.add_label(assigned, READY).await;
    story.comment_with(assigned, "it is assigned to `maintainer`").await;
    assert!(story.next(assigned).await.starts_with("blocked"));
    assert!(story.model().requests().is_empty());
    maintainer.comment(assigned, "/rig resume").await;
    story.reaches(assigned, "asking").await;
    assert!(story.next(assigned).await.starts_with("wait"));

    let open_pr = async |branch: &str, file: &str, body: &str| {
        maintainer.create_branch(branch).await;
        maintainer.put_file(branch, file, "by hand\n").await;
        maintainer.open_pull(branch, "By hand", body).await
    };
    let begun = maintainer.open_issue("Begun", "").await;
    let pr = open_pr("begun", "begun.txt", &format!("Fixes #{begun}")).await;
    maintainer.add_label(begun, READY).await;
    story.comment_with(begun, &format!("Comment `/rig adopt` on #{pr}")).await;
    maintainer.comment(pr, "/rig adopt").await;
    assert_eq!(story.approve_and_merge(begun).await, pr);

    let pr = open_pr("red", "FAIL", "It has no issue.").await;
    outsider.comment(pr, "/rig adopt").await;
    story.redeliver_last("issue_comment.created").await;
    assert_eq!(story.comments(pr).await.len(), 1);
    maintainer.comment(pr, "/rig adopt").await;
    let (issue, _) = story.issue_titled(&format!("Take #{pr} to its merge")).await;
    story.redeliver_last("issue_comment.created").await;
    assert_eq!(story.approve_and_merge(issue).await, pr);
    assert_eq!(maintainer.file("main", "FAIL").await, None);
    assert_eq!(maintainer.list("issues?state=all").await.len() as u64, issue);

    let fork = outsider.fork().await;
    fork.put_file("main", "theirs.txt", "").await;
    let pr = outsider.open_pull("outsider:main", "Theirs", "").await;
    maintainer.comment(pr, "/rig adopt").await;
    story.comment_with(pr, "not adopted: its author has no write access").await;
    story.finish().await;
}

#[tokio::test]
async fn a_parked_item_wakes_for_a_time_a_merge_or_a_green_check() {
    let story = Story::with_rig(token()).await;
    let maintainer = story.maintainer();
    let issue = story
        .label_issue(r#"output: {"status": "park", "message": "Not yet.", "until": "deployed green"}"#)
        .await;
    story.comment_with(issue, "\n\nWAKE: `deployed` green").await;
    assert!(story.next(issue).await.starts_with("wait"));
    let tip = maintainer.put_file("main", "new.txt", "new\n").await;
    story.has_looked_again(issue).await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 1);
    story.ci().report_check(&tip, "Deployed", "success", "").await;
    assert_eq!(story.agent_is_told("What you parked this for has come").await.messages().len(), 2);
    let (pr, head) = story.awaits_approval(issue).await;
    assert!(maintainer.file(&head, "new.txt").await.is_some());

    maintainer.comment(pr, "/rig park until whenever").await;
    story.comment_with(pr, "Not parked").await;
    maintainer.comment(pr, "/rig park for 1s").await;
    let is_it = |message: &rig_world::ChatMessage| {
        message.content.starts_with("Awake again") && message.content.contains("UTC")
    };
    eventually("the timer", async || story.discord().threads()[0].messages.iter().any(is_it).then_some(()))
        .await;

    maintainer.create_branch("first").await;
    maintainer.put_file("first", "first.txt", "").await;
    let other = maintainer.open_pull("first", "Goes first", "").await;
    maintainer.comment(pr, &format!("/rig park until #{other} is merged")).await;
    maintainer.comment(pr, &format!("/rig approve {head}")).await;
    story.reaches(issue, "parked").await;
    story.has_looked_again(issue).await;
    assert_eq!(story.merge_requests(), 0);
    maintainer.put(&format!("pulls/{other}/merge"), json!({})).await;
    story.is_updated_and_merged(issue, &head).await;
    assert_eq!(story.labels(issue).await, [READY]);
    story.finish().await;
}
