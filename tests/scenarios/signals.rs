//! Signals by hand are the operator's word.

use rig_world::AgentRole;
use serde_json::Value;

use crate::story::*;

#[tokio::test]
async fn ci_failed_and_changes_requested_resume_the_agent_with_or_without_words() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (_, mut head) = story.awaits_approval(issue).await;
    for (name, input, words) in [
        ("CI_FAILED", Some(r#""the linter fails""#), "the linter fails"),
        ("REVIEW_CHANGES_REQUESTED", None, "A review by the operator asks for changes"),
        ("CI_FAILED", Some(r#"{"id": "once", "text": "the tests fail"}"#), "the tests fail"),
    ] {
        story.signal(issue, name, input).await;
        story.agent_is_told(words).await;
        head = story.awaits_approval_after(issue, &head).await;
    }

    story.signal(issue, "CI_FAILED", Some(r#"{"id": "once", "text": "the tests fail"}"#)).await;
    story.signal(issue, "CI_FAILED", Some(r#"{"source": "webhook", "text": "only says look"}"#)).await;
    story.signal(issue, "HUMAN_APPROVED", None).await;
    story.is_merged(issue, &head).await;
    assert_eq!(story.turns(AgentRole::Dev).last().unwrap().messages().len(), 4);
    story.finish().await;
}

#[tokio::test]
async fn the_operators_word_stands_for_review_ci_and_approval_of_one_head() {
    let mut story = Story::with_conductor(manual_ci()).await;
    story.worker(&["dev", "--platform", "linux"]).await;
    let issue = story.label_issue("").await;
    let pr = story.waits_for(issue, "the review").await.pr.into();
    story.signal(issue, "REVIEW_PASSED", None).await;
    story.waits_for(issue, "CI to run").await;
    story.signal(issue, "CI_PASSED", Some("{}")).await;
    let (_, first) = story.awaits_approval(issue).await;
    story.comment_with(pr, "The operator waived the checks").await;

    let head = story.maintainer().put_file("rig/issue-1", "more.txt", "more").await;
    story
        .status_when(&id(issue), "the word to lapse", |it| {
            it.head == head && it.waiting_for.contains("the review")
        })
        .await;
    for (input, note) in [
        (format!(r#"{{"head": "{first}"}}"#), "it names a commit that is not the head"),
        (format!(r#"{{"sha": "{first}"}}"#), "unknown field `sha`"),
        ("[1, 2]".to_owned(), "expected a JSON object or string"),
        (format!("\"{}\"", "x".repeat(70_000)), "over 65536 bytes"),
    ] {
        story.signal(issue, "REVIEW_PASSED", Some(&input)).await;
        let status =
            story.status_when(&id(issue), note, |it| it.notes.iter().any(|it| it.contains(note))).await;
        assert!(status.waiting_for.contains("the review"));
    }

    let query = story
        .temporal(&["workflow", "query", "-w", &id(issue), "--name", "status", "-o", "json"])
        .output()
        .await;
    let status = &serde_json::from_slice::<Value>(&query.unwrap().stdout).unwrap()["queryResult"][0];
    assert_eq!(
        (text(&status["phase"]), status["pr"].as_u64(), text(&status["head"])),
        ("checking", Some(pr), &*head)
    );
    let details =
        printed(&story.temporal(&["workflow", "metadata", "-w", &id(issue)]).output().await.unwrap());
    assert!(details.contains("the review"), "{details}");
    let unknown = story.temporal(&["workflow", "query", "-w", &id(issue), "--name", "state"]).output().await;
    assert!(printed(&unknown.unwrap()).contains("rig has no query `state`; ask for `status`"));
    let table = printed(&story.rig(&["status"]).output().await.unwrap());
    assert!(table.contains("acme/app#1  Make a change  checking  #2"), "{table}");

    for name in ["review_passed", "CI_PASSED", "HUMAN_APPROVED"] {
        let sent = story
            .rig(&["signal", "Acme/App#1", name, &format!(r#"{{"head": "{}"}}"#, &head[..7])])
            .output()
            .await;
        assert!(printed(&sent.unwrap()).starts_with("Sent"));
    }
    story.is_merged(issue, &head).await;
    let late = story.rig(&["signal", "1", "CANCEL"]).output().await.unwrap();
    assert!(!late.status.success() && printed(&late).contains("is not running"));
    story.finish().await;
}

#[tokio::test]
async fn pr_created_adopts_a_pull_request() {
    let mut story = Story::with_conductor(apps()).await;
    story.worker(&["review"]).await;
    let issue = story.label_issue("The task itself.").await;
    story.waits_for(issue, "a worker").await;
    story.maintainer().create_branch("by-hand").await;
    story.maintainer().put_file("by-hand", "feature.txt", "good\nBUG\n").await;
    let pr = story.maintainer().open_pull("by-hand", "A feature", "").await;

    story.signal(issue, "PR_CREATED", Some(&format!(r#"{{"pr": {pr}}}"#))).await;
    story.comment_with(issue, "Pull request #2").await;
    story.worker(&["dev", "--platform", "linux"]).await;
    assert!(story.agent_is_told("marked as a bug").await.messages()[0].contains("The task itself."));
    assert_eq!(story.approve_and_merge(issue).await, pr);
    assert_eq!(story.maintainer().file("main", "feature.txt").await.as_deref(), Some("good\n"));
    story.finish().await;
}
