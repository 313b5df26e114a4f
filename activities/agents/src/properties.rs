//! What the tests of each agent's parsers share: JSON that is nearly right, and what must hold of any API.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use rig_lifecycle::{
    reports::rates::Rates,
    settings::model_choice::{ModelChoice, Role},
};
use rig_sandbox::{ModelApi, ModelCall, ModelRoute, Routes};
use serde_json::{Value, json};

use crate::{
    Credential, LogEntry, Message, Run,
    dialogue::{Dialogue, Outbox},
};

pub fn credential() -> Credential {
    Credential::ApiKey(Arc::new(|| "real".into()))
}

/// Every value within `value` and itself, each with its JSON pointer.
fn nodes(value: &Value, at: String) -> Vec<(String, Value)> {
    let inner: Vec<_> = match value {
        Value::Array(all) => all.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect(),
        Value::Object(all) => all.iter().map(|(name, it)| (name.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let inner = inner.into_iter().flat_map(|(name, it)| nodes(it, format!("{at}/{name}")));
    inner.chain([(at.clone(), value.clone())]).collect()
}

/// One of the `samples`, a JSON array. Some of its values give way to odd ones or to parts of the other samples, and
/// now and then it is cut short.
pub fn damaged(samples: &str) -> impl Strategy<Value = String> + use<> {
    let samples: Vec<Value> = serde_json::from_str(samples).unwrap();
    let odd = json!([
        null,
        true,
        -1,
        u64::MAX,
        i64::MIN,
        1e300,
        "",
        "'\"\\\n\u{0}",
        [],
        {},
        [[]],
        [null, null, null]
    ]);
    let parts: Vec<_> =
        samples.iter().chain([&odd]).flat_map(|it| nodes(it, String::new())).map(|it| it.1).collect();
    let part = prop_oneof![8 => select(parts), 1 => any::<String>().prop_map(Value::from)];
    let cut = proptest::option::weighted(0.05, any::<Index>());
    (select(samples), vec((any::<Index>(), part), 0..4), cut).prop_map(|(mut sample, changes, cut)| {
        for (place, part) in changes {
            let pointer = place.get(&nodes(&sample, String::new())).0.clone();
            sample.pointer_mut(&pointer).into_iter().for_each(|it| *it = part.clone());
        }
        let text = sample.to_string();
        text[..cut.map_or(text.len(), |at| text.floor_char_boundary(at.index(text.len())))].to_owned()
    })
}

/// A request that is let through has no hosted tool, and goes to `url` alone.
pub fn check_request(api: &dyn ModelApi, path: &str, body: &str, url: &str) {
    if let Ok(admitted) = api.admit(path, &mut HeaderMap::new(), body.as_bytes()) {
        let request: Value = serde_json::from_str(body).unwrap();
        let mut tools = request["tools"].as_array().into_iter().flatten();
        assert!(!tools.any(|it| it["type"].as_str().is_some_and(|kind| kind.starts_with("web_"))), "{body}");
        assert_eq!(admitted.as_str(), url);
    }
}

/// Whatever the provider sends, the call has a price.
pub fn check_reply(api: &dyn ModelApi, events: &[String]) {
    let mut call = ModelCall::default();
    for event in events.iter().map(String::as_bytes) {
        api.count(event, &mut call);
        api.failure("error", event);
        api.shortage(StatusCode::BAD_REQUEST, &HeaderMap::new(), event);
    }
    let usd = Rates::default().price_call(&call.model, &call.tokens, call.long_cache_write);
    assert!(usd.is_finite() && usd >= 0.0);
}

/// Gives `test` a run, whose log entries must each read back as they were written.
pub fn with_run(role: Role, api: impl ModelApi + 'static, test: impl FnOnce(&Run)) {
    let log = &|entry: LogEntry| {
        if let LogEntry::Used { input, .. } = &entry {
            LogEntry::input_as_text(input, true);
        }
        assert_eq!(serde_json::from_value::<LogEntry>(json!(entry)).unwrap(), entry);
    };
    test(&Run {
        role,
        resume: false,
        instructions: "",
        choice: &ModelChoice::default(),
        tools: None,
        servers: &[],
        schema: &json!({ "type": "object" }),
        model: ModelRoute::new(Arc::new(api), Rates::default(), 1.0),
        routes: Routes::default(),
        time_limit: Default::default(),
        log,
    });
}

/// Returns all that rig said. A dialogue that is over stays so.
pub fn converse<'a>(dialogue: &mut impl Dialogue<'a>, lines: &[String]) -> Vec<Value> {
    let mut out = Outbox::default();
    for line in lines {
        let was_over = dialogue.is_over();
        dialogue.tell(Message::new("Go on.".into()), &mut out);
        dialogue.hear(line, &mut out);
        assert!(dialogue.is_over() || !was_over);
    }
    let later: Vec<_> = futures::executor::block_on_stream(out.later).collect();
    out.now.into_iter().chain(later).chain(dialogue.interrupt()).collect()
}
