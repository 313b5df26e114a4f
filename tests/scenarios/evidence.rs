//! What rig runs itself, and the brief that shows it.

use rig_world::{AgentRole, ChatService, Options, eventually};

use crate::story::*;

#[tokio::test]
async fn a_commit_is_pushed_only_once_verify_passes_on_a_clean_checkout_and_a_kill_repeats_no_run() {
    let mut story = Story::with_rig(apps()).await;
    story.maintainer().put_file("main", ".gitignore", "*.local").await;
    story.set_policy("verify = 'date +stamp-%s%N; cat settings.local || cat NOTES.md'").await;
    let wait = "touch started; until [ -e go ]; do sleep 0.1; done; [ -e NOTES.md ]";
    let plan = format!(r#"tests: {{"command": "{wait}", "files": ["a.test"]}}"#);
    let issue = story.label_issue(&format!("script: touch a.test settings.local\n{plan}")).await;

    let told = story.agent_is_told("`verify` command failed").await;
    assert!(told.messages().last().unwrap().contains("settings.local: No such file"));
    eventually("the agent's command", async || story.in_clones("started").pop()).await;
    assert_eq!(story.maintainer().list("branches").await.len(), 1, "nothing is pushed yet");
    let stored = story.files_under("evidence").into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    let passed = stored.filter(|run| run.contains(r#""exit_code":0"#)).collect::<String>();
    let stamp = &passed[passed.rfind("stamp-").unwrap()..][..25];

    story.processes[0].kill().await;
    story.up().await;
    let pr = eventually("the pull request", async || {
        story.in_clones("started").iter().for_each(|it| drop(std::fs::write(it.with_file_name("go"), "")));
        story.maintainer().list("pulls").await.first()?["number"].as_u64()
    })
    .await;
    let brief = story.comment_with(pr, "ready for approval").await;
    for words in [stamp, "rig ran the policy's", "rig ran the agent's", "Its tests fail without the rest"] {
        assert!(brief.contains(words), "{words} in {brief}");
    }
    assert_eq!(story.turns(AgentRole::Dev).len(), 2);
    assert!(story.turns(AgentRole::Review)[0].messages().concat().contains(stamp));
    story.approve_and_merge(issue).await;
    eventually("the checkouts to go", async || story.files_under("sessions").is_empty().then_some(())).await;
    story.finish().await;
}

async fn the_brief_points_out_what_deserves_a_look(chat: ChatService) {
    let story = Story::with_rig(Options { chat, ..apps() }).await;
    let script =
        r#"script: echo 'gem "pad"' > Gemfile; echo "echo 3 passed; echo ghp_$(seq -s '' 30)" > a.test"#;
    let plan = r#"tests: {"command": "sh a.test", "files": ["./a.test"], "fixes_a_bug": true}"#;
    let issue = story.label_issue(&format!("{}{script}\n{plan}", screenshot_steps("The page"))).await;
    let (pr, first) = story.awaits_approval(issue).await;

    let brief = steady(&story.comment_with(pr, "ready for approval").await).replace("in 1s", "in 0s");
    insta::assert_snapshot!("brief", brief.replace(|c: char| c.is_ascii_digit(), "0"));
    let review = story.turns(AgentRole::Review).remove(0);
    assert!(review.messages().concat().contains("its tests pass without the fix"));
    assert_eq!(images_in(review), 1);
    assert!(
        story
            .comment_with(pr, "screenshots")
            .await
            .contains(&format!("/items/acme/app/{issue}/screenshots/"))
    );
    let thread = story.thread_with("New dependency").await;
    assert_eq!(story.chat().messages_in(thread).iter().filter(|it| it.has_a_file).count(), 1);
    assert!(story.run(&["status", &issue.to_string()]).await.1.contains("\n    3 passed\n"));

    story.maintainer().comment(pr, "/rig script: echo more > b.txt").await;
    story.awaits_approval_after(issue, &first).await;
    let news = format!("Since `{}`, `b.txt` changed, by `Make the requested change`.", &first[..7]);
    assert!(story.comment_with(pr, &news).await.contains("3 passed"), "the test plan still holds");
    story.finish().await;
}

#[tokio::test]
async fn the_brief_and_screenshots_on_github_in_discord_and_at_a_terminal() {
    the_brief_points_out_what_deserves_a_look(ChatService::Discord).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn the_brief_and_screenshots_in_slack() {
    the_brief_points_out_what_deserves_a_look(ChatService::Slack).await;
}
