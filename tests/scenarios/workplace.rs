//! The sandbox as a place to work: its tools, its files, its caps, and what the agent is told of it.

use rig_world::{AgentRole, Tools};

use crate::{story::*, working_copy::WorkingCopy};

also_with!(codex container:
    past_a_cap_only_that_turn_ends_and_the_agent_is_told_why,
);

#[tokio::test]
async fn installed_tools_start_a_server_outlasts_its_command_and_any_file_can_change() {
    let mut story = Story::new(apps()).await;
    let _company = story.join_a_company().await;
    let prettier = Tools::find().unwrap().package_file("prettier");
    story.configure(&format!("policy.approval = 'auto'\nsandbox.read = ['{}']", prettier.display()));
    story.maintainer().put_file("main", "CLAUDE.md", "Indent with two spaces.\n").await;
    story.up().await;
    let files = ".vscode/settings.json .claude/settings.json .claude/skills/a/SKILL.md .mcp.json .gitmodules .idea/a.xml";
    let script = format!(
        "node {}/bin/prettier.cjs --check . | tail -n 1; \
         java -version 2> /dev/null && mvn -version > /dev/null 2>&1 && echo java; \
         chromium --headless --no-sandbox --dump-dom http://localhost:8000 2> /dev/null | grep -o served; \
         for f in {files}; do mkdir -p $(dirname $f); touch $f; done",
        prettier.display()
    );
    let serve = r#"node -e 'http.createServer((_, r) => r.end("served")).listen(8000)' > /tmp/log 2>&1 & until curl -s localhost:8000; do sleep 0.1; done"#;
    let issue =
        story.label_issue(&format!("first: {serve}\nscript: {{ {script}; }} > printed.txt 2>&1")).await;

    // Although approval is automatic, since the change is to an agent's settings.
    story.awaits_approval(issue).await;
    let printed = story.maintainer().file("rig/issue-1", "printed.txt").await.unwrap();
    assert_eq!(printed, "All matched files use Prettier code style!\njava\nserved\n");
    for file in files.split(' ') {
        assert!(story.maintainer().file("rig/issue-1", file).await.is_some(), "{file}");
    }
    let first = story.turns(AgentRole::Dev).remove(0).body;
    assert!(first["messages"].to_string().contains("Indent with two spaces."));
    assert!(first["tools"].to_string().contains("3600000"), "a command may take the whole turn");
    story.finish().await;
}

async fn past_a_cap_only_that_turn_ends_and_the_agent_is_told_why() {
    let mut story = Story::new(apps()).await;
    story.configure("sandbox = { memory = '1GB', processes = 60, disk = '50 MB' }");
    story.up().await;
    let bystander = story.label_issue("script: touch waiting; until [ -e go-on ]; do sleep 0.1; done").await;
    for (script, resource) in [
        ("perl -e '$kept .= 1 x 1e6 for 1..1200; sleep 999'", "memory"),
        ("for i in $(seq 100); do sleep 999 & done; wait", "processes"),
        ("head -c 60000000 /dev/zero >> ~/large; sleep 999", "disk"),
    ] {
        let issue = story.label_issue(&format!("script: {script}")).await;
        story.agent_is_told(&format!("because of their use of {resource}")).await;
        // The scripted agent does the same again, and then it is for a person to say.
        story.comment_with(issue, &format!("`sandbox.{resource}`")).await;
    }
    let waiting = story.in_clones("waiting").remove(0);
    std::fs::write(waiting.with_file_name("go-on"), "").unwrap();
    story.awaits_approval(bystander).await;
    assert_eq!(story.turns(AgentRole::Dev).iter().filter(|it| it.messages()[0].contains("go-on")).count(), 1);
    story.finish().await;
}

#[tokio::test]
async fn a_missing_tool_or_version_is_told_to_the_agent_on_the_issue_and_by_doctor() {
    let mut story = Story::new(apps()).await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    copy.write(&[("Podfile.lock", ""), (".nvmrc", "4\r\n"), ("package.json", "{}")]);
    copy.push().await;
    let lacks = [
        ".nvmrc: pins a version that the worker lacks (v",
        "Podfile.lock: needs pod, which is not installed",
    ];

    let (code, report) = story.run(&["doctor", "--build"]).await;
    assert!(code == 0 && report.contains("ok    acme/app build: package.json: done"), "{report}");
    assert!(story.model().requests().is_empty());
    let (_, plain) = story.run(&["doctor"]).await;
    story.up().await;
    let issue = story.label_issue("").await;
    let comment = story.comment_with(issue, "The worker lacks").await;
    let prompt = story.turns(AgentRole::Dev)[0].body["system"].to_string();
    for text in [report, plain, comment, prompt] {
        assert!(lacks.iter().all(|line| text.contains(line)), "{text}");
    }

    story.set_policy("setup = 'echo no such script; exit 1'").await;
    let (code, report) = story.run(&["doctor", "--build"]).await;
    assert!(code == 1 && report.contains("the policy's setup: failed\n      no such script"), "{report}");
    story.finish().await;
}

#[tokio::test]
async fn an_old_claude_code_is_refused_at_start_and_an_update_under_a_running_worker_does_no_harm() {
    let mut story = Story::new(apps()).await;
    let installed = story.dir().join("claude");
    std::fs::copy(Tools::find().unwrap().claude, &installed).unwrap();
    story.configure("agent.claude = './claude'");
    story.up().await;

    std::fs::remove_file(&installed).unwrap();
    story.add_program("old", "echo '2.1.240 (Claude Code)'");
    std::fs::rename(story.dir().join("bin/old"), &installed).unwrap();
    assert_eq!(story.agent_runs("echo works").await, "works\n");
    let (code, output) = story.run(&["worker", "dev", "--name", "later"]).await;
    assert!(code != 0 && output.contains("Claude Code 2.1.240 is too old; to get 2.1.358"), "{output}");
    story.finish().await;
}
