use aws_lc_rs::hmac;
use axum::Router;
use axum::http::HeaderMap;
use axum::routing::post;
use serde_json::Value;
use tokio::sync::mpsc;

use super::token_world;
use crate::{Ci, World, loopback::header};

/// Listens where rig would.
async fn receiver(world: &World) -> mpsc::UnboundedReceiver<(HeaderMap, String)> {
    let (sender, received) = mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap, body: String| sender.send((headers, body)).unwrap();
    let listener =
        tokio::net::TcpListener::bind(world.rig_url().trim_start_matches("http://")).await.unwrap();
    tokio::spawn(axum::serve(listener, Router::new().route("/webhooks/github", post(receive))).into_future());
    received
}

#[tokio::test]
async fn a_webhook_is_signed_and_keeps_its_id_when_sent_again() {
    let world = token_world(Ci::Manual).await;
    let mut received = receiver(&world).await;
    world.outsider().open_issue("A title", "").await;

    let (headers, body) = received.recv().await.unwrap();
    let payload: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(header(&headers, "x-github-event"), "issues");
    assert_eq!([&payload["action"], &payload["sender"]["login"]], ["opened", "outsider"]);

    let signature =
        hex::decode(header(&headers, "x-hub-signature-256").strip_prefix("sha256=").unwrap()).unwrap();
    let key = hmac::Key::new(hmac::HMAC_SHA256, world.description().webhook_secret.as_bytes());
    assert!(hmac::verify(&key, body.as_bytes(), &signature).is_ok());
    assert!(hmac::verify(&key, body.replace("outsider", "maintainer").as_bytes(), &signature).is_err());

    assert_eq!(world.github().redeliver(&world.github().deliveries()[0]).await, Some(200));
    assert_eq!(received.recv().await.unwrap().0["x-github-delivery"], headers["x-github-delivery"]);
}

#[tokio::test]
async fn what_happens_while_webhooks_are_off_is_never_sent() {
    let world = token_world(Ci::Manual).await;
    world.github().set_webhooks(false);
    world.maintainer().open_issue("Unheard", "").await;
    world.github().set_webhooks(true);
    world.maintainer().add_label(1, "heard").await;

    let names: Vec<_> = world.github().deliveries().into_iter().map(|delivery| delivery.name).collect();
    assert_eq!(names, ["issues.labeled"]);
}
