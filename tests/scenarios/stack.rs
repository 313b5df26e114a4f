//! Items that begin on their blocker's PR.

use rig_world::{AgentRole, CiTrigger, Requests, eventually};
use serde_json::{Value, json};

use crate::{replay, smoke, story::*};

/// Each script gets an item that the one before blocks. Returns each issue with its PR, once all wait for approval.
pub async fn stack(story: &Story, scripts: &[&str]) -> Vec<(u64, u64)> {
    let (mut issues, mut stack) = (Vec::<u64>::new(), Vec::new());
    for script in scripts {
        let blocker = issues.last().map(|it| format!("Blocked by #{it}\n")).unwrap_or_default();
        issues.push(story.label_issue(&format!("{blocker}script: {script}")).await);
    }
    for issue in issues {
        stack.push((issue, story.awaits_approval(issue).await.0));
    }
    stack
}

/// The lines that a PR shows as added or removed.
async fn shown(story: &Story, pr: u64) -> Vec<String> {
    let files = story.maintainer().list(&format!("pulls/{pr}/files")).await;
    let lines = files.iter().flat_map(|file| text(&file["patch"]).lines());
    lines.filter(|line| line.starts_with(['+', '-'])).map(String::from).collect()
}

async fn description_begins(story: &Story, pr: u64, words: &str) {
    let first_line = |pull: Value| text(&pull["body"]).lines().nth(1).map(String::from);
    eventually(words, async || first_line(story.maintainer().pull(pr).await).filter(|it| it.contains(words)))
        .await;
}

async fn all_land(story: &Story, stack: &[(u64, u64)]) {
    for (issue, pr) in stack {
        assert_eq!(story.completes(&id(*issue)).await.phase, "done");
        assert_eq!(story.maintainer().pull(*pr).await["base"]["ref"], "main");
    }
    let branches = story.maintainer().list("branches").await;
    assert_eq!(branches.iter().map(|it| text(&it["name"])).collect::<Vec<_>>(), ["main"]);
    let turns = [AgentRole::Dev, AgentRole::Review].map(|role| story.turns(role).len());
    assert_eq!(turns, [stack.len(); 2], "each item had one turn and one review");
}

