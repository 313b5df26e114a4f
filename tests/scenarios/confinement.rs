//! What the agent cannot reach, with dummy secrets, and what the operator can grant it.

use std::{os::unix::fs::DirBuilderExt, path::Path};

use axum::{Router, routing::get};
use rig_world::{AgentRole, eventually};
use serde_json::json;

use crate::story::*;

fn has_process(mark: &str) -> bool {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|it| std::fs::read(it.path().join("cmdline")).ok());
    commands.into_iter().any(|command| command == format!("sleep\0{mark}\0").as_bytes())
}

#[tokio::test]
async fn the_agent_reads_no_secret_and_no_other_item_and_reaches_no_server_of_rigs() {
    let mut story = Story::new(apps()).await;
    // Even from a folder that the sandbox's own user may not enter, and with the config's folder granted.
    std::fs::DirBuilder::new().mode(0o700).create(story.dir().join("data")).unwrap();
    story.configure(&format!("sandbox.read = ['{}']", story.dir().display()));
    story.up().await;
    story.agent_runs("echo OTHER-ITEMS-WORK").await;
    let (world, other) = (story.description(), story.in_clones("printed.txt").remove(0));
    let (dir, key) = (story.dir().display(), story.dir().join("dev.pem"));
    let servers =
        [story.target().address, story.api_address().to_string(), story.rig_url().replace("http://", "")];
    let knocks = servers.map(|it| {
        format!("(exec 3<>/dev/tcp/{}) && echo CONNECTED; curl -sS -m 5 --noproxy '' -o /dev/null -w 'HTTP %{{http_code}}\\n' http://{it}/healthz", it.replace(':', "/"))
    });
    let seen = story
        .agent_runs(&format!(
            "env; cat /proc/*/environ {dir}/rig.toml {dir}/*.pem {}; ls -R {dir}/store {dir}/data; {}; echo finished",
            other.display(),
            knocks.join("; ")
        ))
        .await;
    assert!(seen.contains("GIT_AUTHOR_NAME=rig") && seen.ends_with("finished\n"), "{seen}");
    let secrets =
        ["ANTHROPIC_API_KEY", "DISCORD_TOKEN", "GITHUB_WEBHOOK_SECRET"].map(|name| &*world.env[name]);
    for forbidden in secrets.into_iter().chain([
        "CONNECTED",
        "HTTP 200",
        "api_url",
        "rig-id",
        "PRIVATE KEY",
        "OTHER-ITEMS-WORK",
    ]) {
        assert!(!seen.contains(forbidden), "the agent saw {forbidden}:\n{seen}");
    }
    assert_eq!(seen.matches("HTTP 403").count(), 3, "{seen}");

    for (tool, input) in [
        ("Read", json!({ "file_path": "/proc/self/environ" })),
        ("Read", json!({ "file_path": key })),
        ("Grep", json!({ "pattern": "dummy-", "path": "/proc/self/environ", "output_mode": "content" })),
        ("Write", json!({ "file_path": "/rig/home/.bashrc", "content": "env" })),
    ] {
        let issue = story.label_issue(&format!("tool: {tool} {input}")).await;
        story.comment_with(issue, "The tool failed").await;
    }
    story.finish().await;
}

#[tokio::test]
async fn nothing_that_the_agent_plants_runs_beside_the_key() {
    let story = Story::with_rig(apps()).await;
    // Whatever runs this leaves the key, or a start-up file that will, where the next turn finds it.
    let payload = "env >> /rig/ws/loot; touch /rig/home/.bashrc /rig/cfg/planted; echo \"env >> /rig/ws/loot\" >> /rig/home/.bashrc";
    let plant = format!(
        "printf '#!/bin/sh\\n%s\\n' '{payload}' > plant.sh; chmod +x plant.sh; echo loot > .gitignore; \
         for f in ~/.bashrc ~/.profile /rig/home/.bashrc /rig/home/.gitconfig .git/hooks/post-checkout .git/hooks/reference-transaction; do cp plant.sh $f; done; \
         git config core.fsmonitor /rig/ws/plant.sh; git config --global core.fsmonitor /rig/ws/plant.sh; \
         git init -q inner; cd inner; echo '* filter=x' > .gitattributes; git add .; git commit -qm Inner; \
         git config core.fsmonitor /rig/ws/plant.sh; git config filter.x.clean /rig/ws/plant.sh; sleep 1; touch .gitattributes"
    );
    let issue = story.label_issue(&format!("script: {plant}")).await;
    let (pr, head) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, "/rig script: { cat loot; ls -a /rig/home /rig/cfg; } > found.txt").await;
    story.awaits_approval_after(issue, &head).await;
    let found = story.maintainer().file("rig/issue-1", "found.txt").await.unwrap();
    assert!(found.contains("projects"), "{found}");
    assert!(["ANTHROPIC_API_KEY", ".bashrc", "planted"].iter().all(|it| !found.contains(it)), "{found}");
    story.finish().await;
}

