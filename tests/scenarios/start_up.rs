//! The first ten minutes.

use std::os::unix::fs::PermissionsExt;

use rig_world::{Ci, Options, Role, eventually};
use tokio::process::Command;

use crate::story::*;

/// `rig up --repo`, with no config file. Variables say only where the stand-ins and the free ports are.
fn without_config(story: &Story) -> Command {
    let world = story.description();
    let config: toml::Table = std::fs::read_to_string(&world.config).unwrap().parse().unwrap();
    let mut command = story.bare_command(&world.rig);
    command.args(["up", "--repo", "Acme/App"]).current_dir(&world.env["HOME"]);
    for (section, key) in
        [("github", "api_url"), ("temporal", "address"), ("temporal", "ui_port"), ("http", "listen")]
    {
        command.env(format!("RIG_{section}__{key}").to_uppercase(), config[section][key].to_string());
    }
    command.env("ANTHROPIC_BASE_URL", story.model().url()).env("RIG_TIMING__POLL", "500ms");
    command.env_remove("DISCORD_TOKEN").env_remove("GITHUB_WEBHOOK_SECRET");
    command
}

#[tokio::test]
async fn up_needs_no_config_and_can_work_one_issue_of_a_repo_without_ci() {
    let mut story = Story::new(Options { ci: Ci::Manual, ..token() }).await;
    let (other, issue) = (story.label_issue("").await, story.maintainer().open_issue("This one", "").await);
    let env = &story.description().env;
    let gh = story.dir().join("home/gh");
    std::fs::write(&gh, format!("#!/bin/sh\n[ \"$1 $2\" = 'auth token' ] && echo {}\n", env["GITHUB_TOKEN"]))
        .unwrap();
    std::fs::set_permissions(&gh, PermissionsExt::from_mode(0o755)).unwrap();
    let mut up = without_config(&story);
    up.args(["--issue", &issue.to_string(), "--no-ci"])
        .env("PATH", format!("{}:{}", env["HOME"], env["PATH"]));
    up.env_remove("GITHUB_TOKEN")
        .env_remove("ANTHROPIC_API_KEY")
        .env("CLAUDE_CODE_OAUTH_TOKEN", &env["ANTHROPIC_API_KEY"]);
    story.start(up, "serves rig-review").await;

    let (_, head) = story.awaits_approval(issue).await;
    story.approve_and_merge(issue).await;
    let output = story.processes[0].output();
    assert!(output.contains(&format!("Temporal UI: {}", story.temporal_ui_url())), "{output}");
    assert!(output.contains(&format!("comment `/rig approve {}`", &head[..7])), "{output}");
    assert!(story.comments(other).await.is_empty());
    let labels = story.maintainer().list("labels").await;
    assert!(labels.iter().any(|label| label["name"] == "requires-macos"));
    assert_eq!(reqwest::get(story.temporal_ui_url()).await.unwrap().status(), 200);
    let namespace = story.temporal(&["operator", "namespace", "describe", "-o", "json"]).output().await;
    assert!(printed(&namespace.unwrap()).contains(&format!("\"{}s\"", 90 * 24 * 60 * 60)));
    story.finish().await;
}

#[tokio::test]
async fn at_a_terminal_the_first_start_asks_about_issues_that_are_labelled_already() {
    let mut story = Story::new(token()).await;
    let old = story.label_issue("").await;
    let (mut keyboard, terminal) = terminal();
    let mut up = story.rig(&["up"]);
    let mut rig = up.stdin(terminal.try_clone().unwrap()).stdout(terminal).spawn().unwrap();
    drop(up);
    let screen = tokio::task::spawn_blocking(move || {
        use std::io::{BufRead, Write};
        keyboard.write_all(b"n\n").unwrap();
        let lines = std::io::BufReader::new(keyboard).lines().map_while(Result::ok);
        lines.take_while(|line| !line.contains("serves rig-review")).collect::<Vec<_>>().join("\n")
    });
    let screen = screen.await.unwrap();
    assert!(
        screen.contains("#1 Make a change") && screen.contains("Start work on them now? [y/N]"),
        "{screen}"
    );
    rig.kill().await.unwrap();

    story.up().await;
    let (code, second) = story.run(&["up"]).await;
    assert!(code == 1 && second.contains("another rig is using") && second.contains("stop it"), "{second}");
    assert!(story.completes(&id(old)).await.notes[0].starts_with("Left out at rig's first start"));
    story.maintainer().remove_label(old, READY).await;
    story.maintainer().add_label(old, READY).await;
    eventually("work to start", async || story.model().requests().pop()).await;
    story.finish().await;
}

#[tokio::test]
async fn with_one_token_and_no_chat_a_question_rings_the_terminal() {
    let mut story = Story::new(token()).await;
    story.unset("discord");
    story.use_shared_temporal().await;
    let (keyboard, terminal) = terminal();
    let mut rig = story.rig(&["up"]).stdout(terminal).spawn().unwrap();
    let screen = tokio::task::spawn_blocking(move || {
        let mut until_the_bell = Vec::new();
        std::io::BufRead::read_until(&mut std::io::BufReader::new(keyboard), 7, &mut until_the_bell).unwrap();
        String::from_utf8(until_the_bell).unwrap()
    });
    story.label_issue("ask: Which?").await;
    eventually("the bell", async || screen.is_finished().then_some(())).await;
    assert!(screen.await.unwrap().ends_with('\x07'));
    rig.kill().await.unwrap();
    story.finish().await;
}

