//! The route to the model. The agent's shell can call it too, and can forge what the CLI reports. So this is where
//! tokens are counted, where the budget holds, and where a credential is seen to fail.

use std::{
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use eventsource_stream::Eventsource;
use futures::{StreamExt, TryStreamExt, channel::mpsc};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use reqwest::Body;
use rig_lifecycle::{
    calls::Shortage,
    reports::rates::{ByKind, Rates, Usage},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch},
    time::timeout,
};
use url::Url;

use super::{
    Shared, Zone,
    forward::{Reply, end_to_end, reply},
};

/// A call is priced only when it ends, so a budget is overrun by at most this many.
const MAX_CALLS_AT_ONCE: usize = 2;
/// A call that the provider has gone silent on would otherwise keep its slot for the rest of the turn.
const MAX_SILENCE: Duration = Duration::from_secs(10 * 60);
const MAX_REQUEST_BYTES: usize = 32 * 1024 * 1024;
/// For a reply that broke off before its count came. Prose has about four, and code fewer.
const BYTES_PER_TOKEN: u64 = 3;

/// What the proxy must know of one provider's API.
pub trait ModelApi: Send + Sync {
    /// Checks a request, and swaps the placeholder for the credential. Answers with where the request goes, or with
    /// why it may not.
    fn admit(&self, path: &str, headers: &mut HeaderMap, body: &[u8]) -> Result<Url, String>;
    /// Takes in a whole reply, or one event of a streamed one.
    fn count(&self, json: &[u8], call: &mut ModelCall);
    /// What went wrong, if this event of a stream says that something did.
    fn failure(&self, event: &str, json: &[u8]) -> Option<Metered>;

    /// Whether an error means that the credential cannot be used for now.
    fn shortage(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Shortage>;
    /// An error of the proxy's own, in the API's JSON.
    fn error(&self, message: &str) -> String;
}

/// What is known of one call so far.
#[derive(Default)]
pub struct ModelCall {
    pub model: String,
    pub tokens: ByKind<u64>,
    /// The part of `tokens.cache_write` that is kept for an hour, which costs more.
    pub long_cache_write: u64,
    /// The output that has streamed since the last count of it.
    pub uncounted_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Spent {
    pub usage: Usage,
    pub usd: f64,
}

/// How the newest call went.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Metered {
    #[default]
    Passed,
    OverBudget,
    /// The provider found fault with the request itself.
    Rejected,
    /// The provider failed, or the call has not ended.
    Unavailable,
    Short(Shortage),
}

/// For one run.
pub struct ModelRoute {
    api: Arc<dyn ModelApi>,
    rates: Rates,
    max_usd: f64,
    spent: watch::Sender<Spent>,
    last: Mutex<Metered>,
    slots: Arc<Semaphore>,
}

/// Enters a call in the run's sum as it goes, and for the last time however it ends.
struct Meter {
    route: Arc<ModelRoute>,
    call: ModelCall,
    entered: (ByKind<u64>, f64),
    _slot: OwnedSemaphorePermit,
}

impl ModelRoute {
    pub fn new(api: Arc<dyn ModelApi>, rates: Rates, max_usd: f64) -> Arc<Self> {
        let slots = Semaphore::new(MAX_CALLS_AT_ONCE).into();
        Arc::new(Self { api, rates, max_usd, spent: Default::default(), last: Mutex::default(), slots })
    }

    pub fn spent(&self) -> watch::Receiver<Spent> {
        self.spent.subscribe()
    }

    pub fn last(&self) -> Metered {
        self.last.lock().expect("never poisoned").clone()
    }

    fn note(&self, metered: Metered) {
        *self.last.lock().expect("never poisoned") = metered;
    }

