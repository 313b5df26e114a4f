//! Money, the model's limits, GitHub's limits, and time.

use futures::future::join_all;
use rig_lifecycle::{
    calls::FleetStatus,
    contract::Start,
    issue,
    names::{Item, Repo},
};
use rig_proto::Signal;
use rig_world::{AgentRole, LimitKind, ModelError, RateLimit, Requests, eventually};
use serde_json::json;

use crate::story::*;

also_with!(codex:
    a_usage_limit_holds_all_work_and_tells_a_person_once,
);

#[tokio::test]
#[ignore = "slow"]
async fn thirty_issues_at_once_make_ten_prs_at_most_and_the_rest_say_so() {
    let mut story = Story::with_conductor(apps()).await;
    let issues = join_all((0..30).map(|_| story.label_issue(""))).await;
    let sorted = async |story: &Story, counts: (usize, usize)| {
        let temporal = story.client().await;
        eventually("the queue to settle", async || {
            let mut all = temporal.issues(0).await.ok()?;
            all.sort_by_key(|it| it.started);
            let waiting_for = |words| {
                all.iter()
                    .filter(|it| it.status.waiting_for.contains(words))
                    .map(|it| it.id.clone())
                    .collect()
            };
            let (admitted, queued): (Vec<_>, Vec<_>) =
                (waiting_for("a worker"), waiting_for("`caps.open_prs` is reached"));
            assert!(admitted.len() <= 10);
            ((admitted.len(), queued.len()) == counts).then_some((admitted, queued))
        })
        .await
    };
    let (admitted, queued) = sorted(&story, (10, 20)).await;
    let oldest = issues.into_iter().find(|issue| id(*issue) == queued[0]).unwrap();
    story.comment_with(oldest, "`caps.open_prs` is reached").await;

    story.processes[0].kill().await;
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.client().await.signal(&admitted[0], Signal::Cancel, &()).await.unwrap();
    assert!(sorted(&story, (10, 19)).await.0.contains(&queued[0]));
    story.finish().await;
}