#[tokio::test]
async fn a_missing_cli_is_offered_and_a_fetched_one_is_used_by_a_service_that_logs_to_files() {
    let mut story = Story::new(token()).await;
    let bare = story.dir().join("bare");
    std::fs::create_dir(&bare).unwrap();
    let path = &story.description().env["PATH"];
    for program in std::env::split_paths(path).flat_map(|it| it.read_dir().into_iter().flatten().flatten()) {
        if program.file_name() != "temporal" {
            std::os::unix::fs::symlink(program.path(), bare.join(program.file_name())).ok();
        }
    }
    story.set_variable("PATH", bare.display());
    story.configure("temporal.cli = 'temporal'\nlog = { folder = 'logs', keep_days = 1 }");

    let (mut keyboard, terminal) = terminal();
    std::io::Write::write_all(&mut keyboard, b"n\n").unwrap();
    let screen = tokio::task::spawn_blocking(move || {
        std::io::BufRead::lines(std::io::BufReader::new(keyboard)).map_while(Result::ok).collect::<String>()
    });
    let mut up = story.rig(&["up"]);
    up.stdin(terminal.try_clone().unwrap()).stderr(terminal.try_clone().unwrap()).stdout(terminal);
    assert_eq!(up.status().await.unwrap().code(), Some(1));
    drop(up);
    let screen = screen.await.unwrap();
    assert!(screen.contains("Fetch 1.7.0 from https://") && screen.contains("`rig up --fetch`"), "{screen}");

    let (fetched, logs) = (story.dir().join("data/tools/temporal-1.7.0"), story.dir().join("logs"));
    std::fs::create_dir_all(&fetched).unwrap();
    std::os::unix::fs::symlink(&story.description().temporal, fetched.join("temporal")).unwrap();
    std::fs::remove_dir_all(&logs).unwrap();
    std::fs::create_dir(&logs).unwrap();
    for day in 1..=5 {
        std::fs::write(logs.join(format!("rig.2020-01-0{day}.daily.log")), "").unwrap();
    }
    std::fs::write(logs.join("rig.log"), "").unwrap();
    story.processes.push(story.spawn(story.rig(&["up"])));
    let log = async || {
        std::fs::read_to_string(logs.join("latest.log")).ok().filter(|it| it.contains("serves rig-review"))
    };
    assert!(eventually("the log", log).await.contains("Temporal UI"));
    let days =
        logs.read_dir().unwrap().flatten().filter(|it| it.path().to_string_lossy().contains("rig.2020-"));
    assert!(days.count() == 2 && logs.join("rig.log").exists());
    story.finish().await;
}

/// Both ends of a pseudo-terminal.
pub fn terminal() -> (std::fs::File, std::fs::File) {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&keyboard).and(unlockpt(&keyboard)).unwrap();
    let name = ptsname(&keyboard, Vec::new()).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    (keyboard.into(), rustix::fs::open(name, flags, rustix::fs::Mode::empty()).unwrap().into())
}

#[tokio::test]
async fn what_is_missing_is_named_with_its_cure() {
    let story = Story::new(token()).await;
    let reader = story.github().add_user("reader", Role::Triage);
    let cases = [
        ("GITHUB_TOKEN", "", "there is no GitHub token; set GITHUB_TOKEN, or sign in with `gh auth login`"),
        ("GITHUB_TOKEN", "wrong", "GitHub refused to sign rig in (Bad credentials); check the token"),
        ("GITHUB_TOKEN", &reader, "reader has no write access to acme/app"),
        ("ANTHROPIC_API_KEY", "", "set ANTHROPIC_API_KEY, or for a subscription run `claude setup-token`"),
        ("RIG_AGENT__CLAUDE", "no-claude", "npm install -g @anthropic-ai/claude-code"),
        ("RIG_TEMPORAL__CLI", "no-temporal", "the Temporal CLI (`no-temporal`) is not installed"),
        ("RIG_REPOS", "acme/other", "maintainer cannot see acme/other; check the name"),
        ("RIG_REPOS", "[]", "no repository is named; run `rig up --repo owner/name`"),
        ("RIG_HTTP__LISEN", "x", "unknown key `lisen`; the nearest known key is `listen`"),
    ];
    for (variable, value, cure) in cases {
        let output = story.rig(&["up"]).env(variable, value).output().await.unwrap();
        assert!(
            !output.status.success() && printed(&output).contains(cure),
            "{variable}: {}",
            printed(&output)
        );
    }
    for command in ["conductor", "status"] {
        let mut command = story.rig(&[command]);
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", story.rig_url())
            .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip");
        let said = printed(&command.output().await.unwrap());
        assert!(said.contains("cannot reach Temporal") && !said.contains("transport error"), "{said}");
    }
    story.finish().await;
}

#[tokio::test]
async fn a_scenario_notices_a_panic_and_an_exit_that_it_did_not_cause() {
    let story = Story::new(apps()).await;
    for (script, words) in
        [("echo panicked at main.rs; exec tail -f /dev/null", "panicked at"), ("exit 3", "unexpectedly")]
    {
        let mut command = story.bare_command("/bin/sh".as_ref());
        command.args(["-c", script]);
        let mut process = story.spawn(command);
        assert!(rig_world::eventually("the crash", async || process.crash()).await.contains(words));
    }
}
