//! Landing PRs that are behind their base.

use rig_world::{AgentRole, CiTrigger, Requests, eventually};
use serde_json::Value;

use crate::{replay, story::*};

const TRAIN: &str = "acme/app/train/main";

/// Each file gets an item. The base then moves, and all are approved and seated before the train first looks.
async fn board(story: &Story, files: &[&str]) -> Vec<u64> {
    let (mut issues, mut prs) = (Vec::new(), Vec::new());
    for file in files {
        issues.push(story.label_issue(&format!("script: echo one > {file}")).await);
        story.status_when(&id(*issues.last().unwrap()), "its PR", |it| it.pr > 0).await;
    }
    for issue in &issues {
        prs.push(story.awaits_approval(*issue).await.0);
    }
    story.maintainer().put_file("main", "moved.txt", "on").await;
    let first_look = story.github().hold(Requests::new("GET", "git/commits/*"));
    for pr in prs {
        story.maintainer().approve(pr).await;
    }
    let seats =
        async || story.client().await.memo::<Value>(TRAIN).await.ok()??["seats"].as_array().map(Vec::len);
    eventually("all to board", async || seats().await.filter(|count| *count == files.len())).await;
    first_look.release();
    issues
}

/// Waits until none is open, and no branch of one is left.
async fn trials(story: &Story) -> Vec<Value> {
    let is_the_trains = |name: &Value| text(name).starts_with("rig/train/");
    eventually("the train to tidy up", async || {
        let mut trials = story.maintainer().list("pulls?state=all").await;
        trials.retain(|it| is_the_trains(&it["head"]["ref"]));
        let has_a_branch =
            story.maintainer().list("branches").await.iter().any(|it| is_the_trains(&it["name"]));
        (!has_a_branch && trials.iter().all(|it| it["state"] == "closed" && it["merged_at"].is_null()))
            .then_some(trials)
    })
    .await
}

async fn tree_of(story: &Story, commit: &str) -> Value {
    story.maintainer().get(&format!("commits/{commit}")).await["commit"]["tree"]["sha"].clone()
}

#[tokio::test]
#[ignore = "slow"]
async fn three_prs_land_on_one_run_of_ci_though_rig_is_killed_as_it_begins() {
    let mut story = Story::with_rig(apps()).await;
    story.github().set_ci_trigger(CiTrigger::PullRequests);
    let issues = board(&story, &["a.txt", "b.txt", "c.txt"]).await;
    let landing = story.github().hold_reply(Requests::new("PUT", "pulls/*/merge").after(1));
    landing.arrived().await;
    story.processes[0].kill().await;
    landing.release();
    story.up().await;
    for issue in issues {
        assert_eq!(story.completes(&id(issue)).await.phase, "done");
    }

    let [trial] = &trials(&story).await[..] else { panic!("not one trial") };
    assert_eq!(tree_of(&story, "main").await, tree_of(&story, text(&trial["head"]["sha"])).await);
    assert_eq!(
        (story.merge_requests(), story.turns(AgentRole::Dev).len(), story.turns(AgentRole::Review).len()),
        (3, 3, 3)
    );
    replay::check_and_record(&story, "train", TRAIN).await;
    story.finish().await;
}

#[tokio::test]
async fn a_pr_that_breaks_the_combination_goes_back_to_its_session_and_the_others_land() {
    let story = Story::with_rig(apps()).await;
    let issues = board(&story, &["a.clash", "b.clash", "c.txt"]).await;
    let told = story.agent_is_told("two files clash").await.messages();
    assert!(told[0].contains("b.clash") && told[1].contains("Make the requested change (#2)"), "{told:?}");
    for issue in [issues[0], issues[2]] {
        assert_eq!(story.completes(&id(issue)).await.phase, "done");
    }

    assert_eq!(story.maintainer().file("main", "b.clash").await, None);
    assert_eq!(trials(&story).await.len(), 3, "all three, and the two prefixes");
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn where_ci_skips_drafts_prs_land_one_at_a_time_with_no_new_review() {
    let story = Story::with_rig(apps()).await;
    story.github().set_ci_trigger(CiTrigger::ReadyPullRequests);
    let mut last_head = String::new();
    for issue in board(&story, &["a.txt", "b.txt"]).await {
        let status = story.completes(&id(issue)).await;
        story.is_merged(issue, &status.head).await;
        if story.maintainer().pull(status.pr.into()).await["merge_commit_sha"]
            == story.maintainer().tip().await
        {
            last_head = status.head;
        }
    }

    assert_eq!(tree_of(&story, "main").await, tree_of(&story, &last_head).await);
    story.comment_with(trials(&story).await[0]["number"].as_u64().unwrap(), "land one at a time").await;
    assert_eq!(story.turns(AgentRole::Review).len(), 2);
    story.finish().await;
}

#[tokio::test]
async fn a_red_base_is_named_where_approval_is_asked_and_its_fix_lands() {
    let story = Story::with_rig(apps()).await;
    story.set_policy("incidents = 'off'").await;
    story.maintainer().put_file("main", "FAIL", "").await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    assert!(story.comment_with(pr, "ready for approval").await.contains("The base is red: `ci` fails there"));
    assert!(story.run(&["status", &issue.to_string()]).await.1.contains("The base is red"));

    story.approve_and_merge(issue).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn riders_that_are_paused_pushed_to_or_objected_to_leave_and_the_rest_land_by_priority() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let trial = story.github().hold(Requests::new("POST", "merges"));
    let issues = board(&story, &["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"]).await;
    trial.arrived().await;

    maintainer.comment(issues[0], "/rig pause").await;
    maintainer.put_file(&format!("rig/issue-{}", issues[1]), "more.txt", "").await;
    maintainer.review(issues[2] + 1, "REQUEST_CHANGES", "ask: Why?").await;
    maintainer.add_label(issues[4], "priority:high").await;
    eventually("the seats to change", async || {
        let train = story.client().await.memo::<Value>(TRAIN).await.ok()??;
        train["seats"]
            .as_array()?
            .iter()
            .map(|it| &it["rider"]["issue"])
            .eq([issues[4], issues[3]].map(Value::from).iter())
            .then_some(())
    })
    .await;
    trial.release();

    for issue in &issues[3..] {
        assert_eq!(story.completes(&id(*issue)).await.phase, "done");
    }
    let newest = maintainer.get(&format!("commits/{}", maintainer.tip().await)).await;
    assert_eq!((text(&newest["files"][0]["filename"]), story.merge_requests()), ("d.txt", 2));
    assert!(!trials(&story).await.is_empty());
    let folder = story.dir().join("digest");
    let digest = story.json(&["digest", "--out", folder.to_str().unwrap()]).await;
    assert_eq!(digest["counts"]["pull_requests"], 5, "{digest}");
    story.finish().await;
}