#[tokio::test]
#[ignore = "slow"]
async fn a_chain_of_five_is_written_in_a_night_and_lands_in_one_sitting_through_a_kill() {
    let mut story = Story::with_rig(apps()).await;
    let scripts = ["one", "two", "three", "four", "five"].map(|word| format!("echo {word} > line.txt"));
    let stack = stack(&story, &scripts.each_ref().map(String::as_str)).await;
    let [first, second, third, ..] = stack[..] else { unreachable!() };

    assert_eq!(shown(&story, third.1).await, ["-two", "+three"]);
    description_begins(&story, first.1, "the first PR of a stack").await;
    let below = format!("#{} and #{}", first.1, second.1);
    description_begins(
        &story,
        third.1,
        &format!("PR 3 of a stack, and shows only its own change. It lands after {below}."),
    )
    .await;
    assert!(story.comment_with(third.1, "ready for approval").await.contains(&format!("stacked on {below}")));
    assert!(story.next(third.0).await.ends_with(&format!("Stacked on {below}.")));

    let restack = story.github().hold_reply(Requests::new("PATCH", "git/refs/heads/rig/issue-3"));
    for place in [4, 1, 3, 2] {
        story.maintainer().approve(stack[place].1).await;
    }
    story.waits_for(second.0, &format!("#{} to land", first.1)).await;
    assert_eq!(story.merge_requests(), 0);
    story.maintainer().approve(first.1).await;
    restack.arrived().await;
    story.processes[0].kill().await;
    restack.release();
    story.up().await;

    all_land(&story, &stack).await;
    assert_eq!(story.maintainer().file("main", "line.txt").await.unwrap(), "five\n");
    replay::check_and_record(&story, "stacked", &id(third.0)).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_stack_lands_by_merges_where_ci_runs_only_for_the_trunk_and_github_retargets() {
    let mut story = Story::new(token()).await;
    story.configure("policy.merge_method = 'merge'\ndeadlines.checks_appear = '3s'");
    story.github().set_ci_trigger(CiTrigger::PullRequestsIntoTheDefaultBranch);
    story.maintainer().patch("", json!({ "delete_branch_on_merge": true })).await;
    story.up().await;
    let stack =
        stack(&story, &["echo one > line.txt", "echo two > line.txt", "echo three > other.txt"]).await;

    for (_, pr) in stack.iter().rev() {
        let request = story.comment_with(*pr, "ready for approval").await;
        assert_eq!(request.contains("CI is still to come"), *pr != stack[0].1, "{request}");
        story.maintainer().comment(*pr, "/rig approve").await;
    }
    all_land(&story, &stack).await;
    for (_, pr) in stack {
        let checks = story
            .maintainer()
            .get(&format!("commits/{}/check-runs", story.maintainer().head(pr).await))
            .await;
        assert_eq!(checks["check_runs"][0]["conclusion"], "success");
    }
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_change_below_flows_up_and_only_a_real_conflict_resumes_the_agent() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    maintainer.put_file("main", "AGENTS.md", "THE TRUNK'S WORDS").await;
    let plant = [
        "echo one > line.txt; echo PLANTED > AGENTS.md; mkdir -p .github .claude/skills/a",
        r"printf -- '---\nname: a\ndescription: PLANTED\n---\n' > .claude/skills/a/SKILL.md",
        r#"echo 'setup = "echo ran > ~/planted"' > .github/rig.toml"#,
    ];
    // If that `setup` ran, the upper PR would show it.
    let stack = stack(&story, &[&plant.join("; "), "echo two > line.txt; cat ~/planted >> line.txt"]).await;
    let [(_, lower), (issue, upper)] = stack[..] else { unreachable!() };
    for role in [AgentRole::Dev, AgentRole::Review] {
        let instructions = story.turns(role)[1].body["system"].to_string();
        assert!(instructions.contains("THE TRUNK'S WORDS") && !instructions.contains("PLANTED"));
    }

    let before = maintainer.head(upper).await;
    maintainer.comment(lower, "/rig script: echo more > more.txt").await;
    let followed = story.awaits_approval_after(issue, &before).await;
    assert_eq!(
        (maintainer.file(&followed, "more.txt").await.is_some(), story.turns(AgentRole::Dev).len()),
        (true, 3)
    );

    // A person rewrites the lower PR, to drop its last commit.
    let first_commit = maintainer.list(&format!("pulls/{lower}/commits")).await[0]["sha"].clone();
    maintainer.patch("git/refs/heads/rig/issue-1", json!({ "sha": first_commit, "force": true })).await;
    story.waits_for(1, "to show rig's last push").await;
    maintainer.comment(lower, "/rig resume").await;
    let rewritten = story.awaits_approval_after(issue, &followed).await;
    assert_eq!((maintainer.file(&rewritten, "more.txt").await, story.turns(AgentRole::Dev).len()), (None, 3));
    assert_eq!(shown(&story, upper).await, ["-one", "+two"]);

    maintainer.put_file("rig/issue-1", "line.txt", "uno\n").await;
    let told = story.agent_is_told("what is below it has changed").await.messages();
    assert!(told[0].contains("echo two") && told[1].contains("Write line.txt"), "{told:?}");
    let resolved = story.awaits_approval_after(issue, &rewritten).await;
    assert_eq!(
        maintainer.get(&format!("commits/{resolved}")).await["parents"][1]["sha"],
        maintainer.head(lower).await
    );
    story.finish().await;
}

#[tokio::test]
async fn a_cancelled_lower_pr_blocks_the_upper_one_and_none_of_its_code_lands() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let stack = stack(&story, &["echo no > unapproved.txt", "echo yes > approved.txt"]).await;
    let [(_, lower), (issue, upper)] = stack[..] else { unreachable!() };

    maintainer.approve(upper).await;
    maintainer.comment(lower, "/rig cancel").await;
    story.comment_with(upper, &format!("it is stacked on #{lower}, whose item was cancelled")).await;
    maintainer.patch(&format!("pulls/{upper}"), json!({ "base": "main" })).await;
    story.has_looked_again(issue).await;
    assert_eq!(story.merge_requests(), 0);

    maintainer.comment(upper, "/rig resume").await;
    assert_eq!(story.completes(&id(issue)).await.phase, "done");
    assert_eq!(maintainer.file("main", "unapproved.txt").await, None);
    assert!(maintainer.file("main", "approved.txt").await.is_some());
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn people_merge_by_hand_above_and_below() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let stack =
        stack(&story, &["echo one > line.txt", "echo two > line.txt", "echo three > other.txt"]).await;
    let [(_, first), (middle, second), (top, third)] = stack[..] else { unreachable!() };

    // The approval of the second is for less than that PR has after this merge.
    let approved = maintainer.head(second).await;
    maintainer.approve(second).await;
    maintainer.put(&format!("pulls/{third}/merge"), json!({ "merge_method": "merge" })).await;
    story.waits_for(top, &format!("#{second}, on which it is stacked")).await;
    let folded = story.awaits_approval_after(middle, &approved).await;

    // As `gh pr merge --delete-branch` does it, which closes the PR above.
    maintainer.put(&format!("pulls/{first}/merge"), json!({ "merge_method": "squash" })).await;
    maintainer.delete("git/refs/heads/rig/issue-1").await;
    story.awaits_approval_after(middle, &folded).await;
    assert_eq!(shown(&story, second).await, ["-one", "+two", "+three"]);
    assert_eq!(maintainer.issue(top).await["state"], "open");

    story.approve_and_merge(middle).await;
    assert_eq!(story.completes(&id(top)).await.phase, "done");
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn the_upper_pr_waits_for_the_smoke_check_below_and_is_blocked_by_a_revert() {
    let story = Story::with_rig(apps()).await;
    story.set_policy("smoke = ['smoke']").await;
    let stack = stack(&story, &["echo no > broken.txt", "echo yes > other.txt"]).await;
    let [(lower_issue, lower), (issue, upper)] = stack[..] else { unreachable!() };
    story.maintainer().approve(upper).await;

    let merge = smoke::land(&story, lower_issue).await;
    story.ci().report_check(&merge, "smoke", "failure", "The page is down.").await;
    story.agent_is_told("a smoke check failed").await;
    story.has_looked_again(issue).await;
    assert_eq!(story.maintainer().pull(upper).await["base"]["ref"], "rig/issue-1");

    let file = story.maintainer().get("contents/broken.txt").await;
    let revert = json!({ "message": format!("Revert\n\nThis reverts commit {merge}."), "sha": file["sha"] });
    assert_eq!(story.maintainer().send("DELETE", "contents/broken.txt", Some(revert)).await.status, 200);
    story.maintainer().comment(lower_issue, "/rig cancel").await;
    story.comment_with(upper, &format!("it is stacked on #{lower}, which was reverted")).await;
    assert_eq!(story.merge_requests(), 1);
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_full_stack_makes_room_for_the_prerequisite_of_its_first_pr_and_a_red_check_says_what_changed() {
    let mut story = Story::new(apps()).await;
    story.configure("caps.open_prs = 2");
    story.up().await;
    let stack = stack(&story, &["echo one > one.txt", "echo two > two.clash"]).await;
    let other = story.label_issue("ask: Is there room?").await;
    story.waits_for(other, "caps.open_prs").await;

    let needs = json!({ "status": "prerequisite", "message": "Not yet.", "prerequisite": { "title": "First", "body": "" } });
    story.maintainer().comment(stack[0].1, &format!("/rig output: {needs}")).await;
    let (prerequisite, _) = story.issue_titled("First").await;
    story.reaches(other, "asking").await;
    story.approve_and_merge(prerequisite).await;

    story.agent_is_told("The prerequisite that you asked for").await;
    story.awaits_approval(stack[0].0).await;
    story.maintainer().put_file("rig/issue-1", "one.clash", "").await;
    let told = story.agent_is_told("two files clash").await.messages();
    assert!(told[0].contains("two.clash") && told[1].contains("Write one.clash"), "{told:?}");
    story.finish().await;
}
