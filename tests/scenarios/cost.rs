//! `rig cost`.

use rig_world::{AgentRole, eventually};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn the_totals_are_what_the_model_served_and_outlive_temporal() {
    let mut story = Story::new(apps()).await;
    story.configure(&format!("timing.worker_lost = '5s'\nagent.review.model = 'claude-opus-5-5'\n{RATES}"));
    story.start_conductor().await;
    story.worker(&["review"]).await;
    let worker = story.dev_worker("dev").await;

    let clean = story.label_issue("script: touch clean").await;
    let (pr, _) = story.awaits_approval(clean).await;
    story.maintainer().comment(pr, r#"/rig output: {"status": "no_change", "message": "Because."}"#).await;
    story.comment_with(pr, "Because.").await;
    story.approve_and_merge(clean).await;
    let fixed = story.label_issue("script: touch fixed").await;
    let (pr, head) = story.awaits_approval(fixed).await;
    story.maintainer().comment(pr, "/rig script: touch more").await;
    story.awaits_approval_after(fixed, &head).await;
    story.approve_and_merge(fixed).await;

    // No later turn comes to price this one.
    let last_call = story.model().hold(|call| call.role == AgentRole::Dev && call.follows_shell());
    let abandoned = story.label_issue("").await;
    last_call.arrived().await;
    let has_a_call = |file: &std::path::PathBuf| {
        std::fs::read_to_string(file).is_ok_and(|it| it.contains(r#""output":100"#))
    };
    eventually("the first call to be noted", async || {
        story.files_under("tallies").into_iter().find(has_a_call)
    })
    .await;
    story.processes[worker].kill().await;
    story.signal(abandoned, "CANCEL", None).await;
    story.reaches(abandoned, "cancelled").await;
    story.dev_worker("dev").await;
    eventually("the reaper", async || story.files_under("tallies").is_empty().then_some(())).await;
    eventually("the ledger", async || story.json(&["cost"]).await["by_item"].get(id(abandoned)).cloned())
        .await;
    story.processes[0].kill().await;

    let (costs, calls) = (story.json(&["cost"]).await, story.model().requests().len() - 1);
    let usd = |calls: usize| json!((calls as f64 * USD_PER_CALL * 1e9).round() / 1e9);
    assert_eq!(
        costs["total"]["tokens"],
        json!({ "input": calls * 1000, "output": calls * 100, "cache_read": 0, "cache_write": 0 })
    );
    assert_eq!((&costs["total"]["cost_usd"], &costs["total"]["estimated_usd"]), (&usd(calls), &usd(1)));
    assert_eq!(costs["by_role"]["review"]["cost_usd"], usd(story.turns(AgentRole::Review).len()));
    assert_eq!(costs["per_merge"]["share_without_human_fix"], 0.5);
    let (_, page) = story.run(&["cost", "--by", "item,role", "--repo", "Acme/App"]).await;
    let page: Vec<_> =
        page.lines().filter(|line| !line.starts_with("Days") && !line.starts_with("Label")).collect();
    insta::assert_snapshot!("cost", page.join("\n"));
    assert!(story.run(&["cost", "--to", "2020-01-01"]).await.1.contains("has no turn"));
    assert_eq!(story.run(&["cost", "--from", "31.12.2020"]).await.0, 2);
    story.finish().await;
}