    fn error(&self, status: StatusCode, why: &str) -> Reply {
        let json =
            HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        reply(status, &json, self.api.error(&format!("rig's proxy: {why}.")))
    }
}

impl Shared {
    pub(super) async fn call_model(
        &self,
        route: &Arc<ModelRoute>,
        path: &str,
        request: Request<Incoming>,
    ) -> Reply {
        let refuse = |why: &str| route.error(StatusCode::BAD_REQUEST, why);
        let (parts, body) = request.into_parts();
        let slot = route.slots.clone().acquire_owned().await.expect("never closed");
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await.map(|it| it.to_bytes()) else {
            route.note(Metered::Rejected);
            return route.error(StatusCode::PAYLOAD_TOO_LARGE, "the request broke off, or is over 32 MiB");
        };
        if parts.method != Method::POST {
            return refuse("the model takes only POST");
        }
        if route.spent.borrow().usd >= route.max_usd {
            route.note(Metered::OverBudget);
            return refuse("the budget is spent");
        }
        let mut headers = end_to_end(&parts.headers);
        // The proxy must be able to read both the request and the reply as the provider does.
        headers.remove(header::ACCEPT_ENCODING);
        headers.remove(header::CONTENT_ENCODING);
        let url = match route.api.admit(path, &mut headers, &body) {
            Ok(url) => url,
            Err(why) => return refuse(&why),
        };
        let request = self.host.network.client(Zone::Machine).post(url).headers(headers).body(body);
        let meter = Meter {
            route: route.clone(),
            call: ModelCall::default(),
            entered: Default::default(),
            _slot: slot,
        };
        // In a task of its own, so that a caller who hangs up does not escape the count.
        let (answer, answered) = oneshot::channel();
        self.spawn(meter.relay(request, answer));
        answered.await.unwrap_or_else(|_| route.error(StatusCode::BAD_GATEWAY, "the model did not answer"))
    }
}

impl Meter {
    async fn relay(mut self, request: reqwest::RequestBuilder, answer: oneshot::Sender<Reply>) {
        self.route.note(Metered::Unavailable);
        let Ok(response) = timeout(MAX_SILENCE, request.send()).await else { return };
        let whole = match response {
            Ok(response) if is_a_stream(&response) => return self.relay_stream(response, answer).await,
            Ok(response) => match timeout(MAX_SILENCE, self.read_whole(response)).await {
                Ok(whole) => whole,
                Err(_) => return,
            },
            Err(error) => Err(error),
        };
        let unreachable = |error: reqwest::Error| {
            let why = format!("cannot reach the model: {:#}", anyhow::Error::from(error.without_url()));
            self.route.error(StatusCode::BAD_GATEWAY, &why)
        };
        answer.send(whole.unwrap_or_else(unreachable)).ok();
    }

    async fn read_whole(&mut self, response: reqwest::Response) -> reqwest::Result<Reply> {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await?;
        if status.is_success() {
            self.count(&body);
        }
        self.route.note(match (status.as_u16(), self.route.api.shortage(status, &headers, &body)) {
            (_, Some(shortage)) => Metered::Short(shortage),
            (400 | 413 | 422, None) => Metered::Rejected,
            (500.., None) => Metered::Unavailable,
            _ => Metered::Passed,
        });
        Ok(reply(status, &headers, body))
    }

    async fn relay_stream(mut self, response: reqwest::Response, answer: oneshot::Sender<Reply>) {
        let (sender, receiver) = mpsc::unbounded::<std::io::Result<Bytes>>();
        answer.send(reply(response.status(), response.headers(), Body::wrap_stream(receiver))).ok();
        let chunks =
            response.bytes_stream().inspect_ok(|chunk| drop(sender.unbounded_send(Ok(chunk.clone()))));
        let mut events = pin!(chunks.eventsource());
        while let Ok(Some(event)) = timeout(MAX_SILENCE, events.next()).await {
            match event {
                Ok(event) => {
                    self.route.note(
                        self.route.api.failure(&event.event, event.data.as_bytes()).unwrap_or_default(),
                    );
                    self.count(event.data.as_bytes());
                }
                Err(_) => {
                    self.route.note(Metered::Unavailable);
                    return drop(sender.unbounded_send(Err(std::io::Error::other("the reply broke off"))));
                }
            }
        }
    }

    fn count(&mut self, json: &[u8]) {
        self.route.api.count(json, &mut self.call);
        self.enter();
    }

    fn enter(&mut self) {
        let (ModelCall { model, tokens, long_cache_write, .. }, (before, usd_before)) =
            (&self.call, self.entered);
        if *tokens == before {
            return;
        }
        let usd = self.route.rates.price_call(model, tokens, *long_cache_write);
        self.route.spent.send_modify(|spent| {
            let sum = spent.usage.entry(model.clone()).or_default();
            *sum = sum.combine(*tokens, u64::saturating_add).combine(before, u64::saturating_sub);
            spent.usd += usd - usd_before;
        });
        self.entered = (*tokens, usd);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        let output = &mut self.call.tokens.output;
        *output = output.saturating_add(self.call.uncounted_bytes / BYTES_PER_TOKEN);
        self.enter();
    }
}

fn is_a_stream(response: &reqwest::Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    response.status().is_success() && kind.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
}
