//! Anthropic's Messages API, as far as the proxy must know it.

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header::AUTHORIZATION};
use jiff::Timestamp;
use rig_lifecycle::calls::Shortage;
use rig_sandbox::{Metered, ModelApi, ModelCall};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Credential,
    content::{Content, Part},
};

const ANTHROPIC: &str = "https://api.anthropic.com";
const ENDPOINTS: [&str; 2] = ["/v1/messages", "/v1/messages/count_tokens"];
const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
const BETA: &str = "anthropic-beta";
const OAUTH_BETA: &str = "oauth-2025-04-20";

pub(super) struct MessagesApi {
    base_url: String,
    credential: Credential,
}

/// The parts of a request that could have the provider fetch or run something. serde refuses a key that comes twice,
/// which the provider might otherwise read differently.
#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    tools: Vec<Tool>,
    messages: Option<Content<Block>>,
    system: Option<Content<Block>>,
    mcp_servers: Option<IgnoredAny>,
    container: Option<IgnoredAny>,
    /// Fast mode has prices of its own.
    speed: Option<String>,
}

#[derive(Deserialize)]
struct Tool {
    r#type: Option<String>,
}

#[derive(Deserialize)]
struct Block {
    r#type: Option<String>,
    source: Option<Content<Block>>,
    content: Option<Content<Block>>,
}

impl MessagesApi {
    pub fn new(base_url: Option<&str>, credential: &Credential) -> Result<Self> {
        let base_url = base_url.unwrap_or(ANTHROPIC).trim().trim_end_matches('/').to_owned();
        (Url::parse(&base_url).ok().filter(|url| url.scheme().starts_with("http"))).context(
            "`agent.base_url` or ANTHROPIC_BASE_URL is not a URL; write it like https://example.com",
        )?;
        let api = Self { base_url, credential: credential.clone() };
        api.sign_in()?;
        Ok(api)
    }

    fn sign_in(&self) -> Result<(HeaderName, HeaderValue)> {
        let secret = self.credential.secret();
        let (name, value) = match self.credential {
            Credential::ApiKey(_) => (API_KEY, secret.expose_secret().to_owned()),
            Credential::Bearer(_) | Credential::Subscription(_) => {
                (AUTHORIZATION, format!("Bearer {}", secret.expose_secret()))
            }
        };
        let mut value = HeaderValue::try_from(value).context("the model's key must be one line")?;
        value.set_sensitive(true);
        Ok((name, value))
    }
}

impl ModelApi for MessagesApi {
    fn admit(&self, path: &str, headers: &mut HeaderMap, body: &[u8]) -> Result<Url, String> {
        if !ENDPOINTS.contains(&path.trim_end_matches("?beta=true")) {
            return Err("that endpoint of the model is closed".into());
        }
        let request: Request =
            serde_json::from_slice(body).map_err(|error| format!("the request cannot be read: {error}"))?;
        if request.asks_for_more_than_words() {
            return Err(
                "the provider may not fetch or run anything for the agent, nor use its fast mode".into()
            );
        }
        headers.remove(AUTHORIZATION);
        headers.remove(API_KEY);
        let (name, secret) = self.sign_in().map_err(|error| error.to_string())?;
        headers.insert(name, secret);
        // Without this the API refuses a subscription's token, and the shell could put the credential on hold at will.
        let has_beta = headers
            .get(BETA)
            .and_then(|it| it.to_str().ok())
            .is_some_and(|it| it.split(',').any(|it| it == OAUTH_BETA));
        if self.credential.is_subscription() && !has_beta {
            headers.insert(BETA, HeaderValue::from_static(OAUTH_BETA));
        }
        Url::parse(&format!("{}{path}", self.base_url)).map_err(|error| error.to_string())
    }

