//! One operation of the description: the paths that it serves, and what it allows in and out.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use jsonschema::Validator;
use serde_json::Value;

use super::schema::{self, entries, resolve};

enum Segment {
    Literal(&'static str),
    One(&'static str),
    /// A parameter such as a branch or a file's path, which may hold slashes.
    Many(&'static str),
}

pub struct Operation {
    pub id: String,
    method: &'static str,
    template: Vec<Segment>,
    document: &'static Value,
    described: &'static Value,
    /// By the part of the exchange that each one checks.
    validators: Mutex<HashMap<String, Validator>>,
}

#[derive(Default)]
pub struct RequestFaults {
    /// GitHub would answer 422.
    pub refused: Vec<String>,
    /// GitHub would carry on, though hardly as the caller meant.
    pub tolerated: Vec<String>,
}

impl Operation {
    pub(super) fn new(
        document: &'static Value,
        method: &'static str,
        template: &'static str,
        described: &'static Value,
    ) -> Option<Self> {
        let id = described["operationId"].as_str()?.to_owned();
        let mut operation =
            Self { id, method, template: Vec::new(), document, described, validators: Mutex::default() };
        let segments = template.split('/').skip(1).map(|segment| {
            let Some(name) = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
                return Segment::Literal(segment);
            };
            match operation.parameter("path", name) {
                Some(parameter) if parameter["x-multi-segment"] != true => Segment::One(name),
                Some(_) => Segment::Many(name),
                // `{base}...{head}` is the only segment that is not one parameter.
                None => Segment::Many("basehead"),
            }
        });
        operation.template = segments.collect();
        Some(operation)
    }

    pub(super) fn literal_segments(&self) -> usize {
        self.template.iter().filter(|segment| matches!(segment, Segment::Literal(_))).count()
    }

    pub(super) fn bind(&self, method: &str, path: &[String]) -> Option<BTreeMap<String, String>> {
        // Nearly all of the thousand operations are turned away here, before anything is allocated.
        let mut fixed = self.template.iter().take_while(|it| !matches!(it, Segment::Many(_))).zip(path);
        if !self.method.eq_ignore_ascii_case(method)
            || fixed.any(|(segment, given)| matches!(segment, Segment::Literal(it) if it != given))
        {
            return None;
        }
        let (mut params, mut rest) = (BTreeMap::new(), path);
        for (index, segment) in self.template.iter().enumerate() {
            let width = match segment {
                Segment::Many(_) => rest.len().checked_sub(self.template.len() - index - 1)?,
                Segment::Literal(_) | Segment::One(_) => 1,
            };
            let (taken, after) = rest.split_at_checked(width)?;
            match segment {
                Segment::Literal(literal) if taken[0] != *literal => return None,
                Segment::Literal(_) => {}
                Segment::One(name) | Segment::Many(name) => {
                    drop(params.insert(name.to_string(), taken.join("/")))
                }
            }
            rest = after;
        }
        rest.is_empty().then_some(params)
    }

    pub fn check_request(
        &self,
        params: &BTreeMap<String, String>,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> RequestFaults {
        let mut faults = self.check_body(body);
        for (place, values) in [("path", params), ("query", query)] {
            for (name, text) in values {
                let part = format!("{place} parameter {name}");
                match self
                    .parameter(place, name)
                    .map(|parameter| resolve(self.document, &parameter["schema"]))
                {
                    Some(schema) => faults.tolerated.extend(self.check(&part, schema, &typed(text, schema))),
                    None if place == "query" => faults.tolerated.push(format!("unknown {part}")),
                    None => {}
                }
            }
        }
        faults
    }

    fn check_body(&self, body: &Value) -> RequestFaults {
        let mut faults = RequestFaults::default();
        let request = resolve(self.document, &self.described["requestBody"]);
        let schema = resolve(self.document, &request["content"]["application/json"]["schema"]);
        if schema.is_null() || (body.is_null() && request["required"] != true) {
            return faults;
        }
        if let Some(known) = schema["properties"].as_object() {
            let unknown = entries(body).filter(|(name, _)| !known.contains_key(*name));
            faults.tolerated.extend(unknown.map(|(name, _)| format!("unknown field {name} in the request")));
        }
        // GitHub often takes a null field for an absent one, though the description does not say so.
        let mut without_nulls = body.clone();
        if let Some(fields) = without_nulls.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        let errors = self.check("request", schema, body);
        if errors.is_empty() || self.check("request", schema, &without_nulls).is_empty() {
            faults.tolerated.extend(errors);
        } else {
            faults.refused = errors;
        }
        faults
    }

    /// The description lists every success, but only some of the refusals that GitHub makes.
    pub fn check_reply(&self, status: u16, body: &Value) -> Vec<String> {
        let reply = resolve(self.document, &self.described["responses"][status.to_string()]);
        match &reply["content"]["application/json"]["schema"] {
            Value::Null if status < 300 => vec![format!("no {status} reply with a body is described")],
            Value::Null => Vec::new(),
            schema => self.check(&format!("{status} reply"), schema, body),
        }
    }

    fn check(&self, part: &str, schema: &Value, value: &Value) -> Vec<String> {
        let mut validators = self.validators.lock().unwrap();
        let validator =
            validators.entry(part.to_owned()).or_insert_with(|| schema::compile(self.document, schema));
        schema::errors(validator, value).into_iter().map(|error| format!("{part} {error}")).collect()
    }

    fn parameter(&self, place: &str, name: &str) -> Option<&'static Value> {
        let parameters = self.described["parameters"].as_array()?.iter().map(|it| resolve(self.document, it));
        parameters.into_iter().find(|parameter| parameter["in"] == place && parameter["name"] == name)
    }
}

/// A parameter's text as the type that its schema expects.
fn typed(text: &str, schema: &Value) -> Value {
    let parsed = (schema["type"] != "string").then(|| serde_json::from_str(text).ok()).flatten();
    parsed.unwrap_or_else(|| text.into())
}
