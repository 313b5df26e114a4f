//! The repo's own rules hold, also for a token that could skip them.

use rig_world::{AgentRole, Ci, Options, PersonalToken, Role, eventually};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn an_admins_token_waits_for_what_classic_protection_requires() {
    let story = Story::with_rig(token()).await;
    let maintainer = story.maintainer();
    maintainer.patch("", json!({ "allow_squash_merge": false })).await;
    let protection = json!({
        "required_status_checks": { "strict": false, "contexts": ["slow"] },
        "required_pull_request_reviews": { "required_approving_review_count": 1 },
        "required_conversation_resolution": true,
        "enforce_admins": false,
        "restrictions": null,
    });
    maintainer.put("branches/main/protection", protection).await;
    let issue = story.label_issue("").await;
    let status = story.waits_for(issue, "`slow` to start").await;
    let (pr, head) = (u64::from(status.pr), status.head);
    maintainer.comment(pr, "/rig approve").await;
    maintainer.comment(pr, "/rig override ci").await;
    story.comment_with(pr, "waived the checks").await;
    story.has_looked_again(issue).await;
    story.waits_for(issue, "`slow` to start").await;

    story.ci().report_check(&head, "slow", "success", "").await;
    story.comment_with(pr, "Someone other than `maintainer`").await;
    story.line_comment(&story.outsider(), pr, "Why?").await;
    story.add_user("second", Role::Write).approve(pr).await;
    story.waits_for(issue, "the review threads to be resolved").await;
    maintainer.add_label(pr, "Do-Not-Merge").await;
    maintainer.resolve_thread(&maintainer.threads(pr).await[0]).await;
    story.waits_for(issue, "`Do-Not-Merge` to be removed").await;
    assert_eq!(story.merge_requests(), 0);

    maintainer.remove_label(pr, "Do-Not-Merge").await;
    story.is_merged(issue, &head).await;
    assert_eq!(
        maintainer.get("commits/main").await["parents"].as_array().unwrap().len(),
        2,
        "squashing is not allowed"
    );
    let merges = story.github().requests().into_iter().filter(|it| it.by_rig && it.method == "PUT");
    assert!(
        merges.into_iter().all(|it| it.path.ends_with("/merge-async")),
        "the only way that uses no bypass"
    );
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn branches_are_updated_one_at_a_time_and_their_approvals_survive() {
    let story = Story::with_rig(manual_ci()).await;
    story.set_policy("ci = ['tests']").await;
    let mut items = Vec::new();
    for name in ["one", "two"] {
        items.push(story.label_issue(&format!("script: echo {name} > {name}.txt")).await);
    }
    let mut prs = Vec::new();
    for issue in &items {
        let status = story.waits_for(*issue, "`tests` to start").await;
        story.ci().report_check(&status.head, "tests", "success", "").await;
        prs.push(story.awaits_approval(*issue).await);
    }
    story.maintainer().put_file("main", "moved.txt", "on").await;
    story.maintainer().require_checks(&["tests"], true).await;
    story.has_looked_again(items[0]).await;
    let updates = || story.github().requests().iter().filter(|it| it.path.ends_with("update-branch")).count();
    assert_eq!(updates(), 0, "not while something else is missing");

    story.maintainer().comment(prs[0].0, &format!("/rig approve {}", prs[0].1)).await;
    story.waits_for(items[0], "`tests` to start").await;
    story.maintainer().approve(prs[1].0).await;
    story.waits_for(items[1], "its turn to be brought up to date").await;
    for (count, (issue, (_, approved))) in items.into_iter().zip(prs).enumerate() {
        let head = story.waits_for(issue, "`tests` to start").await.head;
        assert!(head != approved && updates() == count + 1);
        story.ci().report_check(&head, "tests", "success", "").await;
        story.is_merged(issue, &head).await;
    }
    assert_eq!(story.turns(AgentRole::Dev).len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn a_merge_queue_is_followed_until_the_merge() {
    let story = Story::with_rig(manual_ci()).await;
    let maintainer = story.maintainer();
    maintainer.require_checks(&["tests", "rig/gate", "rig/review"], false).await;
    maintainer.require_merge_queue("SQUASH").await;
    let groups = async || maintainer.list("git/matching-refs/heads/gh-readonly-queue").await;
    let group = async || {
        eventually("a merge group", async || Some(text(&groups().await.pop()?["object"]["sha"]).to_owned()))
            .await
    };
    let issue = story.label_issue("").await;
    story
        .ci()
        .report_check(&story.waits_for(issue, "`tests` to start").await.head, "tests", "success", "")
        .await;
    let (pr, head) = story.awaits_approval(issue).await;
    maintainer.approve(pr).await;
    assert_eq!(story.waits_for(issue, "the merge queue").await.phase, "merging");

    maintainer.comment(pr, "/rig pause").await;
    eventually("it to leave the queue", async || groups().await.is_empty().then_some(())).await;
    maintainer.comment(pr, "/rig resume").await;
    story.waits_for(issue, "the merge queue").await;
    story.ci().report_check(&group().await, "tests", "failure", "").await;
    story.comment_with(pr, "taken out of the merge queue").await;

    maintainer.comment(pr, "/rig resume").await;
    story.ci().report_check(&group().await, "tests", "success", "").await;
    story.is_merged(issue, &head).await;
    story.finish().await;
}

#[tokio::test]
async fn a_fine_grained_token_reads_ci_through_actions() {
    let mut story = Story::new(Options { ci: Ci::Manual, ..token() }).await;
    story.github().set_rig_token(PersonalToken::FineGrained);
    story.up().await;
    let issue = story.label_issue("").await;
    let first = story.waits_for(issue, "CI to run").await.head;
    story.github().run_workflow(
        "CI",
        &first,
        &[("test", "failure", "compiling\n##[error]parser_test failed")],
    );
    story.agent_is_told("parser_test failed").await;

    let head = story
        .status_when(&id(issue), "the repair", |it| it.head != first && it.waiting_for.contains("CI to run"))
        .await
        .head;
    story.github().run_workflow("CI", &head, &[("test", "success", "")]);
    story.ci().report_check(&head, "another app", "failure", "").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, "/rig approve").await;
    story.waits_for(issue, "a check that rig cannot read").await;
    assert_eq!(story.merge_requests(), 0);

    story.ci().report_check(&head, "another app", "success", "").await;
    story.is_merged(issue, &head).await;
    story.finish().await;
}

#[tokio::test]
async fn a_pr_cannot_loosen_its_own_policy_and_a_draft_is_lifted_only_if_it_is_rigs() {
    let story = Story::with_rig(manual_ci()).await;
    let maintainer = story.maintainer();
    maintainer.create_branch("develop").await;
    story
        .set_policy("draft = true\nbase = 'develop'\nmerge_method = 'rebase'\nci_ignore = ['coverage']")
        .await;
    let issue = story
        .label_issue(
            r#"script: mkdir -p .github; printf 'approval = "auto"\nci = "none"\n' > .github/rig.toml"#,
        )
        .await;
    let status = story.waits_for(issue, "CI to run").await;
    let (pr, head) = (u64::from(status.pr), status.head);
    assert_eq!(maintainer.pull(pr).await["draft"], true);

    story.ci().report_check(&head, "coverage", "failure", "").await;
    story.ci().report_check(&head, "tests", "success", "").await;
    story.awaits_approval(issue).await;
    eventually("the draft to be lifted", async || {
        (maintainer.pull(pr).await["draft"] == false).then_some(())
    })
    .await;
    maintainer.convert_to_draft(pr).await;
    maintainer.approve(pr).await;
    story.waits_for(issue, "marked ready for review").await;

    maintainer.mark_ready(pr).await;
    story.is_merged(issue, &head).await;
    story.comment_with(pr, "`coverage` failed on").await;
    assert_eq!(maintainer.get("commits/develop").await["commit"]["message"], "Make the requested change");
    story.finish().await;
}

#[tokio::test]
async fn an_admins_token_does_not_skip_the_queue_of_a_classic_protection() {
    let story = Story::with_rig(token()).await;
    let protection = json!({
        "required_status_checks": { "strict": false, "contexts": ["ci"] },
        "required_pull_request_reviews": null,
        "enforce_admins": false,
        "restrictions": null,
    });
    story.maintainer().put("branches/main/protection", protection).await;
    story.github().require_classic_merge_queue("main");
    story.approve_and_merge(story.label_issue("").await).await;
    let merges =
        story.github().requests().into_iter().filter(|it| it.method == "PUT" && it.path.contains("/merge"));
    assert_eq!(merges.count(), 0);
    let events = story.maintainer().list("issues/2/events").await;
    assert!(events.iter().any(|it| it["event"] == "added_to_merge_queue"));
    story.finish().await;
}
