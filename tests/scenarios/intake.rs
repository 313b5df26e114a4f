//! Webhooks: repeated, forged, as forms, and in every shape that GitHub documents.

use futures::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use rig_conductor::{
    WakeUp,
    intake::events::{EVENTS, Event},
};
use rig_lifecycle::{settings::Labels, watch::Watch};
use rig_proto::Signal;
use rig_world::{AgentRole, Options, Tools};
use serde_json::{Value, json};

use crate::story::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

fn signature(secret: &str, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

async fn post(story: &Story, event: &str, content_type: &str, body: &str, signature: &str) -> u16 {
    let request = rig_world::client().unwrap().post(&story.description().webhook_url).body(body.to_owned());
    let request = request.header("x-github-event", event).header("content-type", content_type);
    request.header("x-hub-signature-256", signature).send().await.unwrap().status().as_u16()
}

pub async fn post_signed(story: &Story, event: &str, content_type: &str, body: &str) -> u16 {
    post(story, event, content_type, body, &signature(&story.description().webhook_secret, body)).await
}

fn examples() -> Vec<(String, Value)> {
    let all: Vec<Value> =
        serde_json::from_slice(&std::fs::read(Tools::find().unwrap().webhook_examples).unwrap()).unwrap();
    let of_event = |event: &Value| -> Vec<_> {
        event["examples"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (text(&event["name"]).to_owned(), it.clone()))
            .collect()
    };
    all.iter().flat_map(of_event).collect()
}

#[tokio::test]
async fn twenty_copies_of_one_webhook_make_one_pr() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let labelled = story.github().deliveries().into_iter().find(|it| it.name == "issues.labeled").unwrap();
    // Half come under the first one's delivery id, and half under none.
    let redelivered = join_all((0..10).map(|_| story.github().redeliver(&labelled)));
    let copied = join_all((0..10).map(|_| post_signed(&story, "issues", JSON, &labelled.body)));
    assert_eq!(tokio::join!(redelivered, copied), (vec![Some(200); 10], vec![200; 10]));

    story.approve_and_merge(issue).await;
    assert_eq!(post_signed(&story, "issues", JSON, &labelled.body).await, 200);
    assert_eq!(story.completes(&id(issue)).await.phase, "done");
    assert_eq!((story.maintainer().pulls().await.len(), story.comments(issue).await.len()), (1, 1));
    assert_eq!((story.turns(AgentRole::Dev).len(), story.discord().threads().len()), (1, 1));
    story.finish().await;
}

#[tokio::test]
async fn the_bridge_takes_what_is_signed_and_nothing_else() {
    let mut story = Story::new(Options { webhooks: false, ..apps() }).await;
    story.configure("timing.poll = '1h'");
    story.start_temporal().await;
    story.start_conductor().await;
    for path in ["healthz", "readyz"] {
        assert_eq!(reqwest::get(format!("{}/{path}", story.rig_url())).await.unwrap().status(), 200);
    }
    let repository = story.maintainer().get("").await;
    let labelled = json!({ "action": "labeled", "label": { "name": "Agent-Ready" }, "issue": { "number": 77 }, "repository": repository });
    let (body, temporal) = (labelled.to_string(), story.client().await);
    for forged in [String::new(), "sha256=zz".into(), signature("another secret", &body)] {
        assert_eq!(post(&story, "issues", JSON, &body, &forged).await, 401);
        assert_eq!(post(&story, "issues", JSON, "{ not JSON", &forged).await, 401, "nothing is parsed first");
    }
    assert_eq!(post_signed(&story, "issues", JSON, "{ not JSON").await, 400);
    assert_eq!(temporal.status(&id(77)).await.unwrap(), None);

    let form = serde_urlencoded::to_string([("payload", &body)]).unwrap();
    assert_eq!(post_signed(&story, "issues", FORM, &form).await, 200);
    assert!(temporal.status(&id(77)).await.unwrap().is_some(), "Temporal has it before the bridge answers");

    let is_taken = async |(event, mut payload): (String, Value)| {
        if payload["repository"].is_object() {
            payload["repository"]["id"] = repository["id"].clone();
        }
        let answer = post_signed(&story, &event, JSON, &payload.to_string()).await;
        assert_eq!(answer, 200, "{event} {}", payload["action"]);
    };
    // Most samples name the same PR, and one after another they would be paced as a storm.
    for samples in examples().chunks(8) {
        join_all(samples.iter().cloned().map(&is_taken)).await;
    }

    story.processes[0].kill().await;
    assert_eq!(reqwest::get(format!("{}/readyz", story.rig_url())).await.unwrap().status(), 503);
    assert_eq!(post_signed(&story, "issues", JSON, &body).await, 503);
    story.processes[1].kill().await;
    story.finish().await;
}

#[test]
fn each_of_githubs_sample_payloads_wakes_what_it_is_about() {
    let relevant: Vec<_> =
        examples().into_iter().filter(|(event, _)| EVENTS.contains(&event.as_str())).collect();
    let unsampled: Vec<_> =
        EVENTS.into_iter().filter(|event| relevant.iter().all(|(name, _)| name != event)).collect();
    assert_eq!(unsampled, ["issue_dependencies", "sub_issues"], "they are newer than the samples");
    let mut signals = Vec::new();
    for (event, payload) in relevant {
        let number = |key: &str| payload[key]["number"].as_u64().unwrap();
        let expected = match event.as_str() {
            "issues" | "issue_comment" if payload["issue"]["pull_request"].is_object() => {
                Some(Watch::Pr(number("issue")))
            }
            "issues" | "issue_comment" => Some(Watch::Issue(number("issue"))),
            "merge_group" => Some(Watch::Repo),
            "deployment_status" => Some(Watch::Sha(text(&payload["deployment"]["sha"]).parse().unwrap())),
            "status" => Some(Watch::Sha(text(&payload["sha"]).parse().unwrap())),
            "push" => {
                text(&payload["ref"]).strip_prefix("refs/heads/").map(|branch| Watch::Branch(branch.into()))
            }
            "pull_request" if payload["action"] == "review_requested" => continue,
            _ if event.starts_with("pull_request") => Some(Watch::Pr(number("pull_request"))),
            _ => Some(Watch::Sha(text(&payload[&event]["head_sha"]).parse().unwrap())),
        };
        let wake_ups = Event::parse(&event, payload.to_string().as_bytes())
            .unwrap()
            .wake_ups(&event, &Labels::default());
        let first = wake_ups.into_iter().next().map(|wake_up| match wake_up {
            WakeUp::Tell(watch, signal) => {
                signals.push(signal);
                watch
            }
            WakeUp::AttendToMergeGroups => Watch::Repo,
            WakeUp::Start(_) | WakeUp::Attend(_) | WakeUp::Plan(_) => {
                panic!("no sample has rig's label or command")
            }
        });
        assert_eq!(first, expected, "{event} {}", payload["action"]);
    }
    for signal in [Signal::PrCreated, Signal::PrUpdated, Signal::CiPassed, Signal::CiFailed, Signal::Refresh]
    {
        assert!(signals.contains(&signal), "{signal}");
    }
}
