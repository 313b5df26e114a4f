//! Parents and their sub-issues, and the issues that agents file.

use rig_world::{AgentRole, Role, eventually};
use serde_json::json;

use crate::story::*;

async fn part_of(story: &Story, parent: u64, title: &str, body: &str) -> u64 {
    let issue = story.maintainer().open_issue(title, body).await;
    story.maintainer().add_sub_issue(parent, issue).await;
    issue
}

#[tokio::test]
#[ignore = "slow"]
async fn a_diamond_of_twelve_is_drained_in_a_valid_order_on_two_workers_through_a_kill() {
    const BLOCKERS: [&[usize]; 12] =
        [&[], &[0], &[0], &[0], &[1], &[1, 2], &[2, 3], &[3], &[4, 5], &[5, 6], &[6, 7], &[8, 9, 10]];
    let mut story = Story::new(apps()).await;
    story.configure("policy.approval = 'auto'\nworker.slots = 1");
    story.unset("discord");
    let (maintainer, mut parts) = (story.maintainer(), Vec::new());
    let plan = maintainer.open_issue("The plan", "THE WHOLE PLAN").await;
    for (index, blockers) in BLOCKERS.into_iter().enumerate() {
        // Its file names those of its blockers that were in its base.
        let files: String = blockers.iter().map(|it| format!("part-{it} ")).collect();
        let script = format!("script: ls -v README.md {files}> part-{index}");
        let (in_the_body, on_github) = blockers.split_at(blockers.len().min(1));
        let lines: String = in_the_body.iter().map(|it| format!("Blocked by #{}\n", parts[*it])).collect();
        parts.push(part_of(&story, plan, &format!("Part {index}"), &(lines + &script)).await);
        for blocker in on_github {
            maintainer.add_blocker(parts[index], parts[*blocker]).await;
        }
    }
    let conductor = story.start_conductor().await;
    let workers = [story.dev_worker("one").await, story.dev_worker("two").await];
    story.worker(&["review"]).await;
    let side_by_side = ["# Part 1\n", "# Part 2\n", "# Part 3\n"];
    let in_the_second_layer = move |call: &rig_world::ModelRequest| {
        call.role == AgentRole::Dev && side_by_side.iter().any(|it| call.messages()[0].contains(it))
    };
    let turns = [story.model().hold(in_the_second_layer), story.model().hold(in_the_second_layer)];
    maintainer.add_label(plan, READY).await;

    for turn in &turns {
        turn.arrived().await;
    }
    story.comment_with(plan, "1 of 12 sub-issues done").await;
    story.processes[conductor].kill().await;
    story.processes[workers[0]].kill().await;
    drop(turns);
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.dev_worker("one").await;

    for (index, part) in parts.iter().enumerate() {
        assert_eq!(story.completes(&id(*part)).await.phase, "done");
        let expected: String = BLOCKERS[index].iter().map(|it| format!("part-{it}\n")).collect();
        assert_eq!(
            maintainer.file("main", &format!("part-{index}")).await.unwrap(),
            format!("README.md\n{expected}")
        );
    }
    assert_eq!(story.completes(&id(plan)).await.phase, "done");
    assert_eq!(maintainer.issue(plan).await["state"], "closed");
    assert_eq!(maintainer.pulls().await.len(), 12);
    let told = story.agent_is_told("> part-11").await.messages().concat();
    assert!(told.contains("THE WHOLE PLAN") && told.matches("<result from=").count() == 11, "{told}");
    story.comment_with(plan, "12 of 12 sub-issues done").await;
    story.finish().await;
}

