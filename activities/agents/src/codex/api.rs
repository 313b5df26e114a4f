//! OpenAI's Responses API, as far as the proxy must know it.

use anyhow::{Context, Result};
use http::{HeaderMap, HeaderValue, StatusCode, header::AUTHORIZATION};
use jiff::Timestamp;
use rig_lifecycle::{calls::Shortage, reports::rates::ByKind};
use rig_sandbox::{Metered, ModelApi, ModelCall};
use secrecy::ExposeSecret;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use crate::{
    Credential,
    content::{Content, Part},
};

const OPENAI: &str = "https://api.openai.com/v1";
const ENDPOINT: &str = "/responses";

pub(super) struct ResponsesApi {
    url: Url,
    credential: Credential,
}

/// The parts of a request that could have the provider fetch, run or keep something. serde refuses a key that comes
/// twice, which the provider might otherwise read differently.
#[derive(Deserialize)]
struct Request {
    tools: Option<Vec<Tool>>,
    input: Option<Content<Item>>,
    /// The provider keeps a response unless it is told not to.
    store: Option<bool>,
    background: Option<bool>,
    /// The faster tiers have prices of their own.
    service_tier: Option<String>,
    previous_response_id: Option<IgnoredAny>,
    conversation: Option<IgnoredAny>,
    prompt: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Tool {
    r#type: String,
    execution: Option<String>,
    tools: Option<Vec<Tool>>,
}

#[derive(Deserialize)]
struct Item {
    r#type: Option<String>,
    role: Option<IgnoredAny>,
    tools: Option<Vec<Tool>>,
    content: Option<Content<Item>>,
    output: Option<Content<Item>>,
    image_url: Option<String>,
    file_url: Option<IgnoredAny>,
    file_id: Option<IgnoredAny>,
}

impl ResponsesApi {
    pub fn new(base_url: Option<&str>, credential: &Credential) -> Result<Self> {
        let url =
            Url::parse(&format!("{}{ENDPOINT}", base_url.unwrap_or(OPENAI).trim().trim_end_matches('/')));
        let url = (url.ok().filter(|url| url.scheme().starts_with("http"))).context(
            "`agent.codex.base_url` or OPENAI_BASE_URL is not a URL; write it like https://example.com/v1",
        )?;
        let api = Self { url, credential: credential.clone() };
        api.sign_in()?;
        Ok(api)
    }

    fn sign_in(&self) -> Result<HeaderValue> {
        let bearer = format!("Bearer {}", self.credential.secret().expose_secret());
        let mut value = HeaderValue::try_from(bearer).context("the model's key must be one line")?;
        value.set_sensitive(true);
        Ok(value)
    }
}

impl ModelApi for ResponsesApi {
    fn admit(&self, path: &str, headers: &mut HeaderMap, body: &[u8]) -> Result<Url, String> {
        if path != ENDPOINT {
            return Err("that endpoint of the model is closed".into());
        }
        let request: Request =
            serde_json::from_slice(body).map_err(|error| format!("the request cannot be read: {error}"))?;
        if request.asks_for_more_than_words() {
            return Err(
                "the provider may not fetch, run or keep anything for the agent, nor use a faster tier"
                    .into(),
            );
        }
        // A wrong one of these is answered with 401, so the shell could put the credential on hold at will.
        headers.remove("openai-organization");
        headers.remove("openai-project");
        headers.insert(AUTHORIZATION, self.sign_in().map_err(|error| error.to_string())?);
        Ok(self.url.clone())
    }

    /// A stream gives its counts only at its end. The input includes what was read from the cache or written to it.
    fn count(&self, json: &[u8], call: &mut ModelCall) {
        let event: Value = serde_json::from_slice(json).unwrap_or_default();
        let response = event.get("response").unwrap_or(&event);
        if let Some(model) = response["model"].as_str() {
            call.model = model.to_owned();
        }
        call.uncounted_bytes += event["delta"].as_str().map_or(0, |text| text.len() as u64);
        let usage = &response["usage"];
        if usage.is_object() {
            let details = &usage["input_tokens_details"];
            let [prompt, output, cache_read, cache_write] = [
                &usage["input_tokens"],
                &usage["output_tokens"],
                &details["cached_tokens"],
                &details["cache_write_tokens"],
            ]
            .map(|it| it.as_u64().unwrap_or_default());
            let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
            (call.tokens, call.uncounted_bytes) = (ByKind { input, output, cache_read, cache_write }, 0);
        }
    }

    /// A spent quota and a rate limit can also come within a stream that began well.
    fn failure(&self, event: &str, json: &[u8]) -> Option<Metered> {
        if !matches!(event, "error" | "response.failed") {
            return None;
        }
        let event: Value = serde_json::from_slice(json).unwrap_or_default();
        let error = event.get("response").unwrap_or(&event).get("error").unwrap_or(&event);
        Some(match shortage_in(error) {
            Some(shortage) => Metered::Short(shortage),
            None if matches!(error["code"].as_str(), Some("context_length_exceeded" | "invalid_prompt")) => {
                Metered::Rejected
            }
            None => Metered::Unavailable,
        })
    }

    fn shortage(&self, status: StatusCode, _: &HeaderMap, body: &[u8]) -> Option<Shortage> {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        shortage_in(&body["error"]).or(match status.as_u16() {
            401 => Some(Shortage::SignInFailed),
            429 => Some(Shortage::UsageLimit { resets: None }),
            _ => None,
        })
    }

