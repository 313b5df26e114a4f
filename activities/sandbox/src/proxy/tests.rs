//! The proxy as a Mac has it: on loopback, with a token.

use std::sync::Arc;

use axum::{Router, body::Body, routing::post};
use futures::{StreamExt, channel::mpsc};
use http::{HeaderMap, StatusCode};
use rig_lifecycle::{calls::Shortage, reports::rates::Rates};
use url::Url;

use crate::{Access, Caps, Host, ModelApi, ModelCall, ModelRoute, Routes, Settings};

/// An event is a count of output tokens, or else text.
struct Api(Url);

impl ModelApi for Api {
    fn admit(&self, _: &str, _: &mut HeaderMap, _: &[u8]) -> Result<Url, String> {
        Ok(self.0.clone())
    }

    fn count(&self, event: &[u8], call: &mut ModelCall) {
        match String::from_utf8_lossy(event).parse() {
            Ok(count) => (call.tokens.output, call.uncounted_bytes) = (count, 0),
            Err(_) => call.uncounted_bytes += event.len() as u64,
        }
    }

    fn failure(&self, _: &str, _: &[u8]) -> Option<crate::Metered> {
        None
    }

    fn shortage(&self, _: StatusCode, _: &HeaderMap, _: &[u8]) -> Option<Shortage> {
        None
    }

    fn error(&self, message: &str) -> String {
        message.into()
    }
}

pub(super) async fn unconfined_workspace() -> (tempfile::TempDir, crate::Workspace) {
    let (folder, caps) = (tempfile::tempdir().unwrap(), Caps::new(None, None, None, 1));
    let settings = Settings {
        is_off: true,
        private: Vec::new(),
        own_servers: Vec::new(),
        caps,
        engine: Default::default(),
        environment: [].into(),
    };
    let host = Host::open(folder.path(), settings).await.unwrap();
    let workspace = host.scratch_workspace(None, Access::default()).await.unwrap();
    (folder, workspace)
}

#[tokio::test]
async fn a_reply_streams_to_the_holder_of_the_token_and_is_counted_even_if_nobody_hears_its_end() {
    let (replies, mut streams) = mpsc::unbounded();
    let model = Router::new().fallback(post(async move || {
        let (sender, receiver) = mpsc::unbounded::<std::io::Result<&str>>();
        sender.unbounded_send(Ok("data: nine char\n\n")).unwrap();
        replies.unbounded_send(sender).unwrap();
        ([("content-type", "text/event-stream")], Body::from_stream(receiver))
    }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = Api(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
    tokio::spawn(axum::serve(listener, model).into_future());

    let (_folder, workspace) = unconfined_workspace().await;
    let route = ModelRoute::new(Arc::new(api), Rates::default(), 1.0);
    let proxy = workspace.start_proxy(Routes::default().with_model(route.clone())).await.unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let call = async |key: &str| {
        client.post(proxy.endpoint.model_url()).header("x-api-key", key).send().await.unwrap()
    };
    let mut spent = route.spent();

    assert_eq!(call("a guess").await.status(), 407);

    let mut reply = call(&proxy.endpoint.token).await;
    assert_eq!(reply.chunk().await.unwrap().unwrap(), "data: nine char\n\n", "before the model has finished");
    drop(reply);
    streams.next().await.unwrap().unbounded_send(Ok("data: 100\n\n")).unwrap();
    spent.wait_for(|it| it.usage.get("").is_some_and(|it| it.output == 100)).await.unwrap();

    // The turn ends in the middle of this one, so its tokens are reckoned from its text.
    let mut reply = call(&proxy.endpoint.token).await;
    reply.chunk().await.unwrap();
    proxy.close().await;
    assert_eq!(spent.borrow().usage[""].output, 103);
}