#[tokio::test]
async fn the_daily_cap_queues_work_and_survives_a_restart() {
    let mut story = Story::new(apps()).await;
    story.configure(&format!("caps.daily_usd = {}", USD_PER_CALL * 2.9));
    story.up().await;
    let first = story.label_issue("").await;
    story.status_when(&format!("{}/review", id(2)), "its review", |it| it.cost_usd > 0.0).await;
    let second = story.label_issue("script: echo two > two.txt").await;
    assert_eq!(story.waits_for(second, "the daily cap of $0.02 is spent").await.phase, "queued");
    story.comment_with(second, "the operator raises `caps.daily_usd`").await;

    story.processes[0].interrupt().await;
    story.up().await;
    let fleet: FleetStatus = story.client().await.memo("fleet").await.unwrap().unwrap();
    assert!((fleet.billed_usd - 3.0 * USD_PER_CALL).abs() < 1e-9 && story.model().requests().len() == 3);
    story.processes[1].interrupt().await;
    story.configure("caps.daily_usd = 5");
    story.up().await;
    story.awaits_approval(first).await;
    story.awaits_approval(second).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_turn_that_reaches_a_cap_is_kept_and_goes_on_when_resumed() {
    let mut story = Story::new(apps()).await;
    story.configure("policy.max_turn_minutes = 1");
    story.up().await;
    let slow = story.label_issue("script: [ -e half.txt ] || { echo kept > half.txt; sleep 600; }").await;
    story.comment_with(slow, "the turn reached its time limit").await;
    assert!(story.discord().threads()[0].messages.iter().any(|it| it.content.contains("At work")));
    story.signal(slow, "RESUME", None).await;
    story.awaits_approval(slow).await;
    assert_eq!(story.maintainer().file("rig/issue-1", "half.txt").await.as_deref(), Some("kept\n"));

    story.set_policy(&format!("budget_usd = {}", USD_PER_CALL / 2.0)).await;
    let costly = story.label_issue("").await;
    story.comment_with(costly, "the budget is spent").await;
    story.processes[0].interrupt().await;
    story.configure("agent.max_model_calls = 1");
    story.set_policy("").await;
    story.up().await;
    story.signal(costly, "RESUME", None).await;
    story.comment_with(costly, "its limit of model calls").await;
    let told = async || {
        story.discord().threads()[1]
            .messages
            .iter()
            .find(|it| it.content.contains("limit of model calls"))
            .map(drop)
    };
    eventually("the thread to be told", told).await;
    story.finish().await;
}

async fn a_usage_limit_holds_all_work_and_tells_a_person_once() {
    let mut story = Story::new(apps()).await;
    story.configure("worker.slots = 1");
    let mut up = story.rig(&["up"]);
    up.env_remove("ANTHROPIC_API_KEY")
        .env("CLAUDE_CODE_OAUTH_TOKEN", &story.description().env["ANTHROPIC_API_KEY"]);
    story.start(up, "serves rig-review").await;
    let resets_at = jiff::Timestamp::now().as_second() + 25;
    story.model().fail(ModelError::UsageLimit { resets_at }, None, 1);
    let issues = [story.label_issue("script: touch one").await, story.label_issue("script: touch two").await];
    for issue in issues {
        assert!(story.awaits_approval(issue).await.0 > 0);
    }

    assert!(
        story.model().requests()[1..].iter().all(|call| call.time >= resets_at as f64),
        "nothing ran before the reset"
    );
    assert!(
        story.turns(AgentRole::Dev).iter().all(|turn| turn.messages().len() == 1),
        "the refused try left no trace"
    );
    let comments = [story.comments(issues[0]).await, story.comments(issues[1]).await].concat();
    assert_eq!(
        comments.iter().filter(|it| it.starts_with("<!-- rig:comment") && it.contains("usage limit")).count(),
        1
    );
    if !story.has_codex() {
        story.comment_with(issues[0], "(estimate)").await;
    }
    story.finish().await;
}

#[tokio::test]
async fn a_refused_key_waits_to_be_mended_and_overload_uses_the_fallback() {
    let mut story = Story::new(apps()).await;
    story.configure("agent.model = 'claude-opus-4-5'\nagent.fallback_model = 'claude-sonnet-4-5'");
    story.use_shared_temporal().await;
    let mut up = story.rig(&["up"]);
    up.env("ANTHROPIC_API_KEY", "revoked");
    story.start(up, "serves rig-review").await;
    let issue = story.label_issue("").await;
    story.comment_with(issue, "Put a key or token that works in its file").await;
    assert_eq!(story.waits_for(issue, "a working sign-in").await.phase, "queued");

    story.processes[0].interrupt().await;
    story.model().fail(ModelError::Overloaded, Some("claude-opus-4-5"), 3);
    story.up().await;
    story.awaits_approval(issue).await;
    assert!(story.model().requests().iter().any(|call| call.body["model"] == "claude-sonnet-4-5"));
    story.finish().await;
}

#[tokio::test]
async fn long_lists_are_read_whole_long_text_is_cut_and_rate_limits_are_obeyed() {
    let story = Story::with_rig(rig_world::Options { ci: rig_world::Ci::Manual, ..token() }).await;
    let maintainer = story.maintainer();
    let question = json!({ "status": "question", "message": "🦀".repeat(15_900) });
    let issue = story.label_issue(&format!("output: {question}")).await;
    story.comment_with(issue, "[cut here:").await;
    for n in 0..98 {
        story.outsider().comment(issue, &format!("Me too ({n}).")).await;
    }
    story.has_looked_again(issue).await;
    maintainer.comment(issue, "On the second page.").await;

    let head = story.waits_for(issue, "CI to run").await.head;
    story.signal(issue, "PAUSE", None).await;
    story.ci().report_check(&head, "oldest", "failure", "on the last page").await;
    for n in 0..100 {
        story.ci().report_check(&head, &format!("job {n}"), "success", "").await;
    }
    story.github().limit_rate(
        Requests::all(),
        1,
        RateLimit { kind: LimitKind::Secondary, status: 403, seconds: 4 },
    );
    story.signal(issue, "RESUME", None).await;
    story.agent_is_told("on the last page").await;

    // Only what was in flight already may follow the refusal.
    let by_rig: Vec<_> = story.github().requests().into_iter().filter(|it| it.by_rig).collect();
    let refused = by_rig.iter().find(|it| it.status == 403).unwrap().time;
    assert!(by_rig.iter().all(|it| !(refused + 2.0..refused + 4.0).contains(&it.time)));
    story.finish().await;
}

#[tokio::test]
async fn a_late_wait_and_a_sick_workflow_are_each_reported_once_and_an_alarm_is_withdrawn() {
    let mut story = Story::new(apps()).await;
    story.configure("deadlines.worker = '1s'\ntiming.poll = '200ms'");
    story.use_shared_temporal().await;
    let temporal = story.client().await;
    let conductor = story.start(story.rig(&["conductor"]), "Watching").await;
    let issue = story.label_issue("").await;
    story
        .comment_with(
            issue,
            "Still waiting for a worker on `rig-dev-linux`.\n\nStart one with `rig worker dev",
        )
        .await;
    story.has_looked_again(issue).await;

    let stuck = story.maintainer().open_issue("Stuck", "").await;
    let item = Item::new(&Repo { id: 1, name: "acme/app".parse().unwrap() }, stuck);
    let launch = rig_lifecycle::contract::Launch { start: Start::default(), ..issue::launch(&item) };
    temporal.launch(&launch, Signal::Refresh, &()).await.unwrap();
    story.maintainer().add_label(stuck, READY).await;
    story.comment_with(stuck, "stuck on an error in rig itself").await;

    story.processes[conductor].interrupt().await;
    assert!(
        story.temporal(&["workflow", "terminate", "-w", &id(issue)]).output().await.unwrap().status.success()
    );
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.comment_with(issue, "was stopped in Temporal").await;
    assert_eq!((story.comments(issue).await.len(), story.comments(stuck).await.len()), (3, 1));

    story.maintainer().remove_label(issue, READY).await;
    story.maintainer().add_label(issue, READY).await;
    story.reaches(issue, "queued").await;

    assert!(
        story.temporal(&["workflow", "terminate", "-w", &id(stuck)]).output().await.unwrap().status.success()
    );
    story.comment_with(stuck, "has recovered").await;
    story.finish().await;
}