    fn error(&self, message: &str) -> String {
        json!({ "error": { "type": "invalid_request_error", "message": message, "param": null, "code": null } }).to_string()
    }
}

fn shortage_in(error: &Value) -> Option<Shortage> {
    [&error["code"], &error["type"]].into_iter().find_map(|name| match name.as_str()? {
        "insufficient_quota" => Some(Shortage::NoCredit),
        "billing_hard_limit_reached" => Some(Shortage::SpendLimit),
        "rate_limit_exceeded" | "usage_limit_reached" => Some(Shortage::UsageLimit {
            resets: error["resets_at"].as_i64().and_then(|it| Timestamp::from_second(it).ok()),
        }),
        _ => None,
    })
}

impl Request {
    fn asks_for_more_than_words(&self) -> bool {
        self.tools.iter().flatten().any(Tool::is_hosted)
            || self.input.iter().any(|it| it.is_fetched)
            || self.store != Some(false)
            || self.background == Some(true)
            || self.service_tier.as_deref().is_some_and(|it| !matches!(it, "auto" | "default" | "flex"))
            || self.previous_response_id.or(self.conversation).or(self.prompt).is_some()
    }
}

impl Tool {
    /// Whether the provider runs it, and not the CLI.
    fn is_hosted(&self) -> bool {
        match self.r#type.as_str() {
            "function" | "custom" => false,
            "namespace" => self.tools.iter().flatten().any(Self::is_hosted),
            "tool_search" => self.execution.as_deref() != Some("client"),
            _ => true,
        }
    }
}

impl Part for Item {
    /// An item with neither a type nor a role is a reference to a stored one.
    fn is_fetched(&self) -> bool {
        self.r#type.as_deref().map_or(self.role.is_none(), |it| it == "item_reference")
            || self.file_url.or(self.file_id).is_some()
            || self.image_url.as_ref().is_some_and(|url| !url.starts_with("data:"))
            || self.tools.iter().flatten().any(Tool::is_hosted)
            || self.content.iter().chain(&self.output).any(|it| it.is_fetched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn api() -> ResponsesApi {
        ResponsesApi::new(None, &Credential::ApiKey(std::sync::Arc::new(|| "real".into()))).unwrap()
    }

    #[test]
    fn only_a_plain_conversation_is_admitted() {
        let image = |url: &str| format!(r#"[{{"type":"input_image","image_url":"{url}"}}]"#);
        let tools = |kind: &str| {
            format!(
                r#""input":[{{"type":"additional_tools","tools":[{{"type":"namespace","tools":[{{"type":"{kind}"}}]}}]}}]"#
            )
        };
        for (more, is_admitted) in [
            (r#""input":"Hello","tools":[{"type":"function"},{"type":"tool_search","execution":"client"}]"#.to_owned(), true),
            (format!(r#""input":[{{"role":"user","content":{}}}]"#, image("data:image/png;base64,")), true),
            (format!(r#""input":[{{"role":"user","content":{}}}]"#, image("https://example.com/?secret")), false),
            (format!(r#""input":[{{"type":"function_call_output","output":{}}}]"#, image("https://example.com")), false),
            (tools("custom"), true),
            (tools("web_search"), false),
            (r#""tools":[{"type":"mcp"}]"#.into(), false),
            (r#""tools":[{"type":"code_interpreter"}],"tools":[]"#.into(), false),
            (r#""input":[{"id":"msg_of_another"}]"#.into(), false),
            (r#""previous_response_id":"resp_of_another""#.into(), false),
            (r#""background":true"#.into(), false),
            (r#""service_tier":"priority""#.into(), false),
        ] {
            let admitted = api().admit(ENDPOINT, &mut HeaderMap::new(), format!(r#"{{"store":false,{more}}}"#).as_bytes());
            assert_eq!(admitted.is_ok(), is_admitted, "{more}");
        }
        assert!(api().admit(ENDPOINT, &mut HeaderMap::new(), b"{}").is_err());
        assert!(api().admit("/files", &mut HeaderMap::new(), br#"{"store":false}"#).is_err());
    }

    #[test]
    fn the_cache_is_counted_apart_from_the_input() {
        let (api, mut call) = (api(), ModelCall::default());
        api.count(br#"{"type":"response.created","response":{"model":"m","usage":null}}"#, &mut call);
        api.count(br#"{"type":"response.output_text.delta","delta":"Hello"}"#, &mut call);
        assert_eq!((call.model.as_str(), call.uncounted_bytes), ("m", 5));
        let details = json!({ "cached_tokens": 60, "cache_write_tokens": 30 });
        let usage = json!({ "input_tokens": 100, "output_tokens": 7, "input_tokens_details": details });
        api.count(json!({ "response": { "usage": usage } }).to_string().as_bytes(), &mut call);
        assert_eq!(
            (call.tokens, call.uncounted_bytes),
            (ByKind { input: 10, output: 7, cache_read: 60, cache_write: 30 }, 0)
        );
    }

    #[test]
    fn a_failure_within_a_stream_is_told_apart() {
        for (event, json, expected) in [
            ("error", r#"{"error":{"code":"insufficient_quota"}}"#, Some(Metered::Short(Shortage::NoCredit))),
            (
                "response.failed",
                r#"{"response":{"error":{"code":"context_length_exceeded"}}}"#,
                Some(Metered::Rejected),
            ),
            (
                "response.failed",
                r#"{"response":{"error":{"code":"server_error"}}}"#,
                Some(Metered::Unavailable),
            ),
            ("response.output_text.delta", r#"{"code":"insufficient_quota"}"#, None),
        ] {
            assert_eq!(api().failure(event, json.as_bytes()), expected, "{json}");
        }
    }
}