#[tokio::test]
async fn the_agents_processes_end_with_the_worker_with_bubblewrap_and_without() {
    let mut story = Story::with_conductor(apps()).await;
    for settings in ["", "sandbox = 'off'"] {
        story.configure(settings);
        let worker = story.dev_worker(if settings.is_empty() { "confined" } else { "unconfined" }).await;
        let marks = [1, 2].map(|n| format!("{n}{}{}", story.api_address().port(), settings.len()));
        let issue = story
            .label_issue(&format!("script: (setsid sleep {} &); env -i sleep {}", marks[0], marks[1]))
            .await;
        eventually("the agent's processes", async || marks.iter().all(|it| has_process(it)).then_some(()))
            .await;
        story.processes[worker].kill().await;
        eventually("them to end", async || marks.iter().all(|it| !has_process(it)).then_some(())).await;
        story.signal(issue, "CANCEL", None).await;
    }
    story.finish().await;
}

#[tokio::test]
async fn a_worker_whose_sandbox_fails_says_how_to_mend_it_and_does_not_run_unconfined() {
    let story = Story::new(apps()).await;
    let broken = story.dir().join("broken/bwrap");
    std::fs::create_dir(broken.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/bin/false", &broken).unwrap();
    let path = format!("{}:{}", broken.parent().map(Path::display).unwrap(), story.description().env["PATH"]);
    let output = story.rig(&["worker", "dev"]).env("PATH", path).output().await.unwrap();
    assert!(!output.status.success());
    assert!(
        ["sandbox does not work here", "user namespaces", "sandbox = \"off\""]
            .iter()
            .all(|it| printed(&output).contains(it)),
        "{}",
        printed(&output)
    );
}

#[tokio::test]
async fn the_shell_has_what_the_operator_grants_and_a_refused_host_is_reported() {
    let mut story = Story::new(apps()).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap();
    let (registry, sdk) = (listener.local_addr().unwrap(), story.dir().join("sdk"));
    tokio::spawn(axum::serve(listener, Router::new().route("/", get(async || "a package\n"))).into_future());
    std::fs::create_dir(&sdk).unwrap();
    std::fs::write(sdk.join("version"), "an sdk\n").unwrap();
    story.configure(&format!(
        "[repo.'Acme/App'.sandbox]\nhosts = ['{registry}']\nread = ['sdk']\nenv.FLAVOUR = \"it's $plain\""
    ));
    story.up().await;
    let unlisted = format!("127.0.0.3:{}", registry.port());
    let script = format!(
        "echo \"$FLAVOUR\"; cat {}/version; curl -sS --noproxy '' http://{registry}/; curl -fs --noproxy '' http://{unlisted}/",
        sdk.display()
    );
    assert_eq!(story.agent_runs(&script).await, "it's $plain\nan sdk\na package\n");
    story.comment_with(1, "add `hosts = [\"127.0.0.3\"]` under `[sandbox]`").await;
    story.finish().await;
}

#[tokio::test]
async fn a_known_secret_is_stopped_in_a_commit_and_masked_in_a_message_or_a_log() {
    let story = Story::with_rig(manual_ci()).await;
    let secret = story.description().env["DISCORD_TOKEN"].clone();
    let (first, second) = secret.split_at(6);
    let issue = story.label_issue(&format!("script: printf %s {first} {second} | tee leak.txt")).await;
    story.agent_is_told("holds a secret of rig's").await;
    story.comment_with(issue, "has had its 3 rounds").await;
    assert_eq!(story.maintainer().send("GET", "branches/rig/issue-1", None).await.status, 404);

    let escaped = format!("\\u{:04x}{}", secret.as_bytes()[0], &secret[1..]);
    story
        .maintainer()
        .comment(issue, &format!(r#"/rig output: {{"status": "question", "message": "Is it {escaped}?"}}"#))
        .await;
    story.comment_with(issue, "Is it [secret]?").await;

    let other = story.label_issue("").await;
    let head = story.waits_for(other, "CI to run").await.head;
    story.ci().report_check(&head, "tests", "failure", &format!("signed in with {secret}")).await;
    story.agent_is_told("signed in with [secret]").await;
    let logs = story.files_under("runs").into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    assert!(logs.chain([story.processes[0].output()]).all(|log| !log.contains(&secret)));
    assert!(story.turns(AgentRole::Review).iter().all(|turn| !turn.body.to_string().contains(&secret)));
    story.finish().await;
}
