//! The operator's commands.

use rig_world::{AgentRole, eventually};
use serde_json::Value;

use crate::story::*;

/// Without its times, ids and host.
fn steady_page(page: &str) -> String {
    let rules = [
        (r"\w{3} \d\d \d\d:\d\d:\d\d|\d{4}-\d\d-\d\d [\d:]{8}", "TIME"),
        (r"[0-9a-f-]{36,40}", "ID"),
        (r"\$\d\.\d\d", "$$COST"),
    ];
    steady(&rules.iter().fold(page.to_owned(), |page, (what, with)| {
        regex::Regex::new(what).unwrap().replace_all(&page, *with).into_owned()
    }))
}

#[tokio::test]
async fn an_item_is_started_followed_paused_and_approved_from_the_terminal() {
    let mut story = Story::with_conductor(token()).await;
    story.dev_worker("linux").await;
    story.worker(&["review", "--name", "review"]).await;
    let issue = story
        .maintainer()
        .open_issue("Add a greeting", "script: seq 20; printf 'hello \\033[2Jworld' | tee hello.txt")
        .await;
    assert_eq!(story.run(&["status", "1"]).await.0, 3);
    assert_eq!(story.run(&["start", "ACME/App#1"]).await.0, 0);
    let (pr, head) = story.awaits_approval(issue).await;
    let [mut follower, watcher] =
        [&["logs", "1", "-f"][..], &["status", "--watch"]].map(|args| story.spawn(story.rig(args)));
    let its_pr = text(&story.maintainer().pull(pr).await["html_url"]).to_owned();
    let mut session = String::new();
    for args in [
        &["start", "1"][..],
        &["pause", &its_pr],
        &["approve", "1"],
        &["resume", "2"],
        &["approve", "1", "0123456"],
        &["status", "one"],
        &["status"],
    ] {
        let (code, printed) = story.run(args).await;
        session += &format!("$ rig {}\n{printed}[exit {code}]\n", args.join(" "));
        if args[0] == "pause" {
            eventually("the watcher", async || watcher.output().contains("paused").then_some(())).await;
        } else if args[0] == "resume" {
            session.truncate(session.rfind("Sent RESUME").unwrap());
            story.awaits_approval(issue).await;
        }
    }
    let approved = story.rig(&["approve", "1"]).env("USER", "operator").output().await.unwrap();
    let said = printed(&approved);
    assert!(
        said.contains("Evidence:")
            && said.contains("\nApproved")
            && !said.contains("a maintainer's approval"),
        "{said}"
    );
    story.is_merged(issue, &head).await;
    story.comment_with(pr, "operator, at a terminal").await;
    eventually("the follower to end", async || follower.has_ended().then_some(())).await;
    insta::assert_snapshot!("steering", steady_page(&session));
    insta::assert_snapshot!("timeline", steady_page(&story.run(&["status", "1"]).await.1));
    insta::assert_snapshot!("logs", steady_page(&follower.output()));
    assert!(story.run(&["logs", "2/review"]).await.1.contains("Review pull request acme/app#2"));

    let in_colour = async |variables: &[&str]| {
        let output =
            story.rig(&["logs", "1"]).envs(variables.iter().map(|name| (name, "1"))).output().await.unwrap();
        assert!(!printed(&output).contains("\x1b[2J"));
        printed(&output).contains('\x1b')
    };
    assert!(in_colour(&["CLICOLOR_FORCE"]).await && !in_colour(&["CLICOLOR_FORCE", "NO_COLOR"]).await);

    let other = story.label_issue("ask: Why?").await;
    story.reaches(other, "asking").await;
    assert_eq!(story.run(&["cancel", &other.to_string()]).await.0, 0);
    assert_eq!(story.completes(&id(other)).await.phase, "cancelled");
    assert_eq!(story.run(&["start", &other.to_string()]).await.0, 0);
    story.reaches(other, "asking").await;
    story.finish().await;
}

