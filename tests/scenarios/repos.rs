//! Repos as they really are.

use rig_world::{AgentRole, Ci, LimitKind, Options, PersonalToken, RateLimit, Requests, eventually};
use serde_json::json;

use crate::{story::*, working_copy::WorkingCopy};

#[tokio::test]
async fn a_pr_follows_a_renamed_trunk_waits_in_a_stack_and_is_squashed_with_every_author() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    story.set_policy("sign_off = true").await;
    let issue = story.label_issue("").await;
    let (pr, first) = story.awaits_approval(issue).await;
    let is_asked =
        async || (maintainer.pull(pr).await["requested_reviewers"][0]["login"] == "maintainer").then_some(());
    eventually("a request for the starter's review", is_asked).await;

    maintainer.post("branches/main/rename", json!({ "new_name": "trunk" })).await;
    maintainer.put_file("rig/issue-1", "person.txt", "mine").await;
    let head = story.awaits_approval_after(issue, &first).await;
    story.github().set_stack_position(pr, Some(2));
    maintainer.approve(pr).await;
    story.comment_with(pr, "in one of GitHub's stacks").await;
    assert_eq!(story.merge_requests(), 0);
    story.github().set_stack_position(pr, None);
    story.is_merged(issue, &head).await;

    insta::assert_snapshot!("squash", text(&maintainer.get("commits/trunk").await["commit"]["message"]));
    assert_eq!(maintainer.list("branches").await.len(), 1, "rig's branch is deleted");
    story.finish().await;
}

#[tokio::test]
async fn repairs_go_on_after_a_formatter_and_a_rewrite_of_pushed_commits_goes_to_a_person() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    let formatted =
        story.github().add_app("formatter", &["contents"]).put_file("rig/issue-1", "FAIL", "").await;
    story.status_when(&id(issue), "the formatter's commit", |it| it.head == formatted).await;
    let repaired = story.awaits_approval_after(issue, &formatted).await;

    let amend = "first: echo more > more.txt; git add -A; git commit -q --amend --no-edit";
    story.maintainer().comment(pr, &format!("/rig\n{amend}\nask: Like this?")).await;
    story.reaches(issue, "asking").await;
    let told =
        story.model().hold(|call| call.messages().last().is_some_and(|it| it.contains("branch `rewritten`")));
    story.maintainer().comment(pr, "script: cp more.txt kept.txt").await;
    told.arrived().await;
    assert_eq!(story.maintainer().head(pr).await, repaired);
    told.release();
    let repaired = story.awaits_approval_after(issue, &repaired).await;
    story.maintainer().comment(pr, "/rig\nscript: git checkout rewritten -- kept.txt").await;
    let repaired = story.awaits_approval_after(issue, &repaired).await;
    assert_eq!(story.maintainer().file(&repaired, "kept.txt").await.as_deref(), Some("more\n"));

    story.maintainer().comment(pr, "/rig\nscript: git commit -q --amend -m Reworded").await;
    story.comment_with(pr, "rig never forces a push").await;
    assert_eq!(story.maintainer().head(pr).await, repaired);
    story.finish().await;
}

#[tokio::test]
async fn the_reviewer_hears_what_was_decided_the_description_and_the_repos_rules() {
    let story = Story::with_rig(token()).await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    copy.write(&[(".claude/rules/style.md", "Use tabs.")]);
    copy.push().await;
    let issue = story.label_issue("Export CSV.\nask: Is TSV better?").await;
    story.reaches(issue, "asking").await;
    story.maintainer().comment(issue, "TSV only.").await;
    let (pr, _) = story.awaits_approval(issue).await;

    let told = story.turns(AgentRole::Review)[0].body.to_string();
    for words in
        ["Is TSV better?", "TSV only.", "It is a claim", "The scripted model made the change", "Use tabs."]
    {
        assert!(told.contains(words), "{words}");
    }
    assert!(story.comment_with(pr, "ready for approval").await.contains("To merge it, comment"));
    story.finish().await;
}

#[tokio::test]
async fn classic_linear_history_is_read_through_a_rate_limit_of_graphqls() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    maintainer.patch("", json!({ "allow_squash_merge": false })).await;
    let protection = json!({
        "required_status_checks": null, "enforce_admins": true, "required_pull_request_reviews": null,
        "restrictions": null, "required_linear_history": true,
    });
    maintainer.put("branches/main/protection", protection).await;
    let issue = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(issue).await;
    let limit = RateLimit { kind: LimitKind::Primary, status: 200, seconds: 2 };
    let reset = story.github().limit_rate_until_reset(Requests::new("POST", "graphql"), limit);
    let since = story.github().requests().len();
    maintainer.approve(pr).await;
    story.is_merged(issue, &head).await;

    let requests = story.github().requests().split_off(since);
    assert!(requests.iter().filter(|it| it.path.ends_with("graphql") && it.time < reset as f64).count() <= 1);
    assert_eq!(
        (story.merge_requests(), maintainer.get("commits/main").await["parents"].as_array().unwrap().len()),
        (1, 1)
    );
    story.finish().await;
}

#[tokio::test]
async fn idling_is_free_with_a_fine_grained_token_and_a_tip_full_of_failed_cron_runs() {
    let mut story = Story::new(Options { ci: Ci::Manual, ..token() }).await;
    story.configure("timing.poll = '200ms'");
    story.github().set_rig_token(PersonalToken::FineGrained);
    let tip = story.maintainer().tip().await;
    story.github().run_workflow("CI", &tip, &[("test", "success", "")]);
    story.start_conductor().await;
    for _ in 0..120 {
        story.github().run_workflow_on("schedule", "Nightly", &tip, &[("sweep", "failure", "")]);
    }
    let polls_after = async |count| {
        let since = story.github().requests().len();
        eventually("the polls", async || {
            let requests = story.github().requests().split_off(since);
            (requests.iter().filter(|it| it.path.ends_with("/actions/runs")).count() >= count)
                .then_some(requests)
        })
        .await
    };
    polls_after(15).await;

    let counted: Vec<_> =
        polls_after(15).await.into_iter().filter(|it| it.by_rig && it.status != 304).collect();
    assert!(counted.is_empty(), "{counted:?}");
    assert_eq!(story.maintainer().list("issues").await.len(), 0, "a cron run is no incident");
    story.finish().await;
}
