//! From a request to a plan, and on to its merges.

use rig_world::{AgentRole, MAINTAINER, Requests, TASKS_CHANNEL};

use crate::{dashboard::signed_in_as_the_operator, story::*};

also_with!(codex: a_command_that_is_polled_for_or_a_mention_asks_for_a_plan_and_a_cycle_goes_back);

async fn shows_a_plan(story: &Story, issue: u64, unlike: &str) -> String {
    let is_it =
        |it: &rig_proto::Status| it.waiting_for.contains("approval of plan") && it.approvable != unlike;
    story.status_when(&id(issue), "a plan", is_it).await.approvable
}

#[tokio::test]
async fn one_sentence_goes_through_a_question_a_revised_plan_and_a_kill_to_a_landed_stack() {
    let mut story = Story::new(apps()).await;
    story.configure("agent.architect = { model = 'claude-sonnet-4-5', instructions = 'THE TEAM SAYS' }");
    story.up().await;
    let maintainer = story.maintainer();
    let issue = maintainer.open_issue("Add coupons", "ask: Which kinds?").await;
    maintainer.add_label(issue, "agent-plan").await;
    story.comment_with(issue, "Which kinds?").await;
    maintainer.comment(issue, "step: table").await;
    let first = shows_a_plan(&story, issue, "").await;
    story.comment_with(issue, &format!("Plan `{}` is ready", &first[..7])).await;

    maintainer.comment(issue, "step: checkout").await;
    let second = shows_a_plan(&story, issue, &first).await;
    let shown = story.comment_with(issue, &format!("Plan `{}` is ready", &second[..7])).await;
    insta::assert_snapshot!("plan", steady(&shown));
    maintainer.comment(issue, &format!("/rig approve {}", &first[..7])).await;
    story.comment_with(issue, "was not taken").await;
    let turns = story.turns(AgentRole::Plan);
    let last = turns.last().unwrap();
    assert!(turns.len() == 3 && last.messages().concat().contains("Which kinds?"), "one session was resumed");
    assert!(
        last.body["model"] == "claude-sonnet-4-5"
            && last.body["system"].to_string().contains("THE TEAM SAYS")
    );
    assert_eq!(maintainer.list("issues?state=all").await.len(), 1);

    let linking = story.github().hold_reply(Requests::new("POST", "dependencies/blocked_by"));
    maintainer.comment(issue, &format!("/rig approve {}", &second[..7])).await;
    linking.arrived().await;
    story.processes[0].kill().await;
    linking.release();
    story.up().await;

    let steps = [story.issue_titled("table").await.0, story.issue_titled("checkout").await.0];
    let prs = [story.awaits_approval(steps[0]).await.0, story.awaits_approval(steps[1]).await.0];
    assert_eq!(story.maintainer().pull(prs[1]).await["base"]["ref"], format!("rig/issue-{}", steps[0]));
    for pr in prs {
        story.maintainer().approve(pr).await;
    }
    assert_eq!(story.completes(&id(issue)).await.phase, "done");
    assert_eq!(story.maintainer().file("main", "checkout.txt").await.unwrap(), "checkout\n");
    assert_eq!(
        (story.maintainer().list("issues?state=all").await.len(), story.turns(AgentRole::Dev).len()),
        (5, 2)
    );
    story.finish().await;
}

#[tokio::test]
async fn a_dev_agent_asks_for_a_plan_and_keeps_its_work_when_that_has_one_step() {
    let story = Story::with_rig(apps()).await;
    let asks = r#"output: {"status":"plan","message":"TOO LARGE"}"#;
    let issue = story.label_issue(&format!("first: echo >> begun.txt\n{asks}")).await;
    shows_a_plan(&story, issue, "").await;
    let told = story.turns(AgentRole::Plan)[0].body["messages"].to_string();
    assert!(told.contains("TOO LARGE") && !told.contains("tool_use"), "{told}");

    let (code, said) = story.run(&["approve", &issue.to_string()]).await;
    assert!(code == 0 && said.contains("change.txt exists"), "{said}");
    story.approve_and_merge(issue).await;
    assert_eq!(story.maintainer().file("main", "begun.txt").await.unwrap(), "\n\n");
    assert_eq!(story.maintainer().list("issues?state=all").await.len(), 2);
    story.assert_each_call_was_priced_once(issue, 0).await;
    story.finish().await;
}

async fn a_command_that_is_polled_for_or_a_mention_asks_for_a_plan_and_a_cycle_goes_back() {
    let story = Story::with_rig(token()).await;
    let cycle = r#"output: {"plan":{"approach":"a","steps":[{"title":"t","body":"b","done_when":"d","blocked_by":[1]}]}}"#;
    let issue = story.maintainer().open_issue("Add coupons", cycle).await;
    story.maintainer().comment(issue, "/rig plan").await;
    shows_a_plan(&story, issue, "").await;
    assert!(story.turns(AgentRole::Plan)[1].messages().concat().contains("no cycle"));

    story.chat().say(MAINTAINER, TASKS_CHANNEL, &story.chat().to_rig("Plan the gift cards")).await;
    let version = shows_a_plan(&story, story.issue_titled("gift cards").await.0, "").await;
    let thread = story.thread_with(&version[..7]).await;
    assert!(story.turns(AgentRole::Dev).is_empty());
    story.chat().say(MAINTAINER, thread, "/rig approve").await;
    story.agent_is_told("has approved this plan").await;

    let browser = signed_in_as_the_operator(&story).await;
    browser.open(&format!("/review?item=acme/app%23{issue}")).await;
    browser.sees("#plan", "change.txt exists").await;
    browser.inspect("plan").await;
    browser.run("document.querySelector('#approve').submit()").await;
    story.awaits_approval(issue).await;
    browser.close().await;
    story.finish().await;
}
