//! `rig cost`.

use rig_lifecycle::reports::rates::{ByKind, Rates};
use rig_world::{AgentRole, Site, Tools, eventually};
use serde_json::{Value, json};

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

#[tokio::test]
async fn the_built_in_rates_are_those_of_the_pinned_claude_code() {
    let (story, site) = (Story::new(apps()).await, Site::start("127.0.0.1").await);
    let tokens = ByKind { input: 1000, output: 1000, cache_read: 50_000, cache_write: 2000 };
    let usage = json!({
        "input_tokens": 1000, "output_tokens": 1000, "cache_read_input_tokens": 50_000, "cache_creation_input_tokens": 2000,
        "cache_creation": { "ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 1000 },
    });
    let mut differences = Vec::new();
    for model in
        "opus-5-6 opus-5-5 opus-5 opus-4-5 sonnet-5-6 sonnet-5-5 sonnet-5 sonnet-4-6 haiku-5-5 haiku-4-5 \
        fable-5-2 fable-5-1 fable-5 mythos-5-2"
            .split(' ')
            .map(|name| format!("claude-{name}"))
    {
        let message =
            json!({ "id": "msg_1", "role": "assistant", "model": model, "content": [], "usage": usage });
        let events = [
            json!({ "type": "message_start", "message": message }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "Hello" } }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 1000 } }),
            json!({ "type": "message_stop" }),
        ];
        site.put(
            "/v1/messages",
            events.map(|it| format!("event: {}\ndata: {it}\n\n", text(&it["type"]))).concat(),
        );
        let mut claude = story.bare_command(&Tools::find().unwrap().claude);
        claude.env("ANTHROPIC_BASE_URL", &site.url).env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let output = claude
            .args(["-p", "Hello", "--output-format", "json", "--model", &model])
            .output()
            .await
            .unwrap();
        let theirs =
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["total_cost_usd"].as_f64().unwrap();
        let ours = Rates::default().price_call(&model, &tokens, 1000);
        differences.extend(((theirs - ours).abs() > 1e-9).then(|| format!("{model}: {theirs}, not {ours}")));
    }
    assert_eq!(differences, [""; 0]);
}
