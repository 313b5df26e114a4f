use serde_json::{Value, json};

use super::{assert_conforms, column, propose, status, token_world};
use crate::Ci;

#[tokio::test]
async fn an_empty_or_second_pr_is_refused() {
    let world = token_world(Ci::Manual).await;
    let maintainer = world.maintainer();
    let request = json!({ "head": "acme:rig/issue-1", "base": "main", "title": "A change" });
    assert_eq!(status(&maintainer, "POST", "pulls", request.clone()).await, 422);
    maintainer.create_branch("rig/issue-1").await;
    assert_eq!(status(&maintainer, "POST", "pulls", request.clone()).await, 422);
    maintainer.put_file("rig/issue-1", "a.txt", "a\n").await;
    assert_eq!(status(&maintainer, "POST", "pulls", request.clone()).await, 201);
    assert_eq!(status(&maintainer, "POST", "pulls", request).await, 422);

    assert_eq!(maintainer.list("pulls?head=acme:rig/issue-1").await.len(), 1);
    assert_eq!(maintainer.list("pulls?head=fork:rig/issue-1").await.len(), 0);
    assert_eq!(maintainer.list("pulls/1/files").await[0]["patch"], "@@ -0,0 +1 @@\n+a");
    assert_eq!(maintainer.list("pulls/1/commits").await[0]["author"]["login"], "maintainer");
    assert_conforms(&world);
}

#[tokio::test]
async fn each_merge_method_writes_its_own_history_and_closes_the_issue() {
    for (method, parents, commits) in [("merge", 2, 5), ("squash", 1, 3), ("rebase", 1, 4)] {
        let world = token_world(Ci::Manual).await;
        let maintainer = world.maintainer();
        maintainer.open_issue("A wish", "").await;
        propose(&maintainer, "topic", "a.txt", "a\n").await;
        maintainer.patch("pulls/2", json!({ "body": "Closes #1." })).await;
        let head = maintainer.put_file("topic", "b.txt", "b\n").await;
        maintainer.put_file("main", "c.txt", "c\n").await;

        let merge = maintainer.put("pulls/2/merge", json!({ "merge_method": method, "sha": head })).await;
        let history = maintainer.list("commits").await;
        assert_eq!(history[0]["sha"], merge["sha"]);
        assert_eq!(
            (history[0]["parents"].as_array().unwrap().len(), history.len()),
            (parents, commits),
            "{method}"
        );
        assert_eq!(
            column(&maintainer.list("contents").await, "/name"),
            json!(["README.md", "a.txt", "b.txt", "c.txt"])
        );
        assert_eq!(maintainer.pull(2).await["merged_by"]["login"], "maintainer");
        assert_eq!(maintainer.issue(1).await["state_reason"], "completed");
        assert_eq!(maintainer.list(&format!("commits/{head}/pulls")).await.len(), 1);
        assert_eq!(status(&maintainer, "PUT", "pulls/2/merge", json!({})).await, 405);
        assert_conforms(&world);
    }
}

#[tokio::test]
async fn a_merge_is_refused_for_a_moved_head_a_forbidden_method_an_outsider_or_a_conflict() {
    let world = token_world(Ci::Manual).await;
    let maintainer = world.maintainer();
    propose(&maintainer, "topic", "a.txt", "one\n").await;
    let old_head = maintainer.head(1).await;
    maintainer.put_file("topic", "a.txt", "two\n").await;
    maintainer.patch("", json!({ "allow_rebase_merge": false })).await;

    assert_eq!(status(&maintainer, "PUT", "pulls/1/merge", json!({ "sha": old_head })).await, 409);
    assert_eq!(status(&maintainer, "PUT", "pulls/1/merge", json!({ "merge_method": "rebase" })).await, 405);
    assert_eq!(status(&world.outsider(), "PUT", "pulls/1/merge", json!({})).await, 404);

    assert!(maintainer.pull(1).await["mergeable"].is_null(), "the first read after a push");
    assert_eq!(maintainer.pull(1).await["mergeable_state"], "clean");
    maintainer.put_file("main", "a.txt", "three\n").await;
    assert_eq!(maintainer.pull(1).await["mergeable"], false);
    assert_eq!(status(&maintainer, "PUT", "pulls/1/merge", json!({})).await, 405);
    assert_eq!(status(&maintainer, "GET", "pulls/1/merge", Value::Null).await, 404);
    assert_conforms(&world);
}

#[tokio::test]
async fn a_pr_follows_its_branch() {
    let world = token_world(Ci::Manual).await;
    let maintainer = world.maintainer();
    propose(&maintainer, "rig/issue-1", "a.txt", "a\n").await;
    maintainer.put_file("main", "b.txt", "b\n").await;
    assert_eq!(maintainer.get("compare/main...rig/issue-1").await["status"], "diverged");
    maintainer.put("pulls/1/update-branch", json!({})).await;
    assert_eq!(maintainer.get("compare/main...rig/issue-1").await["status"], "ahead");
    assert_eq!(maintainer.get("branches/rig/issue-1").await["commit"]["sha"], maintainer.head(1).await);

    maintainer.delete("git/refs/heads/rig/issue-1").await;
    assert_eq!(maintainer.pull(1).await["state"], "closed");
    assert_eq!(status(&maintainer, "PATCH", "pulls/1", json!({ "state": "open" })).await, 422);

    propose(&maintainer, "topic", "c.txt", "c\n").await;
    maintainer.post("merges", json!({ "base": "main", "head": "topic" })).await;
    assert_eq!(maintainer.pull(2).await["merged"], true);
    assert_conforms(&world);
}
