//! OpenAI takes only strict schemas, in which an object has all of its properties and no others.

use serde_json::{Map, Value, json};

pub(super) fn strict(schema: &Value) -> Value {
    let mut made = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let (key, value) = match key.as_str() {
            "type" | "description" | "enum" | "const" => (key.as_str(), value.clone()),
            "items" => ("items", strict(value)),
            "anyOf" | "oneOf" => ("anyOf", value.as_array().into_iter().flatten().map(strict).collect()),
            _ => continue,
        };
        made.insert(key.to_owned(), value);
    }
    let kind = &schema["type"];
    if kind == "object" || kind.as_array().is_some_and(|all| all.contains(&json!("object"))) {
        let properties = schema["properties"].as_object().into_iter().flatten();
        let properties: Map<_, _> = properties.map(|(name, it)| (name.clone(), strict(it))).collect();
        made.insert("required".into(), properties.keys().cloned().collect());
        made.insert("properties".into(), properties.into());
        made.insert("additionalProperties".into(), false.into());
    }
    made.into()
}