#[tokio::test]
async fn pausing_the_fleet_stops_its_agents_and_merges_and_loses_nothing() {
    let story = Story::with_rig(apps()).await;
    let ready = story.label_issue("").await;
    let (pr, head) = story.awaits_approval(ready).await;
    let busy = story
        .label_issue("script: [ -e half.txt ] && touch whole.txt || { touch half.txt; sleep 600; }")
        .await;
    eventually("the agent to be half done", async || story.in_clones("half.txt").pop()).await;
    assert_eq!(story.run(&["pause", "--all"]).await.0, 0);
    let calls = story.model().requests().len();
    let new = story.label_issue("script: touch new.txt").await;
    story.maintainer().approve(pr).await;
    for issue in [ready, busy, new] {
        story.reaches(issue, "paused").await;
    }
    story.has_looked_again(ready).await;
    assert_eq!((story.merge_requests(), story.model().requests().len()), (0, calls));
    assert!(story.run(&["status"]).await.1.contains("The fleet is paused"));

    assert_eq!(story.run(&["resume", "--all"]).await.0, 0);
    story.is_merged(ready, &head).await;
    story.awaits_approval(new).await;
    story.awaits_approval(busy).await;
    assert!(story.maintainer().file(&format!("rig/issue-{busy}"), "whole.txt").await.is_some());
    story.finish().await;
}

#[tokio::test]
async fn init_writes_settings_that_load_and_links_that_make_the_apps() {
    let story = Story::new(apps()).await;
    let run = async |args: &str| {
        let mut rig = story.bare_command(&story.description().rig);
        let output = rig.args(args.split(' ')).current_dir(story.dir().join("home")).output().await.unwrap();
        (output.status.code().unwrap(), printed(&output))
    };
    let file = story.dir().join("home/rig.toml");
    assert_eq!(run("init").await.0, 2);
    let simple = run("init --repo Acme/App --no-ci --discord-channel 42").await.1;
    assert_eq!(run("config").await.0, 0);
    insta::assert_snapshot!("init", format!("{simple}\n{}", std::fs::read_to_string(&file).unwrap()));
    let every_line = std::fs::read_to_string(&file)
        .unwrap()
        .lines()
        .map(|line| line.strip_prefix("# ").filter(|it| it.contains(" = ")).unwrap_or(line).to_owned() + "\n")
        .collect::<String>();
    std::fs::write(&file, &every_line).unwrap();
    assert_eq!(run("config").await.0, 0, "each example must work once it is uncommented");
    assert!(run("init --repo acme/other").await.1.contains("is there already"));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), every_line);

    let with_apps = "init --force --repo acme/app --apps --org acme --macos --webhook-url https://rig.example.com/webhooks/github";
    insta::assert_snapshot!("init_with_apps", run(with_apps).await.1);
    assert_eq!(
        serde_json::from_str::<Value>(&run(&format!("{with_apps} --json")).await.1).unwrap()["apps"]
            .as_object()
            .unwrap()
            .len(),
        3
    );
    assert!(run("config").await.1.contains("`github.apps.dev.id` is still 0"));
    assert!(run("completions bash").await.1.contains("complete -F _rig"));
    assert_eq!(story.run(&["status"]).await.0, 4);
    story.finish().await;
}

#[tokio::test]
async fn both_settings_files_work_as_windows_saves_them() {
    let mut story = Story::new(apps()).await;
    story.use_shared_temporal().await;
    let as_utf16 = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let file = &story.description().config;
    std::fs::write(file, as_utf16(&std::fs::read_to_string(file).unwrap())).unwrap();
    let copy = crate::working_copy::WorkingCopy::of(&story, "acme/app").await;
    copy.write(&[(POLICY, "")]);
    std::fs::write(copy.folder.join(POLICY), as_utf16("# Café\napproval = \"auto\"\n")).unwrap();
    copy.push().await;
    story.up().await;
    let issue = story.label_issue("").await;
    assert_eq!(story.completes(&id(issue)).await.phase, "done");
    assert_eq!(story.turns(AgentRole::Dev).len(), 1);
    story.finish().await;
}
