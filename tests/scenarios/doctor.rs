//! `rig doctor`, with each thing broken.

use rig_world::{FORUM_CHANNEL, LimitKind, ModelError, PersonalToken, RateLimit, Requests};
use serde_json::json;

use crate::story::*;

/// Each finding is a line's start, and words that must follow in it.
async fn finds(story: &Story, variables: &[(&str, &str)], findings: &[(&str, &str)]) {
    let output = story.rig(&["doctor", "--xcode"]).envs(variables.iter().copied()).output().await.unwrap();
    let report = printed(&output).replace("\n      ", " ");
    for (start, words) in findings {
        assert!(
            report.lines().any(|line| line.starts_with(start) && line.contains(words)),
            "{start} {words}\n{report}"
        );
    }
    assert_eq!(output.status.code(), Some(1));
}

#[tokio::test]
async fn a_sound_rig_passes_and_each_fault_on_github_has_its_cure() {
    let mut story = Story::new(apps()).await;
    story.add_program("xcodebuild", "echo Xcode 26");
    story.set_policy("budget_usd = 5").await;
    let (code, report) = story.run(&["doctor", "--xcode"]).await;
    let report = report
        .replace(&story.dir().display().to_string(), "DIR")
        .replace(&story.description().temporal_address, "ADDRESS");
    insta::assert_snapshot!("doctor", report);
    assert_eq!(code, 0);

    // Without a model key the rest of this test is quick.
    story.set_variable("ANTHROPIC_API_KEY", "");
    let maintainer = story.maintainer();
    story.set_policy("aproval = 'auto'").await;
    let weak_app =
        [("RIG_GITHUB__APPS__MACOS__ID", "3"), ("RIG_GITHUB__APPS__MACOS__KEY_FILE", "review.pem")];
    let others = [("RIG_GITHUB__APPS__REVIEW__ID", "2"), ("RIG_REPOS", "acme/app,acme/missing")];
    finds(
        &story,
        &[weak_app, others].concat(),
        &[
            ("fail  acme/app policy", "the nearest known key is `approval`"),
            ("fail  acme/missing (dev)", "install it there"),
            ("fail  GitHub (review)", "check the id and the key of App 2"),
            ("fail  acme/app (macos)", "contents: write"),
            ("fail  Dev agent", "set ANTHROPIC_API_KEY"),
        ],
    )
    .await;
    story.set_policy("base = 'release'").await;
    finds(&story, &[], &[("fail  acme/app rules", "`release`, is no branch")]).await;
    story.set_policy("").await;
    let protection = json!({ "required_status_checks": null, "enforce_admins": true, "required_pull_request_reviews": null, "restrictions": null });
    maintainer.put("branches/main/protection", protection).await;
    story.github().require_classic_signatures("main");
    story.open_pr(&maintainer, "feature", "A change", "text").await;
    story.github().fail(Requests::new("GET", "pulls/*/reviews"), 1, 403);
    let forum = [("RIG_DISCORD__TASKS_CHANNEL", &*FORUM_CHANNEL.to_string())];
    let expected = [
        ("fail  acme/app rules", "signing_key_file"),
        ("fail  acme/app reads", "cannot read the pull request #1"),
        ("fail  Discord", "is a forum"),
    ];
    finds(&story, &forum, &expected).await;

    story.set_policy("merge_method = 'merge'").await;
    let rules = json!([{ "type": "required_linear_history" }, { "type": "required_status_checks", "parameters": {
        "required_status_checks": [{ "context": "ci" }], "strict_required_status_checks_policy": false } }]);
    let everywhere = json!({ "ref_name": { "include": ["~ALL"], "exclude": [] } });
    maintainer.post("rulesets", json!({ "name": "All", "target": "branch", "enforcement": "active", "conditions": everywhere, "rules": rules })).await;
    finds(
        &story,
        &[],
        &[("fail  acme/app rules", "exclude `rig/**`"), ("fail  acme/app rules", "allows no merge method")],
    )
    .await;
    story.finish().await;
}