#[tokio::test]
async fn a_pause_the_budget_and_a_cancel_reach_down_and_outsiders_issues_are_not_started() {
    let mut story = Story::new(apps()).await;
    story.configure("policy.convoy_budget_usd = 0.01");
    story.up().await;
    let (maintainer, triager) = (story.maintainer(), story.add_user("triager", Role::Triage));
    let plan = maintainer.open_issue("The plan", "OUTERMOST").await;
    let middle = part_of(&story, plan, "A phase", "IN BETWEEN").await;
    let leaf = part_of(&story, middle, "A step", "ask: Which way?").await;
    let (theirs, added) =
        (story.outsider().open_issue("Theirs", "ask: Mine?").await, maintainer.open_issue("Old", "").await);
    maintainer.add_sub_issue(plan, theirs).await;
    triager.add_sub_issue(plan, added).await;
    maintainer.add_label(plan, READY).await;

    story.reaches(leaf, "asking").await;
    let told = story.agent_is_told("Which way?").await.messages().concat();
    assert!(told.find("OUTERMOST").unwrap() < told.find("IN BETWEEN").unwrap());
    story.comment_with(plan, &format!("Read #{theirs}, and add `agent-ready` to it yourself")).await;
    maintainer.close_issue(theirs, "not_planned").await;
    story.comment_with(plan, &format!("wrote or added the sub-issue #{added}")).await;
    assert_eq!([story.labels(theirs).await, story.labels(added).await], [[""; 0]; 2]);
    maintainer.patch(&format!("issues/{added}"), json!({ "body": "Blocked by #4" })).await;
    maintainer.add_label(added, READY).await;
    story.reaches(added, "blocked").await;
    story.waits_for(plan, "its sub-issues").await;
    maintainer.comment(plan, "/rig how is it going?").await;
    story.comment_with(plan, "No agent works on this issue itself").await;

    maintainer.comment(plan, "/rig pause").await;
    story.reaches(leaf, "paused").await;
    maintainer.comment(leaf, "/rig ask: And now?").await;
    story.has_looked_again(leaf).await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 1);
    maintainer.comment(plan, "/rig resume").await;
    story.comment_with(plan, "the budget of $0.01 is spent").await;
    maintainer.comment(leaf, "/rig ask: And then?").await;
    story.waits_for(leaf, &format!("more budget for #{plan}")).await;
    assert_eq!(story.turns(AgentRole::Dev).len(), 2);
    maintainer.comment(plan, "/rig resume").await;
    story.agent_is_told("And then?").await;

    maintainer.comment(plan, "/rig cancel").await;
    for issue in [leaf, middle, added, plan] {
        assert_eq!(story.completes(&id(issue)).await.phase, "cancelled");
    }
    story.finish().await;
}

fn needs(title: &str, body: &str) -> String {
    let outcome = json!({ "status": "prerequisite", "message": "Not yet.", "prerequisite": { "title": title, "body": body } });
    format!("output: {outcome}")
}

#[tokio::test]
async fn prerequisites_are_worked_last_in_first_out_even_with_room_for_one_pr() {
    let mut story = Story::new(token()).await;
    story.configure("policy.approval = 'auto'\ncaps.open_prs = 1");
    story.up().await;
    let maintainer = story.maintainer();
    let lost_reply = rig_world::Requests::new("POST", "issues");
    let issue = story.label_issue(&needs("Second", &needs("Third", "script: touch third.txt"))).await;
    story.github().lose_reply(lost_reply);

    story.comment_with(issue, "The agent needs #2 first").await;
    let resumed = story.agent_is_told("The prerequisite that you asked for, #2, is done").await;
    assert_eq!(resumed.messages().len(), 2, "it is the same session");
    let head = story.completes(&id(issue)).await.head;
    assert!(maintainer.file(&head, "third.txt").await.is_some());
    let branches: Vec<_> =
        maintainer.pulls().await.iter().map(|it| text(&it["head"]["ref"]).to_owned()).collect();
    assert_eq!(branches, ["rig/issue-3", "rig/issue-2", "rig/issue-1"]);
    assert_eq!(maintainer.get("issues/3/parent").await["number"], 2);
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_convoy_drains_the_follow_ups_that_it_needs_and_depth_is_capped() {
    let mut story = Story::new(apps()).await;
    story.configure("policy.approval = 'auto'");
    story.up().await;
    let maintainer = story.maintainer();
    let follow_ups = json!([
        { "title": "Needed", "body": needs("Two deep", &needs("Three deep", &needs("Too deep", ""))), "needed": true },
        { "title": "Nice to have", "body": "Ask @maintainer." },
    ]);
    let outcome = json!({ "status": "question", "message": "Go on?", "follow_ups": follow_ups });
    let plan = maintainer.open_issue("The plan", "").await;
    let part = part_of(&story, plan, "A part", &format!("output: {outcome}")).await;
    maintainer.add_label(plan, READY).await;

    let ((needed, _), (nice, body)) =
        (story.issue_titled("Needed").await, story.issue_titled("Nice to have").await);
    assert!(!body.contains("@maintainer"), "{body}");
    story.waits_for(needed, &format!("#{part}, which it is blocked by")).await;
    maintainer.comment(part, "Yes.").await;
    let (deepest, _) = story.issue_titled("Three deep").await;
    story.comment_with(deepest, "they may go 3 deep").await;
    assert_eq!((story.labels(nice).await.len(), story.reaches(plan, "working").await.notes.len()), (0, 1));

    maintainer.close_issue(deepest, "not_planned").await;
    story.agent_is_told("was closed, and rig merged nothing for it").await;
    eventually("the plan's closing", async || {
        (maintainer.issue(plan).await["state"] == "closed").then_some(())
    })
    .await;
    assert_eq!(maintainer.issue(needed).await["state_reason"], "completed");
    story.finish().await;
}