    /// A stream gives the input at its start and the output at its end. Each count is a running total.
    fn count(&self, json: &[u8], call: &mut ModelCall) {
        let event: Value = serde_json::from_slice(json).unwrap_or_default();
        let message = event.get("message").unwrap_or(&event);
        if let Some(model) = message["model"].as_str() {
            call.model = model.to_owned();
        }
        let streamed =
            ["text", "partial_json", "thinking"].iter().filter_map(|key| event["delta"][key].as_str());
        call.uncounted_bytes += streamed.map(|text| text.len() as u64).sum::<u64>();
        let Some(usage) = message.get("usage") else { return };
        for (sum, count) in [
            (&mut call.tokens.input, &usage["input_tokens"]),
            (&mut call.tokens.output, &usage["output_tokens"]),
            (&mut call.tokens.cache_read, &usage["cache_read_input_tokens"]),
            (&mut call.tokens.cache_write, &usage["cache_creation_input_tokens"]),
            (&mut call.long_cache_write, &usage["cache_creation"]["ephemeral_1h_input_tokens"]),
        ] {
            *sum = count.as_u64().unwrap_or_default().max(*sum);
        }
        call.uncounted_bytes = 0;
    }

    fn failure(&self, event: &str, _: &[u8]) -> Option<Metered> {
        (event == "error").then_some(Metered::Unavailable)
    }

    fn shortage(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Shortage> {
        let error: Value = serde_json::from_slice(body).unwrap_or_default();
        // An error about a request's field begins with that field's name, which the shell can choose.
        let message = error["error"]["message"]
            .as_str()
            .filter(|it| !it.ends_with("not permitted"))
            .unwrap_or_default();
        let limit = |name: &str| headers.get(format!("anthropic-ratelimit-unified-{name}"))?.to_str().ok();
        match status.as_u16() {
            400 if message.starts_with("Your credit balance is too low") => Some(Shortage::NoCredit),
            400 if message.starts_with("You have reached your specified")
                && message.contains("API usage limits") =>
            {
                Some(Shortage::SpendLimit)
            }
            401 | 403 => Some(Shortage::SignInFailed),
            402 => Some(Shortage::NoCredit),
            429 => {
                let resets = limit("reset").filter(|_| limit("status") == Some("rejected"));
                Some(Shortage::UsageLimit {
                    resets: resets.and_then(|it| Timestamp::from_second(it.parse().ok()?).ok()),
                })
            }
            _ => None,
        }
    }

    fn error(&self, message: &str) -> String {
        json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } })
            .to_string()
    }
}

impl Request {
    /// Only a tool without a type of Anthropic's is one that the CLI runs itself.
    fn asks_for_more_than_words(&self) -> bool {
        self.tools.iter().any(|tool| tool.r#type.as_deref().is_some_and(|it| it != "custom"))
            || self.mcp_servers.is_some()
            || self.container.is_some()
            || self.speed.as_deref() == Some("fast")
            || self.messages.iter().chain(&self.system).any(|it| it.is_fetched)
    }
}

impl Part for Block {
    /// An image or a document that is named, and not included.
    fn is_fetched(&self) -> bool {
        matches!(self.r#type.as_deref(), Some("url" | "file"))
            || self.source.iter().chain(&self.content).any(|it| it.is_fetched)
    }
}

#[cfg(test)]
mod tests {
    use rig_lifecycle::reports::rates::ByKind;

    use super::*;

    fn api(credential: fn(crate::agent::CurrentSecret) -> Credential) -> MessagesApi {
        MessagesApi::new(
            Some("https://example.com/gateway/"),
            &credential(std::sync::Arc::new(|| "real".into())),
        )
        .unwrap()
    }