#[tokio::test]
async fn each_fault_of_the_services_has_its_cure() {
    let mut story = Story::new(rig_world::Options { ci: rig_world::Ci::Manual, ..token() }).await;
    story.github().set_rig_token(PersonalToken::ClassicWithoutWorkflow);
    story.maintainer().require_pull_request(json!({ "required_approving_review_count": 1 })).await;
    story.configure("agent.dev.mcp.wiki.command = ['no-such-program']");
    let broken = [
        ("RIG_TEMPORAL__CLI", "no-such-cli"),
        ("RIG_STORE__PATH", "/dev/null/store"),
        ("DISCORD_TOKEN", "wrong"),
        ("RIG_COMMITS__SIGNING_KEY_FILE", "rig.toml"),
    ];
    finds(
        &story,
        &broken,
        &[
            ("fail  Temporal", "brew install temporal"),
            ("fail  Store", "set `store.path`"),
            ("warn  acme/app (dev)", "--scopes workflow"),
            ("warn  acme/app rules", "ask a colleague"),
            ("warn  acme/app rules", "policy.ci"),
            ("fail  Signing", "without a passphrase"),
            ("fail  Xcode", "install Xcode"),
            ("fail  Dev agent", "the MCP server `wiki` did not start"),
            ("fail  Discord", "check DISCORD_TOKEN"),
        ],
    )
    .await;

    story.configure("agent.dev.mcp.wiki.command = ['true']");
    story.start_conductor().await;
    story.discord().withhold_message_content();
    let no_credit = story.model().fail_until_lifted(ModelError::NoCredit, None);
    finds(
        &story,
        &[("RIG_STORE__PATH", "another"), ("GITHUB_TOKEN", &story.description().tokens.outsider)],
        &[
            ("fail  Store", "is not the conductor's store"),
            ("fail  acme/app (dev)", "has no write access"),
            ("fail  Dev agent", "has no credit"),
            ("fail  Discord", "switch on Message Content Intent"),
        ],
    )
    .await;
    drop(no_credit);
    let wrong = [
        ("RIG_TEMPORAL__NAMESPACE", "nowhere"),
        ("GITHUB_TOKEN", "wrong"),
        ("ANTHROPIC_API_KEY", "wrong"),
        ("RIG_DISCORD__TASKS_CHANNEL", "7"),
    ];
    finds(
        &story,
        &wrong,
        &[
            ("fail  Temporal", "nowhere"),
            ("fail  GitHub (dev)", "check the token"),
            ("fail  Dev agent", "refused the sign-in"),
            ("fail  Discord", "cannot see `discord.tasks_channel`"),
        ],
    )
    .await;
    finds(
        &story,
        &[("RIG_AGENT__CLAUDE", "no-such-claude"), ("RIG_REPOS", "[]")],
        &[("fail  Dev agent", "npm install -g"), ("fail  GitHub", "rig init")],
    )
    .await;
    story.discord().withhold_history();
    story.add_program("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1");
    finds(
        &story,
        &[],
        &[("fail  Sandbox", "user namespaces"), ("fail  Discord", "give the bot Read Message History")],
    )
    .await;
    story.finish().await;
}

/// Runs `rig doctor --live`, and checks that it has left nothing open and called no model.
async fn live(story: &Story) -> (i32, String) {
    let (maintainer, tip) = (story.maintainer(), story.maintainer().tip().await);
    let outcome = story.run(&["doctor", "--live", "acme/app", "--yes"]).await;
    let left =
        [maintainer.list("issues").await, maintainer.list("branches").await, maintainer.list("labels").await];
    assert!(!json!(left).to_string().contains("rig-doctor"), "{}\n{left:?}", outcome.1);
    assert!(maintainer.tip().await == tip && story.model().requests().is_empty());
    outcome
}

#[tokio::test]
async fn the_live_check_asks_first_and_passes_where_github_behaves() {
    let story = Story::new(apps()).await;
    let (code, said) = story.run(&["doctor", "--live", "acme/app"]).await;
    assert!(code == 2 && said.contains("Add --yes"), "{said}");
    assert!(story.maintainer().list("issues?state=all").await.is_empty());

    let (code, report) = live(&story).await;
    insta::assert_snapshot!("doctor_live", report);
    assert_eq!(code, 0);
    story.finish().await;
}

#[tokio::test]
async fn the_live_check_names_each_way_in_which_github_misbehaves() {
    let story = Story::new(token()).await;
    let github = story.github();
    github.ignore(Requests::new("PUT", "pulls/*/merge"), "sha");
    github.ignore(Requests::new("GET", "base"), "if-none-match");
    github.fail(Requests::new("POST", "sub_issues"), 1, 403);
    github.lose_reply(Requests::new("POST", "issues/*/labels"));
    let limit = RateLimit { kind: LimitKind::Secondary, status: 429, seconds: 1 };
    github.limit_rate(Requests::new("DELETE", "base"), 1, limit);

    let (code, report) = live(&story).await;
    let failures: Vec<_> = report.lines().filter_map(|line| line.strip_prefix("fail  ")).collect();
    let expected = [
        "Labels: no answer from GitHub",
        "Relations: GitHub refused POST",
        "Waiting: rig expects that what has not changed is answered with a 304",
        "Merging: GitHub merged a commit that rig had not named",
    ];
    let is_as_expected = failures.iter().zip(expected).all(|(found, start)| found.starts_with(start));
    assert!(code == 1 && failures.len() == expected.len() && is_as_expected, "{report}");
    story.finish().await;
}
