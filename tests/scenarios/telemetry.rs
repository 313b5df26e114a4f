//! Traces, metrics and logs.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use prost::Message;
use rig_world::{Listener, eventually};
use serde_json::Value;

use crate::story::*;

/// The names from a span up to the root of its trace.
fn lineage<'a>(span: &'a Span, all: &'a [Span]) -> Vec<&'a str> {
    let parent = |span: &&Span| {
        all.iter().find(|it| it.span_id == span.parent_span_id && it.trace_id == span.trace_id)
    };
    std::iter::successors(Some(span), parent).map(|span| span.name.as_str()).collect()
}

#[tokio::test]
async fn an_item_is_traced_counted_and_logged_across_processes() {
    let spans: Arc<Mutex<Vec<Span>>> = Arc::default();
    let received = spans.clone();
    let receive = async move |body: Bytes| {
        let batches = ExportTraceServiceRequest::decode(body).unwrap().resource_spans;
        received
            .lock()
            .unwrap()
            .extend(batches.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans));
    };
    let collector = Listener::bind().await.unwrap().serve(Router::new().route("/v1/traces", post(receive)));
    let mut story = Story::new(apps()).await;
    // With polling out of the way, only the webhook can have started the item.
    story.configure(&format!("log.format = 'json'\ntiming.poll = '1h'\n{RATES}"));
    story.set_variable("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    story.set_variable("OTEL_BSP_SCHEDULE_DELAY", 200);
    let conductor = story.start_conductor().await;
    let worker = story.dev_worker("dev-1").await;
    let issue = story.label_issue("ask: Which way?").await;
    story.reaches(issue, "asking").await;

    for call in ["ClaimIssue", "DevTurn"] {
        let is_traced = async || {
            let all = spans.lock().unwrap();
            all.iter()
                .any(|span| lineage(span, &all) == ["GitHub", call, "webhook", "POST /webhooks/github"])
                .then_some(())
        };
        eventually(&format!("a trace from the webhook through {call} to GitHub"), is_traced).await;
    }

    let client = rig_world::client().unwrap();
    let scrape =
        async || client.get(format!("{}/metrics", story.rig_url())).send().await.ok()?.text().await.ok();
    let expected = [
        "rig_items{phase=\"asking\"} 1\n",
        "rig_items{phase=\"working\"} 0\n",
        "rig_turn_seconds_count{role=\"dev\"} 1\n",
        "rig_queue_wait_seconds_count{queue=\"rig-dev-linux\"} 1\n",
        "rig_cost_usd_total{role=\"dev\"} 0.006",
        "rig_spent_today_usd{kind=\"billed\"} 0.006",
        "rig_workers{state=\"up\"} 1\n",
        "rig_github_requests_left{account=\"rig-dev[bot]\"} 49",
    ];
    eventually("the metrics", async || {
        scrape().await.filter(|text| expected.iter().all(|line| text.contains(line)))
    })
    .await;

    for (process, words) in [(conductor, "The agent has a question"), (worker, "DevTurn ended")] {
        let output = story.processes[process].output();
        let whole_lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let lines: Vec<Value> = whole_lines.map(|line| serde_json::from_str(line).expect(line)).collect();
        assert_eq!(
            lines.iter().find(|line| text(&line["message"]).contains(words)).unwrap()["item"],
            id(issue)
        );
    }
    story.finish().await;
}