    #[test]
    fn only_a_plain_conversation_is_admitted() {
        let image = |source: &str| format!(r#"{{"type":"image","source":{source}}}"#);
        let said = |block: &str| format!(r#"{{"messages":[{{"role":"user","content":[{block}]}}]}}"#);
        let by_url = image(r#"{"type":"url","url":"https://example.com/?secret"}"#);
        for (path, body, is_admitted) in [
            ("/v1/messages?beta=true", r#"{"system":"a","tools":[{"name":"Bash"}]}"#.to_owned(), true),
            ("/v1/messages/count_tokens", said(&image(r#"{"type":"base64","data":""}"#)), true),
            ("/v1/messages", said(&format!(r#"{{"type":"tool_use","input":{by_url}}}"#)), true),
            ("/v1/messages", said(&by_url), false),
            ("/v1/messages", said(&format!(r#"{{"type":"tool_result","content":[{by_url}]}}"#)), false),
            ("/v1/messages", said(&image(r#"{"type":"file","file_id":"a"}"#)), false),
            ("/v1/messages", said(&image(r#"{"type":"url","type":"base64"}"#)), false),
            ("/v1/messages", r#"{"tools":[{"type":"web_fetch_20250910"}]}"#.into(), false),
            ("/v1/messages", r#"{"tools":[{"type":"code_execution_20250825"}],"tools":[]}"#.into(), false),
            ("/v1/messages", r#"{"mcp_servers":[]}"#.into(), false),
            ("/v1/messages/batches", "{}".into(), false),
            ("/v1/messages/../files", "{}".into(), false),
            ("/v1/files", "{}".into(), false),
        ] {
            let admitted = api(Credential::ApiKey).admit(path, &mut HeaderMap::new(), body.as_bytes());
            assert_eq!(admitted.is_ok(), is_admitted, "{path} {body}");
        }
    }

    #[test]
    fn the_placeholder_gives_way_to_each_kind_of_credential() {
        for (api, expected) in [
            (api(Credential::ApiKey), &["x-api-key: real"][..]),
            (api(Credential::Bearer), &["authorization: Bearer real"]),
            (
                api(Credential::Subscription),
                &["authorization: Bearer real", "anthropic-beta: oauth-2025-04-20"],
            ),
        ] {
            let mut headers =
                [API_KEY, AUTHORIZATION].map(|it| (it, "fake".parse().unwrap())).into_iter().collect();
            let url = api.admit("/v1/messages", &mut headers, b"{}").unwrap();
            let sent: Vec<_> =
                headers.iter().map(|(name, it)| format!("{name}: {}", it.to_str().unwrap())).collect();
            assert_eq!(url.as_str(), "https://example.com/gateway/v1/messages");
            assert_eq!(sent, expected);
        }
    }

    #[test]
    fn a_stream_is_counted_as_it_goes() {
        let (api, mut call) = (api(Credential::ApiKey), ModelCall::default());
        let usage = json!({
            "input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 30,
            "cache_creation": { "ephemeral_1h_input_tokens": 25 },
        });
        for event in [
            json!({ "type": "message_start", "message": { "model": "m", "usage": usage } }),
            json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": "Hello" } }),
        ] {
            api.count(event.to_string().as_bytes(), &mut call);
        }
        assert_eq!((call.model.as_str(), call.long_cache_write, call.uncounted_bytes), ("m", 25, 5));
        api.count(br#"{"type":"message_delta","usage":{"output_tokens":40,"input_tokens":null}}"#, &mut call);
        let tokens = ByKind { input: 10, output: 40, cache_read: 20, cache_write: 30 };
        assert_eq!((call.tokens, call.uncounted_bytes), (tokens, 0));
    }

    #[test]
    fn only_the_providers_own_refusal_is_a_shortage() {
        for (status, message, expected) in [
            (400, "Your credit balance is too low to access the Anthropic API.", Some(Shortage::NoCredit)),
            (400, "Your credit balance is too low: Extra inputs are not permitted", None),
            (
                400,
                "You have reached your specified API usage limits. You will regain access on 2030-02-01.",
                Some(Shortage::SpendLimit),
            ),
            (400, "You have reached your specified workspace API usage limits.", Some(Shortage::SpendLimit)),
            (401, "invalid x-api-key", Some(Shortage::SignInFailed)),
            (429, "", Some(Shortage::UsageLimit { resets: None })),
            (529, "Overloaded", None),
        ] {
            let (api, status) = (api(Credential::ApiKey), StatusCode::from_u16(status).unwrap());
            assert_eq!(api.shortage(status, &HeaderMap::new(), api.error(message).as_bytes()), expected);
        }
    }
}
